"""Each verdict and skeleton, on the loops for which people reach for a profiler."""

import textwrap

import numpy as np
import pytest

import polyopt
from tests.frontend.python.harness import define
from tests.profiling import oracle

N = 40
X = np.random.default_rng(0).integers(1, 1000, N)
DISTINCT = np.random.default_rng(1).permutation(N)
REPEATED = DISTINCT // 4


def text(body):
    return "def f(x, p, y):\n" + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")


def profiled(body, *subscripts, x=X, **settings):
    inputs = [(x, p, np.zeros(N, x.dtype)) for p in subscripts]
    return polyopt.kernel(define(text(body))).profile(*inputs, **settings).to_dict()


def summary(found):
    return found["verdict"], found["proven"], found["skeleton"]


def loop(*lines, before="", after=""):
    return "\n".join([before, "for i in range(len(x)):", *(f"    {each}" for each in lines), after])


SCATTER = loop("y[p[i]] = x[i]")
CASES = {
    "gather": (loop("y[i] = x[p[i]]"), REPEATED, ("parallel", True, "map")),
    "scatter": (SCATTER, DISTINCT, ("parallel", False, "map")),
    "collision": (SCATTER, REPEATED, ("sequential", False, None)),
    "marking": (loop("y[p[i]] = 1"), REPEATED, ("commutative", False, "task farm")),
    "histogram": (loop("y[p[i]] += x[i]"), REPEATED, ("reduction", True, "reduce")),
    "prefix": (loop("s += x[i]", "y[i] = s", before="s = 0"), DISTINCT, ("sequential", True, None)),
    "modular sum": (
        loop("s = (s + x[i]) % 1009", before="s = 0", after="return s"),
        DISTINCT,
        ("commutative", False, "task farm"),
    ),
    "scatter and sum": (
        loop("y[p[i]] = x[i]", "s += x[i]", before="s = 0", after="return s"),
        DISTINCT,
        ("reduction", False, "map/reduce"),
    ),
    "sum read once": (
        loop("s += x[i]", "if i == len(x) - 2:", "    y[0] = s", before="s = 0"),
        DISTINCT,
        ("sequential", True, None),
    ),
    "saturating count": (
        loop("if y[p[i]] < 3:", "    y[p[i]] += 1"),
        REPEATED,
        ("commutative", False, "task farm"),
    ),
    "induction": (
        loop("y[k] = x[i]", "k += 1", before="k = p[0] - p[0]"),
        DISTINCT,
        ("parallel", False, "map"),
    ),
    "filter": (
        loop("if x[i] > 500:", "    y[k] = x[i]", "    k += 1", before="k = 0"),
        DISTINCT,
        ("sequential", False, None),
    ),
    "filter whose order dies": (
        loop(
            "if x[i] > 500:",
            "    t[k] = x[i]",
            "    k += 1",
            before="k = 0\nt = np.zeros_like(x)",
            after="for j in range(k):\n    y[0] += t[j]",
        ),
        DISTINCT,
        ("commutative", False, "task farm"),
    ),
    "argmax": (
        loop(
            "if x[p[i]] > b:", "    b = x[p[i]]", "    w = i", before="b = w = 0", after="return w"
        ),
        REPEATED,
        ("reduction", True, "reduce"),
    ),
    "work array": (
        loop("t = np.zeros(4)", "t[p[i] % 4] += x[i]", "y[i] = t[0] - t[1]"),
        DISTINCT,
        ("parallel", False, "map"),
    ),
    "work array that is an argument": (
        loop("p[0] = x[i] % 9", "y[p[0] * 0 + i] = p[0]"),
        DISTINCT,
        ("parallel", False, "map"),
    ),
    "contest that restarts": (
        loop(
            "b = 20", "if p[i] < b:", "    b = p[i]", "    w = i", before="w = 0", after="return w"
        ),
        DISTINCT,
        ("sequential", False, None),
    ),
    "last hit, also read": (
        loop("if p[i] < 20:", "    w = x[i]", "    y[i] = w", before="w = x[0]", after="return w"),
        DISTINCT,
        ("sequential", False, None),
    ),
    "collision beside a harmless certainty": (
        loop("y[39] = 1", "y[p[i]] = x[i]"),
        REPEATED,
        ("sequential", False, None),
    ),
    "pointer chase": (
        loop("k = p[k]", before="k = p[0]", after="return k"),
        DISTINCT,
        ("sequential", True, None),
    ),
    "never reached": (
        "if x[0] < 0:\n    for i in range(len(x)):\n        y[p[i]] = i",
        DISTINCT,
        ("unobserved", False, None),
    ),
    "order decides a fault": (
        loop("y[y[0]] += 0", "y[0] = 99 if i == len(x) - 1 else 0"),
        DISTINCT,
        ("sequential", True, None),
    ),
    "order decides a bound": (
        loop(
            "for j in range(k):",
            "    y[0] ^= j",
            "k = 2**60 if i == len(x) - 1 else p[i]",
            before="k = 0",
        ),
        DISTINCT,
        ("sequential", True, None),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    body, p, expected = CASES[name]
    assert summary(profiled(body, p)["loops"][0]) == expected


def test_a_late_input_makes_a_loop_sequential_and_is_named():
    late = DISTINCT.copy()
    late[31] = late[7]
    profile = profiled(SCATTER, DISTINCT, DISTINCT[::-1], late, DISTINCT)
    [found] = profile["loops"]
    assert found["by_input"] == ["parallel", "parallel", "sequential", "parallel"]
    assert summary(found) == ("sequential", False, None)
    witness = found["witness"]
    assert (witness["input"], witness["iterations"]) == ("input 3", [7, 31])
    assert (witness["kind"], witness["element"]) == ("output", f"y[{late[7]}]")
    assert [each["dependence_coverage"] for each in profile["inputs"]] == [0, 0, 1, 1]


def test_a_harmless_collision_is_not_blamed():
    x, p = X.copy(), DISTINCT.copy()
    x[5], p[5], p[30] = x[2], p[2], p[20]
    assert profiled(SCATTER, p, x=x)["loops"][0]["witness"]["iterations"] == [20, 30]


def test_frequencies_are_exact():
    body = loop("for j in range(p[i] % 3, 4):", "    y[p[j]] = y[p[i]] * 3 % 7 + x[j]")
    expected = oracle.dependences(text(body), (X, REPEATED, np.zeros(N, int)))
    found = oracle.reported(profiled(body, REPEATED), "y")
    for kind in ("flow", "output"):
        own = {edge: count for edge, count in expected.items() if edge[0] == kind}
        assert own and own == {edge: count for edge, count in found.items() if edge[0] == kind}


def test_branch_coverage_grows_with_the_inputs():
    body = loop("if p[i] > 20:", "    y[i] = 1", "elif p[i] < 0:", "    y[0] = 2")
    profile = profiled(body, DISTINCT * 0 + 30, DISTINCT, DISTINCT)
    assert [each["branch_coverage"] for each in profile["inputs"]] == [0.25, 0.75, 0.75]
    assert profile["branches"][1] == {"line": 5, "when_true": False, "when_false": True}


@pytest.mark.parametrize(
    ("second", "p", "expected"),
    [
        ("p[i] = x[i]", DISTINCT, ("parallel", True, "task parallel")),
        ("y[p[i] + 20] = x[i]", REPEATED, ("parallel", False, "task parallel")),
        ("y[p[i]] += 1", REPEATED, ("commutative", False, "task parallel")),
        ("y[p[i]] *= 2", REPEATED, ("sequential", False, "map/reduce")),
        ("y[p[i]] = x[i]", REPEATED, ("sequential", False, None)),
    ],
)
def test_neighbouring_loops(second, p, expected):
    body = "for i in range(10):\n    y[i] += x[i]" + loop(second)
    assert [summary(each) for each in profiled(body, p)["regions"]] == [expected]


def test_a_loop_that_sets_the_next_ones_bound_is_not_independent_of_it():
    body = loop("m += p[i] % 2", before="m = 0", after="for j in range(m):\n    y[j] = 1")
    assert [summary(each) for each in profiled(body, DISTINCT)["regions"]] == [
        ("sequential", False, None)
    ]


def test_an_order_that_never_ends_is_stopped():
    [found, _] = profiled(CASES["order decides a bound"][0], DISTINCT)["loops"]
    assert found["witness"]["effect"] == "a loop runs on and on"


def test_a_copy_gets_no_allowance_for_rounding():
    x, p = np.ones(N, np.float32), DISTINCT.copy()
    x[9], p[9] = 1.000001, p[3]
    assert profiled(SCATTER, p, x=x)["loops"][0]["verdict"] == "sequential"


@pytest.mark.parametrize("count", [2, 255, 257, 1500])
def test_a_shuffle_runs_every_iteration_once(count):
    x, body = np.random.default_rng(count).integers(1, 1 << 40, count), "s = (s + x[i]) % 1000003"
    [found] = profiled(loop(body, before="s = 0", after="return s"), DISTINCT, x=x)["loops"]
    assert found["verdict"] == "commutative"


def test_a_shuffle_finds_what_reversal_misses():
    palindrome = np.concatenate([X, X[::-1]])
    body = loop("s = (3 * s + x[i]) % 1000003", before="s = 0", after="return s")
    assert profiled(body, DISTINCT, x=palindrome)["loops"][0]["witness"]["order"] == "shuffled"


def test_a_last_value_is_named():
    body = loop("y[p[i]] = 1", "t = x[i]", before="t = x[0]", after="return t")
    [found] = profiled(body, REPEATED)["loops"]
    assert (found["verdict"], found["last_values"]) == ("commutative", ["t"])


def test_float_sums_commute_only_where_they_may_be_reordered():
    f = define(text(loop("s = (s + x[i]) * 1.0", before="s = 0.0", after="return s")))
    arguments = (np.random.default_rng(0).random(999), DISTINCT, X)
    for reassociate, verdict in ((True, "commutative"), (False, "sequential")):
        profile = polyopt.kernel(f, reassociate=reassociate).profile(*arguments)
        assert profile.to_dict()["loops"][0]["verdict"] == verdict


def test_overlapping_arguments_void_the_proof():
    kernel = polyopt.kernel(define(text(loop("y[i] = x[i] + 1"))))
    memory = np.arange(N + 1) ** 2
    [found] = kernel.profile(memory[::-1][:-1], DISTINCT, memory[::-1][1:]).to_dict()["loops"]
    assert summary(found) == ("sequential", False, None)
    assert found["witness"]["iterations"] == [0, 1]
    assert np.array_equal(memory, np.arange(N + 1) ** 2)


def test_a_profile_changes_neither_the_arguments_nor_the_code():
    kernel, y = polyopt.kernel(define(text(SCATTER))), np.zeros(N, int)
    before = kernel.emit("llvm", X, DISTINCT, y)
    assert "parallel (observed)" in str(kernel.profile({"x": X, "p": DISTINCT}, y=y))
    assert not y.any() and kernel.emit("llvm", X, DISTINCT, y) == before


def test_a_subscript_out_of_range_raises():
    with pytest.raises(IndexError, match="out of range"):
        profiled(SCATTER, DISTINCT + 1)


def test_the_critical_path_is_the_longest_chain():
    body = loop("y[i] = y[p[i]] + x[i]")
    chains = [np.maximum(np.arange(N) - gap, 0) for gap in (1, 4, 10)]
    paths = [profiled(body, p)["loops"][0]["limits"]["critical_path"] for p in chains]
    # An iteration takes 7 operations, of which 6 come after its read.
    assert paths == [1 + 6 * links for links in (N, 11, 5)]


def test_speculation_pays_for_each_event():
    body, costs = loop("y[i] = y[p[i]] + x[i]"), {"spawn": 5, "commit": 2, "squash": 11}

    def limits(p):
        return profiled(body, p, cores=4, task=1, **costs)["loops"][0]["limits"]

    free, chained = limits(np.arange(N)), limits(np.maximum(np.arange(N) - 1, 0))
    assert (free["squashes"], chained["squashes"]) == (0, N - 1)
    assert free["speedup"] == pytest.approx(7 * N / (N / 4 * (7 + 5 + 3 * 2)))
    assert chained["speedup"] == pytest.approx(7 * N / (7 * N + (N - 1) * (5 + 11)))


def test_explain_shows_what_is_proven():
    body = loop("y[i] = 2 * x[i]", before="s = 0") + loop("s += y[i]") + loop("y[p[i]] = s")
    report = polyopt.kernel(define(text(body))).explain(X, DISTINCT, X.copy())
    plain = report.to_dict()
    assert [each["skeleton"] for each in plain["loops"]] == ["map", "reduce", None]
    assert [each["skeleton"] for each in plain["neighbours"]] == ["map/reduce"]
    for form in (str(report), report.to_html()):
        assert "parallel, proven: map" in form and "may carry an output dependence" in form


EXITS = """
long f(int n, long *x, long *y) {
  for (int i = 0; i < n; i++) {
    long v = x[i], steps = 0;
    while (v > 1) { v /= 2; steps++; }
    y[i] = steps;
  }
  for (int i = 0; i < n; i++) if (x[i] % 7 == 0) return i;
  return -1;
}"""


def test_a_loop_that_the_data_end_depends_on_its_exit(tmp_path):
    (path := tmp_path / "exits.c").write_text(EXITS)
    kernel, x = polyopt.load(path), np.array([9, 30, 2, 14, 5, 21])
    rows, halving, search = kernel.profile((6, x, np.zeros_like(x))).to_dict()["loops"]
    assert summary(rows) == ("parallel", True, "map")
    assert (halving["verdict"], halving["iterations"]) == ("sequential", 17 + 6)
    assert (search["verdict"], search["iterations"]) == ("sequential", 4)
    assert "carries a flow dependence on `exit`" in str(kernel.explain(6, x, x.copy()))
