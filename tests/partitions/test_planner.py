"""The hierarchies, channels and tilings that the analysis finds for well-known nests."""

import re

import numpy as np
import pytest

import polyopt
from polyopt.nest.affine_text import parse_affine
from polyopt.partitions.lattice import Partition
from polyopt.partitions.plan.plans import Level, descend
from polyopt.partitions.plan.tiling import Tiling
from tests.frontend.python.harness import define
from tests.partitions.harness import assert_agrees, plan_of
from tests.programs.intervals import CASES

MATRIX = np.zeros((9, 9))


def plan_named(name, **options):
    function, make = CASES[name]
    return plan_of(function, *make(5), **options)


def plan_of_loops(*lines, dtype=np.float64, **options):
    """A line that ends in a colon holds those after it, and each leading `<` closes a block."""
    text, depth = "def f(a, b, c, p, n):", 1
    for line in lines:
        depth -= len(line) - len(line := line.lstrip("<"))
        text += f"\n{'    ' * depth}{line}"
        depth += line.endswith(":")
    table = MATRIX.astype(dtype)
    return plan_of(define(text), table, table, table, np.zeros(9, int), 3, **options)


def steps(plan, kind):
    found = (step for region in plan.regions for step, _ in descend(region.step))
    return [step for step in found if isinstance(step, kind)]


def levels(plan):
    """The levels around the deepest statement, each as its kind, function and hardware."""
    deepest = max(plan.computation.statements, key=lambda statement: len(statement.loops))
    return [
        f"{each.kind} {each.functions[deepest]}{' threads' * each.threads}{' vector' * each.vector}"
        for each in steps(plan, Level)
        if deepest in each.functions
    ]


def test_cyk_as_written_and_with_channels():
    assert levels(plan_named("sum_product", layout="source"))[:2] in (
        ["time l", "space i threads"],
        ["time l", "space i threads vector"],
    )
    plan = plan_named("sum_product", layout="channels")
    assert levels(plan) == ["time l", "space i threads", "time k vector"]
    [region] = plan.regions
    places = [
        [str(axis) for axis in channel.place(read.subscripts)]
        for channel in region.channels
        for _, read in channel.reads
    ]
    assert places == [["i", "k"], ["i + l", "i + k"]]


def test_nussinov_is_serial_as_written_and_parallel_along_its_diagonals():
    assert not any(each.threads for each in steps(plan_named("nussinov", layout="source"), Level))
    time, space, inner = levels(plan_named("nussinov", layout="channels"))
    assert (time, inner) == ("time j - i", "time k vector")
    assert space in ("space i threads", "space j threads")


ROWS, COLUMNS = "for i in range(1, n):", "for j in range(1, n):"


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("a[i, j] = b[i, j] + 1", ["space i", "space j"]),
        ("a[j, i] = b[j, i] + 1", ["space j", "space i"]),
        ("a[i, j] = a[i, j - 1] / 2", ["space i", "time j"]),
        ("a[i, j] = a[i - 1, j] / 2", ["space j", "time i"]),
        ("a[i, j] = a[i - 1, j - 1] / 2", ["space i - j", "time i"]),
        ("a[i, j] = a[i - 1, j] / a[i - 1, j + 1]", ["time i", "space j"]),
        ("a[i, j] = a[i - 1, j] / a[i, j - 1]", [r"time i \+ j", "space [ij]"]),
        ("a[i, j] = a[i - 1, j + 1] / a[i, j - 1]", [r"time 2 \* i \+ j", "space .*"]),
    ],
)
def test_the_alternating_hierarchy_of_a_stencil(statement, expected):
    found = levels(plan_of_loops(ROWS, COLUMNS, statement, layout="channels"))
    found = [each.removesuffix(" vector").removesuffix(" threads") for each in found]
    assert all(re.fullmatch(*pair) for pair in zip(expected, found, strict=True)), found


@pytest.mark.parametrize(
    ("lines", "remark"),
    [
        (["a[i, 1] = a[i - 1, 1] / 2"], "serial: it carries a flow dependence on `a`"),
        (
            ["a[n, i] = b[n, i]", "b[n, i] = a[n, i + 1]"],
            "scalar: it carries an anti dependence on `a`",
        ),
        (["a[n, p[i]] = b[n, i]"], "serial: it carries an output dependence on `a`"),
        (["a[n, n] += b[n, i]"], "serial: it carries a reduction dependence on `a`"),
        (["for j in range(p[i]):", "a[i, j] = 1"], "a loop with data-dependent bounds"),
        (["for j in range(3):", "a[j, 2 * i] = b[j, 3 * i]"], "it has too few iterations"),
        ([COLUMNS, "a[i, j] = 1"], "serial: an outer level has the threads"),
        ([COLUMNS, "a[i, j] = 1"], "scalar: a level further in suits the lanes better"),
    ],
)
def test_why_a_level_stays_serial_or_scalar(lines, remark):
    found = steps(plan_of_loops(ROWS, *lines, layout="source"), Level)
    assert any(remark in each for level in found for each in level.remarks)


# The functions that number the tiles, up to direction and offset.
AXES = {
    "log_sum": ("i", "l + i"),
    "sum_product": ("i", "l + i"),
    "max_plus": ("i", "l + i"),
    "recognise": ("start", "start + width"),
    "matrix_chain": ("i", "i + length"),
    "matrix_chain_with_splits": ("i", "i + length"),
    "search_tree": ("i", "i + l"),
    "search_tree_with_sums": ("lo", "lo + size"),
    "triangulation": ("i", "i + gap"),
    "two_reductions": ("i", "i + d"),
    "lower_triangle": ("a", "mod"),
}


@pytest.mark.sample(4)
@pytest.mark.parametrize("name", CASES)
def test_every_interval_program_is_blocked_along_the_ends_of_its_intervals(name):
    plan = plan_named(name)
    assert plan.layout == "blocked"
    [tiling] = steps(plan, Tiling)
    assert tiling.ordered == (name != "product",) * 2
    assert len(tiling.hoisted) == (2 if name == "two_reductions" else 1)
    statement = tiling.hoisted[0].statement
    loops = statement.variables
    expected = (parse_affine(each, loops) for each in AXES.get(name, "ij"))
    assert {Partition.over(loops, [axis]) for axis in tiling.points[statement]} == {
        Partition.over(loops, [axis]) for axis in expected
    }


def test_both_operands_of_cyk_share_one_packed_channel_in_tiles_of_the_size_asked_for():
    [tiling] = steps(plan_named("sum_product", tile=[8, 24]), Tiling)
    assert (tiling.shape.rows, tiling.shape.columns) == (8, 24)
    assert len(tiling.channels) == 1
    assert str(tiling.hoisted[0].z) == "i + k"


INTERVALS = ("for i in range(n - 1, -1, -1):", "for j in range(i + 1, n):")
SPLITS = "for k in range(i + 1, j):"
PRODUCT = ("for i in range(n):", "for j in range(n):", "for k in range(n):")
BETTER = "if a[i, k] + a[k, j] < a[i, j]:", "a[i, j] = a[i, k] + a[k, j]"


@pytest.mark.parametrize(
    ("lines", "obstacle"),
    [
        ([ROWS, COLUMNS, "a[i, j] += b[i, j]"], "no reduction forms a product"),
        ([*PRODUCT, "a[i, j] = a[i, j] / b[i, k]"], "no reduction forms a product"),
        (
            [*INTERVALS, SPLITS, "a[i, j] += a[i, k] * a[k, j] * a[i + 1, j + 1]"],
            "dependences on `a` run both ways along|wait for the same value of `a`",
        ),
        (
            [
                *INTERVALS,
                SPLITS,
                "a[i, j] += a[i, k] * a[k, j]",
                "<b[i, j] = b[i + 1, j + 1] / b[i, j - 1] / a[i, j]",
                "a[i, j] = b[i, j]",
            ],
            "dependences on `b` run both ways along j, so tiles would wait for each other",
        ),
        (
            [*INTERVALS, SPLITS, "a[i, j] += a[i, k] * a[k, j] * a[i + 1, j]"],
            "all of a point's updates wait for the same value of `a`",
        ),
        (
            [*INTERVALS, SPLITS, "a[i, j] += a[i, k] * a[k, j] * a[i, k // 2]"],
            "not known which point computes what it reads of `a`",
        ),
        (
            [*INTERVALS, SPLITS, "a[i, j] += a[i, k] * a[k, j] * a[i, i + j - k]"],
            "computed in different orders along a row|no two updates share",
        ),
        (
            [*INTERVALS, SPLITS, "a[i, j] += a[i, k] * a[k, j] * a[k, j - k + i]"],
            "it reads a computed element that no two updates share",
        ),
        (
            [*INTERVALS, SPLITS, *BETTER, "b[i, k] = 1"],
            "each new winner is noted in another element of `b`",
        ),
        (
            [*INTERVALS, "for k in range(i, j):", *BETTER, "b[i, j] = k"],
            "the winner of a minimum or maximum may depend on its own point",
        ),
        (
            [
                PRODUCT[0],
                "for j in range(1, n):",
                "b[i, j] = a[i, j - 1]",
                "for k in range(j, n):",
                "a[i, j] += b[i, k] * c[k, j]",
            ],
            "every update reads a value of its own point",
        ),
        (
            [
                *INTERVALS,
                SPLITS,
                "a[i, j] += a[i, k] * a[k, j]",
                "<<b[n, p[i]] = a[i, n] / a[i, i]",
                "a[i, p[i]] = b[n, i]",
            ],
            "belongs to no one element of the table",
        ),
    ],
)
def test_why_a_nest_is_not_blocked(lines, obstacle, monkeypatch):
    # Plain tiles would take over, and the obstacle would go untold.
    monkeypatch.setattr("polyopt.partitions.layouts.products.search.has_tiles", lambda step: False)
    plan = plan_of_loops(*lines, layout="blocked")
    assert not steps(plan, Tiling)
    assert re.search(obstacle, plan.candidates[0][0].obstacle)


def many_tables(x, out):
    n = x.shape[1]
    for b in range(len(x)):
        t = np.zeros((n, n), np.int32)
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n):
                t[i, j] = t[i + 1, j - 1] + (x[b, i] == x[b, j])
                for k in range(i, j):
                    t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])
        out[b] = t[0, n - 1]


def test_many_tables_in_tiles_have_the_threads_outside():
    x, out = np.random.default_rng(0).integers(0, 4, (16, 200)), np.zeros(16, np.int32)
    kernel = polyopt.kernel(many_tables, layout="blocked")
    outermost, *others = kernel.explain(x, out).to_dict()["hierarchy"]
    assert outermost["runs_on"] == "threads"
    assert "tile" in [each["name"] for each in others]
    kernel(x, out)
    plain = np.zeros_like(out)
    polyopt.kernel(many_tables, layout="source")(x, plain)
    np.testing.assert_array_equal(out, plain)


def local_alignments(x, y, out):
    m = x.shape[1]
    for b in range(len(x)):
        d = np.zeros((m + 1, m + 1), np.int32)
        best = 0
        for i in range(1, m + 1):
            for j in range(1, m + 1):
                pair = d[i - 1, j - 1] + (2 if x[b, i - 1] == y[b, j - 1] else -1)
                d[i, j] = max(0, pair, d[i - 1, j] - 1, d[i, j - 1] - 1)
                best = max(best, d[i, j])
        out[b] = best


def test_a_batch_keeps_a_running_best_beside_its_sliding_table():
    x, y = np.random.default_rng(0).integers(0, 4, (2, 1003, 16), np.int32)
    found, wanted = np.zeros((2, 1003), np.int32)
    polyopt.kernel(local_alignments)(x, y, found)
    local_alignments(x[-40:], y[-40:], wanted[-40:])
    np.testing.assert_array_equal(found[-40:], wanted[-40:])


def test_a_work_array_of_any_size_is_not_copied_for_each_lane():
    def warped(x, room, out):
        for b in range(len(out)):
            h = np.empty(room, np.float32)
            for j in range(x.shape[1] + 1):
                h[j] = 0
            for i in range(x.shape[1]):
                for j in range(x.shape[1]):
                    h[j + 1] = min(h[j + 1], h[j]) + abs(x[b, i] - x[b, j])
            out[b] = h[x.shape[1]]

    arguments = np.zeros((1024, 64), np.float32), 10**7, np.zeros(1024, np.float32)
    assert ", 32), np.float32" not in polyopt.kernel(warped).explain(*arguments).to_dict()["python"]


def test_a_batch_of_rows_leaves_the_table_around_it_whole():
    def rows(x, y, out):
        n, m = x.shape[1] - 2, x.shape[2] - 2
        for b in range(len(out)):
            d = np.zeros((n + 2, m + 2))
            for i in range(1, n + 1):
                for j in range(1, m + 1):
                    d[i, j] = max(d[i, j - 1] + x[b, i, j], d[i, j + 1] - 1)
                y[b, i] = d[i, m]
            out[b] = d[1, 1] + d[1, m + 1]

    x = np.random.default_rng(0).integers(-3, 3, (64, 64, 64)).astype(float)
    assert_agrees(rows, polyopt.kernel(rows), (x, np.zeros((64, 64)), np.zeros(64)))
