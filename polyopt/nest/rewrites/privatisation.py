"""Array privatisation: a work array that each iteration fills afresh gets a copy for each.

It assumes that every write of the array is sure to happen, and that every read follows one in the
same iteration. The array ends with the last value of each element, as it may be read afterwards.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import affine, all_of, equal
from polyopt.nest.analysis.dependences import Computation, dissect, prime
from polyopt.nest.analysis.statements import Reference, Statement, Use, rewrite_placed
from polyopt.nest.ir import Access, Assign, Block, Expr, Loop, Node, Role, Variable
from polyopt.nest.points import union
from polyopt.nest.scanning import fresh_name, scan_set

Member = tuple[Statement, Reference]


def with_private_arrays(computation: Computation) -> Computation:
    """Rewrites the first such array. One is enough to free the loops of a typical nest."""
    for _, statements in itertools.groupby(computation.statements, lambda each: each.position[0]):
        members = [(s, each) for s in statements for each in s.references]
        for array in dict.fromkeys(each.variable for _, each in members if each.writes):
            own = [member for member in members if member[1].variable == array]
            outer = _repeating_loops(own, members) if array.shape else ()
            if outer and all(is_filled_first(member, outer, computation) for member in own):
                change = functools.partial(_privatised, own, outer, computation)
                nest = replace(computation.nest, body=rewrite_placed(computation.nest.body, change))
                return dissect(nest, computation.private, computation.reassociate)
    return computation


def _repeating_loops(own: Sequence[Member], members: Sequence[Member]) -> tuple[str, ...]:
    """The outer loops that reuse the array, if they also fill a table as large as the copies."""
    if any(each.subscripts is None for _, each in own):
        return ()
    first, sample = own[0]
    used = frozenset().union(*(walk.names(each.access) for _, each in own))
    shared = first.variables[: min(first.shared_depth(statement) for statement, _ in own)]
    outer = shared[: next((at for at, name in enumerate(shared) if name in used), len(shared))]
    rank = len(outer) + len(sample.element)
    tables = (each.access for _, each in members if each.writes and len(each.element) >= rank)
    return outer if any(set(outer) <= walk.names(table) for table in tables) else ()


def is_filled_first(member: Member, outer: Sequence[str], computation: Computation) -> bool:
    statement, reference = member
    if reference.use is Use.WRITE:
        return reference.reach.certain
    same_iteration = all_of(*(equal(name, prime(name)) for name in outer))
    unprimed = {prime(name): name for name in statement.variables}
    served = union(
        (each.pairs & same_iteration).without(each.source.variables).renamed(unprimed)
        for each in computation.dependences
        if (each.sink, each.sink_reference) == member
        and each.source_reference.use is Use.WRITE
        and each.source.shared_depth(statement) >= len(outer)
    )
    return reference.points <= served


def _privatised(
    own: Sequence[Member],
    outer: Sequence[str],
    computation: Computation,
    position: tuple[int, ...],
    loop: Node,
) -> Block:
    """The loop with its copies, and then the last value of each element put where it belongs."""
    first, array = own[0][0], own[0][1].variable
    if not isinstance(loop, Loop) or position != first.position[:1]:
        return (loop,)
    axes = [f"element.{axis}" for axis in range(len(array.shape))]
    names = [*outer, *axes]
    written = union(
        each.points.image(
            dict(zip(axes, each.subscripts or (), strict=True)), s.variables[len(outer) :]
        )
        for s, each in own
        if each.writes
    )
    lows, shape = written.box([affine(name) for name in names], names)
    taken = {access.variable.name for access in walk.block_accesses(computation.nest.body)}
    copies = Variable(
        fresh_name(f"{array.name}.copies", taken.__contains__), array.type, Role.LOCAL, shape
    )

    def moved(expr: Expr) -> Expr:
        # Other subscripts are only in statements that never run.
        if not (
            isinstance(expr, Access) and expr.variable == array and walk.affine_subscripts(expr)
        ):
            return walk.map_operands(expr, moved)
        place = (*map(affine, outer), *(walk.affine_subscripts(expr) or ()))
        element = walk.element(
            copies, *(value - low for value, low in zip(place, lows, strict=True))
        )
        return replace(element, span=expr.span)

    element = walk.element(array, *map(affine, axes))
    last = written.first([-first.progress(depth) for depth in range(len(outer))])
    keep = scan_set(
        names, last, computation.possible_sizes, (Assign(element, moved(element), loop.span),)
    )
    return walk.map_expressions((loop,), moved) + keep
