"""The choices of how a stream application runs."""

from __future__ import annotations

from typing import NamedTuple

from polyopt.base.errors import ScheduleError

MODES = ("auto", "sequential", "pipeline", "data-pipeline", "tasks", "chunks")

_KIB, _MIB = 1 << 10, 1 << 20


class Sizes(NamedTuple):
    """In bytes, but for the last."""

    small_file: int = _MIB  # up to here, files are read whole and share a batch
    buffer: int = 4 * _MIB  # for small files, and what each thread reads: it stays in the cache
    first_batch: int = 2 * _MIB  # batches grow, so that a search that stops early wastes little
    batch: int = 32 * _MIB
    chunk: int = 128 * _KIB  # the least that is worth a job of its own
    table: int = 128 * _KIB  # for the lines that are listed at once
    output: int = 256 * _KIB
    shared_lines: int = 8000  # a piece with so many selected is worth printing on another thread


class Schedule(NamedTuple):
    """None of it changes the result."""

    mode: str = "auto"
    threads: int | None = None
    segment: int | None = None
    sizes: Sizes = Sizes()

    def checked(self) -> Schedule:
        if self.mode not in MODES:
            raise ScheduleError(f"the mode must be one of {', '.join(MODES)}, not {self.mode!r}")
        for name, value in (("threads", self.threads), ("segment", self.segment)):
            if value is not None and not (isinstance(value, int) and 0 < value < 1 << 31):
                raise ScheduleError(f"{name} must be a positive integer below 2**31, not {value!r}")
        return self
