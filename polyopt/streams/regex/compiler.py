"""From regular expressions to the kernels that mark the lines in which they match."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from polyopt.base.errors import PatternError
from polyopt.streams.assembly import Assembly
from polyopt.streams.bits.algebra import scan_thru
from polyopt.streams.bits.ir import Bits
from polyopt.streams.regex.alphabet import Alphabet
from polyopt.streams.regex.matcher import Matcher
from polyopt.streams.regex.simplify import Terms
from polyopt.streams.regex.terms import Around, Either, Series, Term, children, subterms
from polyopt.streams.regex.tree import Regex

# In steps, each about the work of matching one byte.
GROUP_STEPS = 1000
MOST_KERNEL_STEPS = 20_000
MOST_STEPS = 1_000_000


class Lines(NamedTuple):
    matched: Bits  # the terminator of each line with a match
    breaks: Bits  # every terminator


def matching_lines(
    assembly: Assembly, basis: Sequence[Bits], trees: Sequence[Regex], terminators: bytes
) -> Lines:
    """The text must be whole lines, the last one terminated too.

    This may add kernels to the assembly. The results are for the caller's own kernel.
    """
    terms = Terms(terminators)
    whole = terms.search(trees)
    _require_at_most(whole.facts.cost, MOST_STEPS, "the patterns need")
    groups = _split(terms, whole, GROUP_STEPS)
    used = subterms(groups)
    looks = [each.node for each in used if isinstance(each.node, Around)]
    largest = max(each.facts.cost for each in groups) + sum(n.body.facts.cost for n in looks)
    _require_at_most(largest, MOST_KERNEL_STEPS, "a pattern needs")

    alphabet = Alphabet(assembly, basis, used, terminators)
    breaks = alphabet.breaks
    if whole is terms.empty:
        return Lines(breaks, breaks)
    if len(groups) > 1 or any(each.ahead and children(each.body.node) for each in looks):
        alphabet.publish(with_tails=any(each.facts.width is None for each in alphabet.marks))
    matcher = Matcher(assembly, alphabet)
    if len(groups) == 1:
        found = matcher.somewhere(whole)
    else:
        matcher.assertions.publish(_assertions(used))
        found = assembly.algebra.zeros
        for number, group in enumerate(groups, 1):
            (found,) = assembly.publish(f"group {number}", [found | matcher.somewhere(group)])
    return Lines(scan_thru(found, ~alphabet.breaks), alphabet.breaks)


def _split(terms: Terms, term: Term, room: int) -> list[Term]:
    """Terms of similar cost, within `room` if that can be, that together match what it does."""
    if term.facts.cost <= room:
        return [term]
    match term.node:
        case Either(options):
            # Pieces much smaller than the room can be dealt out evenly.
            pieces = [piece for each in options for piece in _split(terms, each, room // 2)]
            return [terms.either(each) for each in _deal(pieces, room)]
        case Series(parts):
            at = max(range(len(parts)), key=lambda at: parts[at].facts.cost)
            others = term.facts.cost - parts[at].facts.cost
            if others <= GROUP_STEPS // 4:
                pieces = _split(terms, parts[at], max(room - others, GROUP_STEPS // 4))
                return [terms.series([*parts[:at], each, *parts[at + 1 :]]) for each in pieces]
    return [term]


def _deal(pieces: Sequence[Term], room: int) -> list[list[Term]]:
    count = math.ceil(sum(each.facts.cost for each in pieces) / max(room, 1))
    hands: list[list[Term]] = [[] for _ in range(min(count, len(pieces)))]
    loads = [0] * len(hands)
    for piece in sorted(pieces, key=lambda each: -each.facts.cost):
        at = loads.index(min(loads))
        hands[at].append(piece)
        loads[at] += piece.facts.cost
    return hands


def _assertions(used: Sequence[Term]) -> list[Term]:
    """The terms of length zero that stand next to others."""
    outer = (each for each in used if each.facts.length != 0)
    inner = (child for each in outer for child in children(each.node))
    return list(dict.fromkeys(each for each in inner if each.facts.length == 0))


def _require_at_most(steps: int, most: int, subject: str) -> None:
    if steps > most:
        raise PatternError(
            f"{subject} {steps:,} steps, and the limit is {most:,}",
            hint="A counted repeat is written out in full unless all its matches have one length.",
        )
