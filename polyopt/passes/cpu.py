"""A nest for the CPU: scheduled, lowered, and compiled by LLVM."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.codegen import low
from polyopt.codegen.llvm.compile import assembly_text, compile_function, llvm_text
from polyopt.codegen.lower.function import lower
from polyopt.codegen.realise.tiles import realise_tiling
from polyopt.nest.ir import Nest
from polyopt.partitions.cost.cpu import CpuModel
from polyopt.passes.compiled import Compiled
from polyopt.passes.nests import Backend, Scheduled, schedule
from polyopt.runtime.jit.loading import Binary


def backend(machine: Machine) -> Backend:
    return Backend(CpuModel(machine), realise_tiling)


def lowered(
    nest: Nest, options: Options, machine: Machine, careful: bool = False
) -> tuple[Scheduled, low.Function]:
    scheduled = schedule(nest, options, backend(machine), careful)
    return scheduled, lower(
        scheduled.nest,
        scheduled.preconditions,
        machine,
        checked=scheduled.checked,
        disjoint=not careful,
        fuse=options.reassociate,
    )


def compile_nest(nest: Nest, options: Options, machine: Machine, careful: bool) -> Compiled[Binary]:
    scheduled, function = lowered(nest, options, machine, careful)
    return scheduled.compiled(nest, compile_function(function, machine, bool(nest.sizes.typical)))


def emit(nest: Nest, options: Options, machine: Machine, to: str) -> str:
    _, function = lowered(nest, options, machine)
    return (llvm_text if to == "llvm" else assembly_text)(function, machine)
