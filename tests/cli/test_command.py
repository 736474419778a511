"""The command as a process: `fold`, pipes, signals and help."""

import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

FOLD = [sys.executable, "-m", "polyopt", "fold"]


def test_fold_from_stdin_keeps_the_header_as_it_was():
    folded = subprocess.run(FOLD, input=b">caf\xe9 1\r\nGGGAAA\r\nTCC", capture_output=True)
    assert (folded.stdout, folded.stderr) == (b">caf\xe9 1\nGGGAAATCC\n(((...))) (3)\n", b"")


@pytest.mark.parametrize(
    ("flags", "last_line"),
    [("", "(...) (1)"), ("--no-wobble", "..... (0)"), ("--min-loop 4", "..... (0)")],
)
def test_fold_rules(polyopt, flags, last_line):
    Path("a.fa").write_text(">a\nGAAAU\n")
    assert polyopt(f"fold a.fa {flags} a.fa").out == f">a\nGAAAU\n{last_line}\n" * 2


def test_fold_names_the_place_of_a_failure(polyopt):
    assert polyopt("fold absent.fa") == (2, "", "polyopt: absent.fa: No such file or directory\n")
    Path("a.fa").write_text(">short\nA\n>genome\n" + "A" * 3_000_000)
    assert polyopt("fold a.fa").err.startswith("polyopt: a.fa:3: folding 3,000,000 bases needs")


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen(FOLD, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.close()
        process.stdin.write(b"ACG")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_interrupt_ends_quietly():
    def hear_interrupts():  # a shell's background jobs inherit them ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    with subprocess.Popen(FOLD, preexec_fn=hear_interrupts, **pipes) as process:
        process.stdin.write(b">a\nA\n>b\n")
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)


@pytest.mark.parametrize("command", ["", "run", "check", "emit", "bench", "fold"])
def test_help_has_an_example(polyopt, command):
    status, out, _ = polyopt(f"{command} --help")
    assert status == 0
    assert f"examples:\n  polyopt {command}" in out


def test_no_command_shows_the_help(polyopt):
    status, _, err = polyopt("")
    assert status == 2
    assert "commands:" in err


@pytest.mark.parametrize("command", ["fold", "distance a b", "editd", "parse g", "match -f w"])
def test_an_applications_target_is_a_device(polyopt, command):
    options = polyopt(f"{command} --help").out.partition("kernel options:")[2]
    assert "--target" in options
    assert "parabix" not in options
    assert "invalid choice: 'parabix'" in polyopt(f"{command} --target parabix").err


@pytest.mark.parametrize("moment", ["Converted()", "Finalised(); time.sleep(60)"])
def test_an_interrupt_that_python_would_disguise_or_drop(moment):
    script = f"""
import signal, sys, time
from polyopt.__main__ import main

class Converted:
    def __init__(self):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError from None

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Importer:
    def find_spec(*_):
        {moment}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Importer())
main()
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (-signal.SIGINT, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk(polyopt, monkeypatch):
    message = "No space left on device\n"
    assert polyopt("emit cyk --to llvm --layout source -o /dev/full")[::2] == (
        2,
        f"polyopt: /dev/full: {message}",
    )
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "wb") as full:
        ended = subprocess.run([*FOLD, "--help"], stdout=full, stderr=PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, f"polyopt: {message}")
