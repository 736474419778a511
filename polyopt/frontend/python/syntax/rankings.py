"""`min` and `max` of tuples or by a `key`, as in `min((cost[k], k) for k in range(n))`."""

from __future__ import annotations

import ast
import copy
import functools
from dataclasses import replace

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.capturing import scopes
from polyopt.frontend.python.numbers.comparisons import compare
from polyopt.frontend.python.numbers.values import TAG, truth
from polyopt.frontend.python.state.paths import HIDDEN
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import NONE, Thing, number
from polyopt.frontend.python.syntax.expressions import Expressions
from polyopt.frontend.python.syntax.generators import Assigner, Generator, as_generator
from polyopt.frontend.python.syntax.iterations import callee
from polyopt.nest.ir import Assign, Const, Expr


def ranked(expressions: Expressions, assign: Assigner, node: ast.Call) -> Thing | None:
    """The value of such a call, or None if this is not one."""
    keywords = {each.arg: each.value for each in node.keywords}
    if len(node.args) != 1 or not keywords.keys() <= {"key", "default"}:
        return None
    if not ("key" in keywords or isinstance(getattr(node.args[0], "elt", None), ast.Tuple)):
        return None
    if (function := callee(expressions, node)) is not min and function is not max:
        return None
    context, spot = expressions.context, Spot.of(expressions.context, node).part("ranked")
    source = as_generator(node.args[0])
    generator, span = Generator(expressions, assign, source), spot.span
    generator.first, default = generator.first.held(spot), keywords.get("default")
    fallback = None
    if default:
        fallback = context.hold(expressions.thing(default), "default", spot.site, span)
    best, seen = context.hidden("best", spot.site), context.webs.flag(spot.site, "best.seen")
    argument, key = _applied(keywords.get("key"), node)

    def offer(pair: tuple[Thing, Thing]) -> None:
        def take() -> None:
            context.bind(best, pair, (spot.site, "taken"), span)

        if not isinstance(old := context.read(best, span), tuple):
            return take()
        is_better = _beats(Op.LT if function is min else Op.GT, pair[0], old[0], span)
        return context.fork(is_better, take, lambda: None, span)

    def element() -> None:
        context.bind(argument.id, expressions.thing(source.elt), (spot.site, "item"), span)
        rank = context.hold(expressions.thing(key), "key", (spot.site, "key"), span)
        pair = rank, context.read(argument.id, span)
        context.split([best], functools.partial(offer, pair), span)
        context.emit(Assign(seen, Const(1, TAG), span))

    context.bind(best, NONE, (spot.site, "start"), span)
    context.emit(Assign(seen, Const(0, TAG), span))
    generator.run(element, [best, argument.id])
    context.frame.bindings.pop(argument.id, None)
    binding = context.frame.bindings.pop(best)
    pairs = {form: each for form, each in binding.options.items() if each.thing is not NONE}

    def winner() -> Thing:
        found = context.outcome(best, replace(binding, options=pairs), span)
        return found[1] if isinstance(found, tuple) else found

    is_filled = build.cast(seen, Scalar.BOOL)
    if fallback is not None:
        return context.choose(is_filled, winner, lambda: fallback, spot.site, span)
    spot.require(is_filled, ValueError, "the argument is an empty sequence")
    return winner()


def _beats(op: Op, new: Thing, old: Thing, span: Span) -> Expr:
    """Tuples are ordered by their first items that differ."""
    if not (isinstance(new, tuple) and isinstance(old, tuple)):
        return truth(compare(op, number(new, span), number(old, span), span))
    if len(new) != len(old):
        raise SpecError("these tuples differ in length", span, "Give them all the same items.")
    found: Expr = build.FALSE
    for first, second in zip(new[::-1], old[::-1], strict=True):
        is_tie = truth(compare(Op.EQ, number(first, span), number(second, span), span))
        found = build.select(is_tie, found, _beats(op, first, second, span))
    return found


@functools.lru_cache(maxsize=1024)
def _applied(key: ast.expr | None, call: ast.Call) -> tuple[ast.Name, ast.expr]:
    """A hidden name for an element, and the key in terms of it."""
    place = f"{call.lineno}.{call.col_offset}"
    name = f"{HIDDEN}item{HIDDEN}key.{place}"
    argument = ast.copy_location(ast.Name(name, ast.Load()), call)
    match key:
        case None | ast.Constant(None):
            return argument, argument
        case ast.Lambda(ast.arguments(args=[parameter], defaults=[]), body):
            body = copy.deepcopy(body)
            own = {n: f"{HIDDEN}{n}{HIDDEN}{place}" for n in scopes.local_names([body], ())}
            own[parameter.arg] = name
            for each in set(parts := list(ast.walk(body))) - scopes.inner_names(parts):
                if isinstance(each, ast.Name):
                    each.id = own.get(each.id, each.id)
            return argument, body
    return argument, ast.copy_location(ast.Call(key, [argument], []), key)
