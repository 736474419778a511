"""What the dependence analysis proves of each loop, for all arguments that do not overlap."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import affine, all_of, equal
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, analyse, prime
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Cast,
    Exit,
    Expr,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Raise,
    Role,
    Variable,
    While,
)
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.rewrites.privatisation import is_filled_first
from polyopt.nest.rewrites.temporaries import substitute_temporaries
from polyopt.profiling import idioms
from polyopt.profiling.exits import is_exit
from polyopt.profiling.findings import Finding, Obstacle, Proofs
from polyopt.profiling.outline import Outline, Path, inside

_STEPS = 3_000_000  # of isl
_GOES_ON = Access(Variable("%goes on", Scalar.BOOL, Role.ARGUMENT))


def prove(nest: Nest, outline: Outline, reassociate: bool) -> Proofs:
    """Past its budget, the analysis proves no more."""
    proofs = Proofs()
    try:
        with budget(_STEPS):
            relaxed = _Relaxed(nest)
            computation = analyse(substitute_temporaries(relaxed.nest), reassociate)
            prover = _Prover(computation, outline, relaxed)
            for path in outline.loops:
                finding, obstacles = prover.loop(path)
                proofs.private[path] = finding.private
                if obstacles:
                    proofs.obstacles[path] = obstacles
                else:
                    proofs.loops[path] = finding
            for pair, can_swap in outline.pairs.items():
                kinds = {each.kind for each in prover.between(*pair)}
                if can_swap and not kinds:
                    proofs.independent.add(pair)
                if Kind.FLOW in kinds:
                    proofs.feeding.add(pair)
    except BudgetError:
        pass
    return proofs


class _Relaxed:
    """An affine nest with all the dependences of the given one, where that raises nothing.

    A loop with bounds from the data runs between two unknown sizes.
    """

    def __init__(self, nest: Nest) -> None:
        self.inexact: set[Path] = set()  # the loops that need not run all their iterations
        self._paths: dict[str, Path] = {}
        self._bounded: dict[Variable, Path] = {}
        self._serials = itertools.count()
        body = walk.map_expressions(nest.body, idioms.plain)
        self.nest = replace(nest, body=self._block(body, ()))

    def paths(self, statement: Statement) -> list[Path]:
        return [self._paths[name] for name in statement.variables if name in self._paths]

    def belongs(self, statement: Statement, path: Path) -> bool:
        """Whether it is in that loop, or reads its bounds."""
        bounded = (self._bounded.get(each.variable) for each in statement.references)
        return path in (*self.paths(statement), *bounded)

    def _block(self, block: Block, path: Path) -> Block:
        """Some data skip what follows an `Exit`."""
        found: list[Node] = []
        may_skip = False
        for node in block:
            new = tuple(self._node(node, path))
            found += (If(_GOES_ON, new),) if may_skip and new else new
            may_skip |= bool(walk.exits((node,)))
        return tuple(found)

    def _node(self, node: Node, path: Path) -> Iterator[Node]:
        if isinstance(node, idioms.AnyLoop) and idioms.is_written_loop(node):
            yield from self._loop(node, inside(path, node))
        elif isinstance(node, While):
            yield from self._block(node.body, path)
        elif isinstance(node, Raise):
            yield from map(self._use, node.values)
        elif not isinstance(node, Exit):
            yield walk.map_blocks(node, lambda inner: self._block(inner, path))

    def _loop(self, loop: idioms.AnyLoop, path: Path) -> Iterator[Node]:
        name = f"loop.{next(self._serials)}"
        self._paths[name] = path
        if walk.exits(loop.body):
            self.inexact.add(path)
            loop = replace(loop, body=(If(_GOES_ON, loop.body),))
        if isinstance(loop, Loop):
            body = walk.substitute(loop.body, {loop.variable: affine(name)})
            yield replace(loop, variable=name, body=self._block(body, path))
            return
        self.inexact.add(path)

        def counted(expr: Expr) -> Expr:
            if expr == Access(loop.variable):
                return Index(affine(name))
            expr = walk.map_operands(expr, counted)
            match expr:
                case Cast(Index() as value, Scalar.I64):
                    return value
            return expr

        for use in map(self._use, (loop.start, loop.stop)):
            self._bounded[use.target.variable] = path
            yield use
        body = self._block(walk.map_expressions(loop.body, counted), path)
        start, stop = affine(f"{name}.start"), affine(f"{name}.stop")
        yield Loop(name, start, stop, 1 if loop.step > 0 else -1, body, loop.span)

    def _use(self, value: Expr) -> Assign:
        return Assign(Access(Variable(f"use.{next(self._serials)}", Scalar.I64, Role.LOCAL)), value)


class _Prover:
    def __init__(self, computation: Computation, outline: Outline, relaxed: _Relaxed) -> None:
        self._computation, self._outline, self._relaxed = computation, outline, relaxed
        self._paths = {each: relaxed.paths(each) for each in computation.statements}

    def loop(self, path: Path) -> tuple[Finding, list[Obstacle]]:
        """The finding holds if there are no obstacles. Of those, the certain ones come first."""
        facts, level = self._outline.loops[path], len(path) - 1
        operators: dict[str, set[str]] = {}
        private, obstacles = set(facts.private), set()
        for each in self._carried(path):
            name = each.variable.name
            if name in private:
                continue
            if operator := self._operator(each, level):
                operators.setdefault(name, set()).add(operator)
            elif name in facts.work_arrays and self._is_refilled(each.variable, path):
                private.add(name)
            else:
                spans = each.source_reference.access.span, each.sink_reference.access.span
                obstacles.add(Obstacle(each.kind.value, name, self._is_certain(each), *spans))
        reductions = {
            x: " and ".join(sorted(ops)) for x, ops in operators.items() if x not in private
        }
        finding = Finding("reduction" if reductions else "parallel", reductions, private)
        return finding, sorted(obstacles, key=lambda o: (not o.certain, o.kind != "flow", o[:2]))

    def between(self, first: Path, second: Path) -> Iterator[Dependence]:
        for each in self._computation.dependences:
            if self._relaxed.belongs(each.source, first) and self._relaxed.belongs(
                each.sink, second
            ):
                level = len(first) - 1
                if each.source.shared_depth(each.sink) >= level and _within(each, level):
                    yield each

    def _carried(self, path: Path) -> Iterator[Dependence]:
        level = len(path) - 1
        for each in self._computation.dependences:
            if path in self._paths[each.source] and each.source.shared_depth(each.sink) > level:
                counter, same_run = each.source.variables[level], _within(each, level)
                if same_run and same_run.where(~equal(counter, prime(counter))):
                    yield each

    def _operator(self, dependence: Dependence, level: int) -> str | None:
        if dependence.kind is Kind.REDUCTION:
            assert dependence.source_reference.op is not None
            return dependence.source_reference.op.value
        statement = dependence.source
        if statement is not dependence.sink or statement.core is None:
            return None
        node = statement.node
        for _ in statement.guards:
            assert isinstance(node, If)
            [node] = node.then
        found = idioms.accumulation(node, statement.loops[level], self._computation.reassociate)
        accesses = {reference.access for _, reference in dependence.ends}
        return found[0] if found and accesses <= found[1] else None

    def _is_certain(self, dependence: Dependence) -> bool:
        return is_exit(dependence.variable.name) or all(
            reference.subscripts is not None
            and reference.reach.certain
            and self._relaxed.inexact.isdisjoint(self._paths[statement])
            for statement, reference in dependence.ends
        )

    def _is_refilled(self, array: Variable, path: Path) -> bool:
        """Whether each iteration writes every element before it reads it."""
        inner = [each for each in self._computation.statements if path in self._paths[each]]
        members = [(s, each) for s in inner for each in s.references if each.variable == array]
        loops = (each for s, _ in members for each in self._paths[s][len(path) :])
        return self._relaxed.inexact.isdisjoint(loops) and all(
            reference.subscripts is not None
            and is_filled_first((s, reference), s.variables[: len(path)], self._computation)
            for s, reference in members
        )


def _within(dependence: Dependence, level: int) -> Dependence | None:
    """The pairs that are in one iteration of each loop outside that level."""
    outer = dependence.source.variables[:level]
    return dependence.where(all_of(*(equal(name, prime(name)) for name in outer)))
