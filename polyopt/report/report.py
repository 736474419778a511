"""`Report`: what `Kernel.explain` returns."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from polyopt.report.html import to_fragment, to_page
from polyopt.report.model import Explanation
from polyopt.report.pictures.figures import Figures
from polyopt.report.plain import to_plain
from polyopt.report.text import to_text


class Report:
    """How a kernel runs, and why. Print it, or leave it as the value of a notebook's cell."""

    def __init__(self, explanation: Explanation, draw: Callable[[], Figures | None]) -> None:
        self._explanation = explanation
        self._draw = functools.cache(draw)  # it plans again, which only the HTML needs

    def to_dict(self) -> dict[str, Any]:
        """The whole report, as the lists, dicts, strings and numbers of its JSON."""
        return to_plain(self._explanation)

    def to_html(self) -> str:
        """A complete page with pictures, which needs no other file and no network."""
        return to_page(self._explanation, self._draw())

    def __str__(self) -> str:
        return to_text(self._explanation)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return to_fragment(self._explanation, self._draw())

    def __reduce__(self) -> tuple[object, ...]:
        """The pictures are drawn now, as the plan that they come from cannot be pickled."""
        return _drawn, (self._explanation, self._draw())


def _drawn(explanation: Explanation, figures: Figures | None) -> Report:
    return Report(explanation, lambda: figures)
