"""Prints a nest as a Python module that needs only NumPy and computes the same results."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator

from polyopt.base.operators import Op
from polyopt.nest.ir import (
    Apply,
    Assign,
    Block,
    DataLoop,
    If,
    Loop,
    Mode,
    Nest,
    Node,
    Prefetch,
    Reduce,
    Result,
    Role,
    Scope,
    Variable,
    Wavefront,
)
from polyopt.nest.spelling import RESERVED, SUPPORT, Speller, expression_text, type_text

__all__ = ["expression_text", "to_python"]

_AUGMENTED = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.AND, Op.OR, Op.XOR)


def to_python(nest: Nest) -> str:
    """A module with one public function, which is named after the nest and takes its arguments."""
    printer = _Printer(nest)
    function = "\n".join(printer.function())
    support = [text for name, text in SUPPORT.items() if name in printer.speller.used]
    parts = [*support, f'@np.errstate(all="ignore")\n{function}']
    code = "\n\n\n".join(parts)
    imports = "import math\n\nimport numpy as np" if "math." in code else "import numpy as np"
    return f"{imports}\n\n\n{code}\n"


class _Printer:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.identifiers: dict[str, str] = {}
        self.speller = Speller(self.identifier)

    def identifier(self, name: str) -> str:
        if name not in self.identifiers:
            text = re.sub(r"\W+", "_", name).rstrip("_") if not name.isidentifier() else name
            text = text if text.isidentifier() else f"v{text}"
            while keyword.iskeyword(text) or text in RESERVED or text in self.identifiers.values():
                text += "_"
            self.identifiers[name] = text
        return self.identifiers[name]

    def function(self) -> Iterator[str]:
        nest = self.nest
        parameters = ", ".join(self.identifier(each.name) for each in nest.arguments)
        name = re.sub(r"\W", "_", nest.name)
        yield f"def {name + '_' if name in RESERVED else name}({parameters}):"
        lines = [line for each in nest.arguments for line in self.convert(each)]
        lines += self.allocate(nest.variables)
        lines += self.block(nest.body)
        if isinstance(nest.returns, tuple):
            items = [self.result(each) for each in nest.returns]
            lines.append(f"return {', '.join(items) or '()'}{',' * (len(items) == 1)}")
        elif nest.returns is not None:
            lines.append(f"return {self.result(nest.returns)}")
        yield from _indented(lines)

    def convert(self, argument: Variable) -> Iterator[str]:
        name = self.identifier(argument.name)
        if argument.role is Role.SIZE:
            if not argument.weak:
                yield f"{name} = int({name})"
        elif not argument.shape:
            if argument.weak:
                yield f"{name} = {type_text(argument.type)}({name})"
        elif argument.weak:
            yield f"{name} = {self.speller.support('as_array')}({name})"

    def allocate(self, variables: tuple[Variable, ...]) -> Iterator[str]:
        for each in variables:
            if each.shape:
                sizes = ", ".join(map(self.speller.affine, each.shape))
                shape = f"({sizes})" if len(each.shape) > 1 else sizes
                yield f"{self.identifier(each.name)} = np.empty({shape}, {type_text(each.type)})"

    def result(self, result: Result) -> str:
        *earlier, last = (
            self.identifier(each.name) + (".item()" if each.weak and not each.shape else "")
            for each in result.choices
        )
        if result.selector is None:
            return last
        selector = self.identifier(result.selector.name)
        return (
            "".join(f"{text} if {selector} == {n} else " for n, text in enumerate(earlier)) + last
        )

    def block(self, block: Block) -> list[str]:
        return [line for node in block for line in self.node(node)]

    def node(self, node: Node) -> Iterator[str]:
        speller = self.speller
        match node:
            case Assign(target, Apply(op, (first, second), None)) if (
                op in _AUGMENTED and first == target
            ):
                yield f"{speller.text(target)} {op.value}= {speller.text(second)}"
            case Assign(target, value):
                text = speller.text(value) if target.subscripts else speller.typed(value).text
                yield f"{speller.text(target)} = {text}"
            case Reduce(target, op, value):
                [line] = self.node(Assign(target, Apply(op, (target, value))))
                yield f"{line}  # in any order"
            case If(condition, then, otherwise):
                yield f"if {speller.text(condition)}:"
                yield from _indented(self.block(then))
                rest = self.block(otherwise)
                if len(otherwise) == 1 and isinstance(otherwise[0], If):
                    yield from (f"el{rest[0]}", *rest[1:])
                elif rest:
                    yield from ("else:", *_indented(rest))
            case Loop(variable, start, stop, step, body, _, mode):
                note = "" if mode is Mode.SERIAL else mode.value
                note += ", in step" * bool(node.in_step)
                yield self.header(variable, speller.affine(start), speller.affine(stop), step, note)
                yield from _indented(self.block(body))
            case DataLoop(variable, start, stop, step, body):
                speller.counters.add(variable.name)
                yield self.header(variable.name, speller.index(start), speller.index(stop), step)
                yield from _indented(self.block(body))
            case Scope(variables, body):
                yield from self.allocate(variables)
                yield from self.block(body)
            case Wavefront(rows, columns, body):
                lines = self.block(body)
                for axis in (columns, rows):
                    bounds = speller.affine(axis.start), speller.affine(axis.stop)
                    note = "threads, as a wavefront" if axis.ordered else "threads"
                    lines = [self.header(axis.variable, *bounds, 1, note), *_indented(lines)]
                yield from lines
            case Prefetch(element):
                yield f"# prefetch {speller.text(element)}"

    def header(self, variable: str, start: str, stop: str, step: int, note: str = "") -> str:
        bounds = f"{start}, {stop}, {step}" if step != 1 else f"{start}, {stop}".removeprefix("0, ")
        comment = f"  # {note}" if note else ""
        return f"for {self.identifier(variable)} in range({bounds}):{comment}"


def _indented(lines: list[str]) -> list[str]:
    if all(line.startswith("#") for line in lines):
        lines = [*lines, "pass"]
    return [f"    {line}" for line in lines]
