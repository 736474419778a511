"""A kernel behaves as the function that it was made from."""

import copy
import inspect
import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk

OFFSET = 1
WEIGHTS = [1, 2, 3]


@polyopt.kernel
def scale(x, factor=2.0, *, shift=0.0):
    """Scales in place."""
    for i in range(len(x)):
        x[i] = x[i] * factor + shift


@polyopt.kernel
def weigh(x):
    for i in range(len(x)):
        x[i] = WEIGHTS[i] + OFFSET


def test_keywords_and_defaults():
    x = np.ones(3)
    scale(x)
    scale(x, 3.0)
    scale(shift=1.0, x=x, factor=0.5)
    assert x.tolist() == [4.0] * 3


@pytest.mark.parametrize("args", [(), (np.ones(1), 1.0, 1.0)])
def test_wrong_number_of_arguments(args):
    with pytest.raises(TypeError, match=r"scale\(\): (missing|too many)"):
        scale(*args)


def test_it_looks_like_the_function():
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales in place.")
    assert inspect.signature(scale) == inspect.signature(scale.py_func)
    assert repr(scale.options(threads=1)).endswith("shift=0.0) threads=1>")
    assert copy.deepcopy(scale).py_func is scale.py_func


def test_only_a_function_can_be_a_kernel():
    with pytest.raises(polyopt.SpecError, match="options go by keyword"):
        polyopt.kernel("blocked")


@pytest.mark.parametrize("layout", ["auto", "source", "channels", "blocked"])
def test_catalan_numbers(layout):
    n = 33
    v = np.zeros((n + 1, n), np.int64)
    v[1] = 1
    polyopt.kernel(cyk, layout=layout)(v, n)
    assert v[1:, 0].tolist() == [math.comb(2 * m, m) // (m + 1) for m in range(n)]


def test_results_have_pythons_types():
    @polyopt.kernel
    def summarise(x, n):
        doubled = np.zeros((n + 1) // 2, np.float32)
        count = 0
        for i in range((n + 1) // 2):
            doubled[i] = 2 * x[i]
            count += 1
        return doubled, count, x[0], x

    x = np.arange(4, dtype=np.int16)
    doubled, count, first, same = summarise(x, np.uint8(5))
    assert (doubled.dtype, doubled.tolist()) == (np.float32, [0, 2, 4])
    assert (type(count), count, type(first)) == (int, 3, np.int16)
    assert same is x


def test_a_changed_global_is_seen(monkeypatch):
    def weighed():
        x = np.zeros(3, np.int64)
        weigh(x)
        return x.tolist()

    assert weighed() == [2, 3, 4]
    monkeypatch.setitem(globals(), "OFFSET", 10)
    assert weighed() == [11, 12, 13]
    monkeypatch.setitem(globals(), "WEIGHTS", [5, 5, 5])
    assert weighed() == [15, 15, 15]
    WEIGHTS[1] = 0
    assert weighed() == [15, 10, 15]
    for unfit in (0.5, 2**63):
        WEIGHTS[1] = unfit
        with pytest.raises(polyopt.SpecError, match=r"numbers of one type|not fit"):
            weighed()


def test_first_calls_from_several_threads():
    fresh = polyopt.kernel(scale.py_func)
    arrays = [np.ones(1000, dtype) for dtype in ("f4", "f8") * 4]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda x: [fresh(x) for _ in range(10)], arrays))
    assert all((x == 1024).all() for x in arrays)


@pytest.mark.parametrize("kernel", [scale, scale.options(threads=1), polyopt.kernel(cyk, tile=8)])
def test_pickle(kernel):
    twin = pickle.loads(pickle.dumps(kernel))
    assert (twin.py_func, repr(twin)) == (kernel.py_func, repr(kernel))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_loaded_kernel_runs_in_another_process(method, tmp_path):
    (tmp_path / "spec.py").write_text("def twice(x):\n    return 2 * x\n")
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(polyopt.load(tmp_path / "spec.py"), [1, 2]).get(120) == [2, 4]


def test_emit():
    x = np.ones(2)
    assert "define" in scale.emit("llvm", x)
    assert "define" not in scale.emit("asm", x)
    assert x.tolist() == [1, 1]
    with pytest.raises(polyopt.InputError, match="cannot emit 'wasm'; choose 'llvm' or 'asm'"):
        scale.emit("wasm", x)


@pytest.mark.usefixtures("no_planning_budget")
def test_a_notice_is_one_warning_at_the_callers_line():
    fresh = polyopt.kernel(cyk)
    with pytest.warns(polyopt.PolyoptWarning, match="ran past its budget") as caught:
        fresh(np.ones((3, 2)), 2)
        fresh.options(threads=1)(np.ones((4, 3)), 3)
    assert [warning.filename for warning in caught] == [__file__]


def test_every_public_name_exists():
    assert all(getattr(polyopt, name) for name in polyopt.__all__)
    assert not hasattr(polyopt, "missing")
