"""Lowering a nest for a GPU: kernels, and the host's loops that launch them.

The host knows only sizes and loop variables. It runs the serial loops that have parallel ones
inside, and the end of a launch is their barrier. All data stays on the device, scalars included:
one that is set outside all threads has a *home* there between launches. It assumes that a scalar
which a parallel iteration sets is of no use outside that iteration.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from polyopt.base.machine import GPU
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu import shapes
from polyopt.codegen.gpu.shapes import Chain, Team
from polyopt.codegen.gpu.teams import TeamCode
from polyopt.codegen.low import build
from polyopt.codegen.low import walk as low_walk
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.estimate import cycles
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.function import enter, outlet
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest import ir, walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.bounds import Precondition
from polyopt.nest.results import require_fixed_shapes

STATUS = low.Buffer("%status", Scalar.I64)
# A serial loop whose parallel loops have no more work than this, in cycles of one thread, runs in
# a single block with barriers, as a launch would take longer.
NARROW = low.Var("%narrow", low.Type(Scalar.F64))
LAUNCH = "launch"


@dataclass(frozen=True)
class Launches:
    """The host calls the service `LAUNCH` with a kernel's position and a number of blocks.

    Its parameters are those of a function for the CPU. A kernel's parameters are named after the
    host's values, `STATUS`, and the `scalars`, which each have a word of zeros to start with.
    """

    host: low.Function
    kernels: tuple[low.Kernel, ...]
    scalars: tuple[low.Buffer, ...]


def lower_launches(
    nest: ir.Nest, preconditions: Sequence[Precondition], *, checked: bool, fuse: bool
) -> Launches:
    require_fixed_shapes(nest.body, "a GPU")
    results = [each for each in nest.variables if each.role is ir.Role.RESULT]
    handed_back = (
        ir.Assign(walk.element(outlet(each), affine(0)), ir.Access(each))
        for each in results
        if not each.shape
    )
    body = (*nest.body, *handed_back)
    host = _Host(nest, body, checked, fuse)
    parameters = enter(nest, preconditions, host.code)
    parameters += [arrays.buffer_of(outlet(each)) for each in results]
    sizes = [low.Var(each.name, low.INDEX) for each in nest.arguments if each.role is ir.Role.SIZE]
    scalars = tuple(arrays.buffer_of(each.variable) for each in host.homes.values())
    host.known |= {*parameters, *sizes, *scalars, STATUS}
    host.scope([each for each in nest.variables if each.shape and each.role is ir.Role.LOCAL], body)
    function = low.Function(nest.name, tuple(parameters), host.code.statements(), False, False)
    return Launches(function, _with_polls(host.kernels), scalars)


class _Host:
    def __init__(self, nest: ir.Nest, body: ir.Block, checked: bool, fuse: bool) -> None:
        self.nest, self.checked, self.fuse = nest, checked, fuse
        self.code = build.Code()
        self.kernels: list[low.Kernel] = []
        self.known: set[low.Buffer | low.Var] = set()
        self.allocated: set[low.Buffer] = set()
        self._own = _named_sizes(body)
        self.homes = {
            each: walk.element(
                ir.Variable(f"{each.name}%home", each.type, ir.Role.SCRATCH, (affine(1),)),
                affine(0),
            )
            for node in _outside_threads(body)
            if not self._is_own(node)
            for each in walk.written((walk.map_blocks(node, lambda _: ()),))
            if not each.shape
        }

    def scope(self, variables: Sequence[ir.Variable], body: ir.Block) -> None:
        if not variables:
            return self.block(body)
        buffer, count = arrays.buffer_of(variables[0]), arrays.element_count(variables[0])
        self.allocated.add(buffer)
        with self._inside(buffer, functools.partial(low.Allocate, buffer, count)):
            return self.scope(variables[1:], body)

    def block(self, block: ir.Block) -> None:
        for is_hosted, nodes in itertools.groupby(block, self._is_hosted):
            if is_hosted:
                for node in nodes:
                    self._node(node)
            else:
                self._single(tuple(nodes))

    def _is_own(self, node: ir.Node) -> bool:
        """Whether it gives a name to a function of the sizes, which the host can work out."""
        return isinstance(node, ir.Assign) and node.target.variable in self._own

    def _is_hosted(self, node: ir.Node) -> bool:
        if isinstance(node, ir.If) and not isinstance(node.condition, ir.Holds):
            return False
        inside = walk.nodes((node,))
        has_scope = any(isinstance(each, ir.Scope) for each in inside)
        return has_scope or self._is_own(node) or ir.Mode.THREADS in shapes.modes((node,))

    def _node(self, node: ir.Node) -> None:
        match node:
            case ir.Assign(target, value):
                self.known.add(register := SCALAR.register(target.variable))
                self.code.add(low.Set(register, self._expressions(self.code).lower(value, SCALAR)))
            case ir.Scope(variables, body):
                self.scope(variables, body)
            case ir.If(ir.Holds(condition), then, otherwise):
                self._either(
                    SCALAR.holds(condition), lambda: self.block(then), lambda: self.block(otherwise)
                )
            case ir.Loop(mode=ir.Mode.THREADS):
                self._grid(Chain.of(node))
            case ir.Loop() if _fits_one_block(node):
                is_narrow = build.apply(Op.LE, self._widest((node,)), NARROW)
                self._either(is_narrow, lambda: self._single((node,)), lambda: self._loop(node))
            case _:
                assert isinstance(node, ir.Loop)
                self._loop(node)

    def _either(self, condition: low.Expr, *sides: Callable[[], None]) -> None:
        blocks = []
        for side in sides:
            with self.code.block() as statements:
                side()
            blocks.append(tuple(statements))
        self.code.add(low.If(condition, blocks[0], blocks[1]))

    def _loop(self, loop: ir.Loop) -> None:
        counter = low.Var(loop.variable, low.INDEX)
        start, stop = SCALAR.value(loop.start), SCALAR.value(loop.stop)
        with self._inside(counter, functools.partial(low.For, counter, start, stop, loop.step)):
            self.block(loop.body)

    def _widest(self, block: ir.Block) -> low.Expr:
        """The work of the largest launch, halfway through the loops around it."""
        works: list[low.Expr] = [low.Const(0.0, NARROW.type)]
        for node in filter(shapes.has_parallel_loop, block):
            if isinstance(node, ir.Loop) and node.mode is not ir.Mode.SERIAL:
                works.append(cycles(shapes.serial((node,)), GPU, self.code))
                continue
            if isinstance(node, ir.Loop):
                middle = SCALAR.value((node.start + node.stop) // 2)
                self.code.add(low.Set(low.Var(node.variable, low.INDEX), middle))
            works += map(self._widest, walk.blocks(node))
        return self.code.keep(build.combine(Op.MAX, works))

    def _single(self, block: ir.Block) -> None:
        """A kernel of one team, which takes up the scalars where the last one left them."""
        team = shapes.member_of(Team.GRID, block)
        threads = {Team.BLOCK: shapes.threads_for(block, shapes.MOST_THREADS)}.get(team, low.WARP)
        written = walk.written(block)
        saving = (ir.Assign(home, ir.Access(s)) for s, home in self.homes.items() if s in written)
        whole = (*block, *saving)
        with self._kernel(whole, threads, build.index(1)) as expressions:
            code = TeamCode(expressions, team, threads, whole)
            is_member = build.apply(Op.LT, low.THREAD, team.size(threads))
            with expressions.code.inside(functools.partial(low.If, is_member)):
                code.block(self._restoring(whole))
                code.block(whole)

    def _grid(self, chain: Chain) -> None:
        member = shapes.member_of(Team.GRID, chain.body)
        threads = shapes.threads_for(chain.body) if member is Team.BLOCK else shapes.BLOCK_THREADS
        size, count = member.size(threads), shapes.count_of(chain)
        each = threads // size
        blocks = build.apply(Op.FLOORDIV, build.apply(Op.ADD, count, each - 1), each)
        with self._kernel(chain.body, threads, blocks) as expressions:
            code = TeamCode(expressions, Team.THREAD, threads, chain.body)
            code.block(self._restoring(chain.body))
            first = build.apply(Op.MUL, low.BLOCK, each)
            number = build.apply(Op.ADD, first, build.apply(Op.FLOORDIV, low.THREAD, size))
            if member is Team.BLOCK:
                return code.deal(chain, low.BLOCK, member)
            is_needed = build.apply(Op.LT, number, count)
            with expressions.code.inside(functools.partial(low.If, is_needed)):
                return code.deal(chain, number, member)

    def _restoring(self, block: ir.Block) -> ir.Block:
        used = {access.variable for access in walk.block_accesses(block)} | walk.written(block)
        return tuple(ir.Assign(ir.Access(s), home) for s, home in self.homes.items() if s in used)

    @contextmanager
    def _kernel(self, block: ir.Block, threads: int, blocks: low.Expr) -> Iterator[Expressions]:
        yield self._expressions(code := build.Code())
        body = code.statements()
        used = (*low_walk.reads(body), *low_walk.inputs(body), STATUS)
        parameters = tuple(dict.fromkeys(each for each in used if each in self.known))
        spans = (n.span for n in walk.nodes(block) if isinstance(n, ir.Assign | ir.Reduce))
        line = next((f"_line{span.line}" for span in spans if span), "")
        name = f"{self.nest.name}{line}_{len(self.kernels)}"
        aligned = frozenset(each for each in self.allocated if each in parameters)
        function = low.Function(name, parameters, body, disjoint=not self.checked, fuse=self.fuse)
        launch = (build.index(len(self.kernels)), blocks)
        is_thrifty = threads >= shapes.BLOCK_THREADS  # or one block may take all the registers
        self.kernels.append(low.Kernel(function, threads, aligned, STATUS, is_thrifty))
        self.code.add(low.Service(self.code.register(low.INDEX), LAUNCH, launch))

    @contextmanager
    def _inside(
        self, name: low.Buffer | low.Var, statement: Callable[[low.Block], low.Stmt]
    ) -> Iterator[None]:
        self.known.add(name)
        with self.code.inside(statement):
            yield
        self.known.remove(name)

    def _expressions(self, code: build.Code) -> Expressions:
        return Expressions(code, self.checked, self.nest.span, wraps=self.nest.wraps)


def _named_sizes(block: ir.Block) -> set[ir.Variable]:
    """The plan's integers that no data go into. A loop that was cut in pieces sets them in each."""
    from_data = {
        node.target.variable
        for node in walk.nodes(block)
        if isinstance(node, ir.Reduce)
        or (isinstance(node, ir.Assign) and any(walk.accesses(node.value)))
    }
    scratch = (each for each in walk.written(block) if each.role is ir.Role.SCRATCH)
    return {each for each in scratch if each.type is Scalar.I64 and not each.shape} - from_data


def _outside_threads(block: ir.Block) -> Iterator[ir.Node]:
    for node in block:
        if not (isinstance(node, ir.Loop) and node.mode is ir.Mode.THREADS):
            yield node
            for inner in walk.blocks(node):
                yield from _outside_threads(inner)


def _fits_one_block(loop: ir.Loop) -> bool:
    """Whether its launches need no memory of their own, and no block for each iteration."""
    return not any(
        isinstance(node, ir.Scope)
        or (
            isinstance(node, ir.Loop)
            and node.mode is ir.Mode.THREADS
            and ir.Mode.THREADS in shapes.modes(Chain.of(node).body)
        )
        for node in walk.nodes(loop.body)
    )


def _with_polls(kernels: Sequence[low.Kernel]) -> tuple[low.Kernel, ...]:
    """After a fault no kernel starts. Only one that can itself fail needs to look again later."""

    def can_fail(kernel: low.Kernel) -> bool:
        return any(isinstance(s, low.Fail) for s in low_walk.statements(kernel.function.body))

    def unpolled(block: low.Block) -> low.Block:
        return tuple(low_walk.map_blocks(s, unpolled) for s in block if not isinstance(s, low.Poll))

    def guarded(kernel: low.Kernel) -> low.Kernel:
        body = kernel.function.body if can_fail(kernel) else unpolled(kernel.function.body)
        if any(map(can_fail, kernels)):
            # A plain load sees what earlier launches did, and unlike a poll, it may be cached.
            body = (low.If(build.apply(Op.EQ, low.Load(STATUS, build.index(0)), 0), body),)
        return replace(kernel, function=replace(kernel.function, body=body))

    return tuple(map(guarded, kernels))
