"""Calls a nest as a bit-stream pipeline, which is compiled for its short sizes and small tables."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from polyopt.api.calls.outcomes import call_values, fresh_results, returned
from polyopt.api.calls.parabix.wiring import Pipelined
from polyopt.base.machine import Machine
from polyopt.nest.affine import TRUE
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.loops import Specialisation
from polyopt.passes.compiled import Compiled, Streamed
from polyopt.runtime.products import keep, recalled

_KEPT_PIPELINES = 64


class StreamedCall:
    """What `binder.bind` gives for the other target. `key` stands for the nest and the machine."""

    def __init__(
        self,
        compiled: Compiled,
        machine: Machine,
        key: str,
        lock: Callable[[], AbstractContextManager[object]],
        warn: Callable[[str], None],
    ) -> None:
        assert isinstance(compiled.binary, Streamed)
        self._nest, self._entry = compiled.nest, compiled.binary
        self._writes = bool(compiled.written)
        self._machine = machine
        self._key = key
        self._lock = lock
        self._warn = warn
        self._kinds: tuple[Specialisation, ...] = ()
        self._pipelines: dict[str, Pipelined] = {}
        self._checked: Mapping[str, int] | None = None

    def __call__(self, values: Sequence[Any], given: Sequence[object], threads: int) -> Any:
        nest = self._nest
        sizes, arrays = call_values(nest, values)
        if sizes != self._checked:
            for violated, fault, reported in self._entry.preconditions:
                if violated.substitute(sizes) == TRUE:
                    raise fault.exception(*(each.evaluate(sizes) for each in reported))
            self._checked = sizes
        pipeline = self._pipeline(sizes, arrays)
        results = fresh_results(nest, sizes)
        pipeline.run(sizes, arrays | results, threads, self._writes, self._warn)
        return returned(nest, given, results)

    def _pipeline(self, sizes: Mapping[str, int], arrays: Mapping[str, Array]) -> Pipelined:
        for kind in self._kinds:
            if found := self._pipelines.get(_fingerprint(kind, sizes, arrays)):
                return found
        with self._lock():
            kinds = tuple(dict.fromkeys((*self._kinds, *(recalled((self._key, "kinds")) or ()))))
            names = (self._key + _fingerprint(kind, sizes, arrays) for kind in kinds)
            if (loaded := next(filter(None, map(recalled, names)), None)) is None:
                from polyopt.passes import nests as passes

                loaded = passes.compile_pipeline(self._entry.nest, sizes, arrays, self._machine)
                kinds = tuple(dict.fromkeys((*kinds, loaded.kind)))
                keep(self._key + _fingerprint(loaded.kind, sizes, arrays), loaded)
                keep((self._key, "kinds"), kinds)
            if len(self._pipelines) >= _KEPT_PIPELINES:
                del self._pipelines[next(iter(self._pipelines))]
            found = self._pipelines[_fingerprint(loaded.kind, sizes, arrays)] = Pipelined(loaded)
            self._kinds = kinds
            return found


def _fingerprint(
    kind: Specialisation, sizes: Mapping[str, int], arrays: Mapping[str, Array]
) -> str:
    shapes = [arrays[name].shape for name in kind.values]
    digest = hashlib.sha256(repr((kind, [sizes[name] for name in kind.sizes], shapes)).encode())
    for name in kind.values:
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
