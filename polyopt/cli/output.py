"""Where a command's notices, progress bars and output files go."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import BinaryIO

from polyopt.base import files
from polyopt.base.errors import InputError
from polyopt.cli.overwriting import never_reading, refuse_imported, regular


def notify(message: str) -> None:
    print(f"polyopt: {message}", file=sys.stderr)


@contextlib.contextmanager
def kernel_progress(label: str) -> Iterator[None]:
    """Show how many of its cells the kernel that the main thread calls has finished."""
    from tqdm import tqdm

    from polyopt.runtime.jit import loading

    finished = threading.Event()

    def watch() -> None:
        # Cells differ in cost, so an estimate of the time left would mislead.
        with tqdm(desc=label, total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False) as bar:
            while not finished.wait(0.2):
                done, total = loading.progress()
                bar.n = done / total if total else bar.n
                bar.refresh()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


@contextlib.contextmanager
def replacing(name: str | None, also_prints: bool = False) -> Iterator[BinaryIO | None]:
    """Stdout for "-", or else a file that takes the name only once all of it is written.

    Read the inputs within this, so that it is refused if it is one of them.
    """
    if name is None:
        yield None
        return
    old = regular(os.path.realpath(name))
    stdout, stderr = (old and (s := regular(fd)) and os.path.samestat(old, s) for fd in (1, 2))
    if name == "-" or stdout:
        if also_prints:
            raise InputError(f"two outputs would both go to stdout; give {name} another name")
        yield sys.stdout.buffer
        return
    if stderr:
        raise InputError(f"two outputs would both go to stderr; give {name} another name")
    with files.replacing(name) as file, never_reading(old):
        yield file
        if old:
            refuse_imported()
