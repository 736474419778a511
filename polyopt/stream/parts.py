"""The parts that a graph is made of, and the network of kernels and streams that they stand for."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import NamedTuple

from polyopt.bits import Program
from polyopt.frontend.python.capture import capture
from polyopt.frontend.python.ports import ports_of


@dataclass(frozen=True, eq=False)
class Written:
    """A function that is one firing, with values for some of its other parameters."""

    function: FunctionType
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    given: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, function: FunctionType) -> Written:
        inputs, outputs = ports_of(capture(function))
        return cls(function, tuple(inputs), tuple(outputs))

    @property
    def signature(self) -> inspect.Signature:
        """Without the ports."""
        whole = inspect.signature(self.function, follow_wrapped=False)
        ports = self.inputs + self.outputs
        return whole.replace(parameters=[p for n, p in whole.parameters.items() if n not in ports])


@dataclass(frozen=True)
class Deal:
    weights: tuple[int, ...]


@dataclass(frozen=True)
class Gather:
    weights: tuple[int, ...]


@dataclass(frozen=True)
class Duplicate:
    """Needs no kernel: each copy is one more reader of the stream."""

    copies: int


@dataclass(frozen=True)
class Joined:
    """Parts one after another, or side by side."""

    parts: tuple[Part, ...]
    in_series: bool


Work = Written | Deal | Gather | Program
Part = Work | Duplicate | Joined


def arity(part: Part) -> tuple[int, int]:
    """How many streams go in, and how many come out."""
    match part:
        case Written():
            return len(part.inputs), len(part.outputs)
        case Deal(weights):
            return 1, len(weights)
        case Gather(weights):
            return len(weights), 1
        case Duplicate(copies):
            return 1, copies
        case Joined(parts, True):
            return arity(parts[0])[0], arity(parts[-1])[1]
        case Joined(parts):
            return sum(arity(each)[0] for each in parts), sum(arity(each)[1] for each in parts)
    return 1, 1


def label(part: Part) -> str:
    match part:
        case Written(function):
            return function.__name__
        case Program():
            return part.name
        case Joined(parts, in_series):
            return f"{'pipeline' if in_series else 'parallel'}({', '.join(map(label, parts))})"
    return {Deal: "split", Gather: "join", Duplicate: "duplicate"}[type(part)]


class Node(NamedTuple):
    name: str
    work: Work
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Network:
    """Streams are numbered, the sources first. A node comes after those that it reads from."""

    def __init__(self, part: Part) -> None:
        self.nodes: list[Node] = []
        self.sources = tuple(range(arity(part)[0]))
        self._numbers = itertools.count(len(self.sources))
        self._names: dict[str, int] = {}
        ends = self._wire(part, self.sources)
        # The driver's sinks are the caller's memory, so each is a stream with no other use.
        used = {*self.sources, *(each for node in self.nodes for each in node.inputs)}
        self.sinks = tuple(
            self._wire(Deal((1,)), [each])[0] if each in used or ends.count(each) > 1 else each
            for each in ends
        )

    def _wire(self, part: Part, inputs: Sequence[int]) -> tuple[int, ...]:
        match part:
            case Duplicate(copies):
                return (inputs[0],) * copies
            case Joined(parts, True):
                for each in parts:
                    inputs = self._wire(each, inputs)
                return tuple(inputs)
            case Joined(parts):
                streams = iter(inputs)
                own = ([*itertools.islice(streams, arity(each)[0])] for each in parts)
                return tuple(itertools.chain.from_iterable(map(self._wire, parts, own)))
        name = "copy" if part == Deal((1,)) else label(part)
        self._names[name] = count = self._names.get(name, 0) + 1
        outputs = tuple(itertools.islice(self._numbers, arity(part)[1]))
        self.nodes.append(
            Node(f"{name} #{count}" if count > 1 else name, part, tuple(inputs), outputs)
        )
        return outputs
