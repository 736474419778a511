"""Batches of small problems: recurrences under a parallel loop, of equal or ragged lengths."""

from polyopt.codegen.lower import attempts
from polyopt.partitions import planner
from polyopt.partitions.layouts import batches, problems
from tests.programs.families import extremum, family, nest, pick


def patches(rng):
    """Most eager compiles give a batch the lanes, in a number of vectors drawn by chance."""
    if rng.random() < 0.3:
        return []
    return [
        (planner, "_BATCH_MARGIN", float("inf")),
        (batches, "_VECTORS", (pick(rng, 1, 1, 2, 4),)),
        (problems, "_FEWEST_PROBLEMS", 0),
        (batches, "_MOST_BYTES", float("inf")),
        (problems, "_LARGEST_SLICE", pick(rng, 0, float("inf"), float("inf"))),
        (problems, "_REUSE", 0),
        (batches, "_WORTH_SORTING", pick(rng, 0, float("inf"))),
        (attempts, "_CAPS", (pick(rng, 9, 30, 4095),)),
        (problems, "_LONGEST_PROFILE", float("inf")),
    ]


def _problems(rng):
    return f"for b in range({pick(rng, 'n', 'n', '2 * n + 3', '1, 2 * n, 2', 'n + 4, -1, -1')}):"


def _rows(rng):
    """An element of a problem's row, which lies along either axis."""
    form = pick(rng, "{}[b, {}]", "{}[b, {}]", "{}[{}, b]")
    return form.format


def _length(rng):
    return pick(rng, "m", "m", "2 * m + 4", "p[b]", "p[b]", "min(b, m)", "p[b] + p[b + 1]")


def _result(rng, value):
    own = f"v[b] = {value}", f"v[b] += {value}", f"if {value} > 1: v[b] = {value}"
    return pick(rng, *own, f"total += {value}", extremum(rng, "total", value, ["found = b"]))


def _batch(rng, lines):
    loop = nest(_problems(rng), "\n".join(filter(None, lines)))
    return f"total = z[0]\nfound = 0\n{loop}\nreturn total, found" if "total" in loop else loop


@family
def batched_sweeps(rng):
    """There and back, as in a tridiagonal solve."""
    at, length = _rows(rng), _length(rng)
    work = pick(rng, "h[{}]".format, lambda i: at("u", i))
    store = f"{at('t', 'i')} = {work('i')} - {at('t', 'i + 1')}"
    lines = [
        "h = np.zeros(2 * max(n, m) + 6, T)" if "h" in work("i") else "",
        f"{work('0')} = {at('w', '0')}",
        nest(f"for i in range(1, {length}):", f"{work('i')} = {at('w', 'i')} - {work('i - 1')}"),
        nest(
            f"for i in range({length} - 1, -1, -1):",
            pick(rng, store, store, f"if {at('w', 'i')} > 0: {store}"),
        ),
    ]
    return _batch(rng, lines)


@family
def batched_alignments(rng):
    at, rows, columns = _rows(rng), _length(rng), pick(rng, "m", "m", "n", "p[b + 2]", "p[b + 2]")
    up, left, both = "d[i - 1, j]", "d[i, j - 1]", pick(rng, "d[i - 1, j - 1]", "d[i - 1, j + 1]")
    cell = pick(
        rng,
        f"d[i, j] = abs(s[i] - {at('w', 'j')}) + min({up}, {left}, {both})",
        f"if {at('w', 'i')} == {at('w', 'j')}: d[i, j] = {both} + 1\n"
        f"else: d[i, j] = max({up}, {left})",
        f"d[i, j] = max({both} + (3 if i > 2 else -1), {up} - 1, {left} + 1)",
        f"d[i, j] = min({up}, {left}, {both}) + (s[p[b] + i] != s[p[b + 1] + j - 1])",
        f"d[i, j] = max({left} - 1, d[max(i - 2, 0), j] + {at('w', 'j')})",
    )
    edges = [f"for j in range({columns}): d[0, j] = j", f"for i in range({rows}): d[i, 0] = i"]
    size, last = "2 * max(n, m) + 6", f"d[{rows}, {columns}]"
    if has_top := rng.random() < 0.4:
        cell, last = f"{cell}\n{extremum(rng, 'top', 'd[i, j]')}", "top"
    lines = [
        f"d = np.{pick(rng, 'zeros({}, T)', 'full({}, 9, T)').format(f'({size}, {size})')}",
        *["top = 0"] * has_top,
        *rng.sample(edges, rng.randrange(3)),
        nest(f"for i in range(1, {rows} + 1):", f"for j in range(1, {columns} + 1):", cell),
        _result(rng, last),
    ]
    return _batch(rng, lines)


@family
def database_search(rng):
    """Concatenated sequences, scored through a table."""
    score = pick(rng, "w[p[i], p[k]]", "w[p[k], p[i]]", "w[i, p[k]]", "(s[i] > 1)", "s[k]")
    cell = pick(
        rng,
        f"f = max(f - 1, h[i - 1] - 2)\nhere = max(0, corner + {score}, h[i] - 1, f)",
        f"here = min(h[i] + 1, h[i - 1] + 1, corner + {score})",
    )
    inner = f"{cell}\ncorner = h[i]\nh[i] = here\n{extremum(rng, 'top', 'here')}"
    turns = pick(rng, "ptr[b], ptr[b + 1]", "ptr[b], ptr[b] + p[b]", "p[b], -1, -2")
    lines = [
        "h = np.zeros(max(n, m) + 2, T)\ntop = 0",
        nest(
            f"for k in range({turns}):",
            "corner = 0\nf = 0",
            f"for i in range(1, {pick(rng, 'm', 'm', 'p[b]')} + 1):",
            inner,
        ),
        _result(rng, pick(rng, "top", "top", "top + h[m]")),
    ]
    return _batch(rng, lines)


@family
def batched_chains(rng):
    """Viterbi's or the forward algorithm, over a few states."""
    at, states = _rows(rng), pick(rng, "3", "m", "min(m, 4)")
    entry = "h[k] + u[k, j]"
    step = pick(rng, extremum(rng, "best", entry), extremum(rng, "best", entry, ["at = k"]))
    lines = [
        f"h = np.zeros({states}, T)\ng = np.zeros({states}, T)\nat = 0",
        nest(
            f"for i in range({_length(rng)}):",
            nest(
                f"for j in range({states}):",
                "best = s[j]",
                nest(f"for k in range({states}):", step),
                f"g[j] = best + {pick(rng, at('w', 'i'), 'w[j, p[b]]', at('w', 'i + j'))}",
            ),
            f"for j in range({states}): h[j] = g[j]",
            f"{at('note', 'i')} = at",
        ),
        nest(f"for j in range({states}):", f"{at('t', 'j')} = h[j]"),
    ]
    return _batch(rng, lines)


@family
def innermost_batch(rng):
    at, problems = _rows(rng), _problems(rng)
    update = pick(
        rng,
        f"{at('t', 'i')} = max({at('t', 'i')}, {at('t', 'k')} + {at('w', 'i - k')})",
        extremum(rng, at("t", "i"), f"{at('t', 'k')} - s[k]", [f"{at('note', 'i')} = k"]),
        f"c = {at('t', 'k')} - {at('w', 'i')}\nif c > 0: {at('t', 'i')} = c - v[b]",
    )
    start = nest(problems, pick(rng, f"v[b] = {at('t', 'i - 1')}", f"{at('t', 'i')} += s[i]"))
    loops = rng.sample(["for k in range(i):", problems], 2)
    return nest("for i in range(1, m):", f"{start}\n{nest(*loops, update)}")
