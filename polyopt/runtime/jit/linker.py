"""LLVM's linker, which loads object code on any system."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Iterable, Mapping

import llvmlite.binding as llvm

from polyopt.base.errors import InternalError
from polyopt.base.turns import LLVM
from polyopt.runtime import host
from polyopt.runtime.jit import backend

_numbers = itertools.count()


def link(code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> llvm.ResourceTracker:
    with LLVM:
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, address in imports.items():
            builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        try:
            return builder.link(_linker(), f"polyopt{next(_numbers)}")
        except RuntimeError as error:
            raise InternalError(f"cannot link compiled code: {error}") from None


@functools.cache
def _linker() -> llvm.LLJIT:
    target = backend.target_machine(host.machine(None).triple)
    linker = llvm.create_lljit_compiler(target, use_jit_link=True, suppress_errors=True)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(linker))  # workers outlive the interpreter
    return linker
