"""Making constants of the sizes that a plan is fixed to, so that their loops can be unrolled.

It assumes that a call with other values is turned away at entry, by the precondition that it gives.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.errors import AssumptionError, Fault
from polyopt.nest import walk
from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.bounds import Precondition
from polyopt.nest.ir import Nest, Role


def with_constants(nest: Nest) -> tuple[Nest, tuple[Precondition, ...]]:
    if not (constants := nest.sizes.constants):
        return nest, ()
    shaped = {
        each: replace(each, shape=tuple(extent.substitute(constants) for extent in each.shape))
        for each in nest.variables
        if each.role is Role.LOCAL
    }
    body = walk.with_variables(walk.substitute(nest.body, constants), shaped)
    variables = tuple(shaped.get(each, each) for each in nest.variables)
    differs = ~all_of(*(equal(name, value) for name, value in constants.items()))
    test = Precondition(differs, Fault(AssumptionError, "", nest.span))
    return replace(nest, body=body, variables=variables), (test,)
