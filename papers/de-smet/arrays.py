"""Builds the linear and the triangular CYK array of De Smet's section 6, and compares their costs.

python papers/de-smet/arrays.py       # at n = 4, 8, 12 and 16
python papers/de-smet/arrays.py 5 20  # at these sizes

It needs Icarus Verilog and Yosys.
"""

from __future__ import annotations

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import polyopt
from polyopt.apps.specs import cyk

ARRAYS = {"Linear": polyopt.kernel(cyk, space=["i"]), "Triangular": polyopt.kernel(cyk)}
TOOLS = ("iverilog", "vvp", "yosys")
SIZES = (4, 8, 12, 16)
_SYNTHESIS = "read_verilog design.v; synth -top cyk_array -flatten; stat"


class Cost(NamedTuple):
    """`cells` are Yosys's one-bit gates and flip-flops together."""

    cycles: int
    elements: int
    cells: int
    flip_flops: int


def measure(kernel: polyopt.Kernel, n: int) -> Cost:
    v = np.random.default_rng(n).integers(-128, 128, (n + 1, n), np.int8)
    cycles = simulate(kernel.emit("verilog", v, n, testbench=True))
    design = kernel.emit("verilog", v, n)
    statistics = _run(design, ["yosys", "-p", _SYNTHESIS]).rpartition("Printing statistics")[2]
    cells = {name: int(count) for name, count in re.findall(r"(\$_\w+) +(\d+)\n", statistics)}
    flip_flops = sum(count for name, count in cells.items() if "DFF" in name)
    return Cost(cycles, _figure("Elements", design), sum(cells.values()), flip_flops)


def simulate(bench: str) -> int:
    """The cycles that the bench counts from `start` to `done`, once it has passed."""
    printed = _run(bench, ["iverilog", "-g2001", "-o", "sim", "design.v"], ["vvp", "sim"])
    if printed.split()[-1:] != ["PASS"]:
        raise AssertionError(f"the design fails its bench:\n{printed}")
    return _figure("cycles", printed)


def _run(verilog: str, *commands: Sequence[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "design.v").write_text(verilog)
        return "".join(
            subprocess.check_output(command, cwd=folder, text=True) for command in commands
        )


def _figure(name: str, text: str) -> int:
    return int(re.findall(rf"{name}: +(\d+)", text)[0])


def table(sizes: Sequence[int]) -> Iterator[str]:
    """In Markdown, with each figure of the two arrays side by side."""
    figures = ("cycles", "elements", "cells", "flip-flops")
    titles = ["n", *(f"{array} {figure}" for figure in figures for array in ARRAYS)]
    yield f"| {' | '.join(titles)} |"
    yield "|" + " ---: |" * len(titles)
    for n in sizes:
        costs = [measure(kernel, n) for kernel in ARRAYS.values()]
        numbers = [n, *(number for pair in zip(*costs, strict=True) for number in pair)]
        yield f"| {' | '.join(f'{number:,}' for number in numbers)} |"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, metavar="N")
    sizes = parser.parse_args(argv).sizes
    if min(sizes) < 2:
        parser.error("a size must be at least 2")
    if missing := [tool for tool in TOOLS if not shutil.which(tool)]:
        parser.error(f"install Icarus Verilog and Yosys; not found: {', '.join(missing)}")
    try:
        for line in table(sizes):
            print(line, flush=True)
    except polyopt.PolyoptError as error:
        parser.error(error.message)


if __name__ == "__main__":
    main()
