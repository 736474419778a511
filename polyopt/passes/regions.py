"""Planning by itself each part of a nest that is affine only from the inside.

The plan around it saw one statement: a `While`, a `DataLoop`, or what was set apart for this. Here
its loops become a nest of their own, in which the integers that they do not change are sizes. Its
checks are made at its entry, and if one fails, the loops run as they were.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, all_of
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.assuming import size_names
from polyopt.nest.analysis.control import is_affine, runs, trip_count
from polyopt.nest.analysis.outlines import SMALL_WORK, guessed_sizes, is_tiny, middles, operations
from polyopt.nest.analysis.scalars import exposure, live_after
from polyopt.nest.ir import (
    Access,
    Apply,
    Block,
    Cast,
    Const,
    DataLoop,
    Exit,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Mode,
    Nest,
    Node,
    Prefetch,
    Resize,
    Role,
    Scope,
    Variable,
    Wavefront,
    While,
)
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.rewrites.borders import with_borders
from polyopt.nest.rewrites.expectations import simplified
from polyopt.nest.rewrites.forms import within_limits
from polyopt.nest.rewrites.lifting import Lifted, as_assignment, lifted, with_fixed_shapes
from polyopt.nest.rewrites.short_loops import with_fewer_entries, with_joined_tests
from polyopt.partitions.plan.plans import Plan
from polyopt.passes.inner_loops import MOST_TESTS, InnerLoops, comparisons, is_innermost
from polyopt.passes.lone_loops import (
    Place,
    Planner,
    each_with_live,
    has_mode,
    on_one_thread,
    roles_of,
)
from polyopt.passes.point_loops import point_loops_of

# A nest's faster form under the user's own options, and its plan, unless that takes too long.
FreePlanner = Callable[[Nest], tuple[Nest, Plan] | None]

_CHECKS_BUDGET = 2_000_000  # of isl's steps, for one region
_MOST_FREE_PLANS = 24
_LONG_WORK = 2048  # iterations


def with_regions_apart(nest: Nest) -> Nest:
    """Hides from the outer plan what would get a better one as a region.

    That is an outermost `if` on the data, and outermost loops that are affine once they are lifted.
    """
    labels = (f"region.{n}" for n in itertools.count(1))

    def apart(node: Node) -> Node:
        if isinstance(node, If) and is_affine(node.condition):
            return walk.map_blocks(node, lambda side: tuple(map(apart, side)))
        if (isinstance(node, If) and _depth((node,))) or (isinstance(node, Loop) and _gains(node)):
            return While(label := next(labels), (node, Exit(label)), node.span)
        return node

    return replace(nest, body=tuple(map(apart, nest.body)))


def _gains(loop: Loop) -> bool:
    found = _trial(loop) if _depth((loop,)) > 1 and _is_closed(loop) else None
    is_resized = any(each.variable.resized for each in walk.block_accesses((loop,)))
    return bool(found and found.gains and (found.sizes or is_resized) and found.is_affine)


def _trial(loop: Loop) -> Lifted | None:
    names = (Access(Variable(f"trial {n}", Scalar.I64, Role.SCRATCH)) for n in itertools.count())
    return lifted(with_fixed_shapes(loop), lambda _: next(names), set())


def with_regions(
    nest: Nest, realised: Plan, plan: Planner, plan_freely: FreePlanner
) -> tuple[Nest, tuple[Plan, ...]]:
    """Also gives the plans of the regions that have one of their own."""
    sizes = size_names(nest)
    usual = {name: nest.sizes[name] for name in sizes}
    regions = _Regions(nest, plan, set(sizes), usual, point_loops_of(realised), plan_freely)
    regions.take(nest)
    regions.uses.update(each.variable for each in walk.block_accesses(nest.body))
    results = {each for each in nest.variables if each.role is Role.RESULT}
    body = with_fewer_entries(regions.block(nest.body, Place(), results), nest.sizes)
    if body == nest.body:
        return nest, ()
    nest = replace(nest, variables=(*nest.variables, *regions.added))
    return walk.with_body(nest, body), tuple(regions.plans)


@dataclass
class _Regions(InnerLoops):
    plan_freely: FreePlanner
    uses: Counter[Variable] = field(default_factory=Counter)
    plans: list[Plan] = field(default_factory=list)

    def block(self, block: Block, place: Place, live: set[Variable]) -> Block:
        """`live` may be read after the block."""
        found: Block = ()
        done = 0
        for first, beyond in (*(_plain_runs(block) if place.is_open else ()), (len(block),) * 2):
            for at, node in enumerate(block[done:first], done + 1):
                after = live_after(node, block[at:], live) if walk.blocks(node) else live
                found += self._node(node, place, after)
            if run := block[first:beyond]:
                after = live_after(run[-1], block[beyond:], live)
                found += self._plain(run, place, after)
            done = beyond
        return found

    def _node(self, node: Node, place: Place, live: set[Variable]) -> Block:
        if isinstance(node, Wavefront):
            self.taken |= {node.rows.variable, node.columns.variable}
            body = with_joined_tests(node.body)
            tile = self.tile(body, place.path, exposure(body)[0])
            return (node if tile == body else replace(node, body=tile),)
        if isinstance(node, If) and node.seldom:
            self.usual |= middles(place.path, self.sizes())
            return (replace(node, then=each_with_live(node.then, live, self.careful)),)
        if isinstance(node, Loop | DataLoop) and _is_closed(node):
            planned = None
            if is_innermost(node, live):
                planned = self.interior(with_fixed_shapes(node), place, live)
            elif (place.is_open or isinstance(node, DataLoop)) and not place.is_spare:
                planned = self._lifted(node, place, live)
            if planned:
                return planned
        if isinstance(node, Loop) and node.mode not in (Mode.SERIAL, Mode.THREADS):
            return (node,)
        return (self._inside(node, place, live),)

    def _inside(self, node: Node, place: Place, live: set[Variable]) -> Node:
        if isinstance(node, Loop | DataLoop | While):
            place, live = place.inside(node), live | exposure(node.body)[0]
        return walk.map_blocks(node, lambda inner: self.block(inner, place, live))

    def _plain(self, run: Block, place: Place, live: set[Variable]) -> Block:
        """Loops that need no lifting, and whose subscripts were tested at the call's entry."""
        self.usual |= middles(place.path, self.sizes())
        plain = walk.rewrite_nodes(run, lambda node: (as_assignment(node),))
        roles = roles_of(plain, live, self._own_arrays(run, place))
        if (planned := self._planned(self.alone(plain, roles), roles, place, live)) is not None:
            return planned
        spare = replace(place, is_spare=True)
        return each_with_live(run, live, lambda node, after: self._node(node, spare, after))

    def _own_arrays(self, run: Block, place: Place) -> set[Variable]:
        """The local ones whose values neither enter it nor leave it."""
        counts = Counter(each.variable for each in walk.block_accesses(run))
        loops = (*place.path[-1:], *walk.nodes(run)) if not place.repeats else walk.nodes(run)
        fresh = {each.variable for each in loops if isinstance(each, Loop)}
        return {
            each
            for each, count in counts.items()
            if each.shape and each.role is Role.LOCAL and not each.resized
            if count == self.uses[each] and each in self.nest.variables
            if not (place.path or place.repeats) or fresh.intersection(each.made_in)
        }

    def _lifted(self, loop: Loop | DataLoop, place: Place, live: set[Variable]) -> Block | None:
        found = lifted(with_fixed_shapes(loop), self.fresh, live)
        if found is None or (not place.is_open and place.path and not found.is_affine):
            return None
        self.usual |= middles(place.path, self.sizes())
        roles = roles_of((found.loop,), live, self._own_arrays((loop,), place))
        if (checked := _checked(self.alone((found.loop,), roles), found)) is None:
            return None
        alone, test, expects = checked
        names = [each.target.variable.name for each in found.sizes]
        self.usual |= guessed_sizes(alone.body, names, place.path, self.sizes())
        planned = self._planned(replace(alone, sizes=self.sizes()), roles, place, live)
        spare = replace(place, is_spare=True)
        if planned is None:
            return (self._inside(loop, spare, live),)
        self.added += [each.target.variable for each in found.sizes]
        slow = self._inside(loop, spare, live) if expects else loop
        passes: Expr = Holds(test)
        if any(isinstance(each, Scope | Wavefront) for each in walk.nodes(planned)):
            passes = Apply(Op.AND, (passes, _is_long(alone.body)))
        chosen = planned if passes == Holds(TRUE) else (If(passes, planned, (slow,)),)
        if isinstance(loop, Loop):
            return walk.when(runs(loop), found.sizes + chosen)
        any_runs = Apply(Op.LT if loop.step > 0 else Op.GT, (loop.start, loop.stop))
        return (If(any_runs, found.sizes + chosen),)

    def _planned(
        self, alone: Nest, roles: dict[Variable, Variable], place: Place, live: set[Variable]
    ) -> Block | None:
        """Its faster form, with the regions inside that."""
        is_small = operations(alone.body, alone.sizes) < SMALL_WORK
        is_simple = is_small or (place.has_threads and _depth(alone.body) < 2)
        if is_simple or place.is_spare or len(self.plans) >= _MOST_FREE_PLANS:
            nest = self.plan(alone)
        elif found := self.plan_freely(alone):
            nest, plan = found
            self.plans.append(plan)
            self.point_loops = {**self.point_loops, **point_loops_of(plan)}
        else:
            return None
        for each in roles:  # the count is of the nest as it was
            self.uses.pop(each, None)
        fast = self.adopted(nest, roles, place)
        fast = on_one_thread(fast) if is_small or place.has_threads else fast
        return self.block(fast, replace(place, is_open=False), live)


def _checked(nest: Nest, found: Lifted) -> tuple[Nest, Condition, bool] | None:
    """Stage 2: the plain nest, the test at its entry, and whether that is more than of bounds."""
    try:
        with budget(_CHECKS_BUDGET):
            nest, expected = simplified(nest)
            nest, shifted = with_borders(nest)
            broken = [each.violated for each in expected + shifted]
            broken += found.lifter.broken(found.loop), bounds.violations(nest, certain_too=True)
    except BudgetError:
        return None
    test = all_of(*map(within_limits, found.sizes), *(~each for each in broken))
    nest = bounds.without_assumed_checks(nest)
    return (nest, test, bool(expected)) if comparisons(test) <= 2 * MOST_TESTS else None


def _is_long(block: Block) -> Expr:
    """Whether it does enough to repay its copies and tiles, which were planned on a guess."""

    def turns(block: Block) -> Expr:
        found: Expr = Const(1.0, Scalar.F64)
        for node in block:
            if isinstance(node, Loop):
                middle = walk.substitute(node.body, {node.variable: (node.start + node.stop) // 2})
                own = Apply(Op.MUL, (Cast(Index(trip_count(node)), Scalar.F64), turns(middle)))
                found = Apply(Op.ADD, (found, own))
            elif _depth((node,)):
                found = Apply(Op.ADD, (found, turns(sum(walk.blocks(node), ()))))
        return found

    return Apply(Op.GE, (turns(block), Const(float(_LONG_WORK), Scalar.F64)))


def _depth(block: Block) -> int:
    """Of its loops, but for tiny ones."""

    def own(node: Node) -> bool:
        return isinstance(node, DataLoop) or (isinstance(node, Loop) and not is_tiny(node))

    return max((own(n) + max(map(_depth, walk.blocks(n)), default=0) for n in block), default=0)


def _is_closed(node: Node) -> bool:
    """Whether it always runs to its end or faults, and is still as the source could have it."""
    is_final = any(
        isinstance(each, Resize | Scope | Wavefront) or has_mode(each, Mode.THREADS)
        for block in walk.blocks(node)
        for each in walk.nodes(block)
    )
    return not (is_final or walk.exits((node,)) or walk.raises((node,)))


def _is_plain(node: Node) -> bool:
    if isinstance(node, Resize | Prefetch) or not _is_closed(node):
        return False
    if any(each.variable.resized for each in walk.block_accesses((node,))):
        return False
    if isinstance(node, Loop):
        return not ((found := _trial(node)) and found.gains)
    if isinstance(node, If) and is_affine(node.condition):
        return all(map(_is_plain, node.then + node.otherwise))
    return not any(map(walk.is_loop, walk.nodes((node,))))


def _plain_runs(block: Block) -> Iterator[tuple[int, int]]:
    """From the first to the last node of each that has a loop or uses a local array."""

    def matters(node: Node) -> bool:
        used = (each.variable for each in walk.block_accesses((node,)))
        return _depth((node,)) > 0 or any(v.shape and v.role is Role.LOCAL for v in used)

    for is_plain, group in itertools.groupby(enumerate(block), lambda each: _is_plain(each[1])):
        places = [at for at, node in group if is_plain and matters(node)]
        if places and _depth(block[places[0] : places[-1] + 1]):
            yield places[0], places[-1] + 1
