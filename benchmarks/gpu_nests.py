"""Loop nests on a GPU: CYK beside the card's peak, CUDA and PyTorch, and others beside the CPU.

This is the part `nests` of `benchmarks.gpu`.
"""

import functools
import importlib.util
import time
from types import SimpleNamespace

import numpy as np

import polyopt
from benchmarks.figures import marked
from benchmarks.kernels import KERNELS
from benchmarks.timing import agree, milliseconds, race, table
from polyopt.apps.specs import cyk
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.compile import compile_kernels
from polyopt.codegen.gpu.script import KernelScript
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on

THREADS, CHAINS, UNROLLED = 256, 16, 16
OTHERS = ("gemm", "nussinov", "general_gaps", "lu", "cholesky", "edit_distance", "jacobi_2d")
OTHERS += ("floyd_warshall",)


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


def by_torch(torch, resident, n):
    """A length at a time, on views of the table."""
    v = torch.as_tensor(resident, device="cuda")
    for length in range(2, n + 1):
        spans = n - length + 1
        right = v.as_strided((length - 1, spans), (n - 1, 1), n + length - 1)
        v[length, :spans] += (v[1:length, :spans].flip(0) * right).sum(0)
    torch.cuda.synchronize()


def cyk_times(job, plain_launch, target, n, torch):
    """Seconds by contender, with the table on the device."""
    polyopt.kernel(cyk)(expected := (start := chart(n)).copy(), n)
    address = job.copy_of(start)
    described = {"data": (address, False), "shape": start.shape, "typestr": "<f4", "version": 3}
    resident = SimpleNamespace(__cuda_array_interface__=described)

    def reset():
        job.upload(address, start)
        job.wait()

    def plain():
        for length in range(2, n + 1):
            blocks = -(-(n - length + 1) // THREADS)
            job.launch(plain_launch, blocks, {"v": address, "n": n, "l": length})
        job.wait()

    kernel = polyopt.kernel(cyk, target=target)
    kernel(chart(3), 3)  # compiles it
    contenders = {"polyopt": (functools.partial(kernel, resident, n), 3), "plain": (plain, 1)}
    if torch:
        contenders["torch"] = functools.partial(by_torch, torch, resident, n), 1 + (n < 5000)
    for name, (work, rounds) in contenders.items():
        yield best_of(rounds, work, reset)
        found = np.frombuffer(job.read(address, start.nbytes), np.float32).reshape(start.shape)
        if not agree(found, expected, 1e-2):  # a sum of n terms in float32, at n levels
            raise SystemExit(f"CYK by {name} disagrees with the CPU")


def cyk_tables(target, small, torch):
    rows = []
    with job_on(device_for(target)) as job:
        kernels = job.load(compile_kernels([peak_kernel(), plain_kernel()], target))
        peak = measured_peak(job, kernels["peak"], 1 if small else 4000)
        for n in (130,) if small else (1024, 4096, 16384):
            own, *peers = times = [*cyk_times(job, kernels["plain"], target, n, torch)]
            share = f"{(n**3 - n) / 6 / own / peak:.1%}"
            rows.append([f"n = {n:,}", *map(milliseconds, times), marked(min(peers) / own), share])
    header = ["CYK in float32, on the device", "polyopt", "A thread for each span"]
    yield table([*header, *["PyTorch"] * bool(torch), "Ratio", "Of the peak"], rows)
    yield f"The peak, measured on multiply-adds in registers, is {2 * peak / 1e12:.3g} TFLOP/s."


def product(c, a, b):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def product_rows(torch, n=4096):
    kernel = polyopt.kernel(product, target="cuda")
    for dtype in "float32", "float64":
        c, a, b = torch.rand(3, n, n, dtype=getattr(torch, dtype), device="cuda")
        expected = c.addmm(a, b)
        kernel(c, a, b)
        if not torch.allclose(c, expected, 1e-4):
            raise SystemExit(f"the product in {dtype} disagrees with PyTorch")
        own = best_of(5, functools.partial(kernel, c, a, b))
        peer = best_of(5, lambda c=c, a=a, b=b: (c.addmm_(a, b), torch.cuda.synchronize()))
        yield [f"{dtype}, n = {n:,}", *map(milliseconds, (own, peer)), marked(peer / own)]


def other_rows(target, small):
    for name in OTHERS[:2] if small else OTHERS:
        benchmark = KERNELS[name]
        kernel, sizes = polyopt.load(benchmark.path), benchmark.small if small else benchmark.large
        contenders = {"cpu": kernel, target: kernel.options(target=target)}
        cpu, gpu = race(
            contenders, functools.partial(benchmark.arguments, sizes), 1 if small else 3
        ).values()
        shape = " by ".join(f"{each:,}" for each in sizes)
        yield [f"`{name}`, {shape}", *map(milliseconds, (gpu, cpu)), marked(cpu / gpu)]


def run(target, small):
    has_torch = target == "cuda" and importlib.util.find_spec("torch")
    torch = importlib.import_module("torch") if has_torch else None
    yield from cyk_tables(target, small, torch)
    if torch:
        peer = f"PyTorch {torch.__version__}"
        yield table(["A product, on the device", "polyopt", peer, "Ratio"], product_rows(torch))
    yield table(["Kernels in C, on host arrays", "GPU", "CPU", "Ratio"], other_rows(target, small))
