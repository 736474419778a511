"""A loop read as nothing but guarded updates, with its temporaries and branches written out.

It assumes that the temporaries live within one iteration. Whether a target is also read under
another spelling is for the caller to say.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, all_of
from polyopt.nest.analysis.control import Reach, is_affine, iterations
from polyopt.nest.analysis.reductions import as_reduction
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    If,
    Loop,
    Node,
    Reduce,
    Select,
    Variable,
)
from polyopt.nest.points import Points, union

YES, NO = Const(True, Scalar.BOOL), Const(False, Scalar.BOOL)
_LARGEST = 3000  # operations in one expression
_Values = dict[Expr, Expr]


class NoWindow(Exception):
    """The loop is to stay as it is."""


@dataclass(frozen=True)
class Path:
    """The loops and affine tests around something, and the tests on the data, in order."""

    loops: tuple[str, ...] = ()
    condition: Condition = TRUE
    guards: tuple[Expr, ...] = ()

    def given(self, test: Expr, outcome: bool) -> Path:
        allowed = Reach().given(test, outcome).condition
        guards = (each for each in conjuncts(test, outcome) if not is_affine(each))
        return Path(self.loops, all_of(self.condition, allowed), (*self.guards, *guards))

    def substitute(self, values: Mapping[str, Affine]) -> Path:
        guards = tuple(walk.substitute_expression(each, values) for each in self.guards)
        return Path(self.loops, self.condition.substitute(values), guards)


@dataclass(frozen=True)
class Update:
    path: Path
    reduction: Reduce

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.path.guards, self.reduction.value)


def conjuncts(test: Expr, outcome: bool = True) -> list[Expr]:
    """Tests that all hold if the outcome is that, each evaluated only if those before it hold."""
    match test, outcome:
        case Apply(Op.NOT, (operand,)), _:
            return conjuncts(operand, not outcome)
        case Select(first, second, Const(False)), True:
            return [*conjuncts(first), *conjuncts(second)]
        case Select(first, Const(True), second), False:
            return [*conjuncts(first, False), *conjuncts(second, False)]
    return [test if outcome else Apply(Op.NOT, (test,))]


def guarded(guards: Sequence[Expr], value: Expr, otherwise: Expr) -> Expr:
    for guard in reversed(guards):
        value = guard if (value, otherwise) == (YES, NO) else Select(guard, value, otherwise)
    return value


def read_updates(
    loop: Loop, temporaries: Collection[Variable], around: Points, reassociate: bool
) -> tuple[list[Update], list[tuple[Path, Expr]]]:
    """The updates, and what the loop evaluates that could fault though they leave it out."""
    reader = _Reader(temporaries, reassociate)
    reader.block((loop,), Path(), {})
    kept: dict[Expr, list[Path]] = {}
    for update in reader.updates:
        for at, expr in enumerate(update.expressions):
            for path, part in _risks(expr, replace(update.path, guards=update.path.guards[:at])):
                kept.setdefault(part, []).append(path)

    def is_kept(path: Path, part: Expr) -> bool:
        sure = (each for each in kept.get(part, ()) if set(each.guards) <= set(path.guards))
        places = ((around & e.condition).without(set(e.loops) - set(path.loops)) for e in sure)
        return around & path.condition <= union(places)

    return reader.updates, [each for each in dict.fromkeys(reader.risks) if not is_kept(*each)]


def _risks(expr: Expr, path: Path) -> Iterator[tuple[Path, Expr]]:
    """The operations that can fault, and where each is evaluated."""
    if isinstance(expr, Select):
        yield from _risks(expr.condition, path)
        yield from _risks(expr.then, path.given(expr.condition, True))
        yield from _risks(expr.otherwise, path.given(expr.condition, False))
        return
    for operand in walk.operands(expr):
        yield from _risks(operand, path)
    if walk.faults_here(expr):
        yield path, expr


def unplaced(expr: Expr) -> Expr:
    """Its scalars no longer stand for any one access of the source's."""
    if isinstance(expr, Access) and expr.origin:
        return replace(expr, origin=None)
    return walk.map_operands(expr, unplaced)


@dataclass
class _Reader:
    temporaries: Collection[Variable]
    reassociate: bool
    updates: list[Update] = field(default_factory=list)
    risks: list[tuple[Path, Expr]] = field(default_factory=list)

    def block(self, block: Block, path: Path, values: _Values) -> None:
        for node in block:
            self._node(walk.map_own_expressions(node, unplaced), path, values)

    def _node(self, node: Node, path: Path, values: _Values) -> None:
        match node:
            case Loop(variable, body=body) if walk.written(body).isdisjoint(
                each.variable for each in values if isinstance(each, Access)
            ):
                inside = all_of(path.condition, iterations(node))
                self.block(body, Path((*path.loops, variable), inside, path.guards), dict(values))
            case Assign(target, value) if target.variable in self.temporaries:
                values[target] = self._evaluated(value, path, values)
            case Assign(target, Select(test, then, other)) if not as_reduction(
                node, self.reassociate
            ):
                first, second = ((replace(node, value=e),) * (e != target) for e in (then, other))
                self._node(If(test, first, second, node.span), path, values)
            case Assign(target, value):
                self._update(replace(node, value=self._evaluated(value, path, values)), path)
            case If(test, (Assign(target, value) as only,), ()) if (
                target.variable not in self.temporaries and target in walk.accesses(test)
            ):
                *earlier, last = conjuncts(self._evaluated(test, path, values))
                kept = Assign(replace(target, origin=None), self._inlined(value, values), only.span)
                before = path.given(guarded(earlier, YES, NO), True)
                self._update(If(last, (kept,), (), node.span), before)
            case If(test, then, otherwise):
                test, sides = self._evaluated(test, path, values), (dict(values), dict(values))
                self.block(then, path.given(test, True), sides[0])
                self.block(otherwise, path.given(test, False), sides[1])
                for name, one in (sides[0] | sides[1]).items():
                    left, right = (side.get(name, one) for side in sides)
                    values[name] = left if left == right else Select(test, left, right)
            case _:
                raise NoWindow

    def _update(self, node: Node, path: Path) -> None:
        reduction = as_reduction(node, self.reassociate)
        if reduction is None or walk.affine_subscripts(reduction.target) is None:
            raise NoWindow
        self.updates.append(Update(path, reduction))

    def _evaluated(self, expr: Expr, path: Path, values: _Values) -> Expr:
        expr = self._inlined(expr, values)
        self.risks += _risks(expr, path)
        return expr

    def _inlined(self, expr: Expr, values: _Values) -> Expr:
        expr = walk.replace_parts(unplaced(expr), values)
        parts = list(walk.subexpressions(expr))
        unset = (each for each in parts if isinstance(each, Access))
        if len(parts) > _LARGEST or any(each.variable in self.temporaries for each in unset):
            raise NoWindow
        return expr
