"""A nest as hardware: the architectures for given sizes, and one of them in Verilog."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyopt.base.errors import AssumptionError, ScheduleError
from polyopt.base.options import Options
from polyopt.codegen.verilog.bench import Sample
from polyopt.codegen.verilog.file import verilog_text
from polyopt.nest.affine import TRUE
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.dependences import analyse
from polyopt.nest.interrupts import interruptible
from polyopt.nest.ir import Nest
from polyopt.nest.points import BudgetError, budget
from polyopt.nest.rewrites.temporaries import substitute_temporaries
from polyopt.partitions.hardware.candidates import Candidate, candidates
from polyopt.partitions.hardware.limits import require_buildable
from polyopt.passes.nests import FALLBACKS, with_checks_at_entry


@interruptible
def architectures(nest: Nest, sizes: Mapping[str, int], options: Options) -> list[Candidate]:
    """The architectures for these sizes, the default first. At least that one can be built."""
    try:
        with budget(FALLBACKS["planning"].budget):
            nest = _in_bounds(nest, sizes)
            nest = substitute_temporaries(bounds.without_assumed_checks(nest))
            found = candidates(analyse(nest, reassociate=True), sizes, options)
    except BudgetError:
        raise ScheduleError(f"the analysis of `{nest.name}` ran past its budget") from None
    if found[0].obstacle:
        message = f"`{nest.name}` cannot be built at these sizes: {found[0].obstacle}"
        raise ScheduleError(message, hint="Give smaller sizes, or another `time` and `space`.")
    return found


def _in_bounds(nest: Nest, sizes: Mapping[str, int]) -> Nest:
    nest, checks = with_checks_at_entry(nest)
    require_buildable(nest)
    for each in checks:
        if each.violated.substitute(sizes) != TRUE:
            continue
        if each.fault.error is AssumptionError:
            message = "at these sizes only the data keep some subscript or value in range"
            raise ScheduleError(f"{message}, which hardware cannot rely on", nest.span)
        raise each.fault.exception(*(value.evaluate(sizes) for value in each.values))
    return nest


@interruptible
def emit(candidate: Candidate, samples: Sequence[Sample]) -> str:
    with budget():
        return verilog_text(candidate, samples)
