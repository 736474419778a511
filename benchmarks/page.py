"""The marked sections of the performance page and the README, which only the benchmarks write."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.figures import Figures
from benchmarks.timing import THREADS, table

ROOT = Path(__file__).parents[1]
PAGE, README = ROOT / "docs/performance.md", ROOT / "README.md"
_SECTION = re.compile(r"^<!-- figures: (\S+) -->\n(.*?)^<!-- end of figures -->$", re.M | re.S)


def sections(path: Path = PAGE) -> dict[str, str]:
    return {name: text.strip() for name, text in _SECTION.findall(path.read_text("utf-8"))}


def rewrite(name: str, text: str, path: Path = PAGE) -> None:
    """Puts `text` between the markers called `name`, and leaves the rest of the file as it is."""
    old = path.read_text("utf-8")
    found = next((each for each in _SECTION.finditer(old) if each[1] == name), None)
    if not found:
        raise SystemExit(f"{path} has no section <!-- figures: {name} -->")
    body = f"\n{text.strip()}\n\n" if text else ""
    path.write_text(old[: found.start(2)] + body + old[found.end(2) :], "utf-8")


def rewrite_headlines(
    part: str, figures: Iterable[Figures], parts: Sequence[str], machine: str, path: Path = README
) -> None:
    """Replaces one part's rows. A row's link tells which part it is from."""
    rows = {name: [] for name in parts}
    for row, name in re.findall(r"^\| (\[.*?#([\w-]+)\).*) \|$", sections(path)["headline"], re.M):
        rows.get(name, []).append([row])
    rows[part] = [
        [f"[{each.headline}](docs/performance.md#{part})", *each.headline_cells()]
        for each in figures
        if each.headline
    ]
    lead = (
        "polyopt's speed over the fastest peer with no more threads: the geometric mean, and the\n"
        "worst case. Below 1, polyopt is slower. A peer's threads are in brackets, and each link\n"
        f"gives the versions. The machine:\n{machine}"
    )
    header = "Work", "Peers", "polyopt on 1 thread", f"On {THREADS} threads"
    body = table(header, [row for each in rows.values() for row in each])
    rewrite("headline", f"{lead}\n\n{body}", path)
