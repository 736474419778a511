"""Which tests keep subscripts in range, and which scalar branches are better taken both ways.

A branch that the data decide is mispredicted up to half the time. Running both sides costs less
than that if they are short, and their checks then cost only a branch that is never taken.
"""

from __future__ import annotations

from polyopt.base.operators import Op
from polyopt.nest import ir, walk
from polyopt.nest.analysis.control import has_affine_part
from polyopt.nest.analysis.work import arithmetic_cycles

_MOST_CYCLES = 8  # half of a misprediction
_STATEMENT_CYCLES = 0.5
_ORDERS = (Op.LT, Op.LE, Op.GT, Op.GE)


def may_guard(test: ir.Expr) -> bool:
    """Whether the test may be what keeps an affine subscript in range.

    A plan's own scalar may stand for affine tests, as the one does that says an update happened.
    """
    scalars = (each.variable for each in walk.accesses(test) if not each.subscripts)
    return has_affine_part(test) or any(each.role is ir.Role.SCRATCH for each in scalars)


def is_erratic(test: ir.Expr) -> bool:
    """Whether the test reads anything that may change from one iteration to the next."""
    return any(
        each.subscripts or each.variable.role is not ir.Role.ARGUMENT
        for each in walk.accesses(test)
    )


def takes_both(choice: ir.If | ir.Select) -> bool:
    """Whether running both sides is harmless, with checks and stores masked, and likely to pay."""
    test = choice.condition
    nodes = list(walk.nodes((choice,))) if isinstance(choice, ir.If) else []
    if not all(isinstance(each, ir.If | ir.Assign | ir.Reduce) for each in nodes):
        return False
    governed = [e for node in nodes[1:] for e in walk.own_expressions(node)]
    if isinstance(choice, ir.Select):
        governed = [choice.then, choice.otherwise]
    parts = [part for expr in governed for part in walk.subexpressions(expr)]
    elements = [each for each in parts if isinstance(each, ir.Access) and each.subscripts]
    choices = [each for each in (choice, *nodes, *parts) if isinstance(each, ir.If | ir.Select)]
    return (
        is_erratic(test)
        and not _is_tie(test)
        and sum(map(arithmetic_cycles, governed)) + _STATEMENT_CYCLES * len(nodes) <= _MOST_CYCLES
        and not (elements and any(may_guard(each.condition) for each in choices))
        and not any(map(_is_unchecked, elements))
        and not (isinstance(choice, ir.If) and (notes_record(choice) or _rereads(choice)))
        and not (isinstance(choice, ir.If) and _waits_for_loads(choice))
    )


def _is_tie(test: ir.Expr) -> bool:
    """Whether it asks if two floats are equal, neither of them a constant, as they seldom are."""
    return (
        isinstance(test, ir.Apply)
        and test.op is Op.EQ
        and ir.type_of(test.operands[0]).is_float
        and not any(isinstance(each, ir.Const) for each in test.operands)
    )


def _waits_for_loads(node: ir.If) -> bool:
    """Whether the next test would wait for a load that a branch runs ahead of.

    That is one from another row of a table, or a link that is followed only sometimes.
    """
    steps = [n for n in walk.nodes((node,)) if isinstance(n, ir.Assign) and not n.target.subscripts]
    scalars = {each.target for each in steps}
    tested = walk.accesses(node.condition)
    places = [
        subscript
        for each in tested
        for axis, subscript in enumerate(each.subscripts)
        if len(each.subscripts) > 1 and axis != each.variable.unit_axis
    ]
    for step in () if node.otherwise else steps:
        if step.target in walk.accesses(node.condition):
            places += (s for each in walk.accesses(step.value) for s in each.subscripts)
    return any(each in scalars for place in places for each in walk.accesses(place))


def _rereads(node: ir.If) -> bool:
    """Whether a masked store may soon be loaded again, which stalls as long as a misprediction."""
    nodes = list(walk.nodes((node,)))
    read = {a.variable for n in nodes for a in walk.accesses(walk.own_expressions(n)[0])}
    return any(
        walk.affine_subscripts(each.target)
        and (each.target.variable in read or isinstance(each, ir.Reduce))
        and not ends_by_setting((node,), each.target)
        for each in nodes
        if isinstance(each, ir.Assign | ir.Reduce)
    )


def _is_unchecked(element: ir.Access) -> bool:
    return element.variable.role is ir.Role.SCRATCH and walk.affine_subscripts(element) is None


def notes_record(node: ir.If) -> bool:
    """Whether it keeps the best value so far, which is beaten ever more seldom."""
    match node.condition:
        case ir.Apply(op, compared) if op in _ORDERS:
            return any(
                isinstance(each, ir.Assign)
                and not isinstance(each.value, ir.Const)
                and not each.target.subscripts
                and {each.target, each.value} == {*compared}
                for each in (*node.then, *node.otherwise)
            )
    return False


def ends_by_setting(block: ir.Block, element: ir.Access) -> bool:
    """Whether each path's last use of the array, and its only write, sets this affine element."""
    array = element.variable
    users = [n for n in block if any(a.variable == array for a in walk.block_accesses((n,)))]
    if not (users and walk.affine_subscripts(element)) or array in walk.written(tuple(users[:-1])):
        return False
    if isinstance(last := users[-1], ir.If):
        return all(ends_by_setting(side, element) for side in walk.blocks(last))
    return isinstance(last, ir.Assign) and last.target == element
