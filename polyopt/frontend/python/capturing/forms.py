"""Takes a call's values apart into what a nest is given and what it is compiled for.

A nest takes only numbers and arrays, the *leaves*. The rest of a value is its *form*: that it is a
tuple of three, or None, or a certain function. This runs before the cache is consulted.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing import gathering
from polyopt.frontend.python.capturing.jitted import plain

LONGEST_WORD = 64
_MOST_ITEMS = 256
_MOST_FLAGS = 6  # that are settings, since each may double the variants


@dataclass(frozen=True)
class Leaf:
    """A setting is a flag's value, or which word a string is, where "" stands for none of them."""

    name: str
    setting: bool | str | None = None


@dataclass(frozen=True)
class Fixed:
    """None, a function or a dtype."""

    value: object = field(compare=False)
    identity: int


@dataclass(frozen=True)
class Items:
    kind: type[tuple[Any, ...]]
    items: tuple[Form, ...]


@dataclass(frozen=True)
class Gathered:
    """A list of arrays, strings or lists. Its layout, if it has one, has `columns`."""

    elements: Form
    layout: str | None
    columns: int


@dataclass(frozen=True)
class Records:
    """A list of tuples, with a leaf for each of their items."""

    kind: type[tuple[Any, ...]]
    columns: tuple[str, ...]
    key: str  # of a named tuple


Form = Leaf | Fixed | Items | Gathered | Records

# The classes of named tuples that functions have used, for their results.
NAMED_TUPLES: dict[str, type[tuple[Any, ...]]] = {}


def take_apart(
    values: Mapping[str, object], words: Collection[str], general: bool = False
) -> tuple[tuple[Form, ...], dict[str, object]]:
    """The form of each value, and all their leaves by name. `general` forms have no settings."""
    leaves: dict[str, object] = {}
    count = 0

    def setting(value: object) -> bool | str | None:
        if isinstance(value, str) and words:
            return str.__str__(value) if len(value) <= LONGEST_WORD and value in words else ""
        if isinstance(value, bool) and list(map(type, leaves.values())).count(bool) <= _MOST_FLAGS:
            return value
        return None

    def elements(name: str, value: Any) -> Form:
        """Of what has no setting and is no tuple."""
        if pieces := gathering.pieces_of(value):
            flat, layout = gathering.gathered(name, pieces)
            inner = elements(f"{name}.items" if gathering.pieces_of(flat) else name, flat)
            if layout is None:
                return Gathered(inner, None, 0)
            leaves[f"{name}.layout"] = layout
            return Gathered(inner, f"{name}.layout", layout.shape[1])
        if columns := gathering.columns_of(value):
            names = _item_names(name, value[0])
            leaves.update(zip(names, columns, strict=True))
            return Records(type(value[0]), names, named_key(type(value[0])))
        leaves[name] = value
        return Leaf(name)

    def form(name: str, value: object) -> Form:
        nonlocal count
        if is_fixed(value):
            return Fixed(value, id(value))
        if not isinstance(value, tuple) or _is_table(value):
            found = elements(name, value)
            return Leaf(name, setting(value)) if isinstance(found, Leaf) and not general else found
        if (count := count + len(value) + 1) > _MOST_ITEMS:
            raise SpecError(
                f"argument '{name.partition('.')[0]}' is too long: a call's tuples may have "
                f"{_MOST_ITEMS} items in all; pass a NumPy array"
            )
        return Items(type(value), tuple(map(form, _item_names(name, value), value)))

    return tuple(form(name, value) for name, value in values.items()), leaves


def _item_names(name: str, value: tuple[object, ...]) -> tuple[str, ...]:
    return tuple(f"{name}.{part}" for part in fields_of(type(value)) or range(len(value)))


def is_fixed(value: object) -> bool:
    return (
        value is None or isinstance(value, np.dtype) or callable(value) or plain(value) is not value
    )


def fields_of(kind: type) -> tuple[str, ...]:
    """Those of a named tuple, and none for any other type."""
    return getattr(kind, "_fields", ()) if issubclass(kind, tuple) else ()


def named_key(kind: type) -> str:
    """Names the class of a named tuple alike in all processes, and enters it. Others have none."""
    if not (issubclass(kind, tuple) and fields_of(kind)):
        return ""
    NAMED_TUPLES[key := f"{kind.__module__}.{kind.__qualname__}{fields_of(kind)}"] = kind
    return key


def leaves_of(form: Form, only: type = object) -> Iterator[str]:
    if isinstance(form, Leaf) and isinstance(form, only):
        yield form.name
    elif isinstance(form, Gathered):
        yield from leaves_of(form.elements)
        yield from filter(None, [form.layout])
    elif isinstance(form, Records):
        yield from form.columns
    elif isinstance(form, Items):
        for each in form.items:
            yield from leaves_of(each, only)


def put_together(form: Form, leaf: Callable[[str], Any]) -> object:
    match form:
        case Leaf(name):
            return leaf(name)
        case Items(kind, items):
            return tuple.__new__(kind, [put_together(each, leaf) for each in items])
        case Gathered(elements, layout):
            return gathering.scattered(
                put_together(elements, leaf), leaf(layout) if layout else None
            )
        case Records(kind, columns):
            return [tuple.__new__(kind, row) for row in zip(*map(leaf, columns), strict=True)]
    return form.value


def table_shape(table: object) -> tuple[tuple[int, ...], set[type]] | None:
    """The extents of nested lists and tuples and the types of their items, unless it is ragged."""
    shape: list[int] = []
    level: list[Any] = [table]
    for _ in range(32):
        kinds = set(map(type, level))
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            return tuple(shape), kinds
        if not kinds <= {list, tuple} or len(set(map(len, level))) > 1:
            break
        shape.append(len(level[0]))
        level = level[0] if len(level) == 1 else [item for row in level for item in row]
    return None


def is_table(value: object) -> bool:
    """Whether it is rectangular, and of all ints, all floats or all bools."""
    found = table_shape(value)
    return found is not None and found[1] in ({int}, {float}, {bool})


def _is_table(value: tuple[object, ...]) -> bool:
    return is_table(value) and np.size(value) > gathering.LONGEST_TUPLE  # type: ignore[arg-type]
