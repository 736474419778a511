"""Evaluates the condition of an `#if`, whose every integer is an intmax_t or a uintmax_t."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from polyopt.base.errors import SpecError
from polyopt.frontend import limits
from polyopt.frontend.c import literals
from polyopt.frontend.c.tokens import Token

_BITS = 64
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_STRENGTHS = {sign: at for at, signs in enumerate(_LEVELS) for sign in signs.split()}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


class Integer(NamedTuple):
    value: int
    is_unsigned: bool = False


def _wrapped(value: int, is_unsigned: bool) -> Integer:
    lowest = 0 if is_unsigned else -(1 << _BITS - 1)
    return Integer((value - lowest) % (1 << _BITS) + lowest, is_unsigned)


def integer(text: str) -> Integer | None:
    if text.startswith("'"):
        codes = literals.characters(text)[-4:]
        whole = int.from_bytes(bytes(code % 256 for code in codes), signed=len(codes) in (1, 4))
        return Integer(whole)
    if not (found := literals.integer(text)):
        return None
    value, suffix = found
    return None if value >> _BITS else Integer(value, "u" in suffix or value >> _BITS - 1 > 0)


def holds(tokens: Sequence[Token], directive: Token, meaning: Callable[[Token], Integer]) -> bool:
    """The macros are expanded already. `meaning` is asked about each other name that counts."""
    evaluator = _Evaluator([*tokens, directive._replace(text="")][::-1], meaning)
    result = evaluator.sequence(is_live=True)
    evaluator.expect("")
    return result.value != 0


class _Evaluator:
    """An operand that is not live has a type, but its value does not matter and cannot fail."""

    def __init__(self, pending: list[Token], meaning: Callable[[Token], Integer]) -> None:
        self._pending, self._meaning = pending, meaning
        self._depth = 0

    def expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._malformed()

    def sequence(self, is_live: bool) -> Integer:
        result = self._choice(is_live)
        while self._accept(","):
            result = self._choice(is_live)
        return result

    def _accept(self, text: str) -> bool:
        return self._pending[-1].text == text and bool(self._pending.pop())

    def _malformed(self) -> SpecError:
        message = "this condition is not an integer constant expression"
        return SpecError(message, self._pending[-1].place.span)

    def _nested(self, read: Callable[[bool], Integer], is_live: bool) -> Integer:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise limits.too_deep(self._pending[-1].place.span)
        result = read(is_live)
        self._depth -= 1
        return result

    def _choice(self, is_live: bool) -> Integer:
        test = self._binary(0, is_live)
        if not self._accept("?"):
            return test
        then = self._nested(self.sequence, is_live and test.value != 0)
        self.expect(":")
        otherwise = self._nested(self._choice, is_live and test.value == 0)
        chosen = then if test.value else otherwise
        return _wrapped(chosen.value, then.is_unsigned or otherwise.is_unsigned)

    def _binary(self, weakest: int, is_live: bool) -> Integer:
        left = self._unary(is_live)
        while (strength := _STRENGTHS.get(self._pending[-1].text, -1)) >= weakest:
            sign = self._pending.pop()
            is_decided = sign.text == ("||" if left.value else "&&")
            right = self._binary(strength + 1, is_live and not is_decided)
            if sign.text in ("/", "%") and not right.value:
                if is_live:
                    raise SpecError("this condition divides by zero", sign.place.span)
                right = right._replace(value=1)
            left = Integer(int(left.value != 0)) if is_decided else _apply(sign.text, left, right)
        return left

    def _unary(self, is_live: bool) -> Integer:
        token = self._pending[-1]
        if self._accept("("):
            inner = self._nested(self.sequence, is_live)
            self.expect(")")
            return inner
        if token.text in ("+", "-", "~", "!"):
            self._pending.pop()
            value, is_unsigned = self._nested(self._unary, is_live)
            if token.text == "!":
                return Integer(int(not value))
            return _wrapped({"+": value, "-": -value, "~": ~value}[token.text], is_unsigned)
        if token.is_name:
            self._pending.pop()
            return self._meaning(token) if is_live else Integer(0)
        if (number := integer(token.text)) is None:
            raise self._malformed()
        self._pending.pop()
        return number


def _apply(sign: str, left: Integer, right: Integer) -> Integer:
    if sign in ("&&", "||"):
        return Integer(int(right.value != 0))
    if sign in ("<<", ">>"):
        # To gcc, a negative count shifts the other way.
        count = max(-_BITS, min(right.value if sign == "<<" else -right.value, _BITS))
        shifted = left.value << count if count > 0 else left.value >> -count
        return _wrapped(shifted, left.is_unsigned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    first, second = (_wrapped(each.value, is_unsigned).value for each in (left, right))
    if sign in _COMPARISONS:
        return Integer(int(_COMPARISONS[sign](first, second)))
    if sign in _ARITHMETIC:
        return _wrapped(_ARITHMETIC[sign](first, second), is_unsigned)
    quotient = abs(first) // abs(second) * (-1 if (first < 0) != (second < 0) else 1)
    return _wrapped(quotient if sign == "/" else first - quotient * second, is_unsigned)
