"""The last kernel of a search's graph, which finds every anchor within its limit.

It is given one chunk of the text as classes of bases. Lane by lane, it calls the scans, gathers
their marks by the anchor that they point to, and verifies around those. Neighbouring chunks may
both report an anchor.
"""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.apps.editd.tables import ANCHOR_BITS, LEAD_IN, Lane, Task
from polyopt.apps.editd.verifying_code import verify
from polyopt.apps.native.plain import call
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.parameters import fields
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.parabix.blocks import WORD, any_mark, zeros
from polyopt.codegen.pipeline.families import family
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.graph import Graph, Kernel, Stream
from polyopt.runtime import records
from polyopt.runtime.pipeline.compiled import Rate

_LANES = 8  # the words tested at once
_SKIPPED = LEAD_IN // WORD


def search_graph(classes: Graph) -> Graph:
    """A job has a chunk with its lead-in, and a `Task`. All jobs report to the same tables."""
    task = Stream("task", Scalar.I64, records.words(Task))
    inputs = (*classes.sinks, task)
    kernel = Kernel("find", _Finder(inputs).routine, inputs, ())
    return Graph((*classes.sources, task), (*classes.kernels, kernel), ())


class _Finder:
    def __init__(self, inputs: Sequence[Stream]) -> None:
        self._script = script = KernelScript(inputs, ())
        *_, foreign, task = script.inputs
        self._size, longest, self._room, self._hits, strays = map(
            script.number, ("size", "longest", "room", "hits", "foreign")
        )
        self._lanes, self._scans, self._keys, self._costs = (
            script.table(name, Scalar.I64) for name in ("lanes", "scans", "keys", "costs")
        )
        text, codes = (script.table(name, Scalar.U8) for name in ("text", "codes"))
        self._tables = text, self._size, codes, script.table("vectors", Scalar.U64), self._lanes

        self._chunk, words = foreign.count - LEAD_IN, (foreign.count + longest + LEAD_IN) >> 6
        with (
            script.if_(script.last),  # so the windows have the whole chunk
            family(script, foreign.count) as self._family,
            script.scratch(Scalar.U64, words) as self._anchors,
            script.scratch(Scalar.I64, 2 * words) as self._stretches,  # a first and a last anchor
            script.scratch(Scalar.U64, (longest >> 5) + 2) as column,
        ):
            self._start, first_lane, end_lane = fields(task.data, script.constant(0), Task)
            script.service("clear", self._anchors.address(), 8 * words)
            with script.if_(first_lane.eq(0)):
                total = script.var(zeros(script, _LANES))
                with script.for_(_SKIPPED, foreign.count >> 6, _LANES) as word:
                    total.set(total + foreign.data.load(word, _LANES).bitwise(BitOp.POPULATION))
                script.service("add", strays, total.fold(Op.ADD).cast(Scalar.I64))
            with script.for_(first_lane, end_lane) as number:
                script.poll()
                self._search(number, column)
        self.routine: Routine = script.routine([Rate(1, exact=False)] * len(inputs), [])

    def _search(self, number: Value, column: Array) -> None:
        script, stretches = self._script, self._stretches
        lane, end = fields(self._lanes, number * records.words(Lane), Lane), script.var(0)
        with script.if_(lane[Lane.scan_count].eq(0)):
            stretches[0], stretches[1] = self._start, self._start + self._chunk - 1
            end.set(2)
        with script.else_():
            scan, is_marked = script.var(lane[Lane.scans]), script.var(0)
            with script.for_(0, lane[Lane.scan_count]):
                self._scan(scan, is_marked)
            with script.if_(is_marked.ne(0)):
                self._gather(lane, end)

        def report(anchor: Value, cost: Value) -> None:
            with script.if_((slot := script.service("add", self._hits, 1)) < self._room):
                self._keys[slot], self._costs[slot] = number << ANCHOR_BITS | anchor, cost

        with script.for_(0, end, 2) as pair:
            first, last = stretches[pair].max(0), stretches[pair + 1].min(self._size)
            with script.if_(first <= last):
                call(script, verify, *self._tables, number, first, last, column, report)

    def _scan(self, scan: Variable, is_marked: Variable) -> None:
        """Runs one scan, adds its marks to the anchors, and moves on to the next."""
        script, anchors = self._script, self._anchors
        outputs, offsets = self._family.call(self._scans, scan)
        with script.for_(0, outputs) as port:
            offset, marks = self._scans[offsets + port], self._family.start(port) + _SKIPPED
            target, bits = offset >> 6, (offset & 63).cast(Scalar.U64)
            with script.for_(0, self._chunk >> 6, _LANES) as word:
                block = self._family.outputs.load(marks + word, _LANES)
                with script.if_(any_mark(block)):
                    is_marked.set(1)
                    for step, part in enumerate((block << bits, block >> 1 >> (63 - bits))):
                        at = target + word + step
                        anchors[at] = anchors.load(at, _LANES) | part
        scan.set(offsets + outputs)

    def _gather(self, lane: Sequence[Value], end: Variable) -> None:
        """Clears the anchors, and lists them as stretches. Near ones share their warm-up."""
        script, anchors = self._script, self._anchors
        length, limit = lane[Lane.length], lane[Lane.limit]
        joins_until = script.var(-(1 << ANCHOR_BITS))
        with (
            script.for_(0, ((self._chunk + length) >> 6) + 1, _LANES) as block,
            script.if_(any_mark(anchors.load(block, _LANES))),
            script.for_(block, block + _LANES) as word,
            script.if_((marks := anchors[word]).ne(0)),
        ):
            anchors[word] = 0
            origin = self._start + lane[Lane.shift] + word * WORD
            first = origin + marks.bitwise(BitOp.TRAILING_ZEROS).cast(Scalar.I64) - limit
            last = origin + 63 - marks.bitwise(BitOp.LEADING_ZEROS).cast(Scalar.I64) + limit
            with script.if_(first > joins_until):
                self._stretches[end] = first
                end.set(end + 2)
            self._stretches[end - 1] = last
            joins_until.set(last + length + limit)
