"""An unrolled nest: rows of elements, and the lines of operations that write them."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from polyopt.base.errors import ScheduleError, Span
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Access, Variable
from polyopt.nest.spelling import expression_text
from polyopt.partitions.parabix.terms import Kind, Term, Terms, reachable

# When one element of a row is touched: in which stream loop, in which iteration relative to the
# others that touch it, and by which operation. It is the same for all elements.
Moment = tuple[int, int, int]

FLOAT = "is a float, and streams hold only truth values and bytes"

_HINT = 'Use target="cpu" for this nest.'


class Misfit(ScheduleError):
    """Why a nest cannot run as bit streams."""

    def __init__(self, message: str, span: Span | None, hint: str | None = _HINT) -> None:
        super().__init__(message, span, hint)


class Origin(NamedTuple):
    """The access that a message names."""

    access: Access
    fallback: Span

    @property
    def span(self) -> Span:
        return self.access.span or self.fallback

    @property
    def text(self) -> str:
        written = self.access.span.text if self.access.span else ""
        name = self.access.variable.name.partition(".")[0]
        is_whole = written.startswith(f"{name}[") and written.endswith("]")
        return written if is_whole else expression_text(self.access)

    def misfit(self, why: str) -> Misfit:
        return Misfit(f"`{self.text}` {why}", self.span)


@dataclass(eq=False)
class Row:
    """The elements `start + x * direction` of an array, for every coordinate x.

    Without a direction it is a scalar, or a fixed element, at each iteration of a stream loop.
    """

    variable: Variable
    start: tuple[int, ...] = ()
    direction: tuple[int, ...] = ()
    writers: list[Line] = field(default_factory=list)  # in the order in which they reach an element

    def version(self, moment: Moment) -> int:
        """How many writers have come before."""
        return bisect.bisect_left(self.writers, moment, key=lambda line: line.moment)


@dataclass(frozen=True, eq=False)
class Read:
    row: Row
    coordinate: Affine
    moment: Moment
    origin: Origin


@dataclass(frozen=True, eq=False)
class Line:
    """One statement, with all loops but the stream loop fixed. Outside one it has one operation.

    It writes `value` where `domain` and `guard` hold. The coordinates lie within `ends`.
    """

    row: Row
    coordinate: Affine
    ends: tuple[Affine, Affine]
    domain: Condition
    guard: Term
    value: Term
    moment: Moment
    origin: Origin

    def leaves(self) -> Iterator[Term]:
        """What it reads from streams."""
        parts = reachable([self.guard, self.value], lambda term: not term.known)
        return (each for each in parts if each.kind in (Kind.COMPUTED, Kind.INPUT, Kind.TALLY))


@dataclass(frozen=True)
class Unrolled:
    """`stores` are the scalars and fixed elements that the caller sees.

    If any of `faults` is true, Python may raise.
    """

    lines: tuple[Line, ...]  # those that the results depend on
    outputs: tuple[Row, ...]
    stores: tuple[tuple[str, tuple[int, ...], Term], ...]
    faults: tuple[Term, ...]
    tallies: tuple[Line, ...]
    origins: Mapping[Term, Origin]  # of the inputs
    terms: Terms
