"""Where local scalars are mentioned, and which of them carry nothing between iterations."""

from __future__ import annotations

from collections import Counter

from polyopt.nest import walk
from polyopt.nest.ir import Access, Assign, Block, DataLoop, If, Loop, Role, Variable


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
            if not isinstance(node, DataLoop):
                for nested in walk.blocks(node):
                    visit(nested, inner)

    visit(body, ())
    return homes


def mentions(block: Block) -> Counter[Variable]:
    counters = [node.variable for node in walk.nodes(block) if isinstance(node, DataLoop)]
    scalars = [access.variable for access in walk.block_accesses(block) if is_temporary(access)]
    return Counter(scalars + counters)


def exposure(block: Block) -> tuple[set[Variable], set[Variable]]:
    """The variables that the block may read before it sets them, and those it is sure to set."""
    exposed: set[Variable] = set()
    defined: set[Variable] = set()
    for node in block:
        read = walk.own_expressions(node)
        if isinstance(node, Assign):
            read = (node.value, *node.target.subscripts)
        exposed |= {access.variable for expr in read for access in walk.accesses(expr)} - defined
        inner = [exposure(nested) for nested in walk.blocks(node)]
        counter = {node.variable} if isinstance(node, DataLoop) else set()
        for needs, _ in inner:
            exposed |= needs - defined - counter
        if isinstance(node, Assign):
            defined.add(node.target.variable)
        elif isinstance(node, If):
            defined |= inner[0][1] & inner[1][1]
    return exposed, defined
