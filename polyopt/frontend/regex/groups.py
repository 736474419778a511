"""Splits a large term into several of similar cost, that together match what it does."""

from __future__ import annotations

import math
from collections.abc import Sequence

from polyopt.frontend.regex.simplify import Terms
from polyopt.frontend.regex.terms import Either, Loop, Series, Term


def split(terms: Terms, whole: Term, room: int) -> list[Term]:
    """Each costs about `room` steps at most, unless it has no large choice to be split at."""
    least = room // 4

    def pieces(term: Term, room: int) -> list[Term]:
        if term.facts.cost <= room:
            return [term]
        match term.node:
            case Either(options):
                # Pieces much smaller than the room can be dealt out evenly.
                small = [part for each in options for part in pieces(each, max(room // 2, least))]
                return [terms.either(hand) for hand in _deal(small, room)]
            case Loop(body, 0, 1):
                first, *others = pieces(body, room)
                return [terms.loop(first, 0, 1), *others]
            case Series(parts):
                at = max(range(len(parts)), key=lambda at: parts[at].facts.cost)
                if (repeated := term.facts.cost - parts[at].facts.cost) <= least:
                    middles = pieces(parts[at], max(room - repeated, least))
                    return [terms.series([*parts[:at], each, *parts[at + 1 :]]) for each in middles]
        return [term]

    return pieces(whole, room)


def _deal(pieces: Sequence[Term], room: int) -> list[list[Term]]:
    count = math.ceil(sum(each.facts.cost for each in pieces) / room)
    hands: list[list[Term]] = [[] for _ in range(min(count, len(pieces)))]
    loads = [0] * len(hands)
    for piece in sorted(pieces, key=lambda each: -each.facts.cost):
        at = loads.index(min(loads))
        hands[at].append(piece)
        loads[at] += piece.facts.cost
    return hands
