"""What a nest touches and how much it does at given sizes, for tools that make its arguments."""

from __future__ import annotations

from collections.abc import Mapping

from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.counting import count
from polyopt.nest.analysis.statements import extract, sink_conditions
from polyopt.nest.ir import Nest
from polyopt.nest.points import budget


def touched_shapes(nest: Nest, sizes: Mapping[str, int]) -> dict[str, tuple[int | None, ...]]:
    with budget():
        return bounds.touched_shapes(nest, sizes)


def count_updates(nest: Nest, sizes: Mapping[str, int]) -> int:
    """How often the busiest statement runs."""
    with budget():
        statements = extract(sink_conditions(nest.body), {}, reassociate=True)
        depth = max((len(each.loops) for each in statements), default=0)
        deepest = (each for each in statements if len(each.loops) == depth)
        return max((count(s.domain, s.variables, sizes).at(sizes) for s in deepest), default=0)
