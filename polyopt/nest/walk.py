"""Visiting and rewriting the trees of a nest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from polyopt.base.scalars import Scalar
from polyopt.nest.affine import FALSE, TRUE, Affine, AffineLike, Condition
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    Checked,
    Const,
    DataLoop,
    Exit,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Origin,
    Prefetch,
    Raise,
    Reduce,
    Resize,
    Role,
    Scope,
    Select,
    Variable,
    Wavefront,
    While,
)

# What becomes a `While` or a `Raise`, for a target that refuses them.
JUMPS = "`while`, `break`, `return` from a loop, `raise` or `assert`"


def operands(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Const() | Index() | Holds():
            return ()
        case Access(_, parts) | Apply(_, parts):
            return parts
        case Cast(value) | Checked(value):
            return (value,)
        case Select(condition, then, otherwise):
            return (condition, then, otherwise)


def map_operands(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    match expr:
        case Const() | Index() | Holds():
            return expr
        case Access():
            return replace(expr, subscripts=tuple(map(change, expr.subscripts)))
        case Apply():
            return replace(expr, operands=tuple(map(change, expr.operands)))
        case Cast(value) | Checked(value):
            return replace(expr, value=change(value))
        case Select(condition, then, otherwise):
            return Select(change(condition), change(then), change(otherwise))


def simplify_operands(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Like `map_operands`, for use once the affine subscripts have been proved to be in range.

    Another subscript that becomes affine is disguised, so that it keeps its own check.
    """

    def still_checked(old: Expr) -> Expr:
        new = change(old)
        became_affine = isinstance(new, Index | Const) and not isinstance(old, Index)
        return Cast(new, Scalar.I64) if became_affine else new

    return map_operands(expr, still_checked if isinstance(expr, Access) else change)


def subexpressions(expr: Expr) -> Iterator[Expr]:
    yield expr
    for operand in operands(expr):
        yield from subexpressions(operand)


def accesses(expr: Expr) -> Iterator[Access]:
    return (part for part in subexpressions(expr) if isinstance(part, Access))


def replace_parts(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    if expr in replacements:
        return replacements[expr]
    return simplify_operands(expr, lambda operand: replace_parts(operand, replacements))


def names(expr: Expr) -> frozenset[str]:
    """The loop variables and sizes that the expression mentions."""
    found: set[str] = set()
    for part in subexpressions(expr):
        if isinstance(part, Index):
            found |= part.value.names()
        elif isinstance(part, Holds):
            found |= part.condition.names()
    return frozenset(found)


def affine_subscripts(access: Access) -> tuple[Affine, ...] | None:
    found = tuple(s.value for s in access.subscripts if isinstance(s, Index))
    return found if len(found) == len(access.subscripts) else None


def shifted(subscripts: Sequence[Expr], corner: Sequence[Affine]) -> tuple[Expr, ...]:
    """As seen from the corner, which is 0 on any axis whose subscript is not affine."""
    pairs = zip(subscripts, corner, strict=True)
    return tuple(
        Index(each.value - low) if isinstance(each, Index) else each for each, low in pairs
    )


def element(variable: Variable, *subscripts: Affine) -> Access:
    return Access(variable, tuple(map(Index, subscripts)))


def faults_here(expr: Expr) -> bool:
    """Whether the outermost operation can fault, given that affine subscripts are in range."""
    match expr:
        case Access(variable):
            return variable.role is not Role.SCRATCH and affine_subscripts(expr) is None
        case Apply(strict=strict):
            return strict is not None
    return isinstance(expr, Checked)


def can_fault(expr: Expr) -> bool:
    return any(map(faults_here, subexpressions(expr)))


def blocks(node: Node) -> tuple[Block, ...]:
    match node:
        case Assign() | Reduce() | Resize() | Prefetch() | Exit() | Raise():
            return ()
        case If(_, then, otherwise):
            return (then, otherwise)
    return (node.body,)


def map_blocks(node: Node, change: Callable[[Block], Block]) -> Node:
    match node:
        case Assign() | Reduce() | Resize() | Prefetch() | Exit() | Raise():
            return node
        case If(_, then, otherwise):
            return replace(node, then=change(then), otherwise=change(otherwise))
    return replace(node, body=change(node.body))


def nodes(block: Block) -> Iterator[Node]:
    for node in block:
        yield node
        for inner in blocks(node):
            yield from nodes(inner)


def is_loop(node: Node) -> bool:
    """Of any kind. A `While` counts even if it runs once, since all in it may be skipped."""
    return isinstance(node, Loop | DataLoop | While)


def as_counted(node: Node) -> tuple[Loop | DataLoop, ...]:
    """For estimates: the node if it repeats, with a `While` as a loop of unknown length."""
    if isinstance(node, While) and node.repeats:
        turn = Variable(f"turns.{node.label}", Scalar.I64, Role.LOCAL)
        return (DataLoop(turn, Index(Affine()), Access(turn), 1, node.body, node.span),)
    return (node,) if isinstance(node, Loop | DataLoop) else ()


def exits(block: Block) -> set[str]:
    """The labels of the loops around the block that it may leave."""
    inside = list(nodes(block))
    own = {node.label for node in inside if isinstance(node, While)}
    return {node.label for node in inside if isinstance(node, Exit)} - own


def raises(block: Block) -> bool:
    return any(isinstance(node, Raise) for node in nodes(block))


def has_jumps(block: Block) -> bool:
    return any(isinstance(node, While | Exit | Raise) for node in nodes(block))


def falls_through(block: Block) -> bool:
    """Whether what follows the block may run next."""

    def passes(node: Node) -> bool:
        if isinstance(node, If | Scope):
            return any(map(falls_through, blocks(node)))
        if isinstance(node, While):
            return node.label in exits(node.body)
        return not isinstance(node, Exit | Raise)

    return all(map(passes, block))


def rewrite_nodes(block: Block, change: Callable[[Node], Block]) -> Block:
    """Replaces every node, inner ones first."""
    inner = (map_blocks(node, lambda body: rewrite_nodes(body, change)) for node in block)
    return tuple(new for node in inner for new in change(node))


def own_expressions(node: Node) -> tuple[Expr, ...]:
    """The node's expressions, a target among them, without those of the nodes inside it."""
    match node:
        case Assign(target, value) | Reduce(target, _, value):
            return (value, target)
        case If(value) | Prefetch(value) | Resize(value):
            return (value,)
        case DataLoop(_, start, stop):
            return (start, stop)
        case Raise(_, values):
            return values
    return ()


def expressions(block: Block) -> Iterator[Expr]:
    return (expr for node in nodes(block) for expr in own_expressions(node))


def block_accesses(block: Block) -> Iterator[Access]:
    return (access for expr in expressions(block) for access in accesses(expr))


def written(block: Block) -> set[Variable]:
    return {
        node.variable if isinstance(node, DataLoop) else node.target.variable
        for node in nodes(block)
        if isinstance(node, Assign | Reduce | Resize | DataLoop)
    }


def written_arguments(nest: Nest) -> frozenset[str]:
    return frozenset(each.name for each in written(nest.body) if each.role is Role.ARGUMENT)


def map_own_expressions(node: Node, change: Callable[[Expr], Expr]) -> Node:
    def changed(access: Access) -> Access:
        result = change(access)
        assert isinstance(result, Access)
        return result

    match node:
        case Assign() | Reduce():
            return replace(node, target=changed(node.target), value=change(node.value))
        case Resize():
            return replace(node, target=changed(node.target))
        case If():
            return replace(node, condition=change(node.condition))
        case DataLoop():
            return replace(node, start=change(node.start), stop=change(node.stop))
        case Prefetch():
            return Prefetch(changed(node.element))
        case Raise():
            return replace(node, values=tuple(map(change, node.values)))
    return node


def map_expressions(block: Block, change: Callable[[Expr], Expr]) -> Block:
    return rewrite_nodes(block, lambda node: (map_own_expressions(node, change),))


def substitute_expression(expr: Expr, values: Mapping[str, AffineLike]) -> Expr:
    match expr:
        case Index(value):
            return Index(value.substitute(values))
        case Holds(condition):
            return Holds(condition.substitute(values))
        case Access(variable, (), span, Origin(statements, iteration, depth)):
            iteration = tuple((loop, value.substitute(values)) for loop, value in iteration)
            return Access(variable, (), span, Origin(statements, iteration, depth))
    return map_operands(expr, lambda operand: substitute_expression(operand, values))


def substitute(block: Block, values: Mapping[str, AffineLike]) -> Block:
    """Replaces names that the block does not bind, by expressions that it does not capture."""

    def change(node: Node) -> Block:
        match node:
            case Loop(_, start, stop):
                node = replace(node, start=start.substitute(values), stop=stop.substitute(values))
            case Wavefront(rows, columns, body):
                rows, columns = (
                    replace(a, start=a.start.substitute(values), stop=a.stop.substitute(values))
                    for a in (rows, columns)
                )
                node = Wavefront(rows, columns, body)
            case Scope(variables):
                assert not any(e.names() & values.keys() for v in variables for e in v.shape)
        return (map_own_expressions(node, lambda expr: substitute_expression(expr, values)),)

    return rewrite_nodes(block, change)


def when(condition: Condition, block: Block) -> Block:
    if condition == FALSE or not block:
        return ()
    return block if condition == TRUE else (If(Holds(condition), block),)


def with_variables(block: Block, changes: Mapping[Variable, Variable]) -> Block:
    def change(expr: Expr) -> Expr:
        if isinstance(expr, Access):
            expr = replace(expr, variable=changes.get(expr.variable, expr.variable))
        return map_operands(expr, change)

    def counted(node: Node) -> Block:
        if isinstance(node, DataLoop):
            return (replace(node, variable=changes.get(node.variable, node.variable)),)
        if isinstance(node, Scope):
            return (replace(node, variables=tuple(changes.get(v, v) for v in node.variables)),)
        return (node,)

    return rewrite_nodes(map_expressions(block, change), counted)


def with_body(nest: Nest, body: Block) -> Nest:
    """Without the local arrays that only the old one used."""
    used = {each.variable.name for each in block_accesses(body)}
    kept = (v for v in nest.variables if v.name in used or v.role is Role.RESULT or not v.shape)
    return replace(nest, body=body, variables=tuple(kept))
