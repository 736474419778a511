"""The notice for a pattern that was written for plain `grep`."""

from pathlib import Path

import pytest

from polyopt.cli.grep_dialect import any_basic

BASIC = r"bar\|only f(x)\|g \(ab\)*c [0-9]\+ colou\?r a\{2,\} a.\{-}b $HOME x^2 main(void)"
EXTENDED = r"a|b\|c a[\|]b a\\|b ^\| (a|b)\? c\+\+ printf\( f\(\) \$HOME a$ [$^]a a(b)+ a(b|c) \{"


def test_what_reads_as_basic():
    patterns = f"{BASIC} {EXTENDED}".split()
    assert [each for each in patterns if any_basic([b"x", each.encode()])] == BASIC.split()


@pytest.mark.parametrize(
    ("flags", "text", "status", "out", "noted"),
    [
        ([], b"bar\nx\n", 1, b"", True),
        (["-q"], b"bar\nx\n", 1, b"", True),
        (["-v"], b"bar\nx\n", 0, b"bar\nx\n", True),
        (["-vc"], b"bar\nx", 0, b"2\n", True),
        ([], b"bar|only\nx\n", 0, b"bar|only\n", False),
        (["-vc"], b"bar|only\nx\n", 0, b"1\n", False),
        (["-E"], b"bar\nx\n", 1, b"", False),
        (["-s"], b"bar\nx\n", 1, b"", False),
        (["-G"], b"bar\nx\n", 0, b"bar\n", False),
    ],
)
def test_it_is_noted_only_if_nothing_matched(grep, flags, text, status, out, noted):
    Path("text").write_bytes(text)
    *result, message = grep(*flags, r"bar\|only", "text")
    assert result == [status, out]
    assert b"add -G" in message if noted else not message
