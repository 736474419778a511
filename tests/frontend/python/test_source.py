"""Finding a function's source, and noticing every change to what it depends on."""

import ast
import functools
import importlib.util
import os
import subprocess
import sys
import types

import numpy as np
import pytest

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.capture import array_ranks, capture
from tests.frontend.python.harness import define, run

MODULE = """
import functools, math, sys, numpy as np
GAP = 2
INFO = np.iinfo(np.int16)
def helper(x, scale=3):
    return math.sqrt(x) * scale + GAP
@functools.partial(lambda function: function)
def f(x):
    return helper(x) + sys.maxsize % 7 + INFO.max + np.float32(1)
"""


def load(path):
    spec = importlib.util.spec_from_file_location("example", path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


@pytest.fixture
def module(tmp_path):
    (tmp_path / "example.py").write_text(MODULE)
    return load(tmp_path / "example.py")


@pytest.mark.parametrize(
    "change",
    [
        lambda m: setattr(m, "GAP", 3),
        lambda m: setattr(m, "GAP", 2.0),
        lambda m: setattr(m, "GAP", np.int64(2)),
        lambda m: delattr(m, "GAP"),
        lambda m: setattr(m, "INFO", np.iinfo(np.int8)),
        lambda m: setattr(m, "math", np),
        lambda m: setattr(m, "helper", abs),
        lambda m: setattr(m.helper, "__defaults__", (4,)),
    ],
)
def test_a_change_is_noticed(module, change):
    source = capture(module.f)
    assert source.is_current()
    assert capture(module.f).fingerprint == source.fingerprint
    change(module)
    assert not source.is_current()
    assert capture(module.f).fingerprint != source.fingerprint


def test_closures_attributes_and_shadowed_builtins():
    config, late = types.SimpleNamespace(gap=1), 1

    def f(x):
        return x + config.gap + late

    source = capture(f)
    config.gap = 2
    assert not source.is_current()
    source = capture(f)
    late = 2
    assert not source.is_current()
    g = define("def f(x): return abs(x)")
    source = capture(g)
    g.__globals__["abs"] = float
    assert not source.is_current()


def test_the_fingerprint_is_the_same_in_another_process(module, tmp_path):
    script = f"import example, {capture.__module__} as s; print(s.capture(example.f).fingerprint)"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "PYTHONHASHSEED": "7"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout.decode().strip() == capture(module.f).fingerprint


def test_tables_are_arguments():
    table = [1, 2]
    f = define("def f(T): return U[T] + V[T] + W[0]", U=table, V=table, W=b"a")
    source = capture(f)
    assert (source.parameters, source.tables) == (("T",), (("U", table), ("W", b"a")))
    table[0] = 5
    assert source.is_current()
    assert capture(f).fingerprint == source.fingerprint


def test_an_edited_file_is_refused_until_it_is_reloaded(module, tmp_path):
    (tmp_path / "example.py").write_text(MODULE.replace("% 7", "% 11"))
    with pytest.raises(SpecError, match="not that of the running function f"):
        capture(module.f)
    run(load(tmp_path / "example.py").f, 4.0)


def test_a_file_with_a_byte_order_mark_and_crlf(tmp_path):
    (tmp_path / "example.py").write_bytes(("\ufeff" + MODULE).replace("\n", "\r\n").encode())
    run(load(tmp_path / "example.py").f, 4.0)


def test_functions_defined_in_timed_cells(tmp_path):
    pytest.importorskip("IPython")
    cells = [
        "import polyopt",
        "%%time\n\ndef g(x): return x + 1",
        "%%time\n\ndef g(x): return x + 2\nlatest = g",
        "%%time\n\ndef g(x): return x + 3",
        "%%time\ndef f(x): return g(x) * latest(x)\nassert polyopt.kernel(f)(1) == 12",
    ]
    script = (
        "from IPython import InteractiveShell\n"
        f"for cell in {cells!r}:\n"
        "    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()"
    )
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_what_cannot_be_captured():
    async def coroutine():
        pass

    for function, message in [
        (eval("lambda x: x"), "not available"),
        (functools.partial(abs), "plain Python function"),
        (lambda *args: 0, "variable number"),
        (coroutine, "coroutine"),
    ]:
        with pytest.raises(SpecError, match=message):
            capture(function)


def test_too_many_helpers():
    chain = "".join(f"def g{n}(x): return g{n + 1}(x)\n" for n in range(300))
    function = capture(define(chain, "g0")).function
    while not hasattr(function, "message"):
        [function] = function.outside.values()
    assert "at most 200 helper" in function.message


def test_array_ranks():
    def corner(t):
        return t[0, 0, 0]

    def f(a, b, c, d, e, g, n, x):
        _, _ = b.shape
        for i in range(len(c)):
            row = d[i]
            a[i][n] = row[0] + corner(e) * x
        for y in g:
            x += y

    assert array_ranks(capture(f)) == {"a": 2, "b": 2, "c": 1, "d": 2, "e": 3, "g": 1}


def test_array_ranks_from_whole_arrays():
    def f(a, b, c, d, e, g, x):
        return a @ b, c @ c, d.max(axis=1), np.std(e) * x, g @ b + g[0]

    assert array_ranks(capture(f)) == {"a": 2, "b": 1, "c": 1, "d": 2, "e": 1, "g": 1}


def test_a_comprehensions_targets_hide_nothing_outside_it():
    text = """
        def f(x, n):
            i = sum(k * i for k in range(k) for i in [j for j in x]) + max(n for n in range(n))
            def inner(j): return j + T[0]
            return i + k
    """
    source = capture(define(text, k=3, j=np.zeros(2), T=(1, 2)))
    definition = source.function.definition
    assert ast.unparse(definition.body[0]).replace("((", "(").replace("]))", "])") == (
        "i = sum(k.2 * i.2 for k.2 in range(k) for i.2 in [j.2 for j.2 in x])"
        " + max(n.2 for n.2 in range(n)))"
    )
    assert definition.local_names == {"x", "n", "i", "inner", "k.2", "i.2", "j.2", "n.2"}
    assert source.function.outside["k"] == 3 and [name for name, _ in source.tables] == ["T"]
