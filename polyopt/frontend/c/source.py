"""A C kernel once it is translated. It is plain data, so a cached one needs no parser."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from polyopt.base.scalars import ArrayType, Number, Signature
from polyopt.frontend.c.interface import Array, Interface
from polyopt.frontend.c.request import Inputs, Request
from polyopt.frontend.source import SOURCE_ATTRIBUTE, Arrange, Binding, Declared, Values
from polyopt.nest import walk
from polyopt.nest.ir import Nest

if TYPE_CHECKING:
    from polyopt.frontend.c.excerpts import Excerpt

_FLAT = (
    "at these sizes the subscripts of a flat array in `{}` do not keep to whole rows, "
    "so they are run as written, which may be slow"
)


@dataclass(frozen=True, eq=False)
class CSource:
    """`nest` has the rows of flat arrays as axes. `flat` is the same function without them."""

    request: Request
    inputs: Inputs
    fingerprint: str
    interface: Interface
    nest: Nest
    flat: Nest
    tables: tuple[tuple[str, Array], ...]
    notices: tuple[str, ...]
    samples: Mapping[str, Number]  # what the file's own call passes, where that is constant

    bindings: ClassVar[tuple[Binding, ...]] = ()

    def is_current(self) -> bool:
        return True

    def conform(self, values: Values) -> Values:
        return self.interface.conform(values)

    @property
    def arrange(self) -> Arrange:
        return self.interface.arrange

    def declarations(self) -> Mapping[str, Declared]:
        return {
            each.name: Declared(
                (None, *each.folding.extents) if each.folding else each.extents,
                each.scalar,
                self.samples.get(each.name),
            )
            for each in self.interface.parameters
        }

    def translate(self, signature: Signature) -> Nest:
        for parameter, kind in zip(self.interface.parameters, signature, strict=False):
            if parameter.extents and kind.scalar is not parameter.scalar:
                raise parameter.wrong_type(f"an array of {kind.scalar.value}")
        nest = self._nest_for(_ranks(signature))
        changed = {
            each: replace(each, unit_axis=kind.unit_axis)
            for each, kind in zip(nest.arguments, signature, strict=True)
            if isinstance(kind, ArrayType) and kind.unit_axis != each.unit_axis
        }
        arguments = tuple(changed.get(each, each) for each in nest.arguments)
        return replace(nest, arguments=arguments, body=walk.with_variables(nest.body, changed))

    def remarks(self, signature: Signature) -> tuple[str, ...]:
        is_flat = self._nest_for(_ranks(signature)) is not self.nest
        return self.notices + (_FLAT.format(self.nest.name),) * is_flat

    def interpret(self, values: Sequence[Any]) -> object:
        everything = (*values, *(table for _, table in self.tables))
        return _printed(self._nest_for([*map(np.ndim, everything)]))(*everything)

    def function(self) -> FunctionType:
        """A Python function with the kernel's parameters, which runs the nest as written."""
        parameters = self.interface.parameters
        optional = (p for p in parameters if p.default is not None or p.first is not None)
        defaults = {each.name: each.default for each in optional}
        heading = [each.name for each in parameters if each.name not in defaults]
        heading += ["*", *defaults] if defaults else []
        values = "".join(f"{each.name}, " for each in parameters)
        scope: dict[str, Any] = {
            "__name__": __name__,
            "__run__": lambda values: self.interpret(self.conform(values)),
        }
        exec(f"def {self.nest.name}({', '.join(heading)}): return __run__(({values}))", scope)
        function: FunctionType = scope[self.nest.name]
        function.__kwdefaults__ = defaults
        setattr(function, SOURCE_ATTRIBUTE, self)
        return function

    def excerpts(self) -> tuple[Excerpt, ...]:
        """The chosen regions in order, or else the function's body, ready to be replaced."""
        from polyopt.frontend.c.excerpts import excerpts

        return excerpts(self.request, self.inputs)

    def _nest_for(self, ranks: Sequence[int]) -> Nest:
        is_shaped = list(ranks) == [len(each.shape) for each in self.nest.arguments]
        return self.nest if is_shaped else self.flat


def _ranks(signature: Signature) -> list[int]:
    return [kind.rank if isinstance(kind, ArrayType) else 0 for kind in signature]


@functools.lru_cache(maxsize=16)
def _printed(nest: Nest) -> Callable[..., object]:
    from polyopt.nest.printer import to_python

    scope: dict[str, Callable[..., object]] = {}
    exec(to_python(replace(nest, name="kernel")), scope)
    return scope["kernel"]
