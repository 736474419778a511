"""Ctrl-C during a long call into a library that releases the GIL, and that cannot be stopped."""

from __future__ import annotations

import _thread
import atexit
import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

# A signal that another thread takes does not wake this one.
_NAP_SECONDS = 0.05
_STACK_BYTES = 8 << 20  # as on a main thread, for the library may recurse deeply
_running: set[_thread.LockType] = set()


def attended(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """The main thread only waits for the call. After Ctrl-C it runs on, and its result is lost."""

    @functools.wraps(function)
    def waiting(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        results: list[_R] = []
        errors: list[BaseException] = []
        done, process = _thread.allocate_lock(), os.getpid()

        def run() -> None:
            _running.add(done)
            try:
                results.append(function(*args, **kwargs))
            except BaseException as error:
                errors.append(error)
            finally:
                _running.discard(done)
                done.release()

        done.acquire()
        usual = threading.stack_size(_STACK_BYTES)
        try:
            _thread.start_new_thread(run, ())  # a `Thread` would wait for it to start
        except RuntimeError:  # no thread is to be had
            run()
        finally:
            threading.stack_size(usual)
        while not done.acquire(timeout=_NAP_SECONDS):
            if os.getpid() != process:  # a signal handler forked, and the thread stayed behind
                return waiting(*args, **kwargs)
        done.release()
        if errors:
            raise errors[0]
        return results[0]

    return waiting


@atexit.register
def _finish() -> None:
    """A library must not be torn down under a call. Dying of Ctrl-C tears nothing down."""
    if getattr(sys, "last_type", None) is not KeyboardInterrupt:
        for done in list(_running):
            done.acquire()


os.register_at_fork(after_in_child=_running.clear)
