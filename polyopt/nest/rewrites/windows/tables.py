"""The tables that hold a window's terms: filled before the recurrence, and kept current in it.

A table has an element wherever a vector reads one, and a term's value only where the source might
need it. It assumes that terms cannot fault there.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polyopt.base.errors import Span
from polyopt.nest import walk
from polyopt.nest.affine import FALSE, TRUE, Affine, affine, all_of, any_of, at_most, choose, equal
from polyopt.nest.analysis.control import Reach
from polyopt.nest.analysis.dependences import prime
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Access, Assign, Block, Expr, Holds, Select, Variable
from polyopt.nest.points import NOTHING, Points, union, where
from polyopt.nest.rewrites.windows.shapes import LANE, solved, tidied
from polyopt.nest.rewrites.windows.sites import Position, Site
from polyopt.nest.rewrites.windows.updates import NoWindow
from polyopt.nest.scanning import Item, key, scan

# Rows an odd number of cache lines apart fall into different sets of the cache.
_LINE = 16
_VALUE = "bounded value"


@dataclass(frozen=True)
class Table:
    """The `value` at the `needed` points of some names, and the `blank` at the other `read` ones.

    `uses` has the needed ones with the values of the loops of the `point` that need them.
    """

    names: tuple[str, ...]
    place: tuple[Affine, ...]
    element: Access
    value: Expr
    blank: Expr
    needed: Points
    read: Points
    uses: Points
    point: tuple[str, ...]

    def at(self, values: Mapping[str, Affine]) -> Expr:
        return walk.substitute_expression(self.element, values)

    def fill(self, refreshes: Iterable[Refresh], given: Points, span: Span | None) -> Block:
        """A cell that is refreshed before each use of it is left out."""
        served = union(each.serves for each in refreshes)
        needed = tidied((self.uses - served).without(self.point)) if served else self.needed
        filled = self.read - (self.needed - needed)
        value = {TRUE: self.value, FALSE: self.blank}.get(test := needed.condition(filled))
        assign = Assign(self.element, value or Select(Holds(test), self.value, self.blank), span)
        order = tuple(map(key, self.place))
        return scan([Item(self.names, filled, order, (assign,))], given, compact=True)


def allocated(
    array: Variable, place: Sequence[Affine], read: Points, over: Sequence[str]
) -> Access:
    """The element at a place, once the array has room for all that is read as some names vary."""
    lows = [
        lower_bound(read, each, read.names()) or lower_bound(read, each, over) for each in place
    ]
    subscripts = [each - low for each, low in zip(place, lows, strict=True) if low]
    if len(subscripts) < len(place):
        raise NoWindow
    used = read.without(over).condition()
    *rows, width = (choose(used, read.greatest(each, over) + 1, affine(0)) for each in subscripts)
    if LANE not in place[-1].names():
        width = (width + (_LINE - 1)) // (2 * _LINE) * 2 * _LINE + _LINE
    return walk.element(replace(array, shape=(*rows, width)), *subscripts)


def lower_bound(points: Points, value: Affine, over: Sequence[str]) -> Affine | None:
    """One that is linear, and so keeps subscripts plain."""
    sides = points.image({_VALUE: value}, over).inequalities()
    return next((affine(_VALUE) - each for each in sides if each.coefficient(_VALUE) == 1), None)


def cell_of(read: Access, written: Sequence[Affine], names: Sequence[str]) -> dict[str, Affine]:
    """Where the read may be of the written element. It has fewer names if that is not one place."""
    subscripts = walk.affine_subscripts(read) or ()
    return solved((r - w for r, w in zip(subscripts, written, strict=False)), names)


@dataclass(frozen=True)
class Refresh:
    """Code to run after the statement or loop at a position, or at the end of that loop's body.

    It is sure to have run before the uses of its table that it `serves`.
    """

    position: Position
    is_inside: bool
    code: Block
    serves: Points = field(compare=False)


def refreshes(table: Table, site: Site, home: int) -> Iterator[Refresh]:
    """Those that keep it current in the loop at the depth of its `home`."""
    reads = list(dict.fromkeys(walk.accesses(table.value)))
    for statement in site.under(home + 1):
        for write, read in itertools.product(statement.references, reads):
            if write.writes and write.variable == read.variable:
                if write.subscripts is None:
                    raise NoWindow
                named = frozenset().union(*(each.names() for each in write.subscripts))
                depth = max([home, *(at for at, n in enumerate(statement.variables) if n in named)])
                cell = cell_of(read, write.subscripts, table.names)
                yield _refresh(table, cell, statement, depth + 1, site)


def _refresh(
    table: Table, cell: Mapping[str, Affine], writer: Statement, loops: int, site: Site
) -> Refresh:
    """It waits for the end of the iteration that writes, unless the window needs it sooner."""
    test = table.needed.substitute(cell).condition(within(writer, loops))
    assign = Assign(table.element, table.value, writer.span)
    code = walk.when(test, walk.substitute((assign,), cell))
    loop, own = writer.position[:loops], writer.position[: loops + 1]
    if site.position[:loops] != loop:
        return Refresh(loop, True, code, NOTHING)
    if table.uses.substitute(cell):
        if site.position[: loops + 1] == own:
            raise NoWindow
        return Refresh(own, False, code, NOTHING)
    earlier = {name: prime(name) for name in writer.variables[:loops] if name in table.point}
    is_before = FALSE
    for depth in reversed(range(loops)):
        step = writer.progress(depth) - writer.progress(depth).substitute(earlier)
        is_before = any_of(at_most(1, step), all_of(equal(step, 0), is_before))
    runs = writer.domain.without(writer.variables[loops:])
    done = (runs & all_of(*map(equal, cell, cell.values()))).renamed(earlier)
    return Refresh(loop, True, code, (done & is_before).without(earlier.values()))


def within(statement: Statement, depth: int) -> Points:
    """The iterations of so many of its loops."""
    reach = Reach()
    for loop in statement.loops[:depth]:
        reach = reach.inside(loop)
    return where(reach.condition)
