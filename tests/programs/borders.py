"""Programs whose subscripts count from the end, or are in range only because of the data."""

from tests.programs.families import family, nest, pick


def _range(rng, stop):
    return pick(rng, *[f"range({stop})"] * 3, f"range({stop} - 1, -1, -1)", f"range(0, {stop}, 2)")


def _back(rng, name):
    ways = ("{} - 1", "{} - 1", "{} - 2", "-{}", "-1 - {}", "{} - m", "3 - 2 * {}", "p[{}] - 2")
    return rng.choice(ways).format(name)


@family
def from_the_end(rng):
    rows, columns = f"for i in {_range(rng, 'n')}:", f"for j in {_range(rng, 'm')}:"
    target = pick(rng, "v", "z")
    return pick(
        rng,
        nest(rows, f"{target}[i] = v[{_back(rng, 'i')}] + s[{_back(rng, 'i')}]"),
        nest(rows, f"v[{_back(rng, 'i')}] += x[i]"),
        nest(rows, columns, f"t[i, j] = w[{_back(rng, 'i')}, j] + t[i, {_back(rng, 'j')}]"),
        nest(rows, columns, "t[i, j] = max(t[i - 1, j], t[i, j - 1], t[i - 1, j - 1]) + x[i]"),
        nest(rows, f"for k in range({pick(rng, 'm', 3)}):", f"{target}[i] += s[i - k] * v[k]"),
        nest(rows, columns, f"t[i, j] += s[j + p[i] - {pick(rng, 1, 4)}] * w[p[j] - 2, i]"),
    )


@family
def kept_in_range_by_the_data(rng):
    beyond = pick(rng, "i + 1", "i + 2", "2 * i", "i - 1")
    return nest(f"for i in {_range(rng, 'len(x)')}:", "if s[i] > 3:", f"v[i] += x[{beyond}]")
