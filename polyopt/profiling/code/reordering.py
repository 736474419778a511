"""The build that runs one loop's iterations in another order, or swaps two neighbouring loops."""

from __future__ import annotations

from polyopt.base.errors import Fault
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Script, Value
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import Lanes
from polyopt.nest import ir, walk
from polyopt.profiling import idioms
from polyopt.profiling.code.walker import Walker
from polyopt.profiling.idioms import AnyLoop
from polyopt.profiling.neighbours import neighbours
from polyopt.profiling.outline import Outline, inside

_BLOCK_BITS = 8


def reordering(nest: ir.Nest, outline: Outline, machine: Machine, disjoint: bool) -> low.Function:
    """Its own parameters are the choice, the order and the fuel.

    The choices are the outline's loops and then its pairs. The order is 0 for backwards, or else
    the odd seed of a shuffle. Loops that data may keep going raise `TimeoutError` without fuel.
    """
    return _Reorderer(nest, outline, machine).function(nest, disjoint)


class _Reorderer(Walker):
    def __init__(self, nest: ir.Nest, outline: Outline, machine: Machine) -> None:
        script = Script()
        expressions = Expressions(script.code, True, nest.span, wraps=nest.wraps)
        super().__init__(script, expressions, machine, outline)
        self._choices = [*outline.loops, *outline.pairs]
        self._choice, self._seed = script.scalar("%choice"), script.scalar("%seed")
        self._fuel = script.scalar("%fuel")
        self._burnt = self.register(ir.Variable("%burnt", Scalar.I64, ir.Role.LOCAL))

    def block(self, block: ir.Block, lanes: Lanes) -> None:
        pairs = [pair for pair in neighbours(block) if pair.swapped]
        if not pairs:
            return super().block(block, lanes)
        with self.script.for_(0, len(block)) as turn:
            position = turn
            for pair in pairs:
                key = inside(self.path, pair.first), inside(self.path, pair.second)
                is_chosen = self._choice.eq(self._choices.index(key))
                for at, moved in enumerate(pair.swapped or ()):
                    if at != moved:
                        position = (is_chosen & turn.eq(at)).choose(moved, position)
            for at, node in enumerate(block):
                with self.script.if_(position.eq(at)):
                    self.node(node)
        return None

    def loop(self, loop: AnyLoop, start: Value, stop: Value) -> None:
        script, facts = self.script, self.outline.loops[self.path]
        is_chosen = self._choice.eq(self._choices.index(self.path))
        distance = stop - start if loop.step > 0 else start - stop
        count = script.var(((distance - 1) // abs(loop.step) + 1).max(0))
        steps = idioms.inductions(loop)
        firsts = {each: script.var(self.register(each)) for each in steps}

        def go_to(number: Value) -> None:
            self.counter(loop).set(start + number * loop.step)
            with script.if_(is_chosen & (number > 0)):  # a step may raise where none is taken
                for each, step in steps.items():
                    advance = number.cast(each.type) * self.evaluate(step)
                    self.register(each).set(firsts[each] + advance)
            with script.if_(is_chosen & number.eq(0)):
                for each, first in firsts.items():
                    self.register(each).set(first)

        # A private scalar is to end with the value that the source's last iteration gives it.
        private = sorted(walk.written(loop.body), key=lambda each: each.name)
        lasts = {v: script.var(self.register(v)) for v in private if v.name in facts.private}
        bits = 64 - ((count - 1) | 1).bitwise(BitOp.LEADING_ZEROS)
        is_shuffled = is_chosen & self._seed.ne(0) & (count > 0)
        with script.for_(0, is_shuffled.choose(1 << bits, count)) as turn:
            other = is_shuffled.choose(self._shuffled(turn, bits), count - 1 - turn)
            number = is_chosen.choose(other, turn)
            with script.if_(number < count):
                go_to(number)
                if isinstance(loop, ir.DataLoop):
                    self._burn(loop)
                self.iteration(loop)
                for each, last in lasts.items():
                    last.set(number.eq(count - 1).choose(self.register(each), last))
        with script.if_(is_chosen & (count > 0)):
            go_to(count)
            for each, last in lasts.items():
                self.register(each).set(last)

    def _shuffled(self, turn: Value, bits: Value) -> Value:
        """Blocks are shuffled, and so is each within, which spares the caches."""
        within = bits.min(_BLOCK_BITS)
        block = self._scrambled(turn >> within, bits - within)
        return block << within | self._scrambled(turn ^ block, within)

    def _scrambled(self, turn: Value, bits: Value) -> Value:
        """A permutation of the numbers with so many bits, which needs no memory."""
        mask, half = (1 << bits) - 1, (bits + 1) >> 1
        for _ in range(2):
            turn = (turn * self._seed + (self._seed >> 32)) & mask
            turn ^= turn >> half
        return turn

    def _burn(self, loop: AnyLoop) -> None:
        assert loop.span is not None
        self._burnt.set(self._burnt + 1)
        fault = Fault(TimeoutError, "this loop does not end", loop.span)
        self.code.fail_if((self._burnt > self._fuel).expr, fault)
