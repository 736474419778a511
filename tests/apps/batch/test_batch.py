"""The batch runner keeps order, bounds what it holds, and gives a long record every thread."""

import contextlib
import itertools
import threading
import time

import pytest

from polyopt import InputError, ScheduleError
from polyopt.apps.batch.jobs import CHUNK_SECONDS, attempt, results_of, run_batch


class Squares:
    """Multiples of 100 are long, and negative numbers are bad."""

    def __init__(self):
        self.calls, self.running = [], []

    def cost(self, number):
        return CHUNK_SECONDS * (2 if number % 100 == 0 else 0.1)

    def run(self, numbers, threads):
        self.running.append(None)
        time.sleep(0.001 * (sum(numbers) % 3))
        self.calls.append((numbers, threads, threading.current_thread(), len(self.running)))
        self.running.pop()
        return [attempt(self.square, number) for number in numbers]

    def square(self, number):
        if number == -2:
            raise MemoryError
        if number < 0:
            raise InputError("negative")
        return number * number


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("count", [0, 1, 2, 450])
def test_order_and_threads(count, live):
    job = Squares()
    chunks = run_batch(job, range(count), threads=3, live=live)
    assert list(itertools.chain(*chunks)) == [(n, n * n) for n in range(count)]
    for numbers, threads, thread, running in job.calls:
        if any(n % 100 == 0 for n in numbers):
            assert (len(numbers), threads, thread, running) == (1, 3, threading.main_thread(), 1)
        else:
            assert threads == 1


def test_bad_records_keep_their_places():
    results = results_of(Squares(), [2, -1, InputError("unreadable"), -2, 3])
    assert list(map(str, results)) == ["4", "negative", "unreadable", "out of memory", "9"]


@pytest.mark.parametrize("live", [False, True])
def test_a_failure_of_the_input_comes_after_the_results_before_it(live):
    def records():
        yield 3
        raise OSError("torn")

    chunks = run_batch(Squares(), records(), live=live)
    assert next(chunks) == [(3, 9)]
    with pytest.raises(OSError, match="torn"):
        next(chunks)


@pytest.mark.parametrize("live", [False, True])
def test_endless_input_is_read_only_a_little_ahead(live):
    numbers = itertools.count(1, 2)
    chunks = run_batch(Squares(), numbers, threads=2, live=live)
    next(chunks)
    time.sleep(0.05)
    chunks.close()
    assert next(numbers) < 500


def test_results_come_while_the_input_is_silent():
    answered = threading.Event()

    def records():
        yield 3
        assert answered.wait(10)
        yield 4

    chunks = run_batch(Squares(), records(), live=True)
    assert next(chunks) == [(3, 9)]
    answered.set()
    assert list(chunks) == [[(4, 16)]]


def test_results_come_while_the_input_trickles():
    class Instant(Squares):
        def cost(self, number):
            return 0

    def records():
        for number in range(300):
            time.sleep(0.01)
            yield number

    with contextlib.closing(run_batch(Instant(), records(), live=True)) as chunks:
        assert len(next(chunks)) < 100


def test_a_bad_thread_count():
    with pytest.raises(ScheduleError, match="threads must be an integer"):
        next(run_batch(Squares(), [1], threads=0))
