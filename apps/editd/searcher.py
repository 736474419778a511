"""The search for a set of patterns, as a job for a batch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from polyopt.apps.batch.jobs import attempt
from polyopt.apps.editd import gpu_running, methods, running
from polyopt.apps.editd.gpu_lanes import GpuLanes
from polyopt.apps.editd.hits import NOTHING, Found
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.patterns import Pattern
from polyopt.apps.editd.running import Crowded
from polyopt.apps.editd.texts import Text, foreign_letter
from polyopt.apps.io.alphabets import SEPARATOR
from polyopt.base.errors import InputError
from polyopt.base.locks import new_lock
from polyopt.base.options import Options, require_device_target
from polyopt.runtime import host
from polyopt.runtime.gpu.bit_kernels import BLOCK_BITS
from polyopt.runtime.gpu.choice import device_for

_SECONDS_PER_EDIT = 2e-11  # for each position and strand, roughly
_GPU_WIDTH = 8 * BLOCK_BITS  # a guess at what a GPU scans while all the cores scan a vector each
_MOST_ANCHORS = 1 << 20
_MOST_EDITS = 1 << 22  # in the hits that are aligned at once
_MOST_HELD = 1 << 16  # hits of a chunk of texts, after which the rest wait until those are printed


class Searcher:
    """It picks its filters again as the text grows, for more text repays more compilation."""

    def __init__(
        self,
        patterns: Sequence[Pattern],
        all_ends: bool,
        rc: bool,
        method: str,
        cpu: str | None,
        target: str = "cpu",
        first: int = 0,  # the number that hits give the first pattern
    ) -> None:
        require_device_target(target)
        methods.require_method(method, patterns, target)
        Options().updated({"cpu": cpu})
        self._arguments = patterns, all_ends, rc, method, cpu, target, first
        self._target, self._first = target, first
        self.patterns, self._all_ends, self._method, self._cpu = patterns, all_ends, method, cpu
        self._strands = 2 if rc else 1
        self._edits = self._strands * sum(pattern.limit + 2 for pattern in patterns)
        self._lock = new_lock()
        self._seen = self._planned = 0
        self._filters: list[methods.Filter] = []
        self._lanes: Lanes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, self._arguments  # a worker compiles for its own processor

    def only(self, start: int, end: int) -> Searcher:
        return Searcher(self.patterns[start:end], *self._arguments[1:-1], self._first + start)

    def for_client(self) -> Searcher:
        """For what a cluster leaves to its client, which may lack the workers' hardware."""
        return Searcher(*self._arguments[:4], None)

    def cost(self, text: Text) -> float:
        return len(text.letters) * (1e-9 + _SECONDS_PER_EDIT * self._edits)

    def run(self, texts: Sequence[Text], threads: int) -> list[Found | Crowded | InputError]:
        outcomes, held = [], 0
        for text in texts:
            found = attempt(self.search, text, threads) if held < _MOST_HELD else Crowded(1)
            held += len(found.costs) if isinstance(found, Found) else 0
            outcomes.append(found)
        return outcomes

    def search(self, text: Text, threads: int, is_divisible: bool = True) -> Found | Crowded:
        try:
            return self._search(text, threads, 1 if is_divisible else math.inf)
        except Crowded as crowded:
            return Crowded(crowded.parts)  # without its traceback, which holds the arrays

    def _search(self, text: Text, threads: int, room: float) -> Found:
        if not self.patterns:
            return NOTHING
        letters, count = text.letters, len(text.headers)
        lanes = self._lanes_for(len(letters))
        if isinstance(lanes, GpuLanes):
            anchors, foreign = gpu_running.find(lanes, letters, threads, room * _MOST_ANCHORS)
        else:
            anchors, foreign = running.find(lanes, letters, threads, room * _MOST_ANCHORS)
        if foreign >= count:
            raise foreign_letter(letters.split(SEPARATOR, count - 1), text.first)
        if not len(anchors.costs):
            return NOTHING
        onsets = anchors.positions
        if not self._all_ends:
            anchors, onsets = anchors.local_minima(self._strands)
        numbers, positions, costs = anchors
        running.require_room(int(costs.sum()), room * _MOST_EDITS)

        bounds = text.bounds()
        patterns, is_reverse = np.divmod(numbers, self._strands)
        records = np.searchsorted(bounds, positions, "right") - 1
        origins, limits = bounds[records], bounds[records + 1] - 1
        reaches = np.where(is_reverse, limits - positions, positions - origins)
        spans, cigars = running.align(lanes, letters, anchors, reaches, threads)
        starts = np.where(is_reverse, positions, positions - spans) - origins
        order = np.lexsort((is_reverse, spans, starts, patterns, records))
        numbered = patterns + self._first, records + text.first
        columns = costs, is_reverse, starts, spans, origins, np.array(cigars, object), onsets
        return Found._make(column[order] for column in (*numbered, *columns))

    def _lanes_for(self, positions: int) -> Lanes:
        with self._lock:
            self._seen += positions
            if self._lanes is None or self._seen > 8 * self._planned:
                host.require_runnable(machine := host.machine(self._cpu))
                work, block = self._seen * self._strands, 8 * machine.vector_bytes
                method = self._method
                if self._target != "cpu":  # `auto` might pick no filter, and leave the GPU idle
                    method, block = "data" if method == "auto" else method, _GPU_WIDTH
                filters = methods.choose(self.patterns, method, work, block)
                if self._lanes is None or filters != self._filters:
                    self._lanes = self._new_lanes(filters)
                self._filters, self._planned = filters, self._seen
            return self._lanes

    def _new_lanes(self, filters: Sequence[methods.Filter]) -> Lanes:
        if self._target == "cpu":
            return Lanes(self.patterns, filters, self._strands, self._cpu)
        device_for(self._target)  # if there is none, nothing need be compiled
        return GpuLanes(self.patterns, filters, self._strands, self._cpu, self._target)
