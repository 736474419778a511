"""The interpreter, against each operation's definition at one position after another."""

import random

import pytest

from polyopt import SpecError, bits
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.interpreter import run_graph
from tests.dataflow.bits import random_bits


class Naive:
    """Streams as lists of bools. Every loop starts afresh, and nothing is skipped."""

    def __init__(self, text):
        self.text = text
        self.positions = range(len(text))

    def value(self, stream, known):
        if stream not in known:
            known[stream] = self.compute(stream.node, lambda each: self.value(each, known), known)
        return known[stream]

    def compute(self, node, value, known):
        positions = self.positions
        match node:
            case ir.Constant(constant):
                return [constant for _ in positions]
            case ir.Read(_, bit, ahead):
                return [bool((self.text + bytes(ahead))[p + ahead] >> bit & 1) for p in positions]
            case ir.Not(operand):
                return [not x for x in value(operand)]
            case ir.Logic(op, left, right):
                pairs = zip(value(left), value(right), strict=True)
                return [{"&": a and b, "|": a or b, "^": a != b}[op] for a, b in pairs]
            case ir.Advance(marks, distance):
                return [p >= distance and value(marks)[p - distance] for p in positions]
            case ir.IndexedAdvance(marks, index, distance):
                places = [p for p in positions if value(index)[p]]
                origin = dict(zip(places[distance:], places, strict=False))
                return [p in origin and value(marks)[origin[p]] for p in positions]
            case ir.MatchStar(marks, run):
                return self.walk(value(marks), value(run))
            case ir.ScanThru(marks, run):
                reached = self.walk(value(marks), value(run))
                return [reached[p] and not value(run)[p] for p in positions]
            case ir.If(variable, condition, results):
                inner = {**known, variable: value(condition)}
                return [self.value(each, inner) for each in results]
            case ir.While(variables, initial, results):
                current, following = None, list(map(value, initial))
                while current != following:
                    current = following
                    inner = known | dict(zip(variables, current, strict=True))
                    following = [self.value(each, inner) for each in results]
                return current
        return value(node.of)[node.index]

    def walk(self, marks, run):
        reached = list(marks)
        for p in self.positions[1:]:
            reached[p] |= reached[p - 1] and run[p - 1]
        return reached


@pytest.mark.parametrize("seed", range(60))
def test_random_programs_mean_what_the_definitions_say(seed):
    rng, assembly = random.Random(seed), Assembly()
    basis = assembly.transpose(assembly.source("text"))
    outputs = random_bits.Generator(rng, basis, distances=(1, 1, 2, 5)).outputs(3)
    graph = assembly.graph(*assembly.program("random", marks=outputs))
    text = bytes(rng.choice((255, 255, rng.randrange(256))) for _ in range(rng.randrange(48)))
    wanted = [Naive(text).value(each, {}) for each in outputs]
    assert run_graph(graph, text) == [[sum(x << p for p, x in enumerate(s)) for s in wanted]]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (lambda t: bits.when(t[0], lambda x: x | t[1]), "do not stem"),
        (lambda t: bits.when(t[0], lambda x: x & bits.advance(~x)), "do not stem"),
        (lambda t: bits.closure(t[0], lambda x: ~x), "never settle"),
        (lambda t: bits.closure(t[0], lambda x: bits.scan_thru(t[1], x)), "never settle"),
    ],
)
def test_bodies_whose_meaning_would_depend_on_the_block_width_are_refused(body, complaint):
    with pytest.raises(SpecError, match=complaint):
        bits.program(body)
