"""The expressions of the prepared low IR in C, and the accesses to its buffers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from polyopt.base.errors import InternalError
from polyopt.base.operators import COMPARISONS, PREDICATES, Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.c import algebra, scalars, syntax
from polyopt.codegen.c.algebra import RING, Magnitudes, Sum, known
from polyopt.codegen.c.library import Library, suffix
from polyopt.codegen.c.names import Names
from polyopt.codegen.c.prepare import without_temporaries
from polyopt.codegen.c.syntax import Text, binary, conditional, unary
from polyopt.codegen.c.vectors import Place, Vectors, is_native
from polyopt.codegen.low import INDEX, Type, build, formulas, walk

_ZERO = Text("0", is_int=True)
_MIRRORED = {Op.GE: "<=", Op.GT: "<", Op.EQ: "=="}


class MaskSizes:
    """Each mask has lanes as wide as what it compares, so that it is seldom converted."""

    def __init__(self, body: low.Block) -> None:
        self._registers: dict[low.Var, int] = {}
        for each in walk.statements(body):
            if isinstance(each, low.Set) and each.var.type.scalar is Scalar.BOOL:
                self._registers[each.var] = max(self.of(each.var), self.of(each.value))

    def of(self, mask: low.Expr) -> int:
        match mask:
            case low.Var():
                return self._registers.get(mask, 1)
            case low.Apply(op, operands) if op in PREDICATES:
                return low.type_of(operands[0]).scalar.size
            case low.Apply() | low.Select() | low.Shuffle():
                vectors = (each for each in walk.operands(mask) if build.lanes_of(each) > 1)
                return max(map(self.of, vectors), default=1)
        return 1


@dataclass(frozen=True)
class Expressions:
    library: Library
    names: Names
    magnitudes: Magnitudes
    masks: MaskSizes
    fuse: bool = False

    def type(self, var: low.Var) -> str:
        return self.library.type(self._held(var))

    def value(self, expr: low.Expr) -> Text:
        kind = low.type_of(expr)
        if kind.lanes == 1:
            return self._scalar(expr)
        if kind.scalar is Scalar.BOOL:
            return self._mask(expr, self.masks.of(expr))
        return self._vector(expr, Vectors(self.library, kind))

    def value_for(self, var: low.Var, expr: low.Expr) -> Text:
        if var.type.lanes > 1 and var.type.scalar is Scalar.BOOL:
            return self._mask(expr, self.masks.of(var))
        return self.value(expr)

    def assignment(self, var: low.Var, value: Text) -> str:
        """The first one declares it."""
        if var in self.names:
            return syntax.assignment(self.names[var], value)
        return f"{self.type(var)} {self.names.declare(var)} = {value};"

    def index(self, expr: low.Expr) -> Text:
        """An int64 whose sums and products are known not to overflow."""
        if isinstance(expr, low.Apply) and expr.op in RING:
            a, b = self.index(expr.operands[0]), _ZERO
            if expr.op is not Op.NEG:
                b = self.index(expr.operands[1])
            return scalars.plainly(expr.op, scalars.widened(a) if b.is_int else a, b)
        return self._scalar(expr)

    def element(self, buffer: low.Buffer, index: low.Expr) -> Text:
        return Text(f"{self.names[buffer]}[{self.index(index)}]")

    def store(self, store: low.Store) -> str:
        kind = low.type_of(store.value)
        if kind.lanes == 1:
            target = self.element(store.buffer, store.index)
            guard = "" if store.mask is None else f"if ({self.value(store.mask)}) "
            return guard + syntax.assignment(target.text, self.value(store.value))
        stored = syntax.stored(kind.scalar)
        value = self.value(build.cast(store.value, stored))
        mask = None if store.mask is None else self._mask(store.mask, stored.size)
        vectors = Vectors(self.library, Type(stored, kind.lanes))
        return f"{vectors.store(self._place(store.buffer, store.index), value, mask)};"

    def _held(self, expr: low.Expr) -> Type:
        kind = low.type_of(expr)
        if kind.lanes > 1 and kind.scalar is Scalar.BOOL:
            return Type(syntax.integer(self.masks.of(expr), signed=True), kind.lanes)
        return kind

    def _scalar(self, expr: low.Expr) -> Text:
        match expr:
            case low.Const(value, kind):
                return syntax.literal(value, kind.scalar)
            case low.Var():
                return Text(self.names[expr])
            case low.Apply(expansion=low.Expansion() as expansion):
                return self._expanded(expr, expansion)
            case low.Reinterpret(value, kind):
                return scalars.reinterpret(
                    self.library, self._scalar(value), low.type_of(value), kind
                )
            case low.Apply() if factors := self._multiply_add(expr):
                return scalars.multiply_add(self.library, low.type_of(expr).scalar, factors)
            case low.Apply(op) if op in RING and self.magnitudes.fits(expr):
                return self.index(expr)
            case low.Apply(Op.GE | Op.EQ as op, (value, low.Const(0))) if self._is_sum(value):
                return self._balanced(op, Sum.of(value))
            case low.Apply(op, operands):
                texts = [self._scalar(operand) for operand in operands]
                scalar, last = low.type_of(operands[0]).scalar, known(operands[-1])
                return scalars.apply(self.library, op, scalar, texts[0], texts[-1], last)
            case low.Cast(value, scalar):
                source = low.type_of(value).scalar
                return scalars.convert(self.library, self._scalar(value), source, scalar)
            case low.Select(condition, then, otherwise):
                return conditional(*map(self._scalar, (condition, then, otherwise)))
            case low.Load(buffer, index, _, mask):
                loaded = self._truth(self.element(buffer, index), expr)
                return loaded if mask is None else conditional(self._scalar(mask), loaded, _ZERO)
            case low.Shuffle((source,), (lane,)):
                return self._truth(
                    Text(f"{self.value(source).within(syntax.PRIMARY)}[{lane}]"), expr
                )
            case low.Fold(op, source):
                vectors = Vectors(self.library, self._held(source))
                return self._truth(vectors.fold(op, self.value(source)), expr)
        raise InternalError(f"{expr} was not prepared for C")

    def _expanded(self, expr: low.Apply, expansion: low.Expansion) -> Text:
        """Whether there is a fused multiply-add is not known until the C is compiled."""
        kind = low.type_of(expr)
        formula = formulas.formula(expr.op, expansion, kind, has_fma=False)
        name = f"{formula.name}_{suffix(kind)}"
        if name not in self.library.functions:
            result = low.Var("result", kind)
            body = without_temporaries((*formula.body, low.Set(result, formula.result)))
            inner = Expressions(self.library, Names(), Magnitudes((), (), 0), MaskSizes(body), True)
            spelled = inner.type(result)
            declared = ", ".join(f"{spelled} {inner.names.declare(p)}" for p in formula.parameters)
            lines = list(inner._working(body[:-1]))
            lines.append(f"return {inner.value(algebra.simplify(walk.own(body[-1])[0]))};")
            self.library.define(formula.name, kind, spelled, declared, *lines)
        return syntax.call(name, *map(self.value, expr.operands[: len(formula.parameters)]))

    def _working(self, block: low.Block) -> Iterator[str]:
        for statement in block:
            match walk.map_own(statement, algebra.simplify):
                case low.Set(var, value):
                    yield self.assignment(var, self.value_for(var, value))
                case low.If(condition, body):
                    yield f"if ({self.value(condition)}) {{"
                    yield from syntax.indented(self._working(body))
                    yield "}"

    def _multiply_add(self, expr: low.Apply) -> list[Text] | None:
        """`a`, `b` and `c`, if the expression is an `a * b + c` that should round once."""
        if not (self.fuse and expr.fused and expr.op is Op.ADD):
            return None
        total, term = expr.operands
        is_negated = False
        while isinstance(term, low.Apply) and term.op is Op.NEG:
            term, is_negated = term.operands[0], not is_negated
        match term:
            case low.Apply(Op.MUL, (a, b), True) if low.type_of(a).scalar.is_float:
                first = low.Apply(Op.NEG, (a,)) if is_negated else a
                return [self.value(each) for each in (first, b, total)]
        return None

    def _truth(self, text: Text, expr: low.Expr) -> Text:
        return binary(text, "!=", _ZERO) if low.type_of(expr).scalar is Scalar.BOOL else text

    def _is_sum(self, expr: low.Expr) -> bool:
        return isinstance(expr, low.Apply) and expr.op in RING and self.magnitudes.fits(expr)

    def _balanced(self, op: Op, total: Sum) -> Text:
        """`i - j - 1 >= 0` as `i > j`."""
        left = {term: factor for term, factor in total.terms.items() if factor > 0}
        right = {term: -factor for term, factor in total.terms.items() if factor < 0}
        constant = total.constant
        if op is Op.GE and constant == -1:
            op, constant = Op.GT, 0
        if left:
            first, symbol, second = Sum(left), op.value, Sum(right, -constant)
        else:
            first, symbol, second = Sum(right), _MIRRORED[op], Sum({}, constant)
        return binary(self.index(first.expression()), symbol, self.index(second.expression()))

    def _vector(self, expr: low.Expr, vectors: Vectors) -> Text:
        match expr:
            case low.Var():
                return Text(self.names[expr])
            case low.Broadcast(value):
                return vectors.splat(self._scalar(value))
            case low.Iota():
                return vectors.iota()
            case low.Apply(expansion=low.Expansion() as expansion):
                return self._expanded(expr, expansion)
            case low.Reinterpret(value):
                return syntax.cast(vectors.name, self.value(value))
            case low.Apply() if factors := self._multiply_add(expr):
                return vectors.multiply_add(factors)
            case low.Apply():
                return self._apply(expr)
            case low.Cast(value, scalar) if low.type_of(value).scalar is Scalar.BOOL:
                ones = Vectors(
                    self.library, Type(syntax.integer(scalar.size, True), vectors.kind.lanes)
                )
                return ones.convert(unary("-", self._mask(value, scalar.size)), scalar)
            case low.Cast(value, scalar):
                return Vectors(self.library, low.type_of(value)).convert(self.value(value), scalar)
            case low.Select(condition, then, otherwise):
                return self._select(vectors, condition, self.value(then), self.value(otherwise))
            case low.Load():
                return self._load(expr)
            case low.Shuffle(sources, picks):
                texts = [self.value(source) for source in sources]
                return vectors.shuffle(texts, build.lanes_of(sources[0]), picks)
        raise InternalError(f"{expr} was not prepared for C")

    def _apply(self, expr: low.Apply) -> Text:
        op, operands = expr.op, expr.operands
        kind = low.type_of(operands[0])
        last = known(operands[-1]) if len(operands) == 2 else None
        # C's operators spread a scalar across the lanes, if its type is that of the elements.
        spreads = len(operands) == 2 and is_native(op, kind.scalar)
        texts = []
        for at, operand in enumerate(operands):
            if at and scalars.by_constant(op, kind.scalar, last):
                texts.append(_ZERO)
            elif spreads and isinstance(operand, low.Broadcast) and _is_typed(operand.value):
                texts.append(self._scalar(operand.value))
                spreads = False
            else:
                texts.append(self.value(operand))
        return Vectors(self.library, kind).apply(op, texts[0], texts[-1], last)

    def _select(self, vectors: Vectors, condition: low.Expr, then: Text, otherwise: Text) -> Text:
        if build.lanes_of(condition) == 1:
            return conditional(self._scalar(condition), then, otherwise)
        return vectors.select(self._mask(condition, vectors.kind.scalar.size), then, otherwise)

    def _load(self, load: low.Load) -> Text:
        stored = syntax.stored(load.buffer.scalar)
        mask = None if load.mask is None else self._mask(load.mask, stored.size)
        vectors = Vectors(self.library, Type(stored, load.lanes))
        return vectors.load(self._place(load.buffer, load.index), mask)

    def _place(self, buffer: low.Buffer, index: low.Expr) -> Place:
        data, kind = Text(self.names[buffer]), low.type_of(index)
        if kind == INDEX:
            return Place.adjacent(unary("&", self.element(buffer, index)))
        if spacing := algebra.strided(index):
            return Place.strided(data, *map(self.index, spacing))
        return Place.scattered(data, self.value(index), self.library.type(kind))

    def _mask(self, expr: low.Expr, size: int) -> Text:
        """A vector of bools, in lanes of this many bytes."""
        scalar, lanes = syntax.integer(size, signed=True), build.lanes_of(expr)
        if lanes == 1:
            return unary("-", self._scalar(expr))
        vectors = Vectors(self.library, Type(scalar, lanes))
        match expr:
            case low.Broadcast(value):
                return vectors.splat(self._mask(value, size))
            case _ if self.masks.of(expr) != size:
                return Vectors(self.library, self._held(expr)).convert(self.value(expr), scalar)
            case low.Var():
                return Text(self.names[expr])
            case low.Apply(op) if op in PREDICATES:
                # Comparing bytes gives plain chars, whose sign depends on the platform.
                is_char = size == 1 and op in COMPARISONS
                return (
                    syntax.cast(vectors.name, self._apply(expr)) if is_char else self._apply(expr)
                )
            case low.Apply(op, operands):
                texts = [self._mask(operand, size) for operand in operands]
                return scalars.plainly(op, texts[0], texts[-1])
            case low.Select(condition, then, otherwise):
                sides = (self._mask(side, size) for side in (then, otherwise))
                return self._select(
                    vectors, condition, *(syntax.cast(vectors.name, s) for s in sides)
                )
            case low.Load():
                return syntax.cast(vectors.name, binary(self._load(expr), "!=", _ZERO))
            case low.Shuffle(sources, picks):
                texts = [self._mask(source, size) for source in sources]
                return vectors.shuffle(texts, build.lanes_of(sources[0]), picks)
        raise InternalError(f"{expr} was not prepared for C")


def _is_typed(expr: low.Expr) -> bool:
    """Whether C gives the scalar a type that converts to its own without loss."""
    scalar = low.type_of(expr).scalar
    if isinstance(expr, low.Const):
        return scalar.is_float or 0 <= expr.value < 128
    return scalar.is_float or isinstance(expr, low.Var)
