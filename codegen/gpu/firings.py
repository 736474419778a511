"""A stateless kernel with fixed rates on a GPU, where each thread takes one firing."""

from __future__ import annotations

import functools

from polyopt.base.machine import GPU
from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.gpu.launches import STATUS
from polyopt.codegen.gpu.shapes import BLOCK_THREADS
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.pipeline.firings.batches import FIRING
from polyopt.codegen.pipeline.firings.frames import FiringStatements, allocated, row_major
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.firings.fusion import at_firing
from polyopt.nest.affine import affine


def firing_kernel(firing: Firing, name: str) -> low.Kernel:
    """Its parameters are the status, the number of firings, the ports, and then the arguments."""
    code, number, count = build.Code(), low.Var(FIRING, low.INDEX), low.Var("%firings", low.INDEX)
    first = build.apply(Op.MUL, low.BLOCK, BLOCK_THREADS)
    code.add(low.Set(number, build.apply(Op.ADD, first, low.THREAD)), *row_major(firing))
    is_fine = build.apply(Op.EQ, low.Load(STATUS, build.index(0)), 0)
    is_wanted = build.apply(Op.AND, build.apply(Op.LT, number, count), is_fine)
    with code.inside(functools.partial(low.If, is_wanted)), allocated(firing.local_arrays, code):
        statements = FiringStatements(Expressions(code, False, firing.span), GPU)
        statements.block(at_firing(firing, affine(FIRING)), SCALAR)
    given = map(arrays.buffer_of, (*firing.ports, *firing.arguments))
    body = code.statements()
    function = low.Function(name, (STATUS, count, *given), body, disjoint=True, fuse=False)
    return low.Kernel(function, BLOCK_THREADS, status=STATUS)
