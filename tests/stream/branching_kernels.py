"""Random kernels whose pops and pushes lie in branches and loops, and which all share names."""

import copy
import itertools
import random

import numpy as np

from polyopt import stream
from tests.frontend.python.harness import define
from tests.stream.random_graphs import Port

_NAMES = ["a", "b", "k", "out", "src", "buf", "w", "x", "state"]


class _Starved(Exception):
    pass


class _Port(Port):
    def peek(self, offset):
        if offset >= len(self):
            raise _Starved
        return self[offset]

    def pop(self):
        self.peek(0)
        return self.popleft()


def fired(function, inputs, outputs, given):
    """What plain Python pushes to each of so many outputs."""
    ports, made, given = [*map(_Port, inputs)], [[] for _ in range(outputs)], copy.deepcopy(given)
    while True:
        pushed = [_Port() for _ in made]
        try:
            with np.errstate(all="ignore"):
                function(*ports, *pushed, **given)
        except _Starved:
            return made
        for whole, more in zip(made, pushed, strict=True):
            whole += map(np.int64, more)


def random_pipeline(seed, stateless=False):
    """The graph, a function that gives its outputs, and the kernels' text. Items are int64."""
    rng = random.Random(seed)
    has_state = not stateless and rng.random() < 0.4
    widths = [rng.choice([1, 1, 1, 2]) for _ in range(rng.randint(2, 4))]
    stages = [
        _Writer(rng, *pair, has_state, varies=not stateless and rng.random() < 0.2)
        for pair in itertools.pairwise(widths)
    ]
    functions = [define(each.text) for each in stages]

    def expected(*streams):
        for each, function in zip(stages, functions, strict=True):
            streams = fired(function, streams, len(each.outputs), each.given)
        return streams

    kernels = (stream.kernel(f)(**each.given) for each, f in zip(stages, functions, strict=True))
    return stream.pipeline(*kernels), expected, "\n".join(each.text for each in stages)


class _Writer:
    def __init__(self, rng, inputs, outputs, has_state, varies):
        self.rng, self.varies, self.has_state = rng, varies, has_state
        names = iter(rng.sample([*_NAMES, "dst"], 10))
        self.inputs, self.outputs, self.scalars, (self.local, self.table) = (
            [next(names) for _ in range(count)] for count in (inputs, outputs, 2, 2)
        )
        self.spare, self.counters = [*names], []
        self.given = {self.table: np.array([3, -1, 4, 2])}
        self.may_peek = rng.random() < 0.3
        ports = self.inputs + self.outputs
        uses = [each for each in ports for _ in range(rng.choice([1, 1, 2, 2, 4]))]
        lines = [f"{name} = np.int64({rng.randrange(3)})" for name in self.scalars]
        lines += [f"{self.local} = np.zeros(4, np.int64)", *self.block(uses, 2)]
        if varies:  # so that no firing repeats for ever
            lines.append(f"{self.inputs[0]}.pop()")
        head = f"def f({', '.join([*ports, self.table])}):"
        self.text = "\n".join([head, *_indented(lines)]) + "\n"

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def block(self, uses, depth):
        """Each port is used as often as it is named, unless the rates are to vary."""
        uses, lines = sorted(uses, key=lambda x: self.rng.random() + (x in self.outputs) / 2), []
        while uses or not lines or self.rng.random() < 0.2:
            count, roll = self.rng.randint(0, 3), self.rng.random() if depth else 1
            if roll < 0.3:
                some, uses = uses[:count], uses[count:]
                lines += self.branches(some, depth - 1)
            elif roll < 0.45 and self.spare:
                twice = [each for each in dict.fromkeys(uses) if uses.count(each) > 1][:count]
                for each in twice * 2:
                    uses.remove(each)
                lines += self.loop(twice, depth - 1)
            elif uses and count:
                lines.append(self.use(uses.pop(0)))
            else:
                lines.append(f"{self.place()} {self.pick('=', '+=', '^=')} {self.value()}")
        return lines

    def branches(self, uses, depth):
        lines = [f"if {self.test()}:", *_indented(self.block(uses, depth))]
        if self.rng.random() < 0.3:
            lines += [f"elif {self.test()}:", *_indented(self.block(uses, depth))]
        if (uses and not self.varies) or self.rng.random() < 0.3:
            lines += ["else:", *_indented(self.block(uses, depth))]
        return lines

    def loop(self, uses, depth):
        is_free = self.varies or not uses
        bounds = self.pick("2", "3, 0, -2", *(["0", "19", f"{self.value(0)} % 3"] * is_free))
        self.counters.append(name := self.spare.pop())
        body = self.block(uses, depth)
        if is_free and self.rng.random() < 0.5:
            leave = self.pick("break", "continue")
            body = [f"if {self.test()}:", *_indented([*self.block([], 0), leave]), *body]
        self.spare.append(self.counters.pop())
        return [f"for {name} in range({bounds}):", *_indented(body)]

    def use(self, port):
        if port in self.outputs:
            return f"{port}.push({self.value()})"
        return f"{self.place()} {self.pick('=', '+=')} {port}.pop()"

    def subscript(self):
        counted = (f"{each} % 4" for each in self.counters)
        return self.pick("0", "1", "1", "-1", *counted, *counted, self.chosen)

    def chosen(self):
        return f"{self.pick(*self.scalars)} & 3" if self.rng.random() < 0.3 else "0"

    def place(self):
        arrays = [self.local, *[self.table] * self.has_state]
        return self.pick(*self.scalars, lambda: f"{self.pick(*arrays)}[{self.subscript()}]")

    def value(self, depth=1):
        if depth and self.rng.random() < 0.7:
            a, b = self.value(0), self.value(0)
            forms = [f"{a} + {b}", f"{a} * 3 - {b}", f"max({a}, {b})", f"{a} % 5"]
            return self.pick(*forms, lambda: f"({a} if {self.test()} else {b})")
        ahead = [f"{each}.peek({self.pick(0, 1, *self.counters)})" for each in self.inputs]
        entry = f"{self.table}[{self.subscript()}]"
        return self.pick(self.place, self.place, self.place, entry, *ahead * self.may_peek)

    def test(self):
        data = f"{self.value(0)} {self.pick('> 3', '% 2 == 0', f'< {self.value(0)}')}"
        borders = [f"{each} {self.pick('== 1', '> 0')}" for each in self.counters]
        return self.pick(data, *borders, *(f"{each} and {data}" for each in borders))


def _indented(lines):
    return [f"    {line}" for line in lines]
