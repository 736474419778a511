"""Checks each layout of a kernel, then times them against each other in interleaved rounds."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from polyopt.api import survey
from polyopt.api.agreement import Outcome, Reference
from polyopt.api.arguments import Argument
from polyopt.api.check import reference
from polyopt.api.copies import copy_arguments
from polyopt.api.dispatch import Dispatcher
from polyopt.api.variants import compiler_lock
from polyopt.base.errors import InputError
from polyopt.nest.ir import Nest, Role, extent_name
from polyopt.report.comparison import Comparison, Timing
from polyopt.runtime import host

_PYTHON_UPDATES = 300_000  # about what plain Python does in a fifth of a second
_SMALL_SIZES = (67, 37, 13, 5)  # primes, so that every vector and tile has a ragged edge
_SHORTEST_ROUND = 0.02  # seconds; a quicker kernel is called several times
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
    entrants = [
        dispatcher.updated({"layout": layout, "threads": count})
        for layout in dict.fromkeys(layouts)
        for count in dict.fromkeys(counts)
    ]
    prepared = [_Case(dispatcher, tuple(values)) for values in cases]
    timings: list[Timing] = []
    notes: list[str] = []
    steps = len(cases) * len(entrants) * (1 + rounds)
    with tqdm(total=steps, unit="run", leave=False, disable=None) as progress:
        for case in prepared:
            case.name_among(prepared)
            progress.set_description(case.label)
            checked_against = case.check(entrants, progress.update)
            timings += case.time(entrants, rounds, checked_against, progress.update)
            notes += case.notes
    processor = host.machine(dispatcher.options.cpu).cpu
    return Comparison(dispatcher.function.__name__, processor, tuple(timings), tuple(notes))


class _Case:
    """One set of arguments, on which every entrant is checked and timed."""

    def __init__(self, dispatcher: Dispatcher, values: tuple[object, ...]) -> None:
        self._dispatcher = dispatcher
        self._values = values
        self._arguments = dispatcher.describe(values)
        self._nest = dispatcher.nest(self._arguments)
        self._sizes = survey.size_values(self._nest, self._arguments)
        self._updates = _count_updates(self._nest, self._sizes)
        mentioned = survey.mentioned_names(self._nest)
        self._shown_sizes = {name: v for name, v in self._sizes.items() if name in mentioned}
        self.label = ""
        self.notes: list[str] = []

    def name_among(self, cases: Sequence[_Case]) -> None:
        """Take a label that gives the sizes, and any dtypes and numbers in which cases differ."""
        labels = []
        for at, argument in enumerate(self._arguments):
            kinds = {_kind(case._arguments[at]) for case in cases}
            parts = (
                [_kind(argument)] if len(kinds) > 1 or argument.name in self._shown_sizes else []
            )
            if argument.view is not None:
                axes = range(argument.view.ndim)
                if any(extent_name(argument.name, axis) in self._shown_sizes for axis in axes):
                    parts.append("x".join(map(str, argument.view.shape)))
            if parts:
                labels.append(f"{argument.name}={':'.join(parts)}")
        self.label = " ".join(labels) or "-"

    def check(self, entrants: Sequence[Dispatcher], step: Callable[[], object]) -> str:
        """Raise unless every entrant is right, and say what they were checked against."""
        dispatcher = self._dispatcher
        for entrant in entrants:
            entrant.variant(self._arguments)
        if self._updates <= _PYTHON_UPDATES:
            against = "Python"
            references = [reference(against, dispatcher.interpret, dispatcher, self._values)]
        else:
            against = "the source layout"
            plain = dispatcher.updated({"layout": "source", "threads": 1, **_NOTHING_IMPOSED})
            references = [reference(against, plain.call, dispatcher, self._values)]
            if small := self._small_reference():
                against += ", and Python at a small size"
                references.append(small)
        if references[0].outcome.error is not None:
            raise references[0].outcome.error
        for entrant in entrants:
            label = f"the {entrant.options.layout} layout (threads={entrant.threads})"
            for each in references:
                each.require(label, each.observe(entrant.call))
            step()
        self._note_abnormal_values(references[0].outcome)
        return against

    def time(
        self, entrants: Sequence[Dispatcher], rounds: int, against: str, step: Callable[[], object]
    ) -> list[Timing]:
        seconds: dict[Dispatcher, list[float]] = {entrant: [] for entrant in entrants}
        for turn in range(rounds):
            # Each round starts with another entrant, so that none always follows the same one.
            first = turn % len(entrants)
            for entrant in (*entrants[first:], *entrants[:first]):
                seconds[entrant].append(self._time_once(entrant))
                step()
        return [
            Timing(
                case=self.label,
                sizes=self._shown_sizes,
                layout=entrant.options.layout,
                layout_used=(compiled := entrant.variant(self._arguments).compiled).layout,
                threads=entrant.threads,
                seconds=tuple(seconds[entrant]),
                updates=self._updates,
                extra_bytes=compiled.scratch_bytes(self._sizes),
                checked_against=against,
            )
            for entrant in entrants
        ]

    def _time_once(self, entrant: Dispatcher) -> float:
        samples: list[float] = []
        deadline = time.perf_counter() + _SHORTEST_ROUND
        while not samples or time.perf_counter() < deadline:
            values = tuple(copy_arguments(self._arguments[: len(self._values)]))
            start = time.perf_counter()
            entrant.call(values)
            samples.append(time.perf_counter() - start)
        return statistics.median(samples)

    def _small_reference(self) -> Reference | None:
        """Python on a corner of the arguments, if there is one that it can run."""
        dispatcher = self._dispatcher
        for limit in _SMALL_SIZES:
            sizes = _shrunk(self._sizes, limit)
            if _count_updates(self._nest, sizes) <= _PYTHON_UPDATES:
                values = _corners(self._nest, self._arguments[: len(self._values)], sizes)
                small = reference("Python", dispatcher.interpret, dispatcher, values)
                return small if small.outcome.error is None else None
        return None

    def _note_abnormal_values(self, outcome: Outcome) -> None:
        for name, value in outcome.values.items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                tiny = np.finfo(value.dtype).tiny
                if np.isnan(value).any():
                    self.notes.append(f"{self.label}: {name} holds NaN, which weakens the check")
                if ((value != 0) & (np.abs(value) < tiny)).any():
                    self.notes.append(f"{self.label}: {name} holds denormals, which are slow")
                if np.isinf(value).any():
                    self.notes.append(f"{self.label}: {name} holds infinities")


def _kind(argument: Argument) -> str:
    """A number's value, or an array's dtype."""
    return str(argument.given) if argument.view is None else argument.type.scalar.value


def _count_updates(nest: Nest, sizes: Mapping[str, int]) -> int:
    with compiler_lock():
        from polyopt import passes

        return passes.count_updates(nest, sizes)


def _shrunk(sizes: Mapping[str, int], limit: int) -> dict[str, int]:
    """Small sizes in the same order, keeping near relations such as `len(a) == n + 1`."""
    smaller = {0: 0}
    for below, size in itertools.pairwise(sorted({0, *(s for s in sizes.values() if s > 0)})):
        smaller[size] = smaller[below] + min(size - below, max(limit - smaller[below], 4))
    return {name: smaller.get(size, size) for name, size in sizes.items()}


def _corners(nest: Nest, arguments: Sequence[Argument], sizes: Mapping[str, int]) -> list[object]:
    values: list[object] = []
    for variable, argument in zip(nest.arguments, arguments, strict=False):
        given: Any = argument.given
        if argument.view is not None:
            extents = (sizes[extent_name(variable.name, d)] for d in range(argument.view.ndim))
            corner = argument.view[tuple(map(slice, extents))]
            values.append(corner if isinstance(given, np.ndarray) else corner.data)
        else:
            values.append(
                type(given)(sizes[variable.name]) if variable.role is Role.SIZE else given
            )
    return values
