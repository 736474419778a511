"""The script in papers/lin measures searches that are right."""

import random
import re
import runpy
from pathlib import Path

import pytest

paper = runpy.run_path(str(Path(__file__).parents[2] / "papers/lin/reproduce.py"))
WORDS = [b"plain"] * 20 + [b"\n"] * 9 + b"a@b @ 1/2/34 1/2/3 ftp://x/y &#039; &#9; '".split()
TEXT = b" ".join(random.Random(0).choices(WORDS, k=100_000))


@pytest.mark.parametrize("pattern", paper["EXPRESSIONS"].values())
def test_every_mode_counts_the_lines_that_re_does(pattern):
    lines, profiles = paper["measure"]([pattern], TEXT, threads=2, rounds=1)
    assert lines == sum(bool(re.search(pattern, line)) for line in TEXT.split(b"\n"))
    costs = [kernel.cycles_per_byte for kernel in profiles["sequential"].kernels]
    assert profiles["sequential"].imbalance == pytest.approx(max(costs) / sum(costs))


def test_the_tables(tmp_path, capsys):
    (tmp_path / "text").write_bytes(TEXT)
    paper["main"]([str(tmp_path / "text"), "--rounds=1"])
    assert capsys.readouterr().out.count("| URIOrEmail |") == 2
