"""What cannot become hardware."""

from __future__ import annotations

from polyopt.base.errors import ScheduleError, SpecError
from polyopt.base.operators import Op
from polyopt.nest import results, walk
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Const,
    DataLoop,
    Nest,
    Raise,
    Result,
    Role,
    While,
    result_parts,
    type_of,
)

MOST_OPERATIONS = 300_000
MOST_ELEMENTS = 4096
MOST_CYCLES = 100_000
MOST_WORDS = 100_000  # that wait in queues
MOST_TABLE_WORDS = 4096
LARGEST_INDEX = 1 << 24


class Unbuildable(Exception):
    """Why one architecture cannot be built, in words for the user. Another may be."""


def require_few(count: int, nest: Nest) -> None:
    if count > MOST_OPERATIONS:
        raise ScheduleError(
            f"at these sizes `{nest.name}` has more than {MOST_OPERATIONS:,} operations, "
            "which is the limit for hardware",
            hint="Give smaller sizes.",
        )


def require_buildable(nest: Nest) -> None:
    """Refuses what no size and no schedule would help."""
    used = {access.variable for access in walk.block_accesses(nest.body)}
    for each in nest.arguments:
        if each in used and each.type.is_float:
            raise SpecError(
                f"hardware has only integers and truth values, and `{each.name}` is "
                f"{each.type.value}",
                nest.span,
                f"Pass integers; on the command line, {each.name}={'int32' if each.shape else 3}.",
            )
    results.require_whole_results(nest, "hardware")
    if any(isinstance(each, Result) and each.selector for each in result_parts(nest.returns)):
        raise SpecError("in hardware, the type of a result cannot depend on the data", nest.span)
    written = walk.written(nest.body)
    for node in walk.nodes(nest.body):
        span = getattr(node, "span", None) or nest.span
        if isinstance(node, While | Raise):
            raise SpecError(f"hardware has no {walk.JUMPS}", span)
        if isinstance(node, DataLoop):
            raise SpecError("in hardware, a loop's bounds cannot depend on the data", span)
        if isinstance(node, Assign) and walk.affine_subscripts(node.target) is None:
            message = "in hardware, which element is written cannot depend on the data"
            raise SpecError(message, node.target.span or span)
        for part in (p for expr in walk.own_expressions(node) for p in walk.subexpressions(expr)):
            if type_of(part).is_float:
                hint = "Use // for /, and a large integer for inf."
                raise SpecError("this computes a float, and hardware has none", span, hint)
            match part:
                case Apply(Op.POW, (_, exponent), strict) if strict or type(exponent) is not Const:
                    raise SpecError("hardware has no `**`", span, "Write it as a product.")
                case Access(array) if walk.affine_subscripts(part) is None and (
                    array.role is not Role.ARGUMENT or array in written
                ):
                    raise SpecError(
                        "in hardware, only an argument that is never written can be read at a "
                        "subscript that depends on the data",
                        part.span or span,
                    )
