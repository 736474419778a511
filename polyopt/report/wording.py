"""The phrases and number formats that the text and the HTML of a report share."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from polyopt.base.machine import GPU
from polyopt.base.sizes import USUAL
from polyopt.report import model

TOP = "top"
PROVISO = "Proofs assume that no written array overlaps another, nor one of its rows the next."
_MINOR_SHARE = 0.05
_WIDEST_QUOTE = 64


def partition(cells: model.Cells) -> str:
    """In De Smet's notation. Statements are named only where their functions differ."""
    owners: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for statement, functions in cells.items():
        owners[functions].append(statement)
    if not any(owners):
        return TOP
    if len(owners) == 1:
        return f"J({', '.join(*owners)})"
    parts = (f"{' '.join(own)}: {', '.join(functions)}" for functions, own in owners.items())
    return f"J({'; '.join(parts)})"


def formula(amount: model.Amount) -> str:
    return amount.formula if amount.exact else f"about {amount.formula}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value < 1e6 else f"{value:.3g}".replace("e+0", "e").replace("+", "")


def byte_size(value: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{number(value)} PB"


def listed(names: Sequence[str]) -> str:
    quoted = [f"`{each}`" for each in names]
    *first, last = quoted if len(quoted) <= 3 else [*quoted[:2], f"{len(quoted) - 2} more"]
    return f"{', '.join(first)} and {last}" if first else last


def is_number(amount: model.Amount) -> bool:
    """Whether the formula says no more than the value."""
    return amount.value is not None and amount.formula.replace(" / ", "").isdigit()


def count(amount: model.Amount) -> str:
    if amount.value is None:
        return formula(amount)
    value = number(amount.value)
    return value if is_number(amount) else f"{formula(amount)} ({value})"


def size(amount: model.Amount) -> str:
    if amount.value is None:
        return f"{formula(amount)} bytes"
    value = byte_size(amount.value)
    return value if is_number(amount) else f"{formula(amount)} bytes ({value})"


def distance(dependence: model.Dependence) -> str:
    steps = dependence.distance
    return f"({', '.join(steps)}) by ({', '.join(map(str, steps.values()))})" if steps else ""


def reduction(found: model.Reduction) -> str:
    winner = ", noting the winner" if found.notes_winner else ""
    return f"a `{found.operator}` reduction into `{found.target}`{winner}"


def loops(report: model.Explanation) -> list[tuple[str, str]]:
    rows = [
        (f"{'  ' * each.depth}line {each.line}, over {each.counter}", _standing(each))
        for each in report.loops
    ]
    for each in report.neighbours:
        rows.append((f"lines {each.lines[0]} and {each.lines[1]}", f"{each.skeleton}, proven"))
    return rows


def _standing(loop: model.Loop) -> str:
    if loop.obstacle is None:
        return f"{loop.verdict}, proven: {loop.skeleton}"
    if loop.certain:
        return f"carries {loop.obstacle}"
    return f"may carry {loop.obstacle}; `profile` shows whether data do"


def region(found: model.Region) -> str:
    names = found.statements
    statements = ", ".join(names) if len(names) <= 4 else f"{names[0]} to {names[-1]}"
    return statements + at_lines(found.lines)


def at_lines(lines: tuple[int, int] | None) -> str:
    match lines:
        case (first, last) if first < last:
            return f", lines {first} to {last}"
        case (line, _):
            return f", line {line}"
    return ""


def level_notes(level: model.Level) -> list[str]:
    explained = len(level.carries) == 1 and "," not in level.carries[0]
    explained &= any("it carries" in remark for remark in level.remarks)
    notes = [f"carries {'; '.join(level.carries)}"] if level.carries and not explained else []
    # One dependence often keeps a level from both threads and lanes.
    reasons: dict[str, list[str]] = defaultdict(list)
    for remark in level.remarks:
        how, _, why = remark.partition(": ")
        if how in ("serial", "scalar"):
            reasons[why].append("no threads" if how == "serial" else "no lanes")
        else:
            notes.append(remark)
    notes += (f"{', '.join(hows)}: {why}" for why, hows in reasons.items())
    for at, choice in enumerate(level.alternatives):
        reads = ", ".join(f"`{read}`" for read in choice.regular)
        keeps = f"keeps {reads} local" if at == 0 else f"would keep {reads} local instead"
        notes.append(f"`{partition(choice.partition)}` {keeps}")
    return notes


def architecture(found: model.Architecture) -> str:
    kind = "Systolic" if found.systolic else "Fastest"
    return (
        f"{kind}: split {', '.join(found.statements)} at `{found.split}`, "
        "reverse that half and fuse it with the other"
    )


def link(found: model.Link) -> str:
    if not found.delay:
        return f"is broadcast along {found.hop}"
    return f"moves by {found.hop} in {found.delay} step{'s' * (found.delay != 1)}"


def sizes(explanation: model.Explanation) -> str:
    return ", ".join(f"{name} = {value}" for name, value in explanation.sizes.items())


def summary(report: model.Explanation) -> list[tuple[str, str]]:
    found = report.summary
    rows = {
        "time": "; ".join(_spot(each, found.spots) for each in found.spots),
        "runs": found.runs,
        "limit": found.obstacle and found.obstacle.text,
        "try": found.rewrite,
        "plan": _plan(report),
    }
    return [(label, text) for label, text in rows.items() if text]


def _spot(spot: model.Spot, spots: Sequence[model.Spot]) -> str:
    first, last = spot.lines
    where = f"lines {first} to {last}" if first < last else f"line {first}"
    if any(first < other.lines[0] <= last for other in spots):
        where = f"the rest of {where}"
    if spot is spots[0]:
        text, *more = textwrap.wrap(spot.text.removesuffix(":"), _WIDEST_QUOTE) or [""]
        text += " ..." * bool(more)
        where += f", {'under ' * (spot.line != first)}`{text}`"
    return f"{spot.share:.0%} on {where}"


def _plan(report: model.Explanation) -> str:
    planned = report.planned_for
    if not report.regions:
        return "none"
    if planned.small:
        return f"{report.layout}, as the call is too small to repay a search"
    given = (
        f"{name} {'=' if name in planned.fixed else 'near'} {value:,}"
        for name, value in planned.typical.items()
    )
    return f"{report.layout}, made for {', '.join(given) or f'sizes near {USUAL:,}'}"


def planned_regions(explanation: model.Explanation) -> list[model.Region]:
    """Those with loops, the costliest first. A statement outside all loops has nothing to plan."""
    planned = {level.region for level in explanation.hierarchy}
    own = (each for each in explanation.regions if each.index in planned)
    return sorted(own, key=lambda each: -each.share)


def is_minor(found: model.Region) -> bool:
    """Whether it takes too little of the time for its details to be shown unasked."""
    return found.share < _MINOR_SHARE


def width(report: model.Explanation) -> str:
    return "warps of 32" if report.cpu == GPU.cpu else f"{8 * report.vector_bytes}-bit vectors"
