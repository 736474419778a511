"""Divides a graph between the host and a GPU."""

from __future__ import annotations

from polyopt.base.errors import ScheduleError
from polyopt.dataflow.firings.balance import is_stateless
from polyopt.dataflow.graph import Graph, Kernel


def placed(graph: Graph) -> list[tuple[Graph, bool]]:
    """Sections, of which each feeds the next, and whether each is for the GPU.

    Work passes between the two only where the graph narrows to one stream.
    """
    sections: list[tuple[Graph, bool]] = []
    own: tuple[Kernel, ...] = ()
    kernels, known = graph.kernels, set(graph.sources)
    for at, kernel in enumerate(kernels):
        own += (kernel,)
        known.update(kernel.outputs)
        live = known & {*graph.sinks, *(s for each in kernels[at + 1 :] for s in each.inputs)}
        is_last = kernel is kernels[-1]
        if is_last or (len(live) == 1 and live <= set(kernel.outputs) - set(graph.sinks)):
            on_gpu = all(map(is_stateless, own))
            if sections and sections[-1][1] == on_gpu:
                own = sections.pop()[0].kernels + own
            sources = sections[-1][0].sinks if sections else graph.sources
            sections.append((Graph(sources, own, graph.sinks if is_last else (*live,)), on_gpu))
            own = ()
    if not any(on_gpu for _, on_gpu in sections):
        name = next(each.name for each in kernels if not is_stateless(each))
        raise ScheduleError(
            f"no part of this graph can run on a GPU, because of `{name}`",
            hint="A GPU takes kernels with fixed rates and no state, and split-joins of them.",
        )
    return sections
