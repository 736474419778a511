"""What a kernel is given beside its streams, as it stands when a run begins."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from polyopt.api.arguments import describe
from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.capturing.capture import Capture, capture
from polyopt.frontend.python.capturing.ports import GivenArray
from polyopt.stream.parts import Part, Written, names, works


class Given(NamedTuple):
    """`values` has the parameters that are not ports, and then the function's outside tables."""

    source: Capture
    values: dict[str, Any]
    types: dict[str, Scalar | None]  # of the outputs, where they are annotated
    lists: tuple[str, ...]  # the values that were given as lists or tuples

    @classmethod
    def of(cls, kernel: Written, name: str) -> Given:
        source, parameters = capture(kernel.function), kernel.signature.parameters
        defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
        bound = {**defaults, **kernel.given}
        if missing := [each for each in parameters if each not in bound]:
            definition = source.function.definition
            raise SpecError(
                f"`{name}` has no value for `{missing[0]}`",
                definition.span(definition.node),
                f"Call the kernel with it: {kernel.function.__name__}({missing[0]}=...).",
            )
        given = {**bound, **dict(source.tables)}
        return cls(
            source,
            {each: _value(each, value) for each, value in given.items()},
            {each: _annotated(kernel, each) for each in kernel.outputs},
            tuple(each for each, value in given.items() if isinstance(value, list | tuple)),
        )

    @property
    def key(self) -> object:
        """All that the code depends on."""

        def kind(value: object) -> object:
            if isinstance(value, GivenArray):
                return value.items.dtype.name, value.items.shape, value.weak
            return type(value).__name__, None if isinstance(value, float | np.floating) else value

        kinds = {name: kind(value) for name, value in self.values.items()}
        return self.source.fingerprint, kinds, self.types, self.lists


def given_to(part: Part) -> dict[int, Given]:
    """By the kernel's position."""
    named = enumerate(zip(works(part), names(works(part)), strict=True))
    return {at: Given.of(work, name) for at, (work, name) in named if isinstance(work, Written)}


def _value(name: str, value: object) -> object:
    if value is None or isinstance(value, str):
        return value
    described = describe(name, value)
    if described.view is None:
        return value
    return GivenArray(
        np.array(described.view, described.type.scalar.value, order="C"), described.type.weak
    )


def _annotated(kernel: Written, port: str) -> Scalar | None:
    """`dst: np.uint8`, which under `from __future__ import annotations` is a string."""
    note = kernel.function.__annotations__.get(port)
    if isinstance(note, str):
        note = note.rpartition(".")[2]
    try:
        dtype = np.dtype(object if note is None else note)
    except TypeError:
        return None  # a hint for type checkers
    if dtype.kind in "biufc" and dtype.name not in {each.value for each in Scalar}:
        raise SpecError(f"`{port}` of `{kernel.function.__name__}` cannot carry {dtype.name}")
    return Scalar(dtype.name) if dtype.kind in "biuf" else None
