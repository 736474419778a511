"""Seeded random graphs, each with a function that works out its output in plain Python."""

import copy
import itertools
import math
import random
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from polyopt import stream
from tests.frontend.python.harness import define


class Sample(NamedTuple):
    graph: stream.Graph
    expected: Callable[[list], list]
    gain: Fraction | None  # items out for each item in, if that is fixed
    text: str


class Port(deque):
    pop, push = deque.popleft, deque.append

    def peek(self, offset):
        return self[offset]


def fire(function, items, given):
    source, made, given = Port(items), [], copy.deepcopy(given)
    while True:
        try:
            with np.errstate(all="ignore"):
                function(source, pushed := Port(), **given)
        except IndexError:
            return made
        made += pushed


class Maker:
    """Every stream has the one type `kind`, so a wrong promotion shows as a wrong type."""

    def __init__(self, seed, stateless=False):
        self.random, self.stateless = random.Random(seed), stateless
        self.kind = self.random.choice([np.uint8, np.int16, np.int32, np.float32, np.float64])
        self.is_float = np.issubdtype(self.kind, np.floating)
        self.names = itertools.count()

    def items(self, count):
        generator = np.random.default_rng(self.random.getrandbits(32))
        runs = np.repeat(generator.integers(0, 90, count), generator.integers(1, 4, count))
        return (runs[:count] / (7 if self.is_float else 1)).astype(self.kind)

    def term(self, names):
        pick = self.random.choice
        a, b = pick(names), pick(names)
        forms = [a, f"{a} + {b}", f"{a} - {b}", f"max({a}, {b})", f"({a} if {a} < 9 else {b})"]
        typed = [f"{a} / 3 + {b}", f"abs({a}) / 2"] if self.is_float else [f"{a} * {b} ^ 5"]
        return pick(forms + typed)

    def fixed(self):
        pops, pushes = (self.random.choice([1, 1, 1, 2, 3, 9]) for _ in range(2))
        ahead = self.random.choice([0, 0, 0, 1, 5])
        lines = [f"x = src.peek({pops + ahead - 1})"]
        lines += [f"y{at} = src.pop()" for at in range(pops)]
        names = ["x", *(f"y{at}" for at in range(pops))]
        pushing = [f"dst.push({self.term(names)})" for _ in range(pushes)]
        if self.random.random() < 0.3:
            other = [f"    dst.push({self.term(names)})" for _ in range(pushes)]
            pushing = ["if x > y0:", *(f"    {each}" for each in pushing), "else:", *other]
        return lines + pushing, {}, Fraction(pushes, pops)

    def filter(self):
        step, taps = self.random.choice([1, 1, 2, 20]), self.items(self.random.choice([2, 7, 40]))
        lines = ["total = taps[0]", "for k in range(len(taps)):"]
        lines += ["    total += min(taps[k], src.peek(k))", "dst.push(total)"]
        return (
            [*lines, f"for _ in range({step}):", "    src.pop()"],
            {"taps": taps},
            Fraction(1, step),
        )

    def reversal(self):
        size = self.random.choice([2, 4, 24])
        lines = [f"held = np.zeros({size}, np.{self.kind.__name__})", f"for k in range({size}):"]
        lines += ["    held[k] = src.pop()", f"for k in range({size}):"]
        return [*lines, f"    dst.push(held[{size - 1} - k])"], {}, Fraction(1)

    def settling(self):
        lines = ["x = src.pop()", "for _ in range(5):", "    if not x > 3:", "        break"]
        return [*lines, "    x = x - 3", "dst.push(x)"], {}, Fraction(1)

    def recurrence(self):
        lines = ["x = src.pop()", "dst.push(s[0])", "s[0] = s[1]"]
        return [*lines, f"s[1] = {self.term(['x', 's[0]'])}"], {"s": self.items(2)}, Fraction(1)

    def varying(self):
        count = "int(x) % 4 if 0 < x < 100 else 1"
        bodies = [
            ["if x > 4:", "    dst.push(x)"],
            [f"for _ in range({count}):", "    dst.push(x)"],
            [f"dst.push(src.peek({count}))"],
            ["while src.peek(0) >= x:", "    x = src.pop()", "dst.push(x)"],
            ["s[0] += x", "if x < 9:", "    s[1] = src.pop()", "    dst.push(s[0] - s[1])"],
            ["while True:", "    s[0] += x; x = src.pop(); dst.push(s[0])", "    if x < 6: break"],
        ]
        return ["x = src.pop()", *self.random.choice(bodies)], {"s": self.items(2)}, None

    def kernel(self):
        makers = [self.fixed] * 4 + [self.filter, self.reversal, self.settling]
        makers += [] if self.stateless else [self.recurrence, self.varying, self.varying]
        lines, given, gain = self.random.choice(makers)()
        name = f"k{next(self.names)}"
        text = "\n    ".join([f"def {name}({', '.join(['src', 'dst', *given])}):", *lines]) + "\n"
        function = define(text, name)
        graph = stream.kernel(function)(**given)
        return Sample(graph, lambda items: fire(function, items, given), gain, text)

    def pipeline(self, depth):
        parts = [self.sample(depth) for _ in range(self.random.randint(2, 3))]

        def expected(items):
            for each in parts:
                items = each.expected(items)
            return items

        gains = [each.gain for each in parts]
        graph, text = stream.pipeline(*(p.graph for p in parts)), "".join(p.text for p in parts)
        return Sample(
            graph, expected, math.prod(gains) if all(gains) else None, f"pipe[\n{text}]\n"
        )

    def splitjoin(self, depth):
        parts = [self.sample(depth) for _ in range(self.random.randint(2, 3))]
        deals = self.random.random() < 0.5 and [self.random.randint(1, 3) for _ in parts]
        shares = [Fraction(each, sum(deals)) for each in deals] if deals else [1] * len(parts)
        flows = [
            share * (each.gain or Fraction(1)) for share, each in zip(shares, parts, strict=True)
        ]
        unit = math.lcm(*(each.denominator for each in flows))
        weights = [int(each * unit) for each in flows]
        if sum(weights) > 200:
            return self.splitjoin(depth)

        def expected(items):
            hands = [items] * len(parts)
            if deals:
                order = [at for at, each in enumerate(deals) for _ in range(each)]
                dealt = list(
                    zip(itertools.cycle(order), items[: len(items) - len(items) % len(order)])
                )
                hands = [[item for to, item in dealt if to == at] for at in range(len(parts))]
            made = [(p.expected(h), n) for p, h, n in zip(parts, hands, weights, strict=True)]
            rounds = range(min(len(own) // n for own, n in made))
            return [item for at in rounds for own, n in made for item in own[at * n : at * n + n]]

        graph = stream.splitjoin(
            *(p.graph for p in parts), split=deals or "duplicate", join=weights
        )
        text = f"split {deals}[\n{''.join(p.text for p in parts)}] join {weights}\n"
        return Sample(graph, expected, sum(flows) if any(p.gain for p in parts) else None, text)

    def sample(self, depth):
        if not depth or self.random.random() < 0.3:
            return self.kernel()
        return self.random.choice([self.pipeline, self.splitjoin])(depth - 1)
