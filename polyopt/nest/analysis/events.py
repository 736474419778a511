"""The reads and writes of a nest's scalars, each with the loops and tests around it.

Threads and lanes have their own scalars. So a parallel loop *spoils* those that it sets, with a
write at the start of each iteration and one after its end.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    AffineLike,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
)
from polyopt.nest.analysis.origins import is_register, operands_read, scalars_read, surely_set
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
    Iteration,
    Loop,
    Mode,
    Nest,
    Node,
    Origin,
    Reduce,
    Role,
    Select,
    Variable,
    Wavefront,
    While,
)
from polyopt.nest.points import Points

_LANES = (Mode.VECTOR, Mode.ALIGNED)


@dataclass(frozen=True, eq=False)
class _Loop:
    number: int
    variable: str
    sign: int


# A loop, or a test with its outcome.
_Control = Loop | tuple[Expr, bool]


@dataclass(frozen=True)
class Place:
    """`blocks` number all that is around some code, and `chances` what the data may skip."""

    blocks: tuple[int, ...] = ()
    chances: frozenset[int] = frozenset()
    loops: tuple[_Loop, ...] = ()
    controls: tuple[_Control, ...] = ()

    def narrow(
        self, points: Points, depth: int = 0, names: Mapping[str, AffineLike] | None = None
    ) -> Points:
        """Those at which the code may run, given that the body of so many of its loops does.

        It goes outwards and stops when none is left, as the bounds of tiles are slow to read.
        """
        loops = [at + 1 for at, each in enumerate(self.controls) if isinstance(each, Loop)]
        for each in reversed(self.controls[[0, *loops][depth] :]):
            if points:
                condition = _range(each) if isinstance(each, Loop) else _may(*each)
                points &= condition.substitute(names or {})
        return points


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
class Event:
    """Numbers grow down the page. With no life, a write spoils the scalar and a read takes any.

    If it `updates`, its statement both reads and writes the scalar.
    """

    variable: Variable
    writes: bool
    life: Iteration | None
    number: int
    place: Place
    origin: Origin | None = None
    updates: bool = False
    is_one: bool = False  # it stands for one access of the source's
    barred: frozenset[int] = frozenset()  # blocks above it that never lead to it

    @property
    def may_commute(self) -> bool:
        """Whether it could be part of a reduction."""
        return self.updates or (self.writes and bool(self.place.chances))

    @property
    def rank(self) -> tuple[int, bool]:
        """Its order in an iteration of the source."""
        return min(self.origin.statements) if self.origin else 0, self.writes

    def takes(self, write: Event) -> bool:
        """Whether a read plainly accepts what the write leaves."""
        return write.life is not None and self.life in (None, write.life)

    def number_at(self, depth: int) -> int:
        """That of the event, or of the loop that holds it, in the body of so many loops."""
        loops = self.place.loops
        return loops[depth].number if depth < len(loops) else self.number


def events_of(nest: Nest) -> dict[Variable, list[Event]]:
    """Those of each scalar, in the order of the page. The caller reads the results at the end."""
    extents = (name for each in nest.arguments for axis in each.shape for name in axis.names())
    tracer = _Tracer(frozenset((*extents, *(each.name for each in nest.arguments))))
    tracer.block(nest.body, Place())
    for each in nest.variables:
        if each.role is Role.RESULT and not each.shape:
            tracer.note(Access(each), False, Place())
    found = defaultdict(list)
    for event in tracer.events:
        found[event.variable].append(event)
    return found


@dataclass
class _Tracer:
    sizes: frozenset[str]
    events: list[Event] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=itertools.count)
    _barred: frozenset[int] = frozenset()

    def note(self, access: Access, writes: bool, place: Place, updates: bool = False) -> None:
        """An access that names a loop which it is not in stands for many of the source's."""
        origin, number = access.origin, next(self._numbers)
        life: Iteration | None = origin.iteration[: origin.depth] if origin else ()
        known = self.sizes | {each.variable for each in place.loops}
        placed = [value.names() <= known for _, value in origin.iteration] if origin else []
        if not writes and not (origin and all(placed[: origin.depth])):
            life = None
        is_one = origin is not None and all(placed)
        event = Event(access.variable, writes, life, number, place, origin, updates, is_one)
        self.events.append(replace(event, barred=self._barred))

    def block(self, block: Block, place: Place) -> dict[Variable, Iteration | None]:
        """Gives the life that the block is sure to leave in some scalars."""
        left: dict[Variable, Iteration | None] = {}
        for node in block:
            first = len(self.events)
            for expr in operands_read(node):
                self._read(expr, place, node)
            self._node(node, place)
            for each in (each for each in self.events[first:] if each.writes):
                if each.place is place:
                    left[each.variable] = each.life
                elif left.get(each.variable) != each.life:
                    left.pop(each.variable, None)
        return left

    def _read(self, expr: Expr, place: Place, node: Node) -> None:
        if isinstance(expr, Select):
            self._read(expr.condition, place, node)
            self._read(expr.then, self._side(place, expr.condition, True), node)
            self._read(expr.otherwise, self._side(place, expr.condition, False), node)
        elif isinstance(expr, Access) and is_register(expr):
            self.note(expr, False, place, expr.variable in walk.written((node,)))
        else:
            for operand in walk.operands(expr):
                self._read(operand, place, node)

    def _node(self, node: Node, place: Place) -> None:
        match node:
            case Assign(target) | Reduce(target) if is_register(target):
                self.note(target, True, place, target in scalars_read(node))
            case If():
                self._choice(node, place)
            case Loop():
                self._loop(node, place)
            case DataLoop(counter, body=body):
                inside = self._inside(place, None, is_certain=False)
                self._write(counter, (), inside)
                self.block(body, inside)
            case While():
                self._while(node, place)
            case Wavefront(rows, columns, body):
                for axis in (columns, rows):
                    body = (Loop(axis.variable, axis.start, axis.stop, 1, body, mode=Mode.THREADS),)
                self._node(body[0], place)
            case _:
                for inner in (each for block in walk.blocks(node) for each in block):
                    self.block((inner,), place)

    def _choice(self, node: If, place: Place) -> None:
        going_on: dict[int, dict[Variable, Iteration | None]] = {}
        for side, outcome in ((node.then, True), (node.otherwise, False)):
            inside = self._side(place, node.condition, outcome, node.sunk and outcome)
            left = self.block(side, inside)
            self._barred |= {inside.blocks[-1]}
            if walk.falls_through(side):
                going_on[inside.blocks[-1]] = left
        self._barred = self._barred.difference(going_on)
        first, *others = going_on.values() or [{}]
        for scalar, life in first.items():
            if life is not None and all(each.get(scalar) == life for each in others):
                self._write(scalar, life, place)

    def _loop(self, loop: Loop, place: Place) -> None:
        own = _Loop(next(self._numbers), loop.variable, 1 if loop.step > 0 else -1)
        inside = replace(self._inside(place, loop, is_certain=True), loops=(*place.loops, own))
        spoiled = _spoiled(loop)
        for scalar in spoiled:
            self._write(scalar, None, inside)
        self.block(loop.body, inside)
        for scalar in spoiled:
            self._write(scalar, None, place)

    def _while(self, loop: While, place: Place) -> None:
        first, sure, barred = len(self.events), surely_set(loop), self._barred
        self.block(loop.body, self._inside(place, None, is_certain=False))
        self._barred = barred
        lives: dict[Variable, set[Iteration | None]] = defaultdict(set)
        for each in self.events[first:]:
            if each.writes and each.variable in sure:
                lives[each.variable].add(each.life)
        for scalar, (life, *others) in lives.items():
            if not others:
                self._write(scalar, life, place)

    def _side(self, place: Place, test: Expr, outcome: bool, sunk: bool = False) -> Place:
        # Whenever a sunk test skips an assignment, it skips the reads that need it too.
        is_certain = sunk or not any(walk.accesses(test))
        return self._inside(place, (test, outcome), is_certain=is_certain)

    def _inside(self, place: Place, control: _Control | None, *, is_certain: bool) -> Place:
        number = next(self._numbers)
        chances = place.chances if is_certain else place.chances | {number}
        controls = (*place.controls, control) if control else place.controls
        return Place((*place.blocks, number), chances, place.loops, controls)

    def _write(self, scalar: Variable, life: Iteration | None, place: Place) -> None:
        """One that the text does not have."""
        self.events.append(Event(scalar, True, life, next(self._numbers), place))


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
