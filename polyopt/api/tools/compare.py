"""Checks each layout of a kernel, then times them against each other in interleaved rounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tqdm import tqdm

from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools.cases import Case
from polyopt.base.errors import InputError
from polyopt.report.comparison import Comparison, Timing

_NOTHING_IMPOSED = {"time": None, "space": None, "tile": None}


def compare(
    dispatcher: Dispatcher,
    cases: Sequence[Sequence[object]],
    layouts: Sequence[str],
    threads: Sequence[int] | None,
    rounds: int,
) -> Comparison:
    """Each case is the values of one call."""
    layouts = [layouts] if isinstance(layouts, str) else layouts
    counts = [threads] if isinstance(threads, int) else threads or [dispatcher.threads]
    if not layouts or not isinstance(rounds, int) or rounds < 1:
        raise InputError("a comparison needs at least one layout and one round")
    target = dispatcher.options.target if dispatcher.on_gpu else "cpu"
    counts, processor = counts[:1] if dispatcher.on_gpu else counts, dispatcher.target.processor
    entrants = [
        dispatcher.updated({"target": target, "layout": layout, "threads": count})
        for layout in dict.fromkeys(layouts)
        for count in dict.fromkeys(counts)
    ]
    if dispatcher.is_parabix():
        entrants += [dispatcher.updated({"threads": count}) for count in dict.fromkeys(counts)]
    prepared = [Case(dispatcher, tuple(values)) for values in cases]
    timings: list[Timing] = []
    notes: list[str] = []
    steps = len(cases) * len(entrants) * (1 + rounds)
    with tqdm(total=steps, unit="run", leave=False, disable=None) as progress:
        for case in prepared:
            case.name_among(prepared)
            progress.set_description(case.label)
            checked_against = _check(case, dispatcher, entrants, progress.update)
            timings += _time(case, entrants, rounds, checked_against, progress.update)
            notes += case.notes
    if dispatcher.on_gpu:
        notes.append("each time includes copying the arrays to the device and back")
    return Comparison(dispatcher.function.__name__, processor, tuple(timings), tuple(notes))


def _label(entrant: Dispatcher) -> str:
    return entrant.options.target if entrant.is_parabix() else entrant.options.layout


def _check(
    case: Case, dispatcher: Dispatcher, entrants: Sequence[Dispatcher], step: Callable[[], object]
) -> str:
    """Raise unless every entrant is right, and say what they were checked against."""
    for entrant in entrants:
        entrant.variant(case.arguments)
    plain = dispatcher.updated(
        {"target": "cpu", "layout": "source", "threads": 1, **_NOTHING_IMPOSED}
    )
    against = case.take_references(plain, "the source layout")
    for entrant in entrants:
        case.require(f"the {_label(entrant)} layout (threads={entrant.threads})", entrant)
        step()
    return against


def _time(
    case: Case,
    entrants: Sequence[Dispatcher],
    rounds: int,
    against: str,
    step: Callable[[], object],
) -> list[Timing]:
    seconds: dict[Dispatcher, list[float]] = {entrant: [] for entrant in entrants}
    for turn in range(rounds):
        # Each round starts with another entrant, so that none always follows the same one.
        first = turn % len(entrants)
        for entrant in (*entrants[first:], *entrants[:first]):
            seconds[entrant].append(case.time(entrant))
            step()
    return [
        Timing(
            case=case.label,
            sizes=case.shown_sizes,
            layout=_label(entrant),
            layout_used=(compiled := entrant.variant(case.arguments).compiled).layout,
            threads=entrant.threads,
            seconds=tuple(seconds[entrant]),
            updates=case.updates,
            extra_bytes=compiled.scratch_bytes(case.sizes),
            checked_against=against,
        )
        for entrant in entrants
    ]
