"""Seeded random Boolean nests, as Python source, with arguments for them."""

import numpy as np

ROWS = 3
SIGNATURE = "def nest(text, pattern, table, s, a, n, m):"


class _Writer:
    def __init__(self, random):
        self.random = random
        self.is_transposed = random.random() < 0.2
        self.lines = []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def element(self, array, row, position):
        return (
            f"{array}[{position}, {row}]" if self.is_transposed else f"{array}[{row}, {position}]"
        )

    def row(self, inner):
        return self.pick("0", "1", "2", *(["j", "j", "m - 1 - j"] if inner else []))

    def leaf(self, back, inner):
        position = (
            f"p - {self.random.integers(back + 1)}" if back < 9 else f"p - {self.pick(0, 1, back)}"
        )
        j = "j" if inner else self.pick(0, 1)
        return self.pick(
            *[self.element(self.pick("a", "t"), self.row(inner), position)] * 6,
            f"s[{position}]",
            "s[n - 1 - p]",
            f"(text[{position}] == pattern[{j}])",
            f"(1 <= text[{position}] < 3)",
            f"(text[{position}] {self.pick('==', '<')} text[p])",
            f"(table[{j}, text[{position}]] == 1)",
            f"(p % 3 == {j})",
            f"(p {self.pick('>', '<', '==')} {self.pick(2, 70, 'n - 2', 'n // 2', 'm')})",
            f"(p + 1 < n and text[p + 1] != {j})",
            "carried",
        )

    def test(self, back, inner, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            return self.leaf(back, inner)
        a, b, c = (self.test(back, inner, depth - 1) for _ in range(3))
        return self.pick(
            *(f"({a} {op} {b})" for op in ("and", "or", "&", "|", "|", "&", "^", "!=")),
            f"(not {a})",
            f"({a} if {b} else {c})",
            f"(int({a}) + int({b}) + int({c}) >= 2)",
        )

    def statement(self, back, inner):
        target = self.element(
            self.pick("a", "t"), self.row(inner), f"p - {self.pick(0, 0, min(back, 1))}"
        )
        x, y = self.test(back, inner), self.test(back, inner, 1)
        return self.pick(
            *([f"{target} {op}= {x}"] for op in ("", "|", "|", "&", "^")),
            [f"if {x}:", f"    {target} = True"],
            [f"if {y}:", f"    {target} = {x}", "else:", f"    out[p] = {y}"],
            [f"temporary = {x}", f"{target} = temporary or {y}"],
            [f"out[p] |= {x}"],
            [f"count += {x}"],
            [f"if {x}:", "    count -= 2", "    found = True"],
            [f"carried = {x}"],
        )

    def sweep(self):
        back = self.pick(0, 1, 1, 2, 3, 66)
        stop, step = self.pick("n", "n", "n - 1", "min(n, 600)"), self.pick(1, 1, 1, 2)
        stream = f"for p in range({back}, {stop}, {step}):"
        loops = self.pick([stream], [stream, "for j in range(m):"], ["for j in range(m):", stream])
        body = [x for _ in range(self.pick(1, 2, 3)) for x in self.statement(back, len(loops) > 1)]
        self.lines += ["carried = s[0] if n > 0 else False"] if loops[0] == stream else []
        for depth, loop in enumerate(loops):
            self.lines += ["    carried = True"] * (depth == 1 and loop == stream)
            self.lines.append("    " * depth + loop)
        self.lines += ["    " * len(loops) + each for each in body]

    def single(self):
        position = self.pick("0", "1", "n - 1")
        target, other = (self.element(self.pick("a", "t"), self.row(False), position) for _ in "ab")
        value = self.pick("True", f"not {other}", f"text[{position}] == 1")
        self.lines += ["if n > 1:", f"    {target} = {value}"]


def random_nest(seed):
    """The source, and a function from a length to arguments."""
    random = np.random.default_rng(seed)
    writer = _Writer(random)
    shape = f"(n, {ROWS})" if writer.is_transposed else f"({ROWS}, n)"
    writer.lines += [f"t = np.{writer.pick('zeros', 'ones')}({shape}, np.bool_)"]
    writer.lines += ["out = np.zeros(n, np.bool_)", "count = 0", "found = False"]
    for _ in range(writer.pick(1, 2, 3)):
        if random.random() < 0.4:
            writer.single()
        writer.sweep()
    last = writer.element("t", 1, "n - 1")
    writer.lines.append(f"return out, count, found, n > 0 and {last}")
    source = "\n    ".join([f"import numpy as np\n\n\n{SIGNATURE}", *writer.lines]) + "\n"
    pattern, table = (
        random.integers(4, size=ROWS, dtype=np.uint8),
        random.integers(2, size=(ROWS, 256)),
    )

    def arguments(n):
        density = writer.pick(0.02, 0.5, 0.98)
        a = random.random((n, ROWS) if writer.is_transposed else (ROWS, n)) < density
        text = random.integers(4, size=n, dtype=np.uint8)
        return text, pattern, table, random.random(n) < density, a, n, ROWS

    return source, arguments
