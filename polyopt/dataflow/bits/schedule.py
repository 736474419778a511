"""Gives each expression of a bit program a body to lie in, and a turn in that body.

What carries lies as far out as its variables allow, since it must see every block. Logic sinks
into the `if` that holds all of its uses, but never into a loop. A lookahead that only a few bodies
need gets no step, and is left to each of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from polyopt.base.errors import SpecError
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits

DEEPEST_NESTING = 200
_RARITY = 8  # the body of an `if` is taken to run in one block of so many


@dataclass(eq=False)
class Scope:
    """The top of a program, or the body of an `If` or a `While`."""

    parent: Scope | None = None
    depth: int = 0
    repeats: bool = False
    steps: list[Bits] = field(default_factory=list)  # all but the leaves, operands first
    results: list[int] = field(default_factory=list)  # those of its owner's that are needed
    carries: int = 0  # the carrying expressions in it, at any depth

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


def _is_leaf(node: ir.Node) -> bool:
    """Whether the value is at hand anywhere, without a step to compute it."""
    if isinstance(node, ir.Read):
        return not node.ahead
    return isinstance(node, ir.Constant | ir.Variable)


class Schedule:
    def __init__(self, program: ir.Program) -> None:
        self.top = Scope()
        self.bodies: dict[Bits, Scope] = {}  # of each `If` and `While`
        self.passing: set[Bits] = set()  # used once, by a step of their own scope
        self._homes: dict[Bits, Scope] = {}
        self._operands: dict[Bits, tuple[Bits, ...]] = {}
        roots = [each for group in program.outputs for each in group]
        self._place(program.expressions(), roots)
        self._order(roots)

    def _place(self, expressions: list[Bits], roots: list[Bits]) -> None:
        homes = self._homes
        around = dict.fromkeys(roots, self.top)  # the innermost scope that holds every use
        outputs, shared = frozenset(roots), set(roots)
        wanted: dict[Bits, set[int]] = {}
        readers: dict[Bits, set[Scope]] = {}
        for each in reversed(expressions):
            if each not in around or _is_leaf(node := each.node):
                continue
            if each in readers and _seldom(readers[each], around[each]) and each not in outputs:
                continue
            home = max((homes[v] for v in each.free), key=lambda s: s.depth, default=self.top)
            if isinstance(node, ir.Logic | ir.Not | ir.Read):
                home = _sunk(home, around[each])
            elif isinstance(node, ir.Result):
                wanted.setdefault(node.of, set()).add(node.index)
            elif isinstance(node, ir.Carrying):
                for scope in home.outwards():
                    scope.carries += 1
            homes[each] = home
            if each not in shared and around[each] is home:
                self.passing.add(each)
            uses = self._uses(each, home, wanted.get(each, set()))
            self._operands[each] = tuple(operand for operand, _ in uses)
            for operand, scope in uses:
                if (earlier := around.get(operand)) is not None:
                    shared.add(operand)
                around[operand] = _common(earlier or scope, scope)
                if isinstance(operand.node, ir.Read):
                    readers.setdefault(operand, set()).add(scope)

    def _uses(self, user: Bits, home: Scope, wanted: set[int]) -> list[tuple[Bits, Scope]]:
        """The operands, each with the scope that needs it. This opens the body of the user."""
        node = user.node
        if not isinstance(node, ir.If | ir.While):
            return [(operand, home) for operand in ir.operands(node)]
        if home.depth == DEEPEST_NESTING:
            raise SpecError(f"`when` and loops may nest at most {DEEPEST_NESTING} deep")
        body = self.bodies[user] = Scope(home, home.depth + 1, isinstance(node, ir.While))
        self._homes.update(dict.fromkeys(ir.bound(node), body))
        body.results = list(range(len(node.results))) if body.repeats else sorted(wanted)
        given = (node.condition,) if isinstance(node, ir.If) else node.initial
        return [(each, home) for each in given] + [(node.results[k], body) for k in body.results]

    def _order(self, roots: list[Bits]) -> None:
        """Depth first and the taller operand first, so that few values wait at any time."""
        heights: dict[Bits, int] = {}
        for each, operands in reversed(self._operands.items()):
            heights[each] = 1 + max((heights.get(x, 0) for x in operands), default=0)
        pending = [(root, False) for root in reversed(roots)]
        while pending:
            each, ready = pending.pop()
            if ready:
                self._homes[each].steps.append(each)
            elif each in self._operands:
                pending.append((each, True))
                ordered = sorted(self._operands.pop(each), key=lambda x: -heights.get(x, 0))
                pending += ((operand, False) for operand in reversed(ordered))


def _seldom(scopes: set[Scope], outer: Scope) -> bool:
    """Whether the scopes together run less often than the one around them."""
    return sum(1 if s.repeats else _RARITY ** (outer.depth - s.depth) for s in scopes) < 1


def _common(a: Scope, b: Scope) -> Scope:
    while a is not b:
        if a.depth < b.depth:
            a, b = b, a
        assert a.parent is not None
        a = a.parent
    return a


def _sunk(outermost: Scope, innermost: Scope) -> Scope:
    """The deepest scope on the way between the two that is reached without entering a loop."""
    found = scope = innermost
    while scope is not outermost:
        assert scope.parent is not None
        if scope.repeats:
            found = scope.parent
        scope = scope.parent
    return found
