"""The kernels that run an automaton over a window, and that put its hits in order.

A thread owns one part of the window. It first reads the bytes before that, as many as the longest
word has less one, and reports only what ends in its own part. The threads of a warp read far apart,
so they fetch for each other: neighbours load adjacent pieces of one part into shared memory.
"""

from __future__ import annotations

from typing import TypeVar

from polyopt.apps.match.automaton_code import STATE_TYPES
from polyopt.apps.match.gpu_layout import PIECE, STAGE, THREADS, Summary
from polyopt.apps.match.gpu_text_code import PLACE, Text, aligned, among, narrow
from polyopt.apps.match.marks_code import each_mark, wide
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.script import KernelScript
from polyopt.codegen.low import WARP, BitOp
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Array, Value

_PIECES = STAGE // PIECE
_QUADS = PIECE // 4  # a bank of shared memory is four bytes wide
_ROW = _PIECES * _QUADS + 1

N = TypeVar("N", int, Value)


def scanning(state_bytes: int, backwards: bool) -> list[low.Kernel]:
    return [_Scan(state_bytes, backwards).write()]


def gathering() -> list[low.Kernel]:
    return [_Gather().write()]


def slot(thread: N, piece: N | int) -> N:
    """The first uint32 of a staged piece. Rows of odd length start in 32 different banks."""
    return thread * _ROW + piece * _QUADS


def served(lane: N, turn: int) -> tuple[N, N]:
    """Whose piece a lane fetches, and which. Each turn, the lanes store to 32 different banks."""
    group = lane // _PIECES
    return turn * 4 + group % 4 + group // 4 * 16, lane % _PIECES


class _Parts(KernelScript):
    """A hit leaves a bit in the `marks` of its piece, and its word at its place in `words`."""

    def __init__(self) -> None:
        super().__init__(THREADS)
        self.start, self.stop, self.part = (
            self.scalar(n, PLACE) for n in ("start", "stop", "part")
        )
        self.marks, self.words = Table(self, "marks", Scalar.U16), Table(self, "words")
        self.counts = Table(self, "counts")  # of hits, by warp
        self.lane, self.warp = narrow(self.lane), narrow(self.warp)
        self.team = (
            narrow(self.block) * (THREADS // WARP) + self.warp
        )  # the warp's number in the grid
        self.first = self.part_of(self.lane)

    def part_of(self, lane: Value | int) -> Value:
        return aligned(self.start) + (self.team * WARP + lane) * self.part

    def running_sum(self, value: Value) -> Value:
        """Over this lane and those below."""
        for distance in 1, 2, 4, 8, 16:
            below = self.exchange(value, self.lane - distance)
            value = value + (self.lane >= distance).choose(below, 0)
        return value


class _Scan(_Parts):
    def __init__(self, state_bytes: int, backwards: bool) -> None:
        super().__init__()
        self.text, self.backwards = Text(self), backwards
        self.table = self.array("table", STATE_TYPES[state_bytes])
        self.outputs, self.totals = Table(self, "outputs"), Table(self, "totals")
        self.accepting, self.filler = (self.scalar(n, Scalar.U32) for n in ("accepting", "filler"))
        self.kept = self.scalar("kept").ne(0)
        self.state = self.var(self.constant(0, Scalar.U32))
        self.found = self.var(0)  # hits if they are kept, and otherwise matches

    def write(self) -> low.Kernel:
        summary = self.array("summary", Scalar.I64)
        padded = summary[Summary.padded].ne(0)
        overlap = narrow(padded.choose(self.scalar("padded_reach"), self.scalar("reach"))) - 1
        with (
            self.shared(Scalar.U32, THREADS) as self.columns,
            self.shared(Scalar.U32, THREADS * _ROW) as staged,
        ):
            self.columns[self.thread] = self.array("columns", Scalar.U32)[self.thread]
            self.barrier()
            with self.if_(self.part_of(0) < self.stop):
                passed = self.var((0 - overlap) & -STAGE)
                with self.while_(lambda: passed < self.part):
                    self._round(staged, passed, overlap)
                    passed.set(passed + STAGE)
                total = self.running_sum(self.found)
                with self.if_(self.lane.eq(WARP - 1)):
                    self.atomic(Op.ADD, summary, Summary.found, total)
                    with self.if_(self.kept):
                        self.counts[self.team] = total
        return self.kernel("scan")

    def _round(self, staged: Array, passed: Value, overlap: Value) -> None:
        """One stage of each part, of which so many bytes are `passed`: below zero, the overlap."""
        offset = self.part - STAGE - passed if self.backwards else passed
        errands = [served(self.lane, turn) for turn in range(_PIECES)]
        loaded = [self.text.piece(self.part_of(of) + offset + at * PIECE) for of, at in errands]
        self.barrier(warp_only=True)
        for (owner, piece), data in zip(errands, loaded, strict=True):
            first, quads = slot(self.warp * WARP + owner, piece), data.view(Scalar.U32, _QUADS)
            for quad in range(_QUADS):  # the padding leaves a piece unaligned for one access
                staged[first + quad] = quads.shuffle([quad])
        self.barrier(warp_only=True)
        needless = (0 - overlap - passed).max(0) // PIECE
        with self.if_(self.first < self.stop), self.for_(wide(needless), _PIECES) as turn:
            piece = narrow(_PIECES - 1 - turn if self.backwards else turn)
            first = slot(narrow(self.thread), piece)
            a, b, c, d = (staged[first + quad].view(Scalar.U8, 4) for quad in range(_QUADS))
            data = a.shuffle(range(8), b).shuffle(range(PIECE), c.shuffle(range(8), d))
            at = self.first + offset + piece * PIECE
            wanted = (passed >= 0).choose(among(at, self.start, self.stop), 0)
            self._walk(data, at, wanted)

    def _walk(self, data: Value, at: Value, wanted: Value) -> None:
        present = among(at, self.text.floor, self.text.ceiling)
        marks, state = self.var(self.constant(0, Scalar.U32)), self.state
        for offset in range(PIECE)[:: -1 if self.backwards else 1]:
            byte, bit = data.shuffle([offset]).cast(Scalar.U32), 1 << offset
            column = (present & bit).ne(0).choose(self.columns[byte], 0)
            state.set(self.table[column + state].cast(Scalar.U32))
            # A filler leaves the state as it was, and must not report its words again.
            with self.if_((state >= self.accepting) & (wanted & bit).ne(0) & byte.ne(self.filler)):
                word = self.outputs[state - self.accepting]
                marks.set(marks | bit)
                with self.if_(self.kept):
                    self.words[at + offset] = word
                with self.else_():
                    self.found.set(self.found + self.totals[word])
        with self.if_(self.kept & wanted.ne(0)):
            self.marks[at // PIECE] = marks
            self.found.set(self.found + wide(marks.bitwise(BitOp.POPULATION)))


class _Gather(_Parts):
    """Lists the hits as the CPU's scan does: a place in the window above a word."""

    def write(self) -> low.Kernel:
        hits, floor = self.array("hits", Scalar.I64), self.scalar("floor")
        first, end = wide(self.first), wide((self.first + self.part).min(self.stop))
        with self.if_(self.part_of(0) < self.stop), self.if_(self.counts[self.team] > 0):
            earlier, own = self.var(0), self.var(0)
            with self.for_(wide(self.lane), wide(self.team), WARP) as team:
                earlier.set(earlier + self.counts[team])
            with self.for_(first, end, PIECE) as at:
                own.set(own + self.marks[at // PIECE].bitwise(BitOp.POPULATION))
            before = self.exchange(self.running_sum(earlier), WARP - 1)
            to = self.var(before + self.running_sum(own) - own)
            with (
                self.for_(first, end, PIECE) as at,
                each_mark(self, self.marks[at // PIECE]) as offset,
            ):
                hits[to] = (at + offset - floor) << 32 | self.words[at + offset]
                to.set(to + 1)
        return self.kernel("gather")
