"""Attempts on what tidying, rates, fusion, batching and suspension assume, against plain Python."""

import array

import numpy as np
import pytest

import polyopt
from polyopt import bits, stream
from tests.frontend.python.harness import define
from tests.programs.test_random_nests import seeds
from tests.stream.branching_kernels import fired, random_pipeline

DIGITS = np.random.default_rng(0).integers(10, size=500)


def function(body, parameters="src, dst"):
    lines = body.replace("\n", "\n    ")
    return define(f"def f({parameters}):\n    {lines}\n")


def outputs(graph, *sources, **options):
    found = graph.run(*sources, **options)
    return [each.tolist() for each in (found if graph.outputs > 1 else [found])]


@pytest.mark.parametrize("kind", ["int64", "float32"])
def test_a_local_array_may_have_the_name_of_a_later_kernels_output(kind):
    fork = function("x = src.pop()\na.push(x); a.push(x + 1); b.push(-x); b.push(7)", "src, a, b")
    triple = function(
        f"out = np.zeros(2, np.{kind})\nout[0] = src.pop()\nout[1] = 2 * out[0]\n"
        "dst.push(np.int64(out[0] + out[1]))"
    )
    join = function("out.push(a.pop())\nout.push(b.pop())", "a, b, out")
    middle = stream.parallel(stream.kernel(triple), stream.identity)
    graph = stream.pipeline(stream.kernel(fork), middle, stream.kernel(join))
    expected = np.stack([3 * DIGITS, -DIGITS, 3 * DIGITS + 3, np.full(500, 7)], 1).ravel()
    assert np.array_equal(graph.run(DIGITS), expected)


DIFFERENCE = "s[1] = s[0]\ns[0] = src.pop()\ndst.push(s[0] - s[1])"


@pytest.mark.parametrize("state", [[0, 0], (0, 0)])
def test_a_list_is_no_state(state):
    """Python's would hold the uint8 items themselves, whose difference wraps."""
    kernel = stream.kernel(function(DIFFERENCE, "src, dst, s"))
    items = np.uint8([9, 3])
    assert kernel(array.array("q", state)).run(items).tolist() == [9, -6]
    with pytest.raises(polyopt.SpecError, match=r":2: `s` is a list or a tuple(.|\n)*np\.array"):
        kernel(state).run(items)


def test_a_buffer_as_state_rounds_as_pythons_does():
    graph = stream.kernel(function(DIFFERENCE, "src, dst, s"))(array.array("f", [0, 0]))
    items = np.array([0.1, 0.3, 200.7])
    expected = np.diff(items.astype(np.float32).astype(float), prepend=0)
    assert graph.run(items).tolist() == graph.interpret(items).tolist() == expected.tolist()


def test_an_item_may_straddle_raw_chunks_of_any_kind():
    chunks = [b"\1\0\2", memoryview(b"\0\3"), bytearray(b"\0\4"), array.array("B", [0])]
    assert stream.identity.run(iter(chunks), dtype="<u2").tolist() == [1, 2, 3, 4]
    with pytest.raises(polyopt.InputError, match="an array comes 1 bytes into an item"):
        stream.identity.run(iter([b"\1", np.uint16([5]), b"\0"]), dtype=np.uint16)


@pytest.mark.parametrize(
    "body",
    [
        "b = np.zeros(3)\nfor k in range(4):\n    b[k] = src.pop()\ndst.push(b[0])",
        "b = np.zeros(3)\nfor k in range(3):\n    b[k] = w[k * k] * src.pop()\ndst.push(b[2])",
        "x = src.pop()\ndst.push(w[3] if x == 9 else w[0])",
    ],
)
def test_unrolling_keeps_the_test_of_a_subscript(body):
    with pytest.raises(IndexError):
        stream.kernel(function(body, "src, dst, w"))(np.ones(3)).run(DIGITS)


@pytest.mark.parametrize(
    "body",
    [
        "src.peek(3)\ny = src.peek(5) and False\ndst.push(src.pop() + s[0])",
        "s[src.pop() % 4] = src.pop()\ns[src.pop() % 4] += src.pop()\ndst.push(s[0] - s[1])",
        "dst.push(s[0] + int(3 < src.pop() < src.pop()))",
        # A firing that outgrows its buffers several times, and is undone at each.
        "for k in range(src.pop() * 9):\n    s[k % 4] += src.pop()\n    dst.push(s[1])",
    ],
)
def test_aimed_kernels(body):
    plain, given = function(body, "src, dst, s"), {"s": np.arange(4)}
    graph, expected = stream.kernel(plain)(**given), fired(plain, [DIGITS], 1, given)
    assert outputs(graph, DIGITS) == expected
    assert outputs(graph, iter(np.array_split(DIGITS, 50)), buffer=2) == expected


def test_a_bit_program_that_looks_ahead_follows_a_kernel_of_varying_rate():
    odd = stream.kernel(function("x = src.pop()\nif x % 2:\n    dst.push(x)"))
    program = bits.program(lambda text: bits.lookahead(~text[1], 70))
    items = np.tile(DIGITS, 9).astype(np.uint8)
    expected = [int(not x & 2) for x in items[items % 2 == 1][70:]] + [0] * 70
    for buffer in None, 3:
        assert outputs(stream.pipeline(odd, program), items, buffer=buffer) == [expected]


@pytest.mark.parametrize("buffer", [None, 5])
def test_windows_on_a_gpu_when_one_input_ends_long_before_another(buffer):
    ahead = function("dst.push(src.peek(8) - src.pop())\nsrc.pop()")
    both = function("dst.push(a.pop() * b.peek(2))\ndst.push(b.pop())", "a, b, dst")
    graph = stream.parallel(stream.kernel(ahead), stream.kernel(both))
    for lengths in (90, 11, 60), (13, 70, 40):
        x, a, b = (DIGITS[n : 2 * n] for n in lengths)
        sources = iter(np.array_split(x, 7)), a, iter(np.array_split(b, 3))
        found = outputs(graph, *sources, target="cuda-sim", buffer=buffer)
        assert found == fired(ahead, [x], 1, {}) + fired(both, [a, b], 1, {})


@pytest.mark.sample(2)
@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
@pytest.mark.parametrize("seed", seeds(4))
def test_kernels_in_the_style_of_people(seed, target):
    rng = np.random.default_rng(seed)
    for attempt in range(seed * 20, seed * 20 + 20):
        graph, expected, text = random_pipeline(attempt, stateless=target != "cpu")
        try:
            graph.explain(*[np.int64] * graph.inputs, target=target)
        except (polyopt.ScheduleError, polyopt.SpecError):  # its rates or types do not fit
            continue
        for n, buffer in (300, None), (0, None), (5, None), (150, int(rng.integers(1, 40))):
            sources = [rng.integers(10, size=n - n // 3 * at) for at in range(graph.inputs)]
            found = outputs(graph, *sources, buffer=buffer, threads=2, target=target)
            assert found == expected(*sources), text
        return
    pytest.fail("twenty graphs in a row were refused")
