"""What the native entry keeps from call to call: bindings, tables, keys and references."""

import copy
import gc
import inspect
import itertools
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
from polyopt.api.calls.direct import entry
from polyopt.api.calls.direct.traces import bucket
from polyopt.api.kernel import dispatcher_of
from polyopt.base.sizes import rounded
from tests.api.calls.support import add, again, directly, kernel_of, python_calls, spelt, total
from tests.frontend.python.harness import define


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


def test_tuning_is_not_hidden_by_a_route(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    kernel, x = total.options(), np.arange(4)
    again(kernel, x)
    dispatcher = dispatcher_of(kernel)
    dispatcher.adopt(dispatcher.describe((x, 0, 1)), None)
    assert "variant" in python_calls(kernel, x)[1]


def test_the_tools_calls_are_direct_too():
    call, values = dispatcher_of(total.options()).call, (np.arange(4), 1, 2)
    assert call(values) == 13
    result, names = python_calls(call, values)
    assert result == 13 and "describe" not in names
