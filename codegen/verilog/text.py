"""Verilog's words: names, types, literals and comments, in which a user's text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from polyopt.base.scalars import Number, Scalar
from polyopt.nest.scanning import fresh_name
from polyopt.partitions.hardware.design import bits_of

INTEGER = "signed [31:0] "  # the type of counters and loop variables


class Names:
    """The names of one scope. Each has an underscore and a part of ours, so none is a keyword."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def fresh(self, *parts: object) -> str:
        words = re.findall("[A-Za-z0-9]+", " ".join(map(str, parts)))
        wanted = "_".join(each[:32] for each in words)
        name = fresh_name(wanted, lambda each: _spelt(each) in self._taken)
        self._taken.add(_spelt(name))
        return _spelt(name)


def _spelt(name: str) -> str:
    name = name.replace(".", "_")
    return name if name[:1].isalpha() else f"x_{name}"


def kind(scalar: Scalar) -> str:
    """What stands between `wire` or `reg` and the name."""
    return "" if scalar is Scalar.BOOL else "signed " * scalar.is_signed + bus(bits_of(scalar))


def bus(bits: int) -> str:
    return f"[{bits - 1}:0] "


def literal(value: Number, scalar: Scalar) -> str:
    if scalar is Scalar.BOOL:
        return f"1'b{int(value)}"
    text = f"{bits_of(scalar)}'{'s' * scalar.is_signed}d{abs(int(value))}"
    return f"(-{text})" if value < 0 else text


def bits_for(count: int) -> int:
    """The width of a number that is below the count."""
    return max((count - 1).bit_length(), 1)


def comment(text: str) -> str:
    """It must start with words of ours, since tools take orders from some comments."""
    plain = re.sub(r"[^ -~]|[`\\]", lambda odd: f"<U+{ord(odd[0]):04X}>", text.expandtabs(1))
    plain = plain.replace("*/", "* /").replace("/*", "/ *")
    return f"// {plain}".rstrip()


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def listed(items: Iterable[str]) -> list[str]:
    """One to a line, with commas between."""
    *others, last = items
    return indented([*(f"{each}," for each in others), last])
