"""Writes low IR with Python's operators and `with` blocks, for kernels that are not loop nests.

An operation runs where it is written. Python's integers take the type of the other operand, and a
scalar widens to a vector. Nothing else is converted.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import BitOp, Type, build


def _operator(op: Op, reflected: bool = False) -> Callable[[Value, Value | int], Value]:
    def method(self: Value, other: Value | int) -> Value:
        left, right = self.expr, self.script.expr(other, self.type.scalar)
        return self.script.value(build.apply(op, *((right, left) if reflected else (left, right))))

    return method


class Value:
    def __init__(self, script: Script, expr: low.Expr) -> None:
        self.script = script
        self.expr = expr
        self.type = low.type_of(expr)

    __add__, __radd__ = _operator(Op.ADD), _operator(Op.ADD, reflected=True)
    __sub__, __rsub__ = _operator(Op.SUB), _operator(Op.SUB, reflected=True)
    __mul__, __rmul__ = _operator(Op.MUL), _operator(Op.MUL, reflected=True)
    __lshift__, __rlshift__ = _operator(Op.SHL), _operator(Op.SHL, reflected=True)
    __rshift__, __floordiv__, __mod__ = _operator(Op.SHR), _operator(Op.FLOORDIV), _operator(Op.MOD)
    __and__, __or__, __xor__ = _operator(Op.AND), _operator(Op.OR), _operator(Op.XOR)
    __lt__, __le__ = _operator(Op.LT), _operator(Op.LE)
    __gt__, __ge__ = _operator(Op.GT), _operator(Op.GE)
    eq, ne = _operator(Op.EQ), _operator(Op.NE)
    min, max = _operator(Op.MIN), _operator(Op.MAX)

    def __invert__(self) -> Value:
        return self.script.value(low.Apply(Op.NOT, (self.expr,)))

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time")

    def cast(self, scalar: Scalar) -> Value:
        return self.script.value(build.cast(self.expr, scalar))

    def view(self, scalar: Scalar, lanes: int = 1) -> Value:
        return self.script.value(low.Reinterpret(self.expr, Type(scalar, lanes)))

    def bitwise(self, op: BitOp, *others: Value) -> Value:
        return self.script.value(low.Bitwise(op, (self.expr, *(each.expr for each in others))))

    def fold(self, op: Op) -> Value:
        return self.script.value(low.Fold(op, self.expr))

    def widen(self, lanes: int) -> Value:
        return self.script.value(build.widen(self.expr, lanes))

    def shuffle(self, picks: Sequence[int], second: Value | None = None) -> Value:
        sources = (self.expr,) if second is None else (self.expr, second.expr)
        return self.script.value(low.Shuffle(sources, tuple(picks)))

    def choose(self, then: Value | int, otherwise: Value | int) -> Value:
        """`then` where this is true, and `otherwise` elsewhere."""
        typed = [each.type.scalar for each in (then, otherwise) if isinstance(each, Value)]
        a, b = (self.script.expr(each, *typed[:1]) for each in (then, otherwise))
        return self.script.value(build.select(self.expr, a, b))


class Variable(Value):
    """A value that can be set again. `Script.var` of one makes a copy."""

    expr: low.Var

    def set(self, value: Value | int) -> None:
        new = build.widen(self.script.expr(value, self.type.scalar), self.type.lanes)
        self.script.code.add(low.Set(self.expr, new))


class Array:
    def __init__(self, script: Script, buffer: low.Buffer) -> None:
        self.script = script
        self.buffer = buffer

    def __getitem__(self, index: Value | int) -> Value:
        """An element, or a gather if the index is a vector."""
        return self.load(index, index.type.lanes if isinstance(index, Value) else 1)

    def __setitem__(self, index: Value | int, value: Value | int) -> None:
        self.store(index, value)

    def load(self, index: Value | int, lanes: int, mask: Value | None = None) -> Value:
        enabled = None if mask is None else mask.expr
        return self.script.value(low.Load(self.buffer, self._index(index), lanes, enabled))

    def store(self, index: Value | int, value: Value | int, mask: Value | None = None) -> None:
        stored = self.script.expr(value, self.buffer.scalar)
        enabled = None if mask is None else mask.expr
        self.script.code.add(low.Store(self.buffer, self._index(index), stored, enabled))

    def copy(self, at: Value | int, source: Array, start: Value | int, count: Value | int) -> None:
        target, origin, size = map(self._index, (at, start, count))
        self.script.code.add(low.Copy(self.buffer, target, source.buffer, origin, size))

    def address(self) -> Value:
        result = self.script.code.register(low.INDEX)
        self.script.code.add(low.Locate(result, self.buffer))
        return Value(self.script, result)

    def prefetch(self, index: Value) -> None:
        self.script.code.add(low.Prefetch(self.buffer, self._index(index)))

    def _index(self, index: Value | int) -> low.Expr:
        return build.cast(self.script.expr(index), Scalar.I64)


class Script:
    """One function. Its parameters take their slots in the frame as they are first declared."""

    def __init__(self) -> None:
        self.code = build.Code()
        self._parameters: dict[low.Buffer | low.Var, None] = {}

    def array(self, name: str, scalar: Scalar) -> Array:
        self._parameters.setdefault(buffer := low.Buffer(name, scalar))
        return Array(self, buffer)

    def arrays(self, scalar: Scalar, *names: str) -> list[Array]:
        return [self.array(name, scalar) for name in names]

    def scalar(self, name: str, scalar: Scalar = Scalar.I64) -> Value:
        self._parameters.setdefault(var := low.Var(name, Type(scalar)))
        return Value(self, var)

    def function(self, name: str) -> low.Function:
        """What has been written. No memory that it writes may be reached through two arrays."""
        body = self.code.statements()
        return low.Function(name, tuple(self._parameters), body, disjoint=True, fuse=False)

    def expr(self, value: Value | int, scalar: Scalar = Scalar.I64) -> low.Expr:
        return value.expr if isinstance(value, Value) else low.Const(value, Type(scalar))

    def value(self, expr: low.Expr) -> Value:
        return Value(self, self.code.keep(expr))

    def constant(self, number: int, scalar: Scalar = Scalar.I64, lanes: int = 1) -> Value:
        return Value(self, low.Const(number, Type(scalar, lanes)))

    def iota(self, scalar: Scalar, lanes: int) -> Value:
        return Value(self, low.Iota(Type(scalar, lanes)))

    def var(self, initial: Value | int = 0) -> Variable:
        var = Variable(self, self.code.register(low.type_of(self.expr(initial))))
        var.set(initial)
        return var

    def if_(self, condition: Value) -> AbstractContextManager[None]:
        return self.code.inside(lambda body: low.If(condition.expr, body))

    def else_(self) -> AbstractContextManager[None]:
        """Comes directly after an `if_`."""
        earlier = self.code.retract()
        assert isinstance(earlier, low.If)
        return self.code.inside(lambda body: replace(earlier, otherwise=body))

    def loop(self) -> AbstractContextManager[None]:
        return self.code.inside(low.Loop)

    def break_if(self, condition: Value) -> None:
        """Leaves the innermost `loop` or `while_`."""
        self.code.add(low.If(condition.expr, (low.Break(),)))

    @contextmanager
    def while_(self, condition: Callable[[], Value]) -> Iterator[None]:
        with self.loop():
            self.break_if(~condition())
            yield

    @contextmanager
    def for_(self, start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
        var, first, end = self.code.register(low.INDEX, "i"), self.expr(start), self.expr(stop)
        with self.code.inside(lambda body: low.For(var, first, end, step, body)):
            yield Value(self, var)

    @contextmanager
    def scratch(self, scalar: Scalar, count: Value | int) -> Iterator[Array]:
        buffer, size = low.Buffer(self.code.register(low.INDEX).name, scalar), self.expr(count)
        with self.code.inside(lambda body: low.Allocate(buffer, size, body)):
            yield Array(self, buffer)

    @contextmanager
    def parallel(self, count: Value | int, cycles: Value | int) -> Iterator[Value]:
        """Iterations on threads, which together take about so many cycles."""
        var, total = self.code.register(low.INDEX, "i"), self.expr(count)
        work = build.cast(self.expr(cycles), Scalar.F64)
        with self.code.inside(lambda body: low.Parallel(var, total, work, body)):
            yield Value(self, var)

    def service(self, name: str, *operands: Value | int) -> Value:
        result = self.code.register(low.INDEX)
        self.code.add(low.Service(result, name, tuple(map(self.expr, operands))))
        return Value(self, result)

    def poll(self) -> None:
        self.code.add(low.Poll())
