"""Programs over parallel bit streams, which have one bit for each byte of a text.

Write a function from the text to streams, decorate it with `program`, and run it on any buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from polyopt.base.errors import InputError, ScheduleError, SpecError
from polyopt.base.locks import cached_property
from polyopt.base.options import require_device_target
from polyopt.dataflow import tracing
from polyopt.dataflow.bits.interpreter import run_graph
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.bits.printer import graph_text
from polyopt.dataflow.graph import Graph
from polyopt.dataflow.tracing import (
    Text,
    advance,
    closure,
    fixed_point,
    lookahead,
    match_star,
    scan_thru,
    when,
)
from polyopt.passes.graphs import compile_graph, kernels_text
from polyopt.runtime import host, memory
from polyopt.runtime.pipeline.runner import Job, Pipeline

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from polyopt.runtime.gpu.bit_kernels import BitGraph

__all__ = [
    "Bits",
    "Program",
    "Text",
    "advance",
    "closure",
    "fixed_point",
    "lookahead",
    "match_star",
    "program",
    "scan_thru",
    "when",
]

_LANGUAGES = ("pablo", "llvm", "asm", "ptx")


class _Running(TypedDict, total=False):
    mode: str
    threads: int | None
    segment: int | None


def program(function: tracing.Function) -> Program:
    """Calls the function once, to learn what it computes. That is compiled when it first runs."""
    name = getattr(function, "__name__", "")
    built = Program(_Graphs(name if name.isidentifier() else "program", tracing.trace(function)))
    built.__doc__ = function.__doc__
    return built


class _Graphs:
    """The stream graph for each form that the results can take."""

    def __init__(self, name: str, trace: tracing.Trace) -> None:
        self.name = name
        self.trace = trace
        results = trace.results
        names = ["marks"] if trace.single else [f"marks{at}" for at in range(len(results))]
        apart = {key: [each] for key, each in zip(names, results, strict=True)}
        self.marks = trace.assembly.graph(*trace.assembly.program(name, **apart))

    @cached_property
    def counts(self) -> Graph:
        assembly = self.trace.assembly
        return assembly.graph(
            assembly.count(*assembly.program(self.name, marks=self.trace.results))
        )

    @cached_property
    def text(self) -> Graph:
        assembly, results, _ = self.trace
        if len(results) > 8:
            raise SpecError(f"a byte has room for 8 streams, and {self.name} gives {len(results)}")
        return assembly.graph(assembly.untranspose(*assembly.program(self.name, marks=results)))


class Program:
    """A bit program. If its function gives a sequence of streams, its results are tuples.

    The methods that run it take any contiguous buffer, and `mode`, `threads` and `segment`, on
    which no result depends.
    """

    def __init__(
        self,
        graphs: _Graphs,
        cpu: str | None = None,
        block_bits: int | None = None,
        target: str = "cpu",
    ) -> None:
        self._graphs = graphs
        self._target = target
        self._cpu = cpu
        self._block_bits = block_bits
        self._pipelines: dict[int, Pipeline] = {}  # by the identity of the graph
        self._gpu_graphs: dict[int, BitGraph] = {}

    def __repr__(self) -> str:
        return f"<bit program {self._graphs.name}>"

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds no compiled code."""
        return {name: vars(self)[name] for name in ("_graphs", "_target", "_cpu", "_block_bits")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _pipelines={}, _gpu_graphs={})

    @property
    def name(self) -> str:
        return self._graphs.name

    def options(
        self, *, cpu: str | None = None, block_bits: int | None = None, target: str | None = None
    ) -> Program:
        """The same program for a GPU or another processor, or with another width of a block."""
        require_device_target(target := self._target if target is None else target)
        host.machine(cpu)
        bits = self._block_bits if block_bits is None else block_bits
        if target != "cpu" and bits is not None:
            raise ScheduleError(f"block_bits is only for the target 'cpu', not for {target!r}")
        return Program(self._graphs, cpu or self._cpu, bits, target)

    def count(self, text: ReadableBuffer, **running: Unpack[_Running]) -> Any:
        """The number of marks."""
        (totals,) = self._run(self._graphs.counts, text, running, room=1)
        return self._shaped(totals.cast("q").tolist())

    def marks(self, text: ReadableBuffer, **running: Unpack[_Running]) -> Any:
        """An integer whose bit p is set if position p is marked."""
        bitmaps = self._run(self._graphs.marks, text, running)
        return self._shaped([int.from_bytes(each, "little") for each in bitmaps])

    def positions(self, text: ReadableBuffer, **running: Unpack[_Running]) -> Any:
        """The marked positions in order, as a NumPy array of int64."""
        return self._shaped(list(map(_positions, self._run(self._graphs.marks, text, running))))

    def translate(self, text: ReadableBuffer, **running: Unpack[_Running]) -> bytes:
        """The bytes whose basis bits are the program's streams, and zeros if it has under eight."""
        (translated,) = self._run(self._graphs.text, text, running)
        return bytes(translated[: memoryview(text).nbytes])

    def interpret(self, text: ReadableBuffer) -> Any:
        """What `marks` gives, worked out slowly on Python's integers."""
        return self._shaped([each for (each,) in run_graph(self._graphs.marks, bytes(_view(text)))])

    def emit(self, to: str = "pablo") -> str:
        """The program as "pablo", or each of its kernels as "llvm", "asm" or "ptx"."""
        if to not in _LANGUAGES:
            choices = ", ".join(map(repr, _LANGUAGES))
            raise InputError(f"cannot emit a bit program as {to!r}; choose from {choices}")
        graph, machine = self._graphs.marks, host.machine(self._cpu)
        if to == "pablo":
            return graph_text(graph)
        if to == "ptx":
            from polyopt.codegen.gpu.bits.compile import graph_ptx

            return graph_ptx(graph)
        if self._target != "cpu":
            raise InputError(f"a bit program for a GPU is emitted as 'pablo' or 'ptx', not {to!r}")
        return kernels_text(graph, machine, to, self._block_bits)

    def _run(
        self, graph: Graph, text: ReadableBuffer, running: _Running, room: int | None = None
    ) -> list[memoryview]:
        if unknown := running.keys() - _Running.__annotations__:
            raise InputError(
                f"unknown option {min(unknown)!r}; there are mode, threads and segment"
            )
        source = _view(text)
        if self._target != "cpu":
            if running:
                raise ScheduleError(f"{min(running)} is only for the target 'cpu'")
            return self._run_on_gpu(graph, source)
        if (pipeline := self._pipelines.get(id(graph))) is None:
            machine = host.machine(self._cpu)
            host.require_runnable(machine)
            pipeline = Pipeline(compile_graph(graph, machine, self._block_bits))
            self._pipelines[id(graph)] = pipeline
        items, compiled = source.nbytes if room is None else room, pipeline.graph
        sinks = [memory.zeros(compiled.buffers[each].size(items)) for each in compiled.sinks]
        job = Job(
            [(memory.address(source), source.nbytes)],
            [(memory.address(each), items) for each in sinks],
        )
        if (threads := running.get("threads")) is None:
            threads = host.default_threads() if "mode" in running else 1
        pipeline.run([job], running.get("mode", "data-pipeline"), threads, running.get("segment"))
        return sinks

    def _run_on_gpu(self, graph: Graph, source: memoryview) -> list[memoryview]:
        from polyopt.codegen.gpu.bits.compile import compile_for_gpu
        from polyopt.runtime.gpu.bit_runner import run_on_device
        from polyopt.runtime.gpu.choice import device_for

        device = device_for(self._target)
        if (compiled := self._gpu_graphs.get(id(graph))) is None:
            compiled = self._gpu_graphs[id(graph)] = compile_for_gpu(graph, self._target)
        parts = [source.cast("B")] if source.nbytes else []
        return run_on_device(compiled, device, parts, [(0, source.nbytes)])

    def _shaped(self, results: Sequence[object]) -> Any:
        return results[0] if self._graphs.trace.single else tuple(results)


def _view(text: ReadableBuffer) -> memoryview:
    try:
        view = memoryview(text)
    except TypeError:
        hint = "Encode it first." if isinstance(text, str) else None
        raise InputError(f"a text must be bytes, not {type(text).__name__}", hint=hint) from None
    memory.require_bytes(view)
    if not view.c_contiguous:
        raise InputError("a text must be contiguous in memory")
    return view


def _positions(bitmap: memoryview) -> Any:
    import numpy as np

    words = np.frombuffer(bitmap, np.uint64)
    busy = np.flatnonzero(words)
    found = np.flatnonzero(np.unpackbits(words[busy].view(np.uint8), bitorder="little").view(bool))
    return busy[found >> 6] * 64 + (found & 63)


def stage_of(program: Program) -> Graph:
    """For a stream graph: the kernels that `translate` runs."""
    return program._graphs.text
