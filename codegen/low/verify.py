"""Checks the types and scopes of the low IR, so that a faulty lowering never reaches an emitter."""

from __future__ import annotations

import functools
from string import Formatter
from typing import assert_never

from polyopt.base.errors import InternalError
from polyopt.base.operators import LIBRARY_CALLS, Op, identity
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.low import INDEX, Type, printer

_BOOL = Type(Scalar.BOOL)
_WORK = Type(Scalar.F64)

_BIT_OPERANDS = {low.BitOp.FUNNEL: 3, low.BitOp.LOOKUP: 3, low.BitOp.COMPRESS: 2}
_ROUNDINGS = {Op.FLOOR, Op.CEIL, Op.TRUNC, Op.RINT, Op.POWER_OF_TWO}
_UNARY = {Op.NEG, Op.ABS, Op.NOT, Op.SQRT, *_ROUNDINGS, *LIBRARY_CALLS} - {Op.ATAN2, Op.HYPOT}
_ANY = {Op.MIN, Op.MAX, Op.LT, Op.LE, Op.GT, Op.GE, Op.EQ, Op.NE}
_NUMERIC = {Op.ADD, Op.SUB, Op.MUL, Op.FLOORDIV, Op.MOD, Op.POW, Op.NEG, Op.ABS, Op.REM}
_BITWISE = {Op.AND, Op.OR, Op.XOR, Op.NOT}
_ATOMIC = {Op.ADD, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR}
_INTEGRAL = {Op.TRUNCDIV, Op.SHL, Op.SHR, Op.ADD_OVERFLOWS, Op.SUB_OVERFLOWS, Op.MUL_OVERFLOWS}


@functools.cache
def arity(op: Op) -> int:
    return 1 if op in _UNARY else 2


@functools.cache
def applies(op: Op, scalar: Scalar) -> bool:
    if op is Op.POSITION:  # lowering spells it out
        return False
    if op in _ANY:
        return True
    if op in _NUMERIC:
        return scalar is not Scalar.BOOL
    if op in _BITWISE:
        return not scalar.is_float
    return scalar.is_integer if op in _INTEGRAL else scalar.is_float


def verify(code: low.Function | low.Kernel) -> None:
    """Raises `InternalError` at the first statement that breaks a rule of the low IR."""
    function, kernel = (code.function, code) if isinstance(code, low.Kernel) else (code, None)
    try:
        _Checker(kernel).function(function)
    except _Broken as broken:
        place = f"\n    {printer.heading(broken.statement)}" if broken.statement else ""
        raise InternalError(f"invalid low IR in {function.name}: {broken}{place}") from None


class _Broken(Exception):
    statement: low.Stmt | None = None


def _require(condition: bool, complaint: str, *details: object) -> None:
    if not condition:
        raise _Broken(complaint.format(*details) if details else complaint)


class _Checker:
    def __init__(self, kernel: low.Kernel | None) -> None:
        self._kernel = kernel
        self._registers: dict[str, Type] = {}
        self._buffers: dict[str, low.Buffer] = {}
        self._types: dict[int, Type] = {}  # of the current statement's shared subexpressions
        self._labels: tuple[str, ...] = ()  # of the loops that may be left

    def function(self, function: low.Function) -> None:
        for parameter in function.parameters:
            if isinstance(parameter, low.Buffer):
                self._enter(parameter)
            else:
                _require(parameter.name not in self._registers, f"{parameter.name} is given twice")
                _require(self._type(parameter).lanes == 1, f"{parameter.name} is a vector")
        if self._kernel:
            threads = self._kernel.threads
            _require(0 < threads <= 1024 and not threads % low.WARP, "a block of {}", threads)
        self._block(function.body)

    def _enclosed(self, block: low.Block, labels: tuple[str, ...] = ()) -> None:
        outer, self._labels = self._labels, labels
        self._block(block)
        self._labels = outer

    def _block(self, block: low.Block) -> None:
        for statement in block:
            self._types = {}
            try:
                self._placement(statement)
                self._statement(statement)
            except _Broken as broken:
                broken.statement = broken.statement or statement
                raise

    def _placement(self, statement: low.Stmt) -> None:
        """Some statements are only for a GPU, and some are not for one."""
        if self._kernel is None:
            shares = isinstance(statement, low.Allocate) and statement.shared
            _require(not (shares or isinstance(statement, low.Teamwork)), "this needs a GPU")
            return
        hosted = low.Parallel | low.Wavefront | low.Copy | low.Locate | low.Service
        _require(not isinstance(statement, hosted | low.Reallocate), "a GPU cannot do this")
        if isinstance(statement, low.Allocate):
            _require(isinstance(statement.count, low.Const), "the size is not a constant")
        if isinstance(statement, low.Fail | low.Poll):
            _require(self._kernel.status in self._buffers.values(), "there is no status buffer")

    def _statement(self, statement: low.Stmt) -> None:
        match statement:
            case low.Set(var, value):
                self._expect(self._type(var), value)
            case low.Store(buffer, index, value, mask):
                lanes = self._type(value).lanes
                self._expect(Type(buffer.scalar, lanes), value)
                self._access(buffer, index, lanes, mask)
            case low.Prefetch(buffer, index):
                self._access(buffer, index, 1, None)
            case low.If(condition, then, otherwise):
                self._expect(_BOOL, condition)
                self._block(then)
                self._block(otherwise)
            case low.For(var, start, stop, step, body):
                self._expect(INDEX, var, start, stop)
                _require(0 < abs(step) < 1 << 63, f"a step of {step}")
                self._block(body)
            case low.Parallel(var, count, work, body):
                self._expect(INDEX, var, count)
                self._expect(_WORK, work)
                self._enclosed(body)
            case low.Wavefront(variables, counts, _, work, body):
                self._expect(INDEX, *variables, *counts)
                self._expect(_WORK, work)
                _require(variables[0] != variables[1], "both axes have one variable")
                self._enclosed(body)
            case low.Allocate(buffer, count, body):
                self._expect(INDEX, count)
                self._enter(buffer)
                self._block(body)
                del self._buffers[buffer.name]
            case low.Fail(fault, values):
                self._expect(INDEX, *values)
                _require(len(values) <= low.MAX_REPORTED, "too many values are reported")
                _require(_values_shown(fault.message) <= len(values), "too few values are reported")
            case low.Loop(body, label):
                self._enclosed(body, (*self._labels, label))
            case low.Break(label):
                _require(label in self._labels, "there is no loop to leave")
            case low.Copy(target, target_index, source, source_index, count):
                self._access(target, target_index, 1, None)
                self._access(source, source_index, 1, None)
                self._expect(INDEX, count)
                _require(target.scalar is source.scalar, "the buffers differ in type")
            case low.Reallocate(buffer, count, kept):
                self._access(buffer, count, 1, None)
                self._expect(INDEX, kept)
            case low.Surrender(buffer, owner):
                self._access(buffer, low.Const(0, INDEX), 1, None)
                self._access(owner, low.Const(0, INDEX), 1, None)
            case low.Locate(result, buffer):
                self._access(buffer, result, 1, None)
            case low.Service(result, _, operands):
                for each in (result, *operands):
                    self._expect(INDEX, each)
            case low.Poll() | low.Barrier():
                pass
            case low.Exchange(result, value, lane):
                _require(self._type(result).lanes == 1, "a vector is exchanged")
                self._expect(result.type, value)
                self._expect(INDEX, lane)
            case low.Ballot(result, condition):
                self._expect(Type(Scalar.U32), result)
                self._expect(_BOOL, condition)
            case low.Atomic(result, op, buffer, index, value):
                self._access(buffer, index, 1, None)
                self._expect(Type(buffer.scalar), result, value)
                is_word = buffer.scalar.is_integer and buffer.scalar.size >= 4
                _require(is_word and op in _ATOMIC, "there is no such atomic update")
            case _:
                assert_never(statement)

    def _enter(self, buffer: low.Buffer) -> None:
        _require(buffer.name not in self._buffers, f"the buffer {buffer.name} is already in scope")
        self._buffers[buffer.name] = buffer

    def _access(
        self, buffer: low.Buffer, index: low.Expr, lanes: int, mask: low.Expr | None
    ) -> None:
        in_scope = self._buffers.get(buffer.name) == buffer
        _require(in_scope, "no {0.scalar.value} buffer {0.name} is in scope", buffer)
        if self._kernel:
            _require(mask is None and self._type(index) == INDEX, "a GPU has no masks or gathers")
        if self._type(index) != INDEX:
            self._expect(Type(Scalar.I64, lanes), index)
        if mask is not None:
            self._expect(Type(Scalar.BOOL, lanes), mask)

    def _expect(self, wanted: Type, *exprs: low.Expr) -> None:
        for expr in exprs:
            if (found := self._type(expr)) is not wanted and found != wanted:
                kinds = f"{printer.type_text(found)}, not {printer.type_text(wanted)}"
                raise _Broken(f"{printer.expression_text(expr)} is {kinds}")

    def _type(self, expr: low.Expr) -> Type:
        if id(expr) not in self._types:
            self._types[id(expr)] = kind = self._infer(expr)
            _require(kind.lanes > 0, "a vector has no lanes")
        return self._types[id(expr)]

    def _infer(self, expr: low.Expr) -> Type:
        match expr:
            case low.Var(name, kind):
                known = self._registers.setdefault(name, kind)
                _require(known is kind or known == kind, "{} has two types", name)
                return kind
            case low.Const(value, kind):
                _require(_fits(value, kind.scalar), "{} is no {.value}", value, kind.scalar)
                return kind
            case low.Apply(op, operands):
                _require(len(operands) == arity(op), "{!r} has {} operands", op, len(operands))
                kind = self._type(operands[0])
                self._expect(kind, *operands[1:])
                _require(
                    applies(op, kind.scalar), "{!r} does not apply to {.value}", op, kind.scalar
                )
                result = op.result(kind.scalar)
                return kind if result is kind.scalar else Type(result, kind.lanes)
            case low.Cast(value, scalar):
                return Type(scalar, self._type(value).lanes)
            case low.Select(condition, then, otherwise):
                kind = self._type(then)
                self._expect(kind, otherwise)
                if self._type(condition) != _BOOL:
                    self._expect(Type(Scalar.BOOL, kind.lanes), condition)
                return kind
            case low.Load(buffer, index, lanes, mask):
                self._access(buffer, index, lanes, mask)
                return Type(buffer.scalar, lanes)
            case low.Broadcast(value, lanes):
                kind = self._type(value)
                _require(kind.lanes == 1, "a vector is broadcast")
                return Type(kind.scalar, lanes)
            case low.Iota(kind):
                _require(kind.lanes - 1 <= kind.scalar.highest, "the lanes cannot be numbered")
                return kind
            case low.Shuffle(sources, picks):
                kind = self._type(sources[0])
                self._expect(kind, *sources[1:])
                available = range(kind.lanes * len(sources))
                _require(all(map(available.__contains__, picks)), "a shuffle picks no lane")
                return Type(kind.scalar, len(picks))
            case low.Fold(op, value):
                scalar = self._type(value).scalar
                foldable = applies(op, scalar) and identity(op, scalar) is not None
                _require(foldable, f"{op!r} does not fold {scalar.value}")
                return Type(scalar)
            case low.Reinterpret(value, kind):
                _require(_bits(self._type(value)) == _bits(kind), "the types differ in size")
                return kind
            case low.Bitwise(low.BitOp.COMPRESS, (value, flags)):
                kind = self._type(value)
                _require(kind.lanes > 1, "compress needs a vector")
                self._expect(Type(Scalar.BOOL, kind.lanes), flags)
                return kind
            case low.Bitwise(bit_op, operands):
                kind = self._type(operands[0])
                masked = bit_op in (low.BitOp.EXTRACT, low.BitOp.DEPOSIT)
                wanted = _BIT_OPERANDS.get(bit_op, 1 + masked)
                _require(len(operands) == wanted, "{.value} has the wrong operands", bit_op)
                _require(kind.scalar.is_integer, "{.value} needs integers", bit_op)
                if bit_op is low.BitOp.LOOKUP:
                    _require(kind.lanes in (2, 4, 8, 16, 32, 64, 128), "a table of an odd size")
                    self._expect(Type(Scalar.U8, kind.lanes), *operands)
                if bit_op is low.BitOp.TRANSPOSE:
                    self._expect(Type(Scalar.U64, kind.lanes), *operands)
                self._expect(Type(Scalar.U64) if masked else kind, *operands)
                return kind
        assert_never(expr)


@functools.lru_cache(4096)
def _fits(value: Number, scalar: Scalar) -> bool:
    return scalar.is_float or (scalar.lowest <= value <= scalar.highest and not value % 1)


def _bits(kind: Type) -> int:
    return kind.lanes * (1 if kind.scalar is Scalar.BOOL else 8 * kind.scalar.size)


def _values_shown(template: str) -> int:
    """How many values a message needs."""
    fields = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    return max([fields.count(""), *(int(name) + 1 for name in fields if name.isdecimal())])
