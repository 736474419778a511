"""Derives section 6 of De Smet's lattice model from the nest alone, and tests its conjecture.

python papers/de-smet/reproduce.py                  # the equations and the two simulations
python papers/de-smet/reproduce.py --time 500 2000  # and the layouts, timed at these sizes
"""

from __future__ import annotations

import argparse
import functools
import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import polyopt
from polyopt.api.kernel import dispatcher_of
from polyopt.apps.specs import cyk
from polyopt.base.options import Options
from polyopt.nest.analysis.dependences import Computation, analyse
from polyopt.nest.ir import Nest
from polyopt.nest.printer import expression_text, to_python
from polyopt.partitions.hardware.splitting import Link, SplitArchitecture, split_architectures
from polyopt.partitions.lattice import Partition
from polyopt.partitions.lattice.communication import (
    Extension,
    ProducerConsumerSet,
    producer_consumer_sets,
)
from polyopt.partitions.layouts.hierarchy import alternating
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Level, descend
from polyopt.passes import cpu, nests
from polyopt.runtime import host

Table = NDArray[Any]
Processor = tuple[int, int]


@functools.cache
def computation() -> Computation:
    """Equation 15, as the compiler reads it from the Python function."""
    dispatcher = dispatcher_of(polyopt.kernel(cyk))
    return analyse(dispatcher.nest(dispatcher.describe(arguments(2))), reassociate=True)


def arguments(n: int) -> tuple[Table, int]:
    v = np.zeros((n + 1, n))
    v[1] = np.random.default_rng(0).uniform(0.2, 0.3, n)
    return v, n


def read_of(shared: ProducerConsumerSet) -> str:
    return expression_text(shared.consumer[1].access)


def access_functions() -> list[str]:
    """Equation 16."""
    return list(data_access_partitions())


def data_access_partitions() -> dict[str, Partition]:
    """Equation 17, by the read that makes each producer-consumer set."""
    statements = computation().statements
    sets = producer_consumer_sets(statements)
    return {read_of(each): each.data_access_partition(statements) for each in sets}


def hierarchy() -> list[Level]:
    steps = descend(alternating(Cell.whole(computation())))
    return [step for step, _ in steps if isinstance(step, Level)]


def regular_in_time() -> dict[str, Partition]:
    """The memory partition of each set under the outer time partition."""
    statements, time = computation().statements, hierarchy()[0].functions
    sets = producer_consumer_sets(statements)
    return {read_of(each): each.communication_partition(statements, [], [time]) for each in sets}


def space_partitions() -> tuple[Extension, ...]:
    return hierarchy()[1].alternatives


def with_channels() -> Nest:
    """Equation 18: the nest that the `channels` layout runs."""
    return nests.schedule(
        computation().nest, Options(layout="channels"), cpu.backend(host.machine())
    ).nest


@functools.cache
def architectures() -> tuple[SplitArchitecture, ...]:
    """Both have equation 22 as their nest."""
    return split_architectures(computation())


def schedule(architecture: SplitArchitecture, n: int) -> dict[int, list[tuple[int, int, int]]]:
    """The operations (l, i, g) of each time step."""
    [(statement, time)] = architecture.time.items()
    inside = compile(str(statement.domain.condition()), "<domain>", "eval")
    steps = defaultdict(list)
    for l, i, g in itertools.product(range(n + 1), repeat=3):
        values = {"l": l, "i": i, "g": g, "n": n}
        if eval(inside, {}, values):
            steps[time.evaluate(values)].append((l, i, g))
    return dict(sorted(steps.items()))


@dataclass(frozen=True)
class Run:
    table: Table
    first_step: int
    last_step: int
    processors: int

    @classmethod
    def of(cls, table: Table, steps: dict[int, list[tuple[int, int, int]]]) -> Run:
        busy = [[(l, i) for l, i, _ in operations] for operations in steps.values()]
        if any(len(set(each)) < len(each) for each in busy):
            raise AssertionError("a processor has two operations in one step")
        return cls(table, min(steps), max(steps), len(set().union(*busy)))


def in_lock_step(architecture: SplitArchitecture, v: Table, n: int) -> Run:
    """All operations of a step see the table as the step before left it."""
    v, steps = v.copy(), schedule(architecture, n)
    for operations in steps.values():
        old = v.copy()
        for l, i, g in operations:
            v[l, i] += old[g, i] * old[l - g, i + g]
            if 2 * g < l:
                v[l, i] += old[l - g, i] * old[g, i + l - g]
    return Run.of(v, steps)


def on_links(architecture: SplitArchitecture, v: Table, n: int) -> Run:
    """No processor sees the table: it has its own element, and what arrives on its links.

    The links are the architecture's. Each direction has a fast one and a slow one.
    """
    by_hop: dict[tuple[int, ...], list[Link]] = defaultdict(list)
    for link in sorted(architecture.links, key=lambda link: link.delay):
        by_hop[link.hop].append(link)
    # The row of the left operands is the one along which i stays the same.
    left, right = sorted(by_hop.values(), key=lambda links: abs(links[0].hop[1]))
    [time] = architecture.time.values()
    own, steps = v.copy(), schedule(architecture, n)
    in_flight: dict[tuple[int, Processor, Link], int] = {}

    def send(value: int, link: Link, l: int, i: int, now: int) -> None:
        in_flight[now + link.delay, (l + link.hop[0], i + link.hop[1]), link] = value

    def release(l: int, i: int) -> None:
        """A finished element enters the fast links in the step after its last update."""
        for fast, _ in (left, right):
            send(own[l, i], fast, l, i, time.evaluate({"l": l, "g": 0}))

    for i in range(n):
        release(1, i)
    for now, operations in steps.items():
        for l, i, g in operations:
            operands = []
            for fast, slow in (left, right):
                long = short = in_flight.pop((now, (l, i), fast))
                if 2 * g < l:
                    short = in_flight.pop((now, (l, i), slow))
                    send(long, fast, l, i, now)
                send(short, slow, l, i, now)
                operands.append((short, long))
            (short_left, long_left), (short_right, long_right) = operands
            own[l, i] += short_left * long_right + (long_left * short_right if 2 * g < l else 0)
            if g == 1:
                release(l, i)
    return Run.of(own, steps)


def simulate(n: int) -> list[Run]:
    """Both schedules on random whole numbers of any size, checked against the plain nest."""
    v = np.random.default_rng(n).integers(1, 100, (n + 1, n)).astype(object)
    fastest, systolic = architectures()
    runs = [in_lock_step(fastest, v, n), on_links(systolic, v, n)]
    cyk(v, n)
    if not all(np.array_equal(each.table, v) for each in runs):
        raise AssertionError("a schedule changes the result")
    return runs


def function_text(nest: Nest) -> str:
    text = to_python(nest)
    return text[text.rindex("\ndef ") + 1 :]


def derive(n: int) -> None:
    print("Equation 16, the access functions\n ", ", ".join(access_functions()))
    print("\nEquation 17, the data-access partitions")
    for read, partition in data_access_partitions().items():
        print(f"  {read:18} {partition}")
    levels = (f"{each.kind} J({next(iter(each.functions.values()))})" for each in hierarchy())
    print("\nThe alternating hierarchy\n ", ", then ".join(levels))
    print("\nThe memory partitions under the outer time partition")
    for read, partition in regular_in_time().items():
        print(f"  {read:18} {partition}")
    print("\nThe space partitions, and the sets for which each is regular")
    for choice in space_partitions():
        print(f"  {choice.partition!s:18} {', '.join(map(read_of, choice.regular))}")
    print(f"\nEquation 18, the nest with its channels\n{function_text(with_channels())}")
    first = architectures()[0]
    print(f"Equation 22, split at {first.condition}\n{function_text(first.nest)}")
    print("The conjecture: at the coarsest level, with a processor for each (l, i)")
    for each in first.traffic:
        print(f"  {read_of(each.set):18} {each.partition}, {'' if each.regular else 'not '}regular")
    for architecture, run in zip(architectures(), simulate(n), strict=True):
        [time] = architecture.time.values()
        print(f"\nt = {time}: {architecture.steps} steps on {architecture.processors} processors")
        for link in architecture.links:
            read = expression_text(link.read.access)
            print(f"  {read:18} moves by {link.hop} with delay {link.delay}")
        print(
            f"  simulated at n = {n}: the right table, in steps {run.first_step} to "
            f"{run.last_step} on {run.processors} processors"
        )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--time", type=int, nargs="+", default=[], metavar="N")
    sizes = parser.parse_args(argv).time
    if min(sizes, default=2) < 2:
        parser.error("a size must be at least 2")
    derive(n=24)
    for n in sizes:
        print(f"\n{polyopt.kernel(cyk).compare(*arguments(n))}")


if __name__ == "__main__":
    main()
