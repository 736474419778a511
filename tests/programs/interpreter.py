"""Runs a nest as Python, as unkindly as its meaning allows.

Its own arrays start as junk, and an untested subscript may not be negative. Parallel loops and
wavefronts are shuffled, and a scalar that they set is junk in each iteration and after the last.
"""

import random
import re
import types
from dataclasses import replace

import numpy as np

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.affine import affine, maximum, minimum
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Const,
    Index,
    Loop,
    Mode,
    Reduce,
    Role,
    Scope,
    Wavefront,
)
from polyopt.nest.printer import to_python

JUNK = 77
_PARALLEL = (Mode.THREADS, Mode.VECTOR, Mode.ALIGNED)
_SHUFFLED = re.compile(
    rf"in (range\(.*\)):  # ({'|'.join(each.value for each in _PARALLEL)})$", re.M
)


class Strict(np.ndarray):
    """An array in which a negative subscript is an error, as it is in C."""

    def __getitem__(self, index, get=np.ndarray.__getitem__):
        if (min(index) if type(index) is tuple else index) < 0:
            raise IndexError(f"negative subscript {index}")
        return get(self, index)

    def __setitem__(self, index, value, put=np.ndarray.__setitem__):
        if (min(index) if type(index) is tuple else index) < 0:
            raise IndexError(f"negative subscript {index}")
        put(self, index, value)


def _strictly(make):
    return lambda *args: make(*args).view(Strict)


STRICT_NUMPY = types.SimpleNamespace(
    **vars(np)
    | {name: _strictly(getattr(np, name)) for name in ("zeros", "ones", "full")}
    | {"empty": lambda shape, dtype: np.full(np.maximum(shape, 0), JUNK, dtype).view(Strict)}
)


def interpreted(nest, checked=False):
    """Unless it is `checked`, its affine subscripts are taken not to count from the end."""
    rng = random.Random(0)
    nest = _with_all_variables(nest)
    if nest.wraps:
        nest = replace(nest, body=walk.map_expressions(nest.body, lambda e: _wrapping(e, checked)))
    junk = _junk(each for each in nest.variables if not each.shape)
    nest = replace(nest, body=junk + walk.rewrite_nodes(nest.body, _unkind))
    namespace = {"shuffled": lambda values: rng.sample(values, len(values))}
    text, count = _SHUFFLED.subn(r"in shuffled(\1):", to_python(nest))
    loops = (node for node in walk.nodes(nest.body) if isinstance(node, Loop))
    assert count == sum(each.mode in _PARALLEL and not each.in_step for each in loops)
    exec(text, namespace)
    namespace["np"] = STRICT_NUMPY

    def run(*args):
        strict = (each.view(Strict) if isinstance(each, np.ndarray) else each for each in args)
        return namespace[nest.name](*strict)

    return run


def _with_all_variables(nest):
    """A rewrite leaves it to the realisation to declare the arrays that it adds or reshapes."""
    used = (each.variable for each in walk.block_accesses(nest.body))
    scoped = {
        v for node in walk.nodes(nest.body) if isinstance(node, Scope) for v in node.variables
    }
    added = {each.name: each for each in used if each.role is Role.LOCAL and each not in scoped}
    return replace(nest, variables=tuple(({v.name: v for v in nest.variables} | added).values()))


def _wrapping(expr, checked):
    expr = walk.map_operands(expr, lambda each: _wrapping(each, checked))
    if not isinstance(expr, Access) or expr.variable.role is Role.SCRATCH:
        return expr
    subscripts = (
        Apply(Op.POSITION, (each, Index(n))) if checked or not isinstance(each, Index) else each
        for each, n in zip(expr.subscripts, expr.variable.shape, strict=True)
    )
    return replace(expr, subscripts=tuple(subscripts))


def _junk(scalars):
    return tuple(Assign(Access(each), Const(JUNK, each.type)) for each in scalars)


def _unkind(node):
    if isinstance(node, Wavefront):
        return _by_fronts(node)
    if not (isinstance(node, Loop) and node.mode in _PARALLEL):
        return (node,)
    own = {each for each in walk.written(node.body) if not each.shape}
    if node.mode is not Mode.THREADS:
        inner = list(walk.nodes(node.body))
        reduced = {each.target.variable for each in inner if isinstance(each, Reduce)}
        own -= reduced - {each.target.variable for each in inner if isinstance(each, Assign)}
    junk = _junk(sorted(own, key=lambda each: each.name))
    return (replace(node, body=junk + node.body), *junk)


def _by_fronts(node):
    rows, columns, body = node.rows, node.columns, node.body
    if not (rows.ordered and columns.ordered):
        for axis in sorted((rows, columns), key=lambda axis: not axis.ordered):
            mode = Mode.SERIAL if axis.ordered else Mode.THREADS
            body = _unkind(Loop(axis.variable, axis.start, axis.stop, 1, body, mode=mode))
        return body
    column = affine("wavefront") - rows.variable
    cell = (
        Loop(
            columns.variable,
            maximum(column, columns.start),
            minimum(column + 1, columns.stop),
            1,
            body,
        ),
    )
    front = _unkind(Loop(rows.variable, rows.start, rows.stop, 1, cell, mode=Mode.THREADS))
    return (Loop("wavefront", rows.start + columns.start, rows.stop + columns.stop, 1, front),)
