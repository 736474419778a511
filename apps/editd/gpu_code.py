"""The GPU kernel of a scan, and the native routine that verifies around what it marks."""

from __future__ import annotations

from polyopt.apps.editd import verifying_code
from polyopt.apps.editd.tables import ANCHOR_BITS
from polyopt.apps.native.plain import call
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.bits.warps import WarpScript
from polyopt.codegen.low import BitOp, build
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.codegen.parabix.blocks import WORD, firings
from polyopt.dataflow.graph import Kernel, Stream
from polyopt.runtime import records
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS
from polyopt.runtime.pipeline.families import Call


def scan_kernel(kernel: Kernel) -> low.Kernel:
    """A warp takes one call of the scan and one stretch, which it starts a block early.

    A call is a lane's number and the place of its record among the `scans`. A word with marks adds
    to `found` the key of its first, and how far on its last is. `tally` counts these words, even
    those for which there is no `room`.
    """
    return _Scanning(kernel).script.kernel("scan")


class _Scanning:
    def __init__(self, kernel: Kernel) -> None:
        self.script = script = WarpScript()
        self._kernel = kernel
        calls, self._scans, self._found, self._tally = (
            script.array(name, Scalar.I64) for name in ("calls", "scans", "found", "tally")
        )
        self._classes = script.array("classes", Scalar.U64)
        first, stop, count, stretch, self._room = (
            script.scalar(name) for name in ("first", "stop", "call_count", "stretch", "room")
        )
        task, state = first + script.task, Array(script, low.Buffer("state", Scalar.U64))
        with script.if_(task < stop):
            call, start = task % count, task // count * stretch
            self._lane, self._ports = calls[2 * call], calls[2 * call + 1] + records.words(Call)
            self._first_word = (start + 1) * low.WARP
            end = (start + 1 + stretch).min(firings(script.length, BLOCK_BITS))
            with script.code.block() as run:
                words = script.run_program(kernel, state, start, end, self._at)
            size = build.index(words)
            with script.code.inside(lambda body: low.Allocate(state.buffer, size, body)):
                for at in range(words):
                    state[at] = 0
                script.code.add(*run)

    def _at(self, word: Value) -> _Scanning:
        self._word = word
        return self

    def load(self, stream: Stream, member: int, ahead: int) -> low.Expr:
        number = self._scans[self._ports + self._kernel.inputs.index(stream)]
        return self._classes[number * self.script.stride + self._word].expr

    def store(self, stream: Stream, member: int, marks: low.Expr) -> None:
        script, kernel, word = self.script, self._kernel, self.script.value(marks)
        with script.if_(word.ne(0) & (self._word >= self._first_word)):
            slot = script.atomic(Op.ADD, self._tally, 0, 1)
            with script.if_(slot < self._room):
                port = len(kernel.inputs) + kernel.outputs.index(stream)
                first = word.bitwise(BitOp.TRAILING_ZEROS).cast(Scalar.I64)
                last = WORD - 1 - word.bitwise(BitOp.LEADING_ZEROS).cast(Scalar.I64)
                position = self._word * WORD + first + self._scans[self._ports + port]
                self._found[2 * slot] = self._lane << ANCHOR_BITS | position
                self._found[2 * slot + 1] = last - first


def verify() -> low.Function:
    """Reports the anchors in each stretch, which is the keys of its first and its last."""
    script = Script()
    count, parts, cycles, longest, room, counter = map(
        script.scalar, ("count", "parts", "cycles", "longest", "room", "counter")
    )
    firsts, lasts, keys, costs = script.arrays(Scalar.I64, "firsts", "lasts", "keys", "costs")
    with (
        script.parallel(parts, cycles) as part,
        script.scratch(Scalar.U64, (longest >> 5) + 2) as column,
        script.for_(count * part // parts, count * (part + 1) // parts) as at,
    ):
        script.poll()
        number = firsts[at] >> ANCHOR_BITS

        def report(anchor: Value, cost: Value) -> None:
            with script.if_((slot := script.service("add", counter, 1)) < room):
                keys[slot], costs[slot] = number << ANCHOR_BITS | anchor, cost

        first, last = (each[at] - (number << ANCHOR_BITS) for each in (firsts, lasts))
        call(
            script,
            verifying_code.verify,
            number=number,
            first=first,
            last=last,
            column=column,
            found=report,
        )
    return script.function("verify")
