"""The part of a report that is about hardware: what `emit` would build, or why there is nothing."""

from __future__ import annotations

from collections.abc import Mapping

from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools import samples, survey
from polyopt.base.errors import PolyoptError
from polyopt.nest import walk
from polyopt.nest.ir import Nest, Role, extent_name
from polyopt.partitions.hardware.limits import require_buildable
from polyopt.passes import verilog
from polyopt.passes.sizes import touched_shapes
from polyopt.report.hardware.describe import describe_hardware
from polyopt.report.model import Amount
from polyopt.report.model.hardware import Hardware

# Each candidate is routed operation by operation. Up to here, that takes about as long as planning.
MOST_OPERATIONS = 5000


def applies(nest: Nest, known: Mapping[str, int]) -> bool:
    """Whether the nest has no floats in its variables, and all the sizes that it uses are known."""
    if any(each.variable.type.is_float for each in walk.block_accesses(nest.body)):
        return False
    sizes = {each.name for each in nest.arguments if each.role is Role.SIZE}
    sizes |= {extent_name(v.name, axis) for v in nest.arguments for axis in range(len(v.shape))}
    return sizes & survey.mentioned_names(nest) <= known.keys()


def hardware_report(
    dispatcher: Dispatcher,
    nest: Nest,
    known: Mapping[str, int],
    operations: Amount | None,
    overlap: bool,
) -> Hardware:
    """Whatever goes wrong becomes the refusal. The caller must hold the compiler's lock."""
    try:
        require_buildable(nest)
        if overlap:
            return Hardware("it has a copy of each array, so one that is written cannot overlap")
        if operations is None or operations.value is None:
            return Hardware("the nest's operations could not be counted")
        if operations.value > MOST_OPERATIONS:
            return Hardware(f"`explain` derives it only for up to {MOST_OPERATIONS:,} operations")
        sizes = _with_shapes(dispatcher, nest, known)
        return describe_hardware(verilog.architectures(nest, sizes, dispatcher.options))
    except PolyoptError as error:
        return Hardware(error.message)
    except Exception as error:  # such as the IndexError that a call would raise
        return Hardware(f"{type(error).__name__}: {error}".splitlines()[0])


def _with_shapes(dispatcher: Dispatcher, nest: Nest, known: Mapping[str, int]) -> dict[str, int]:
    """An extent that was not given is as in the arguments that `emit` generates."""
    sizes, declarations = dict(known), dispatcher.program.source.declarations()
    arrays = [each for each in nest.arguments if each.shape]
    if all(extent_name(v.name, axis) in known for v in arrays for axis in range(len(v.shape))):
        return sizes
    for name, touched in touched_shapes(nest, known).items():
        shape = samples.smallest_shape(name, touched, known, declarations.get(name), known)
        for axis, size in enumerate(shape):
            sizes.setdefault(extent_name(name, axis), size)
    return sizes
