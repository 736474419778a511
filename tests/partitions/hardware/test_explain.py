"""The hardware section of a report, against the Verilog and its simulation."""

import json
import pickle
import re

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk
from polyopt.cli import main
from polyopt.partitions.hardware import placement
from polyopt.passes import verilog
from tests.partitions.hardware.nests import CASES, numbers
from tests.partitions.hardware.tools import heading, simulate
from tests.report.test_forms import Page


def explained(name, n, **options):
    function, make = CASES[name]
    return polyopt.kernel(function, layout="source", **options).explain(*make(n))


def section(report):
    return str(report).partition("\nHardware\n")[2].partition("\n\nThe nest that runs")[0]


def figures(verilog):
    longest = int(re.search(r"the longest (\d+)", verilog)[1])
    return [
        *(heading(verilog, each) for each in ("Elements", "Links", "Memory", "Cycles")),
        longest,
    ]


def predicted(candidate):
    keys = "elements", "links", "memory_bits", "cycles", "longest_link"
    return [candidate[each] for each in keys]


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["cyk", "edit_distance", "product"])
def test_each_candidate_has_the_figures_of_its_verilog_and_the_simulated_cycles(name):
    function, make = CASES[name]
    candidates = explained(name, 5).to_dict()["hardware"]["candidates"]
    assert [each["default"] for each in candidates] == [True] + [False] * (len(candidates) - 1)
    assert len(candidates) > 1 and candidates[0]["systolic"]
    for each in candidates:
        options = {} if each["default"] else {"time": each["time"], "space": each["space"]}
        text = polyopt.kernel(function, **options).emit("verilog", *make(5), testbench=True)
        assert figures(text) == predicted(each)
        assert simulate(text) == ("PASS", each["cycles"])


def test_the_triangular_array_in_every_form():
    report = explained("cyk", 4)
    text, hardware = section(report), report.to_dict()["hardware"]
    assert re.search(r"\* split +J\(2 \* l - g\) +J\(l, i\) +6 +\d+ +1 +[\d,]+ +5 +yes", text)
    drawing = """\
  l down, i across
      0     1     2
  2  [A]   [A]   [A]
      v  /  v  /
  3  [A]   [A]
      v  /
  4  [A]
"""
    assert drawing in text and "moves by (1, -1) in 1 cycle" in text
    places = [each["place"] for each in hardware["elements"]]
    supplies = [supply for each in hardware["operands"] for supply in each["supplies"]]
    for each in (supply for supply in supplies if supply["hop"]):
        hops = {tuple(np.subtract(places[to], places[source])) for source, to in each["routes"]}
        assert hops == {tuple(each["hop"])}

    html = report.to_html()
    [svg] = re.findall('<svg[^>]*aria-label="The default array".*?</svg>', html)
    assert svg.count("po-node") == 6
    assert svg.count('rx="3.5"') == sum(len(s["routes"]) for s in supplies if s["way"] == "input")
    assert "6 elements run S0" in Page(html).text
    assert pickle.loads(pickle.dumps(report)).to_html() == html


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["nussinov_by_rows", "two_products", "bubble_sort"])
def test_other_shapes_of_array_fit_a_terminal_and_a_page(name):
    report = explained(name, 4)
    text = section(report)
    assert text.isascii() and max(map(len, text.splitlines())) <= 100
    drawn = [each for each in report.to_dict()["hardware"]["elements"] if each["array"] == 0]
    assert len(re.findall(r"\[[A-Z]\](?! +\d)", text)) == len(drawn)
    assert "How it arrives" in Page(report.to_html()).text


def test_of_a_large_array_the_page_draws_a_corner_and_the_text_nothing():
    report = explained("edit_distance", 20)
    assert "[A]" not in section(report) and "* is the default" in section(report)
    [svg] = re.findall('<svg[^>]*aria-label="A corner.*?</svg>', report.to_html())
    assert svg.count("po-node") == 12


def test_a_candidate_that_cannot_be_built_has_its_obstacle(monkeypatch):
    monkeypatch.setattr(placement, "MOST_ELEMENTS", 5)
    report = explained("cyk", 5)
    default, *others = report.to_dict()["hardware"]["candidates"]
    assert default["elements"] == 4 and {each["cycles"] for each in others} == {None}
    for text in (section(report), Page(report.to_html()).text):
        assert "cannot be built: it has 10 elements" in text


LOOK_UP = """\
def look_up(a, table, b, n):
    for i in range(n):
        b[i] = table[a[2 * i]]
"""


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "line",
    [
        "cyk n=5 v=int32 --time l-g",
        "cyk n=5 v=int8:9x9 --space i",
        "edit-distance n=4",
        "{file} n=3 a=uint8 table=int16 b=int16",
    ],
)
def test_the_commands_agree_without_arrays(capfd, tmp_path, line):
    (file := tmp_path / "look_up.py").write_text(LOOK_UP)
    words = [each.format(file=file) for each in line.split()]
    assert main(["explain", *words, "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert main(["emit", *words, "--to", "verilog"]) == 0
    assert predicted(report["hardware"]["candidates"][0]) == figures(capfd.readouterr().out)
    assert any("only to the hardware" in each for each in report["notices"]) == ("l-g" in line)


@pytest.mark.parametrize(
    ("time", "cause"), [("i", "dependence"), ("q", "not one of the variables")]
)
def test_a_time_that_fits_neither_software_nor_hardware_is_refused(time, cause):
    with pytest.raises(polyopt.ScheduleError, match=cause):
        explained("cyk", 4, time=[time])


def test_floats_unknown_sizes_and_large_sizes_derive_nothing(monkeypatch):
    calls = []
    monkeypatch.setattr(verilog, "architectures", lambda *args: calls.append(args))
    kernel = polyopt.kernel(cyk, layout="source")
    for report in (kernel.explain(np.ones((5, 4)), 4), kernel.explain(numbers(5, 4))):
        assert report.to_dict()["hardware"] is None and "Hardware" not in str(report)
    large = section(kernel.explain(numbers(33, 32), 32))
    assert large == "  none: `explain` derives it only for up to 5,000 operations"
    assert not calls


def histogram(a, counts):
    for i in range(len(a)):
        counts[a[i]] += 1


def shift(a, b, n):
    for i in range(n):
        a[i] = b[i] + 1


@pytest.mark.parametrize(
    ("function", "args", "reason"),
    [
        (histogram, (numbers(4, low=0), numbers(10)), "cannot depend on the data"),
        (shift, (numbers(4), numbers(4), 0), "does nothing"),
        (shift, (numbers(4), numbers(3), 4), "IndexError"),
        (shift, ((shared := numbers(5))[1:], shared[:4], 4), "cannot overlap"),
    ],
)
def test_a_refusal_is_only_its_reason(function, args, reason):
    report = polyopt.kernel(function).explain(*args)
    hardware = report.to_dict()["hardware"]
    [line] = hardware["refusal"].splitlines()
    assert reason in line and hardware["candidates"] == []
    assert "".join(section(report).split()) == "".join(["none:", *line.split()])
    assert reason in Page(report.to_html()).text


def test_a_c_nest_with_only_some_of_its_arrays(tmp_path):
    (file := tmp_path / "add.c").write_text(
        "void add(int n, int a[n][n], int b[n]) {\n"
        "  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += b[j];\n}\n"
    )
    kernel, a, b = polyopt.load(file), numbers(3, 3, dtype=np.int32), numbers(3, dtype=np.int32)
    default = kernel.explain(3, a).to_dict()["hardware"]["candidates"][0]
    assert predicted(default) == figures(kernel.emit("verilog", 3, a, b))
