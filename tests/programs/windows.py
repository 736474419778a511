"""Recurrences with a reduction over a window of neighbours, often beside one over a whole row."""

from polyopt.nest.rewrites.windows import search
from tests.programs.families import extremum, family, nest, pick


def patches(rng):
    """Vectors so narrow that small windows fill several, and are seldom too small for one."""
    return [
        (search, "_FEW", rng.choice([0, 1, 2])),
        (search, "_VECTOR_BYTES", 0),
        (search, "_FEWEST_LANES", rng.choice([2, 3, 4])),
    ]


def _fold(rng):
    """A way to write updates, all by one operator."""
    if rng.random() < 0.3:
        return lambda target, value: f"{target} += {value}"
    state = rng.getstate()

    def update(target, value):
        rng.setstate(state)
        return extremum(rng, target, value)

    return update


def _value(rng, d):
    """Lines that set `g` from the cell (a, b), its offsets, and the point (i, j)."""
    own = pick(rng, f"{d}[a, b]", f"{d}[a, b]", f"{d}[a, b] + u[a, b]", f"2 * {d}[a, b]")
    cell = pick(rng, "w[p[a], p[b]]", "s[a] * s[b + 1]", "(s[a] > 1)", "w[a, b]", "s[p[b] - 1]")
    offsets = pick(rng, "s[left + right]", "abs(left - right)", "w[left, right]", "min(left, 1)")
    point = pick(rng, "w[p[i], p[j]]", "s[i]", "s[p[j]]", "1")
    mixed = pick(rng, "w[p[i], p[b]]", "w[i, b]", "s[a] * s[j]")
    terms = [own, *rng.sample([cell, offsets, point], rng.randint(1, 3))]
    terms += [mixed] * (rng.random() < 0.15)
    rng.shuffle(terms)
    plain = f"g = {terms[0]}" + "".join(f" {pick(rng, '+', '+', '-')} {t}" for t in terms[1:])
    return pick(
        rng,
        plain,
        f"if left + right == 0: g = {own} + {mixed}\nelse: {plain}",
        f"if left == 0 or right == 0: g = {own} + {offsets}\n"
        f"elif left == 1 and right == 1: g = {mixed}\nelse: {plain}",
        f"{plain}\nif s[b] > 2: g += {pick(rng, '1', cell, point)}",
        f"if s[{pick(rng, 'a', 'i')}] > 0: {plain}\nelse: g = {own} * {point}",
    )


def _guards(rng, d):
    tests = ("w[p[b], p[a]] > 0", "p[b] > 0", f"{d}[a, b] < 4", "s[i] != s[b]", "s[j] > 0")
    chosen = rng.sample([*tests, "left != right"], rng.choice([0, 1, 1, 2]))
    joined = [f"if {' and '.join(chosen)}:"] * bool(chosen)
    skipped = [f"if not ({each}): continue" for each in chosen]
    return pick(rng, [f"if {each}:" for each in chosen], joined, skipped)


def _interval(rng):
    reach = pick(rng, "3", "4", "5", "m")
    points = pick(
        rng,
        ["for span in range(2, n):", "for i in range(n - span):", "j = i + span"],
        ["for i in range(n - 1, -1, -1):", "for j in range(i + 2, n):"],
        ["for j in range(n):", "for i in range(j - 2, -1, -1):"],
    )
    offsets, cell = "left = a - i - 1\nright = j - b - 1", "a = i + 1 + left\nb = j - 1 - right"
    rows = f"for a in range(i + 1, min(i + 1 + {reach}, j)):"
    triangle = f"for left in range({reach}):", f"for right in range({reach} - left):"
    window = pick(
        rng,
        [rows, f"for b in range(max(a, j - 1 - {reach} + a - i), j):", offsets],
        [rows, f"for b in range(j - 1, max(a, j - {reach}) - 1, -1):", offsets],
        [*triangle, cell, "if a <= b:"],
        [
            f"for both in range(min({reach}, j - i - 1)):",
            "for left in range(both + 1):",
            f"right = both - left\n{cell}",
        ],
    )
    return points, window, "for k in range(i + 1, j - 1):", "{0}[i, k] - {0}[k + 1, j]"


def _alignment(rng):
    reach = pick(rng, "3", "5", "m")
    window = pick(
        rng,
        [f"for a in range(max(i - {reach}, 0), i):", f"for b in range(max(j - {reach}, 0), j):"],
        [f"for a in range(max(i - {reach}, 0), i):", "b = j - 1"],
        [f"for b in range(max(j - {reach}, 0), j):", "a = i - 1"],
        [f"for h in range(1, min(i, j, {reach}) + 1):", "a = i - h\nb = j - h"],
    )
    window.append("left = i - a - 1\nright = j - b - 1")
    points = ["for i in range(1, n + 1):", "for j in range(1, n + 1):"]
    return points, window, "for k in range(j):", "{0}[i, k] - s[j - k]"


@family
def windowed(rng):
    points, window, row, term = pick(rng, _interval, _interval, _alignment)(rng)
    d, start, end = "t", "", ""
    if rng.random() < 0.5:
        d, start = "d", "d = np.ones((n + 1, n + 1), T)\n"
        end = "\nfor i in range(n + 1):\n    for j in range(n + 1): t[i, j] = d[i, j]"
    target, update = pick(rng, "e", "e", f"{d}[i, j]"), _fold(rng)
    inner = nest(*window, *_guards(rng, d), f"{_value(rng, d)}\n{update(target, 'g')}")
    parts = [nest(*pick(rng, [], ["if w[p[i], p[j]] > 0:"]), inner)]
    parts += [nest(row, update(target, term.format(d)))] * (rng.random() < 0.7)
    rng.shuffle(parts)
    if target == "e":
        parts = [f"e = {d}[i, j]", *parts, f"{d}[i, j] = {pick(rng, 'e', 'max(min(e, 9), -9)')}"]
    return start + nest(*points, "\n".join(parts)) + end
