"""Staging: each problem of a batch works on private copies of its slices of shared arrays.

A slice is copied in before the problem, and what the problem is sure to write is copied out after
it. Any other write goes to both, or if it may come again and again, marks its element to be copied
out. It assumes that no dependence joins two iterations of the loop.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.base.locks import cached_property
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.analysis.dependences import Computation, element_names, touched_box
from polyopt.nest.analysis.statements import Reference, Statement, Use
from polyopt.nest.ir import Access, Assign, Block, Const, Expr, If, Index, Node, Variable
from polyopt.nest.points import Points, union, where
from polyopt.nest.rewrites.privatisation import Copies, Member, is_filled_first, is_sure
from polyopt.nest.scanning import scan_set


@dataclass(frozen=True)
class Slice:
    """The elements of an array with these subscripts, which `members` use. None stands for any."""

    array: Variable
    place: tuple[Affine | None, ...]
    members: tuple[Member, ...]


def slices(statements: Sequence[Statement], depth: int) -> Iterator[Slice]:
    """Those that go with the loop at this depth. An array that is written has one, or none."""
    outer = statements[0].variables[: depth + 1]
    found: dict[Variable, dict[tuple[Affine | None, ...], list[Member]]] = defaultdict(dict)
    for statement in statements:
        for each in statement.references:
            if each.variable.shape and not each.variable.copies:
                place = _place(each, outer, statement.variables[depth + 1 :])
                found[each.variable].setdefault(place, []).append((statement, each))
    for array, groups in found.items():
        uses = [each for group in groups.values() for _, each in group]
        inputs = (a for each in uses for s in each.access.subscripts for a in walk.accesses(s))
        is_tangled = len(groups) > 1 or any(each.variable == array for each in inputs)
        if not (is_tangled and any(each.writes for each in uses)):
            own = (p for p in groups if None in p and any(v and outer[-1] in v.names() for v in p))
            yield from (Slice(array, place, tuple(groups[place])) for place in own)


def _place(
    reference: Reference, outer: Sequence[str], inner: Sequence[str]
) -> tuple[Affine | None, ...]:
    """Nothing is fixed if some subscript mixes the batch with the loops inside it."""
    own = [walk.names(each) for each in reference.access.subscripts]
    place = tuple(
        value if value and names.intersection(outer) and names.isdisjoint(inner) else None
        for value, names in zip(reference.element, own, strict=True)
    )
    pairs = zip(place, reference.access.subscripts, own, strict=True)
    is_mixed = any(v is None and isinstance(s, Index) and outer[-1] in n for v, s, n in pairs)
    return (None,) * len(place) if is_mixed else place


def is_repeated(statement: Statement, reference: Reference, depth: int) -> bool:
    """Whether some loop inside the one at this depth leaves it at one element."""
    named = {name for each in reference.subscripts or () for name in each.names()}
    return bool(named) and not named.issuperset(statement.variables[depth + 1 :])


def staged(
    body: Block,
    chosen: Sequence[Slice],
    depth: int,
    computation: Computation,
    fresh: Callable[[str], str],
) -> Block:
    """The body of the loop at this depth."""
    stages = [
        _Stage(each, depth, computation, fresh(f"{each.array.name}.staged")) for each in chosen
    ]
    homes = {r.access: stage for stage in stages for _, r in stage.part.members}

    def moved(expr: Expr) -> Expr:
        new = walk.map_operands(expr, moved)
        return homes[expr].copy_of(new) if isinstance(new, Access) and expr in homes else new

    def redirected(node: Node) -> Block:
        new = walk.map_own_expressions(node, moved)
        if isinstance(node, Assign) and node.target in homes:
            original = walk.map_operands(node.target, moved)
            assert isinstance(original, Access)
            return new, *homes[node.target].after_write(node, original)
        return (new,)

    return (
        *(node for each in stages for node in each.copy_in()),
        *walk.rewrite_nodes(body, redirected),
        *(node for each in stages for node in each.copy_out()),
    )


@dataclass(frozen=True)
class _Stage:
    part: Slice
    depth: int
    computation: Computation
    name: str

    @cached_property
    def _copies(self) -> Copies:
        part = self.part
        corner, extents = touched_box(part.members)
        return Copies.of(
            part.array,
            self.name,
            [statement for statement, _ in part.members],
            self.depth + 1,
            (
                tuple(own or low for own, low in zip(part.place, corner, strict=True)),
                tuple(affine(1) if own else n for own, n in zip(part.place, extents, strict=True)),
            ),
        )

    @cached_property
    def _written(self) -> Points:
        return self._touched([(s, r) for s, r in self.part.members if r.writes and is_sure(r)])

    @cached_property
    def _unsure(self) -> list[Member]:
        """The writes that may be the only ones to their elements."""
        writes = (each for each in self.part.members if each[1].writes)
        return [each for each in writes if not self._touched([each]) <= self._written]

    @cached_property
    def _marks(self) -> Copies | None:
        if not any(is_repeated(*each, self.depth) for each in self._unsure):
            return None
        flags = replace(self._copies.array, name=f"{self.name}.written", type=Scalar.BOOL)
        return replace(self._copies, array=flags)

    def after_write(self, write: Assign, target: Access) -> Block:
        """The `target` is the write's own, with its subscripts staged."""
        if all(write.target != each.access for _, each in self._unsure):
            return ()
        if self._marks:
            return (Assign(self._marks.place(target), Const(True, Scalar.BOOL), write.span),)
        return (Assign(target, self.copy_of(target), write.span),)

    def copy_of(self, access: Access) -> Access:
        return self._copies.place(access)

    def copy_in(self) -> Block:
        outer = self.part.members[0][0].variables[: self.depth + 1]
        reads = [
            each
            for each in self.part.members
            if each[1].use is not Use.WRITE and not is_filled_first(each, outer, self.computation)
        ]
        points = self._touched(reads)
        # Plain loops are worth a few elements more, but none that the copy has no room for.
        if (hull := points.convex_cover() & points.without(self._axes)) <= self._room:
            points = hull
        code = self._scan(points, self._set(self.copy_of(self._element), self._element))
        if self._marks:
            clear = self._set(self._marks.place(self._element), Const(False, Scalar.BOOL))
            code += self._scan(self._touched(self._unsure), clear)
        return code

    def copy_out(self) -> Block:
        copy = self._set(self._element, self.copy_of(self._element))
        code = self._scan(self._written, copy)
        if self._marks:
            marked = If(self._marks.place(self._element), (copy,), (), copy.span)
            code += self._scan(self._touched(self._unsure) - self._written, marked)
        return code

    @property
    def _axes(self) -> list[str]:
        """The names of the slice's own, with that of adjacent elements last."""
        names = enumerate(element_names(self.part.array))
        own = [(at == self.part.array.unit_axis, n) for at, n in names if not self.part.place[at]]
        return [name for _, name in sorted(own)]

    @property
    def _room(self) -> Points:
        axes = zip(element_names(self.part.array), *self._copies.box, strict=True)
        sides = (
            _between(low, name, low + count) for name, low, count in axes if name in self._axes
        )
        return where(all_of(*sides))

    @property
    def _element(self) -> Access:
        pairs = zip(self.part.place, element_names(self.part.array), strict=True)
        return walk.element(self.part.array, *(own or affine(name) for own, name in pairs))

    def _touched(self, members: Sequence[Member]) -> Points:
        """Affine subscripts are known to be in range, and any other may be anywhere in it."""

        def of(statement: Statement, reference: Reference) -> Points:
            array = reference.variable
            axes = zip(element_names(array), reference.element, array.shape, strict=True)
            named = (
                equal(name, value) if value else _between(affine(0), name, extent)
                for name, value, extent in axes
                if name in self._axes
            )
            inner = statement.variables[self.depth + 1 :]
            return (reference.points & all_of(*named)).without(inner)

        return union(of(*each) for each in members)

    def _set(self, target: Access, value: Expr) -> Assign:
        return Assign(target, value, self.part.members[0][0].span)

    def _scan(self, points: Points, node: Node) -> Block:
        return scan_set(self._axes, points, self.computation.possible_sizes, (node,))


def _between(low: Affine, name: str, beyond: Affine) -> Condition:
    return all_of(at_most(low, name), at_most(name, beyond - 1))
