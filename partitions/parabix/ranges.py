"""Gives affine bounds to a loop such as `range(lengths[w], n)`, so that it can be the stream.

It assumes that nothing outside the loop reads its variable and nothing inside sets it. A negative
start goes to the careful variant, and subscripts that become affine keep their tests.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from polyopt.base.errors import AssumptionError, Fault
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import ir, walk
from polyopt.nest.affine import Affine, affine


def with_affine_ranges(nest: ir.Nest) -> ir.Nest:
    """Such a loop starts at 0 instead, and skips its first iterations."""
    numbers, every = itertools.count(), list(walk.block_accesses(nest.body))
    data_loops = [each for each in walk.nodes(nest.body) if isinstance(each, ir.DataLoop)]

    def is_private(variable: ir.Variable) -> bool:
        bodies = [each.body for each in data_loops if each.variable == variable]
        inside = sum(x.variable == variable for body in bodies for x in walk.block_accesses(body))
        is_set = any(variable in walk.written(body) for body in bodies)
        return not is_set and inside == sum(x.variable == variable for x in every)

    def change(node: ir.Node) -> ir.Block:
        if not (isinstance(node, ir.DataLoop) and node.step == 1 and is_private(node.variable)):
            return (node,)
        name, stop = node.variable.name, node.stop
        if not isinstance(stop, ir.Index) or any(name in walk.names(x) for x in every):
            return (node,)
        start = ir.Access(ir.Variable(f"{name}.start{next(numbers)}", Scalar.I64, ir.Role.LOCAL))
        fault = Fault(AssumptionError, "", nest.span)
        counter = ir.Index(affine(name))
        body = walk.map_expressions(
            node.body, lambda expr: walk.replace_parts(expr, {ir.Access(node.variable): counter})
        )
        guarded = ir.If(ir.Apply(Op.GE, (counter, start)), body, span=node.span)
        return (
            ir.Assign(start, ir.Checked(node.start, 0, Scalar.I64.highest, fault), node.span),
            ir.Loop(name, Affine(), stop.value, 1, (guarded,), node.span),
        )

    return replace(nest, body=walk.rewrite_nodes(nest.body, change))
