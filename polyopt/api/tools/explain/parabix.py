"""The report on a nest that runs as bit streams, which needs the arguments' values."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.api.arguments import Argument
from polyopt.api.calls.outcomes import argument_values
from polyopt.api.dispatch import Dispatcher
from polyopt.base.turns import COMPILER
from polyopt.nest.ir import Nest
from polyopt.passes import parabix
from polyopt.report.parabix import StreamReport, describe


def parabix_report(
    dispatcher: Dispatcher, nest: Nest, arguments: Sequence[Argument], notices: Sequence[str]
) -> StreamReport:
    notices = (*parabix.notices(dispatcher.options), *notices)
    with COMPILER:
        machine, (sizes, arrays) = dispatcher.target.machine, argument_values(nest, arguments)
        plan, graph, _ = parabix.planned(nest, sizes, arrays, machine)
        return StreamReport(describe(plan, graph, sizes, machine, notices))
