"""The geometry of a window: its offsets from the point's own cell, and whole vectors that cover it.

A *point* is an iteration of the loops around the window. It writes one cell of a table, and the
window reads the cells at some *offsets* from that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyopt.base.sizes import Sizes
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.points import Points, union, where

CHUNK, ROW, LANE = "window.chunk", "window.row", "window.lane"
_FARTHEST = 256  # offset, at the plan's sizes
_TURNED = 1.25  # the cost of lanes that lie across the table's rows, whose copy is slow to write


def solved(equations: Iterable[Affine], unknowns: Sequence[str]) -> dict[str, Affine]:
    """The values of those unknowns that the expressions, being zero, give without dividing."""
    values: dict[str, Affine] = {}
    for each in equations:
        each = each.substitute(values)
        if name := next((name for name in unknowns if each.slope(name) in (1, -1)), None):
            found = {name: affine(name) - each * each.coefficient(name)}
            values = {known: value.substitute(found) for known, value in values.items()} | found
    return values


@dataclass(frozen=True)
class Frame:
    """Coordinates for a window: the point's loops with the offsets, or the cell's with them."""

    offsets: tuple[str, ...]
    from_offsets: Mapping[str, Affine]  # the window's own loops
    cell: Mapping[str, Affine]  # from the point and the offsets
    from_cell: Mapping[str, Affine]  # the point's loops

    @classmethod
    def between(
        cls,
        read: Sequence[Affine],
        written: Sequence[Affine],
        around: Sequence[str],
        own: Sequence[str],
    ) -> Frame | None:
        """If the one element is at an offset from the other that tells the `own` loops."""
        pairs = [(r, w) for r, w in zip(read, written, strict=True) if r.names() & {*around, *own}]
        names = [f"window.offset{axis}" for axis in range(len(pairs))]
        values = solved((r - w - name for (r, w), name in zip(pairs, names, strict=True)), own)
        offsets = tuple(n for n in names if any(n in each.names() for each in values.values()))
        cell = {f"window.cell{axis}": r.substitute(values) for axis, (r, _) in enumerate(pairs)}
        point = solved((value - name for name, value in cell.items()), around)
        apart = ((r - w).substitute(values) for r, w in pairs)
        if (
            len(values) == len(own)
            and len(point) == len(cell) >= 2
            and all(each.is_linear and each.names() <= set(offsets) for each in apart)
            and all(each.is_linear for each in cell.values())
        ):
            return cls(offsets, values, cell, point)
        return None

    def shape(self, bounds: Condition, around: Sequence[str]) -> Points:
        """The offsets that the window's own bounds allow at some point or other."""
        return where(bounds.substitute(self.from_offsets)).without(around)


def tidied(points: Points) -> Points:
    """The same set, in one piece if it is convex."""
    return cover if (cover := points.convex_cover()) <= points else points


def rounded_out(points: Points, names: Sequence[str]) -> Points:
    """A simple set around them, in which the names are still bounded."""
    cover = points.convex_cover()

    def is_bounded(name: str) -> bool:
        sides = cover.without(each for each in names if each != name).inequalities()
        slopes = [0, *(each.coefficient(name) for each in sides)]
        return min(slopes) < 0 < max(slopes)

    return (
        cover if all(map(is_bounded, names)) else union(map(Points.convex_cover, points.pieces()))
    )


def at_sizes(shape: Points, own: Sequence[str], sizes: Sizes) -> Points:
    names = [each for each in shape.names() if each not in own]
    return (shape & all_of(*(equal(name, sizes[name]) for name in names))).without(names)


def is_near(shape: Points, offsets: Sequence[str]) -> bool:
    sides = (at_most(affine(name) * sign, _FARTHEST) for name in offsets for sign in (1, -1))
    return shape <= all_of(*sides)


def members(shape: Points, names: Sequence[str]) -> Iterator[dict[str, Affine]]:
    """Of a bounded set."""
    if not names:
        yield from [{}] * bool(shape)
        return
    for value in shape.values(names[0]):
        for rest in members(shape & equal(names[0], value), names[1:]):
            yield {names[0]: affine(value)} | rest


def flats(shape: Points, offsets: Sequence[str]) -> list[Points]:
    """Its parts that are full planes, single lines and lone offsets, each as large as may be."""
    parts: list[Points] = []
    for piece in sorted(shape.pieces(), key=lambda each: len(_fixed(each, offsets))):
        hulls = (all_of(*map(equal, f, f.values())) for f in (_fixed(p, offsets) for p in parts))
        at = next((at for at, hull in enumerate(hulls) if piece <= hull), None)
        if at is None:
            parts.append(piece)
        else:
            parts[at] = union((parts[at], piece))
    return parts


def _fixed(shape: Points, offsets: Sequence[str]) -> dict[str, Affine]:
    return solved((each for each in shape.equalities() if each.names() <= set(offsets)), offsets)


@dataclass(frozen=True)
class Cover:
    """Vectors that hold a shape: a `CHUNK` of `LANE`s in each `ROW`, if the shape has rows.

    Neighbouring lanes are neighbours along the last of the axes in `place`.
    """

    names: tuple[str, ...]
    width: int
    offsets: Mapping[str, Affine]  # from the names and the lane
    place: tuple[Affine, ...]  # of a cell

    @property
    def lanes(self) -> Condition:
        return all_of(at_most(0, LANE), at_most(LANE, self.width - 1))

    def vectors(self, points: Points) -> Points:
        """Those that hold some offset of the set, and perhaps a few more."""
        exact = (points.substitute(self.offsets) & self.lanes).without([LANE])
        return rounded_out(exact, self.names)


def best_cover(shape: Points, frame: Frame, width: int, sizes: Sizes) -> Cover | None:
    """The fewest vectors, if possible with no spare lane among the cells that are still to come.

    Those are taken to lie behind the sides of the shape that face the point.
    """
    facing = (each for each in _sides(shape, frame.offsets) if each.constant <= 0)
    ahead = all_of(*(at_most(0, each - each.constant) for each in facing))

    def rank(cover: Cover) -> tuple[bool, float]:
        vectors = at_sizes(cover.vectors(shape), cover.names, sizes)
        chunks = (vectors & equal(CHUNK, each) for each in vectors.values(CHUNK))
        count = sum(len(each.values(cover.names[-1])) for each in chunks)
        is_turned = cover.place != tuple(map(affine, frame.cell))
        is_behind = vectors & cover.lanes <= ahead.substitute(cover.offsets)
        return not is_behind, count * (_TURNED if is_turned else 1)

    fixed = _fixed(shape, frame.offsets)
    free = [each for each in frame.offsets if each not in fixed]
    edges = _sides(shape.without(fixed), free)
    covers = (_cover(frame, fixed, name, edge, width) for name in free for edge in edges)
    return min(filter(None, covers), key=rank, default=None)


def _sides(shape: Points, offsets: Sequence[str]) -> list[Affine]:
    """Those that do not move with the sizes."""
    return [each for each in shape.inequalities() if each.names() <= set(offsets)]


def _cover(
    frame: Frame, fixed: Mapping[str, Affine], along: str, edge: Affine, width: int
) -> Cover | None:
    """Each row starts at the edge, and its lanes go along one offset."""
    if (inward := edge.coefficient(along)) not in (1, -1):
        return None
    steps = {name: v.substitute(fixed).coefficient(along) for name, v in frame.cell.items()}
    last = next((name for name in reversed(steps) if abs(steps[name]) == 1), None)
    if last is None:
        return None
    others = (name for name in steps if name != last)
    across = (affine(name) - affine(last) * steps[name] * steps[last] for name in others)
    lane = affine(LANE) if steps[last] == inward else -affine(LANE) + (width - 1)
    rows = {name: affine(ROW) for name in frame.offsets if name != along and name not in fixed}
    free = solved([edge.substitute(rows) - affine(CHUNK) * width - lane], [along]) | rows
    offsets = {name: value.substitute(free) for name, value in fixed.items()} | free
    return Cover((CHUNK, ROW)[: 1 + len(rows)], width, offsets, (*across, affine(last)))
