"""The examples in the manual and in examples/ run."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "docs/reference.md", ROOT / "docs/targets.md", *sorted(ROOT.glob("examples/*.py"))]
COMMANDS = [
    line
    for page in PAGES
    for line in re.findall(r"^polyopt ([^[\n]*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
]


@pytest.mark.parametrize("line", dict.fromkeys(COMMANDS))
def test_commands(polyopt, line):
    Path("examples").symlink_to(ROOT / "examples")
    assert polyopt(line).status == 0


def test_catalan_example(capsys):
    runpy.run_path(str(ROOT / "examples/catalan.py"), run_name="__main__")
    assert "1002242216651368 trees have 30 leaves" in capsys.readouterr().out
