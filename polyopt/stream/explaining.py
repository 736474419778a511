"""The report on a stream graph: a drawing with its rates, and what is fused and split."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markupsafe import escape

from polyopt.dataflow.firings.balance import rates_of, repetitions
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.graph import Graph, Kernel, Stream
from polyopt.passes.stream import Settings, analysed, sections
from polyopt.stream.parts import Duplicate, Joined, Part

Facts = dict[str, Any]


class GraphReport:
    """Print it, or take `to_dict()`."""

    def __init__(self, part: Part, graph: Graph, settings: Settings) -> None:
        graph, numbers = analysed(graph), graph.numbers()
        self._part, self._types = part, [each.scalar.value for each in numbers]
        self._sources, self._sinks = ([numbers[s] for s in x] for x in (graph.sources, graph.sinks))
        self._kernels = [facts for _, facts in _facts(graph, numbers)]
        self._stages: list[Facts] = []
        self._ways: list[str] = []
        for section, on_gpu in sections(graph, settings):
            for kernel, facts in _facts(section, numbers):
                facts["kernels"] = list(kernel.members)
                facts["lanes"] = 1 if on_gpu else settings.lanes(kernel)
                facts |= {"split": not on_gpu and settings.splits(kernel), "on_gpu": on_gpu}
                self._stages.append(facts)
                self._ways.append(_how(kernel, facts))

    def to_dict(self) -> dict[str, Any]:
        """Streams are known by their numbers, and kernels by their positions."""
        ends = {"sources": self._sources, "sinks": self._sinks, "streams": self._types}
        return copy.deepcopy({**ends, "kernels": self._kernels, "stages": self._stages})

    def __str__(self) -> str:
        kernels = iter(enumerate(self._kernels))
        rows = [(f"in: {self._listed(self._sources)}", "", "")]
        rows += self._drawn(self._part, kernels, "")
        rows += [self._row(at, each, "") for at, each in kernels]
        rows.append((f"out: {self._listed(self._sinks)}", "", ""))
        widths = [max(len(row[column]) for row in rows) for column in range(2)]
        lines = [f"  {a:{widths[0]}}  {b:{widths[1]}}  {c}".rstrip() for a, b, c in rows]
        stages = (self._stage(*each) for each in enumerate(self._stages))
        return "\n".join(["Graph", *lines, "", "Stages", *(x for each in stages for x in each)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def _listed(self, streams: Sequence[int]) -> str:
        return ", ".join(self._types[each] for each in streams)

    def _drawn(
        self, part: Part, kernels: Iterator[tuple[int, Facts]], rail: str
    ) -> Iterator[tuple[str, str, str]]:
        """A kernel is a dot on its line, and branches are lines to the right of it."""
        match part:
            case Joined(parts, True):
                for each in parts:
                    yield from self._drawn(each, kernels, rail)
            case Joined(parts):
                for each in parts:
                    yield f"{rail}├─╮", "", ""
                    yield from self._drawn(each, kernels, f"{rail}│ ")
                    yield f"{rail}├─╯", "", ""
            case Duplicate(copies):
                yield f"{rail}{'│' if copies == 1 else f'◇ duplicate, {copies} ways'}", "", ""
            case _:
                yield self._row(*next(kernels), rail)

    def _row(self, position: int, kernel: Facts, rail: str) -> tuple[str, str, str]:
        number = next(n for n, s in enumerate(self._stages, start=1) if position in s["kernels"])
        gives = self._listed(kernel["outputs"]) or "nothing"
        return f"{rail}● {kernel['name']}", _rates(kernel), f"gives {gives}; stage {number}"

    def _stage(self, at: int, stage: Facts) -> Iterator[str]:
        fires = f"; fires {stage['repetitions']} a period" * bool(stage["pop"])
        yield f"  {at + 1}  {stage['name']}" + ": fused" * (len(stage["kernels"]) > 1)
        yield f"     {_rates(stage)}{fires}"
        yield f"     {self._ways[at]}"


def _facts(graph: Graph, numbers: Mapping[Stream, int]) -> Iterator[tuple[Kernel, Facts]]:
    counts = repetitions(graph.kernels)
    for kernel in graph.kernels:
        body, rates = kernel.body, rates_of(kernel)
        state = [body.arguments[each] for each in body.state] if isinstance(body, Firing) else []
        fixed = map(list, rates) if rates else [None] * 3
        facts = {
            "name": kernel.name,
            "inputs": [numbers[each] for each in kernel.inputs],
            "outputs": [numbers[each] for each in kernel.outputs],
            **dict(zip(("pop", "peek", "push"), fixed, strict=True)),
            "repetitions": counts.get(kernel),
            "state": [key.partition(" ")[2] for key in state],  # without the kernel's position
        }
        yield kernel, facts


def _rates(kernel: Facts) -> str:
    parts = ["rates depend on the data"]
    if kernel["pop"]:
        words = ["peek"] * (kernel["peek"] != kernel["pop"]) + ["pop", "push"]
        parts = [f"{word} {'|'.join(map(str, kernel[word]))}" for word in words if kernel[word]]
    return ", ".join(parts + [f"state {each}" for each in kernel["state"]])


def _how(kernel: Kernel, stage: Facts) -> str:
    if stage["on_gpu"]:
        return "on the GPU, with a thread for each firing"
    if not isinstance(kernel.body, Firing):
        return "as bit streams, a block at a time"
    if not stage["pop"]:
        return "in order, suspending when it blocks"
    count, is_split = stage["lanes"], stage["split"]
    lanes = f"{count} firings at a time in vector lanes" if count > 1 else "scalar"
    return f"{lanes}; {'split across threads' if is_split else 'in order, on any one thread'}"
