"""Tells the native entry of one kernel: its parameters, its tables, and what must not change."""

from __future__ import annotations

import array
import ctypes
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

from polyopt.api import sequences
from polyopt.api.arguments import describe
from polyopt.api.calls.direct import abi
from polyopt.api.calls.direct.abi import Callee, Kind, Watch
from polyopt.frontend.python.capturing.forms import is_fixed
from polyopt.frontend.source import ABSENT, Binding, Source
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from polyopt.runtime.products import remembered
from polyopt.runtime.records import Record, words

_MOST_WATCHED = 4096  # items of one table's lists
_TAKES_KEYWORDS = 0x3  # METH_VARARGS | METH_KEYWORDS


class Tables:
    """A source's tables, with arrays for its tuples and short lists as they are now."""

    def __init__(self, source: Source) -> None:
        self._lists: list[tuple[list[object], tuple[object, ...]]] = []
        self.values = tuple(self._frozen(*each) for each in source.tables)

    def are_current(self) -> bool:
        return all(len(a) == len(b) and all(map(operator.is_, a, b)) for a, b in self._lists)

    def watches(self) -> Iterator[Watch]:
        size, item = map(abi.python_function, ("PyList_Size", "PyList_GetItem"))
        for live, items in self._lists:
            yield Watch(id(live), 0, size, len(items))
            yield from (Watch(id(live), at, item, id(each)) for at, each in enumerate(items))

    def _frozen(self, name: str, table: object) -> object:
        if not isinstance(table, list | tuple):
            return table
        lists: list[tuple[list[object], tuple[object, ...]]] = []
        level: list[Any] = [table]
        for _ in range(abi.MOST_AXES):
            if {list, tuple}.issuperset(map(type, level)):
                lists += [(each, tuple(each)) for each in level if isinstance(each, list)]
                if lists and sum(map(len, level)) > _MOST_WATCHED:
                    return table
                level = [item for each in level for item in each]
        if any(isinstance(each, list | tuple) for each in level):
            return table
        self._lists += lists
        return describe(name, table).view


class Known:
    """The parts of forms that a key may name by their addresses, which are therefore kept."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = {each: each for each in words}
        self.addresses = array.array("q", [id(None), *[0] * abi.MOST_FIXED])
        self._kept: dict[int, object] = {id(None): None}
        self._places = itertools.count(1)

    def admit(self, values: Iterable[object]) -> bool:
        """Whether there is room for all in these values."""
        for each in values:
            if isinstance(each, tuple):
                self._kept[id(type(each))] = type(each)
                if len(each) > abi.MOST_VALUES or not self.admit(each):
                    return False
            elif is_fixed(each) and id(each) not in self._kept:
                if (place := next(self._places)) >= abi.MOST_FIXED:
                    return False
                self._kept[id(each)], self.addresses[place] = each, id(each)
        return True


def watcher(source: Source) -> array.array[int]:
    """A `Callee` with nothing but the source's watches, which follow it."""
    watches = [*map(_watch, source.bindings)]
    record = _words([Callee(), *watches])
    start = record.buffer_info()[0] + 8 * words(Callee)
    record[: words(Callee)] = _words([Callee(watches=start, watch_count=len(watches))])
    return record


def functions(
    function: FunctionType,
    leaves: Sequence[str] | None,
    source: Source,
    tables: Tables,
    known: Known,
    routes: dict[bytes, tuple[bytes, ...]],
    slow: Callable[..., Any],
    kept: object,
) -> tuple[Callable[..., Any], ...]:
    """The entry's `call` and `look`, as built-in functions that keep all of these alive.

    With `leaves`, a call gives just those, by position.
    """
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    names = names if leaves is None else tuple(leaves)
    headers = sequences.string_headers() or (0, 0)
    watches = [*map(_watch, source.bindings), *tables.watches()]
    lists = {
        "names": array.array("q", map(id, names)),
        "tables": array.array("q", map(id, tables.values)),
        "watches": _words(watches),
        "kinds": _kinds(),
        "fixed": known.addresses,
    }
    callee = Callee(
        function=id(function),
        slow=id(slow),
        routes=id(routes),
        parameters=len(names),
        positional=code.co_argcount if leaves is None else len(names),
        positional_only=code.co_posonlyargcount,
        table_count=len(tables.values),
        watch_count=len(watches),
        words=id(known.words),
        longest_word=max(map(len, known.words), default=-1),
        ascii_header=headers[0],
        other_header=headers[1],
        exception=id(Exception),
        **{field: each.buffer_info()[0] for field, each in lists.items()},
    )
    owner = bytes(callee), lists, names, function, source, tables, known, routes, slow, kept
    return tuple(_new_function(ctypes.byref(each), owner, None, None) for each in _methods())


def _watch(binding: Binding) -> Watch:
    holder, name, is_item, value = binding
    borrow = 0
    if type(holder) is ModuleType and vars(holder).get(name, ABSENT) is value is not ABSENT:
        holder, is_item = vars(holder), True
    if is_item:
        borrow = abi.python_function("PyDict_GetItem")
    elif type(holder) is FunctionType and name == "__code__":
        borrow = abi.python_function("PyFunction_GetCode")
    return Watch(id(holder), id(name), borrow, 0 if value is ABSENT else id(value))


@functools.cache
def _kinds() -> array.array[int]:
    kinds = (Kind(id(type_), form, 64 - 8 * size) for type_, (form, size) in abi.KINDS.items())
    return _words([*kinds, Kind()])


def _words(records: Sequence[Record]) -> array.array[int]:
    return array.array("q", b"".join(map(bytes, records)))


class _Method(ctypes.Structure):
    """A `PyMethodDef`."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("documentation", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p
)(("PyCMethod_New", ctypes.pythonapi))


@functools.cache
def _methods() -> list[_Method]:
    machine = host.machine(None)

    def build() -> bytes:
        from polyopt.api.calls.direct.code import object_code

        return object_code(machine)

    names = "polyopt.call", "polyopt.look"
    library = loading.link_caller(remembered(("entry", machine.triple), build), names)
    methods = [_Method(name.encode(), library[name], _TAKES_KEYWORDS) for name in names]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((library, methods)))  # kernels outlive this module
    return methods
