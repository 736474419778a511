"""`raise` and `assert`: the exception's class, and a message that may report integers."""

from __future__ import annotations

import ast
import inspect
import sys

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.python.data import texts
from polyopt.frontend.python.numbers.values import Value
from polyopt.frontend.python.numbers.wrapping import used
from polyopt.frontend.python.state.things import Static, Thing
from polyopt.frontend.python.syntax.expressions import Expressions
from polyopt.nest.ir import Const, Expr, Raise

_HINT = 'Write it as `raise ValueError("...")`.'


def emit_raise(expressions: Expressions, node: ast.Raise, span: Span) -> None:
    has_cause = node.cause is not None and not isinstance(node.cause, ast.Constant)
    if node.exc is None or has_cause or (isinstance(node.exc, ast.Call) and node.exc.keywords):
        raise SpecError("this form of `raise` is not supported", span, _HINT)
    named, parts = (
        (node.exc.func, node.exc.args) if isinstance(node.exc, ast.Call) else (node.exc, [])
    )
    match expressions.thing(named):
        case Static(type() as error) if issubclass(error, Exception) and _takes_a_message(error):
            _require_a_lasting_name(error, expressions.context.span(named))
            emit_fault(expressions, error, parts, span)
        case _:
            message = "only an exception class that takes one message can be raised"
            raise SpecError(message, expressions.context.span(named), _HINT)


def emit_fault(
    expressions: Expressions, error: type[Exception], parts: list[ast.expr], span: Span
) -> None:
    message = _Message(expressions)
    text = ", ".join(map(message.of, parts)) or error.__name__
    expressions.context.block.append(Raise(Fault(error, text, span), tuple(message.values)))


def _require_a_lasting_name(error: type[Exception], span: Span) -> None:
    """Cached code finds the class by its module and name."""
    found: object = sys.modules.get(error.__module__)
    for name in error.__qualname__.split("."):
        found = getattr(found, name, None)
    if found is not error:
        message = f"{error.__name__} cannot be raised, as it cannot be imported"
        raise SpecError(message, span, "Define it at the top level of a module.")


def _takes_a_message(error: type[Exception]) -> bool:
    if not inspect.isfunction(error.__init__):
        return not issubclass(error, UnicodeError | BaseExceptionGroup) or error is UnicodeError
    try:
        inspect.signature(error).bind("")
    except TypeError:
        return False
    return True


class _Message:
    """A part that cannot be reported, such as a computed float, is shown as its source."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self.values: list[Expr] = []

    def of(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value):
                return _escaped(str(value))
            case ast.JoinedStr(parts):
                return "".join(map(self.of, parts))
            case ast.BinOp(left, ast.Add(), right) if _is_text(left) or _is_text(right):
                return self.of(left) + self.of(right)
            case ast.Call(ast.Name("str" | "repr"), [inner], []) | ast.FormattedValue(inner):
                return self.of(inner)
        return self._evaluated(node) or _escaped(f"{{{ast.unparse(node)}}}")

    def _evaluated(self, node: ast.expr) -> str | None:
        context, count = self._expressions.context, len(self.values)
        start = len(context.block)
        try:
            text = self._shown(self._expressions.thing(node))
        except SpecError:
            text = None
        if text is None:
            del self.values[count:], context.block[start:]
        return text

    def _shown(self, thing: Thing) -> str | None:
        if (text := texts.spelling(thing)) is not None:
            return _escaped(text)
        match thing:
            case Static(value) if isinstance(value, bytes | None) or hasattr(value, "kind"):
                return _escaped(str(value))
            case tuple():
                items = [each for each in map(self._shown, thing) if each is not None]
                text = f"({', '.join(items)}{',' * (len(items) == 1)})"
                return text if len(items) == len(thing) else None
            case Value(Const(value), (case,)) if not case.scalar.is_integer:
                return str(case.scalar.number(value))
            case Value(cases=cases) if len(self.values) < limits.REPORTED and all(
                case.scalar.is_integer and not case.is_letter and case.fits(Scalar.I64)
                for case in cases
            ):
                self.values.append(build.cast(used(thing).expr, Scalar.I64))
                return "{}"
        return None


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_text(node.left) or _is_text(node.right)
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
