"""The expressions that make a list: literals, comprehensions, `+`, `*`, slices and `list()`.

Each writes straight to its destination, which is a row of the table if it is an item of another.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from polyopt.base.errors import SpecError
from polyopt.frontend.python.data import arrays, lists, views
from polyopt.frontend.python.data.lists import Destination, Run, Table, is_list
from polyopt.frontend.python.numbers.values import Value, constant
from polyopt.frontend.python.operations import indexing
from polyopt.frontend.python.state.bindings import arrays_in, map_leaves
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Array, Formula, Shape, Static, Thing, reject_none
from polyopt.frontend.python.syntax.generators import Generator
from polyopt.frontend.python.syntax.iterations import iteration_of
from polyopt.frontend.python.syntax.loops import Loops
from polyopt.frontend.python.syntax.operands import Operands
from polyopt.frontend.python.syntax.ranges import Iteration, by_turn
from polyopt.nest.ir import Variable

# A list that is not yet in memory is a Python list of runs.
Piece = Thing | list[Run]


class Displays(Operands):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._rows: dict[ast.AST, Destination] = {}  # of the nodes that are items of a list

    def thing(self, node: ast.expr, name: str = "array") -> Thing:
        if isinstance(node, ast.ListComp):
            with self.context.visiting(node):
                return self.comprehension(node, node, name)
        if _has_literal(node):
            return self._made(node, self._piece(node, name), name)
        return map_leaves(super().thing(node, name), self._current)

    def _current(self, leaf: Thing) -> Thing:
        return lists.current(self.context, leaf) if isinstance(leaf, Array) else leaf

    def binary(
        self, node: ast.expr | ast.AugAssign, operator: ast.operator, left: Thing, right: Thing
    ) -> Thing:
        return self._made(node, self._combined(node, operator, left, right), "items")

    def _subscript_of(self, node: ast.Subscript, owner: Thing) -> Thing:
        if not is_list(owner):
            return super()._subscript_of(node, owner)
        spot, indices = Spot.of(self.context, node), self._indices(node)
        index = self.only_index(indices, node)
        owner = lists.current(self.context, owner)
        if isinstance(index, Static) and isinstance(index.value, views.Slice):
            part = views.sliced(spot, owner, 0, index.value)
            made = self._made(node, [lists.run_of(spot, part)], "items")
            return (
                replace(made, holder=owner.holder)
                if lists.may_be_tuple(owner) and is_list(made)
                else made
            )
        return indexing.read(self.caller(node), owner, indices)

    def only_index(self, indices: Sequence[Thing], node: ast.Subscript) -> Thing:
        reject_none(indices, self.context.span(node))
        index = indices[0] if len(indices) == 1 else None
        is_slice = isinstance(index, Static) and isinstance(index.value, views.Slice)
        if index is None or not (is_slice or isinstance(index, Value)):
            hint = "Give each subscript its own brackets, as in table[i][j]."
            raise SpecError("a list takes one integer or a slice", self.context.span(node), hint)
        return index

    def _destination(self, node: ast.expr | ast.stmt, name: str) -> Destination:
        own = "items" if name == "array" else name
        return self._rows.get(node) or functools.partial(
            lists.new, Spot.of(self.context, node), own
        )

    def _made(self, node: ast.expr | ast.stmt, piece: Piece, name: str) -> Thing:
        if not isinstance(piece, list):
            return piece
        return lists.written(Spot.of(self.context, node), piece, self._destination(node, name))

    def _piece(self, node: ast.expr, name: str = "items") -> Piece:
        if not _has_literal(node):
            return self.thing(node)
        with self.context.visiting(node):
            if isinstance(node, ast.List):
                return self._literal(node, name)
            assert isinstance(node, ast.BinOp)
            left, right = self._operand(node.left), self._operand(node.right)
            return self._combined(node, node.op, left, right)

    def _operand(self, node: ast.expr) -> Piece:
        piece = self._piece(node)
        can_wait = not isinstance(piece, list) or all(each.is_literal for each in piece)
        return piece if can_wait else self._made(node, piece, "items")

    def _combined(
        self, node: ast.expr | ast.AugAssign, operator: ast.operator, left: Piece, right: Piece
    ) -> Piece:
        listed = [isinstance(each, list) or is_list(each) for each in (left, right)]
        spot = Spot.of(self.context, node)
        if all(listed) and isinstance(operator, ast.Add):
            return self._runs(spot, left) + self._runs(spot, right)
        items, count = (left, right) if listed[0] else (right, left)
        if any(listed) and isinstance(operator, ast.Mult) and isinstance(count, Value):
            if len(runs := self._runs(spot, items)) != 1:
                runs = [lists.run_of(spot, self._temporary(spot.part("once"), runs))]
            return [lists.repeated(spot, runs[0], count)]
        sides = (
            self._temporary(spot.part(at), each) if isinstance(each, list) else each
            for at, each in enumerate((left, right))
        )
        return super().binary(node, operator, *sides)

    def _temporary(self, spot: Spot, runs: Sequence[Run]) -> Array:
        return lists.written(spot, runs, functools.partial(lists.new, spot, "items"))

    def _runs(self, spot: Spot, piece: Piece) -> list[Run]:
        if isinstance(piece, list):
            return piece
        assert isinstance(piece, Array)
        return [lists.run_of(spot, piece)]

    def runs(self, node: ast.expr) -> list[Run]:
        """The items of anything that a loop can run over."""
        spot = Spot.of(self.context, node)
        if isinstance(node, ast.Name | ast.List):
            piece = self._piece(node)
            if isinstance(piece, list) or is_list(piece):
                return self._runs(spot, piece)
        copy = self.collected(node, functools.partial(lists.new, spot.part("all"), "items"))
        return self._runs(spot, copy)

    def _literal(self, node: ast.List, name: str) -> Piece:
        spot = Spot.of(self.context, node)
        if any(isinstance(each, ast.Starred) for each in node.elts):
            parts = (
                [lists.run_of(spot, self._temporary(spot.part(at), self.runs(each.value)))]
                if isinstance(each, ast.Starred)
                else [lists.single(self.thing(each))]
                for at, each in enumerate(node.elts)
            )
            return [run for part in parts for run in part]
        table = Table(spot, constant(len(node.elts)), self._destination(node, name))
        things = [self._item(each, table, constant(at)) for at, each in enumerate(node.elts)]
        if table.array is None:
            return [lists.single(each) for each in things if each is not None]
        if any(each is not None for each in things):
            raise SpecError("this list has both lists and other items", spot.span, lists.FRESH_ROWS)
        return table.array

    def _item(self, node: ast.expr, table: Table, place: Value) -> Thing | None:
        """None if it is a row, which is then in the table."""
        context, rows = self.context, list[Array]()

        def row(shape: Shape) -> Array:
            rows.append(table.part(place, shape))
            return rows[-1]

        self._rows[node], made = row, len(context.lifetimes.made)
        try:
            thing = self.thing(node)
        finally:
            del self._rows[node]
        if not is_list(thing):
            return thing
        if not rows:
            spot = Spot.of(context, node).part("row")
            is_new = thing.variable in context.lifetimes.made[made:]
            if not is_new or thing.variable in self._named():
                raise SpecError("this row would be shared", spot.span, lists.FRESH_ROWS)
            lists.written(spot, [lists.run_of(spot, thing)], row)
        return None

    def _named(self) -> set[Variable]:
        bindings = self.context.frame.bindings.values()
        things = (option.thing for each in bindings for option in each.options.values())
        return {array.variable for thing in things for array in arrays_in(thing)}

    def comprehension(
        self, node: ast.ListComp | ast.GeneratorExp, at: ast.expr, name: str
    ) -> Array:
        """The list that stands at a node."""
        generator, spot = Generator(self, self.assign, node), Spot.of(self.context, at)
        clause, *others = node.generators
        if others or clause.ifs or len(generator.first.ranges) != 1:
            found = lists.new_growing(spot, name)
            add = spot.part("add")
            generator.run(lambda: lists.append(add, found, self.thing(node.elt)), ())
            return lists.current(self.context, found)

        def fill(table: Table, places: list[Value], iteration: Iteration) -> None:
            def element() -> None:
                if (item := self._item(node.elt, table, places[-1])) is not None:
                    table.put(places[-1], item)

            generator.run(element, (), iteration)

        return self._counted(spot, generator.first, self._destination(at, name), fill)

    def listed(self, node: ast.Call, name: str) -> Array:
        """What `list` makes of a call's one argument."""
        if isinstance(source := node.args[0], ast.ListComp | ast.GeneratorExp):
            return self.comprehension(source, node, name)
        return self.collected(source, self._destination(node, name))

    def collected(self, node: ast.expr, destination: Destination) -> Array:
        if isinstance(node, ast.GeneratorExp):
            return self.comprehension(node, node, "items")
        spot, source = Spot.of(self.context, node).part("listed"), iteration_of(self, node)

        def fill(table: Table, places: list[Value], iteration: Iteration) -> None:
            Loops(spot, iteration, node, (), lambda item: table.put(places[-1], item)).emit()

        return self._counted(spot, by_turn(source, spot.span), destination, fill)

    def _counted(
        self,
        spot: Spot,
        source: Iteration,
        destination: Destination,
        fill: Callable[[Table, list[Value], Iteration], None],
    ) -> Array:
        """A list with an item for each turn of one range. `fill` finds the turn last in a list."""
        table = Table(spot, source.ranges[0].count(spot.span), destination)
        held, places = source.held(spot), list[Value]()

        def item(at: Sequence[Value]) -> Thing:
            places.append(held.ranges[0].turn(at[0], spot.span))
            return held.at(at)

        fill(table, places, replace(held, item=item))
        return lists.current(self.context, table.finished())

    def from_array(self, node: ast.Call, array: Array | Formula, name: str) -> Array:
        """What `tolist` gives, which has Python's own numbers."""
        spot = Spot.of(self.context, node)
        target = self._destination(node, name)(array.shape)

        def store(at: Sequence[Value]) -> None:
            item = arrays.as_pythons(arrays.element(array, at, spot.span), spot.span)
            arrays.store(self.context, arrays.located(target, at), item, spot.span, spot.span)

        spot.each(array.shape, store)
        return target


def _has_literal(node: ast.expr) -> bool:
    """Whether it is a list literal, or a sum or product that may make a list of one."""
    pending = [node]
    for each in pending:
        if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Add | ast.Mult):
            pending += each.left, each.right
    return any(isinstance(each, ast.List) for each in pending)
