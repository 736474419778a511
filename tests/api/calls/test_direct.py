"""A second call runs no Python, and yet does all that the first did."""

import array
import copy
import gc
import inspect
import itertools
import mmap
import os
import signal
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyopt
from polyopt.api.calls.direct import abi, code, entry
from polyopt.api.calls.direct.traces import bucket
from polyopt.api.kernel import dispatcher_of
from polyopt.base.sizes import rounded
from polyopt.runtime import host
from tests.api.calls.support import again, directly, python_calls, spelt
from tests.frontend.python.harness import define

TYPES = [np.dtype(code).type for code in "?bBhHiIlLfd"]


def kernel_of(text, **names):
    return polyopt.kernel(define(text, **names), by_size=False)


@polyopt.kernel(by_size=False)
def add(x, y):
    for i in range(min(len(x), len(y))):
        x[i] += y[i]


@polyopt.kernel(by_size=False)
def total(x, /, start=0, *, step=1):
    result = start
    for i in range(len(x)):
        result += step * x[i]
    return result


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


def test_every_binding_is_watched():
    module, box = types.ModuleType("m"), types.SimpleNamespace(b=10)
    module.a = 1
    make = define(
        """
        def f(c):
            def g(x, d=10000, *, e=100000):
                return abs(x) + m.a + box.b + c + G + d + e
            return g
        """,
        m=module,
        box=box,
        G=1000,
    )
    function = make(100)
    kernel, names = polyopt.kernel(function), function.__globals__
    for change in [
        lambda: setattr(module, "a", 2),
        lambda: setattr(box, "b", 20),
        lambda: setattr(function.__closure__[0], "cell_contents", 200),
        lambda: names.update(G=2000),
        lambda: names.update(abs=define("def f(v): return 7")),
        lambda: setattr(function, "__defaults__", (10001,)),
        lambda: function.__kwdefaults__.update(e=100001),
        lambda: setattr(function, "__code__", make(0).__code__.replace()),
    ]:
        again(kernel, -5)
        change()
        assert kernel(-5) == directly(kernel, -5) == function(-5)
    del box.b
    with pytest.raises(polyopt.SpecError, match="not defined"):
        kernel(-5)


def test_tables_are_read_afresh():
    values, rows = np.array([1, 2]), [[10, 20], [30, 40]]
    kernel = kernel_of("def f(i): return A[i] + B[i][1] + C[i]", A=values, B=rows, C=(100, 200))
    for change in [
        lambda: values.fill(5),
        lambda: rows[1].__setitem__(1, 50),
        lambda: rows.reverse(),
        lambda: rows.insert(0, [0, 0]),
        lambda: rows.__setitem__(slice(None), [[0.5, 1.5], [2.5, 3.5]]),
    ]:
        again(kernel, 1)
        change()
        assert spelt(kernel(1)) == spelt(directly(kernel, 1)) == spelt(kernel.py_func(1))
    rows[0].pop()
    with pytest.raises(polyopt.SpecError, match="not a rectangular table"):
        kernel(1)


def test_a_key_is_as_fine_as_a_plan():
    kernel = kernel_of("def f(x): return 0")
    kernel(0)
    look = dispatcher_of(kernel).entry.look
    edges = [(1 << bits) + step for bits in range(4, 63) for step in (-1, 0, 1)]
    numbers = [-(2**63), -9, *range(-2, 20), *edges, 2**63 - 1]
    ways = {
        int: numbers,
        np.int64: numbers,
        np.uint64: [*numbers[4:], 2**63, 2**64 - 1],
        lambda n: np.broadcast_to(np.int8(0), n): numbers[6:],
    }
    for make, values in ways.items():
        keys = {value: look([make(value)], {}).key for value in values}
        for a, b in itertools.combinations(values, 2):
            low, high = bucket(a)
            assert (keys[a] == keys[b]) == (rounded(a) == rounded(b)) == (low <= b <= high)


def test_ragged_calls_stay_direct_and_the_table_bounded(monkeypatch):
    sizes = [*range(9), *(1 << bits for bits in range(4, 13))]
    pairs = [(np.zeros(a), np.ones(b)) for a in sizes for b in sizes]
    kernel = add.options()
    for pair in pairs:
        kernel(*pair)
    for pair in pairs:
        directly(kernel, *pair)
    monkeypatch.setattr(entry, "MOST_KEYS", 50)
    kernel = add.options()
    for x, y in pairs:
        kernel(x, y)
        assert len(dispatcher_of(kernel).entry.routes) <= 50
        assert x.sum() == 3 * min(len(x), len(y))


def test_no_reference_is_leaked_or_lost():
    kernel = kernel_of(
        """
        def f(x, text, at, scale=1234.5, *, flag=True):
            y = np.zeros(2)
            y[0] = x[at[0]] * scale + text[0] + T[0] + box.k
            return y, x, y[0], flag, scale
        """,
        T=(table := np.ones(1)),
        box=(box := types.SimpleNamespace(k=777.5)),
    )
    x, text, good, bad = np.ones(2), bytearray(1), np.array([0]), np.array([5])
    watched = x, text, good, bad, table, box.k, *kernel.py_func.__defaults__, x.dtype

    def calls():
        for _ in range(1000):
            kernel(x, text, at=good)
            with pytest.raises(IndexError):
                kernel(x, text, bad)
            with pytest.raises(TypeError):
                kernel(x, text, good, other=x)
        gc.collect()
        return [*map(sys.getrefcount, watched)], sys.getallocatedblocks()

    calls()
    (counts, blocks), (later_counts, later_blocks) = calls(), calls()
    assert counts == later_counts and later_blocks - blocks < 500


def test_kernels_and_old_tables_are_freed_at_once():
    function = define("def f(): return T[0]", T=np.ones(1))
    polyopt.kernel(function)()  # a compile may leave cycles
    function.__globals__["T"] = np.ones(1)
    kernel = polyopt.kernel(function)
    gc.disable()
    try:
        again(kernel)
        table, function.__globals__["T"] = weakref.ref(function.__globals__["T"]), np.zeros(1)
        assert again(kernel) == 0
        assert table() is None
        call, gone = kernel.__call__, weakref.ref(kernel)
        del kernel
        assert gone() is None
    finally:
        gc.enable()
    function.__globals__["T"] = np.full(1, 2)
    assert call() == 2


def test_a_copy_and_a_subclass():
    class Negated(polyopt.Kernel):
        def __call__(self, *args):
            return -super().__call__(*args)

    negated, x = Negated(total), np.arange(4)
    assert [negated(x), negated(x), again(copy.copy(total), x)] == [-6, -6, 6]
    assert polyopt.Kernel.__call__(total, x) == 6
    assert inspect.signature(total) == inspect.signature(total.py_func)


def test_threads_learn_and_forget_at_once():
    kernel = total.options()

    def work(seed):
        for n in np.random.default_rng(seed).integers(0, 40, 1500).tolist():
            assert kernel(np.ones(n, np.int64), n) == 2 * n
            if n == 39:
                dispatcher_of(kernel).entry.forget()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_the_gil_is_let_go_and_ctrl_c_is_heard():
    kernel = kernel_of(
        """
        def f(x, rounds):
            for i in range(rounds[0]):
                x[x[1] & 1] = x[0] * x[0] + i | 1
        """
    )
    x = np.zeros(2, np.int64)
    again(kernel, x, np.array([0]))

    def interrupt():
        while not x.any():
            pass
        os.kill(os.getpid(), signal.SIGINT)

    (thread := threading.Thread(target=interrupt)).start()
    with pytest.raises(KeyboardInterrupt):
        kernel(x, np.array([2**39]))
    thread.join()
    directly(kernel, x, np.array([0]))
