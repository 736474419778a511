"""Runs `polyopt grep` in this process, and GNU grep beside it."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from polyopt.cli import grep, main

COMMAND = [sys.executable, "-m", "polyopt", "grep"]


@functools.cache
def _has_gnu():
    """From 3.5 on, it reports binary files on stderr and -L has today's exit status."""
    if not shutil.which("grep"):
        return False
    words = subprocess.run(["grep", "-V"], capture_output=True, text=True).stdout.split()
    return words[1:2] == ["(GNU"] and [*map(int, words[3].split(".")[:2])] >= [3, 5]


def gnu(*arguments, stdin=subprocess.DEVNULL):
    if not _has_gnu():
        pytest.skip("GNU grep 3.5 or later is not installed")
    syntax = [] if {"-F", "-G", "-P"} & set(arguments) else ["-E"]
    done = subprocess.run(["grep", *syntax, *arguments], stdin=stdin, capture_output=True)
    return done.returncode, done.stdout, done.stderr


class Ours:
    """Gives the status, stdout and stderr. `sizes` are those of the buffers and batches."""

    def __init__(self, capture, monkeypatch):
        self.capture, self.sizes, search = capture, None, grep.search

        def resized(asked, *rest, **named):
            schedule = asked.schedule._replace(sizes=self.sizes or asked.schedule.sizes)
            return search(asked._replace(schedule=schedule), *rest, **named)

        monkeypatch.setattr(grep, "search", resized)

    def __call__(self, *arguments, stdin=None):
        saved = os.dup(0)
        try:
            if stdin is not None:
                os.dup2(stdin.fileno(), 0)
            status = main(["grep", *map(os.fsdecode, arguments)])
        finally:
            os.dup2(saved, 0)
            os.close(saved)
        out, err = self.capture.readouterr()
        return status, out, err.replace(b"polyopt grep: ", b"grep: ")
