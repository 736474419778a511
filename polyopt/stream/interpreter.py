"""What a graph means: each kernel is fired in plain Python, for as long as its inputs last."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyopt.api.arguments import Array
from polyopt.base.errors import ScheduleError
from polyopt.base.scalars import Scalar
from polyopt.dataflow.firings.firing import NEGATIVE_PEEK, REPEATS
from polyopt.dataflow.graph import Graph
from polyopt.frontend.python.capturing.ports import GivenArray
from polyopt.stream.parts import Deal, Gather, Part, Work, Written, wire
from polyopt.stream.values import Given


class _Starved(Exception):
    pass


class _Input:
    def __init__(self, items: Array) -> None:
        self.items, self.taken = items, 0

    def peek(self, offset: int) -> Any:
        if (offset := operator.index(offset)) < 0:
            raise IndexError(NEGATIVE_PEEK.format(offset))
        if self.taken + offset >= len(self.items):
            raise _Starved
        return self.items[self.taken + offset]

    def pop(self) -> Any:
        item = self.peek(0)
        self.taken += 1
        return item


class _Output:
    def __init__(self, scalar: Scalar) -> None:
        self.items: list[Any] = []
        self._slot = np.empty(1, scalar.value)

    def push(self, value: Any) -> None:
        self._slot[0] = value
        self.items.append(self._slot[0])


def interpret(
    part: Part, given: Mapping[int, Given], graph: Graph, sources: Sequence[Array]
) -> tuple[Array, ...]:
    """Of the part's `graph`, it takes only the names and the types."""
    kernels = enumerate(graph.kernels)

    def through(work: Work, inputs: Sequence[Array]) -> list[Array]:
        at, kernel = next(kernels)
        kinds = [each.scalar for each in kernel.outputs]
        made: Sequence[Any]
        match work:
            case Written():
                made = _fire(kernel.name, work, given[at], inputs, kinds)
            case Deal(weights):
                rounds = inputs[0][: len(inputs[0]) // sum(weights) * sum(weights)]
                made = np.hsplit(rounds.reshape(-1, sum(weights)), np.cumsum(weights)[:-1])
            case Gather(weights):
                pairs = list(zip(inputs, weights, strict=True))
                count = min(len(items) // each for items, each in pairs)
                made = [np.hstack([items[: count * n].reshape(count, n) for items, n in pairs])]
            case program:
                made = [_translated(program.interpret(inputs[0].data), len(inputs[0]))]
        return [np.array(x, kind.value).ravel() for x, kind in zip(made, kinds, strict=True)]

    return tuple(map(np.copy, wire(part, sources, through)))


def _fire(
    label: str, kernel: Written, given: Given, streams: Sequence[Array], kinds: Sequence[Scalar]
) -> list[list[Any]]:
    inputs, outputs = [*map(_Input, streams)], [*map(_Output, kinds)]
    values = {name: _plain(value, name in given.lists) for name, value in given.values.items()}
    arrays = [values[name] for name, value in given.values.items() if isinstance(value, GivenArray)]
    values |= dict(zip(kernel.inputs + kernel.outputs, (*inputs, *outputs), strict=True))
    arguments, idle = [values[name] for name in given.source.parameters], None
    while True:
        taken, pushed = sum(each.taken for each in inputs), [len(each.items) for each in outputs]
        try:
            with np.errstate(all="ignore"):
                given.source.interpret(arguments)
        except _Starved:
            return [each.items[:count] for each, count in zip(outputs, pushed, strict=True)]
        if sum(each.taken for each in inputs) > taken:
            idle = None
        elif idle == (now := [np.asarray(each).tobytes() for each in arrays]):
            raise ScheduleError(REPEATS.format(label))
        else:
            idle = now


def _plain(value: object, is_list: bool) -> object:
    """A buffer gives Python's numbers as a list does, but rounds or refuses what it cannot hold."""
    if not isinstance(value, GivenArray):
        return value
    if is_list:
        return value.items.tolist()
    return value.items.copy().data if value.weak else value.items.copy()


def _translated(marks: int | tuple[int, ...], count: int) -> Array:
    """Bit k of each byte is the program's stream k."""
    text = np.zeros(count, np.uint8)
    for bit, each in enumerate(marks if isinstance(marks, tuple) else [marks]):
        packed = np.frombuffer(each.to_bytes(count // 8 + 1, "little"), np.uint8)
        text |= np.unpackbits(packed, count=count, bitorder="little") << bit
    return text
