"""A local array is made only once the tests that may keep it from being used have passed.

A function that turns vast sizes away first then never asks for their memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import FALSE, Affine, any_of, choose
from polyopt.nest.analysis.assuming import size_names
from polyopt.nest.ir import Block, Holds, If, Nest, Node, Role, Scope, Variable, While


def fixed_arrays(nest: Nest) -> list[Variable]:
    """The local ones whose shapes the sizes give."""
    return [v for v in nest.variables if v.shape and v.role is Role.LOCAL and not v.resized]


def with_late_arrays(nest: Nest) -> Nest:
    """Those that are not needed from the start pass from its variables to a `Scope`."""
    arrays = [each for each in fixed_arrays(nest) if any(n.names() for n in each.shape)]
    first, body = _placed([_as_wanted(each, nest) for each in arrays], nest.body)
    others = (each for each in nest.variables if each not in arrays)
    return replace(nest, variables=(*first, *others), body=body)


def _as_wanted(array: Variable, nest: Nest) -> Variable:
    """Empty at the sizes that skip all its uses, for a plan takes an affine `if` apart."""
    wanted = FALSE
    for node in (each for each in nest.body if array.name in _names((each,))):
        match node:
            case If(Holds(test), _, ()) if test.names() <= size_names(nest):
                wanted = any_of(wanted, test)
            case _:
                return array
    return replace(array, shape=(choose(wanted, array.shape[0], Affine()), *array.shape[1:]))


def _placed(arrays: Sequence[Variable], block: Block) -> tuple[list[Variable], Block]:
    """Those that must exist at the start of the block, and the block with scopes for the others."""
    used = [_names((node,)) for node in block] if arrays else []
    stops = [at + 1 for at in range(len(used)) if _may_leave(block[at])]
    starts: dict[int, list[Variable]] = defaultdict(list)
    inner: dict[int, list[Variable]] = defaultdict(list)
    for array in arrays:
        users = [at for at, names in enumerate(used) if array.name in names]
        if len(users) == 1 and _has_home(block[users[0]], array):
            inner[users[0]].append(array)
        elif users:
            starts[max((at for at in stops if at <= users[0]), default=0)].append(array)
    found = tuple(_within(node, inner[at]) if inner[at] else node for at, node in enumerate(block))
    for at in sorted(starts.keys() - {0}, reverse=True):
        found = (*found[:at], Scope(tuple(starts[at]), found[at:]))
    return starts[0], found


def _within(node: Node, arrays: Sequence[Variable]) -> Node:
    def scoped(block: Block) -> Block:
        first, body = _placed(arrays, block)
        return (Scope(tuple(first), body),) if first else body

    if isinstance(node, While):  # which must still end in its `Exit`
        return replace(node, body=scoped(node.body[:-1]) + node.body[-1:])
    return walk.map_blocks(node, scoped)


def _has_home(node: Node, array: Variable) -> bool:
    """Whether all its uses in the node are in one block, which runs once at most."""
    if isinstance(node, If):
        tested = {each.variable.name for each in walk.accesses(node.condition)}
        is_in_both = all(array.name in _names(side) for side in walk.blocks(node))
        return not (is_in_both or array.name in tested)
    return isinstance(node, While) and not node.repeats


def _may_leave(node: Node) -> bool:
    return walk.raises((node,)) or bool(walk.exits((node,)))


def _names(block: Block) -> set[str]:
    return {each.variable.name for each in walk.block_accesses(block)}
