"""Making constants of the sizes that a plan is fixed to, so that their loops can be unrolled.

It assumes that a call with other values is turned away at entry, by the precondition that it gives.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import affine, all_of, equal
from polyopt.nest.analysis.bounds import Precondition, assuming
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.ir import Block, Loop, Nest, Node, Role, Variable, stride_name


def with_constants(nest: Nest) -> tuple[Nest, tuple[Precondition, ...]]:
    if not (constants := nest.sizes.constants):
        return nest, ()
    strided = {
        each: replace(each, strides=tuple(_strides(each, constants))) for each in nest.arguments
    }
    shaped = strided | {
        each: replace(each, shape=tuple(extent.substitute(constants) for extent in each.shape))
        for each in nest.variables
        if each.role is Role.LOCAL
    }
    body = walk.with_variables(walk.substitute(nest.body, constants), shaped)
    variables = tuple(shaped.get(each, each) for each in nest.variables)
    differs = ~all_of(*(equal(name, value) for name, value in constants.items()))
    nest = replace(nest, arguments=tuple(strided.values()), body=body, variables=variables)
    return nest, assuming(differs, nest)


def without_lone_turns(nest: Nest) -> Nest:
    """An outermost loop of one iteration, such as a batch of one, gives way to its body."""

    def opened(node: Node) -> Block:
        if isinstance(node, Loop) and trip_count(node) == affine(1):
            return walk.substitute(node.body, {node.variable: node.start})
        return (node,)

    return replace(nest, body=tuple(new for node in nest.body for new in opened(node)))


def _strides(array: Variable, constants: Mapping[str, int]) -> Iterator[tuple[int, int]]:
    for axis in range(len(array.shape)):
        if (name := stride_name(array.name, axis)) in constants:
            yield axis, constants[name]
