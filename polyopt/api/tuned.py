"""Remembers the tile sizes that tuning chose, in the cache and for this process."""

from __future__ import annotations

import json
from dataclasses import replace

from polyopt.api.variants import Program
from polyopt.base.errors import ScheduleError
from polyopt.base.options import Options
from polyopt.base.scalars import Signature
from polyopt.runtime import cache, host
from polyopt.runtime.identity import identity

Tile = tuple[int, ...]

# What the cache could not take still holds until the process ends.
_unsaved: dict[str, Tile | None] = {}


def recall(program: Program, signature: Signature, options: Options) -> Tile | None:
    key = _key(program, signature, options)
    if key in _unsaved:
        return _unsaved[key]
    try:
        return options.updated({"tile": json.loads(cache.load(key) or "null")}).tile
    except (ValueError, ScheduleError):
        return None


def remember(program: Program, signature: Signature, options: Options, tile: Tile | None) -> bool:
    """None restores the model's choice. Says whether other processes will see it."""
    key, data = _key(program, signature, options), json.dumps(tile).encode()
    cache.store(key, data)
    _unsaved.pop(key, None)
    if cache.load(key) != data:
        _unsaved[key] = tile
    return key not in _unsaved


def _key(program: Program, signature: Signature, options: Options) -> str:
    # Tiles set the order of float sums, which must not depend on the thread count.
    options = replace(options, threads=None, by_size=True)
    machines = host.machine(options.cpu), host.machine(None)
    return repr(("tile", identity(), program.source.fingerprint, signature, options, machines))
