"""Inlines NumPy's routines, which are written in the kernel language."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.frontend.python.capturing.capture import Function, capture
from polyopt.frontend.python.capturing.definitions import Routine
from polyopt.frontend.python.data import formulas
from polyopt.frontend.python.operations.library import Call
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Array, Thing


@dataclass(frozen=True)
class Caller:
    """A place in the source from which routines are called."""

    spot: Spot
    node: ast.expr
    inline: Callable[[Function, Call], Thing]
    result_name: str = "array"

    def part(self, *detail: Hashable) -> Caller:
        return replace(self, spot=self.spot.part(*detail))

    def run(self, routine: Callable[..., object], *given: Thing, **by_name: Thing) -> Thing:
        positional = (self._as_numpys(each, at) for at, each in enumerate(given))
        keywords = {name: self._as_numpys(each, name) for name, each in by_name.items()}
        return self.run_plainly(routine, *positional, **keywords)

    def run_plainly(self, routine: Callable[..., object], *given: Thing, **by_name: Thing) -> Thing:
        context, function = self.spot.context, at_span(_captured(routine), self.spot.span)
        with context.within(self.spot.site):
            call = Call(context, self.node, function, given, by_name, self.result_name)
            return self.inline(function, call)

    def _as_numpys(self, thing: Thing, detail: Hashable) -> Thing:
        """The items of a list or a buffer are Python's numbers, but not to NumPy."""
        if isinstance(thing, tuple):
            return tuple(self._as_numpys(each, (detail, at)) for at, each in enumerate(thing))
        is_weak = isinstance(thing, Array) and not thing.is_numpys
        return (
            formulas.lazily(self.spot.part(detail), thing)
            if isinstance(thing, Array) and is_weak
            else thing
        )


def at_span(function: Function, span: Span) -> Function:
    """A copy whose errors are reported at the user's call. Copies may call one another."""
    own = function.definition
    names = (own.name, own.file, own.lines, own.node, own.body, own.local_names)
    return replace(function, definition=Routine(*names, span))


@functools.cache
def _captured(routine: Callable[..., object]) -> Function:
    function = capture(routine).function
    parameters = inspect.signature(routine).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return replace(function, defaults=defaults)
