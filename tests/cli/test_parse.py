"""The command `parse` prints one line for each sentence, whatever becomes of it."""

import gzip
import json
from pathlib import Path

import pytest

from polyopt.apps.parse.parser import Parse
from polyopt.cli.parse import _as_json

ROOT = Path(__file__).parents[2]


@pytest.fixture
def files(polyopt):
    Path("g").write_text("S -> 'a' 'b' [1] | T [1]\nT -> 'c' [1]")
    Path("s").write_bytes(b"\xef\xbb\xbfa  b\r\nz\r\nc")


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("", ["0.0\t(S a b)", "-inf", "0.0\t(S (T c))"]),
        ("--mode inside", ["0.0", "-inf", "0.0"]),
        ("--mode count --chars", ["1", "0", "1"]),
        ("--mode recognize --start T", ["no", "no", "yes"]),
    ],
)
def test_modes(polyopt, files, flags, lines):
    status, out, err = polyopt(f"parse g s {flags}")
    assert (status, out.splitlines()) == (0, lines)
    assert "polyopt: s:2: no parse: the grammar has no word 'z'\n" in err


def test_gzipped_files(polyopt, files):
    for path in map(Path, "gs"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert polyopt("parse g s --mode count").out == "1\n0\n1\n"


def test_json(polyopt, files):
    assert list(map(json.loads, polyopt("parse g s --json").out.splitlines()))[:2] == [
        {"value": 0.0, "tree": "(S a b)", "reason": None},
        {"value": "-inf", "tree": None, "reason": "the grammar has no word 'z'"},
    ]
    assert _as_json(Parse(10**5000)).startswith('{"value": 1' + "0" * 5000 + ",")


@pytest.mark.parametrize(
    ("flags", "sentences"),
    [("", "( a\\ 1\\/2 \\t \\) )\n\nz\n"), ("--chars", "(\t )\n\t\n")],
)
def test_its_output_has_two_columns_and_is_input(polyopt, flags, sentences):
    words = ["(", ")", "a\\", "1\\/2", "\\t", "\\)", "\t", " "]
    Path("g").write_text("S -> [0.5]\n" + "".join(f"S -> {x!r} S [1e-9]\n" for x in words))
    Path("s").write_text(sentences)
    out = polyopt(f"parse g s {flags}").out
    assert [line.count("\t") for line in out.splitlines()] == [1, 1, 0][: sentences.count("\n")]
    Path("trees").write_text(out)
    assert polyopt(f"parse g trees {flags}").out == out


@pytest.mark.parametrize("line", ["1\t(S a)", "1.5\t(S a", "1.5\t( S a)", "1.5\t(S a) (S a)"])
def test_a_sentence_that_only_resembles_output_is_itself(polyopt, line):
    Path("g").write_text("S -> " + " ".join(map(repr, line.split())))
    Path("s").write_text(line)
    assert polyopt("parse g s --mode recognize").out == "yes\n"


def test_a_bad_record_keeps_its_line_and_the_rest_run(polyopt, files):
    Path("s").write_bytes(b"caf\xe9\nc\n")
    status, out, err = polyopt("parse g s --mode count")
    assert (status, out) == (2, "\n1\n")
    assert err.startswith("polyopt: s:1: this is not UTF-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("parse s s", "s:1: expected -> after a"),
        ("parse absent s", "absent: No such file or directory"),
        ("parse g absent", "absent: No such file or directory"),
        ("parse g s --start U", "the start symbol U has no rule"),
        ("parse -", "the grammar and the sentences cannot both come from stdin"),
    ],
)
def test_bad_input(polyopt, files, line, message):
    assert polyopt(line) == (2, "", f"polyopt: {message}\n")
