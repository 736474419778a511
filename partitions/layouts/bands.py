"""Permutable bands: functions of the loops that no dependence decreases, so they tile together.

The method is that of Bondhugula et al., "A Practical Automatic Polyhedral Parallelizer and
Locality Optimizer", with the objective of Verdoolaege and Janssens, "Scheduling for PPCG". It
assumes only that the dependences are complete: it may widen them, which can lose a band but never
gives a wrong one.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from polyopt.nest.affine import Affine, affine, total
from polyopt.nest.analysis.dependences import Dependence, Kind, prime
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.points import Points, remembered
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.linear import Row, Rows
from polyopt.partitions.lattice.operations import Functions, operations_of
from polyopt.partitions.layouts.cones import Corner, Effort, Sparse, TooHard, generators, value_at
from polyopt.partitions.plan.geometry import freedom_of

_LARGEST_COEFFICIENT, _LARGEST_SHIFT = 4, 16
# A larger constant is a size. Two that are no further apart than this are one size, with offsets.
_LARGEST_OFFSET = 8
_EFFORT = 1_000_000

# What is minimised, in this order: the reach of the dependences in multiples of the sizes, the rest
# of their reach, the functions' multiples of the sizes, and their multiples of the loop variables.
_SIZED_REACH, _REACH, _SIZE_TERMS, _LOOP_TERMS = range(4)
_ONE = -1


@dataclass(frozen=True)
class _Piece:
    """Convex pairs of operations, in the source's and the sink's variables and the sizes."""

    source: Statement
    sink: Statement
    is_binding: bool
    columns: int
    zeros: Rows
    sides: Rows


def outermost_band(
    statements: Sequence[Statement], depth: int, dependences: Sequence[Dependence]
) -> list[Functions]:
    """As many functions as can be found with a fixed effort. The outer `depth` loops are fixed."""
    relations = ((d.source, d.sink, d.kind is not Kind.REDUCTION, d.pairs) for d in dependences)
    return list(_band(tuple(statements), depth, tuple(relations)))


@remembered
def _band(
    statements: tuple[Statement, ...],
    depth: int,
    relations: tuple[tuple[Statement, Statement, bool, Points], ...],
) -> list[Functions]:
    names = [*operations_of(statements).sizes, *statements[0].variables[:depth]]
    pieces: dict[_Piece, None] = {}
    for source, sink, is_binding, pairs in relations:
        columns = [*source.variables[depth:], *map(prime, sink.variables[depth:]), *names]
        for rows in pairs.without(map(prime, sink.variables[:depth])).polyhedra(columns):
            pieces[_Piece(source, sink, is_binding, len(columns), *rows)] = None
    literals = _literals(row[-1] for each in pieces for row in each.zeros + each.sides)
    program = _Program(statements, depth, [*map(affine, names), *map(affine, literals)])
    band: list[Functions] = []
    with contextlib.suppress(TooHard):
        for each in pieces:
            program.respect(_with_sizes_for(literals, each))
        while functions := program.next_functions(band):
            band.append(functions)
    return band


def _literals(constants: Iterable[int]) -> list[int]:
    """The least of each cluster of large constants."""
    found: list[int] = []
    for each in sorted(map(abs, constants)):
        if each > (found[-1] if found else 0) + _LARGEST_OFFSET:
            found.append(each)
    return found


def _with_sizes_for(literals: Sequence[int], piece: _Piece) -> _Piece:
    """The piece with a positive size in place of each literal.

    Otherwise a dependence that spans a loop would seem only a few hundred times worse than one
    between neighbours, and a band would be skewed and shifted to shorten it by a little.
    """

    def lifted(row: Row) -> Row:
        *terms, constant = row
        base = max((each for each in literals if each <= abs(constant)), default=0)
        sign = 1 if constant > 0 else -1
        return (*terms, *(sign * (each == base) for each in literals), constant - sign * base)

    positive = ((*lifted((*[0] * piece.columns, each))[:-1], -1) for each in literals)
    return replace(
        piece,
        columns=piece.columns + len(literals),
        zeros=tuple(map(lifted, piece.zeros)),
        sides=(*positive, *map(lifted, piece.sides)),
    )


class _Program:
    """The integer program for one function. No unknown is negative, so a signed one is a pair."""

    def __init__(self, statements: Sequence[Statement], depth: int, sizes: list[Affine]) -> None:
        self.statements, self.depth, self.sizes = statements, depth, sizes
        self.effort = Effort(_EFFORT)
        self.constraints: dict[Sparse, None] = {((_REACH, 1),): None}
        self.totals: dict[int, int | None] = {_REACH: None}  # what each unknown is counted in
        self.reach = [self._signed(_SIZED_REACH, None) for _ in sizes]
        self.loops: dict[Statement, dict[str, Sparse]] = {}
        self.offsets: dict[Statement, list[Sparse]] = {}
        for each in statements:
            # Those that come first are kept smallest, so that outer loops are preferred.
            free = [name for name in freedom_of(each) if name in each.variables[depth:]]
            own = {name: self._signed(_LOOP_TERMS, _LARGEST_COEFFICIENT) for name in free[::-1]}
            self.loops[each] = {name: own[name] for name in free}
            self.offsets[each] = [self._unknown(_SIZE_TERMS, _LARGEST_COEFFICIENT) for _ in sizes]
            self.offsets[each].append(self._unknown(None, _LARGEST_SHIFT))
        width = max(self.totals, default=0) + 2
        edges = (
            tuple(int(column in (at, total)) for column in range(width))
            for at, total in self.totals.items()
        )
        self.corner = Corner((*[0] * (width - 1), 1), tuple(edges))

    def _unknown(self, total: int | None, largest: int | None) -> Sparse:
        at = _LOOP_TERMS + len(self.totals)
        self.totals[at] = total
        self.constraints[((at, 1),)] = None
        if largest:
            self.constraints[(at, -1), (_ONE, largest)] = None
        return ((at, 1),)

    def _signed(self, total: int, largest: int | None) -> Sparse:
        return _sum([self._unknown(total, largest) for _ in range(2)], (-1, 1))

    def respect(self, piece: _Piece) -> None:
        """Keeps the piece's pairs within the reach, and in order if they must be."""
        first, second = (each.variables[self.depth :] for each in (piece.source, piece.sink))
        both = len(first) + len(second)
        source = [self.loops[piece.source].get(name, ()) for name in first]
        sink = [self.loops[piece.sink].get(name, ()) for name in second]
        offsets = zip(self.offsets[piece.source], self.offsets[piece.sink], strict=True)
        distance = [_sum([each], [-1]) for each in source] + sink
        distance += [_sum(pair, (-1, 1)) for pair in offsets]
        for each in generators(piece.zeros, piece.sides, piece.columns + 1, self.effort):
            self.effort.spend(8 * len(each))
            step = _sum(distance, each)
            reach = _sum([*self.reach, ((_REACH, 1),)], each[both:])
            self.constraints[_sum((reach, step), (1, -1))] = None
            self.constraints[step if piece.is_binding else _sum((reach, step), (1, 1))] = None

    def next_functions(self, band: Sequence[Functions]) -> Functions | None:
        """The best that are new for every statement that would otherwise run out of functions."""
        wanted = max(map(len, self.loops.values())) - len(band)
        if not wanted:
            return None
        novelties = []
        for each, loops in self.loops.items():
            known = (linear.coefficients(functions[each], list(loops)) for functions in band)
            if len(left := linear.kernel(known, len(loops))) >= wanted:
                novelties.append([_sum(loops.values(), row) for row in left])
        point = _best(self.corner, list(self.constraints), novelties, self.effort)
        return {each: self._function(each, point) for each in self.statements} if point else None

    def _function(self, statement: Statement, point: Row) -> Affine:
        terms = [*map(affine, self.loops[statement]), *self.sizes, affine(1)]
        unknowns = [*self.loops[statement].values(), *self.offsets[statement]]
        return total(
            term * value_at(each, point) for term, each in zip(terms, unknowns, strict=True)
        )


def _best(
    corner: Corner,
    constraints: list[Sparse],
    novelties: Sequence[Sequence[Sparse]],
    effort: Effort,
) -> Row | None:
    """A least point at which some value in each of the novelties is not zero.

    Once there is one, another is sought only if it would do away with a kind of reach.
    """
    best: Row | None = None

    def search(start: Corner, known: list[Sparse]) -> None:
        nonlocal best
        if best:
            kinds = (_SIZED_REACH,) if best[_SIZED_REACH] else (_SIZED_REACH, _REACH)
            known = [*(((kind, -1),) for kind in kinds), *known]
        if not (found := start.within(known, effort)) or not (point := found.least(known, effort)):
            return
        stale = (each for each in novelties if not any(value_at(value, point) for value in each))
        if (values := next(stale, None)) is None:
            best = point
            return
        for way in _ways(values):
            if not best or best[_SIZED_REACH] or best[_REACH]:
                search(found, way + known)

    search(corner, constraints)
    return best


def _ways(values: Sequence[Sparse]) -> Iterator[list[Sparse]]:
    """The cases in which the values are not all zero, by the first that is not and by its sign."""
    for at, sign in itertools.product(range(len(values)), (1, -1)):
        zeros = [_sum([each], [side]) for each in values[:at] for side in (1, -1)]
        yield [*zeros, (*_sum([values[at]], [sign]), (_ONE, -1))]


def _sum(parts: Iterable[Sparse], factors: Iterable[int]) -> Sparse:
    found: dict[int, int] = {}
    for part, factor in zip(parts, factors, strict=True):
        for at, coefficient in part if factor else ():
            found[at] = found.get(at, 0) + coefficient * factor
    return tuple([term for term in found.items() if term[1]])
