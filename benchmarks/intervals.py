"""Textbook interval programs against the same functions in Numba."""

import argparse

import numba
import numpy as np
from numba.extending import register_jitable

import polyopt
from benchmarks.timing import THREADS, milliseconds, print_table, race
from tests.programs import intervals

SIZES = {
    "nussinov": 2000,
    "nussinov_by_partner": 1500,
    "matrix_chain": 1500,
    "matrix_chain_with_splits": 1500,
    "search_tree": 1500,
    "search_tree_with_sums": 1500,
    "triangulation": 1500,
    "partition_function": 1500,
    "two_reductions": 1500,
}


def touched(arguments):
    """Copies, so that no contender pays for the first touch of its arguments' pages."""
    return [each.copy("K") if isinstance(each, np.ndarray) else each for each in arguments]


def rows(names):
    register_jitable(intervals.distance)
    for name in names:
        function, make = intervals.CASES[name]
        n = SIZES.get(name, 1000)
        contenders = {
            "Numba": numba.njit(function),
            "polyopt": polyopt.kernel(function, threads=THREADS),
        }
        time = race(contenders, lambda make=make, n=n: touched(make(n)), rounds=3)
        yield name, n, *map(milliseconds, time.values()), f"{time['Numba'] / time['polyopt']:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SIZES))
    print_table(("Program", "n", "Numba", "polyopt", "Ratio"), rows(parser.parse_args().names))


if __name__ == "__main__":
    main()
