"""Runs Icarus Verilog, Verilator and Yosys on a design, or skips the test if one is missing."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


def run(text, *commands):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "design.v").write_text(text)
        for command in commands:
            if not shutil.which(command[0]):
                pytest.skip(f"{command[0]} is not installed")
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0 and not done.stderr, done.stdout[-2000:] + done.stderr
    return done.stdout


def simulate(text):
    """The bench's verdict, and the cycles that it counted."""
    # Left to itself, Icarus widens a sum with a literal in it, where other tools overflow.
    compiler = ["iverilog", "-g2001", "-gstrict-expr-width", "-o", "sim", "design.v"]
    printed = run(text, compiler, ["vvp", "sim"])
    cycles = re.search(r"cycles: (\d+)", printed)
    return printed.split()[-1], cycles and int(cycles[1])


def lint(text):
    run(text, ["verilator", "--lint-only", "-Wall", "design.v"])


def synthesise(text, gates=False):
    """The count of each kind of cell. Loops of logic and wires with two drivers fail."""
    coarse = "" if gates else " -run :fine"
    script = f"read_verilog design.v; synth -auto-top -flatten{coarse}; check -assert; stat"
    statistics = run(text, ["yosys", "-p", script]).rpartition("Printing statistics")[2]
    return {name: int(n) for name, n in re.findall(r"^ +(\$\w+) +(\d+)$", statistics, re.MULTILINE)}


def heading(text, name):
    """A figure from the comment at the top of a design."""
    return int(re.search(rf"^// {name}: +(\d+)", text, re.MULTILINE)[1])
