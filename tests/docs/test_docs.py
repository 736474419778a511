"""The manual's programs run and print what it quotes, and all that it points to exists."""

import re
import runpy
from pathlib import Path

import pytest

import polyopt
from polyopt.cli import main

ROOT = Path(__file__).parents[2]


def pages(*patterns):
    return sorted(str(page.relative_to(ROOT)) for each in patterns for page in ROOT.glob(each))


MANUAL = pages("README.md", "docs/*.md", "docs/tools/*.md")
PAGES = pages("*.md", "docs/**/*.md", "papers/**/*.md", "benchmarks/**/*.md")


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def programs(page):
    """A block that opens with an import starts a program, and any other continues the last."""
    found = []
    for block in blocks(page, "python"):
        if block.startswith(("import ", "from ")):
            found.append(block)
        else:
            found[-1] += "\n" + block
    return found


@pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning")
@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, "python")])
def test_python_runs_and_prints_the_quoted_text(page, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    for number, program in enumerate(programs(page)):
        script = tmp_path / f"program{number}.py"
        script.write_text(program, encoding="utf-8")
        runpy.run_path(str(script))
    printed = " ".join(capsys.readouterr().out.split())
    for quoted in blocks(page, "text"):
        for piece in quoted.split("..."):
            assert " ".join(piece.split()) in printed


def test_the_tutorials_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        assert main(line.split()[1:]) == 0


@pytest.mark.parametrize("page", PAGES)
def test_links_and_pictures_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r'(?:\]\(|src="|srcset=")(?!https?:)([^)"\s]+)', text):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not any(each.is_symlink() for each in target.parents if ROOT in each.parents), link
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, link


@pytest.mark.parametrize("page", [page for page in PAGES if page != "CHANGELOG.md"])
def test_the_source_paths_that_a_page_names_exist(page):
    """A path starts at the root, at the package or beside the page."""
    starts = [ROOT, ROOT / "polyopt", (ROOT / page).parent]
    folders = {each.name for start in starts[:2] for each in start.iterdir()}
    for path in re.findall(r"[`[]([\w.-]+/[\w./*-]*)[]`]", prose(page)):
        if path.partition("/")[0] in folders or path.endswith(".py"):
            assert any(list(start.glob(path)) for start in starts), path


def test_the_pages_that_the_source_names_exist():
    for source in pages("polyopt/**/*.py", "tests/**/*.py", "benchmarks/**/*.py", "papers/**/*.py"):
        for page in re.findall(r"\bdocs/[\w/-]+\.md", read(source)):
            assert (ROOT / page).exists(), source


def test_examples_import_only_public_names():
    sources = [read(each) for each in pages("examples/*.py")]
    sources += [program for page in MANUAL for program in programs(page)]
    for source in sources:
        assert not re.search(r"^\s*(from|import) polyopt\.", source, re.MULTILINE), source
        for names in re.findall(r"from polyopt import (.*)", source):
            assert set(names.split(", ")) <= {"bits", "stream", *polyopt.__all__}
