"""Each plain routine gives the same natively and as Python, where every subscript is checked."""

import ctypes
import functools
import random

import numpy as np
import pytest

from polyopt import editd
from polyopt.apps.editd import verifying_code
from polyopt.apps.editd.tables import BETWEEN_RECORDS, CODES, Lane
from polyopt.apps.grep.extents_compiler import compile_extents
from polyopt.apps.match.automaton import Automaton
from polyopt.apps.match.search import Printer, Search, Sizes
from polyopt.apps.native import idioms_code, plain, routines, utf8_code
from polyopt.apps.native.buffers import Bytes, Longs, Words
from polyopt.base.scalars import Scalar
from polyopt.cli import main
from polyopt.runtime import memory
from tests.apps.grep.test_extents import MEMOS, query, spans

TEXT = (
    "one Straße 12\r\n\nnone\n" + "x" * 200 + " \u017ftraße, STRASSE and 333 Ⱥⱥ😀\n" + "two\n" * 70
)


class Checked:
    """A buffer in which no subscript counts from the end."""

    def __init__(self, items):
        self._items = items

    def __getitem__(self, at):
        assert at >= 0
        return self._items[at]

    def __setitem__(self, at, value):
        assert at >= 0
        self._items[at] = value


class Interpreted(routines.Routine):
    """An address stands for the rest of the latest buffer that was seen to hold it."""

    def __init__(self, function, buffers, ran):
        self._function, self._buffers, self._ran = functools.partial(function), buffers, ran

    def run(self, values, threads=1):
        function, fixed = self._function.func, self._function.keywords
        self._ran.add(function.__name__)
        for part in range(values["parts"] if "part" in plain.parameters(function) else 1):
            with np.errstate(over="ignore"):
                function(*self._arguments(function, {**values, "part": part}, fixed))

    def _arguments(self, function, values, fixed):
        for name, kind in plain.annotations_of(function).items():
            if kind in (int, bool):
                yield kind(fixed[name] if name in fixed else values[name])
            elif isinstance(kind, type):
                yield kind(*self._arguments(kind, values, fixed))
            else:
                yield self._array(values[name], fixed.get(name, kind.__metadata__[0]))

    def _array(self, start, scalar):
        ends = (end for first, end in reversed(self._buffers) if first <= start < end)
        count = (next(ends, start) - start) // scalar.size
        raw = (ctypes.c_char * (count * scalar.size)).from_address(start)
        items = np.frombuffer(raw, scalar.value)
        return Checked(items if scalar is Scalar.U64 else memoryview(items))


@pytest.fixture
def both_ways(monkeypatch):
    """Gives what some work comes to, and the routines that it has run as Python."""
    load, address, buffers, ran = routines._load, memory.address, [], set()

    def noted(buffer):
        buffers.append((first := address(buffer), first + memoryview(buffer).nbytes))
        return first

    def interpreted(writer, choices, machine):
        code = writer(*choices)
        return Interpreted(code, buffers, ran) if callable(code) else load(writer, choices, machine)

    def run(work):
        native = work()
        with monkeypatch.context() as patch:
            patch.setattr(routines, "_routines", {})
            patch.setattr(routines, "_load", interpreted)
            patch.setattr(memory, "address", noted)
            assert work() == native
        return native, ran

    return run


@pytest.mark.parametrize("flags", ["-n", "-ob", "-v -m3 -A1", "-nbT -B2 -A1 --color=always"])
def test_grep_lists_and_prints(both_ways, tmp_path, capfdbinary, flags):
    (path := tmp_path / "text").write_text(TEXT * 3)

    def work():
        main(["grep", *flags.split(), "-E", "[0-9]+|ß", str(path)])
        return capfdbinary.readouterr().out

    output, ran = both_ways(work)
    assert output and ran >= {"list_lines", "print_lines"}


@pytest.mark.parametrize("memo", MEMOS)
@pytest.mark.parametrize("pattern", [r"\w*ß\w|\d+|😀", r"(?<=o)n|t(?!w)\S+?", r"\b[a-z]{2,4}\b"])
def test_extents(both_ways, pattern, memo):
    asked, text = query(pattern, syntax="perl"), TEXT.encode() + b"\xc3 on\xf0\x9f\n"
    found, ran = both_ways(lambda: spans(compile_extents(asked, memo), text))
    assert found and ran == {"find_matches"}


@pytest.mark.parametrize("longest", [False, True])
@pytest.mark.parametrize("ignore_case", [False, True])
def test_match_links_lists_and_prints(both_ways, longest, ignore_case):
    words = [each.encode() for each in ("one", "ne", "straße", "ⱥ", "3", "33", "x" * 40, "one")]

    def work():
        search = Search(Automaton(words, ignore_case, longest, 2), 2, Sizes(rows=7))
        found = []
        for rows in search.rows(search.windows.of(TEXT.encode())):
            rows[0] += 10**9  # which has more digits than a word has bytes
            found += map(bytes, Printer(words).lines(rows, b"name\t"))
        return found

    lines, ran = both_ways(work)
    assert lines and ran == {"link_trie", "fill_table", "list_matches", "print_matches"}


def test_editd_aligns(both_ways):
    text = "".join(random.Random(0).choices("ACGT", k=400))
    pattern = text[100:110] + "N" + text[113:130] + "GG" + text[130:140]
    hits, ran = both_ways(lambda: list(editd(pattern, text, k=17)))
    assert len(hits) > 1 and ran == {"align"}


def verify(tables: verifying_code.Tables, last: int, column: Words, found: Longs) -> None:
    verifying_code.verify(tables, 0, 3, last, column, found)


def verifying():
    return verify


@pytest.mark.parametrize("is_reverse", [0, 1])
@pytest.mark.parametrize(("length", "limit"), [(9, 4), (64, 36), (200, 110)])
def test_editd_verifies(length, limit, is_reverse):
    rng = np.random.default_rng(length)
    text = bytes(rng.choice([0, 1, 2, 3, BETWEEN_RECORDS], 900, p=[0.2495] * 4 + [0.002]).tolist())
    vectors = rng.integers(0, 1 << 64, 4 * CODES, np.uint64)
    lanes = memoryview(Lane(length, limit, is_reverse)).cast("B").cast("q")
    tables = verifying_code.Tables(text, len(text), bytes(range(256)), vectors, lanes)
    column, found, expected = np.zeros(8, np.uint64), np.full(len(text), -1), {}
    routines.routine(verifying)(**tables._asdict(), last=890, column=column, found=found)
    with np.errstate(over="ignore"):
        verifying_code.verify(tables, 0, 3, 890, column, expected)
    assert expected == {at: cost for at, cost in enumerate(found.tolist()) if cost >= 0} != {}


def counting(word: Words, text: Bytes, out: Longs) -> None:
    out[0], out[1] = idioms_code.ones(word[0]), idioms_code.trailing_zeros(word[0])
    out[2], out[3] = idioms_code.bit_length(word[0]), utf8_code.decode(text, 0, 4)[0]


def counter():
    return counting


@pytest.mark.parametrize(
    ("word", "text", "point"),
    [
        (0, "é..".encode(), 0xE9),
        (1 << 63, "😀".encode(), 0x1F600),
        ((1 << 64) - 1, b"\xed\xa0\x80.", -1),
        (0x0123_4567_89AB_0000, b"\xe0\x80\x80.", -1),
    ],
)
def test_bits_and_characters(word, text, point):
    words, outs = np.array([word], np.uint64), np.zeros((2, 4), np.int64)
    routines.routine(counter)(word=words, text=text, out=outs[0])
    with np.errstate(over="ignore"):
        counting(words, text, outs[1])
    lowest = (word & -word or 1 << 64).bit_length() - 1
    assert outs.tolist() == [[word.bit_count(), lowest, word.bit_length(), point]] * 2
