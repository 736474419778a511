"""Ctrl-C in the middle of a call to isl, which may be a long one, and holds the GIL."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import sys
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from polyopt.base.errors import ScheduleError
from polyopt.base.turns import COMPILER
from polyopt.nest.points import CONTEXT
from polyopt.runtime.jit.tripwire import Tripwire

_P = ParamSpec("_P")
_R = TypeVar("_R")

_CONTEXT_BYTES = 1024  # isl's context is smaller than this
_MARK = 0x5EED_F00D


def interruptible(stage: Callable[_P, _R]) -> Callable[_P, _R]:
    """Ctrl-C aborts isl, so that Python's handler can run. Such stages must not be nested.

    To the stage it seems that its budget ran out. If the handler raises nothing, the stage starts
    again, so that no plan depends on a signal.
    """

    @functools.wraps(stage)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with COMPILER:
            if (wire := _tripwire()) is None:
                return stage(*args, **kwargs)
            while True:
                try:
                    wire.arm()
                    result = stage(*args, **kwargs)
                    wire.disarm()
                    if not CONTEXT.aborted():
                        return result
                except BaseException as error:
                    wire.disarm()
                    if not CONTEXT.aborted():
                        raise
                    if not isinstance(error, ScheduleError):
                        # If it struck as a budget was closing, that stays open until it is freed.
                        traceback.clear_frames(error.__traceback__)
                        raise
                finally:
                    CONTEXT.resume()

    return run


@functools.cache
def _tripwire() -> Tripwire | None:
    """islpy can set the flag that aborts isl, but does not say where it is, so it is looked for.

    The object points to isl's context, which is known by the limit on steps that it holds. The
    flag is the one word before that which aborting changes.
    """
    limit = CONTEXT.get_max_operations()
    try:
        CONTEXT.set_max_operations(_MARK)
        for context in _words("P", id(CONTEXT), sys.getsizeof(CONTEXT)):
            if _MARK in (longs := _words("L", context, _CONTEXT_BYTES)):
                size = longs.index(_MARK) * struct.calcsize("L")
                before = _words("i", context, size)
                CONTEXT.abort()
                pairs = zip(before, _words("i", context, size), strict=True)
                changed = [at for at, pair in enumerate(pairs) if pair == (0, 1)]
                CONTEXT.resume()
                if len(changed) == 1:
                    return Tripwire(context + changed[0] * struct.calcsize("i"))
    finally:
        CONTEXT.resume()
        CONTEXT.set_max_operations(limit)
    return None


def _words(code: str, address: int, size: int) -> list[int]:
    """What is at an address, if it is one. The system reads it, so nothing can fault."""
    reader, writer = os.pipe()
    try:
        data = os.read(reader, os.write(writer, (ctypes.c_char * size).from_address(address)))
    except OSError:
        return []
    finally:
        os.close(reader)
        os.close(writer)
    return [word for (word,) in struct.iter_unpack(code, data)]
