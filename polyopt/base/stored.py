"""Finds the classes that stored pickles name, in the modules that hold them now."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "polyopt.api.agreement": "polyopt.api.tools.agreement",
    "polyopt.apps.folding": "polyopt.apps.fold.folding",
    "polyopt.apps.grammar.parser": "polyopt.apps.parse.parser",
    "polyopt.apps.schedule": "polyopt.apps.batch.schedule",
    "polyopt.apps.words.matcher": "polyopt.apps.match.matcher",
    "polyopt.profiling.speculation": "polyopt.base.speculation",
    "polyopt.report.hardware.model": "polyopt.report.model.hardware",
    "polyopt.report.streams": "polyopt.report.parabix",
    "polyopt.streams.assembly": "polyopt.dataflow.assembly",
    "polyopt.streams.bits.algebra": "polyopt.dataflow.bits.ir",
    "polyopt.streams.bits.ir": "polyopt.dataflow.bits.ir",
    "polyopt.streams.graph": "polyopt.dataflow.graph",
    "polyopt.streams.regex.query": "polyopt.frontend.regex.query",
    "polyopt.streams.tracing": "polyopt.dataflow.tracing",
}


class Migration:
    """A finder and loader for `sys.meta_path`. The packages above a stored name are empty."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not any(f"{stored}.".startswith(f"{name}.") for stored in _MOVED):
            return None
        return ModuleSpec(name, self, is_package=name not in _MOVED)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := _MOVED.get(module.__name__):
            sys.modules[module.__name__] = importlib.import_module(home)
