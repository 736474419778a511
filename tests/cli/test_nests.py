"""The commands `run`, `check`, `emit` and `bench`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

SPECS = """\
print("imported")

def axpy(file, x: "int16", factor=2):
    for i in range(len(x)):
        file[i + 1] += factor * x[i]
    return x[0], len(x)

def lookup(table, at: "uint8", out, n):
    for i in range(n):
        out[i] = table[at[i]]

def wraps(a, n):
    for i in range(n):
        a[i] = abs(float(i - n) ** 0.5)

def unsupported(a):
    with a[0]:
        pass
"""


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "s.py").write_text(SPECS)
    (tmp_path / "text.npy").write_text("1,2,3")
    np.save(tmp_path / "x.npy", np.array([1, 2, 3]))
    np.save(tmp_path / "ten.npy", 10)
    (tmp_path / "torn.npy").write_bytes((tmp_path / "x.npy").read_bytes().replace(b")", b" "))


def test_run_saves_arrays_and_results(polyopt):
    np.save("y.npy", np.zeros(4))
    assert polyopt("run s.py:axpy x=x.npy -o out.npz file=y.npy factor=ten.npy")[:2] == (0, "")
    saved = {name: value.tolist() for name, value in np.load("out.npz").items()}
    assert saved == {"file": [0, 10, 20, 30], "x": [1, 2, 3], "return_0": 1, "return_1": 3}


def test_run_prints_what_was_written(polyopt):
    status, out, err = polyopt("run s.py:axpy x=x.npy")
    assert (status, err) == (0, "imported\n")
    assert out.startswith("file = float64 array of shape (4,)\n")
    assert out.endswith("]\nreturn[0] = 1\nreturn[1] = 3\n")


@pytest.mark.parametrize(
    ("operands", "name", "dtype", "shape"),
    [
        ("cyk n=5", "v", "float64", (6, 5)),
        ("cyk n=5 v=int32:7x9", "v", "int32", (7, 9)),
        ("s.py:axpy n=8", "x", "int16", (8,)),
        ("s.py:axpy x=int16:3", "file", "float64", (4,)),
        ("s.py:lookup n=3", "table", "float64", (16,)),
    ],
)
def test_generated_arrays(polyopt, operands, name, dtype, shape):
    assert polyopt(f"run {operands} -o a.npz").status == 0
    assert polyopt(f"run {operands} -o b.npz").status == 0
    first, second = np.load("a.npz")[name], np.load("b.npz")[name]
    assert (first.dtype, first.shape, first.tolist()) == (dtype, shape, second.tolist())


def test_generated_tables_stay_normal(polyopt):
    polyopt("run cyk n=2000 v=float32 -o out.npz")
    v = np.load("out.npz")["v"]
    assert np.finfo(np.float32).tiny < v.min() and v.max() < 1


@pytest.mark.parametrize("spec", ["cyk", "nussinov", "edit-distance"])
@pytest.mark.parametrize("n", [0, 1, 45])
def test_check_built_in(polyopt, spec, n):
    status, out, _ = polyopt(f"check {spec} n={n}")
    assert (status, out[:3]) == (0, "ok:")


def test_check_exits_1_on_a_mismatch(polyopt):
    status, out, _ = polyopt("check s.py:wraps a=x.npy n=3")
    assert status == 1
    assert out.startswith("mismatch: the compiled code raises ValueError")


@pytest.mark.usefixtures("no_planning_budget")
def test_notices_go_to_stderr(polyopt):
    status, out, err = polyopt("check cyk n=4")
    assert status == 0
    assert "the source layout" in out and "polyopt: note: " in err


def test_emit_needs_no_sizes(polyopt):
    assert "define" in polyopt("emit cyk --to llvm --layout source").out
    assert polyopt("emit edit-distance --to asm -o code.s")[:2] == (0, "")
    assert "ret" in Path("code.s").read_text()


def test_bench(polyopt):
    line = "bench cyk n=10,20 --layouts source,blocked --threads 1,2 --rounds 1"
    status, out, err = polyopt(f"{line} --json --plot lines.svg")
    assert (status, err) == (0, "")
    assert [row["sizes"]["n"] for row in json.loads(out)["timings"]] == [10] * 4 + [20] * 4
    assert "<svg" in Path("lines.svg").read_text()
    status, out, _ = polyopt("bench cyk n=10 --rounds 1 --plot bars.png")
    assert "speed-up" in out and "n=10: checked against Python" in out
    assert Path("bars.png").read_bytes().startswith(b"\x89PNG")


def test_bench_tells_its_cases_apart(polyopt):
    out = polyopt("bench s.py:axpy n=4 x=int16,int32 --layouts source --rounds 1 --json").out
    rows = [(row["case"], row["speedup"]) for row in json.loads(out)["timings"]]
    assert rows == [("x=int16:4", 1), ("x=int32:4", 1)]


def test_bench_exits_1_on_a_mismatch(polyopt, monkeypatch):
    monkeypatch.setattr("polyopt.api.dispatch.Dispatcher.call", lambda self, values: None)
    status, out, err = polyopt("bench cyk n=10")
    assert (status, out) == (1, "")
    assert "mismatch: v[2, 0] is" in err


def test_plot_without_matplotlib(polyopt, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "--plot needs matplotlib" in polyopt("bench cyk n=4 --plot a.png").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("frobnicate", "invalid choice: 'frobnicate'"),
        ("run", "required: SPEC"),
        ("run cky", "'cky' is neither a .py or .c file nor one of cyk, grammar"),
        ("run absent.py", "absent.py: No such file or directory"),
        ("run s.py", "has several functions (axpy, lookup, wraps)"),
        ("run cyk", "cyk needs a value for 'n', such as n=100"),
        ("run cyk 100", "expected NAME=VALUE, such as n=100, not '100'"),
        ("run cyk n=1 n=2", "'n' is given twice"),
        ("run cyk n=3 m=3", "cyk has no parameter 'm'; it has v, n"),
        ("run s.py:axpy x=x.npy n=3", "axpy has no parameter 'n'"),
        ("run cyk n=ten", "n=ten: expected a number, none, str:TEXT, a .npy file"),
        ("run cyk n=int32", "'n' is a size; give it a number"),
        ("run cyk n=3 v=1", "'v' is an array; give a .npy file"),
        ("run cyk n=3 v=int32:3,3", "write a shape as in v=int32:30x40"),
        ("run cyk n=3 v=absent.npy", "absent.npy: No such file or directory"),
        ("run cyk n=3 v=torn.npy", "torn.npy is not a .npy file of numbers"),
        ("run cyk n=3 v=text.npy", "text.npy is not a .npy file of numbers"),
        ("run cyk n=10000000000", "which does not fit in memory"),
        ("run cyk n=10000000000000", "n is too large"),
        ("run edit-distance", "reads the shape of 'a'; give it, as in a=uint8:100"),
        ("run cyk n=3 --threads 0", "threads must be an integer from 1"),
        ("run cyk n=3 --target tpu", "there is no target 'tpu'"),
        ("run cyk n=3 --tile big", "expected integers such as 1,2, not 'big'"),
        ("run cyk n=3 -o absent/out.npz", "cannot write absent/out.npz: No such file"),
        ("run cyk n=3 -o .", "cannot write .: Is a directory"),
        ("emit cyk --to cobol", "invalid choice: 'cobol'"),
        ("bench cyk n=3 --layouts fast", "layout must be"),
        ("bench cyk n=3 --plot a.gif", "must end in .png, .svg or .pdf"),
    ],
)
def test_bad_input_is_one_line(polyopt, line, cause):
    status, out, err = polyopt(line)
    (message,) = err.removeprefix("imported\n").splitlines()
    assert (status, out) == (2, "")
    assert cause in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run s.py:unsupported", "s.py:17: "),
        ("run s.py:axpy x=x.npy file=x.npy", "IndexError: "),
        ("bench s.py:axpy x=x.npy file=x.npy", "IndexError"),
    ],
)
def test_errors_in_the_nest(polyopt, line, cause):
    status, _, err = polyopt(line)
    assert status == 2
    assert cause in err


def test_a_failure_leaves_the_output_file_alone(polyopt, tmp_path):
    Path("precious").write_text("kept")
    before = set(tmp_path.iterdir())
    assert polyopt("run s.py:axpy x=x.npy file=x.npy -o precious").status == 2
    assert polyopt("emit s.py:unsupported --to asm -o precious").status == 2
    assert (Path("precious").read_text(), set(tmp_path.iterdir())) == ("kept", before)


@pytest.mark.parametrize("command", ["run", "profile", "bench"])
def test_the_source_s_own_error_is_reported(polyopt, tmp_path, command):
    text = "def f(n):\n    for i in range(n):\n        raise RuntimeError('no root')\n"
    (tmp_path / "own.py").write_text(text)
    status, _, err = polyopt(f"{command} own.py n=3")
    assert status == 2 and "RuntimeError" in err and "no root" in err
