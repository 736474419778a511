"""Our own loader of object files, against LLVM's linker."""

import ctypes
import math
import platform
import sys

import pytest

from polyopt.runtime import host
from polyopt.runtime.jit import backend, elf, linker, loading
from polyopt.runtime.jit.loading import support_code

ours_applies = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="LLVM links on this system"
)

SOURCE = """
@calls = internal global i64 0, align 128
@first = internal global double 0.5
@second = internal constant double 2.5
@table = global [2 x ptr] [ptr @first, ptr @second]
@given = external global double
declare double @cos(double)

define double @f(i64 %at) {
  %slot = getelementptr ptr, ptr @table, i64 %at
  %place = load ptr, ptr %slot
  %x = load double, ptr %place
  %cosine = call double @cos(double %x)
  %earlier = atomicrmw add ptr @calls, i64 1 monotonic
  %count = sitofp i64 %earlier to double
  %scale = load double, ptr @given
  %scaled = fmul double %count, %scale
  %sum = fadd double %cosine, %scaled
  %result = fadd double %sum, 1.25
  ret double %result
}
"""


def compiled(text):
    return backend.object_code(text, host.machine(None).triple)


@pytest.mark.parametrize("link", [pytest.param(elf.Library, marks=ours_applies), linker.link])
def test_data_constants_imports_and_the_c_library(link):
    given = ctypes.c_double(10)
    library = link(compiled(SOURCE), {"given": ctypes.addressof(given)}, ["f"])
    f = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(library["f"])
    assert [f(0), f(1)] == [math.cos(0.5) + 1.25, math.cos(2.5) + 10 + 1.25]


@ours_applies
def test_it_loads_the_support_code():
    assert support_code(host.machine(None)).startswith(b"\x7fELF")
    assert isinstance(loading._runtime()._library, elf.Library)


@pytest.mark.parametrize(
    "text",
    [
        SOURCE.replace("@cos", "@no_such_function"),
        SOURCE.replace("internal global i64", "thread_local global i64"),
        SOURCE.replace("@f(", "@g("),
    ],
)
def test_the_rest_is_left_to_llvm(text):
    with pytest.raises(elf.Unsupported):
        elf.Library(compiled(text), {"given": 8}, ["f"])


def test_the_host_is_the_same_from_the_cache(monkeypatch):
    asked = host._host.__wrapped__()
    if host._signature():
        monkeypatch.setattr(host, "_ask_llvm", None)
    assert host._host.__wrapped__() == asked == host.machine(None)
