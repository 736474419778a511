"""Looks inside a loaded C kernel."""

import numpy as np

from polyopt.api.kernel import dispatcher_of
from polyopt.nest import walk
from polyopt.nest.analysis.reductions import as_reduction
from polyopt.nest.ir import DataLoop, Loop
from polyopt.nest.printer import to_python
from polyopt.nest.rewrites.temporaries import substitute_temporaries


def source_of(kernel):
    return dispatcher_of(kernel).program.source


def text_of(kernel):
    return to_python(source_of(kernel).nest)


def loops_of(kernel):
    """Each loop as its range, or as "data" if its bounds are not affine."""
    return [
        f"{node.start}, {node.stop}, {node.step}" if isinstance(node, Loop) else "data"
        for node in walk.nodes(source_of(kernel).nest.body)
        if isinstance(node, Loop | DataLoop)
    ]


def reductions_of(kernel):
    nodes = walk.nodes(substitute_temporaries(source_of(kernel).nest).body)
    return [found.op.name for node in nodes if (found := as_reduction(node, reassociate=True))]


def ints(*shape, low=-9, high=10, dtype=np.int32):
    return np.random.default_rng(sum(shape)).integers(low, high, shape).astype(dtype)


def floats(*shape, dtype=np.float64):
    return np.random.default_rng(sum(shape)).uniform(0.5, 2, shape).astype(dtype)
