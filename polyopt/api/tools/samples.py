"""Makes seeded random arguments of the smallest shapes that a nest touches."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

import numpy as np

from polyopt.api.arguments import size_values
from polyopt.api.dispatch import Call, Dispatcher
from polyopt.api.tools import survey
from polyopt.base.errors import InputError, SpecError
from polyopt.base.scalars import Scalar
from polyopt.base.turns import COMPILER
from polyopt.frontend.source import Declared
from polyopt.nest.ir import SIZE_LIMIT, Nest, Role, extent_name

# When it is not a parameter, this name sets every extent that the function reads for itself.
ANY_EXTENT = "n"

# Random integers are single digits, so they match often and are valid data-dependent subscripts.
_INTEGERS = 10
_DATA_DEPENDENT_EXTENT = 16
_LONG, _SHORT = 32, 4  # for sizes that a bit program needs and that are not given
_DTYPE_NAME = re.compile(rf"\b({'|'.join(scalar.value for scalar in Scalar)})_?\b")


@dataclass(frozen=True)
class Random:
    """An argument that is to be generated."""

    scalar: Scalar
    shape: tuple[int, ...] | None = None


def complete(
    dispatcher: Dispatcher,
    given: Mapping[str, object],
    vet: Callable[[Nest, Mapping[str, int]], None] = lambda nest, sizes: None,
) -> tuple[object, ...]:
    """A value for each parameter: as given, or its default, or generated once `vet` has agreed."""
    declared = dispatcher.program.source.declarations()
    wanted = _wanted(dispatcher, given, declared, needs_numbers=True)
    arguments = dispatcher.describe(_vetted_stand_ins(dispatcher, wanted, given, declared))
    nest = dispatcher.nest(arguments)
    known = _known_sizes(nest, wanted, given, size_values(nest.arguments, arguments))
    vet(nest, known)
    shapes: Mapping[str, tuple[int | None, ...]] = {}
    if any(isinstance(v, Random) and v.shape is None and k in declared for k, v in wanted.items()):
        with COMPILER:
            from polyopt.passes.sizes import touched_shapes

            shapes = touched_shapes(nest, known)
    written = survey.written_names(nest)
    values = []
    for position, (variable, value) in enumerate(
        zip(nest.arguments, wanted.values(), strict=False)
    ):
        if isinstance(value, Random):
            name = variable.name
            touched = shapes.get(name, (None,) * len(variable.shape))
            shape = smallest_shape(name, touched, known, declared.get(name), wanted)
            value = _generate(name, value.scalar, value.shape or shape, position, name in written)
        values.append(value)
    return dispatcher.conformed(tuple(values))


def call_for(dispatcher: Dispatcher, given: Mapping[str, object], general: bool = False) -> Call:
    """The dispatcher for these arguments, and its values, of which the missing are generated."""
    formed, leaves = dispatcher.prepare_some(given, general)
    return formed, complete(formed, leaves)


def stand_ins(
    dispatcher: Dispatcher, given: Mapping[str, object], to: str = ""
) -> tuple[object, ...]:
    """Values of the right types, which is all that compiling needs. Sizes may be left out.

    A bit program needs values too, so for one the data are generated at some small sizes.
    """
    declared = dispatcher.program.source.declarations()
    if to == "verilog":
        return complete(dispatcher, given, _vet_for_hardware)
    if dispatcher.is_parabix(to):
        wanted = _wanted(dispatcher, given, declared, needs_numbers=False)
        required = (x for x, p in dispatcher.parameters.items() if p.default is p.empty)
        absent = (x for x in required if type(wanted[x]) is int and not wanted[x])
        given = {x: _LONG if x == ANY_EXTENT else _SHORT for x in absent} | dict(given)
        with contextlib.suppress(InputError):
            return complete(dispatcher, given)
        return complete(dispatcher, {ANY_EXTENT: _LONG, **given})
    wanted = _wanted(dispatcher, given, declared, needs_numbers=False)
    return _vetted_stand_ins(dispatcher, wanted, given, declared)


def _vetted_stand_ins(
    dispatcher: Dispatcher,
    wanted: Mapping[str, object],
    given: Mapping[str, object],
    declared: Mapping[str, Declared],
) -> tuple[object, ...]:
    """If the function is refused, the error says which types were only guessed."""
    values = _stand_ins(wanted, declared)
    try:
        dispatcher.nest(dispatcher.describe(values))
    except SpecError as error:
        guesses = [
            f"{name} for {_kind_of(value)}"
            for (name, parameter), value in zip(dispatcher.parameters.items(), values, strict=True)
            if not declared.get(name, Declared(())).scalar and _is_guessed(name, parameter, given)
        ]
        if guesses:
            last, note = (error, *error.others)[-1], f"This took {', '.join(guesses)}."
            last.hint = "\n".join(
                filter(None, [last.hint, f"{note} If not so, give the arguments."])
            )
        raise
    return values


def _is_guessed(name: str, parameter: Parameter, given: Mapping[str, object]) -> bool:
    value = given.get(name, parameter.default)
    return value is parameter.empty or (isinstance(value, Random) and value.shape is None)


def _kind_of(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"a {value.ndim}-d array of {value.dtype}"
    return f"one {type(value).__name__}"


def _vet_for_hardware(nest: Nest, sizes: Mapping[str, int]) -> None:
    """Refuses at once what would be refused after gigabytes had been generated."""
    with COMPILER:
        from polyopt.partitions.hardware import limits
        from polyopt.passes.sizes import count_updates

        limits.require_buildable(nest)
        with contextlib.suppress(KeyError):  # a size that is not known yet
            limits.require_few(count_updates(nest, sizes), nest)


def _wanted(
    dispatcher: Dispatcher,
    given: Mapping[str, object],
    declared: Mapping[str, Declared],
    needs_numbers: bool,
) -> dict[str, object]:
    function = dispatcher.function
    parameters = dispatcher.parameters
    if unknown := sorted(given.keys() - parameters.keys() - {ANY_EXTENT}):
        raise InputError(
            f"{function.__name__} has no parameter '{unknown[0]}'; "
            f"it has {', '.join(dispatcher.signature.parameters) or 'none'}"
        )
    wanted: dict[str, object] = {}
    missing: dict[str, float] = {}
    for name, parameter in parameters.items():
        known = declared.get(name, Declared(()))
        if name in given:
            wanted[name] = given[name]
        elif known.sample is not None:
            wanted[name] = known.sample
        elif parameter.default is not parameter.empty:
            wanted[name] = parameter.default
        elif known.extents:
            wanted[name] = Random(known.scalar or _annotated(parameter.annotation) or Scalar.F64)
        elif (known.scalar and known.scalar.is_float) or parameter.annotation in (float, "float"):
            wanted[name], missing[name] = 0.0, 0.5
        else:
            wanted[name], missing[name] = 0, 1 if known.scalar is Scalar.BOOL else 100
        if known.extents and isinstance(wanted[name], int | float):
            raise InputError(
                f"'{name}' is an array; give a .npy file, or a dtype as in {name}=int32"
            )
    if missing and needs_numbers:
        names = ", ".join(f"'{name}'" for name in missing)
        example = " ".join(f"{name}={value}" for name, value in missing.items())
        need = "values" if len(missing) > 1 else "a value"
        raise InputError(f"{function.__name__} needs {need} for {names}, such as {example}")
    return wanted


def smallest_shape(
    name: str,
    touched: tuple[int | None, ...],
    known: Mapping[str, int],
    declared: Declared | None,
    values: Mapping[str, object],
) -> tuple[int, ...]:
    """An extent is as declared in terms of the `values`, or else known, or else as touched."""
    sizes = {each: int(v) for each, v in values.items() if isinstance(v, int | np.integer)}
    shape = [
        known.get(extent_name(name, axis), _DATA_DEPENDENT_EXTENT if need is None else need)
        for axis, need in enumerate(touched)
    ]
    for axis, extent in enumerate(declared.extents[: len(shape)] if declared else ()):
        if extent and extent.names() <= sizes.keys():
            shape[axis] = max(extent.evaluate(sizes), 0 if axis else shape[0])
    return tuple(shape)


def _annotated(annotation: object) -> Scalar | None:
    """The dtype that an annotation such as `NDArray[np.int32]` or `"int32"` mentions."""
    found = _DTYPE_NAME.search(str(annotation))
    return Scalar(found[1]) if found else None


def _stand_ins(
    wanted: Mapping[str, object], declared: Mapping[str, Declared]
) -> tuple[object, ...]:
    def stand_in(name: str, value: object) -> object:
        known = declared.get(name, Declared(()))
        if known.scalar and isinstance(value, np.ndarray):
            value = Random(known.scalar)  # its type is checked, and its axes made, at the call
        if not isinstance(value, Random):
            return value
        rank = len(known.extents if known.scalar or value.shape is None else value.shape)
        return np.zeros((1,) * rank, value.scalar.value)[()]

    return tuple(stand_in(name, value) for name, value in wanted.items())


def _known_sizes(
    nest: Nest, wanted: Mapping[str, object], given: Mapping[str, object], sizes: Mapping[str, int]
) -> dict[str, int]:
    """The sizes, with each stand-in's extents replaced by real ones or left to be worked out."""
    known = dict(sizes)
    mentioned = survey.mentioned_names(nest)
    any_extent = given.get(ANY_EXTENT)
    is_used = any_extent is None or ANY_EXTENT in wanted
    for variable, (name, value) in zip(nest.arguments, wanted.items(), strict=False):
        if not isinstance(value, Random):
            continue
        if variable.role is Role.SIZE:
            raise InputError(f"'{name}' is a size; give it a number, such as {name}=100")
        for axis in range(len(variable.shape)):
            extent = extent_name(variable.name, axis)
            del known[extent]
            if value.shape is not None:
                known[extent] = (*value.shape, *[1] * axis)[axis]
            elif extent in mentioned:
                if not isinstance(any_extent, int) or any_extent < 0:
                    example = (
                        f"{name}={value.scalar.value}:{'x'.join(['100'] * len(variable.shape))}"
                    )
                    raise InputError(
                        f"{nest.name} reads the shape of '{name}'; "
                        f"give it, as in {example}, or set all such extents with {ANY_EXTENT}=100"
                    )
                known[extent], is_used = any_extent, True
    if not is_used:
        raise InputError(
            f"{nest.name} has no parameter '{ANY_EXTENT}'; it has {', '.join(wanted) or 'none'}"
        )
    for name, size in known.items():
        if abs(size) >= SIZE_LIMIT:
            raise InputError(f"{name} is too large: sizes must be below {SIZE_LIMIT:,}")
    return known


def _generate(name: str, scalar: Scalar, shape: tuple[int, ...], seed: int, written: bool) -> Any:
    random = np.random.default_rng(seed)
    dtype: Any = np.dtype(scalar.value)
    try:
        if not scalar.is_float:
            return random.integers(_INTEGERS if scalar.is_integer else 2, size=shape, dtype=dtype)[
                ()
            ]
        values = random.random(shape, dtype)
    except (MemoryError, ValueError):
        raise InputError(
            f"'{name}' would have shape {shape}, which does not fit in memory"
        ) from None
    np.subtract(1, values, out=values)  # never zero, which a nest might divide by
    if written:
        # A table that feeds back into sums of products grows or shrinks exponentially with its
        # size, unless its rows sum to about 1. Infinities and denormals would distort timings.
        values /= max((1, *shape))
    return values[()]
