"""The summary names the right line and obstacle, its rewrites work, and traffic knows the cache."""

import math

import numpy as np
import pytest

import polyopt
from benchmarks.nests import tables
from polyopt.partitions import planner
from polyopt.report.summary.running import THREAD_CYCLES
from polyopt.runtime.native import support
from tests.report import programs

pytestmark = pytest.mark.usefixtures("by_size")


def unfilled(*shape, dtype=float):
    return np.empty(shape, dtype)


def explained(function, *args, **options):
    return polyopt.kernel(function, **options).explain(*args).to_dict()


def smooth(x):
    for i in range(1, len(x)):
        x[i] = math.sqrt(x[i - 1]) * x[i - 1] + x[i]


def add(x, y):
    for i in range(len(x)):
        y[i] += x[i]


def look_up(table, keys, out):
    for i in range(len(keys)):
        out[i] = table[table[table[keys[i]]]]


def three_fields(keys, out):
    for i in range(len(keys)):
        out[i] = keys[i, 0] ^ keys[i, 7] ^ keys[i, 15]


def bell(x, out):
    for i in range(len(x)):
        for j in range(len(x)):
            out[i] += math.erfc(x[i] - x[j])


def scatter(x, to, y):
    for i in range(len(x)):
        y[to[i]] = x[i]


def total(x):
    s = 0.0
    for v in x:
        s += v
    return s


def shared_row(x, row):
    for i in range(len(x)):
        for j in range(len(row)):
            row[j] = x[i, j]
        for j in range(len(row)):
            x[i, j] = row[len(row) - 1 - j]


@pytest.fixture
def zuker(monkeypatch):
    """With its window as it was written, which makes that the bottleneck."""
    monkeypatch.setattr(planner, "with_windows", lambda computation: computation)
    return polyopt.kernel(tables.zuker).explain(*tables.CASES[tables.zuker]())


def test_the_text_opens_with_the_bottleneck(zuker):
    opening = str(zuker).partition("\n\n")[0].splitlines()
    assert len(opening) <= 10 and "under `for q in" in opening[1]
    assert "seq.shape[0] near" in opening[-1]
    assert "indexed <code>[p, q]</code>" in zuker.to_html()


def test_shares_add_up(zuker):
    report = zuker.to_dict()
    assert sum(each["share"] for each in report["statements"]) == pytest.approx(1)
    assert report["summary"]["spots"][0]["share"] > 0.5


def test_a_small_table_is_fetched_once(zuker):
    reads = [each for each in zuker.to_dict()["channels"] if each["array"] == "kind"]
    assert reads and all(each["traffic"]["value"] <= 16 for each in reads)


def test_a_loop_keeps_the_rows_that_fit_in_the_cache():
    def traffic(n):
        arguments = unfilled(n, n), unfilled(n, n), 10, n
        return explained(programs.relax, *arguments, layout="source")["traffic"]["value"] / n**2 / 8

    assert traffic(100) == pytest.approx(2, rel=0.1)  # each array once
    assert traffic(2000) == pytest.approx(40, rel=0.1)  # each array twice in each step


N = 4_000_000
OBSTACLES = [
    (smooth, [unfilled(N)], "recurrence", "x", "several such inputs"),
    (add, [unfilled(N), unfilled(N)], "memory", "x", "float32 for `x` and `y`"),
    (look_up, [unfilled(n, dtype=np.uint8) for n in (256, N, N)], "gather", "table", None),
    (bell, [unfilled(2000), unfilled(2000)], "arithmetic", None, None),
    (scatter, [unfilled(9999), unfilled(9999, dtype=int), unfilled(9999)], "scatter", "y", "`to`"),
    (
        three_fields,
        [unfilled(N, 24, dtype=np.uint8), unfilled(N, dtype=np.uint64)],
        *("stride", "keys", "`keys` in Fortran order"),
    ),
    (add, [unfilled(9), unfilled(9)], "small call", None, "move that loop"),
]


@pytest.mark.parametrize(
    ("function", "args", "kind", "variable", "advice"), OBSTACLES, ids=[e[2] for e in OBSTACLES]
)
def test_obstacles_and_their_rewrites(function, args, kind, variable, advice):
    summary = explained(function, *args)["summary"]
    assert (summary["obstacle"]["kind"], summary["obstacle"]["variable"]) == (kind, variable)
    assert advice in summary["rewrite"] if advice else summary["rewrite"] is None


def test_a_rewrite_that_has_been_made_is_not_named_again():
    keys = np.empty((N, 24), np.uint8, "F")
    assert not explained(three_fields, keys, unfilled(N, dtype=np.uint64))["summary"]["rewrite"]


def test_an_option_that_costs_time_is_named():
    ordered = explained(total, unfilled(50_000), reassociate=False)
    assert "reassociate=True" in ordered["summary"]["rewrite"]
    forced = explained(programs.cyk, *programs.spans(1000), layout="source")
    assert "auto" in forced["summary"]["rewrite"]


def test_the_sizes_of_the_plan():
    assert "too small" in str(polyopt.kernel(add).explain(unfilled(9), unfilled(9)))
    planned = explained(shared_row, unfilled(N, 3), unfilled(3))["planned_for"]
    assert (planned["fixed"], planned["small"]) == (["row.shape[0]"], False)
    assert N / 4 <= planned["typical"]["x.shape[0]"] <= 4 * N


def test_a_data_loop_has_lanes_if_its_code_does():
    arguments = (
        unfilled(9999, dtype=int),
        unfilled(N, dtype=int),
        *[unfilled(N)] * 2,
        unfilled(9998),
    )
    report = explained(programs.sparse_product, *arguments)
    assert ("in lanes over `at`" in report["summary"]["runs"]) == ("# vector" in report["python"])


def test_overlap_is_the_obstacle():
    x = np.zeros(9, int)
    assert explained(programs.histogram, x, x)["summary"]["obstacle"]["kind"] == "overlap"


@pytest.mark.parametrize("layout", ["auto", "source"])
def test_no_loop_is_both_parallel_and_serial(layout):
    report = explained(shared_row, unfilled(1000, 1000), unfilled(1000), layout=layout)
    parallel = {each["counter"] for each in report["loops"] if each["verdict"] == "parallel"}
    serial = (each for each in report["hierarchy"] if "serial" in each["runs_on"])
    assert parallel.isdisjoint(
        f for each in serial for own in each["partition"].values() for f in own
    )
    assert "j" in parallel


def test_the_least_work_for_a_thread_is_the_runtimes():
    assert support._CONSTANTS["THREAD_CYCLES"] == THREAD_CYCLES
