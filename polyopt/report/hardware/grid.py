"""The busiest array of a design in rows and columns, as both drawings lay it out."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.report.model.hardware import Hardware

Cell = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    """`cells` has the row and column of each element that fits. A linear array is one row."""

    cells: dict[int, Cell]
    rows: range
    columns: range
    down: str
    across: str
    is_whole: bool

    @classmethod
    def of(cls, hardware: Hardware, most_rows: int, most_columns: int) -> Grid:
        """If it is too large, the part around its first element."""
        own = ((at, each.place) for at, each in enumerate(hardware.elements) if not each.array)
        places = {at: (0, 0, *place)[-2:] for at, place in own}
        rows, columns = (
            _window(values, most)
            for values, most in zip(
                zip(*places.values(), strict=True), (most_rows, most_columns), strict=True
            )
        )
        cells = {
            at: (row - rows.start, column - columns.start)
            for at, (row, column) in places.items()
            if row in rows and column in columns
        }
        down, across = ("", "", *hardware.candidates[0].space)[-2:]
        return cls(cells, rows, columns, down, across, len(cells) == len(places))


def _window(values: tuple[int, ...], most: int) -> range:
    start = max(min(values), values[0] - most + 1)
    return range(start, min(max(values) + 1, start + most))
