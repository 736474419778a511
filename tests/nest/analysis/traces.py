"""The operations of a nest and the elements that they touch, found by running its loops."""

from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.affine import TRUE
from polyopt.nest.ir import Assign, Holds, If, Loop


@dataclass(frozen=True)
class Touch:
    """One access by the `time`-th operation. Its statement is named by its line."""

    time: int
    line: int
    point: tuple[int, ...]
    element: tuple
    writes: bool


def trace(nest, sizes):
    """For nests of assignments under affine conditions. It uses nothing of the analysis."""
    touches = []

    def run(block, values, point):
        for node in block:
            if isinstance(node, Loop):
                for at in range(node.start.evaluate(values), node.stop.evaluate(values), node.step):
                    run(node.body, values | {node.variable: at}, (*point, at))
            elif isinstance(node, If):
                assert isinstance(node.condition, Holds)
                holds = node.condition.condition.substitute(values) == TRUE
                run(node.then if holds else node.otherwise, values, point)
            else:
                assert isinstance(node, Assign)
                time = len(touches)
                for access in (node.target, *walk.accesses(node.value)):
                    place = (each.value.evaluate(values) for each in access.subscripts)
                    element, writes = (access.variable.name, *place), len(touches) == time
                    touches.append(Touch(time, node.span.line, point, element, writes))

    run(nest.body, dict(sizes), ())
    return touches


def conflicts(touches):
    """The pairs of accesses to one element by different operations, in order, one a write."""
    by_element = {}
    for touch in touches:
        by_element.setdefault(touch.element, []).append(touch)
    return [
        (first, second)
        for group in by_element.values()
        for first in group
        for second in group
        if first.time < second.time and (first.writes or second.writes)
    ]
