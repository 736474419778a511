"""Seeded generators of time-stepped stencils, and of recurrences over local tables."""

import random

from tests.programs.random_nests import Program, nested

_SIZES = (0, 1, 2, 3, 6, 13, 22)


def _options(rng):
    return {
        "layout": rng.choice(["auto", "auto", "blocked", "blocked", "blocked", "channels"]),
        "cpu": rng.choice([None, None, "x86-64", "haswell"]),
        "tile": rng.choice([None, (4,), (4, 8), (3, 5), (8, 2), (2, 3, 8), (16, 4), (1, 4)]),
    }


def _shifted(name, offset):
    return f"{name} {'+-'[offset < 0]} {abs(offset)}" if offset else name


def _header(name, start, stop, step):
    span = f"range({start}, {stop})"
    return f"for {name} in {span if step > 0 else f'reversed({span})'}:"


def random_stencil(seed):
    """Sweeps over two grids, in place or from one to the other. Integers wrap, so all is exact."""
    rng = random.Random(seed)
    names = "ijk"[: rng.choice([1, 1, 2, 2, 2, 2, 3])]
    dtype = rng.choice(["int32", "int64", "int16", "float64", "float32"])
    reach = rng.choice([1, 1, 2])

    def element(array):
        offsets = (rng.choice([0, rng.randint(-reach, reach)]) for _ in names)
        return f"{array}[{', '.join(map(_shifted, names, offsets))}]"

    def sweep(target, sources):
        terms = [element(rng.choice(sources)) for _ in range(rng.randint(2, 4))]
        terms += [rng.choice(["w[t]", f"w[{names[-1]}]"])] * (rng.random() < 0.25)
        value = " + ".join(terms)
        value = f"({value}) * 0.25" if "float" in dtype else rng.choice([value, f"({value}) ^ 5"])
        lines = [f"{target}[{', '.join(names)}] {rng.choice(['=', '=', '=', '+='])} {value}"]
        guard = rng.choice(["(t + i) % 2 == 0", "i > t", f"w[{names[-1]}] > 2"])
        lines = nested([f"if {guard}:"] * (rng.random() < 0.15), lines)
        stops = ["n + 2"] * 5 + ["n + 1", "n + 2 - t"]
        steps = [1] * 7 + [-1]
        return nested([_header(v, 2, rng.choice(stops), rng.choice(steps)) for v in names], lines)

    forms = [("aa",), ("aab",), ("ba", "ab"), ("ba", "ab"), ("bab", "aab")]
    body = [line for target, *sources in rng.choice(forms) for line in sweep(target, sources)]
    if rng.random() < 0.2:
        body.append(f"a[{', '.join(rng.choice(['1', '2', 'n + 2']) for _ in names)}] = w[t]")
    source = "\n".join(nested(["def f(a, b, w, n):", "for t in range(n // 2 + 1):"], body))
    grid = (dtype, len(names), rng.choice("CCCF"), (0, 9))
    options = _options(rng) | {"reassociate": "float" not in dtype}
    sizes = _SIZES[: -2 if len(names) == 3 else None]
    return Program(source, (grid, grid, (dtype, 1, "C", (0, 6))), (1, 4), options, sizes)


def random_alignment(seed):
    """A recurrence over up to three local tables, which may or may not be contractible."""
    rng = random.Random(seed)
    writer = _AlignmentWriter(rng)
    source = "\n".join(nested(["def f(x, y, out, n):"], writer.body()))
    arrays = (*[("uint8", 1, "C", (0, 3))] * 2, (writer.dtype, 1, "C", (0, 9)))
    return Program(source, arrays, (2, 8), _options(rng), _SIZES)


class _AlignmentWriter:
    """The recurrence covers rows 2 to `rows + 1` and columns 2 to `columns + 1`, in a margin."""

    def __init__(self, rng):
        self.rng = rng
        self.dtype = rng.choice(["int32", "int32", "int64", "int16", "float64", "float32"])
        self.tables = ["h", "e", "g"][: rng.choice([1, 1, 1, 2, 2, 3])]
        self.steps = [rng.choice([1, 1, 1, -1]) for _ in "ij"]
        self.transposed = {table: rng.random() < 0.15 for table in self.tables}
        self.reach = rng.choice([1, 1, 2])
        # Most oddities keep a table from contracting, so half the programs have none.
        self.is_odd = self.chance(0.5)

    def chance(self, probability):
        return self.rng.random() < probability

    def at(self, table, i="i", j="j"):
        return f"{table}[{j}, {i}]" if self.transposed[table] else f"{table}[{i}, {j}]"

    def body(self):
        rng = self.rng
        lines = [f"rows = {rng.choice(['n', 'n', 'n // 2 + 1', '2 * n'])}"]
        lines += [f"columns = {rng.choice(['n', 'n + 3'])}", f"best = np.{self.dtype}(0)"]
        for table in self.tables:
            lines += self.start(table)
        low, high = rng.choice(
            [(2, "columns + 2")] * 4
            + [("max(2, i - 3)", "min(columns + 2, i + 4)"), ("i", "columns + 2")] * self.is_odd
        )
        point = [line for table in reversed(self.tables) for line in self.recurrence(table)]
        point += [f"best = max(best, {self.at('h')})"] * self.chance(0.3)
        row = nested([_header("j", low, high, self.steps[1])], point)
        row = [f"{self.at('h', 'i', 1)} = i"] * self.chance(0.1) + row
        row += [f"out[i] = {self.at('h', 'i', 'columns + 1')}"] * self.chance(0.1)
        return lines + nested([_header("i", 2, "rows + 2", self.steps[0])], row) + self.end()

    def start(self, table):
        shape = "(columns + 4, rows + 4)" if self.transposed[table] else "(rows + 4, columns + 4)"
        fill = self.rng.choice([f"zeros({shape}", f"ones({shape}", f"full({shape}, -7"])
        lines = [f"{table} = np.{fill}, np.{self.dtype})"]
        if self.chance(0.5):
            edge = 1 if self.steps[1] > 0 else "columns + 2"
            lines += nested(["for i in range(rows + 4):"], [f"{self.at(table, 'i', edge)} = i"])
        if self.chance(0.5):
            edge = 1 if self.steps[0] > 0 else "rows + 2"
            value = self.rng.choice(["-j", "out[j]"])
            lines += nested(["for j in range(columns + 4):"], [f"{self.at(table, edge)} = {value}"])
        return lines

    def neighbour(self):
        """Mostly an element that is already computed, and sometimes one that is still the fill."""
        rng, reach = self.rng, self.reach
        usual = [(1, 0), (0, 1), (1, 1), (rng.randint(1, reach), rng.randint(0, reach)), (0, reach)]
        back = rng.choice(
            usual * 4 + [(1, -1), (reach, -1), (0, 0), (-1, 0), (0, -1)] * self.is_odd
        )
        offsets = (-distance * step for distance, step in zip(back, self.steps, strict=True))
        return self.at(rng.choice(self.tables), *map(_shifted, "ij", offsets))

    def recurrence(self, table):
        rng, target = self.rng, self.at(table)
        costs = ["", " + 1", " - 2", " + x[i]", " + (2 if x[i] == y[j] else -1)"]
        terms = [self.neighbour() + rng.choice(costs) for _ in range(rng.randint(2, 3))]
        terms += [self.at(other) for other in self.tables[1:] if table == "h"]
        best = f"{rng.choice(['min', 'max'])}({', '.join(terms)})"
        if "int" in self.dtype and self.chance(0.4):
            # Unlike an extremum, a sum shows any one wrong element in the result.
            best = " + ".join(terms)
        assign = [f"{target} = {best}"]
        matched = nested(["if x[i] == y[j]:"], [f"{target} = {self.neighbour()} + 1"])
        return rng.choice(
            [assign] * 5
            + [
                matched + nested(["else:"], assign),
                nested(["if x[i] != y[j]:"] * self.is_odd, assign),
                [*assign, f"{target} = max({target}, {self.neighbour()})"],
            ]
        )

    def end(self):
        rng = self.rng
        i = "rows + 1" if self.steps[0] > 0 else 2
        j = "columns + 1" if self.steps[1] > 0 else 2
        table = rng.choice(self.tables)
        row = nested(["for j in range(columns + 4):"], [f"out[j] += {self.at(table, i)}"])
        column = nested(["for i in range(rows + 4):"], [f"out[i] += {self.at(table, 'i', j)}"])
        diagonal = nested(["for i in range(min(rows, columns)):"], [f"out[i] = {table}[i, i]"])
        single = [f"out[0] = {self.at(table, *rng.choice([(0, 0), (2, 2), (i, 2), ('x[0]', j)]))}"]
        reads = rng.choice([[]] * 6 + [row, column, row + column, diagonal, single] * self.is_odd)
        return [*reads, f"return {self.at('h', i, j)}, best"]
