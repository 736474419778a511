"""Divides a graph between the host and a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.base.errors import ScheduleError
from polyopt.dataflow.firings.balance import Actor
from polyopt.stream.parts import Network


def placed(
    actors: Sequence[Actor], network: Network, has_gpu: bool
) -> Iterator[tuple[list[Actor], bool, tuple[tuple[int, ...], tuple[int, ...]]]]:
    """Work passes between the host and a GPU only where the graph narrows to one stream."""
    if not has_gpu:
        yield list(actors), False, (network.sources, network.sinks)
        return
    pieces: list[tuple[list[Actor], bool, tuple[int, ...]]] = []
    own, known = [], set(network.sources)
    for at, actor in enumerate(actors):
        own.append(actor)
        known.update(actor.outputs)
        live = known & {*network.sinks, *(s for each in actors[at + 1 :] for s in each.inputs)}
        is_last = actor is actors[-1]
        if is_last or (len(live) == 1 and live <= set(actor.outputs) - set(network.sinks)):
            on_gpu = all(each.is_stateless for each in own)
            earlier = pieces.pop()[0] if pieces and pieces[-1][1] == on_gpu else []
            pieces.append((earlier + own, on_gpu, network.sinks if is_last else tuple(live)))
            own = []
    if not any(on_gpu for _, on_gpu, _ in pieces):
        name = next(each.name for each in actors if not each.is_stateless)
        raise ScheduleError(
            f"no part of this graph can run on a GPU, because of `{name}`",
            hint="A GPU takes kernels with fixed rates and no state, and split-joins of them.",
        )
    starts = (network.sources, *(sinks for _, _, sinks in pieces))
    for (own, on_gpu, sinks), sources in zip(pieces, starts, strict=False):
        yield own, on_gpu, (sources, sinks)
