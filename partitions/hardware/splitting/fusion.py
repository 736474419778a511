"""Rewriting a nest with a table's reductions split, the first halves reversed, and both fused.

It assumes that a point's updates commute. The points of different time steps then overlap, so each
has its own copy of a scalar, but only of one that lives and dies in it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import networkx as nx

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most, equal, maximum
from polyopt.nest.analysis.dependences import Computation, Dependence, primes
from polyopt.nest.analysis.dependences import crossing as crossing_cells
from polyopt.nest.analysis.reductions import Contest, neutral
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Access,
    Apply,
    Assign,
    Block,
    Holds,
    If,
    Loop,
    Nest,
    Role,
    Select,
    Variable,
)
from polyopt.nest.points import EVERYTHING, Points, union
from polyopt.nest.scanning import Item, Key, fresh_name, key, scan
from polyopt.partitions.hardware.splitting.crossings import Crossing, Table
from polyopt.partitions.hardware.splitting.updates import Gathering, gathered, in_place
from polyopt.partitions.lattice import linear
from polyopt.partitions.plan.plans import Level, Series, Step
from polyopt.partitions.plan.strides import change, only_direction

# The ready time of an update's older operand. The fused loop counts it down.
_OLDER = "older operand"


@dataclass(frozen=True)
class Fused:
    """The rewritten nest, with the table's loop over time; its loop over space is just inside.

    The fused loops run from at most `first`, a function of time, down to at least `last`. The
    table's first `early` statements must run before its updates. `registers` are the scalars that
    live while a point does.
    """

    nest: Nest
    time_loop: Loop
    first: Affine
    last: int
    early: int
    registers: frozenset[Variable]


def fuse(table: Table, hierarchy: Step) -> Fused | None:
    """None if the table's loops do not map one to one onto its time and space."""
    computation = table.point.computation
    writer = _Writer(table)
    if writer.older & at_most(_OLDER, -SIZE_LIMIT):  # the first step is not at a constant time
        return None
    last = writer.older.least(_OLDER, writer.older.names())
    if not last.is_constant or any(writer.loop_values(each) is None for each in table.order):
        return None
    early = _early_statements(table, last.constant)
    if not early.isdisjoint(table.crossings):
        return None
    starts, rest = writer.point(early)

    loops: list[Loop] = []

    def note(loop: Loop) -> Block:
        loops.append(loop)
        return (loop,)

    def own_item(outer: tuple[Key, ...]) -> Item:
        time, space = map(affine, writer.levels[-2:])
        inner = Key(time, writer.name_of(-2, "l"), finish=note), Key(space, writer.name_of(-1))
        return Item(writer.levels, writer.points, (*outer, *inner), starts + rest)

    items = [
        own_item(keys) if each is None else Item(each.variables, each.domain, keys, (each.node,))
        for each, keys in _places(hierarchy, table.level, ())
    ]
    body = scan(items, EVERYTHING, compact=True)
    if len(loops) != 1:
        return None
    time = writer.levels[-2]
    reach = writer.older.without(set(writer.older.names()) - {time, _OLDER})
    first = maximum(reach.greatest(_OLDER, [_OLDER]), last)
    return Fused(
        with_locals(replace(computation.nest, body=body)),
        loops[0],
        first.substitute({time: loops[0].variable}),
        last.constant,
        len(starts),
        _registers(table) | frozenset(writer.scalars),
    )


def _registers(table: Table) -> frozenset[Variable]:
    """The private scalars that live and die in one point. Those of outer loops stay scalars."""
    computation, levels = table.point.computation, table.point.outer
    inside, outside = (
        {each.variable for statement in statements for each in statement.references}
        for statements in (table.order, {*computation.statements} - {*table.order})
    )
    own = (inside - outside) & computation.private.keys()
    dependences = [each for each in computation.dependences if each.variable in own]
    shared = {each.variable for level in levels for each in crossing_cells(dependences, level)}
    return frozenset(own - shared)


def with_locals(nest: Nest) -> Nest:
    """Declares the locals that the body uses, in place of any others of the same names."""
    used = (each.variable for each in walk.block_accesses(nest.body))
    own = (*nest.variables, *(each for each in used if each.role is Role.LOCAL))
    return replace(nest, variables=tuple({each.name: each for each in own}.values()))


def _level(depth: int) -> str:
    return f"level {depth}"


def _places(
    step: Step, table: Level, path: tuple[Level | int, ...]
) -> Iterator[tuple[Statement | None, tuple[Key, ...]]]:
    """The keys of each statement, and under None those of the table, which is one item."""

    def keys(statement: Statement) -> tuple[Key, ...]:
        return tuple(key(at if isinstance(at, int) else at.functions[statement]) for at in path)

    if step is table:
        levels = map(_level, itertools.count())
        own = zip(path, keys(table.statements[0]), strict=True)
        yield (
            None,
            tuple(
                k if isinstance(at, int) else replace(k, value=affine(next(levels)))
                for at, k in own
            ),
        )
    elif table.statements[0] not in step.statements:
        for each in step.statements:
            yield each, (*keys(each), *map(key, each.order))
    elif isinstance(step, Series):
        for at, inner in enumerate(step.steps):
            yield from _places(inner, table, (*path, at))
    else:
        assert isinstance(step, Level)
        yield from _places(step.inner, table, (*path, step))


def _early_statements(table: Table, last: int) -> set[Statement]:
    """Those that make an operand of some update but their point's last, and all that they need."""
    graph: nx.DiGraph[Statement] = nx.DiGraph()
    feeding = set()
    for each in table.point.dependences:
        graph.add_edge(each.source, each.sink)
        crossing = table.crossings.get(each.sink)
        if crossing and not _meets_result(each):
            ready = (value.substitute(primes(each.sink)) for value in crossing.ready)
            if each.where(all_of(*(at_most(last + 1, value) for value in ready))):
                feeding.add(each.source)
    return feeding.union(*(nx.ancestors(graph, each) for each in feeding))


def _meets_result(dependence: Dependence) -> bool:
    """Whether it ends at something that its sink writes, and not at an operand."""
    access = dependence.sink_reference.access
    return any(each.writes and each.access == access for each in dependence.sink.references)


class _Writer:
    """Writes the body of one point in terms of `levels`, which name the functions that fix it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.levels = tuple(map(_level, range(len(table.point.outer))))
        self.scalars: list[Variable] = []
        self.taken = _names(table.point.computation)
        self.points = union(map(self.points_of, table.order)).convex_cover()
        self.older = union(
            (self.operations(statement) & half).image({_OLDER: older}, statement.variables)
            for statement, crossing in table.crossings.items()
            for half, older in crossing.halves
        )

    def name_of(self, level: int, otherwise: str = "x") -> str:
        value = self.table.point.outer[level][next(iter(self.table.crossings))]
        return value.name or fresh_name(otherwise, self.taken.__contains__)

    def coordinates(self, statement: Statement) -> dict[str, Affine]:
        values = (functions[statement] for functions in self.table.point.outer)
        return dict(zip(self.levels, values, strict=True))

    def operations(self, statement: Statement) -> Points:
        return statement.domain.image(self.coordinates(statement), ())

    def points_of(self, statement: Statement) -> Points:
        return self.operations(statement).without(statement.variables)

    def loop_values(self, statement: Statement) -> Mapping[str, Affine] | None:
        """The loop variables from the levels, and for an update, from its first operand too."""
        zeros = [value - name for name, value in self.coordinates(statement).items()]
        if crossing := self.table.crossings.get(statement):
            zeros.append(crossing.ready[0] - _OLDER)
        return linear.solve(zeros, statement.variables) or linear.solve(
            zeros + statement.domain.equalities(), statement.variables
        )

    def point(self, early: set[Statement]) -> tuple[Block, Block]:
        """What runs as the point starts, a node for each statement, and then the rest."""
        starts: Block = ()
        rest: Block = ()
        for each in self.table.order:
            if crossing := self.table.crossings.get(each):
                parts = self.gathering(each)
                starts += tuple(n for node in parts.start for n in self.once(each, (node,)))
                rest += self.fused_loop(crossing, parts) + self.once(each, parts.finish)
            elif each in early:
                starts += self.once(each, (each.node,))
            else:
                rest += self.once(each, (each.node,))
        return starts, rest

    def once(self, statement: Statement, body: Block) -> Block:
        condition = self.points_of(statement).condition(self.points)
        return walk.when(condition, walk.substitute(body, self.loop_values(statement) or {}))

    def gathering(self, statement: Statement) -> Gathering:
        """Updates go straight to their target unless something must happen to it first."""
        point = self.table.point
        is_awaited = any(
            each.sink is statement and each.source is not statement and _meets_result(each)
            for each in point.dependences
        )
        if not is_awaited and not isinstance(statement.core, Contest):
            return in_place(statement)
        direction = only_direction(statement, point.outer) or {}
        position = next(value for value in statement.order if change(value, direction))
        return gathered(statement, position, self.scalar)

    def scalar(self, wanted: str, kind: Scalar) -> Access:
        self.scalars.append(Variable(fresh_name(wanted, self.taken.__contains__), kind, Role.LOCAL))
        self.taken.add(self.scalars[-1].name)
        return Access(self.scalars[-1])

    def fused_loop(self, crossing: Crossing, parts: Gathering) -> Block:
        statement = crossing.statement
        # isl writes simpler bounds for a loop that counts up, so it is turned round afterwards.
        up = Key(affine(_OLDER), fresh_name("g", self.taken.__contains__), finish=_finished)
        items = [
            Item(
                (*statement.variables, _OLDER),
                self.operations(statement) & half & equal(_OLDER, older),
                (up, key(at)),
                (parts.update,),
            )
            for at, (half, older) in enumerate(crossing.halves)
        ]
        return scan(items, self.points, compact=True)[::-1]


def _finished(loop: Loop) -> Block:
    last = loop.start + (loop.stop - 1 - loop.start) // loop.step * loop.step
    body = _as_one_sum(loop.body)
    return (replace(loop, start=last, stop=loop.start - 1, step=-loop.step, body=body),)


def _as_one_sum(body: Block) -> Block:
    """Adds the two halves' terms in one statement, where the first half has all the iterations."""
    match body:
        case (
            Assign(target, Apply(Op.ADD, (old, first), None)) as update,
            If(Holds() as both, (Assign(_, Apply(Op.ADD, (_, second), None)),), ()),
        ) if old == target:
            term = Select(both, second, neutral(Op.ADD, target.variable.type))
            value = Apply(Op.ADD, (target, Apply(Op.ADD, (first, term))))
            return (replace(update, value=value),)
    return body


def _names(computation: Computation) -> set[str]:
    nest = computation.nest
    taken = {each.name for each in (*nest.arguments, *nest.variables)}
    for statement in computation.statements:
        taken |= {*statement.variables, *(each.variable.name for each in statement.references)}
    return taken
