"""`polyopt grep -P`, where Perl's meaning is not that of `-E`."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("flags", "text", "extended", "perl"),
    [
        (["-o", "err|error"], b"error\n", b"error\n", b"err\n"),
        (["-o", "a?(ab)?"], b"ab\n", b"ab\n", b"a\n"),
        (["-zo", r"a\n.*"], b"a\nb\nc\n", b"a\nb\nc\n\0", b"a\nb\0"),
        (["-zo", r"(?s)a.*"], b"a\nb\n", b"a\nb\n\0", b"a\nb\n\0"),
        (["-o", r"\<a\>"], b"<a>\n", b"a\n", b"<a>\n"),
        (["-c", r"x\'"], b"href='x'\n", b"0\n", b"1\n"),
        (["-zc", "a.b"], b"a\nb\n", b"1\n", b"0\n"),
    ],
)
def test_the_dialects_differ(grep, flags, text, extended, perl):
    Path("text").write_bytes(text)
    assert grep("-E", *flags, "text")[1] == extended
    assert grep("-P", *flags, "text")[1] == perl


def test_an_error_shows_the_pattern_as_it_was_given(grep):
    status, _, message = grep("-P", "ab++", "text")
    assert status == 2
    assert b"\n    ab++\n      ^^\n" in message
