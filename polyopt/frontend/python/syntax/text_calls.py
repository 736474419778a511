"""The subscripts, comparisons and methods of whole strings."""

from __future__ import annotations

import ast
import inspect
from dataclasses import dataclass, replace

from polyopt.base.errors import Span, SpecError
from polyopt.frontend import build
from polyopt.frontend.python.data import texts
from polyopt.frontend.python.numbers.values import boolean, truth
from polyopt.frontend.python.routines import text
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Static, Thing, describe, number, unsuitable
from polyopt.frontend.python.syntax.list_calls import ListCalls

_METHODS = ("count", "endswith", "find", "index", "startswith")
# The routine, whether it takes the right side first, and whether it gives the opposite.
_RELATIONS = {
    ast.Eq: (text.equal, False, False),
    ast.NotEq: (text.equal, False, True),
    ast.In: (text.contains, True, False),
    ast.NotIn: (text.contains, True, True),
    ast.Lt: (text.less, False, False),
    ast.GtE: (text.less, False, True),
    ast.Gt: (text.less, True, False),
    ast.LtE: (text.less, True, True),
}


@dataclass(frozen=True, eq=False)
class _Method:
    name: str
    owner: Thing


class TextCalls(ListCalls):
    def _attribute(self, owner: Thing, name: str, span: Span) -> Thing:
        if not texts.is_text(owner):
            return super()._attribute(owner, name, span)
        if name not in _METHODS:
            hint = f'A string has {", ".join(_METHODS)}. Test a character as in "0" <= c <= "9".'
            raise SpecError(f"the attribute {name} of a string is not supported", span, hint)
        return Static(_Method(name, owner), "a method")

    def _called(self, node: ast.Call, function: Static, name: str) -> Thing:
        if not isinstance(method := function.value, _Method):
            return super()._called(node, function, name)
        routine, given = getattr(text, method.name), self.things(node.args)
        _, *wanted = inspect.signature(routine).parameters
        if node.keywords or not 0 < len(given) <= len(wanted) or not texts.is_text(given[0]):
            hint = f"It takes {' and '.join(['a string', *wanted[1:]])}."
            message = f"these arguments of {method.name} are not supported"
            raise SpecError(message, self.context.span(node), hint)
        return self.caller(node).run_plainly(routine, method.owner, *given)

    def _related(
        self, at: ast.expr, operator: ast.cmpop, left: Thing, right: Thing, node: ast.expr
    ) -> Thing:
        context, span = self.context, self.context.span(node)
        if known := texts.relation(operator, left, right, context.words, span):
            return known
        if type(operator) not in _RELATIONS or not texts.is_text(right):
            return super()._related(at, operator, left, right, node)
        if not texts.is_text(left):
            message = f"{describe(left)} cannot be compared with {describe(right)}"
            raise unsuitable(left, message, span, "For the code of a character, use ord.")
        routine, is_flipped, is_opposite = _RELATIONS[type(operator)]
        caller = replace(self.caller(node), spot=Spot(context, context.site(at, "texts"), span))
        found = caller.run_plainly(routine, *((right, left) if is_flipped else (left, right)))
        test = truth(number(found, span))
        return boolean(build.negate(test) if is_opposite else test)
