"""Everything that a name can be bound to during translation."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.python.values import Value
from polyopt.frontend.python.wrapping import used
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Expr, Variable


@dataclass(frozen=True)
class Array:
    """An array, or the part of it that some leading subscripts pick out."""

    variable: Variable
    extents: tuple[Affine, ...]  # of the axes that are left
    subscripts: tuple[Expr, ...] = ()
    read_only: str | None = None  # why it may not be written


@dataclass(frozen=True, eq=False)
class Static:
    """An object that is used up during translation: a function, a module, a dtype, a string."""

    value: object
    phrase: str | None = None  # for messages, where its type would say nothing


Thing = Value | Array | Static | tuple["Thing", ...]

NONE = Static(None)


def describe(thing: Thing) -> str:
    match thing:
        case Value():
            return "a number"
        case Array():
            return "an array"
        case tuple():
            return "a tuple"
        case Static(None):
            return "None"
        case Static(phrase=str(phrase)):
            return phrase
    return "a function" if callable(thing.value) else f"a {type(thing.value).__name__} object"


def number(thing: Thing, span: Span) -> Value:
    return used(operand(thing, span))


def operand(thing: Thing, span: Span) -> Value:
    """A number for a use that sees to its wrapping itself, so a total is not yet tested."""
    if isinstance(thing, Value):
        return thing
    hint = "Only bools, integers of up to 64 bits, float32 and float64 can be computed with."
    if isinstance(thing, Array):
        count = len(thing.extents)
        hint = f"Loop over its elements: it needs {count} more subscript{'s' * (count > 1)}."
        if span.text.partition("(")[0].endswith(("ones", "zeros", "ones_like", "zeros_like")):
            hint = "To start every element at one value, use np.full(shape, value)."
    elif isinstance(thing, Static) and isinstance(thing.value, str):
        hint = 'Pass text as bytes, and compare its elements with ord("A").'
    raise SpecError(f"a number is needed here, not {describe(thing)}", span, hint)
