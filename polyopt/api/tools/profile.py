"""Profiles a function on several inputs: a loop nest by its trace, a recursion by its calls."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import FunctionType

import numpy as np

from polyopt.api.dispatch import UNLIKE_CALLS, Dispatcher
from polyopt.api.tools.experiments import Runs
from polyopt.base.errors import InputError, SpecError
from polyopt.base.speculation import Speculation
from polyopt.frontend.python.capturing.definitions import find
from polyopt.frontend.source import SOURCE_ATTRIBUTE
from polyopt.profiling.findings import VERDICTS
from polyopt.profiling.recursion.exchanges import Exchange, calls_itself, exchanges
from polyopt.profiling.recursion.replay import Replays
from polyopt.profiling.verdicts import observe
from polyopt.report.profile import model
from polyopt.report.profile.describe import describe_profile
from polyopt.report.profile.text import Profile

# What takes a call, and its values.
Prepared = tuple["Dispatcher | Recursion", Sequence[object]]
# Each input has a name. They are taken one at a time.
Inputs = Iterable[tuple[str, Prepared]]
Binder = Callable[[Sequence[object], Mapping[str, object]], Prepared]


def numbered(given: Sequence[object], named: Mapping[str, object], bind: Binder) -> Inputs:
    """Tuples and mappings are an input each. Anything else is the arguments of a single call."""
    calls = [each for each in given if isinstance(each, tuple | Mapping)]
    if not given or len(calls) < len(given):
        calls = [tuple(given)]
    for number, each in enumerate(calls, 1):
        if isinstance(each, Mapping):
            yield f"input {number}", bind((), {**named, **{k: saved(v) for k, v in each.items()}})
        else:
            yield f"input {number}", bind(each, named)


def saved(value: object) -> object:
    """An `.npz` file keeps a number as an array of no dimensions."""
    return value[()] if isinstance(value, np.ndarray) and not value.ndim else value


def profile_nest(dispatcher: Dispatcher, inputs: Inputs, speculation: Speculation) -> Profile:
    runs, forms = [], set()
    for name, (formed, values) in inputs:
        assert isinstance(formed, Dispatcher)
        forms.add(formed.program.source.fingerprint)
        if len(forms) > 1:
            raise InputError(UNLIKE_CALLS)
        runs.append((name, observe(Runs(formed, values, speculation))))
    file = runs[0][1].outline.file
    return Profile(describe_profile(dispatcher.function.__name__, file, runs, speculation))


class Recursion:
    """A plain Python function that calls itself."""

    def __init__(self, function: FunctionType, tree: ast.FunctionDef) -> None:
        self._function, self._tree = function, tree
        self.signature = inspect.signature(function, follow_wrapped=False)

    @classmethod
    def of(cls, function: object) -> Recursion | None:
        if not isinstance(function, FunctionType) or hasattr(function, SOURCE_ATTRIBUTE):
            return None
        definition = find(function)
        if not (isinstance(tree := definition.node, ast.FunctionDef) and calls_itself(tree)):
            return None
        if inspect.isgeneratorfunction(function):
            message = "the calls of a generator run nothing, so their order cannot be tested"
            raise SpecError(message, definition.span(tree), "Return a list instead.")
        return cls(function, tree)

    def prepare(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Prepared:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return self, tuple(bound.arguments.values())

    def profile(self, inputs: Inputs, speculation: Speculation, reassociate: bool) -> Profile:
        orders, tree = list(exchanges(self._tree)), self._tree
        summaries, regions = [], []
        for name, (_, values) in inputs:
            replays = Replays(self._function, tree, values, exact=not reassociate)
            summaries.append(model.Input(name, replays.steps, 0, 0, None, None))
            regions.append(list(_regions(name, replays, orders)))
        worst = dict.fromkeys(
            max(each, key=lambda region: VERDICTS.index(region.verdict))
            for each in zip(*regions, strict=True)
        )
        alone = "it has no two calls to itself that could be exchanged"
        lone = model.Region("calls", (tree.lineno,) * 2, "sequential", False, None, None, alone)
        file = self._function.__code__.co_filename
        return Profile(
            model.Findings(tree.name, file, speculation, tuple(summaries), (*worst,) or (lone,))
        )


def _regions(name: str, replays: Replays, orders: Sequence[Exchange]) -> Iterator[model.Region]:
    for each in orders:
        verdict, reason = replays.judge(each)
        skeleton = "divide and conquer" if verdict == "commutative" else None
        where = name if reason and each.function else None
        yield model.Region("calls", each.lines, verdict, False, skeleton, where, reason)
