"""Finds the compiled code for one signature and set of options: in memory, on disk, or afresh."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, signature_of, size_values
from polyopt.api.calls.target import Bound
from polyopt.api.targets import target_of
from polyopt.base.options import Options
from polyopt.base.scalars import Signature
from polyopt.base.sizes import ANY_SIZES, Sizes
from polyopt.base.turns import COMPILER
from polyopt.frontend.source import Source
from polyopt.nest.analysis.outlines import Outline
from polyopt.nest.ir import Nest
from polyopt.passes.compiled import Compiled
from polyopt.runtime import host
from polyopt.runtime.products import remembered

_MOST_DERIVED = 64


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
        self._variants: dict[tuple[Signature, Options, bool, Sizes], Variant]
        self._variants = twin._variants if twin else {}
        self._outlines: dict[Signature, Outline] = twin._outlines if twin else {}
        self._nests: dict[Signature, Nest] = {}
        self._derived: dict[str, Program] = twin._derived if twin else {}

    def derived(self, source: Source) -> Program:
        """The program of the same function for arguments of other forms."""
        return renewed(self._derived, source, _MOST_DERIVED)

    def variant(
        self,
        signature: Signature,
        options: Options,
        careful: bool = False,
        sizes: Sizes = ANY_SIZES,
    ) -> Variant:
        """A careful variant allows any overlap between arrays, and assumes nothing of them."""
        key = (signature, options, careful, ANY_SIZES if careful else sizes)
        if key not in self._variants:
            with COMPILER:
                if key not in self._variants:
                    self._variants[key] = self._build(*key)
        return self._variants[key]

    def nest(self, signature: Signature) -> Nest:
        if signature not in self._nests:
            self._nests[signature] = self.source.translate(signature)
        return self._nests[signature]

    def sizes(
        self, arguments: Sequence[Argument], options: Options, known: Mapping[str, int] | None
    ) -> Sizes:
        """Those to plan a call for. They depend on no more of a size than `rounded` keeps."""
        if options.target != "cpu" or not options.by_size:
            return ANY_SIZES
        if (signature := signature_of(arguments)) not in self._outlines:
            key = ("outline", np.__version__, self.source.fingerprint, signature)
            self._outlines[signature] = remembered(key, lambda: Outline.of(self.nest(signature)))
        outline = self._outlines[signature]
        values = size_values(outline.arguments, arguments)
        if known is not None:
            values = {name: known[name] for name in values if name in known}
        views = zip(outline.arguments, (each.view for each in arguments), strict=True)
        dense = [each.name for each, view in views if view is not None and view.flags.c_contiguous]
        sizes = outline.classify(values, dense)
        is_free = options.layout == "auto" and not options.imposes_partition and not options.tile
        return ANY_SIZES if sizes.small and not is_free else sizes

    def _build(
        self, signature: Signature, options: Options, careful: bool, sizes: Sizes
    ) -> Variant:
        if careful and options.target == "parabix":
            return self.variant(signature, replace(options, target="cpu"), careful)
        if options.threads is not None:
            return self.variant(signature, replace(options, threads=None), careful, sizes)
        host.require_runnable(processor := host.machine(options.cpu))
        target, compiler = target_of(options), (np.__version__, processor)
        planned = (sizes.typical, sorted(sizes.fixed), sizes.small)
        key = repr((compiler, self.source.fingerprint, signature, options, careful, planned))
        compiled = remembered(
            key, lambda: target.compile(replace(self.nest(signature), sizes=sizes), careful)
        )
        for notice in (*self.source.remarks(signature), *compiled.notices):
            warn(notice)
        nest = compiled.nest
        written = (at for at, each in enumerate(nest.arguments) if each.name in compiled.written)
        return Variant(compiled, target.bind(compiled, key, warn), tuple(written))


def renewed(programs: dict[str, Program], source: Source, most: int) -> Program:
    """A program with the code of any among these that has its fingerprint. It joins them."""
    with COMPILER:
        program = Program(source, programs.pop(source.fingerprint, None))
        programs[source.fingerprint] = program
        if len(programs) > most:
            del programs[next(iter(programs))]
    return program


def warn(notice: str) -> None:
    warnings.warn(notice, PolyoptWarning, stacklevel=_caller_level())


def _caller_level() -> int:
    """The `stacklevel` of the nearest frame outside polyopt, for a warning from our caller."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("polyopt."):
        level, frame = level + 1, frame.f_back
    return level
