"""What a loop's text says of its variables: inductions, private scalars and accumulators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.analysis.reductions import as_contest, as_reduction
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    Checked,
    DataLoop,
    Expr,
    Loop,
    Node,
    Role,
    Variable,
)

AnyLoop = Loop | DataLoop


def is_written_loop(node: Node) -> bool:
    """Whether it is a loop of the author's, and not one that fills a new array."""
    if not isinstance(node, AnyLoop):
        return False
    *_, last = walk.nodes((node,))
    is_store = isinstance(last, Assign) and last.span == node.span
    return not (is_store and all(v.role is not Role.ARGUMENT for v in walk.written((node,))))


def plain(expr: Expr) -> Expr:
    """The value that the expression has if it raises nothing."""
    expr = walk.map_operands(expr, plain)
    if isinstance(expr, Checked):
        return expr.value
    return replace(expr, strict=None) if isinstance(expr, Apply) else expr


def is_invariant(expr: Expr, loop: AnyLoop) -> bool:
    read = {access.variable for access in walk.accesses(expr)}
    return read.isdisjoint(walk.written((loop,))) and loop.variable not in walk.names(expr)


def ignores_counter(loop: AnyLoop) -> bool:
    inner = (each for each in walk.nodes(loop.body) if isinstance(each, Loop))
    used: set[object] = {name for each in inner for name in each.start.names() | each.stop.names()}
    used.update(*map(walk.names, walk.expressions(loop.body)), mentions(loop.body))
    return loop.variable not in used and not inductions(loop)


def inductions(loop: AnyLoop) -> dict[Variable, Expr]:
    """The integers that every iteration uses and advances alike, each with its step."""
    stores = _stores(loop.body)
    uses = Counter(access.variable for access in walk.block_accesses(loop.body))
    inner = (n.variable for n in walk.nodes(loop.body) if isinstance(n, Loop))
    inner_counters = frozenset(inner)
    found: dict[Variable, Expr] = {}
    for node in loop.body:
        if not isinstance(node, Assign) or node.target.subscripts:
            continue
        variable = node.target.variable
        if variable.type.is_integer and stores[variable] == 1 and uses[variable] > 2:
            step = _step(node.target, plain(node.value))
            if step and is_invariant(step, loop) and inner_counters.isdisjoint(walk.names(step)):
                found[variable] = Cast(step, variable.type)
    return found


def _stores(block: Block) -> Counter[Variable]:
    return Counter(each.target.variable for each in walk.nodes(block) if isinstance(each, Assign))


def _step(target: Access, value: Expr) -> Expr | None:
    match value:
        case Apply(Op.ADD, (left, right)) if target in (left, right):
            return right if left == target else left
        case Apply(Op.SUB, (left, right)) if left == target:
            return Apply(Op.NEG, (right,))
    return None


def private_scalars(loop: AnyLoop, everywhere: Counter[Variable]) -> set[Variable]:
    """Those that are set before use, and are either set by every iteration or dead afterwards."""
    exposed, defined = exposure(loop.body)
    inside = mentions((loop,))
    scalars = {each for each in walk.written(loop.body) if not each.shape} - exposed
    own = {loop.variable} if isinstance(loop, DataLoop) else set()
    return own | {each for each in scalars if each in defined or inside[each] == everywhere[each]}


def mentions(block: Block) -> Counter[Variable]:
    return Counter(access.variable for access in walk.block_accesses(block))


def work_arrays(loop: AnyLoop) -> set[Variable]:
    """The arrays that all iterations write and read at the same subscripts."""
    moving = {
        access.variable
        for access in walk.block_accesses(loop.body)
        if not all(is_invariant(each, loop) for each in access.subscripts)
    }
    read = {access.variable for node in walk.nodes(loop.body) for access in reads(node)}
    return {each for each in walk.written(loop.body) if each.shape} & read - moving


def reads(node: Node) -> Iterator[Access]:
    read = walk.own_expressions(node)
    if isinstance(node, Assign):
        read = (node.value, *node.target.subscripts)
    return (access for expr in read for access in walk.accesses(expr))


def accumulation(node: Node, loop: AnyLoop, reassociate: bool) -> tuple[str, set[Access]] | None:
    """The operator and the targets, if the node folds values into them as the loop goes on."""
    [node] = walk.map_expressions((node,), plain)
    if update := as_reduction(node, reassociate):
        return update.op.value, {update.target}
    if (contest := as_contest(node)) is None:
        return None
    if any(_stores(loop.body)[variable] > count for variable, count in _stores((node,)).items()):
        return None  # the loop starts the contest afresh, or has two of them share a note
    best = contest.reduction.target
    targets = {each.target for each in walk.nodes((node,)) if isinstance(each, Assign)}
    subscripts = (each for target in targets for each in target.subscripts)
    # Notes that are kept in other places record every leader so far, and not just the winner.
    if all(each.subscripts == best.subscripts for each in targets) or all(
        is_invariant(each, loop) for each in subscripts
    ):
        return f"arg{contest.reduction.op.value}", targets
    return None
