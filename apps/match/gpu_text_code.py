"""How kernels read a window of text, the kernels that fold it, and the host's copy of it."""

from __future__ import annotations

from polyopt.apps.match.cases_code import Folder, lower_ascii
from polyopt.apps.match.gpu_layout import PIECE, THREADS, Summary
from polyopt.apps.match.marks_code import each_mark, wide
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.script import KernelScript
from polyopt.codegen.low.script import Script, Value

PLACE = Scalar.I32  # enough for a window, and with half the registers more threads run at once

_COPIED = 256 << 10  # the bytes that a thread of the host takes at a time


class Text:
    """Places count from an aligned address. Only those from `floor` to `ceiling` may be read."""

    def __init__(self, s: KernelScript) -> None:
        self._script, self.array = s, s.aligned_array("text", Scalar.U8)
        self.floor, self.ceiling = s.scalar("floor", PLACE), s.scalar("ceiling", PLACE)

    def piece(self, at: Value) -> Value:
        """The bytes from an aligned place on, with zeros for those outside the text."""
        s, data = self._script, self._script.var(self._script.constant(0, Scalar.U32, PIECE // 4))
        with s.if_((at >= self.floor) & (at + PIECE <= self.ceiling)):
            data.set(self.array.load(aligned(at), PIECE).view(Scalar.U32, PIECE // 4))
        with s.else_(), each_mark(s, among(at, self.floor, self.ceiling)) as offset:
            moved = self.array[at + narrow(offset)].cast(Scalar.U32) << 8 * (offset & 3)
            data.set(s.iota(Scalar.U32, PIECE // 4).eq(offset >> 2).choose(data | moved, data))
        return data.view(Scalar.U8, PIECE)


def narrow(value: Value) -> Value:
    return value.cast(PLACE)


def aligned(at: Value) -> Value:
    """The start of a place's piece. The compiler sees from this that one access can take it all."""
    return at & -PIECE


def among(at: Value, first: Value, end: Value) -> Value:
    """A bit for each place of a piece that is from `first` up to `end`."""
    lowest, beyond = ((each - at).max(0).min(PIECE).cast(Scalar.U32) for each in (first, end))
    return (1 << beyond) - (1 << lowest)


def folding() -> list[low.Kernel]:
    """A letter may reach into another thread's piece, so its new spelling needs a second launch."""
    return [_lower(), _respell()]


def _own_piece() -> tuple[KernelScript, Text, Value]:
    s = KernelScript(THREADS)
    return s, Text(s), narrow(s.block * THREADS + s.thread) * PIECE


def _lower() -> low.Kernel:
    s, text, at = _own_piece()
    folded = s.aligned_array("folded", Scalar.U8)
    with s.if_(at < text.ceiling):
        folded.store(at, lower_ascii(text.piece(at)))
    return s.kernel("lower")


def _respell() -> low.Kernel:
    s, text, at = _own_piece()
    folded, summary = s.array("folded", Scalar.U8), s.array("summary", Scalar.I64)
    padded = s.var(0)
    Folder(s).respell(text.piece(at), text.array, wide(at), wide(text.ceiling), folded, 0, padded)
    with s.if_(padded.ne(0)):
        s.atomic(Op.OR, summary, Summary.padded, 1)
    return s.kernel("respell")


def copy_text() -> low.Function:
    """Fills a pinned buffer on threads, as one alone is slower than the link to the GPU."""
    s = Script()
    text, pinned, size = s.array("text", Scalar.U8), s.array("pinned", Scalar.U8), s.scalar("size")
    with s.parallel((size + _COPIED - 1) // _COPIED, size // 4) as task:
        at = task * _COPIED
        pinned.copy(at, text, at, (size - at).min(_COPIED))
    return s.function("copy_text")
