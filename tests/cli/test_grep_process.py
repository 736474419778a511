"""`polyopt grep` as a process: pipes, signals, memory, and what a cached search imports."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.cli.greps import COMMAND

LINES = b"some text that goes on\n" * 40_000


def started(*arguments):
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0
    )
    watchdog = threading.Timer(60, process.kill)
    watchdog.daemon = True
    watchdog.start()
    return process


def test_lines_are_printed_as_they_arrive_until_an_interrupt():
    with started("-n", "-B1", "x") as process:
        process.stdin.write(b"x\nbefore\nhalf an ")
        assert process.stdout.readline() == b"1:x\n"
        process.stdin.write(b"x\n")
        assert [process.stdout.readline() for _ in "12"] == [b"2-before\n", b"3:half an x\n"]
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (-signal.SIGINT, b"")


@pytest.mark.parametrize("flag", ["-q", "-l", "-m1"])
def test_it_stops_without_waiting_for_the_end_of_a_pipe(flag):
    with started(flag, "x") as process:
        process.stdin.write(b"x\n")
        assert process.wait() == 0


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    (tmp_path / "text").write_bytes(LINES)
    with started("x", tmp_path / "text") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize("flags", [["-n"], ["-o", "--threads=2"]])
def test_a_file_that_is_emptied_during_the_search_is_reported(tmp_path, flags):
    (tmp_path / "text").write_bytes(LINES * 20)
    (tmp_path / "next").write_bytes(b"last\n")
    with started(*flags, ".+", tmp_path / "text", tmp_path / "next") as process:
        process.stdout.readline()  # it now waits for room in the pipe, in the middle of a batch
        os.truncate(tmp_path / "text", 0)
        out, message = process.communicate()
        assert (process.returncode, message.count(b"text: the file shrank")) == (2, 1)
        assert out.endswith(b":last\n") and b"\0" not in out


def test_earlier_files_are_printed_before_a_fifo_is_waited_for(tmp_path):
    (tmp_path / "text").write_bytes(b"x1\n")
    os.mkfifo(tmp_path / "fifo")
    with started("-h", "x", tmp_path / "text", tmp_path / "fifo") as process:
        assert process.stdout.readline() == b"x1\n"
        (tmp_path / "fifo").write_bytes(b"x2")
        assert process.communicate() == (b"x2\n", b"")


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="there is no /proc")
def test_memory_is_flat_on_a_pipe():
    with started("-n", "-B3", "x$") as process:
        peaks = []
        for megabytes in 20, 200:
            for _ in range(megabytes):
                process.stdin.write(LINES)
            process.stdin.write(b"x\n")
            assert [process.stdout.readline() for _ in range(4 + len(peaks))][-1].endswith(b":x\n")
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]))
        assert peaks[1] - peaks[0] < 8_000


def test_the_output_is_not_searched(tmp_path):
    (tmp_path / "log").write_bytes(b"x\n")
    with open(tmp_path / "log", "ab") as log:
        done = subprocess.run([*COMMAND, "x", "log"], cwd=tmp_path, stdout=log, stderr=PIPE)
    assert done.returncode == 2
    assert done.stderr == b"polyopt grep: log: input file is also the output\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "x"], input=b"x\n", stdout=full, stderr=PIPE)
    assert done.returncode == 2 and done.stderr.count(b"\n") == 1


@pytest.mark.parametrize(("flag", "status"), [("-q", 0), ("-c", 2)])
def test_a_closed_stdout(flag, status):
    command = ["sh", "-c", '"$@" >&-', "sh", *COMMAND, flag, "x"]
    done = subprocess.run(command, input=b"x\n", stderr=PIPE)
    assert done.returncode == status and b"Traceback" not in done.stderr


def test_a_cached_search_imports_no_compiler():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "-on", "x+"]
    for _ in range(2):
        done = subprocess.run(command, input="axx\n", capture_output=True, text=True)
    assert done.stdout == "1:xx\n"
    imported = [line.split()[-1] for line in done.stderr.splitlines()]
    heavy = "numpy", "islpy", "sympy", "networkx", "tqdm", "argparse", "polyopt.codegen"
    assert "polyopt.runtime.jit.loading" in imported
    assert not [name for name in imported if name.startswith(heavy) or "regex.parser" in name]
