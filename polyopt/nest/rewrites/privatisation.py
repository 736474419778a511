"""Array privatisation: a work array that each iteration makes or fills afresh gets a copy for each.

The copies are one array with the iteration in front, which a plan may fold into one for each
thread. It assumes that an array made in a loop is undefined there, and that any other element is
read only after a write in the same iteration that is sure to happen. An array that may be read
afterwards ends with the last value of each element.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, equal
from polyopt.nest.analysis.dependences import (
    Box,
    Computation,
    Kind,
    crossing,
    dissect,
    element_names,
    elements,
    precedes,
    prime,
    primes,
    touched_box,
    whole_box,
)
from polyopt.nest.analysis.statements import Reference, Statement, Use, rewrite_placed
from polyopt.nest.ir import Access, Assign, Block, Expr, Index, Loop, Node, Role, Variable
from polyopt.nest.points import union
from polyopt.nest.scanning import fresh_name, scan_set

Member = tuple[Statement, Reference]


@dataclass(frozen=True)
class _Private:
    """An array with its uses in one outermost loop, and how many loops its values stay within."""

    array: Variable
    members: Sequence[Member]
    depth: int
    is_kept: bool  # for what follows the loop

    @property
    def first(self) -> Statement:
        return self.members[0][0]


@dataclass(frozen=True)
class Copies:
    """An array with a `box` of another's elements for each iteration, which is at `own`."""

    array: Variable
    own: tuple[Affine, ...]
    box: Box

    @classmethod
    def of(
        cls, original: Variable, name: str, users: Sequence[Statement], depth: int, box: Box
    ) -> Copies:
        outer = users[0].variables[:depth]
        iterations = union(each.domain.without(each.variables[depth:]) for each in users)
        lows, counts = iterations.box([affine(each) for each in outer], outer)
        array = Variable(
            name,
            original.type,
            Role.LOCAL,
            (*counts, *box[1]),
            stands_for=original,
            added_axes=depth,
            copies=depth,
        )
        return cls(array, tuple(affine(n) - low for n, low in zip(outer, lows, strict=True)), box)

    def place(self, access: Access) -> Access:
        inside = walk.shifted(access.subscripts, self.box[0])
        return Access(self.array, (*map(Index, self.own), *inside), access.span)


def with_private_arrays(computation: Computation) -> Computation:
    found: list[_Private] = []
    for _, group in itertools.groupby(computation.statements, lambda each: each.position[0]):
        own = list(_private_arrays(list(group), computation))
        found += own if _frees_a_loop(own, computation) else ()
    if not found:
        return computation
    body = computation.nest.body
    for each in found:
        body = _privatised(body, each, computation)
    return dissect(
        replace(computation.nest, body=body), computation.private, computation.reassociate
    )


def _private_arrays(statements: list[Statement], computation: Computation) -> Iterator[_Private]:
    members = [(s, each) for s in statements for each in s.references]
    for array in dict.fromkeys(r.variable for _, r in members if r.writes and r.variable.shape):
        if array.resized:
            continue
        own = [member for member in members if member[1].variable == array]
        first = own[0][0]
        is_kept = array.role is not Role.LOCAL or any(
            each.variable == array and each.source in statements and each.sink not in statements
            for each in computation.dependences
            if each.kind is Kind.FLOW
        )
        for depth in range(min(first.shared_depth(s) for s, _ in own), 0, -1):
            outer = first.variables[:depth]
            is_new = outer[-1] in array.made_in and not is_kept
            if any(each and each.slope(outer[-1]) for each in own[0][1].element):
                continue
            if is_new or all(is_filled_first(member, outer, computation) for member in own):
                yield _Private(array, own, depth, is_kept)
                break


def _frees_a_loop(found: Sequence[_Private], computation: Computation) -> bool:
    """Whether these arrays are all that orders the iterations of some loop."""
    arrays = {each.array for each in found}
    loops = {each.first.position[: at + 1] for each in found for at in range(each.depth)}
    for position in sorted(loops):
        depth = len(position) - 1
        inside = [s for s in computation.statements if s.position[: depth + 1] == position]
        same = all_of(*(equal(name, prime(name)) for name in inside[0].variables[:depth]))
        own = (d for d in computation.dependences if d.source in inside and d.sink in inside)
        near = filter(None, (each.where(same) for each in own if each.kind is not Kind.REDUCTION))
        carried = crossing(near, {each: each.progress(depth) for each in inside})
        if carried and all(each.variable in arrays for each in carried):
            return True
    return False


def is_filled_first(member: Member, outer: Sequence[str], computation: Computation) -> bool:
    """Whether all that a reference may touch is sure to be written, by then, in its iteration."""
    statement, reference = member
    if _is_sure_write(reference):
        return True
    same_iteration = all_of(*(equal(name, prime(name)) for name in outer))
    served = union(
        (elements(write) & same_iteration & precedes(writer, statement)).without(writer.variables)
        for writer in computation.statements
        if writer.shared_depth(statement) >= len(outer)
        for write in writer.references
        if write.variable == reference.variable and _is_sure_write(write)
    )
    return elements(reference).renamed(primes(statement)) <= served


def _is_sure_write(reference: Reference) -> bool:
    return reference.use is Use.WRITE and is_sure(reference)


def is_sure(reference: Reference) -> bool:
    """Whether it touches all the elements that it may."""
    return (
        reference.reach.certain and reference.subscripts is not None and not reference.reach.loops
    )


def _touched_part(private: _Private) -> Box:
    """Its first element and its extents. A buffer from outside may be far larger than its use."""
    array = private.array
    is_fitted = array.made_in or all(each.is_constant for each in array.shape)
    return whole_box(array) if is_fitted else touched_box(private.members)


def _privatised(body: Block, private: _Private, computation: Computation) -> Block:
    array, first, depth = private.array, private.first, private.depth
    axes = element_names(array)
    written = union(
        elements(each).without(s.variables[depth:])
        for s, each in private.members
        if _is_sure_write(each)
    )
    taken = {access.variable.name for access in walk.block_accesses(body)}
    name = fresh_name(f"{array.name}.copies", taken.__contains__)
    copies = Copies.of(array, name, [s for s, _ in private.members], depth, _touched_part(private))

    def moved(expr: Expr) -> Expr:
        expr = walk.map_operands(expr, moved)
        return copies.place(expr) if isinstance(expr, Access) and expr.variable == array else expr

    def change(position: tuple[int, ...], node: Node) -> Block:
        if position != first.position[:depth]:
            return (node,)
        assert isinstance(node, Loop)
        inside = walk.map_expressions(node.body, moved)
        if private.is_kept:
            element = walk.element(array, *map(affine, axes))
            last = written.first([-first.progress(each) for each in range(depth)])
            keep = Assign(element, moved(element), node.span)
            inside += scan_set(axes, last, computation.possible_sizes, (keep,))
        return (replace(node, body=inside),)

    return rewrite_placed(body, change)
