"""The code that selects the lines in which an automaton finds a word."""

from __future__ import annotations

from polyopt.apps.grep.records import Delimiting, Job
from polyopt.apps.match.cases_code import Folder
from polyopt.apps.match.fillers_code import word_start
from polyopt.apps.match.marks_code import block, each_mark, marks, present, wide
from polyopt.apps.match.records import BLOCK, FILLER, NO_WORD, Shape
from polyopt.apps.match.scan_code import Walker
from polyopt.apps.native.plain import call
from polyopt.apps.native.utf8_code import decode, lead_before
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.parameters import Table
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.runtime.records import words


def select_lines(shape: Shape, delimiting: Delimiting) -> low.Function:
    return _Selector(shape, delimiting).write()


class _Selector(Script):
    """Each job is a piece of whole lines, at some distance from the start of `text`."""

    def __init__(self, shape: Shape, delimiting: Delimiting) -> None:
        super().__init__()
        self.shape, self.delimiting = shape, delimiting
        self.walker, self.text = Walker(self, shape), self.array("text", Scalar.U8)
        self.jobs, self.bitmaps = self.array("jobs", Scalar.I64), self.array("bitmaps", Scalar.I64)
        self.terminators = [self.scalar(name).cast(Scalar.U8) for name in ("end", "other_end")]
        self.inverted, self.empty = self.scalar("inverted"), self.scalar("empty")  # as masks
        self.lengths, self.shorter = Table(self, "lengths"), Table(self, "shorter")
        self.word_characters = Table(self, "word_characters", Scalar.U8)

    def write(self) -> low.Function:
        folder = Folder(self) if self.shape.folded else None
        with self.parallel(self.scalar("count"), 2 * self.scalar("size")) as number:
            job = words(Job) * number
            self.start, size = self.jobs[job + Job.start], self.jobs[job + Job.size]
            self.stop = self.start + size
            if folder:
                with self.scratch(Scalar.U8, size) as folded:
                    padded = folder.fold(self.text, self.start, self.stop, folded, 0 - self.start)
                    self._select(job, folded, self.start, padded.ne(0))
            else:
                self._select(job, self.text, self.constant(0), self.constant(False, Scalar.BOOL))
        return self.function("select_lines")

    def _select(self, job: Value, scanned: Array, origin: Value, padded: Value) -> None:
        """The scanned text has at `place` what the original has at `origin + place`."""
        first, last, bitmap = self.start - origin, self.stop - origin, self.jobs[job + Job.bitmaps]
        blocks = (last - first + BLOCK - 1) // BLOCK
        counts = [self.var(0) for _ in range(3)]
        carry, fresh = self.var(self.constant(0, Scalar.U64)), self.var(1)
        with self.walker.blocks(scanned, first, last, (first, last), padded) as (at, accepted):
            data = block(self, self.text, origin + at, self.stop)
            inside = marks(present(self, last - at))
            ends = marks(self._terminates(data)) & inside
            if self.delimiting != "none":
                accepted = self._delimited(scanned, origin, at, accepted, padded)
            # Adding the marks to the rest of their line carries a bit into its terminator.
            partial = accepted.cast(Scalar.U64) + (~ends).cast(Scalar.U64)
            total = partial + carry
            carry.set(((partial < accepted.cast(Scalar.U64)) | (total < partial)).cast(Scalar.U64))
            always = self.empty & (ends << 1 | fresh if self.delimiting == "lines" else ends)
            fresh.set(ends >> 63 & 1)
            selected = ((wide(total) | always) ^ self.inverted) & ends
            for count, each in zip(
                counts, (selected, marks(data.eq(0)) & inside, ends), strict=True
            ):
                count.set(count + each.bitwise(BitOp.POPULATION))
            self.bitmaps[bitmap + (at - first) // BLOCK] = selected
            self.bitmaps[bitmap + blocks + (at - first) // BLOCK] = ends
        for field, count in enumerate(counts, Job.selected):
            self.jobs[job + field] = count

    def _delimited(
        self, scanned: Array, origin: Value, at: Value, accepted: Value, padded: Value
    ) -> Value:
        """Keeps the places where some word ends that has a boundary on both sides."""
        kept, following = self.var(0), block(self, self.text, origin + at + 1, self.stop)
        lines = self.delimiting == "lines"
        possible = self._terminates(following) if lines else (following | 0x20) - ord("a") >= 26
        with each_mark(self, accepted & marks(possible)) as offset:
            place = at + offset
            clear = scanned[place].ne(FILLER) | ~padded
            with self.if_(clear if lines else clear & ~self._in_word(origin + place + 1)[0]):
                word = self.var(self.walker.word(place))
                with self.while_(lambda: word.ne(NO_WORD)):
                    length = self.lengths[word]
                    start = self.var(place - length + 1)
                    with self.if_(padded):
                        start.set(call(self, word_start, scanned, place, length))
                    free = self._may_start(origin + start)
                    kept.set(kept | wide(free) << offset)
                    self.break_if(free)
                    word.set(self.shorter[word])
        return kept

    def _may_start(self, at: Value) -> Value:
        free = self.var(at.eq(self.start))
        with self.if_(~free):
            if self.delimiting == "lines":
                free.set(self._terminates(self.text[at - 1]))
            else:
                lead = call(self, lead_before, self.text, at, self.start)
                member, size = self._in_word(lead)
                free.set(~(member & (lead + size).eq(at)))
        return free

    def _in_word(self, at: Value) -> tuple[Value, Value]:
        """Whether a word character starts there, and its size."""
        point, size = self.var(wide(self.text[at])), self.var(1)
        with self.if_(point >= 0x80):
            decoded, width = call(self, decode, self.text, at, self.stop)
            point.set(decoded.max(0))
            size.set(width)
        return (self.word_characters[point >> 3] >> (point & 7) & 1).ne(0), size

    def _terminates(self, data: Value) -> Value:
        return data.eq(self.terminators[0]) | data.eq(self.terminators[1])
