"""The array as a picture: elements by kind, links by operand with their delays, and inputs."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict

from polyopt.report.hardware import phrases
from polyopt.report.hardware.grid import Cell, Grid
from polyopt.report.model.hardware import Hardware, Supply
from polyopt.report.pictures.svg import CHARACTER, DISTINCT, Canvas, Key, Picture, Place, code

_MOST_ROWS, _MOST_COLUMNS = 10, 12
_PITCH, _SIDE, _LANE = 84, 38, 10
_MOST_TICKS = 3
_KIND_STYLES = ("node", "node time", "node space", "node channel")
_CAPTION = (
    "A link has a bar, or a number, for its cycles of delay, and is dashed if the value waits in "
    "a register, a memory or a queue. It shows the operand's commonest way between those two "
    "elements. A dot is a queue of inputs."
)


def array_picture(hardware: Hardware) -> Picture:
    grid, canvas = Grid.of(hardware, _MOST_ROWS, _MOST_COLUMNS), Canvas()
    lanes: dict[tuple[Cell, ...], dict[tuple[int, Cell], Supply]] = defaultdict(dict)
    inputs: dict[int, list[int]] = defaultdict(list)
    for number, operand in enumerate(hardware.operands):
        for supply in operand.supplies:
            for source, target in (r for r in supply.routes if {*r} <= grid.cells.keys()):
                ends = grid.cells[source], grid.cells[target]
                if supply.way == "input":
                    inputs[target].append(number)
                elif source != target:
                    lanes[tuple(sorted(ends))].setdefault((number, ends[1]), supply)
    shown = {number for own in lanes.values() for number, _ in own}.union(*inputs.values())
    colours = dict(zip(sorted(shown), itertools.cycle(map(code, DISTINCT))))

    for (first, second), own in lanes.items():
        pitch = min(_LANE, (_SIDE - 8) / len(own))
        for at, ((number, end), supply) in enumerate(own.items()):
            offset = (at - (len(own) - 1) / 2) * pitch
            if end == second:
                _link(canvas, first, second, offset, supply, colours[number])
            else:
                _link(canvas, second, first, -offset, supply, colours[number])
    for element, cell in grid.cells.items():
        (x, y), kind, loaded = _centre(cell), hardware.elements[element].kind, inputs[element]
        canvas.box((x, y), (_SIDE, _SIDE), 7, _KIND_STYLES[kind % len(_KIND_STYLES)])
        canvas.text((x, y - 5 * bool(loaded)), phrases.kind_name(kind), "strong")
        for at, number in enumerate(loaded):
            offset = (at - (len(loaded) - 1) / 2) * min(9, (_SIDE - 6) / len(loaded))
            canvas.box((x + offset, y + 10), (7, 7), 3.5, fill=colours[number])
    _axes(canvas, grid)

    operands = ((hardware.operands[number], colour) for number, colour in colours.items())
    legend = tuple(Key(colour, phrases.operand(each, hardware)) for each, colour in operands)
    kinds = " ".join(f"{name}: {meaning}." for name, meaning in phrases.kinds(hardware))
    is_alone = not any(each.array for each in hardware.elements)
    title = "default array" if is_alone else "default's busiest array"
    title = f"The {title}" if grid.is_whole else f"A corner of the {title}"
    return Picture(title, canvas.finish(title), f"{kinds} {_CAPTION}", legend)


def _centre(cell: Cell) -> Place:
    return cell[1] * _PITCH, cell[0] * _PITCH


def _link(
    canvas: Canvas, source: Cell, target: Cell, offset: float, supply: Supply, colour: str
) -> None:
    (x, y), (far_x, far_y) = _centre(source), _centre(target)
    length = math.hypot(far_x - x, far_y - y)
    dx, dy = (far_x - x) / length, (far_y - y) / length

    def at(along: float, aside: float = 0) -> Place:
        return x + dx * along - dy * (offset + aside), y + dy * along + dx * (offset + aside)

    # It runs from one element's edge to the other's. A long one bends around those between.
    start = (_SIDE / 2 + 1) / max(abs(dx), abs(dy)) - (abs(offset) + 2) * (abs(dx * dy) > 0.4)
    end, bend = length - start, 0 if length < 1.5 * _PITCH else _SIDE * 0.8
    detour = [at(start + 14, bend), at(end - 18, bend)] if bend else []
    style = "tap dashed" if supply.delay is None else "tap"
    canvas.path([at(start), *detour, at(end - 6)], style, stroke=colour)
    canvas.path([at(end), at(end - 7, 3.5), at(end - 7, -3.5)], fill=colour)
    delay, middle = supply.delay or 0, (start + end) / 2 - 4
    if delay > _MOST_TICKS:
        canvas.text(at(middle), str(delay), "role")
        return
    for along in (middle + (tick - (delay - 1) / 2) * 5 for tick in range(delay)):
        canvas.path([at(along, -4), at(along, 4)], "tap", stroke=colour)


def _axes(canvas: Canvas, grid: Grid) -> None:
    if grid.across:
        for at, value in enumerate(grid.columns):
            canvas.text((at * _PITCH, -_SIDE - 2), str(value), "faint")
        middle = (len(grid.columns) - 1) * _PITCH / 2
        canvas.text((middle, -_SIDE - 20), f"{grid.across} →", "faint")
    if grid.down:
        for at, value in enumerate(grid.rows):
            canvas.text((-_SIDE - 2, at * _PITCH), str(value), "faint")
        label, middle = f"{grid.down} ↓", (len(grid.rows) - 1) * _PITCH / 2
        canvas.text((-_SIDE - 20 - len(label) * CHARACTER / 2, middle), label, "faint")
