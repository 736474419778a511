"""Ordinary nests at several sizes: against Numba or gcc, and `auto` against the forced layouts.

As a command it prints a line for each nest, and writes nothing.
"""

import argparse
import collections
import functools
import statistics
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polyopt
from benchmarks.compilers import GCC, NUMBA, jitted
from benchmarks.figures import Figures, marked
from benchmarks.kernels import KERNELS, build
from benchmarks.nests import cliffs, everyday
from benchmarks.nests.inputs import ints, reals
from benchmarks.nests.survey import fifth, first, fourth, second, third
from benchmarks.timing import ALL, THREADS, Tool, milliseconds, table
from benchmarks.trials import TrialError, WrongResultError, guarded, trial
from polyopt.base.options import LAYOUTS

SCALES = (0.01, 1, 10)
SCALED, FRESH = ("everyday", "cliffs"), ("first", "second", "third", "fourth", "fifth")
SLOWER = Path(__file__).parent / "nests/slower.c"
_SECONDS = 60


class Case(NamedTuple):
    name: str
    kernel: Callable[[], Any]
    peer: Tool
    build_peer: Callable[[Sequence], Callable]
    make: Callable[[float], Sequence]


def python_cases(module) -> list[Case]:
    """A function with several inputs is numbered."""
    cases, seen = [], collections.Counter()
    uses = collections.Counter(function for function, _ in module.CASES)
    for function, make in module.CASES:
        seen[function] += 1
        name = function.__name__ + f".{seen[function]}" * (uses[function] > 1)
        kernel = functools.partial(polyopt.kernel, function)
        peer = functools.partial(jitted, function, cache=True)
        cases.append(Case(name, kernel, NUMBA, peer, make))
    return cases


def slower_cases() -> list[Case]:
    def case(function, size, make):
        return Case(
            f"{function}.{size}",
            functools.partial(polyopt.load, SLOWER, function),
            GCC,
            lambda _: build(SLOWER, function, "gcc", ["-O3", "-march=native"]),
            lambda _: make(),
        )

    def fields(h, w):
        return 100, h, w, reals(h, w), reals(h, w), reals(h, w), reals(100)

    def smooth(w):
        return 500, 0, w, reals(w), reals(w)

    def gated(n):
        return 0, n, n, reals(n, n), reals(n, n), ints(4, n).choose(list(b"ACGU")).astype("int8")

    def normal():
        return 0, 0, 0, reals(1900, 2100), reals(2100), reals(2100), reals(1900)

    grids = (200, 240), (400, 600), (1000, 1200)
    return [
        *(case("fields", f"{h}x{w}", functools.partial(fields, h, w)) for h, w in grids),
        *(case("smooth", w, functools.partial(smooth, w)) for w in (2000, 200 * 240)),
        *(case("gated", n, functools.partial(gated, n)) for n in (240, 700)),
        case("normal", "1900x2100", normal),
    ]


def kernel_case(benchmark) -> Case:
    """It has two sizes: the small for any scale below 1."""
    return Case(
        benchmark.name,
        functools.partial(polyopt.load, benchmark.path),
        GCC,
        lambda _: benchmark.build("gcc", ["-O3", "-march=native"]),
        lambda scale: benchmark.arguments(benchmark.small if scale < 1 else benchmark.large),
    )


SETS = {
    **{
        each.__name__.rpartition(".")[2]: python_cases(each)
        for each in (everyday, cliffs, first, second, third, fourth, fifth)
    },
    "slower": slower_cases(),
    "kernels": [kernel_case(each) for each in KERNELS.values()],
}


def against_peer(case: Case, arguments: Sequence, rounds: int) -> dict:
    ours = case.kernel().options(threads=THREADS)
    return trial({case.peer: case.build_peer(arguments), ALL: ours}, arguments, rounds)


def against_layouts(case: Case, arguments: Sequence, rounds: int, seconds: float) -> dict:
    """Each layout's time over `auto`'s, or why there is none. Each has a process of its own."""

    def ratio(layout, arguments):
        warnings.filterwarnings("ignore", ".* layout does not apply")
        auto = case.kernel().options(threads=THREADS)
        times = trial({"auto": auto, layout: auto.options(layout=layout)}, arguments, rounds)
        return times[layout].steady / times["auto"].steady

    ratios = {}
    for layout in LAYOUTS:
        try:
            ratios[layout] = guarded(functools.partial(ratio, layout), arguments, seconds)
        except WrongResultError:
            raise
        except TrialError as error:
            ratios[layout] = str(error)
    return ratios


def measure(name: str, scale: float, rounds: int) -> tuple[dict, dict]:
    """By nest, the times beside the peer's and the ratio to the best layout, where each applies."""
    rows, layouts = {}, {}
    for case in SETS[name]:
        arguments, label = case.make(scale), f"`{case.name}`"
        try:
            if name != "kernels":
                job = functools.partial(against_peer, case, rounds=rounds)
                rows[label] = {by: t.steady for by, t in guarded(job, arguments, _SECONDS).items()}
            if name in (*SCALED, "kernels"):
                ratios = against_layouts(case, arguments, rounds, _SECONDS).values()
                layouts[label] = min((r for r in ratios if not isinstance(r, str)), default=1)
        except TrialError as error:
            raise SystemExit(f"{case.name} at scale {scale}: {error}") from None
    return rows, layouts


def mean_and_worst(ratios: dict[str, float]) -> list[str]:
    if not ratios:
        return ["", ""]
    worst = min(ratios, key=ratios.get)
    return [marked(statistics.geometric_mean(ratios.values())), f"{marked(ratios[worst])}, {worst}"]


def run(small):
    scales, usual, rounds = (SCALES[:1], SCALES[0], 1) if small else (SCALES, 1, 5)
    summary, cells, python = [], collections.defaultdict(list), {}
    for name in SETS:
        for scale in scales if name in SCALED else [usual]:
            rows, layouts = measure(name, scale, rounds)
            ratios = Figures("", rows).ratios(ALL)
            summary.append([name, scale, *mean_and_worst(ratios), *mean_and_worst(layouts)])
            if name in SCALED:
                for label, ratio in ratios.items():
                    cells[label].append(f"{marked(ratio)} ({marked(layouts[label])})")
            if scale == usual and name in (*SCALED, *FRESH):
                python |= rows
    header = "Set", "Scale", "Over the peer", "At worst", "Over the best layout", "At worst"
    yield table(header, summary)
    header = "Over Numba (and the best layout)", *(f"Scale {scale}" for scale in scales)
    yield table(header, ([label, *each] for label, each in cells.items()))
    yield Figures("", python, f"{len(python)} ordinary nests", tabled=False)


def line(case: Case, scale: float, layouts: bool, seconds: float) -> tuple[float, str]:
    """The ratio to the peer, and all that is printed."""

    def job(arguments):
        return against_peer(case, arguments, 3), case.kernel().explain(*arguments).to_dict()

    arguments = case.make(scale)
    times, report = guarded(job, arguments, seconds)
    ours, theirs = times[ALL], times[case.peer].steady
    scratch = sum(each["bytes"]["value"] or 0 for each in report["scratch"])
    text = (
        f"{milliseconds(ours.steady):>10} {milliseconds(theirs):>10} {theirs / ours.steady:7.2f}"
        f"  {report['layout']:8} {max(0, ours.first - ours.steady):5.1f} s {scratch:14,}"
    )
    if layouts:
        for layout, ratio in against_layouts(case, arguments, 3, seconds).items():
            text += f"  {layout} {ratio if isinstance(ratio, str) else f'{ratio:.2f}'}"
    return theirs / ours.steady, text


def chosen(word: str) -> list[Case]:
    cases = (case for each in SETS.values() for case in each)
    found = SETS.get(word) or [c for c in cases if word in (c.name, c.name.partition(".")[0])]
    if not found:
        raise argparse.ArgumentTypeError(f"there is no set or nest {word!r}")
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="+", type=chosen, metavar="SET_OR_NEST", help=f"sets: {', '.join(SETS)}")
    add("--scale", type=float, default=1, help="a factor on the work")
    add("--layouts", action="store_true", help="add each forced layout's time over auto's")
    add("--seconds", type=float, default=20, help="give a nest or layout up after this long")
    args = parser.parse_args(arguments)
    print(f"{'':22} {'polyopt':>10} {'peer':>10} {'ratio':>7}  layout   compile {'scratch':>14}")
    ratios = {}
    for case in (case for each in args.cases for case in each):
        try:
            ratios[case.name], text = line(case, args.scale, args.layouts, args.seconds)
        except TrialError as error:
            text = f"FAILED: {error}"
        print(f"{case.name:22} {text}", flush=True)
    if len(ratios) > 1:
        mean, worst = (each.replace("*", "") for each in mean_and_worst(ratios))
        print(f"Geometric mean of {len(ratios)}: {mean}; at worst {worst}")


if __name__ == "__main__":
    main()
