"""The text, the page and the command."""

import json
import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest

import polyopt
from polyopt.cli import main
from polyopt.report.pictures.hasse import covers
from tests.programs.intervals import CASES
from tests.report import programs


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.open = Counter(), set(), "", []
        self.feed(html)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attributes}
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += "" if self.open[-1:] == ["style"] else data


def integers(size):
    return np.zeros(size, int)


@pytest.mark.sample(6)
@pytest.mark.parametrize(
    ("function", "args", "said"),
    [
        (programs.no_loops, (1, 2.5), "return x + y"),
        (programs.never_runs, (), "range(n, n)"),
        (programs.histogram, (integers(9), integers(3)), "data-dependent subscripts"),
        (
            programs.sparse_product,
            (integers(4), integers(5), np.ones(5), np.ones(3), np.ones(3)),
            "a loop with data-dependent bounds",
        ),
        (programs.paths, (), "(i, j) by (1, 0)"),
        (CASES["lu"][0], CASES["lu"][1](8), "free for the tile"),
        (CASES["batch"][0], CASES["batch"][1](8), "alternating hierarchy"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_every_shape_of_plan_in_both_forms(function, args, said):
    report = polyopt.kernel(function).explain(*args)
    assert said in str(report)
    assert said in Page(report.to_html()).text
    prose = str(report).partition("The nest that runs")[0]
    assert prose.isascii() and max(map(len, prose.splitlines())) <= 100


def test_source_text_stays_text():
    page = Page(polyopt.kernel(programs.markup).explain().to_html())
    assert not {"script", "img"} & page.tags.keys()
    assert '</pre><script>alert("&amp;")</script>' in page.text
    assert "a[int(a[i] < 1)]" in page.text


def test_the_fragment_keeps_to_itself_and_has_every_picture():
    html = polyopt.kernel(programs.cyk).explain()._repr_html_()
    page = Page(html)
    assert not {"id", "src", "href"} & page.attributes
    assert "url(" not in html and "@import" not in html
    styles = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*)</style>", html, re.DOTALL)[1])
    assert all(".polyopt-report" in rule for rule in re.findall(r"([^{}]+)\{", styles))
    for said in ("tile=4", "J(i // 4, (l + i) // 4)", "free for the row", "stays in its tile"):
        assert said in page.text
    assert page.tags["svg"] == page.tags["figure"] >= 8


def test_a_picture_has_a_square_for_each_operation_and_a_colour_for_each_cell():
    html = polyopt.kernel(programs.paths, time=["i + j"], space=["i"]).explain().to_html()
    time, space, *_ = re.findall("<svg.*?</svg>", html)
    diagonals, rows = (Counter(re.findall(r'fill="(#\w+)"', svg)) for svg in (time, space))
    assert list(diagonals.values()) == [*range(1, 11), *range(9, 0, -1)]
    assert sum(rows.values()) == 100 and all(count % 10 == 0 for count in rows.values())


def test_the_hasse_diagram_joins_only_neighbours():
    top, i, j, both = (polyopt.Partition(f, over="i, j") for f in ("", "i", "j", "i, j"))
    assert set(covers([top, i, j, both]).edges) == {(top, i), (top, j), (i, both), (j, both)}


def test_long_lists_are_cut_in_the_text_alone(tmp_path):
    body = "".join(f"        a[i] += a[i - {back}]\n" for back in range(1, 19))
    file = tmp_path / "many.py"
    file.write_text(f"def many(a, n):\n    for i in range(20, n):\n{body}")
    report = polyopt.load(file).options(layout="source").explain()
    whole = report.to_dict()
    assert f"... and {len(whole['dependences']) - 16} more" in str(report)
    assert len(whole["channels"]) == 36


def test_the_command_needs_no_arrays_however_large_the_size(capfd, tmp_path):
    page = tmp_path / "cyk.html"
    line = ["explain", "cyk", "n=10000000", "--layout", "channels", "--json", "--html", str(page)]
    assert main(line) == 0
    report = json.loads(capfd.readouterr().out)
    assert report["operations"]["value"] == (10**21 - 10**7) // 6
    assert page.read_text(encoding="utf-8").startswith("<!doctype html>")


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("values", "sizes"),
    [
        ([], {}),
        (["n=30"], {"a.shape[0]": 30, "b.shape[0]": 30}),
        (["a=uint8:7"], {"a.shape[0]": 7}),
    ],
)
def test_the_command_knows_only_the_sizes_given(capfd, values, sizes):
    assert main(["explain", "edit-distance", *values, "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["sizes"] == sizes


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--time", "i"], "flow dependence"),
        (["--html", "missing/page.html"], "cannot write"),
        (["--json", "--html", "-"], "stdout"),
        ([f"n={2**50}"], "too large"),
        (["m=3"], "no parameter 'm'"),
    ],
)
def test_the_command_refuses_bad_input(capfd, flags, cause):
    assert main(["explain", "cyk", *flags]) == 2
    captured = capfd.readouterr()
    assert cause in captured.err and not captured.out


REGION_AT_THE_MARGIN = """double a[100];
int main(void) {
#pragma scop
for (int i = 0; i < 100; i++)
  a[i] = 2 * a[i];
#pragma endscop
}"""
TABLE_WITH_A_BORDER = """void gaps(int n, double t[n][n]) {
  for (int g = 0; g < n; g++)
    for (int j = g; j < n; j++)
      if (g < 2) t[j - g][j] = 0;
      else {
        t[j - g][j] = 1e9;
        for (int k = j - g + 1; k < j; k++)
          t[j - g][j] = t[j - g][j] < t[j - g][k] + t[k][j] ? t[j - g][j] : t[j - g][k] + t[k][j];
      }
}"""


@pytest.mark.parametrize(
    ("text", "said"), [(REGION_AT_THE_MARGIN, "a[i] = 2 * a[i];"), (TABLE_WITH_A_BORDER, "1e9;")]
)
def test_files_of_c(tmp_path, text, said):
    (path := tmp_path / "k.c").write_text(text)
    report = polyopt.load(path).explain()
    assert said in str(report)
    assert said in Page(report.to_html()).text
