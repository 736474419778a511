"""How a native routine sees its parameters: narrow tables as int64, and the fields of records."""

from __future__ import annotations

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.runtime.records import Record, places


class Table:
    """A parameter that is an array of narrow integers, read and written as int64."""

    def __init__(self, script: Script, name: str, scalar: Scalar = Scalar.I32) -> None:
        self.array = script.array(name, scalar)

    def __getitem__(self, index: Value | int) -> Value:
        return self.array[index].cast(Scalar.I64)

    def __setitem__(self, index: Value | int, value: Value | int) -> None:
        scalar = self.array.buffer.scalar
        self.array[index] = value.cast(scalar) if isinstance(value, Value) else value


def fields(table: Array, at: Value, layout: type[Record]) -> list[Value]:
    """Those of the record that starts at this word, by their numbers."""
    return [table[at + place] for place in places(layout).values()]
