"""Sorts out the names of a function that has comprehensions or functions inside it.

Afterwards a name has one meaning throughout the function's own code.
"""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Sequence

from polyopt.frontend.names import unused

Code = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def separated(body: Sequence[ast.stmt], parameters: Sequence[str]) -> list[ast.stmt]:
    """The statements, in which each comprehension's targets have names of their own."""
    if not any(isinstance(node, _COMPREHENSIONS) for each in body for node in ast.walk(each)):
        return list(body)
    body = copy.deepcopy(list(body))  # the tree of a file is shared
    nodes = [node for each in body for node in ast.walk(each)]
    uses = Counter([*parameters, *(node.id for node in nodes if isinstance(node, ast.Name))])
    for node in reversed(nodes):  # inner ones first
        if isinstance(node, _COMPREHENSIONS):
            _separate(node, uses)
    return body


def _separate(node: _COMPREHENSIONS, uses: Counter[str]) -> None:
    outer = set(ast.walk(node.generators[0].iter))  # it is evaluated before the scope is entered
    others = outer | inner_names(parts := list(ast.walk(node)))
    names = [each for each in parts if isinstance(each, ast.Name) and each not in others]
    for target in sorted({name for each in node.generators for name in _stored(each.target)}):
        own = [each for each in names if each.id == target]
        if len(own) < uses[target]:
            fresh = unused(target, uses)
            uses.update({target: -len(own), fresh: len(own)})
            for each in own:
                each.id = fresh


def _stored(target: ast.expr) -> Iterator[str]:
    nodes = ast.walk(target)
    return (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))


def local_names(body: Sequence[ast.AST], parameters: Sequence[str]) -> frozenset[str]:
    """Those that the code binds, with its comprehensions but without its inner functions."""
    bound, declared = set(parameters), set()
    pending = list(body)
    for node in pending:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                bound.add(name)
            case ast.Global(names) | ast.Nonlocal(names):
                declared.update(names)
            case ast.alias(name, other):
                bound.add(other or name.partition(".")[0])
            case _ if isinstance(own := getattr(node, "name", None), str):
                bound.add(own)
        if not isinstance(node, Code | ast.ClassDef):
            pending += ast.iter_child_nodes(node)
    return frozenset(bound - declared)


def inner_names(nodes: Sequence[ast.AST]) -> set[ast.AST]:
    """The nodes among these that belong to a name of an inner function's own."""
    found: set[ast.AST] = set()
    for code in (node for node in nodes if isinstance(node, Code)):
        body = [code.body] if isinstance(code, ast.Lambda) else code.body
        own = local_names(body, [n.arg for n in ast.walk(code.args) if isinstance(n, ast.arg)])
        for node in (node for each in body for node in ast.walk(each)):
            root = node
            while isinstance(root, ast.Attribute):
                root = root.value
            if isinstance(root, ast.Name) and root.id in own:
                found.add(node)
    return found
