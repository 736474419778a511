"""Loop nests on a GPU against plain Python. Each one's PTX is also assembled.

To search further, give a range of seeds: POLYOPT_SEEDS=100:5000 pytest tests/gpu/test_nests.py
"""

from dataclasses import replace

import pytest

import polyopt
from polyopt.base.errors import ScheduleError, SpecError
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import compile_kernels, ptx_text
from polyopt.codegen.low import walk
from polyopt.passes import gpu
from polyopt.runtime.gpu import nests
from tests.frontend.python.harness import outcome
from tests.gpu.support import TARGETS, assemble
from tests.partitions.harness import assert_same, has_rounded
from tests.programs import intervals, sweeps
from tests.programs.random_nests import random_interval_program, random_nest, random_product
from tests.programs.random_sweeps import random_alignment, random_stencil
from tests.programs.test_random_nests import seeds

pytestmark = pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning", "error:a bug in polyopt")

# One either side of a warp, and of one and two small tiles.
EDGES = (0, 1, 2, 3, 7, 8, 9, 16, 17, 31, 32, 33, 35)


@pytest.fixture(autouse=True)
def spills(monkeypatch):
    """The bytes that each kernel spills, of all that the test compiles for the simulator."""
    found = {}

    def compile_and_assemble(kernels, target):
        if target == "cuda-sim":  # a real GPU needs no ptxas, as its driver assembles them
            found.update(assemble(ptx_text(kernels)))
        return compile_kernels(kernels, target)

    monkeypatch.setattr(gpu, "compile_kernels", compile_and_assemble)
    return found


def both_ways(kernel, args):
    """Small loops would only ever run in one block, so they are also made to take launches."""
    yield outcome(kernel, args)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nests, "NARROW_CYCLES", -1.0)
        yield outcome(kernel, args)


def assert_right(case, sizes, **options):
    function, make = case
    kernel = polyopt.kernel(function, **options)
    for n in sizes:
        expected = outcome(function, args := make(n))
        for found in both_ways(kernel, args):
            assert_same(expected, found, 1e-11, f"n = {n}")


@pytest.mark.sample(3)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("layout", ["source", "channels", "blocked"])
@pytest.mark.parametrize("name", ["sum_product", "nussinov"])
def test_every_layout(name, layout, target, spills):
    case, sizes = intervals.CASES[name], (*EDGES, 63, 64, 65)
    assert_right(case, sizes, target=target, layout=layout)
    assert spills or target == "cuda"
    assert not any(spills.values())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", intervals.CASES)
@pytest.mark.slow
def test_every_product_in_small_tiles(name, target):
    assert_right(intervals.CASES[name], EDGES, target=target, layout="blocked", tile=[8])


@pytest.mark.sample(1)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["max_plus", "matrix_chain_with_splits", "log_sum", "product"])
def test_products_that_are_split_over_blocks(name, target, spills):
    """Python would take too long, so the oracle is the nest as written, on the CPU."""
    function, make = intervals.CASES[name]
    kernel = polyopt.kernel(function, target=target, layout="blocked")
    expected = outcome(polyopt.kernel(function, layout="source"), args := make(300))
    assert_same(expected, outcome(kernel, args), 1e-10)
    assert not any(spills.values())


@pytest.mark.sample(2)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", sweeps.CASES)
def test_stencils_and_recurrences(name, target):
    assert_right(sweeps.CASES[name], (0, 1, 2, 9, 35), target=target)


@pytest.mark.sample(1)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["levenshtein", "jacobi"])
def test_wavefronts_of_small_tiles(name, target):
    assert_right(sweeps.CASES[name], EDGES, target=target, layout="blocked", tile=[4, 8])


GENERATORS = {random_nest: 6, random_product: 2, random_interval_program: 2}
GENERATORS |= {random_stencil: 1, random_alignment: 1}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("generate", "seed"), [(each, seed) for each, n in GENERATORS.items() for seed in seeds(n)]
)
@pytest.mark.slow
def test_generated_programs(generate, seed, target):
    program = generate(seed)
    function, options = program.function(), program.options | {"cpu": None, "target": target}
    kernel = polyopt.kernel(function, **options)
    try:
        kernel.emit("llvm", *program.arguments(5)) if "time" in options else None
    except ScheduleError:
        kernel = kernel.options(time=None, space=None)
    for n in program.sizes:
        expected = outcome(function, args := program.arguments(n))
        if program.tolerance or not (options.get("reassociate", True) and has_rounded(expected)):
            for found in both_ways(kernel, args):
                if isinstance(found, SpecError):  # a limit of polyopt's may stop a run anywhere
                    assert isinstance(outcome(kernel.options(target="cpu"), args), SpecError)
                else:
                    assert_same(expected, found, program.tolerance, f"n = {n}\n{program}")


@pytest.mark.sample(1)
@pytest.mark.parametrize("barrier", [0, 1, 3, 4])
def test_the_blocked_layout_goes_wrong_without_a_barrier(barrier, monkeypatch, tmp_path):
    """These are the two in the product's loop, and the two in the remainder's."""

    def without_one(kernels, target):
        statements = (s for each in kernels for s in walk.statements(each.function.body))
        victim = [s for s in statements if isinstance(s, low.Barrier)][barrier]

        def pruned(block):
            return tuple(walk.map_blocks(s, pruned) for s in block if s is not victim)

        functions = (replace(k.function, body=pruned(k.function.body)) for k in kernels)
        return compile_kernels([*map(_with_function, kernels, functions)], target)

    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(gpu, "compile_kernels", without_one)
    function, make = intervals.CASES["max_plus"]
    kernel = polyopt.kernel(function, target="cuda-sim", layout="blocked", tile=[32])
    right = outcome(polyopt.kernel(function), args := make(200))
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        assert_same(right, outcome(kernel, args))


def _with_function(kernel, function):
    return replace(kernel, function=function)
