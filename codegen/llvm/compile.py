"""Compiles a function of the low IR to object code, or to LLVM or assembly text for reading."""

from __future__ import annotations

import functools

from polyopt.base.errors import Fault
from polyopt.base.machine import Machine
from polyopt.codegen import low
from polyopt.codegen.llvm.builder import Module, identifier
from polyopt.codegen.llvm.statements import Unit, emit_kernel
from polyopt.codegen.low.verify import verify
from polyopt.runtime.jit import backend
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.products import remembered

# LLVM's time grows faster than a function does. The textbook kernels' longest have 4,000 lines.
_QUICK_LINES, _CRUDE_LINES = 25_000, 150_000


def compile_function(function: low.Function, machine: Machine, shared: bool = False) -> Binary:
    """If it may be `shared`, the object code is cached by itself, for other equal plans."""
    unit = _translate(function, machine)
    text = str(unit.module)
    longest = max(each.count("\n") for each in text.split("\ndefine "))
    effort = longest > _QUICK_LINES, longest > _CRUDE_LINES
    build = functools.partial(backend.object_code, text, machine.triple, *effort)
    code = remembered(("object code", text, machine.triple), build) if shared else build()
    return Binary(code, unit.symbol, tuple(unit.faults), 8 * len(function.parameters))


def module_text(
    function: low.Function, machine: Machine, faults: dict[Fault, int] | None = None
) -> str:
    """The module before optimisation. Its faults join those given, and are numbered among them."""
    return str(_translate(function, machine, faults).module)


def symbol(function: low.Function) -> str:
    # The prefix keeps a kernel called `exp` from standing in for the C library's.
    return f"kernel_{identifier(function.name)}"


def llvm_text(function: low.Function, machine: Machine) -> str:
    """The module after optimisation."""
    return backend.optimised_text(str(_translate(function, machine).module), machine.triple)


def assembly_text(function: low.Function, machine: Machine) -> str:
    return backend.assembly(str(_translate(function, machine).module), machine.triple)


def _translate(
    function: low.Function, machine: Machine, faults: dict[Fault, int] | None = None
) -> Unit:
    verify(function)
    module = Module(attributes(machine))
    unit = Unit(module, symbol(function), function.fuse, {} if faults is None else faults)
    emit_kernel(unit, function)
    return unit


def attributes(machine: Machine) -> str:
    settings = {
        "target-features": machine.features,
        "tune-cpu": machine.cpu,
        "prefer-vector-width": str(8 * machine.vector_bytes),  # Intel's tuning would say 256
    }
    if "linux" in machine.triple:
        settings["probe-stack"] = "inline-asm"  # a large frame must not step over the guard page
    return " ".join(["nounwind", *(f'"{key}"="{value}"' for key, value in settings.items())])
