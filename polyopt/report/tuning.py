"""What a search for tile sizes tried and chose, as a table and as plain data."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any

from polyopt.report.comparison import aligned, duration


@dataclass(frozen=True)
class Attempt:
    """One choice of sizes, with its time in each round and the model's time in the same rounds."""

    tile: tuple[int, ...]
    seconds: tuple[float, ...]
    model_seconds: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        return (max(self.seconds) - min(self.seconds)) / self.median

    @property
    def speedups(self) -> list[float]:
        return [model / own for model, own in zip(self.model_seconds, self.seconds, strict=True)]

    @property
    def speedup(self) -> float:
        return statistics.median(self.speedups)


@dataclass(frozen=True, repr=False)
class Tuning:
    kernel: str
    cpu: str
    case: str
    threads: int
    model: Attempt
    others: tuple[Attempt, ...]  # in the order tried
    winner: Attempt
    converged: bool
    budget: float
    elapsed: float
    checked_against: str
    notes: tuple[str, ...] = ()

    @property
    def tile(self) -> tuple[int, ...] | None:
        """The `tile` option that calls now use: None if the model's choice stays."""
        return None if self.winner is self.model else self.winner.tile

    @property
    def model_gap(self) -> float:
        """How much longer the model's choice takes than the winner, as a fraction."""
        return self.winner.speedup - 1

    def to_dict(self) -> dict[str, Any]:
        attempts = [
            {
                "tile": list(each.tile),
                "model": each is self.model,
                "seconds": list(each.seconds),
                "median": each.median,
                "spread": each.spread,
                "speedup": each.speedup,
            }
            for each in (self.model, *self.others)
        ]
        plain = ("kernel", "cpu", "case", "threads", "budget", "elapsed", "converged", "model_gap")
        return {name: getattr(self, name) for name in (*plain, "checked_against")} | {
            "model_tile": list(self.model.tile),
            "tile": self.tile and list(self.tile),
            "attempts": attempts,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        headings = ("tile", "", "rounds", "median", "spread", "speed-up")
        rows = [headings, *map(self._row, (self.model, *self.others))]
        ending = "no neighbour is left to try" if self.converged else "more time would try more"
        return "\n".join(
            [
                f"{self.kernel} on {self.cpu}, {self.case}, threads: {self.threads}",
                *aligned(rows, text_columns=2),
                f"checked against {self.checked_against}",
                f"took {self.elapsed:.1f} s of {self.budget:g} s; {ending}",
                self._verdict(),
                *self.notes,
            ]
        )

    def _row(self, attempt: Attempt) -> tuple[str, ...]:
        return (
            _spelled(attempt.tile),
            "model" if attempt is self.model else "winner" if attempt is self.winner else "",
            str(len(attempt.seconds)),
            duration(attempt.median),
            f"{attempt.spread:.0%}",
            f"{attempt.speedup:.2f}x",
        )

    def _verdict(self) -> str:
        if self.tile:
            gap = f"the model's choice takes {self.model_gap:.0%} longer"
            return f"later calls use tile {_spelled(self.tile)}; {gap}"
        reason = "nothing beat it clearly" if self.others else "no other was timed"
        return f"the model's choice stays: {reason}"


def _spelled(tile: tuple[int, ...]) -> str:
    return ",".join(map(str, tile))
