"""What a kernel needs of its source, whichever language that is in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from polyopt.base.scalars import Number, Scalar, Signature
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Nest

Values = tuple[object, ...]
# Takes values, and a way to see an array with a given shape and strides.
Arrange = Callable[[Sequence[Any], Callable[[Any, Any, Any], Any]], Values]
Folder = str | os.PathLike[str]
Defines = Mapping[str, object] | Iterable[str]

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh")
C_SUFFIXES = (".c", ".h", *CPP_SUFFIXES)

# A function with this attribute stands for a source that is not its own text.
SOURCE_ATTRIBUTE = "__polyopt_source__"
ABSENT = object()


class Binding(NamedTuple):
    """An item of a dict or an attribute, with the object that it was, which may be `ABSENT`."""

    holder: Any
    name: str
    is_item: bool
    value: object = ABSENT

    def fetch(self) -> object:
        if self.is_item:
            return self.holder.get(self.name, ABSENT)
        try:
            return getattr(self.holder, self.name, ABSENT)
        except ValueError:  # an empty cell
            return ABSENT


@dataclass(frozen=True)
class Declared:
    """What the source alone says of a parameter. With a scalar type, its rank is fixed too."""

    extents: tuple[Affine | None, ...]
    scalar: Scalar | None = None
    sample: Number | None = None  # what the file's own call passes, if that is a constant


class Source(Protocol):
    @property
    def fingerprint(self) -> str:
        """Of all that can affect the translation or its messages."""

    @property
    def tables(self) -> tuple[tuple[str, object], ...]:
        """Constant arrays, which the nest takes after the parameters."""

    @property
    def conform(self) -> Callable[[Values], Values] | None:
        """Holds a call's values against the declarations, and gives them as the nest takes them."""

    @property
    def arrange(self) -> Arrange | None:
        """The part of `conform` that depends on more than types: on integers, shapes and strides.

        It passes any further values on. It must work on stand-ins, which allow little more than
        arithmetic, comparisons and `reshape`.
        """

    @property
    def bindings(self) -> tuple[Binding, ...]:
        """While these hold, the function means what it did when it was read."""

    def is_current(self) -> bool:
        """Whether they do."""

    def declarations(self) -> Mapping[str, Declared]:
        """The parameters of which anything is known."""

    def translate(self, signature: Signature) -> Nest: ...

    def remarks(self, signature: Signature) -> tuple[str, ...]:
        """Notices on how the translation differs from what a user may expect."""

    def interpret(self, values: Sequence[object]) -> object:
        """Runs the function without compiling it, on values that conform."""
