"""A `while` watches for interrupts unless an array's end is sure to stop it."""

import textwrap

import numpy as np
import pytest

from polyopt.codegen.lower.polling import needs_poll
from polyopt.nest import walk
from polyopt.nest.ir import While
from tests.frontend.python.harness import define, nest_of
from tests.partitions.harness import scheduled

LOOPS = {
    "while a[i]: i += 1": False,
    "while i >= 0 and a[i - 1] > j: i -= 2": False,
    "while a[i] != a[j]:\n  if a[i] < a[j]: i += 1\n  else: j += 1": False,
    "while a[i] != a[j]:\n  if a[i] < a[j]: i += 1": True,
    "while a[i % 3]: i += 1": True,
    "while j or a[i]: i += 1": True,
    "while j:\n  i += 1\n  if j < 0: a[i] = 0": True,
    "while a[i]: i += 1 if j else -1": True,
    "while a[i]:\n  if j: i += 1\n  else: i -= 1": True,
    "while a[i]: i = a[i]": True,
    "while a[i]:\n  i += 1\n  while a[j]: j += 1": True,
}


@pytest.mark.parametrize(("loop", "polls"), LOOPS.items())
def test_which_loops_poll(loop, polls):
    body = textwrap.indent(f"i, j = a[0], a[1]\n{loop}\nreturn i, j", "    ")
    nest = nest_of(define(f"def f(a):\n{body}"), np.zeros(3, np.int64))
    outermost = next(each for each in walk.nodes(nest.body) if isinstance(each, While))
    assert needs_poll(outermost) == polls


def escapes(out, c):
    for i in range(len(c)):
        x = 0.0
        for k in range(200):  # noqa: B007
            x = x * x + c[i]
            if x > 2:
                break
        out[i] = k


def test_the_counter_of_a_loop_that_surely_starts_is_private():
    nest = scheduled(escapes, np.zeros(9, np.int64), np.zeros(9)).nest
    assert nest.body[-1].mode.value == "threads"
