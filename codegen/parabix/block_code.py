"""The code for one block of a bit program, however the machine holds a block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.parabix.carries import Carries
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.bits.schedule import Schedule, Scope
from polyopt.dataflow.graph import Stream

_LOGIC = {"&": Op.AND, "|": Op.OR, "^": Op.XOR}
_TALLEST_EXPRESSION = 8  # the low IR is walked by recursion

_Words = tuple[Stream, int, int]  # a block's worth of one stream, so many words ahead


class Ports(Protocol):
    """Where the current block of each stream lies."""

    def load(self, stream: Stream, member: int, ahead: int) -> low.Expr:
        """The value that lies so many values further on."""

    def store(self, stream: Stream, member: int, marks: low.Expr) -> None: ...


class BlockCode:
    def __init__(
        self,
        program: ir.Program,
        outputs: Sequence[Stream],
        schedule: Schedule,
        carries: Carries,
        ports: Ports,
    ) -> None:
        self._schedule, self._carries, self._ports = schedule, carries, ports
        self._script, self._lanes = carries.script, carries.lanes
        self._type = low.Type(Scalar.U64, self._lanes)
        self._destinations: dict[Bits, list[tuple[Stream, int]]] = {}
        for stream, group in zip(outputs, program.outputs, strict=True):
            for at, each in enumerate(group):
                self._destinations.setdefault(each, []).append((stream, at))
        self._values: dict[Bits, low.Expr] = {}
        self._heights: dict[Bits, int] = {}
        self._loaded: dict[Bits | _Words, low.Expr] = {}  # by the current scope
        self._results: dict[tuple[Bits, int], Value] = {}
        self._resumed: list[Variable] | None = None  # of loops within the current monotone ones

    def write(self) -> None:
        """Once, within the loop over blocks."""
        self._scope(self._schedule.top)
        for leaf in list(self._destinations):
            self._deliver(leaf)

    def _scope(self, scope: Scope) -> None:
        for each in scope.steps:
            node = each.node
            if isinstance(node, ir.Logic):
                operands = self._expr(node.left), self._expr(node.right)
                self._logic(each, low.Apply(_LOGIC[node.op], operands), node.left, node.right)
            elif isinstance(node, ir.Not):
                self._not(each, node.operand)
            elif isinstance(node, ir.If):
                self._if(each, node)
            elif isinstance(node, ir.While):
                self._while(each, node)
            else:
                self._values[each] = self._compute(node).expr
            if each in self._destinations:
                self._deliver(each)

    def _logic(self, step: Bits, expr: low.Expr, *operands: Bits) -> None:
        height = 1 + max(self._heights.pop(each, 0) for each in operands)
        if step in self._schedule.passing and height < _TALLEST_EXPRESSION:
            self._values[step], self._heights[step] = expr, height
        else:
            self._values[step] = self._keep(expr)

    def _not(self, step: Bits, operand: Bits) -> None:
        """A negation is free as a part of other logic, so each scope that needs one makes it."""
        if step in self._schedule.passing:
            self._logic(step, low.Apply(Op.NOT, (self._expr(operand),)), operand)
        elif operand in self._values:
            self._values[operand] = self._keep(self._values[operand])

    def _compute(self, node: ir.Node) -> Value:
        carries, value = self._carries, self._value
        match node:
            case ir.Advance(marks, distance):
                return carries.advance(value(marks), distance)
            case ir.IndexedAdvance(marks, index, distance):
                return carries.indexed_advance(value(marks), value(index), distance)
            case ir.MatchStar(marks, run):
                return carries.match_star(value(marks), value(run))
            case ir.ScanThru(marks, run):
                return carries.scan_thru(value(marks), value(run))
            case ir.Result(of, index):
                return self._results[of, index]
        assert isinstance(node, ir.Read)
        return Value(self._script, self._read(node))

    def _if(self, owner: Bits, node: ir.If) -> None:
        script, body = self._script, self._schedule.bodies[owner]
        condition = self._value(node.condition)
        self._values[node.variable] = condition.expr
        results = {at: script.var(blocks.zeros(script, self._lanes)) for at in body.results}
        outer, self._loaded = self._loaded, {}
        with self._carries.skippable(condition, body.carries > 0):
            self._scope(body)
            for at, result in results.items():
                result.set(self._value(node.results[at]))
                self._results[owner, at] = result
        self._loaded = outer

    def _while(self, owner: Bits, node: ir.While) -> None:
        """A loop within monotone loops resumes from its last values, so that their turns add up."""
        script, enclosing = self._script, self._resumed
        variables = [Variable(script, script.code.register(self._type)) for _ in node.variables]
        for at, variable in enumerate(variables):
            initial = self._value(node.initial[at])
            variable.set(initial if enclosing is None else variable | initial)
            self._values[node.variables[at]] = variable.expr
            self._results[owner, at] = variable
        resumed = [] if enclosing is None else enclosing
        self._resumed = resumed if node.monotone else None
        outer, self._loaded = self._loaded, {}
        with script.code.block() as loop, self._carries.repeated():
            body = self._schedule.bodies[owner]
            if enclosing is None and sum(each.repeats for each in body.outwards()) > 1:
                self._carries.poll()  # the turns of such a nest multiply, so it may take long
            self._scope(body)
            following = [script.var(self._value(each)) for each in node.results]
            changes = blocks.zeros(script, self._lanes)
            for variable, value in zip(variables, following, strict=True):
                changes |= variable ^ value
                variable.set(value)
            script.break_if(~self._carries.any_mark(changes))
        self._resumed, self._loaded = enclosing, outer
        if enclosing is None:
            for inner in resumed:
                inner.set(0)
        else:
            enclosing += variables
        script.code.add(*loop)

    def _read(self, node: ir.Read) -> low.Expr:
        words, bits = divmod(node.ahead, WORD)
        first = self._words(node, words)
        if not bits:
            return first
        operands = self._words(node, words + 1), first, low.Const(WORD - bits, self._type)
        return self._keep(low.Bitwise(low.BitOp.FUNNEL, operands))

    def _words(self, node: ir.Read, ahead: int) -> low.Expr:
        if (found := self._loaded.get(key := (node.stream, node.index, ahead))) is None:
            lanes, rest = self._lanes, ahead % self._lanes
            if rest:
                pair = self._words(node, ahead - rest), self._words(node, ahead - rest + lanes)
                found = low.Shuffle(pair, tuple(range(rest, rest + lanes)))
            else:
                found = self._ports.load(node.stream, node.index, ahead // lanes)
            found = self._loaded[key] = self._keep(found)
        return found

    def _deliver(self, output: Bits) -> None:
        for stream, at in self._destinations.pop(output):
            self._ports.store(stream, at, self._expr(output))

    def _expr(self, stream: Bits) -> low.Expr:
        if (known := self._values.get(stream)) is not None:
            return known
        if isinstance(node := stream.node, ir.Constant):
            return low.Const(FULL * node.value, self._type)
        # Each scope loads for itself, which is cheaper than to keep a value for it on the stack.
        if stream not in self._loaded:
            if isinstance(node, ir.Not):
                self._loaded[stream] = self._keep(low.Apply(Op.NOT, (self._expr(node.operand),)))
            else:
                assert isinstance(node, ir.Read)
                self._loaded[stream] = self._read(node)
        return self._loaded[stream]

    def _value(self, stream: Bits) -> Value:
        return Value(self._script, self._keep(self._expr(stream)))

    def _keep(self, expr: low.Expr) -> low.Expr:
        if isinstance(expr, low.Var | low.Const):
            return expr
        self._script.code.add(low.Set(var := self._script.code.register(self._type), expr))
        return var
