"""One set of arguments, on which compiled variants of a kernel are checked and timed."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, like, size_values
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import survey
from polyopt.api.tools.agreement import Outcome, Reference
from polyopt.api.tools.check import reference
from polyopt.api.tools.copies import copy_arguments
from polyopt.base.turns import COMPILER
from polyopt.frontend.python.capturing.forms import LONGEST_WORD
from polyopt.nest.ir import Nest, Role, extent_name

_PYTHON_UPDATES = 300_000  # about what plain Python does in a fifth of a second
_SMALL_SIZES = (67, 37, 13, 5)  # primes, so that every vector and tile has a ragged edge
_SHORTEST_ROUND = 0.02  # seconds; a quicker kernel is called several times


class Case:
    def __init__(
        self,
        dispatcher: Dispatcher,
        values: tuple[object, ...],
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._clock = clock
        self._references: list[Reference] = []
        self._dispatcher = dispatcher
        self._values = values
        self.arguments = dispatcher.describe(values)
        self._nest = dispatcher.nest(self.arguments)
        self.sizes = size_values(self._nest.arguments, self.arguments)
        self.updates = _count_updates(self._nest, self.sizes)
        mentioned = survey.mentioned_names(self._nest)
        self.shown_sizes = {name: v for name, v in self.sizes.items() if name in mentioned}
        self.label = ""
        self.notes: list[str] = []

    def name_among(self, cases: Sequence[Case]) -> None:
        """Take a label that gives the sizes, and any dtypes and numbers in which cases differ."""
        labels = []
        for at, argument in enumerate(self.arguments):
            kinds = {_kind(case.arguments[at]) for case in cases}
            parts = [_kind(argument)] if len(kinds) > 1 or argument.name in self.shown_sizes else []
            if argument.view is not None:
                axes = range(argument.view.ndim)
                if any(extent_name(argument.name, axis) in self.shown_sizes for axis in axes):
                    parts.append("x".join(map(str, argument.view.shape)))
            if parts:
                labels.append(f"{argument.name}={':'.join(parts)}")
        self.label = " ".join(labels) or "-"

    def take_references(self, trusted: Dispatcher, name: str) -> str:
        """Run what entrants are held against, and say what it is. `trusted` is for large sizes."""
        dispatcher = self._dispatcher
        if self.updates <= _PYTHON_UPDATES:
            against = "Python"
            self._references = [reference(against, dispatcher.interpret, dispatcher, self._values)]
        else:
            against = name
            self._references = [reference(against, trusted.call, dispatcher, self._values)]
            if small := self._small_reference():
                against += ", and Python at a small size"
                self._references.append(small)
        outcome = self._references[0].outcome
        if outcome.error is not None:
            raise outcome.error
        self._note_abnormal_values(outcome)
        return against

    def require(self, label: str, entrant: Dispatcher) -> None:
        for each in self._references:
            each.require(label, each.observe(entrant.call))

    def time(self, entrant: Dispatcher) -> float:
        samples: list[float] = []
        deadline = self._clock() + _SHORTEST_ROUND
        while not samples or self._clock() < deadline:
            values = tuple(copy_arguments(self.arguments[: len(self._values)]))
            start = self._clock()
            entrant.call(values)
            samples.append(self._clock() - start)
        return statistics.median(samples)

    def _small_reference(self) -> Reference | None:
        """Python on a corner of the arguments, if there is one that it can run."""
        dispatcher = self._dispatcher
        for limit in _SMALL_SIZES:
            sizes = _shrunk(self.sizes, limit)
            if _count_updates(self._nest, sizes) <= _PYTHON_UPDATES:
                values = _corners(self._nest, self.arguments[: len(self._values)], sizes)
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
    with COMPILER:
        from polyopt.passes.sizes import count_updates

        return count_updates(nest, sizes)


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
        if isinstance(given, str) and len(given) <= LONGEST_WORD:  # the code may be for this one
            values.append(given)
        elif argument.view is not None:
            extents = (sizes[extent_name(variable.name, d)] for d in range(argument.view.ndim))
            corner = argument.view[tuple(map(slice, extents))]
            values.append(like(argument, corner))
        else:
            values.append(
                type(given)(sizes[variable.name]) if variable.role is Role.SIZE else given
            )
    return values
