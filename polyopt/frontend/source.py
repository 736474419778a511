"""What a kernel needs of its source, whichever language that is in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from polyopt.base.scalars import Number, Scalar, Signature
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Nest

Values = tuple[object, ...]
Folder = str | os.PathLike[str]
Defines = Mapping[str, object] | Iterable[str]

CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh")
C_SUFFIXES = (".c", ".h", *CPP_SUFFIXES)

# A function with this attribute stands for a source that is not its own text.
SOURCE_ATTRIBUTE = "__polyopt_source__"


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

    def is_current(self) -> bool:
        """Whether the function still means what it did when it was read."""

    def declarations(self) -> Mapping[str, Declared]:
        """The parameters of which anything is known."""

    def translate(self, signature: Signature) -> Nest: ...

    def remarks(self, signature: Signature) -> tuple[str, ...]:
        """Notices on how the translation differs from what a user may expect."""

    def interpret(self, values: Sequence[object]) -> object:
        """Runs the function without compiling it, on values that conform."""
