"""Searching from Python, against `re`."""

import array
import gzip
import io
import os
import pickle
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polyopt
from polyopt.apps.grep import word_lines
from polyopt.cli import main
from polyopt.runtime import host
from polyopt.runtime.pipeline.runner import Pipeline

TEXT = b"one 1\ntwo\n\n22 and 333"
FOUND = [(1, 0, b"one 1"), (4, 11, b"22 and 333")]


@pytest.fixture(scope="module")
def digits():
    return polyopt.Pattern("[0-9]+")


def test_every_kind_of_source(digits, tmp_path):
    path = tmp_path / "text"
    path.write_bytes(TEXT)
    strided = np.frombuffer(TEXT, np.uint8).repeat(2)[::2]
    buffers = TEXT, bytearray(TEXT), array.array("B", TEXT), strided
    with gzip.open(io.BytesIO(gzip.compress(TEXT))) as packed, path.open("rb") as file:
        for source in (*buffers, path, str(path), io.BytesIO(TEXT), packed, file):
            assert list(digits.lines(source)) == FOUND
    assert digits.count(b"") == digits.count(io.BytesIO()) == 0


def test_options():
    assert [line.text for line in polyopt.grep("[0-9]+", TEXT, invert=True)] == [b"two", b""]
    words = polyopt.Pattern(["TWO", b"2"], syntax="fixed", ignore_case=True, whole_words=True)
    assert list(words.spans(TEXT)) == [(6, 9)]
    assert list(polyopt.grep("b", b"a\nb\0c", null_data=True)) == [(1, 0, b"a\nb")]
    assert polyopt.Pattern([]).count(TEXT) == 0


def test_the_last_newline_adds_no_pattern_that_matches_everything():
    for patterns in "two\n333\n", io.StringIO("two\n333\n"):
        assert [line.number for line in polyopt.grep(patterns, TEXT)] == [2, 4]


def test_perl_syntax():
    assert list(polyopt.Pattern("t|two", syntax="perl").spans(TEXT)) == [(6, 7)]


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_non_blocking_pipe_is_read_to_its_end(digits, buffering):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    digits.count(b"1")
    threading.Timer(0.05, lambda: (os.write(writer, TEXT), os.close(writer))).start()
    with open(reader, "rb", buffering) as pipe:
        assert digits.count(pipe) == 2


def test_tasks_are_whole_files_side_by_side(tmp_path, monkeypatch, capfd):
    paths = [tmp_path / name for name in "abcd"]
    for path in paths:
        path.write_bytes(b"tea\n" * 1_100_000)
    runs, run = [], Pipeline.run

    def noted(self, jobs, *rest, **options):
        runs.append(len(jobs))
        return run(self, jobs, *rest, **options)

    monkeypatch.setattr(Pipeline, "run", noted)
    assert main(["grep", "-ch", "tea", *map(str, paths), "--pipeline=tasks", "--threads=2"]) == 0
    assert (capfd.readouterr().out, runs) == ("1100000\n" * 4, [2, 2])


def test_many_batches_from_several_threads(digits):
    rng = random.Random(0)
    text = bytes(rng.choices(b"abcdefghijklmnopqrstuvwxyz \0" * 20 + b"12\n\n\n", k=100_003)) * 60
    spans = [match.span() for match in re.finditer(rb"[0-9]+", text)]
    lines = [(n, x) for n, x in enumerate(text.split(b"\n"), 1) if re.search(rb"[0-9]", x)]

    def check(source):
        pattern = pickle.loads(pickle.dumps(digits))
        found = list(pattern.lines(source()))
        assert [(line.number, line.text) for line in found] == lines
        assert all(text.startswith(line.text, line.offset) for line in found)
        assert list(digits.spans(source())) == spans
        assert digits.count(source()) == len(lines)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [lambda: text, lambda: io.BytesIO(text)] * 2))


def test_errors(digits, tmp_path):
    for patterns in "[b-a]", [3], re.compile("a"), "\ud800":
        with pytest.raises(polyopt.PatternError):
            polyopt.Pattern(patterns)
    with pytest.raises(polyopt.ScheduleError, match="mode"):
        polyopt.Pattern("a", mode="fast")
    with pytest.raises(FileNotFoundError):
        digits.count(tmp_path / "missing")
    for source in io.StringIO("1"), 3, np.array(["12"]), np.array([b"1"], object):
        with pytest.raises(polyopt.InputError):
            digits.count(source)


def test_the_automaton_of_many_strings_is_built_on_the_threads_asked_for(monkeypatch):
    counts, build = [], word_lines.Automaton
    monkeypatch.setattr(word_lines, "Automaton", lambda *x: counts.append(x[-1]) or build(*x))
    monkeypatch.setattr(host, "default_threads", lambda: 2)
    pattern = polyopt.Pattern([f"lone{number}" for number in range(99)], threads=1)
    assert pattern.count(b"a lone7\nnone\n") == 1
    assert counts == [1]
