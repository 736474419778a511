"""Prints a nest as a Python module that needs only NumPy and computes the same results."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Iterator, Sequence

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    DataLoop,
    Exit,
    If,
    Listing,
    Loop,
    Mode,
    Nest,
    Node,
    Prefetch,
    Raise,
    Reduce,
    Resize,
    Result,
    Returns,
    Role,
    Scope,
    Variable,
    View,
    Wavefront,
    While,
    result_variables,
)
from polyopt.nest.spelling import RESERVED, SUPPORT, Speller, error_text, expression_text, type_text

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
        self.loops: list[str | None] = []  # Python's, each with the label that its `break` serves
        self.flagged: set[str] = set()  # the labels that are left through several loops
        self.final = _final_labels(nest.body)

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
        yield from _indented(lines if nest.returns is None else [*lines, self.returning()])

    def returning(self) -> str:
        returns = self.nest.returns
        if isinstance(returns, tuple) and returns:
            return f"return {self.result(returns)[1:-1]}"
        return "return" if returns is None else f"return {self.result(returns)}"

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
                sizes = ", ".join(
                    "0" if each.resized else self.speller.affine(n) for n in each.shape
                )
                shape = f"({sizes})" if len(each.shape) > 1 else sizes
                yield f"{self.identifier(each.name)} = np.empty({shape}, {type_text(each.type)})"

    def result(self, part: Variable | Returns, at: str = "") -> str:
        """`at` subscripts the variables of a list's item."""
        match part:
            case Variable(name, weak=weak, shape=shape):
                return self.identifier(name) + at + ".item()" * (weak and bool(at or not shape))
            case Result(choices, selector):
                *earlier, last = (self.result(each, at) for each in choices)
                which = self.result(selector, at)
                tests = (f"({text}) if {which} == {n} else " for n, text in enumerate(earlier))
                return "".join(tests) + last
            case View():
                return self.view(part)
            case Listing(item):
                first = result_variables(item)[0]
                places = [self.identifier(f"item.{axis}") for axis in range(len(first.shape))]
                text = self.result(item, f"[{', '.join(places)}]")
                for axis, place in reversed(list(enumerate(places))):
                    length = f"{self.identifier(first.name)}.shape[{axis}]"
                    text = f"[{text} for {place} in range({length})]"
                return text
        return "None" if part is None else _tuple(self.result(each, at) for each in part)

    def view(self, view: View) -> str:
        def text(number: Variable | int) -> str:
            return str(number) if isinstance(number, int) else self.identifier(number.name)

        name = self.identifier(view.variable.name)
        corner = f"np.asarray({name})[{', '.join(f'{text(each)}:' for each in view.origin)}]"
        shape = _tuple(text(each.length) for each in view.axes)
        strides = _tuple(
            "0" if each.along is None else f"{name}.strides[{each.along}] * {text(each.step)}"
            for each in view.axes
        )
        return f"np.lib.stride_tricks.as_strided({corner}, {shape}, {strides})"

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
            case Resize(Access(array, extents), keeps):
                name, shape = self.identifier(array.name), _tuple(map(speller.index, extents))
                fresh = f"np.empty({shape}, {type_text(array.type)})"
                yield f"{name} = {f'np.resize(np.asarray({name}), {shape})' if keeps else fresh}"
            case If(condition, then, otherwise):
                yield f"if {speller.text(condition)}:"
                yield from _indented(self.block(then))
                rest = self.block(otherwise)
                if not walk.falls_through(then):
                    yield from rest
                elif len(otherwise) == 1 and isinstance(otherwise[0], If) and _is_one(rest):
                    yield from (f"el{rest[0]}", *rest[1:])
                elif rest:
                    yield from ("else:", *_indented(rest))
            case Loop() | DataLoop():
                yield from self.loop(self.counting(node), node.body)
            case While(label):
                lines = self.while_loop(node)
                yield from [f"{self.flag(label)} = False"] * (label in self.flagged) + lines
            case Exit(label):
                yield from self.exit(label)
            case Raise(fault, values):
                text = repr(fault.message if values else fault.message.format())
                given = f".format({', '.join(map(speller.index, values))})" if values else ""
                yield f"raise {error_text(fault)}({text}{given})"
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

    def counting(self, loop: Loop | DataLoop) -> str:
        speller = self.speller
        if isinstance(loop, DataLoop):
            speller.counters.add(loop.variable.name)
            start, stop = speller.index(loop.start), speller.index(loop.stop)
            return self.header(loop.variable.name, start, stop, loop.step)
        note = "" if loop.mode is Mode.SERIAL else loop.mode.value
        note += ", in step" * bool(loop.in_step)
        start, stop = speller.affine(loop.start), speller.affine(loop.stop)
        return self.header(loop.variable, start, stop, loop.step, note)

    def while_loop(self, loop: While) -> list[str]:
        label, body = loop.label, loop.body
        match body:
            case (If(test, inner, (*last, Exit(own))),) if own == label and not _leaves(last, own):
                return self.loop(f"while {self.speller.text(test)}:", inner, label, tuple(last))
            case _ if loop.repeats:
                return self.loop("while True:", body, label)
        match [at for at, node in enumerate(body[:-1]) if _leaves([node], label)]:
            case [at] if isinstance(left := body[at], Loop | DataLoop):
                before, heading = self.block(body[:at]), self.counting(left)
                return before + self.loop(heading, left.body, label, body[at + 1 : -1])
            case found if not found or label in self.final:
                return self.block(body[:-1])
        return self.loop("while True:  # once", body, label)

    def loop(
        self, heading: str, body: Block, label: str | None = None, otherwise: Block = ()
    ) -> list[str]:
        """Then it goes on leaving the loops around, if it was left for that."""
        self.loops.append(label)
        lines = [heading, *_indented(self.block(body))]
        self.loops.pop()
        if last := self.block(otherwise):
            lines += ["else:", *_indented(last)]
        if further := sorted((walk.exits(body) - {label}) & self.flagged):
            lines += [f"if {' or '.join(map(self.flag, further))}:", "    break"]
        return lines

    def exit(self, label: str) -> Iterator[str]:
        if self.loops[-1:] == [label]:
            yield "break"
        elif label in self.final:
            yield self.returning()
        else:
            self.flagged.add(label)
            yield from (f"{self.flag(label)} = True", "break")

    def flag(self, label: str) -> str:
        return self.identifier(f"leave {label}")

    def header(self, variable: str, start: str, stop: str, step: int, note: str = "") -> str:
        bounds = f"{start}, {stop}, {step}" if step != 1 else f"{start}, {stop}".removeprefix("0, ")
        comment = f"  # {note}" if note else ""
        return f"for {self.identifier(variable)} in range({bounds}):{comment}"


def _final_labels(block: Block) -> set[str]:
    """Those of the loops after which nothing is left to do."""
    match block:
        case (*_, While(label, body) as loop):
            return {label} | (set() if loop.repeats else _final_labels(body[:-1]))
        case (*_, If() | Scope() as last):
            return set().union(*map(_final_labels, walk.blocks(last)))
    return set()


def _leaves(nodes: Sequence[Node], label: str) -> bool:
    return label in walk.exits(tuple(nodes))


def _is_one(lines: list[str]) -> bool:
    """Whether they are a single `if` statement."""
    return all(line.startswith((" ", "elif ", "else:")) for line in lines[1:])


def _tuple(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _indented(lines: list[str]) -> list[str]:
    if all(line.startswith("#") for line in lines):
        lines = [*lines, "pass"]
    return [f"    {line}" for line in lines]
