"""How a call's arguments meet a compiled pipeline. Loading this needs none of the analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from polyopt.base.errors import ScheduleError, Span
from polyopt.base.scalars import Scalar
from polyopt.nest.affine import TRUE, Affine, Condition
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.terms import Kind, Term, compute, reachable

POSITION = "stream position"


class Track(NamedTuple):
    """Position t of a stream is the element `start + t * direction` of an array."""

    array: str
    start: tuple[Affine, ...]
    direction: tuple[int, ...]


class Cycle(NamedTuple):
    """A condition on the position that repeats."""

    condition: Condition
    period: int


class Port(NamedTuple):
    """A kernel that moves some tracks of one array. It is given that, and `{name} tracks`.

    Tracks that the program does not need have no kernel, and are only checked.
    """

    name: str
    kind: Literal["flags", "bytes", "store"]
    tracks: tuple[Track, ...]
    access: str
    span: Span
    as_bytes: ScheduleError | None  # why the array could not be read as a text


class Step(NamedTuple):
    kind: Kind
    type: Scalar
    data: Any
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Scalars:
    """Terms that have one value for a call, as a list. A tally is pairs of a count and a weight."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @staticmethod
    def of(roots: Sequence[Term], tallies: Mapping[object, object]) -> Scalars:
        places = {term: at for at, term in enumerate(reachable(roots))}
        steps = (
            Step(
                each.kind,
                each.type,
                tallies[each.data] if each.kind is Kind.TALLY else each.data,
                tuple(places[part] for part in each.operands),
            )
            for each in places
        )
        return Scalars(tuple(steps), tuple(places[each] for each in roots))

    def evaluate(
        self, sizes: Mapping[str, int], arrays: Mapping[str, Array], counts: Sequence[int] = ()
    ) -> list[Any]:
        values: list[Array] = []
        for kind, scalar, data, operands in self.steps:
            if operands:
                values.append(compute(kind, scalar, data, [values[at] for at in operands]))
                continue
            if kind is Kind.INDEX:
                data = data.evaluate(sizes)
            elif kind is Kind.HOLDS:
                data = data.substitute(sizes) == TRUE
            elif kind is Kind.TALLY:
                data = (sum(counts[at] * weight for at, weight in data) + 2**63) % 2**64 - 2**63
            elif kind is Kind.INPUT:
                array, place = arrays[data[0]], tuple(each.evaluate(sizes) for each in data[1])
                data = array[place] if is_inside(place, array) else 0
            values.append(np.array([data], scalar.value))
        return [values[at][0] for at in self.results]


@dataclass(frozen=True)
class Wiring:
    """The streams run from position `first` to `last`.

    Mask k marks the positions from threshold k on. Then come those of the switches, which mark all
    or none. `finals` has a value for each of `stores`.
    """

    first: Affine
    last: Affine
    thresholds: tuple[Affine, ...]
    switches: Scalars
    cycles: Mapping[str, Cycle]  # the arrays that are made for the call
    ports: tuple[Port, ...]
    counts: int
    stores: tuple[tuple[str, tuple[int, ...]], ...]
    finals: Scalars
    early_faults: Scalars
    late_faults: Scalars  # these need the counts


def is_inside(place: Sequence[int], array: Array) -> bool:
    return all(0 <= at < extent for at, extent in zip(place, array.shape, strict=True))
