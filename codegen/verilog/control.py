"""Affine expressions and conditions in Verilog, on signed integers.

They have 32 bits, so it assumes that they have passed `Instances.are_small` or are constants.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.nest.affine import Affine, Atom, Choice, Condition, Extremum, Junction, Quotient


@dataclass(frozen=True)
class Control:
    """`names` has the wire or parameter for each variable. Sizes are constants."""

    names: Mapping[str, str]
    sizes: Mapping[str, int]

    def value(self, value: Affine) -> str:
        return self._sum(value.substitute(self.sizes))

    def holds(self, condition: Condition) -> str:
        return self._test(condition.substitute(self.sizes))

    def _sum(self, value: Affine) -> str:
        terms = sorted(value.terms, key=lambda term: term[1] < 0)
        parts = [(c, f"{abs(c)} * " * (abs(c) != 1) + self._atom(atom)) for atom, c in terms]
        if value.constant or not parts:
            at = len(parts) if parts and parts[0][0] > 0 else 0
            parts.insert(at, (value.constant, str(abs(value.constant))))
        text = " ".join(f"{'-' if factor < 0 else '+'} {part}" for factor, part in parts)
        return text.removeprefix("+ ") if text[0] == "+" else f"-{text[2:]}"

    def _atom(self, atom: Atom) -> str:
        match atom:
            case str():
                return self.names[atom]
            case Quotient(dividend, divisor):
                top = self._sum(dividend) if dividend.name else f"({self._sum(dividend)})"
                if divisor.bit_count() == 1:
                    return f"({top} >>> {divisor.bit_length() - 1})"
                return f"(({top} < 0 ? {top} - {divisor - 1} : {top}) / {divisor})"
            case Extremum(kind, operands):
                sign = "<" if kind == "min" else ">"
                texts = map(self._sum, operands)
                return functools.reduce(lambda a, b: f"({a} {sign} {b} ? {a} : {b})", texts)
            case Choice(condition, then, otherwise):
                return f"({self._test(condition)} ? {self._sum(then)} : {self._sum(otherwise)})"

    def _test(self, condition: Condition) -> str:
        if isinstance(condition, Junction):
            parts = (
                f"({self._test(each)})" if isinstance(each, Junction) else self._test(each)
                for each in condition.parts
            )
            is_and = condition.kind == "and"
            return (" && " if is_and else " || ").join(parts) or f"1'b{int(is_and)}"
        left = Affine(tuple(term for term in condition.value.terms if term[1] > 0))
        right = left - condition.value
        if not left.terms and not condition.is_equality:
            return f"{self._sum(right - right.constant)} <= {-right.constant}"
        return f"{self._sum(left)} {'==' if condition.is_equality else '>='} {self._sum(right)}"
