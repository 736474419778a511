"""Finds the counter of a loop, and its constant step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from polyopt.base.scalars import Scalar
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.values import Value
from polyopt.nest.ir import COEFFICIENT_LIMIT, Const


@dataclass(frozen=True)
class Header:
    counter: c.Name
    step: int
    tests: tuple[c.Expression, ...]
    others: tuple[c.Expression, ...] = ()  # the other steps, which belong at the end of the body
    ending: tuple[c.Expression, ...] = ()  # those, and the counter's own if a later one reads it
    steps_first: bool = False  # as in `for (i = n; i-- > 0;)`


def header_of(expressions: Expressions, node: c.For) -> Header | None:
    """If only the step changes an integer that is tested, and the tests change nothing else."""
    header = _header(expressions, node) if node.tests_first else None
    if header is None or not all(map(c.is_pure, header.tests)):
        return None
    symbol = header.counter.symbol
    is_integer = symbol.type.scalar.is_integer and not (symbol.type.rank or symbol.type.is_const)
    return header if is_integer and symbol not in c.assigned(node.body, *header.others) else None


def is_counter(node: c.Expression, counter: c.Name) -> bool:
    return isinstance(node, c.Name) and node.symbol is counter.symbol


def _header(expressions: Expressions, node: c.For) -> Header | None:
    test = node.test
    if isinstance(test, c.Assignment):
        test = c.Binary("!=", test, c.Literal(0, Scalar.I32, span=node.span), span=test.span)
    match test:
        case c.Binary(">" | "!=", c.Assignment(c.Name() as name, "-", _, True)):
            return Header(name, -1, (replace(test, left=name),), node.steps, node.steps, True)
    tested = c.mentioned(node.test)
    for step in node.steps:
        if not (isinstance(step, c.Assignment) and isinstance(counter := step.target, c.Name)):
            continue
        if counter.symbol in tested and (amount := _step(expressions, counter, step)):
            others = tuple(each for each in node.steps if each is not step)
            is_read = counter.symbol in c.mentioned(*node.steps[node.steps.index(step) + 1 :])
            ending = node.steps if is_read else others
            return Header(counter, amount, (*_conjuncts(test),), others, ending)
    return None


def _step(expressions: Expressions, counter: c.Name, step: c.Assignment) -> int | None:
    sign, amount = step.operator, step.value
    if sign is None and isinstance(amount, c.Binary):
        if is_counter(amount.left, counter):
            sign, amount = amount.operator, amount.right
        elif is_counter(amount.right, counter) and amount.operator == "+":
            sign, amount = "+", amount.left
    if sign in ("+", "-") and c.is_pure(amount) and counter.symbol not in c.mentioned(amount):
        value = expressions.unevaluated(amount)
        if isinstance(value, Value) and isinstance(value.expr, Const) and not value.type.is_float:
            size = int(value.expr.value)
            if abs(size) <= COEFFICIENT_LIMIT:
                return size if sign == "+" else -size
    return None


def _conjuncts(test: c.Expression) -> Iterator[c.Expression]:
    if isinstance(test, c.Binary) and test.operator == "&&":
        yield from _conjuncts(test.left)
        yield from _conjuncts(test.right)
    else:
        yield test
