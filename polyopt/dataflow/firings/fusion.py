"""Fusing neighbours into one kernel, so that the items between them stay in registers.

It assumes that two kernels share nothing but their streams, once their variables are renamed apart.
A name that a later pass makes up must differ from those of every kernel in the fused one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction

from polyopt.dataflow.firings.firing import Firing, Rates, port
from polyopt.dataflow.firings.tidying import LONGEST_UNROLLED, MOST_NODES, scalarised, size
from polyopt.dataflow.graph import Graph, Kernel, Stream
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Access, Block, Expr, Variable


def fused(graph: Graph) -> Graph:
    """The graph gives the same output, to its last item."""
    found, sinks = list(graph.kernels), graph.sinks
    while merged := next(
        (
            (first, second, both)
            for second in found
            for first in reversed(found)
            if _feeds_only(first, second, found, sinks) and (both := _fuse(first, second))
        ),
        None,
    ):
        first, second, both = merged
        found = [both if each is second else each for each in found if each is not first]
    return replace(graph, kernels=tuple(found))


def _feeds_only(
    first: Kernel, second: Kernel, kernels: Sequence[Kernel], sinks: Collection[Stream]
) -> bool:
    others = (stream for each in kernels if each is not second for stream in each.inputs)
    outputs = set(first.outputs)
    return bool(outputs) and outputs <= set(second.inputs) and outputs.isdisjoint([*others, *sinks])


def _fuse(first: Kernel, second: Kernel) -> Kernel | None:
    """State would keep a stateless neighbour from vectors and threads, so the two stay apart."""
    a, b = first.body, second.body
    if not (isinstance(a, Firing) and isinstance(b, Firing) and a.rates and b.rates):
        return None
    if bool(a.state) != bool(b.state) or (ratio := _ratio(first, a.rates, second, b.rates)) is None:
        return None
    times, turns = ratio.as_integer_ratio()
    if times * size(a.body) + turns * size(b.body) > MOST_NODES:
        return None
    # The items get scalars that are named after their stream, as ports share names.
    made = {s: port(f"%{s.name}", p.type) for s, p in zip(first.outputs, a.outputs, strict=True)}
    a = a.with_variables(dict(zip(a.outputs, made.values(), strict=True)))
    b = b.apart_from({each.name for each in a.variables})
    b = b.with_variables(
        {p: made[s] for s, p in zip(second.inputs, b.inputs, strict=True) if s in made}
    )
    body, inner = scalarised(_repeated(a, times) + _repeated(b, turns), a.outputs)
    if inner != set(a.outputs):
        return None

    assert a.rates and b.rates
    kept = [at for at, stream in enumerate(second.inputs) if stream not in made]
    ahead = (
        peeks + (times - 1) * pops for pops, peeks in zip(a.rates.pops, a.rates.peeks, strict=True)
    )
    rates = Rates(
        (*(times * each for each in a.rates.pops), *(b.rates.pops[at] for at in kept)),
        (*ahead, *(b.rates.peeks[at] for at in kept)),
        tuple(turns * each for each in b.rates.pushes),
    )
    ports = (*a.inputs, *(b.inputs[at] for at in kept))
    firing = Firing(ports, b.outputs, {**a.arguments, **b.arguments}, body, b.span, rates)
    inputs = (*first.inputs, *(second.inputs[at] for at in kept))
    name, members = f"{first.name} + {second.name}", tuple(sorted(first.members + second.members))
    return Kernel(name, firing, inputs, second.outputs, members)


def _ratio(first: Kernel, giving: Rates, second: Kernel, taking: Rates) -> Fraction | None:
    """The first's firings for each of the second's, if one of the two fires just once.

    Otherwise the end of a stream could leave a part of the fused firing that should still run.
    """
    given = dict(zip(first.outputs, giving.pushes, strict=True))
    uses = zip(second.inputs, taking.pops, taking.peeks, strict=True)
    taken = [(stream, pops, peeks) for stream, pops, peeks in uses if stream in given]
    ratio, *others = {Fraction(pops, given[stream]) for stream, pops, _ in taken}
    if others or any(peeks > pops for _, pops, peeks in taken):
        return None
    is_whole = ratio.denominator == 1 or (ratio.numerator == 1 and len(taken) == len(second.inputs))
    return ratio if is_whole and max(ratio.as_integer_ratio()) <= LONGEST_UNROLLED else None


def _repeated(firing: Firing, times: int) -> Block:
    return tuple(node for turn in range(times) for node in at_firing(firing, turn))


def at_firing(firing: Firing, number: Affine | int) -> Block:
    """The body of a firing with fixed rates, after so many others."""
    assert firing.rates
    steps: dict[Variable, int] = dict(
        zip(firing.ports, firing.rates.pops + firing.rates.pushes, strict=True)
    )

    def moved(expr: Expr) -> Expr:
        if isinstance(expr, Access) and expr.variable in steps:
            (offset,) = walk.affine_subscripts(expr) or ()
            return replace(
                walk.element(expr.variable, offset + number * steps[expr.variable]), span=expr.span
            )
        return walk.map_operands(expr, moved)

    return walk.map_expressions(firing.body, moved)
