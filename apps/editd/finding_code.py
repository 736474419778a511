"""Native code that finds every anchor within its limit, for any patterns and any scans.

A thread takes a chunk of text and transposes it once. Then, lane by lane, it calls the scans,
gathers their marks by the anchor that they point to, and verifies around those. Neighbouring chunks
may both report an anchor.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.apps.editd.tables import ANCHOR_BITS, LEAD_IN, Lane, Scan
from polyopt.apps.editd.verifying_code import Verifier
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Script, Value, Variable
from polyopt.codegen.parabix.blocks import WORD, any_mark, zeros

_LANES = 8  # the words tested at once
_SKIPPED = LEAD_IN // WORD
_NEXT_TASK, _HITS, _FOREIGN = 0, 64, 128  # the counters' places, in bytes

_NUMBERS = (
    *("size", "scanned", "chunk", "lane_count", "lanes_per_task", "chunks_per_task", "workers"),
    *("transposer", "classifier", "class_count", "desk_words", "longest", "room"),
    *("text_address", "desks_address", "counters"),
)
_PLACES = ("frame", "report", "state", "copy", "basis", "classes", "marks", "anchors", "stretches")


def find() -> low.Function:
    # Kernels reach the desks by address, which the optimiser must allow for.
    return replace(_Finder().script.function("find"), disjoint=False)


class _Finder:
    def __init__(self) -> None:
        self.script = script = Script()
        self._given = given = {name: script.scalar(name) for name in _NUMBERS}
        places = {name: script.scalar(name) for name in _PLACES}
        self._lanes, self._scans, self._keys, self._costs = (
            script.array(name, Scalar.I64) for name in ("lanes", "scans", "keys", "costs")
        )
        self._desks, vectors = (script.array(name, Scalar.U64) for name in ("desks", "vectors"))
        text, codes = (script.array(name, Scalar.U8) for name in ("text", "codes"))
        self._verifier = Verifier(script, text, given["size"], codes, vectors)
        self._stream_words = (given["chunk"] + LEAD_IN) >> 6

        stride = given["chunk"] * given["chunks_per_task"]
        groups = (given["lane_count"] - 1) // given["lanes_per_task"] + 1
        with (
            script.parallel(given["workers"], 1 << 40) as worker,
            script.scratch(Scalar.U64, (given["longest"] >> 5) + 2) as column,
            script.loop(),
        ):
            self._at = {name: worker * given["desk_words"] + at for name, at in places.items()}
            task = self._count(_NEXT_TASK, 1)
            start, first_lane = script.var(task // groups * stride), task % groups
            script.break_if(start >= given["scanned"])
            first_lane *= given["lanes_per_task"]
            end = (start + stride).min(given["scanned"])
            end_lane = (first_lane + given["lanes_per_task"]).min(given["lane_count"])
            foreign = script.var(0)
            with script.while_(lambda: start < end):
                size = given["chunk"].min(end - start)
                foreign.set(foreign + self._classify(start, size))
                with script.for_(first_lane, end_lane) as number:
                    script.poll()
                    self._search(number, start, size, column)
                start.set(start + size)
            self._count(_FOREIGN, first_lane.eq(0).choose(foreign, 0))

    def _classify(self, start: Value, size: Value) -> Value:
        """Fills the desk's classes, and counts the bytes that are no nucleotide code."""
        script, given, at = self.script, self._given, self._at
        origin, count = start - LEAD_IN, size + LEAD_IN
        source = script.var(given["text_address"] + origin)
        with script.if_((origin < 0) | (start + size > given["size"])):
            first, end = origin.max(0), (start + size).min(given["size"])
            copy = self._address(at["copy"])
            script.service("clear", copy, count)
            script.service(
                "move", copy + first - origin, given["text_address"] + first, end - first
            )
            source.set(copy)
        basis = self._address(at["basis"])
        self._bind(0, source, count)
        self._bind(1, basis, count)
        self._call(given["transposer"])
        self._bind(0, basis, count)
        with script.for_(0, given["class_count"] + 1) as number:
            self._bind(1 + number, self._address(self._stream("classes", number)), count)
        self._call(given["classifier"])
        foreign, total = self._stream("classes", given["class_count"]), zeros(script, _LANES)
        total = script.var(total)
        with script.for_(foreign + _SKIPPED, foreign + (count >> 6), _LANES) as word:
            total.set(total + self._desks.load(word, _LANES).bitwise(BitOp.POPULATION))
        return total.fold(Op.ADD).cast(Scalar.I64)

    def _search(self, number: Value, start: Value, size: Value, column: Array) -> None:
        script, desks = self.script, self._desks
        lane = {field: self._lanes[number * len(Lane) + field.value] for field in Lane}
        end = script.var(self._at["stretches"])  # of the pairs of first and last anchor
        with script.if_(lane[Lane.SCAN_COUNT].eq(0)):
            self._put(end, [start, start + size - 1])
            end.set(end + 2)
        with script.else_():
            scan, is_marked = script.var(lane[Lane.SCANS]), script.var(0)
            with script.for_(0, lane[Lane.SCAN_COUNT]):
                self._scan(scan, size, is_marked)
            with script.if_(is_marked.ne(0)):
                self._gather(lane, start, size, end)

        def report(anchor: Value, cost: Value) -> None:
            slot = self._count(_HITS, 1)
            with script.if_(slot < self._given["room"]):
                self._keys[slot], self._costs[slot] = number << ANCHOR_BITS | anchor, cost

        with script.for_(self._at["stretches"], end, 2) as pair:
            first = desks[pair].cast(Scalar.I64).max(0)
            last = desks[pair + 1].cast(Scalar.I64).min(self._given["size"])
            with script.if_(first <= last):
                self._verifier.verify(lane, first, last, column, report)

    def _scan(self, scan: Variable, size: Value, is_marked: Variable) -> None:
        """Runs one scan, adds its marks to the anchors, and moves on to the next."""
        script, desks, count = self.script, self._desks, size + LEAD_IN
        fields = {field: self._scans[scan + field.value] for field in Scan}
        inputs, outputs = fields[Scan.INPUTS], fields[Scan.OUTPUTS]
        with script.for_(0, inputs) as port:
            stream = self._stream("classes", self._scans[scan + len(Scan) + port])
            self._bind(port, self._address(stream), count)
        with script.for_(0, outputs) as port:
            self._bind(inputs + port, self._address(self._stream("marks", port)), count)
        script.service("clear", self._address(self._at["state"]), 8 * fields[Scan.STATE_WORDS])
        self._call(fields[Scan.KERNEL])
        with script.for_(0, outputs) as port:
            offset = self._scans[scan + len(Scan) + inputs + port]
            marks = self._stream("marks", port) + _SKIPPED
            target, bits = self._at["anchors"] + (offset >> 6), (offset & 63).cast(Scalar.U64)
            with script.for_(0, size >> 6, _LANES) as word:
                block = desks.load(marks + word, _LANES)
                with script.if_(any_mark(block)):
                    is_marked.set(1)
                    for step, part in enumerate((block << bits, block >> 1 >> (63 - bits))):
                        at = target + word + step
                        desks[at] = desks.load(at, _LANES) | part
        scan.set(scan + len(Scan) + inputs + outputs)

    def _gather(self, lane: dict[Lane, Value], start: Value, size: Value, end: Variable) -> None:
        """Clears the anchors, and lists them as stretches. Near ones share their warm-up."""
        script, desks, anchors = self.script, self._desks, self._at["anchors"]
        length, limit = lane[Lane.LENGTH], lane[Lane.LIMIT]
        joins_until = script.var(-(1 << ANCHOR_BITS))
        with (
            script.for_(0, ((size + length) >> 6) + 1, _LANES) as block,
            script.if_(any_mark(desks.load(anchors + block, _LANES))),
            script.for_(block, block + _LANES) as word,
            script.if_((marks := desks[anchors + word]).ne(0)),
        ):
            desks[anchors + word] = 0
            origin = start + lane[Lane.SHIFT] + word * WORD
            first = origin + marks.bitwise(BitOp.TRAILING_ZEROS).cast(Scalar.I64) - limit
            last = origin + 63 - marks.bitwise(BitOp.LEADING_ZEROS).cast(Scalar.I64) + limit
            with script.if_(first > joins_until):
                self._put(end, [first])
                end.set(end + 2)
            self._put(end - 1, [last])
            joins_until.set(last + length + limit)

    def _bind(self, port: Value | int, address: Value, count: Value) -> None:
        self._put(self._at["frame"] + 3 + 2 * port, [address, count])

    def _call(self, kernel: Value) -> None:
        at, is_last = self._at, self.script.constant(1)
        self._put(at["frame"], [self._address(at["state"]), self._address(at["report"]), is_last])
        self.script.service("invoke", kernel, self._address(at["frame"]))

    def _put(self, at: Value, values: Sequence[Value]) -> None:
        for step, value in enumerate(values):
            self._desks[at + step] = value.cast(Scalar.U64)

    def _stream(self, place: str, number: Value) -> Value:
        return self._at[place] + number * self._stream_words

    def _address(self, word: Value) -> Value:
        return self._given["desks_address"] + 8 * word

    def _count(self, counter: int, amount: Value | int) -> Value:
        return self.script.service("add", self._given["counters"] + counter, amount)
