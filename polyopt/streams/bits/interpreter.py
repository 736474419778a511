"""Runs bit programs on Python's integers. This defines them, and is the tests' oracle."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence

from polyopt.base.errors import InternalError
from polyopt.streams.bits import ir
from polyopt.streams.bits.ir import Bits
from polyopt.streams.graph import Count, Graph, Stream, Transpose, Untranspose

_LOGIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def run_graph(graph: Graph, text: bytes) -> list[list[int]]:
    """For each sink, its bit streams, counts or bytes. The graph's one source is `text`."""
    values: dict[Stream, list[int]] = {graph.sources[0]: list(text)}
    for kernel in graph.kernels:
        first = values[kernel.inputs[0]]
        match kernel.body:
            case Transpose():
                results = [[_number([byte >> k & 1 for byte in first]) for k in range(8)]]
            case Untranspose():
                results = [[_number([s >> p & 1 for s in first]) for p in range(len(text))]]
            case Count():
                results = [[each.bit_count() for each in first]]
            case ir.Program() as program:
                results = run(program, values, len(text))
            case _:
                raise InternalError(f"the kernel {kernel.name} is not a bit program")
        values.update(zip(kernel.outputs, results, strict=True))
    return [values[sink] for sink in graph.sinks]


def run(
    program: ir.Program, inputs: Mapping[Stream, Sequence[int]], length: int
) -> list[list[int]]:
    machine = _Machine(inputs, (1 << length) - 1)
    return [machine.evaluate(group) for group in program.outputs]


class _Machine:
    def __init__(self, inputs: Mapping[Stream, Sequence[int]], ones: int) -> None:
        self._inputs = inputs
        self._ones = ones
        self._values: dict[Bits, int] = {}
        self._tuples: dict[Bits, list[int]] = {}

    def evaluate(self, roots: Sequence[Bits]) -> list[int]:
        values = self._values
        # What depends on a variable that has no value yet is left to the body that gives it one.
        for each in ir.reachable(roots, lambda each: each not in values):
            if all(variable in values for variable in each.free):
                values[each] = self._compute(each) & self._ones
        return [values[each] for each in roots]

    def _compute(self, expression: Bits) -> int:
        values = self._values
        match expression.node:
            case ir.Constant(value):
                return -value
            case ir.Read(stream, index, ahead):
                return self._inputs[stream][index] >> ahead
            case ir.Not(operand):
                return ~values[operand]
            case ir.Logic(op, left, right):
                return int(_LOGIC[op](values[left], values[right]))
            case ir.Advance(marks, distance):
                return values[marks] << distance
            case ir.IndexedAdvance(marks, index, distance):
                places = [p for p, digit in enumerate(f"{values[index]:b}"[::-1]) if digit == "1"]
                moves = zip(places, places[distance:], strict=False)
                return sum((values[marks] >> start & 1) << end for start, end in moves)
            case ir.MatchStar(marks, run):
                return _match_star(values[marks], values[run])
            case ir.ScanThru(marks, run):
                return _match_star(values[marks], values[run]) & ~values[run]
            case ir.If(variable, condition, results):
                self._tuples[expression] = self._body([variable], [values[condition]], results)
            case ir.While(variables, initial, results):
                current = [values[each] for each in initial]
                while (following := self._body(variables, current, results)) != current:
                    current = following
                self._tuples[expression] = current
            case ir.Result(of, index):
                return self._tuples[of][index]
        return 0

    def _body(
        self, variables: Sequence[Bits], given: Sequence[int], results: Sequence[Bits]
    ) -> list[int]:
        self._values.update(zip(variables, given, strict=True))
        found = self.evaluate(results)
        for each in (*variables, *ir.body_of(variables, results)):
            self._values.pop(each, None)
        return found


def _match_star(marks: int, run: int) -> int:
    return ((marks & run) + run) ^ run | marks


def _number(digits: Sequence[int]) -> int:
    """The integer with these binary digits, the least significant first."""
    return int("0" + "".join(map(str, reversed(digits))), 2)
