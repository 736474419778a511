"""Any bit program on many warps, each with a stretch of the stream.

A warp cannot wait for the carries of the stretch before its own, so it guesses them by running the
last blocks of that stretch from nothing. It keeps the state with which it enters its stretch, and
the one with which it leaves. Later launches compare these at each joint, in a tree. Where they
differ, one warp runs on from the true state until it meets a joint that agrees. So the result is
always that of one warp running through the whole stream.
"""

from __future__ import annotations

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.bits.warps import WarpScript, before
from polyopt.codegen.low import WARP
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.dataflow.graph import Kernel, Stream
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS

_NUMBERS = ("stretches", "stretch", "lead_in", "span", "joined")


def program_kernel(kernel: Kernel) -> tuple[low.Kernel, int]:
    """With the words of each thread's state.

    There are `stretches` of `stretch` blocks, but the last takes all that remain. A warp has `span`
    of them. It guesses if `joined` is 0, and else each so many already agree among themselves. The
    state `resumed` enters the first stretch, and `saved` gets the one that enters the last.
    """
    writer = _Stretches(kernel)
    return writer.script.kernel("program"), writer.state_words


class _State(Array):
    """A thread's words of one state of a warp. They are interleaved, so that accesses coalesce."""

    def __init__(self, states: Array, start: Value) -> None:
        super().__init__(states.script, states.buffer)
        self._start = start

    def _index(self, index: Value | int) -> low.Expr:
        return (self._start + self.script.value(super()._index(index)) * WARP).expr


class _Stretches:
    def __init__(self, kernel: Kernel) -> None:
        self.script = script = WarpScript()
        self._kernel = kernel
        streams = enumerate(kernel.inputs + kernel.outputs)
        self._arrays = {each: script.array(f"stream{at}", Scalar.U64) for at, each in streams}
        self._given = {name: script.scalar(name) for name in _NUMBERS}
        self._states = script.array("states", Scalar.U64)
        self._resumed, self._saved = (
            _State(script.array(name, Scalar.U64), script.lane) for name in ("resumed", "saved")
        )
        self._blocks = blocks.firings(script.length, BLOCK_BITS)
        # It is known only afterwards, and as a constant it keeps the copies of states cheap.
        self._words = Variable(script, script.code.register(low.INDEX))
        with script.code.block() as walk:
            self._walk()
        self._words.set(self.state_words)
        script.code.add(*walk)

    def _walk(self) -> None:
        script, given = self.script, self._given
        first, joined = script.task * given["span"], given["joined"]
        stop, number = (first + given["span"]).min(given["stretches"]), script.var(first + joined)
        with script.while_(lambda: number < stop):
            needed = script.var(guesses := joined.eq(0))
            with script.if_(~guesses):
                needed.set(self._differ(self._exit(number - 1), self._entry(number)))
            with script.if_(needed):
                self.state_words = self._run(number, guesses)
                number.set(number + 1)
            with script.else_():
                number.set((number // joined + 1) * joined)

    def _run(self, number: Value, guesses: Value) -> int:
        script, given, state = self.script, self._given, self._exit(number)
        start, is_last = number * given["stretch"], number.eq(given["stretches"] - 1)
        stop = is_last.choose(self._blocks, start + given["stretch"])
        origin = guesses.choose((start - given["lead_in"]).max(0), start)
        with script.if_(guesses), script.for_(0, self._words) as at:
            state[at] = origin.eq(0).choose(self._resumed[at], 0)
        with script.else_():
            self._copy(state, self._exit(number - 1))
        # A loop that the optimiser cannot count, so that the program's code is there only once.
        with script.for_(origin.eq(start).cast(Scalar.I64), 2) as turn:
            with script.if_(is_own := turn.eq(1)):
                self._copy(self._entry(number), state)
                with script.if_(is_last):
                    self._copy(self._saved, state)
            return script.run_program(
                self._kernel,
                state,
                is_own.choose(start, origin),
                is_own.choose(stop, start),
                lambda word: _Bitmaps(script, self._arrays, word, is_own),
            )

    def _entry(self, number: Value) -> _State:
        return self._state(2 * number)

    def _exit(self, number: Value) -> _State:
        return self._state(2 * number + 1)

    def _state(self, slot: Value) -> _State:
        return _State(self._states, slot * self._words * WARP + self.script.lane)

    def _copy(self, target: _State, source: _State) -> None:
        with self.script.for_(0, self._words) as at:
            target[at] = source[at]

    def _differ(self, one: _State, other: _State) -> Value:
        script = self.script
        changes = script.var(blocks.zeros(script))
        with script.for_(0, self._words) as at:
            changes.set(changes | one[at] ^ other[at])
        return script.ballot(changes.ne(0)).ne(0)


class _Bitmaps:
    def __init__(
        self, script: WarpScript, arrays: dict[Stream, Array], word: Value, is_own: Value
    ) -> None:
        self._script, self._arrays, self._word, self._is_own = script, arrays, word, is_own
        self._valid = before(script.length, word)

    def load(self, stream: Stream, member: int, ahead: int) -> low.Expr:
        array, start = self._arrays[stream], member * self._script.stride
        if not ahead:
            return array[start + self._word].expr
        word = self._word + ahead
        is_inside = word * blocks.WORD < self._script.length
        return is_inside.choose(array[start + is_inside.choose(word, 0)], 0).expr

    def store(self, stream: Stream, member: int, marks: low.Expr) -> None:
        script = self._script
        kept = script.value(marks) & self._valid
        with script.if_(self._is_own):
            self._arrays[stream][member * script.stride + self._word] = kept
