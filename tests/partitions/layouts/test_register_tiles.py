"""Contractions in register tiles against NumPy's `einsum`, in any order of loops and axes."""

import random

import numpy as np
import pytest

import polyopt
from polyopt.base.options import Options
from polyopt.base.sizes import Sizes
from polyopt.nest.analysis.outlines import Outline
from polyopt.partitions.cost import model
from polyopt.partitions.layouts import tensors
from polyopt.partitions.plan.registers import register_tiles
from polyopt.passes import cpu, nests
from tests.frontend.python.harness import define
from tests.partitions.harness import AVX2, assert_agrees, nest_of, plan_of, runnable
from tests.programs.families import nest
from tests.programs.interpreter import interpreted

# The target's loops, and each operand's.
SHAPES = [("rij", "rik", "rkj"), ("ij", "ikq", "kqj"), ("rij", "rik", "kj"), ("rij", "rikq", "qj")]


@pytest.fixture
def eager(monkeypatch):
    def classify(outline, values, dense):
        return Sizes(tuple((name, 64) for name in sorted(values) if name in outline.names))

    monkeypatch.setattr(Outline, "classify", classify)
    monkeypatch.setattr(model, "register_cycles", lambda *_: 1.0)
    monkeypatch.setattr(nests, "with_factored_sums", lambda each: each)


def contraction(rng, update="c[{}] += a[{}] * b[{}]"):
    axes = ["".join(rng.sample(each, len(each))) for each in rng.choice(SHAPES)]
    loops = sorted(set("".join(axes)))
    heading = f"def f(c, a, b, {', '.join(f'n{each}' for each in loops)}):"
    ranges = ["range(n{})", "range(n{})", "range(n{} - 1, -1, -1)"]
    lines = [f"for {each} in {rng.choice(ranges).format(each)}:" for each in loops]
    line = update.format(*map(", ".join, axes))
    return define(nest(heading, *rng.sample(lines, len(lines)), line)), axes, loops


@pytest.mark.sample(3)
@pytest.mark.parametrize("seed", range(24))
def test_any_order_of_loops_and_axes(seed, eager, monkeypatch):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    monkeypatch.setattr(tensors, "_SHARED_BYTES", rng.choice([1 << 10, 1 << 15, 1 << 30]))
    function, axes, loops = contraction(rng)
    kind = rng.choice([np.float32, np.float64, np.int32, np.int64])
    kernel = polyopt.kernel(function, cpu=runnable(rng.choice(["haswell", "x86-64", None])))
    for _ in range(25):
        size = {
            each: rng.choice([0, *range(1, 40)] if each in "ij" else [1, 2, 7]) for each in loops
        }
        c, a, b = (data.integers(-3, 4, [size[n] + 1 for n in own]).astype(kind) for own in axes)
        wanted, used = c.copy(), [tuple(slice(size[n]) for n in own) for own in axes]
        wanted[used[0]] += np.einsum("{1},{2}->{0}".format(*axes), a[used[1]], b[used[2]])
        kernel(c, a, b, *size.values())
        np.testing.assert_array_equal(c, wanted)
    assert "accumulate in registers" in str(kernel.explain(c, a, b, *size.values()))


def padded(x, w, y):
    for o in range(len(y)):
        for i in range(y.shape[1]):
            for c in range(len(x)):
                for p in range(w.shape[2]):
                    if 0 <= i + p - 2 < x.shape[1]:
                        y[o, i] = max(y[o, i], x[c, i + p - 2] + w[o, c, p])


@pytest.mark.parametrize("kind", [np.float32, np.int32])
def test_a_border_moves_the_edge_of_the_tiles(kind, eager):
    kernel, rng = polyopt.kernel(padded), np.random.default_rng(0)
    for length, taps in [(1, 5), (7, 3), (8, 1), (17, 5), (41, 4)]:
        shapes = (3, length), (8, 3, taps), (8, length + 1)
        arguments = [rng.integers(-9, 9, each).astype(kind) for each in shapes]
        assert_agrees(padded, kernel, arguments)
    assert "accumulate in registers" in str(kernel.explain(*arguments))


def test_the_sets_decide_the_rows_and_columns(monkeypatch):
    def found():
        plan = plan_of(function, *[np.zeros((2, 2, 2))] * 3, 2, 2, 2, 2)
        return [(e.rows.variable, e.columns.variable) for e in register_tiles(plan.regions[0].step)]

    lines = [f"for {each} in range(n{each}):" for each in "jkib"]
    line = "c[b, i, j] += x[b, i, k] * y[b, k, j]"
    function = define(nest("def f(c, x, y, ni, nj, nk, nb):", *lines, line))
    monkeypatch.setattr(model, "register_cycles", lambda *_: 1.0)
    assert found() == [("i", "j")]
    monkeypatch.setattr(tensors, "producer_consumer_sets", lambda _: [])
    assert found() == []


def test_wide_registers_leave_half_blocks(eager):
    def scaled(c, a, b):
        for p in range(len(c)):
            for i in range(c.shape[1]):
                for j in range(c.shape[2]):
                    for k in range(a.shape[2]):
                        c[p, i, j] += a[p, i, k] * b[p, k, j]

    def arguments(columns):
        shapes = (1, 5, columns), (1, 5, 2), (1, 2, columns)
        return [np.arange(np.prod(each), dtype=float).reshape(each) for each in shapes]

    wide = AVX2._replace(vector_bytes=64, vector_registers=32, cheap_masks=True)
    found = nests.schedule(nest_of(scaled, *arguments(9)), Options(), cpu.backend(wide))
    assert [each.columns.size for each in register_tiles(found.plan.regions[0].step)] == [32]
    for columns in 3, 8, 15, 16, 25, 33, 63:
        assert_agrees(scaled, interpreted(found.nest), arguments(columns))
