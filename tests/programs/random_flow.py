"""Functions made of jumps, helpers and names for arrays, at random, to hold against Python."""

import itertools
import random

import numpy as np

from tests.frontend.python.harness import define

_HELPERS = """
def bump(a):
    a[0] += 1
    return a[1]
def either(a, b, k):
    for i in range(2):
        if a[i] > k:
            return b
    if k % 2:
        return a
    return a + b
def turned(a):
    c = np.zeros(len(a), np.int64)
    for i, e in enumerate(reversed(a)):
        c[i] = e + i
    return c
"""
_ARRAYS = ("a", "b", "u", "v")


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = lambda *choices: self.rng.choice(choices)
        self.left = self.rng.randint(4, 12)  # of the statements
        self.moves = self.pick(0, 1, 2, 2, 3)  # of those that give a name another array
        self.arrays = self.rng.sample(_ARRAYS, self.pick(2, 2, 3))

    def array(self):
        return self.rng.choice(self.arrays)

    def index(self, loops):
        return self.pick("n", *loops, *loops[-1:])

    def element(self, loops):
        return f"{self.array()}[{self.pick('0', '1', '-1', f'{self.index(loops)} % 2')}]"

    def number(self, loops):
        index, array = self.index(loops), self.array()
        plain = ["s", "t", index, self.element(loops), self.element(loops), "1", f"len({array})"]
        if self.rng.random() < 0.8:
            return self.pick(*plain)
        return self.pick(
            f"bump({array})",
            f"sum(e + {index} for e in {array} if {self.test(loops)})",
            f"max((e * k for k, e in zip(range({index}), {array})), default=t)",
            f"any(e > {index} for e in {array})",
            f"either({array}, {self.array()}, {index})[0]",
            f"({self.pick(*plain)} if o is None else o[0])",
        )

    def test(self, loops):
        index = self.index(loops)
        affine = self.pick(f"{index} % 2", f"{index} > 1", f"{index} == 0")
        data = self.pick(f"{self.element(loops)} % 3", "s % 2", f"t > {self.element(loops)}")
        return self.pick(affine, affine, data, data, f"{affine} and {data}", "o is None")

    def simple(self, loops):
        one, other = self.rng.sample(self.arrays, 2)
        value = f"{self.number(loops)} {self.pick('+', '-')} {self.number(loops)}"
        made = self.pick(
            f"np.full(3, {self.index(loops)})",
            f"np.full({self.index(loops)} % 3 + 2, 1)",
            f"turned({self.array()})",
            f"{self.array()}[::-1] + 1",
            f"either({one}, {other}, {self.index(loops)})",
            f"{other} if {self.test(loops)} else {one}",
            f"{other}[::-1]",
            f"{other}[int(len({other}) > 2):]",
        )
        if self.moves and self.rng.random() < (0.6 if loops else 0.2):
            self.moves -= 1
            return self.pick(
                f"{one}, {other} = {other}, {one}", f"{one} = {other}", *[f"{one} = {made}"] * 2
            )
        return self.pick(
            *[f"s = (3 * s + {value}) % 1009"] * 2,
            f"t = int({value})",
            *[f"{self.element(loops)} += {self.number(loops)}"] * 2,
            f"o = {self.pick('None', f'({value}, {one})', one)}",
        )

    def jump(self, loops):
        inside = ["break", "continue"] * 3 if loops else []
        return self.pick(*inside, "return s, t", f"return {self.array()}", "raise KeyError(s)")

    def loop(self, loops, room):
        own, index = "ijk"[len(loops)] * 2, self.index(loops)
        inner = self.block([*loops, own], room - 1)
        if self.rng.random() < 0.25:
            lines = [f"{own} = 0", f"while {own} < {index}:", f"    {own} += 1", *inner]
        else:
            head = self.pick(
                *[f"{own} in range({index})"] * 3,
                f"{own} in range(n, 0, -2)",
                f"{own} in range(0, 4, n + 1)",
                f"{own}, t in enumerate({self.array()})",
                f"{own} in (1, n)",
                f"{own}, _ in itertools.product(range({index}), range(2))",
            )
            lines = [f"for {head}:", *inner]
        return lines + (["else:", *self.block(loops, 0)] if self.rng.random() < 0.15 else [])

    def block(self, loops, room, least=1):
        lines = []
        for _ in range(self.rng.randint(least, 3)):
            if lines and self.left <= 0:
                break
            self.left -= 1
            roll = self.rng.random() if room and self.left > 0 else 1
            if roll < (0.2 if loops else 0.6) and len(loops) < 3:
                lines += self.loop(loops, room)
            elif roll < 0.5:
                lines += [f"if {self.test(loops)}:", *self.block(loops, room - 1)]
                lines += [f"    {self.jump(loops)}"] * self.pick(0, 1)
                lines += ["else:", *self.block(loops, room - 1)] if self.pick(0, 0, 1) else []
            else:
                lines.append(self.simple(loops))
        return [f"    {line}" for line in lines]


def source(seed):
    writer = _Writer(seed)
    start = "    s, t, o, u, v = 0, 1, None, np.arange(3), np.full(3, 2)"
    end = f"    return s, t, {', '.join(writer.arrays[:2])}"
    return "\n".join(["def f(a, b, n):", start, *writer.block([], 3, least=2), end])


def function(seed):
    return define(_HELPERS + source(seed), itertools=itertools)


def calls(seed):
    rng = np.random.default_rng(seed)
    return [(rng.integers(0, 5, 3), rng.integers(0, 5, 3), n) for n in (5, 4, 3, 2, 1, 0)]
