"""Runs the command line in this process, in an empty folder."""

from collections import namedtuple

import pytest

from polyopt.cli import main
from tests.cli.greps import Ours

Finished = namedtuple("Finished", "status out err")


@pytest.fixture
def polyopt(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as ending:
            status = ending.code
        return Finished(status, *capfd.readouterr())

    return run


@pytest.fixture
def grep(capfdbinary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GREP_COLOR", "GREP_COLORS", "POSIXLY_CORRECT"):
        monkeypatch.delenv(name, raising=False)
    return Ours(capfdbinary, monkeypatch)
