"""Tries each loop as the stream, the likeliest first, until the nest fits."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.dataflow.assembly import Assembly
from polyopt.nest import walk
from polyopt.nest.ir import If, Loop, Nest, Raise, While
from polyopt.partitions.parabix import axis, loops
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.axis import Candidate
from polyopt.partitions.parabix.equations import Equations, formulate
from polyopt.partitions.parabix.lines import FLOAT, Misfit, Origin, Unrolled
from polyopt.partitions.parabix.ranges import with_affine_ranges
from polyopt.partitions.parabix.unroll import MOST_ITERATIONS, too_long, unroll

_LONG = 1024


@dataclass(frozen=True)
class ParabixPlan:
    nest: Nest
    streaming: loops.Streaming
    unrolled: Unrolled
    axis: axis.Axis
    candidates: tuple[Candidate, ...]
    equations: Equations
    assembly: Assembly


def plan_parabix(nest: Nest, sizes: Mapping[str, int], values: Mapping[str, Array]) -> ParabixPlan:
    """Raises what the likeliest loop lacks, if none will do."""
    for node in walk.nodes(nest.body):
        if isinstance(node, While | Raise):
            raise Misfit(f"bit streams have no {walk.JUMPS}", node.span or nest.span)
    nest = with_affine_ranges(nest)
    choices = loops.choices(nest, sizes)
    if not choices:
        raise Misfit(f"`{nest.name}` has no loop with affine bounds to be the stream", nest.span)
    misfits: list[Misfit] = []
    for choice in choices:
        try:
            _check_quickly(nest, choice, sizes)
            unrolled = unroll(nest, choice, sizes, values)
            chosen, assembly = axis.choose(nest, choice, unrolled), Assembly()
            equations = formulate(assembly.algebra, unrolled, chosen)
        except Misfit as misfit:
            misfits.append(misfit)
            if _is_plainly_the_stream(choice, choices[1:], misfit):
                break
            continue
        reasons: list[str | None] = [each.message for each in misfits]
        reasons += [None] + ["another loop is longer, or runs along more of the tables"] * len(
            choices
        )
        candidates = {each.partition: each for each in chosen.candidates}
        for other, reason in zip(choices, reasons, strict=False):
            if other is not choice:
                name = f"J({other.seed.variable})"
                candidates.setdefault(name, Candidate(name, "a loop variable", reason))
        ranked = sorted(candidates.values(), key=lambda each: each.objection is not None)
        return ParabixPlan(nest, choice, unrolled, chosen, tuple(ranked), equations, assembly)
    raise misfits[0]


def _is_plainly_the_stream(
    choice: loops.Streaming, others: list[loops.Streaming], misfit: Misfit
) -> bool:
    """To unroll such a loop would only hide what is wrong with it."""
    is_likeliest = all(choice.merit >= each.merit for each in others)
    is_telling = choice.length > _LONG or (is_likeliest and isinstance(misfit, axis.LaterRead))
    return is_telling and all(choice.length > each.length for each in others)


def _check_quickly(nest: Nest, choice: loops.Streaming, sizes: Mapping[str, int]) -> None:
    """Refuses what is hopeless without unrolling it first."""
    streamed = {array for array, _ in choice.axes}
    # A message should name the user's own access, and not the filling of a new array.
    body = tuple(sorted(nest.body, key=lambda x: isinstance(x, Loop) and loops.only_fills(x)))
    for access in walk.block_accesses(body):
        if access.variable.type.is_float and access.variable in streamed:
            raise Origin(access, nest.span).misfit(FLOAT)
    tests = (node for node in walk.nodes(nest.body) if isinstance(node, If))
    doubtful = {id(inner) for test in tests for inner in walk.nodes((test,))}
    for node, around in loops.placed(body):
        if isinstance(node, Loop) and id(node) not in doubtful:
            path = (*around, node)
            unrolled = (path[: at + 1] for at, x in enumerate(path) if id(x) not in choice.loops)
            if math.prod(_mean_trips(each, sizes) for each in unrolled) > MOST_ITERATIONS:
                raise too_long(node, node.variable, nest.span)


def _mean_trips(path: loops.Path, sizes: Mapping[str, int]) -> float:
    """It errs low."""
    is_fixed = (path[-1].stop - path[-1].start).names() <= sizes.keys()
    return loops.trips(path, sizes) / (1 if is_fixed else 4)
