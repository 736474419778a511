"""Stream graphs as text, with each bit program in the style of Pablo."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from polyopt.base.scalars import Scalar
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.bits.schedule import Schedule, Scope
from polyopt.dataflow.graph import Count, Filter, Graph, Stream, Transpose, Untranspose

_LONGEST_INLINED = 40
_BUILT_IN = {
    Transpose: "bytes to basis bits",
    Untranspose: "basis bits to bytes",
    Filter: "the items that the mask marks",
    Count: "the number of marks in each stream",
}


def graph_text(graph: Graph) -> str:
    streams = [*graph.sources, *(each for kernel in graph.kernels for each in kernel.outputs)]
    names = _distinct_names(streams)

    def declared(group: Sequence[Stream]) -> str:
        return ", ".join(f"{names[each]}: {_kind(each)}" for each in group)

    parts = [f"source {declared(graph.sources)}"]
    for kernel in graph.kernels:
        heading = f"kernel {kernel.name}({declared(kernel.inputs)}) -> {declared(kernel.outputs)}"
        if isinstance(kernel.body, ir.Program):
            lines = _Printer(kernel.body, names).program(kernel.outputs)
            parts.append("\n".join([heading, *lines]))
        else:
            parts.append(f"{heading}\n    # {_BUILT_IN.get(type(kernel.body), 'native code')}")
    parts.append(f"sink {', '.join(names[each] for each in graph.sinks)}")
    return "\n\n".join(parts) + "\n"


def _distinct_names(streams: Sequence[Stream]) -> dict[Stream, str]:
    seen: Counter[str] = Counter()
    names = {}
    for each in streams:
        name = each.name.replace(" ", "_")
        seen[name] += 1
        names[each] = name if seen[name] == 1 else f"{name}.{seen[name]}"
    return names


def _kind(stream: Stream) -> str:
    item = "bit" if stream.scalar is Scalar.BOOL else stream.scalar.value
    return item if stream.count == 1 else f"{item}[{stream.count}]"


class _Printer:
    def __init__(self, program: ir.Program, names: Mapping[Stream, str]) -> None:
        self._program = program
        self._names = names
        self._schedule = Schedule(program)
        self._numbers = itertools.count(1)
        self._texts: dict[Bits, str] = {}
        self._operators: dict[Bits, str] = {}  # the outermost one of each inlined expression
        self._results: dict[tuple[Bits, int], str] = {}
        self._lines: list[str] = []

    def program(self, outputs: Sequence[Stream]) -> list[str]:
        self._scope(self._schedule.top)
        for stream, group in zip(outputs, self._program.outputs, strict=True):
            for at, each in enumerate(group):
                self._say(self._schedule.top, f"{self._member(stream, at)} = {self._text(each)}")
        return self._lines

    def _scope(self, scope: Scope) -> None:
        for each in scope.steps:
            match node := each.node:
                case ir.If():
                    self._if(scope, each, node)
                case ir.While():
                    self._while(scope, each, node)
                case ir.Result(of, index):
                    self._texts[each] = self._results[of, index]
                case _:
                    text = self._formula(node)
                    if each not in self._schedule.passing or len(text) > _LONGEST_INLINED:
                        text = self._assign(scope, "t", text)
                    elif isinstance(node, ir.Logic):
                        self._operators[each] = node.op
                    self._texts[each] = text

    def _if(self, scope: Scope, owner: Bits, node: ir.If) -> None:
        body, condition = self._schedule.bodies[owner], self._text(node.condition)
        if not condition.isidentifier():
            condition = self._assign(scope, "t", condition)
        self._texts[node.variable] = condition
        for index in body.results:
            self._results[owner, index] = self._assign(scope, "r", "0")
        self._say(scope, f"if {condition}:")
        self._scope(body)
        for index in body.results:
            self._say(body, f"{self._results[owner, index]} = {self._text(node.results[index])}")

    def _while(self, scope: Scope, owner: Bits, node: ir.While) -> None:
        body = self._schedule.bodies[owner]
        for index, (variable, initial) in enumerate(zip(node.variables, node.initial, strict=True)):
            name = self._assign(scope, "x", self._text(initial))
            self._texts[variable] = self._results[owner, index] = name
        variables = ", ".join(map(self._text, node.variables))
        self._say(scope, f"while changing({variables}):")
        self._scope(body)
        self._say(body, f"{variables} = {', '.join(map(self._text, node.results))}")

    def _formula(self, node: ir.Node) -> str:
        match node:
            case ir.Read(stream, index, ahead):
                return f"Lookahead({self._member(stream, index)}, {ahead})"
            case ir.Not(operand):
                return f"~{self._operand(operand, '~')}"
            case ir.Logic(op, left, right):
                return f"{self._operand(left, op)} {op} {self._operand(right, op)}"
        arguments = [self._text(each) for each in ir.operands(node)]
        if isinstance(node, ir.Advance | ir.IndexedAdvance) and node.distance != 1:
            arguments.append(str(node.distance))
        return f"{type(node).__name__}({', '.join(arguments)})"

    def _operand(self, operand: Bits, op: str) -> str:
        text = self._text(operand)
        return text if self._operators.get(operand, op) == op else f"({text})"

    def _text(self, expression: Bits) -> str:
        match expression.node:
            case ir.Constant(value):
                return str(int(value))
            case ir.Read(stream, index, 0):
                return self._member(stream, index)
            case ir.Read() if expression not in self._texts:
                return self._formula(expression.node)
        return self._texts[expression]

    def _member(self, stream: Stream, index: int) -> str:
        return self._names[stream] + (f"[{index}]" if stream.count > 1 else "")

    def _assign(self, scope: Scope, letter: str, text: str) -> str:
        name = f"{letter}{next(self._numbers)}"
        self._say(scope, f"{name} = {text}")
        return name

    def _say(self, scope: Scope, line: str) -> None:
        self._lines.append("    " * (scope.depth + 1) + line)
