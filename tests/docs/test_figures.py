"""The benchmarks' parts and the marked sections agree, and a figure says what was measured."""

import importlib.util
import re
import subprocess
import time

import pytest

from benchmarks import __main__ as command
from benchmarks import page
from benchmarks.figures import Figures
from benchmarks.parts import PARTS
from benchmarks.timing import ALL, ONE, Tool, race

SLOW, WIDE = Tool("slow"), Tool("wide", 2)
FIGURES = Figures(
    "Work",
    {
        "a": {ONE: 1.0, ALL: 0.5, SLOW: 8.0, WIDE: 4.0},
        "b": {ONE: 4.0, ALL: 2.0, SLOW: 2.0, WIDE: 1.0},
        "c": {ONE: 0.01, ALL: 0.01, SLOW: "over 4 s", WIDE: "differs"},
    },
    "Some work",
)


def test_each_part_has_a_section_under_its_heading():
    assert list(page.sections()) == ["machine", *PARTS, "gpu"]
    assert list(page.sections(page.README)) == ["headline"]
    chapters = re.split(r"^## (.*)", page.PAGE.read_text("utf-8"), flags=re.MULTILINE)[1:]
    anchors = (heading.lower().replace(" ", "-") for heading in chapters[::2])
    under = dict(zip(anchors, chapters[1::2], strict=True))
    for name, part in PARTS.items():
        assert f"<!-- figures: {name} -->" in under[name]
        assert importlib.util.find_spec(f"benchmarks.{part.module}")


def test_ratios_are_against_the_fastest_peer_with_no_more_threads_that_finished():
    assert FIGURES.ratios(ONE) == {"a": 8, "b": 0.5}
    assert FIGURES.ratios(ALL) == {"a": 8, "b": 0.5}
    assert FIGURES.summary(ALL) == "2.0, at worst 0.50"
    assert "| c | 10 ms | 10 ms | over 4 s | differs |  |  |" in FIGURES.markdown()


def test_a_part_rewrites_only_its_own_headlines(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("Before\n<!-- figures: headline -->\n<!-- end of figures -->\nAfter\n")
    other = Figures("Work", {"a": {ALL: 1.0, SLOW: 30.0}}, "Other work")
    for part, figures in ("match", other), ("grep", other), ("match", FIGURES):
        page.rewrite_headlines(part, [figures], ["grep", "match"], "A machine.", readme)
    text = readme.read_text()
    assert text.startswith("Before\n<!-- figures: headline -->\n")
    assert text.partition("| --- |\n")[2].splitlines() == [
        "| [Other work](docs/performance.md#grep) | slow (1) |  | 30 |",
        "| [Some work](docs/performance.md#match) | slow (1), wide (2)"
        + " | 2.0, at worst 0.50" * 2
        + " |",
        "",
        "<!-- end of figures -->",
        "After",
    ]


def test_a_wrong_result_or_a_timeout_is_never_a_time(monkeypatch):
    def late():
        raise subprocess.TimeoutExpired("peer", 4)

    monkeypatch.setattr(time, "sleep", lambda _: None)
    contenders = {ONE: lambda: [1, 2.0], SLOW: late, WIDE: lambda: [1, 2.1]}
    times = race(contenders, may_be_wrong=[WIDE])
    assert (times[SLOW], times[WIDE]) == ("over 4 s", "differs")
    with pytest.raises(SystemExit, match=r"wide \(2\) disagrees with polyopt"):
        race(contenders)


def test_missing_data_are_named_before_anything_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("POLYOPT_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match=r"commandtalk\.cfg"):
        command.main(["--small", "profile", "parse"])
    assert not capsys.readouterr().out
