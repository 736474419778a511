"""What is done to a list: its methods, the functions that take one, stores, tests and loops."""

from __future__ import annotations

import ast
import functools
import heapq
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import Span, SpecError
from polyopt.frontend import build
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.data import arrays, formulas, lists, sizes
from polyopt.frontend.python.data.assignments import Picked
from polyopt.frontend.python.data.lists import is_list
from polyopt.frontend.python.numbers.values import Value, boolean, constant, truth
from polyopt.frontend.python.operations import indexing, stores
from polyopt.frontend.python.routines import listing
from polyopt.frontend.python.state.bindings import leaves
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import NONE, ZERO, Array, Formula, Static, Thing, number
from polyopt.frontend.python.syntax.displays import Displays
from polyopt.frontend.python.syntax.iterations import is_iterator, iteration_of, over
from polyopt.frontend.python.syntax.ranges import Iteration, Range
from polyopt.nest.ir import SIZE_LIMIT, Expr

_ROUTINES = ("index", "count", "pop", "remove", "insert", "reverse", "sort")
_METHODS = ("append", "extend", "clear", "copy", *_ROUTINES)
_HEAPS: list[tuple[object, Callable[..., object]]] = [
    (getattr(heapq, name), getattr(listing, name))
    for name in ("heappush", "heappop", "heapreplace", "heappushpop", "heapify")
]
_STRICT_ORDERS = {ast.Lt: ast.Lt, ast.LtE: ast.Lt, ast.Gt: ast.Gt, ast.GtE: ast.Gt}


@dataclass(frozen=True, eq=False)
class _Method:
    name: str
    owner: Array | Formula


class ListCalls(Displays):
    def _attribute(self, owner: Thing, name: str, span: Span) -> Thing:
        if is_list(owner) and name not in _METHODS:
            hint = f"A list has {', '.join(_METHODS)}. For NumPy's, make it an array with np.array."
            raise SpecError(f"a list has no attribute {name}", span, hint)
        if isinstance(owner, Array | Formula) and (is_list(owner) or name == "tolist"):
            return Static(_Method(name, owner), "a method")
        return super()._attribute(owner, name, span)

    def _called(self, node: ast.Call, function: Static, name: str) -> Thing:
        callee, spot = function.value, Spot.of(self.context, node)
        if isinstance(callee, _Method):
            return self._method(node, callee, name)
        if _makes_lists(callee) and len(node.args) <= 1 and not node.keywords:
            return self.listed(node, name) if node.args else self._made(node, [], name)
        if callee is sorted and len(node.args) == 1:
            items = self.listed(node, name)
            self._run(node, listing.sort, items)
            return items
        for known, routine in _HEAPS:
            if callee is known and node.args:
                heap, *others = self.things(node.args)
                if not is_list(heap):
                    raise SpecError("a heap must be a list", spot.span, "Make one with list().")
                return self._run(node, routine, heap, *others)
        return super()._called(node, function, name)

    def _argument(self, node: ast.expr, callee: object) -> Thing:
        spot = Spot.of(self.context, node).part("argument")
        if isinstance(node, ast.List) and not any(isinstance(n, ast.Starred) for n in node.elts):
            return self._literal_argument(node, callee)
        thing = self.thing(node)
        if is_list(thing) and callee is len:  # a helper that is given that may change the list
            return self.context.hold(thing, "items", spot.site, spot.span)
        is_numpys = str(getattr(callee, "__module__", "")).startswith("numpy")
        return formulas.lazily(spot, thing) if is_list(thing) and is_numpys else thing

    def _literal_argument(self, node: ast.List, callee: object) -> Thing:
        """A tuple is as good for a shape, for the operands of `min`, and for holding arrays."""
        if not isinstance(callee, Function):
            return tuple(self._argument(each, callee) for each in node.elts)
        if any(isinstance(each, ast.List | ast.ListComp) for each in node.elts):
            return self.thing(node)
        items = self.things(node.elts)
        if all(isinstance(each, Value) for each in leaves(items)):
            return self._made(node, list(map(lists.single, items)), "items")
        return items

    def _method(self, node: ast.Call, method: _Method, name: str) -> Thing:
        spot, owner = Spot.of(self.context, node), method.owner
        if method.name == "tolist" and not (node.args or node.keywords):
            return self.from_array(node, owner, name)
        match method.name, [*node.args, *node.keywords], owner:
            case "append", [ast.expr() as item], Array():
                lists.append(spot, owner, self.thing(item))
            case "extend", [ast.expr() as source], Array():
                self._extend(spot, owner, source)
            case "clear", [], Array():
                lists.resize(spot, owner, ZERO)
            case "pop", [], Array():
                return lists.pop(spot, owner)
            case "copy", [], Array():
                return self._made(node, [lists.run_of(spot, owner)], name)
            case known, _, _ if known in _ROUTINES:
                return self._run(node, getattr(listing, known), owner, *self.things(node.args))
            case _:
                raise _unsupported(spot, node)
        return NONE

    def _extend(self, spot: Spot, items: Array, source: ast.expr) -> None:
        """A generator sees the items that it has given."""
        if not isinstance(source, ast.GeneratorExp):
            return lists.extend(spot, items, self.runs(source))
        return self.each_element(source, functools.partial(lists.append, spot, items))

    def _run(self, node: ast.Call, routine: Callable[..., object], *given: Thing) -> Thing:
        caller = self.caller(node).part("routine")
        try:
            inspect.signature(routine).bind(*given, **{str(each.arg): 0 for each in node.keywords})
        except TypeError:
            raise _unsupported(caller.spot, node) from None
        by_name = {str(each.arg): self.thing(each.value) for each in node.keywords}
        return caller.run_plainly(routine, *given, **by_name)

    def _related(
        self, at: ast.expr, operator: ast.cmpop, left: Thing, right: Thing, node: ast.expr
    ) -> Thing:
        context, span = self.context, self.context.span(node)
        caller = replace(self.caller(node), spot=Spot(context, context.site(at, "lists"), span))
        if isinstance(operator, ast.In | ast.NotIn) and is_list(right):
            found = caller.run_plainly(listing.contains, right, left)
        elif isinstance(operator, ast.Eq | ast.NotEq) and is_list(left) and is_list(right):
            for one, other in (left, right), (right, left):
                if not lists.may_be_tuple(other):
                    lists.require_no_tuple(one, "compared with a list", span)
            found = caller.run_plainly(listing.equal, left, right)
        elif type(operator) in _STRICT_ORDERS and isinstance(left, tuple) and type(right) is tuple:
            return self._ordered(at, operator, left, right, node)
        else:
            return super()._related(at, operator, left, right, node)
        test = truth(number(found, span))
        return boolean(test if isinstance(operator, ast.In | ast.Eq) else build.negate(test))

    def _ordered(
        self,
        at: ast.expr,
        operator: ast.cmpop,
        left: tuple[Thing, ...],
        right: tuple[Thing, ...],
        node: ast.expr,
    ) -> Value:
        """Tuples are in the order of their first items that differ, or else of their lengths."""

        def test(operator: ast.cmpop, first: Thing, second: Thing) -> Expr:
            found = self._related(at, operator, first, second, node)
            return truth(number(found, self.context.span(node)))

        strict = _STRICT_ORDERS[type(operator)]()
        found = test(operator, constant(len(left)), constant(len(right)))
        for pair in reversed(list(zip(left, right, strict=False))):
            found = build.select(test(ast.Eq(), *pair), found, test(strict, *pair))
        return boolean(found)

    def _target(self, node: ast.Subscript) -> tuple[Array, tuple[Thing, ...]]:
        owner, indices = super()._target(node)
        if is_list(owner):
            self.only_index(indices, node)
        return lists.current(self.context, owner), indices

    def store(self, target: ast.Subscript, thing: Thing, span: Span) -> None:
        caller, (owner, indices) = self.caller(target), self._target(target)
        if not is_list(owner):
            return stores.store(caller, owner, indices, thing, span)
        place, spot = indexing.select(caller, owner, indices), caller.spot
        assert isinstance(place, Array)
        if len(owner.axes) > 1:
            hint = "Assign to its items, as in table[i][:] = row."
            raise SpecError("a row of a list of lists cannot be replaced", span, hint)
        if not place.axes:
            return arrays.store(self.context, place, thing, spot.span, span)
        copy = self._temporary(spot.part("copy"), _runs_of(spot, thing))
        fits = sizes.expected(sizes.equal(arrays.length(copy), arrays.length(place)))
        spot.require(fits, SpecError, "a slice of a list can only be given as many items as it has")
        return lists.write(spot, [lists.run_of(spot, copy)], place, ZERO)

    def update(self, node: ast.AugAssign, target: Array | Picked | None = None) -> None:
        if target is None:
            assert isinstance(node.target, ast.Subscript)
            target = indexing.select(self.caller(node.target), *self._target(node.target))
        if not (is_list(target) and target.axes):
            return super().update(node, target)
        spot = Spot.of(self.context, node)
        if not (isinstance(node.op, ast.Add) and isinstance(node.target, ast.Name)):
            hint = "Loop over its items, or assign a new list to the name."
            raise SpecError("this operator cannot change a list", spot.span, hint)
        if isinstance(node.value, ast.List | ast.GeneratorExp) or is_iterator(self, node.value):
            return self._extend(spot, target, node.value)
        if formulas.is_numpys(more := self.thing(node.value)):
            hint = "Use .extend() to add its items, or make the list an array first."
            raise SpecError("`+=` of an array would turn this list into one", spot.span, hint)
        more = self.context.hold(more, "more", (spot.site, "given"), spot.span)
        return lists.extend(spot, target, _runs_of(spot, more))

    def iteration(self, node: ast.For) -> Iteration:
        """A loop that changes the length of its list tests that at each turn."""
        context = self.context
        spot = Spot.of(context, node.iter).part("iterated")
        if node.orelse or (spot.site, lists.CHANGED_IN_LOOP) not in context.facts.marks:
            return iteration_of(self, node.iter)
        if not is_list(items := self.thing(node.iter)):
            return over(spot, items)

        def item(at: Sequence[Value]) -> Thing:
            leave = functools.partial(context.jump, context.targets[-1], spot.span)
            is_past = sizes.at_most(arrays.length(lists.current(context, items)), at[0])
            context.fork(is_past, leave, lambda: None, spot.span)
            return arrays.item(items, at[0], spot.span)

        return Iteration((Range(ZERO, replace(constant(SIZE_LIMIT), affine=None)),), item)


def _runs_of(spot: Spot, thing: Thing) -> list[lists.Run]:
    if isinstance(thing, tuple):
        return list(map(lists.single, thing))
    if isinstance(thing, Array) and len(thing.axes) == 1:
        return [lists.run_of(spot, thing)]
    raise SpecError("a list is needed here", spot.span, "Make one with list().")


def _makes_lists(callee: object) -> bool:
    name = getattr(callee, "__module__", None), getattr(callee, "__name__", None)
    return callee is list or name == ("numba.typed.typedlist", "List")


def _unsupported(spot: Spot, node: ast.Call) -> SpecError:
    name = spot.context.span(node.func).text
    hint = "To sort by a key, sort tuples that start with it."
    message = f"these arguments of {name} are not supported"
    return SpecError(
        message, spot.span, hint if "sort" in name else "Call it as Python's manual does."
    )
