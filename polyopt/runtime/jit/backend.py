"""LLVM's optimiser and code generator, applied to a module given as text.

A module is compiled for the baseline of its architecture. A function that may use more says so in
its `target-features` attribute.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import llvmlite.binding as llvm

from polyopt.base.errors import InternalError
from polyopt.base.machine import GPU, architecture_of
from polyopt.base.turns import LLVM
from polyopt.runtime.attending import attended

LLVM_VERSION: int = llvm.llvm_version_info[0]
_BASELINES = {"x86_64": "x86-64", "aarch64": "generic"}

# A driver compiles PTX for whichever GPU it has, from this generation on.
_OLDEST_GPU, _PTX_VERSION = "sm_75", "+ptx70"


@attended
def object_code(text: str, triple: str, quick: bool = False, crude: bool = False) -> bytes:
    """If `quick`, with fewer passes: enough for straight-line code, and for that written by hand.

    If also `crude`, instructions and registers are chosen in one sweep, in linear time.
    """
    with _optimised(text, triple, quick, crude) as (module, target):
        return bytes(target.emit_object(module))


@attended
def assembly(text: str, triple: str, quick: bool = False) -> str:
    with _optimised(text, triple, quick) as (module, target):
        return str(target.emit_assembly(module))


@attended
def optimised_text(text: str, triple: str, quick: bool = False) -> str:
    with _optimised(text, triple, quick) as (module, _):
        return str(module)


@attended
def ptx(text: str, library: bytes | None) -> str:
    """The library is bitcode, of which only the functions that the module calls are kept."""
    with _optimised(text, GPU.triple, library=library) as (module, target):
        return str(target.emit_assembly(module))


@functools.cache
def initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()


def target_machine(triple: str, level: int = 3) -> llvm.TargetMachine:
    initialise()
    target = llvm.Target.from_triple(triple)
    if triple == GPU.triple:
        return target.create_target_machine(cpu=_OLDEST_GPU, features=_PTX_VERSION, opt=level)
    return target.create_target_machine(
        cpu=_BASELINES[architecture_of(triple)], opt=level, reloc="pic", codemodel="small"
    )


@contextmanager
def _optimised(
    text: str, triple: str, quick: bool = False, crude: bool = False, library: bytes | None = None
) -> Iterator[tuple[llvm.ModuleRef, llvm.TargetMachine]]:
    with (
        LLVM,
        _unscheduled() if quick else nullcontext(),
        target_machine(triple, 0 if crude else 1 if quick else 3) as target,
        llvm.create_context() as context,
    ):
        header = f'target datalayout = "{target.target_data}" target triple = "{triple}" '
        with _parse(header + text, context) as module:
            module.name = "polyopt"
            if library:
                _link(module, llvm.parse_bitcode(library, context))
            _optimise(module, target, quick)
            yield module, target


@contextmanager
def _unscheduled() -> Iterator[None]:
    """Keeps instructions in their order. On a long block, reordering is nine tenths of the time.

    Level 1 leaves out the second scheduler. The first has only this switch, for the whole process.
    """
    llvm.set_option("polyopt", "-enable-misched=false")
    try:
        yield
    finally:
        llvm.set_option("polyopt", "-enable-misched=true")


def _parse(text: str, context: llvm.ContextRef) -> llvm.ModuleRef:
    try:
        module = llvm.parse_assembly(text, context)
    except RuntimeError as error:
        raise InternalError(f"LLVM cannot read the generated code: {error}") from None
    try:
        module.verify()
    except RuntimeError as error:
        module.close()
        raise InternalError(f"LLVM rejects the generated code: {error}") from None
    return module


def _link(module: llvm.ModuleRef, library: llvm.ModuleRef) -> None:
    library.triple, library.data_layout = module.triple, module.data_layout
    names = [each.name for each in library.functions if not each.is_declaration]
    module.link_in(library)
    for each in module.functions:
        if each.name in names:
            each.linkage = llvm.Linkage.internal


def _optimise(module: llvm.ModuleRef, target: llvm.TargetMachine, quick: bool) -> None:
    # Level 3 is the one that unswitches loops. The vectors are already in the code.
    with llvm.create_pipeline_tuning_options(speed_level=3) as tuning:
        tuning.loop_vectorization = False
        tuning.loop_interleaving = False
        tuning.slp_vectorization = False
        with (
            llvm.create_pass_builder(target, tuning) as builder,
            _quick_passes() if quick else builder.getModulePassManager() as passes,
        ):
            passes.run(module, builder)


def _quick_passes() -> llvm.ModulePassManager:
    """Combining instructions would take longer than all the rest, and gains bit logic nothing."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    return passes
