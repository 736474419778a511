"""From a C file to a kernel's source: preprocess, pick the function, and translate it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from polyopt.base.errors import SpecError
from polyopt.frontend import limits
from polyopt.frontend.c import subjects
from polyopt.frontend.c.outline import Outline
from polyopt.frontend.c.preprocess import preprocess
from polyopt.frontend.c.request import Inputs, Request
from polyopt.frontend.c.source import CSource
from polyopt.frontend.c.translate import Translation, translate


def load(request: Request) -> CSource:
    inputs = Inputs()
    outline = Outline(preprocess(request, inputs))
    name = subjects.choose(outline, request.path, request.function)
    with within_the_stack(outline, name):
        done, notices = _translation(outline, name)
    request = replace(request, function=name)
    fingerprint = hashlib.sha256(ascii((request, inputs.digests)).encode()).hexdigest()
    return CSource(
        request, inputs, fingerprint, done.interface, done.nest, done.flat, done.tables, notices
    )


@contextmanager
def within_the_stack(outline: Outline, name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        span = outline.span(outline.functions[name].tokens.start)
        raise SpecError(f"`{name}` is nested too deeply", span, limits.SPLIT_EXPRESSION) from None


def _translation(outline: Outline, name: str) -> tuple[Translation, tuple[str, ...]]:
    """The whole function if that can be taken, and otherwise its region."""
    regions = outline.regions(outline.functions[name])
    notices: tuple[str, ...] = ()
    if name != "main" or len(regions) != 1:
        try:
            return translate(subjects.whole(outline, name)), ()
        except SpecError as error:
            if len(regions) != 1:
                raise
            line = f"line {error.span.line}: " if error.span else ""
            notices = (f"only the region of `{name}` is run, not the rest ({line}{error.message})",)
    return translate(subjects.part(outline, name, regions[0])), notices
