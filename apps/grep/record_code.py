"""Lets a native routine keep the fields of a record in registers."""

from __future__ import annotations

import ctypes

from polyopt.codegen.script import Array, Script, Variable


class Registers:
    """A variable for each field, loaded here and written back by `save`."""

    def __init__(self, script: Script, record: Array, layout: type[ctypes.Structure]) -> None:
        self._record = record
        self._fields = {each[0]: script.var(record[at]) for at, each in enumerate(layout._fields_)}

    def __getattr__(self, name: str) -> Variable:
        return self._fields[name]

    def save(self) -> None:
        for at, value in enumerate(self._fields.values()):
            self._record[at] = value
