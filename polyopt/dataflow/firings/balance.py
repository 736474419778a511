"""The balance equations of kernels whose rates are known."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from polyopt.base.errors import ScheduleError
from polyopt.dataflow.firings.firing import Firing, Rates
from polyopt.dataflow.graph import Kernel, Stream

_ONE_TO_ONE = Rates((1,), (1,), (1,))


def rates_of(kernel: Kernel) -> Rates | None:
    """Its body is a firing or a graph."""
    return kernel.body.rates if isinstance(kernel.body, Firing) else _ONE_TO_ONE


def is_stateless(kernel: Kernel) -> bool:
    """Whether its firings can run in any order, which takes fixed rates too."""
    return isinstance(body := kernel.body, Firing) and bool(body.rates) and not body.state


def repetitions(kernels: Sequence[Kernel]) -> dict[Kernel, int]:
    """How often each kernel with fixed rates fires while those joined to it fire theirs.

    If two paths disagree, a buffer on one would grow without end, which is a `ScheduleError`.
    """
    ends: dict[Stream, list[tuple[Kernel, int]]] = defaultdict(list)
    for kernel in kernels:
        for stream, items in _edges(kernel):
            ends[stream].append((kernel, items))
    counts: dict[Kernel, Fraction] = {}
    flows: dict[Stream, Fraction] = {}
    for first in (each for each in kernels if rates_of(each)):
        pending = [] if first in counts else [first]
        counts.setdefault(first, Fraction(1))
        while pending:
            # In the graph's order, a conflict shows at the kernel where the paths meet.
            pending.remove(kernel := min(pending, key=kernels.index))
            for stream, items in _edges(kernel):
                if flows.setdefault(stream, counts[kernel] * items) != counts[kernel] * items:
                    raise _imbalance(
                        stream, kernel, counts[kernel] * items / flows[stream], kernels
                    )
                for other, theirs in ends[stream]:
                    if other not in counts:
                        counts[other] = flows[stream] / theirs
                        pending.append(other)
    period = math.lcm(*(each.denominator for each in counts.values()))
    return {kernel: int(count * period) for kernel, count in counts.items()}


def _edges(kernel: Kernel) -> list[tuple[Stream, int]]:
    if not (rates := rates_of(kernel)):
        return []
    return [*zip(kernel.inputs + kernel.outputs, rates.pops + rates.pushes, strict=True)]


def _imbalance(
    stream: Stream, kernel: Kernel, ratio: Fraction, kernels: Sequence[Kernel]
) -> ScheduleError:
    writer = next((each for each in kernels if stream in each.outputs), None)
    reader = kernel if stream in kernel.inputs else next(a for a in kernels if stream in a.inputs)
    taken, given = (ratio if reader is kernel else 1 / ratio).as_integer_ratio()
    origin = f"`{writer.name}`" if writer else "the input"
    place = f"input {reader.inputs.index(stream) + 1} of " * (len(reader.inputs) > 1)
    return ScheduleError(
        f"the rates are inconsistent on the edge from {origin} to {place}`{reader.name}`: for "
        f"every {given} that arrive there, the rest of the graph needs {taken}",
        hint="A buffer would grow without end. Change the weights of the split or the join.",
    )
