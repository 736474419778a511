"""The parts that a graph is made of, and how they are wired."""

from __future__ import annotations

import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import TypeVar

from polyopt.bits import Program, stage_of
from polyopt.dataflow.bits.printer import graph_text
from polyopt.frontend.python.capturing.capture import capture
from polyopt.frontend.python.capturing.ports import ports_of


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
COPY = Deal((1,))
T = TypeVar("T")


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


def works(part: Part) -> list[Work]:
    """The kernels, in the order in which they are wired."""
    if isinstance(part, Joined):
        return [work for each in part.parts for work in works(each)]
    return [] if isinstance(part, Duplicate) else [part]


def names(kernels: Iterable[Work]) -> Iterator[str]:
    """One for each, and no two alike."""
    counts = Counter[str]()
    for each in kernels:
        counts[name := "copy" if each == COPY else label(each)] += 1
        yield f"{name} #{counts[name]}" if counts[name] > 1 else name


def wire(
    part: Part, inputs: Sequence[T], through: Callable[[Work, tuple[T, ...]], Iterable[T]]
) -> tuple[T, ...]:
    """What comes out of the part, if `through` gives what comes out of each kernel."""
    match part:
        case Duplicate(copies):
            return (inputs[0],) * copies
        case Joined(parts, True):
            for each in parts:
                inputs = wire(each, inputs, through)
            return tuple(inputs)
        case Joined(parts):
            streams = iter(inputs)
            own = (wire(x, [*itertools.islice(streams, arity(x)[0])], through) for x in parts)
            return tuple(itertools.chain.from_iterable(own))
    return tuple(through(part, tuple(inputs)))


def shape(part: Part) -> object:
    """All that its code depends on, apart from what `Given` knows of its functions."""
    match part:
        case Joined(parts, in_series):
            return in_series, [*map(shape, parts)]
        case Program():
            return part.name, graph_text(stage_of(part))
    return label(part) if isinstance(part, Written) else part


def starts_with_bits(part: Part) -> bool:
    """Whether a bit program reads the first source."""
    found = []

    def through(work: Work, inputs: Sequence[int]) -> list[int]:
        found.append(isinstance(work, Program) and 0 in inputs)
        return [-1] * arity(work)[1]

    wire(part, range(arity(part)[0]), through)
    return any(found)
