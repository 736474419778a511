"""Products whose points hold small tensors: grammar symbols, or several tables side by side."""

from tests.programs.families import extremum, family, nest, pick


def _table(rng, symbols):
    """A local table with a symbol axis anywhere: its element, how it is filled, and read out."""
    at = rng.randrange(3)

    def parts(i, j, a):
        return ", ".join([*(i, j)[:at], a, *(i, j)[at:]])

    def cell(i, j, a):
        return f"d[{parts(i, j, a)}]"

    everywhere = ["for i in range(n):", "for j in range(n):", f"for a in range({symbols}):"]
    fill = nest(*everywhere, f"{cell('i', 'j', 'a')} = w[i + a, j]")
    start = f"d = np.zeros(({parts('n', 'n', symbols)}), T)\n{fill}"
    return cell, start, nest(*everywhere, f"t[i, j] += {cell('i', 'j', 'a')} * (a + 1)")


def _shuffled(rng, *loops):
    return rng.sample(loops, len(loops))


@family
def tensor_table(rng):
    symbols = pick(rng, "2", "2", "3", "min(m, 3)")
    cell, start, end = _table(rng, symbols)
    spans = pick(
        rng,
        ["for l in range(1, n):", "for i in range(n - l):", "j = i + l"],
        ["for i in range(n - 1, -1, -1):", "for j in range(i + 1, n):"],
        ["for j in range(n):", "for i in range(j - 1, -1, -1):"],
    )
    splits, middle = pick(rng, ("i + 1, j", "k"), ("i, j", "k + 1"), ("i, j", "k"))
    k = f"for k in range({splits}):"
    a, b, e = (
        f"for {name} in range({pick(rng, symbols, symbols, f'{symbols} - 1, -1, -1')}):"
        for name in "abe"
    )
    target, left, right = cell("i", "j", "a"), cell("i", "k", "b"), cell(middle, "j", "e")
    own = (
        f"{cell('i', 'k', 'a')} + {cell(middle, 'j', 'a')}{pick(rng, '', ' - s[a]', ' - w[j, a]')}"
    )
    head, first, second = (f"p[a + {shift}] % {symbols}" for shift in range(3))
    listed = f"{cell('i', 'k', first)} + {cell(middle, 'j', second)} - s[a]"
    pairs = nest(*_shuffled(rng, k, b, e), extremum(rng, "pair[b, e]", f"{left} + {right}"))
    rules = nest(*_shuffled(rng, a, b, e), extremum(rng, target, "w[a, b + e] + pair[b, e]"))
    point = pick(
        rng,
        nest(*_shuffled(rng, k, a), extremum(rng, target, own)),
        nest(*_shuffled(rng, k, a), extremum(rng, target, own, ["note[i, 2 * j + a] = k"])),
        nest(*_shuffled(rng, k, a), f"if s[a] + s[{pick(rng, 'k', 'j')}] > 2: {target} += {own}"),
        nest(a, f"best = s[a]\n{nest(k, extremum(rng, 'best', own))}\n{target} = best"),
        nest(*_shuffled(rng, k, a), extremum(rng, pick(rng, target, cell("i", "j", head)), listed)),
        nest(*_shuffled(rng, k, a, b, e), extremum(rng, target, f"w[a, b + e] + {left} + {right}")),
        nest(*_shuffled(rng, k, a, b), f"{target} += {left} - {cell(middle, 'j', 'a')}"),
        f"pair = np.zeros(({symbols}, {symbols}), T)\n{pairs}\n{rules}",
    )
    return f"{start}\n{nest(*spans, point)}\n{end}"


@family
def tensor_product(rng):
    symbols = pick(rng, "2", "3", "min(m, 3)")
    cell, start, end = _table(rng, symbols)
    loops = [f"for {name} in range(n):" for name in "ijk"] + [f"for a in range({symbols}):"]
    left, right = pick(rng, "w[i, k]", "w[i + a, k]"), pick(rng, "u[k, j]", "u[k, j + a]")
    target = cell("i", "j", pick(rng, "a", "a", "0"))
    update = pick(rng, f"{target} += {left} * {right}", extremum(rng, target, f"{left} + {right}"))
    return f"{start}\n{nest(*_shuffled(rng, *loops), update)}\n{end}"
