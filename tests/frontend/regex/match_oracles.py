"""Slow and plain answers to where a pattern matches."""

import functools
import os
import re
import shutil
import subprocess

import pytest

from polyopt.frontend.regex.tree import Anchor, Byte, Chain, Chars, Choice, Look, Repeat


def longest_ends(tree, line):
    """For a line decoded with surrogateescape, a function from a start to the farthest end."""

    @functools.cache
    def ends(tree, at):
        match tree:
            case Chars(ranges):
                point = ord(line[at]) if at < len(line) else -1
                return {at + 1} if any(a <= point <= b for a, b in ranges) else set()
            case Byte(value):
                return {at + 1} if line[at : at + 1] == chr(0xDC00 + value) else set()
            case Anchor(end):
                return {at} if at == (len(line) if end else 0) else set()
            case Look(body, ahead, negated):
                holds = ends(body, at) if ahead else any(at in ends(body, i) for i in range(at + 1))
                return {at} if bool(holds) != negated else set()
            case Choice(options):
                return set().union(*(ends(option, at) for option in options))
            case Chain(parts):
                return functools.reduce(after, parts, {at})
            case Repeat(body, least, most):
                reached = functools.reduce(after, [body] * least, {at})
                for _ in range(len(line) if most is None else most - least):
                    reached = reached | after(reached, body)
                return reached

    def after(starts, tree):
        return set().union(*(ends(tree, at) for at in starts))

    return lambda start: max(ends(tree, start), default=None)


def perl_ends(pattern, line):
    compiled = re.compile(pattern)
    return lambda start: (found := compiled.match(line, start)) and found.end()


def matches(text, ends_in):
    """The byte offsets that `grep -ob` stands for. `ends_in(line)` is one of the above."""
    found, offset = [], 0
    for raw in text.split(b"\n")[:-1]:
        line, at = raw.decode(errors="surrogateescape"), 0
        end_from = ends_in(line)
        while at < len(line):
            end = end_from(at) or at
            if end > at:
                pair = (len(line[:i].encode(errors="surrogateescape")) for i in (at, end))
                found.append(tuple(offset + each for each in pair))
            at = max(end, at + 1)
        offset += len(raw) + 1
    return found


@functools.cache
def _has_gnu_grep():
    return (
        shutil.which("grep")
        and _grep(["-cx", "."], "é\n".encode()).stdout == b"1\n"
        and (b"(GNU grep)" in _grep(["--version"], b"").stdout)
    )


def _grep(arguments, text):
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    command = ["grep", *arguments]
    return subprocess.run(command, input=text, capture_output=True, env=environment, timeout=20)


def gnu_matches(flags, pattern, text):
    """None if GNU grep refuses the pattern."""
    if not _has_gnu_grep():
        pytest.skip("needs GNU grep and the C.UTF-8 locale")
    done = _grep(["-oba", *flags, "-e", pattern], text)
    if done.returncode not in (0, 1):
        return None
    pairs = (line.split(b":", 1) for line in done.stdout.split(b"\n")[:-1])
    return [(int(start), int(start) + len(match)) for start, match in pairs]
