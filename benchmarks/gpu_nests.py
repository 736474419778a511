"""Loop nests on a GPU: CYK beside the card's peak and a plain kernel, and others beside the CPU.

This is the part `nests` of `benchmarks.gpu`.
"""

import functools
import time
from types import SimpleNamespace

import numpy as np

import polyopt
from benchmarks.kernels import KERNELS
from benchmarks.timing import agree, milliseconds, print_table, race
from polyopt.apps.specs import cyk
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.script import KernelScript
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on

THREADS, CHAINS, UNROLLED = 256, 16, 16
WANTED_SHARE, WANTED_GAIN = 0.3, 20
OTHERS = ("gemm", "nussinov", "edit_distance", "jacobi_2d", "floyd_warshall")


def fused(script, a, b, c):
    product = low.Apply(Op.MUL, (a.expr, b.expr), fused=True)
    return script.value(low.Apply(Op.ADD, (product, c.expr), fused=True))


def finished(script, name):
    kernel = script.kernel(name)
    function = low.Function(name, kernel.function.parameters, kernel.function.body, True, fuse=True)
    return low.Kernel(function, kernel.threads)


def peak_kernel():
    """Independent multiply-adds on registers alone."""
    s = KernelScript(THREADS)
    data, turns = s.array("data", Scalar.F32), s.scalar("turns")
    a, b = data[0], data[1]
    totals = [s.var(data[2 + at]) for at in range(CHAINS)]
    with s.for_(0, turns):
        for total in totals * UNROLLED:
            total.set(fused(s, total, a, b))
    result = functools.reduce(lambda x, y: x + y, totals)
    with s.if_(result < a):  # never, but the compiler cannot know
        data[0] = result
    return finished(s, "peak")


def plain_kernel():
    """What a first CUDA version does: a launch for each length, and a thread for each span."""
    s = KernelScript(THREADS)
    v, n, length = s.array("v", Scalar.F32), s.scalar("n"), s.scalar("l")
    i = s.block * THREADS + s.thread
    with s.if_(i <= n - length):
        total = s.var(v[length * n + i])
        with s.for_(1, length) as k:
            total.set(fused(s, v[k * n + i], v[(length - k) * n + i + k], total))
        v[length * n + i] = total
    return finished(s, "plain")


def chart(n):
    """Near a quarter, the sums neither overflow nor become denormal."""
    v = np.zeros((n + 1, n), np.float32)
    v[1] = np.random.default_rng(0).uniform(0.245, 0.255, n)
    return v


def best_of(rounds, work, prepare=lambda: None):
    times = []
    for _ in range(rounds):
        prepare()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measured_peak(job, kernel, turns):
    """Multiply-adds in a second."""
    blocks, data = 16 * job.device.multiprocessors, job.copy_of(np.ones(2 + CHAINS, np.float32))

    def work():
        job.launch(kernel, blocks, {"data": data, "turns": turns})
        job.wait()

    return blocks * THREADS * turns * CHAINS * UNROLLED / best_of(5, work)


def cyk_table(target, small):
    n, rounds = (130, 1) if small else (16384, 3)
    start, updates = chart(n), n * (n - 1) * (n + 1) / 6
    polyopt.kernel(cyk)(expected := start.copy(), n)
    with job_on(device_for(target)) as job:
        kernels = job.load(compile_kernels([peak_kernel(), plain_kernel()], target))
        peak, address = (
            measured_peak(job, kernels["peak"], 1 if small else 4000),
            job.copy_of(start),
        )
        described = {"data": (address, False), "shape": start.shape, "typestr": "<f4", "version": 3}
        resident = SimpleNamespace(__cuda_array_interface__=described)

        def reset():
            job.upload(address, start)
            job.wait()

        def plain():
            for length in range(2, n + 1):
                blocks = -(-(n - length + 1) // THREADS)
                job.launch(kernels["plain"], blocks, {"v": address, "n": n, "l": length})
            job.wait()

        contenders = {"a thread for each span": (plain, 1)}
        for layout, tile in (
            ("source", None),
            ("channels", None),
            *(("blocked", t) for t in (64, 128)),
        ):
            kernel = polyopt.kernel(cyk, target=target, layout=layout, tile=tile)
            kernel(chart(3), 3)  # compiles it
            name = f"blocked, tiles of {tile}" if tile else layout
            contenders[name] = functools.partial(kernel, resident, n), rounds if tile else 1
        times = {}
        for name, (work, count) in contenders.items():
            times[name] = best_of(count, work, reset)
            found = np.frombuffer(job.read(address, start.nbytes), np.float32).reshape(start.shape)
            if not agree(found, expected, 1e-2):  # a sum of n terms in float32, at n levels
                raise SystemExit(f"CYK by {name} disagrees with the CPU")
    print(f"CYK in float32 at n = {n}, with the table on the device. The measured peak is")
    print(f"{2 * peak / 1e12:.3g} TFLOP/s. For `blocked` the targets are {WANTED_SHARE:.0%} of it,")
    print(f"and {WANTED_GAIN} times a thread for each span.\n")
    slow = times["a thread for each span"]
    print_table(
        ["Kernel", "Time", "Of peak", "Times a thread for each span"],
        [
            [name, milliseconds(each), f"{updates / each / peak:.1%}", f"{slow / each:.1f}"]
            for name, each in times.items()
        ],
    )


def others_table(target, small):
    rows = []
    for name in OTHERS[:2] if small else OTHERS:
        benchmark = KERNELS[name]
        kernel, sizes = polyopt.load(benchmark.path), benchmark.small if small else benchmark.large
        contenders = {"cpu": kernel, target: kernel.options(target=target)}
        cpu, gpu = race(
            contenders, functools.partial(benchmark.arguments, sizes), 1 if small else 3
        ).values()
        rows.append([name, sizes, milliseconds(cpu), milliseconds(gpu), f"{cpu / gpu:.2f}"])
    print("Other nests, on host arrays, so that the GPU's times include the copies.\n")
    print_table(["Kernel", "Sizes", "CPU", "GPU", "Ratio"], rows)


def run(target, small):
    cyk_table(target, small)
    others_table(target, small)
