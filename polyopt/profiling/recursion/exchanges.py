"""Finds the recursive calls that run in turn, and rewrites them to run the other way round."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeGuard

# The rewritten function calls these. No identifier can clash with them.
MET, REVERSED = "<met>", "<reversed>"
_RAN, _HELD = "<ran>", "<held>"

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_JUMPS = (ast.Return, ast.Break, ast.Continue)


@dataclass(frozen=True)
class Exchange:
    """`function` makes the calls in the other order. There is none if one needs the other."""

    lines: tuple[int, int]
    function: ast.FunctionDef | None


def calls_itself(function: ast.FunctionDef) -> bool:
    return any(_is_call(node, function.name) for node in ast.walk(function))


def exchanges(function: ast.FunctionDef) -> Iterator[Exchange]:
    for number in range(len(list(_edits(function)))):
        twin = copy.deepcopy(function)
        lines, edit = list(_edits(twin))[number]
        twin.body.insert(0, ast.Assign([_name(_RAN, ast.Store())], ast.Constant(False)))
        yield Exchange(lines, twin if edit() else None)


def _edits(function: ast.FunctionDef) -> Iterator[tuple[tuple[int, int], Callable[[], bool]]]:
    calls = [node for node in _own(function) if _is_call(node, function.name)]
    calls.sort(key=lambda call: (call.end_lineno or 0, call.end_col_offset or 0))
    for first, second in itertools.combinations(calls, 2):
        if edit := _pair(function, first, second):
            yield (first.lineno, second.lineno), edit
    for node in ast.walk(function):
        match node:
            case ast.For(body=repeated):
                inner = [each for part in repeated for each in (part, *_own(part))]
            case ast.ListComp(element, clauses) | ast.GeneratorExp(element, clauses):
                inner = [each for part in (element, *clauses[1:]) for each in (part, *_own(part))]
            case _:
                continue
        if call := next((each for each in inner if _is_call(each, function.name)), None):
            yield (call.lineno, call.lineno), functools.partial(_reverse, function, node)


def _pair(
    function: ast.FunctionDef, first: ast.Call, second: ast.Call
) -> Callable[[], bool] | None:
    """None unless one run of the function can make both calls."""
    above_first, above_second = _lineage(function, first), _lineage(function, second)
    depth = sum(a is b for a, b in zip(above_first, above_second, strict=False))
    common = above_first[depth - 1]
    if common is second:
        return lambda: False
    early, late = above_first[depth:], above_second[depth:]
    if isinstance(early[0], ast.expr) and isinstance(late[0], ast.expr):
        if isinstance(common, ast.IfExp) or any(map(_is_conditional, (*early, *late))):
            return None
        return functools.partial(_hold, function, first, second)
    for _, block in ast.iter_fields(common):
        if isinstance(block, list) and early[0] in block and late[0] in block:
            if _leaves(early):
                return None
            return functools.partial(_overtake, function, block, early, late)
    return None


def _leaves(lineage: Sequence[ast.AST]) -> bool:
    """Whether a jump is sure to follow the last node, before the first is over."""
    for parent, child in itertools.pairwise(lineage):
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and child in block and isinstance(block[-1], _JUMPS):
                return True
    return any(isinstance(each, ast.Return) for each in lineage)


def _hold(function: ast.FunctionDef, first: ast.Call, second: ast.Call) -> bool:
    """Within one expression or statement: the first call is preceded by the second."""
    held = ast.NamedExpr(_name(_HELD, ast.Store()), second)
    _replace(function, second, _name(_HELD))
    _replace(function, first, _last_of(held, _call(MET, ast.Constant(True)), first))
    return True


def _overtake(
    function: ast.FunctionDef,
    block: list[ast.AST],
    early: Sequence[ast.AST],
    late: Sequence[ast.AST],
) -> bool:
    """The later call goes first, with what it needs. If guarded, it takes its statement along."""
    first, second = early[-1], late[-1]
    assert isinstance(first, ast.Call) and isinstance(second, ast.Call)
    start, end = block.index(early[0]), block.index(late[0])
    is_guarded = any(map(_is_conditional, late))
    if is_guarded and any(isinstance(node, _JUMPS) for node in (late[0], *_own(late[0]))):
        is_guarded = False  # it may then run where the source would not, which can only fail
    mover = late[0] if is_guarded else second
    needed = _names(mover, ast.Load)
    ahead: list[ast.AST] = []
    for statement in reversed(block[start:end]):
        if needed & _names(statement, ast.Store):
            needed |= _names(statement, ast.Load)
            ahead.insert(0, statement)
    if early[0] in ahead and not is_guarded:
        return False
    ahead = [each for each in ahead if each is not early[0]]
    marked = _last_of(ast.NamedExpr(_name(_RAN, ast.Store()), ast.Constant(True)), second)
    _replace(function, first, _last_of(_call(MET, _name(_RAN)), first))
    _replace(function, second, marked if is_guarded else _name(_HELD))
    if not is_guarded:
        mover = ast.Assign([_name(_HELD, ast.Store())], marked)
    # The statements that are overtaken must still see the values that they did.
    saves: list[ast.AST] = []
    restores: list[ast.AST] = []
    rest: list[ast.AST] = []
    for each in block[start : end + 1]:
        if each not in (*ahead, mover):
            rest.append(each)
        elif each is not mover:
            seen = {name for earlier in rest for name in _names(earlier, ast.Load)}
            for name in sorted(seen & _names(each, ast.Store)):
                saves.append(_copy(f"<old {name}>", name))
                restores += (_copy(f"<new {name}>", name), _copy(name, f"<old {name}>"))
                rest.append(_copy(name, f"<new {name}>"))
    block[start : end + 1] = [*saves, *ahead, mover, *restores, *rest]
    return True


def _reverse(function: ast.FunctionDef, node: ast.For | ast.ListComp | ast.GeneratorExp) -> bool:
    if isinstance(node, ast.For):
        node.iter = _call(REVERSED, node.iter)
        return not _feeds_itself(node, function.name)
    for each in node.generators:
        each.iter = _call(REVERSED, each.iter)
    values = ast.ListComp(node.elt, node.generators)
    restored = ast.Subscript(values, ast.Slice(step=ast.Constant(-1)), ast.Load())
    _replace(
        function, node, restored if isinstance(node, ast.ListComp) else _call("iter", restored)
    )
    return True


def _feeds_itself(loop: ast.For, name: str) -> bool:
    """Whether the result of a call reaches the arguments of a later one."""
    assignments = [n for n in _own(loop) if isinstance(n, ast.Assign | ast.AugAssign)]
    results = {name}
    for each in assignments * len(assignments):
        if results & _names(each.value, ast.Load):
            results |= _names(each, ast.Store)
    calls = (each for each in _own(loop) if _is_call(each, name))
    return any(_names(call, ast.Load) & (results - {name}) for call in calls)


def _is_call(node: ast.AST, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def _is_conditional(node: ast.AST) -> bool:
    return isinstance(node, ast.IfExp | ast.BoolOp | ast.Match) or hasattr(node, "body")


def _own(root: ast.AST) -> Iterator[ast.AST]:
    """The nodes under the root that run in its scope."""
    for node in ast.iter_child_nodes(root):
        yield node
        if not isinstance(node, _SCOPES):
            yield from _own(node)


def _lineage(root: ast.AST, wanted: ast.AST) -> list[ast.AST]:
    parents = {child: node for node in ast.walk(root) for child in ast.iter_child_nodes(node)}
    line = [wanted]
    while line[0] is not root:
        line.insert(0, parents[line[0]])
    return line


def _names(root: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(root) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _replace(root: ast.AST, old: ast.AST, new: ast.AST) -> None:
    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return new if node is old else self.generic_visit(node)

    Replacer().visit(root)


def _name(name: str, use: ast.expr_context | None = None) -> ast.Name:
    return ast.Name(name, use or ast.Load())


def _copy(target: str, source: str) -> ast.Assign:
    return ast.Assign([_name(target, ast.Store())], _name(source))


def _call(name: str, argument: ast.expr) -> ast.Call:
    return ast.Call(_name(name), [argument], [])


def _last_of(*values: ast.expr) -> ast.expr:
    return ast.Subscript(ast.Tuple(list(values), ast.Load()), ast.Constant(-1), ast.Load())
