"""Refuses to read a file that the command also writes.

Only the reading shows what the inputs are: a C file includes headers, and a Python file imports
its neighbours and loads tables. So this listens for every file that the process opens.
"""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from polyopt.base.errors import InputError

_outputs: list[os.stat_result] = []


def regular(file: str | int) -> os.stat_result | None:
    """The status of an ordinary file. A terminal or a pipe may well be read and written at once."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


@contextlib.contextmanager
def never_reading(output: os.stat_result | None) -> Iterator[None]:
    if output is None:
        yield
        return
    _listen()
    _outputs.append(output)
    try:
        yield
    finally:
        _outputs.pop()


def refuse_imported() -> None:
    """A module that came from its `.pyc` was read without its file being opened."""
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and (file := vars(module).get("__file__")):
            _refuse_output(file)


@functools.cache
def _listen() -> None:
    def hear(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and _outputs and not details[2] & os.O_WRONLY:
            _refuse_output(details[0])

    sys.addaudithook(hear)


def _refuse_output(file: str | int) -> None:
    if (status := regular(file)) and any(os.path.samestat(status, each) for each in _outputs):
        raise InputError(f"{'stdin' if file == 0 else file}: the input is also the output")
