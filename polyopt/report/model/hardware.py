"""What a report says about hardware. The JSON has these fields under these names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Way = Literal["delay", "register", "row_end", "memory", "input", "queue", "constant", "formula"]


@dataclass(frozen=True)
class Candidate:
    """One that cannot be built has an `obstacle`, and no figures."""

    origin: str
    time: tuple[str, ...]
    space: tuple[str, ...]
    default: bool
    obstacle: str | None = None
    elements: int | None = None
    links: int | None = None
    longest_link: int | None = None
    memory_bits: int | None = None
    cycles: int | None = None
    systolic: bool | None = None


@dataclass(frozen=True)
class Supply:
    """One way in which an operand arrives, for so many `operations`.

    `value` is the operand or result that it was before, or the formula. `routes` are pairs of a
    source and a target, by their positions among the elements; they are equal where it stays.
    """

    way: Way
    operations: int
    routes: tuple[tuple[int, int], ...]
    value: str | None = None
    hop: tuple[int, ...] | None = None
    delay: int | None = None


@dataclass(frozen=True)
class Operand:
    """Its supplies are in order of the operations that they serve, the most first."""

    statement: str
    read: str
    supplies: tuple[Supply, ...]


@dataclass(frozen=True)
class Element:
    """Each outermost loop that computes has an array. That of the busiest is numbered 0."""

    array: int
    place: tuple[int, ...]
    kind: int


@dataclass(frozen=True)
class Kind:
    """The elements that run the same statements, and so share a module."""

    statements: tuple[str, ...]
    lines: tuple[int, ...]


@dataclass(frozen=True)
class Hardware:
    """Either a `refusal`, or the candidates and the parts of the first, which is the default."""

    refusal: str | None = None
    candidates: tuple[Candidate, ...] = ()
    operands: tuple[Operand, ...] = ()
    kinds: tuple[Kind, ...] = ()
    elements: tuple[Element, ...] = ()
