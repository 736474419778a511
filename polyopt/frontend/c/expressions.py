"""Translates expressions. Their side effects become statements ahead of the one they are in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.c import arithmetic, library
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import Context, View
from polyopt.frontend.c.rows import Use
from polyopt.frontend.c.values import (
    Value,
    common,
    constant,
    convert,
    formed,
    integer,
    settled,
    truth,
)
from polyopt.nest.affine import FALSE, Affine
from polyopt.nest.ir import Access, Const, Expr, Index, Variable

_FIXED_POINTERS = (
    "Subscript the array instead, or give the pointer its value where it is declared. "
    "To swap two buffers, give one array a first axis of 2 and subscript it with t % 2."
)


class Expressions:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.facts = context.facts

    def inline(self, function: c.Function, call: c.Call) -> Value | None:
        raise NotImplementedError

    def run(self, statements: Sequence[c.Statement]) -> Value | None:
        raise NotImplementedError

    def number(self, node: c.Expression) -> Value:
        thing = self._thing(node)
        if thing is None:
            raise SpecError("this has no value", node.span, "Return one on every path.")
        if isinstance(thing, View):
            hint = f"Give it {thing.rank} more subscript{'s' * (thing.rank > 1)}."
            raise SpecError("this is an array, where a number is needed", node.span, hint)
        return thing

    def typed(self, node: c.Expression, scalar: Scalar) -> Value:
        return convert(self.number(node), scalar, self.facts)

    def condition(self, node: c.Expression) -> Expr:
        return truth(self.number(node), self.facts)

    def pointer(self, node: c.Expression) -> View:
        thing = self._thing(node)
        if not isinstance(thing, View):
            hint = "Give an array as many subscripts as its declaration has."
            raise SpecError("this is a number, where an array is needed", node.span, hint)
        return thing

    def effect(self, node: c.Expression) -> None:
        """An expression whose value is not used."""
        if isinstance(node, c.Assignment):
            self._assignment(node, is_used=False)
        else:
            self._thing(node)

    def extent(self, node: c.Expression | None) -> Value | None:
        """An array's extent, if it depends on sizes alone."""
        value = node and self.subscript_value(self.number(node), node.span)
        if value and value.form and value.form.names().isdisjoint(self.context.loops):
            self.context.sizes |= value.form.names()
            return value
        return None

    def affine_extents(self, kind: c.Type) -> tuple[Affine | None, ...]:
        return tuple(
            value.affine if (value := self.extent(each)) else None for each in kind.extents
        )

    def subscript_value(self, value: Value, span: Span) -> Value:
        """A subscript that wraps in 32 bits or more is out of range, just as its form is."""
        if value.type.is_float:
            raise SpecError("this must be an integer", span, "Cast it: (int)x.")
        if value.type.size < 4:
            return convert(value, Scalar.I64, self.facts)
        form = value.form
        if form and value.wraps and (least := form.modulo(1 << 8 * value.type.size)) != form:
            # But `i + (unsigned)-1` is meant to wrap, and is `i - 1` wherever that is in range.
            form = settled(Value(value.expr, least, wraps=True), self.facts).form
        return formed(build.cast(value.expr, Scalar.I64), form, wraps=False)

    def access(self, element: View, span: Span) -> Access:
        subscripts = element.subscripts
        exprs = tuple(Index(each.affine) if each.affine else each.expr for each in subscripts)
        access = Access(element.variable, exprs, span)
        self.context.sizes.update(*(each.form.names() for each in subscripts if each.form))
        if len(subscripts) == 1:
            self.context.uses.append(Use(access, subscripts[0].form, self.facts.reach))
        return access

    def _thing(self, node: c.Expression) -> Value | View | None:
        with self.context.meter.visiting(node.span):
            return self._evaluate(node)

    def _evaluate(self, node: c.Expression) -> Value | View | None:
        context, facts, span = self.context, self.facts, node.span
        match node:
            case c.Literal(value, scalar):
                return constant(value, scalar)
            case c.Name(symbol):
                slot = self._slot(symbol, span)
                return context.read(slot, span) if isinstance(slot, Variable) else slot
            case c.Subscript():
                view = self._element(node)
                return view if view.rank else Value(self.access(view, span))
            case c.Unary("&", c.Subscript() as operand):
                view = self._element(operand)
                return replace(view, subscripts=view.subscripts[:-1], offset=view.subscripts[-1])
            case c.Unary("&"):
                hint = "Return the value from the function, or keep it in an array."
                raise SpecError("only an element's address can be taken", span, hint)
            case c.Unary("sizeof", operand):
                return self._size_of(operand)
            case c.Unary(sign, operand):
                return arithmetic.unary(sign, self.number(operand), facts, span)
            case c.Binary(",", first, second):
                self.effect(first)
                return self._thing(second)
            case c.Binary("&&" | "||" as sign, left, right):
                decided = constant(sign == "||", Scalar.BOOL)
                sides = (lambda: Value(self.condition(right)), lambda: decided)
                then, otherwise = sides if sign == "&&" else sides[::-1]
                return context.choose(self.condition(left), then, otherwise, span)
            case c.Binary("+" | "-" as sign, left, right):
                if isinstance(start := self._thing(left), View):
                    step = self.subscript_value(self.number(right), right.span)
                    offset = start.offset or constant(0, Scalar.I64)
                    return replace(start, offset=arithmetic.binary(sign, offset, step, facts, span))
                augend = start or self.number(left)
                return arithmetic.binary(sign, augend, self.number(right), facts, span)
            case c.Binary(sign, left, right):
                return arithmetic.binary(sign, self.number(left), self.number(right), facts, span)
            case c.Block(body, last):
                self.run([body])
                result = self.number(last)
                return result if c.is_pure(node) else context.hold(result, "value", span)
            case c.Conditional():
                return self._conditional(node)
            case c.Conversion(scalar, operand):
                return self.typed(operand, scalar)
            case c.Assignment():
                return self._assignment(node, is_used=True)
            case c.Call(c.Function() as function):
                return self.inline(function, node)
            case c.Call(name, arguments):
                if name not in library.NAMES:
                    raise SpecError("this is not a constant", span)
                caller = library.overloaded if node.is_overloaded else library.call
                return caller(str(name), [*map(self.number, arguments)], facts, span)

    def _slot(self, symbol: c.Symbol, span: Span) -> Variable | View:
        if symbol not in self.context.slots:
            # Only the evaluation of constants comes here.
            initial = symbol.initial
            if not symbol.type.is_const or initial is None or not isinstance(initial, c.Expression):
                raise SpecError("this is not a constant", span)
            variable = self.context.scalar(symbol.name, symbol.type.scalar)
            self.context.known[variable] = self.typed(initial, variable.type)
            return variable
        return self.context.slots[symbol]

    def _element(self, node: c.Subscript) -> View:
        view = self.pointer(node.array)
        index = self.subscript_value(self.number(node.index), node.index.span)
        if view.offset:
            index = arithmetic.binary("+", view.offset, index, self.facts, node.span)
        return View(view.variable, view.extents, (*view.subscripts, index))

    def _conditional(self, node: c.Conditional) -> Value | None:
        test = self.condition(node.test)
        if isinstance(test, Const):
            # The side that is not taken still has a say in the type.
            taken, other = (node.then, node.otherwise)[:: 1 if test.value else -1]
            unused = self.unevaluated(other)
            value = self.number(taken)
            scalar = common(value.type, unused.type) if isinstance(unused, Value) else value.type
            return convert(value, scalar, self.facts)
        then, otherwise = (lambda: self.number(node.then)), (lambda: self.number(node.otherwise))
        return self.context.choose(test, then, otherwise, node.span)

    def unevaluated(self, node: c.Expression) -> Value | View | None:
        context = self.context
        known, context.known = context.known, dict(context.known)
        with self.facts.assuming(FALSE):
            _, thing = context.collect(lambda: self._thing(node))
        context.known = known
        return thing

    def _size_of(self, node: c.Expression) -> Value:
        thing = self.unevaluated(node)
        if isinstance(thing, Value) and (
            thing.type is not Scalar.BOOL or isinstance(node, c.Name | c.Subscript)
        ):
            return constant(thing.type.size, Scalar.U64)
        root = node.array if isinstance(node, c.Subscript) else node
        if isinstance(thing, View) and isinstance(root, c.Name):
            kind, extents = root.symbol.type, thing.extents[-thing.rank :]
            if not kind.is_jagged and not (kind.is_pointer and root is node) and all(extents):
                size = constant(kind.scalar.size, Scalar.U64)
                for each in filter(None, extents):
                    count = integer(each, Scalar.U64)
                    size = arithmetic.binary("*", size, count, self.facts, node.span)
                return settled(size, self.facts)
        raise SpecError("the size of this is not known", node.span, "Pass the length as a number.")

    def _assignment(self, node: c.Assignment, is_used: bool) -> Value | None:
        context, span = self.context, node.span
        place = self._place(node.target)
        value = self.number(node.value)
        if isinstance(place, View):
            target = self.access(place, node.target.span)
            variable, old = place.variable, Value(target)
        else:
            variable, old = place, context.read(place, node.target.span)
        if is_used and node.gives_old:
            old = context.hold(old, "old", span)
        if node.operator:
            value = arithmetic.binary(node.operator, old, value, self.facts, span)
        value = convert(value, variable.type, self.facts)
        if is_used and not node.gives_old:
            value = context.hold(value, "value", span)
        if isinstance(place, View):
            context.emit(target, value.expr, span)
        else:
            context.write(place, value, span)
        return old if node.gives_old else value

    def _place(self, node: c.Expression) -> Variable | View:
        root = node
        while isinstance(root, c.Subscript):
            root = root.array
        if not isinstance(node, c.Name | c.Subscript):
            raise SpecError("this cannot be assigned", node.span, "Assign to a name or an element.")
        place = (
            self._slot(node.symbol, node.span) if isinstance(node, c.Name) else self._element(node)
        )
        if isinstance(place, View) and place.rank:
            raise SpecError("a pointer cannot be changed", node.span, _FIXED_POINTERS)
        is_table = isinstance(place, View) and place.variable in (self.context.tables or ())
        if is_table or (isinstance(root, c.Name) and root.symbol.type.is_const):
            raise SpecError("this is const", node.span, "Remove `const` from its declaration.")
        return place
