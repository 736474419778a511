"""Runs a recursive function and its rewritten twins, each on copies of all the data it names."""

from __future__ import annotations

import ast
import contextlib
import copy
import dis
import enum
import inspect
import io
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from polyopt.profiling.liveness import first_difference
from polyopt.profiling.recursion.exchanges import MET, REVERSED, Exchange
from polyopt.profiling.verdicts import PairVerdict

T = TypeVar("T")

_FRAMES_PER_LINK = 6  # that copying a linked structure takes, where the function takes one
_TICK = "<tick>"
_PATIENCE = 10  # another order that takes this many times the calls and turns has failed


class _Endless(BaseException):
    """It must get past the function's own handlers."""


@dataclass
class _Meter:
    limit: float
    ticks: int = 0
    has_met: bool = False

    def tick(self) -> None:
        self.ticks += 1
        if self.ticks > self.limit:
            raise _Endless

    def meet(self, both_ran: bool) -> None:
        self.has_met |= both_ran

    def backwards(self, items: Iterable[object]) -> list[object]:
        turned = list(items)[::-1]
        self.meet(len(turned) > 1)
        return turned


class Replays:
    """Runs the function as written at once, and raises what it raises."""

    def __init__(
        self, function: FunctionType, tree: ast.FunctionDef, values: Sequence[object], exact: bool
    ) -> None:
        self._function, self._values = function, values
        self._copies: list[dict[int, object]] = []  # for each run, by the original's identity
        meter = _Meter(float("inf"))
        self._expected = self._run(tree, meter)
        self.steps = meter.ticks
        self._terms = 0 if exact else meter.ticks

    def judge(self, exchange: Exchange) -> tuple[PairVerdict, str | None]:
        if exchange.function is None:
            return "sequential", "the second call needs what the first one gives"
        meter = _Meter(_PATIENCE * self.steps + 1000)
        try:
            found = self._run(exchange.function, meter)
        except _Endless:
            return "sequential", "in the other order, it runs on and on"
        except Exception as error:
            return "sequential", f"in the other order, it raises {type(error).__name__}"
        memos = self._copies[0], self._copies.pop()
        origins = {id(twin): origin for memo in memos for origin, twin in memo.items()}
        if difference := first_difference(self._expected, found, self._terms, origins):
            return "sequential", f"in the other order, {difference}"
        return "commutative" if meter.has_met else "unobserved", None

    def _run(self, tree: ast.FunctionDef, meter: _Meter) -> dict[str, object]:
        function = self._function
        closure = inspect.getclosurevars(function).nonlocals
        scope: dict[str, Any] = {**function.__globals__, **closure}
        holders, data = _reached(function, scope)
        holders[tree.name] = scope.get(tree.name, function)
        attributes = {name: _attributes(each) for name, each in holders.items()}
        defaults = function.__defaults__, function.__kwdefaults__
        values, data, copies, defaults = self._copied((self._values, data, attributes, defaults))

        scope |= data | {_TICK: meter.tick, MET: meter.meet, REVERSED: meter.backwards}
        for name, each in holders.items():
            if isinstance(each, FunctionType):
                scope[name] = FunctionType(
                    each.__code__, scope, name, each.__defaults__, each.__closure__
                )
                scope[name].__kwdefaults__ = each.__kwdefaults__
        twin = scope[tree.name] = FunctionType(_compiled(tree, function), scope)
        twin.__defaults__, twin.__kwdefaults__ = defaults
        named = dict(zip(inspect.signature(twin).parameters, values, strict=True))
        count = twin.__code__.co_argcount
        with contextlib.ExitStack() as stack:
            # A class cannot be copied, so it holds the copies of its attributes for a while.
            places = [(name, key) for name, own in attributes.items() for key in own]
            for name, key in places:
                stack.callback(setattr, scope[name], key, attributes[name][key])
                setattr(scope[name], key, copies[name][key])
            printed = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(np.errstate(all="ignore"))
            live = {"return": twin(*values[:count], **dict(list(named.items())[count:]))}
            live |= {f"{name}.{key}": getattr(scope[name], key, None) for name, key in places}
        live |= {name: scope.get(name) for name in data}
        return {**live, **named, "stdout": printed.getvalue().splitlines()}

    def _copied(self, value: T) -> T:
        self._copies.append(memo := dict[int, object]())
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(_FRAMES_PER_LINK * limit)
        try:
            return copy.deepcopy(value, memo)
        finally:
            sys.setrecursionlimit(limit)


def _attributes(holder: object) -> dict[str, object]:
    """The data that a function or a class keeps, as in `f.calls += 1`."""
    own = () if isinstance(holder, enum.EnumType) else getattr(holder, "__dict__", {}).items()
    return {k: v for k, v in own if k[0] != "_" and not (callable(v) or hasattr(v, "__get__"))}


def _reached(
    function: FunctionType, scope: Mapping[str, object]
) -> tuple[dict[str, object], dict[str, object]]:
    """The functions and classes of its own module that it may use, and the data that they name."""
    helpers: dict[str, object] = {}
    data: dict[str, object] = {}
    pending = [function]
    while pending:
        for name in _outside_names(pending.pop().__code__):
            value = scope.get(name, len)
            if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
                pending += [value] * (name not in helpers)
                helpers[name] = value
            elif isinstance(value, type) and value.__module__ == function.__module__:
                helpers[name] = value
            elif not (callable(value) or isinstance(value, ModuleType)):
                data[name] = value
    return helpers, data


def _outside_names(code: CodeType) -> Iterator[str]:
    yield from code.co_freevars
    yield from (each.argval for each in dis.get_instructions(code) if "GLOBAL" in each.opname)
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        yield from (name for name in _outside_names(inner) if name not in code.co_cellvars)


def _compiled(tree: ast.FunctionDef, function: FunctionType) -> CodeType:
    """With its closure among the globals, and a tick for each call and each turn of a `while`."""
    closure = set(function.__code__.co_freevars)

    class Metered(ast.NodeTransformer):
        def visit_Nonlocal(self, node: ast.Nonlocal) -> ast.stmt:
            return ast.Global(node.names) if closure.issuperset(node.names) else node

        def visit_While(self, node: ast.While | ast.FunctionDef) -> ast.AST:
            node.body.insert(0, ast.Expr(ast.Call(ast.Name(_TICK, ast.Load()), [], [])))
            return self.generic_visit(node)

        visit_FunctionDef = visit_While

    module = ast.fix_missing_locations(ast.Module([Metered().visit(copy.deepcopy(tree))], []))
    constants = compile(module, function.__code__.co_filename, "exec").co_consts
    return next(c for c in constants if isinstance(c, CodeType) and c.co_name == tree.name)
