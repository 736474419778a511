"""Lowering a nest's loops onto the threads of one kernel.

A *team* is a thread, a warp or a block, all of whose threads go through the same statements with
the same scalars. It deals the iterations of a parallel loop to smaller teams, and leaves any
other write to memory to its first thread. Barriers go wherever one thread's accesses to an array
might meet another's.

It assumes that the iterations of a parallel loop are independent but for the scalars that it only
reduces into, and that arrays of different names do not overlap.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from polyopt.base.errors import InternalError
from polyopt.base.machine import GPU
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu import shapes
from polyopt.codegen.gpu.shapes import Chain, Team
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.lower.statements import Statements
from polyopt.codegen.lower.vectors import reduced_scalars
from polyopt.nest import ir, walk
from polyopt.nest.analysis.reductions import neutral


@dataclass(frozen=True)
class _Touched:
    """The arrays that threads of a team have used since its last barrier."""

    used: frozenset[ir.Variable] = frozenset()
    written: frozenset[ir.Variable] = frozenset()

    def __or__(self, other: _Touched) -> _Touched:
        return _Touched(self.used | other.used, self.written | other.written)

    def meets(self, other: _Touched) -> bool:
        return bool(self.written & other.used or self.used & other.written)


class TeamCode:
    """Writes what one team does. `whole` is all that the kernel runs."""

    def __init__(self, expressions: Expressions, team: Team, threads: int, whole: ir.Block) -> None:
        self.expressions, self.code = expressions, expressions.code
        self.team, self.threads, self.whole = team, threads, whole
        self.size = team.size(threads)
        self.rank = build.apply(Op.MOD, low.THREAD, low.WARP) if team is Team.WARP else low.THREAD
        self._touched = _Touched()
        self._private: set[ir.Variable] = set()

    def block(self, block: ir.Block) -> None:
        if self.team is Team.THREAD:
            return self._alone(block)
        for is_shared, nodes in itertools.groupby(block, shapes.has_parallel_loop):
            if is_shared:
                for node in nodes:
                    self._node(node)
            else:
                self._serial(tuple(nodes))
        return None

    def deal(self, chain: Chain, number: low.Expr, member: Team) -> None:
        """One iteration of a chain of parallel loops, the last of which varies fastest."""
        counts = [SCALAR.value(each) for each in chain.counts]
        rest, offsets = self.code.keep(number), []
        for count in counts[:0:-1]:
            offsets.append(_unsigned(Op.MOD, rest, count))
            rest = self.code.keep(_unsigned(Op.FLOORDIV, rest, count))
        for loop, offset in zip(chain.loops, [rest, *offsets[::-1]], strict=True):
            step = build.apply(Op.MUL, offset, loop.step)
            value = build.apply(Op.ADD, SCALAR.value(loop.start), step)
            self.code.add(low.Set(low.Var(loop.variable, low.INDEX), value))
        TeamCode(self.expressions, member, self.threads, self.whole).block(chain.body)

    def _alone(self, block: ir.Block) -> None:
        Statements(self.expressions, GPU).block(shapes.serial(block), SCALAR)

    def _node(self, node: ir.Node) -> None:
        match node:
            case ir.Loop(mode=ir.Mode.THREADS):
                self._enter((node,))
                self._parallel(Chain.of(node))
            case ir.Loop(mode=ir.Mode.VECTOR):
                self._enter((node,))
                self._reduction(node)
            case ir.Loop():
                self._repeated(node)
            case ir.If():
                self._choice(node)
            case ir.Scope() if self.team is Team.BLOCK:
                self._scope(node)
            case _:
                raise InternalError(f"a team of threads cannot run a {type(node).__name__}")

    def _serial(self, block: ir.Block) -> None:
        self._enter(block)
        written = walk.written(block)
        if not any(each.shape for each in written):
            return self._alone(block)
        with self.code.inside(functools.partial(low.If, build.apply(Op.EQ, self.rank, 0))):
            self._alone(block)
        elsewhere = _uses(self.whole) - _uses(block)
        for each in elsewhere:
            if each in written and not each.shape:
                self._broadcast(SCALAR.register(each))
        return None

    def _broadcast(self, register: low.Var, op: Op | None = None) -> None:
        """Gives every thread the first one's value, or that of each warp's first, combined.

        Even a sum needs it: lanes may differ in the sign of a zero, and must not go different ways.
        """
        if self.team is Team.WARP:
            return self.code.add(low.Exchange(register, register, build.index(0)), low.Poll())
        warps, warp = self.size // low.WARP, build.apply(Op.FLOORDIV, self.rank, low.WARP)
        box = low.Buffer(self.code.register(low.INDEX).name, register.type.scalar)
        with self.code.inside(lambda body: low.Allocate(box, build.index(warps), body, True)):
            is_first = build.apply(Op.EQ, build.apply(Op.MOD, self.rank, low.WARP), 0)
            self.code.add(low.If(is_first, (low.Store(box, warp, register),)))
            self._barrier()
            values = [low.Load(box, build.index(at)) for at in range(warps)]
            self.code.add(low.Set(register, build.combine(op, values) if op else values[0]))
            return self._barrier()

    def _parallel(self, chain: Chain) -> None:
        member = shapes.member_of(self.team, chain.body)
        size = member.size(self.threads)
        first, members = _unsigned(Op.FLOORDIV, self.rank, build.index(size)), self.size // size
        if chain.constant_count == members:
            return self.deal(chain, first, member)
        number, count = self.code.register(low.INDEX, "turn"), shapes.count_of(chain)
        with self.code.inside(functools.partial(low.For, number, first, count, members)):
            return self.deal(chain, number, member)

    def _reduction(self, loop: ir.Loop) -> None:
        """The threads share the iterations. Shuffles combine each warp's sums."""
        code, reduced = self.code, reduced_scalars(loop)
        for scalar, op in reduced.items():
            total, is_first = SCALAR.register(scalar), build.apply(Op.EQ, self.rank, 0)
            nothing = build.like(total, neutral(op, scalar.type).value)
            code.add(low.Set(total, build.select(is_first, total, nothing)))
        self._parallel(Chain((loop,)))
        for scalar, op in reduced.items():
            total = SCALAR.register(scalar)
            for distance in (16, 8, 4, 2, 1):
                other = code.register(total.type)
                code.add(low.Exchange(other, total, build.apply(Op.XOR, self.rank, distance)))
                code.add(low.Set(total, build.apply(op, total, other)))
            self._broadcast(total, op)

    def _repeated(self, loop: ir.Loop) -> None:
        touches = self._touches(loop.body)
        if self._touched.meets(touches):
            self._barrier()
        before, counter = self._touched, low.Var(loop.variable, low.INDEX)
        start, stop = SCALAR.value(loop.start), SCALAR.value(loop.stop)
        with self.code.inside(functools.partial(low.For, counter, start, stop, loop.step)):
            self.block(loop.body)
            if self._touched.meets(touches):
                self._barrier()
        self._touched |= before

    def _choice(self, node: ir.If) -> None:
        self._enter((replace(node, then=(), otherwise=()),))
        condition = self.code.keep(self.expressions.lower(node.condition, SCALAR))
        before, sides, after = self._touched, [], _Touched()
        for side in (node.then, node.otherwise):
            self._touched = before
            with self.code.block() as statements:
                self.block(side)
            sides.append(tuple(statements))
            after |= self._touched
        self._touched = after
        self.code.add(low.If(condition, sides[0], sides[1]))

    def _scope(self, scope: ir.Scope) -> None:
        """A block's arrays are of constant size, and in registers or in shared memory."""
        if not scope.variables:
            return self.block(scope.body)
        array, *others = scope.variables
        body, own = scope.body, shapes.made_private(array, scope.body, self.threads)
        if own:
            array, body = own
            self._private.add(array)
        buffer, count = arrays.buffer_of(array), arrays.element_count(array)
        with self.code.inside(lambda inner: low.Allocate(buffer, count, inner, shared=not own)):
            return self._scope(ir.Scope(tuple(others), body))

    def _enter(self, block: ir.Block) -> None:
        """Comes before code that different threads may run than ran the code before it."""
        touches = self._touches(block)
        if self._touched.meets(touches):
            self._barrier()
        self._touched |= touches

    def _barrier(self) -> None:
        # A thread that has failed has left its work undone, so the others must stop too.
        self.code.add(low.Barrier(warp_only=self.team is Team.WARP), low.Poll())
        self._touched = _Touched()

    def _touches(self, block: ir.Block) -> _Touched:
        def shared(variables: Iterable[ir.Variable]) -> frozenset[ir.Variable]:
            return frozenset(each for each in variables if each.shape) - self._private

        return _Touched(shared(_uses(block)), shared(walk.written(block)))


def _uses(block: ir.Block) -> Counter[ir.Variable]:
    return Counter(access.variable for access in walk.block_accesses(block))


def _unsigned(op: Op, dividend: low.Expr, divisor: low.Expr) -> low.Expr:
    """Neither is negative, which spares the corrections of a floored division."""
    operands = (build.cast(each, Scalar.U64) for each in (dividend, divisor))
    return build.cast(build.apply(op, *operands), Scalar.I64)
