"""Raw memory for compiled code, without NumPy."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import sys
from typing import TYPE_CHECKING, Any

from polyopt.base.errors import InputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# `mmap` has no name for it before Python 3.13. Only Linux reserves swap unless it is told not to.
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0
_ON_GPU = (2, 13)  # kDLCUDA and kDLCUDAManaged
_View = ctypes.c_void_p * 16  # room for a Py_buffer, whose first field is the address
_get = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def address(buffer: ReadableBuffer) -> int:
    """Where a contiguous buffer starts. That holds while the caller keeps a memoryview of it."""
    view = _View()
    _get(buffer, view, 0)
    start: int = view[0] or 0
    _release(view)
    return start


def require_bytes(text: memoryview) -> None:
    """NumPy's arrays of strings are buffers too, but they hold pointers or UTF-32."""
    if text.format.endswith(("O", "w")):
        hint = "Join the strings and encode them first."
        raise InputError("a text must be bytes, not an array of strings or objects", hint=hint)


def zeros(size: int, huge_pages: bool = False, sparse: bool = False) -> memoryview:
    """Bytes that start on a page, and that take no memory until they are touched.

    If `sparse`, few of them will be, so there may be more than the machine has.
    """
    try:
        pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | _NO_RESERVE * sparse)
    except (OSError, OverflowError):
        raise MemoryError(f"cannot allocate {size:,} bytes") from None
    if huge_pages or sparse:
        with contextlib.suppress(AttributeError, OSError):  # only Linux has them
            pages.madvise(mmap.MADV_HUGEPAGE if huge_pages else mmap.MADV_NOHUGEPAGE)
    return memoryview(pages)[:size]


def is_on_gpu(value: Any) -> bool:
    """Whether another library's array says so, through DLPack."""
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _ON_GPU
