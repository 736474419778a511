"""The command `match`."""

import gzip
import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu.support import TARGETS, why_no_gpu

COMMAND = [sys.executable, "-m", "polyopt", "match", "-f", "words"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words").write_bytes(b"he\nshe\nhis\nhers\n")
    Path("a").write_bytes(b"ushers")
    Path("b").write_bytes(b"\xff\0His")


@pytest.mark.parametrize(
    ("line", "out"),
    [
        ("a", "1\t4\tshe\n2\t4\the\n2\t6\thers\n"),
        ("a --longest", "1\t4\tshe\n"),
        ("-c a", "3\n"),
        ("b", ""),
        ("-c a b", "a\t3\nb\t0\n"),
        ("-i --longest a b", "a\t1\t4\tshe\nb\t2\t5\this\n"),
        ("-f a -c a", "4\n"),
    ],
)
@pytest.mark.parametrize("target", ["cpu", *TARGETS])
def test_output(polyopt, line, out, target):
    assert polyopt(f"match -f words {line} --target {target}") == (0, out, "")


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfshe\r\n\r\nus\r\nshe\r\n",
        b"\n\nshe\nus",
        b"she\rus\r",
        b"she\n\xef\xbb\xbfus\n",
        gzip.compress(b"she\nus\n", mtime=0),
    ],
)
def test_forms_of_the_word_list(polyopt, data):
    Path("words").write_bytes(data)
    assert polyopt("match -f words a") == (0, "0\t2\tus\n1\t4\tshe\n", "")


def test_a_space_is_part_of_a_word(polyopt):
    Path("words").write_bytes(b"us\nshe \n")
    status, out, err = polyopt("match -f words a")
    assert (status, out) == (0, "0\t2\tus\n")
    assert "words:2: the space at the end" in err


def test_tabs_and_line_ends_stay_in_their_columns():
    Path("words").write_bytes(b"a\tb\n" + b"\\" * 65_536)
    Path("x\ty\r\n").write_bytes(b"a\tb" + b"\\" * 65_536)
    rows = [
        (r"x\ty\r\n", "0", "3", r"a\tb"),
        (r"x\ty\r\n", "3", "65539", "\\" * 2 * 65_536),
    ]
    out = subprocess.check_output([*COMMAND, "x\ty\r\n", "b"], text=True)
    assert [tuple(line.split("\t")) for line in out.splitlines()] == rows


def test_no_words(polyopt):
    Path("words").write_bytes(b"\n")
    status, out, err = polyopt("match -c -f words a")
    assert (status, out) == (0, "0\n")
    assert "no words in words" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-f missing a", "missing: No such file"),
        ("-f packed a", "packed: this is compressed with xz"),
        ("-f -", "both come from stdin"),
        ("-f words a --threads 0", "positive"),
        ("a", "required"),
        ("-f words a --streams 2", "for the targets cuda and cuda-sim"),
        ("-f words a --target cuda-sim --streams 0", "from 1 to 32, not 0"),
        ("-f words a --target cuda-sim --streams 33", "from 1 to 32, not 33"),
        ("-f words a --target parabix", "cuda-sim"),
    ],
)
def test_bad_input(polyopt, line, cause):
    Path("packed").write_bytes(lzma.compress(b"she\n"))
    status, out, err = polyopt(f"match {line}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_the_other_files_are_searched(polyopt):
    status, out, err = polyopt("match -c -f words missing . a")
    assert (status, out) == (2, "a\t3\n")
    assert err == "polyopt: missing: No such file or directory\npolyopt: .: Is a directory\n"


def test_a_missing_gpu_is_reported(polyopt):
    if not why_no_gpu():
        pytest.skip("there is a GPU")
    status, out, err = polyopt("match -f words a --target cuda")
    assert (status, out, err.splitlines()[0]) == (2, "", f"polyopt: {why_no_gpu()}")


def test_the_cpu_imports_nothing_for_a_gpu():
    for _ in range(2):  # the first run may compile
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], "a"]
        imported = subprocess.run(command, capture_output=True, check=True).stderr
    assert b"match.search" in imported
    assert b"gpu" not in imported


@pytest.mark.parametrize("target", ["cpu", *TARGETS])
def test_a_line_of_a_stream_is_answered_before_the_next_comes(target):
    command = [*COMMAND, "--longest", "-i", "--target", target]
    with subprocess.Popen(command, bufsize=0, **PIPES) as process:
        process.stdin.write(b"HERS\n")
        assert process.stdout.readline() == b"0\t4\thers\n"
        assert process.communicate(b"he") == (b"5\t7\the\n", b"")


def test_a_closed_pipe_ends_quietly():
    Path("a").write_bytes(b"she" * 1_000_000)
    with subprocess.Popen([*COMMAND, "a"], **PIPES) as process:
        assert process.stdout.readline() == b"0\t3\tshe\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_output_is_not_searched():
    with Path("a").open("ab") as out:
        done = subprocess.run([*COMMAND, "a"], stdout=out, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, Path("a").read_bytes()) == (2, b"ushers")


def test_a_list_in_utf16_without_a_mark_gets_a_note():
    Path("words").write_bytes("he\nshe".encode("utf-16-le"))
    assert b"UTF-16" in subprocess.run([*COMMAND, "a"], capture_output=True).stderr


def test_a_file_that_is_emptied_during_the_search_is_reported():
    Path("a").write_bytes(b"ushers" * 100_000)
    os.truncate("a", 1 << 28)  # several windows
    Path("b").write_bytes(b"his")
    with subprocess.Popen([*COMMAND, "a", "b"], **PIPES) as process:
        process.stdout.readline()  # it now waits for room in the pipe
        Path("a").write_bytes(b"")
        out, message = process.communicate()
    assert (process.returncode, message.count(b"a: the file shrank")) == (2, 1)
    assert out.endswith(b"\nb\t0\t3\this\n")


@pytest.mark.parametrize("target", ["cpu", *TARGETS])
def test_packed_texts_are_read_or_named(polyopt, target):
    text = "\ufeffé his"
    Path("plain").write_bytes(text.encode())
    Path("gz").write_bytes(gzip.compress(text.encode()))
    Path("wide").write_bytes(text.encode("utf-16be"))
    Path("bare").write_bytes("this one".encode("utf-16le"))
    Path("xz").write_bytes(lzma.compress(b"his"))
    Path("cut").write_bytes(gzip.compress(b"his\n")[:-1])
    status, out, err = polyopt(f"match -f words --target {target} xz cut plain gz wide bare")
    assert (status, out) == (
        2,
        "cut\t0\t3\this\nplain\t6\t9\this\ngz\t6\t9\this\nwide\t3\t6\this\n",
    )
    causes = "xz: this is compressed with xz", "cut: damaged gzip", "bare: this is UTF-16"
    assert all(x in line for x, line in zip(causes, err.splitlines(), strict=True))
    assert polyopt(f"match -f words --target {target} -Uc wide") == (0, "0\n", "")
