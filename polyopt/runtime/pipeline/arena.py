"""Lays out the memory that one run of a pipeline needs, and fills in the driver's tables."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from polyopt.runtime import memory
from polyopt.runtime.pipeline import tables
from polyopt.runtime.pipeline.compiled import CompiledGraph, Stage
from polyopt.runtime.pipeline.tables import ENDLESS, LINE_WORDS, PORT_WORDS

_LINE_BYTES = 8 * LINE_WORDS


class Setting(NamedTuple):
    segment: int  # in items of a source
    threads: int
    shared: bool  # whether the threads work on one instance, or each on its own


def instance_bytes(graph: CompiledGraph, setting: Setting) -> int:
    """Those of one job's rings, states and records."""
    return _Table(graph, [0] * len(graph.stages), setting).size


class Arena:
    def __init__(self, graph: CompiledGraph, kernels: Sequence[int], setting: Setting) -> None:
        table = _Table(graph, kernels, setting)
        ports = max((len(s.inputs) + len(s.outputs) for s in graph.stages), default=0)
        names = [name for stage in graph.stages for name in stage.contract.arguments]
        own = tables.CURSOR_WORDS * ports + tables.frame_words(ports, len(names))
        desk_words = _round_up(tables.DESK_WORDS + own, LINE_WORDS)
        parts = {
            "arguments": len(names),
            "cycles": len(graph.stages) + 1,
            "blocked": len(graph.stages),
            "blank": len(table.words),
            "desks": desk_words * setting.threads,
            "instances": table.size // 8 * (1 if setting.shared else setting.threads),
        }
        sizes = (_round_up(words, LINE_WORDS) for words in parts.values())
        *starts, total = itertools.accumulate(sizes, initial=tables.HEADER_WORDS)
        places = dict(zip(parts, starts, strict=True))
        header = tables.Header(
            table_words=len(table.words),
            cleared_bytes=table.state_bytes,
            stages=len(graph.stages),
            buffers=len(graph.buffers),
            sources=table.ends,
            source_count=len(graph.sources),
            sink_count=len(graph.sinks),
            desk_words=desk_words,
            most_ports=ports,
            instance_words=table.size // 8,
            **places,
        )
        words = memory.zeros(8 * total).cast("q")
        views = {name: words[start : start + parts[name]] for name, start in places.items()}
        words[: tables.HEADER_WORDS] = array("q", tables.lines(header))
        views["blank"][:] = array("q", table.words)

        self.setting = setting
        self.address = memory.address(words)
        self.cycles, self.blocked = views["cycles"], views["blocked"]
        self._graph, self._table, self._names, self._views = graph, table, names, views

    def give(self, arguments: Mapping[str, int]) -> None:
        self._views["arguments"][:] = array("q", [arguments[name] for name in self._names])

    def carry_on(self, old: Arena) -> None:
        """Takes over the one job of an arena whose rings are no larger, so that it can resume."""
        table, new, before = self._table, self._views["instances"], old._views["instances"]
        states = slice(len(table.words), len(table.words) + table.state_bytes // 8)
        new[: len(table.words)], new[states] = self._views["blank"], before[states]
        for at in table.progress():
            new[at] = before[at]
        for number, buffer in enumerate(self._graph.buffers):
            if number not in self._graph.sources + self._graph.sinks:
                produced = new[table.buffer_at(number) + tables.BufferRow.produced]
                _move_ring(self._ring(number), old._ring(number), buffer.size(produced))
                new[table.buffer_at(number) + tables.BufferRow.address] += memory.address(new)

    def _ring(self, number: int) -> tuple[memoryview, int]:
        """A buffer's bytes with its margin, and how many come before that."""
        at, size = self._table.buffer_at(number), self._graph.buffers[number].size
        fields = tables.BufferRow.address, tables.BufferRow.capacity, tables.BufferRow.margin
        start, capacity, margin = (self._table.words[at + each] for each in fields)
        return self._views["instances"].cast("B")[start:][: size(capacity + margin)], size(capacity)


def _move_ring(new: tuple[memoryview, int], old: tuple[memoryview, int], end: int) -> None:
    """Copies the latest bytes of a stream, which ends at `end`, into a larger ring."""
    (target, room), (source, kept) = new, old
    at = max(end - kept, 0)
    while count := min(end - at, room - at % room, kept - at % kept):
        target[at % room :][:count] = source[at % kept :][:count]
        at += count
    target[room:] = target[: len(target) - room]


class _Table:
    """The blank table, and the size of an instance in bytes."""

    def __init__(self, graph: CompiledGraph, kernels: Sequence[int], setting: Setting) -> None:
        self._graph, self._setting = graph, setting
        self._buffers = tables.STAGE_WORDS * len(graph.stages)
        self._ports = self._buffers + tables.BUFFER_WORDS * len(graph.buffers)
        self.ends = self._ports + PORT_WORDS * sum(len(s.inputs + s.outputs) for s in graph.stages)
        ends = [self.buffer_at(number) for number in graph.sources + graph.sinks]

        start = self.size = 8 * _round_up(self.ends + len(ends), LINE_WORDS)
        states = [self._reserve(8 * stage.contract.state_words) for stage in graph.stages]
        self.state_bytes = self.size - start

        self._port_words: list[int] = []
        self._readers: dict[int, int] = {}
        self._argument_count = 0
        self.words: list[int] = []
        owners = _owners(graph.stages, setting.threads)
        for row in zip(graph.stages, kernels, states, owners, strict=True):
            self.words += tables.lines(self._stage(*row))
        for number in range(len(graph.buffers)):
            self.words += tables.lines(self._buffer(number))
        self.words += self._port_words + ends
        self.words += [0] * (start // 8 - len(self.words))

    def progress(self) -> Iterator[int]:
        """The words that say how far a job has got."""
        buffer, port = tables.BufferRow, tables.PortRow
        yield from range(tables.StageRow.ended, self._buffers, tables.STAGE_WORDS)
        for field in buffer.origin, buffer.produced, buffer.closed:
            yield from range(self._buffers + field, self._ports, tables.BUFFER_WORDS)
        for field in port.claimed, port.released:
            yield from range(self._ports + field, self.ends, PORT_WORDS)

    def _reserve(self, size: int) -> int:
        start = self.size
        self.size += _round_up(size, _LINE_BYTES)
        return start

    def buffer_at(self, number: int) -> int:
        return self._buffers + tables.BUFFER_WORDS * number

    def _stage(self, stage: Stage, kernel: int, state: int, owner: int) -> tables.StageRow:
        contract, buffers = stage.contract, self._graph.buffers
        first = self._ports + len(self._port_words)
        paces = []
        uses = zip(stage.inputs + stage.outputs, contract.inputs + contract.outputs, strict=True)
        for at, (number, rate) in enumerate(uses):
            spare = contract.tail * rate.items + rate.ahead
            share = self._setting.segment * buffers[number].scale
            earlier, most = 0, ENDLESS
            if at < len(stage.inputs):
                earlier = self._readers.get(number, 0)
                self._readers[number] = first + PORT_WORDS * at
                most = _round_up(math.ceil(share), buffers[number].granule)
                most += buffers[number].margin
                if rate.exact:
                    paces.append(share / rate.items)
            port = tables.PortRow(
                buffer=self.buffer_at(number),
                items=rate.items,
                ahead=rate.ahead,
                exact=rate.exact,
                most=most,
                spare=self._reserve(buffers[number].size(spare) if rate.exact else 0),
                next_reader=earlier,
            )
            self._port_words += tables.lines(port)
        self._argument_count += len(contract.arguments)
        return tables.StageRow(
            kernel=kernel,
            state=state,
            inputs=first,
            outputs=first + PORT_WORDS * len(stage.inputs),
            end=self._ports + len(self._port_words),
            arguments=self._argument_count - len(contract.arguments),
            argument_count=len(contract.arguments),
            most=math.ceil(max(paces, default=1)),
            tail=contract.tail,
            stateless=contract.stateless,
            paced=bool(paces),
            owner=owner,
        )

    def _buffer(self, number: int) -> tables.BufferRow:
        graph, (segment, threads, shared) = self._graph, self._setting
        buffer = graph.buffers[number]
        address, capacity, margin = 0, ENDLESS, 0
        if number not in graph.sources + graph.sinks:
            # Spare segments let a thread go on while another is late.
            under_way = 2 * threads if shared else 1
            items = under_way * _round_up(math.ceil(segment * buffer.scale), buffer.granule)
            capacity, margin = items + buffer.slack, buffer.margin
            address = self._reserve(buffer.size(capacity + margin))
        return tables.BufferRow(
            address=address,
            item_bits=buffer.item_bits,
            granule=buffer.granule,
            capacity=capacity,
            margin=margin,
            first_reader=self._readers.get(number, 0),
            room=-1,
        )


def _owners(stages: Sequence[Stage], threads: int) -> list[int]:
    """A thread for each stage. If there are too few, neighbours share one, by size of code."""
    if len(stages) <= threads:
        return list(range(len(stages)))
    sizes = [len(stage.code.code) for stage in stages]
    ends, total = itertools.accumulate(sizes), sum(sizes)
    return [(end - size // 2) * threads // total for end, size in zip(ends, sizes, strict=True)]


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
