"""Reads records on another thread, so that their consumer can act while a pipe is silent."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Generator, Iterable
from enum import Enum
from typing import TypeVar

T = TypeVar("T")

_PATIENCE_SECONDS = 0.05
_READ_AHEAD = 64


class Pause(Enum):
    PAUSE = "the input is slow, so what has come should not wait for more"
    END = "no more will come"


def with_pauses(records: Iterable[T]) -> Generator[T | Pause, None, None]:
    """The records, with a pause for each while that is spent waiting for them."""
    arrivals: queue.Queue[T | Pause] = queue.Queue(_READ_AHEAD)
    abandoned = threading.Event()
    failures: list[BaseException] = []

    def read() -> None:
        try:
            for record in records:
                arrivals.put(record)
                if abandoned.is_set():
                    return
        except BaseException as error:
            failures.append(error)
        arrivals.put(Pause.END)

    # A daemon, because nothing can call a thread back from reading a silent pipe.
    threading.Thread(target=read, name="polyopt-reader", daemon=True).start()
    try:
        waited = 0.0
        while True:
            if waited >= _PATIENCE_SECONDS:
                waited = 0.0
                yield Pause.PAUSE
            began = time.monotonic()
            try:
                arrival = arrivals.get(timeout=_PATIENCE_SECONDS - waited)
            except queue.Empty:
                continue
            finally:
                waited += time.monotonic() - began
            if arrival is Pause.END:
                break
            yield arrival
    finally:
        abandoned.set()
        while not arrivals.empty():
            arrivals.get()
    if failures:
        raise failures[0]
