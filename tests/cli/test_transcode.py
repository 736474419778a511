"""The commands `u8u16` and `base64` as processes, on files and pipes."""

import base64
import os
import random
import shutil
import subprocess
import sys

import pytest

POLYOPT = [sys.executable, "-m", "polyopt"]
TEXT = "plain, añejo, 語, 😀\n".encode() * 200_000


def run(*arguments, input=b""):
    done = subprocess.run([*POLYOPT, *map(str, arguments)], input=input, capture_output=True)
    return done.returncode, done.stdout, done.stderr.decode()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "text").write_bytes(TEXT)
    return tmp_path / "text"


def test_u8u16_on_a_file_and_a_pipe(path):
    assert run("u8u16", path) == (0, TEXT.decode().encode("utf-16-le"), "")
    assert run("u8u16", "--big-endian", input=TEXT) == (0, TEXT.decode().encode("utf-16-be"), "")


def test_base64_both_ways(path):
    assert run("base64", path) == (0, base64.encodebytes(TEXT), "")
    assert run("base64", "-w0", "-", input=TEXT) == (0, base64.b64encode(TEXT), "")
    assert run("base64", "-d", input=base64.encodebytes(TEXT)) == (0, TEXT, "")
    assert run("base64") == (0, b"", "")


@pytest.mark.parametrize("text", [b"QQ==QUI=\n", b"QQ=\n=", b"QUI", b"QQ=A", b"QU*D", b"QUJD="])
def test_decoding_gives_what_gnu_gives(text):
    tool = shutil.which("base64")
    if not tool or b"GNU" not in subprocess.run([tool, "--version"], capture_output=True).stdout:
        pytest.skip("GNU base64 is not installed")
    assert (
        run("base64", "-d", input=text)[1]
        == subprocess.run([tool, "-d"], input=text, capture_output=True).stdout
    )


def test_the_valid_prefix_comes_before_the_error():
    message = f"polyopt: stdin: invalid UTF-8 at offset {len(TEXT)} (byte 0xe2)\n"
    assert run("u8u16", input=TEXT + b"\xe2\x82") == (2, TEXT.decode().encode("utf-16-le"), message)
    message = "polyopt: stdin: truncated base64 at offset 7\n"
    assert run("base64", "-d", input=b"QUJD\nRA") == (2, b"ABCD", message)


@pytest.mark.parametrize(
    "flags", ["missing", ".", "-w -1", "--pipeline fast", "--threads 0", "--block-bits 3", "a b"]
)
def test_mistakes_take_one_line(flags):
    status, output, message = run("base64", *flags.split())
    assert (status, output, message.count("\n")) == (2, b"", 1)


def test_a_file_is_not_appended_to_itself(path):
    with path.open("ab") as output:
        done = subprocess.run([*POLYOPT, "base64", path], stdout=output, stderr=subprocess.PIPE)
    assert (done.returncode, path.stat().st_size) == (2, len(TEXT))


def test_output_keeps_up_with_a_pipe_and_a_closed_one_ends_quietly():
    read, write = os.pipe()
    os.set_blocking(read, False)
    pipes = {"stdin": read, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*POLYOPT, "u8u16"], **pipes) as process, open(write, "wb", 0) as feed:
        os.close(read)
        feed.write(b"a\xc3")
        assert process.stdout.read(2) == b"a\0"
        process.stdout.close()
        feed.write(b"\xa9")
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_the_profile_names_the_kernels():
    data = random.Random(0).randbytes(500_000)
    status, output, profile = run("base64", "--profile", "--pipeline=pipeline", input=data)
    assert (status, output) == (0, base64.encodebytes(data))
    assert [line.split()[0] for line in profile.splitlines()[1:4]] == ["expand", "alphabet", "wrap"]


@pytest.mark.parametrize("command", [["u8u16"], ["base64"], ["base64", "-d"]])
def test_a_cached_run_imports_no_compiler(command):
    traced = [sys.executable, "-X", "importtime", *POLYOPT[1:], *command]
    for _ in range(2):
        done = subprocess.run(traced, input=b"QUJD", capture_output=True, check=True)
    assert b"apps.transcode" in done.stderr
    for name in (b"numpy", b"islpy", b"sympy", b"networkx", b"polyopt.codegen"):
        assert name not in done.stderr
