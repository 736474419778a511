"""Everything that a name can be bound to during translation."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend.python.numbers.values import Value, constant, integer
from polyopt.frontend.python.numbers.wrapping import used
from polyopt.nest.affine import Affine
from polyopt.nest.ir import SIZE_LIMIT, Variable

ZERO, ONE = constant(0), constant(1)
Shape = tuple[Value, ...]  # of Python ints that are not negative
BUFFER_SLICE = (
    "A slice of a bytearray is a copy, but that of a memoryview is not: pass np.frombuffer of it."
)


@dataclass(frozen=True, eq=False)
class Axis:
    """An axis of a view, which goes by `step` along one of its variable's, or stays in place.

    If it `is_whole` it is that very axis, and so the variable's own range test serves it.
    """

    length: Value
    along: int | None
    step: Value = ONE
    is_whole: bool = False


class Items(Hashable, Protocol):
    """Reads and writes the items of a local list, which need not have its variable's type."""

    def load(self, place: Array, span: Span) -> Thing: ...

    def store(self, place: Array, thing: Thing, span: Span) -> None: ...

    def as_numpys(self, array: Array, span: Span) -> tuple[Rule, Scalar]: ...

    def note_loop(self, array: Array, site: Hashable) -> None: ...


@dataclass(frozen=True, eq=False)
class Array:
    """A view of a variable, or with no axes one element. `origin` subscripts its first element."""

    variable: Variable
    origin: tuple[Value, ...]
    axes: tuple[Axis, ...]
    read_only: str | None = None  # why it may not be written
    holder: Holder = Holder.ARRAY
    items: Items | None = None

    @classmethod
    def whole(cls, variable: Variable, lengths: Sequence[Affine] | None = None) -> Array:
        """The lengths may differ from the variable's only where no code runs."""
        sizes = (integer(each, 0, SIZE_LIMIT) for each in lengths or variable.shape)
        axes = tuple(Axis(size, at, is_whole=True) for at, size in enumerate(sizes))
        return cls(variable, (ZERO,) * len(axes), axes)

    @property
    def shape(self) -> Shape:
        return tuple(each.length for each in self.axes)

    @property
    def scalar(self) -> Scalar:
        return self.variable.type

    @property
    def is_numpys(self) -> bool:
        """Unlike a list, a string or a buffer."""
        return self.holder is Holder.ARRAY and not self.variable.weak

    @property
    def is_buffer(self) -> bool:
        return self.holder is Holder.ARRAY and self.variable.weak

    @property
    def is_whole(self) -> bool:
        order = [each.along for each in self.axes if each.is_whole]
        return len(order) == len(self.axes) and order == list(range(len(self.origin)))

    @property
    def pattern(self) -> Hashable:
        """All of it but its `numbers`."""
        axes = tuple((each.along, each.is_whole) for each in self.axes)
        return self.variable, axes, self.read_only, self.holder, self.items

    @property
    def numbers(self) -> tuple[Value, ...]:
        return (*self.origin, *(n for each in self.axes for n in (each.length, each.step)))

    def with_numbers(self, numbers: Iterable[Value]) -> Array:
        given = list(islice(numbers, len(own := self.numbers)))
        if all(map(operator.is_, given, own)):
            return self
        take = iter(given).__next__
        origin = tuple(take() for _ in self.origin)
        axes = tuple(replace(each, length=take(), step=take()) for each in self.axes)
        return replace(self, origin=origin, axes=axes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Array) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> Hashable:
        return self.pattern, tuple(each.expr for each in self.numbers)


@dataclass(frozen=True, eq=False)
class Rule:
    """An array that is given by a function of the subscripts, which may read these others."""

    shape: Shape
    at: Callable[[Sequence[Value]], Value]
    reads: tuple[Array, ...] = ()


@dataclass(frozen=True, eq=False)
class Formula:
    """An array that is not in memory: a function of its operands' elements, which are broadcast.

    It is right only until one of them is written. `held` puts it in an array of the given name.
    """

    shape: Shape
    scalar: Scalar
    operands: tuple[Array | Rule, ...]
    compute: Callable[[Sequence[Value]], Value]
    held: Callable[[Formula, str], Array | Formula]

    @property
    def reads(self) -> tuple[Array, ...]:
        parts = (each.reads if isinstance(each, Rule) else (each,) for each in self.operands)
        return tuple(array for part in parts for array in part)


@dataclass(frozen=True, eq=False)
class Static:
    """An object that is used up during translation: a function, a module, a dtype, a string."""

    value: object
    phrase: str | None = None  # for messages, where its type would say nothing


Thing = Value | Array | Formula | Static | tuple["Thing", ...]

NONE = Static(None)


def is_none(thing: Thing) -> bool:
    return isinstance(thing, Static) and thing.value is None


def is_letter(thing: Thing) -> bool:
    """Whether it may be one, at least."""
    return isinstance(thing, Value) and any(case.is_letter for case in thing.cases)


def like(original: tuple[Thing, ...], items: Iterable[Thing]) -> tuple[Thing, ...]:
    """A tuple with the same names for its items, if the original has any."""
    return tuple.__new__(type(original), items)


def describe(thing: Thing) -> str:
    match thing:
        case Value():
            return "a character" if is_letter(thing) else "a number"
        case Array(holder=Holder.STR) | Static(str()):
            return "a string"
        case Array(holder=Holder.LIST | Holder.EMPTY):
            return "a list"
        case Array(holder=Holder.TUPLE):
            return "a table with tuples"
        case Array() | Formula():
            return "an array"
        case tuple():
            return "a tuple" if type(thing) is tuple else "a named tuple"
        case Static(None):
            return "None"
        case Static(phrase=str(phrase)):
            return phrase
    return "a function" if callable(thing.value) else f"a {type(thing.value).__name__} object"


class NoneError(SpecError):
    """An operation is refused because it has been given None.

    Where a name is only sometimes None, the run stops with `raised` if it gets there. That is
    Python's error if Python surely has one.
    """

    raised: type[Exception] = SpecError


def unsuitable(
    thing: Thing,
    message: str,
    span: Span,
    hint: str | None = None,
    raised: type[Exception] = SpecError,
) -> SpecError:
    """The refusal of a thing that an operation does not take."""
    if not is_none(thing):
        return SpecError(message, span, hint)
    error = NoneError(message, span, hint)
    error.raised = raised
    return error


def reject_none(things: Iterable[Thing], span: Span) -> None:
    """For the operands of something that raises TypeError in Python if one is None."""
    if any(map(is_none, things)):
        hint = "Test for it first, with `is None`."
        raise unsuitable(NONE, "None cannot be used here", span, hint, TypeError)


def number(thing: Thing, span: Span) -> Value:
    return used(operand(thing, span))


def operand(thing: Thing, span: Span) -> Value:
    """A number for a use that sees to its wrapping itself, so a total is not yet tested."""
    if isinstance(thing, Value) and not is_letter(thing):
        return thing
    hint = "Only bools, integers of up to 64 bits, float32 and float64 can be computed with."
    if describe(thing) in ("a character", "a string"):
        hint = "Characters can only be compared. For the code of one, use ord."
    elif isinstance(thing, Array | Formula):
        count = len(thing.shape)
        hint = f"Give it {count} more subscript{'s' * (count > 1)}, or reduce it, as with .any()."
    raise unsuitable(thing, f"a number is needed here, not {describe(thing)}", span, hint)
