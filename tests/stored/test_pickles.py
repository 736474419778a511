"""What the first release pickled still loads, whole, in a process that has imported nothing."""

import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import polyopt
from polyopt.apps import specs

PICKLE = gzip.decompress(Path(__file__).with_name("first_release.pickle.gz").read_bytes())


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(PICKLE)


def test_in_a_fresh_process():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['matcher'].count(b'ushers'))"
    assert subprocess.check_output([sys.executable, "-c", code], input=PICKLE) == b"2\n"


def test_a_kernel(stored):
    assert all(each in repr(stored["kernel"]) for each in ("'blocked'", "threads=1", "(16,)"))
    found, expected = np.ones((2, 6, 5))
    stored["kernel"](found, 5), specs.cyk(expected, 5)
    assert (found == expected).all()


def test_searches(stored):
    assert list(stored["pattern"].spans("é CAAT\nDog\ncot\n".encode())) == [(3, 7), (8, 11)]
    assert list(stored["matcher"].matches(b"USHERS")) == [(1, 4, "she"), (2, 4, "he")]


def test_reports(stored):
    for name, phrase in ("report", "blocked"), ("bit report", "vowels"):
        report = stored[name]
        assert all(phrase in str(x) for x in (report, report.to_dict(), report._repr_html_()))


def test_a_bit_program(stored):
    quotes, ends = stored["bit program"].positions(b'"a\\"12" 345 ')
    assert (quotes.tolist(), ends.tolist()) == ([0, 6], [6, 11])
    assert stored["bit program"].count(b'"1 ') == (1, 1)


def test_a_stream_graph(stored):
    assert stored["graph"].run(b"a12").tolist() == [0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_what_has_run_is_stored_without_its_code(target):
    loaded = pickle.loads(PICKLE)
    program, graph = loaded["bit program"].options(target=target), loaded["graph"]
    marks, items = program.marks(b'"1 '), graph.run(b"a12", target=target).tolist()
    again = pickle.dumps((program, graph))
    assert b"\x7fELF" not in again
    program, graph = pickle.loads(again)
    assert (program.marks(b'"1 '), graph.run(b"a12", target=target).tolist()) == (marks, items)


def test_profiles_and_timings(stored):
    assert stored["profile"].to_dict()["loops"][0]["verdict"] == "sequential"
    assert "sequential" in str(stored["profile"])
    assert [each.median > 0 for each in stored["comparison"].timings] == [True]
    assert "source" in str(stored["comparison"]) and "systolic" in str(stored["hardware report"])


def test_errors(stored):
    error = stored["transcoding error"]
    assert (type(error), error.offset, error.prefix) == (polyopt.TranscodingError, 4, b"pol")
    assert type(stored["mismatch"]) is polyopt.MismatchError


def test_results(stored):
    assert stored["folding"] == polyopt.fold("GGGAAACCC") and stored["folding"].pairs == 3
    assert stored["parse"].tree == "(S (S a) (S a))"
    assert [(hit.strand, hit.cigar) for hit in stored["hits"]] == [("+", "4="), ("-", "4=")]
    assert (stored["lines"][0].number, stored["matches"][0].word) == (2, "a")
    assert stored["partition"] == polyopt.Partition("i + l", over="l, i, k")
