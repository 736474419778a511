"""Regular expressions in a normal form, each made once, with the facts that guide compilation."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, assert_never

from polyopt.frontend.regex.tree import Anchor, Byte, Chars, Ranges
from polyopt.frontend.regex.utf8 import FIRST_WIDE, length_of

# Costs, in steps over one byte. They stand for both the size of the code and its time.
_WIDE_STEP = 3
_INDEXED_STEP = 8
_STAR = 3
_LOOP = 6

# A rough share of each ASCII character in prose, code and logs. It only places guards.
_SHARES = dict.fromkeys(range(FIRST_WIDE), 0.001) | {
    ord(character): share
    for characters, share in [
        (" ", 0.15),
        ("etaoinshr", 0.06),
        ("dlucmwyfgp.,", 0.02),
        ("bvk0123456789-'\"/:_=()", 0.007),
        ("ABCDEFGHILMNOPRSTWY", 0.003),
    ]
    for character in characters
}
# By length: the share of one character in text of its own script, and in text of all scripts.
_WIDE = {2: (0.03, 5e-4), 3: (0.004, 2e-5), 4: (0.001, 1e-7)}
_LONGEST_RUN = 30


@dataclass(frozen=True)
class Series:
    parts: tuple[Term, ...]


@dataclass(frozen=True)
class Either:
    options: tuple[Term, ...]


@dataclass(frozen=True)
class Loop:
    body: Term
    least: int
    most: int | None


@dataclass(frozen=True)
class Around:
    body: Term
    ahead: bool
    negated: bool


Node = Chars | Byte | Anchor | Series | Either | Loop | Around


class Facts(NamedTuple):
    length: int | None  # in characters, if all matches have the same
    width: int | None  # likewise in bytes
    consumes: bool  # no match is empty
    optional: bool  # it matches the empty string everywhere
    cost: int
    odds: float  # a guess at the matches from one position
    loops: bool = False  # it needs a `while`


@dataclass(frozen=True, eq=False)
class Term:
    node: Node
    serial: int
    facts: Facts


def children(node: Node) -> tuple[Term, ...]:
    match node:
        case Series(terms) | Either(terms):
            return terms
        case Loop(body) | Around(body):
            return (body,)
    return ()


def options_of(term: Term) -> tuple[Term, ...]:
    return term.node.options if isinstance(term.node, Either) else (term,)


def parts_of(term: Term) -> tuple[Term, ...]:
    return term.node.parts if isinstance(term.node, Series) else (term,)


def subterms(roots: Iterable[Term]) -> list[Term]:
    seen: set[Term] = set()
    pending = list(roots)
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += children(each.node)
    return sorted(seen, key=lambda each: each.serial)


def openers(term: Term) -> set[Term]:
    """The single characters, one of which starts each match that is not empty."""
    if term.facts.length == 0:
        return set()
    found = {term} if isinstance(term.node, Chars | Byte) else set()
    for child in children(term.node):
        found |= openers(child)
        if child.facts.consumes and isinstance(term.node, Series):
            break
    return found


def facts_of(node: Node, utf8: bool) -> Facts:
    inner = [each.facts for each in children(node)]
    match node:
        case Chars(ranges):
            width = _same([length_of(ranges[0][0]), length_of(ranges[-1][1])]) if utf8 else 1
            return Facts(1, width, True, False, 1 if width else _WIDE_STEP, max(shares(ranges)))
        case Byte():
            return Facts(1, 1, True, False, 1, 0.001)
        case Anchor():
            return Facts(0, 0, False, False, 1, 0.03)
        case Around(body, _, negated):
            odds = min(body.facts.odds, 0.7)
            return Facts(0, 0, False, False, 1, 1 - odds if negated else odds)
        case Series():
            length = _total([each.length for each in inner])
            return Facts(
                length,
                _total([each.width for each in inner]),
                any(each.consumes for each in inner),
                all(each.optional for each in inner),
                1 if length == 0 else sum(each.cost for each in inner),
                min(math.prod(each.odds for each in inner), _LONGEST_RUN),
                any(each.loops for each in inner),
            )
        case Either():
            length = _same([each.length for each in inner])
            return Facts(
                length,
                _same([each.width for each in inner]),
                all(each.consumes for each in inner),
                any(each.optional for each in inner),
                1 if length == 0 else sum(each.cost for each in inner),
                min(sum(each.odds for each in inner), _LONGEST_RUN),
                any(each.loops for each in inner),
            )
        case Loop(body, least, most):
            (once,), exact = inner, least == most
            odds = min(once.odds, 1 - 1 / _LONGEST_RUN)
            more = math.inf if most is None else most - least
            return Facts(
                once.length * least if exact and once.length is not None else None,
                once.width * least if exact and once.width is not None else None,
                once.consumes and least > 0,
                least == 0,
                _loop_cost(body, least, most),
                odds**least * (1 - odds ** (more + 1)) / (1 - odds),
                once.loops or (most is None and not isinstance(body.node, Chars)),
            )
    assert_never(node)


def repeat_cost(body: Term, count: int, hot: bool = False) -> int:
    """The cost of so many repeats, written out or by doubling, whichever is less.

    In `hot` code only time counts, and an indexed advance is more long than slow.
    """
    facts = body.facts
    if facts.length is None:
        return count * facts.cost
    jump = 1 if facts.width else 2 if hot else _INDEXED_STEP
    return min(count * facts.cost, facts.cost + _STAR + (count.bit_length() + 1) * jump)


def _loop_cost(body: Term, least: int, most: int | None) -> int:
    if most is not None:
        return repeat_cost(body, least) + repeat_cost(body, most - least)
    if isinstance(body.node, Chars):
        return repeat_cost(body, least) + _STAR
    return repeat_cost(body, max(least - 1, 0)) + body.facts.cost + _LOOP


def shares(ranges: Ranges) -> tuple[float, float]:
    """Guesses at how much of a text is in the class: of one in ASCII, and of one in its script."""
    narrow = singly = scripts = 0.0
    for first, last in ranges:
        narrow += sum(_SHARES[code] for code in range(first, min(last + 1, FIRST_WIDE)))
        if last >= FIRST_WIDE:
            count, (own, among_all) = last + 1 - max(first, FIRST_WIDE), _WIDE[length_of(last)]
            singly, scripts = singly + count * own, scripts + count * among_all
    return min(narrow, 1), min(min(singly, 0.15) + scripts, 0.8)


def _same(values: list[int | None]) -> int | None:
    return values[0] if len(set(values)) == 1 else None


def _total(values: list[int | None]) -> int | None:
    return None if None in values else sum(filter(None, values))
