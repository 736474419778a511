"""Loops inside a `while`, or with sizes from the data, get the plan of the plain loops."""

from dataclasses import replace

import numpy as np
import pytest

import polyopt
from polyopt.api.kernel import dispatcher_of
from polyopt.nest import walk
from polyopt.nest.ir import DataLoop, While
from polyopt.passes.cpu import backend
from polyopt.passes.nests import schedule
from tests.frontend.python.harness import define, nest_of, printed, run
from tests.partitions.harness import AVX2
from tests.passes.test_regions import ints
from tests.programs.families import nest

PRODUCT = ("for i in range(n):", "for j in range(n):", "for k in range(n):")
UPDATE = "c[i, j] += a[i, k] * a[k, j]"
HIDDEN = {
    "while": nest("while d[1] > 0:", "d[1] -= 1", *PRODUCT, UPDATE),
    "outer loop": nest("for turn in range(d[1]):", *PRODUCT, UPDATE),
    "if": nest("if d[1] > 0:", *PRODUCT, UPDATE),
    "return": nest("if d[1] < 0: return", *PRODUCT, UPDATE),
    "raise": nest("if d[1] < 0: raise ValueError", *PRODUCT, UPDATE),
    "sizes": nest("n = d[0]", *PRODUCT, UPDATE),
    "inner size": nest(*PRODUCT[:2], "for k in range(d[0]):", UPDATE),
    "offset": nest("o = d[0] - n", *PRODUCT, UPDATE.replace("a[k,", "a[k + o,")),
    "shape": nest("c = np.zeros((d[0], d[0]), np.int32)", *PRODUCT, UPDATE) + "\nreturn c",
}


def function(body, parameters="a, c, d, n"):
    return define(nest(f"def f({parameters}):", body))


def arguments(n, found=None, turns=2):
    return ints(9, n, n), ints(5, n, n), np.array([n if found is None else found, turns]), n


def planned(f, *args, **options):
    dispatcher = dispatcher_of(polyopt.kernel(f, **options))
    given = dispatcher.describe(args)
    sized = replace(dispatcher.nest(given), sizes=dispatcher.sizes(given))
    return schedule(sized, dispatcher.options, backend(AVX2))


def large(f, *args):
    return polyopt.kernel(f, by_size=False)


@pytest.mark.parametrize("name", HIDDEN)
def test_a_product_has_tiles(name):
    f = function(HIDDEN[name])
    assert planned(f, *arguments(300)).main_plan.layout == "blocked"
    more = [arguments(0), arguments(9, 7, 0), arguments(9, 10, 1), arguments(9, -2, -1)]
    run(f, *arguments(21), more=more, backends=[large])


def test_the_options_reach_a_region():
    found = planned(function(HIDDEN["while"]), *arguments(300), layout="channels")
    assert [each.layout for each in found.regions] == ["channels"]
    assert not planned(function(HIDDEN["while"]), *arguments(300), layout="blocked").notices


def test_explain_shows_a_region():
    report = polyopt.kernel(function(HIDDEN["outer loop"])).explain(*arguments(300))
    assert "Planned by itself, lines 2 to 6: blocked" in str(report)
    assert "Planned by itself, lines 2 to 6: blocked" in report.to_html()
    assert "as a product" in report.to_dict()["summary"]["runs"]


def common(a, b):
    if a[0] == 99:
        return -1
    d = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            d[i, j] = max(d[i - 1, j], d[i, j - 1], d[i - 1, j - 1] + (a[i - 1] == b[j - 1]))
    return int(d[len(a), len(b)])


def test_a_table_that_only_one_region_uses_is_contracted():
    [table] = (v for v in planned(common, ints(4, 900), ints(4, 999)).nest.variables if v.shape)
    assert table.shape[0].is_constant
    run(common, ints(4, 70), ints(4, 90), backends=[large])


def relaxed(x, limit):
    total, u = 0, np.zeros(len(x), np.int64)
    while total < limit:
        total = 0
        for i in range(len(x)):
            u[i] += x[i]
            total += u[i]
    return total


def test_a_local_array_keeps_its_values_from_turn_to_turn():
    run(relaxed, ints(9, 5000), 100_000, backends=[large])


def test_a_loop_that_is_left_early_may_have_any_end():
    f = function(nest("for i in range(10**12):", "if a[i] == 0: return i") + "\nreturn -1", "a")
    found = planned(f, np.arange(5000, -1, -1))
    assert not any(each.violated.holds({"a.shape[0]": 5001}) for each in found.preconditions)
    assert isinstance(run(f, np.ones(5), more=[(np.arange(9.0, -1, -1),)]), IndexError)


@pytest.mark.parametrize("start", ["1", "int(d[1])"])
@pytest.mark.parametrize(
    ("test", "step"),
    [("i < n", "+= 1"), ("i <= n - 2", "+= 3"), ("n > i", "+= 2"), ("i >= -n", "-= 2")],
)
def test_a_counted_while_is_a_for_loop(start, test, step):
    loop = nest(f"while {test}:", f"c[i, i] += a[0, i] * i\ni {step}")
    f = function(f"i = {start}\n{loop}\nreturn i")
    kinds = {type(each) for each in walk.nodes(nest_of(f, *arguments(9)).body)}
    assert While not in kinds and (DataLoop in kinds) == (start != "1")
    more = [arguments(n, turns=at) for n in (0, 1, 2, 8) for at in (-1, 2, 8)]
    run(f, *arguments(9), more=more, backends=[printed, large])


@pytest.mark.parametrize("change", ["n -= 1", "i += a[0, i] % 2", "if a[0, i] > 6: break"])
def test_any_other_while_stays(change):
    f = function("i = 0\n" + nest("while i < n:", f"{change}\ni += 1") + "\nreturn i")
    assert While in map(type, walk.nodes(nest_of(f, *arguments(9)).body))
    run(f, *arguments(9), backends=[printed])


def test_a_counted_while_may_run_between_huge_numbers():
    loop = nest("while t < stop:", "count += 1\nt += 1000")
    f = function(f"t, count = start, 0\n{loop}\nreturn count, t", "start, stop")
    run(f, 2**60, 2**60 + 12_345, more=[(2**62, -(2**62))])


@pytest.mark.parametrize("store", ["c[i, j] = t", "c[i, j] += t"])
def test_a_region_keeps_a_range_check_that_its_entry_does_not_make(store):
    rows = nest("while i < n:", "t = 2 * i\n" + nest("for j in range(n):", store) + "\ni += 1")
    f = function(nest("if d[1] > 0:", f"i = 0\n{rows}"), "c, d, n")
    fits, overflows = ((np.zeros((n, n), np.int8), np.ones(2, int), n) for n in (60, 70))
    assert isinstance(run(f, *overflows, more=[fits], backends=[large]), OverflowError)


@pytest.mark.parametrize(
    "body",
    [
        "i = 0\n" + nest("while i < n:", "unused = a[0, i + 1]\nc[0, i] += 1\ni += 1"),
        nest("for turn in range(d[1]):", *PRODUCT[:2], "unused = a[i, j + turn]\nc[i, j] += 1"),
    ],
    ids=["counted while", "region"],
)
def test_an_element_that_is_read_for_nothing_must_still_exist(body):
    assert isinstance(run(function(body), *arguments(70), backends=[large]), IndexError)
