"""The options of a kernel, and what counts as a valid value of each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Protocol, runtime_checkable

from polyopt.base.errors import DeviceError, ScheduleError

GPU_TARGETS = ("cuda", "cuda-sim")
DEVICE_TARGETS = ("cpu", *GPU_TARGETS)
TARGETS = (*DEVICE_TARGETS, "parabix")
LARGEST_TILE = 4096
LAYOUTS = ("source", "channels", "blocked")
EMIT_FORMATS = ("llvm", "asm", "c", "ptx", "pablo", "verilog")
STANDALONE_FORMATS = ("c", "verilog")  # which others call, with any values
MOST_THREADS = 256
TUNING_SECONDS = 60


@runtime_checkable
class _Partition(Protocol):
    """`polyopt.Partition`, which lies in a higher layer."""

    rank: int

    def __iter__(self) -> Iterator[object]: ...


@dataclass(frozen=True)
class Options:
    target: str = "cpu"
    layout: str = "auto"
    threads: int | None = None
    reassociate: bool = True
    time: tuple[str, ...] | None = None
    space: tuple[str, ...] | None = None
    tile: tuple[int, ...] | None = None
    cpu: str | None = None
    by_size: bool = True

    @property
    def imposes_partition(self) -> bool:
        return self.time is not None or self.space is not None

    def updated(self, changes: Mapping[str, object]) -> Options:
        """These options with a user's changes, which are validated and made hashable."""
        valid: dict[str, Any] = {name: _validate(name, value) for name, value in changes.items()}
        return replace(self, **valid)


def require_device_target(target: object) -> None:
    """For an application, whose `target` says only where it runs."""
    _require_target(target, DEVICE_TARGETS)


def _require_target(target: object, known: Sequence[str]) -> None:
    if target not in known:
        raise DeviceError(f"there is no target {target!r}; choose {_either(known)}")


def _validate(name: str, value: object) -> object:
    def refuse(expected: str) -> ScheduleError:
        return ScheduleError(f"{name} must be {expected}, not {value!r}")

    match name, value:
        case "threads" | "time" | "space" | "tile" | "cpu", None:
            return None
        case "target", _:
            _require_target(value, TARGETS)
        case "layout", _:
            if value not in ("auto", *LAYOUTS):
                raise refuse(_either(("auto", *LAYOUTS)))
        case "threads", _:
            if not 1 <= _count(value) <= MOST_THREADS:
                raise refuse(f"an integer from 1 to {MOST_THREADS}")
            return _count(value)
        case "reassociate" | "by_size", _:
            if not isinstance(value, bool):
                raise refuse("True or False")
        case "time" | "space", _Partition():
            return tuple(map(str, value))
        case "time" | "space", _:
            if not all(isinstance(item, str) and item.strip() for item in _items(value)):
                raise refuse('a list of affine expressions, such as ["l + i"]')
            return _items(value)
        case "tile", _:
            sizes = tuple(map(_count, _items(value)))
            if min(sizes, default=0) < 1:
                raise refuse("a list of positive integers")
            if max(sizes) > LARGEST_TILE:
                raise refuse(f"a list of sizes up to {LARGEST_TILE}")
            return sizes
        case "cpu", _:
            if not isinstance(value, str) or not value:
                raise refuse("an LLVM processor name, such as 'haswell'")
        case _:
            known = ", ".join(field.name for field in fields(Options))
            raise ScheduleError(f"there is no option {name!r}; the options are {known}")
    return value


def _items(value: object) -> tuple[object, ...]:
    """The items of a list. A lone value stands for a list of one."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _count(value: object) -> int:
    """The value if it is an integer of any type, and otherwise 0, which no count may be."""
    return int(value) if isinstance(value, Integral) and not isinstance(value, bool) else 0


def _either(names: Sequence[str]) -> str:
    *others, last = map(repr, names)
    return f"{', '.join(others)} or {last}" if others else last
