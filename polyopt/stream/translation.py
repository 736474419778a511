"""From the parts of a graph to the dataflow IR, once the types of its sources are known."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import ScheduleError, SpecError
from polyopt.base.scalars import Scalar
from polyopt.bits import stage_of
from polyopt.dataflow.firings.dealing import dealing, gathering
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.graph import Graph, Kernel, Stream
from polyopt.frontend.python.firings import translate_firing
from polyopt.nest import walk
from polyopt.nest.ir import Assign
from polyopt.nest.points import budget
from polyopt.stream.parts import COPY, Deal, Gather, Part, Work, Written, names, wire, works
from polyopt.stream.values import Given


def translated(part: Part, given: Mapping[int, Given], types: Sequence[Scalar]) -> Graph:
    """Its kernels are the part's, in order, and then any copies."""
    kernels: list[Kernel] = []
    numbers, unused = itertools.count(), names(itertools.chain(works(part), itertools.repeat(COPY)))

    def streams(scalars: Sequence[Scalar]) -> tuple[Stream, ...]:
        return tuple(Stream(f"stream{next(numbers)}", each, bytewise=True) for each in scalars)

    def add(work: Work, inputs: tuple[Stream, ...]) -> tuple[Stream, ...]:
        name, at = next(unused), len(kernels)
        body = _body(work, name, at, given, [each.scalar for each in inputs])
        made = [each.type for each in body.outputs] if isinstance(body, Firing) else [Scalar.U8]
        kernels.append(Kernel(name, body, inputs, streams(made), (at,)))
        return kernels[-1].outputs

    with budget():
        ends = wire(part, sources := streams(types), add)
    # The driver's sinks are the caller's memory, so each is a stream with no other use.
    used = {*sources, *(each for kernel in kernels for each in kernel.inputs)}
    sinks = tuple(add(COPY, (x,))[0] if x in used or ends.count(x) > 1 else x for x in ends)
    return Graph(sources, tuple(kernels), sinks)


def _body(
    work: Work, name: str, at: int, given: Mapping[int, Given], types: list[Scalar]
) -> Firing | Graph:
    match work:
        case Written(inputs=inputs):
            source, values, outputs, lists = given[at]
            firing = translate_firing(
                source, dict(zip(inputs, types, strict=True)), outputs, values
            )
            _require_only_read(firing, lists)
            keys = {variable: f"{at} {key}" for variable, key in firing.arguments.items()}
            return replace(firing, arguments=keys)
        case Deal(weights):
            return dealing(weights, types[0])
        case Gather(weights):
            joined = Scalar(np.result_type(*(each.value for each in types)).name)
            return gathering(weights, types, joined)
    if types != [Scalar.U8]:
        raise ScheduleError(f"the bit program `{name}` takes uint8, and is given {types[0].value}")
    return stage_of(work)


def _require_only_read(firing: Firing, lists: Sequence[str]) -> None:
    """An element of a list takes the type of whatever is stored in it, and a state has one type."""
    names = {variable: name for variable, name in firing.arguments.items() if name in lists}
    for node in walk.nodes(firing.body):
        if isinstance(node, Assign) and (name := names.get(node.target.variable)):
            raise SpecError(
                f"`{name}` is a list or a tuple, which a kernel can only read",
                node.target.span or firing.span,
                f"Give the state as an array: {name}=np.array(...).",
            )
