"""Match extents, against a brute-force search, Python's `re`, GNU grep and Fowler's table."""

import codecs
import pickle
import random
import re
import subprocess
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from polyopt.apps.grep.extents_compiler import MEMO_WORDS, compile_extents
from polyopt.base.errors import PatternError
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.syntax.limits import MOST_DEPTH
from polyopt.frontend.regex.syntax.parser import parse
from polyopt.frontend.regex.tree import Choice
from tests.data import data_file
from tests.frontend.regex.match_oracles import gnu_matches, longest_ends, matches, perl_ends
from tests.frontend.regex.random_patterns import ASCII, UNICODE, random_pattern, random_text

# No memo, one that fills up every few steps, and one that never does.
MEMOS = (0, 600, MEMO_WORDS)


def query(*patterns, **options):
    return Query(tuple(p.encode(errors="surrogateescape") for p in patterns), **options)


def spans(extents, text, terminator=b"\n"):
    lines, start = array("q"), 0
    for line in text.split(terminator)[:-1]:
        lines.extend((start, start + len(line)))
        start += len(line) + 1
    found = extents.find(memoryview(text), memoryview(lines))
    return list(zip(found[0::2], found[1::2], strict=True))


def located(query, text, memos=MEMOS):
    compiled = (compile_extents(query, words) for words in memos)
    first, *others = (spans(each, text, query.terminators) for each in compiled)
    assert all(other == first for other in others), query
    return first


@pytest.mark.parametrize(
    ("search", "line", "expected"),
    [
        (query("ab|abcd"), "abcd", ["abcd"]),
        (query("ab", "abcd", "cde"), "abcde", ["abcd"]),
        (query("ab|abcd|x+?"), "abcd xx", ["ab", "x", "x"]),
        (query("<.+?>"), "<a><b>", ["<a>", "<b>"]),
        (query("a*"), "baab", ["aa"]),
        (query("^a"), "aaa", ["a"]),
        (query(r"\<."), "ab é_d", ["a", "é"]),
        (query("(?<=a.*)b"), "bab cb", ["b", "b"]),
        (query("(?<!^a+)b(?!c|de)"), "aabbcbdebd", ["b"]),
        (query("q.{90}"), "q" + "é" * 90 + "q" + "é" * 89, ["q" + "é" * 90]),
        (query(".+"), "caf\udce9 tea", ["caf", " tea"]),
        (query("\udce9|\udca9"), "é\udce9", ["\udce9"]),
        (query("rain", "trains", syntax="fixed"), "train", ["rain"]),
        (query("a-?b?", whole_words=True), "a-bc ab aa", ["a", "ab"]),
        (query("a|ab", whole_lines=True), "ab", ["ab"]),
        (query("straße", ignore_case=True), "STRAẞE STRASSE", ["STRAẞE"]),
        (query("a.b", terminators=b"\0"), "a\nb", ["a\nb"]),
        (query("(?-s)a.+", terminators=b"\0"), "ab\nb", ["ab"]),
        (query("(?m)^.$", terminators=b"\0"), "a\nbb\nc", ["a", "c"]),
        (query(), "a", []),
        (query(""), "a", []),
    ],
)
def test_examples(search, line, expected):
    text = line.encode(errors="surrogateescape") + search.terminators
    assert [
        text[a:b].decode(errors="surrogateescape") for a, b in located(search, text)
    ] == expected


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(4))
def test_matches_are_the_leftmost_and_longest(seed):
    rng = random.Random(seed)
    for _ in range(40):
        alphabet = rng.choice([ASCII, UNICODE])
        patterns = [
            random_pattern(rng, alphabet, 2, looks=seed % 2) for _ in range(rng.randint(1, 2))
        ]
        search = query(*patterns, whole_words=rng.random() < 0.2)
        text = random_text(rng, alphabet, 6, 14, strays=True)
        expected = matches(text, partial(longest_ends, Choice(parse(search))))
        assert located(search, text) == expected, (search, text)


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(4))
def test_a_lazy_repeat_brings_the_order_of_perl(seed):
    rng = random.Random(seed)
    for _ in range(60):
        alphabet = rng.choice([ASCII, UNICODE])
        pattern = random_pattern(rng, alphabet, 2, looks=seed % 2, lazy=True) + "|z+?"
        text = random_text(rng, alphabet, 8, 8)
        expected = matches(text, partial(perl_ends, pattern))
        assert located(query(pattern), text) == expected, (pattern, text)


@pytest.mark.parametrize("alphabet", [ASCII, UNICODE])
def test_gnu_grep_agrees(alphabet):
    rng = random.Random(1)
    for _ in range(60):
        # The C library gets some assertions within repeated groups wrong.
        depth = rng.randint(0, 1)
        pattern = random_pattern(rng, alphabet, depth, anchors=depth == 0)
        text = random_text(rng, alphabet)
        assert located(query(pattern), text) == gnu_matches(["-E"], pattern, text), (pattern, text)


def fowler_cases():
    for row in data_file("regex/att-basic.dat").read_text(encoding="latin-1").splitlines():
        fields = re.split("\t+", row)
        if len(fields) < 4 or row.startswith(("#", "NOTE")):
            continue
        flags, pattern, line, answer = fields[:4]
        flags = flags.rpartition(":")[2]
        pattern, line = (
            b"" if each == "NULL" else each.encode("latin-1") for each in (pattern, line)
        )
        if "$" in flags:
            pattern, line = (codecs.escape_decode(each)[0] for each in (pattern, line))
        for letter, syntax in (("B", "basic"), ("E", "extended"), ("L", "fixed")):
            # Rows marked as Rust's were changed to Perl's choice of match.
            if letter in flags and fields[4:] != ["Rust"]:
                yield Query((pattern,), syntax, "i" in flags, terminators=b"\0"), line, answer


def test_fowlers_table():
    cases = list(fowler_cases())
    assert len(cases) > 200
    for search, line, answer in cases:
        if answer == "BADBR":
            with pytest.raises(PatternError):
                parse(search)
            continue
        found = located(search, line + b"\0")
        if answer == "NOMATCH":
            assert not found, search
            continue
        start, end = map(int, re.match(r"\((\d+),(\d+)\)", answer).groups())
        if start < end:
            assert found[0] == (start, end), search
        else:
            assert all(later > start for later, _ in found), search


@pytest.mark.parametrize(
    ("pattern", "count"), [("(a*)*b", 0), ("a|a*b", 300_000), ("a|ba*", 300_000), ("(a+?)+$", 1)]
)
def test_a_long_run_is_not_read_again_for_each_start(pattern, count):
    assert len(located(query(pattern), b"a" * 300_000 + b"\n")) == count


def test_more_states_than_the_memo_holds():
    rng = random.Random(0)
    text = b"".join(bytes(rng.choices(b"ab", k=3000)) + b"\n" for _ in range(30))
    expected = [found.span() for found in re.finditer(b"[ab]{20}a", text)]
    assert located(query("[ab]{20}a"), text, (100_000, MEMO_WORDS)) == expected


def test_the_largest_count():
    text = b"a" * 32768 + b"b\n" + b"a" * 32766 + b"b\n"
    assert located(query("a{32767}b"), text, [MEMO_WORDS]) == [(1, 32769)]


def test_twenty_thousand_words():
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghé", k=rng.randint(4, 9))) for _ in range(20_000)]
    known = set(words)
    text = random_text(rng, "abcdefghé", 50, 100)

    def ends_in(line):
        return lambda at: max(
            (end for end in range(at, len(line) + 1) if line[at:end] in known), default=None
        )

    expected = matches(text, ends_in)
    assert expected
    assert located(query(*words, syntax="fixed"), text, [MEMO_WORDS]) == expected


@pytest.mark.parametrize("level", ["(b|c?{}+)", "(b|c?{}*?)", "(b|(?<=a)|c?{}?)"])
def test_the_deepest_nesting(level):
    pattern = "a"
    for _ in range(MOST_DEPTH - 1):
        pattern = level.format(pattern)
    assert located(query(f"x{pattern}y"), b"xcaby xay\n", [0])[-1] == (6, 9)


def test_many_lookarounds():
    patterns = [f"(?<={letter}{letter})." for letter in "abcdefghijkl"]
    assert located(query(*patterns), b"aa1 kk2 kl3 ll4\n") == [(2, 3), (6, 7), (14, 15)]


def test_threads_share_one_search():
    rng = random.Random(0)
    extents = compile_extents(query("[ab]{6}c+"))
    texts = [random_text(rng, "abc", 200, 80) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(partial(spans, extents), texts))
    assert found == [[each.span() for each in re.finditer(b"[ab]{6}c+", text)] for text in texts]


@pytest.mark.parametrize("line", [(-1, 2), (2, 1), (0, 4)])
def test_a_line_outside_the_text_is_refused(line):
    extents = compile_extents(query("a"))
    with pytest.raises(ValueError, match="not within the text"):
        extents.find(memoryview(b"abc"), memoryview(array("q", line)))


def test_a_stored_search_needs_no_compiler():
    extents = compile_extents(query("b+"))
    assert spans(extents, b"abb\n") == [(1, 3)]
    script = """if True:
        import array, pickle, sys
        extents = pickle.load(sys.stdin.buffer)
        print(*extents.find(memoryview(b"abbc"), memoryview(array.array("q", [0, 4]))))
        print([name for name in sys.modules if ".codegen" in name or ".regex.parser" in name])
    """
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, input=pickle.dumps(extents), capture_output=True, check=True)
    assert done.stdout == b"1 3\n[]\n"
