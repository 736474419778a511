"""Repeats section 6.2 of Lin's thesis: grep's kernel profile, and its parallel modes compared.

python papers/lin/reproduce.py TEXT                  # the five expressions of table 6.3
python papers/lin/reproduce.py TEXT --rules RULES    # and a large set, one pattern a line
"""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.grep import programs
from polyopt.apps.grep.pieces import Input
from polyopt.apps.grep.programs import Search
from polyopt.apps.grep.scanner import Scanner
from polyopt.frontend.regex.query import Query
from polyopt.runtime import host
from polyopt.runtime.pipeline.profile import Profile
from polyopt.runtime.pipeline.runner import Pipeline

EXPRESSIONS = {
    "@": rb"@",
    "Date": rb"([0-9][0-9]?)/([0-9][0-9]?)/([0-9][0-9]([0-9][0-9])?)",
    "Email": rb"([^ @]+)@([^ @]+)",
    "URIOrEmail": rb"([a-zA-Z][a-zA-Z0-9]*)://([^ /]+)(/[^ ]*)?|([^ @]+)@([^ @]+)",
    "Xquote": rb"""["']|&quot;|&apos;|&#0*3[49];|&#x0*2[27];""",
}
MODES = ("sequential", "pipeline", "data-pipeline", "chunks")


def measure(
    patterns: Sequence[bytes], text: bytes, threads: int, rounds: int
) -> tuple[int, dict[str, Profile]]:
    """The lines that match, on which all modes must agree, and each mode's median profile."""
    compiled = programs.compiled_graph(Search(Query(tuple(patterns))))
    pipeline, counts = Pipeline(compiled), set()
    profiles: dict[str, list[Profile]] = {mode: [] for mode in MODES}
    for _ in range(rounds):
        for mode, each in profiles.items():
            each.append(Profile(compiled))
            scanner = Scanner(pipeline, Schedule(mode, threads), each[-1])
            cutter = scanner.cutter(b"\n")
            batches = cutter.batches(Input(), cutter.windows.of(text))
            counts.add(sum(marks.selected for x in batches for _, marks in scanner.scan(x)))
    if len(counts) != 1:
        raise SystemExit(f"the modes disagree: {sorted(counts)} lines")
    return counts.pop(), {mode: _median(each) for mode, each in profiles.items()}


def _median(profiles: list[Profile]) -> Profile:
    middle = statistics.median_low(each.seconds for each in profiles)
    return next(each for each in profiles if each.seconds == middle)


def kernel_row(profile: Profile) -> list[str]:
    """Tables 6.4 and 6.5."""
    transpose, *middle, count = (kernel.cycles_per_byte for kernel in profile.kernels)
    costs = (f"{each:.3f}" for each in (transpose, sum(middle), max(middle), count))
    return [str(len(profile.kernels)), *costs, f"{profile.imbalance:.2f}"]


def mode_row(profiles: dict[str, Profile]) -> list[str]:
    """Figures 6.1 and 6.2, and table 6.6. The estimate is from the sequential run, as there."""
    alone, threads = profiles["sequential"], profiles["data-pipeline"].threads
    estimate = alone.seconds * max(1 / threads, alone.imbalance)
    gains = (
        f"{1e3 * profiles[mode].seconds:.1f} ({alone.seconds / profiles[mode].seconds - 1:+.0%})"
        for mode in MODES[1:]
    )
    refined = profiles["data-pipeline"].predicted_seconds
    return [f"{1e3 * alone.seconds:.1f}", *gains, f"{1e3 * estimate:.1f}", f"{1e3 * refined:.1f}"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n")
    for row in (["", *header], ["---"] * (1 + len(header)), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path)
    parser.add_argument("--rules", type=Path)
    parser.add_argument("--threads", type=int, default=host.default_threads())
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args(arguments)
    cases = {name: [pattern] for name, pattern in EXPRESSIONS.items()}
    cases["The last four"] = [*EXPRESSIONS.values()][1:]
    if args.rules:
        cases["Rules"] = args.rules.read_bytes().splitlines()
    text = args.text.read_bytes()
    results = {name: measure(each, text, args.threads, args.rounds) for name, each in cases.items()}
    print_table(
        "Cycles per byte, sequentially",
        ["lines", "kernels", "transpose", "matching", "its costliest kernel", "count", "I"],
        ([name, f"{n:,}", *kernel_row(x["sequential"])] for name, (n, x) in results.items()),
    )
    print_table(
        f"Milliseconds for {len(text):,} bytes on {args.threads} threads, and the speed-up P",
        [*MODES, "equation 4.2", "the same, without stateless kernels"],
        ([name, *mode_row(profiles)] for name, (_, profiles) in results.items()),
    )


if __name__ == "__main__":
    main()
