"""The iteration space as a solid of unit cubes, or of squares for fewer loops, coloured by cell."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeVar

from polyopt.report.pictures.svg import CHARACTER, DISTINCT, Canvas, Colour, Place, code, mix, ramp

Cube = tuple[int, ...]
T = TypeVar("T")

_WIDTH, _HEIGHT = 310, 260
_LARGEST_UNIT = 22
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
# An isometric view: where a step along each axis goes on the page, towards the viewer.
_STEPS = ((-math.sqrt(3) / 2, 0.5), (math.sqrt(3) / 2, 0.5), (0.0, -1.0))
_SHADOWS = (0.1, 0.22, 0.0)
_ARROW = 20


def in_order(cells: Sequence[tuple[int, ...]]) -> list[Colour]:
    """Colours for cells of time. Every other one is paler, so that neighbours differ."""
    ranks = {cell: at for at, cell in enumerate(sorted(set(cells)))}
    last = max(len(ranks) - 1, 1)
    stripe = 0.18 if len(ranks) > 6 else 0
    return [mix(ramp(ranks[cell] / last), _WHITE, ranks[cell] % 2 * stripe) for cell in cells]


def apart(cells: Sequence[tuple[int, ...]]) -> list[Colour]:
    """Colours for cells of space. They repeat, but not between neighbours."""
    ranks = [{v: at for at, v in enumerate(sorted(set(own)))} for own in zip(*cells, strict=True)]
    numbers = (sum(ranks[axis][v] * 3**axis for axis, v in enumerate(cell)) for cell in cells)
    return [DISTINCT[number % len(DISTINCT)] for number in numbers]


class Solid:
    """Operations at integer coordinates, seen from one side in every picture."""

    def __init__(self, coordinates: Sequence[Cube], labels: Sequence[str]) -> None:
        self._labels = labels
        # A loop's step would leave gaps.
        ranks = [sorted(set(own)) for own in zip(*coordinates, strict=True)]
        dense = [tuple(own.index(v) for own, v in zip(ranks, c, strict=True)) for c in coordinates]
        self._signs: Cube = (1,) * len(labels)
        if len(labels) == 3:
            # The side that shows the most cubes has the flat faces, which cut through the cells.
            views = itertools.product((1, -1), repeat=3)
            self._signs = max(views, key=lambda signs: len(_faces(_turned(dense, signs))))
        self._cubes = _turned(dense, self._signs)
        if len(labels) == 3:
            # Rolling the axes turns the picture by a third, which may fit the frame better.
            roll = max(range(3), key=lambda by: _unit([_rolled(c, by) for c in self._cubes]))
            self._cubes = [_rolled(cube, roll) for cube in self._cubes]
            self._signs, self._labels = _rolled(self._signs, roll), _rolled(labels, roll)

    def draw(self, colours: Sequence[Colour], description: str) -> str:
        canvas = Canvas()
        if len(self._labels) == 3:
            self._draw_cubes(canvas, colours)
        else:
            self._draw_squares(canvas, colours)
        return canvas.finish(description)

    def _draw_cubes(self, canvas: Canvas, colours: Sequence[Colour]) -> None:
        unit = _unit(self._cubes)
        faces = _faces(self._cubes)
        for at in sorted(faces, key=lambda at: sum(self._cubes[at])):
            for axis in faces[at]:
                corners = [_project(corner, unit) for corner in _corners(self._cubes[at], axis)]
                canvas.path(corners, "cell", fill=code(mix(colours[at], _BLACK, _SHADOWS[axis])))
        flat = [_project(cube, unit) for cube in self._cubes]
        origin = _clear_corner(flat, unit)
        for (dx, dy), sign, label in zip(_STEPS, self._signs, self._labels, strict=True):
            _arrow(canvas, origin, (dx * sign, dy * sign), label)

    def _draw_squares(self, canvas: Canvas, colours: Sequence[Colour]) -> None:
        unit = min(_WIDTH / (max(map(max, self._cubes)) + 1), _LARGEST_UNIT)
        for cube, colour in zip(self._cubes, colours, strict=True):
            row, column = (0, *cube)[-2:]
            canvas.box((column * unit, row * unit), (unit - 2, unit - 2), 2.5, fill=code(colour))
        for direction, label in zip(((1, 0), (0, 1)), reversed(self._labels), strict=False):
            _arrow(canvas, (-unit - 4, -unit - 4), direction, label)


def _unit(cubes: Sequence[Cube]) -> float:
    """The largest edge at which the cubes fit the frame."""
    flat = [_project(cube, 1) for cube in cubes]
    width, height = (max(own) - min(own) + 2 for own in zip(*flat, strict=True))
    return min(_WIDTH / width, _HEIGHT / height, _LARGEST_UNIT)


def _clear_corner(flat: Sequence[Place], unit: float) -> Place:
    """A place for the axes: in a corner of the frame if the solid leaves one, or else below it."""
    xs, ys = zip(*flat, strict=True)
    corners = itertools.product(
        (min(xs) + _ARROW, max(xs) - _ARROW), (max(ys) - _ARROW / 2, min(ys) + _ARROW / 2)
    )
    clear = (c for c in corners if min(math.dist(c, p) for p in flat) > 3 * _ARROW + unit)
    return next(clear, ((min(xs) + max(xs)) / 2, max(ys) + unit + 2 * _ARROW))


def _rolled(items: Sequence[T], by: int) -> tuple[T, ...]:
    return (*items[by:], *items[:by])


def _turned(cubes: Sequence[Cube], signs: Cube) -> list[Cube]:
    return [tuple(v * sign for v, sign in zip(cube, signs, strict=True)) for cube in cubes]


def _faces(cubes: Sequence[Cube]) -> dict[int, list[int]]:
    """For each cube in sight, by its index, the axes along which it has no neighbour in front."""
    filled = set(cubes)
    nearest = {
        (x - z, y - z): at for at, (x, y, z) in sorted(enumerate(cubes), key=lambda c: sum(c[1]))
    }
    found = {
        at: [axis for axis in range(3) if _moved(cubes[at], axis) not in filled]
        for at in nearest.values()
    }
    return {at: axes for at, axes in found.items() if axes}


def _moved(cube: Cube, *axes: int) -> Cube:
    return tuple(value + (axis in axes) for axis, value in enumerate(cube))


def _corners(cube: Cube, axis: int) -> list[Cube]:
    first, second = (other for other in range(3) if other != axis)
    return [_moved(cube, axis, *more) for more in ((), (first,), (first, second), (second,))]


def _project(cube: Cube, unit: float) -> Place:
    x, y = (sum(v * step[d] for v, step in zip(cube, _STEPS, strict=True)) for d in range(2))
    return x * unit, y * unit


def _arrow(canvas: Canvas, origin: Place, direction: Place, label: str) -> None:
    (x, y), (dx, dy) = origin, direction

    def along(length: float, aside: float = 0) -> Place:
        return x + dx * length - dy * aside, y + dy * length + dx * aside

    canvas.path([origin, along(_ARROW)], "axis")
    canvas.path([along(_ARROW - 4, 3), along(_ARROW), along(_ARROW - 4, -3)], "axis")
    left, top = along(_ARROW + 8)
    canvas.text((left + round(dx) * (len(label) - 1) * CHARACTER / 2, top), label, "faint")
