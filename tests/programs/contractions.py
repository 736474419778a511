"""Families with more loops than a table has axes, and what makes an eager compile block them."""

from polyopt.partitions.cost import model
from polyopt.partitions.factoring import rewrite
from polyopt.partitions.layouts import tensors
from tests.programs.families import extremum, family, nest, pick


def patches(rng):
    return [
        (rewrite, "_LEAST_GAIN", pick(rng, 0, 0, 1.01)),
        (rewrite, "_MINOR", pick(rng, 0, 1)),
        (rewrite, "allowance", lambda _: float("inf")),
        *[(model, "register_cycles", lambda *_: 1.0)] * rng.randint(0, 1),
        (tensors, "_ROWS", pick(rng, 2, 3, 6)),
        (tensors, "_SHARED_BYTES", pick(rng, 1, 1 << 12, 1 << 30)),
    ]


def _update(rng, target, *factors):
    tested, *others = factors
    return pick(
        rng,
        f"{target} += {' * '.join(factors)}",
        f"{target} -= {' * '.join(factors)}",
        f"if {tested} > 1: {target} += {' * '.join(others)}",
        extremum(rng, target, " + ".join(factors)),
        extremum(rng, target, " - ".join(factors)),
        extremum(rng, target, " * ".join(factors)),
    )


def _shuffled(rng, *lines):
    return rng.sample(lines, len(lines))


@family
def grammar(rng):
    count = pick(rng, "2", "3")
    place = pick(rng, "{}, {}, {}", "{2}, {0}, {1}").format

    def cell(*at):
        return f"d[{place(*at)}]"

    a, b, e = (f"for {name} in range({count}):" for name in "abe")
    spans = pick(
        rng,
        ["for l in range(2, n + 1):", "for i in range(n - l + 1):", "j = i + l"],
        ["for i in range(n - 2, -1, -1):", "for j in range(i + 2, n + 1):"],
    )
    factors = _shuffled(rng, "w[a + b, a + 2 * e]", cell("i", "k", "b"), cell("k", "j", "e"))
    summed, target = _shuffled(rng, "for k in range(i + 1, j):", b, e), cell("i", "j", "a")
    point = pick(
        rng,
        nest(*_shuffled(rng, a, *summed), _update(rng, target, *factors)),
        nest(a, f"acc = 0\n{nest(*summed, _update(rng, 'acc', *factors))}\n{target} = acc"),
    )
    return "\n".join(
        [
            f"d = np.zeros(({place('n + 1', 'n + 1', count)}), T)",
            nest("for i in range(n):", a, f"{cell('i', 'i + 1', 'a')} = w[i, a]"),
            nest(*spans, point),
            nest("for j in range(n + 1):", a, f"t[j, a] = {cell(0, 'j', 'a')}"),
        ]
    )


@family
def contraction(rng):
    rows, columns = "for i in range(n):", "for j in range(m):"
    first = f"for k in range({pick(rng, 'n', 'm', '3')}):"
    second = f"for r in range({pick(rng, '2', '3', 'm')}):"
    factors = pick(
        rng,
        ("w[i, k]", "u[k, r]", "w[r, j]"),
        ("w[i + r, k]", "u[k + r, j]"),
        ("w[i, k + r]", "u[j, k]", "s[r]"),
        ("w[i + k, j + r]", "s[k]", "s[r]"),
        ("w[i, k]", "u[r, j]", "x[i]"),
        ("w[k, i]", "u[j + r, k]"),
    )
    edge = pick(rng, [], [], ["if j + r >= 1 and j + r < m:"], ["if r <= k:"], ["if k < i:"])
    inner = nest(first, second, *edge, _update(rng, "acc", *factors))
    loops = _shuffled(rng, rows, columns, first, second)
    return pick(
        rng,
        nest(*loops, *edge, _update(rng, pick(rng, "t[i, j]", "t[j, i]"), *factors)),
        nest(*loops, *edge, _update(rng, pick(rng, "t[i, j]", "t[i + j, j]", "v[j]"), *factors)),
        nest(rows, columns, f"acc = s[j]\n{inner}\nt[i, j] = acc"),
    )


@family
def many_tables(rng):
    loops = ["for i in range(n - 1, -1, -1):", "for j in range(i + 1, n):", "for k in range(i, j):"]
    fill = nest("for i in range(n):", "for j in range(i, n):", "d[i, j] = w[i + r, j]")
    table = nest(*loops, extremum(rng, "d[i, j]", "d[i, k] + d[k + 1, j]"))
    made = "d = np.zeros((n + 1, n + 1), T)"
    heading = pick(rng, [made, "for r in range(m):"], ["for r in range(m):", made])
    return nest(*heading, f"{fill}\n{table}\nfor j in range(n): t[r, j] = d[0, j]")
