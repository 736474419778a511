"""Times as a table, with polyopt's speed over the fastest peer's, its mean and its worst case."""

import statistics
from dataclasses import dataclass

from benchmarks.timing import OURS, Times, Tool, milliseconds, table


@dataclass(frozen=True)
class Figures:
    title: str
    rows: dict[str, Times]
    headline: str = ""  # its name in the README, if it stands there
    folded: bool = False
    tabled: bool = True  # or else it is only a headline

    @property
    def tools(self) -> list[Tool]:
        found = dict.fromkeys(tool for times in self.rows.values() for tool in times)
        return sorted(found, key=lambda tool: tool not in OURS)

    def ratios(self, own: Tool) -> dict[str, float]:
        """Against the fastest peer with no more threads, in the rows where both finished."""
        ratios = {}
        for label, times in self.rows.items():
            known = {tool: time for tool, time in times.items() if not isinstance(time, str)}
            peers = [t for by, t in known.items() if by not in OURS and by.threads <= own.threads]
            if own in known and peers:
                ratios[label] = min(peers) / known[own]
        return ratios

    def markdown(self) -> str:
        ratios = {own: each for own in OURS if (each := self.ratios(own))}
        header = [self.title, *self.tools, *(f"Ratio ({own.threads})" for own in ratios)]
        rows = [
            [label, *(_time(times.get(tool, "")) for tool in self.tools)]
            + [marked(each[label]) if label in each else "" for each in ratios.values()]
            for label, times in self.rows.items()
        ]
        if len(rows) > (1 if self.headline else 4):  # a few unlike rows have no useful mean
            means = (marked(statistics.geometric_mean(each.values())) for each in ratios.values())
            rows.append(["Geometric mean", *[""] * len(self.tools), *means])
        text = table(header, rows)
        if not self.folded:
            return text
        summary = f"{self.title}: {next(filter(None, map(self.summary, reversed(OURS))))}"
        return f"<details><summary>{summary}</summary>\n\n{text}\n\n</details>"

    def summary(self, own: Tool) -> str:
        ratios = self.ratios(own).values()
        if len(ratios) < 2:
            return "".join(map(_ratio, ratios))
        return f"{_ratio(statistics.geometric_mean(ratios))}, at worst {_ratio(min(ratios))}"

    def headline_cells(self) -> list[str]:
        peers = ", ".join(str(tool) for tool in self.tools if tool not in OURS)
        return [peers, *map(self.summary, OURS)]


def code(text: str) -> str:
    return f"`{text}`".replace("|", "\\|")


def _time(time: float | str) -> str:
    return time if isinstance(time, str) else milliseconds(time)


def _ratio(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:#.2g}".rstrip(".")


def marked(ratio: float) -> str:
    return f"**{_ratio(ratio)}**" if ratio < 0.995 else _ratio(ratio)
