"""Random scans of a text as people write them: scalars, nested branches, borders and `continue`."""

import random

import numpy as np

PARAMETERS = "x, y, m, rows, seen, counts, delta, starts"
_HEAD = f"""def f({PARAMETERS}):
    n = len(x)
    o = np.zeros(n, np.bool_)
    v = np.zeros((3, n), np.uint8)
"""
_LOOPS = [
    *["range(2, n - 2)"] * 6,
    "range(2, n - 2, 2)",
    "range(3, n - 2, 3)",
    "range(2, min(n - 2, 600))",
    "range(n // 2 + 2, n - 2)",
    "range(starts[0], n - 2)",
    "range(n - 3, 1, -1)",
]
_BORDERS = ["p == 2", "p == n - 3", "p < 64", "p >= n - 9", "p % 3 == 1", "2 * p < n", "n > 70"]


def arguments(n):
    rng = np.random.default_rng(n)
    return (
        rng.integers(4, size=n).astype(np.uint8),
        rng.integers(4, size=2 * n).astype(np.int16)[::-2],
        rng.random(n) < 0.5,
        (rng.random((n, 2)) < 0.5).astype(np.int32),
        rng.random(4) < 0.5,
        np.array([5, -1, 0, 1000]),
        np.array([[1, 0, 2, 2], [2, 2, 0, 1], [0, 1, 1, 2]]),
        np.array([3]),
    )


def random_scan(seed):
    return _Writer(seed).function()


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.windows = []

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def function(self):
        flag, number = (lambda: self.pick("True", "False", "n > 4")), self.rng.randrange
        lines = [f"a = {flag()}", f"b = {flag()}", f"s = {number(3)}", f"t = {number(3)}"]
        lines += [f"last = np.uint8({number(5)})", f"c = {number(9)}", "w = 7"]
        for turn in range(self.pick(1, 1, 1, 2)):
            loop = [f"for p in {self.pick(*_LOOPS)}:", *_indented(self.block(2, 4))]
            if self.rng.random() < 0.15:
                outer = self.pick("if n > 3 and x[1] > 0:", "if n % 2:", "for again in range(2):")
                loop = [outer, *_indented(loop)]
            if turn and self.rng.random() < 0.7:
                lines += ["a = b = False", "s = t = 0", "last = np.uint8(1)"]
            lines += loop
            if self.rng.random() < 0.25:
                lines += ["if n > 3:", "    " + self.outside()]
        kept = self.rng.sample(["a", "b", "s", "t", "last", "c", "w", "o", "v"], 5)
        return _HEAD + "\n".join(_indented([*lines, f"return {', '.join(kept)}"])) + "\n"

    def outside(self):
        return self.pick(
            "m[0] = not m[1]",
            "m[n - 1] = m[n - 2] or x[0] == 1",
            "o[n - 3] = a",
            "b = m[n - 3]",
            "c += o[2]",
            "seen[1] = b",
            "counts[x[0]] += c",
            "c, w = w, c",
        )

    def block(self, depth, most=2):
        return [x for _ in range(self.rng.randint(1, most)) for x in self.statement(depth)]

    def statement(self, depth):
        roll = self.rng.random() if depth else 1
        if roll < 0.3:
            lines = [f"if {self.test()}:", *_indented(self.block(depth - 1))]
            if self.rng.random() < 0.2:
                lines.append("    continue")
            if self.rng.random() < 0.3:
                lines += [f"elif {self.test()}:", *_indented(self.block(depth - 1))]
            if self.rng.random() < 0.5:
                lines += ["else:", *_indented(self.block(depth - 1))]
            return lines
        if roll < 0.38:
            name = f"j{len(self.windows)}"
            bounds = self.pick("2", "min(p - 1, 3)", "2, -1, -1", "p % 2, 3", "starts[0]")
            self.windows.append(name)
            body = self.block(depth - 1)
            return [f"for {self.windows.pop()} in range({bounds}):", *_indented(body)]
        return [self.assignment()]

    def assignment(self):
        flag, small = self.flag, self.small
        return self.pick(
            lambda: f"{self.pick('a', 'b')} {self.pick('=', '=', '|=', '&=', '^=')} {flag()}",
            lambda: f"{self.pick('a', 'b')} = {self.pick('True', 'False')}",
            lambda: f"{self.pick('s', 't')} = {small()}",
            lambda: f"{self.pick('o', 'm')}[{self.pick('p', 'p', 'p + 1')}] = {flag()}",
            lambda: f"{self.pick('o', 'm')}[p] {self.pick('|=', '&=', '^=')} {flag()}",
            lambda: f"v[{self.row()}, p] = {flag()}",
            lambda: f"rows[p, {self.pick('0', '1', 's % 2')}] = {flag()}",
            lambda: f"c {self.pick('+=', '-=')} {self.pick('1', '3', small, self.counted)}",
            lambda: f"counts[{self.pick('0', 's', 'x[p] & 3')}] += {self.pick('1', small)}",
            lambda: f"seen[{self.pick('0', 's', 'p % 2', 'x[p]')}] = {flag()}",
            lambda: f"w = {self.pick('7', '9', '9')}",
            lambda: self.pick("a, b = b, a", "s, t = t, s", "last = x[p] & 3", "last = x[p] & 3"),
        )

    def counted(self):
        return f"int({self.flag()})"

    def row(self):
        return self.pick("0", "1", "s", *self.windows)

    def back(self):
        return self.pick("p", "p - 1", "p - 1", "p - 2", *(f"p - {j}" for j in self.windows))

    def byte(self):
        return f"{self.pick('x', 'x', 'y')}[{self.pick(self.back, 'p', 'p + 1', 'n - 1 - p')}]"

    def small(self):
        """From 0 to 2."""
        return self.pick(
            "0",
            "2",
            "s",
            "t",
            "(s + 1) % 3",
            "min(t + 1, 2)",
            "p % 3",
            lambda: f"int(delta[{self.pick('s', 't')}, {self.byte()}])",
            lambda: f"({self.small()} if {self.flag(0)} else {self.small()})",
        )

    def test(self):
        return self.pick(self.flag, self.flag, lambda: self.pick(*_BORDERS))

    def flag(self, depth=1):
        if depth and self.rng.random() < 0.45:
            return f"({self.flag(0)} {self.pick('and', 'or', '!=', 'and not')} {self.flag(0)})"
        return self.pick(
            "a",
            "b",
            lambda: f"({self.pick(*_BORDERS)})",
            lambda: f"({self.byte()} {self.pick('==', '!=', '<')} {self.rng.randrange(4)})",
            lambda: f"({self.byte()} == {self.pick(self.byte, 'last')})",
            lambda: f"({self.pick('s', 't')} {self.pick('== 0', '> 1', '== t')})",
            lambda: f"{self.pick('o', 'm')}[{self.back()}]",
            lambda: f"(v[{self.row()}, {self.back()}] == 1)",
            lambda: f"(rows[{self.back()}, {self.pick('0', '1')}] > 0)",
            lambda: f"seen[{self.pick('0', '1', 's', 'p % 2')}]",
        )


def _indented(lines):
    return [f"    {line}" for line in lines]
