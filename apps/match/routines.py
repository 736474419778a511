"""The native routines of this package by name, and what they agree on."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Hashable
from typing import Any, NamedTuple

from polyopt.apps.native.routines import Routine, compiled
from polyopt.runtime import host

BLOCK = 64  # positions in a word of marks
FILLER = ord("A")  # folded text has no capitals, so one can stand for no byte at all
NO_WORD = -1
SLACK = 32  # short copies move this many bytes, so their buffers have that much to spare


class Shape(NamedTuple):
    """All that the code of a scan depends on. The words are data."""

    state_bytes: int
    backwards: bool
    folded: bool
    lanes: int
    stride: int  # the bytes of a lane in a usual tile
    depth: int  # how many of a word's last bytes the sieve tests; with none there is no sieve
    pairs: bool  # whether it tests pairs of them, and not only ranges


@functools.cache
def routine(name: str, *choices: Hashable) -> Routine:
    write = functools.partial(written, name, *choices)
    return Routine(*compiled(("words", name, choices), host.machine(None), write))


def written(name: str, *choices: Hashable) -> Any:
    """What the function `name`, with its module in this package, writes for `choices`."""
    module, _, writer = name.partition(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), writer)(*choices)
