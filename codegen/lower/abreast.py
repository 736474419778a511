"""Problems abreast: a loop's iterations go through a whole nest together, one in each lane.

Some lanes are idle, as the batch or a ragged loop has ended for them. They go on computing in their
registers and their own arrays, unless they will read those again. They raise no fault, and change
nothing else.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.attempts import Attempt, attempt_at
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.narrowing import with_narrow_scalars
from polyopt.nest import ir, walk
from polyopt.nest.affine import at_most
from polyopt.nest.analysis.control import runs
from polyopt.nest.analysis.divergence import Divergence, bounds_of, is_ragged
from polyopt.nest.analysis.work import lane_bytes

_ENDLESS = 1 << 62  # iterations


def diverges(loop: ir.Loop | ir.DataLoop, lanes: Lanes) -> bool:
    """Whether some lanes may leave it early. Under a test, bounds from the data may be junk."""
    if lanes.divergence is None:
        return False
    is_tested = isinstance(loop, ir.DataLoop) and lanes.chosen is not None
    return is_tested or is_ragged(loop, lanes.varying_names)


@dataclass(frozen=True)
class Abreast:
    expressions: Expressions
    block: Callable[[ir.Block, Lanes], None]

    @property
    def code(self) -> build.Code:
        return self.expressions.code

    def batch(self, loop: ir.Loop) -> None:
        code = self.code
        with code.inside(functools.partial(low.If, SCALAR.holds(runs(loop)))):
            code.add(low.Set(low.Var(loop.variable, low.INDEX), SCALAR.value(loop.start)))
            with ExitStack() as stack:
                if attempt := attempt_at(loop):
                    failed = self._attempt(loop, attempt)
                    stack.enter_context(code.inside(functools.partial(low.If, failed)))
                loop = with_narrow_scalars(loop)
                self.block(loop.body, self._lanes(loop))

    def _lanes(self, loop: ir.Loop) -> Lanes:
        divergence = Divergence(loop)
        varying = frozenset(v for v in walk.written(loop.body) if v.name in divergence.varying)
        lanes = Lanes(loop.abreast, loop.variable, loop.step, lane_bytes(loop.body), varying)
        present = self.code.copy(lanes.holds(at_most(1, loop.stop - loop.variable)))
        return replace(lanes.left_to(present), divergence=divergence)

    def _attempt(self, loop: ir.Loop, attempt: Attempt) -> low.Expr:
        """Gives whether it has failed."""
        code, failed = self.code, self.code.register(low.Type(Scalar.BOOL), "failed")
        lanes = self._lanes(replace(loop, body=attempt.head + attempt.tail))
        with ExitStack() as stack:
            for array in attempt.arrays:
                room = arrays.buffer_of(array), arrays.element_count(array)
                stack.enter_context(code.inside(functools.partial(low.Allocate, *room)))
            self.block(attempt.head, lanes)
            wrong = build.both(lanes.active, self.expressions.lower(attempt.failed, lanes))
            code.add(low.Set(failed, build.any_lane(wrong)))
            with code.inside(functools.partial(low.If, build.apply(Op.NOT, failed))):
                self.block(attempt.tail, lanes)
        return failed

    def ragged(self, loop: ir.Loop | ir.DataLoop, lanes: Lanes) -> None:
        """It runs as long as any lane needs. Lanes that start together share their counter."""
        assert lanes.divergence is not None
        code, needed = self.code, lanes.divergence.needed.get(loop) or set()
        if loop not in lanes.divergence.needed:  # a copy, from a loop that is unrolled
            needed = walk.written((loop,))
        start, stop = (code.copy(self.expressions.lower(e, lanes)) for e in bounds_of(loop))
        trips = self._trips(start, stop, loop.step, lanes)
        if isinstance(loop, ir.DataLoop):
            scalar = loop.variable
        else:
            scalar = ir.Variable(loop.variable, Scalar.I64, ir.Role.SCRATCH)
            if build.lanes_of(start) > 1:
                lanes = replace(lanes, varying=lanes.varying | {scalar})
        changed = sorted(walk.written((loop,)) & needed, key=lambda each: each.name)
        registers = [lanes.register(each) for each in changed if each in lanes.varying]
        with self._turns(trips, lanes) as (turn, running):
            inner = lanes.left_to(running)
            if any(each.by_lane for each in changed):
                inner = replace(inner, kept=running)
            before = list(map(code.copy, registers))
            counter = lanes.register(scalar)
            value = build.apply(Op.ADD, start, build.apply(Op.MUL, turn, loop.step))
            code.add(low.Set(counter, build.widen(value, counter.type.lanes)))
            if isinstance(loop, ir.DataLoop) or _has_loops(loop):
                code.add(low.Poll())
            self.block(loop.body, inner)
            for register, old in zip(registers, before, strict=True):
                code.add(low.Set(register, build.select(running, register, old)))

    def _trips(self, start: low.Expr, stop: low.Expr, step: int, lanes: Lanes) -> low.Expr:
        first, beyond = (start, stop) if step > 0 else (stop, start)
        apart = build.cast(build.apply(Op.SUB, beyond, first), Scalar.U64)
        more = build.apply(Op.FLOORDIV, build.apply(Op.SUB, apart, 1), abs(step))
        count = build.apply(Op.ADD, build.cast(build.apply(Op.MIN, more, _ENDLESS), Scalar.I64), 1)
        is_entered = build.both(lanes.active, build.apply(Op.LT, first, beyond))
        return self.code.copy(build.select(is_entered, count, build.index(0)))

    @contextmanager
    def _turns(self, trips: low.Expr, lanes: Lanes) -> Iterator[tuple[low.Expr, low.Expr]]:
        """Each turn, and the lanes that take it. They count by stretches, in narrow integers."""
        code, narrow = self.code, Scalar.I16 if lanes.element_bytes <= 2 else Scalar.I32
        length, most = int(narrow.highest), code.copy(low.Fold(Op.MAX, trips))
        first, turn = code.register(low.INDEX, "stretch"), code.register(low.INDEX, "turn")

        def left(total: low.Expr) -> low.Expr:
            rest = build.apply(Op.MAX, build.apply(Op.SUB, total, first), 0)
            return build.apply(Op.MIN, rest, length)

        with code.inside(functools.partial(low.For, first, build.index(0), most, length)):
            own = code.copy(build.cast(left(trips), narrow))
            with code.inside(functools.partial(low.For, turn, build.index(0), left(most), 1)):
                running = code.copy(build.apply(Op.LT, build.cast(turn, narrow), own))
                yield build.apply(Op.ADD, first, turn), running


def _has_loops(loop: ir.Loop) -> bool:
    return any(isinstance(each, ir.Loop | ir.DataLoop) for each in walk.nodes(loop.body))
