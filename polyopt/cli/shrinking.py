"""Ends a command with a message when a mapped file is cut short under it, as a rotated log is."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator

_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)


@contextlib.contextmanager
def exit_if_shrunk(complain: Callable[[bytes], None], status: int) -> Iterator[None]:
    """Reading a page that is gone raises SIGBUS.

    A handler from `signal.signal` would never run: it waits for the reading to finish. This one
    runs at once, on the thread that was reading, and does not return.
    """
    first = threading.Lock()

    def end(_: int) -> None:
        first.acquire()
        complain(b"a file shrank, or its disk failed, while it was being read")
        os._exit(status)

    install = ctypes.CDLL(None).signal
    install.argtypes, install.restype = (ctypes.c_int, ctypes.c_void_p), ctypes.c_void_p
    handler = _Handler(end)
    before = install(signal.SIGBUS, handler)
    try:
        yield
    finally:
        install(signal.SIGBUS, before)
