"""Ctrl-C during a long call into a library that holds the GIL, but gives up at a flag.

No Python can run then, so the signal's handler is native code.
"""

from __future__ import annotations

import ctypes
import signal

from polyopt.runtime import host
from polyopt.runtime.jit import backend, linker

_HANDLER = """
define void @interrupt(i32 %signal, ptr %info, ptr %context) {{
  store volatile i32 1, ptr inttoptr (i64 {flag} to ptr)
  %next = load volatile ptr, ptr inttoptr (i64 {chained} to ptr)
  call void %next(i32 %signal, ptr %info, ptr %context)
  ret void
}}
"""

# Room for any system's `struct sigaction`, which starts with the handler.
_Action = ctypes.c_size_t * 32
_sigaction = ctypes.CDLL(None).sigaction


class Tripwire:
    """While it is armed, Ctrl-C sets the C `int` at an address, and then goes on to Python."""

    def __init__(self, flag: int) -> None:
        self._chained = _Action()
        text = _HANDLER.format(flag=flag, chained=ctypes.addressof(self._chained))
        code = backend.object_code(text, host.machine(None).triple, quick=True)
        self._library = linker.link(code, {}, ["interrupt"])
        self._handler: int = self._library["interrupt"]

    def arm(self) -> None:
        """Not while the signal is ignored, as it is when any thread is in `os.system`."""
        action = _current()
        if action[0] not in (signal.SIG_DFL, signal.SIG_IGN, self._handler):
            ctypes.memmove(self._chained, action, ctypes.sizeof(action))
            action[0] = self._handler
            _sigaction(signal.SIGINT, action, None)

    def disarm(self) -> None:
        if _current()[0] == self._handler:
            _sigaction(signal.SIGINT, self._chained, None)


def _current() -> ctypes.Array[ctypes.c_size_t]:
    _sigaction(signal.SIGINT, None, action := _Action())
    return action
