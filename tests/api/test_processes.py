"""What a new process imports, and what it takes from the cache."""

import re
import subprocess
import sys

import pytest

SPEC = """\
STEP = {step}

def bump(x):
    return x + {bump}

def fill(a):
    for i in range(len(a)):
        a[i] = bump(STEP * i)
"""
CALL = """\
import sys, numpy, polyopt
a = numpy.zeros(3, int)
polyopt.load("spec.py").options({options})(a)
heavy = {{"islpy", "sympy", "networkx", "polyopt.passes.nests"}} & set(sys.modules)
print(*a, "compiled" if heavy else "cached")
"""


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path / "cache"))
    return lambda code: subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, text=True
    ).strip()


@pytest.fixture
def call(python, tmp_path):
    def in_new_process(step=1, bump=0, options=""):
        (tmp_path / "spec.py").write_text(SPEC.format(step=step, bump=bump))
        return python(CALL.format(options=options))

    return in_new_process


def test_a_hit_needs_no_compiler_and_is_never_stale(call):
    assert call() == "0 1 2 compiled"
    assert call(options="threads=1") == "0 1 2 cached"
    assert call(step=2) == "0 2 4 compiled"
    assert call(bump=1) == "1 2 3 compiled"
    assert call(options="reassociate=False") == "0 1 2 compiled"


def test_a_damaged_entry_is_replaced(call, tmp_path):
    call()
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert [call(), call()] == ["0 1 2 compiled", "0 1 2 cached"]


def test_an_unusable_cache_only_costs_a_compile(call, tmp_path):
    (tmp_path / "cache").touch()
    assert call() == "0 1 2 compiled"


CHART = """\
def chart(v, n):
    for l in range(2, n + 1):
        for i in range(n - l + 1):
            for k in range(1, l):
                v[l, i] += v[k, i] * v[l - k, i + k]
"""
FOREIGN = re.compile(
    r"\b(gpu|hardware|verilog|parabix|dataflow|pipeline|stream|c|c_files|regex"
    r"|tools|report|profiling|apps|cli)\b"
)


def test_a_compile_for_the_cpu_imports_no_other_target_and_no_tool(python, tmp_path):
    (tmp_path / "spec.py").write_text(CHART)
    code = """\
import sys, numpy, polyopt
from polyopt.api.kernel import dispatcher_of
table, kernel = numpy.zeros((600, 600)), polyopt.load("spec.py")
kernel(table, 599)
dispatcher = dispatcher_of(kernel)
print(dispatcher.variant(dispatcher.describe((table, 599))).compiled.layout, *sys.modules)
"""
    layout, *loaded = python(code).split()
    assert layout == "blocked"
    assert [each for each in loaded if each.startswith("polyopt.") and FOREIGN.search(each)] == []
    assert {"sympy", "networkx", "pycparser", "jinja2"}.isdisjoint(loaded)


def test_help_imports_nothing_heavy(python):
    code = """\
import contextlib, sys, polyopt.cli
with contextlib.suppress(SystemExit):
    polyopt.cli.main(["--help"])
print({"numpy", "llvmlite", "islpy", "sympy", "networkx", "tqdm"} & set(sys.modules))
"""
    assert python(code).endswith("set()")
