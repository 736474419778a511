"""A small SVG canvas. It sets no ids, so any number of pictures can share a page."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

Place = tuple[float, float]
Colour = tuple[float, float, float]

# Labels are 12 pixels high in a monospaced face, so their width is known without a browser.
CHARACTER = 7.3
_MARGIN = 6


@dataclass(frozen=True)
class Key:
    """An entry of a picture's legend."""

    colour: str
    label: str
    meaning: str = ""


@dataclass(frozen=True)
class Picture:
    title: str
    svg: str
    caption: str = ""
    legend: tuple[Key, ...] = ()
    kind: str = ""


class Canvas:
    """Grows to hold whatever is drawn on it. `style` names classes of the page's style sheet."""

    def __init__(self) -> None:
        self._root = ElementTree.Element("svg", role="img")
        self._places: list[Place] = []

    def path(self, places: Sequence[Place], style: str = "", **paint: str) -> None:
        """Closed if it has a fill."""
        self._places += places
        outline = "M" + " ".join(f"{_short(x)},{_short(y)}" for x, y in places)
        self._add("path", style, d=outline + "z" * ("fill" in paint), **paint)

    def box(self, centre: Place, size: Place, radius: float, style: str = "", **paint: str) -> None:
        (width, height), left, top = size, centre[0] - size[0] / 2, centre[1] - size[1] / 2
        self._places += [(left, top), (left + width, top + height)]
        numbers = {"x": left, "y": top, "width": width, "height": height, "rx": radius}
        self._add("rect", style, **{name: _short(n) for name, n in numbers.items()}, **paint)

    def text(self, centre: Place, text: str, style: str = "") -> None:
        (x, y), half = centre, len(text) * CHARACTER / 2
        self._places += [(x - half, y - 7), (x + half, y + 7)]
        self._add("text", style, x=_short(x), y=_short(y + 4)).text = text

    def finish(self, description: str) -> str:
        xs, ys = zip(*self._places, strict=True)
        left, top = min(xs) - _MARGIN, min(ys) - _MARGIN
        width, height = max(xs) + _MARGIN - left, max(ys) + _MARGIN - top
        self._root.set("viewBox", " ".join(map(_short, (left, top, width, height))))
        self._root.set("width", _short(width))
        self._root.set("aria-label", description)
        return ElementTree.tostring(self._root, encoding="unicode")

    def _add(self, tag: str, style: str, /, **attributes: str) -> ElementTree.Element:
        classes = {"class": " ".join(f"po-{name}" for name in style.split())} if style else {}
        return ElementTree.SubElement(self._root, tag, classes | attributes)


def _short(number: float) -> str:
    return f"{number:.1f}".removesuffix(".0")


def colours(*codes: str) -> tuple[Colour, ...]:
    return tuple((int(c[1:3], 16), int(c[3:5], 16), int(c[5:7], 16)) for c in codes)


def mix(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (a + (b - a) * share for a, b in zip(first, second, strict=True))
    return red, green, blue


def code(colour: Iterable[float]) -> str:
    return "#" + "".join(f"{round(part):02x}" for part in colour)


# Mid tones, which stand out from a light page and a dark one alike.
DISTINCT = colours(
    "#4c8fe0", "#f2a03d", "#45b99a", "#e5677f", "#9d82e0", "#a9c24a", "#52c0dc", "#c98a62"
)
_RAMP = colours("#5a4fc0", "#3f86d6", "#33b5b0", "#8fd065", "#f7d548")


def ramp(share: float) -> Colour:
    """From early, at 0, to late, at 1."""
    position = share * (len(_RAMP) - 1)
    at = min(int(position), len(_RAMP) - 2)
    return mix(_RAMP[at], _RAMP[at + 1], position - at)
