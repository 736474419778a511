"""Giving each operand that varies along z a place in a packed channel, shared where possible.

Two operands share one only if a shift or reflection makes both their values and their producers
the same.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import Expr, Index, Variable
from polyopt.partitions.lattice import linear
from polyopt.partitions.layouts.products.listing import by_symbol
from polyopt.partitions.plan.tiling import (
    PANEL,
    TILE_X,
    Hoisted,
    Operand,
    P,
    PackedChannel,
    Point,
    Q,
    TileShape,
    X,
    Y,
    Z,
    names_of,
)


def pack(
    hoisted: Sequence[Hoisted],
    shape: TileShape,
    written: Collection[Variable],
    broadcasts: bool = True,
) -> tuple[tuple[Hoisted, ...], tuple[PackedChannel, ...]]:
    """Operands that fill vectors fix a channel's layout; those that are broadcast can use any.

    Without `broadcasts`, as on a GPU, every operand has a row of its channel for each z.
    """
    channels: list[PackedChannel] = []
    placed: dict[tuple[int, Expr], Operand] = {}
    for axes in ({Z, Y}, {X, Z}):
        for at, update in enumerate(hoisted):
            for operand in update.operands:
                if operand.axes == axes:
                    order = (Z, Y) if Y in axes else (X, Z) if broadcasts else (Z, X)
                    kept, subscripts = (
                        by_symbol(operand, update, written) if update.inner else (operand, ())
                    )
                    channel, place = _place(kept, order, update, channels, shape)
                    placed[at, operand.value] = replace(
                        operand, channel=channel, place=place, subscripts=subscripts
                    )
    updates = tuple(
        replace(update, operands=tuple(placed.get((at, o.value), o) for o in update.operands))
        for at, update in enumerate(hoisted)
    )
    return updates, tuple(channels)


def _place(
    operand: Operand,
    order: tuple[str, str],
    update: Hoisted,
    channels: list[PackedChannel],
    shape: TileShape,
) -> tuple[int, Point]:
    p, q = order
    inner = tuple(replace(each, name=f"packed.axis{at}") for at, each in enumerate(operand.inner))
    names = dict(zip(names_of(operand.inner), names_of(inner), strict=True))
    alike = replace(operand, value=walk.substitute_expression(operand.value, names))
    shared = (
        (at, place)
        for at, channel in enumerate(channels)
        if [each.extent for each in channel.inner] == [each.extent for each in inner]
        for place in _places_in(channel, alike, p, q)
    )
    at, place = next(shared, (len(channels), (affine(p), affine(q))))

    filled = operand.needed.renamed(names).image({P: place[0], Q: place[1]}, operand.axes)
    touched = update.updates
    if p == X:  # a register tile reads all its rows, needed or not
        touched = (touched & shape.has_row(X)).without([X, Y]) & shape.has_row(X)
    extent = touched.image({PANEL: place[1] // shape.columns, P: place[0]}, [X, Y, Z, TILE_X])
    if at < len(channels):
        old = channels[at]
        channels[at] = replace(old, filled=old.filled | filled, extent=old.extent | extent)
    else:
        value = walk.substitute_expression(alike.value, {p: P, q: Q})
        producer = _at(operand.producer, {p: affine(P), q: affine(Q)})
        channels.append(PackedChannel(value, filled, extent, producer, inner))
    return at, place


def _places_in(channel: PackedChannel, operand: Operand, p: str, q: str) -> Iterator[Point]:
    """The shifts and reflections of the operand's axes under which the channel has its values."""
    theirs, ours = _indices(channel.value), _indices(operand.value)
    if len(theirs) != len(ours):
        return
    solution = linear.solve([a - b for a, b in zip(theirs, ours, strict=True)], (P, Q))
    for signs in itertools.product((1, -1), repeat=2):
        if solution is None or (q != Z and solution[Q] != affine(q)):
            return
        shifts = (solution[P] - affine(p) * signs[0], solution[Q] - affine(q) * signs[1])
        if (
            all(shift.is_constant for shift in shifts)
            and walk.substitute_expression(channel.value, solution) == operand.value
            and _at(channel.producer, solution) == operand.producer
        ):
            yield solution[P], solution[Q]


def _indices(expr: Expr) -> list[Affine]:
    return [part.value for part in walk.subexpressions(expr) if isinstance(part, Index)]


def _at(point: Point | None, values: dict[str, Affine]) -> Point | None:
    return point and (point[0].substitute(values), point[1].substitute(values))
