"""A nest taken apart into statements, each with its domain, its order and its references.

A statement is known by its position, never by its node: one node may stand in two places, and two
may be spelled alike. An `if` on the data is one statement, and dependences do not reach inside it.
So an update in it counts as one only if nothing else in the same operation touches its element.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

from polyopt.base.errors import Span
from polyopt.base.locks import cached_property
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import ANY_SIZES, Sizes
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, equal
from polyopt.nest.analysis.control import Reach, is_affine, reached_blocks, reached_parts
from polyopt.nest.analysis.reductions import Contest, as_contest, as_reduction
from polyopt.nest.hashing import hashed_once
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
    Resize,
    Role,
    Variable,
)
from polyopt.nest.points import Points, where


class Use(Enum):
    READ = "read"
    WRITE = "write"
    UPDATE = "update"  # the target of a reduction


@hashed_once
@dataclass(frozen=True)
class Reference:
    """A use of a variable. A subscript of None may be anything.

    A private scalar counts as an array, with an element for each iteration of its home loop.
    `site` numbers the updates of a statement.
    """

    access: Access
    use: Use
    element: tuple[Affine | None, ...]
    reach: Reach
    op: Op | None = None
    site: int | None = None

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
    sizes: Sizes = field(default=ANY_SIZES, repr=False)

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(loop.variable for loop in self.loops)

    @property
    def reduction(self) -> Reduce | None:
        return self.core.reduction if isinstance(self.core, Contest) else self.core

    @property
    def contested(self) -> frozenset[Reference]:
        """What its contest sets, and its reads of the best so far."""
        best = self.reduction.target if self.reduction else None
        return frozenset(each for each in self.references if each.writes or each.access == best)

    @property
    def span(self) -> Span | None:
        span: Span | None = getattr(self.node, "span", None)
        return span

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

    def with_updates(self, chosen: Collection[Reference], reassociate: bool) -> Block:
        """Its code, in which these of its updates are `Reduce` nodes."""
        sites, wanted = itertools.count(), {each.site for each in chosen}

        def explicit(node: Node) -> Node:
            if (update := as_reduction(node, reassociate)) is None:
                return walk.map_blocks(node, lambda block: tuple(map(explicit, block)))
            return update if next(sites) in wanted else node

        return (explicit(self.node) if chosen else self.node,)


def extract(
    body: Block,
    private: Mapping[Variable, tuple[str, ...]],
    reassociate: bool,
    sizes: Sizes = ANY_SIZES,
) -> tuple[Statement, ...]:
    """The statements that can run, in source order. Conditions must have been sunk."""
    live = [leaf for leaf in _leaves(body, (), (), Reach()) if where(leaf[-1].condition)]
    statements: list[Statement] = []
    for node, loops, position, reach in live:
        guards, core = _peel_guards(node, reassociate)
        found = _References(private, reassociate).of((node,), replace(reach, loops=()))
        name, domain = f"S{len(statements)}", where(reach.condition)
        references = tuple(dict.fromkeys(found))
        if core is None:
            references = tuple(dict.fromkeys(_opaque(references)))
        statements.append(
            Statement(name, node, loops, position, domain, references, core, guards, sizes)
        )
    return tuple(statements)


def _opaque(references: Sequence[Reference]) -> Iterator[Reference]:
    """An update is a plain read and write if its own operation may see its effect."""

    def may_meet(update: Reference, other: Reference) -> bool:
        pairs = zip(update.element, other.element, strict=True)
        same = (equal(left, right) for left, right in pairs if left and right)
        return bool(update.points & other.points & all_of(*same))

    for each in references:
        rivals = (r for r in references if r.variable == each.variable and r.op is not each.op)
        if each.use is Use.UPDATE and any(may_meet(each, other) for other in rivals):
            yield from (replace(each, use=use, op=None, site=None) for use in (Use.READ, Use.WRITE))
        else:
            yield each


def rewrite_placed(body: Block, change: Callable[[tuple[int, ...], Node], Block]) -> Block:
    """Replaces every statement and every loop around one, inner ones first, by its position.

    A loop's position is the start of those of its statements.
    """

    def visit(block: Block, position: tuple[int, ...], places: Iterator[int]) -> Block:
        return tuple(new for node in block for new in changed(node, position, places))

    def changed(node: Node, position: tuple[int, ...], places: Iterator[int]) -> Block:
        if _is_transparent(node):
            return (walk.map_blocks(node, lambda side: visit(side, position, places)),)
        own = (*position, next(places))
        if isinstance(node, Loop):
            node = replace(node, body=visit(node.body, own, itertools.count()))
        return change(own, node)

    return visit(body, (), itertools.count())


def _is_transparent(node: Node) -> bool:
    """Whether the node only narrows the domains of the statements in it."""
    return isinstance(node, If) and is_affine(node.condition)


def _has_loops(node: Node) -> bool:
    if isinstance(node, If):
        return not node.seldom and any(map(_has_loops, node.then + node.otherwise))
    return isinstance(node, Loop)


def sink_conditions(body: Block) -> Block:
    """Moves data-dependent conditions inside the loops they govern, so those stay affine."""
    taken = {each.name for each in walk.written(body)}
    names = (name for n in itertools.count(1) if (name := f"condition.{n}") not in taken)
    return _sink_conditions(body, (Variable(name, Scalar.BOOL, Role.LOCAL) for name in names))


def _sink_conditions(block: Block, flags: Iterator[Variable]) -> Block:
    def governed(body: Block, test: Expr) -> Block:
        return tuple(
            walk.map_blocks(node, lambda inner: governed(inner, test))
            if isinstance(node, Loop) or _is_transparent(node)
            else If(test, (node,), (), getattr(node, "span", None), sunk=True)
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
        if _is_transparent(node):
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
    sites: Iterator[int] = field(default_factory=itertools.count)

    def of(self, block: Block, reach: Reach) -> Iterator[Reference]:
        for node in block:
            match as_reduction(node, self.reassociate) or node:
                case Reduce(target, op, value):
                    yield from self.reads((value, *target.subscripts), reach)
                    update = self.reference(target, Use.UPDATE, reach)
                    yield replace(update, op=op, site=next(self.sites))
                case Assign(target, value):
                    yield from self.reads((value, *target.subscripts), reach)
                    yield self.reference(target, Use.WRITE, reach)
                case Resize(target):
                    yield from self.reads(target.subscripts, reach)
                    # The extents are in registers, which keeps it off threads and out of lanes.
                    extents = Variable(f"{target.variable.name}.shape", Scalar.I64, Role.LOCAL)
                    for each in (target, Access(extents)):
                        yield self.reference(each, Use.WRITE, reach)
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

    def reference(self, access: Access, use: Use, reach: Reach) -> Reference:
        element: tuple[Affine | None, ...] = tuple(
            each.value
            if isinstance(each, Index) and each.value.names().isdisjoint(reach.loops)
            else None
            for each in access.subscripts
        )
        if access.variable in self.private:
            element = tuple(map(affine, self.private[access.variable]))
        return Reference(access, use, element, reach)
