"""One kernel's native entry, with its table of routes."""

from __future__ import annotations

import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from polyopt.api.calls.direct import abi, callees
from polyopt.api.calls.direct.routes import Served, route
from polyopt.api.calls.direct.traces import Trace, Untraceable
from polyopt.frontend.source import Source

MOST_KEYS = 1 << 14
_MOST_ROUTES = 8  # for one key
_MOST_WATCHERS = 256


class Sight(NamedTuple):
    """What the entry reads in a call."""

    registers: bytes
    key: bytes
    tables: tuple[object, ...]


class _Opening(NamedTuple):
    tables: callees.Tables
    call: Callable[..., Any]
    look: Callable[..., Any]


class Entry:
    """Takes no lock: each change leaves it whole, and a race at worst loses a route."""

    def __init__(
        self,
        function: FunctionType,
        source: Source,
        threads: int,
        leaves: Sequence[str] | None = None,
    ) -> None:
        """With `leaves`, a call gives a value for each by position, as `conform` has left it."""
        self.conforming, self._leaves = leaves is not None, leaves
        self._known = callees.Known(() if self.conforming else getattr(source, "words", ()))
        self._watchers: dict[Source, array.array[int]] = {}
        self._function, self._source, self._threads = function, source, threads
        self._opening: _Opening | None = None
        self.routes: dict[bytes, tuple[bytes, ...]] = {}
        self._texts: dict[bytes, bytes] = {}  # many keys have the same route
        self._kept: dict[int, object] = {}  # all that any route has named, as one may be running
        self._setbacks: Counter[bytes] = Counter()

    def open(self, slow: Callable[..., Any]) -> Callable[..., Any]:
        """A function that makes the calls that it has routes for, and passes others to `slow`."""
        function, source, opening = self._function, self._source, self._opening
        if opening is None or not opening.tables.are_current():
            code = function.__code__
            count = max(code.co_argcount + code.co_kwonlyargcount, len(self._leaves or ()))
            if count + len(source.tables) > abi.MOST_VALUES or not abi.is_as_described():
                return slow
            tables = callees.Tables(source)
            made = callees.functions(
                function, self._leaves, source, tables, self._known, self.routes, slow, self._kept
            )
            opening = self._opening = _Opening(tables, *made)
        return opening.call

    def look(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Sight | None:
        """None if no route could take these arguments."""
        opening = self._opening
        if opening and opening.tables.are_current() and (found := opening.look(*args, **kwargs)):
            return Sight(found[0], found[1], opening.tables.values)
        return None

    def admits(self, source: Source, values: Sequence[object]) -> bool:
        """Whether calls with these values can have routes, given the source for their forms."""
        if source is self._source:
            return True
        if len(source.tables) != len(self._source.tables) or not self._known.admit(values):
            return False
        if len(source.bindings) > len(self._source.bindings) and source not in self._watchers:
            if len(self._watchers) >= _MOST_WATCHERS:
                return False
            record = callees.watcher(source)
            self._kept[id(record)] = record, source
            self._watchers[source] = record
        return True

    def learn(self, sight: Sight, served: Served, source: Source) -> None:
        """Tries ever less often where it has been in vain, as trying costs as much as a call."""
        setbacks, earlier = self._setbacks[sight.key], self.routes.get(sight.key, ())
        is_full = len(self.routes) >= MOST_KEYS and not earlier
        text = None if is_full or setbacks.bit_count() > 1 else self._text(sight, served, source)
        if text and text not in earlier:
            self.routes[sight.key] = (text, *earlier[: _MOST_ROUTES - 1])
            if len(earlier) < _MOST_ROUTES:
                return
        self._setbacks[sight.key] += 1
        if max(len(self._setbacks), len(self._texts), setbacks * is_full) > MOST_KEYS:
            self.forget()

    def forget(self) -> None:
        for table in self.routes, self._texts, self._setbacks:
            table.clear()

    def _text(self, sight: Sight, served: Served, source: Source) -> bytes | None:
        words = memoryview(sight.registers).cast("q").tolist()
        arrange = None if self.conforming else self._source.arrange
        try:
            trace = Trace(len(words))
            if watcher := self._watchers.get(source):  # of the functions that are given
                trace.step(abi.Code.CURRENT, watcher.buffer_info()[0])
            route(trace, served, words, arrange, self._threads)
            text = trace.route()
        except Untraceable:
            return None
        self._kept.update({id(each): each for each in trace.kept})
        return self._texts.setdefault(text, text)
