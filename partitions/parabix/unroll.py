"""Runs a nest on terms instead of numbers, going once through the body of each stream loop.

It assumes that affine subscripts were checked at entry, and that no written array overlaps another.
All else that can raise is noted as a fault, and past a fault the values may be anything.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import ir, walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine
from polyopt.nest.analysis.control import iterations
from polyopt.partitions.parabix import loops
from polyopt.partitions.parabix.arithmetic import OPERATORS, Array
from polyopt.partitions.parabix.lines import Misfit, Origin, Row, Unrolled
from polyopt.partitions.parabix.memory import Memory, Sweep
from polyopt.partitions.parabix.terms import ITERATION, Kind, Table, Term, Terms, as_affine

MOST_ITERATIONS = 100_000
MOST_CHOICES = 256  # of a subscript that depends on the data
_LIMIT = f"takes the nest past the limit of {MOST_ITERATIONS:,} unrolled iterations"

Subscripts = tuple[Affine, ...]
_Form = TypeVar("_Form", Affine, Condition)


def unroll(
    nest: ir.Nest,
    streaming: loops.Streaming,
    sizes: Mapping[str, int],
    values: Mapping[str, Array],
) -> Unrolled:
    unroller = _Unroller(nest, streaming, sizes, values)
    unroller.block(nest.body)
    return unroller.memory.finish()


def too_long(loop: ir.Loop | ir.DataLoop, name: str, span: Span, why: str = _LIMIT) -> Misfit:
    accesses = [each for each in walk.block_accesses(loop.body) if each.subscripts]
    uses = [each for each in accesses if name in walk.names(each)] or accesses
    if not uses:
        return Misfit(f"the loop over `{name}` must unroll, but it {why}", loop.span or span)
    origin = Origin(uses[0], loop.span or span)
    return origin.misfit(f"needs the loop over `{name}` unrolled, but that {why}")


@functools.lru_cache(1024)
def _covers(start: Affine, stop: Affine, step: int) -> list[tuple[Affine, Affine]]:
    return [each for each in loops.spans(start, stop, step) if each[1].is_constant]


class _Unroller:
    def __init__(
        self,
        nest: ir.Nest,
        streaming: loops.Streaming,
        sizes: Mapping[str, int],
        values: Mapping[str, Array],
    ) -> None:
        self._terms = Terms()
        self.memory = Memory(self._terms)
        self._streaming = streaming
        self._names = loops.constants(sizes, streaming.specialisation.sizes)
        self._tables = {name: Table(values[name]) for name in streaming.specialisation.values}
        self._written = {each.name for each in walk.written(nest.body)}
        self._directions: dict[str, tuple[int, ...]] = {}
        for array, axis in sorted(streaming.axes, key=lambda each: each[1]):
            known = self._directions.get(array.name, (0,) * len(array.shape))
            self._directions[array.name] = (*known[:axis], 1, *known[axis + 1 :])
        self._span = nest.span
        self._sweeps: dict[int, Sweep] = {}  # each stream loop, before its bounds are filled in
        self._forms: dict[int, tuple[object, tuple[str, ...], dict[object, Any]]] = {}
        self._left = MOST_ITERATIONS

    def block(self, block: ir.Block) -> None:
        for node in block:
            self._span = getattr(node, "span", None) or self._span
            match node:
                case ir.Assign(target, value):
                    self._assign(target, self._term(value))
                case ir.If(test, then, otherwise):
                    sides = (functools.partial(self.block, each) for each in (then, otherwise))
                    self.memory.branch(self._term(test), *sides)
                case ir.Loop():
                    (self._sweep if id(node) in self._streaming.loops else self._loop)(node)
                    self._names.pop(node.variable, None)
                case ir.DataLoop():
                    self._data_loop(node)
                case _:
                    raise Misfit("this statement has no form as bit streams", self._span)

    def _sweep(self, loop: ir.Loop) -> None:
        self._names[loop.variable] = affine(ITERATION)
        if (known := self._sweeps.get(id(loop))) is None:
            counter = ir.Access(ir.Variable(loop.variable, Scalar.I64, ir.Role.LOCAL))
            sign = 1 if loop.step > 0 else -1
            last = loop.start + ((loop.stop - loop.start) * sign - 1) // abs(loop.step) * loop.step
            written, origin = walk.written(loop.body), Origin(counter, self._span)
            known = Sweep(loop.start, last, loop.step, iterations(loop), written, origin)
            self._sweeps[id(loop)] = known
        first, last, domain = self._at(known.first), self._at(known.last), self._at(known.domain)
        with self.memory.sweeping(
            Sweep(first, last, loop.step, domain, known.written, known.origin)
        ):
            self.block(loop.body)

    def _at(self, form: _Form) -> _Form:
        """A part of the nest in the current iteration. Most parts see few of the loops."""
        if (known := self._forms.get(id(form))) is None:
            known = self._forms[id(form)] = (form, tuple(form.names()), {})
        _, names, results = known
        if (key := tuple(map(self._names.get, names))) not in results:
            results[key] = form.substitute(self._names)
        found: _Form = results[key]
        return found

    def _loop(self, loop: ir.Loop) -> None:
        start, stop = self._at(loop.start), self._at(loop.stop)
        covers = _covers(start, stop, loop.step)
        if not covers:
            raise too_long(loop, loop.variable, self._span, "has no fixed bound on its length")
        first, distance = min(covers, key=lambda each: each[1].constant)
        is_exact = start.terms == stop.terms
        inside = TRUE if is_exact else iterations(replace(loop, start=start, stop=stop))
        turns = len(range(0, distance.constant, abs(loop.step)))
        self._spend(turns, loop, loop.variable)
        for turn in range(turns):
            self._names[loop.variable] = value = first + turn * loop.step
            if is_exact:
                self.block(loop.body)
            else:
                test = self._terms.holds(inside.substitute({loop.variable: value}))
                self.memory.branch(test, lambda: self.block(loop.body), lambda: None)

    def _data_loop(self, loop: ir.DataLoop) -> None:
        start, stop, name = self._term(loop.start), self._term(loop.stop), loop.variable.name
        if not start.kind is stop.kind is Kind.NUMBER:
            raise too_long(loop, name, self._span, "has bounds that depend on the data")
        self._spend(min(abs(stop.data - start.data) // abs(loop.step), 1 << 62), loop, name)
        for value in range(start.data, stop.data, loop.step):
            self._assign(ir.Access(loop.variable), self._terms.number(value, Scalar.I64))
            self.block(loop.body)

    def _spend(self, turns: int, loop: ir.Loop | ir.DataLoop, name: str) -> None:
        self._left -= turns
        if self._left < 0:
            raise too_long(loop, name, self._span)

    def _term(self, expr: ir.Expr) -> Term:
        terms = self._terms
        match expr:
            case ir.Const(value, scalar):
                return terms.number(value, scalar)
            case ir.Index(index):
                return terms.index(self._at(index))
            case ir.Holds(condition):
                return terms.holds(self._at(condition))
            case ir.Access():
                return self._read(expr)
            case ir.Cast(operand, scalar):
                return terms.cast(self._term(operand), scalar)
            case ir.Apply():
                return self._apply(expr)
            case ir.Checked(operand, low, high):
                checked = self._term(operand)
                self._require(checked, low, high)
                return checked
        test = self._term(expr.condition)
        if test.kind is Kind.NUMBER:
            return self._term(expr.then if test.data else expr.otherwise)
        with self.memory.given(test):
            then = self._term(expr.then)
        with self.memory.given(terms.apply(Op.NOT, test)):
            return terms.select(test, then, self._term(expr.otherwise))

    def _apply(self, expr: ir.Apply) -> Term:
        if expr.op not in OPERATORS:
            why = f"applies `{expr.op.value}`, which has no form as bit streams"
            if access := next(walk.accesses(expr), None):
                raise Origin(access, self._span).misfit(f"is in an expression that {why}")
            raise Misfit(f"this statement {why}", self._span)
        operands = [self._term(each) for each in expr.operands]
        result = self._terms.apply(expr.op, *operands)
        if expr.strict and result.kind is not Kind.INDEX:
            self.memory.fault(self._terms.node(Kind.FAILS, Scalar.BOOL, expr.op, *operands))
        return result

    def _require(self, value: Term, low: float, high: float) -> None:
        terms, scalar = self._terms, value.type
        if scalar.is_float:
            self.memory.fault(terms.apply(Op.NE, value, value))
        elif value.kind is Kind.INDEX:
            low, high = max(low, 1 - ir.SIZE_LIMIT), min(high, ir.SIZE_LIMIT - 1)
        if low > scalar.lowest:
            self.memory.fault(terms.apply(Op.LT, value, terms.number(low, scalar)))
        if high < scalar.highest:
            self.memory.fault(terms.apply(Op.GT, value, terms.number(high, scalar)))

    def _read(self, access: ir.Access) -> Term:
        terms, variable, origin = self._terms, access.variable, Origin(access, self._span)
        subscripts = self._subscripts(access)
        if table := self._tables.get(variable.name):
            if not all(each.kind is Kind.NUMBER for each in subscripts):
                return terms.node(Kind.LOOKUP, variable.type, table, *subscripts)
            at = tuple(each.data for each in subscripts)
            is_inside = all(0 <= x < n for x, n in zip(at, table.values.shape, strict=True))
            return terms.number(table.values[at].item() if is_inside else 0, variable.type)
        if table := self._local_table(origin, subscripts):
            return terms.node(Kind.LOOKUP, variable.type, table, *subscripts)
        value = terms.number(0, variable.type)
        for test, place in self._places(origin, subscripts):
            if variable.name not in self._directions:
                found = self.memory.get((variable, self._fixed(place, origin)), origin)
            elif variable.name in self._written or variable.role is not ir.Role.ARGUMENT:
                found = self.memory.read(*self._located(place, origin), origin)
            elif any(each.slope(ITERATION) is None for each in place):
                raise origin.misfit("does not move along the stream by a constant step")
            else:
                found = self.memory.input(place, origin)
            value = terms.select(test, found, value)
        return value

    def _assign(self, target: ir.Access, value: Term) -> None:
        origin = Origin(target, self._span)
        variable, places = target.variable, self._places(origin, self._subscripts(target))
        old = self._read(target) if len(places) > 1 and self._is_small(variable) else None
        for test, place in places:
            here = value
            if (
                old and old.kind is Kind.SELECT
            ):  # in `counts[state] += 1`, each element adds to itself
                element = self.memory.get((variable, self._fixed(place, origin)), origin)
                here = self._terms.replaced(value, {old: element})
            store = functools.partial(self._store, place, here, origin)
            self.memory.branch(test, store, lambda: None)

    def _store(self, place: Subscripts, value: Term, origin: Origin) -> None:
        variable = origin.access.variable
        if variable.name in self._directions:
            self.memory.write(*self._located(place, origin), value, origin)
        else:
            self.memory.set((variable, self._fixed(place, origin)), value, origin)

    def _subscripts(self, access: ir.Access) -> list[Term]:
        """Those that were affine from the start have been checked at entry."""
        terms, found = self._terms, []
        for subscript, extent in zip(access.subscripts, access.variable.shape, strict=True):
            found.append(term := self._term(subscript))
            if not isinstance(subscript, ir.Index):
                limit = terms.index(self._at(extent))
                self.memory.fault(terms.apply(Op.LT, term, terms.number(0, Scalar.I64)))
                self.memory.fault(terms.apply(Op.GE, term, limit))
        return found

    def _local_table(self, origin: Origin, subscripts: list[Term]) -> Table | None:
        """An array that the nest has filled with constants, and now indexes by the data."""
        variable, sweep = origin.access.variable, self.memory.sweep
        if variable.name in self._directions or (sweep and variable in sweep.written):
            return None
        if all(each.kind is Kind.NUMBER for each in subscripts):
            return None
        shape = [max(0, self._at(each).constant) for each in variable.shape]
        if math.prod(shape) > MOST_ITERATIONS:
            return None
        axes = [
            [at.data] if at.kind is Kind.NUMBER and 0 <= at.data < extent else range(extent)
            for at, extent in zip(subscripts, shape, strict=True)
        ]
        values = np.zeros(shape, variable.type.value)
        for place in itertools.product(*axes):
            if (cell := self.memory.get((variable, place), origin)).kind is not Kind.NUMBER:
                return None
            values[place] = cell.data
        return Table(values)

    def _places(self, origin: Origin, subscripts: list[Term]) -> list[tuple[Term, Subscripts]]:
        """The elements that an access may touch, each with the test that says whether it does."""
        terms, variable = self._terms, origin.access.variable
        places: list[tuple[Term, Subscripts]] = [(terms.true, ())]
        for axis, subscript in enumerate(subscripts):
            value = as_affine(subscript)
            if value is not None and (value.is_constant or not self._is_chosen(variable, axis)):
                places = [(test, (*place, value)) for test, place in places]
                continue
            extent = self._at(variable.shape[axis])
            if (variable, axis) in self._streaming.axes or not extent.is_constant:
                raise origin.misfit("has a position that is not affine in the loop variables")
            if len(places) * extent.constant > MOST_CHOICES:
                raise origin.misfit(f"is chosen by the data from over {MOST_CHOICES} elements")
            self._left -= extent.constant
            places = [
                (terms.apply(Op.AND, test, is_it), (*place, affine(at)))
                for at in range(extent.constant)
                for is_it in [terms.apply(Op.EQ, subscript, terms.number(at, Scalar.I64))]
                for test, place in places
            ]
        return places

    def _is_chosen(self, variable: ir.Variable, axis: int) -> bool:
        """Whether this is a short axis of a table with no stream, as that of `rows[p % 2]` is."""
        return self._is_small(variable) and self._at(variable.shape[axis]).is_constant

    def _is_small(self, variable: ir.Variable) -> bool:
        return variable.name in self._written and variable.name not in self._directions

    def _fixed(self, place: Subscripts, origin: Origin) -> tuple[int, ...]:
        if not all(each.is_constant for each in place):
            raise origin.misfit("is neither a fixed element nor on a row along the stream")
        return tuple(each.constant for each in place)

    def _located(self, place: Subscripts, origin: Origin) -> tuple[Row, Affine]:
        """The row of an array that the nest writes, and the coordinate along it."""
        variable = origin.access.variable
        direction = self._directions[variable.name]
        coordinate = place[direction.index(1)]
        if self.memory.sweep and coordinate.slope(ITERATION) not in (1, -1):
            raise origin.misfit("does not move along the stream by one position at a time")
        start = tuple(
            x - coordinate if step else x for x, step in zip(place, direction, strict=True)
        )
        return self.memory.row(variable, self._fixed(start, origin), direction), coordinate
