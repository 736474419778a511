"""The function `editd`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from polyopt.apps.batch.jobs import attempt, run_batch
from polyopt.apps.editd.crowds import hits_of
from polyopt.apps.editd.hits import Hit
from polyopt.apps.editd.patterns import Tolerance
from polyopt.apps.editd.searcher import Searcher
from polyopt.apps.editd.texts import numbered
from polyopt.base.errors import InputError
from polyopt.base.options import Options
from polyopt.runtime import host

if TYPE_CHECKING:
    from distributed import Client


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
    own_threads, runs = threads or host.default_threads(), numbered(_sequences(texts, "text"))
    if client is None and isinstance(texts, str | bytes):
        (text,) = runs
        return list(hits_of(searcher, text, searcher.search(text, own_threads), own_threads))
    here = searcher if client is None else searcher.for_client()
    hits: list[Hit] = []
    with contextlib.closing(run_batch(searcher, runs, threads=threads, client=client)) as chunks:
        for outcome in itertools.chain.from_iterable(chunks):
            if isinstance(outcome, InputError):
                raise outcome
            text, found = outcome
            if isinstance(found, InputError):
                raise found
            hits += hits_of(here, text, found, own_threads)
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
