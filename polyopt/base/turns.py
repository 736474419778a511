"""Threads take turns at the compiler and at LLVM, and a fork takes its turn at both.

A child could not finish what another thread had begun there: a module half imported, a change to
isl's context, or a call that holds one of LLVM's own mutexes.
"""

from __future__ import annotations

import contextlib
import logging  # noqa: F401
import os

from polyopt.base.locks import new_lock

# A compile needs locks that `logging` and thread pools also hold over a fork. Handlers run last
# registered first, so with both imported here, a fork waits for the compile before it takes theirs.
with contextlib.suppress(RuntimeError):  # once the main thread has ended, there can be no pools
    import concurrent.futures.thread  # noqa: F401

COMPILER = new_lock()  # held around every use of it, as threads may share neither isl nor LLVM
LLVM = new_lock()  # whoever holds it must not go on to wait for the compiler

for _lock in LLVM, COMPILER:
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
