"""Lowering statements and loops.

The iterations of a threaded loop are taken to be independent, and to leave nothing in scalars.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import InternalError
from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.abreast import Abreast, diverges
from polyopt.codegen.lower.branches import Branches
from polyopt.codegen.lower.deferred import deferrable
from polyopt.codegen.lower.edges import without_masks
from polyopt.codegen.lower.estimate import cycles, is_unrollable
from polyopt.codegen.lower.expressions import Expressions, is_own, unless_all
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.polling import needs_poll
from polyopt.codegen.lower.transposition import Transposition
from polyopt.codegen.lower.vectors import vector_loop
from polyopt.nest import ir, walk
from polyopt.nest.affine import FALSE, TRUE
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.analysis.outlines import is_tiny


def _fused(update: low.Expr) -> low.Expr:
    """A product may go into a reduction's sum unrounded. Elsewhere that could change a sign."""

    def product(term: low.Expr) -> low.Expr:
        match term:
            case low.Apply(Op.NEG, (operand,)):
                return low.Apply(Op.NEG, (product(operand),), fused=True)
            case low.Apply(Op.MUL):
                return replace(term, fused=True)
            case low.Apply(Op.POW, (base, low.Const(2))) if low.type_of(base).scalar.is_float:
                return low.Apply(Op.MUL, (base, base), fused=True)
        return term

    match update:
        case low.Apply(Op.ADD, (total, term)):
            return low.Apply(Op.ADD, (total, product(term)), fused=True)
    return update


def _on_one_thread(node: ir.Node) -> ir.Block:
    """Tiles within a loop that has the threads."""
    if isinstance(node, ir.Wavefront):
        body = node.body
        for axis in (node.columns, node.rows):
            body = (ir.Loop(axis.variable, axis.start, axis.stop, 1, body),)
        return body
    if isinstance(node, ir.Loop) and node.mode is ir.Mode.THREADS:
        return (replace(node, mode=ir.Mode.SERIAL),)
    return (node,)


@dataclass(frozen=True)
class Statements:
    expressions: Expressions
    machine: Machine

    @property
    def code(self) -> build.Code:
        return self.expressions.code

    @property
    def _may_defer(self) -> bool:
        expressions = self.expressions
        return not (expressions.checked or expressions.deferred.is_open or self.machine.is_gpu)

    def block(self, block: ir.Block, lanes: Lanes) -> None:
        for node in block:
            self._node(node, lanes)

    def scope(self, variables: Sequence[ir.Variable], body: ir.Block, lanes: Lanes) -> None:
        if not variables:
            return self.block(body, lanes)
        buffer, count = arrays.buffer_of(variables[0]), arrays.element_count(variables[0])
        with self.code.inside(functools.partial(low.Allocate, buffer, count)):
            return self.scope(variables[1:], body, lanes)

    def _node(self, node: ir.Node, lanes: Lanes) -> None:
        match node:
            case ir.Assign(target, value):
                self._assign(target, self.expressions.lower(value, lanes), lanes)
            case ir.Reduce(target, op, value):
                update = self.expressions.lower(ir.Apply(op, (target, value)), lanes)
                self._assign(target, _fused(update), lanes)
            case ir.Resize(target, keeps):
                extents = [self.expressions.lower(each, lanes) for each in target.subscripts]
                arrays.resize(target.variable, extents, keeps, self.code)
            case ir.If():
                Branches(self.expressions, self.machine, self.block).lower(node, lanes)
            case ir.Loop(mode=ir.Mode.VECTOR) if node.abreast:
                Abreast(self.expressions, self.block).batch(node)
            case ir.Loop() | ir.DataLoop() if diverges(node, lanes):
                Abreast(self.expressions, self.block).ragged(node, lanes)
            case ir.Loop() if copy := Transposition.of(node, lanes, self.expressions):
                copy.lower(functools.partial(self._loop, node, lanes))
            case ir.Loop() if self._may_defer and (checks := deferrable(node)):
                with self.expressions.deferred.around(checks, self.code):
                    self._sweep(node, lanes)
            case ir.Loop():
                self._loop(node, lanes)
            case ir.DataLoop():
                self._data_loop(node, lanes if lanes.divergence else SCALAR)
            case ir.While():
                self._while(node, lanes)
            case ir.Exit(label):
                self.code.add(low.Break(label))
            case ir.Raise(fault, values):
                reported = (self.expressions.lower(each, lanes) for each in values)
                self.code.add(low.Fail(fault, tuple(build.cast(e, Scalar.I64) for e in reported)))
            case ir.Scope(variables, body):
                self.scope(variables, body, lanes)
            case ir.Wavefront():
                self._wavefront(node)
            case ir.Prefetch(element):
                address = self.expressions.address(element, SCALAR, is_hint=True)
                self.code.add(low.Prefetch(address.buffer, address.index))

    def _assign(self, target: ir.Access, value: low.Expr, lanes: Lanes) -> None:
        if not target.subscripts:
            register = lanes.register(target.variable)
            if (
                lanes.chosen is not None and register.type.lanes > 1
            ):  # `Branches` selects a lone lane
                value = build.select(lanes.chosen, value, register)
            self.code.add(low.Set(register, build.widen(value, register.type.lanes)))
            return
        address = self.expressions.address(target, lanes, is_store=True)
        is_run = address.lanes > 1 == build.lanes_of(address.index) == abs(address.step)
        if is_own(target, lanes):
            if lanes.kept is not None:
                value = build.select(lanes.kept, value, address.load(None))
            lanes = replace(lanes, active=None)
        elif lanes.active is not None and is_run and self.expressions.can_blend(target, lanes):
            value = build.select(lanes.active, value, address.load(None))
            lanes = replace(lanes, active=None)
        elif address.lanes != lanes.count:
            address = replace(
                address, index=build.widen(address.index, lanes.count), lanes=lanes.count
            )
        if lanes.active is not None and lanes.active is lanes.running:
            stores = functools.partial(address.stores, self.code.keep(value))
            self.code.add(unless_all(lanes.active, stores))
            return
        self.code.add(
            *address.stores(value if address.step == 1 else self.code.keep(value), lanes.active)
        )

    def _sweep(self, loop: ir.Loop, lanes: Lanes) -> None:
        """A register tile that can fault is masked at every step, though few are at an edge."""
        is_clear, unmasked = without_masks(loop)
        if loop.mode is not ir.Mode.SERIAL or lanes.count > 1 or is_clear in (TRUE, FALSE):
            return self._loop(loop, lanes)
        with self.code.block() as then:
            self._loop(unmasked, lanes)
        with self.code.block() as otherwise:
            self._loop(loop, lanes)
        return self.code.add(low.If(SCALAR.holds(is_clear), tuple(then), tuple(otherwise)))

    def _loop(self, loop: ir.Loop, lanes: Lanes) -> None:
        counter = low.Var(loop.variable, low.INDEX)
        start, stop = SCALAR.value(loop.start), SCALAR.value(loop.stop)
        match loop.mode:
            case ir.Mode.VECTOR | ir.Mode.ALIGNED:
                vector_loop(loop, self.code, self.machine, self.block)
            case ir.Mode.UNROLLED | ir.Mode.SERIAL if self._is_unrolled(loop, lanes):
                for turn in range(trip_count(loop).constant):
                    value = loop.start + turn * loop.step
                    self.block(walk.substitute(loop.body, {loop.variable: value}), lanes)
            case ir.Mode.THREADS:
                if not self.machine.is_gpu:
                    loop = replace(loop, body=walk.rewrite_nodes(loop.body, _on_one_thread))
                number = self.code.register(low.INDEX, loop.variable)
                count = SCALAR.value(trip_count(loop))
                work = cycles((loop,), self.machine, self.code)
                with self.code.inside(functools.partial(low.Parallel, number, count, work)):
                    offset = build.apply(Op.MUL, number, loop.step)
                    self.code.add(low.Set(counter, build.apply(Op.ADD, start, offset)))
                    self._body(loop, lanes)
            case _:
                with self.code.inside(functools.partial(low.For, counter, start, stop, loop.step)):
                    self._body(loop, lanes)

    def _is_unrolled(self, loop: ir.Loop, lanes: Lanes) -> bool:
        """LLVM leaves a tiny loop of gathers rolled, and then cannot hoist them from the next."""
        if loop.mode is ir.Mode.UNROLLED or not is_unrollable(loop):
            return is_unrollable(loop)
        is_flat = not any(isinstance(node, ir.Loop) for node in walk.nodes(loop.body))
        reads = walk.block_accesses(loop.body)
        return (
            is_flat and is_tiny(loop) and any(self.expressions.is_gathered(a, lanes) for a in reads)
        )

    def _body(self, loop: ir.Loop, lanes: Lanes) -> None:
        if needs_poll(loop):
            self._poll()
        self.block(loop.body, lanes)

    def _poll(self) -> None:
        if not self.machine.is_gpu:  # nothing can interrupt a launch
            self.code.add(low.Poll())

    def _data_loop(self, loop: ir.DataLoop, lanes: Lanes) -> None:
        start, stop = (self.expressions.lower(bound, lanes) for bound in (loop.start, loop.stop))
        counter = self.code.register(low.INDEX, loop.variable.name)
        with self.code.inside(functools.partial(low.For, counter, start, stop, loop.step)):
            self._poll()
            self._assign(ir.Access(loop.variable), counter, lanes)
            self.block(loop.body, lanes)

    def _while(self, loop: ir.While, lanes: Lanes) -> None:
        if lanes.count > 1:
            raise InternalError("a loop that is left early is in vector lanes")
        with self.code.inside(functools.partial(low.Loop, label=loop.label)):
            if loop.repeats and needs_poll(loop):
                self._poll()
            self.block(loop.body, lanes)

    def _wavefront(self, node: ir.Wavefront) -> None:
        axes = (node.rows, node.columns)
        x, y = (self.code.register(low.INDEX, axis.variable) for axis in axes)
        rows, columns = (SCALAR.value(axis.stop - axis.start) for axis in axes)
        ordered = (node.rows.ordered, node.columns.ordered)
        work = cycles((node,), self.machine, self.code)
        with self.code.inside(
            functools.partial(low.Wavefront, (x, y), (rows, columns), ordered, work)
        ):
            for axis, cell in zip(axes, (x, y), strict=True):
                value = build.apply(Op.ADD, cell, SCALAR.value(axis.start))
                self.code.add(low.Set(low.Var(axis.variable, low.INDEX), value))
            self.block(node.body, SCALAR)
