"""The check of every compile: the nest that runs must give each scalar the values it had.

It reads the nests and their `Origin`s, and knows nothing of statements, dependences or plans.

- A scalar that is still read keeps all its assignments.
- The last assignment before each read is of the same life as the read.
- Threads and lanes have their own scalars, so a parallel loop *spoils* those that it sets, at the
  start of each iteration and at its end. No read may find one spoiled.

Most reads are settled by an assignment just above them. For the rest, isl finds the last one.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from polyopt.base.errors import InternalError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
)
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    DataLoop,
    Expr,
    Holds,
    If,
    Life,
    Loop,
    Mode,
    Nest,
    Node,
    Reduce,
    Role,
    Select,
    Variable,
    Wavefront,
)
from polyopt.nest.origins import is_register, operands_read, scalars_read
from polyopt.nest.points import Points, union, where

_LANES = (Mode.VECTOR, Mode.ALIGNED)


def verify(source: Nest, rewritten: Nest, realised: Nest) -> None:
    """The source must have its origins, and the others must have come from it."""
    _verify_assignments(source, rewritten)
    trace = _Trace()
    trace.block(realised.body, _Place())
    for each in realised.variables:
        if each.role is Role.RESULT and not each.shape:
            trace.reads.append(trace.event(Access(each), _Place()))
    extents = all_of(*(at_most(0, extent) for each in source.arguments for extent in each.shape))
    for read in trace.reads:
        writes = trace.writes[read.variable]
        if not _is_plainly_served(read, writes):
            _require_served(read, writes, extents)


def _verify_assignments(source: Nest, rewritten: Nest) -> None:
    read = {each.variable for node in walk.nodes(rewritten.body) for each in scalars_read(node)}
    read |= {each for each in rewritten.variables if each.role is Role.RESULT}
    targets = _targets(rewritten)
    kept = {number for each in targets if each.origin for number in each.origin.statements}
    # A reduction's updates may have gone to partial results, which a new assignment gathers.
    read -= {each.variable for each in targets if not each.origin}
    for each in _targets(source):
        if each.variable in read and each.origin and not each.origin.statements <= kept:
            raise InternalError(f"an assignment to `{each.variable.name}` is lost")


def _targets(nest: Nest) -> list[Access]:
    assignments = (node for node in walk.nodes(nest.body) if isinstance(node, Assign))
    return [node.target for node in assignments if is_register(node.target)]


@dataclass(frozen=True, eq=False)
class _Loop:
    number: int
    variable: str
    sign: int


# A loop, or a test with its outcome.
_Control = Loop | tuple[Expr, bool]


@dataclass(frozen=True)
class _Place:
    """`blocks` number all that is around some code, and `chances` what the data may skip."""

    blocks: tuple[int, ...] = ()
    chances: frozenset[int] = frozenset()
    loops: tuple[_Loop, ...] = ()
    controls: tuple[_Control, ...] = ()

    @cached_property
    def condition(self) -> Condition:
        return all_of(*(_range(c) if isinstance(c, Loop) else _may(*c) for c in self.controls))


def _may(test: Expr, outcome: bool) -> Condition:
    """Where some data would give the test this outcome."""
    match test:
        case Holds(condition):
            return condition if outcome else ~condition
        case Const(value) if bool(value) != outcome:
            return FALSE
        case Apply(Op.NOT, (operand,)):
            return _may(operand, not outcome)
        case Apply(Op.AND, (left, right)):
            return _may(Select(left, right, Const(False, Scalar.BOOL)), outcome)
        case Apply(Op.OR, (left, right)):
            return _may(Select(left, Const(True, Scalar.BOOL), right), outcome)
        case Select(choice):
            sides = ((True, test.then), (False, test.otherwise))
            return any_of(*(all_of(_may(choice, way), _may(side, outcome)) for way, side in sides))
    return TRUE


def _range(loop: Loop) -> Condition:
    sign, counter = (1 if loop.step > 0 else -1), affine(loop.variable)
    done, left = (counter - loop.start) * sign, (loop.stop - counter) * sign
    return all_of(at_most(0, done), at_most(1, left), equal(done % abs(loop.step), 0))


@dataclass(frozen=True)
class _Event:
    """A read or a write. Numbers grow down the page. A write with no life spoils the scalar."""

    variable: Variable
    life: Life | None
    number: int
    place: _Place

    def number_at(self, depth: int) -> int:
        """That of the event, or of the loop that holds it, in the body of so many loops."""
        loops = self.place.loops
        return loops[depth].number if depth < len(loops) else self.number


@dataclass
class _Trace:
    reads: list[_Event] = field(default_factory=list)
    writes: dict[Variable, list[_Event]] = field(default_factory=lambda: defaultdict(list))
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _log: list[_Event] = field(default_factory=list)

    def event(self, access: Access, place: _Place) -> _Event:
        life = access.origin.life if access.origin else ()
        return _Event(access.variable, life, next(self._numbers), place)

    def block(self, block: Block, place: _Place) -> dict[Variable, Life | None]:
        """Gives the life that the block is sure to leave in some scalars."""
        left: dict[Variable, Life | None] = {}
        for node in block:
            first = len(self._log)
            for expr in operands_read(node):
                self._read(expr, place)
            self._node(node, place)
            for each in self._log[first:]:
                if each.place is place:
                    left[each.variable] = each.life
                elif left.get(each.variable) != each.life:
                    left.pop(each.variable, None)
        return left

    def _read(self, expr: Expr, place: _Place) -> None:
        if isinstance(expr, Select):
            self._read(expr.condition, place)
            self._read(expr.then, self._side(place, expr.condition, True))
            self._read(expr.otherwise, self._side(place, expr.condition, False))
        elif isinstance(expr, Access) and is_register(expr):
            self.reads.append(self.event(expr, place))
        else:
            for operand in walk.operands(expr):
                self._read(operand, place)

    def _node(self, node: Node, place: _Place) -> None:
        match node:
            case Assign(target) | Reduce(target) if is_register(target):
                self._write(target.variable, target.origin.life if target.origin else (), place)
            case If(test, then, otherwise):
                first = self.block(then, self._side(place, test, True, node.sunk))
                second = self.block(otherwise, self._side(place, test, False))
                for scalar, life in first.items():
                    if life is not None and second.get(scalar) == life:
                        self._write(scalar, life, place)
            case Loop():
                self._loop(node, place)
            case DataLoop(counter, body=body):
                inside = self._inside(place, None, is_certain=False)
                self._write(counter, (), inside)
                self.block(body, inside)
            case Wavefront(rows, columns, body):
                for axis in (columns, rows):
                    body = (Loop(axis.variable, axis.start, axis.stop, 1, body, mode=Mode.THREADS),)
                self._node(body[0], place)
            case _:
                for inner in (each for block in walk.blocks(node) for each in block):
                    self.block((inner,), place)

    def _loop(self, loop: Loop, place: _Place) -> None:
        own = _Loop(next(self._numbers), loop.variable, 1 if loop.step > 0 else -1)
        inside = replace(self._inside(place, loop, is_certain=True), loops=(*place.loops, own))
        spoiled = _spoiled(loop)
        for scalar in spoiled:
            self._write(scalar, None, inside)
        self.block(loop.body, inside)
        for scalar in spoiled:
            self._write(scalar, None, place)

    def _side(self, place: _Place, test: Expr, outcome: bool, sunk: bool = False) -> _Place:
        # Whenever a sunk test skips an assignment, it skips the reads that need it too.
        is_certain = sunk or not any(walk.accesses(test))
        return self._inside(place, (test, outcome), is_certain=is_certain)

    def _inside(self, place: _Place, control: _Control | None, *, is_certain: bool) -> _Place:
        number = next(self._numbers)
        chances = place.chances if is_certain else place.chances | {number}
        controls = (*place.controls, control) if control else place.controls
        return _Place((*place.blocks, number), chances, place.loops, controls)

    def _write(self, scalar: Variable, life: Life | None, place: _Place) -> None:
        self._log.append(_Event(scalar, life, next(self._numbers), place))
        self.writes[scalar].append(self._log[-1])


def _spoiled(loop: Loop) -> set[Variable]:
    """Lanes may share a scalar only to reduce into it."""
    if loop.mode not in (Mode.THREADS, *_LANES):
        return set()
    changed = {each for each in walk.written(loop.body) if not each.shape}
    if loop.mode is Mode.THREADS or not changed:
        return changed
    updates = [node.target for node in walk.nodes(loop.body) if isinstance(node, Reduce)]
    others = [each.variable for each in walk.block_accesses(loop.body)]
    for each in updates:
        others.remove(each.variable)
    return changed - ({each.variable for each in updates} - set(others))


def _is_plainly_served(read: _Event, writes: Sequence[_Event]) -> bool:
    """Whether all that may be written after the write just above the read is of the read's life."""
    blocks = read.place.blocks
    above = (
        each
        for each in reversed(writes)
        if each.number < read.number and each.place.blocks == blocks[: len(each.place.blocks)]
    )
    first = next(above, _Event(read.variable, (), -1, _Place()))
    repeated = read.place.loops[len(first.place.loops) :][:1]
    return first.life == read.life and all(
        each.life == read.life
        for each in writes
        if first.number < each.number < read.number or any(x in each.place.loops for x in repeated)
    )


def _require_served(read: _Event, writes: Sequence[_Event], given: Condition) -> None:
    """Goes back from the read, through each body around it and its earlier iterations."""
    pending, loops = where(all_of(given, read.place.condition)), read.place.loops
    for depth in reversed(range(len(loops) + 1)):
        near = (each for each in reversed(writes) if each.place.loops[:depth] == loops[:depth])
        for number, group in itertools.groupby(near, partial(_Event.number_at, depth=depth)):
            if number <= read.number_at(depth):
                pending = _unserved(read, list(group), depth, pending)
                if not pending:
                    return
    if read.life:
        raise InternalError(f"`{read.variable.name}` is read before it is set")


def _unserved(read: _Event, writes: Sequence[_Event], depth: int, pending: Points) -> Points:
    """The pending reads that no write of a statement or loop at this depth comes before."""
    length = max(len(each.place.loops) for each in writes) - depth
    clock = [f"clock {at}" for at in range(2 * length)]
    right, wrong = [], []
    for each in writes:
        loops = each.place.loops[depth:]
        # The counters of its own loops are the even hands of the clock.
        values = {loop.variable: affine(clock[2 * at]) * loop.sign for at, loop in enumerate(loops)}
        hands = [equal(clock[2 * at + 1], each.number_at(depth + at + 1)) for at in range(length)]
        hands += [equal(name, 0) for name in clock[2 * len(loops) :: 2]]
        if loops and loops[:1] == read.place.loops[depth : depth + 1]:
            hands.append(at_most(affine(clock[0]) + 1, affine(loops[0].variable) * loops[0].sign))
        runs = pending & all_of(each.place.condition.substitute(values), *hands)
        same = _same_life(read.life, each.life, values)
        wrong.append(runs & ~same)
        if each.place.chances <= read.place.chances:
            right.append(runs & same)
    served, harmed = union(right), union(wrong)
    if harmed and (not served or (served | harmed).first([-affine(c) for c in clock]) & harmed):
        is_spoiled = any(each.life is None for each in writes)
        whose = "a parallel loop" if is_spoiled else "another iteration"
        raise InternalError(f"`{read.variable.name}` is read where {whose} has set it")
    return pending - served.without(clock)


def _same_life(read: Life | None, write: Life | None, values: dict[str, Affine]) -> Condition:
    if read is None or write is None or [n for n, _ in read] != [n for n, _ in write]:
        return FALSE
    return all_of(
        *(equal(a, b.substitute(values)) for (_, a), (_, b) in zip(read, write, strict=True))
    )
