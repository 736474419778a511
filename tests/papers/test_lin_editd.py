"""The comparison of editd's algorithms runs, and its groups are those of equal prefixes."""

import random
import runpy
from pathlib import Path

paper = runpy.run_path(str(Path(__file__).parents[2] / "papers/lin/editd.py"))


def test_the_tables(tmp_path, capsys):
    text = "".join(random.Random(0).choices("ACGT", k=9000))
    (tmp_path / "genome").write_text(text)
    paper["main"]([str(tmp_path / "genome"), "--edits=2", "--lengths=60", "--rounds=1"])
    printed, firsts = capsys.readouterr().out, set(text[3000:3060:15])
    assert "| Extended | 4 |" in printed
    assert f"| Extended, prefix 1 | {len(firsts)} |" in printed
