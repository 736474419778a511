"""A compiler from textbook Python loop nests to threaded SIMD code.

Decorate a plain function with `polyopt.kernel` and call it as before.
"""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING

from polyopt.base.errors import (
    DeviceError,
    InputError,
    PatternError,
    PolyoptError,
    ScheduleError,
    SpecError,
    TranscodingError,
)
from polyopt.base.stored import Migration
from polyopt.base.version import VERSION

if TYPE_CHECKING:
    from polyopt.api.kernel import Kernel, kernel, load
    from polyopt.api.tools.agreement import MismatchError
    from polyopt.api.variants import PolyoptWarning
    from polyopt.apps.distance.distances import distance, distance_many
    from polyopt.apps.editd.search import editd
    from polyopt.apps.fold.folding import fold, fold_many
    from polyopt.apps.grep.pattern import Pattern, grep
    from polyopt.apps.match.matcher import Matcher, match
    from polyopt.apps.parse.parser import parse, parse_many
    from polyopt.apps.transcode.functions import base64, u8u16
    from polyopt.partitions.lattice import Partition
    from polyopt.report.report import Report

sys.meta_path.append(Migration())

__version__ = VERSION
__all__ = [
    "DeviceError",
    "InputError",
    "Kernel",
    "Matcher",
    "MismatchError",
    "Partition",
    "Pattern",
    "PatternError",
    "PolyoptError",
    "PolyoptWarning",
    "Report",
    "ScheduleError",
    "SpecError",
    "TranscodingError",
    "base64",
    "distance",
    "distance_many",
    "editd",
    "fold",
    "fold_many",
    "grep",
    "kernel",
    "load",
    "match",
    "parse",
    "parse_many",
    "u8u16",
]

# These are imported on first use, so that a command that needs no NumPy starts without it.
_HOMES = {
    "Kernel": "polyopt.api.kernel",
    "Matcher": "polyopt.apps.match.matcher",
    "MismatchError": "polyopt.api.tools.agreement",
    "Partition": "polyopt.partitions.lattice",
    "Pattern": "polyopt.apps.grep.pattern",
    "PolyoptWarning": "polyopt.api.variants",
    "Report": "polyopt.report.report",
    "base64": "polyopt.apps.transcode.functions",
    "distance": "polyopt.apps.distance.distances",
    "distance_many": "polyopt.apps.distance.distances",
    "editd": "polyopt.apps.editd.search",
    "fold": "polyopt.apps.fold.folding",
    "fold_many": "polyopt.apps.fold.folding",
    "grep": "polyopt.apps.grep.pattern",
    "kernel": "polyopt.api.kernel",
    "load": "polyopt.api.kernel",
    "match": "polyopt.apps.match.matcher",
    "parse": "polyopt.apps.parse.parser",
    "parse_many": "polyopt.apps.parse.parser",
    "u8u16": "polyopt.apps.transcode.functions",
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from polyopt.base.turns import COMPILER

        with COMPILER:  # a child that was forked meanwhile could never finish the import
            value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
