"""A fork, from any thread, while another compiles or holds a lock. Both processes go on."""

import subprocess
import sys

import pytest

PRELUDE = """\
import faulthandler, os, signal, sys, threading, time, warnings
import numpy as np
import polyopt

faulthandler.dump_traceback_later(100, exit=True)
warnings.filterwarnings("ignore", ".*use of fork")

@polyopt.kernel
def count(x):
    for i in range(len(x)):
        x[i] = i + 1

def works():
    count(x := np.zeros(3))
    assert x.tolist() == [1, 2, 3]

def finish(pid, action=works):
    if pid == 0:
        signal.alarm(60)
        action()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0

def beside(first, second):
    thread = threading.Thread(target=first)
    thread.start()
    second()
    thread.join()
"""

# As the compile starts, the main thread is set to fork. It has time to, unless it waits.
MID_COMPILE = """
from polyopt.api import variants

begun, real = threading.Event(), variants.Program.nest

def nest(*arguments):
    import polyopt.runtime.jit.backend, concurrent.futures, logging
    begun.set()
    time.sleep(0.1)
    logging.getLogger("both of these hold a lock over a fork")
    concurrent.futures.ThreadPoolExecutor().submit(int).result()
    return real(*arguments)

def fork():
    begun.wait()
    finish(os.fork(), lambda: (works(), count(np.zeros(3, np.int8))))

variants.Program.nest = nest
"""

FROM_A_HANDLER = """
from polyopt.runtime.attending import attended

parent, children = os.getpid(), []

@attended
def long_call():
    if os.getpid() == parent:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        while not children:
            time.sleep(0.01)
    return 7

signal.signal(signal.SIGUSR1, lambda *_: (children.append(os.fork()), signal.alarm(60)))
assert long_call() == 7
finish(children[0], int)
"""

HELD_ELSEWHERE = """
from polyopt.base.locks import cached_property, new_lock

lock, own, held, forked = new_lock(), new_lock(), threading.Event(), threading.Event()

class Lazy:
    @cached_property
    def value(self):
        with lock:
            if not held.is_set():
                held.set()
                forked.wait()
        return []

def fork():
    held.wait()
    with own:
        pid = os.fork()
    forked.set()
    finish(pid, lambda: Lazy().value)

lazy = Lazy()
beside(lambda: lazy.value, fork)
assert lazy.value is lazy.value
"""

MID_BATCH = """
from polyopt.apps.batch.jobs import CHUNK_SECONDS, results_of

class Squares:
    def cost(self, record):
        return CHUNK_SECONDS / 2

    def run(self, records, threads):
        time.sleep(0.005)
        return [x * x for x in records]

def the_rest():
    assert list(results) == [x * x for x in range(1, 40)]

next(results := results_of(Squares(), range(40), threads=2))
finish(os.fork(), the_rest)
the_rest()
"""

AFTER_THE_MAIN_THREAD = """
import threading

def late():
    threading.main_thread().join()
    import numpy as np
    import polyopt

    @polyopt.kernel(threads=2)
    def late_squares(x):
        for i in range(len(x)):
            x[i] = i * i

    late_squares(x := np.zeros(1_000_000))
    print((x == np.arange(len(x)) ** 2).all())

threading.Thread(target=late).start()
"""


def test_the_first_use_may_come_after_the_main_thread_has_ended(tmp_path):
    (file := tmp_path / "late.py").write_text(AFTER_THE_MAIN_THREAD)
    finished = subprocess.run([sys.executable, file], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("True\n", "")


POOLS_AFTER_THE_MAIN_THREAD = """
import threading

def late():
    threading.main_thread().join()
    import polyopt
    from polyopt.runtime import host
    from polyopt.runtime.jit import farm

    print(*polyopt.distance_many([("kitten", "sitting"), ("a", "a")]))
    farm._TEXT_FOR_ONE_PROCESS = 0
    text, triple = "define i64 @f() { ret i64 1 }", host.machine().triple
    expected = farm.backend.object_code(text, triple, quick=True)
    print([*farm.object_codes([(7, text)], triple)] == [(7, expected)])

threading.Thread(target=late).start()
"""


@pytest.mark.parametrize("first", ["", "import concurrent.futures.thread"])
def test_pools_take_work_after_the_main_thread_has_ended(first, monkeypatch):
    monkeypatch.setenv("POLYOPT_NUM_THREADS", "2")
    command = [sys.executable, "-c", first + POOLS_AFTER_THE_MAIN_THREAD]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("3 0\nTrue\n", "")


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(MID_COMPILE + "beside(works, fork)", id="from the main thread"),
        pytest.param(MID_COMPILE + "beside(fork, works)", id="from another thread"),
        pytest.param(FROM_A_HANDLER, id="from a signal handler"),
        pytest.param(HELD_ELSEWHERE, id="other locks"),
        pytest.param(MID_BATCH, id="within a batch"),
    ],
)
def test_both_processes_finish(script, tmp_path, request):
    # The kernel's name differs, so that it is compiled and the runtime may come from the cache.
    name = f"count_{request.node.callspec.id.replace(' ', '_')}"
    (file := tmp_path / "forks.py").write_text((PRELUDE + script).replace("count", name))
    finished = subprocess.run([sys.executable, file], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
