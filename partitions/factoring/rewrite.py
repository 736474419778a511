"""Factoring a nest's reductions, where that saves most of their work.

`c[i, j, a] += r[a, b, d] * c[i, k, b] * c[k, j, d]` becomes a sum over k into a table over b and d,
and then one over those. The sums run before the outermost loop that needs none of its own results.
The statement gives way to one update by their total, or if that fails its test, to its own loops.

It assumes that the dependences are all that orders the operations, and that affine subscripts are
in range whatever the data.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Computation, dissect
from polyopt.nest.analysis.reductions import neutral
from polyopt.nest.analysis.statements import Statement, rewrite_placed
from polyopt.nest.ir import Apply, Assign, Block, Expr, If, Node, Reduce
from polyopt.partitions.cost.scratch import allowance, array_bytes
from polyopt.partitions.factoring.order import Sum, cheapest_order, size
from polyopt.partitions.factoring.scaling import MOST_OPERANDS, ScaledSums
from polyopt.partitions.factoring.semirings import (
    LOGARITHMIC,
    Product,
    as_product,
    with_nested_joined,
)
from polyopt.partitions.factoring.site import Site
from polyopt.partitions.factoring.sums import Sums
from polyopt.partitions.factoring.tables import Placed, Tables

_LEAST_GAIN = 2.0
_MINOR = 1 / 8  # of the work: a sum that need not be a product of matrices
_MOST_SUMMED, _MOST_FACTORS = 5, 8
# In updates of a plain sum: an element's test and join, a `logaddexp`, and making a mantissa.
_JOINING, _LOGADDEXP, _SCALING = 2, 40, 25
_FEW_USES = 4  # of each mantissa: tiles, which scale an operand once for all, then do better


def with_factored_sums(computation: Computation) -> Computation:
    found = list(_factorings(computation))
    moves = {each.site.statement: code for each in found if (code := each.interchanged())}
    if moves:
        computation = _replaced(computation, moves)
        found = list(_factorings(computation))
    nest = computation.nest
    taken = {each.variable.name for each in walk.block_accesses(nest.body)}
    taken |= {each.name for each in (*nest.arguments, *nest.variables)}
    written = {}
    for each in found:
        tables = each.written(taken)
        if _is_frugal(tables, computation):
            written[each.site.statement] = tables
    if not written:
        return computation
    arrays = [array for tables in written.values() for array in tables.arrays]
    computation = replace(computation, nest=replace(nest, variables=(*nest.variables, *arrays)))
    return _replaced(computation, {each: tables.code for each, tables in written.items()})


def _is_frugal(tables: Tables, computation: Computation) -> bool:
    """With no known sizes, each table must lie along the axes of one of the source's arrays."""
    sizes, site = computation.nest.sizes, tables.site
    if sizes.typical:
        return sum(array_bytes(each, sizes) for each in tables.arrays) <= allowance(computation)
    shapes = [[v.names() for v in each.element if v] for each in site.statement.references]
    return all(
        any(all({axis} in [names & axes for names in shape] for axis in axes) for shape in shapes)
        for axes in tables.arrays.values()
    )


def _replaced(computation: Computation, changes: Mapping[Statement, Placed]) -> Computation:
    gone = {each.position for each in changes}

    def change(position: tuple[int, ...], node: Node) -> Block:
        before = (new for code in changes.values() for new in code.get(position, ()))
        return () if position in gone else (*before, node)

    body = walk.rewrite_nodes(rewrite_placed(computation.nest.body, change), _unless_empty)
    return dissect(
        replace(computation.nest, body=body), computation.private, computation.reassociate
    )


def _unless_empty(node: Node) -> Block:
    is_idle = walk.blocks(node) and not any(walk.blocks(node))
    return () if is_idle and not walk.own_expressions(node) else (node,)


@dataclass(frozen=True)
class _Factoring:
    site: Site
    product: Product
    order: Sequence[Sum]

    @property
    def updates(self) -> float:
        return sum(each.work(self.site.trips) for each in self.order)

    @property
    def mantissas(self) -> float:
        """How many are made at each visit to the site."""
        site = self.site
        fresh = (each for each in self.product.factors if site.loops(each) & site.summed)
        return sum(
            size(site.loops(each), site.trips)
            / size(frozenset(site.outermost(each).inner).difference(site.inner), site.trips)
            for each in fresh
        )

    @property
    def is_scaled(self) -> bool:
        return (
            self.product.plus in LOGARITHMIC
            and all(len(each.operands) <= MOST_OPERANDS for each in self.order)
            and self.updates > _FEW_USES * self.mantissas
        )

    @property
    def gain(self) -> float:
        site = self.site
        each = _LOGADDEXP if self.product.plus in LOGARITHMIC else 1
        work = self.updates + _SCALING * self.mantissas if self.is_scaled else self.updates * each
        work += sum(size(step.kept, site.trips) for step in self.order)
        work += size(frozenset(site.inner) - site.summed, site.trips) * _JOINING * each
        return size(frozenset(site.inner), site.trips) * each / work

    def can_go_inside(self, loop: str) -> bool:
        """Whether every sum is new in each iteration of this loop, and loses no rows by it."""
        site = self.site
        loops = [*map(site.loops, self.product.factors), *(each.kept for each in self.order)]
        return all(
            loop in each.kept - site.summed
            and (
                each.work(site.trips) < _MINOR * self.updates
                or not site.statement.sizes.typical
                or all(loop in loops[at] for at in each.operands)
            )
            for each in self.order
        )

    def interchanged(self) -> Placed | None:
        """The statement with such loops outermost, if it is free to move."""
        site = self.site
        first = list(filter(self.can_go_inside, site.inner))
        order = tuple(sorted(site.inner, key=lambda each: each not in first))
        if order == site.inner or not site.has_target_alone():
            return None
        return {site.position: site.scan(order, (), (site.statement.node,))}

    def written(self, taken: set[str]) -> Tables:
        site, statement = self.site, self.site.statement
        tables = Tables(site, taken)
        total, test = (ScaledSums if self.is_scaled else Sums)(
            self.product, self.order, tables
        ).write()
        home = _home(site)
        assert home is not None
        kept = [each for each in home.inner if each not in site.summed]
        join = self._join(total)
        if test is None:
            tables.code[home.position] += home.scan(kept, (), (join,))
            return tables
        careful = home.scan(tables.ordered(site.summed), kept, (statement.node,))
        failed = If(Apply(Op.NOT, (test,)), careful, (), statement.span, seldom=True)
        passed = If(test, (join,), (), statement.span)
        tables.code[home.position] += home.scan(kept, (), (passed,)) + home.scan(
            kept, (), (failed,)
        )
        return tables

    def _join(self, total: Expr) -> Node:
        """A target whose guards never hold is not written."""
        product, join = self.product, self.product.parts.combine(total)
        if isinstance(join, Reduce):
            join = Assign(join.target, Apply(join.op, (join.target, join.value)), join.span)
        if not self.site.statement.guards:
            return join
        return If(
            Apply(Op.NE, (total, neutral(product.plus, product.type))), (join,), (), join.span
        )


def _home(site: Site) -> Site | None:
    """Where the target can take its totals: as far out as may be, and before any summed loop."""
    last = min(map(site.statement.variables.index, site.summed))
    return next(filter(Site.has_target_alone, map(site.at, range(site.depth, last + 1))), None)


def _factorings(computation: Computation) -> Iterator[_Factoring]:
    return filter(None, (_factoring(computation, each) for each in computation.statements))


def _factoring(computation: Computation, statement: Statement) -> _Factoring | None:
    if len(statement.loops) < 2 or not (product := as_product(statement)):
        return None
    if not 2 <= len(product.factors) <= _MOST_FACTORS:
        return None
    # The dependences are consulted last, as few statements have anything to gain.
    for depth in range(len(statement.loops) - 1):
        found = _at(Site(computation, statement, depth), product)
        if found is None or found.gain < _LEAST_GAIN:
            continue
        if found.site.has_ready(product.factors) and _is_sound(found):
            return _innermost(found, product)
    return None


def _innermost(found: _Factoring, product: Product) -> _Factoring:
    site = found.site
    inner = _at(site.at(site.depth + 1), product) if found.can_go_inside(site.inner[0]) else None
    return _innermost(inner, product) if inner and _is_sound(inner) else found


def _at(site: Site, product: Product) -> _Factoring | None:
    if product.plus in LOGARITHMIC:
        product = with_nested_joined(product, site.summed)
    loops = [site.loops(each) for each in product.factors]
    if not 0 < len(site.summed) <= _MOST_SUMMED or site.summed.difference(*loops):
        return None
    ties = [each.names().intersection(site.inner) for each in site.statement.domain.inequalities()]
    return _Factoring(site, product, cheapest_order(loops, ties, site.summed, site.trips))


def _is_sound(factoring: _Factoring) -> bool:
    """Each sum's loops must range alike for all values of the loops that its table lacks."""
    site = factoring.site
    left = frozenset(site.inner)
    for each in factoring.order:
        rest = left - each.summed
        if not site.points(each.summed | each.kept) & site.points(rest) <= site.points(left):
            return False
        left = rest
    return _home(site) is not None
