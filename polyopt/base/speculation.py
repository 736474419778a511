"""The machine on which a loop's iterations are imagined to run speculatively."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

from polyopt.base.errors import InputError

_MOST = 10**12


@dataclass(frozen=True)
class Speculation:
    """Costs are in operations. A task takes iterations until it has `task` operations."""

    cores: int = 4
    spawn: int = 20
    commit: int = 20
    squash: int = 20
    task: int = 200

    @classmethod
    def of(cls, settings: Mapping[str, object]) -> Speculation:
        numbers = {}
        for name, value in settings.items():
            least = 1 if name in ("cores", "task") else 0
            if not (isinstance(value, Integral) and least <= int(value) <= _MOST):
                raise InputError(f"{name} must be an integer from {least} to 10**12, not {value!r}")
            numbers[name] = int(value)
        return cls(**numbers)

    def overhead(self, spawns: int, commits: int, squashes: int) -> int:
        return self.spawn * spawns + self.commit * commits + self.squash * squashes
