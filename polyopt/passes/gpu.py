"""A nest for a GPU: scheduled, cut into launches, and compiled to kernels and their host code."""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.hosting import host_source, listing
from polyopt.codegen.gpu.launches import Launches, lower_launches
from polyopt.codegen.gpu.shapes import lone_loops
from polyopt.codegen.realise.gpu.fronts import realise_fronts
from polyopt.nest.ir import Nest
from polyopt.partitions.cost.gpu import GpuModel
from polyopt.passes.compiled import Compiled
from polyopt.passes.nests import Backend, Scheduled, schedule
from polyopt.runtime.gpu.nests import NestProgram

_ONE_THREAD = "in `{}`, the loop on line {} runs on one thread of the GPU; `explain` says why"


def backend(machine: Machine) -> Backend:
    return Backend(GpuModel(machine), realise_fronts)


def compile_nest(
    nest: Nest, options: Options, machine: Machine, careful: bool
) -> Compiled[NestProgram]:
    scheduled = schedule(nest, options, backend(machine), careful)
    launches = _launches(scheduled, options)
    if not careful:
        scheduled = replace(scheduled, notices=scheduled.notices + _serial(scheduled.nest))
    kernels = compile_kernels(launches.kernels, options.target)
    return scheduled.compiled(nest, NestProgram(kernels, *host_source(launches)))


def emit(nest: Nest, options: Options, machine: Machine, to: str) -> str:
    return listing(_launches(schedule(nest, options, backend(machine)), options), to)


def _launches(scheduled: Scheduled, options: Options) -> Launches:
    return lower_launches(
        scheduled.nest, scheduled.preconditions, checked=scheduled.checked, fuse=options.reassociate
    )


def _serial(nest: Nest) -> tuple[str, ...]:
    """One thread of a GPU is far slower than a CPU's."""
    lines = [loop.span.line for loop in lone_loops(nest.body) if loop.span][:1]
    return tuple(_ONE_THREAD.format(nest.name, line) for line in lines)
