"""Reads the C file of a specification."""

from __future__ import annotations

from polyopt.frontend.c.request import Request
from polyopt.frontend.c.source import CSource
from polyopt.runtime.products import remembered


def read_c(request: Request) -> CSource:
    """The translation, from the cache if every file that it looked for is as it was."""

    def build() -> CSource:
        from polyopt.frontend.c.load import load  # brings in the preprocessor, the parser and isl

        return load(request)

    return remembered(request, build, lambda source: source.inputs.are_unchanged())
