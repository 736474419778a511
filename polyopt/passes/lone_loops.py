"""Taking a loop out of a realised nest, as a nest of its own, and putting its faster form back."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from polyopt.base.errors import InternalError
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.analysis.assuming import size_names
from polyopt.nest.analysis.scalars import exposure, live_after
from polyopt.nest.ir import (
    Access,
    Block,
    DataLoop,
    Loop,
    Mode,
    Nest,
    Node,
    Role,
    Scope,
    Variable,
    While,
)
from polyopt.nest.scanning import fresh_name

# The faster form of a nest whose affine subscripts are in range.
Planner = Callable[[Nest], Nest]
Path = tuple[Loop | DataLoop, ...]


@dataclass(frozen=True)
class Place:
    """No plan has seen the loops of a place that `is_open`. One that `is_spare` seldom runs."""

    path: Path = ()
    is_open: bool = False
    repeats: bool = False  # it lies in a `While` that does
    is_spare: bool = False

    @property
    def has_threads(self) -> bool:
        return any(has_mode(each, Mode.THREADS) for each in self.path)

    def inside(self, loop: Loop | DataLoop | While) -> Place:
        if isinstance(loop, While):
            return replace(self, is_open=True, repeats=self.repeats or loop.repeats)
        is_open = self.is_open or isinstance(loop, DataLoop)
        return replace(self, path=(*self.path, loop), is_open=is_open)


@dataclass
class LoneLoops:
    nest: Nest
    plan: Planner
    taken: set[str]
    usual: dict[str, int]  # typical values of the sizes, and of the loops and scalars met so far
    added: list[Variable] = field(default_factory=list, kw_only=True)

    def take(self, nest: Nest) -> None:
        """Notes its names."""
        used = [*nest.variables, *(each.variable for each in walk.block_accesses(nest.body))]
        self.taken |= {each.name for each in (*nest.arguments, *used)}
        self.taken.update(*(n.names() for each in used if each.resized for n in each.shape))
        self.taken |= {each.variable for each in walk.nodes(nest.body) if isinstance(each, Loop)}

    def fresh(self, wanted: str) -> Access:
        self.taken.add(name := fresh_name(f"{wanted}.inner", self.taken.__contains__))
        return Access(Variable(name, Scalar.I64, Role.SCRATCH))

    def adopted(self, nest: Nest, roles: dict[Variable, Variable], place: Place) -> Block:
        """The body of a region's own nest, as a part of the whole."""
        back = {new: old for old, new in roles.items()}
        spoken = self.taken | {each.variable.name for each in walk.block_accesses(nest.body)}
        scopes = (each for each in walk.nodes(nest.body) if isinstance(each, Scope))
        for each in dict.fromkeys(itertools.chain(nest.variables, *(s.variables for s in scopes))):
            if each.role is Role.RESULT and each not in back:
                raise InternalError(f"a region has a `{each.name}` of its own")
            if each.name in self.taken and each not in back:
                spoken.add(name := fresh_name(each.name, spoken.__contains__))
                back[each] = replace(each, name=name)
        own = [back.get(each, each) for each in nest.variables if each not in roles.values()]
        known = size_names(self.nest)
        scoped = tuple(
            each for each in own if any(place.has_threads or n.names() - known for n in each.shape)
        )
        self.added += (each for each in own if each not in scoped)
        self.take(nest)
        self.taken |= spoken
        body = self._unshadowed(walk.with_variables(nest.body, back), place.path)
        return (Scope(scoped, body),) if scoped else body

    def _unshadowed(self, block: Block, path: Path) -> Block:
        """A plan avoids only the names that its loops mention."""
        outer = {each.variable for each in path if isinstance(each, Loop)}

        def renamed(node: Node) -> Block:
            if not (isinstance(node, Loop) and node.variable in outer):
                return (node,)
            self.taken.add(name := fresh_name(node.variable, self.taken.__contains__))
            body = walk.substitute(node.body, {node.variable: name})
            return (replace(node, variable=name, body=body),)

        return walk.rewrite_nodes(block, renamed)

    def sizes(self) -> Sizes:
        return Sizes(tuple(sorted(self.usual.items())))

    def alone(self, block: Block, roles: dict[Variable, Variable]) -> Nest:
        """The block as a nest that knows all the names around it."""
        body = walk.with_variables(block, roles)
        own = {each.variable for each in walk.nodes(body) if isinstance(each, Loop)}
        used = dict.fromkeys(roles.values())
        names = sorted(self.taken - own - {each.name for each in used})
        arguments = [Variable(name, Scalar.I64, Role.SIZE) for name in names]
        arguments += (each for each in used if each.role is Role.ARGUMENT)
        variables = tuple(each for each in used if each.role is not Role.ARGUMENT)
        return replace(
            self.nest,
            arguments=tuple(arguments),
            variables=variables,
            body=body,
            returns=None,
            sizes=self.sizes(),
        )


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


def roles_of(
    block: Block, live: set[Variable], own: Collection[Variable] = ()
) -> dict[Variable, Variable]:
    """What its variables are to the block by itself. Only its `own` arrays are local to it."""
    changed, needed = walk.written(block), live | exposure(block)[0]

    def alone(variable: Variable) -> Variable:
        if variable.shape:
            is_shared = variable.role is Role.LOCAL and variable not in own
            return replace(variable, copies=0, role=Role.RESULT if is_shared else variable.role)
        if variable in changed:
            return replace(variable, role=Role.RESULT if variable in needed else Role.LOCAL)
        # A plan's own scalar may stand for affine tests, and its role is what says so.
        return variable if variable.role is Role.SCRATCH else replace(variable, role=Role.ARGUMENT)

    counters = (each.variable for each in walk.nodes(block) if isinstance(each, DataLoop))
    used = (*(each.variable for each in walk.block_accesses(block)), *counters)
    return {each: alone(each) for each in used}


def on_one_thread(block: Block) -> Block:
    return walk.rewrite_nodes(block, lambda node: (without_mode(node, Mode.THREADS),))


def has_mode(node: Node, mode: Mode) -> bool:
    return isinstance(node, Loop) and node.mode is mode


def without_mode(node: Node, mode: Mode) -> Node:
    if isinstance(node, Loop) and node.mode is mode:
        return replace(node, mode=Mode.SERIAL, in_step=0)
    return node
