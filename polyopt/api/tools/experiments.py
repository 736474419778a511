"""Runs a nest's instrumented builds, each time on a fresh copy of what one call would write."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, TypeVar

import numpy as np

from polyopt.api.arguments import (
    describe,
    entangled,
    require_writable,
    signature_of,
    size_values,
    usable,
)
from polyopt.api.calls.cpu import call
from polyopt.api.calls.outcomes import require_in_range
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import survey
from polyopt.api.tools.copies import copy_arguments, regions_of
from polyopt.base.errors import SpecError, is_outcome
from polyopt.base.locks import cached_property
from polyopt.base.speculation import Speculation
from polyopt.base.turns import COMPILER
from polyopt.nest import results
from polyopt.profiling.findings import Pair
from polyopt.profiling.liveness import first_difference
from polyopt.profiling.outline import Path
from polyopt.profiling.tables import Traceable
from polyopt.profiling.traces import Element, Recording, Trace
from polyopt.profiling.verdicts import Effect
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from polyopt.runtime.products import remembered

T = TypeVar("T")
LiveOuts = Mapping[str, Any]

# Another order may change a loop's bounds. One that goes on this many times as long has failed.
_PATIENCE = 4


class Runs:
    """Traces the call at once, and raises what it raises."""

    def __init__(
        self, dispatcher: Dispatcher, values: Sequence[object], speculation: Speculation
    ) -> None:
        self._speculation, self._reassociate = speculation, dispatcher.options.reassociate
        self._arguments = arguments = dispatcher.describe(values)
        self._key = (dispatcher.program.source.fingerprint, signature_of(arguments))
        nest = self._cached("nest", lambda: dispatcher.nest(arguments))
        results.require_fixed_shapes(nest.body, "`profile`")
        self._names = [each.name for each in nest.arguments]
        names = survey.written_names(nest)
        self._written = [at for at, name in enumerate(self._names) if name in names]
        for at in self._written:
            require_writable(arguments[at])
        self._shared = entangled(arguments, self._written)
        views = {
            at: view for at in sorted(self._shared) if (view := arguments[at].view) is not None
        }
        groups = (sorted(members) for _, _, members in regions_of(views))
        self._overlaps = [tuple(self._names[at] for at in each) for each in groups if each]

        def build() -> Traceable:
            from polyopt.profiling.builds import traceable  # brings in isl and LLVM

            return traceable(nest, self._overlaps, self._reassociate, host.machine(None))

        self._nest, self._tables, self.proofs, binary = self._cached(self._overlaps, build)
        self._tracer, self.outline = loading.load(binary), self._tables.outline
        self.trace, self._expected = self._traced(None)
        self._latest: LiveOuts = {}
        self._terms = 0  # of the sums that the latest reordering may have rounded otherwise

    def watching(self, element: Element) -> Trace:
        return self._traced(element)[0]

    def reordered(
        self, choice: Path | Pair, order: int, dead: Set[str], exact: bool
    ) -> Effect | None:
        self._terms = self.trace.operations if self._reassociate and not exact else 0
        number = [*self.outline.loops, *self.outline.pairs].index(choice)
        iterations = sum(each.iterations for each in self.trace.tallies.values())
        parameters = struct.pack("=3q", number, order, _PATIENCE * iterations + 1000)
        try:
            self._latest = self._run(self._reorderer, self._copies(), parameters)
        except TimeoutError:
            return Effect("a loop runs on and on")
        except Exception as error:
            if not (is_outcome(error) or isinstance(error, SpecError)):
                raise
            return Effect(f"it raises {type(error).__name__}")
        live = {name: value for name, value in self._expected.items() if name not in dead}
        if (found := first_difference(live, self._latest, self._terms)) is None:
            return None
        is_element = found.name in self._tables.shadow_of and found.subscripts
        text = str(found._replace(name=found.name.partition(".")[0]))
        return Effect(text, (found.name, found.subscripts) if is_element else None)

    def differs(self, element: Element) -> bool:
        name, at = element
        if not at or name not in self._expected:
            return False
        expected, found = ({name: each[name][at]} for each in (self._expected, self._latest))
        return first_difference(expected, found, self._terms) is not None

    @cached_property
    def _reorderer(self) -> loading.Entry:
        def build() -> loading.Binary:
            from polyopt.profiling.builds import reorderable

            return reorderable(self._nest, self.outline, not self._overlaps, host.machine(None))

        return loading.load(self._cached(("reordering", self._overlaps), build))

    def _traced(self, watched: Element | None) -> tuple[Trace, LiveOuts]:
        values = self._copies()
        require_in_range(self._nest, values)
        arrays = {n: v for n, v in zip(self._names, values, strict=True) if np.ndim(v)}
        sizes = size_values(self._nest.arguments, self._arguments)
        recording = Recording(self._tables, arrays, sizes, self._speculation, watched)
        live = self._run(self._tracer, values, recording.parameters)
        return recording.trace(), live

    def _copies(self) -> list[Any]:
        arguments, changing = list(self._arguments), sorted({*self._written, *self._shared})
        for at, copy in zip(
            changing, copy_arguments([arguments[at] for at in changing]), strict=True
        ):
            arguments[at] = describe(arguments[at].name, copy)
        return [usable(each, at in self._shared) for at, each in enumerate(arguments)]

    def _run(self, entry: loading.Entry, values: Sequence[Any], parameters: bytes) -> LiveOuts:
        result = call(self._nest, lambda frame: entry(frame + parameters, 1), values, values)
        live = {self._names[at]: values[at] for at in self._written}
        # A whole array goes by its own name, and anything else by its place.
        pairs = results.paired(self._nest.returns, result, "return")
        return live | {v.name if v and v.shape else place: value for v, place, value in pairs}

    def _cached(self, what: object, make: Callable[[], T]) -> T:
        key = ("profile", np.__version__, host.machine(), self._key, self._reassociate, what)
        with COMPILER:  # to load one imports modules, which a fork must not find half done
            return remembered(key, make)
