"""Runs bit programs on Python's integers. This defines them, and is the tests' oracle."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence

from polyopt.base.errors import InternalError
from polyopt.base.scalars import Scalar
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.graph import Count, Filter, Graph, Stream, Transpose, Untranspose

_LOGIC = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def run_graph(graph: Graph, text: bytes) -> list[list[int]]:
    """For each sink, its bit streams, counts or bytes. The graph's one source is `text`."""
    values: dict[Stream, list[int]] = {graph.sources[0]: list(text)}
    lengths = {graph.sources[0]: len(text)}
    for kernel in graph.kernels:
        first, length = values[kernel.inputs[0]], lengths[kernel.inputs[0]]
        match kernel.body:
            case Transpose():
                results = [[_number([byte >> k & 1 for byte in first]) for k in range(8)]]
            case Untranspose():
                results = [[_number([s >> p & 1 for s in first]) for p in range(length)]]
            case Count():
                results = [[each.bit_count() for each in first]]
            case Filter():
                kept = [p for p in range(length) if values[kernel.inputs[1]][0] >> p & 1]
                length = len(kept)
                if kernel.inputs[0].scalar is Scalar.BOOL:
                    results = [[_number([s >> p & 1 for p in kept]) for s in first]]
                else:
                    results = [[first[p] for p in kept]]
            case ir.Program() as program:
                results = run(program, values, length)
            case _:
                raise InternalError(f"the kernel {kernel.name} is not a bit program")
        values.update(zip(kernel.outputs, results, strict=True))
        lengths.update(dict.fromkeys(kernel.outputs, length))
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
        self._reached: dict[Bits, list[int]] | None = None  # by the loops within monotone ones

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
                return _indexed_advance(values[marks], values[index], distance)
            case ir.MatchStar(marks, run):
                return _match_star(values[marks], values[run])
            case ir.ScanThru(marks, run):
                return _match_star(values[marks], values[run]) & ~values[run]
            case ir.If(variable, condition, results):
                self._tuples[expression] = self._body([variable], [values[condition]], results)
            case ir.While() as loop:
                self._tuples[expression] = self._loop(loop)
            case ir.Result(of, index):
                return self._tuples[of][index]
        return 0

    def _loop(self, loop: ir.While) -> list[int]:
        """Within monotone loops it resumes from its last values, or nesting would take ages."""
        enclosing, key = self._reached, loop.variables[0]
        reached = {} if enclosing is None else enclosing
        self._reached = reached if loop.monotone else None
        earlier = reached.get(key, [0] * len(loop.variables))
        current = [
            self._values[each] | old for each, old in zip(loop.initial, earlier, strict=True)
        ]
        while (following := self._body(loop.variables, current, loop.results)) != current:
            current = following
        reached[key], self._reached = current, enclosing
        return current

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


def _indexed_advance(marks: int, index: int, distance: int) -> int:
    places = f"{index:b}"  # the last position comes first
    digits = f"{marks & index:0{len(places)}b}"
    packed = "".join(itertools.compress(digits, places.encode().replace(b"0", b"\0")))
    moved = packed[distance:].ljust(len(packed), "0")
    return int(places.replace("1", "%s") % tuple(moved), 2)


def _number(digits: Sequence[int]) -> int:
    """The integer with these binary digits, the least significant first."""
    return int("0" + "".join(map(str, reversed(digits))), 2)
