"""Wires one call's arrays to a nest's pipeline, and runs it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from polyopt.base.errors import AssumptionError, ScheduleError
from polyopt.nest.affine import TRUE
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.wiring import POSITION, Cycle, Port, Track, is_inside
from polyopt.passes.compiled_parabix import CompiledPipeline
from polyopt.runtime.pipeline.runner import Job, Pipeline

_NEVER = 1 << 62
_SEGMENT_BYTES = 256 << 10  # of all streams together, to stay in the second-level cache
_SEGMENTS = (4 << 10, 256 << 10)  # the fewest and the most positions
_SEGMENTS_PER_THREAD = 4

Place = tuple[int, int, int, int]  # as `nest_ports` reads a track


class WiredPipeline:
    def __init__(self, compiled: CompiledPipeline) -> None:
        self._wiring, graph = compiled.wiring, compiled.graph
        self._pipeline = Pipeline(graph)
        block_bytes = sum(each.item_bits * each.scale for each in graph.buffers) / 8
        fewest, most = (each // graph.block_bits for each in _SEGMENTS)
        self._segment = min(
            max(fewest, 1 << int(_SEGMENT_BYTES / block_bytes).bit_length() >> 1), most
        )

    def run(
        self,
        sizes: Mapping[str, int],
        arrays: Mapping[str, Array],
        threads: int,
        writes_arguments: bool,
        warn: Callable[[str], None],
    ) -> None:
        """Raises `AssumptionError`, with no argument changed, if Python might raise."""
        wiring, block = self._wiring, self._pipeline.graph.block_bits
        if any(wiring.early_faults.evaluate(sizes, arrays)):
            raise AssumptionError
        first = wiring.first.evaluate(sizes)
        length = max(wiring.last.evaluate(sizes) + 1 - first, 1)
        cycles = {
            name: _repeated(each, sizes, first, block) for name, each in wiring.cycles.items()
        }
        thresholds = [each.evaluate(sizes) - first for each in wiring.thresholds]
        thresholds += [0 if on else _NEVER for on in wiring.switches.evaluate(sizes, arrays)]
        tables: dict[str, Array] = {"thresholds": np.array([*thresholds, 0], np.int64)}
        idle = {}
        for port in wiring.ports:
            name = port.tracks[0].array
            array, origin = (cycles[name], 0) if name in cycles else (arrays[name], first)
            places = [_place(track, array, sizes, origin) for track in port.tracks]
            tables |= {port.name: array, f"{port.name} tracks": np.array(places, np.int64)}
            if port.kind == "store":
                idle[f"{port.name} tracks"] = np.zeros((len(places), 4), np.int64)
            elif not _fits(port, array, places, length):
                raise self._too_wide(port, warn)
        if wiring.late_faults.results and writes_arguments:
            self._drive(tables | idle, length, threads, sizes, arrays)  # a rehearsal
        counts = self._drive(tables, length, threads, sizes, arrays)
        finals = wiring.finals.evaluate(sizes, arrays, counts)
        for (name, place), value in zip(wiring.stores, finals, strict=True):
            if is_inside(place, arrays[name]):
                arrays[name][place] = value

    def _drive(
        self,
        tables: Mapping[str, Array],
        length: int,
        threads: int,
        sizes: Mapping[str, int],
        arrays: Mapping[str, Array],
    ) -> list[int]:
        graph = self._pipeline.graph
        starts = np.arange(0, length, graph.block_bits, dtype=np.int64)
        rooms = [len(starts) if graph.buffers[each].item_bits == 8 else 1 for each in graph.sinks]
        sinks = [
            np.zeros(graph.buffers[each].size(room) // 8 + 1, np.int64)
            for each, room in zip(graph.sinks, rooms, strict=True)
        ]
        places = [(each.ctypes.data, room) for each, room in zip(sinks, rooms, strict=True)]
        threads = max(1, min(threads, len(starts) // (_SEGMENTS_PER_THREAD * self._segment)))
        self._pipeline.run(
            [Job([(starts.ctypes.data, len(starts))], places)],
            "data-pipeline",
            threads,
            self._segment,
            {name: each.ctypes.data for name, each in tables.items()},
        )
        counts: list[int] = sinks[-1][: self._wiring.counts].tolist()
        if any(self._wiring.late_faults.evaluate(sizes, arrays, counts)):
            raise AssumptionError
        return counts

    def _too_wide(self, port: Port, warn: Callable[[str], None]) -> Exception:
        """A table that is written may hold anything where the nest does not read it."""
        name = port.tracks[0].array
        allowed = "0 and 1" if port.kind == "flags" else "0 to 255"
        problem = f"`{name}` holds other values than {allowed}"
        if any(x.kind == "store" and x.tracks[0].array == name for x in self._wiring.ports):
            warn(f"{problem}, so this call runs as written and not as bit streams")
            return AssumptionError()
        if cause := port.as_bytes:
            return ScheduleError(f"{cause.message}, because {problem}", cause.span, cause.hint)
        message = f"`{port.access}` cannot be read as bit streams, because {problem}"
        return ScheduleError(message, port.span, 'Use target="cpu" for these arguments.')


def _repeated(cycle: Cycle, sizes: Mapping[str, int], first: int, block: int) -> Array:
    condition = cycle.condition.substitute(sizes)
    once = [condition.substitute({POSITION: first + at}) == TRUE for at in range(cycle.period)]
    return np.resize(np.array(once), cycle.period + block)


def _place(track: Track, array: Array, sizes: Mapping[str, int], first: int) -> Place:
    offset, stride, low, high = 0, 0, 0, _NEVER
    for start, step, extent, bytes_apart in zip(
        track.start, track.direction, array.shape, array.strides, strict=True
    ):
        at, apart = start.evaluate(sizes) + first * step, bytes_apart // array.itemsize
        offset, stride = offset + at * apart, stride + step * apart
        if step < 0:
            at, step = extent - 1 - at, -step
        if step:
            low, high = max(low, -(at // step)), min(high, (extent - 1 - at) // step + 1)
        elif not 0 <= at < extent:
            high = 0
    return (offset, stride, low, high) if low < high else (0, 0, 0, 0)


def _fits(port: Port, array: Array, places: Sequence[Place], length: int) -> bool:
    """Whether the elements on the tracks are all within what the port can tell apart."""
    if array.dtype.kind == "b" or (port.kind == "bytes" and array.itemsize == 1):
        return True
    size, most = array.itemsize, 1 if port.kind == "flags" else 255
    for offset, stride, low, high in places:
        if (count := min(high, length) - low) > 0:
            strides = ((offset + low * stride) * size, stride * size)
            track = np.lib.stride_tricks.as_strided(array, (2, count), strides, writeable=False)[1]
            if track.view(f"u{size}").max() > most:
                return False
    return True
