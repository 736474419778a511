"""What compiling costs: the whole of it, and the share that goes to verifying the realised nest."""

import statistics
import time
from unittest import mock

import polyopt
from benchmarks.kernels import KERNELS
from benchmarks.timing import print_table
from polyopt.api.kernel import dispatcher_of
from polyopt.passes import cpu, nests
from polyopt.runtime import host


def measure(benchmark):
    """The seconds of a compile from the nest to object code, and of the verifier within it."""
    dispatcher = dispatcher_of(polyopt.load(benchmark.path))
    values = dispatcher.bind(benchmark.arguments(benchmark.small), {})
    nest, spent = dispatcher.nest(dispatcher.describe(values)), []

    def timed(function):
        def run(*args):
            start = time.process_time()
            result = function(*args)
            spent.append(time.process_time() - start)
            return result

        return run

    parts = {name: timed(getattr(nests, name)) for name in ("with_origins", "verify")}
    with mock.patch.multiple(nests, **parts):
        timed(cpu.compile_nest)(nest, dispatcher.options, host.machine(None), False)
    return spent[-1], sum(spent[:-1])


def main():
    measure(next(iter(KERNELS.values())))  # loads the libraries
    times = {name: measure(each) for name, each in KERNELS.items()}
    figures = {
        "Compile, s": {name: whole for name, (whole, _) in times.items()},
        "Verifier, % of it": {name: 100 * part / whole for name, (whole, part) in times.items()},
    }
    rows = (
        (
            label,
            f"{statistics.median(own.values()):.2g}",
            f"{max(own.values()):.2g}",
            max(own, key=own.get),
        )
        for label, own in figures.items()
    )
    print_table(("", "Median", "Most", "For"), rows)


if __name__ == "__main__":
    main()
