"""Repeats sections 6.4 and 6.5 of Lin's thesis: kernel profiles and modes of U8U16 and Base64.

python papers/lin/transcoding.py TEXT
"""

from __future__ import annotations

import argparse
import base64
from collections.abc import Sequence
from pathlib import Path

from polyopt.apps.batch.schedule import Schedule
from polyopt.apps.transcode.codecs import Base64Encoder, Codec, Utf16
from polyopt.apps.transcode.transcoder import Transcoder
from polyopt.runtime import host
from polyopt.runtime.pipeline.profile import Profile

MODES = ("sequential", "pipeline", "data-pipeline", "chunks")


def measure(
    codec: Codec, text: bytes, expected: bytes, args: argparse.Namespace
) -> dict[str, Profile]:
    """Each mode's median profile, once its output is seen to be right."""
    machine = host.machine(args.cpu)
    runs = {m: Transcoder(codec, Schedule(m, args.threads), machine=machine) for m in MODES}
    for mode, each in runs.items():
        if b"".join(map(bytes, each.run(each.windows.of(text)))) != expected:
            raise SystemExit(f"the mode {mode} gives a wrong result")
    profiles: dict[str, list[Profile]] = {mode: [] for mode in MODES}
    for _ in range(args.rounds):
        for mode, each in runs.items():
            profiles[mode].append(Profile(each.graph))
            for _part in each.run(each.windows.of(text), profiles[mode][-1]):
                pass
    ranked = {mode: sorted(each, key=lambda p: p.seconds) for mode, each in profiles.items()}
    return {mode: each[len(each) // 2] for mode, each in ranked.items()}


def report(name: str, profiles: dict[str, Profile], threads: int) -> None:
    """Tables 6.14 to 6.17. The estimate is equation 4.2 on the sequential run, as there."""
    alone = profiles["sequential"]
    print(f"{name}, in cycles per byte:\n")
    costs = {f"{at}. {k.name}": f"{k.cycles_per_byte:.3f}" for at, k in enumerate(alone.kernels, 1)}
    _table({**costs, "Imbalance": f"{alone.imbalance:.2f}"})
    times = {mode: each.seconds for mode, each in profiles.items()}
    times["Equation 4.2"] = alone.seconds * max(1 / threads, alone.imbalance)
    print(f"{name}, in ms on {threads} threads, with the gain over sequential:\n")
    _table({key: f"{1e3 * s:.1f} ({alone.seconds / s - 1:+.0%})" for key, s in times.items()})


def _table(cells: dict[str, str]) -> None:
    for row in (cells, ["---"] * len(cells), cells.values()):
        print(f"| {' | '.join(row)} |")
    print()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file of valid UTF-8")
    parser.add_argument("--threads", type=int, default=host.default_threads())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu", help="haswell deletes from bit streams, as the thesis does")
    args = parser.parse_args(argv)
    text = args.text.read_bytes()
    report("U8U16", measure(Utf16(), text, text.decode().encode("utf-16-le"), args), args.threads)
    report("Base64", measure(Base64Encoder(), text, base64.encodebytes(text), args), args.threads)


if __name__ == "__main__":
    main()
