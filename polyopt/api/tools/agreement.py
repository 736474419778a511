"""Decides whether two runs of a function agree, and names the first element where they do not.

Floats may have been summed in another order, so they get an allowance in two parts. The first is
relative to the element itself, and grows with the length of the sums, as the classical bound for
summation does. That is too little where terms cancel. So an element that fails it is also allowed
to move as far as it does in the reference when the inputs change in their last few places.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyopt.api.arguments import BUFFERS, Argument, Array, describe, like
from polyopt.api.tools.copies import copy_arguments
from polyopt.base.errors import PolyoptError, as_outcome, is_outcome
from polyopt.base.locks import cached_property
from polyopt.frontend.limits import is_wrap
from polyopt.nest.results import paired

Runner = Callable[[tuple[object, ...]], object]
Errors = tuple[type[Exception], ...]

_JITTERED_RUNS = 3
_LOOSEST = 0.05


class MismatchError(PolyoptError, AssertionError):
    """Compiled code and its reference gave different results."""


@dataclass(frozen=True)
class Agreement:
    """What a successful check compared."""

    elements: int
    largest_difference: float = 0.0  # relative to the element
    error: Exception | None = None  # what the compiled code raised, if both raised

    def __str__(self) -> str:
        if self.error is not None:
            return f"both raise {_headline(self.error)}"
        if not self.largest_difference:
            return f"all {self.elements:,} values are equal"
        return (
            f"all {self.elements:,} values agree "
            f"(largest relative difference {self.largest_difference:.1e})"
        )


@dataclass(frozen=True)
class Outcome:
    """The arrays and returned values that a run left, by name, or the error that ended it."""

    values: Mapping[str, Any]
    error: Exception | None = None


@dataclass(frozen=True)
class Rounding:
    """How far rounding may take floats apart: their precision, and the nest's longest axis.

    A sum of logarithms is only as precise as 1 is, however near 0 it comes.
    """

    epsilon: float
    longest: int
    sums_logarithms: bool = False


def observe(
    run: Runner, names: Sequence[str], values: Sequence[object], errors: Errors = ()
) -> Outcome:
    """`errors` are those that the source names, which the plain function raises unmarked."""
    try:
        with np.errstate(all="ignore"):
            returned = run(tuple(values))
    except PolyoptError:
        raise
    except Exception as error:
        if not (is_outcome(error) or isinstance(error, errors)):
            raise
        return Outcome({}, as_outcome(error))
    found = {
        n: v
        for n, v in zip(names, values, strict=True)
        if isinstance(v, np.ndarray | memoryview | list)
    }
    return Outcome(found | {place: each for _, place, each in paired(None, returned, "return")})


class Reference:
    """A trusted run on copies of some arguments, against which other runs are held."""

    def __init__(
        self,
        label: str,
        run: Runner,
        arguments: Sequence[Argument],
        rounding: Rounding | None,
        errors: Errors = (),
    ) -> None:
        self._label = label
        self._run = run
        self._arguments = arguments
        self._names = [each.name for each in arguments]
        self._rounding = rounding
        self._errors = errors
        start = time.thread_time()
        self.outcome = self.observe(run)
        self.seconds = time.thread_time() - start

    def observe(self, run: Runner) -> Outcome:
        return observe(run, self._names, copy_arguments(self._arguments), self._errors)

    def require(self, label: str, actual: Outcome) -> Agreement:
        expected = self.outcome
        if expected.error is not None or actual.error is not None:
            if type(expected.error) is type(actual.error):
                return Agreement(0, error=actual.error)
            if actual.error is not None and is_wrap(actual.error):
                raise actual.error  # the fault is in the function, as a call would say
            raise MismatchError(
                f"{label} {_ending(actual)}, but {self._label} {_ending(expected)}"
            ) from actual.error or expected.error
        if expected.values.keys() != actual.values.keys():
            raise MismatchError(f"{label} and {self._label} return different numbers of values")
        elements, largest = 0, 0.0
        for name, wanted in expected.values.items():
            got = actual.values[name]
            if isinstance(got, np.generic) and type(wanted) in (bool, int, float):
                # A Python constant that could have been a NumPy scalar comes back as one.
                wanted = type(got)(wanted) if got == wanted else wanted
            if _kind(got) != _kind(wanted):
                raise self._mismatch(label, f"the type of {name}", _kind(got), _kind(wanted))
            wanted, got = as_array(wanted), as_array(got)
            elements += wanted.size
            largest = max(largest, self._require_elements(label, name, wanted, got))
        return Agreement(elements, largest)

    def is_shaped_like(self, other: Outcome) -> bool:
        """Whether it has the same elements, as a run that took another branch may not."""
        mine, its = (
            {name: as_array(value).shape for name, value in each.values.items()}
            for each in (self.outcome, other)
        )
        return other.error is None and mine == its

    def first_difference(self, actual: Outcome) -> tuple[str, tuple[int, ...]] | None:
        """The name and subscripts of the first element that differs by too much."""
        for name, value in self.outcome.values.items():
            wanted, got = as_array(value), as_array(actual.values.get(name, ()))
            if wanted.shape == got.shape and (wrong := self._compare(name, wanted, got)[0]).any():
                return name, _first(wrong)
        return None

    def _require_elements(self, label: str, name: str, wanted: Array, got: Array) -> float:
        """The largest relative difference, if none is too large."""
        wrong, largest = self._compare(name, wanted, got)
        if wrong.any():
            first = _first(wrong)
            where = f"{name}[{', '.join(map(str, first))}]" if first else name
            count = f" ({wrong.sum():,} of {wrong.size:,} elements differ)" if first else ""
            raise self._mismatch(label, where, got[first], wanted[first], count)
        return largest

    def _compare(self, name: str, wanted: Array, got: Array) -> tuple[Array, float]:
        """Which elements differ by too much, and the largest relative difference."""
        wrong = np.asarray(wanted != got)
        largest = 0.0
        if wanted.dtype.kind == "f":
            wrong &= ~(np.isnan(wanted) & np.isnan(got))
            if self._rounding is None:
                wrong |= (wanted == 0) & (np.signbit(wanted) != np.signbit(got))
            elif wrong.any():
                with np.errstate(all="ignore"):
                    gap = np.abs(wanted[wrong].astype(float) - got[wrong])
                    scale = np.maximum(np.abs(wanted[wrong]), np.abs(got[wrong]))
                    largest = float((gap / scale).max())
                    wrong[wrong] = ~self._within_rounding(name, wrong, gap, self._rounding)
        return wrong, largest

    def _within_rounding(self, name: str, chosen: Array, gap: Array, rounding: Rounding) -> Array:
        whole = as_array(self.outcome.values[name])
        wanted = whole[chosen].astype(float)
        inputs = [each.view.size for each in self._arguments if each.view is not None]
        terms = 16 + max(rounding.longest, max(inputs, default=0) // whole.size)
        relative = min(4 * terms * rounding.epsilon, _LOOSEST)
        least = 1.0 if rounding.sums_logarithms else np.finfo(whole.dtype).tiny
        allowance = relative * np.maximum(np.abs(wanted), least)
        if (np.isfinite(gap) & (gap > allowance)).any():
            moved = np.zeros_like(wanted)
            for outcome in self._jittered:
                other = as_array(outcome.values[name])[chosen]
                moved = np.fmax(moved, np.abs(other - wanted))
            # A change this large is a branch that flipped, and says nothing about rounding.
            jump = math.sqrt(rounding.epsilon) * max(self._largest_input, _largest(whole))
            allowance += np.minimum(moved * math.sqrt(terms), jump)
        within: Array = np.isfinite(gap) & (gap <= allowance)
        return within

    @cached_property
    def _jittered(self) -> list[Outcome]:
        """Runs of the reference with every float input off by a few units in the last place."""
        random = np.random.default_rng(0)
        outcomes = []
        for _ in range(_JITTERED_RUNS):
            values = [_jitter(each, random) for each in self._arguments]
            copies = copy_arguments(list(map(describe, self._names, values)))
            outcomes.append(observe(self._run, self._names, copies, self._errors))
        return [each for each in outcomes if self.is_shaped_like(each)]

    @cached_property
    def float_inputs(self) -> list[Array]:
        arrays = (as_array(each.given) for each in self._arguments)
        return [each for each in arrays if each.dtype.kind == "f"]

    @cached_property
    def _largest_input(self) -> float:
        return max(map(_largest, self.float_inputs), default=0.0)

    def _mismatch(
        self, label: str, where: str, got: object, wanted: object, note: str = ""
    ) -> MismatchError:
        return MismatchError(
            f"{where} is {got!s} in {label}, but {wanted!s} in {self._label}{note}"
        )


def _jitter(argument: Argument, random: np.random.Generator) -> object:
    view = argument.view
    if view is None or view.dtype.kind != "f":
        return argument.given
    noise = 16 * float(np.finfo(view.dtype).eps) * random.uniform(-1, 1, view.shape)
    shaken = (view * (1 + noise)).astype(view.dtype)
    return like(argument, shaken)


def _first(chosen: Array) -> tuple[int, ...]:
    return tuple(int(each) for each in np.unravel_index(chosen.argmax(), chosen.shape))


def _largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def as_array(value: Any) -> Array:
    return np.asarray(memoryview(value) if isinstance(value, BUFFERS) else value)


def _kind(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"a {value.dtype.name} array of shape {value.shape}"
    if isinstance(value, list):
        return f"a list of shape {np.shape(value)}"
    return f"np.{value.dtype.name}" if isinstance(value, np.generic) else type(value).__name__


def _ending(outcome: Outcome) -> str:
    return "finishes" if outcome.error is None else f"raises {_headline(outcome.error)}"


def _headline(error: Exception) -> str:
    first_line, _, _ = str(error).partition("\n")
    return f"{type(error).__name__} ({first_line})"
