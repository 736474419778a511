"""What a report says, against De Smet's paper and against brute force."""

import numpy as np
import pytest

import polyopt
from polyopt.passes.nests import FALLBACKS
from tests.programs.intervals import CASES
from tests.report import programs


def explained(function, *args, **options):
    return polyopt.kernel(function, **options).explain(*args).to_dict()


@pytest.fixture(scope="module")
def cyk():
    layouts = ("auto", "channels", "source")
    return {each: explained(programs.cyk, *programs.spans(20), layout=each) for each in layouts}


def operations(n):
    return [(l, i, k) for l in range(2, n + 1) for i in range(n - l + 1) for k in range(1, l)]


def by_read(report):
    return {each["read"]: each for each in report["channels"]}


def regular(channel, kind):
    found = (each for each in channel["communication"] if each["kind"] == kind and each["regular"])
    return {tuple(each["level"]): each["partition"]["S0"] for each in found}


@pytest.mark.parametrize("layout", ["auto", "channels", "source"])
def test_data_access_partitions_are_equation_17(cyk, layout):
    found = {read: each["data_access_partition"] for read, each in by_read(cyk[layout]).items()}
    assert found == {
        "v[l, i]": {"S0": ["l", "i"]},
        "v[k, i]": {"S0": ["i"]},
        "v[l - k, i + k]": {"S0": ["l + i"]},
    }


def test_regularity_is_that_of_section_6_1(cyk):
    alpha, delta, epsilon = cyk["channels"]["channels"]
    assert regular(alpha, "time")[1, 1] == ["l"]
    assert (1, 1) not in regular(delta, "time") | regular(epsilon, "time")
    assert regular(alpha, "space")[1, 1] == regular(delta, "space")[1, 1] == ["i"]
    assert min(regular(epsilon, "space")) == (1, 2)
    links = [(each["reads"], each["level"]) for each in cyk["channels"]["interconnect"]]
    assert links == [(["v[l, i]", "v[k, i]"], [1, 1]), (["v[l - k, i + k]"], [1, 2])]


def test_a_memory_is_reused_only_by_cells_that_follow_each_other():
    report = explained(programs.paths, layout="source")
    levels = {read: each["level"] for each in report["memory"] for read in each["reads"]}
    assert levels == {"d[i, j - 1]": [1, 1], "d[i - 1, j]": [2, 1]}


def test_a_write_in_other_loops_is_on_the_same_processors():
    report = explained(programs.relax, layout="source")
    links = {
        read: each["partition"]["S0"]
        for each in report["interconnect"]
        for read in each["reads"]
        if each["statement"] == "S0"
    }
    assert links == {"a[i - 1, j]": ["j"], "a[i, j]": ["i", "j"]}


def test_the_alternating_hierarchy_says_what_runs_where_and_why(cyk):
    time, space, inner = levels = cyk["channels"]["hierarchy"]
    found = [(each["kind"], each["partition"]["S0"]) for each in levels]
    assert found == [("time", ["l"]), ("space", ["i"]), ("time", ["k"])]
    assert (space["runs_on"], inner["runs_on"]) == ("threads", "vector lanes")
    assert "serial: it carries a flow dependence on `v`" in time["remarks"]
    assert [each["partition"]["S0"] for each in space["alternatives"]] == [["i"], ["l + i"]]
    assert cyk["auto"]["regions"][0]["alternating"] == levels


def test_the_tiles_shown_respect_every_dependence():
    report = explained(programs.cyk, layout="blocked", tile=[4, 8])
    named = {each["name"]: each["partition"]["S0"] for each in report["hierarchy"]}
    assert named["tile"] == ["i // 4", "(l + i) // 8"]

    def cell(name, l, i):
        return [eval(function, {"l": l, "i": i}) for function in named[name]]

    def order(*element):
        return cell("front", *element), cell("row", *element), cell("point", *element)

    for l, i, k in operations(20):
        for read in (each for each in ((k, i), (l - k, i + k)) if each[0] > 1):
            assert order(*read) < order(l, i)
            assert cell("tile", *read) == cell("tile", l, i) or order(*read)[0] < order(l, i)[0]


def test_an_imposed_hierarchy_is_the_one_shown():
    report = explained(programs.cyk, time=["l"], space=["l + i"])
    assert [each["partition"]["S0"] for each in report["hierarchy"][:2]] == [["l"], ["l + i"]]
    assert report["interconnect"][0]["reads"] == ["v[l, i]", "v[l - k, i + k]"]
    with pytest.raises(polyopt.ScheduleError, match="flow dependence"):
        explained(programs.cyk, time=["i"])


def test_dependences_have_the_users_text_lines_and_distances():
    first, second, *_ = explained(programs.paths)["dependences"]
    line = programs.paths.__code__.co_firstlineno + 5
    assert first["source"] == {"statement": "S1", "text": "d[i, j]", "line": line}
    assert (first["sink"]["text"], first["distance"]) == ("d[i - 1, j]", {"i": 1, "j": 0})
    assert (second["sink"]["text"], second["distance"]) == ("d[i, j - 1]", {"i": 0, "j": 1})


def test_formulas_equal_brute_force(cyk):
    report = cyk["channels"]
    for n in (17, 20, 23):
        points = operations(n)
        assert eval(report["operations"]["formula"], {"n": n}) == len(points)
        written = by_read(report)["v[l, i]"]["bytes"]
        assert eval(written["formula"], {"n": n}) == 8 * len({point[:2] for point in points})
    assert report["operations"]["value"] == 1330


@pytest.mark.parametrize("n", [0, 2, 7, 50])
def test_small_sets_are_counted_exactly_whatever_their_bounds(n):
    a = np.zeros((n, n))
    programs.band(a, n)
    assert explained(programs.band, a, n)["operations"]["value"] == a.sum()


def test_a_domain_in_several_parts():
    operations = explained(programs.border)["operations"]
    assert (operations["formula"], operations["exact"]) == ("2 * n - 1", True)


def test_each_layout_moves_less_than_the_one_before():
    candidates = explained(programs.cyk)["regions"][0]["candidates"]
    assert [(each["layout"], each["chosen"]) for each in candidates] == [
        ("blocked", True),
        ("channels", False),
        ("source", False),
    ]
    assert [each["traffic"]["formula"] for each in candidates[1:]] == [
        "8 * n**3 / 3",
        "64 * n**3 / 3",
    ]
    assert eval(candidates[0]["traffic"]["formula"], {"n": 1000}) < 8 * 1000**3 / 3


def test_a_tile_fetches_an_element_once():
    report = explained(programs.relax, layout="blocked", tile=[8])
    assert any(
        "//" in function
        for each in report["hierarchy"]
        for function in each["partition"].get("S0", ())
    )
    assert report["regions"][0]["alternating"][0]["partition"]["S0"] == ["j"]
    untiled = explained(programs.relax, layout="source")
    sizes = {"n": 1000, "steps": 100}
    ratio = eval(untiled["traffic"]["formula"], sizes) / eval(report["traffic"]["formula"], sizes)
    assert 2 <= ratio <= 16  # eight steps, and both sweeps of each


@pytest.mark.parametrize("layout", ["auto", "channels", "source"])
def test_the_printed_nest_runs_and_allocates_what_is_reported(cyk, layout, monkeypatch):
    allocated, empty = [], np.empty
    module = {}
    exec(cyk[layout]["python"], module)
    ours, expected = programs.spans(20), programs.spans(20)
    monkeypatch.setattr(np, "empty", lambda *a: allocated.append(empty(*a)) or allocated[-1])
    module["cyk"](*ours)
    programs.cyk(*expected)
    np.testing.assert_allclose(ours[0], expected[0])
    scratch = cyk[layout]["scratch"]
    assert {each["bytes"]["value"] for each in scratch} <= {each.nbytes for each in allocated}
    stored = {each["storage"] for each in cyk[layout]["channels"]} - {None}
    assert stored == {each["name"] for each in scratch}
    assert all(f"{name} = np.empty" in cyk[layout]["python"] for name in stored)


def test_the_split_architectures(cyk):
    fastest, systolic = cyk["auto"]["architectures"]
    assert (fastest["split"], fastest["time"]) == ("2 * k <= l", ["l - g"])
    assert (fastest["steps"]["value"], fastest["processors"]["value"]) == (19, 190)
    assert systolic["systolic"] and all(link["delay"] for link in systolic["links"])


def test_a_minimum_through_a_temporary_is_a_reduction():
    function, make = CASES["matrix_chain_with_splits"]
    statements = explained(function, *make(5), layout="source")["statements"]
    assert statements[-1]["reduction"] == {
        "target": "m[i][j]",
        "operator": "min",
        "notes_winner": True,
    }


def test_data_dependent_subscripts():
    report = explained(programs.histogram, np.zeros(30, int), np.zeros(4, int))
    counts = by_read(report)["counts[x[i]]"]
    assert (counts["data_access_partition"], counts["bytes"]) == ({"S0": []}, None)
    assert "threads" not in report["hierarchy"][0]["runs_on"]


def test_overlapping_arguments_run_as_written():
    x = np.zeros(9, int)
    report = explained(programs.histogram, x, x)
    assert (report["layout"], report["hierarchy"]) == ("source", [])
    assert "overlap" in report["notices"][0]


@pytest.mark.parametrize("phase", ["bounds", "dependences", "planning"])
def test_an_analysis_past_its_budget(phase, monkeypatch):
    monkeypatch.setitem(FALLBACKS, phase, FALLBACKS[phase]._replace(budget=1))
    report = polyopt.kernel(programs.cyk).explain(*programs.spans(5))
    assert report.to_dict()["layout"] == "source"
    for text in (str(report), report.to_html()):
        assert "ran past its budget" in text and "range" in text
