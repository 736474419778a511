"""One CUDA stream of a search: its buffers, and the copies and launches for one window."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import NamedTuple

from polyopt.apps.io.windows import Window
from polyopt.apps.match import writers
from polyopt.apps.match.gpu_layout import PIECE, SHORTEST_PART, THREADS, Summary, part_size
from polyopt.apps.match.gpu_tables import Tables
from polyopt.apps.native.routines import addresses, routine
from polyopt.runtime.gpu.job import Job
from polyopt.runtime.records import words

# The bytes of each buffer on the device, for every `PIECE` bytes of the widest window.
BUFFERS = {"text": 16, "folded": 16, "marks": 2, "words": 64, "counts": 1, "hits": 128}
SPARE = SHORTEST_PART  # bytes of a window, for aligning its two ends
_SUMMARY_BYTES = 8 * words(Summary)


class Resident(NamedTuple):
    """A `Window` whose text is on the device already."""

    address: int
    size: int
    start: int
    stop: int
    origin: int


class Stream:
    """It has one window at a time, and takes each buffer when a window first needs it."""

    def __init__(self, tables: Tables, job: Job, widest: int, threads: int, fetched: int) -> None:
        self._tables, self._job, self._threads = tables, job, threads
        self._widest, self._fetched = widest, min(fetched, widest)
        self._on_device: dict[str, int] = {}
        self._on_host: dict[str, memoryview] = {}
        with job.device.current():
            self._stream = job.stream()
            self._summary = job.allocate(_SUMMARY_BYTES)
            self._reply = job.pinned(_SUMMARY_BYTES)

    def begin(self, window: Window | Resident, kept: bool) -> None:
        """Returns without waiting for the device, and needs a host's window no longer."""
        job, tables = self._job, self._tables
        with job.device.current():
            job.wait(self._stream)  # a search that failed may have left work behind
            address, size = window[:2] if isinstance(window, Resident) else self._upload(window)
            floor, part = address % PIECE, part_size(tables.automaton.longest)
            given = dict(tables.arguments, text=address - floor, floor=floor, ceiling=floor + size)
            given.update(start=floor + window.start, stop=floor + window.stop, part=part)
            given.update(summary=self._summary, kept=kept)
            job.clear(self._summary, _SUMMARY_BYTES, self._stream)
            if tables.automaton.shape.folded:
                given["folded"] = self._buffer("folded")
                for name in "lower", "respell":
                    self._launch(name, floor + size, PIECE, given)
                given["text"] = given["folded"]
            for name in "marks", "words", "counts", "hits":
                given[name] = self._buffer(name) if kept else 0
            span = given["start"] % PIECE + window.stop - window.start
            for name in ("scan", "gather") if kept else ("scan",):
                self._launch(name, span, part, given)
            job.download(self._reply, self._summary, self._stream)
        self._text, self._size, self._origin = given["text"] + floor, size, window.origin

    def summary(self) -> Summary:
        """Waits for the window."""
        with self._job.device.current():
            self._job.wait(self._stream)
        return Summary.from_buffer_copy(self._reply)

    def hits(self) -> Iterator[dict[str, int]]:
        """Batches of them, as the arguments with which the host lists their matches."""
        total, padded = self.summary()
        found = {"tasks": 1, "chunk": 0, "origin": self._origin, "padded": padded, "text": 0}
        if padded and total:  # then only the folded text tells how long a match is
            found |= addresses({"text": self._fetch("text", self._widest, self._text, self._size)})
        for done in range(0, total, self._fetched):
            counts = array("q", [min(total - done, self._fetched)])
            address = self._on_device["hits"] + 8 * done
            hits = self._fetch("hits", 8 * self._fetched, address, 8 * counts[0])
            yield found | addresses({"hits": hits, "counts": counts})

    def _upload(self, window: Window) -> tuple[int, int]:
        size, address = len(window.text), self._buffer("text")
        pinned = self._pinned("text", self._widest)[:size]
        copy = routine(writers.copy_text)
        copy({}, self._threads, text=window.text, pinned=pinned, size=size)
        self._job.upload(address, pinned, self._stream)
        return address, size

    def _fetch(self, name: str, room: int, address: int, size: int) -> memoryview:
        with self._job.device.current():
            self._job.download(data := self._pinned(name, room)[:size], address, self._stream)
            self._job.wait(self._stream)
        return data

    def _launch(self, name: str, size: int, by_thread: int, given: dict[str, int]) -> None:
        blocks = -(-size // (by_thread * THREADS))
        self._job.launch(self._tables.kernels[name], blocks, given, self._stream)

    def _buffer(self, name: str) -> int:
        if name not in self._on_device:
            pieces = (self._widest + SPARE) // PIECE
            self._on_device[name] = self._job.allocate(pieces * BUFFERS[name])
        return self._on_device[name]

    def _pinned(self, name: str, size: int) -> memoryview:
        if name not in self._on_host:
            self._on_host[name] = self._job.pinned(size)
        return self._on_host[name]
