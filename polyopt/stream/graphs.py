"""`Graph`, and the functions that make one."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from polyopt.base.errors import InputError, ScheduleError, SpecError
from polyopt.base.options import Options, require_device_target
from polyopt.base.scalars import Scalar
from polyopt.base.turns import COMPILER
from polyopt.bits import Program
from polyopt.frontend.python.capturing.ports import GivenArray
from polyopt.runtime import host
from polyopt.runtime.pipeline.compiled import CompiledGraph
from polyopt.runtime.pipeline.on_demand import Chunks, Feed, Running, driven
from polyopt.runtime.products import remembered
from polyopt.stream import parts
from polyopt.stream.ends import feed_of, writer
from polyopt.stream.parts import Deal, Duplicate, Gather, Joined, Part, Written, arity, label
from polyopt.stream.values import Given, given_to

if TYPE_CHECKING:
    from polyopt.stream.explaining import GraphReport

OPTIMISATIONS = ("batching", "fusion", "fission")
_MEMORY = 1 << 30
_MOST_SOURCES = 62

Sections = list[CompiledGraph[Any]]  # each feeds the next, on a CPU or on a GPU
Types = DTypeLike | Sequence[DTypeLike | None] | None  # for all sources, or for each


class RunOptions(TypedDict, total=False):
    dtype: Types
    threads: int | None
    target: str
    buffer: int | None
    memory: int
    optimisations: Collection[str]


class Graph:
    """A kernel, or kernels joined by streams. It is compiled when it first runs on each type."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self.inputs, self.outputs = arity(part)
        self._built: dict[str, Sections] = {}

    def __repr__(self) -> str:
        return f"<stream graph {label(self._part)}>"

    def __reduce__(self) -> tuple[type[Graph], tuple[Part]]:
        """A pickle holds no compiled code."""
        return Graph, (self._part,)

    def __call__(self, /, *args: object, **kwargs: object) -> Graph:
        """A kernel with values for the parameters that are not streams: constants, and state."""
        if not isinstance(part := self._part, Written):
            raise TypeError(f"{self!r} takes no constants; to run it, call its run()")
        try:
            bound = part.signature.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{label(part)}(): {error}; to run it, call its run()") from None
        return Graph(replace(part, given={**part.given, **bound}))

    def run(self, /, *sources: Any, out: Any = None, **options: Unpack[RunOptions]) -> Any:
        """The output as an array, or a tuple of them. With `out`, how many items went there."""
        with contextlib.ExitStack() as stack:
            types, chunks = self._start(sources, options, stack, at_once=out is None)
            if out is None:
                columns = [*zip(*chunks, strict=True)] or [()] * self.outputs
                return self._shaped([*map(_joined, columns, types)])
            sinks = out if isinstance(out, tuple | list) else (out,)
            if len(sinks) != self.outputs:
                raise InputError(
                    f"the graph has {self.outputs} outputs, and `out` has {len(sinks)}"
                )
            paths = [
                os.path.realpath(each) for each in sinks if isinstance(each, str | os.PathLike)
            ]
            if any(paths.count(each) > 1 and each != os.devnull for each in paths):
                raise InputError("`out` names one file twice")
            writers, counts = (
                [stack.enter_context(writer(each)) for each in sinks],
                [0] * len(sinks),
            )
            for pieces in chunks:
                for at, piece in enumerate(pieces):
                    if len(piece):
                        writers[at](piece)
                        counts[at] += len(piece)
            return self._shaped(counts)

    def chunks(self, /, *sources: Any, **options: Unpack[RunOptions]) -> Iterator[Any]:
        """The output a piece at a time, in bounded memory. Sources are read only on demand."""
        with contextlib.ExitStack() as stack:
            for pieces in self._start(sources, options, stack, at_once=False)[1]:
                if any(map(len, pieces)):
                    yield self._shaped(pieces)

    def interpret(self, /, *sources: Any, dtype: Types = None) -> Any:
        """What `run` gives, worked out slowly by firing the plain functions."""
        from polyopt.stream import interpreter, translation

        with contextlib.ExitStack() as stack:
            feeds = self._feeds(sources, dtype, stack)
            whole = [np.concatenate([*_drained(each)]) for each in feeds]
        given = given_to(self._part)
        with COMPILER:
            graph = translation.translated(self._part, given, [each.scalar for each in feeds])
        return self._shaped(interpreter.interpret(self._part, given, graph, whole))

    def explain(
        self,
        /,
        *dtypes: Any,
        target: str = "cpu",
        optimisations: Collection[str] = OPTIMISATIONS,
    ) -> GraphReport:
        """The graph with its rates, and what is fused and split. Nothing is run.

        Each argument is a source's dtype, or an array of it. The default is float64.
        """
        from polyopt.passes.stream import Settings
        from polyopt.stream import explaining, translation

        given = given_to(self._part)
        default = np.uint8 if parts.starts_with_bits(self._part) else np.float64
        kinds = dtypes or [default] * self.inputs
        empty = [each[:0] if isinstance(each, np.ndarray) else np.empty(0, each) for each in kinds]
        types = [each.scalar for each in self._feeds(empty, None, contextlib.ExitStack())]
        _require_known(target, optimisations)
        with COMPILER:
            graph = translation.translated(self._part, given, types)
            settings = Settings(target, optimisations, host.machine())
            return explaining.GraphReport(self._part, graph, settings)

    def _feeds(
        self, sources: Sequence[Any], dtype: Types, stack: contextlib.ExitStack
    ) -> list[Feed]:
        if len(sources) != self.inputs:
            raise InputError(f"the graph takes {self.inputs} sources, and is given {len(sources)}")
        if not self.outputs:
            hint = "A kernel gives an item with dst.push(value), where dst is a parameter."
            raise ScheduleError(f"`{label(self._part)}` has no output stream", hint=hint)
        if self.inputs > _MOST_SOURCES:
            raise ScheduleError(f"a graph has at most {_MOST_SOURCES} inputs")
        dtypes: Any = dtype if isinstance(dtype, tuple | list) else [dtype] * self.inputs
        if len(dtypes) != self.inputs:
            raise InputError(
                f"the graph takes {self.inputs} sources, and `dtype` has {len(dtypes)}"
            )
        return [feed_of(each, kind, stack) for each, kind in zip(sources, dtypes, strict=True)]

    def _start(
        self,
        sources: Sequence[Any],
        options: RunOptions,
        stack: contextlib.ExitStack,
        at_once: bool,
    ) -> tuple[list[Scalar], Chunks]:
        if unknown := options.keys() - RunOptions.__annotations__:
            known = ", ".join(RunOptions.__annotations__)
            raise ScheduleError(f"there is no option {min(unknown)!r}; the options are {known}")
        target = options.get("target", "cpu")
        optimisations = options.get("optimisations", OPTIMISATIONS)
        _require_known(target, optimisations)
        threads = Options().updated({"threads": options.get("threads")}).threads
        buffer, memory = options.get("buffer"), options.get("memory", _MEMORY)
        for name, value in ("buffer", 1 if buffer is None else buffer), ("memory", memory):
            if not isinstance(value, Integral) or int(value) < 1:
                raise ScheduleError(f"{name} must be a positive integer, not {value!r}")
        buffer = min(int(buffer or 0), 1 << 24) if "batching" in optimisations else 1
        feeds = self._feeds(sources, options.get("dtype"), stack)
        given = given_to(self._part)
        sections = self._compiled(given, [each.scalar for each in feeds], target, optimisations)
        how = Running(target, threads or host.default_threads(), buffer, memory, at_once)
        return _types(sections[-1]), _chunks(sections, given, feeds, how)

    def _compiled(
        self, given: dict[int, Given], types: list[Scalar], target: str, chosen: Collection[str]
    ) -> Sections:
        machine = host.machine()

        def build() -> Sections:
            from polyopt.passes.stream import Settings, compile_stream
            from polyopt.stream.translation import translated

            graph = translated(self._part, given, types)
            return compile_stream(graph, Settings(target, chosen, machine))

        how = (target, sorted(set(chosen)), machine, np.__version__)
        values = [each.key for each in given.values()]
        key = ascii(("stream graph", parts.shape(self._part), values, types, how))
        with COMPILER:
            if key not in self._built:
                self._built[key] = remembered(key, build)
        return self._built[key]

    def _shaped(self, results: Sequence[Any]) -> Any:
        return results[0] if self.outputs == 1 else tuple(results)


def _chunks(sections: Sections, given: dict[int, Given], feeds: list[Feed], how: Running) -> Chunks:
    arrays = {
        f"{at} {name}": np.array(value.items if isinstance(value, GivenArray) else [value])
        for at, own in given.items()
        for name, value in own.values.items()
        if isinstance(value, GivenArray | float | np.floating)
    }
    for section in sections:
        if section.driver:
            chunks = driven(section, arrays, feeds, how)
        else:
            from polyopt.runtime.gpu.firing_runner import offloaded

            chunks = offloaded(section, arrays, feeds, how)
        feeds = [Feed((only for (only,) in chunks), _types(section)[0])]  # of the next one, if any
    return chunks


def _types(section: CompiledGraph[Any]) -> list[Scalar]:
    return [Scalar(section.buffers[each].dtype) for each in section.sinks]


def _require_known(target: str, optimisations: Collection[str]) -> None:
    require_device_target(target)
    is_collection = isinstance(optimisations, Collection) and not isinstance(optimisations, str)
    if not is_collection or not set(optimisations) <= set(OPTIMISATIONS):
        raise ScheduleError(f"optimisations must be some of {OPTIMISATIONS}, not {optimisations!r}")


def _joined(pieces: Sequence[Any], scalar: Scalar) -> Any:
    """A lone piece is kept, unless it would hold on to a larger buffer."""
    if len(pieces) == 1 and pieces[0].base is not None and pieces[0].base.size == len(pieces[0]):
        return pieces[0]
    return np.concatenate([np.empty(0, scalar.value), *pieces])


def _drained(feed: Feed) -> Iterator[Any]:
    while True:
        yield feed.pending.copy()
        if feed.has_ended:
            return
        feed.take(len(feed.pending))
        feed.refill()


Stage = Graph | Program
Weights = int | Sequence[int]


def kernel(function: Callable[..., None]) -> Graph:
    """A kernel whose body is one firing. It pops from and pushes to some of its parameters."""
    if not isinstance(function, FunctionType):
        raise SpecError(
            f"a stream kernel is made from a function written with def, not {function!r}"
        )
    made = Graph(Written.of(function))
    functools.update_wrapper(made, function, updated=())
    return made


identity = Graph(Duplicate(1))


def pipeline(*stages: Stage) -> Graph:
    """Each stage's outputs are the next one's inputs, in order."""
    own = _parts(stages, "a pipeline")
    for first, second in itertools.pairwise(own):
        if (given := arity(first)[1]) != (taken := arity(second)[0]):
            raise ScheduleError(
                f"`{label(first)}` gives {given} streams, and `{label(second)}` takes {taken}"
            )
    return Graph(Joined(own, in_series=True))


def parallel(*stages: Stage) -> Graph:
    """The stages side by side, with all their inputs and all their outputs, in order."""
    return Graph(Joined(_parts(stages, "parallel"), in_series=False))


def splitjoin(
    *branches: Stage,
    split: str | Weights | Graph = "duplicate",
    join: str | Weights | Graph | None = "roundrobin",
) -> Graph:
    """One stream goes to all the branches, and their outputs are merged into one.

    `split` is "duplicate" or "roundrobin", and `join` is "roundrobin". Either may instead be how
    many items each branch has in a round, or a kernel. With no `join` the outputs stay apart.
    """
    middle = Graph(Joined(_parts(branches, "a split-join"), in_series=False))
    is_duplicate = isinstance(split, str) and split == "duplicate"
    first = Graph(Duplicate(middle.inputs)) if is_duplicate else _dealer(Deal, split, middle.inputs)
    return pipeline(
        first, middle, *([] if join is None else [_dealer(Gather, join, middle.outputs)])
    )


def _dealer(kind: type[Deal | Gather], how: object, count: int) -> Graph:
    if isinstance(how, Graph):
        return how
    each: Any = 1 if isinstance(how, str) and how == "roundrobin" else how
    weights = tuple(each) if isinstance(each, list | tuple | np.ndarray) else (each,) * count
    if len(weights) != count or not all(isinstance(n, Integral) and int(n) > 0 for n in weights):
        name, others = ("split", '"duplicate", ') if kind is Deal else ("join", "None, ")
        choices = f'{others}"roundrobin", a kernel, or {count} positive weights'
        raise ScheduleError(f"{name} must be {choices}, not {how!r}")
    return Graph(kind(tuple(map(int, weights))))


def _parts(stages: Sequence[object], what: str) -> tuple[Part, ...]:
    if not stages:
        raise ScheduleError(f"{what} needs at least one stage")
    for each in stages:
        if not isinstance(each, Graph | Program):
            hint = "Mark a function with @stream.kernel, and pass a list of stages as *stages."
            raise SpecError(f"{each!r} is not a stream kernel, a graph or a bit program", hint=hint)
    return tuple(each._part if isinstance(each, Graph) else each for each in stages)  # type: ignore[misc]
