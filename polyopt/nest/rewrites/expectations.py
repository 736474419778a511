"""Assuming what a front end expects, and that the sizes lead to no `raise`.

The general forms of slices and broadcasting then give way to plain bounds and subscripts. It
assumes that a call with other sizes is turned away at entry, by the precondition that it gives.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import results, walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Atom,
    Choice,
    Condition,
    Constraint,
    Extremum,
    Junction,
    Quotient,
    affine,
    all_of,
    any_of,
    at_most,
    choose,
    constraints,
    equal,
    maximum,
    minimum,
    total,
)
from polyopt.nest.analysis.assuming import Assumptions
from polyopt.nest.analysis.bounds import Precondition, assuming
from polyopt.nest.analysis.control import Reach, reached_blocks
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
    SIZE_LIMIT,
    Apply,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Select,
    While,
)


def for_variant(nest: Nest, apart: bool) -> Nest:
    """Takes one side of each `if` that asks whether the arguments are apart."""

    def chosen(node: Node) -> Block:
        if isinstance(node, If) and node.if_apart:
            return node.then if apart else node.otherwise
        return (node,)

    body = walk.rewrite_nodes(nest.body, chosen)
    return nest if body == nest.body else walk.with_body(nest, body)


def has_expectations(nest: Nest) -> bool:
    found = (each for value in _affine_parts(nest) for each in constraints(value))
    return any(each.expected is not None for each in found)


def _affine_parts(nest: Nest) -> Iterator[Affine | Condition]:
    yield from (extent for each in nest.variables for extent in each.shape)
    for node in walk.nodes(nest.body):
        if isinstance(node, Loop):
            yield from (node.start, node.stop)
    for part in _parts(nest):
        if isinstance(part, Index | Holds):
            yield part.value if isinstance(part, Index) else part.condition


def _parts(nest: Nest) -> Iterator[Expr]:
    return (part for expr in walk.expressions(nest.body) for part in walk.subexpressions(expr))


def with_expectations(nest: Nest) -> tuple[Nest, tuple[Precondition, ...]]:
    if not (
        has_expectations(nest)
        or walk.has_jumps(nest.body)
        or any(isinstance(each, Apply) and each.op is Op.POSITION for each in _parts(nest))
    ):
        return nest, ()
    simplifier = _Simplifier(Assumptions(nest))
    nest = walk.with_body(nest, simplifier.block(nest.body, Reach()))
    shaped = {
        each: replace(each, shape=tuple(simplifier.value(n, Reach()) for n in each.shape))
        for each in nest.variables
    }
    body = walk.with_variables(nest.body, shaped)
    returns = results.with_variables(nest.returns, shaped)
    nest = replace(nest, body=body, variables=tuple(shaped.values()), returns=returns)
    return nest, assuming(simplifier.assumptions.violated, nest)


def simplified(nest: Nest) -> tuple[Nest, tuple[Precondition, ...]]:
    """For a region, whose arrays must stay those of the nest around it."""
    simplifier = _Simplifier(Assumptions(nest))
    nest = walk.with_body(nest, simplifier.block(nest.body, Reach()))
    return nest, assuming(simplifier.assumptions.violated, nest)


@dataclass(frozen=True)
class _Simplifier:
    assumptions: Assumptions

    def block(self, block: Block, reach: Reach) -> Block:
        return tuple(new for node in block for new in self._node(node, reach))

    def _node(self, node: Node, reach: Reach) -> Block:
        node = walk.map_own_expressions(node, lambda expr: self._expression(expr, reach))
        if isinstance(node, Loop):
            start, stop = self.value(node.start, reach), self.value(node.stop, reach)
            node = replace(node, start=start, stop=stop)
        if isinstance(node, If):
            node = replace(node, condition=self._guard(node, reach))
            if isinstance(node.condition, Const):
                return self.block(node.then if node.condition.value else node.otherwise, reach)
        inner = iter([self.block(*each) for each in reached_blocks(node, reach)])
        node = walk.map_blocks(node, lambda _: next(inner))
        if isinstance(node, While) and _is_needless(node):
            return node.body[:-1]
        return () if isinstance(node, Loop) and not node.body else (node,)

    def _guard(self, node: If, reach: Reach) -> Expr:
        """The test, once the sizes are taken not to send it to a side that raises."""
        if _raises(node.then) == _raises(node.otherwise):
            return node.condition
        safe = _raises(node.otherwise)
        if not self.assumptions.assume(Reach().given(node.condition, safe).condition, reach):
            return node.condition
        if isinstance(node.condition, Holds):
            return Const(safe, Scalar.BOOL)
        return self._expression(node.condition, reach)

    def _expression(self, expr: Expr, reach: Reach) -> Expr:
        match expr:
            case Index(value):
                return Index(self.value(value, reach))
            case Holds(condition):
                left = self._condition(condition, reach)
                return Const(left == TRUE, Scalar.BOOL) if left in (TRUE, FALSE) else Holds(left)
            case Select(test, then, otherwise):
                test = self._expression(test, reach)
                if isinstance(test, Const):
                    return self._expression(then if test.value else otherwise, reach)
                then = self._expression(then, reach.given(test, True))
                return Select(test, then, self._expression(otherwise, reach.given(test, False)))
        new = walk.map_operands(expr, lambda operand: self._expression(operand, reach))
        if isinstance(new, Apply) and (new != expr or new.op is Op.POSITION):
            return self._folded(new, reach)
        return new

    def _folded(self, expr: Apply, reach: Reach) -> Expr:
        found = None
        match expr.op, [_as_affine(each) for each in expr.operands]:
            case Op.ADD | Op.SUB as op, [Affine() as left, Affine() as right]:
                found = left + right if op is Op.ADD else left - right
            case Op.MUL, [Affine((), factor), Affine() as x] | [Affine() as x, Affine((), factor)]:
                found = x * factor
            case Op.POSITION, [Affine() as index, Affine() as length]:
                inside = (
                    each
                    for each in (index, index + length)
                    if self.assumptions.assume(_is_inside(each, length), reach)
                )
                found = next(inside, None)
        if found is None or abs(found.constant) >= SIZE_LIMIT:
            return expr
        return Index(found) if all(abs(c) <= COEFFICIENT_LIMIT for _, c in found.terms) else expr

    def value(self, value: Affine, reach: Reach) -> Affine:
        if value.is_linear:
            return value
        return total(self._atom(atom, reach) * c for atom, c in value.terms) + value.constant

    def _atom(self, atom: Atom, reach: Reach) -> Affine:
        match atom:
            case str():
                return affine(atom)
            case Quotient(dividend, divisor):
                return self.value(dividend, reach) // divisor
            case Extremum(kind, operands):
                return self._extremum(kind, [self.value(each, reach) for each in operands], reach)
            case Choice(test, then, otherwise):
                test = self._condition(test, reach)
                if test in (TRUE, FALSE):
                    return self.value(then if test == TRUE else otherwise, reach)
                then = self.value(then, reach.given(Holds(test), True))
                return _chosen(test, then, self.value(otherwise, reach.given(Holds(test), False)))

    def _extremum(self, kind: str, operands: list[Affine], reach: Reach) -> Affine:
        sign = 1 if kind == "min" else -1
        for each in list(operands):
            rest = list(operands)
            rest.remove(each)
            beaten = any_of(*(at_most(other * sign, each * sign) for other in rest))
            if rest and self.assumptions.outcome(beaten, reach):
                operands = rest
        return minimum(*operands) if kind == "min" else maximum(*operands)

    def _condition(self, condition: Condition, reach: Reach) -> Condition:
        if isinstance(condition, Junction):
            return self._junction(condition, reach)
        plain = self._plain(condition, reach)
        if (expected := condition.expected) is not None and self.assumptions.assume(
            plain if expected else ~plain, reach
        ):
            return TRUE if expected else FALSE
        outcome = self.assumptions.outcome(plain, reach)
        return plain if outcome is None else TRUE if outcome else FALSE

    def _plain(self, constraint: Constraint, reach: Reach) -> Condition:
        relation = equal if constraint.is_equality else at_most
        return relation(0, self.value(constraint.value, reach))

    def _junction(self, junction: Junction, reach: Reach) -> Condition:
        """Where any one part is enough, none is assumed by itself: so it is with `x != y`."""
        decisive = junction.kind == "or"
        join, decided = (any_of, TRUE) if decisive else (all_of, FALSE)
        own = [p for p in junction.parts if isinstance(p, Constraint) and p.expected is decisive]
        if len(own) > 1:
            whole = join(*(self._plain(each, reach) for each in own))
            if self.assumptions.assume(whole if decisive else ~whole, reach):
                return decided
        found = join()
        for part in junction.parts:
            if found != decided:
                found = join(found, self._condition(part, reach))
        return found


def _chosen(test: Condition, then: Affine, otherwise: Affine) -> Affine:
    """A clamp is written as the least or the greatest of two, which isl takes more easily."""
    for pick, small, large in (minimum, then, otherwise), (maximum, otherwise, then):
        if test in (at_most(small, large), at_most(small + 1, large)):
            return pick(then, otherwise)
    return choose(test, then, otherwise)


def _is_inside(index: Affine, length: Affine) -> Condition:
    return all_of(at_most(0, index), at_most(index + 1, length))


def _as_affine(expr: Expr) -> Affine | None:
    match expr:
        case Index(value):
            return value
        case Const(value, Scalar.I64) if abs(value) < SIZE_LIMIT:
            return affine(int(value))
    return None


def _raises(block: Block) -> bool:
    """Whether it is sure to."""
    return walk.raises(block) and not (walk.falls_through(block) or walk.exits(block))


def _is_needless(node: While) -> bool:
    inner = node.body[:-1]
    return not (node.repeats or walk.raises(inner) or node.label in walk.exits(inner))
