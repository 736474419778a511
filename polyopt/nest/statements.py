"""A nest taken apart into statements, each with its domain, its order and its references."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.control import Reach, is_affine, reached_blocks, reached_parts
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    DataLoop,
    Expr,
    If,
    Index,
    Loop,
    Node,
    Reduce,
    Role,
    Variable,
)
from polyopt.nest.points import Points, where
from polyopt.nest.reductions import Contest, as_contest, as_reduction


class Use(Enum):
    READ = "read"
    WRITE = "write"
    UPDATE = "update"  # the target of a reduction


@dataclass(frozen=True)
class Reference:
    """A use of a variable. A subscript of None may be anything.

    A private scalar counts as an array, with an element for each iteration of its home loop.
    """

    access: Access
    use: Use
    element: tuple[Affine | None, ...]
    reach: Reach
    op: Op | None = None

    @property
    def variable(self) -> Variable:
        return self.access.variable

    @property
    def writes(self) -> bool:
        return self.use is not Use.READ

    @property
    def subscripts(self) -> tuple[Affine, ...] | None:
        known = tuple(value for value in self.element if value is not None)
        return known if len(known) == len(self.element) else None

    @property
    def points(self) -> Points:
        return where(self.reach.condition).without(self.reach.loops)


@dataclass(frozen=True, eq=False)
class Statement:
    """A node that runs whole, once for each point of its domain.

    `position` has its place in the function, then in each of its loops. If the node is one
    reduction or contest under data-dependent `guards`, then `core` is that.
    """

    name: str
    node: Node = field(repr=False)
    loops: tuple[Loop, ...] = field(repr=False)
    position: tuple[int, ...] = field(repr=False)
    domain: Points = field(repr=False)
    references: tuple[Reference, ...] = field(repr=False)
    core: Reduce | Contest | None = field(repr=False)
    guards: tuple[Expr, ...] = field(repr=False)

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(loop.variable for loop in self.loops)

    @property
    def reduction(self) -> Reduce | None:
        return self.core.reduction if isinstance(self.core, Contest) else self.core

    @property
    def span(self) -> Span | None:
        return self.node.span if isinstance(self.node, Assign | If | DataLoop) else None

    def progress(self, depth: int) -> Affine:
        """A function that grows as the loop at this depth goes on."""
        loop = self.loops[depth]
        return affine(loop.variable) * (1 if loop.step > 0 else -1)

    @property
    def order(self) -> tuple[Affine, ...]:
        """The source order: operations run in the lexicographic order of these values."""
        inner = ((self.progress(d), affine(at)) for d, at in enumerate(self.position[1:]))
        return (affine(self.position[0]), *itertools.chain.from_iterable(inner))

    def shared_depth(self, other: Statement) -> int:
        """How many loops are around both statements."""
        depth = min(len(self.loops), len(other.loops))
        return next((d for d in range(depth) if self.position[d] != other.position[d]), depth)


def extract(
    body: Block, private: Mapping[Variable, tuple[str, ...]], reassociate: bool
) -> tuple[Statement, ...]:
    """The statements that can run, in source order. Conditions must have been sunk."""
    live = [leaf for leaf in _leaves(body, (), (), Reach()) if where(leaf[-1].condition)]
    statements: list[Statement] = []
    for node, loops, position, reach in live:
        guards, core = _peel_guards(node, reassociate)
        found = _References(private, reassociate).of((node,), replace(reach, loops=()))
        name, domain = f"S{len(statements)}", where(reach.condition)
        references = tuple(dict.fromkeys(found))
        statements.append(Statement(name, node, loops, position, domain, references, core, guards))
    return tuple(statements)


def _has_loops(node: Node) -> bool:
    if isinstance(node, If):
        return any(map(_has_loops, node.then + node.otherwise))
    return isinstance(node, Loop)


def sink_conditions(body: Block) -> Block:
    """Moves data-dependent conditions inside the loops they govern, so those stay affine."""
    flags = (Variable(f"condition.{n}", Scalar.BOOL, Role.LOCAL) for n in itertools.count(1))
    return _sink_conditions(body, flags)


def _sink_conditions(block: Block, flags: Iterator[Variable]) -> Block:
    def governed(body: Block, test: Expr) -> Block:
        return tuple(
            walk.map_blocks(node, lambda inner: governed(inner, test))
            if isinstance(node, Loop) or (isinstance(node, If) and is_affine(node.condition))
            else If(test, (node,), (), getattr(node, "span", None))
            for node in body
        )

    result: list[Node] = []
    for node in block:
        if not _has_loops(node):
            result.append(node)
            continue
        node = walk.map_blocks(node, lambda inner: _sink_conditions(inner, flags))
        if isinstance(node, If) and not is_affine(node.condition):
            flag = Access(next(flags))
            result.append(Assign(flag, node.condition, node.span))
            # The flag hides what the test says about the loops, which may keep subscripts in range.
            tests: list[Expr] = [flag, Apply(Op.NOT, (flag,))]
            for (side, reach), test in zip(reached_blocks(node, Reach()), tests, strict=True):
                result += walk.when(reach.condition, governed(side, test))
        else:
            result.append(node)
    return tuple(result)


def _leaves(
    block: Block,
    loops: tuple[Loop, ...],
    position: tuple[int, ...],
    reach: Reach,
    places: Iterator[int] | None = None,
) -> Iterator[tuple[Node, tuple[Loop, ...], tuple[int, ...], Reach]]:
    places = itertools.count() if places is None else places
    for node in block:
        if isinstance(node, If) and is_affine(node.condition):
            for side, within in reached_blocks(node, reach):
                yield from _leaves(side, loops, position, within, places)
        elif isinstance(node, Loop):
            inner = (*position, next(places))
            yield from _leaves(node.body, (*loops, node), inner, reach.inside(node))
        else:
            yield node, loops, (*position, next(places)), _where_it_matters(node, reach)


def _where_it_matters(node: Node, reach: Reach) -> Reach:
    """Leaves out the iterations in which the node's conditions are sure to fail."""
    while isinstance(node, If) and not node.otherwise and not walk.can_fault(node.condition):
        reach = replace(reach, condition=reach.given(node.condition, True).condition)
        if len(node.then) != 1:
            break
        node = node.then[0]
    return reach


def _peel_guards(node: Node, reassociate: bool) -> tuple[tuple[Expr, ...], Reduce | Contest | None]:
    guards: list[Expr] = []
    while (core := as_reduction(node, reassociate) or as_contest(node)) is None:
        if not (isinstance(node, If) and len(node.then) == 1 and not node.otherwise):
            return (), None
        guards.append(node.condition)
        node = node.then[0]
    targets = {each.target for each in walk.nodes((node,)) if isinstance(each, Assign)}
    if any(access in targets for guard in guards for access in walk.accesses(guard)):
        return (), None
    return tuple(guards), core


@dataclass(frozen=True)
class _References:
    """Finds references. The `loops` of a reach are those inside the statement."""

    private: Mapping[Variable, tuple[str, ...]]
    reassociate: bool

    def of(self, block: Block, reach: Reach) -> Iterator[Reference]:
        for node in block:
            match as_reduction(node, self.reassociate) or node:
                case Reduce(target, op, value):
                    yield from self.reads((value, *target.subscripts), reach)
                    yield self.reference(target, Use.UPDATE, reach, op)
                case Assign(target, value):
                    yield from self.reads((value, *target.subscripts), reach)
                    yield self.reference(target, Use.WRITE, reach)
                case _:
                    yield from self.reads(walk.own_expressions(node), reach)
                    if isinstance(node, DataLoop):
                        yield self.reference(Access(node.variable), Use.WRITE, reach)
                    for inner, within in reached_blocks(node, reach):
                        yield from self.of(inner, within)

    def reads(self, expressions: tuple[Expr, ...], reach: Reach) -> Iterator[Reference]:
        for expr in expressions:
            for part, within in reached_parts(expr, reach):
                if isinstance(part, Access):
                    yield self.reference(part, Use.READ, within)

    def reference(self, access: Access, use: Use, reach: Reach, op: Op | None = None) -> Reference:
        element: tuple[Affine | None, ...] = tuple(
            each.value
            if isinstance(each, Index) and each.value.names().isdisjoint(reach.loops)
            else None
            for each in access.subscripts
        )
        if access.variable in self.private:
            element = tuple(map(affine, self.private[access.variable]))
        return Reference(access, use, element, reach, op)
