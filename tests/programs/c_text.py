"""A generated program in C. On small whole numbers in wide types, it means what Python does."""

import ast
import random

from tests.programs.generator import RANKS
from tests.programs.sites import INDICES, code, elements, is_allocation, targets, text

_TYPES = {"int64": "long", "int32": "int", "float64": "double"}
_HEAD = """#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define abs(a) ((a) < 0 ? -(a) : (a))
"""
_GNU_HEAD = """#include <assert.h>
#include <math.h>
#define pick(a, sign, b) ({ __typeof__(a) a_ = (a); __auto_type b_ = (b); a_ sign b_ ? a_ : b_; })
#if defined(__GNUC__) && -7 % 2 == -1
#define min(a, b) pick(a, <, b)
#define max(a, b) pick(a, >, b)
#endif
#define abs(a) ((a) < 0 ? -(a) : (a))
"""
_CPP_HEAD = """#include <cmath>
using std::abs;
#define min(a, b) std::min(a, b)
#define max(a, b) std::max(a, b)
"""
_CHECKS = "int two[] = {[1] = 2}; assert(n >= 0 && lround(two[1] * 0.75) == 2);"
_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "/",
    ast.Mod: "%",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "&&",
    ast.Or: "||",
    ast.USub: "-",
    ast.Not: "!",
}
_WHOLE = (*INDICES, "arg", "count")


def dialect(program):
    return random.Random(program.seed).choice(["plain", "plain", "gnu", "old", "cpp"])


def scalars(body):
    """The variables that the function declares at its top, with no value."""
    inside = (each for node in body for each in ast.walk(node))
    arrays = {text(each.targets[0]) for each in inside if is_allocation(each)}
    arrays |= {each.value.id for each in elements(*body)}
    return sorted({each.id for each in targets(*body) if isinstance(each, ast.Name)} - arrays)


def c_text(program):
    """The function `f`. Its first parameter, `size`, is the length of a table's rows."""
    body, kind = code(program.body), _TYPES[program.types["T"]]
    writer = _Writer(kind, program.arrays == "flat")
    forms = {"variable": "{} {}[size][size]", "flat": "{} *{}", "pointer": "{} **{}"}
    arrays = (
        forms[program.arrays if RANKS[name] == 2 else "flat"].format(
            _TYPES[program.types[name]], name
        )
        for name in program.parameters[:-2]
    )
    declarations = [f"{'long' if name in _WHOLE else kind} {name};" for name in scalars(body)]
    result = kind if isinstance(body[-1], ast.Return) else "void"
    parameters, style = ["int size", *arrays, "int n", "int m"], dialect(program)
    heading = f"f({', '.join(parameters)})"
    if style == "old":
        heading = f"f(size, {', '.join(program.parameters)}) {'; '.join(parameters)};"
    head = {"gnu": _GNU_HEAD, "cpp": _CPP_HEAD}.get(style, _HEAD)
    declarations += [_CHECKS] * (style == "gnu")
    return "\n".join([head, f"{result} {heading} {{", *declarations, writer.block(body), "}\n"])


class _Writer:
    def __init__(self, kind, is_flat):
        self.kind, self.is_flat = kind, is_flat

    def block(self, body):
        return "\n".join(map(self.statement, body))

    def statement(self, node):
        value = self.value
        match node:
            case ast.Assign([target], call) if is_allocation(node):
                return self.allocation(target.id, call)
            case ast.Assign([target], new):
                return f"{value(target)} = {value(new)};"
            case ast.AugAssign(target, op, new):
                return f"{value(target)} {_OPERATORS[type(op)]}= {value(new)};"
            case ast.If(test, then, otherwise):
                rest = f" else {{\n{self.block(otherwise)}\n}}" if otherwise else ""
                return f"if ({value(test)}) {{\n{self.block(then)}\n}}{rest}"
            case ast.For(ast.Name(name), ast.Call(args=bounds), body):
                start, stop, step = (*["0"] * (len(bounds) == 1), *map(value, bounds), "1")[:3]
                test = f"{name} {'>' if '-' in step else '<'} {stop}"
                header = f"for (long {name} = {start}; {test}; {name} += {step})"
                return f"{header} {{\n{self.block(body)}\n}}"
            case ast.While(test, body):
                return f"while ({value(test)}) {{\n{self.block(body)}\n}}"
            case ast.Return(result):
                return f"return {value(result) if result else ''};"
        return {ast.Break: "break;", ast.Continue: "continue;", ast.Pass: ";"}[type(node)]

    def allocation(self, name, call):
        shape = call.args[0]
        extents = [self.value(each) for each in getattr(shape, "elts", [shape])]
        fill = {"zeros": "0", "ones": "1"}.get(call.func.attr) or self.value(call.args[1])
        loops = (f"for (long q{at} = 0; q{at} < {n}; q{at}++)" for at, n in enumerate(extents))
        element = "".join(f"[q{at}]" for at in range(len(extents)))
        room = "".join(f"[{each}]" for each in extents)
        return f"{self.kind} {name}{room};\n{' '.join(loops)} {name}{element} = {fill};"

    def value(self, node):
        value = self.value
        match node:
            case ast.Subscript(ast.Name(name), ast.Tuple(subscripts)):
                joint = " * size + " if self.is_flat and name in RANKS else "]["
                return f"{name}[{joint.join(map(value, subscripts))}]"
            case ast.Subscript(ast.Name(name), index):
                return f"{name}[{value(index)}]"
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return f"({value(left)} {_OPERATORS[type(op)]} {value(right)})"
            case ast.BoolOp(op, parts):
                return f"({f' {_OPERATORS[type(op)]} '.join(map(value, parts))})"
            case ast.UnaryOp(op, operand):
                return f"({_OPERATORS[type(op)]}{value(operand)})"
            case ast.IfExp(test, then, otherwise):
                return f"({value(test)} ? {value(then)} : {value(otherwise)})"
            case ast.Call(ast.Name(name) as function, [*others, last]) if len(others) > 1:
                return f"{name}({value(ast.Call(function, others, []))}, {value(last)})"
            case ast.Call(ast.Name(name), arguments):
                return f"{name}({', '.join(map(value, arguments))})"
            case ast.Constant(number):
                return str(int(number))
        return node.id
