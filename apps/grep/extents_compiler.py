"""Builds the tables that locate a query's matches. The code that reads them is compiled once."""

from __future__ import annotations

from array import array

from polyopt.apps.grep import extents_memo
from polyopt.apps.grep.extents import Extents
from polyopt.apps.grep.records import Register
from polyopt.frontend.regex import automaton, ranges
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.syntax import parser
from polyopt.runtime.records import words

MEMO_WORDS = 8 << 20


def compile_extents(query: Query, memo_words: int = MEMO_WORDS) -> Extents:
    """`memo_words` bounds the int32 words that each thread spends on remembered transitions."""
    tables = automaton.build(parser.parse(query), by_priority=query.syntax == "perl")
    states, symbols = len(tables.first_edge) - 1, len(tables.contexts)
    looks = len(tables.passes) // automaton.PASS_FIELDS - 1
    pairs = extents_memo.pair_words(symbols)
    row = pairs << min(looks, extents_memo.MOST_LOOKS)
    remembers = looks <= extents_memo.MOST_LOOKS and 2 * (looks + 1) * row <= memo_words
    arrays = {name: each for name, each in tables._asdict().items() if isinstance(each, array)}
    arrays["columns"] = extents_memo.columns(tables, query.utf8)
    numbers = {
        "states": states,
        "intervals": len(tables.bounds),
        "by_priority": tables.by_priority,
        "utf8": query.utf8,
        "looks": looks,
        "flag_bytes": (looks + 7) // 8,
        "row": row,
        "pairs": pairs,
        "capacity": memo_words if remembers else 0,
    }
    scratch = {
        "registers": 8 * words(Register),
        "seen": 8 * states,
        **dict.fromkeys(("via", "ranks", "stack", "origins"), 4 * states),
        **dict.fromkeys(("live", "ends"), 2 * 4 * states),
        "known": 4 * (ranges.LAST + 1),
        "buckets": 4 * extents_memo.BUCKETS,
        "memo": 4 * memo_words,
    }
    return Extents(arrays, numbers, scratch)
