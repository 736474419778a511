"""The script for Lin's transcoders checks every mode, and prints its four tables."""

import runpy
from pathlib import Path

paper = runpy.run_path(str(Path(__file__).parents[2] / "papers/lin/transcoding.py"))


def test_the_tables(tmp_path, capsys):
    (tmp_path / "text").write_bytes("añejo 語 😀\n".encode() * 30_000)
    paper["main"]([str(tmp_path / "text"), "--rounds=1", "--threads=2"])
    printed = capsys.readouterr().out
    assert printed.count("| Imbalance |") == printed.count("| data-pipeline |") == 2
