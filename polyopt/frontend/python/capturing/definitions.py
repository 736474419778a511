"""Finds the syntax tree of a live function, and makes sure that it really is that function's."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.limits import SPLIT_EXPRESSION
from polyopt.frontend.python.capturing import scopes

_TOO_DEEP = "the source of {} is nested too deeply"


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    file: str
    lines: tuple[str, ...]  # of the whole file
    node: ast.FunctionDef | ast.Lambda
    body: tuple[ast.stmt, ...]
    local_names: frozenset[str]

    @property
    def text(self) -> str:
        return "".join(self.lines[self.node.lineno - 1 : self.node.end_lineno])

    @property
    def parameters(self) -> tuple[str, ...]:
        return _parameters(self.node.args)

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        """The part of the node that is on its first line."""
        text = self.lines[node.lineno - 1].rstrip("\r\n")
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        encoded = text.encode()  # the parser counts bytes
        start = len(encoded[: node.col_offset].decode())
        return Span(self.file, node.lineno, start, len(encoded[:end].decode()), text)

    def walk(self) -> Iterator[ast.AST]:
        """The nodes of the body in source order, without annotations, which never run."""
        pending: list[ast.AST] = list(reversed(self.body))
        while pending:
            node = pending.pop()
            yield node
            skipped = node.annotation if isinstance(node, ast.AnnAssign) else None
            pending += reversed([c for c in ast.iter_child_nodes(node) if c is not skipped])


@dataclass(frozen=True, eq=False)
class Routine(Definition):
    """One of polyopt's own, all of which lies at the span of the user's call."""

    call: Span

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        return self.call


def find(function: FunctionType) -> Definition:
    code = function.__code__
    lines = _lines(function)
    try:
        node = _locate(code, lines)
        if node is None:  # the module may have been reloaded since its lines were cached
            linecache.checkcache(code.co_filename)
            lines = _lines(function)
            node = _locate(code, lines)
    except RecursionError:
        raise SpecError(_TOO_DEEP.format(code.co_name), hint=SPLIT_EXPRESSION) from None
    if not lines:
        raise SpecError(
            f"the source of {code.co_name} is not available",
            hint="Define it in a file or a notebook cell, or load a file with polyopt.load.",
        )
    if node is None:
        raise SpecError(
            f"the source at {code.co_filename}:{code.co_firstlineno} is not that of the running "
            f"function {code.co_name}",
            hint="If the file has been edited since it was imported, reload it.",
        )
    if isinstance(node, ast.Lambda):
        body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node.body)]
    else:
        body = node.body
    name = "anonymous" if isinstance(node, ast.Lambda) else node.name
    try:
        body = scopes.separated(body, _parameters(node.args))
    except RecursionError:
        raise SpecError(_TOO_DEEP.format(name), hint=SPLIT_EXPRESSION) from None
    local_names = scopes.local_names(body, _parameters(node.args))
    definition = Definition(name, code.co_filename, lines, node, tuple(body), local_names)
    if starred := node.args.vararg or node.args.kwarg:
        raise SpecError(
            "a variable number of arguments is not supported",
            definition.span(starred),
            "Name each parameter. If this is a decorator's wrapper, compile the function inside.",
        )
    return definition


def _parameters(found: ast.arguments) -> tuple[str, ...]:
    return tuple(arg.arg for arg in (*found.posonlyargs, *found.args, *found.kwonlyargs))


def _lines(function: FunctionType) -> tuple[str, ...]:
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    # The interactive prompt of Python 3.13 and later files its input by code object.
    if not lines and (by_code := getattr(linecache, "_getlines_from_code", None)):
        lines = by_code(code)
    if code.co_filename == "<timed exec>":
        return next((cell for cell in _timed_cells() if _locate(code, cell)), ())
    return _terminated(lines)


def _terminated(lines: list[str]) -> tuple[str, ...]:
    return tuple(line if line.endswith("\n") else line + "\n" for line in lines)


def _timed_cells() -> Iterator[tuple[str, ...]]:
    """What IPython has run under `%%time`, latest first. Only its history keeps that text."""
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        for cell in reversed(shell.history_manager.input_hist_raw):
            magic, _, body = cell.lstrip().partition("\n")
            if magic.startswith("%%time"):
                yield _terminated(shell.transform_cell(body).split("\n"))


def _locate(code: CodeType, lines: tuple[str, ...]) -> ast.FunctionDef | ast.Lambda | None:
    module = _parse("".join(lines))
    line = code.co_firstlineno
    for top in module.body:
        if not _first_line(top) <= line <= (top.end_lineno or line):
            continue
        # Bytecode depends on what is imported alongside, and notebooks compile statements singly.
        if not any(_compiles_to(code, unit) for unit in (tuple(module.body), (top,))):
            continue
        found = [
            node
            for node in ast.walk(top)
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
            and _first_line(node) == line
            and getattr(node, "name", "<lambda>") == code.co_name
            and _covers(node, code)
        ]
        if found:
            if isinstance(node := found[-1], ast.AsyncFunctionDef):
                raise SpecError(f"{node.name} is a coroutine", hint="Remove `async`.")
            return node
    return None


def _covers(node: ast.stmt | ast.expr, code: CodeType) -> bool:
    """Tells apart lambdas that share a line."""
    if not isinstance(node, ast.Lambda):
        return True
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return all(
        start <= (line, column) <= end
        for line, _, column, end_column in code.co_positions()
        if line and column is not None and end_column
    )


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


@functools.lru_cache(maxsize=8)
def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _compiles_to(code: CodeType, statements: tuple[ast.stmt, ...]) -> bool:
    wanted = _essence(code)
    return any(
        each.co_firstlineno == code.co_firstlineno and _essence(each) == wanted
        for each in _code_objects(statements)
    )


@functools.lru_cache(maxsize=8)
def _code_objects(statements: tuple[ast.stmt, ...]) -> list[CodeType]:
    module = ast.Module(list(statements), [])
    try:
        with warnings.catch_warnings(action="ignore"):
            flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            found: list[CodeType] = [compile(module, "", "exec", flags, dont_inherit=True)]
    except SyntaxError:
        return []
    for code in found:
        found += (each for each in code.co_consts if isinstance(each, CodeType))
    return found


def _essence(code: CodeType) -> object:
    constants = [_constant(each) for each in code.co_consts]
    names = (code.co_name, code.co_names, code.co_varnames, code.co_freevars)
    return code.co_code, code.co_argcount, code.co_kwonlyargcount, names, constants


def _constant(value: object) -> object:
    """Something that is equal only for the same constant: 1 is not 1.0, and NaN is NaN."""
    if isinstance(value, CodeType):
        return _essence(value)
    return value if isinstance(value, frozenset) or type(value) is int else repr(value)
