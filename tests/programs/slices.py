"""Textbook programs spelled with slices, and statements on arrays that are made up at random."""

from tests.programs.families import family, nest, pick


@family
def sliced_table(rng):
    terms = pick(rng, "t[i, i + 1 : j] + t[i + 1 : j, j]", "t[i, i:j] - t[i + 1 : j + 1, j]")
    best = pick(rng, f"np.max({terms})", f"({terms}).min()", f"np.sum(({terms}) > 0)")
    spans = pick(
        rng,
        ["for l in range(2, n):", "for i in range(n - l):", "j = i + l"],
        ["for i in range(n - 3, -1, -1):", "for j in range(i + 2, n):"],
    )
    noted = f"note[i, j] = np.argmax({terms})\n" * (rng.random() < 0.2)
    return nest(*spans, f"{noted}t[i, j] = w[i, j] + {best}")


@family
def sliced_algebra(rng):
    return pick(
        rng,
        nest("for i in range(n):", "for k in range(m):", "t[i, :n] += w[i, k] * u[k, :n]"),
        nest("for i in range(n):", "for j in range(m):", "t[i, j] = w[i, :m] @ u[:m, j]"),
        nest(
            "for i in range(n):", "for j in range(m):", "t[i, j] = ((w[i, :] - u[j, :]) ** 2).sum()"
        ),
        nest("for k in range(n):", "t[:n, :n] = np.minimum(t[:n, :n], t[:n, k, None] + t[k, :n])"),
        nest("for k in range(m):", "for i in range(k + 1, n):", "t[i, k:n] -= t[k, k:n]"),
        nest("for i in range(m):", "t[i + 1, 1 : n + 1] = t[i, :n] - t[i, 2 : n + 2]"),
        nest("for i in range(m):", "z[1 : n + 1] = np.maximum(z[:n], z[2 : n + 2]) - i"),
        nest(
            "for i in range(n):", "v[i] = (s[ptr[i] : ptr[i + 1]] * 2).sum() + x[i : i + 3].max()"
        ),
        nest("for i in range(n):", "line = w[i, :m] - y\nv[i] = line.sum()\nu[i, :m] = line[::-1]"),
        f"t[:n, :m] = w[:n, :m] @ u[:m, :m]{pick(rng, '', '.T')}",
    )


class _Writer:
    """Writes arrays of a length that is given as text, in the loop of `i` if there is one."""

    def __init__(self, rng):
        self.rng, self.starts = rng, ["0", "1", "2", "p[1]"]

    def place(self):
        return pick(self.rng, *self.starts, "-1", "-2")

    def cut(self, length):
        start = self.rng.choice(self.starts)
        return pick(
            self.rng,
            f":{length}",
            f"{start}:{start} + {length}",
            f"{start}:{start} + {length}",
            f"{start} + {length}:{start}:-1",
            f"1:2 * {length} + 1:2",
        )

    def view(self, length, lines="svz", tables="wtu"):
        line, table, cut = self.rng.choice(lines), self.rng.choice(tables), self.cut(length)
        return pick(
            self.rng,
            f"{line}[{cut}]",
            f"{line}[{cut}]",
            f"{line}[::-1][{cut}]",
            f"{table}[{self.place()}, {cut}]",
            f"{table}[{cut}, {self.place()}]",
            f"{table}.T[{self.place()}, :][{cut}]",
        )

    def number(self, depth):
        line = self.line(length := pick(self.rng, "n", "m", "3"), depth)
        return pick(
            self.rng,
            f"({line}).sum()",
            f"np.append({line}, 1).{pick(self.rng, 'min', 'max', 'argmin', 'argmax')}()",
            f"int((({line}) > 1).{pick(self.rng, 'any', 'all')}())",
            f"({line}) @ {self.view(length)}",
            f"np.searchsorted(np.sort({line}), 2)",
            f"({line})[{self.view(length)} > 1].sum()",
            f"s[1:][{self.place()}]",
        )

    def line(self, length, depth):
        def inner():
            return self.line(length, depth - 1)

        def table():
            return f"{self.rng.choice('wtu')}[{self.cut(length)}, {self.cut('m')}]"

        if depth <= 0:
            return self.view(length)
        forms = [
            lambda: f"({inner()} {pick(self.rng, '+', '-')} {inner()})",
            lambda: f"({inner()} - {self.number(depth - 1)})",
            lambda: f"np.{pick(self.rng, 'minimum', 'maximum')}({inner()}, {inner()})",
            lambda: f"np.where({inner()} > 1, {inner()}, {pick(self.rng, '0', inner())})",
            lambda: f"{inner()}[::-1]",
            lambda: f"np.{pick(self.rng, 'sort', 'cumsum', 'abs', 'copy')}({inner()})",
            lambda: f"np.roll({inner()}, {self.place()})",
            lambda: f"np.argsort({inner()}, kind='stable')",
            lambda: f"{self.rng.choice('svz')}[p[:{length}] - 1]",
            lambda: f"np.arange({length})[:]",
            lambda: f"({table()} - {inner()}[:, None]).sum(1)",
            lambda: f"({table()} @ y)",
            lambda: self.view(length),
        ]
        return self.rng.choice(forms)()

    def statement(self):
        length = pick(self.rng, "n", "m", "3")
        target, value = self.view(length, "vz", "tu"), self.line(length, self.rng.randint(0, 2))
        return pick(
            self.rng,
            f"{target} = {value}",
            f"{target} = np.minimum({target}, {value})",
            f"{target} = {self.number(1)}",
            f"line = {target}\nline[{value} > 0] = 3",
            f"line = {value}\n{target} = 1\nv[:{length}] = line",
            f"z[p[:{length}]] = {value}",
            f"t[:{length}, :m] = {value}[:, None] - t[{self.place()}, :m]",
        )


@family
def array_statements(rng):
    writer = _Writer(rng)
    before = writer.statement()
    if rng.random() < 0.5:
        return f"{before}\n{writer.statement()}"
    writer.starts += ["i", "i", "p[i]"]
    return f"{before}\n{nest('for i in range(min(n, 3)):', writer.statement())}"
