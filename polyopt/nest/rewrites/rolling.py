"""Unrolling a rolling row into the table that it stands for.

A recurrence that keeps only its last rows ties each iteration to the next by their places in
memory. As a table it can run along its diagonals, and be contracted again to suit those. A scalar
that carries a value along the row becomes a table too.

It assumes that every write of a row is sure to happen, and that each read always finds the value of
a fixed number of iterations before, or else the one that the array had at the start.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most, equal, maximum
from polyopt.nest.analysis.control import iterations, trip_count
from polyopt.nest.analysis.dependences import (
    Computation,
    Kind,
    dissect,
    element_names,
    elements,
    meetings,
    precedes,
    prime,
)
from polyopt.nest.analysis.statements import Reference, Statement, rewrite_placed
from polyopt.nest.ir import Access, Assign, Block, Expr, Index, Loop, Node, Role, Variable
from polyopt.nest.points import NOTHING, Points, union, where
from polyopt.nest.scanning import scan_set

_OLDEST = 2
_COLUMN = "table.column"
_Member = tuple[Statement, Reference]


def with_tables(computation: Computation) -> Computation:
    """Rewrites the first nest of two loops whose inner one is a recurrence."""
    for _, group in itertools.groupby(computation.statements, lambda each: each.position[0]):
        statements = list(group)
        if _is_recurrence(statements, computation):
            changed = dict.fromkeys(
                r.variable for s in statements for r in s.references if r.writes
            )
            rows = [_Row.of(each, statements, computation) for each in changed if each.shape]
            if found := list(filter(None, rows)):
                return _rewritten(found, statements, computation)
    return computation


def _is_recurrence(statements: Sequence[Statement], computation: Computation) -> bool:
    if max(len(each.loops) for each in statements) != 2 or abs(statements[0].loops[0].step) != 1:
        return False
    outer = statements[0].variables[0]
    return any(
        each.where(all_of(equal(outer, prime(outer)), ~equal(inner, prime(inner))))
        for each in computation.dependences
        if each.kind is Kind.FLOW and each.source in statements
        if each.source.shared_depth(each.sink) == 2
        for inner in each.source.variables[1:]
    )


def _done(loop: Loop) -> Affine:
    """How many iterations came before this one."""
    return (affine(loop.variable) - loop.start) * loop.step


@dataclass(frozen=True)
class _Row:
    """`ages` say how many iterations back each read looks, if it ever finds a write there."""

    array: Variable
    loop: Loop
    writes: Sequence[_Member]
    ages: dict[tuple[tuple[int, ...], Access], int]
    unwritten: Points  # the iterations and elements of the table that are read as they start

    @classmethod
    def of(
        cls, array: Variable, statements: Sequence[Statement], computation: Computation
    ) -> _Row | None:
        own = [(s, each) for s in statements for each in s.references if each.variable == array]
        writes, loop = [each for each in own if each[1].writes], statements[0].loops[0]
        if any(each.subscripts is None or each.reach.loops for _, each in own):
            return None
        row, *others = {(each.subscripts or ())[:-1] for _, each in writes}
        names = frozenset().union(*(each.names() for each in row))
        is_rolling = not any(each.is_linear for each in row) and names <= {loop.variable}
        if others or not is_rolling or not all(isinstance(s.node, Assign) for s, _ in writes):
            return None
        ages, unwritten = {}, NOTHING
        for statement, access in dict.fromkeys(_reads(statements, array)):
            reads = [each for each in statement.references if each.access == access]
            if (found := _age(statement, reads, writes)) is None:
                return None
            age, first = found
            if age is not None:
                ages[statement.position, access] = age
                then = {loop.variable: affine(loop.variable) - age * loop.step}
                places = zip(row, reads[0].subscripts or (), strict=False)
                if not statement.domain <= all_of(
                    *(equal(a.substitute(then), b) for a, b in places)
                ):
                    return None
                cells = union(map(elements, reads)) & first
                later = {loop.variable: affine(loop.variable) + age * loop.step}
                unwritten |= cells.without(statement.variables[1:]).substitute(later)
        return cls(array, loop, writes, ages, unwritten)

    @property
    def table(self) -> Variable:
        shape = (trip_count(self.loop) + _OLDEST, self.array.shape[-1])
        return Variable(f"{self.array.name}.table", self.array.type, Role.LOCAL, shape)

    def cell(self, access: Access, age: int = 0) -> Access:
        row = Index(_done(self.loop) + _OLDEST - age)
        return Access(self.table, (row, access.subscripts[-1]), access.span)

    def copies(self, computation: Computation) -> tuple[Block, Block, Block]:
        """Those into the table before the loop and in each iteration, and those out of it after."""
        loop, given, names = self.loop, computation.possible_sizes, element_names(self.array)
        element = walk.element(self.array, *map(affine, names))
        into, out = (Assign(self.cell(element), element),), (Assign(element, self.cell(element)),)
        # Along a slanting edge, a contracted table has room for only one element at a time.
        running = where(iterations(loop))
        edges = (self.unwritten & running).pieces()
        slanting = union(each for each in edges if not each.without([loop.variable]).equalities())
        straight = (self.unwritten - slanting).pieces()
        written = union(elements(each).without(s.variables[1:]) for s, each in self.writes)
        last = written.first([affine(loop.variable) * -loop.step])
        if self.array.role is Role.LOCAL:
            last &= union(
                elements(each).without([*s.variables, *each.reach.loops])
                for s in computation.statements
                if s.position[0] > self.writes[0][0].position[0]
                for each in s.references
                if each.variable == self.array
            )
        return (
            sum((scan_set([loop.variable, *names], each, given, into) for each in straight), ()),
            scan_set(names, slanting, given & running, into),
            scan_set([loop.variable, *names], last, given, out),
        )


def _reads(statements: Sequence[Statement], array: Variable) -> list[tuple[Statement, Access]]:
    return [
        (statement, access)
        for statement in statements
        for expr in _read_parts(statement.node)
        for access in walk.accesses(expr)
        if access.variable == array
    ]


def _read_parts(node: Node) -> list[Expr]:
    if isinstance(node, Assign):
        return [node.value, *node.target.subscripts]
    return list(walk.expressions((node,)))


def _age(
    statement: Statement, references: Sequence[Reference], writes: Sequence[_Member]
) -> tuple[int | None, Points] | None:
    """The one age of what a read finds, if any, and its operations that find no write."""
    loop, unprimed = statement.loops[0], {prime(name): name for name in statement.variables}
    age = (affine(prime(loop.variable)) - loop.variable) * loop.step
    pairs = [
        (writer, meetings(write, statement, each) & precedes(writer, statement))
        for writer, write in writes
        for each in references
    ]

    def served_within(oldest: int | None) -> Points:
        near = all_of() if oldest is None else at_most(age, oldest)
        return union((each & near).without(s.variables).renamed(unprimed) for s, each in pairs)

    served = served_within(None)
    for oldest in range(_OLDEST + 1) if served else ():
        if found := served_within(oldest):
            return (oldest, statement.domain - served) if served <= found else None
    return None if served else (None, NOTHING)


def _rewritten(
    rows: Sequence[_Row], statements: Sequence[Statement], computation: Computation
) -> Computation:
    by_array, place = {each.array: each for each in rows}, statements[0].position[:1]
    parts = zip(*(each.copies(computation) for each in rows), strict=True)
    before, each_time, after = (sum(blocks, ()) for blocks in parts)

    def read(expr: Expr, position: tuple[int, ...]) -> Expr:
        if isinstance(expr, Access) and (row := by_array.get(expr.variable)):
            age = row.ages.get((position, expr))
            return expr if age is None else row.cell(expr, age)
        return walk.map_operands(expr, lambda operand: read(operand, position))

    def change(position: tuple[int, ...], node: Node) -> Block:
        if position[:1] != place:
            return (node,)
        if isinstance(node, Loop):
            if position != place:
                return (node,)
            return (*before, replace(node, body=each_time + _carried(node, computation)), *after)
        if isinstance(node, Assign) and (row := by_array.get(node.target.variable)):
            store = Assign(row.cell(node.target), read(node.value, position), node.span)
            return (_along_the_row(store) if len(position) == 2 else store,)
        return walk.map_expressions((node,), lambda expr: read(expr, position))

    nest = replace(computation.nest, body=rewrite_placed(computation.nest.body, change))
    used = {each.variable for each in walk.block_accesses(nest.body)}
    private = {scalar: home for scalar, home in computation.private.items() if scalar in used}
    return dissect(nest, private, computation.reassociate)


def _along_the_row(store: Assign) -> Node:
    """A loop of one turn gives a store at a bent edge a column, by which it can be scheduled."""
    row, column = walk.affine_subscripts(store.target) or ()
    if column.is_linear:
        return store
    target = walk.element(store.target.variable, row, affine(_COLUMN))
    return Loop(_COLUMN, column, column + 1, 1, (replace(store, target=target),), store.span)


def _carried(outer: Loop, computation: Computation) -> Block:
    """The loop's body, with a table for each scalar that one of its own loops passes along."""
    body = outer.body
    for scalar in (each for each, home in computation.private.items() if len(home) == 1):
        setters = [at for at, node in enumerate(body) if _sets(node, scalar) is not None]
        if len(setters) == 1:
            body = _with_table(scalar, outer, body, setters[0])
    return body


def _sets(loop: Node, scalar: Variable) -> int | None:
    """The place in a loop's body of its first assignment to the scalar, if that is sure to run."""
    if not (isinstance(loop, Loop) and abs(loop.step) == 1):
        return None
    at = next((at for at, node in enumerate(loop.body) if scalar in walk.written((node,))), None)
    return at if at is not None and isinstance(loop.body[at], Assign) else None


def _with_table(scalar: Variable, outer: Loop, body: Block, place: int) -> Block:
    inner = body[place]
    assert isinstance(inner, Loop)
    at, count = _sets(inner, scalar) or 0, trip_count(inner)
    most = maximum(where(iterations(outer)).greatest(count, [outer.variable]), 0)
    table = replace(scalar, name=f"{scalar.name}.table", shape=(trip_count(outer), most + 1))

    def within(block: Block, column: Affine) -> Block:
        cell: dict[Expr, Expr] = {Access(scalar): walk.element(table, _done(outer), column)}
        return walk.map_expressions(block, lambda expr: walk.replace_parts(expr, cell))

    (first,), rest = within(inner.body[at : at + 1], _done(inner)), inner.body[at + 1 :]
    assert isinstance(first, Assign)
    first = replace(first, target=walk.element(table, _done(outer), _done(inner) + 1))
    steps = (*within(inner.body[:at], _done(inner)), first, *within(rest, _done(inner) + 1))
    return (
        *within(body[:place], affine(0)),
        replace(inner, body=steps),
        *within(body[place + 1 :], count),
    )
