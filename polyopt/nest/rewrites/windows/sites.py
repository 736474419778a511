"""Where a loop stands in its nest, and what that says of the expressions in it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.locks import cached_property
from polyopt.nest import walk
from polyopt.nest.affine import Affine, all_of, equal
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Access, Assign, Expr, If, Loop, Variable
from polyopt.nest.points import Points, union
from polyopt.nest.rewrites.windows.shapes import Frame, at_sizes, is_near
from polyopt.nest.rewrites.windows.updates import NoWindow, Update, unplaced

Position = tuple[int, ...]


@dataclass(frozen=True)
class Site:
    computation: Computation
    position: Position

    @cached_property
    def statements(self) -> list[Statement]:
        return self.under(len(self.position))

    @property
    def depth(self) -> int:
        return len(self.position) - 1

    @property
    def loop(self) -> Loop:
        return self.statements[0].loops[self.depth]

    @property
    def around(self) -> tuple[str, ...]:
        return self.statements[0].variables[: self.depth]

    @cached_property
    def points(self) -> Points:
        """The iterations of the loops around it in which it does something."""
        return union(each.domain.without(each.variables[self.depth :]) for each in self.statements)

    @property
    def temporaries(self) -> set[Variable]:
        private = self.computation.private
        return {v for v in walk.written((self.loop,)) if len(private.get(v, ())) > self.depth}

    def under(self, length: int) -> list[Statement]:
        """The statements in so many of the loops around it, of which it is itself the last."""
        start = self.position[:length]
        return [each for each in self.computation.statements if each.position[:length] == start]

    def frames(self, update: Update) -> Iterator[Frame]:
        """Those in which the update reads near a cell that its point writes."""
        own, sizes = update.path.loops, self.computation.nest.sizes
        reads = dict.fromkeys(a for expr in update.expressions for a in walk.accesses(expr))
        for variable, written in dict.fromkeys(self._written_cells()):
            for read in (each for each in reads if each.variable == variable):
                subscripts = walk.affine_subscripts(read)
                if subscripts and (frame := Frame.between(subscripts, written, self.around, own)):
                    shape = frame.shape(update.path.condition, self.around)
                    if is_near(at_sizes(shape, frame.offsets, sizes), frame.offsets):
                        yield frame

    def _written_cells(self) -> Iterator[tuple[Variable, tuple[Affine, ...]]]:
        for statement in self.under(self.depth):
            inner = statement.variables[self.depth :]
            for each in statement.references:
                cell = each.subscripts if each.writes and each.variable.shape else None
                if cell and all(value.names().isdisjoint(inner) for value in cell):
                    yield each.variable, cell

    def require_apart(self, updates: Sequence[Update]) -> None:
        """That the updates commute: each target stays put, has one operator, and is not read."""
        operators = {(each.reduction.target.variable, each.reduction.op) for each in updates}
        if len(dict(operators)) < len(operators):
            raise NoWindow
        targets = {each.reduction.target for each in updates}
        for update in updates:
            points = self.points & update.path.condition
            reads = (each for expr in update.expressions for each in walk.accesses(expr))
            if not walk.names(update.reduction.target).isdisjoint(update.path.loops) or any(
                _may_meet(read, target, points) for read in reads for target in targets
            ):
                raise NoWindow

    def definitions(self, among: Collection[Variable]) -> dict[Expr, Expr]:
        """The scalars that have one assignment, which is sure to be the one that the loop sees."""
        writers: dict[Variable, list[Statement]] = {}
        for statement in self.computation.statements:
            for each in walk.written((statement.node,)).intersection(among):
                writers.setdefault(each, []).append(statement)
        found: dict[Expr, Expr] = {}
        for scalar, (statement, *others) in writers.items():
            node, depth = statement.node, len(statement.loops)
            while isinstance(node, If) and node.sunk:
                node = node.then[0]
            if (
                isinstance(node, Assign)
                and not (others or scalar.shape)
                and statement.position < self.position
                and statement.position[:depth] == self.position[:depth]
                and self.computation.private.get(scalar, ()) == statement.variables
                and self.points <= statement.domain
            ):
                found[Access(scalar)] = walk.replace_parts(unplaced(node.value), found)
        return found


def _may_meet(read: Access, target: Access, points: Points) -> bool:
    if read.variable != target.variable:
        return False
    first, second = walk.affine_subscripts(read), walk.affine_subscripts(target)
    return first is None or bool(points & all_of(*map(equal, first, second or ())))
