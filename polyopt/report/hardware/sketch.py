"""A small array of elements and the links between neighbours, drawn in ASCII."""

from __future__ import annotations

from polyopt.report.hardware import phrases
from polyopt.report.hardware.grid import Grid
from polyopt.report.model.hardware import Hardware

_MOST_ROWS, _MOST_COLUMNS = 12, 14
_PITCH = 6
# By the step in rows and in columns.
_STROKES = {(0, 1): "-->", (0, -1): "<--", (1, 0): " v ", (-1, 0): " ^ "}
_STROKES |= {(1, 1): " \\ ", (-1, -1): " \\ ", (1, -1): " / ", (-1, 1): " / "}
# For two different strokes in one place, by whether they change row and column.
_BOTH = {(False, True): "<->", (True, False): " | ", (True, True): " X "}


def sketch(hardware: Hardware) -> list[str]:
    """Nothing, if the array is too large for a terminal."""
    grid = Grid.of(hardware, _MOST_ROWS, _MOST_COLUMNS)
    if not grid.is_whole:
        return []
    # Elements are at even places, and links between them.
    marks = {
        (2 * row, 2 * column): f"[{phrases.kind_name(hardware.elements[at].kind)}]"
        for at, (row, column) in grid.cells.items()
    }
    supplies = (supply for each in hardware.operands for supply in each.supplies)
    for source, target in (route for each in supplies for route in each.routes):
        if source in grid.cells and target in grid.cells:
            (top, left), (bottom, right) = grid.cells[source], grid.cells[target]
            stroke, place = (
                _STROKES.get((bottom - top, right - left)),
                (top + bottom, left + right),
            )
            if stroke and marks.setdefault(place, stroke) != stroke:
                marks[place] = _BOTH[top != bottom, left != right]

    margin = max(len(str(each)) for each in grid.rows) + 2 if grid.down else 0
    lines = []
    if grid.across:
        lines.append(f"{grid.down} down, " * bool(grid.down) + f"{grid.across} across")
        lines.append(" " * margin + "".join(f"{f'{each:^3}':{_PITCH}}" for each in grid.columns))
    for y in range(2 * len(grid.rows) - 1):
        label = f"{grid.rows[y // 2]}  " if grid.down and y % 2 == 0 else ""
        row = (marks.get((y, x), "   ") for x in range(2 * len(grid.columns) - 1))
        lines.append(label.rjust(margin) + "".join(row))
    return [line.rstrip() for line in lines]
