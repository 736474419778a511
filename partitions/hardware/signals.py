"""The values that go into each operation of a statement, and those that come out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.affine import Condition, any_of
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Access, Assign, Block, Expr, If, Role


@dataclass(frozen=True, eq=False)
class Signal:
    """An operand, or a result. A write that may not happen has the old value as an operand."""

    statement: Statement
    access: Access
    is_result: bool

    @property
    def reach(self) -> Condition:
        """The operations that have it."""
        references = (each for each in self.statement.references if each.access == self.access)
        return any_of(*(r.reach.condition for r in references if r.writes or not self.is_result))


def is_fixed(access: Access) -> bool:
    """A number that is given, or an element of a table: every element can see it all the time."""
    if access.subscripts:
        return walk.affine_subscripts(access) is None
    return access.variable.role is Role.ARGUMENT


def signals_of(statement: Statement) -> list[Signal]:
    """Its operands, and then its results."""
    block, certain = (statement.node,), set[Access]()
    results = dict.fromkeys(n.target for n in walk.nodes(block) if isinstance(n, Assign))
    read = [*_exposed(block, certain), *(each for each in results if each not in certain)]
    operands = dict.fromkeys(each for each in read if not is_fixed(each))
    return [
        *(Signal(statement, each, is_result=False) for each in operands),
        *(Signal(statement, each, is_result=True) for each in results),
    ]


def _exposed(block: Block, certain: set[Access]) -> Iterator[Access]:
    """What is read before the block is sure to have written it. It adds what it is sure to."""

    def reads(expr: Expr) -> list[Access]:
        return [each for each in walk.accesses(expr) if each not in certain]

    for node in block:
        if isinstance(node, Assign):
            yield from reads(node.value)
            certain.add(node.target)
        elif isinstance(node, If):
            yield from reads(node.condition)
            then, otherwise = set(certain), set(certain)
            yield from _exposed(node.then, then)
            yield from _exposed(node.otherwise, otherwise)
            certain |= then & otherwise


def is_wiring(statement: Statement) -> bool:
    """Whether it only copies an element, or stores a value that no data go into."""
    node = statement.node
    if not isinstance(node, Assign) or walk.can_fault(node.value):
        return False
    return isinstance(node.value, Access) or not any(walk.accesses(node.value))
