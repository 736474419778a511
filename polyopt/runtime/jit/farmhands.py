"""Processes that compile LLVM modules, as only one thread of a process can use LLVM at a time.

`multiprocessing` would either fork a process that has threads or run the user's main module again.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future

from polyopt.base.pools import Pool
from polyopt.runtime.jit import backend

MOST_PROCESSES = 16


class Farmhands:
    def __init__(self, count: int) -> None:
        self._threads = Pool(min(count, MOST_PROCESSES), "polyopt-farm")
        self._own = threading.local()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._dismissed = False

    def submit(self, text: str, triple: str) -> Future[bytes]:
        return self._threads.submit(self._compile, text, triple)

    def dismiss(self) -> None:
        self._dismissed = True
        for process in self._processes:
            process.kill()
        self._threads.close()
        for process in self._processes:
            with contextlib.suppress(OSError), process:
                process.kill()

    def _compile(self, text: str, triple: str) -> bytes:
        try:
            process = self._process()
            assert process.stdin and process.stdout
            pickle.dump((text, triple), process.stdin)
            process.stdin.flush()
            code: bytes = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self._dismissed:
                raise
            # Either no process can be had, or the module is at fault and this will say how.
            return backend.object_code(text, triple, quick=True)
        return code

    def _process(self) -> subprocess.Popen[bytes]:
        if not hasattr(self._own, "process"):
            self._own.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
            self._processes.append(self._own.process)
        process: subprocess.Popen[bytes] = self._own.process
        return process


def _serve() -> None:
    with contextlib.suppress(EOFError):
        while True:
            text, triple = pickle.load(sys.stdin.buffer)
            pickle.dump(backend.object_code(text, triple, quick=True), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
