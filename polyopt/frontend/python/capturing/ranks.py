"""Works out from its syntax alone which names a function uses as arrays, and of what rank."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping

from polyopt.frontend.python.capturing.definitions import Definition

# The parameters of the helper that an expression names, and the ranks that it implies for them.
Callee = Callable[[ast.expr], tuple[tuple[str, ...], Mapping[str, int]] | None]

# Of an array, or of NumPy for one.
_METHODS = frozenset(
    {"sum", "prod", "mean", "argmin", "argmax", "cumsum", "sort", "argsort", "copy", "fill", "dot"}
    | {"min", "max", "any", "all", "std", "var", "median", "cumprod", "diff", "norm", "nonzero"}
    | {"reshape", "ravel", "flatten", "astype", "tolist"}
)


def implied_ranks(definition: Definition, callee: Callee) -> dict[str, int]:
    ranks: dict[str, int] = {}
    products: dict[str, int] = {}  # the likely ranks of operands of `@`, if nothing else shows them
    views: dict[str, tuple[str, int]] = {}  # `row = a[i]` makes row a view of a, one axis down

    def origin(node: ast.expr) -> tuple[str, int] | None:
        depth = 0
        while isinstance(node, ast.Subscript):
            indices = _indices(node)
            depth += sum(map(_axes_used, indices)) - sum(map(_axes_made, indices))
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

    def is_parameter(node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in definition.parameters

    def iterate(target: ast.expr, iterable: ast.expr) -> None:
        match target, iterable:
            case ast.Tuple([_, item]), ast.Call(ast.Name("enumerate"), [inner, *_]):
                iterate(item, inner)
            case ast.Tuple(items), ast.Call(ast.Name("zip"), several):
                for item, inner in zip(items, several, strict=False):
                    iterate(item, inner)
            case _, ast.Call(ast.Name("reversed"), [inner]):
                iterate(target, inner)
            case _:
                need(iterable, 1 + isinstance(target, ast.Tuple))
                bind(target, iterable, 1)

    for node in definition.walk():
        match node:
            case ast.Subscript(ast.Attribute(array, "shape"), ast.Constant(int(axis))):
                need(array, axis + 1)
            case ast.Subscript(array):
                need(array, max(sum(map(_axes_used, _indices(node))), 1))
            case ast.Assign([ast.Tuple(names) | ast.List(names)], ast.Attribute(array, "shape")):
                need(array, len(names))
            case ast.Assign([target], value):
                bind(target, value, 0)
            case ast.Attribute(array, "shape" | "size" | "ndim" | "dtype"):
                need(array, 1)
            case ast.Attribute(array, "T"):
                need(array, 2)
            case ast.Call(ast.Attribute(array, name)) if name in _METHODS and is_parameter(array):
                need(array, _rank_for_axis(node))
            case ast.BinOp(left, ast.MatMult(), right):
                for operand, rank in (right, 1), (left, 2):
                    if isinstance(operand, ast.Name):
                        products.setdefault(operand.id, rank)
            case ast.For(target, iterable):
                iterate(target, iterable)
            case ast.GeneratorExp(_, clauses) | ast.ListComp(_, clauses):
                for each in clauses:
                    iterate(each.target, each.iter)
            case ast.Call(ast.Name("len"), [array]):
                need(array, 1)
            case ast.Call(ast.Attribute(_, name), [array, *_]) if (
                name.endswith("_like") or name in _METHODS
            ):
                need(array, _rank_for_axis(node))
            case ast.Call(function, arguments, keywords) if helper := callee(function):
                parameters, inner = helper
                given = dict(zip(parameters, arguments, strict=False))
                given |= {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
                for name in given.keys() & inner.keys():
                    need(given[name], inner[name])
    return products | ranks


def _rank_for_axis(call: ast.Call) -> int:
    for keyword in call.keywords:
        match keyword:
            case ast.keyword("axis", ast.Constant(int(axis))):
                return axis + 1
    return 1


def _indices(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _axes_used(index: ast.expr) -> bool:
    return not _is_new_axis(index) and not (isinstance(index, ast.Constant) and index.value is ...)


def _axes_made(index: ast.expr) -> bool:
    return _is_new_axis(index) or isinstance(index, ast.Slice | ast.Compare)


def _is_new_axis(index: ast.expr) -> bool:
    match index:
        case ast.Constant(None) | ast.Attribute(_, "newaxis"):
            return True
    return False
