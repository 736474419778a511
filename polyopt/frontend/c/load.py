"""From a C file to a kernel's source: preprocess, pick the function, and translate it."""

from __future__ import annotations

import hashlib

from polyopt.base.errors import SpecError
from polyopt.frontend.c import subjects
from polyopt.frontend.c.outline import Outline
from polyopt.frontend.c.preprocess import preprocess
from polyopt.frontend.c.request import Inputs, Request
from polyopt.frontend.c.source import CSource
from polyopt.frontend.c.syntax import Storage
from polyopt.frontend.c.translate import Translation, translate


def load(request: Request) -> CSource:
    inputs = Inputs()
    outline = Outline(preprocess(request, inputs).tokens, request.is_cpp)
    choice = subjects.choose(outline, request.path, request.function)
    name, *others = choice.functions
    with subjects.within_the_stack(outline, name):
        done, notices = _translation(outline, name, choice.region)
        passed = subjects.passed(outline, name)
    if others:
        notices += (
            f"`{name}` is the kernel; to run another function with a region, name it, "
            f"as in {request.path}:{others[0]} (emitted C replaces them all)",
        )
    samples = {
        keyword: symbol.type.scalar.number(value)
        for keyword, symbol in done.arguments.items()
        if symbol.storage is Storage.PARAMETER and not symbol.type.rank
        if isinstance(
            value := passed.get(symbol.name), int if symbol.type.scalar.is_integer else int | float
        )
    }
    # A command makes one call, which is the first.
    samples |= {p.name: p.first for p in done.interface.parameters if p.first is not None}
    fingerprint = hashlib.sha256(ascii((request, inputs.digests)).encode()).hexdigest()
    return CSource(
        request,
        inputs,
        fingerprint,
        done.interface,
        done.nest,
        done.flat,
        done.tables,
        notices,
        samples,
    )


def _translation(
    outline: Outline, name: str, wanted: int | None
) -> tuple[Translation, tuple[str, ...]]:
    """The wanted region, or the whole function if that can be taken, or else its first region."""
    regions = outline.regions(outline.functions[name])
    notices: tuple[str, ...] = ()
    if wanted is None and (name != "main" or len(regions) != 1):
        try:
            return translate(subjects.whole(outline, name)), ()
        except SpecError as error:
            if not regions:
                raise
            cause = (f"line {error.span.line}: " if error.span else "") + error.message
        notices = (
            f"only the region of `{name}` is run, not the rest ({cause})"
            if len(regions) == 1
            else f"only the first of the {len(regions)} regions of `{name}` is run ({cause}); "
            f"the next is named `{name}_2`, and emitted C replaces them all",
        )
    return translate(subjects.part(outline, name, regions[wanted or 0])), notices
