"""Stateless kernels with fixed rates on a GPU, where each thread takes one firing."""

from __future__ import annotations

import functools

from polyopt.base.machine import GPU
from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.launches import STATUS
from polyopt.codegen.gpu.shapes import BLOCK_THREADS
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.lower.statements import Statements
from polyopt.codegen.pipeline.buffers import joined
from polyopt.codegen.pipeline.firings.batches import FIRING
from polyopt.codegen.pipeline.firings.frames import (
    allocated,
    fixed_rates,
    row_major,
)
from polyopt.dataflow.firings.balance import repetitions
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.firings.fusion import at_firing
from polyopt.dataflow.graph import Graph
from polyopt.nest.affine import affine
from polyopt.runtime.gpu.firing_runner import FiringGraph, FiringKernel
from polyopt.runtime.pipeline.compiled import Contract


def compile_firings(graph: Graph, target: str) -> FiringGraph:
    firings = [each.body for each in graph.kernels if isinstance(each.body, Firing)]
    kernels = [_kernel(each, f"kernel{at}") for at, each in enumerate(firings)]
    image, counts = compile_kernels(kernels, target), repetitions(graph.kernels)
    compiled = []
    for kernel, each, entry in zip(graph.kernels, firings, image.entries, strict=True):
        contract = Contract(*fixed_rates(each), padded=False, arguments=(*each.arguments.values(),))
        compiled.append((FiringKernel(image, entry.name, counts[kernel]), contract))
    return joined(graph, compiled, block_bits=1)


def _kernel(firing: Firing, name: str) -> low.Kernel:
    """Its parameters are the status, the number of firings, the ports, and then the arguments."""
    code, number, count = build.Code(), low.Var(FIRING, low.INDEX), low.Var("%firings", low.INDEX)
    first = build.apply(Op.MUL, low.BLOCK, BLOCK_THREADS)
    code.add(low.Set(number, build.apply(Op.ADD, first, low.THREAD)), *row_major(firing))
    is_fine = build.apply(Op.EQ, low.Load(STATUS, build.index(0)), 0)
    is_wanted = build.apply(Op.AND, build.apply(Op.LT, number, count), is_fine)
    with code.inside(functools.partial(low.If, is_wanted)), allocated(firing.local_arrays, code):
        statements = Statements(Expressions(code, False, firing.span), GPU)
        statements.block(at_firing(firing, affine(FIRING)), SCALAR)
    given = map(arrays.buffer_of, (*firing.ports, *firing.arguments))
    body = code.statements()
    function = low.Function(name, (STATUS, count, *given), body, disjoint=True, fuse=False)
    return low.Kernel(function, BLOCK_THREADS, status=STATUS)
