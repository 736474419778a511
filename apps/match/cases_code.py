"""The code that folds text."""

from __future__ import annotations

from polyopt.apps.match.marks_code import block, each_mark, marks, present, wide
from polyopt.apps.match.records import BLOCK, FILLER
from polyopt.apps.native.plain import call
from polyopt.apps.native.utf8_code import continues, decode
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Script, Value, Variable


def lower_ascii(data: Value) -> Value:
    return (data - ord("A") < 26).choose(data | 0x20, data)


class Folder:
    def __init__(self, s: Script) -> None:
        self._script = s
        self._spellings, self._points = s.array("spellings", Scalar.U32), s.scalar("points")
        self._leads = [
            (s.scalar(f"{kind}_first").cast(Scalar.U8), s.scalar(f"{kind}_last").cast(Scalar.U8))
            for kind in ("short", "long")
        ]

    def fold(
        self, text: Array, start: Value, stop: Value, out: Array, shift: Value | int = 0
    ) -> Value:
        """Folds whole characters to `shift` places further on. Gives 1 if it used a filler."""
        s = self._script
        padded = s.var(0)

        def lower(at: Value) -> None:
            lowered = lower_ascii(block(s, text, at, stop))
            with s.if_(at + BLOCK <= stop):
                out.store(at + shift, lowered)
            with s.else_():
                out.store(at + shift, lowered, present(s, stop - at))

        lower(start)
        with s.for_(start, stop, BLOCK) as at:
            with s.if_(at + BLOCK < stop):  # first, as a letter may reach into the next block
                lower(at + BLOCK)
            self.respell(block(s, text, at, stop), text, at, stop, out, shift, padded)
        return padded

    def respell(
        self,
        data: Value,
        text: Array,
        at: Value,
        stop: Value,
        out: Array,
        shift: Value | int,
        padded: Variable,
    ) -> None:
        """Folds the letters outside ASCII that start in `data`, which is the text from `at`."""
        short, long = (marks((data >= first) & (data <= last)) for first, last in self._leads)
        with each_mark(self._script, short) as offset:
            self._short(text, at + offset, stop, out, shift, padded)
        with each_mark(self._script, long) as offset:
            self._long(text, at + offset, stop, out, shift, padded)

    def _short(
        self, text: Array, at: Value, stop: Value, out: Array, shift: Value | int, padded: Variable
    ) -> None:
        s = self._script
        second = wide(text[(at + 1).min(stop - 1)])
        with s.if_(call(s, continues, second)):
            spelling = self._spellings[(wide(text[at]) & 0x1F) << 6 | second & 0x3F]
            out.store(at + shift, spelling.cast(Scalar.U16).view(Scalar.U8, 2))
            padded.set(padded | wide((spelling & 0xFF).eq(FILLER)))

    def _long(
        self, text: Array, at: Value, stop: Value, out: Array, shift: Value | int, padded: Variable
    ) -> None:
        s = self._script
        point, size = call(s, decode, text, at, stop)
        with s.if_((point >= 0) & (point < self._points)):
            spelling, to = s.var(self._spellings[point]), s.var(at)
            padded.set(padded | wide((spelling & 0xFF).eq(FILLER)))
            with s.while_(lambda: spelling.ne(0) & (to < at + size)):
                out[to + shift] = spelling.cast(Scalar.U8)
                spelling.set(spelling >> 8)
                to.set(to + 1)


def fold_text() -> low.Function:
    """Folds a window on threads, and says for each chunk whether it has fillers."""
    s = Script()
    folder = Folder(s)
    text, size, chunk = s.array("text", Scalar.U8), s.scalar("size"), s.scalar("chunk")
    out, padded = s.array("folded", Scalar.U8), s.array("padded", Scalar.U8)

    def boundary(near: Value) -> Value:
        at = s.var(near.min(size))
        with s.while_(lambda: (at > 0) & (at < size.min(near + 3))):
            s.break_if(~call(s, continues, text[at]))
            at.set(at + 1)
        return at

    with s.parallel((size + chunk - 1) // chunk, size) as task:
        start, stop = boundary(task * chunk), boundary((task + 1) * chunk)
        padded[task] = folder.fold(text, start, stop, out).cast(Scalar.U8)
    return s.function("fold_text")
