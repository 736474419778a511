"""The search for a set of patterns, as a job for a batch and as the function `editd`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from polyopt.apps.batch import attempt, results_of
from polyopt.apps.editd import gpu_running, methods, running
from polyopt.apps.editd.gpu_lanes import GpuLanes
from polyopt.apps.editd.lanes import Lanes
from polyopt.apps.editd.letters import COMPLEMENT, SEPARATOR
from polyopt.apps.editd.patterns import Pattern, Tolerance
from polyopt.apps.editd.texts import BLOCK_BYTES, Text
from polyopt.apps.sequences import BASES
from polyopt.base.errors import InputError
from polyopt.base.locks import new_lock
from polyopt.base.options import Options, require_device_target
from polyopt.runtime import host
from polyopt.runtime.gpu.bit_plan import BLOCK_BITS
from polyopt.runtime.gpu.choice import device_for

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_PER_EDIT = 2e-11  # for each position and strand, roughly
_GPU_WIDTH = 8 * BLOCK_BITS  # a guess at what a GPU scans while all the cores scan a vector each


class Hit(NamedTuple):
    """`start` and `end` are on the forward text. `cigar` aligns the pattern as it was given with
    `region`, which on the strand `-` is the reverse complement of the text between them."""

    pattern: int
    text: int
    cost: int
    strand: str
    start: int
    end: int
    region: str
    cigar: str


def editd(
    patterns: str | bytes | Iterable[str | bytes],
    texts: str | bytes | Iterable[str | bytes],
    k: int | None = None,
    *,
    error_rate: float | None = None,
    all_ends: bool = False,
    rc: bool = True,
    method: str = "auto",
    threads: int | None = None,
    cpu: str | None = None,
    client: Client | None = None,
    target: str = "cpu",
) -> list[Hit]:
    """Where each pattern matches each text within `k` edits, or within a share of its length.

    There is one hit for each local minimum of the cost, or with `all_ends` one for each position
    where the pattern can end. Without `rc` only the forward strand is searched. Hits are in order
    of text, pattern and start, and number the patterns and the texts from 0.
    """
    tolerance, valid = Tolerance(k, error_rate), []
    for number, letters in enumerate(_sequences(patterns, "pattern")):
        pattern = attempt(tolerance.pattern, letters.decode(errors="surrogateescape"))
        if isinstance(pattern, InputError):
            raise InputError(f"pattern {number}: {pattern}")
        valid.append(pattern)
    searcher = Searcher(valid, all_ends, rc, method, cpu, target)
    threads = Options().updated({"threads": threads}).threads
    if client is None and isinstance(texts, str | bytes):
        (text,) = _runs([texts])
        return searcher.search(text, threads or host.default_threads())
    hits: list[Hit] = []
    for outcome in results_of(searcher, _runs(texts), threads=threads, client=client):
        if isinstance(outcome, InputError):
            raise outcome
        hits += outcome
    return hits


def _sequences(given: object, noun: str) -> Iterator[bytes]:
    is_one = isinstance(given, str | bytes | bytearray | memoryview)
    for each in given if isinstance(given, Iterable) and not is_one else [given]:
        if isinstance(each, str):
            yield each.encode(errors="surrogatepass")
        elif isinstance(each, bytes | bytearray | memoryview):
            yield bytes(each)
        else:
            raise InputError(f"a {noun} must be str or bytes, not {type(each).__name__}")


def _runs(texts: object) -> Iterator[Text]:
    run: list[bytes] = []
    first = size = 0
    for letters in _sequences(texts, "text"):
        if size >= BLOCK_BYTES:
            yield _numbered(run, first)
            run, first, size = [], first + len(run), 0
        run.append(letters)
        size += len(letters) + 1
    if run:
        yield _numbered(run, first)


def _numbered(run: list[bytes], first: int) -> Text:
    letters = SEPARATOR.join(run)
    if len(run) > 1 and letters.count(SEPARATOR) >= len(run):
        raise _foreign_letter(run, first)
    return Text(letters, [b""] * len(run), "", first)


def _foreign_letter(records: Iterable[bytes | bytearray], first: int) -> InputError:
    complaints = (BASES.complaint(each.decode(errors="surrogateescape")) for each in records)
    return next(InputError(f"text {at}: {why}") for at, why in enumerate(complaints, first) if why)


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
    ) -> None:
        require_device_target(target)
        methods.require_method(method, patterns, target)
        Options().updated({"cpu": cpu})
        self._arguments = patterns, all_ends, rc, method, cpu, target
        self._target = target
        self._patterns, self._all_ends, self._method, self._cpu = patterns, all_ends, method, cpu
        self._strands = 2 if rc else 1
        self._edits = self._strands * sum(pattern.limit + 2 for pattern in patterns)
        self._lock = new_lock()
        self._seen = self._planned = 0
        self._filters: list[methods.Filter] = []
        self._lanes: Lanes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Searcher, self._arguments  # a worker compiles for its own processor

    def cost(self, text: Text) -> float:
        return len(text.letters) * (1e-9 + _SECONDS_PER_EDIT * self._edits)

    def run(self, texts: Sequence[Text], threads: int) -> list[list[Hit] | InputError]:
        return [attempt(self.search, text, threads) for text in texts]

    def search(self, text: Text, threads: int) -> list[Hit]:
        if not self._patterns:
            return []
        letters, count = text.letters, len(text.headers)
        lanes = self._lanes_for(len(letters))
        if isinstance(lanes, GpuLanes):
            anchors, foreign = gpu_running.find(lanes, letters, threads)
        else:
            anchors, foreign = running.find(lanes, letters, threads)
        if foreign >= count:
            raise _foreign_letter(letters.split(SEPARATOR, count - 1), text.first)
        if not len(anchors.costs):
            return []
        if not self._all_ends:
            anchors = anchors.local_minima(self._strands)

        gaps = np.empty(0, np.int64)
        if count > 1:
            gaps = np.flatnonzero(np.frombuffer(letters, np.uint8) == ord(SEPARATOR))
        numbers, positions, costs = anchors
        patterns, is_reverse = np.divmod(numbers, self._strands)
        records = np.searchsorted(gaps, positions)
        origins, limits = np.append(0, gaps + 1)[records], np.append(gaps, len(letters))[records]
        reaches = np.where(is_reverse, limits - positions, positions - origins)
        spans, cigars = running.align(lanes, letters, anchors, reaches, threads)
        starts = np.where(is_reverse, positions, positions - spans) - origins
        order = np.lexsort((is_reverse, spans, starts, patterns, records))
        columns = (patterns, records + text.first, costs, is_reverse, starts, spans, origins)
        rows = zip(order.tolist(), *(column[order].tolist() for column in columns), strict=True)
        hits = []
        for at, pattern, record, cost, strand, start, span, origin in rows:
            stretch = letters[origin + start : origin + start + span]
            region = (stretch[::-1].translate(COMPLEMENT) if strand else stretch).decode()
            end = start + span
            hits.append(Hit(pattern, record, cost, "+-"[strand], start, end, region, cigars[at]))
        return hits

    def _lanes_for(self, positions: int) -> Lanes:
        with self._lock:
            self._seen += positions
            if self._lanes is None or self._seen > 8 * self._planned:
                host.require_runnable(machine := host.machine(self._cpu))
                work, block = self._seen * self._strands, 8 * machine.vector_bytes
                method = self._method
                if self._target != "cpu":  # `auto` might pick no filter, and leave the GPU idle
                    method, block = "data" if method == "auto" else method, _GPU_WIDTH
                filters = methods.choose(self._patterns, method, work, block)
                if self._lanes is None or filters != self._filters:
                    self._lanes = self._new_lanes(filters)
                self._filters, self._planned = filters, self._seen
            return self._lanes

    def _new_lanes(self, filters: Sequence[methods.Filter]) -> Lanes:
        if self._target == "cpu":
            return Lanes(self._patterns, filters, self._strands, self._cpu)
        device_for(self._target)  # if there is none, nothing need be compiled
        return GpuLanes(self._patterns, filters, self._strands, self._cpu, self._target)
