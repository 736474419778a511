"""Scalar expansion: an array in place of a private scalar, so that iterations may interleave.

It assumes that the scalar is mentioned only inside its home loop, and is no loop's counter.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.dependences import Computation, dissect
from polyopt.nest.ir import Access, DataLoop, Expr, Variable
from polyopt.nest.points import union


def expand(computation: Computation, scalars: Iterable[Variable]) -> Computation:
    body = computation.nest.body
    counters = {node.variable for node in walk.nodes(body) if isinstance(node, DataLoop)}
    arrays: dict[Expr, Expr] = {
        Access(scalar): _element(computation, scalar)
        for scalar in scalars
        if scalar not in counters
    }
    body = walk.map_expressions(body, lambda expr: walk.replace_parts(expr, arrays))
    private = {
        each: home for each, home in computation.private.items() if Access(each) not in arrays
    }
    return dissect(replace(computation.nest, body=body), private, computation.reassociate)


def _element(computation: Computation, scalar: Variable) -> Access:
    home = computation.private[scalar]
    iterations = union(
        statement.domain.without(statement.variables[len(home) :])
        for statement in computation.statements
        if any(reference.variable == scalar for reference in statement.references)
    )
    lows, shape = iterations.box([affine(name) for name in home], home)
    array = replace(scalar, shape=shape)
    return walk.element(array, *(affine(name) - low for name, low in zip(home, lows, strict=True)))
