"""Planning by itself each loop that is affine only from the inside.

Its bounds or offsets may come from the data, or its subscripts may wrap round at a border. The nest
around it was planned with no knowledge of that. Here its interior becomes a nest of its own, whose
checks are made at its entry; if one fails, the loop runs as it was.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import USUAL, Sizes
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, affine, all_of
from polyopt.nest.analysis.control import runs
from polyopt.nest.analysis.outlines import is_tiny, lengths, middles, typical
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Access,
    Apply,
    Block,
    DataLoop,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Mode,
    Nest,
    Node,
    Role,
    Scope,
    Variable,
    Wavefront,
)
from polyopt.nest.rewrites.interiors import Interior, interior, within_limits
from polyopt.nest.scanning import fresh_name

# The faster form of a nest, and the condition on its sizes under which that may run.
Planner = Callable[[Nest], tuple[Nest, Condition]]
_LONG_BORDER = 16
_Path = tuple[Loop | DataLoop, ...]


def with_regions(nest: Nest, plan: Planner) -> Nest:
    regions = _Regions(nest, plan, {each.name for each in _variables(nest)})
    regions.taken |= {each.variable for each in walk.nodes(nest.body) if isinstance(each, Loop)}
    body = regions.block(
        nest.body, (), {each for each in nest.variables if each.role is Role.RESULT}
    )
    if body == nest.body:
        return nest
    return replace(nest, body=body, variables=(*nest.variables, *regions.added))


def _variables(nest: Nest) -> list[Variable]:
    used = (each.variable for each in walk.block_accesses(nest.body))
    return list(dict.fromkeys([*nest.arguments, *nest.variables, *used]))


@dataclass
class _Regions:
    nest: Nest
    plan: Planner
    taken: set[str]
    added: list[Variable] = field(default_factory=list)

    def block(self, block: Block, path: _Path, live: set[Variable]) -> Block:
        """`live` may be read after the block."""
        found: Block = ()
        for at, node in enumerate(block):
            if isinstance(node, Wavefront) or not walk.blocks(node):
                found += (node,)
                continue
            exposed, defined = exposure(block[at + 1 :])
            found += self._node(node, path, exposed | (live - defined))
        return found

    def _node(self, node: Node, path: _Path, live: set[Variable]) -> Block:
        if isinstance(node, Loop | DataLoop):
            if _is_candidate(node, path, live) and (planned := self._planned(node, path, live)):
                return planned
            if isinstance(node, Loop) and node.mode not in (Mode.SERIAL, Mode.THREADS):
                return (node,)
            path, live = (*path, node), live | exposure(node.body)[0]
        return (walk.map_blocks(node, lambda inner: self.block(inner, path, live)),)

    def _planned(
        self,
        loop: Loop | DataLoop,
        path: _Path,
        live: set[Variable],
        beyond: int = 0,
        middle: int = 0,
    ) -> Block | None:
        """If the loop is what another's interior has left, it lies `beyond` that one's `middle`."""
        sizes = self.nest.sizes
        usual = (
            dict.fromkeys(self._size_names, USUAL)
            | dict(sizes.typical)
            | middles((*path, loop), sizes)
        )
        if beyond and isinstance(loop, Loop):
            usual[loop.variable] = middle
        inner = interior(loop, self._fresh, usual, beyond)
        was_opaque = any(isinstance(each, DataLoop) for each in (*path, loop))
        if not (inner.gains or was_opaque or _has_shift(inner.loop)):
            return None
        roles = _roles(inner.loop, live)
        nest, condition = self.plan(self._alone(inner, (*path, loop), roles))
        modes = {each.mode for each in walk.nodes(nest.body) if isinstance(each, Loop)}
        if isinstance(loop, Loop) and not (
            Mode.VECTOR in modes or (inner.gains and loop.mode in (Mode.SERIAL, *modes))
        ):
            return None
        self.added += [each.target.variable for each in inner.bounds + inner.offsets]
        self.added += (each for each in nest.variables if each.name not in self.taken)
        self.taken |= {each.name for each in nest.variables}
        fast = walk.with_variables(nest.body, {new: old for old, new in roles.items()})
        if any(_has_mode(each, Mode.THREADS) for each in path):
            fast = walk.rewrite_nodes(fast, lambda node: (_without(node, Mode.THREADS),))
        whole, plain = inner.whole, inner.loop

        def border(rest: Loop, side: int) -> Block:
            length = rest.stop - rest.start
            known = usual.keys() >= length.names()
            is_long = not known or abs(length.evaluate(usual)) >= _LONG_BORDER
            if length == affine(0) or beyond or not is_long:
                return () if length == affine(0) else (_without(rest, Mode.VECTOR),)
            return self._planned(rest, path, needed, side, usual.get(whole.variable, 0)) or (rest,)

        needed = live | exposure((whole,))[0]
        before, after = replace(whole, stop=plain.start), replace(whole, start=plain.stop)
        fast = (*border(before, -1), *fast, *border(after, 1))
        return _assembled(inner, loop, all_of(inner.assumed, condition), fast)

    @property
    def _size_names(self) -> list[str]:
        extents = (name for each in self.nest.arguments for n in each.shape for name in n.names())
        return [*extents, *(each.name for each in self.nest.arguments if each.role is Role.SIZE)]

    def _fresh(self, wanted: str) -> Access:
        self.taken.add(name := fresh_name(f"{wanted}.inner", self.taken.__contains__))
        return Access(Variable(name, Scalar.I64, Role.SCRATCH))

    def _alone(self, inner: Interior, path: _Path, roles: dict[Variable, Variable]) -> Nest:
        """The interior as a nest that knows all the names around it."""
        body = walk.with_variables((inner.loop,), roles)
        own = {each.variable for each in walk.nodes(body) if isinstance(each, Loop)}
        used = dict.fromkeys(each.variable for each in walk.block_accesses(body))
        names = sorted(self.taken - own - {each.name for each in used})
        arguments = [Variable(name, Scalar.I64, Role.SIZE) for name in names]
        arguments += (each for each in used if each.role is Role.ARGUMENT)
        variables = tuple(each for each in used if each.role is not Role.ARGUMENT)
        sizes = self._sizes(inner, path)
        return Nest(self.nest.name, tuple(arguments), variables, body, None, self.nest.span, sizes)

    def _sizes(self, inner: Interior, path: _Path) -> Sizes:
        """A bound from the data is taken to give the loop the length that was guessed for it."""
        outer = self.nest.sizes
        values = dict(outer.typical) | middles(path[:-1], outer)
        values |= {each.target.variable.name: 0 for each in inner.offsets}
        length = inner.whole.stop - inner.whole.start
        for name in [each.target.variable.name for each in inner.bounds][-1:]:
            wanted = int(lengths(path, outer)[-1]) * inner.whole.step
            rest = typical(length, Sizes(tuple((values | {name: 0}).items())))
            values[name] = (wanted - rest) * length.coefficient(name)
        return Sizes(tuple(sorted(values.items())))


def _is_candidate(loop: Loop | DataLoop, path: _Path, live: set[Variable]) -> bool:
    """An innermost loop, but for tiny ones, or the loop that has the lanes."""
    inner = list(walk.nodes(loop.body))
    if any(isinstance(each, DataLoop | Scope | Wavefront) for each in inner):
        return False
    loops = [each for each in inner if isinstance(each, Loop)]
    if any(_has_mode(each, Mode.THREADS) for each in loops):
        return False
    named = [walk.names(each) for each in walk.expressions(loop.body)]
    if any(each.name in names for each in walk.written(loop.body) for names in named):
        return False  # an affine expression reads a scalar unseen
    if isinstance(loop, DataLoop):
        return loop.variable not in live and all(map(is_tiny, loops))
    return loop.mode is Mode.VECTOR or all(map(is_tiny, loops))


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


def _roles(loop: Loop, live: set[Variable]) -> dict[Variable, Variable]:
    """What its variables are to the loop by itself."""
    changed, needed = walk.written((loop,)), live | exposure((loop,))[0]

    def alone(variable: Variable) -> Variable:
        if variable.shape:
            return replace(variable, copies=0)
        if variable in changed:
            return replace(variable, role=Role.RESULT if variable in needed else Role.LOCAL)
        # A plan's own scalar may stand for affine tests, and its role is what says so.
        return variable if variable.role is Role.SCRATCH else replace(variable, role=Role.ARGUMENT)

    return {each.variable: alone(each.variable) for each in walk.block_accesses((loop,))}


def _assembled(inner: Interior, loop: Loop | DataLoop, condition: Condition, fast: Block) -> Block:
    whole = inner.whole
    slow: Node = whole
    if isinstance(loop, DataLoop):  # whose bounds may be too large for an affine loop
        start, stop = (Index(each) for each in (whole.start, whole.stop))
        slow = replace(loop, start=start, stop=stop)
    test = Holds(all_of(*map(within_limits, inner.bounds + inner.offsets), condition))
    chosen: Block = (
        (If(test, fast, (_without(slow, Mode.VECTOR),)),) if test != Holds(TRUE) else fast
    )
    if not inner.offsets:
        return (*inner.bounds, *chosen)
    if isinstance(slow, DataLoop):
        any_runs: Expr = Apply(Op.LT if slow.step > 0 else Op.GT, (slow.start, slow.stop))
    else:
        any_runs = Holds(runs(whole))
    return (*inner.bounds, If(any_runs, inner.offsets + chosen))


def _has_mode(node: Node, mode: Mode) -> bool:
    return isinstance(node, Loop) and node.mode is mode


def _without(node: Node, mode: Mode) -> Node:
    if isinstance(node, Loop) and node.mode is mode:
        return replace(node, mode=Mode.SERIAL, in_step=0)
    return node
