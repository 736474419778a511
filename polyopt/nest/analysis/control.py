"""The affine conditions under which each part of a nest runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    AffineLike,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
    maximum,
)
from polyopt.nest.ir import (
    Apply,
    Block,
    Const,
    DataLoop,
    Expr,
    Holds,
    If,
    Loop,
    Node,
    Raise,
    Select,
    Variable,
    While,
)


@dataclass(frozen=True)
class Reach:
    """The iterations in which something may run. If `certain`, it runs in all of them."""

    loops: tuple[str, ...] = ()
    condition: Condition = TRUE
    certain: bool = True

    def inside(self, loop: Loop) -> Reach:
        within = all_of(self.condition, iterations(loop))
        return Reach((*self.loops, loop.variable), within, self.certain)

    def given(self, test: Expr, outcome: bool) -> Reach:
        within = all_of(self.condition, _allows(test, outcome))
        return Reach(self.loops, within, self.certain and is_affine(test))


def iterations(loop: Loop) -> Condition:
    counter = affine(loop.variable)
    sign = 1 if loop.step > 0 else -1
    return all_of(
        at_most(loop.start * sign, counter * sign),
        at_most(counter * sign + 1, loop.stop * sign),
        equal((counter - loop.start) % abs(loop.step), 0),
    )


def trip_count(loop: Loop) -> Affine:
    sign = 1 if loop.step > 0 else -1
    return maximum(((loop.stop - loop.start) * sign + abs(loop.step) - 1) // abs(loop.step), 0)


def within(array: Variable, subscripts: Sequence[AffineLike]) -> Condition:
    pairs = zip(subscripts, array.shape, strict=True)
    return all_of(*(all_of(at_most(0, name), at_most(name, extent - 1)) for name, extent in pairs))


def runs(loop: Loop) -> Condition:
    """Where the loop has at least one iteration."""
    first, beyond = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    return at_most(first + 1, beyond)


def is_affine(test: Expr) -> bool:
    match test:
        case Select() | Apply(Op.AND | Op.OR | Op.NOT):
            return all(map(is_affine, walk.operands(test)))
    return isinstance(test, Holds | Const)


def has_affine_part(test: Expr) -> bool:
    """Whether the test may be what keeps an affine subscript in range."""
    if any(isinstance(each, Holds) for each in walk.subexpressions(test)):
        return True
    is_decided = FALSE in (_allows(test, True), _allows(test, False))
    return is_decided or not any(walk.accesses(test))


def _allows(test: Expr, outcome: bool) -> Condition:
    """Where the test can have this outcome, for some data."""
    match test:
        case Const(value):
            return TRUE if bool(value) == outcome else FALSE
        case Holds(condition):
            return condition if outcome else ~condition
        case Apply(Op.NOT, (operand,)):
            return _allows(operand, not outcome)
        case Apply(Op.AND | Op.OR as op, operands):
            join = all_of if (op is Op.AND) == outcome else any_of
            return join(*(_allows(operand, outcome) for operand in operands))
        case Select(condition, then, otherwise):
            return any_of(
                all_of(_allows(condition, True), _allows(then, outcome)),
                all_of(_allows(condition, False), _allows(otherwise, outcome)),
            )
    return TRUE


def reached_parts(expr: Expr, reach: Reach) -> Iterator[tuple[Expr, Reach]]:
    """Every subexpression, operands first, and where it is evaluated."""
    for operand, inner in reached_operands(expr, reach):
        yield from reached_parts(operand, inner)
    yield expr, reach


def reached_operands(expr: Expr, reach: Reach) -> list[tuple[Expr, Reach]]:
    if isinstance(expr, Select):
        test = expr.condition
        sides = [(expr.then, reach.given(test, True)), (expr.otherwise, reach.given(test, False))]
        return [(test, reach), *sides]
    return [(operand, reach) for operand in walk.operands(expr)]


def reached_blocks(node: Node, reach: Reach) -> list[tuple[Block, Reach]]:
    match node:
        case If(test, then, otherwise):
            return [(then, reach.given(test, True)), (otherwise, reach.given(test, False))]
        case Loop():
            return [(node.body, reach.inside(node))]
        case DataLoop() | While():
            return [(node.body, replace(reach, certain=False))]
    return [(block, reach) for block in walk.blocks(node)]


def reached_nodes(block: Block, reach: Reach) -> Iterator[tuple[Node, Reach]]:
    """What comes after a `Raise` is not certain, nor is anything in a `While`."""
    for node in block:
        yield node, reach
        is_cut = False
        for inner, within in reached_blocks(node, reach):
            for found in reached_nodes(inner, within):
                is_cut |= isinstance(found[0], Raise)
                yield found
        if is_cut or isinstance(node, Raise):
            reach = replace(reach, certain=False)


def reached_expressions(block: Block) -> Iterator[tuple[Expr, Reach]]:
    for node, reach in reached_nodes(block, Reach()):
        for expr in walk.own_expressions(node):
            yield from reached_parts(expr, reach)
