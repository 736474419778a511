"""A bit program as a loop over blocks in the low IR."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.script import Value, Variable
from polyopt.codegen.streams import blocks
from polyopt.codegen.streams.blocks import FULL, WORD
from polyopt.codegen.streams.carries import Carries
from polyopt.codegen.streams.kernels import KernelScript, Routine
from polyopt.runtime.pipeline.plan import Rate
from polyopt.streams.bits import ir
from polyopt.streams.bits.ir import Bits
from polyopt.streams.bits.schedule import Schedule, Scope
from polyopt.streams.graph import Kernel, Stream

_LOGIC = {"&": Op.AND, "|": Op.OR, "^": Op.XOR}
_TALLEST_EXPRESSION = 8  # the low IR is walked by recursion

_Words = tuple[Stream, int, int]  # a block's worth of one stream, so many words ahead


def lower_program(kernel: Kernel, program: ir.Program, machine: Machine, bits: int) -> Routine:
    return _Lowering(kernel, program, machine, bits).routine()


class _Lowering:
    def __init__(self, kernel: Kernel, program: ir.Program, machine: Machine, bits: int) -> None:
        self._kernel = kernel
        self._block_bits = bits
        self._lanes = bits // WORD
        self._type = low.Type(Scalar.U64, self._lanes)
        self._schedule = Schedule(program)
        self._script = script = KernelScript(kernel.inputs, kernel.outputs)
        self._carries = Carries(script, machine, bits, self._schedule.top.carries)
        self._windows = dict(
            zip(kernel.inputs + kernel.outputs, script.inputs + script.outputs, strict=True)
        )
        self._destinations: dict[Bits, list[tuple[Stream, int]]] = {}
        for stream, group in zip(kernel.outputs, program.outputs, strict=True):
            for at, each in enumerate(group):
                self._destinations.setdefault(each, []).append((stream, at))
        self._ahead = dict.fromkeys(kernel.inputs, 0)  # in blocks
        self._starts: dict[Stream, low.Expr] = {}  # of the current block of each set
        self._values: dict[Bits, low.Expr] = {}
        self._heights: dict[Bits, int] = {}
        self._loaded: dict[Bits | _Words, low.Expr] = {}  # by the current scope
        self._results: dict[tuple[Bits, int], Value] = {}
        self._resumed: list[Variable] | None = None  # of loops within the current monotone ones

    def routine(self) -> Routine:
        script, bits = self._script, self._block_bits
        count = script.inputs[0].count
        with self._carries.call(), script.for_(0, blocks.firings(count, bits)) as block:
            for stream in self._windows:
                self._starts[stream] = (block * (stream.count * self._lanes)).expr
            self._scope(self._schedule.top)
            for leaf in list(self._destinations):
                self._deliver(leaf)
        self._clear_tail(count)
        inputs = [Rate(bits, self._ahead[each] * bits) for each in self._kernel.inputs]
        return script.routine(inputs, [Rate(bits)] * len(script.outputs), self._carries.words)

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
                script.poll()  # the turns of such a nest multiply, so one block may take long
            self._scope(body)
            following = [script.var(self._value(each)) for each in node.results]
            changes = blocks.zeros(script, self._lanes)
            for variable, value in zip(variables, following, strict=True):
                changes |= variable ^ value
                variable.set(value)
            script.break_if(~blocks.any_mark(changes))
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
                found = self._load(node.stream, node.index, ahead // lanes)
            found = self._loaded[key] = self._keep(found)
        return found

    def _load(self, stream: Stream, member: int, blocks_on: int) -> low.Expr:
        self._ahead[stream] = max(self._ahead[stream], blocks_on)
        index = self._index(stream, blocks_on * stream.count + member)
        return low.Load(self._windows[stream].data.buffer, index, self._lanes)

    def _deliver(self, output: Bits) -> None:
        for stream, at in self._destinations.pop(output):
            buffer = self._windows[stream].data.buffer
            self._script.code.add(low.Store(buffer, self._index(stream, at), self._expr(output)))

    def _clear_tail(self, count: Value) -> None:
        """Makes the outputs zero past the end of a partial block."""
        script, lanes = self._script, self._lanes
        rest = count % self._block_bits
        with script.if_(rest.ne(0)):
            valid = (rest - script.iota(Scalar.I64, lanes) * WORD).max(0).cast(Scalar.U64)
            mask = ~(FULL << valid)
            for stream in self._kernel.outputs:
                data = self._windows[stream].data
                start = count // self._block_bits * (stream.count * lanes)
                with script.for_(start, start + stream.count * lanes, lanes) as at:
                    data[at] = data.load(at, lanes) & mask

    def _index(self, stream: Stream, member: int) -> low.Expr:
        return low.Apply(Op.ADD, (self._starts[stream], low.Const(member * self._lanes, low.INDEX)))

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
