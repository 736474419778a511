"""The native runtime, through kernels: threads, faults, signals, fork and scratch memory."""

import functools
import os
import pickle
import resource
import signal
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from polyopt.base.errors import Fault, InternalError, Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.llvm.compile import compile_function
from polyopt.codegen.low import INDEX, Apply, Buffer, Const, For, If, Load, Set, Store, Type, Var
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from polyopt.runtime.native import support

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's process statistics")

OUT, SCRATCH = Buffer("out", Scalar.I64), Buffer("scratch", Scalar.I64)
i, j, k, n, m, x = (Var(name, INDEX) for name in "ijknmx")
WORK = Var("work", Type(Scalar.F64))
FAULT = Fault(IndexError, "cell {}, {}", Span("f.py", 3, 0, 1, "x"))
ZERO, ONE = Const(0, INDEX), Const(1, INDEX)


def op(spelling, a, b):
    return Apply(Op(spelling), (a, Const(b, INDEX) if isinstance(b, int) else b))


def binary(*body):
    function = low.Function("f", (OUT, n, m, WORK), body, disjoint=False, fuse=False)
    return compile_function(function, host.machine(None))


@functools.cache
def kernel(*body):
    entry = loading.load(binary(*body))

    def call(out, n=0, m=0, work=1e9, threads=3):
        entry(struct.pack("qqqd", out.ctypes.data, n, m, work), threads)
        return out

    return call


def zeros(*shape):
    return np.zeros(shape, np.int64)


def increment(at):
    return Store(OUT, at, op("+", Load(OUT, at), 1))


def grid(*body, ordered=(True, True)):
    return low.Wavefront((i, j), (n, m), ordered, WORK, body)


def delay(steps):
    """Arithmetic on x that cannot be skipped, with polls."""
    return For(k, ZERO, steps, 1, (low.Poll(), Set(x, op("+", op("*", x, x), k))))


ROUNDS = For(j, ZERO, m, 1, (low.Parallel(i, n, WORK, (increment(i),)),))
FOREVER = (delay(Const(2**62, INDEX)), Store(OUT, ZERO, x))
ENDLESS = {
    "serial": FOREVER,
    "parallel": (low.Parallel(i, n, WORK, FOREVER),),
    "wavefront": (grid(*FOREVER),),
    "cells without polls": (For(k, ZERO, Const(2**62, INDEX), 1, (grid(increment(ZERO)),)),),
    "only the last iteration": (low.Parallel(i, n, WORK, (If(op("==", i, 999), FOREVER),)),),
}


def assert_pool_works():
    assert (kernel(ROUNDS)(zeros(1000), 1000, 20) == 20).all()


@contextmanager
def signalled(number, handler, after=0.05):
    previous = signal.signal(number, handler)
    timer = threading.Timer(after, os.kill, (os.getpid(), number))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(number, previous)


def exit_code_of(pid):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        finished, status = os.waitpid(pid, os.WNOHANG)
        if finished:
            return os.waitstatus_to_exitcode(status)
        time.sleep(0.005)
    os.kill(pid, signal.SIGKILL)
    pytest.fail("the child hangs")


def in_a_child(action):
    if (pid := os.fork()) == 0:
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    assert exit_code_of(pid) == 0


def in_a_new_process(script, *body):
    prelude = (
        "import array, os, pickle, struct, sys, threading, time\n"
        "from polyopt.runtime.jit.loading import load\n"
        "entry, out = load(pickle.load(sys.stdin.buffer)), array.array('q', [0] * 1000)\n"
        "def call(n, m, work): entry(struct.pack('qqqd', out.buffer_info()[0], n, m, work), 3)\n"
    )
    command = [sys.executable, "-c", prelude + script]
    result = subprocess.run(
        command, input=pickle.dumps(binary(*body)), capture_output=True, timeout=60
    )
    assert (result.returncode, result.stderr.decode()) == (0, "")
    return result.stdout.decode().strip()


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("work", [0, 9e3, 1e6, 1e300, float("nan"), -1])
def test_every_iteration_runs_once(threads, work):
    for count in (-5, 0, 1, 2, 3, 7, 100, 1537):
        out = kernel(ROUNDS)(zeros(1540), count, 200, work, threads)
        assert out.tolist() == [200 * (index < count) for index in range(1540)]


def test_each_loop_sees_all_of_the_one_before():
    mirrored = Load(SCRATCH, op("-", op("-", n, 1), i))
    step = (
        low.Parallel(i, n, WORK, (Store(SCRATCH, i, Load(OUT, i)),)),
        low.Parallel(i, n, WORK, (Store(OUT, i, op("+", mirrored, 1)),)),
    )
    call = kernel(low.Allocate(SCRATCH, n, (For(j, ZERO, m, 1, step),)))
    assert (call(np.arange(300), 300, 20000) == np.arange(300) + 20000).all()


def test_nested_loops():
    inner = low.Parallel(j, m, WORK, (increment(op("+", op("*", i, m), j)),))
    for rows in (1, 50):
        assert (kernel(low.Parallel(i, n, WORK, (inner,)))(zeros(rows, 60), rows, 60) == 1).all()


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("ordered", [(True, True), (True, False), (False, True), (False, False)])
def test_a_cell_follows_its_predecessors(ordered, threads):
    at = op("+", op("*", i, m), j)
    value = op("+", Load(OUT, at), 1)
    for waits, index, stride in zip(ordered, (i, j), (m, 1), strict=True):
        if waits:
            value = op("+", value, Load(OUT, op("-", at, stride), 1, op(">", index, 0)))
    uneven = delay(op("%", op("*", at, 7919), 1000)), If(op("==", x, -7), (increment(at),))
    call = kernel(grid(*uneven, Store(OUT, at, value), ordered=ordered))
    for rows, columns in [(0, 4), (4, 0), (1, 1), (1, 9), (9, 1), (2, 2), (7, 90), (150, 80)]:
        expected = np.zeros((rows + 1, columns + 1), object)
        for r, c in np.ndindex(rows, columns):
            before = ordered[0] * expected[r, c + 1] + ordered[1] * expected[r + 1, c]
            expected[r + 1, c + 1] = (1 + before) % 2**64
        found = call(zeros(rows, columns), rows, columns, threads=threads)
        assert found.view(np.uint64).tolist() == expected[1:, 1:].tolist()


def test_calls_from_several_threads():
    call = kernel(ROUNDS)
    with ThreadPoolExecutor(4) as executor:
        results = executor.map(lambda _: call(zeros(500), 500, 300), range(40))
        assert all((out == 300).all() for out in results)


def test_a_fault_stops_threads_that_are_running():
    body = If(op("==", i, 0), (low.Fail(FAULT, (i, n)),), FOREVER)
    with pytest.raises(IndexError, match=r"f\.py:3: cell 0, 100"):
        kernel(low.Parallel(i, n, WORK, (body,)), increment(ONE))(out := zeros(2), 100)
    assert out[1] == 0
    assert_pool_works()


@pytest.mark.parametrize("threads", [1, 2, 6])
def test_a_fault_stops_the_cells_that_wait_for_it(threads):
    at = op("+", op("*", i, m), j)
    failing = delay(Const(10**6, INDEX)), Store(OUT, ZERO, x), low.Fail(FAULT, (i, j))
    call = kernel(grid(If(op("==", at, 5 * 30 + 7), failing), increment(at)))
    with pytest.raises(IndexError, match="cell 5, 7"):
        call(out := zeros(30, 30), 30, 30, threads=threads)
    assert not out[5:, 7:].any()
    assert_pool_works()


def test_a_frame_of_the_wrong_size():
    with pytest.raises(InternalError, match="a frame of 8 bytes, not 32"):
        loading.load(binary())(bytes(8), 1)


def test_the_runtime_holds_all_that_a_fault_reports():
    assert support.MAX_REPORTED == low.MAX_REPORTED


@pytest.mark.parametrize("shape", ENDLESS)
def test_ctrl_c(shape):
    call = kernel(*ENDLESS[shape])
    with pytest.raises(KeyboardInterrupt), signalled(signal.SIGINT, signal.default_int_handler):
        call(zeros(1), 1000, 1000)
    assert_pool_works()


def test_any_handler_may_raise():
    def expire(*_):
        raise TimeoutError

    call = kernel(*FOREVER)
    with pytest.raises(TimeoutError), signalled(signal.SIGUSR1, expire):
        call(zeros(1))


@pytest.mark.parametrize("ignored", [False, True])
def test_a_handler_that_does_not_raise_leaves_the_kernel_running(ignored):
    body = delay(m), If(op("!=", x, -7), (increment(i),))
    call = kernel(low.Parallel(i, n, WORK, body))
    with signalled(signal.SIGINT, signal.SIG_IGN if ignored else lambda *_: assert_pool_works()):
        assert (call(zeros(300), 300, 10**6) == 1).all()


def test_progress():
    seen = []

    def look(*_):
        seen.append(loading.progress())
        if seen[-1][0] == 12 - 1:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    call = kernel(grid(If(op("==", op("+", i, j), 5), FOREVER)))
    with pytest.raises(TimeoutError), signalled(signal.SIGVTALRM, look):
        call(zeros(1), 3, 4)
    assert (seen[-1], loading.progress()) == ((11, 12), (0, 0))


def test_fork_while_another_thread_is_in_a_kernel():
    rounds, forever, finished = kernel(ROUNDS), kernel(*FOREVER), threading.Event()

    def keep_busy():
        while not finished.is_set():
            assert (rounds(zeros(1000), 1000, 2000) == 2000).all()

    def child():
        assert_pool_works()
        kernel(increment(n))(zeros(1))
        with pytest.raises(KeyboardInterrupt), signalled(signal.SIGINT, signal.default_int_handler):
            forever(zeros(1))

    with ThreadPoolExecutor(2) as executor:
        busy = executor.submit(keep_busy)
        try:
            in_a_child(child)
            executor.submit(in_a_child, child).result()
        finally:
            finished.set()
        busy.result()


def test_a_child_forked_by_a_handler_does_not_wait_for_lost_workers():
    children = []

    def fork(*_):
        if pid := os.fork():
            children.append(pid)
            raise TimeoutError

    call, parent = kernel(*ENDLESS["wavefront"]), os.getpid()
    try:
        with pytest.raises(TimeoutError), signalled(signal.SIGUSR1, fork):
            call(zeros(1), 9, 9)
    finally:
        if os.getpid() != parent:
            os._exit(0 if isinstance(sys.exception(), RuntimeError) else 1)
    assert exit_code_of(children[0]) == 0


def test_exit_while_a_daemon_thread_is_in_a_kernel():
    script = (
        "threading.Thread(target=call, args=(1000, 2**60, 1e9), daemon=True).start()\n"
        "while not out[0]: time.sleep(0.01)"
    )
    in_a_new_process(script, ROUNDS)


def test_loading_imports_little():
    script = "print({'polyopt.codegen', 'islpy', 'sympy', 'networkx'} & set(sys.modules))"
    assert in_a_new_process(script, ROUNDS) == "set()"


@linux_only
def test_threads_start_only_for_enough_work_and_then_sleep():
    script = """
def threads(): return set(os.listdir('/proc/self/task'))
def state(thread): return open(f'/proc/self/task/{thread}/stat').read().rpartition(')')[2][1]
before = threads()
call(1000, 1, 1e4)
print(len(threads() - before))
call(1000, 1, 1e9)
print(len(threads() - before) >= 2)
while any(state(thread) != 'S' for thread in threads() - before): time.sleep(0.01)
"""
    assert in_a_new_process(script, ROUNDS).split() == ["0", "True"]


FILL = For(k, ZERO, n, 1, (Store(SCRATCH, k, op("+", k, i)),))
READ = Store(OUT, i, Load(SCRATCH, op("%", Load(OUT, i), n)))


@pytest.mark.parametrize("count", [1, 1000, 20_000, 300_000])
def test_each_thread_has_its_own_scratch(count):
    call = kernel(low.Parallel(i, m, WORK, (low.Allocate(SCRATCH, n, (FILL, READ)),)))
    assert (call(np.full(200, count - 1), count, 200) == np.arange(200) + count - 1).all()


@pytest.mark.parametrize("count", [2**56, 2**61, 2**63 - 1, -1])
def test_memory_that_cannot_be_had(count):
    with pytest.raises(MemoryError, match=f"{8 * count:,} bytes"):
        kernel(low.Allocate(SCRATCH, n, (FILL, READ)))(zeros(1), count)


def test_an_empty_allocation():
    assert kernel(low.Allocate(SCRATCH, n, (FILL, increment(ZERO))))(zeros(1), 0) == 1


def test_many_buffers_fit_a_small_stack():
    body = ()
    for depth in range(20):
        buffer = Buffer(f"b{depth}", Scalar.I64)
        use = Store(OUT, ZERO, op("+", Load(OUT, ZERO), Load(buffer, m)))
        body = (low.Allocate(buffer, Const(8192, INDEX), (Store(buffer, n, ONE), *body, use)),)
    call, previous = kernel(*body), threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as executor:
            assert executor.submit(call, zeros(1), 8191, 8191).result() == 20
    finally:
        threading.stack_size(previous)


def resident_bytes():
    with open("/proc/self/statm") as statistics:
        return int(statistics.read().split()[1]) * resource.getpagesize()


@linux_only
def test_scratch_is_reused_even_after_a_fault():
    call = kernel(low.Allocate(SCRATCH, n, (FILL, READ, low.Fail(FAULT, (n, n)))))
    faults = []
    for _ in range(11):
        with pytest.raises(IndexError):
            call(zeros(1), 5_000_000)
        faults.append(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt)
    assert faults[-1] - faults[0] < 100  # fresh memory would take 20 huge pages a call


@linux_only
def test_the_scratch_that_is_kept_is_bounded():
    call, before = kernel(low.Allocate(SCRATCH, n, (FILL, READ))), resident_bytes()
    for mebibytes in (80, 96, 112, 128, 160, 192):
        call(zeros(1), mebibytes << 17)
    assert resident_bytes() - before < 530 << 20
