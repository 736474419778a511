"""Ctrl-C inside calls to libraries that would never return."""

import ctypes
import signal
import subprocess
import sys
import textwrap
import time

from polyopt.runtime.jit.tripwire import Tripwire

PRELUDE = """
import ctypes, signal, threading
import islpy as isl, numpy as np
from polyopt.passes import nests
from polyopt.nest.points import CONTEXT
from tests.partitions.harness import scheduled

signal.signal(signal.SIGINT, signal.default_int_handler)
make_plan = nests.make_plan

def endless(*args):
    nests.make_plan = make_plan
    CONTEXT.set_max_operations(0)
    huge = isl.Set.read_from_str(CONTEXT, "{ [i, j, k] : 0 <= i <= j <= k <= 100000000 }")
    print("ready", flush=True)
    huge.count_val()
    return make_plan(*args)

def plan():
    found = scheduled(sweep, np.ones((9, 9)))
    print(found.plan.layout, found.notices)

def sweep(a):
    for i in range(1, len(a)):
        for j in range(1, len(a)):
            a[i, j] = max(a[i - 1, j], a[i, j - 1])

nests.make_plan = endless
"""


def interrupted(tmp_path, request, script):
    """The status and the output of a script that gets Ctrl-C once it has said that it is ready."""
    path = tmp_path / "script.py"
    path.write_text(PRELUDE + textwrap.dedent(script))
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(path)!r})"]
    with subprocess.Popen(
        command, cwd=request.config.rootpath, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            return child.wait(60), child.stdout.read().splitlines()
        finally:
            child.kill()


def test_ctrl_c_stops_isl_and_any_thread_can_then_compile(tmp_path, request):
    script = """
        try:
            plan()
        except KeyboardInterrupt as error:
            kept = error
            print("stopped")
        thread = threading.Thread(target=plan)
        thread.start()
        thread.join()
    """
    assert interrupted(tmp_path, request, script) == (0, ["stopped", "blocked ()"])


def test_a_handler_that_raises_nothing_does_not_change_the_plan(tmp_path, request):
    script = """
        signal.signal(signal.SIGINT, lambda *_: print("noted"))
        plan()
    """
    assert interrupted(tmp_path, request, script) == (0, ["noted", "blocked ()"])


def test_a_signal_that_native_code_ignores_stays_ignored():
    flag, libc = ctypes.c_int(), ctypes.CDLL(None)
    wire = Tripwire(ctypes.addressof(flag))
    libc.signal(signal.SIGINT, ctypes.c_void_p(signal.SIG_IGN))  # as `os.system` does
    try:
        wire.arm()
        signal.raise_signal(signal.SIGINT)
    finally:
        wire.disarm()
        signal.signal(signal.SIGINT, signal.default_int_handler)
    assert flag.value == 0


def test_ctrl_c_ends_a_process_that_is_inside_llvm(tmp_path, request):
    script = """
        from polyopt.runtime.jit import backend

        def stuck(*_):
            print("ready", flush=True)
            libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(128)
            libc.pthread_mutex_init(mutex, None)
            libc.pthread_mutex_lock(mutex)
            libc.pthread_mutex_lock(mutex)  # no signal ends this wait

        backend._optimise = stuck
        backend.object_code("", "x86_64-unknown-linux-gnu")
    """
    assert interrupted(tmp_path, request, script) == (-signal.SIGINT, [])
