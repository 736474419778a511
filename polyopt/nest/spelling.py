"""Spells the expressions of a nest in Python, with only the brackets and casts that matter."""

from __future__ import annotations

import builtins
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.errors import AssumptionError, Fault, PolyoptError
from polyopt.base.operators import EXPONENT_LIMITS, PREDICATES, Op
from polyopt.base.scalars import Number, Scalar
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Access, Apply, Cast, Checked, Const, Expr, Holds, Index, Select, type_of

# The functions that printed code may need, and carries with it.
SUPPORT = {
    "as_array": """def as_array(data):
    return np.asarray(data if isinstance(data, list | tuple) else memoryview(data))""",
    "checked": """def checked(value, low, high, error):
    if not low <= value <= high:
        raise error(f"{value} is not between {low} and {high}")
    return value""",
    "exact": '''def exact(value):
    """The result of Python's operator, unless a machine type cannot hold it."""
    if isinstance(value, complex) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise NotImplementedError("the result does not fit in 64 bits")
    return value''',
    "position": """def position(index, length):
    if not -length <= index < length:
        raise IndexError(f"subscript {index} is out of range for a length of {length}")
    return int(index + length if index < 0 else index)""",
    "power": '''def power(base, exponent):
    """Python's power of ints, unless it is not an int64."""
    if exponent < 0 or (abs(base) > 1 and exponent > 64):
        return exact(2**64 if base else base**exponent)
    return exact(base**exponent)''',
    "saturate": """def saturate(value, dtype):
    limits = np.iinfo(dtype)
    return dtype(0 if value != value else int(min(max(float(value), limits.min), limits.max)))""",
    "overflows": """def overflows(value, dtype):
    return not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max""",
}

_BUILTINS = ("abs", "bool", "complex", "float", "int", "isinstance", "list", "max", "memoryview")
RESERVED = frozenset({*SUPPORT, *_BUILTINS, "min", "range", "tuple", "math", "np"}) | {
    name for name in vars(builtins) if name[0].isupper()
}

# Python's precedences, loosest first.
_IF, _OR, _AND, _NOT, _COMPARE, _BIT_OR, _XOR, _BIT_AND = range(8)
_SHIFT, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(8, 14)

_INFIX = {
    **dict.fromkeys((Op.LT, Op.LE, Op.GT, Op.GE, Op.EQ, Op.NE), _COMPARE),
    Op.OR: _BIT_OR,
    Op.XOR: _XOR,
    Op.AND: _BIT_AND,
    Op.SHL: _SHIFT,
    Op.SHR: _SHIFT,
    **dict.fromkeys((Op.ADD, Op.SUB), _SUM),
    **dict.fromkeys((Op.MUL, Op.DIV, Op.FLOORDIV, Op.MOD), _PRODUCT),
    Op.POW: _POWER,
}
_OVERFLOWS = {Op.ADD_OVERFLOWS: Op.ADD, Op.SUB_OVERFLOWS: Op.SUB, Op.MUL_OVERFLOWS: Op.MUL}


@dataclass(frozen=True)
class Code:
    text: str
    precedence: int = _ATOM
    loose: bool = False  # it may be a Python number, which neither wraps nor has a width
    plain: bool = False  # it surely is one

    def at(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def expression_text(expr: Expr) -> str:
    """The expression with its variables under their own names."""
    return Speller(lambda name: name).text(expr)


def type_text(scalar: Scalar) -> str:
    return f"np.{scalar.value}"


def error_text(fault: Fault) -> str:
    """The nearest of Python's own exceptions."""
    if issubclass(fault.error, PolyoptError | AssumptionError):
        return "AssertionError" if fault.error is AssumptionError else "NotImplementedError"
    return next(each.__name__ for each in fault.error.__mro__ if each.__module__ == "builtins")


class Speller:
    def __init__(self, identifier: Callable[[str], str]) -> None:
        self.identifier = identifier
        self.used: set[str] = set()
        self.counters: set[str] = set()  # scalars that `range` assigns, and so are Python ints

    def support(self, name: str) -> str:
        self.used |= {name, "exact"} if name == "power" else {name}
        return name

    def text(self, expr: Expr) -> str:
        return self._code(expr).text

    def typed(self, expr: Expr) -> Code:
        """The expression as a NumPy scalar."""
        return _typed(self._code(expr), type_of(expr))

    def index(self, expr: Expr) -> str:
        """An integer whose width does not matter."""
        if isinstance(expr, Cast) and type_of(expr.value).is_integer:
            expr = expr.value
        return self.text(expr)

    def affine(self, value: Affine | Condition) -> str:
        return str(value.substitute({name: self._size(name) for name in sorted(value.names())}))

    def _size(self, name: str) -> str:
        if extent := re.fullmatch(r"(.+)(\.shape\[\d+\])", name):
            return self.identifier(extent[1]) + extent[2]
        return self.identifier(name)

    def _code(self, expr: Expr) -> Code:
        match expr:
            case Const(value, scalar):
                text = _literal(scalar.number(value))
                return Code(text, _UNARY if text[0] == "-" else _ATOM, True, True)
            case Index(value) | Holds(value):
                text = self.affine(value)
                return Code(text, _precedence(text), True, True)
            case Access(variable, subscripts):
                name = self.identifier(variable.name)
                if subscripts:
                    return Code(f"{name}[{', '.join(map(self.index, subscripts))}]")
                return Code(name, _ATOM, *[variable.name in self.counters] * 2)
            case Apply(Op.POSITION, (index, length), None):
                place = self._code(index)
                text = f"{place.at(_SUM)} + {self._code(length).at(_PRODUCT)}"
                text += f" if {place.at(_SUM)} < 0 else {place.at(_OR)}"
                return Code(text, _IF, True)
            case Apply(Op.POSITION, operands):
                arguments = ", ".join(map(self.index, operands))
                return Code(f"{self.support('position')}({arguments})", _ATOM, True, True)
            case Apply(op, operands, None):
                return self._apply(op, operands)
            case Apply(op, operands):
                return self._strictly(op, operands)
            case Cast(value, scalar):
                return self._cast(value, scalar)
            case Select(condition, then, otherwise):
                return _select(self._code(condition), self._code(then), self._code(otherwise))
            case Checked(value, low, high, fault):
                code = self._code(value)
                arguments = f"{code.text}, {_literal(low)}, {_literal(high)}, {error_text(fault)}"
                return replace(
                    code, text=f"{self.support('checked')}({arguments})", precedence=_ATOM
                )

    def _cast(self, value: Expr, scalar: Scalar) -> Code:
        code, source = self._code(value), type_of(value)
        if source.is_float and scalar.is_integer:
            return Code(f"{self.support('saturate')}({code.text}, {type_text(scalar)})")
        low, high = (
            (value.low, value.high)
            if isinstance(value, Checked)
            else (source.lowest, source.highest)
        )
        if scalar is not Scalar.BOOL and not scalar.lowest <= low <= high <= scalar.highest:
            code = _typed(code, source)  # NumPy wraps its own integers, and refuses Python's
        return Code(f"{type_text(scalar)}({code.text})")

    def _apply(self, op: Op, operands: tuple[Expr, ...]) -> Code:
        scalar = type_of(operands[0])
        codes = [self._code(each) for each in operands]
        loose, plain = any(c.loose for c in codes), all(c.plain for c in codes)
        if op in (Op.MIN, Op.MAX):
            return Code(f"{op.value}({codes[0].text}, {codes[1].text})", _ATOM, loose, plain)
        if op is Op.NOT and scalar is Scalar.BOOL:
            return Code(f"not {codes[0].at(_NOT)}", _NOT, True, True)
        if op in _OVERFLOWS:
            exactly = _infix(_OVERFLOWS[op], *(_plain(code, scalar) for code in codes))
            text = f"{self.support('overflows')}({exactly.text}, {type_text(scalar)})"
            return Code(text, _ATOM, True, True)
        if op in PREDICATES:
            return replace(_infix(op, *codes), loose=all(c.loose for c in codes), plain=plain)
        if all(code.loose for code in codes):
            codes[0] = _typed(codes[0], scalar)
        first, last = codes[0], codes[-1]
        match op:
            case Op.POW if scalar.is_signed and not (last.text.isdigit()):
                exponent = Code(f"max({last.text}, 0)")
                power = _infix(op, _typed(first, scalar), exponent)
                return Code(f"{power.text} * ({last.at(_COMPARE + 1)} >= 0)", _PRODUCT)
            case Op.NEG | Op.NOT:
                return Code(f"{'-' if op is Op.NEG else '~'}{first.at(_UNARY)}", _UNARY)
            case Op.ABS:
                return Code(f"abs({first.text})")
            case Op.TRUNCDIV:
                remainder = Code(f"np.fmod({first.text}, {last.text})")
                return _infix(Op.FLOORDIV, _infix(Op.SUB, first, remainder), last)
            case Op.POWER_OF_TWO:
                limit = EXPONENT_LIMITS[scalar]
                return Code(f"np.exp2(np.rint(np.fmin(np.fmax({first.text}, -{limit}), {limit})))")
            case Op.ERF | Op.ERFC:
                return Code(f"{type_text(scalar)}(math.{op.value}({first.text}))")
        if op in _INFIX:
            return _infix(op, first, last)
        return Code(f"np.{op.value}({', '.join(code.text for code in codes)})")

    def _strictly(self, op: Op, operands: tuple[Expr, ...]) -> Code:
        scalar = type_of(operands[0])
        codes = [self._code(each) for each in operands]
        if op not in _INFIX and scalar.is_float and op not in (Op.NEG, Op.ABS):
            return Code(f"math.{op.value}({', '.join(c.text for c in codes)})", _ATOM, True, True)
        codes = [_plain(code, scalar) for code in codes]
        if op is Op.POW and not scalar.is_float:
            return Code(
                f"{self.support('power')}({codes[0].text}, {codes[1].text})", _ATOM, True, True
            )
        if op is Op.SHL:
            codes[1] = Code(f"min({codes[1].text}, 64)")
        if op in _INFIX:
            code = _infix(op, *codes)
        else:
            sign = {Op.NEG: "-", Op.NOT: "~"}.get(op)
            code = Code(f"{sign}{codes[0].at(_UNARY)}" if sign else f"abs({codes[0].text})", _UNARY)
        if op is Op.POW or not (scalar.is_float or op in (Op.MOD, Op.SHR)):
            code = Code(f"{self.support('exact')}({code.text})")
        return replace(code, loose=True, plain=True)


def _literal(value: Number) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("inf", "math.inf").replace("nan", "math.nan")
    return repr(value)


def _typed(code: Code, scalar: Scalar) -> Code:
    return Code(f"{type_text(scalar)}({code.text})") if code.loose else code


def _plain(code: Code, scalar: Scalar) -> Code:
    return code if code.plain else Code(f"{'float' if scalar.is_float else 'int'}({code.text})")


def _infix(op: Op, left: Code, right: Code) -> Code:
    precedence = _INFIX[op]
    before = precedence + (precedence in (_COMPARE, _POWER))
    after = _UNARY if op is Op.POW else precedence + 1
    return Code(f"{left.at(before)} {op.value} {right.at(after)}", precedence)


def _select(condition: Code, then: Code, otherwise: Code) -> Code:
    if then.text == "True":
        return Code(f"{condition.at(_OR)} or {otherwise.at(_OR)}", _OR, True)
    if otherwise.text == "False":
        return Code(f"{condition.at(_AND)} and {then.at(_AND)}", _AND, True)
    text = f"{then.at(_OR)} if {condition.at(_OR)} else {otherwise.text}"
    return Code(text, _IF, then.loose or otherwise.loose, then.plain and otherwise.plain)


def _precedence(text: str) -> int:
    """That of an affine expression or condition, read from what is outside its brackets."""
    count = 1
    while count:
        text, count = re.subn(r"\([^()]*\)", "", text)
    loosest_first = (
        (_OR, " or "),
        (_AND, " and "),
        (_COMPARE, "= "),
        (_SUM, " [-+] "),
        (_PRODUCT, " [*/%]"),
        (_UNARY, "^-"),
    )
    return next((level for level, mark in loosest_first if re.search(mark, text)), _ATOM)
