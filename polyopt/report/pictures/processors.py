"""Processing elements in a line or a grid, with the memories in them and the links among them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polyopt.nest.affine import Affine
from polyopt.partitions.lattice import Partition
from polyopt.report import naming, wording
from polyopt.report.pictures.sample import Sample
from polyopt.report.pictures.svg import CHARACTER, DISTINCT, Canvas, Key, Picture, Place, code

_PITCH = 50
_SIDE = 28
_SLAB = 9
_MOST_CHANNELS = 6

Element = tuple[int, ...]


@dataclass(frozen=True)
class _Channel:
    """Reads with one communication partition, and the groups of elements that it joins."""

    colour: str
    groups: Sequence[Sequence[Element]]
    private: bool


def processor_picture(
    title: str,
    caption: str,
    sample: Sample,
    space: Sequence[Affine],
    reads: Mapping[str, Partition],
    noun: str = "element",
) -> Picture:
    """An element for each value of one or two functions. A read's partition is of those cells."""
    statement = sample.statement
    values = sample.values(space)
    ranks = [sorted(set(own)) for own in zip(*values, strict=True)]
    elements = [tuple(own.index(v) for own, v in zip(ranks, each, strict=True)) for each in values]
    finest = Partition.over(statement.variables, space)

    # Reads that stay put are drawn apart. Those that move alike share a link.
    merged: dict[tuple[Partition, str], list[str]] = defaultdict(list)
    for read, partition in reads.items():
        merged[partition, read if partition <= finest else ""].append(read)
    channels, legend = [], []
    shown = list(merged.items())[:_MOST_CHANNELS]
    for ((partition, _), texts), colour in zip(shown, map(code, DISTINCT), strict=False):
        groups: dict[Element, set[Element]] = defaultdict(set)
        for cell, element in zip(sample.values(list(partition)), elements, strict=True):
            groups[cell].add(element)
        channels.append(_Channel(colour, list(map(sorted, groups.values())), partition <= finest))
        cells = wording.partition({statement.name: naming.functions_text(partition, statement)})
        meaning = f"one link for each cell of `{cells}`" if partition.rank else "shared by all"
        meaning = f"stays in its {noun}" if partition <= finest else meaning
        legend.append(Key(colour, ", ".join(texts), meaning))

    canvas = Canvas()
    labels = naming.functions_text(space, statement)
    if len(space) == 1:
        _line(canvas, ranks[0], labels[0], channels)
    else:
        _grid(canvas, sorted(set(elements)), labels, channels)
    return Picture(title, canvas.finish(title), caption, tuple(legend))


def _line(canvas: Canvas, values: Sequence[int], label: str, channels: Sequence[_Channel]) -> None:
    private = [each for each in channels if each.private]
    shared = [each for each in channels if not each.private]
    height = 30 + len(private) * (_SLAB + 3)
    for at, channel in enumerate(shared):
        y, offset = height + 22 + at * 15, (at - (len(shared) - 1) / 2) * 6
        ends = (-_PITCH / 2, y), ((len(values) - 0.5) * _PITCH, y)
        canvas.path(ends, "link", stroke=channel.colour)
        for x in (column * _PITCH + offset for column in range(len(values))):
            canvas.path([(x, height), (x, y)], "tap", stroke=channel.colour)
            canvas.box((x, y), (7, 7), 3.5, fill=channel.colour)
    for column, value in enumerate(values):
        x = column * _PITCH
        canvas.box((x, height / 2), (_PITCH - 10, height), 6, "node")
        canvas.text((x, 13), str(value))
        for at, channel in enumerate(private):
            canvas.box((x, 30 + at * (_SLAB + 3)), (_PITCH - 20, _SLAB), 2, fill=channel.colour)
    canvas.text(((len(values) - 1) * _PITCH / 2, -14), f"{label} →", "faint")


def _grid(
    canvas: Canvas, elements: Sequence[Element], labels: Sequence[str], channels: Sequence[_Channel]
) -> None:
    def centre(element: Element) -> Place:
        return element[1] * _PITCH, element[0] * _PITCH

    rows, columns = (max(own) for own in zip(*elements, strict=True))
    frames = 0
    for channel in (each for each in channels if not each.private):
        if len(channel.groups) == 1:
            frames += 1
            size = columns * _PITCH + _SIDE + frames * 12, rows * _PITCH + _SIDE + frames * 12
            middle = columns * _PITCH / 2, rows * _PITCH / 2
            canvas.box(middle, size, 12, "tap", stroke=channel.colour)
            continue
        lines = [(centre(group[0]), centre(group[-1])) for group in channel.groups]
        longest = max(lines, key=lambda ends: math.dist(*ends))
        length = math.dist(*longest) or 1
        # A link sticks out at both ends, so that one on a single element shows too.
        dx, dy = ((b - a) / length * (_SIDE * 0.85) for a, b in zip(*longest, strict=True))
        for (left, top), (right, bottom) in lines:
            ends = (left - dx, top - dy), (right + dx, bottom + dy)
            canvas.path(ends, "link", stroke=channel.colour)
    private = [each for each in channels if each.private]
    for x, y in map(centre, elements):
        canvas.box((x, y), (_SIDE, _SIDE), 6, "node")
        pitch = min(_SLAB + 3, (_SIDE - 8) / max(len(private), 1))
        for at, channel in enumerate(private):
            height = y + (at - (len(private) - 1) / 2) * pitch
            canvas.box((x, height), (_SIDE - 12, pitch - 2), 2, fill=channel.colour)
    margin = _SIDE + 10 + frames * 6
    canvas.text((columns * _PITCH / 2, -margin), f"{labels[1]} →", "faint")
    down = f"{labels[0]} ↓"
    canvas.text((-margin - len(down) * CHARACTER / 2 + 6, rows * _PITCH / 2), down, "faint")
