"""Runs Python with the mock libcuda in place, so that any code can use the target "cuda".

    python -m tests.gpu.mock_process MODULE [ARGUMENT...]    as with `python -m`
    python -m tests.gpu.mock_process MODULE:FUNCTION         calls it with the mock

MOCK_CUDA_FOLDER holds the library, and MOCK_CUDA_FAULTS is JSON for `Faults`. Whenever kernels are
compiled to PTX they are also compiled for the simulator, and the mock runs that twin. Twins are
kept in the folder, because the PTX may come from the cache next time.
"""

import atexit
import ctypes
import hashlib
import importlib
import json
import os
import pickle
import runpy
import sys
from pathlib import Path

from polyopt.codegen.gpu import compile as compiler
from polyopt.runtime.gpu.drivers import LIBRARY
from tests.gpu.mock_libcuda import Faults, Libcuda

_Handler = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))


def _twin_file(ptx):
    return Path(os.environ["MOCK_CUDA_FOLDER"], f"{hashlib.sha256(ptx).hexdigest()}.twin")


def _twin_of(ptx):
    return pickle.loads(file.read_bytes()) if (file := _twin_file(ptx)).exists() else None


def _with_twins(compile_kernels):
    def compile_both(kernels, target):
        image = compile_kernels(kernels, target)
        if target == "cuda" and not (file := _twin_file(image.code)).exists():
            file.write_bytes(pickle.dumps(compile_kernels(kernels, "cuda-sim")._replace(faults=())))
        return image

    return compile_both


def install():
    faults = Faults(**json.loads(os.environ.get("MOCK_CUDA_FAULTS", "{}")))
    cuda, process = Libcuda(faults, _twin_of), os.getpid()
    # Once it is loaded, whoever asks for a library of this name gets this one.
    library = ctypes.CDLL(str(Path(os.environ["MOCK_CUDA_FOLDER"], LIBRARY)), os.RTLD_GLOBAL)
    slot = ctypes.c_void_p.in_dll(library, "mock_handler")
    slot.value = ctypes.cast(handler := _Handler(cuda.handle), ctypes.c_void_p).value
    sys.setdlopenflags(os.RTLD_LAZY)  # PyCUDA is linked to many more functions than it calls
    compiler.compile_kernels = _with_twins(compiler.compile_kernels)

    def finish(handler):
        if os.getpid() == process and (leaks := cuda.leaks()):
            print(f"mock libcuda: left at exit: {leaks}", file=sys.stderr)
        slot.value = None

    atexit.register(finish, handler)
    return cuda


if __name__ == "__main__":
    mock = install()
    del sys.argv[0]
    module, _, test = sys.argv[0].partition(":")
    if test:
        function = getattr(importlib.import_module(module), test)
        getattr(function, "body", function)(mock)  # a test marked `mocked` has a body
    else:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
