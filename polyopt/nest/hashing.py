"""Hashing a frozen tree only once, though it is a key again and again."""

from __future__ import annotations

from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


def hashed_once(cls: _Class) -> _Class:
    """Makes each instance of a frozen dataclass remember its hash."""
    compute: Any = cls.__hash__

    def remembered(self: Any) -> int:
        value: int | None = self._hash
        if value is None:
            value = self.__dict__["_hash"] = compute(self)
        return value

    def state(self: Any) -> dict[str, object]:
        """Strings hash differently in the process that unpickles it."""
        return {name: value for name, value in vars(self).items() if name != "_hash"}

    for name, value in (("_hash", None), ("__hash__", remembered), ("__getstate__", state)):
        setattr(cls, name, value)
    return cls
