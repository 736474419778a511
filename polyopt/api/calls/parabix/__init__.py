"""Calls a nest as a bit-stream pipeline, which is compiled for its short sizes and small tables."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from polyopt.api.calls.outcomes import call_values, fresh_results, returned
from polyopt.api.calls.parabix.wiring import WiredPipeline
from polyopt.api.calls.target import Bound, Target, Warn
from polyopt.base.machine import Machine
from polyopt.base.turns import COMPILER
from polyopt.nest.affine import TRUE
from polyopt.nest.ir import Nest
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.loops import Specialisation
from polyopt.passes.compiled import Compiled
from polyopt.passes.compiled_parabix import ParabixNest
from polyopt.runtime.products import keep, recalled

_KEPT_PIPELINES = 64


class ParabixTarget(Target[ParabixNest]):
    def compile(self, nest: Nest, careful: bool) -> Compiled[ParabixNest]:
        from polyopt.passes.parabix import compile_nest

        return compile_nest(nest, self.options)

    def bind(self, compiled: Compiled[ParabixNest], key: str, warn: Warn) -> Bound:
        return _Call(compiled, self.machine, key, warn)


class _Call:
    def __init__(
        self, compiled: Compiled[ParabixNest], machine: Machine, key: str, warn: Warn
    ) -> None:
        self._nest, self._entry = compiled.nest, compiled.code
        self._writes = bool(compiled.written)
        self._machine = machine
        self._key = key
        self._warn = warn
        self._kinds: tuple[Specialisation, ...] = ()
        self._pipelines: dict[str, WiredPipeline] = {}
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

    def _pipeline(self, sizes: Mapping[str, int], arrays: Mapping[str, Array]) -> WiredPipeline:
        for kind in self._kinds:
            if found := self._pipelines.get(_fingerprint(kind, sizes, arrays)):
                return found
        with COMPILER:
            kinds = tuple(dict.fromkeys((*self._kinds, *(recalled((self._key, "kinds")) or ()))))
            names = (self._key + _fingerprint(kind, sizes, arrays) for kind in kinds)
            if (loaded := next(filter(None, map(recalled, names)), None)) is None:
                from polyopt.passes.parabix import compile_pipeline

                loaded = compile_pipeline(self._entry.nest, sizes, arrays, self._machine)
                kinds = tuple(dict.fromkeys((*kinds, loaded.kind)))
                keep(self._key + _fingerprint(loaded.kind, sizes, arrays), loaded)
                keep((self._key, "kinds"), kinds)
            if len(self._pipelines) >= _KEPT_PIPELINES:
                del self._pipelines[next(iter(self._pipelines))]
            found = WiredPipeline(loaded)
            self._pipelines[_fingerprint(loaded.kind, sizes, arrays)] = found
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
