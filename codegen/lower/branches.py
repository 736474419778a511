"""Lowering `if`: to a branch, to masks across lanes, or to both sides and a select."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import Lanes
from polyopt.codegen.lower.speculation import ends_by_setting, may_guard, notes_record
from polyopt.nest import ir, walk
from polyopt.nest.analysis.control import Reach, reached_parts
from polyopt.nest.analysis.reductions import as_contest


def _compared_and_used(node: ir.If) -> list[ir.Expr]:
    """As in `if a[p[i]] > best: best = a[p[i]]`. LLVM cannot merge checks or loads under a mask."""
    inside = list(walk.nodes(node.then + node.otherwise))
    if not isinstance(node.condition, ir.Apply) or any(map(walk.is_loop, inside)):
        return []
    used = {part for expr in walk.expressions(node.then) for part in walk.subexpressions(expr)}
    changed = walk.written((node,))
    return [
        each
        for each in node.condition.operands
        if each in used
        and walk.can_fault(each)
        and changed.isdisjoint(access.variable for access in walk.accesses(each))
        and not walk.names(each) & {variable.name for variable in changed}
    ]


def _short_circuited(node: ir.If) -> ir.If:
    """The test of a loop needs a branch anyway, and its parts tell LLVM what holds after them."""
    match node:
        case ir.If(ir.Select(first, second, ir.Const(False)), then, (ir.Exit(),) as leaving):
            return ir.If(first, (ir.If(second, then, leaving),), leaving)
        case ir.If(ir.Select(first, ir.Const(True), second), (ir.Exit(),) as leaving, otherwise):
            return ir.If(first, leaving, (ir.If(second, leaving, otherwise),))
    return node


@dataclass(frozen=True)
class Branches:
    expressions: Expressions
    machine: Machine
    block: Callable[[ir.Block, Lanes], None]

    @property
    def code(self) -> build.Code:
        return self.expressions.code

    def lower(self, node: ir.If, lanes: Lanes) -> None:
        if (apart := _short_circuited(node)) is not node:
            return self.lower(apart, lanes)
        for each in _compared_and_used(node):
            kept = self.code.copy(self.expressions.lower(each, lanes))
            lanes = replace(lanes, known=(*lanes.known, (each, kept)))
        match node:
            case ir.If(test, (ir.Assign(target, value),), ()) if (
                lanes.count == 1
                and any(walk.accesses(test))
                and not (self.expressions.cpu and notes_record(node))
                and self.expressions.can_speculate(test, (target, value))
            ):
                # The data would make a branch unpredictable.
                return self._assign_if(test, target, value, lanes)
        if self.expressions.takes_both(node, lanes):
            return self._speculate(node, lanes)
        condition = self.code.keep(self.expressions.lower(node.condition, lanes))
        if build.lanes_of(condition) > 1:
            return self._masked(node, condition, lanes)
        with self.code.block() as then:
            self.block(node.then, lanes)
        with self.code.block() as otherwise:
            self.block(node.otherwise, lanes)
        return self.code.add(low.If(condition, tuple(then), tuple(otherwise)))

    def _masked(self, node: ir.If, condition: low.Expr, lanes: Lanes) -> None:
        if lanes.active is None:
            sure = (
                part for part, reach in reached_parts(node.condition, Reach()) if reach == Reach()
            )
            lanes = replace(lanes, tested=frozenset(e for e in sure if isinstance(e, ir.Access)))
        # Copies, because the condition may be a scalar's register that the first side sets.
        masks = [self.code.copy(each) for each in (condition, build.apply(Op.NOT, condition))]
        if as_contest(node) and sum(bool(each.shape) for each in walk.written(node.then)) > 2:
            # A record is beaten ever more seldom, so a branch costs less than all those stores.
            some = build.any_lane(build.both(lanes.active, masks[0]))
            with self.code.inside(functools.partial(low.If, some)):
                self.block(node.then, lanes.narrowed(masks[0], is_affine=may_guard(node.condition)))
            return
        for side, mask in zip((node.then, node.otherwise), masks, strict=True):
            governed = walk.expressions(side)
            with self.expressions.masked(lanes, mask, node.condition, governed) as inner:
                self.block(side, inner)

    def _assign_if(self, test: ir.Expr, target: ir.Access, value: ir.Expr, lanes: Lanes) -> None:
        """Writing back what was there is harmless unless another thread of the caller's writes it.

        None can if the test reads it, and none sees the memory of a GPU.
        """
        is_shared = target.variable.role is ir.Role.ARGUMENT and not self.machine.is_gpu
        is_tested = (target, Reach()) in reached_parts(test, Reach())
        if is_tested or not (is_shared and target.subscripts):
            return self.block((ir.Assign(target, ir.Select(test, value, target)),), lanes)
        mask, stored = (self.expressions.lower(each, lanes) for each in (test, value))
        address = self.expressions.address(target, lanes)
        return self.code.add(*address.stores(stored, build.both(lanes.active, mask)))

    def _speculate(self, node: ir.If, lanes: Lanes) -> None:
        node, stores = self._with_stores_after(node)
        test = self.code.copy(self.expressions.lower(node.condition, lanes))
        has_stores = any(each.shape for each in walk.written(node.then))
        if node.otherwise or lanes.active is not None or not has_stores:
            self._both(node, test, lanes)
            return self.block(stores, lanes)
        # A filter that lets little through is predictable after all. So the side is skipped unless
        # one of the latest tests has passed, which is itself easy to predict.
        latest = self.code.register(low.Type(Scalar.U64), "latest")
        doubled = build.apply(Op.ADD, latest, latest)
        self.code.add(low.Set(latest, build.apply(Op.OR, doubled, build.cast(test, Scalar.U64))))
        with self.code.inside(functools.partial(low.If, build.apply(Op.NE, latest, 0))):
            return self._both(node, test, lanes)

    def _both(self, node: ir.If, test: low.Var, lanes: Lanes) -> None:
        """Each side starts from the same scalars, so that neither waits for the other."""
        code = self.code
        assigned = (n.target for n in walk.nodes((node,)) if isinstance(n, ir.Assign | ir.Reduce))
        scalars = dict.fromkeys(each.variable for each in assigned if not each.subscripts)
        registers = list(map(lanes.register, scalars))
        before = list(map(code.copy, registers))
        self.block(node.then, lanes.narrowed(test, is_affine=False))
        taken = list(map(code.copy, registers))
        code.add(*map(low.Set, registers, before))
        self.block(node.otherwise, lanes.narrowed(build.apply(Op.NOT, test), is_affine=False))
        for register, value in zip(registers, taken, strict=True):
            code.add(low.Set(register, low.Select(test, value, register, erratic=True)))

    def _with_stores_after(self, node: ir.If) -> tuple[ir.If, ir.Block]:
        """An element that every path ends by setting is stored once, from a scalar."""
        held: dict[ir.Access, ir.Access] = {}
        for each in walk.nodes(node.then):
            if isinstance(each, ir.Assign) and ends_by_setting((node,), target := each.target):
                name = self.code.register(low.INDEX, "stored").name
                held[target] = ir.Access(ir.Variable(name, target.variable.type, ir.Role.LOCAL))

        def redirected(each: ir.Node) -> ir.Block:
            if isinstance(each, ir.Assign) and each.target in held:
                return (replace(each, target=held[each.target]),)
            return (each,)

        then, otherwise = (walk.rewrite_nodes(side, redirected) for side in walk.blocks(node))
        return ir.If(node.condition, then, otherwise), tuple(map(ir.Assign, held, held.values()))
