"""The textbook programs that generated ones start from, each in several spellings.

All use the same names. `n` and `m` are sizes, and `x` and `y` sequences of those lengths. The other
arrays have room to spare: `w` and `s` hold data, `t`, `u`, `v` and `z` results, `note` indices, and
`p` and `ptr` indices that are in range. `T` stands for the element type.
"""

FAMILIES = []


def family(write):
    FAMILIES.append(write)
    return write


def pick(rng, *choices):
    return rng.choice(choices)


def extremum(rng, target, value, notes=()):
    """`target = min(target, value)`, as people write it."""
    op, sign = pick(rng, ("min", "<"), ("min", "<="), ("max", ">"))
    noted = "".join(f"; {each}" for each in notes)
    tested = [
        f"if {value} {sign} {target}: {target} = {value}{noted}",
        f"c = {value}\nif c {sign} {target}: {target} = c{noted}",
    ]
    plain = [f"{target} = {op}({target}, {value})", f"{target} = {op}({value}, {target})"]
    return rng.choice(tested if notes else tested + plain)


def nest(*lines):
    """Each line that ends in a colon holds all the rest."""
    first, *rest = lines
    inner = nest(*rest) if rest else ""
    if first.endswith(":"):
        inner = "\n".join(f"    {line}" for line in inner.splitlines())
    return f"{first}\n{inner}".rstrip()


def table(rng, rows, columns):
    """The name of a table, the lines that make it, and those that hand back its last element."""
    if rng.random() < 0.5:
        return "t", "", ""
    make = pick(rng, "zeros({}, T)", "zeros({}, T)", "ones({}, T)", "full({}, 9, T)")
    return (
        "d",
        f"d = np.{make.format(f'({rows}, {columns})')}\n",
        f"\nreturn d[{rows} - 1, {columns} - 1]",
    )


@family
def alignment(rng):
    d, start, end = table(rng, "n + 1", "m + 1")
    up, left, both = f"{d}[i - 1, j]", f"{d}[i, j - 1]", f"{d}[i - 1, j - 1]"
    cell = pick(
        rng,
        f"{d}[i, j] = min({up} + 1, {left} + 1, {both} + (x[i - 1] != y[j - 1]))",
        f"if x[i - 1] == y[j - 1]: {d}[i, j] = {both} + 1\nelse: {d}[i, j] = max({up}, {left})",
        f"{d}[i, j] = {up} + {left} - {both} + w[i, j]",
        f"u[i, j] = max(u[i, j - 1] - 1, {left} - 3)\n{d}[i, j] = max(u[i, j], {both} + w[i, j])",
        f"{d}[i, j] = max({up} + w[i, j], {left} + w[i, j - 1])",
    )
    edges = pick(rng, "", f"for j in range(m + 1): {d}[0, j] = j\n")
    rows = ["for i in range(1, n + 1):", *[f"{d}[i, 0] = i"] * bool(edges)]
    return start + edges + nest(*rows, "for j in range(1, m + 1):", cell) + end


@family
def bordered_table(rng):
    d, start, end = table(rng, "n + 1", "m + 1")
    own = pick(rng, "w[i, j]", "abs(s[i] - s[j])")
    shared = rng.random() < 0.5
    cost = "cost" if shared else own
    inner = pick(rng, "min({}, {})", "max({}, {})", f"min({{}}, {{}}, {d}[i - 1, j - 1])")
    cell = (
        f"if i == 0 and j == 0: {d}[i, j] = {cost}\n"
        f"elif i == 0: {d}[i, j] = {cost} + {d}[i, j - 1]\n"
        f"elif j == 0: {d}[i, j] = {cost} + {d}[i - 1, j]\n"
        f"else: {d}[i, j] = {cost} + {inner.format(f'{d}[i - 1, j]', f'{d}[i, j - 1]')}"
    )
    loops = ["for i in range(n + 1):", "for j in range(m + 1):", *[f"cost = {own}"] * shared]
    return start + nest(*loops, cell) + end


@family
def rolling_row(rng):
    row, start, end = pick(rng, ("v", "", ""), ("d", "d = np.ones(m + 1, T)\n", "\nreturn d[m]"))
    rows, columns = "for i in range(n):", "for j in range(1, m + 1):"
    cell = f"min({row}[j] + 1, {row}[j - 1] + 1, {{}} + w[i, j])"
    band = pick(rng, "2", "n")
    loops = pick(
        rng,
        nest(
            rows,
            f"corner = {row}[0]\n{row}[0] = i",
            columns,
            f"above = {row}[j]\n{row}[j] = {cell.format('corner')}\ncorner = above",
        ),
        nest(
            rows,
            "gap = 0",
            columns,
            f"gap = min(gap, {row}[j - 1]) + 1\n{row}[j] = {cell.format('gap')}",
        ),
        nest(rows, columns, f"{row}[j] += {row}[j - 1] - w[i, j]"),
        nest(
            "for i in range(n - 1, -1, -1):",
            "for j in range(m - 1, -1, -1):",
            f"{row}[j] = min({row}[j], {row}[j + 1]) + w[i, j]",
        ),
        nest(rows, columns, "t[i % 2, j] = min(t[(i + 1) % 2, j - 1], t[i % 2, j - 1]) + w[i, j]"),
        nest(
            "for i in range(1, m + 1):",
            f"z[max(1, i - {band}) - 1] = 9\n"
            f"for j in range(max(1, i - {band}), min(m, i + {band}) + 1):\n"
            f"    z[j] = w[i, j] + min({row}[j], z[j - 1], {row}[j - 1])\n"
            f"for j in range(max(1, i - {band}) - 1, min(m, i + {band}) + 1): {row}[j] = z[j]",
        ),
    )
    return start + loops + end


@family
def shifted_row(rng):
    by = pick(rng, "1", "5", "p[i]", "p[i]", "i", "n")
    down, up = f"for j in range(m, {by} - 1, -1):", f"for j in range({by}, m + 1):"
    return nest(
        "for i in range(n):",
        pick(
            rng,
            nest(down, f"v[j] = max(v[j], v[j - {by}] + s[i])"),
            nest(up, f"v[j] = min(v[j], v[j - {by}] + s[i])"),
            nest("for j in range(m):", f"v[j] = v[j + {by}] - v[j]"),
            nest("for j in range(m):", f"v[j + {by}] += w[i, j]"),
            nest(up, f"z[j] = v[j] + w[i, j]\nv[j] = z[j - {by}] - s[j]"),
        ),
    )


@family
def borders(rng):
    def near(index, size):
        forms = ["({}) % {}", "({} + {size}) % {}", "min(max({}, 0), {} - 1)", "({}) % 5"]
        return rng.choice(forms).format(index, size, size=size)

    rows, columns = (
        "for i in range(n):",
        pick(rng, "for j in range(m):", "for j in range(m - 1, -1, -1):"),
    )
    around = "for r in range(-1, 2):", "for k in range(-1, 2):"
    window = nest(*around, f"acc += w[{near('i + r', 'n')}, {near('j + k', 'm')}]")
    return pick(
        rng,
        nest(rows, columns, f"acc = 0\n{window}\nt[i, j] = acc"),
        nest(rows, columns, f"t[i, j] = w[i, {near('j - 1', 'm')}] - w[i, {near('j + 1', 'm')}]"),
        nest(rows, columns, f"z[i] += s[{near('i - j', 'm')}] * y[j]"),
        nest(rows, columns, f"t[i, {near('j + p[i]', 'm')}] = w[i, j]"),
        nest(rows, columns, "for k in range(3):", "t[i, j] += w[p[k], j + p[k]]"),
        nest(rows, columns, "for k in range(2):", "if y[j] > 1:", "t[i, j + p[i]] = s[j + p[k]]"),
        nest(rows, columns, f"e = {near('j + 1', 'm')}\nv[j] = v[e] - w[i, j]"),
    )


@family
def interval_table(rng):
    loops = pick(
        rng,
        ["for l in range(1, n):", "for i in range(n - l):", "j = i + l"],
        ["for i in range(n - 1, -1, -1):", "for j in range(i + 1, n):"],
        ["for j in range(n):", "for i in range(j - 1, -1, -1):"],
    )
    splits, left, right = pick(
        rng, ("i + 1, j", "t[i, k]", "t[k, j]"), ("i, j", "t[i, k]", "t[k + 1, j]")
    )
    term = f"{left} + {right}{pick(rng, '', '', ' + s[k]', ' + s[i] * s[j]')}"
    header = f"for k in range({splits}):"
    point = pick(
        rng,
        nest(header, extremum(rng, "t[i, j]", term)),
        nest(header, extremum(rng, "t[i, j]", term, ["note[i, j] = k"])),
        f"best = w[i, j]\n{nest(header, extremum(rng, 'best', term))}\nt[i, j] = best",
        nest(header, f"t[i, j] += {left} * {right}"),
    )
    first = pick(rng, "", "", "t[i, j] = t[i + 1, j - 1] + (x[i] == x[j])\n")
    return nest(*loops, first + point)


@family
def product(rng):
    loops = [
        f"for i in range({pick(rng, 'n', 'n', 'm')}):",
        f"for j in range({pick(rng, 'n', 'm', 'i, n', 'i + 1')}):",
    ]
    header, right = (
        f"for k in range({pick(rng, 'n', 'm')}):",
        pick(rng, "w[k, j]", "u[k, j]", "w[j, k]"),
    )
    point = pick(
        rng,
        nest(header, f"t[i, j] += w[i, k] * {right}"),
        f"acc = 0\n{nest(header, f'acc += w[i, k] * {right}')}\nt[i, j] = acc",
        nest(header, extremum(rng, "t[i, j]", f"w[i, k] + {right}")),
        nest(header, extremum(rng, "t[i, j]", f"w[i, k] + {right}", ["note[i, j] = k"])),
        nest(header, extremum(rng, "t[i, j]", f"w[i, k] * {right}", ["note[i, j] = k"])),
        nest(header, f"if w[i, k] > 2 and {right} > 2: t[i, j] = 1"),
    )
    return nest(*loops, point)


@family
def trellis(rng):
    states = pick(rng, "m", "m", "3")
    header, term = f"for k in range({states}):", "t[i - 1, k] + w[k, j]"
    point = pick(
        rng,
        f"best = t[i - 1, 0]\narg = 0\n{nest(header, extremum(rng, 'best', term, ['arg = k']))}\n"
        "t[i, j] = best + s[i]\nnote[i, j] = arg",
        nest(header, extremum(rng, "t[i, j]", term)),
        nest(header, "t[i, j] += t[i - 1, k] * w[k, j]"),
    )
    return nest("for i in range(1, n):", f"for j in range({states}):", point)


@family
def stencil(rng):
    steps = f"for r in range({pick(rng, 'm', '2')}):"
    line, plane = "for i in range(1, n):", ("for i in range(1, n):", "for j in range(1, m):")
    return pick(
        rng,
        nest(steps, line, "v[i] = v[i - 1] - v[i] + v[i + 1]"),
        nest(steps, f"{line} z[i] = v[i - 1] - v[i + 1]\n{line} v[i] = z[i] + s[i]"),
        nest(*plane, "t[i, j] = w[i - 1, j] + w[i + 1, j] + w[i, j - 1] - 3 * w[i, j]"),
        nest(*plane, "t[i, j] = t[i - 1, j] - t[i, j - 1] + t[i + 1, j]"),
        nest("for i in range(n):", "for k in range(3):", "z[i] += s[i + k] * w[0, k]"),
        nest(
            "for i in range(m):", "for j in range(1, n):", "t[i + 1, j] = t[i, j - 1] - t[i, j + 1]"
        ),
    )


@family
def elimination(rng):
    pivots, below = "for k in range(n):", "for i in range(k + 1, n):"
    return pick(
        rng,
        nest(
            pivots,
            below,
            "factor = t[i, k]",
            "for j in range(k, n):",
            "t[i, j] -= factor * w[k, j]",
        ),
        nest(pivots, below, "for j in range(k + 1, n):", "t[i, j] -= t[i, k] * t[k, j]"),
        nest(
            pivots,
            "for i in range(n):",
            "for j in range(n):",
            extremum(rng, "t[i, j]", "t[i, k] + t[k, j]"),
        ),
        nest(
            "for i in range(n):", "acc = s[i]\nfor j in range(i): acc -= w[i, j] * v[j]\nv[i] = acc"
        ),
        nest(
            "for j in range(n - 1, -1, -1):",
            "z[j] = v[j]",
            "for i in range(j):",
            "v[i] -= w[i, j] * z[j]",
        ),
    )


@family
def moments(rng):
    one, rows, columns = "for i in range(n):", "for i in range(n):", "for j in range(m):"
    return pick(
        rng,
        nest("total = 0\nsquares = 0", one, "total += x[i]\nsquares += x[i] * x[i]")
        + "\nreturn total, squares",
        nest("total = 0", rows, columns, "e = x[i] - y[j]\ntotal += e * e") + "\nreturn total",
        nest("best = s[0]\narg = 0", one, extremum(rng, "best", "x[i]", ["arg = i"]))
        + "\nreturn best, arg",
        nest(
            "best = s[0]\narg = 0\nat = 0",
            rows,
            columns,
            extremum(rng, "best", "w[i, j]", ["arg = i", "at = j"]),
        )
        + "\nreturn best, arg, at",
        nest(
            rows,
            pick(rng, columns, "for j in range(m - 1, -1, -1):"),
            extremum(rng, "v[i]", "w[i, j]", ["note[i, 0] = j"]),
        ),
        nest(rows, "for j in range(n):", extremum(rng, "v[i]", "v[j] + w[i, j]", ["z[i] = j"])),
        nest(
            rows,
            columns,
            "if j > note[p[0], 0]:",
            extremum(rng, "v[i]", "w[i, j]", ["note[i, 0] = j"]),
        ),
        nest(rows, columns, "for k in range(3):", "t[j, k] += w[i, j] * w[i, k]"),
        nest(rows, f"acc = 0\n{columns} acc += w[i, j]\nv[i] = acc"),
        nest(rows, columns, pick(rng, "v[i] += w[i, j]", "v[j] += w[i, j] * x[i]")),
        nest(rows, f"acc = 0\n{columns} acc += w[i, j]\n{columns} t[i, j] = w[i, j] - acc"),
    )


@family
def scan(rng):
    one = "for i in range(n):"
    return pick(
        rng,
        nest(one, "v[i + 1] = v[i] + x[i] * s[i + 1]"),
        nest("run = 0\nbest = 0", one, "run = max(run + x[i], 0)\nbest = max(best, run)")
        + "\nreturn best",
        nest("prev = 0", one, "z[i] = x[i] - prev\nprev = x[i]"),
        nest(one, "z[i] = x[i] * s[i] + v[i]"),
        nest("count = 0", one, "if x[i] > 1:", "z[count] = x[i]\ncount += 1") + "\nreturn count",
    )


@family
def sparse(rng):
    rows, entries = "for i in range(n):", "for k in range(ptr[i], ptr[i + 1]):"
    return pick(
        rng,
        nest(rows, f"acc = 0\n{entries} acc += s[k] * v[p[k]]\nz[i] = acc"),
        nest(rows, entries, "z[p[k]] += s[k] * x[i]"),
        nest(rows, entries, "for j in range(m):", "t[i, j] += s[k] * w[p[k], j]"),
        nest(rows, "v[p[i]] += x[i]"),
        nest(rows, "z[p[i]] += 1", "for j in range(m):", "t[p[i], j] += w[i, j]"),
        nest(rows, "for j in range(m):", "t[i, j] = w[p[i], j] + s[p[j]]"),
    )


@family
def work_array(rng):
    columns, row = "for j in range(m):", pick(rng, "row", "z")
    use = pick(
        rng,
        f"t[i, j] = {row}[j] - {row}[m - 1 - j]",
        f"t[i, j] += {row}[j] * s[j]",
        f"t[i, j] = {row}[p[j] % m]",
        f"{row}[j] += {row}[max(j - 1, 0)]; t[i, j] = {row}[j]",
        f"v[0] += {row}[j] * {row}[m - 1 - j]",
        f"\n    for k in range(m): t[j, k] += {row}[j] * {row}[k]",
    )
    fill = pick(
        rng,
        f"{row}[j] = w[i, j] + x[i]",
        f"{row}[j] = 0\nfor k in range(n): {row}[j] += w[i, k] * u[k, j]",
        f"{row}[j] = 2\n"
        + nest("for k in range(n):", extremum(rng, f"{row}[j]", "w[j, k]", ["note[i, j] = k"])),
    )
    made = [f"row = np.{pick(rng, 'zeros', 'empty')}(m, T)"] * (row == "row")
    loops = pick(rng, [*made, "for i in range(n):"], ["for i in range(n):", *made])
    return nest(*loops, f"{nest(columns, fill)}\n{columns} {use}")


@family
def window(rng):
    row = pick(rng, "row", "row", "z")
    exchange = (
        f"if {row}[k] < {row}[k - 1]: e = {row}[k]; {row}[k] = {row}[k - 1]; {row}[k - 1] = e"
    )
    work = pick(
        rng,
        f"for k in range(3): {row}[k] = w[i, j + k]\nfor k in range(1, 3):\n    {exchange}",
        f"for k in range(3): {row}[k] = w[i, j + k]\nat = p[j] % 3\n"
        f"e = {row}[1]\n{row}[1] = {row}[at]\n{row}[at] = e\nu[i, j] = {row}[2]",
        f"for k in range(3): {row}[k] = 0\nfor k in range(3): {row}[p[j + k] % 3] += w[i, k]",
    )
    made = ["row = np.empty(3, T)"] * (row == "row")
    loops = ["for i in range(n):", "for j in range(m):"]
    at = rng.randint(0, 2)
    return nest(*loops[:at], *made, *loops[at:], f"{work}\nt[i, j] = {row}[1]")


@family
def records(rng):
    fields = pick(rng, "2", "3")
    return pick(
        rng,
        nest("for i in range(n):", pick(rng, "z[i] = s[2 * i] - s[2 * i + 1]", "z[2 * i] += x[i]")),
        nest("for i in range(n):", "if x[i] > 1:", "z[2 * n - 2 * i] = s[2 * i]"),
        f"d = np.zeros((n, {fields}), T)\n"
        + nest("for i in range(n):", "d[i, 0] = x[i]\nd[i, 1] = s[i]\n")
        + "\n"
        + nest("for i in range(n):", "for j in range(n):", "v[i] += d[j, 0] * d[i, 1]"),
    )
