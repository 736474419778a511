"""The command `profile`, on Python and C."""

import json
from pathlib import Path

import numpy as np
import pytest

SCATTER = Path(__file__).parents[2] / "examples" / "scatter.py"
C = """\
void spread(int n, const long to[n], double y[n]) {
  for (int i = 0; i < n; i++)
    if (to[i] >= 0)
      y[to[i]] = y[to[i]] * 0.5 + i;
}
"""


@pytest.fixture(autouse=True)
def _inputs(polyopt):
    x = np.arange(4.0)
    np.savez("apart.npz", x=x, to=[2, 0, 3, 1], y=x)
    np.savez_compressed("clash.npz", x, [2, 0, 3, 0], x)


def test_inputs_are_merged_and_named(polyopt):
    done = polyopt(f"profile {SCATTER} apart.npz clash.npz")
    assert (done.status, done.err) == (0, "")
    assert "on clash.npz: i = 3 writes `y[0]` on line 9, which i = 1 wrote" in done.out
    assert "it looked parallel on apart.npz" in done.out and "no proof" in done.out


def test_c_with_a_shared_argument(polyopt):
    Path("spread.c").write_text(C)
    np.savez("in.npz", to=[2, 0, -1, 1])
    done = polyopt("profile spread.c in.npz n=4 --json")
    profile, wanted = json.loads(done.out), {"line": 2, "verdict": "parallel", "proven": False}
    assert profile["loops"][0].items() >= {**wanted, "skeleton": "map"}.items()
    assert profile["branches"] == [{"line": 3, "when_true": True, "when_false": True}]
    assert "in.npz: random data stand in for y" in done.err


def test_a_recursive_function(polyopt):
    Path("fib.py").write_text("def f(n):\n    return n if n < 2 else f(n - 1) + f(n - 2)\n")
    np.savez("in.npz", n=9)
    assert (
        "line 2: commutative (observed): divide and conquer" in polyopt("profile fib.py in.npz").out
    )
    assert polyopt("profile fib.py").err.endswith("missing a required argument: 'n'\n")


@pytest.mark.parametrize(
    ("operands", "cause"),
    [
        ("absent.npz", "absent.npz: No such file"),
        ("cut.npz", "cut.npz is not an .npz file"),
        ("apart.npz far.npz", "far.npz: IndexError: "),
        ("typo.npz", "typo.npz: scatter has no parameter 'too'"),
        ("apart.npz --cores 0", "cores must be an integer from 1"),
    ],
)
def test_bad_input_names_its_cause(polyopt, operands, cause):
    Path("cut.npz").write_bytes(Path("apart.npz").read_bytes()[:-30])
    np.savez("far.npz", x=[1.0], to=[5], y=[0.0])
    np.savez("typo.npz", x=[1.0], too=[0], y=[0.0])
    done = polyopt(f"profile {SCATTER} {operands}")
    assert (done.status, done.out) == (2, "") and cause in done.err
