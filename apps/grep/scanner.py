"""Runs a search's pipeline on batches of pieces, in the parallel mode that suits each batch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep.pieces import Cutter, Piece
from polyopt.apps.grep.records import Marks
from polyopt.runtime import host, memory
from polyopt.runtime.pipeline.runner import Job, Pipeline

if TYPE_CHECKING:
    from polyopt.apps.grep.programs import Search
    from polyopt.apps.grep.word_lines import LineScanner
    from polyopt.runtime.pipeline.profile import Profile

MANY_STRINGS = 16  # from here on, an automaton is ready sooner and scans no slower

_CHUNKS_PER_THREAD = 12
_COUNTING_BATCHES = 4  # a count needs no bitmaps, so its batches can be this much larger


def word_scanner(search: Search, schedule: Schedule) -> LineScanner | None:
    """For many plain strings, unless something was asked of the bit streams in particular."""
    tuned = schedule.mode != "auto" or schedule.segment or search.block_bits
    if tuned or len(search.query.patterns) < MANY_STRINGS:
        return None
    from polyopt.apps.grep import word_lines  # slow to import

    automaton = word_lines.automaton_for(search.query, schedule.threads)
    return word_lines.LineScanner(automaton, search, schedule) if automaton else None


class Scanner:
    """For one thread at a time, as it owns the memory that the pipeline writes."""

    def __init__(
        self, pipeline: Pipeline, schedule: Schedule, profile: Profile | None = None
    ) -> None:
        self._pipeline, compiled = pipeline, pipeline.graph
        self._schedule = schedule
        self._profile = profile
        self.threads = schedule.threads or host.default_threads()
        totals, *bitmaps = (compiled.buffers[each] for each in compiled.sinks)
        self._totals_size = -(-totals.size(1) // 64) * 64
        self._bitmap = bitmaps[0] if bitmaps else None
        self._sinks = memory.zeros(0)

    def cutter(self, terminators: bytes, history: int = 0) -> Cutter:
        mode, sizes = self._schedule.mode, self._schedule.sizes
        if mode == "tasks":
            sizes = sizes._replace(small_file=sizes.batch)
        if not self._bitmap:
            sizes = sizes._replace(batch=sizes.batch * _COUNTING_BATCHES)
        chunked = mode in ("chunks", "tasks") or (mode == "auto" and self.threads > 1)
        chunks = _CHUNKS_PER_THREAD * self.threads if chunked else 1
        threads = 1 if mode == "sequential" else self.threads
        return Cutter(terminators, sizes, threads, chunks, history, whole_files=mode == "tasks")

    def scan(self, batch: list[Piece]) -> Iterator[tuple[Piece, Marks]]:
        """The bitmaps are good until the next scan."""
        lengths = [piece.stop - piece.start for piece in batch]
        totals, bitmap = self._totals_size, self._bitmap
        sizes = [-(-bitmap.size(each) // 64) * 64 for each in lengths] if bitmap else []
        if (needed := totals * len(batch) + 2 * sum(sizes)) > len(self._sinks):
            self._sinks = memory.zeros(2 * needed)
        base = memory.address(self._sinks)
        jobs, free = [], base + totals * len(batch)
        for at, length in enumerate(lengths):
            if length:
                sinks = [(base + totals * at, 1)]
                if bitmap:
                    sinks += (free, length), (free + sizes[at], length)
                    free += 2 * sizes[at]
                jobs.append(Job([(batch[at].address, length)], sinks))
        if jobs:
            mode, threads = self._mode(lengths)
            self._pipeline.run(jobs, mode, threads, self._schedule.segment, profile=self._profile)
        words, outputs = self._sinks.cast("q"), (job.sinks for job in jobs)
        for at, piece in enumerate(batch):
            word = at * totals // 8
            if not lengths[at]:
                yield piece, Marks()
            elif bitmap:
                _, selected, ends = next(outputs)
                yield (
                    piece,
                    Marks(words[word], words[word + 1], words[word + 2], selected[0], ends[0]),
                )
            else:
                yield piece, Marks(words[word])

    def _mode(self, lengths: list[int]) -> tuple[str, int]:
        mode, threads, total = self._schedule.mode, self.threads, sum(lengths)
        if mode != "auto":
            return "tasks" if mode == "chunks" else mode, threads
        if threads == 1 or total < 2 * self._schedule.sizes.chunk:
            return "sequential", 1
        # Chunks share nothing, so they are best unless one very long line is most of the work.
        return "data-pipeline" if max(lengths) > total * 3 // 4 else "tasks", threads
