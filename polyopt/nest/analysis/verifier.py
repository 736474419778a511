"""The check of every compile: the nest that runs must give each scalar the values it had.

It reads the nests and their `Origin`s, and knows nothing of statements, dependences or plans.

- A scalar that is still read keeps all its assignments that can run.
- The last write before each read is of the read's life, and no parallel loop has spoiled it.
- Within a life, the accesses of different statements keep their order, unless both may be updates.

Most of this is plain from the text. isl decides the rest.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from polyopt.base.errors import InternalError
from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
)
from polyopt.nest.analysis.events import Event, Place, events_of
from polyopt.nest.analysis.origins import is_register
from polyopt.nest.ir import (
    Assign,
    Iteration,
    Nest,
    Variable,
)
from polyopt.nest.points import Points, union, where

_T = TypeVar("_T")


def verify(source: Nest, rewritten: Nest, realised: Nest) -> None:
    """The source must have its origins, and the others must have come from it."""
    given = all_of(*(at_most(0, extent) for each in source.arguments for extent in each.shape))
    found = {v: own for v, own in events_of(realised).items() if not all(e.writes for e in own)}
    _require_assignments(source, rewritten, found, given)
    for events in found.values():
        # An update leaves the life that it found, and its own read is tested.
        writes = [each for each in events if each.writes and not each.updates]
        for read in (each for each in events if not each.writes):
            if not _is_plainly_served(read, writes):
                _require_served(read, writes, given)
        placed = [each for each in events if each.is_one]
        for first, second in itertools.combinations(placed, 2):
            if (first.writes or second.writes) and not (first.may_commute and second.may_commute):
                _require_order(first, second, given)


def _require_assignments(
    source: Nest, rewritten: Nest, found: Mapping[Variable, Sequence[Event]], given: Condition
) -> None:
    """One that never runs may go. A rewrite may be what shows that it never does."""
    before, after = _assignments(source), _assignments(rewritten)
    for scalar, events in found.items():
        # A reduction's updates may have gone to partial results, which a new assignment gathers.
        if None in after[scalar]:
            continue
        kept = {n for each in events if each.writes and each.origin for n in each.origin.statements}
        for number in before[scalar] - kept:
            latest = rewritten if number in after[scalar] else source
            writes = (each for each in events_of(latest)[scalar] if each.writes)
            own = (each for each in writes if each.origin and number in each.origin.statements)
            if any(each.place.narrow(where(given)) for each in own):
                raise InternalError(f"an assignment to `{scalar.name}` is lost")


def _assignments(nest: Nest) -> dict[Variable, set[int | None]]:
    found: dict[Variable, set[int | None]] = defaultdict(set)
    for node in walk.nodes(nest.body):
        if isinstance(node, Assign) and is_register(target := node.target):
            found[target.variable] |= target.origin.statements if target.origin else {None}
    return found


def _is_plainly_served(read: Event, writes: Sequence[Event]) -> bool:
    """Whether all that may be written after the write just above the read is of the read's life."""
    blocks = read.place.blocks
    above = (
        each
        for each in reversed(writes)
        if each.number < read.number and each.place.blocks == blocks[: len(each.place.blocks)]
    )
    first = next(above, Event(read.variable, True, (), -1, Place()))
    repeated = read.place.loops[len(first.place.loops) :][:1]
    return read.takes(first) and all(
        read.takes(each)
        for each in writes
        if first.number < each.number < read.number or any(x in each.place.loops for x in repeated)
    )


def _require_served(read: Event, writes: Sequence[Event], given: Condition) -> None:
    """Goes back from the read, through each body around it and its earlier iterations.

    The loops further out are brought in only if they are needed, as their bounds can be intricate.
    """
    pending, loops, has_looked = where(given), read.place.loops, False
    for depth in reversed(range(len(loops) + 1)):
        near = (each for each in reversed(writes) if each.place.loops[:depth] == loops[:depth])
        for number, group in itertools.groupby(near, partial(Event.number_at, depth=depth)):
            if number <= read.number_at(depth):
                # What a write leaves over is most often outside the loops further out.
                pending = read.place.narrow(pending, 0 if has_looked else depth)
                if not (pending and (pending := _unserved(read, list(group), depth, pending))):
                    return
                has_looked = True
    if read.life and read.place.narrow(pending):
        raise InternalError(f"`{read.variable.name}` is read before it is set")


def _unserved(read: Event, writes: Sequence[Event], depth: int, pending: Points) -> Points:
    """The pending reads that no write of a statement or loop at this depth comes before."""
    length = max(len(each.place.loops) for each in writes) - depth
    clock = [f"clock {at}" for at in range(2 * length)]
    right, wrong = [], []
    for each in writes:
        loops = each.place.loops[depth:]
        # The counters of its own loops are the even hands of the clock.
        values = {loop.variable: affine(clock[2 * at]) * loop.sign for at, loop in enumerate(loops)}
        hands = [equal(clock[2 * at + 1], each.number_at(depth + at + 1)) for at in range(length)]
        hands += [equal(name, 0) for name in clock[2 * len(loops) :: 2]]
        if loops and loops[:1] == read.place.loops[depth : depth + 1]:
            hands.append(at_most(affine(clock[0]) + 1, affine(loops[0].variable) * loops[0].sign))
        runs = each.place.narrow(pending & all_of(*hands), depth, values)
        same = _same_life(read.life, each.life, values)
        wrong.append(runs & ~same)
        if each.place.chances <= read.place.chances:
            right.append(runs & same)
    served, harmed = union(right), union(wrong)
    if harmed and served:
        harmed &= (served | harmed).first([-affine(each) for each in clock])
    if read.place.narrow(harmed):
        is_spoiled = any(each.life is None for each in writes)
        whose = "a parallel loop" if is_spoiled else "another iteration"
        raise InternalError(f"`{read.variable.name}` is read where {whose} has set it")
    return pending - served.without(clock)


def _same_life(
    read: Iteration | None, write: Iteration | None, values: dict[str, Affine]
) -> Condition:
    if read is None or write is None:
        return FALSE if write is None else TRUE
    if [n for n, _ in read] != [n for n, _ in write]:
        return FALSE
    return all_of(
        *(equal(a, b.substitute(values)) for (_, a), (_, b) in zip(read, write, strict=True))
    )


def _require_order(first: Event, second: Event, given: Condition) -> None:
    """The first is above the second on the page."""
    assert first.origin and second.origin
    depth, ranks = first.origin.depth, (first.rank, second.rank)
    shared = _common(first.origin.iteration, second.origin.iteration, lambda each: each[0])
    loops = [a for a, _ in _common(first.place.loops, second.place.loops, lambda each: each)]
    own = {each.variable for event in (first, second) for each in event.place.loops[len(loops) :]}
    is_alike = all(a == b and not a[1].names() & own for a, b in shared)
    inner = [value for (_, value), _ in shared[depth:]]
    counters = [affine(each.variable) * each.sign for each in loops]
    if len(shared) < depth or (not inner and not is_alike):
        return  # if they are ever of one life, the test of the last write has seen it
    if is_alike and ranks[0] <= ranks[1] and inner == counters[len(counters) - len(inner) :]:
        return

    later = {each.variable: f"{each.variable} later" for each in second.place.loops}
    in_source = [(a, b.substitute(later)) for (_, a), (_, b) in shared]
    in_nest = [(each, each.substitute(later)) for each in counters]
    was, now = _precedes(in_source[depth:], ranks[0] <= ranks[1]), _precedes(in_nest, True)
    pairs = where(all_of(given, *itertools.starmap(equal, in_source[:depth])))
    pairs &= any_of(all_of(was, ~now), all_of(~was, now))
    if not second.barred.isdisjoint(first.place.blocks):  # so not both in one iteration
        pairs &= ~all_of(*itertools.starmap(equal, in_nest))
    if second.place.narrow(first.place.narrow(pairs), names=later):
        raise InternalError(f"two uses of `{first.variable.name}` have changed places")


def _common(
    first: Sequence[_T], second: Sequence[_T], identity: Callable[[_T], object]
) -> list[tuple[_T, _T]]:
    pairs = zip(first, second, strict=False)
    return list(itertools.takewhile(lambda pair: identity(pair[0]) == identity(pair[1]), pairs))


def _precedes(pairs: Sequence[tuple[Affine, Affine]], if_tied: bool) -> Condition:
    before = TRUE if if_tied else FALSE
    for first, second in reversed(pairs):
        before = any_of(at_most(first + 1, second), all_of(equal(first, second), before))
    return before
