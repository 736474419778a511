"""`emit` for hardware, which is built for the arguments' sizes and tested on their values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, Array, entangled, size_values
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import survey
from polyopt.api.tools.copies import copy_arguments
from polyopt.api.variants import warn
from polyopt.base.errors import InternalError, SpecError
from polyopt.base.turns import COMPILER
from polyopt.codegen.verilog.bench import Sample
from polyopt.nest import results
from polyopt.nest.ir import Nest, Variable
from polyopt.partitions.hardware.candidates import Candidate
from polyopt.partitions.hardware.design import Design
from polyopt.partitions.hardware.trace import Word
from polyopt.passes import verilog


def emit_verilog(dispatcher: Dispatcher, values: Sequence[object], testbench: bool) -> str:
    arguments = dispatcher.describe(values)
    nest = dispatcher.nest(arguments)
    names = survey.written_names(nest)
    if entangled(arguments, [at for at, each in enumerate(nest.arguments) if each.name in names]):
        raise SpecError("hardware has a copy of each array, so one that is written cannot overlap")

    with COMPILER:
        chosen, *others = verilog.architectures(
            nest, size_values(nest.arguments, arguments), dispatcher.options
        )
    assert chosen.design
    for notice in _notices(chosen.design, others):
        warn(notice)
    samples = [*_samples(dispatcher, chosen.design, arguments, len(values))] if testbench else []
    with COMPILER:
        return verilog.emit(chosen, samples)


def _notices(design: Design, others: Sequence[Candidate]) -> Iterator[str]:
    """Where the default is not the array that a user would hope for."""
    name = design.nest.name
    for each in others:
        if each.obstacle:
            time, space = (", ".join(map(str, own)) for own in (each.time, each.space))
            yield f"the array with time {time} and space {space} is left out, as {each.obstacle}"
    has_arrays = any(each.design and len(each.design.placement.elements) > 1 for each in others)
    if len(design.placement.elements) == 1 and has_arrays:
        yield (
            f"no array for `{name}` has only neighbour links, so it gets one element; "
            "`explain` lists the others, and `space` chooses one"
        )


def _samples(
    dispatcher: Dispatcher, design: Design, arguments: Sequence[Argument], count: int
) -> Iterator[Sample]:
    """The arguments as given, and then with other values, of those on which nothing raises.

    With one set alone, ties in a maximum can hide a link that is broken.
    """
    plain = {"target": "cpu", "layout": "source", "time": None, "space": None, "tile": None}
    compiled, rng = dispatcher.updated(plain), np.random.default_rng(0)
    written = survey.written_names(dispatcher.nest(arguments))
    for change in (None, *_CHANGES):
        values = copy_arguments(arguments[:count])
        for at, each in enumerate(values):
            if change and isinstance(each, np.ndarray):
                values[at] = change(each, rng).astype(each.dtype)
        own = dispatcher.describe(values)
        try:
            compiled.call(tuple(copy_arguments(own[:count])))
            before, after = _run(dispatcher, design.nest, own, count)
        except (ArithmeticError, LookupError, ValueError, SpecError):
            if change is None:
                raise
            continue
        for array in (each for each in design.nest.arguments if each.name in written):
            _require_unloaded(design, array, before[array.name], after[array.name])
        yield Sample(_picked(design.inputs, before), _picked([*design.trace.outputs], after))


def _shuffled(array: Array, rng: np.random.Generator) -> Array:
    return rng.permutation(array.ravel()).reshape(array.shape)


def _small(array: Array, rng: np.random.Generator) -> Array:
    if array.dtype.kind == "b":
        return rng.random(array.shape) < 0.2
    return rng.integers(-50 * (array.dtype.kind == "i"), 50, array.shape)


def _any(array: Array, rng: np.random.Generator) -> Array:
    if array.dtype.kind == "b":
        return rng.random(array.shape) < 0.4
    return rng.integers(0, 1 << 64, array.shape, np.uint64)


_CHANGES = (_shuffled, _small, _any, _small, _any)


def _run(
    dispatcher: Dispatcher, nest: Nest, arguments: Sequence[Argument], count: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments by name, and what Python leaves in them and returns."""
    names = [each.name for each in nest.arguments]
    copies = copy_arguments(arguments[:count])
    with np.errstate(all="ignore"):
        returned = dispatcher.interpret(copies)
    after = dict(zip(names, copies, strict=False))
    pairs = results.paired(nest.returns, returned, "return")
    after |= {variable.name: value for variable, _, value in pairs if variable}
    given = (each.given if each.view is None else each.view for each in arguments)
    return dict(zip(names, given, strict=True)), after


def _require_unloaded(design: Design, array: Variable, old: Array, new: Array) -> None:
    """The bench looks only at what the design unloads, so that must be all that Python changes."""
    changed = np.flatnonzero(np.ravel(old) != np.ravel(new)).tolist()
    if any(Word(array, position) not in design.trace.outputs for position in changed):
        raise InternalError(f"the design does not unload all that changes in `{array.name}`")


def _picked(words: Sequence[Word], values: Mapping[str, Any]) -> dict[Word, int]:
    flat = {each: np.ravel(values[each.name]) for each in {word.variable for word in words}}
    return {word: int(flat[word.variable][word.position]) for word in words}
