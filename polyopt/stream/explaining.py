"""The report on a stream graph: a drawing with its rates, and what is fused and split."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import escape

from polyopt.stream.built import Built, Section, Step
from polyopt.stream.parts import Duplicate, Joined, Network, Part


class GraphReport:
    """Print it, or take `to_dict()`."""

    def __init__(self, part: Part, network: Network, built: Built) -> None:
        self._part, self._network, self._built = part, network, built
        self._stages = [(section, step) for section in built.sections for step in section.steps]

    def to_dict(self) -> dict[str, Any]:
        """Streams are known by their numbers, and kernels by their positions."""
        built, network = self._built, self._network
        return {
            "sources": list(network.sources),
            "sinks": list(network.sinks),
            "streams": [built.types[each].value for each in sorted(built.types)],
            "kernels": [_facts(each) for each in built.kernels],
            "stages": [
                _facts(step)
                | {"kernels": list(step.members), "lanes": step.lanes, "split": step.is_split}
                | {"on_gpu": section.on_gpu}
                for section, step in self._stages
            ],
        }

    def __str__(self) -> str:
        network, kernels = self._network, iter(enumerate(self._built.kernels))
        rows = [(f"in: {self._types(network.sources)}", "", "")]
        rows += self._drawn(self._part, kernels, "")
        rows += [self._row(at, each, "") for at, each in kernels]
        rows.append((f"out: {self._types(network.sinks)}", "", ""))
        widths = [max(len(row[column]) for row in rows) for column in range(2)]
        lines = [f"  {a:{widths[0]}}  {b:{widths[1]}}  {c}".rstrip() for a, b, c in rows]
        stages = (self._stage(at, *each) for at, each in enumerate(self._stages, start=1))
        return "\n".join(["Graph", *lines, "", "Stages", *(x for each in stages for x in each)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def _types(self, streams: Sequence[int]) -> str:
        return ", ".join(self._built.types[each].value for each in streams)

    def _drawn(
        self, part: Part, kernels: Iterator[tuple[int, Step]], rail: str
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

    def _row(self, position: int, kernel: Step, rail: str) -> tuple[str, str, str]:
        number = next(n for n, (_, s) in enumerate(self._stages, start=1) if position in s.members)
        gives = self._types(kernel.outputs) or "nothing"
        return f"{rail}● {kernel.name}", _rates(kernel), f"gives {gives}; stage {number}"

    def _stage(self, number: int, section: Section, step: Step) -> Iterator[str]:
        yield f"  {number}  {step.name}" + ": fused" * (len(step.members) > 1)
        yield f"     {_rates(step)}" + f"; fires {step.repetitions} a period" * bool(step.pops)
        yield f"     {_how(section, step)}"


def _facts(step: Step) -> dict[str, Any]:
    rates = {"pop": step.pops, "peek": step.peeks, "push": step.pushes}
    return {
        "name": step.name,
        "inputs": list(step.inputs),
        "outputs": list(step.outputs),
        **{name: list(own or ()) if step.pops else None for name, own in rates.items()},
        "repetitions": step.repetitions or None,
        "state": [_unnumbered(each) for each in step.state],
    }


def _unnumbered(key: str) -> str:
    return key.partition(" ")[2]


def _rates(step: Step) -> str:
    def listed(word: str, numbers: Sequence[int]) -> list[str]:
        return [f"{word} {'|'.join(map(str, numbers))}"] * bool(numbers)

    parts = ["rates depend on the data"]
    if step.pops:
        parts = listed("peek", step.peeks) * (step.peeks != step.pops)
        parts += listed("pop", step.pops) + listed("push", step.pushes)
    return ", ".join(parts + [f"state {_unnumbered(each)}" for each in step.state])


def _how(section: Section, step: Step) -> str:
    if section.on_gpu:
        return "on the GPU, with a thread for each firing"
    if step.is_bit_program:
        return "as bit streams, a block at a time"
    if not step.pops:
        return "in order, suspending when it blocks"
    lanes = f"{step.lanes} firings at a time in vector lanes" if step.lanes > 1 else "scalar"
    return f"{lanes}; {'split across threads' if step.is_split else 'in order, on any one thread'}"
