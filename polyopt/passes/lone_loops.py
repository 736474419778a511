"""Taking a loop out of a realised nest, as a nest of its own, and putting its faster form back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from polyopt.base.scalars import Scalar
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.analysis.scalars import exposure, live_after
from polyopt.nest.ir import (
    Block,
    DataLoop,
    Loop,
    Mode,
    Nest,
    Node,
    Role,
    Variable,
)

# The faster form of a nest whose affine subscripts are in range.
Planner = Callable[[Nest], Nest]
Path = tuple[Loop | DataLoop, ...]


@dataclass
class LoneLoops:
    nest: Nest
    plan: Planner
    taken: set[str]
    usual: dict[str, int]  # typical values of the sizes, and of the loops and scalars met so far
    added: list[Variable] = field(default_factory=list, kw_only=True)

    def adopted(self, nest: Nest, roles: dict[Variable, Variable]) -> Block:
        """The body of a loop's own nest, as a part of the whole."""
        self.added += (each for each in nest.variables if each.name not in self.taken)
        self.taken |= {each.name for each in nest.variables}
        return walk.with_variables(nest.body, {new: old for old, new in roles.items()})

    def sizes(self) -> Sizes:
        return Sizes(tuple(sorted(self.usual.items())))

    def alone(self, loop: Loop, roles: dict[Variable, Variable]) -> Nest:
        """The loop as a nest that knows all the names around it."""
        body = walk.with_variables((loop,), roles)
        own = {each.variable for each in walk.nodes(body) if isinstance(each, Loop)}
        used = dict.fromkeys(each.variable for each in walk.block_accesses(body))
        names = sorted(self.taken - own - {each.name for each in used})
        arguments = [Variable(name, Scalar.I64, Role.SIZE) for name in names]
        arguments += (each for each in used if each.role is Role.ARGUMENT)
        variables = tuple(each for each in used if each.role is not Role.ARGUMENT)
        sizes = self.sizes()
        return Nest(self.nest.name, tuple(arguments), variables, body, None, self.nest.span, sizes)


def each_with_live(
    block: Block, live: set[Variable], change: Callable[[Node, set[Variable]], Block]
) -> Block:
    """Changes the nodes that have blocks, given what may be read after each."""
    found: Block = ()
    for at, node in enumerate(block):
        if not walk.blocks(node):
            found += (node,)
            continue
        found += change(node, live_after(node, block[at + 1 :], live))
    return found


def roles_of(loop: Loop, live: set[Variable]) -> dict[Variable, Variable]:
    """What its variables are to the loop by itself."""
    changed, needed = walk.written((loop,)), live | exposure((loop,))[0]

    def alone(variable: Variable) -> Variable:
        if variable.shape:
            return replace(variable, copies=0)
        if variable in changed:
            return replace(variable, role=Role.RESULT if variable in needed else Role.LOCAL)
        # A plan's own scalar may stand for affine tests, and its role is what says so.
        return variable if variable.role is Role.SCRATCH else replace(variable, role=Role.ARGUMENT)

    return {each.variable: alone(each.variable) for each in walk.block_accesses((loop,))}


def on_one_thread(block: Block) -> Block:
    return walk.rewrite_nodes(block, lambda node: (without_mode(node, Mode.THREADS),))


def has_mode(node: Node, mode: Mode) -> bool:
    return isinstance(node, Loop) and node.mode is mode


def without_mode(node: Node, mode: Mode) -> Node:
    if isinstance(node, Loop) and node.mode is mode:
        return replace(node, mode=Mode.SERIAL, in_step=0)
    return node
