"""Builds emitted C, and calls it as the comment at its head says."""

import ctypes
import re
import shutil
import subprocess

import numpy as np
import pytest

WARNINGS = ("-Wall", "-Wextra", "-Werror")
_NAMES = {"gcc": ("gcc",), "clang": ("clang", *(f"clang-{v}" for v in range(22, 13, -1)))}
_DTYPES = {"double": "float64", "float": "float32", "_Bool": "bool"}


def installed(compiler):
    return [name for name in _NAMES.get(compiler, (compiler,)) if shutil.which(name)]


def find(compiler):
    return next(iter(installed(compiler)), None) or pytest.skip(f"needs {compiler}")


def compile_quietly(compiler, source, output, *flags):
    """Even a note counts as a failure."""
    command = [find(compiler), *WARNINGS, source, "-o", output, *flags]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode and re.search(r"cannot (find|open).*(omp|san)", done.stderr):
        pytest.skip(f"{compiler} lacks a library for {' '.join(flags)}")
    assert (done.returncode, done.stderr) == (0, ""), done.stderr[:3000]


def library(text, folder, compiler="gcc", flags=("-O1", "-march=native", "-fopenmp")):
    source = folder / f"unit{len(list(folder.iterdir()))}.c"
    source.write_text(text, errors="surrogateescape")
    compile_quietly(compiler, source, source.with_suffix(".so"), *flags, "-shared", "-fPIC", "-lm")
    return ctypes.CDLL(str(source.with_suffix(".so")))


def signature(text):
    """The public function's name, and the type and name of each parameter."""
    name, parameters = re.search(r"^int (polyopt_\w+)\(([^)]*)\);", text, re.M).groups()
    return name, re.findall(r"(\w+) \*?(\w+)(?:,|$)", parameters)


def arguments(text, values):
    """Each array, followed by its extents and the strides that the signature asks for."""
    values, array = list(values), None
    for kind, name in signature(text)[1]:
        if array is not None and (found := re.search(r"_(shape|stride)(\d)$", name)):
            axis = int(found[2])
            strides = [stride // array.itemsize for stride in array.strides]
            yield np.int64((array.shape if found[1] == "shape" else strides)[axis])
        elif isinstance(values[0], np.ndarray):
            yield (array := values.pop(0))
        else:
            yield np.dtype(_DTYPES.get(kind, kind.removesuffix("_t"))).type(values.pop(0))


def foreign(value):
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return np.ctypeslib.as_ctypes_type(value.dtype)(value.item())


def load(text, folder, *how):
    """A function from the Python arguments, and an array for each result, to the status."""
    function = getattr(library(text, folder, *how), signature(text)[0])
    return lambda *values: function(*map(foreign, arguments(text, values)))


def program(call, values, declarations=""):
    """A `main` that holds the values, makes the call, and writes every array to its output.

    Each array is a block of its own on the heap, where a sanitiser sees its ends.
    """
    lines, passed, dumps = [], [], []
    for at, value in enumerate(values):
        if isinstance(value, np.ndarray):
            data = "".join(f"\\{byte:o}" for byte in value.tobytes("A"))
            lines.append(f'void *x{at} = copy(malloc({value.nbytes}), "{data}", {value.nbytes});')
            dumps.append(f"fwrite(x{at}, 1, {value.nbytes}, stdout); free(x{at});")
        passed.append(f"x{at}" if isinstance(value, np.ndarray) else repr(value.item()))
    headers = [f"#include <{name}.h>" for name in ("stdio", "stdlib", "string")]
    # Behind a pointer, since GCC 12 with AVX-512 miscompiles some copies of literals.
    lines.insert(0, "void *(*volatile copy)(void *, const void *, size_t) = memcpy;")
    body = [*lines, f"int status = {call(passed)};", *dumps, "return status;"]
    return "\n".join([*headers, declarations, "int main(void) {", *body, "}", ""])


def read_back(output, values):
    """Fills the arrays from what such a program wrote."""
    for array in (value for value in values if isinstance(value, np.ndarray)):
        data, output = output[: array.nbytes], output[array.nbytes :]
        order = "F" if np.isfortran(array) else "C"
        array[...] = np.frombuffer(data, array.dtype).reshape(array.shape, order=order)


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        if isinstance(ours, np.ndarray) and ours.dtype.kind == "f":
            tolerance = 1e-9 if ours.itemsize == 8 else 1e-4
            np.testing.assert_allclose(ours, theirs, tolerance, 0)
        else:
            np.testing.assert_array_equal(ours, theirs)
