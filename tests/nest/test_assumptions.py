"""Attempts to break what each rewrite and layout assumes. Each stage must agree with Python."""

import textwrap
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.programs.generator import Program
from tests.programs.stages import check_stages, compile_stages
from tests.programs.trials import settings


def program(body, **options):
    types = defaultdict(lambda: "int64")
    return Program(
        0, textwrap.dedent(body).strip(), types, options | {"by_size": False}, eager=True
    )


# The pass, whether it may change the nest, and the nest.
REWRITES = {
    "an input changes in a branch before the use": (
        "temporaries",
        False,
        """
        for i in range(n):
            c = v[0] + s[i]
            if s[i] > 1:
                v[0] = i
                z[0] += c
        """,
    ),
    "an input changes in the loop of the use": (
        "temporaries",
        False,
        """
        for i in range(n):
            c = v[i]
            for j in range(m):
                v[j] += c
        """,
    ),
    "the temporary is read above its assignment": (
        "temporaries",
        False,
        """
        c = s[0]
        for i in range(n):
            z[i] = c
            c = s[i]
            v[0] += c
        """,
    ),
    "one temporary feeds another": (
        "temporaries",
        True,
        """
        for i in range(n):
            a = s[i]
            for j in range(m):
                e = a - s[j]
                v[0] += e * e * e
        """,
    ),
    "only the data overwrite the fill": (
        "dead fills",
        False,
        """
        d = np.zeros(n, T)
        for i in range(n):
            if s[i] > 1:
                d[i] = s[i]
        for i in range(n):
            z[i] = d[i]
        """,
    ),
    "a subscript from the data reads what is left of the fill": (
        "dead fills",
        True,
        """
        d = np.ones(n + m + 2, T)
        for i in range(1, n):
            d[i] = s[i]
        for i in range(n):
            z[i] = d[p[i]]
        """,
    ),
    "the tail after a continue is copied": (
        "dead fills",
        True,
        """
        d = np.ones(n, T)
        for i in range(n):
            if i < 2:
                if s[i] > 1:
                    continue
            d[i] = 0
        for i in range(3, n):
            z[i] = d[i]
        """,
    ),
    "a work array's subscript from the data may reach what an earlier iteration left": (
        "privatisation",
        False,
        """
        for i in range(n):
            for j in range(m):
                z[j] = w[i, j]
            z[m + 1 + i % 2] = i
            t[i, 0] = z[p[i]]
        """,
    ),
    "the data choose among the elements of a new array": (
        "privatisation",
        True,
        """
        for i in range(n):
            row = np.empty(2, T)
            row[p[i] % 2] = s[i]
            for j in range(m):
                t[i, j] = row[p[i] % 2] + j
        """,
    ),
    "a rolling row is written under a condition": (
        "rolling rows",
        False,
        """
        for i in range(n):
            for j in range(1, m):
                if w[i, j] > 0:
                    v[j] = v[j - 1] - v[j]
        """,
    ),
    "one read of a rolling row finds values of two ages": (
        "rolling rows",
        False,
        """
        for i in range(n):
            for j in range(1, m):
                v[j] = v[j - 1] - v[m - j]
        """,
    ),
    "each iteration writes less of a rolling row": (
        "rolling rows",
        False,
        """
        for i in range(n):
            for j in range(i + 1, m):
                v[j] = v[j - 1] - v[j] + v[1]
        """,
    ),
    "rows take turns, and are read afterwards": (
        "rolling rows",
        True,
        """
        for i in range(n):
            for j in range(1, m):
                t[i % 3, j] = t[i % 3, j - 1] - t[(i + 1) % 3, j] + t[(i + 2) % 3, j + 1]
        """,
    ),
    "a contest's best is read by another statement": (
        "partial results",
        False,
        """
        best = 0
        arg = 0
        for i in range(n):
            if s[i] > best:
                best = s[i]
                arg = i
            z[i] = best
        return arg
        """,
    ),
    "the work array is filled under a condition": (
        "privatisation",
        False,
        """
        for i in range(n):
            for j in range(m):
                if w[i, j] > 1:
                    z[j] = w[i, j]
            for j in range(m):
                t[i, j] = z[j]
        """,
    ),
    "each iteration fills less of the work array": (
        "privatisation",
        True,
        """
        if m > 1:
            for i in range(n):
                for j in range(i, m):
                    z[j] = w[i, j]
                for j in range(i, m):
                    t[i, j] = z[j] + z[m - 1]
        """,
    ),
    "branches set the scalar of a product": (
        "expansion",
        True,
        """
        for i in range(n):
            if s[i] > 1:
                scale = s[i]
                z[i] = scale
            else:
                scale = s[0]
            for j in range(m):
                for k in range(n):
                    t[i, j] += scale * w[i, k] * u[k, j]
        """,
    ),
    "a branch reads the total": (
        "partial results",
        False,
        """
        total = 0
        for i in range(n):
            if s[i] > 1:
                total += s[i]
                if i == 3:
                    z[0] = total
        return total
        """,
    ),
    "two operators update the total": (
        "partial results",
        False,
        """
        total = s[0]
        for i in range(n):
            if s[i] > 1:
                total += s[i]
            else:
                total = min(total, s[i + 1])
        return total
        """,
    ),
    "some elements of the target get no update": (
        "partial results",
        True,
        """
        for i in range(n):
            for j in range(1, m, 3):
                if w[i, j] > 3:
                    v[j] = max(v[j], w[i, j] - 9)
        """,
    ),
    "the pivot may lie outside the loop": (
        "pivots",
        True,
        """
        for k in range(n):
            for i in range(2, m):
                for j in range(m):
                    t[i, j] = min(t[i, j], t[i, k] + t[k, j])
        """,
    ),
}


@pytest.mark.parametrize("attempt", REWRITES)
def test_rewrites(attempt, monkeypatch):
    monkeypatch.setattr("polyopt.passes.nests.with_factored_sums", lambda computation: computation)
    name, applies, body = REWRITES[attempt]
    check_stages(own := program(body))
    with settings(own):
        stages = compile_stages(own)[2].stages
    changed = [after for (_, old), (after, new) in pairwise(stages) if old.body != new.body]
    assert (name in changed) == applies


PLANS = {
    "only the last row's sum is used after its loop": """
        for i in range(n):
            acc = s[i]
            for j in range(m):
                acc += w[i, j]
                t[i, j] = acc
            if i == n - 1:
                z[0] = acc
        """,
    "two borders each have a whole life of one scalar": """
        for i in range(n):
            for j in range(m):
                if j == 0:
                    a = s[i]
                    b = s[i + 1]
                elif j == m - 1:
                    a = s[0]
                    b = s[1]
                else:
                    a = w[i, j]
                    b = w[j, i]
                t[i + 1, j + 1] = t[i, j + 1] + t[i + 1, j] + a * b
        """,
    "a scalar is read only in some iterations": """
        for i in range(n):
            for j in range(m):
                left = v[j]
                right = s[j]
                t[i, j] = left if i == 0 and right > 2 else 0
        """,
    "an update shares its operation with a write of its target": """
        for i in range(n):
            for j in range(m):
                if w[i, j] > 0:
                    if j == 1:
                        v[i] += w[i, j]
                        v[i] = 2 * v[i] + 1
                    t[i, j] = 0
        """,
    "a scalar is set and read under a test that governs loops": """
        for i in range(n):
            for j in range(m):
                if t[i, j] > 1:
                    for k in range(n):
                        t[i, j] += w[i, k] * w[k, j]
                else:
                    for k in range(n):
                        ok = w[k, j] > t[i, j]
                        if ok:
                            note[i, j] = k
        """,
    "a flag's updates lie in one cell of a parallel loop": """
        for i in range(n):
            ok = False
            for j in range(i):
                for k in range(m):
                    if t[i, 0] < 2:
                        ok = True
                    t[i, j] = 1
            v[0] = ok
        """,
    "a border reads the flag that the other iterations raise": """
        ok = False
        for i in range(n):
            for j in range(m):
                if j == m - 1:
                    u[i, j] = ok
                elif w[i, j] > 1:
                    ok = True
        """,
    "branches set a scalar that nothing reads": """
        for i in range(n):
            for j in range(m):
                if i == j:
                    unused = s[0] // s[1]
                else:
                    unused = s[0] // w[i, j]
                u[i, j] = 1
        """,
    "a product of one row reads a scalar of that row": """
        for k in range(n):
            for i in range(k + 1, n):
                if i < 2:
                    factor = t[i, k]
                    u[0, 0] = factor
                    for j in range(k, n):
                        t[i, j] -= factor
        """,
    "the only branch that never runs sets a scalar": """
        a = s[0]
        for i in range(n):
            if s[i] > 1 or i >= i:
                for j in range(m):
                    v[i] += a
            else:
                for j in range(m):
                    a = 1
        """,
    "a scalar's test governs only a branch that never runs": """
        prev = 0
        for i in range(n):
            if s[i] > 1:
                z[i] = s[i] - prev
            if prev != 0:
                if (i + i) % 2 == 1:
                    prev = s[i]
        """,
    "a channel's array is written under a condition": """
        for i in range(n):
            for j in range(n):
                if w[i, j] > 1:
                    t[j, i] = s[j]
                for k in range(n):
                    u[i, j] += t[k, j] * s[k]
        """,
    "a product's guard is a scalar of each update": """
        for i in range(n):
            for j in range(m):
                for k in range(n):
                    ok = s[k] > 1
                    z[0] = ok
                    if ok:
                        t[i, j] += w[i, k] * u[k, j]
        """,
    "a product's guard reads its target across the diagonal": """
        for i in range(n):
            for j in range(i, n):
                for k in range(m):
                    if t[j, i] < 9:
                        t[i, j] += w[i, k] * u[k, j]
        """,
    "a winner's note reads another note": """
        for i in range(n):
            for j in range(m):
                for k in range(n):
                    if w[i, k] + w[k, j] < t[i, j]:
                        t[i, j] = w[i, k] + w[k, j]
                        u[i, j] = note[i, j]
                        note[i, j] = k
        """,
    "a contest's entry is overwritten later in its loop": """
        for i in range(n):
            for j in range(m):
                if t[i, j] > v[i]:
                    v[i] = t[i, j]
                    note[i, 0] = j
                t[i, j] = 0
        """,
    "a shift is changed by the loop that it shifts": """
        for i in range(n):
            for j in range(p[0], m):
                v[j] = v[j - p[0]] + 1
                p[0] = 0
        """,
    "a shift is read only where it exists": """
        for i in range(n):
            for j in range(m):
                if i > 0:
                    v[j + p[i - 1]] += 1
        """,
    "a table that could contract is read after the loop": """
        d = np.zeros((n + 1, m + 1), T)
        for i in range(1, n + 1):
            for j in range(1, m + 1):
                d[i, j] = max(d[i - 1, j], d[i, j - 1]) + w[i, j]
        return d[n // 2, m]
        """,
}


@pytest.mark.parametrize("layout", ["source", "channels", "blocked"])
@pytest.mark.parametrize("attempt", PLANS)
def test_layouts(attempt, layout):
    assert "layout" in check_stages(program(PLANS[attempt], layout=layout, tile=(2, 4)))


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(3))
def test_an_operand_whose_producer_varies_along_an_axis_that_it_lacks(seed):
    """Once `z` is private and `v` has partial results, `t` is a product along the blocks."""
    body = """
        for i in range(n):
            for j in range(m):
                z[j] = 1
                v[j] += s[j]
            for j in range(m):
                t[i, j] += z[j] * s[j]
        """
    assert "layout" in check_stages(replace(program(body), seed=seed))
