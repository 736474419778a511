"""What a caller of a kernel for the GPU sees: arguments, results, errors and reports."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyopt
from benchmarks.kernels import KERNELS
from polyopt.apps.specs import cyk, edit_distance
from polyopt.base.machine import GPU
from polyopt.base.options import Options
from polyopt.cli import main
from polyopt.passes import gpu
from polyopt.passes.nests import schedule
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on
from tests.gpu.support import TARGETS, assemble
from tests.partitions.harness import nest_of
from tests.programs import sweeps
from tests.programs.interpreter import interpreted


class OnDevice:
    """A copy of an array in a job's memory, or a view of that copy."""

    def __init__(self, job, array, view=lambda whole: whole, address=None):
        self.job, self.array = job, array
        self.address = address or job.copy_of(array)
        part = view(array)
        start = self.address + part.ctypes.data - array.ctypes.data
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": part.shape,
            "strides": None if part.flags.c_contiguous else part.strides,
            "typestr": part.dtype.str,
            "data": (start, not part.flags.writeable),
        }

    def view(self, view):
        return OnDevice(self.job, self.array, view, self.address)

    def get(self):
        data = self.job.read(self.address, self.array.nbytes)
        return np.frombuffer(data, self.array.dtype).reshape(self.array.shape)


def scale(out, a, factor):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] * factor
    return out


def gather(out, table, where):
    for i in range(len(out)):
        out[i] = table[where[i]]


def statistics(a, threshold):
    total, count = 0.0, 0
    for i in range(len(a)):
        total += a[i]
        count += a[i] > threshold
    centred = np.empty(len(a))
    for i in range(len(a)):
        centred[i] = a[i] - total / len(a)
    return total, count, centred


def curve(out, a):
    for i in range(len(a)):
        out[i] = math.exp(a[i]) + np.logaddexp(a[i], 1.0) + math.sin(a[i]) % 0.3


def row_pivots(a, pivots):
    for i in range(a.shape[0]):
        a[i, 0] += 1
        first = a[i, 0]
        pivots[i] = first
        for j in range(a.shape[1]):
            a[i, j] -= first


def normalise(out, a, where):
    for i in range(a.shape[0]):
        total = 0
        for j in range(a.shape[1]):
            total += a[i, where[i, j]]
        for j in range(a.shape[1]):
            out[i, j] = a[i, j] - total


def histogram(counts, values):
    for i in range(len(values)):
        counts[values[i]] += 1


def powers(c, a, steps):
    for _ in range(steps):
        for i in range(len(c)):
            for j in range(len(c)):
                for k in range(len(c)):
                    c[i, j] += a[i, k] * a[k, j]
        for i in range(len(c)):
            for j in range(len(c)):
                a[i, j] = c[i, j] % 5


VIEWS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[::-2, 1::3],
    lambda a: a[:0],
    lambda a: a[3:4, ::2],
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("view", VIEWS)
def test_host_arrays_of_any_strides(view, target):
    a, out = np.arange(63.0).reshape(7, 9), np.full((7, 9), -1.0)
    expected = out.copy()
    scale(view(expected), view(a), np.float32(1.5))
    given = view(out)
    assert polyopt.kernel(scale, target=target)(given, view(a), np.float32(1.5)) is given
    assert (out == expected).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("view", VIEWS)
def test_device_arrays_are_used_in_place(view, target):
    a, expected = np.arange(63.0).reshape(7, 9), np.full((7, 9), -1.0)
    with job_on(device_for(target)) as job:
        out = OnDevice(job, expected.copy(), view)
        assert polyopt.kernel(scale, target=target)(out, view(a), np.float32(1.5)) is out
        scale(view(expected), view(a), 1.5)
        assert (out.get() == expected).all()


@pytest.mark.parametrize("target", TARGETS)
def test_overlapping_arrays_give_pythons_result(target):
    kernel, expected = polyopt.kernel(scale, target=target), np.arange(40.0).reshape(8, 5)
    on_host = expected.copy()
    with job_on(device_for(target)) as job:
        whole = OnDevice(job, expected.copy())
        kernel(whole.view(lambda a: a[1:]), whole.view(lambda a: a[:-1]), 2.0)
        kernel(on_host[1:], on_host[:-1], 2.0)
        scale(expected[1:], expected[:-1], 2.0)
        assert (whole.get() == expected).all()
    assert (on_host == expected).all()


def test_a_c_function_takes_device_arrays():
    benchmark = KERNELS["gemm"]
    expected, given = (benchmark.arguments(benchmark.small) for _ in range(2))
    polyopt.load(benchmark.path)(*expected)
    with job_on(device_for("cuda-sim")) as job:
        placed = [OnDevice(job, each) if np.ndim(each) else each for each in given]
        polyopt.load(benchmark.path).options(target="cuda-sim")(*placed)
        for found, wanted in zip(placed, expected, strict=True):
            np.testing.assert_allclose(found.get() if np.ndim(wanted) else found, wanted, 1e-11)


def test_what_cannot_take_a_device_array_says_so():
    kernel, a = polyopt.kernel(scale, target="cuda-sim"), np.ones((2, 2))
    with job_on(device_for("cuda-sim")) as job:
        remote = OnDevice(job, a)
        for work in (kernel.check, kernel.compare):
            with pytest.raises(polyopt.SpecError, match="'a' is on the GPU"):
                work(a, remote, 2.0)
        with pytest.raises(polyopt.SpecError, match='it is on a GPU, so use target="cuda"'):
            kernel.options(target="cpu")(a, remote, 2.0)
        with pytest.raises(ValueError, match="'out' is read-only"):
            kernel(remote.view(lambda x: np.broadcast_to(x, x.shape)), a, 2.0)
        assert "a.shape[0] = 2" in str(kernel.explain(a, remote, 2.0))
    with pytest.raises(polyopt.DeviceError, match="not in the memory of the simulated GPU"):
        kernel(a.copy(), OnDevice(None, a, address=a.ctypes.data), 2.0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("n", [1, 33, 40_000])
def test_scalars_pass_between_launches_and_come_back(n, target):
    polyopt.kernel(statistics, target=target).check(np.random.default_rng(n).random(n), 0.5)


@pytest.mark.parametrize("target", TARGETS)
def test_a_block_learns_what_its_first_thread_computed(target):
    a = np.random.default_rng(0).integers(0, 99, (5, 300))
    kernel = polyopt.kernel(row_pivots, target=target, layout="source")
    kernel.check(a, np.zeros(5, np.int64))
    assert "barrier.sync" in kernel.emit("ptx", a, np.zeros(5, np.int64))


@pytest.mark.parametrize("target", TARGETS)
def test_a_fault_names_its_line_and_leaves_host_arrays_alone(target):
    out, where = np.zeros(1000), np.arange(1000) % 10
    where[777] = 12
    with pytest.raises(IndexError, match=r"(?s)subscript 12 is out of range.*table\[where\[i\]\]"):
        polyopt.kernel(gather, target=target)(out, np.ones(10), where)
    assert not out.any()
    with pytest.raises(IndexError, match="the loops need at least"):
        polyopt.kernel(gather, target=target)(out, np.ones(10), where[:5])


@pytest.mark.parametrize("target", TARGETS)
def test_a_thread_may_fail_before_a_shuffle_and_a_barrier(target):
    rng, kernel = (
        np.random.default_rng(0),
        polyopt.kernel(normalise, target=target, layout="source"),
    )
    a, where = rng.integers(0, 9, (2, 5, 700))
    kernel.check(np.zeros_like(a), a, where)
    assert all(each in kernel.emit("ptx", a, a, where) for each in ("shfl.sync", "barrier.sync"))
    where[3, 333] = 700
    with pytest.raises(IndexError, match="subscript 700 is out of range"):
        kernel(np.zeros_like(a), a, where)


def test_a_loop_that_gets_one_thread_is_pointed_out():
    with pytest.warns(polyopt.PolyoptWarning, match=r"line \d+ runs on one thread of the GPU"):
        polyopt.kernel(histogram, target="cuda-sim").check(np.zeros(4, int), np.arange(9) % 4)


def test_a_repeated_product_allocates_once(monkeypatch):
    device, sizes = device_for("cuda-sim"), []
    kernel = polyopt.kernel(powers, target="cuda-sim", layout="blocked")
    allocate, (c, a) = device.allocate, np.random.default_rng(0).integers(0, 5, (2, 9, 9))
    monkeypatch.setattr(device, "allocate", lambda size: sizes.append(size) or allocate(size))
    kernel.check(c, a, 1)
    once = len(sizes)
    kernel.check(c, a, 4)
    assert len(sizes) == 2 * once


def test_too_little_memory_leaves_host_arrays_alone(monkeypatch):
    v = np.full((301, 300), 0.001)
    monkeypatch.setattr(device_for("cuda-sim"), "capacity", 2 * v.nbytes)
    with pytest.raises(polyopt.DeviceError, match="out of memory"):
        polyopt.kernel(cyk, target="cuda-sim")(v, 300)
    assert (v == 0.001).all()
    assert device_for("cuda-sim").free_memory() == 2 * v.nbytes


@pytest.mark.sample(1)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions(dtype, target):
    kernel, a = polyopt.kernel(curve, target=target), np.linspace(0.1, 3, 70, dtype=dtype)
    kernel.check(np.zeros_like(a), a)
    assert target == "cuda" or assemble(kernel.emit("ptx", a, a))


def test_without_reassociation_nothing_is_fused_or_reordered():
    kernel = polyopt.kernel(cyk, target="cuda-sim", reassociate=False)
    v = np.random.default_rng(1).random((41, 40))
    expected = v.copy()
    cyk(expected, 40), kernel(v, 40)
    assert (v == expected).all()
    assert "fma" not in kernel.emit("ptx") and "mul.rn.f64" in kernel.emit("ptx")


def test_several_threads_call_one_unpickled_kernel():
    kernel = pickle.loads(pickle.dumps(polyopt.kernel(statistics, target="cuda-sim")))
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: kernel(np.ones(n), 0.5)[0], range(1, 30))
    assert list(totals) == list(range(1, 30))


def test_the_product_uses_wide_loads_and_fused_multiplies():
    ptx = polyopt.kernel(cyk).emit("ptx", np.ones((3, 3), np.float32), 2)
    assert all(each in ptx for each in ("ld.global.v4", "ld.shared.v4", "fma.rn.f32", "def host("))
    with pytest.raises(polyopt.InputError, match="no 'c' form"):
        polyopt.kernel(cyk, target="cuda").emit("c")


@pytest.mark.parametrize(
    ("function", "layout", "expected"),
    [
        (cyk, "auto", ["launches", "blocks", "barriers", "threads"]),
        (cyk, "channels", ["launches", "warps", "the lanes of a warp"]),
        (cyk, "source", ["launches", "threads", "a serial loop"]),
        (
            edit_distance,
            "auto",
            ["threads", "threads", "launches", "blocks", "barriers", "threads"],
        ),
    ],
)
def test_explain_says_what_each_level_runs_on(function, layout, expected):
    report = polyopt.kernel(function, target="cuda", layout=layout).explain().to_dict()
    assert [level["runs_on"] for level in report["hierarchy"]] == expected


@pytest.mark.sample(1)
@pytest.mark.parametrize("name", ["jacobi", "seidel", "mode_product"])
def test_tiles_that_need_long_outer_loops_must_be_asked_for(name):
    function, make = sweeps.CASES[name]
    report = polyopt.kernel(function, target="cuda").explain(*make(9))
    assert report.to_dict()["layout"] != "blocked"


def test_edit_distance_needs_only_linear_memory(monkeypatch):
    monkeypatch.setattr(device_for("cuda-sim"), "capacity", 100_000)
    assert polyopt.distance("ACGT" * 800, "AGT" * 800, target="cuda-sim") == 800


def test_the_nest_that_explain_prints_computes_the_same():
    v = np.random.default_rng(2).integers(0, 3, (21, 20))
    options = Options(layout="blocked", tile=(8,))
    nest = schedule(nest_of(cyk, v, 20), options, gpu.backend(GPU)).nest
    expected = v.copy()
    with np.errstate(over="ignore"):
        cyk(expected, 20), interpreted(nest)(v, 20)
    assert (v == expected).all()


@pytest.mark.parametrize("target", TARGETS)
def test_the_applications(target):
    rng = np.random.default_rng(3)
    sequences = ["".join(rng.choice(list("ACGU"), n)) for n in [150, *range(20, 32)]]
    assert list(polyopt.fold_many(sequences, target=target)) == list(polyopt.fold_many(sequences))
    a, b = ("".join(rng.choice(list("ACGT"), n)) for n in (2500, 2300))
    assert polyopt.distance(a, b, target=target) == polyopt.distance(a, b)
    assert polyopt.distance(a[:300], b, 2, 1, 3, target=target) == polyopt.distance(
        a[:300], b, 2, 1, 3
    )


def test_bench_times_every_layout_on_the_device(capsys):
    assert main(["bench", "cyk", "n=20", "--target", "cuda-sim"]) == 0
    printed = capsys.readouterr().out
    assert all(each in printed for each in ("the simulated GPU", "channels", "includes copying"))
