"""A second call runs no Python, and yet does all that the first did."""

import array
import mmap
import sys

import numpy as np
import pytest

import polyopt
from polyopt.api.calls.direct import abi, code
from polyopt.runtime import host
from tests.api.calls.support import add, again, directly, kernel_of, python_calls, spelt, total

TYPES = [np.dtype(code).type for code in "?bBhHiIlLfd"]


def test_this_process_is_as_described():
    assert abi.is_as_described()


def test_python_serves_a_process_that_is_not(monkeypatch):
    monkeypatch.setattr(abi, "is_as_described", lambda: False)
    kernel = total.options()
    for _ in range(2):
        result, names = python_calls(kernel, np.arange(4))
        assert result == 6 and names


def test_the_entry_compiles_for_aarch64():
    assert code.object_code(host.machine("neoverse-n1"))[18] == 183  # ELF's number for it


@pytest.mark.parametrize("kind", [*TYPES, bool, int, float])
def test_numbers_go_in_and_come_out(kind):
    kernel = kernel_of("def f(x, v):\n    x[0] = v\n    return x[0], v, x")
    x = np.zeros(1, kind)
    if x.dtype.kind in "iu":
        values = [np.iinfo(kind).min, np.iinfo(kind).max, 0, 100]
    else:
        values = [0, 1] if x.dtype.kind == "b" else [-0.0, 0.1, np.inf, np.nan]
    for value in map(kind, values):
        found = again(kernel, x, value)
        assert found[2] is x
        assert spelt(found) == spelt(kernel.py_func(x.copy(), value))


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        "return ()",
        "return n > 20, n - 22, n / 8",
        "return x[0] if n > 20 else n",
        "y = np.zeros((n + 1) // 2, np.int16)\n    y[0] = n\n    return y",
        "y = np.ones((max(n, 22), len(x), 2))\n    return y, y, x[1]",
        "y = np.ones(n % 5 + min(n, 19), np.bool_)\n    return y",
    ],
)
def test_results(body):
    kernel, x = kernel_of(f"def f(x, n):\n    {body}"), np.ones(3, np.float32)
    for check in (lambda kernel, *values: kernel(*values), directly):
        for n in range(16, 32):
            assert spelt(check(kernel, x, n)) == spelt(kernel.py_func(x, n))


def test_a_result_that_cannot_be_had():
    kernel = kernel_of("def f(n):\n    return np.zeros(n + 5)")
    assert len(again(kernel, -1)) == 4
    with pytest.raises(ValueError, match="negative"):
        kernel(-6)


def test_keywords_and_defaults():
    x = np.arange(4)
    assert again(total, x) == 6
    assert again(total, x, 1) == directly(total, x, start=1) == 7
    assert again(total, x, step=2, start=1) == 13
    assert directly(total, x, **{"".join(["st", "ep"]): 2, "start": 1}) == 13
    for args, kwargs in [((x, 0, 1), {}), ((), {"x": x}), ((x, 0), {"start": 0}), ((x,), {"y": 0})]:
        with pytest.raises(TypeError, match=r"total\(\)"):
            total(*args, **kwargs)


@pytest.mark.parametrize(
    "make",
    [
        bytes,
        bytearray,
        lambda b: memoryview(b * 2)[::2],
        lambda b: memoryview(b).cast("b"),
        lambda b: array.array("i", list(b)),
        lambda b: array.array("d", list(b)),
    ],
)
def test_buffers(make):
    value = make(b"\xff\x01\x02")
    assert spelt(again(total, value)) == spelt(total.py_func(value))


def test_a_buffer_is_let_go():
    text, pages = bytearray(2), mmap.mmap(-1, 2)
    again(add, text, b"\1\2")
    again(add, pages, text)
    text.append(0)
    assert (text, pages[:]) == (b"\2\4\0", b"\4\x08")
    pages.close()
    with pytest.raises(ValueError, match="closed"):
        add(pages, text)


def test_what_is_left_to_python():
    class Plain(np.ndarray):
        pass

    ones = np.ones(3, np.int64)
    odd = memoryview(bytes(1) + ones.tobytes())[1:].cast("q")
    values = ones.astype(">i8"), ones.view(Plain), odd, np.asarray(odd)
    again(total, ones), again(total, memoryview(ones.tobytes()).cast("q"))
    assert [total(each) for each in values * 3] == [3] * 12
    deep = kernel_of("def f(x): return x.shape[8] - 1")
    assert [deep(np.arange(2).reshape([1] * 8 + [2])) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("count", [30, abi.MOST_VALUES, abi.MOST_VALUES + 1])
def test_many_arguments(count):
    names = [f"a{at}" for at in range(count)]
    kernel = kernel_of(f"def f({', '.join(names)}):" + "".join(f"\n  {x}[0] += 1" for x in names))
    arrays = [np.zeros(1) for _ in names]
    for _ in range(3):
        kernel(*arrays)
    assert [each[0] for each in arrays] == [3] * count


def test_views_of_one_array_in_any_order():
    random = np.random.default_rng(0)
    kernel = add.options()
    for _ in range(3000):
        got, wanted = np.arange(60), np.arange(60)
        starts, steps = random.integers(20, 40, 2), random.choice([1, 1, 2, 4, -1, -2, 0], 2)
        for function, whole in (kernel, got), (add.py_func, wanted):
            places = zip(starts, steps, strict=True)
            function(*(np.ndarray(5, int, whole, 8 * a, (8 * b,)) for a, b in places))
        assert got.tolist() == wanted.tolist()


def test_views_of_a_table_in_any_order():
    kernel = kernel_of(
        """
        def f(x, y):
            for i in range(3):
                for j in range(2):
                    x[i, j] += 2 * y[i, j] + 1
        """
    )
    random = np.random.default_rng(0)
    for _ in range(3000):
        tables = np.arange(200), np.arange(200)
        starts, rows = random.integers(80, 100, 2), random.choice([1, 2, 4, 8, 8, 8, -8, 0], 2)
        columns = random.choice([1, 1, 2, -1, 3], 2)
        for function, whole in zip((kernel, kernel.py_func), tables, strict=True):
            places = zip(starts, rows, columns, strict=True)
            function(*(np.ndarray((3, 2), int, whole, 8 * a, (8 * b, 8 * c)) for a, b, c in places))
        assert tables[0].tolist() == tables[1].tolist()


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[0], a[0]),
        lambda a: (a[0, 1:], a[0, :-1]),
        lambda a: (a[:, 0], a[:, 0]),
        lambda a: (a[:, 0], a[:, 1]),
        lambda a: (a[::-1, 2], a[:, 1]),
        lambda a: (a[0, :0], a[0]),
    ],
)
def test_common_overlaps_are_direct(views):
    got, wanted = np.arange(16).reshape(4, 4), np.arange(16).reshape(4, 4)
    again(add.options(), *views(got))
    add.py_func(*views(wanted)), add.py_func(*views(wanted))
    assert got.tolist() == wanted.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="others do not name a map's file")
def test_two_maps_of_one_file_after_two_of_different_files(tmp_path):
    for name in "ab":
        np.ones(600, np.int64).tofile(tmp_path / name)
    a, twin, b = (np.asarray(np.memmap(tmp_path / name, np.int64)) for name in "aab")
    again(add, a[1:], np.zeros(599, np.int64))
    add(b[1:], a[:-1]), add(b[1:], a[:-1])
    add(twin[1:], a[:-1])
    assert a.tolist() == list(range(1, 601))


def test_limits_hold_after_a_route_is_learnt():
    kernel = kernel_of("def f(x, n, v):\n    for i in range(n):\n        x[i] = v")
    x = np.zeros(3, np.int64)
    again(kernel, x, -1, 0), again(kernel, x, 3, -1)
    with pytest.raises(polyopt.SpecError, match="used as a size"):
        kernel(x, -(2**40), 0)
    with pytest.raises(polyopt.SpecError, match="does not fit"):
        kernel(x, 3, -(2**63) - 1)
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernel(x, 3, -1)


def test_a_fault_has_its_line_and_comes_once():
    kernel, x = kernel_of("def f(x, at):\n    x[0] += 1\n    return x[at[0]]"), np.zeros(2)
    again(kernel, x, np.array([1]))
    with pytest.raises(IndexError, match=r":3: .*\n +return x\[at\[0\]\]"):
        kernel(x, np.array([2]))
    assert x[0] == 3


def test_a_variant_that_declines():
    kernel = kernel_of(
        """
        def f(x, y):
            for i in range(len(x)):
                if x[i]:
                    y[i] += 1
        """
    )
    x, long, short = np.arange(20) < 3, np.zeros(20), np.zeros(17)
    again(kernel, x, long)
    kernel(x, short)
    assert "_serve" not in python_calls(kernel, x, short)[1]
    directly(kernel, x, long)
    assert (long.sum(), short.sum()) == (9, 6)
    with pytest.raises(IndexError):
        kernel(~x, short)
