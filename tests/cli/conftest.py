"""Runs the command line in this process, in an empty folder."""

from collections import namedtuple

import pytest

from polyopt.cli import main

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
