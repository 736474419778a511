"""Works out from its syntax alone which names a function uses as arrays, and of what rank."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping

from polyopt.frontend.python.definitions import Definition

# The parameters of the helper that an expression names, and the ranks that it implies for them.
Callee = Callable[[ast.expr], tuple[tuple[str, ...], Mapping[str, int]] | None]


def implied_ranks(definition: Definition, callee: Callee) -> dict[str, int]:
    ranks: dict[str, int] = {}
    views: dict[str, tuple[str, int]] = {}  # `row = a[i]` makes row a view of a, one axis down

    def origin(node: ast.expr) -> tuple[str, int] | None:
        depth = 0
        while isinstance(node, ast.Subscript):
            depth += len(node.slice.elts) if isinstance(node.slice, ast.Tuple) else 1
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        name, above = views.get(node.id, (node.id, 0))
        return name, above + depth

    def need(node: ast.expr, rank: int) -> None:
        if found := origin(node):
            name, depth = found
            ranks[name] = max(ranks.get(name, 0), depth + rank)

    def bind(target: ast.expr, node: ast.expr, extra: int) -> None:
        if isinstance(target, ast.Name) and target.id not in definition.parameters:
            views.pop(target.id, None)
            if found := origin(node):
                views[target.id] = (found[0], found[1] + extra)

    for node in definition.walk():
        match node:
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(int(axis))):
                need(array, axis + 1)
            case ast.Subscript():
                need(node, 0)
            case ast.Assign([ast.Tuple(names) | ast.List(names)], ast.Attribute(array, "shape")):
                need(array, len(names))
            case ast.Assign([target], value):
                bind(target, value, 0)
            case ast.Attribute(array, "shape" | "size" | "ndim" | "dtype"):
                need(array, 1)
            case ast.For(ast.Tuple([_, target]), ast.Call(ast.Name("enumerate"), [array, *_])) | (
                ast.For(target, ast.Call(ast.Name("reversed"), [array]) | array)
            ):
                need(array, 1)
                bind(target, array, 1)
            case ast.Call(ast.Name("len"), [array]):
                need(array, 1)
            case ast.Call(ast.Attribute(_, name), [array, *_]) if name.endswith("_like"):
                need(array, 1)
            case ast.Call(function, arguments, keywords) if helper := callee(function):
                parameters, inner = helper
                given = dict(zip(parameters, arguments, strict=False))
                given |= {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
                for name in given.keys() & inner.keys():
                    need(given[name], inner[name])
    return ranks
