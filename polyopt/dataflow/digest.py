"""What tells one stream kernel from another, so that the cache can know it before it is lowered."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from polyopt.dataflow.bits import ir
from polyopt.dataflow.graph import Count, Kernel, Stream, Transpose, Untranspose


def description(kernel: Kernel) -> str | None:
    """All of a kernel that its code depends on, for the kinds that have no faults to number."""
    if isinstance(body := kernel.body, ir.Program):
        structure = _structure(body, kernel.inputs)
    elif isinstance(body, Transpose | Untranspose | Count):
        structure = repr(body)
    else:
        return None
    shapes = [[(s.scalar, s.count) for s in side] for side in (kernel.inputs, kernel.outputs)]
    return repr((shapes, structure))


def _structure(program: ir.Program, inputs: Sequence[Stream]) -> str:
    """A digest that does not depend on the names of streams, or on other kernels' expressions."""
    numbers: dict[object, int] = {each: at for at, each in enumerate(inputs)}

    def plain(part: object) -> object:
        if isinstance(part, ir.Bits | Stream):
            return numbers.setdefault(part, len(numbers))
        return tuple(map(plain, part)) if isinstance(part, tuple) else part

    steps = [
        (plain(each), type(each.node).__name__, *map(plain, vars(each.node).values()))
        for each in program.expressions()
        if not isinstance(each.node, ir.Variable)
    ]
    return hashlib.sha256(repr((steps, plain(program.outputs))).encode()).hexdigest()
