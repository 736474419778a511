"""The deterministic Aho-Corasick automaton of a list of words.

A step is `state = table[columns[byte] + state]`. Each class of bytes has a column, and the states
are numbered breadth first, so the moves that text keeps taking share a few cache lines.
"""

from __future__ import annotations

import hashlib
import itertools
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

from polyopt.apps.match import cases, sieve, writers
from polyopt.apps.match.records import FILLER, Shape
from polyopt.apps.native.routines import addresses, routine
from polyopt.base.errors import PatternError
from polyopt.runtime import host, memory
from polyopt.runtime.products import remembered

LONGEST_WORD = 1 << 16
MOST_BYTES = 64 << 20  # of all the words together
MOST_TABLE_BYTES = 4 << 30  # an index then fits in 32 bits

LANES = 8
STRIDE = 576  # no power of two, or the lanes would compete for the same sets of the cache

_HUGE_PAGE = 2 << 20
_SURELY_THERE = 256 << 20
_WORTH_CACHING = range(64 << 10, 2 << 20)  # bytes of words; more would crowd out compiled code


class TooLarge(PatternError):
    """The words are past a limit."""


class _Trie(NamedTuple):
    """What the cache keeps. The table is quicker to fill from this than to read from a disk."""

    nodes: int
    accepting: int  # the first state at which a word ends
    longest: int
    used: bytes  # the bytes that occur in words
    by_node: dict[str, bytes]
    outputs: bytes  # by accepting state, the longest word that ends there
    lengths: bytes  # by word
    shorter: bytes  # by word, the longest other word that it ends with
    totals: bytes  # by word, the words that it ends with, itself included
    folding: cases.Folding | None
    sieve: sieve.Sieve


class Automaton:
    """No word may be empty. One that reads `backwards` finds words at their first bytes."""

    def __init__(
        self,
        words: Sequence[bytes],
        ignore_case: bool,
        backwards: bool,
        threads: int,
        utf8: bool = True,
    ) -> None:
        trie = _trie(words, ignore_case, backwards, utf8)
        self.states, self.longest, self.folding = trie.nodes, trie.longest, trie.folding
        self.used = trie.used + (bytes([FILLER]) if ignore_case else b"")
        width, tests = 2 if trie.nodes < 1 << 16 else 4, (trie.sieve.depth, trie.sieve.pairs)
        lanes = LANES * width // 2  # a large table misses the cache, and more loads should overlap
        self.shape = Shape(width, backwards, ignore_case, lanes, STRIDE, *tests)
        height = (-(-trie.nodes // 32) | 1) * 32  # columns then start in different sets too
        self.table_bytes = (len(self.used) + 1) * height * self.shape.state_bytes
        if self.table_bytes > MOST_TABLE_BYTES:
            raise TooLarge(
                f"the automaton of these words would take {self.table_bytes / 2**30:.1f} GiB, "
                f"and the limit is {MOST_TABLE_BYTES >> 30} GiB",
                hint="Split the list.",
            )
        if self.table_bytes > _SURELY_THERE:
            from polyopt.apps.batch.memory import require_memory  # slow to import

            require_memory(self.table_bytes, "the automaton of these words", "split the list")
        columns = array("I", bytes(4 * 256))
        for number, byte in enumerate(self.used, 1):
            columns[byte] = number * height
        self.parts: dict[str, Any] = {  # numbers and buffers, by the names that code knows
            **(trie.folding._asdict() if trie.folding else {}),
            **{name: getattr(trie, name) for name in ("outputs", "lengths", "shorter", "totals")},
            "table": _huge(self.table_bytes),
            "columns": columns,
            "ranges": trie.sieve.ranges,
            "buckets": trie.sieve.buckets,
            "accepting": trie.accepting,
        }
        self.arguments = addresses(self.parts)
        routine(writers.fill_table, self.shape.state_bytes)(
            self.arguments,
            threads,
            **trie.by_node,
            nodes=trie.nodes,
            used=self.used,
            parts=len(self.used),
            cycles=4 * len(self.used) * height,
            filler=FILLER if ignore_case else -1,
        )

    def reach(self, padded: bool) -> int:
        """The most bytes that a match takes, in text with or without fillers."""
        return self.longest * (cases.MOST_GROWTH if padded else 1)

    def tile(self, reach: int) -> int:
        """The bytes that the lanes take at a time. Long words get long lanes, to overlap less."""
        lanes, stride = self.shape.lanes, self.shape.stride
        return lanes * stride * max(-(-4 * reach // stride), 1)


def _trie(words: Sequence[bytes], ignore_case: bool, backwards: bool, utf8: bool) -> _Trie:
    lengths = array("i", map(len, words))
    if sum(lengths) > MOST_BYTES:
        raise TooLarge(f"the words are longer than {MOST_BYTES:,} bytes in all")
    if max(lengths, default=0) > LONGEST_WORD:
        raise TooLarge(f"a word has {max(lengths):,} bytes, and the limit is {LONGEST_WORD:,}")

    def build() -> _Trie:
        folded, folding = cases.fold_words(words, utf8) if ignore_case else (words, None)
        return _link(folded, backwards, folding)

    if sum(lengths) not in _WORTH_CACHING:
        return build()
    digest = hashlib.sha256(b"".join(words) + lengths.tobytes()).hexdigest()
    key = "trie", host.machine(None), digest, len(words), ignore_case, backwards, utf8
    return remembered(key, build)


def _link(words: Sequence[bytes], backwards: bool, folding: cases.Folding | None) -> _Trie:
    letters, lengths = b"".join(words), array("i", map(len, words))
    count, room = len(lengths), len(letters) + 1
    slot_bits = (room + room // 2).bit_length()
    by_node = {name: _huge(4 * room) for name in ("parents", "fallbacks", "states")}
    by_word = {name: memory.zeros(4 * count) for name in ("shorter", "totals", "tips")}
    # In sorted order, prefixes that are alike, and so about equally busy, become neighbours.
    keys = [word[::-1] for word in words] if backwards else words
    labels, outputs, sizes = memory.zeros(room), memory.zeros(4 * room), array("q", [0, 0])
    routine(writers.link_trie)(
        addresses(by_node | by_word),
        letters=letters,
        starts=array("i", itertools.accumulate(lengths, initial=0)),
        lengths=lengths,
        alive=count,
        growing=array("i", sorted(range(count), key=keys.__getitem__)),
        backwards=backwards,
        slots=_huge(4 << slot_bits),
        slot_bits=slot_bits,
        ending=_huge(4 * room),
        labels=labels,
        outputs=outputs,
        sizes=sizes,
    )
    nodes, accepting = sizes
    kept = {name: bytes(each[: 4 * nodes]) for name, each in by_node.items()}
    kept["labels"] = bytes(labels[:nodes])
    edges = kept["labels"][1:]
    return _Trie(
        nodes,
        accepting,
        max(lengths, default=1),
        bytes(byte for byte in range(256) if byte in edges),
        kept,
        bytes(outputs[: 4 * (nodes - accepting)]),
        lengths.tobytes(),
        bytes(by_word["shorter"]),
        bytes(by_word["totals"]),
        folding,
        sieve.sieve(words, backwards),
    )


def _huge(size: int) -> memoryview:
    """Zeros for reading at random. On small pages, most of those reads would miss the TLB."""
    if size < _HUGE_PAGE // 8:
        return memory.zeros(size)
    view = memory.zeros(size + 2 * _HUGE_PAGE, huge_pages=True)
    return view[-memory.address(view) % _HUGE_PAGE :][:size]
