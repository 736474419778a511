"""The firings of a split and a join, which move items in rounds."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.errors import Span
from polyopt.base.scalars import Scalar
from polyopt.dataflow.firings.firing import Firing, Rates, port
from polyopt.nest.affine import affine
from polyopt.nest.ir import Assign, Block, Cast, Loop, Variable
from polyopt.nest.walk import element

_NOWHERE = Span("<stream>", 0, 0, 0, "")


def dealing(weights: Sequence[int], scalar: Scalar) -> Firing:
    """Deals so many items to each output in turn."""
    source, targets = (
        port("dealt", scalar),
        [port(f"hand{at}", scalar) for at in range(len(weights))],
    )
    body = _copies([(each, source) for each in targets], weights, is_dealing=True)
    total = (sum(weights),)
    return Firing(
        (source,), tuple(targets), {}, body, _NOWHERE, Rates(total, total, tuple(weights))
    )


def gathering(weights: Sequence[int], scalars: Sequence[Scalar], joined: Scalar) -> Firing:
    """Takes so many items from each input in turn."""
    sources, target = (
        [port(f"hand{at}", each) for at, each in enumerate(scalars)],
        port("joined", joined),
    )
    body = _copies([(target, each) for each in sources], weights, is_dealing=False)
    rates = Rates(tuple(weights), tuple(weights), (sum(weights),))
    return Firing(tuple(sources), (target,), {}, body, _NOWHERE, rates)


def _copies(
    pairs: Sequence[tuple[Variable, Variable]], weights: Sequence[int], is_dealing: bool
) -> Block:
    loops, item = [], affine("round.item")
    for at, ((target, source), weight) in enumerate(zip(pairs, weights, strict=True)):
        among_all = item + sum(weights[:at])
        value = Cast(element(source, among_all if is_dealing else item), target.type)
        copy = Assign(element(target, item if is_dealing else among_all), value)
        loops.append(Loop("round.item", affine(0), affine(weight), 1, (copy,)))
    return tuple(loops)
