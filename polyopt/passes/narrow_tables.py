"""Keeps a list of Python ints in 32 bits, if they grow too slowly to need more.

Each value is at most so large by itself, or a step larger than some earlier one. So none exceeds
the largest start by more than the steps along the longest chain. It assumes that a call whose sizes
are beyond their class is turned away at entry, by the precondition that it gives.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from polyopt.base.errors import AssumptionError, Fault
from polyopt.base.intervals import Interval
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.lower.narrowing import Narrowing, own_integers, stored_ranges
from polyopt.codegen.lower.ranges import limits, range_of
from polyopt.nest import affine as af
from polyopt.nest import ir, walk
from polyopt.nest.affine import Affine, Atom, Choice, Extremum, Quotient
from polyopt.nest.analysis.bounds import Precondition
from polyopt.nest.analysis.dependences import Kind, analyse
from polyopt.nest.ir import Nest, Variable

_LARGEST = 1 << 30
_CLASS_REACH, _LEAST_CAP = 4, 64  # a size is at most so many times its class's typical one


class _Unbounded(Exception):
    pass


class _Growth(NamedTuple):
    """A magnitude of at most `start`, or of `step` more than an earlier value's."""

    start: int
    step: int | None = None


def with_narrow_tables(nest: Nest) -> tuple[Nest, tuple[Precondition, ...]]:
    tables = [each for each in nest.variables if each.shape and _is_own(each)]
    if not (tables and nest.sizes.typical):
        return nest, ()
    known = stored_ranges(nest.body, {each: limits(each.type) for each in own_integers(nest.body)})
    known = {each: ends for each, ends in known.items() if max(map(abs, ends)) < _LARGEST}
    ranges: dict[Variable, Interval] = {}
    caps: dict[str, int] = {}
    for table in tables:
        if table not in ranges and (most := (group := _Group(nest, known, table)).largest()):
            ranges |= dict.fromkeys(group.members, (-most, most))
            caps |= group.caps
    if not ranges:
        return nest, ()
    narrowing = Narrowing.of(Scalar.I32, list(ranges), known | ranges)
    variables = tuple(narrowing.variables.get(each, each) for each in nest.variables)
    beyond = (af.at_most(cap + 1, af.affine(n) * s) for n, cap in caps.items() for s in (1, -1))
    test = Precondition(af.any_of(*beyond), Fault(AssumptionError, "", nest.span))
    body = walk.rewrite_nodes(nest.body, narrowing.node)
    return replace(nest, body=body, variables=variables), (test,)


def _is_own(variable: Variable) -> bool:
    is_listed = variable.weak and not variable.resized
    is_local = variable.role is ir.Role.LOCAL and variable.type is Scalar.I64
    return is_local and (is_listed or not variable.shape)


@dataclass(frozen=True)
class _Store:
    variable: Variable
    value: ir.Expr | None  # None for a counter
    loops: tuple[ir.Node, ...]


class _Group:
    """A table, and the variables that its values come by way of."""

    def __init__(self, nest: Nest, known: Mapping[Variable, Interval], table: Variable) -> None:
        self._nest, self._known = nest, known
        self.members = [table]
        self.caps: dict[str, int] = {}  # of the sizes that the bound rests on

    def largest(self) -> int | None:
        """A positive bound on their magnitudes, unless it would be too large."""
        try:
            stores = list(_stores(self._nest.body, ()))
            found = [
                self._measured(each)
                for member in self.members  # which grows meanwhile
                for each in stores
                if each.variable == member
            ]
        except _Unbounded:
            return None
        start = max((growth.start for growth, _ in found), default=0) + 1
        steps = [(growth.step, spans) for growth, spans in found if growth.step]
        in_all = sum(step * math.prod(spans) for step, spans in steps)
        longest = max((sum(spans) for _, spans in found), default=0)
        in_chain = sum(step for step, _ in steps) * (longest + 1)
        if start + in_all >= _LARGEST > start + in_chain and self._goes_by_fronts():
            return start + in_chain
        return start + in_all if start + in_all < _LARGEST else None

    def _measured(self, store: _Store) -> tuple[_Growth, list[int]]:
        """Also how many values each of its loops' variables may take."""
        reach: dict[str, int] = {}
        for loop in (each for each in store.loops if isinstance(each, ir.Loop)):
            reach[loop.variable] = max(self._size(end, reach) for end in (loop.start, loop.stop))
        if store.value is None:
            raise _Unbounded
        growth = self._growth(store.value, reach)
        if growth.step and len(reach) < len(store.loops):
            raise _Unbounded
        return growth, [2 * each + 1 for each in reach.values()]

    def _growth(self, expr: ir.Expr, reach: Mapping[str, int]) -> _Growth:
        match expr:
            case ir.Index(value):
                return _Growth(self._size(value, reach))
            case ir.Access(variable) if _is_own(variable) and variable not in self._known:
                self.members += [variable] * (variable not in self.members)
                return _Growth(0, 0)
            case ir.Checked(value):
                return self._growth(value, reach)
            case ir.Select() | ir.Apply(Op.MIN | Op.MAX | Op.NEG | Op.ABS):
                sides = walk.operands(expr)[isinstance(expr, ir.Select) :]
                parts = [self._growth(each, reach) for each in sides]
                steps = (each.step for each in parts if each.step is not None)
                return _Growth(max(each.start for each in parts), max(steps, default=None))
            case ir.Apply(Op.ADD | Op.SUB | Op.MUL as op, operands):
                parts = [self._growth(each, reach) for each in operands]
                fixed, other = sorted(parts, key=lambda each: each.step is not None)
                if op is Op.MUL and other.step is None:
                    return _Growth(fixed.start * other.start)
                if op is Op.MUL or fixed.step is not None:
                    raise _Unbounded
                step = None if other.step is None else other.step + fixed.start
                return _Growth(fixed.start + other.start, step)
        return _Growth(max(map(abs, range_of(expr, self._known))))

    def _size(self, value: Affine, reach: Mapping[str, int]) -> int:
        terms = (self._atom(atom, reach) * abs(c) for atom, c in value.terms)
        return sum(terms, abs(value.constant))

    def _atom(self, atom: Atom, reach: Mapping[str, int]) -> int:
        match atom:
            case Quotient(dividend, divisor):
                return self._size(dividend, reach) // divisor + 1
            case Extremum(_, operands):
                return max(self._size(each, reach) for each in operands)
            case Choice(_, then, otherwise):
                return max(self._size(each, reach) for each in (then, otherwise))
        if atom in reach:
            return reach[atom]
        if (typical := dict(self._nest.sizes.typical).get(atom)) is None:
            raise _Unbounded
        return self.caps.setdefault(atom, max(_CLASS_REACH * abs(typical), _LEAST_CAP))

    def _goes_by_fronts(self) -> bool:
        """Whether values pass only to a later sum of the loops' variables, or down the page."""
        computation = analyse(self._nest, reassociate=False)
        fronts = {
            each: af.total(map(each.progress, range(len(each.loops))))
            for each in computation.statements
        }
        for each in computation.dependences:
            source, sink = each.source, each.sink
            passes = each.kind in (Kind.FLOW, Kind.REDUCTION) and each.variable in self.members
            if passes and source.position[0] == sink.position[0]:
                least = 0 if source.position < sink.position else 1
                if each.where(af.at_most(each.step(fronts), least - 1)):
                    return False
        return not any(each.reach.loops for s in computation.statements for each in s.references)


def _stores(block: ir.Block, loops: Sequence[ir.Node]) -> Iterator[_Store]:
    for node in block:
        if isinstance(node, ir.Assign):
            yield _Store(node.target.variable, node.value, tuple(loops))
        elif isinstance(node, ir.DataLoop):
            yield _Store(node.variable, None, tuple(loops))
        repeats = walk.as_counted(node)
        for inner in walk.blocks(node):
            yield from _stores(inner, (*loops, node) if repeats else loops)
