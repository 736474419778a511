"""Gives each live range of a register a name of its own, and drops what nothing reads.

The body goes into static single assignment, where constants spread, and comes out again with the
versions that meet at a join merged into one web. Afterwards every register is set before it is
read, a loop's variable is set by that loop alone, and a parallel body sets only its own registers.

Two versions in a web must never be live at once, so only those that nothing sets again spread.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Generic, TypeVar

from polyopt.codegen import low
from polyopt.codegen.c.algebra import known, simplify
from polyopt.codegen.low import build, walk

T = TypeVar("T", bound=Hashable)


class Classes(Generic[T]):
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def find(self, item: T) -> T:
        while item in self._parents:
            item = self._parents[item]
        return item

    def join(self, first: T, second: T) -> None:
        if (root := self.find(first)) != (other := self.find(second)):
            self._parents[other] = root


def separate(body: low.Block, parameters: Collection[low.Var]) -> low.Block:
    """The parameters keep their names, and are never set."""
    versions = _Versions(parameters, walk.writes(body))
    starts = (
        low.Set(var, var if var in parameters else build.like(var, 0))
        for var in dict.fromkeys([*walk.writes(body), *walk.reads(body)])
    )
    body = versions.block((*starts, *body))
    while True:
        live = _live(body, versions.sources)
        loaded = {load.buffer for load in walk.loads(walk.expressions(body))}
        allocated = {s.buffer for s in walk.statements(body) if isinstance(s, low.Allocate)}
        body, before = _pruned(body, live, allocated - loaded), body
        if body == before:
            break
    webs = Classes[low.Var]()
    for join in versions.joins:
        for source in versions.sources[join] if join in live else ():
            webs.join(source, join)
    return _renamed(body, webs)


class _Versions:
    def __init__(self, parameters: Collection[low.Var], writes: Counter[low.Var]) -> None:
        self._writes = writes
        self.sources: dict[low.Var, list[low.Var]] = {}
        self.joins: list[low.Var] = []
        self._current: dict[low.Var, low.Var] = {}
        # What a version may be replaced by. Spreading one whose web is set again would be wrong.
        self._fixed: dict[low.Var, low.Expr] = {var: var for var in parameters}
        self._serials = itertools.count()
        self._breaks: dict[str, list[dict[low.Var, low.Var]]] = {}  # the versions at each

    def block(self, block: low.Block) -> low.Block:
        return tuple(itertools.chain.from_iterable(map(self._statement, block)))

    def _fresh(self, var: low.Var) -> low.Var:
        return low.Var(f"{var.name}%{next(self._serials)}", var.type)

    def _read(self, var: low.Var) -> low.Expr:
        version = self._current.get(var, var)
        return self._fixed.get(version, version)

    def _value(self, expr: low.Expr) -> low.Expr:
        return simplify(walk.substitute(expr, self._read))

    def _set(self, var: low.Var, value: low.Expr) -> low.Set:
        version = self._current[var] = self._fresh(var)
        self.sources[version] = walk.registers([value])
        if known(value) is not None or (isinstance(value, low.Var) and value in self._fixed):
            self._fixed[version] = value
        return low.Set(version, value)

    def _join(self, var: low.Var, *versions: low.Var) -> low.Var:
        join = self._current[var] = self._fresh(var)
        self.sources[join] = list(versions)
        self.joins.append(join)
        return join

    def _counter(self, var: low.Var) -> low.Var:
        counter = self._fresh(var)
        self._fixed[counter] = counter
        return counter

    @contextmanager
    def _repeated(self, loop: low.For | low.Loop) -> Iterator[None]:
        joins = {var: self._join(var, self._current[var]) for var in walk.writes((loop,))}
        yield
        for var, join in joins.items():
            self.sources[join].append(self._current[var])
        self._current.update(joins)

    def _loop(self, loop: low.Loop) -> low.Loop:
        outer, self._breaks = self._breaks, {**self._breaks, loop.label: []}
        with self._repeated(loop) if walk.repeats(loop) else nullcontext():
            body = self.block(loop.body)
        ends, self._breaks = self._breaks[loop.label], outer
        for var in walk.writes(loop.body) if ends else ():
            self._join(var, *(each[var] for each in ends))
        return replace(loop, body=body)

    def _statement(self, statement: low.Stmt) -> Iterator[low.Stmt]:
        match statement := walk.map_own(statement, self._value):
            case low.Set(var, value):
                yield (done := self._set(var, value))
                if self._writes[var] == 1:
                    self._fixed.setdefault(done.var, done.var)
            case low.If(low.Const(holds), then, otherwise):
                yield from self.block(then if holds else otherwise)
            case low.If(condition, then, otherwise):
                before = dict(self._current)
                then = self.block(then)
                after, self._current = self._current, before
                otherwise = self.block(otherwise)
                for var, version in after.items():
                    if version is not self._current[var]:
                        self._join(var, version, self._current[var])
                yield low.If(condition, then, otherwise)
            case low.For(var, body=body):
                with self._repeated(statement):
                    counter = self._counter(var)
                    body = (self._set(var, counter), *self.block(body))
                yield replace(statement, var=counter, body=body)
            case low.Loop():
                yield self._loop(statement)
            case low.Break(label):
                self._breaks[label].append(dict(self._current))
                yield statement
            case low.Parallel(var, body=body):
                before = dict(self._current)
                copies = [self._set(each, self._read(each)) for each in walk.writes(body)]
                counter = self._counter(var)
                body = (*copies, self._set(var, counter), *self.block(body))
                self._current = before
                yield replace(statement, var=counter, body=body)
            case _:
                yield walk.map_blocks(statement, self.block)


def _live(body: low.Block, sources: dict[low.Var, list[low.Var]]) -> set[low.Var]:
    effects = (each for each in walk.statements(body) if not isinstance(each, low.Set))
    pending = walk.registers(expr for each in effects for expr in walk.own(each))
    live = set()
    while pending:
        if (var := pending.pop()) not in live:
            live.add(var)
            pending += sources.get(var, ())
    return live


def _pruned(block: low.Block, live: set[low.Var], unread: set[low.Buffer]) -> low.Block:
    kept: list[low.Stmt] = []
    for statement in block:
        match statement := walk.map_blocks(statement, lambda inner: _pruned(inner, live, unread)):
            case low.Set(var) if var not in live:
                pass
            case low.Store(buffer) | low.Prefetch(buffer) if buffer in unread:
                pass
            case low.Allocate(buffer, _, body) if buffer in unread:
                kept += body
            case low.If() | low.For() | low.Parallel() if not any(walk.blocks(statement)):
                pass
            case _:
                kept.append(statement)
    return tuple(kept)


def _renamed(block: low.Block, webs: Classes[low.Var]) -> low.Block:
    renamed = []
    for statement in block:
        statement = walk.map_own(statement, lambda expr: walk.substitute(expr, webs.find))
        if isinstance(statement, low.Set):
            statement = low.Set(webs.find(statement.var), statement.value)
            if statement.var == statement.value:
                continue
        renamed.append(walk.map_blocks(statement, lambda inner: _renamed(inner, webs)))
    return tuple(renamed)
