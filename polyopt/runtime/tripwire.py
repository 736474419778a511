"""Ctrl-C during a long call into a library that holds the GIL, but gives up at a flag.

No Python can run then, so the signal's handler is native code.
"""

from __future__ import annotations

import ctypes
import signal

from polyopt.runtime import backend, host, linker

_HANDLER = """
define void @interrupt(i32 %signal) {{
  store volatile i32 1, ptr inttoptr (i64 {flag} to ptr)
  %next = load volatile ptr, ptr inttoptr (i64 {chained} to ptr)
  call void %next(i32 %signal)
  ret void
}}
"""

_POINTER = ctypes.c_void_p
_get = ctypes.PYFUNCTYPE(_POINTER, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set = ctypes.PYFUNCTYPE(_POINTER, ctypes.c_int, _POINTER)(("PyOS_setsig", ctypes.pythonapi))


class Tripwire:
    """While it is armed, Ctrl-C sets the C `int` at an address, and then goes on to Python."""

    def __init__(self, flag: int) -> None:
        self._chained = _POINTER()
        text = _HANDLER.format(flag=flag, chained=ctypes.addressof(self._chained))
        code = backend.object_code(text, host.machine(None).triple, quick=True)
        self._library = linker.link(code, {}, ["interrupt"])
        self._handler: int = self._library["interrupt"]

    def arm(self) -> None:
        if callable(signal.getsignal(signal.SIGINT)) and _get(signal.SIGINT) != self._handler:
            self._chained.value = _get(signal.SIGINT)
            _set(signal.SIGINT, self._handler)

    def disarm(self) -> None:
        if _get(signal.SIGINT) == self._handler:
            _set(signal.SIGINT, self._chained)
