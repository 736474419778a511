"""Seeded generators of small programs: arbitrary nests, products and interval recurrences."""

import random
from dataclasses import dataclass

import numpy as np

from tests.frontend.python.harness import define


@dataclass(frozen=True)
class Program:
    """A function `f` of some arrays and a size `n`, with options to compile it under.

    An array is given by its type, its rank, its memory order, and the range of its values.
    """

    source: str
    arrays: tuple[tuple[str, int, str, tuple[float, float]], ...]
    extent: tuple[int, int]  # each axis has `extent[0] * n + extent[1]` elements
    options: dict
    sizes: tuple[int, ...]
    tolerance: float = 0.0
    specials: tuple[float, ...] = ()  # these are sprinkled over the float arrays

    def function(self):
        return define(self.source, inf=np.inf)

    def arguments(self, n):
        rng = np.random.default_rng(n)
        arrays = []
        for dtype, rank, order, (low, high) in self.arrays:
            shape = (self.extent[0] * n + self.extent[1],) * rank
            if dtype == "bool":
                values = rng.random(shape) < high
            elif isinstance(high, float):
                values = rng.uniform(low, high, shape)
            else:
                values = rng.integers(low, high, shape)
            array = np.asarray(values, dtype, order=order)
            if self.specials and array.dtype.kind == "f":
                rare = rng.random(shape) < 0.03
                array[rare] = rng.choice(self.specials, rare.sum())
            arrays.append(array)
        return *arrays, n

    def __str__(self):
        return f"{self.source}\n# {self.arrays}\n# {self.options}"


def indented(lines):
    return [f"    {line}" for line in lines]


def nested(headers, body):
    for header in reversed(headers):
        body = [header, *indented(body)]
    return body


def random_nest(seed):
    """Any nest of up to three loops. Floats hold whole numbers, so no order of sums rounds."""
    rng = random.Random(seed)
    types = ["int64", "int32", "int16", "float64", "int8", "float32", "uint32"]
    mixed = rng.random() < 0.3
    dtypes = [rng.choice(types) for _ in range(4)] if mixed else [rng.choice(types[:4])] * 4
    writer = _NestWriter(rng, dtypes)
    body = [f"s = np.{dtypes[0]}(1)", f"u = np.{dtypes[2]}(2)"]
    for _ in range(rng.choice([1, 1, 2])):
        body += writer.loop([], rng.choice([1, 2, 2, 3, 3]))
    body += rng.choice([[], [], ["return s"], ["return s, u"]])
    options = {"layout": rng.choice(["auto", "source", "channels", "channels", "blocked"])}
    options["cpu"] = rng.choice([None, None, "x86-64", "haswell"])
    options["tile"] = rng.choice([(4, 4), (3, 8), (8, 2)])
    options["reassociate"] = not (mixed and any("float" in each for each in dtypes))
    if rng.random() < 0.25:
        # Most of these are illegal, and must be refused; the rest must be right.
        functions = ["i", "j", "i + j", "-i", "j - i", "2 * i + j", "k", "-j", "i // 2", "i + k"]
        options["time"] = rng.sample(functions, rng.choice([0, 1, 1, 2]))
        options["space"] = rng.sample(functions, rng.choice([0, 1, 1]))
        options["layout"] = rng.choice(["auto", "source"])
    shapes = zip(dtypes, (2, 2, 1, 1), strict=True)
    arrays = [(dtype, rank, rng.choice("CCF"), (0, 6)) for dtype, rank in shapes]
    source = "\n".join(nested(["def f(a, b, x, y, p, n):"], body))
    return Program(source, (*arrays, ("int32", 1, "C", (0, 5))), (4, 12), options, (0, 1, 2, 5, 19))


class _NestWriter:
    """Loop variables stay between 0 and n + 1, and subscripts between 0 and 4n + 11."""

    def __init__(self, rng, dtypes):
        self.rng = rng
        self.is_float = any("float" in each for each in dtypes)
        self.statements = 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def loop(self, outer, depth):
        name = "ijk"[len(outer)]
        low, high = self.pick("0", "0", "1"), self.pick("n", "n", "n", "n - 1", "n + 1", "n // 2")
        if outer and self.rng.random() < 0.5:
            v = self.rng.choice(outer)
            low, high = self.pick(
                (v, high),
                (f"{v} + 1", high),
                (low, v),
                (low, f"n - {v}"),
                (f"max(0, {v} - 3)", f"min(n, {v} + 4)"),
                (f"{v} // 2", high),
                (f"{v} % 2", high),
                (f"min(p[{v}], n)", f"min(p[{v} + 1], n)"),
            )
        step = self.pick(1, 1, 1, 1, 1, 1, -1, -1, 2, -2, 3)
        bounds = f"{low}, {high}" if step > 0 else f"{high} - 1, {low} - 1"
        header = f"for {name} in range({bounds}{f', {step}' * (step != 1)}):"
        inside = [*outer, name]
        if depth == 1:
            return nested([header], self.block(inside, self.pick(1, 1, 2, 3)))
        before, after = (self.block(inside, self.pick(0, 0, 0, 1)) for _ in range(2))
        inner = self.loop(inside, depth - 1)
        if self.rng.random() < 0.1:
            inner = nested([f"if {self.condition(inside)}:"], inner)
        if self.rng.random() < 0.25:
            scalar = self.pick("s", "u")
            before.append(f"{scalar} = {self.element(inside)}")
            after.append(f"{self.element(inside)} = {scalar}")
        if self.rng.random() < 0.12:
            inner += self.loop(inside, 1)
        return nested([header], before + inner + after)

    def block(self, loops, count):
        count = min(count, max(5 - self.statements, 1))
        self.statements += count
        return [line for _ in range(count) for line in self.guarded(loops)]

    def guarded(self, loops):
        lines, chance = self.statement(loops), self.rng.random()
        if chance < 0.04:
            return [*nested([f"if {self.condition(loops)}:"], ["continue"]), *lines]
        if chance < 0.3:
            lines = nested([f"if {self.condition(loops)}:"], lines)
        return lines + nested(["else:"], self.statement(loops)) if 0.04 <= chance < 0.1 else lines

    def statement(self, loops):
        # Leaving the innermost loop out of a target makes a reduction along it.
        along = loops[:-1] if self.rng.random() < 0.35 else loops
        target = self.pick("s", "u") if self.rng.random() < 0.2 else self.element(along)
        value, extremum = self.value(loops, 2), self.pick("min", "max")
        comparison = self.pick("<", "<=", ">", ">=")
        update = self.pick("+", "+", "-") if self.is_float else self.rng.choice("++-*^|&")
        better = f"if {value} {comparison} {target}:"
        return self.pick(
            [f"{target} = {value}"],
            [f"{target} = {value}"],
            [f"{target} {update}= {value}"],
            [f"{target} {update}= {value}"],
            [f"{target} = {extremum}({target}, {value})"],
            nested([better], [f"{target} = {value}"]),
            nested([better], [f"{target} = {value}", f"{self.element(along)} = {loops[-1]}"]),
            [f"t = {value}", f"{target} = t + {self.element(loops)}"],
        )

    def value(self, loops, depth):
        if depth == 0 or self.rng.random() < 0.3:
            return self.pick("s", "u") if self.rng.random() < 0.1 else self.element(loops)
        left, right = self.value(loops, depth - 1), self.value(loops, depth - 1)
        return self.pick(
            f"({left} + {right})",
            f"({left} - {right})",
            f"({left} {'+' if self.is_float else '*'} {right})",
            f"({left} + {self.pick(1, 3, *loops)})",
            f"{self.pick('min', 'max')}({left}, {right})",
            f"({left} if {self.condition(loops)} else {right})",
        )

    def condition(self, loops):
        v, w = self.rng.choice(loops), self.rng.choice(loops)
        return self.pick(
            f"({v} + {w}) % {self.pick(2, 3)} == {self.pick(0, 1)}",
            f"{v} % 3 != 1",
            f"{v} {self.pick('<', '>=', '==', '!=')} {w} + {self.pick(0, 1, 2)}",
            f"{v} + {w} < n",
            f"{v} == {self.pick(0, 1, 'n - 1')}",
            f"{self.element(loops)} > 2",
            f"p[{v}] > 1",
            f"{v} > 1 and {self.element(loops)} < 4",
        )

    def element(self, loops):
        array = self.rng.choice("aaabbxy")
        subscripts = [self.subscript(loops) for _ in range(2 if array in "ab" else 1)]
        if len(loops) > 1 and array in "ab" and self.rng.random() < 0.6:
            subscripts = [v + self.pick("", "", "", " + 1") for v in self.rng.sample(loops, 2)]
        return f"{array}[{', '.join(subscripts)}]"

    def subscript(self, loops):
        if not loops:
            return self.pick("0", "1", "n")
        v, w = self.rng.choice(loops), self.rng.choice(loops)
        if self.rng.random() < 0.65:
            return v + self.pick("", "", " + 1", " + 2")
        return self.pick(
            f"{v} + {w}",
            f"n + 1 + {v} - {w}",
            f"n + 1 - {v}",
            f"2 * {v} + 1",
            f"{v} // 2",
            f"{v} % 3",
            f"p[{v}]",
            "0",
        )


def random_product(seed):
    """Three loops around a reduction, as in matrix products, convolutions and factorisations."""
    rng = random.Random(seed)
    dtypes = [rng.choice(["int32", "int64", "int16", "int8"])] * 3
    if rng.random() < 0.3:
        dtypes = [rng.choice(["int32", "int64", "int16", "uint8"]) for _ in range(3)]

    def element(array, *axes):
        offsets = ["{}", "{}", "{}", "{}", "{} + 1", "n + 5 - {}", "2 * {}"]
        return f"{array}[{', '.join(rng.choice(offsets).format(a) for a in rng.sample(axes, 2))}]"

    headers, loops = [], rng.sample("ijk", 3)
    for depth, name in enumerate(loops):
        bounds = [("0", "n"), ("0", "n"), ("1", "n - 1"), ("0", "n // 2"), ("0", "5")]
        for v in loops[:depth]:
            bounds += [("0", v), (f"{v} + 1", "n"), (f"max(0, {v} - 5)", f"min(n, {v} + 3)")]
        span = "range({}, {}{})".format(*rng.choice(bounds), rng.choice([""] * 9 + [", 2"]))
        headers.append(f"for {name} in {rng.choice([span] * 4 + [f'reversed({span})'])}:")

    target = element("c", "i", "j")
    left = rng.choice([element("a", "i", "k")] * 3 + [element("c", "i", "k"), "a[i + k, 0]"])
    right = [element("b", "k", "j")] * 4 + [element("c", "k", "j"), "b[k, j + k]", "b[p[k], j]"]
    term = f"{left} {rng.choice('**+^')} {rng.choice(right)}"
    term += rng.choice(
        [""] * 5 + [" + a[i, j]", " + a[k, k]", " // (p[k] + 1)", " + a[p[i], p[j]]"]
    )
    body = rng.choice(
        [
            [f"{target} {rng.choice('++-^|')}= {term}"],
            [f"{target} = {rng.choice(['min', 'max'])}({target}, {term})"],
            nested([f"if {term} >= {target}:"], [f"{target} = {term}", "d[i, j] = k"]),
            [f"{target} += {term}", f"{element('d', 'i', 'j')} += {left}"],
        ]
    )
    guards = ["p[k] > 0", "p[i] != p[j]", "i != j", "(i + k) % 2 == 0", f"{left} > 2", "k < j"]
    body = nested([f"if {rng.choice(guards)}:"] * (rng.random() < 0.35), body)
    body = nested(headers[2:], body)
    if loops[2] == "k":
        body = [f"{target} = d[j, i]"] * (rng.random() < 0.3) + body
        body += [rng.choice([f"{target} //= 3", f"d[i, j] = {target}"])] * (rng.random() < 0.3)
    source = "\n".join(nested(["def f(a, b, c, d, p, n):", *headers[:2]], body))
    arrays = [(dtype, 2, rng.choice("CCF"), (0, 6)) for dtype in (*dtypes, dtypes[2])]
    options = {
        "layout": rng.choice(["blocked"] * 4 + ["channels"]),
        "cpu": rng.choice([None, None, "x86-64", "haswell"]),
        "tile": rng.choice([(4, 4), (8, 8), (3, 5), (7, 16), None]),
    }
    return Program(source, (*arrays, ("int32", 1, "C", (0, 4))), (2, 12), options, (0, 1, 2, 6, 19))


# The loops over an interval (i, j) of at least `w`, in which shorter ones come first.
_ORDERS = (
    ("for l in range({w}, n):", "for i in range(n - l):", "j = i + l"),
    ("for l in range({w} + 1, n + 1):", "for i in range(n - l, -1, -1):", "j = i + l - 1"),
    ("for l in range({w}, n):", "for j in range(l, n):", "i = j - l"),
    ("for i in range(n - 1, -1, -1):", "for j in range(i + {w}, n):", "pass"),
    ("for j in range(n):", "for i in range(j - {w}, -1, -1):", "pass"),
    ("for r in range(n):", "for l in range({w}, r + 1):", "i, j = n - 1 - r, n - 1 - r + l"),
)
# Where the interval (i, j) is stored.
_STORAGE = (
    "{i} + 1, {j} + 1",
    "{i} + 1, {j} + 1",
    "{j} + 2, {i} + 1",
    "{j} - ({i}) + 2, {i} + 1",
    "{j} + 1, {j} - ({i}) + 2",
    "n - ({i}), n + 1 - ({j})",
)
# The range of k, and the two parts.
_SPLITS = (
    ("i + 1", "j", ("i", "k"), ("k", "j")),
    ("i + 1", "j", ("i", "k"), ("k", "j")),
    ("i", "j", ("i", "k"), ("k + 1", "j")),
    ("i", "j + 1", ("i", "k - 1"), ("k + 1", "j")),
    ("i + 1", "j - 1", ("i + 1", "k"), ("k + 1", "j - 1")),
    ("i", "j", ("i", "k"), ("k", "j")),
    ("i + 2", "j - 2", ("i", "k - 1"), ("k + 1", "j - 1")),
)


def random_interval_program(seed):
    """A recurrence over intervals, in one of the many ways that it could have been written."""
    rng = random.Random(seed)
    writer = _IntervalWriter(rng)
    source = "\n".join(nested(["def f(t, u, note, w, s, n):"], writer.body()))
    dtype = writer.dtype
    values = (0.1, 0.5) if writer.rounds else (0, 0.15) if dtype == "bool" else (0, 30)
    table = (dtype, 2, rng.choice("CCF"), values)
    arrays = (table, table, ("int32", 2, "C", (0, 9)), (dtype, 1, "C", values))
    options = {
        "layout": rng.choice(["blocked"] * 5 + ["channels", "auto"]),
        "cpu": rng.choice([None, None, "x86-64", "haswell"]),
        "tile": rng.choice([(4, 4), (4, 4), (8, 8), (3, 5), (2, 8), (8, 4), (5, 16), (1, 1)]),
    }
    tolerance = (1e-3 if dtype == "float32" else 1e-10) if writer.rounds else 0.0
    sizes = (0, 1, 2, 3, 5, 9, 17, 26)
    # A NaN is left out, as where it ends up in a minimum depends on the order of the operands.
    specials = rng.choice([(), (), (np.inf,), (np.inf, 0.0)]) if writer.op != "max" else (-np.inf,)
    arrays += (("uint8", 1, "C", (0, 4)),)
    return Program(source, arrays, (1, 5), options, sizes, tolerance, specials)


class _IntervalWriter:
    def __init__(self, rng):
        self.rng = rng
        self.op = rng.choice(["min", "min", "max", "max", "+", "+", "^", "|"])
        integers = ["int32", "int64", "int16", "uint8"]
        types = {"^": integers, "|": ["bool"]}.get(self.op, [*integers, "float64", "float32"])
        self.dtype = rng.choice(types)
        self.rounds = self.op == "+" and "float" in self.dtype
        self.times = {"min": "+", "max": "+", "|": "&"}.get(self.op, "*")
        self.storage = {"t": rng.choice(_STORAGE)}
        self.storage["u"] = self.storage["t"] if rng.random() < 0.7 else rng.choice(_STORAGE)
        self.storage["note"] = self.storage["t"]
        self.tables = ["t", "u"] if rng.random() < 0.3 else ["t"]

    def chance(self, probability):
        return self.rng.random() < probability

    def at(self, table, i="i", j="j"):
        return f"{table}[{self.storage[table].format(i=i, j=j)}]"

    def body(self):
        rng = self.rng
        if self.chance(0.12):
            return self.split_outside()
        outer, inner, ends = (
            line.format(w=rng.choice([0, 1, 1, 2])) for line in rng.choice(_ORDERS)
        )
        point = [] if ends == "pass" else [ends]
        for table in reversed(self.tables):
            point += self.plain(table) if self.chance(0.4) else []
            if table == "t" or self.chance(0.5):
                point += self.reduction(table)
            point += self.plain(table) if self.chance(0.25) else []
        rows = nested([inner], point)
        if outer.startswith("for i") and self.chance(0.3):
            rows.insert(0, f"{self.at('t', 'i', 'i')} = w[i]")
        return nested(["for again in range(2):"] * self.chance(0.06) + [outer], rows)

    def split_outside(self):
        """The split point is not the innermost loop, so each part is pushed to its users."""
        headers = self.rng.choice(
            [
                ("i in range(n - 1, -1, -1)", "k in range(i + 1, n)", "j in range(k + 1, n)"),
                ("j in range(n)", "k in range(j - 1, -1, -1)", "i in range(k)"),
                ("k in range(n)", "i in range(k)", "j in range(k + 1, n)"),
                ("k in range(n)", "i in range(n)", "j in range(i, n)"),
            ][: 4 if self.storage["t"] in _STORAGE[:3] else 3]
        )
        term = self.term(("i", "k"), ("k", "j"), ["t"])
        return nested([f"for {each}:" for each in headers], self.update(self.at("t"), term))

    def plain(self, table):
        target, other = self.at(table), self.rng.choice(self.tables)
        near = self.at(
            other, *self.rng.choice([("i + 1", "j"), ("i", "j - 1"), ("i + 1", "j - 1")])
        )
        value = self.rng.choice([near, f"{near} {self.times} w[j]", "w[i]", self.at(other)])
        lines = [f"{target} = {value}"] if self.chance(0.5) else self.fold(target, value)
        guard = self.rng.choice(["s[i] + s[j] == 3", "j - i > 3", "j == i + 1"])
        return nested([f"if {guard}:"] * self.chance(0.3), lines)

    def reduction(self, table):
        rng = self.rng
        low, high, left, right = rng.choice(_SPLITS)
        if self.chance(0.12):
            low, high = rng.choice([(f"max({low}, j - 6)", high), (low, f"min({high}, i + 7)")])
        header, first = rng.choice(
            [(f"for k in range({low}, {high}):", [])] * 4
            + [
                (f"for k in reversed(range({low}, {high})):", []),
                (f"for k in range({low}, {high}, 2):", []),
                (f"for m in range({high} - ({low})):", [f"k = {low} + m"]),
                (f"for m in range({high} - ({low})):", [f"k = {high} - 1 - m"]),
            ]
        )
        term = self.term(left, right, self.tables)
        target = self.at(table)
        if self.chance(0.6):
            lines = nested([header], first + self.update(target, term))
        else:
            start = rng.choice([target, "w[i]", self.at(table, "i", "j - 1")])
            if self.op == "min" and self.dtype in ("int32", "float64") and high == "j + 1":
                start = "inf"
            lines = [f"best = {start}", *nested([header], first + self.update("best", term))]
            lines += [f"{target} = best"] if self.chance(0.7) else self.fold(target, "best")
        guard = rng.choice(["s[i] != s[j]", "j - i > 2", "(i + j) % 3 != 0"])
        return nested([f"if {guard}:"] * self.chance(0.15), lines)

    def term(self, left, right, tables):
        rng = self.rng
        factors = [self.at(rng.choice([*tables, *tables, *tables, "u"]), *p) for p in (left, right)]
        if self.chance(0.35):
            extra = ["w[k]", "w[i]", "w[j + 1]", f"w[i] {self.times} w[k] {self.times} w[j]"]
            extra += [self.at("u"), self.at("u", *left)]
            factors.append(rng.choice([*extra, self.at("t", "i + 1", "j")]))
        if self.chance(0.08):
            factors[0] = f"({factors[0]} if k > i + 1 else w[i])"
        rng.shuffle(factors)
        return f" {self.times} ".join(factors + ["0.25"] * self.rounds)

    def update(self, target, term):
        lines = self.fold(target, term)
        if self.op in ("min", "max") and self.chance(0.45):
            sign = ("<" if self.op == "min" else ">") + self.rng.choice(["", "="])
            notes = [f"{self.at('note')} = k"] * self.chance(0.5)
            lines = [f"c = {term}", *nested([f"if c {sign} {target}:"], [f"{target} = c", *notes])]
        guards = ["s[k] != s[j]", "s[i] + s[k] > 1", "k - i > 1", "(k + j) % 2 == 0", "s[k] > 0"]
        guards += ["s[i] != s[j]", "k != i + 3", "j - k < 9 and s[k] != s[i]"]
        return nested([f"if {self.rng.choice(guards)}:"] * self.chance(0.3), lines)

    def fold(self, target, term):
        if self.op not in ("min", "max"):
            return [f"{target} {self.op}= {term}"]
        operands = self.rng.sample([target, term], 2)
        return [f"{target} = {self.op}({', '.join(operands)})"]
