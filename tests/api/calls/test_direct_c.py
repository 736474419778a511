"""The native entry converts numbers and cuts arrays into rows as C's declarations ask."""

import numpy as np
import pytest

import polyopt
from tests.api.calls.support import again, directly, python_calls, spelt

pytestmark = pytest.mark.filterwarnings("ignore:at these sizes")


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "f.c").write_text(text)
        return polyopt.load(tmp_path / "f.c", "f").options(by_size=False)

    return loaded


@pytest.mark.parametrize("name", ["float", "double"])
def test_numbers_become_floats(load, name):
    kernel = load(f"{name} f({name} *x, {name} v) {{ x[0] = v; return x[0]; }}")
    x = np.zeros(1, "f" if name == "float" else "d")
    for value in 0.1, -3, True, 2**40 + 1, np.float32(0.1), np.uint8(200), np.float64(0.7):
        assert again(kernel, x, value) == x[0] == x.dtype.type(value)
    for value in [-(2**60), 2**63 - 1, 2**70, np.uint64(2**64 - 1)] * 2:
        assert kernel(x, value) == x.dtype.type(value)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("signed char", "b"), ("short", "h"), ("int", "i"), ("unsigned", "I"), ("long", "l")],
)
def test_integers_must_fit(load, name, kind):
    kernel = load(f"{name} f({name} *x, {name} v) {{ x[0] = v; return x[0]; }}")
    x, limits = np.zeros(1, kind), np.iinfo(kind)
    for value in limits.min, limits.max:
        assert spelt(again(kernel, x, value)) == spelt(kernel.py_func(x, value))
        assert x[0] == value
    for value in limits.min - 1, limits.max + 1:
        with pytest.raises(polyopt.SpecError, match="does not fit"):
            kernel(x, value)


def test_a_truth_value(load):
    kernel = load("int f(_Bool b) { return b ? 3 : 4; }")
    assert [again(kernel, each) for each in (0, 256, -2, True, np.False_)] == [4, 3, 3, 3, 4]


def test_an_argument_comes_back_converted(load):
    kernel = load("double f(double v) { return v; }")
    assert [repr(float(kernel(2))) for _ in range(2)] == ["2.0"] * 2
    assert spelt(kernel(2)) == spelt(kernel.options()(2))


@pytest.mark.parametrize(
    "heading, element",
    [
        ("double *x", "x[i * w + j]"),
        ("double x[n][w]", "x[i][j]"),
        ("double x[][12]", "x[i][j]"),
    ],
)
def test_rows_at_random_sizes(load, heading, element):
    """Each outcome is that of the function as Python, errors included."""
    kernel = load(
        f"""void f(int n, int m, int w, {heading}) {{
            for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {element} += 100 * i + j + 1;
        }}"""
    )
    random, direct = np.random.default_rng(0), 0

    def outcome(function, sizes, shape, step):
        memory = np.zeros((*shape[:-1], shape[-1] * abs(step)))
        try:
            function(*sizes, memory[..., ::step])
        except (polyopt.SpecError, IndexError) as error:
            return type(error)
        return memory.tolist()

    def counted(*values):
        nonlocal direct
        direct += not python_calls(kernel, *values)[1]

    for _ in range(1500):
        n, m, w = random.choice([-1, 0, 1, 9, 10, 12, 12, 13, 15], 3).tolist()
        w = abs(w)  # Python would let a negative subscript wrap
        rows, columns = max(n + int(random.integers(-1, 3)), 0), max(random.choice([w, w, 12]), 0)
        shapes = (rows, columns), (rows * columns,), (max((n - 1) * w + m, 0),)
        call = (n, m, w), shapes[random.integers(3)], random.choice([1, 1, 1, 2, -1])
        assert outcome(counted, *call) == outcome(kernel.py_func, *call)
    assert direct > 100


def test_one_route_serves_many_sizes(load):
    kernel = load(
        """void f(int n, int m, double *x) {
            for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) x[i * m + j] = i;
        }"""
    )
    kernel(16, 16, np.zeros(256))
    for n, m in (17, 19), (22, 16):
        directly(kernel, n, m, x := np.zeros(n * m))
        assert x.tolist() == [i for i in range(n) for _ in range(m)]


def test_sizes_that_wrap_are_still_refused(load):
    kernel = load("void f(int n, int *x) { for (unsigned char i = 0; i <= n; i++) x[0] += 1; }")
    x = np.zeros(1, np.int32)
    again(kernel, 254, x)
    with pytest.raises(polyopt.SpecError, match="at these sizes"):
        kernel(255, x)
    assert x[0] == 510


def test_bounds_may_not_overlap_what_their_loop_writes(load):
    kernel = load("void f(int *n, int *x) { for (int i = 0; i < n[0]; i++) x[i] = 1; }")
    x = np.full(4, 2, np.int32)
    again(kernel, x[:2], x[2:])
    with pytest.raises(polyopt.SpecError, match="holds the bounds"):
        kernel(x[:2], x[1:3])
