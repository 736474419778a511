"""Where a command's notices, progress bars and output files go."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import BinaryIO

from polyopt.base import files


def notify(message: str) -> None:
    print(f"polyopt: {message}", file=sys.stderr)


@contextlib.contextmanager
def kernel_progress(label: str) -> Iterator[None]:
    """Show how many of its cells the kernel that the main thread calls has finished."""
    from tqdm import tqdm

    from polyopt.runtime import jit

    finished = threading.Event()

    def watch() -> None:
        # Cells differ in cost, so an estimate of the time left would mislead.
        with tqdm(desc=label, total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False) as bar:
            while not finished.wait(0.2):
                done, total = jit.progress()
                bar.n = done / total if total else bar.n
                bar.refresh()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def replacing(name: str) -> contextlib.AbstractContextManager[BinaryIO]:
    """Stdout for "-", or else a file that takes the name only once all of it is written."""
    return contextlib.nullcontext(sys.stdout.buffer) if name == "-" else files.replacing(name)
