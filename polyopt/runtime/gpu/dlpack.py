"""Arrays on a GPU that are lent through DLPack. NumPy reads only those on the host."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any

from polyopt.runtime.gpu.calls import LEGACY_STREAM

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # NumPy's letters for DLDataTypeCode
_READ_ONLY = 1
_VERSIONED, _PLAIN = b"dltensor_versioned", b"dltensor"
_is_named, _contents = (
    ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)((name, ctypes.pythonapi))
    for result, name in ((ctypes.c_int, "PyCapsule_IsValid"), (c_uint64, "PyCapsule_GetPointer"))
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager_and_deleter", c_uint64 * 2),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


def order(value: Any) -> None:
    """Makes the legacy stream wait for whichever stream the array's library is working on."""
    value.__dlpack__(stream=LEGACY_STREAM)


def interface(value: Any) -> dict[str, Any]:
    """In the words of `__cuda_array_interface__`. It holds for as long as the array lives."""
    capsule = value.__dlpack__(stream=LEGACY_STREAM, max_version=(1, 0), copy=False)
    if _is_named(capsule, _VERSIONED):
        managed = _Versioned.from_address(_contents(capsule, _VERSIONED))
        tensor, read_only = managed.tensor, bool(managed.flags & _READ_ONLY)
    else:  # the older form cannot say that an array may be written
        tensor, read_only = _Tensor.from_address(_contents(capsule, _PLAIN)), True
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise ValueError("its elements are of a type that NumPy lacks")
    size, axes = tensor.bits // 8, range(tensor.ndim)
    return {
        "data": (tensor.data + tensor.offset, read_only),
        "shape": [tensor.shape[at] for at in axes],
        "strides": [tensor.strides[at] * size for at in axes] if tensor.strides else None,
        "typestr": f"={_KINDS[tensor.code]}{size}",
        "stream": LEGACY_STREAM,
    }
