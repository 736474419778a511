"""Generators and comprehensions as plain loops, and the builtins that reduce them."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import sizes
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.cases import carrier
from polyopt.frontend.python.numbers.comparisons import extremum
from polyopt.frontend.python.numbers.values import NOTHING, TAG, Value, boolean, constant
from polyopt.frontend.python.state.paths import HIDDEN
from polyopt.frontend.python.state.repeats import names_in
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import ONE, ZERO, Array, Formula, Thing, operand
from polyopt.frontend.python.syntax.expressions import Expressions
from polyopt.frontend.python.syntax.iterations import callee, is_iterator, iteration_of
from polyopt.frontend.python.syntax.loops import Loops
from polyopt.frontend.python.syntax.ranges import Iteration
from polyopt.nest.ir import Assign, Const, Expr

Node = ast.GeneratorExp | ast.ListComp
Assigner = Callable[[ast.expr, Thing, Span], None]


class Generator:
    """As in Python, what its first loop runs over is evaluated at once."""

    def __init__(self, expressions: Expressions, assign: Assigner, node: Node) -> None:
        self.expressions, self.node, self._assign = expressions, node, assign
        self.context = expressions.context
        self.first = iteration_of(expressions, node.generators[0].iter)

    def run(
        self, element: Callable[[], None], names: Collection[str], first: Iteration | None = None
    ) -> None:
        """`element` is translated innermost, and binds the names."""
        names = {*names, *names_in(self.node, ast.Store)}
        self._loops(self.node.generators, first or self.first, element, names)
        for clause in self.node.generators:
            for name in names_in(clause.target, ast.Store):
                self.context.frame.bindings.pop(name, None)

    def _loops(
        self,
        clauses: Sequence[ast.comprehension],
        iteration: Iteration,
        element: Callable[[], None],
        names: Collection[str],
    ) -> None:
        (clause, *inner), context = clauses, self.context
        spot = Spot.of(context, clause.iter)

        def tested(tests: Sequence[ast.expr]) -> None:
            if tests:
                rest = functools.partial(context.deciding, lambda: tested(tests[1:]), spot.span)
                context.fork(self.expressions.condition(tests[0]), rest, lambda: None, spot.span)
            elif inner:
                self._loops(inner, iteration_of(self.expressions, inner[0].iter), element, names)
            else:
                element()

        def turn(item: Thing) -> None:
            self._assign(clause.target, item, context.span(clause.target))
            context.deciding(lambda: tested(clause.ifs), spot.span)

        Loops(spot, iteration, clause.target, names, turn).emit()


def reduced(expressions: Expressions, assign: Assigner, node: ast.Call) -> Thing | None:
    """The value of a call such as `sum(... for ...)`, or None if this is not one."""
    has_default = any(each.arg == "default" for each in node.keywords)
    if not (node.args and (has_default or _is_lazy(expressions, node.args[0]))):
        return None
    source = as_generator(node.args[0])
    function = callee(expressions, node)
    for known, reduce, keyword in _REDUCTIONS:
        if function is known:
            with expressions.context.visiting(node):
                reduction = _Reduction(Generator(expressions, assign, source), node, keyword)
                return reduce(reduction)
    return None


def _is_lazy(expressions: Expressions, node: ast.expr) -> bool:
    """Whether only a loop can take its items."""
    return isinstance(node, Node) or is_iterator(expressions, node)


@functools.lru_cache(maxsize=1024)
def as_generator(node: ast.expr) -> Node:
    if isinstance(node, Node):
        return node
    name = f"{HIDDEN}item{HIDDEN}{node.lineno}.{node.col_offset}"
    clause = ast.comprehension(ast.Name(name, ast.Store()), node, [], 0)
    made = ast.GeneratorExp(ast.Name(name, ast.Load()), [clause])
    return ast.fix_missing_locations(ast.copy_location(made, node))


class _Reduction:
    def __init__(self, generator: Generator, node: ast.Call, keyword: str | None) -> None:
        self.generator, self.context = generator, generator.context
        self.expressions, self.elt = generator.expressions, generator.node.elt
        self.spot = spot = Spot.of(self.context, node).part("reduced")
        self.title = self.context.span(node.func).text
        self.name = self.context.hidden(self.title.rpartition(".")[2], spot.site)
        extras = [*node.args[1:], *(each.value for each in node.keywords)]
        is_placed = len(node.args) == 1 or (self.title == "sum" and len(node.args) == 2)
        if len(extras) > 1 or not is_placed or any(k.arg != keyword for k in node.keywords):
            hint = "Write a `for` loop that keeps the best so far."
            raise SpecError(f"these arguments of {self.title} are not supported", spot.span, hint)
        self.extra: Thing | None = None
        for each in extras:
            generator.first = generator.first.held(spot)
            self.extra = self.context.hold(
                self.expressions.thing(each), "start", spot.site, spot.span
            )

    def bind(self, value: Value, *detail: object) -> None:
        site = self.context.site(self.elt, self.name, *map(str, detail))
        self.context.bind(self.name, value, site, self.spot.span)

    def read(self) -> Value:
        return operand(self.context.read(self.name, self.spot.span), self.spot.span)

    def run(self, element: Callable[[], None], first: Iteration | None = None) -> None:
        self.generator.run(element, [self.name], first)

    def result(self) -> Value:
        value = self.read()
        del self.context.frame.bindings[self.name]
        return value


def _total(op: Op, identity: Value, it: _Reduction) -> Thing:
    span = it.spot.span

    def element() -> None:
        if isinstance(thing := it.expressions.thing(it.elt), Array | Formula):
            hint = "Start from np.zeros or np.ones, and update that in a `for` loop."
            raise SpecError(f"{it.title} of a generator cannot combine arrays", span, hint)
        term = operand(thing, it.context.span(it.elt))
        it.bind(apply(op, (it.read(), term), span))

    it.bind(identity if it.extra is None else operand(it.extra, span), "start")
    it.run(element)
    return it.result()


def _search(wanted: bool, it: _Reduction) -> Thing:
    """`any` or `all`. They stop early, but a list has been made in full by then."""
    context, span = it.context, it.spot.span
    leave = context.target("loop")

    def found() -> None:
        it.bind(constant(wanted))
        context.jump(leave, span)

    def element() -> None:
        test = it.expressions.condition(it.elt)
        if isinstance(it.generator.node, ast.ListComp):
            it.bind(apply(Op.OR if wanted else Op.AND, (it.read(), boolean(test)), span))
        else:
            context.fork(test if wanted else build.negate(test), found, lambda: None, span)

    it.bind(constant(not wanted), "start")
    context.up_to(leave, lambda: it.run(element), span)
    return it.result()


def _best(op: Op, it: _Reduction) -> Thing:
    """`min` or `max`. Python starts from the first element, which matters for a NaN or a type."""
    context, spot, generator = it.context, it.spot, it.generator
    clause, *others = generator.node.generators
    is_plain = not others and not clause.ifs and len(generator.first.ranges) == 1
    is_plain &= generator.first.unrolled is None
    if is_plain:
        generator.first = generator.first.held(spot)
    seen = None if is_plain else context.webs.flag(spot.site, f"{it.title}.seen")
    worst = _worst(op, it)

    def update(value: Value) -> None:
        pick = functools.partial(extremum, op, span=spot.span)
        it.bind(wrapping.passed_on(pick, [it.read(), value]))

    def element(is_first: bool = False) -> None:
        value = it.expressions.number(it.elt)
        context.facts.assign((spot.site, "element"), value.cases)
        if is_first:
            it.bind(value, "first")
        elif seen is None or worst is not None:
            update(value)
        else:
            held = spot.hold(value, "element")
            has_one = build.cast(seen, Scalar.BOOL)
            context.fork(has_one, lambda: update(held), lambda: it.bind(held, "first"), spot.span)
        if seen is not None:
            context.emit(Assign(seen, Const(1, TAG), spot.span))

    def loops() -> Value:
        if worst is not None or seen is not None:
            it.bind(worst or NOTHING, "start", worst is None)
            it.run(element)
            return it.result()
        first, [own] = generator.first, generator.first.ranges
        head = Iteration(
            (replace(own, start=ZERO, stop=ONE, step=1),), lambda _: first.at([own.start]), 1
        )
        it.run(functools.partial(element, True), head)
        rest = replace(own, start=sizes.plus(own.start, constant(own.step)))
        it.run(element, replace(first, ranges=(rest,)))
        return it.result()

    if seen is None:
        return _unless_empty(it, generator.first.ranges[0].is_filled, loops)
    context.emit(Assign(seen, Const(0, TAG), spot.span))
    value = loops()
    return _unless_empty(it, build.cast(seen, Scalar.BOOL), lambda: value)


def _worst(op: Op, it: _Reduction) -> Value | None:
    """What the elements all replace or equal, if the last round found them integers of one type."""
    facts, site = it.context.facts, (it.spot.site, "element")
    facts.connect(frozenset([site]))  # so that news of their types brings another round
    match facts.cases_of(frozenset([site])):
        case (case,) if case.scalar.is_integer:
            bound = case.high if op is Op.MIN else case.low
            cases = (replace(case, low=bound, high=bound),)
            return Value(Const(bound, carrier(cases)), cases)
    return None


def _unless_empty(it: _Reduction, is_filled: Expr, value: Callable[[], Value]) -> Thing:
    spot, default = it.spot, it.extra
    if default is not None:
        return it.context.choose(is_filled, value, lambda: default, spot.site, spot.span)
    spot.require(sizes.expected(is_filled), ValueError, f"{it.title}() arg is an empty sequence")
    return value()


_REDUCTIONS: list[tuple[object, Callable[[_Reduction], Thing], str | None]] = [
    (sum, functools.partial(_total, Op.ADD, ZERO), "start"),
    (math.prod, functools.partial(_total, Op.MUL, ONE), "start"),
    (any, functools.partial(_search, True), None),
    (all, functools.partial(_search, False), None),
    (min, functools.partial(_best, Op.MIN), "default"),
    (max, functools.partial(_best, Op.MAX), "default"),
]
