"""How the threads of a block share a tile's points, with a small rectangle of them to each.

An array whose first subscript is the thread stays in that thread's registers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.updates import counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine
from polyopt.nest.ir import Access, Assign, Block, Expr, Mode, Variable, type_of
from polyopt.nest.points import Points
from polyopt.partitions.plan.tiling import X, Y

THREAD, PIECE = "block.thread", "thread.piece"
_NUMBERS = {X: "thread.row", Y: "thread.column"}
_VECTOR_BYTES = 16  # of the widest access to memory


class ThreadTile:
    """One reduction's accumulators and operands, in each thread's registers."""

    def __init__(self, partials: Partials, rows: int, columns: int, spread: bool) -> None:
        self.partials, self.counts, self._spread = partials, {X: rows, Y: columns}, spread
        self.side = partials.shape.rows
        self.threads = self.side**2 // (rows * columns)
        sizes = (type_of(each.value).size for each in partials.packed)
        self.width = _VECTOR_BYTES // max([4, *sizes])
        self.variables: list[Variable] = []
        self.totals = self.accumulators()
        self.gathered: dict[Expr, Access] = {
            each.value: self.registers("operand", type_of(each.value), each.axes)
            for each in partials.gathered
        }
        self._fetched = [
            self.registers("operand", type_of(e.value), e.axes) for e in partials.packed
        ]

    def registers(self, name: str, kind: Scalar, axes: Collection[str], outer: str = X) -> Access:
        """One for each of the thread's rows, columns or points."""
        own = [axis for axis in ((X, Y) if outer == X else (Y, X)) if axis in axes]
        shape = (self.threads, *(self.counts[axis] for axis in own))
        array = self.partials.scratch.array(name, kind, shape)
        self.variables.append(array)
        return walk.element(array, affine(THREAD), *(affine(_NUMBERS[axis]) for axis in own))

    def accumulators(self) -> list[Access]:
        return [self.registers("registers", s.type, {X, Y}) for s in self.partials.starts.values()]

    def gather(self, given: Points) -> Block:
        inside = given & self.partials.shape.has(X, Y)
        each = (self.partials.gather(dict([pair]), inside) for pair in self.gathered.items())
        return tuple(node for code in each for node in self.each_point(code))

    def step(self, places: Iterable[Access], mask: Condition) -> Block:
        """The updates for one z, where the packed operands of (x, y) lie in these places."""
        reads: dict[Expr, Expr] = dict(self.gathered)
        code: Block = ()
        for operand, held, place in zip(self.partials.packed, self._fetched, places, strict=True):
            code += self.in_runs(Assign(held, place), X if X in operand.axes else Y)
            reads[operand.value] = held
        return code + self.each_point(self.partials.step(self.totals, mask, reads))

    def on_threads(self, body: Block) -> Block:
        return (counted(THREAD, self.threads, Mode.THREADS, body),)

    def coordinate(self, axis: str, number: Affine) -> Affine:
        """If a thread's points are spread, its neighbours' lie between each two of its vectors."""
        thread, across = affine(THREAD), self.side // self.counts[Y]
        top, left = self.partials.shape.corner
        first, place = (top, thread // across) if axis == X else (left, thread % across)
        count = self.counts[axis]
        if not self._spread or count <= (run := self.width):
            return first + place * count + number
        return first + number // run * (self.side // count * run) + place * run + number % run

    def along(self, axis: str, body: Block) -> Block:
        """For each of the thread's rows, or each of its columns."""
        body = walk.substitute(body, {axis: self.coordinate(axis, affine(_NUMBERS[axis]))})
        return body and (counted(_NUMBERS[axis], self.counts[axis], Mode.UNROLLED, body),)

    def each_point(self, body: Block) -> Block:
        return self.along(X, self.along(Y, body))

    def in_runs(self, copy: Assign, axis: str) -> Block:
        """A copy for each of the thread's rows or columns, a vector at a time."""
        count, code = self.counts[axis], []
        run = min(self.width, count)
        for start in range(0, count, run):
            values = {axis: self.coordinate(axis, affine(start)) + PIECE}
            copies = walk.substitute((copy,), {**values, _NUMBERS[axis]: affine(PIECE) + start})
            code.append(counted(PIECE, run, Mode.ALIGNED, copies))
        return tuple(code)

    def copy(self, targets: Iterable[Access], sources: Iterable[Access]) -> Block:
        """For each of the thread's points."""
        copies = map(Assign, targets, sources)
        return tuple(node for each in copies for node in self.along(X, self.in_runs(each, Y)))
