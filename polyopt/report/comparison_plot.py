"""Draws a comparison: each layout's rate against size, or as bars when there is one size."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from polyopt.report.comparison import Comparison, Timing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {"source": "#7f7f7f", "channels": "#e69f00", "blocked": "#0072b2", "auto": "#009e73"}
_DASHES = ("-", "--", ":", "-.")


def draw(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(7.5, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    sizes = list(dict.fromkeys(timing.case for timing in comparison.timings))
    if len(sizes) > 1:
        _lines(axes, comparison.timings, sizes)
        figure.legend(loc="outside right center", frameon=False)
    else:
        _bars(axes, comparison)
    at = f", {sizes[0]}" if len(sizes) == 1 else ""
    axes.set_title(f"{comparison.kernel} on {comparison.cpu}{at}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    return figure


def _lines(axes: Axes, timings: Sequence[Timing], sizes: Sequence[str]) -> None:
    series: dict[str, list[Timing]] = {}
    for timing in timings:
        series.setdefault(_name(timing), []).append(timing)
    counts = sorted({timing.threads for timing in timings}, reverse=True)
    for name, points in series.items():
        x = [sizes.index(point.case) for point in points]
        colour = _COLOURS[points[0].layout]
        dashes = _DASHES[counts.index(points[0].threads) % len(_DASHES)]
        rates = [point.updates_per_second for point in points]
        axes.plot(x, rates, color=colour, linestyle=dashes, marker="o", markersize=4, label=name)
        slowest = [point.updates / max(point.seconds) for point in points]
        fastest = [point.updates / min(point.seconds) for point in points]
        axes.fill_between(x, slowest, fastest, color=colour, alpha=0.15, linewidth=0)
    axes.set_xticks(range(len(sizes)), [label.replace(" ", "\n") for label in sizes])
    if all(timing.updates for timing in timings):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(EngFormatter())
    axes.set_ylabel("updates per second (median and range)")
    axes.grid(axis="y", alpha=0.3)


def _bars(axes: Axes, comparison: Comparison) -> None:
    timings = comparison.timings
    bars = axes.barh(
        [_name(timing) for timing in timings],
        [timing.updates_per_second for timing in timings],
        color=[_COLOURS[timing.layout] for timing in timings],
    )
    axes.bar_label(bars, [f"{comparison.speedup(timing):.1f}x" for timing in timings], padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.set_xlabel("updates per second (median)")
    axes.grid(axis="x", alpha=0.3)


def _name(timing: Timing) -> str:
    return f"{timing.layout_label}, {timing.threads} thread{'s' * (timing.threads > 1)}"
