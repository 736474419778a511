"""The options of a kernel."""

from __future__ import annotations

from dataclasses import dataclass

LAYOUTS = ("source", "channels", "blocked")


@dataclass(frozen=True)
class Options:
    target: str = "cpu"
    layout: str = "auto"
    threads: int | None = None
    reassociate: bool = True
    time: tuple[str, ...] | None = None
    space: tuple[str, ...] | None = None
    tile: tuple[int, ...] | None = None
    cpu: str | None = None
