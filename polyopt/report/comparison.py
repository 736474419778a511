"""The timings of a kernel's layouts, as a table and as plain data."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

_HEADINGS = ("layout", "threads", "median", "spread", "updates/s", "speed-up", "extra memory")


@dataclass(frozen=True)
class Timing:
    """One layout at one size and thread count, with its time in each round."""

    case: str  # such as "n=500": the sizes, and whatever else tells it from the other cases
    sizes: Mapping[str, int]
    layout: str
    layout_used: str
    threads: int
    seconds: tuple[float, ...]
    updates: int
    extra_bytes: int
    checked_against: str

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """The gap between the slowest and the fastest round, as a fraction of the median."""
        return (max(self.seconds) - min(self.seconds)) / self.median

    @property
    def updates_per_second(self) -> float:
        return self.updates / self.median

    @property
    def layout_label(self) -> str:
        """The layout, and the one that ran in its place if that is another."""
        same = self.layout == self.layout_used
        return self.layout if same else f"{self.layout} (as {self.layout_used})"


@dataclass(frozen=True, repr=False)
class Comparison:
    kernel: str
    cpu: str
    timings: tuple[Timing, ...]
    notes: tuple[str, ...] = ()

    def speedup(self, timing: Timing) -> float:
        """Over the first timing of the same case."""
        first = next(each for each in self.timings if each.case == timing.case)
        return first.median / timing.median

    def to_dict(self) -> dict[str, Any]:
        timings = [
            asdict(timing)
            | {
                "seconds": list(timing.seconds),
                "median": timing.median,
                "spread": timing.spread,
                "updates_per_second": timing.updates_per_second,
                "speedup": self.speedup(timing),
            }
            for timing in self.timings
        ]
        return {"kernel": self.kernel, "cpu": self.cpu, "timings": timings, "notes": [*self.notes]}

    def __repr__(self) -> str:
        rows = [("case", *_HEADINGS), *map(self._row, self.timings)]
        checks: dict[str, dict[str, None]] = {}
        for timing in self.timings:
            checks.setdefault(timing.checked_against, {})[timing.case] = None
        return "\n".join(
            [
                f"{self.kernel} on {self.cpu}, rounds: {len(self.timings[0].seconds)}",
                *aligned(rows, text_columns=2),
                *(f"{', '.join(at)}: checked against {what}" for what, at in checks.items()),
                *self.notes,
            ]
        )

    def _row(self, timing: Timing) -> tuple[str, ...]:
        return (
            timing.case,
            timing.layout_label,
            str(timing.threads),
            duration(timing.median),
            f"{timing.spread:.0%}",
            _scaled(timing.updates_per_second, (" ", "k", "M", "G", "T")),
            f"{self.speedup(timing):.2f}x",
            _scaled(timing.extra_bytes, ("B", "kB", "MB", "GB", "TB")),
        )


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e9, ("ns", "us", "ms", "s"))


def _scaled(value: float, units: Sequence[str]) -> str:
    """Three significant digits, in units that are each a thousand of the one before."""
    if value >= 999.5 and len(units) > 1:
        return _scaled(value / 1000, units[1:])
    decimals = 0 if value >= 99.95 or value == 0 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {units[0]}"


def aligned(rows: Sequence[Sequence[str]], text_columns: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[at]) if at < text_columns else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        )
        for row in rows
    ]
