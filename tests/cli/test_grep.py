"""`polyopt grep` on files: its flags, its messages, and text that other tools get wrong."""

import contextlib
import gzip
import mmap
import os
import shlex
from pathlib import Path

import pytest

from polyopt.apps.batch.schedule import Sizes
from polyopt.apps.grep.pieces import BINARY_WINDOW
from polyopt.apps.io.windows import Windows
from polyopt.runtime import memory
from tests.cli.greps import gnu


@pytest.fixture
def tree(grep):
    files = {
        "a.txt": b"one x\ntwo\n-x\nthree\n\nfour X\nfive\nsix x",
        "empty": b"",
        "blank": b"\n",
        "words": b"x\ntwo\n",
        "binary": b"x\0x\nx\n",
        "d/b.py": b"x\n",
        "d/c.txt": b"none\n",
        "d/e/f1.py": b"x x\n",
        "d/e/-": b"x\n",
        os.fsdecode(b"d/caf\xe9"): b"x\n",
    }
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    Path("d/link").symlink_to("../a.txt")
    Path("d/broken").symlink_to("nowhere")
    Path("d/e/up").symlink_to("..")
    os.mkfifo("fifo")


LINES = """
x a.txt -n
-e -x a.txt
-- -x a.txt
-nbHex a.txt
-1 x a.txt
-n1b x a.txt
-1 -0 x a.txt
-12 two a.txt
-A0 -C3 x a.txt
--cont=1 --max-c 1 x a.txt
--color x a.txt
--colour=always -Hnb x a.txt
--color=always -c x a.txt words
--color=always -l x a.txt
-y x a.txt
-owb '[a-z]{3}' a.txt
-i --no-ignore-case x a.txt
-c '' a.txt empty blank
-cv '' a.txt
-Lv '' a.txt
-x '' a.txt
-c 'x␤two' a.txt
-c 'x␤' a.txt
-f words a.txt
-f empty a.txt
-cf empty a.txt
-vf empty a.txt
-Lf empty a.txt
-cf blank a.txt
-f missing a.txt
-F -e . -e x a.txt
-G 'x\\|t\\(w\\)o' a.txt
-F -G x a.txt
-m0 x missing
-m0 -L x a.txt
-m -1 x a.txt
-m 99999999999999999999999 x a.txt
-m1 -A3 -n x a.txt
-m many x a.txt
-A -1 x a.txt
-C few x a.txt
x missing a.txt
-s x missing a.txt
-q x missing a.txt
-q x a.txt missing
-q two missing empty
-L x a.txt empty
-lZ x a.txt words
-lL x a.txt empty
-cl x a.txt empty
x d a.txt
-c x d a.txt
-d skip x d a.txt
-D skip x fifo a.txt
x binary a.txt
-A1 x binary a.txt
-c x binary
-ca x binary
-a x binary
-I x binary
-Ic x binary
-IL x binary
-l x binary
-z x binary
--binary-files=text -n x binary
-r x
-r x .
-r x d//
-r x a.txt
-rh x d
-rc x d
-R x d
-Rs x d
-r --include=*.py x d a.txt
-r --exclude=*.py x d
-r --exclude=*.py --include=f* x d
-r --include=*.py --exclude=f[[:digit:]]* x d
-r --exclude-dir=e/ x d
-r --exclude-dir=d x d
-r --exclude-dir=.* x
--exclude=b.py x d/b.py words
--exclude-from=words x words
-H --label=name -c x
-c x /dev/null
""".strip()


@pytest.mark.parametrize("line", LINES.splitlines())
def test_as_gnu_does(grep, tree, line):
    arguments = shlex.split(line.replace("␤", "\n"))
    with open(os.devnull) as nothing:
        assert grep(*arguments, stdin=nothing) == gnu(*arguments)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "no pattern"),
        ("-k x", "invalid option -- 'k'"),
        ("--frob x", "unrecognized option '--frob'"),
        ("--co x", "ambiguous"),
        ("--count=1 x", "doesn't allow an argument"),
        ("x -e", "requires an argument"),
        ("x --file", "requires an argument"),
        ("--color=red x", "--color must be"),
        ("--binary-files=no x", "--binary-files must be"),
        ("--pipeline=fast x", "mode must be"),
        ("--threads=0 x", "threads must be"),
        ("--block-bits=100 x", "100"),
        (r"(a)\1", "^"),
    ],
)
def test_mistakes(grep, line, cause):
    status, out, err = grep(*line.split())
    assert (status, out) == (2, b"")
    assert cause in err.decode()


def test_an_error_in_a_pattern_file_names_its_line(grep):
    Path("rules").write_text("fine\n[b-a]\n")
    assert grep("-f", "rules", "rules")[2].startswith(b"grep: rules:2: ")


@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["-i", "k.9|k9"], "K-9\n", "K-9\n"),
        (["(x[0-9]){2}z"], "x1x2z\n", "x1x2z\n"),
        (["-n", "q.{90}"], f"q{'é' * 89}\nq{'é' * 90}\n", f"2:q{'é' * 90}\n"),
        (["tea"], "caf\udce9 tea\ntea\n", "caf\udce9 tea\ntea\n"),
        (["-n", "f\udce9"], "café\ncaf\udce9\n", "2:caf\udce9\n"),
        (["-o", "ab|abcd"], "abcd", "abcd\n"),
        (["-P", r"[\.]"], "\\\n.\n", ".\n"),
        (["-oP", '".*?"'], '"a" "b"', '"a"\n"b"\n'),
        (["-P", r"\d+?"], "a\n1", "1\n"),
    ],
)
def test_text_that_others_get_wrong(grep, flags, text, expected):
    Path("text").write_bytes(os.fsencode(text))
    assert grep(*flags, "text") == (0, os.fsencode(expected), b"")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pattern_files_from_windows(grep, encoding):
    Path("rules").write_bytes("é\r\ntwo\r\n".encode(encoding))
    Path("text").write_bytes("é\nthree\ntwo\n".encode())
    assert grep("-f", "rules", "text")[1] == "é\ntwo\n".encode()
    assert grep("-Uf", "rules", "text")[1] == b""
    if encoding != "utf-16":
        assert grep("-cxf", "rules", "rules", "text")[1] == b"rules:2\ntext:2\n"


@pytest.mark.parametrize(
    ("saved", "out"),
    [
        (gzip.compress(b"one\ntwo\n", mtime=0), b"one\ntwo\n"),
        (b"one\rtwo\r", b"one\ntwo\n"),
        (b"one\n\xef\xbb\xbftwo\n", b"one\ntwo\n"),
        (b"\r", b"three\r\n"),
        (b"\r$\none\n", b"one\nthree\r\n"),
    ],
)
def test_forms_of_a_pattern_file(grep, saved, out):
    Path("rules").write_bytes(saved)
    Path("text").write_bytes(b"one\ntwo\nthree\r\n")
    assert grep("-f", "rules", "text") == (0, out, b"")


@pytest.mark.parametrize(
    ("saved", "note"),
    [
        (b"two\n\n", b"rules:2: a blank line"),
        (b"one\r\ntwo \r\n", b"rules:2: the space at the end"),
        ("tea\ncafé".encode("cp1252"), b"rules:2: this line is not UTF-8"),
        ("one\ntwo".encode("utf-16le"), b"rules:1: the NUL byte"),
    ],
)
def test_hidden_characters_in_a_pattern_file_get_a_note(grep, saved, note):
    Path("rules").write_bytes(saved)
    assert grep("-m0", "-f", "rules", "rules")[2].startswith(b"grep: note: " + note)
    assert [grep("-m0", flag, "rules", "rules")[2] for flag in ("-Uf", "-sf", "-qf")] == [b""] * 3


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"one tea\n" * 9, mtime=0), b"compressed with gzip"),
        ("one tea\n".encode("utf-16"), b"UTF-16"),
        ("one tea\n".encode("utf-16be"), b"UTF-16"),
    ],
    ids=["gzip", "marked", "bare"],
)
@pytest.mark.parametrize("small_file", [1, 1000])
def test_packed_text_without_a_match_is_named(grep, data, cause, small_file):
    grep.sizes = Sizes(small_file=small_file)
    Path("d").mkdir()
    Path("d/a").write_bytes(data), Path("d/b").write_bytes(data), Path("plain").write_text("tea")
    for flags, notes in [("-c d/a plain", 1), ("d/a d/b", 2), ("-r d", 1), ("-r d plain", 0)]:
        status, out, err = grep("tea", *flags.split())
        assert (status, out) == gnu("tea", *flags.split())[:2]
        assert err.count(b"this is " + cause) == err.count(b"\n") == notes
    assert [grep(flag, "tea", "d/a")[2] for flag in ("-s", "-q", "-U", "-I")] == [b""] * 4


@pytest.mark.parametrize("mode", ["sequential", "pipeline", "data-pipeline", "chunks"])
def test_a_match_slid_across_every_edge(grep, mode):
    lines = [b"." * at + "néédle".encode() + b"." * (at % 3) for at in range(1100)]
    names = [str(at) for at in range(len(lines))]
    for name, line in zip(names, lines, strict=True):
        Path(name).write_bytes(line + b"\nneedle\n" * (len(line) % 2))
    Path("all").write_bytes(b"\n".join(lines))
    grep.sizes = Sizes(chunk=200, small_file=2000, first_batch=3000, batch=50_000)
    flags = f"--pipeline={mode}", "--threads=3", "--segment=512", "-h", "né+dle"
    assert grep(*flags, *names)[1].splitlines() == lines
    assert grep(*flags, "all")[1].splitlines() == lines


def test_a_line_of_100_megabytes(grep):
    line = b"." * 100_000_000 + b"x."
    Path("long").write_bytes(b"before\n" + line + b"\nafter")
    assert grep("-nbo", "x", "long")[1] == b"2:100000007:x\n"
    intact = grep("x", "long")[1] == line + b"\n"
    assert intact
    Path("long").unlink()


def test_an_offset_past_32_bits(grep, monkeypatch):
    # Untouched pages stand in for the file, as even its holes would fill the page cache.
    at = (1 << 32) + 5
    pages = memory.zeros(at + 1)
    with contextlib.suppress(AttributeError, OSError):
        pages.obj.madvise(mmap.MADV_HUGEPAGE)
    pages[at] = ord("x")
    monkeypatch.setattr(Windows, "descriptor", lambda self, *_, **__: self.cut(pages))
    with open("sparse", "wb") as file:
        file.truncate(len(pages))
    assert grep("-znb", "x", "sparse")[1] == b"%d:%d:x\0" % (at + 1, at)
    Path("sparse").unlink()


@pytest.mark.parametrize("sizes", [None, Sizes(small_file=9, first_batch=999, chunk=500)])
def test_lines_are_printed_up_to_the_window_with_a_nul(grep, sizes):
    grep.sizes, line = sizes, b"x" * 99 + b"\n"
    Path("late").write_bytes(line * 1500 + b"\0\n")
    printed = line * (BINARY_WINDOW // len(line))
    assert grep("x", "late") == (0, printed, b"grep: late: binary file matches\n")
    assert grep("-m2", "x", "late") == (0, line * 2, b"")
    assert grep("-Ic", "x", "late") == (1, b"0\n", b"")


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="there is no /proc")
def test_a_file_whose_size_is_made_up(grep):
    assert grep("^Pid:", "/proc/self/status")[1] == b"Pid:\t%d\n" % os.getpid()


@pytest.mark.parametrize("small_file", [1, 1000])
def test_stdin_is_read_from_where_it_is_and_left_after_the_last_line(grep, tree, small_file):
    grep.sizes = Sizes(small_file=small_file)
    with open("a.txt", "rb", buffering=0) as file:
        file.seek(6)
        assert grep("-m1", "-nb", "-C5", "x", stdin=file)[1].startswith(b"1-0-two\n2:4:-x\n3-")
        assert file.read(6) == b"three\n"
        assert grep("-c", "x", stdin=file)[1] == b"1\n"
        assert file.read() == b""


def test_explain_profile_and_help(grep, tree):
    status, out, _ = grep("--explain", "a[0-9]*b")
    assert status == 0 and b"transpose" in out and b"MatchStar" in out
    status, out, err = grep("--profile", "-c", "x", "a.txt")
    assert (status, out) == (0, b"3\n")
    assert all(each in err for each in (b"cycles/byte", b"imbalance", b"equation 4.2"))
    assert b"--only-matching" in grep("--help")[1]
