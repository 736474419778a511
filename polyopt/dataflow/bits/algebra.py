"""The operations of bit programs beyond logic: advances, scans, `if` and `while`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from polyopt.base.errors import SpecError
from polyopt.dataflow.bits import ir, legality
from polyopt.dataflow.bits.ir import Bits

LONGEST_ADVANCE = 1 << 24
LONGEST_LOOKAHEAD = 1 << 16


def advance(marks: Bits, distance: int = 1, index: Bits | None = None) -> Bits:
    """Each mark, moved on by `distance` positions.

    With `index`, only its positions count, and marks on other positions are dropped.
    """
    algebra, distance = marks.algebra, _distance(distance, LONGEST_ADVANCE)
    if index is not None and index is not algebra.ones:
        if distance == 0 or algebra.zeros in (marks, index):
            return marks & index
        return algebra.make(ir.IndexedAdvance(marks, index, distance))
    if distance == 0 or marks is algebra.zeros:
        return marks
    return algebra.make(ir.Advance(marks, distance))


def lookahead(stream: Bits, distance: int = 1) -> Bits:
    """At each position, the stream `distance` positions further on.

    The stream must be logic on a kernel's inputs, which count as zero past their end.
    """
    algebra, distance = stream.algebra, _distance(distance, LONGEST_LOOKAHEAD)
    if distance == 0:
        return stream
    moved: dict[Bits, Bits] = {}
    for each in ir.reachable([stream]):
        match each.node:
            case ir.Constant():
                moved[each] = each
            case ir.Read(source, index, ahead):
                total = _distance(ahead + distance, LONGEST_LOOKAHEAD)
                moved[each] = algebra.make(ir.Read(source, index, total))
            case ir.Not(operand):
                moved[each] = ~moved[operand]
            case ir.Logic(op, left, right):
                moved[each] = algebra.logic(op, moved[left], moved[right])
            case _:
                raise SpecError(
                    "a kernel can look ahead only in its inputs, and in logic on them",
                    hint="Make this stream the output of an earlier kernel.",
                )
    return moved[stream]


def match_star(marks: Bits, run: Bits) -> Bits:
    """Every position that a mark reaches by stepping over any number of positions of `run`."""
    if marks.algebra.zeros in (marks, run) or marks is marks.algebra.ones:
        return marks
    return marks.algebra.make(ir.MatchStar(marks, run))


def scan_thru(marks: Bits, run: Bits) -> Bits:
    """For each mark, the first position from it on that is not in `run`."""
    if marks.algebra.zeros in (marks, run) or marks is marks.algebra.ones:
        return marks & ~run
    return marks.algebra.make(ir.ScanThru(marks, run))


def when(condition: Bits, body: Callable[[Bits], Sequence[Bits]]) -> tuple[Bits, ...]:
    """`body(condition)`, which is skipped in blocks where it could only give zeros.

    Each result, and all that is advanced or scanned on the way to it, must stem from the marks of
    the body's argument.
    """
    algebra = condition.algebra
    variable = algebra.variable()
    results = tuple(body(variable))
    legality.require_skippable(variable, results)
    if isinstance(condition.node, ir.Constant):
        return tuple(body(condition))
    whole = algebra.make(ir.If(variable, condition, results))
    return tuple(
        each if each is algebra.zeros else algebra.make(ir.Result(whole, at))
        for at, each in enumerate(results)
    )


def fixed_point(seeds: Sequence[Bits], step: Callable[..., Sequence[Bits]]) -> tuple[Bits, ...]:
    """The least streams `x` for which `x[i] == seeds[i] | step(*x)[i]`: a `while` loop.

    Either more marks in must never mean fewer marks out, or no position may depend on itself.
    """
    algebra = seeds[0].algebra
    variables = tuple(algebra.variable() for _ in seeds)
    results = tuple(seed | more for seed, more in zip(seeds, step(*variables), strict=True))
    if all(each.free.isdisjoint(variables) for each in results):
        return results
    monotone = legality.is_monotone(variables, results)
    if not monotone:
        legality.require_causal(variables, results)
    whole = algebra.make(ir.While(variables, tuple(seeds), results, monotone))
    return tuple(algebra.make(ir.Result(whole, at)) for at in range(len(seeds)))


def closure(marks: Bits, step: Callable[[Bits], Bits]) -> Bits:
    """The marks, and all that any number of steps make of them."""
    return fixed_point([marks], lambda reached: [step(reached)])[0]


def _distance(distance: int, most: int) -> int:
    if not 0 <= (distance := operator.index(distance)) <= most:
        raise SpecError(f"a distance must be from 0 to {most:,} positions, not {distance:,}")
    return distance
