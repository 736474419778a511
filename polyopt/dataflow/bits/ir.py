"""Bit programs: a graph of operations on unbounded streams, in which equal expressions are one.

Position p of a stream is bit p of an integer. Every operation but `Read` is causal, which is what
lets a program run a block at a time. There are no statements: an expression that depends on the
variable of an `If` or a `While` belongs to its body, and the scheduler places the others.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, assert_never

from polyopt.base.errors import SpecError
from polyopt.base.graphs import closure
from polyopt.dataflow.graph import Body, Stream


@dataclass(frozen=True, eq=False, repr=False)
class Bits:
    """One bit stream. Its operands all have lower serial numbers."""

    node: Node
    serial: int
    free: frozenset[Bits]  # the variables of the bodies that it lies in
    algebra: Algebra

    def __and__(self, other: Bits) -> Bits:
        return self.algebra.logic("&", self, other)

    def __or__(self, other: Bits) -> Bits:
        return self.algebra.logic("|", self, other)

    def __xor__(self, other: Bits) -> Bits:
        return self.algebra.logic("^", self, other)

    def __invert__(self) -> Bits:
        return self.algebra.invert(self)

    def __bool__(self) -> bool:
        raise TypeError("a bit stream is neither true nor false: use & | ~ and `when`")

    def __repr__(self) -> str:
        return f"<bit stream {self.serial}: {type(self.node).__name__}>"


@dataclass(frozen=True)
class Constant:
    value: bool


@dataclass(frozen=True)
class Read:
    """One stream of a set, `ahead` positions further on. Past its end a stream is zero."""

    stream: Stream
    index: int
    ahead: int = 0


@dataclass(frozen=True)
class Not:
    operand: Bits


@dataclass(frozen=True)
class Logic:
    op: Literal["&", "|", "^"]
    left: Bits
    right: Bits


@dataclass(frozen=True)
class Advance:
    """`marks << distance`."""

    marks: Bits
    distance: int


@dataclass(frozen=True)
class IndexedAdvance:
    """Moves each mark on a position of `index` that many such positions on, and drops the rest."""

    marks: Bits
    index: Bits
    distance: int


@dataclass(frozen=True)
class MatchStar:
    """Every position that a mark reaches by stepping over any number of positions of `run`."""

    marks: Bits
    run: Bits


@dataclass(frozen=True)
class ScanThru:
    """For each mark, the first position from it on that is not in `run`."""

    marks: Bits
    run: Bits


@dataclass(frozen=True)
class Variable:
    number: int


@dataclass(frozen=True)
class If:
    """`results`, with `variable` standing for `condition`.

    The results and all carries in the body are zero where the condition has been zero, so a block
    in which it is zero, and into which the body carries nothing, may be skipped.
    """

    variable: Bits
    condition: Bits
    results: tuple[Bits, ...]


@dataclass(frozen=True)
class While:
    """Sets `variables` to `initial`, and then to `results` while that changes them.

    Either the values only grow (`monotone`), or each cycle among the variables passes through an
    advance and the start does not matter. Both make it right to finish one block before the next,
    with the carries of each block's last iteration.
    """

    variables: tuple[Bits, ...]
    initial: tuple[Bits, ...]
    results: tuple[Bits, ...]
    monotone: bool


@dataclass(frozen=True)
class Result:
    """One of the values of an `If` or a `While`, which itself is no stream."""

    of: Bits
    index: int


Carrying = Advance | IndexedAdvance | MatchStar | ScanThru
Node = Constant | Read | Not | Logic | Carrying | Variable | If | While | Result


class Algebra:
    """The table of all expressions of one graph. It simplifies logic as it makes them."""

    def __init__(self) -> None:
        self._table: dict[Node, Bits] = {}
        self._variables = itertools.count()
        self.zeros = self.make(Constant(False))
        self.ones = self.make(Constant(True))

    def make(self, node: Node) -> Bits:
        if (found := self._table.get(node)) is not None:
            return found
        free: frozenset[Bits] = frozenset()
        for operand in operands(node):
            if operand.algebra is not self:
                raise SpecError("these bit streams belong to different programs")
            free = free | operand.free if free and free is not operand.free else operand.free
        if variables := bound(node):
            free = free.difference(variables)
        made = self._table[node] = Bits(node, len(self._table), free, self)
        if isinstance(node, Variable):
            object.__setattr__(made, "free", frozenset([made]))
        return made

    def variable(self) -> Bits:
        return self.make(Variable(next(self._variables)))

    def invert(self, x: Bits) -> Bits:
        match x.node:
            case Constant(value):
                return self.make(Constant(not value))
            case Not(operand):
                return operand
        return self.make(Not(x))

    def logic(self, op: Literal["&", "|", "^"], a: Bits, b: Bits) -> Bits:
        if not isinstance(b, Bits):
            raise SpecError(f"`{op}` needs two bit streams, and {b!r} is not one")
        if a.serial > b.serial:
            a, b = b, a
        if isinstance(a.node, Constant):
            if op == "^":
                return ~b if a.node.value else b
            return b if a.node.value == (op == "&") else a
        if a is b:
            return self.zeros if op == "^" else a
        if isinstance(b.node, Not) and b.node.operand is a:
            return self.zeros if op == "&" else self.ones
        return self.make(Logic(op, a, b))

    def union(self, streams: Iterable[Bits]) -> Bits:
        return functools.reduce(operator.or_, streams, self.zeros)

    def intersection(self, streams: Iterable[Bits]) -> Bits:
        return functools.reduce(operator.and_, streams, self.ones)


@dataclass(frozen=True, eq=False)
class Program(Body):
    """A kernel that reads sets of bit streams, and writes a set for each tuple of `outputs`."""

    inputs: tuple[Stream, ...]
    outputs: tuple[tuple[Bits, ...], ...]

    def expressions(self) -> list[Bits]:
        return reachable(each for group in self.outputs for each in group)


def operands(node: Node) -> tuple[Bits, ...]:
    match node:
        case Constant() | Read() | Variable():
            return ()
        case Not(operand) | Advance(operand) | Result(operand):
            return (operand,)
        case Logic(_, a, b) | IndexedAdvance(a, b) | MatchStar(a, b) | ScanThru(a, b):
            return (a, b)
        case If(_, condition, results):
            return (condition, *results)
        case While(_, initial, results):
            return (*initial, *results)
    assert_never(node)


def bound(node: Node) -> tuple[Bits, ...]:
    """The variables that the node gives a meaning."""
    if isinstance(node, If):
        return (node.variable,)
    return node.variables if isinstance(node, While) else ()


def reachable(roots: Iterable[Bits], within: Callable[[Bits], bool] = lambda _: True) -> list[Bits]:
    """The roots and all that they use, operands first."""
    seen = closure(roots, lambda each: operands(each.node), within)
    return sorted(seen, key=lambda each: each.serial)


def body_of(variables: Iterable[Bits], results: Iterable[Bits]) -> list[Bits]:
    """What must lie in the body that has these variables, nested bodies included."""
    inner = set(variables)

    def inside(each: Bits) -> bool:
        if inner.isdisjoint(each.free):
            return False
        inner.update(bound(each.node))
        return True

    return reachable(results, inside)
