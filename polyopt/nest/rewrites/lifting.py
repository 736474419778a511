"""A loop with affine bounds, subscripts and tests in place of those that come from the data.

Integers that the loop does not change become its sizes. All that this assumes is returned, as a
condition to test at the loop's entry. The loop may have no `Exit` or `Raise` that leaves it, and no
`Resize`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, affine, all_of
from polyopt.nest.analysis.control import Reach, reached_blocks
from polyopt.nest.analysis.origins import operands_read
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    DataLoop,
    Expr,
    Holds,
    Index,
    Loop,
    Mode,
    Node,
    Reduce,
    Role,
    Select,
    Variable,
    type_of,
)
from polyopt.nest.points import union, where
from polyopt.nest.rewrites.forms import Form, Forms, Known

_Loop = TypeVar("_Loop", bound=Loop | DataLoop)


def as_assignment(node: Node) -> Node:
    """A `Reduce` as the source would have it, so that it can be planned afresh."""
    if isinstance(node, Reduce):
        return Assign(node.target, Apply(node.op, (node.target, node.value)), node.span)
    return node


def with_fixed_shapes(loop: _Loop) -> _Loop:
    """The extents of resized arrays are sizes to it. Those arrays outlive it, as results do."""
    used = {each.variable for each in walk.block_accesses((loop,)) if each.variable.resized}
    fixed = {each: replace(each, resized=False, role=Role.RESULT) for each in used}
    return cast(_Loop, walk.with_variables((loop,), fixed)[0]) if used else loop


@dataclass
class Lifter(Forms):
    """The counters that are `free` are set by their loops alone, and read only inside those."""

    free: Collection[Variable] = field(default=(), init=False)
    lifted: list[Form] = field(default_factory=list, init=False)  # subscripts that were not affine
    _unused: dict[int, tuple[Assign, Form, Reach]] = field(default_factory=dict, init=False)

    def survey(self, block: Block, live: set[Variable]) -> None:
        """Notes its loops. `live` may be read after it."""
        nodes, loops = list(walk.nodes(block)), _data_loops(block)
        self.own = {each.variable for each in nodes if isinstance(each, Loop)}
        assigned = {each.target.variable for each in nodes if isinstance(each, Assign | Reduce)}
        assigned |= {each.variable for each in loops if each.variable in walk.written(each.body)}
        self.free = {each.variable for each in loops} - assigned - live - exposure(block)[0]

    def block(self, block: Block, reach: Reach, known: dict[Variable, Form]) -> Block:
        return tuple(self._node(node, reach, known) for node in block)

    def broken(self, loop: Loop) -> Condition:
        """The sizes at which some need of the loop's body is not met."""
        inside = Reach().inside(loop).condition
        return union(
            where(all_of(inside, reach.condition, ~need)).without([loop.variable, *reach.loops])
            for reach, need in dict.fromkeys(self.needs)
        ).condition()

    def counted(self, loop: DataLoop, start: Form, stop: Form) -> Loop:
        name = self.fresh(loop.variable.name).variable.name
        self.own.add(name)
        counter: dict[Expr, Expr] = {Access(loop.variable): Index(affine(name))}
        body = walk.map_expressions(loop.body, lambda expr: walk.replace_parts(expr, counter))
        return Loop(name, start.value, stop.value, loop.step, body, loop.span)

    def settled(self, block: Block) -> Block:
        """A scalar whose sizes have been of use elsewhere is set from those too."""

        def plain(node: Node) -> Block:
            found = self._unused.get(id(node))
            return (
                self._set(*found) if found and all(map(self.is_used, found[1].sizes)) else node,
            )

        return walk.rewrite_nodes(block, plain)

    def _set(self, node: Assign, form: Form, reach: Reach) -> Assign:
        value: Expr = Index(self.commit(form, reach))
        kind = type_of(node.value)
        return replace(node, value=value if kind is Scalar.I64 else Cast(value, kind))

    def _node(self, node: Node, reach: Reach, known: dict[Variable, Form]) -> Node:
        node, form, changed = as_assignment(node), None, walk.written((node,))
        if isinstance(node, DataLoop) and node.variable in self.free:
            start, stop = (self.form(each, reach, known) for each in (node.start, node.stop))
            if start and stop:
                self.commit(start.joined(stop, start.value), reach)
                node = self.counted(node, start, stop)
        if isinstance(node, Assign) and not node.target.subscripts:
            form = self.form(node.value, reach, known)
        node = walk.map_own_expressions(node, lambda expr: self._expression(expr, reach, known))
        start_with = dict(known)
        for scalar in changed:
            known.pop(scalar, None)
        if form and isinstance(node, Assign):
            known[node.target.variable] = form
            if form.borders or not form.sizes:
                return self._set(node, form, reach)
            self._unused[id(node)] = node, form, reach
        start_with = known if walk.is_loop(node) else start_with
        inner = iter([self.block(b, r, dict(start_with)) for b, r in reached_blocks(node, reach)])
        node = replace(node, mode=Mode.SERIAL, in_step=0) if isinstance(node, Loop) else node
        return walk.map_blocks(node, lambda _: next(inner))

    def _expression(self, expr: Expr, reach: Reach, known: Known) -> Expr:
        match expr:
            case Access(_, subscripts):
                own = tuple(self._subscript(each, reach, known) for each in subscripts)
                return replace(expr, subscripts=own)
            case Select(test, then, otherwise):
                test = self._expression(test, reach, known)
                then = self._expression(then, reach.given(test, True), known)
                otherwise = self._expression(otherwise, reach.given(test, False), known)
                return Select(test, then, otherwise)
            case Apply() if (found := self.test(expr, reach, known)) and self.moves(found[0]):
                self.commit(found[1], reach)
                return Holds(found[0])
            case Apply(strict=strict) if strict and type_of(expr) is Scalar.I64:
                if (form := self.form(expr, reach, known)) and not (form.sizes or form.borders):
                    return Index(self.commit(form, reach))
        return walk.map_operands(expr, lambda each: self._expression(each, reach, known))

    def _subscript(self, subscript: Expr, reach: Reach, known: Known) -> Expr:
        if (form := self.form(subscript, reach, known)) is None:
            return self._expression(subscript, reach, known)
        if (plain := Index(self.commit(form, reach))) != subscript:
            self.lifted.append(form)
        return plain


@dataclass(frozen=True)
class Lifted:
    """If it runs at all, its `sizes` are safe to set. The `lifter` knows what else it assumes."""

    loop: Loop
    sizes: tuple[Assign, ...]
    lifter: Lifter
    gains: bool  # some bound or subscript has become affine

    @property
    def is_affine(self) -> bool:
        """Throughout, so that the planner can do all that it does for the plain loops."""
        accesses = walk.block_accesses(self.loop.body)
        return all(walk.affine_subscripts(each) is not None for each in accesses) and all(
            isinstance(each, Loop) for each in walk.nodes(self.loop.body) if walk.is_loop(each)
        )


def lifted(
    loop: Loop | DataLoop, fresh: Callable[[str], Access], live: set[Variable]
) -> Lifted | None:
    """None if it is a `DataLoop` whose counter is of use after it."""
    lifter, needed = Lifter(fresh, walk.written((loop,))), live | exposure((loop,))[0]
    lifter.survey((loop,), live)
    lifter.looks_ahead = True
    before = _data_loops((loop,))
    if isinstance(loop, DataLoop):
        if loop.variable not in lifter.free:
            return None
        loop = lifter.counted(loop, *(_bound(each, lifter) for each in (loop.start, loop.stop)))
    body = without_dead(lifter.settled(lifter.block(loop.body, Reach(), {})), needed)
    plain = replace(loop, body=body, mode=Mode.SERIAL, in_step=0)
    gains = bool(lifter.lifted) or len(_data_loops(body)) < len(before)
    return Lifted(plain, tuple(lifter.sizes.values()), lifter, gains)


def _data_loops(block: Block) -> list[DataLoop]:
    return [each for each in walk.nodes(block) if isinstance(each, DataLoop)]


def _bound(expr: Expr, lifter: Lifter) -> Form:
    """Of the outermost loop, which may change what it was computed from."""
    form = lifter.form(expr, Reach(), {})
    if form is None or all_of(*form.needs) != TRUE:
        return Form(lifter.use(expr))
    return Form(lifter.commit(form, Reach()))


def without_dead(block: Block, needed: set[Variable]) -> Block:
    """Without the scalars that only placed what is now affine. No subscript is yet checked."""
    operands = (expr for node in walk.nodes(block) for expr in operands_read(node))
    read = needed | {each.variable for expr in operands for each in walk.accesses(expr)}

    def kept(node: Node) -> Block:
        match node:
            case Assign(Access(scalar, ()), value) if not (scalar in read or walk.can_fault(value)):
                if not any(each.subscripts for each in walk.accesses(value)):
                    return ()
        return (node,)

    fewer = walk.rewrite_nodes(block, kept)
    return block if fewer == block else without_dead(fewer, needed)
