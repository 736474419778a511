"""What the host knows of each transcoder: where its input can be cut, and how a piece has ended."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from polyopt.base.errors import InputError

if TYPE_CHECKING:
    from polyopt.base.machine import Machine
    from polyopt.dataflow.graph import Graph

_LONGEST_LINE = 1 << 62  # no input reaches the end of one
_WINDOW = 1 << 12


class Ending(NamedTuple):
    state: int = 0
    error: int | None = None  # an offset in the piece


class Codec(ABC):
    """A piece of input is transcoded by itself, given the state in which the one before ended."""

    input_name: ClassVar[str]

    @property
    def variant(self) -> str:
        """All that decides its graph, apart from the machine."""
        return repr(self)

    @abstractmethod
    def graph(self, machine: Machine, block_bits: int) -> Graph:
        """The first sink is the output. A second has one int64, the verdict."""

    @abstractmethod
    def room(self, size: int) -> int:
        """The most items of output for so many bytes."""

    @abstractmethod
    def cut(self, data: memoryview) -> int:
        """A place near the end where a piece can stop, if possible in the state that it began in.

        It is not 0 if there are four bytes or more.
        """

    @abstractmethod
    def ending(self, piece: memoryview, state: int, verdict: int) -> Ending: ...

    def arguments(self, state: int) -> dict[str, int]:
        return {"state": state}

    def trailer(self, state: int, size: int) -> bytes | None:
        """What follows the output of an input of this size, or None if that cannot end here."""
        return None if state else b""


@dataclass(frozen=True)
class Utf16(Codec):
    input_name = "UTF-8"
    big_endian: bool = False

    def graph(self, machine: Machine, block_bits: int) -> Graph:
        from polyopt.apps.transcode.utf16_graph import utf16_graph

        return utf16_graph(machine, self.big_endian)

    def room(self, size: int) -> int:
        return size

    def cut(self, data: memoryview) -> int:
        for back, unfinished in enumerate((0xC0, 0xE0, 0xF0)[: len(data)], 1):
            if data[-back] >= unfinished:
                return len(data) - back
        return len(data)

    def ending(self, piece: memoryview, state: int, verdict: int) -> Ending:
        return Ending(error=len(piece) - verdict if verdict else None)


@dataclass(frozen=True)
class Base64Encoder(Codec):
    """The state is the number of letters on the line."""

    input_name = "data"
    columns: int = 76

    def __post_init__(self) -> None:
        if not isinstance(self.columns, int) or self.columns < 0:
            raise InputError(f"a line's width must be an integer from 0 up, not {self.columns!r}")

    @property
    def variant(self) -> str:
        return f"base64 {'wrapped' if self.columns else 'unwrapped'}"

    def graph(self, machine: Machine, block_bits: int) -> Graph:
        from polyopt.apps.transcode.encoding_graph import encoding_graph

        return encoding_graph(machine, self.columns > 0)

    def room(self, size: int) -> int:
        return _letters(size) + (_letters(size) // self.columns + 1 if self.columns else 0)

    def cut(self, data: memoryview) -> int:
        lines = 3 * math.lcm(self.columns or 4, 4) // 4
        return len(data) - len(data) % (lines if lines <= len(data) else 3)

    def ending(self, piece: memoryview, state: int, verdict: int) -> Ending:
        return Ending(self.columns and (state + _letters(len(piece))) % self.columns)

    def arguments(self, state: int) -> dict[str, int]:
        return {"state": state, "columns": min(self.columns, _LONGEST_LINE)}

    def trailer(self, state: int, size: int) -> bytes:
        text = b""
        for _ in range(-size % 3):
            state = self.columns and (state + 1) % self.columns
            text += b"=\n" if self.columns and not state else b"="
        return text + b"\n" if state else text


@dataclass(frozen=True)
class Base64Decoder(Codec):
    input_name = "base64"

    def graph(self, machine: Machine, block_bits: int) -> Graph:
        from polyopt.apps.transcode.decoding_graph import decoding_graph

        return decoding_graph(machine, block_bits)

    def room(self, size: int) -> int:
        return size * 3 // 4 + 1

    def cut(self, data: memoryview) -> int:
        """Lines usually hold whole groups. A carriage return stays with the byte after it."""
        start = max(len(data) - _WINDOW, 0)
        if end := bytes(data[start:]).rfind(b"\n") + 1:
            return start + end
        end = len(data) // 4 * 4
        return end - (end > 0 and data[end - 1] == ord("\r"))

    def ending(self, piece: memoryview, state: int, verdict: int) -> Ending:
        return Ending(verdict) if verdict >= 0 else Ending(error=_letter_offset(piece, ~verdict))


def _letters(size: int) -> int:
    return -(-4 * size // 3)


def _letter_offset(text: memoryview, before: int) -> int:
    """Where the byte is that has so many before it, if line ends are not counted."""
    at = 0
    for step in (_WINDOW, 1):
        while True:
            window = bytes(text[at : at + step + 1])
            letters = step - window.count(b"\n", 0, step) - window.count(b"\r\n")
            if letters > before:
                break
            at, before = at + step, before - letters
    return at
