"""Gives each web of a scalar's assignments a variable of its own, and drops those never read.

C code declares one `i` or `sum` and reuses it. Left as one variable, it would chain the loops.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.names import Names
from polyopt.nest import walk
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Const,
    Exit,
    Expr,
    If,
    Node,
    Role,
    Variable,
    While,
)

_MARK = "#"


@dataclass(frozen=True)
class Unset(Const):
    """What a declaration leaves in a scalar. Where it may be read, it is zero."""


def provisional(name: str, number: int, scalar: Scalar) -> Variable:
    return Variable(f"{name}{_MARK}{number}", scalar, Role.LOCAL)


def split(body: Block, names: Names, kept: int | None = None) -> tuple[Block, tuple[Variable, ...]]:
    """The body without provisional scalars, and the variables that replace them.

    From the node `kept` on, assignments stay even if nothing reads them.
    """
    versions = _Versions()
    first = versions.block(body[:kept], frozenset())
    versions.keeps_all = True
    body = first + versions.block(body[len(first) :], frozenset())
    live = versions.live()
    homes = versions.webs(live)
    variables: dict[Variable, Variable] = {}

    def rename(expr: Expr) -> Expr:
        if isinstance(expr, Unset):
            return Const(expr.value, expr.type)
        if not (isinstance(expr, Access) and expr.variable in homes):
            return walk.map_operands(expr, rename)
        if (home := homes[expr.variable]) not in variables:
            variables[home] = replace(home, name=names.variable(_spelling(home)))
        return replace(expr, variable=variables[home])

    def keep(node: Node) -> Block:
        if isinstance(node, Assign):
            if _is_provisional(node.target.variable) and node.target.variable not in live:
                return ()
        elif not (any(walk.blocks(node)) or isinstance(node, Exit | While)):
            return ()
        elif isinstance(node, If) and not node.then:
            node = If(build.negate(node.condition), node.otherwise, (), node.span)
        for expr in walk.own_expressions(node):
            if not (isinstance(node, Assign) and expr is node.target and not expr.subscripts):
                versions.require_set(expr)
        return (walk.map_own_expressions(node, rename),)

    return walk.rewrite_nodes(body, keep), tuple(variables.values())


def _is_provisional(variable: Variable) -> bool:
    return _MARK in variable.name


def _spelling(variable: Variable) -> str:
    return variable.name.partition(_MARK)[0]


class _Versions:
    """Static single assignment: each store makes a version, and so does each meeting of paths."""

    def __init__(self) -> None:
        self._current: dict[Variable, Variable] = {}
        self._needs: dict[Variable, set[Variable]] = {}
        self._meetings: list[Variable] = []
        self._roots: set[Variable] = set()
        self._unset: set[Variable] = set()
        self._exits: dict[str, list[dict[Variable, Variable]]] = defaultdict(list)
        self.keeps_all = False

    def block(self, block: Block, guards: frozenset[Variable]) -> Block:
        return tuple(self._node(node, guards) for node in block)

    def live(self) -> set[Variable]:
        live, pending = set(self._roots), list(self._roots)
        for version in pending:
            pending += self._needs[version] - live
            live |= self._needs[version]
        return live

    def webs(self, live: set[Variable]) -> dict[Variable, Variable]:
        """For each version, one that stands for all those that must share its storage."""
        groups = {version: [version] for version in live}
        for meeting in filter(live.__contains__, self._meetings):
            for other in self._needs[meeting]:
                if (group := groups[meeting]) is not groups[other]:
                    group += groups[other]
                    groups.update(dict.fromkeys(groups[other], group))
        return {version: group[0] for version, group in groups.items()}

    def require_set(self, expr: Expr) -> None:
        for access in walk.accesses(expr):
            if access.variable in self._unset:
                message = f"`{_spelling(access.variable)}` is read before it is assigned"
                raise SpecError(message, access.span, "Give it a value first.")

    def _node(self, node: Node, guards: frozenset[Variable]) -> Node:
        if isinstance(node, Assign) and _is_provisional(node.target.variable):
            value = self._read(node.value)
            version = self._new(node.target.variable, guards | self._inputs([value]))
            if isinstance(value, Unset):
                self._unset.add(version)
            if self.keeps_all:
                self._roots.add(version)
            return Assign(replace(node.target, variable=version), value, node.span)
        node = walk.map_own_expressions(node, self._read)
        guards |= self._inputs(walk.own_expressions(node))
        if isinstance(node, Assign | Exit | While):
            self._roots |= guards
        match node:
            case Assign():
                return node
            case Exit(label):
                self._exits[label].append(dict(self._current))
                return node
            case If():
                return self._choice(node, guards)
            case While(label):
                node = (self._loop if node.repeats else self._once)(node, guards)
                self._meet(self._exits.pop(label, []))
                return node
        return self._loop(node, guards)

    def _choice(self, node: If, guards: frozenset[Variable]) -> If:
        before, sides, ends = self._current, [], []
        for side in walk.blocks(node):
            self._current = dict(before)
            sides.append(self.block(side, guards))
            ends += [self._current] * walk.falls_through(side)
        self._meet(ends)
        return replace(node, then=sides[0], otherwise=sides[1])

    def _meet(self, ways: Sequence[dict[Variable, Variable]]) -> None:
        for variable in dict.fromkeys(each for way in ways for each in way):
            first, *others = dict.fromkeys(way[variable] for way in ways if variable in way)
            self._current[variable] = first
            if others:
                self._meetings.append(self._new(variable, {first, *others}))

    def _once(self, node: Node, guards: frozenset[Variable]) -> Node:
        return walk.map_blocks(node, lambda body: self.block(body, guards))

    def _loop(self, node: Node, guards: frozenset[Variable]) -> Node:
        before = self._current
        changed = sorted(walk.written((node,)) & before.keys(), key=lambda each: each.name)
        heads = {variable: self._new(variable, {before[variable]}) for variable in changed}
        self._meetings += heads.values()
        node = self._once(node, guards)
        for variable, head in heads.items():
            self._needs[head].add(self._current[variable])
        self._current |= heads
        return node

    def _new(self, variable: Variable, needs: Iterable[Variable]) -> Variable:
        version = provisional(_spelling(variable), len(self._needs), variable.type)
        self._current[variable], self._needs[version] = version, set(needs)
        return version

    def _read(self, expr: Expr) -> Expr:
        if isinstance(expr, Access) and _is_provisional(expr.variable):
            return replace(expr, variable=self._current[expr.variable])
        return walk.map_operands(expr, self._read)

    def _inputs(self, exprs: Iterable[Expr]) -> set[Variable]:
        read = (access.variable for expr in exprs for access in walk.accesses(expr))
        return set(filter(_is_provisional, read))
