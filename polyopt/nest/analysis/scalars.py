"""Where local scalars are mentioned, and which of them carry nothing between iterations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from polyopt.nest import walk
from polyopt.nest.affine import TRUE
from polyopt.nest.analysis.control import runs
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    DataLoop,
    Exit,
    If,
    Loop,
    Node,
    Raise,
    Role,
    Variable,
    While,
)


def is_temporary(access: Access) -> bool:
    return access.variable.role is Role.LOCAL and not access.subscripts


def private_scalars(body: Block) -> dict[Variable, tuple[str, ...]]:
    """The scalars that carry nothing between iterations, each with the loops around its home."""
    totals = mentions(body)
    homes: dict[Variable, tuple[str, ...]] = {}

    def visit(block: Block, loops: tuple[str, ...]) -> None:
        for node in block:
            inner = (*loops, node.variable) if isinstance(node, Loop) else loops
            if isinstance(node, Loop):
                exposed, _ = exposure(node.body)
                for variable, count in mentions(node.body).items():
                    if count == totals[variable] and variable not in exposed:
                        homes[variable] = inner
            if not isinstance(node, DataLoop | While):
                for nested in walk.blocks(node):
                    visit(nested, inner)

    visit(body, ())
    return homes


def mentions(block: Block) -> Counter[Variable]:
    counters = [node.variable for node in walk.nodes(block) if isinstance(node, DataLoop)]
    scalars = [access.variable for access in walk.block_accesses(block) if is_temporary(access)]
    return Counter(scalars + counters)


def exposure(block: Block) -> tuple[set[Variable], set[Variable]]:
    """The variables that the block may read before it sets them, and those it is sure to set,
    whether it runs to its end or is left by an `Exit`.
    """
    flow = _Flow()
    last = flow.block(block, frozenset())
    return flow.exposed, set(_common([last, *flow.at_exits.values()]) or ())


def live_after(node: Node, rest: Block, live: set[Variable]) -> set[Variable]:
    """What may be read once the node ends or is left, if `live` may be after the rest of its block.

    So `live` must hold what is read where an `Exit` leads.
    """
    exposed, defined = exposure(rest)
    return exposed | (live if walk.exits((node,)) else live - defined)


# The variables that are sure to have been set at some place, or None if nothing leads there.
_Set = frozenset[Variable] | None


def _common(ways: Iterable[_Set]) -> _Set:
    reached = [each for each in ways if each is not None]
    return frozenset.intersection(*reached) if reached else None


class _Flow:
    def __init__(self) -> None:
        self.exposed: set[Variable] = set()
        self.at_exits: dict[str, _Set] = {}

    def block(self, block: Block, defined: frozenset[Variable]) -> _Set:
        for node in block:
            if (after := self._node(node, defined)) is None:
                return None
            defined = after
        return defined

    def _node(self, node: Node, defined: frozenset[Variable]) -> _Set:
        read = walk.own_expressions(node)
        if isinstance(node, Assign):
            read = (node.value, *node.target.subscripts)
        self.exposed |= {each.variable for expr in read for each in walk.accesses(expr)} - defined
        inside = defined | {node.variable} if isinstance(node, DataLoop) else defined
        ends = [self.block(nested, inside) for nested in walk.blocks(node)]
        match node:
            case Assign(target):
                return defined | {target.variable}
            case If():
                return _common(ends)
            case Loop() if runs(node) == TRUE and walk.exits(node.body):
                return ends[0]
            case While(label):
                return self.at_exits.pop(label, None)
            case Exit(label):
                self.at_exits[label] = _common([self.at_exits.get(label), defined])
        return None if isinstance(node, Exit | Raise) else defined
