"""The text of C: expressions with no more parentheses than needed, literals, comments and lines."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from polyopt.base.scalars import Number, Scalar

WIDTH = 100
INDENT = "  "

PRIMARY, UNARY, CONDITIONAL = 12, 11, 0
_ORDER = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_LEVELS = {symbol: level for level, row in enumerate(_ORDER, 1) for symbol in row.split()}
_UPDATES = ("+", "-", "*", "/", "&", "|", "^")


@dataclass(frozen=True)
class Text:
    """An expression. If `is_int`, its C type is only `int`, though it stands for an int64."""

    text: str
    level: int = PRIMARY
    is_int: bool = False
    halves: tuple[Text, str, Text] | None = None

    def __str__(self) -> str:
        return self.text

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def call(function: str, *arguments: Text | str) -> Text:
    return Text(f"{function}({', '.join(map(str, arguments))})")


def unary(symbol: str, operand: Text) -> Text:
    text = f"({operand})" if operand.text.startswith(symbol) else operand.within(UNARY)
    return Text(symbol + text, UNARY, operand.is_int)


def cast(kind: str, operand: Text) -> Text:
    return Text(f"({kind}){operand.within(UNARY)}", UNARY)


def binary(left: Text, symbol: str, right: Text) -> Text:
    level = _LEVELS[symbol]

    def side(operand: Text, least: int) -> str:
        # Compilers warn where these precedences are relied on, and readers pause.
        if symbol == "||":
            is_clear = operand.level != _LEVELS["&&"]
        elif symbol in ("|", "^", "&", "<<", ">>"):
            is_clear = operand.level >= UNARY or operand.level == level
        elif level in (_LEVELS["=="], _LEVELS["<"]):
            is_clear = operand.level > _LEVELS["<"]
        else:
            is_clear = True
        if operand.text[0] == "!" and level > _LEVELS["&&"]:
            is_clear = False
        return operand.within(least if is_clear else PRIMARY)

    text = f"{side(left, level)} {symbol} {side(right, level + (symbol not in ('&&', '||')))}"
    return Text(text, level, halves=(left, symbol, right))


def conditional(test: Text, then: Text, otherwise: Text) -> Text:
    text = f"{test.within(1)} ? {then.within(1)} : {otherwise}"
    return Text(text, CONDITIONAL, then.is_int and otherwise.is_int)


def assignment(target: str, value: Text) -> str:
    match value.halves:
        case (left, symbol, right) if left.text == target and symbol in _UPDATES:
            return f"{target} {symbol}= {right};"
    return f"{target} = {value};"


def scalar_type(scalar: Scalar) -> str:
    names = {Scalar.BOOL: "_Bool", Scalar.F32: "float", Scalar.F64: "double"}
    return names.get(scalar, f"{scalar.value}_t")


def stored(scalar: Scalar) -> Scalar:
    """A byte in memory may hold any value, which a `_Bool` may not."""
    return Scalar.U8 if scalar is Scalar.BOOL else scalar


def integer(size: int, signed: bool) -> Scalar:
    return Scalar[f"{'I' if signed else 'U'}{8 * size}"]


def literal(value: Number, scalar: Scalar) -> Text:
    if scalar.is_float:
        text = _float_text(float(value), scalar)
    elif scalar.size >= 4 and value and value in (scalar.lowest, scalar.highest):
        return Text(f"{scalar.value.upper()}_{'MIN' if value < 0 else 'MAX'}")
    else:
        text = f"{int(value)}{ {Scalar.U32: 'u', Scalar.U64: 'ull'}.get(scalar, '') }"
    is_int = scalar is Scalar.I64 and abs(value) < 1 << 31
    return Text(text, UNARY if text[0] in "-(" else PRIMARY, is_int)


def _float_text(value: float, scalar: Scalar) -> str:
    if scalar is Scalar.F32:
        with np.errstate(over="ignore"):
            value = float(np.float32(value))
    if math.isfinite(value):
        return f"{np.float32(value)!s}f" if scalar is Scalar.F32 else repr(value)
    name = "NAN" if math.isnan(value) else "INFINITY"  # both are floats
    return "-" * (value < 0) + "(double)" * (scalar is Scalar.F64) + name


def plain(text: str) -> str:
    """Anyone's text as printable ASCII that can neither end a comment nor make a trigraph."""
    text = re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)


def string(text: str) -> str:
    return '"' + plain(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def comment(paragraphs: Iterable[str]) -> list[str]:
    """A block comment. A row of a table is indented, and is wrapped under its last column."""
    lines = []
    for paragraph in map(plain, paragraphs):
        columns = re.match(r"(  +\S.*?  +)?", paragraph)
        hang = " " * min(columns.end() if columns else 0, WIDTH // 2)
        wrapped = textwrap.wrap(
            paragraph, WIDTH - 4, subsequent_indent=hang, break_long_words=False
        )
        # A backslash at the end of a line would join it to the next.
        lines += [re.sub(r"\\$", r"\\.", line) for line in wrapped or [""]]
    if len(lines) == 1 and len(lines[0]) <= WIDTH - 6:
        return [f"/* {lines[0]} */"]
    return ["/*", *(f" * {line}".rstrip() for line in lines), " */"]


def indented(lines: Iterable[str]) -> list[str]:
    return [line if line[:1] in ("", "#") else INDENT + line for line in lines]


def wrapped(lines: Iterable[str]) -> list[str]:
    """Breaks each long line of code at the spaces that are least deep in brackets."""
    result: list[str] = []
    for line in lines:
        code = line.lstrip()
        margin = " " * (len(line) - len(code) + 4)
        is_code = not code.startswith(("#", "/*", "*")) and not re.search(r'["\\]', code)
        is_continued = bool(result) and result[-1].endswith("\\")  # the rest of a directive
        while is_code and not is_continued and len(line) > WIDTH and (at := _break_point(line)):
            result.append(line[:at])
            line = margin + line[at + 1 :]
        result.append(line)
    return result


def _break_point(line: str) -> int | None:
    start, depth, choices = len(line) - len(line.lstrip()), 0, []
    for at, character in enumerate(line):
        depth += (character in "([") - (character in ")]")
        if character == " " and at > start + 12:
            following = line[at + 1 :].partition(" ")[0]
            if line[at - 1] in ",;" or following in ("?", ":"):
                choices.append((at, depth, 0))
            elif following in _LEVELS:
                choices.append((at, depth, _LEVELS[following]))
    fitting = [each for each in choices if each[0] <= WIDTH]
    if not fitting:
        return choices[0][0] if choices else None
    return min(fitting, key=lambda each: (each[1], each[2], -each[0]))[0]
