"""`emit` for hardware, which is built for the arguments' sizes and tested on their values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polyopt import passes
from polyopt.api import survey
from polyopt.api.arguments import Argument, entangled
from polyopt.api.copies import copy_arguments
from polyopt.api.dispatch import Dispatcher
from polyopt.api.variants import compiler_lock
from polyopt.base.errors import SpecError
from polyopt.nest.ir import Nest
from polyopt.partitions.hardware.design import Design
from polyopt.partitions.hardware.trace import Word


def verilog(dispatcher: Dispatcher, values: Sequence[object], testbench: bool) -> str:
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    names = survey.written_names(nest)
    if entangled(arguments, [at for at, each in enumerate(nest.arguments) if each.name in names]):
        raise SpecError("hardware has a copy of each array, so one that is written cannot overlap")

    def samples(design: Design) -> tuple[dict[Word, int], dict[Word, int]]:
        before, after = _run(dispatcher, nest, arguments, len(values))
        return _picked(design.inputs, before), _picked([*design.trace.outputs], after)

    with compiler_lock():
        sizes = survey.size_values(nest, arguments)
        return passes.emit_verilog(nest, sizes, dispatcher.options, samples if testbench else None)


def _run(
    dispatcher: Dispatcher, nest: Nest, arguments: Sequence[Argument], count: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments by name, and what Python leaves in them and returns."""
    names = [each.name for each in nest.arguments]
    copies = copy_arguments(arguments[:count])
    with np.errstate(all="ignore"):
        returned = dispatcher.interpret(copies)
    after = dict(zip(names, copies, strict=False))
    if isinstance(nest.returns, tuple) and isinstance(returned, tuple):
        after |= {r.choices[0].name: v for r, v in zip(nest.returns, returned, strict=True)}
    elif nest.returns and not isinstance(nest.returns, tuple):
        after[nest.returns.choices[0].name] = returned
    given = (each.given if each.view is None else each.view for each in arguments)
    return dict(zip(names, given, strict=True)), after


def _picked(words: Sequence[Word], values: Mapping[str, Any]) -> dict[Word, int]:
    flat = {each: np.ravel(values[each.name]) for each in {word.variable for word in words}}
    return {word: int(flat[word.variable][word.position]) for word in words}
