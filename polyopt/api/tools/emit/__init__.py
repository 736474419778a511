"""`emit`: the code for a call, as text in one of several forms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.api.calls.outcomes import argument_values
from polyopt.api.dispatch import Dispatcher
from polyopt.api.tools.emit.verilog import emit_verilog
from polyopt.base.errors import InputError
from polyopt.base.options import EMIT_FORMATS
from polyopt.base.turns import COMPILER
from polyopt.frontend.c.source import CSource
from polyopt.passes import c, cpu, gpu, parabix


def emit(dispatcher: Dispatcher, to: str, values: Sequence[object], testbench: bool) -> str:
    if to not in EMIT_FORMATS:
        raise InputError(f"cannot emit {to!r}; choose {' or '.join(map(repr, EMIT_FORMATS))}")
    if to == "verilog":
        return emit_verilog(dispatcher, values, testbench)
    if to == "ptx" and dispatcher.options.target == "cpu":
        dispatcher = dispatcher.updated({"target": "cuda"})
    if dispatcher.on_gpu and to in ("c", "pablo"):
        raise InputError(f"code for a GPU has no {to!r} form; choose 'ptx' or 'llvm'")
    arguments = dispatcher.describe(values)
    nest, options = dispatcher.nest(arguments), dispatcher.options_for(arguments)
    if not (sizes := dispatcher.sizes(arguments)).small:  # small ones only stand for their types
        nest = replace(nest, sizes=replace(sizes, fixed=frozenset()) if to == "c" else sizes)
    with COMPILER:
        machine, source = dispatcher.target.machine, dispatcher.program.source
        if dispatcher.is_parabix(to):
            if to == "c":
                raise InputError(
                    "the parabix target has no C form; choose 'pablo', 'llvm' or 'asm'"
                )
            return parabix.emit(nest, *argument_values(nest, arguments), machine, to)
        if to != "c":
            return (gpu.emit if dispatcher.on_gpu else cpu.emit)(nest, options, machine, to)
        if isinstance(source, CSource):
            macros = [name for name, _ in source.request.defines]
            return c.emit_in_place(source.excerpts(), macros, options, machine)
        return c.emit(nest, options, machine)
