"""Planning by itself each innermost loop that is affine only from the inside.

Its bounds or offsets may come from the data, or its subscripts may wrap round at a border. Its
interior becomes a nest of its own, whose checks are made at its entry.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.base.sizes import USUAL
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, Junction, all_of
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.control import runs
from polyopt.nest.analysis.outlines import is_tiny, lengths, middles, typical
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Apply,
    Assign,
    Block,
    DataLoop,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Mode,
    Node,
    Variable,
    While,
)
from polyopt.nest.rewrites.forms import within_limits
from polyopt.nest.rewrites.interiors import Interior, interior
from polyopt.passes.lone_loops import (
    Path,
    Place,
    on_one_thread,
    roles_of,
    without_mode,
)
from polyopt.passes.point_loops import PointLoops

_LONG_BORDER, _WORTH_THREADS = 16, 64  # iterations
MOST_TESTS = 128  # at the entry of an interior


class InnerLoops(PointLoops):
    def interior(
        self, loop: Loop | DataLoop, place: Place, live: set[Variable], beyond: int = 0
    ) -> Block | None:
        """A loop that another's interior has left lies `beyond` that one's `usual` values."""
        path = place.path
        if not beyond:
            self.usual |= middles((*path, loop), self.sizes())
        inner = interior(loop, self.fresh, self.usual, beyond)
        was_opaque = place.is_open or isinstance(loop, DataLoop)
        if not (inner.gains or was_opaque or _has_shift(inner.loop)):
            return None
        self._guess(inner, (*path, loop), beyond)
        roles = roles_of((inner.loop,), live)
        alone = self.alone((inner.loop,), roles)
        if comparisons(condition := ~bounds.violations(alone, certain_too=True)) > MOST_TESTS:
            return None
        nest = self.plan(bounds.without_assumed_checks(alone))
        modes = {each.mode for each in walk.nodes(nest.body) if isinstance(each, Loop)}
        keeps_mode = isinstance(loop, DataLoop) or (
            inner.gains and loop.mode in (Mode.SERIAL, *modes)
        )
        if not (keeps_mode or Mode.VECTOR in modes):
            return None
        self.added += [each.target.variable for each in inner.bounds + inner.offsets]
        self.added += [each.variable for each in inner.ends]
        fast = self.adopted(nest, roles, place)
        is_short = (path or place.repeats) and lengths((*path, loop), self.nest.sizes)[
            -1
        ] < _WORTH_THREADS
        if (is_short and was_opaque) or place.has_threads:
            fast = on_one_thread(fast)
        tests = [*map(within_limits, inner.offsets), inner.assumed, condition]
        if inner.ends:
            fast = self._with_borders(inner, all_of(*tests), fast, place, live, beyond)
        return _assembled(inner, loop, TRUE if inner.ends else all_of(*tests), fast)

    def _with_borders(
        self,
        inner: Interior,
        test: Condition,
        fast: Block,
        place: Place,
        live: set[Variable],
        beyond: int,
    ) -> Block:
        """If the test fails, the interior is empty, and the first border is the whole loop."""
        whole, (first, last) = inner.whole, inner.ends.values()
        needed = live | exposure((whole,))[0]
        from_data = {each.target.variable.name for each in inner.offsets}

        def border(rest: Loop, length: Affine, side: int) -> Block:
            is_long = (
                abs(typical(length, self.sizes())) >= _LONG_BORDER or length.names() & from_data
            )
            planned = self.interior(rest, place, needed, side) if is_long and not beyond else None
            return planned or (rest if is_long else without_mode(rest, Mode.VECTOR),)

        closed = tuple(Assign(each, Index(whole.stop)) for each in inner.ends)
        return (
            *(Assign(each, Index(value)) for each, value in inner.ends.items()),
            *walk.when(~test, closed),
            *border(replace(whole, stop=inner.loop.start), first - whole.start, -1),
            *fast,
            *border(replace(whole, start=inner.loop.stop), whole.stop - last, 1),
        )

    def _guess(self, inner: Interior, path: Path, beyond: int) -> None:
        """Offsets are taken for 0, and a bound from the data to give the guessed length."""
        self.usual |= {each.target.variable.name: 0 for each in inner.bounds + inner.offsets}
        length = inner.whole.stop - inner.whole.start
        for name in [each.target.variable.name for each in inner.bounds][-1:]:
            wanted = int(lengths(path, self.nest.sizes)[-1]) * inner.whole.step
            self.usual[name] = (wanted - typical(length, self.sizes())) * length.coefficient(name)
        # The interior is most of the loop, and so may be a border that is worth a plan.
        ends = (inner.whole.start, inner.whole.stop)
        for scalar, end, outer in zip(inner.ends, ends, (0, USUAL), strict=False):
            self.usual[scalar.variable.name] = (
                outer * inner.whole.step if beyond else typical(end, self.sizes())
            )


def is_innermost(loop: Loop | DataLoop, live: set[Variable]) -> bool:
    """An innermost loop, but for tiny ones, or the loop that has the lanes."""
    inner = list(walk.nodes(loop.body))
    if isinstance(loop, Loop) and loop.mode is Mode.UNROLLED:
        return False
    if any(isinstance(each, DataLoop | While) for each in inner):
        return False
    loops = [each for each in inner if isinstance(each, Loop)]
    named = [walk.names(each) for each in walk.expressions(loop.body)]
    if any(each.name in names for each in walk.written(loop.body) for names in named):
        return False  # an affine expression reads a scalar unseen
    if isinstance(loop, DataLoop):
        return loop.variable not in live and all(map(is_tiny, loops))
    return not loop.abreast and (loop.mode is Mode.VECTOR or all(map(is_tiny, loops)))


def comparisons(condition: Condition) -> int:
    return sum(map(comparisons, condition.parts)) if isinstance(condition, Junction) else 1


def _has_shift(loop: Loop) -> bool:
    """Whether an array is written and read at a distance that only the loops around it know."""
    changed = walk.written(loop.body)
    accesses = (each for each in walk.block_accesses(loop.body) if each.variable in changed)
    places = {(each.variable, own) for each in accesses if (own := walk.affine_subscripts(each))}
    return any(
        first == second
        and a[:-1] == b[:-1]
        and (apart := a[-1] - b[-1]).names()
        and loop.variable in a[-1].names() - apart.names()
        for (first, a), (second, b) in itertools.combinations(places, 2)
    )


def _assembled(inner: Interior, loop: Loop | DataLoop, condition: Condition, fast: Block) -> Block:
    whole = inner.whole
    slow: Node = whole
    if isinstance(loop, DataLoop):  # whose bounds may be too large for an affine loop
        start, stop = (Index(each) for each in (whole.start, whole.stop))
        slow = replace(loop, start=start, stop=stop)
    test = Holds(all_of(*map(within_limits, inner.bounds), condition))
    chosen: Block = (
        (If(test, fast, (without_mode(slow, Mode.VECTOR),)),) if test != Holds(TRUE) else fast
    )
    if not inner.offsets:
        return (*inner.bounds, *chosen)
    if isinstance(slow, DataLoop):
        any_runs: Expr = Apply(Op.LT if slow.step > 0 else Op.GT, (slow.start, slow.stop))
    else:
        any_runs = Holds(runs(whole))
    return (*inner.bounds, If(any_runs, inner.offsets + chosen))
