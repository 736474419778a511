"""Finds the compiled code for one signature and set of options: in memory, on disk, or afresh."""

from __future__ import annotations

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyopt.api.calls.target import Bound
from polyopt.api.targets import target_of
from polyopt.base.options import Options
from polyopt.base.scalars import Signature
from polyopt.base.turns import COMPILER
from polyopt.frontend.source import Source
from polyopt.nest.ir import Nest
from polyopt.passes.compiled import Compiled
from polyopt.runtime import host
from polyopt.runtime.products import remembered


class PolyoptWarning(UserWarning):
    """The compiler did something other than what was asked for. The result is still right."""


@dataclass(frozen=True)
class Variant:
    compiled: Compiled[Any]
    run: Bound
    written: tuple[int, ...]  # positions among the arguments


class Program:
    """One state of a function's source and outside names, with all that was compiled from it."""

    def __init__(self, source: Source, twin: Program | None = None) -> None:
        """A twin has the same fingerprint, and so the same code, though perhaps other tables."""
        self.source = source
        self._variants: dict[tuple[Signature, Options, bool], Variant]
        self._variants = twin._variants if twin else {}

    def variant(self, signature: Signature, options: Options, careful: bool = False) -> Variant:
        """A careful variant allows any overlap between arrays, and assumes nothing of them."""
        key = (signature, options, careful)
        if key not in self._variants:
            with COMPILER:
                if key not in self._variants:
                    self._variants[key] = self._build(signature, options, careful)
        return self._variants[key]

    def nest(self, signature: Signature) -> Nest:
        return self.source.translate(signature)

    def _build(self, signature: Signature, options: Options, careful: bool) -> Variant:
        if careful and options.target == "parabix":
            return self.variant(signature, replace(options, target="cpu"), careful)
        if options.threads is not None:
            return self.variant(signature, replace(options, threads=None), careful)
        host.require_runnable(processor := host.machine(options.cpu))
        target, compiler = target_of(options), (np.__version__, processor)
        key = repr((compiler, self.source.fingerprint, signature, options, careful))
        compiled = remembered(key, lambda: target.compile(self.nest(signature), careful))
        for notice in (*self.source.remarks(signature), *compiled.notices):
            warn(notice)
        nest = compiled.nest
        written = (at for at, each in enumerate(nest.arguments) if each.name in compiled.written)
        return Variant(compiled, target.bind(compiled, key, warn), tuple(written))


def warn(notice: str) -> None:
    warnings.warn(notice, PolyoptWarning, stacklevel=_caller_level())


def _caller_level() -> int:
    """The `stacklevel` of the nearest frame outside polyopt, for a warning from our caller."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("polyopt."):
        level, frame = level + 1, frame.f_back
    return level
