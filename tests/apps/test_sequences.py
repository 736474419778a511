"""Sequence files as people save them read the same as clean ones."""

import gzip
import re

import pytest

from polyopt import InputError
from polyopt.apps.sequences import read_records, read_sequences

CLEAN = b">one first\nACGTTGCA\n>two\nggaun\n"
FASTQ = b"@one first\nACGTTGCA\n+\n@IIIIII>\n@two\nggaun\n+two\n;+@II\n"
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "in.fa").write_bytes(data)
        return [(each.header, each.sequence) for each in read_sequences(str(tmp_path / "in.fa"))]

    return read_bytes


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b"\r"),
    "bom": BOM + CLEAN,
    "joined with boms": CLEAN.replace(b">", BOM + b">"),
    "wrapped": CLEAN.replace(b"GTTG", b"GT\nTG"),
    "spaces": CLEAN.replace(b"GTTG", b"GT \tTG").replace(b"\n", b" \n "),
    "blank and comment lines": b"\n; note\n" + CLEAN.replace(b"\n", b"\n\n;caf\xe9\n"),
    "no last newline": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN),
    "bgzip": b"".join(map(gzip.compress, (CLEAN[:14], CLEAN[14:], b""))),
    "fastq": FASTQ,
    "wrapped fastq": FASTQ.replace(b"GTTG", b"GT\nTG").replace(b"IIII", b"II\n@I"),
    "gzipped crlf fastq": gzip.compress(FASTQ.replace(b"\n", b"\r\n") + b"\r\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_as_saved(read, form):
    assert read(SAVED[form]) == [("one first", "ACGTTGCA"), ("two", "ggaun")]


def test_no_header(read):
    assert read(b"ACGT\nTGCA") == [("unnamed", "ACGTTGCA")]


@pytest.mark.parametrize("data", [b">a\n>b\nA\n", b"@a\n\n+\n\n@b\nA\n+\nI\n"])
def test_an_empty_record(read, data):
    assert read(data) == [("a", ""), ("b", "A")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "in.fa: there is no sequence in it"),
        (b">a\nAC\n\nMKLV\n", "in.fa:4: 'L' is not a nucleotide code"),
        (b">a\nAC-G\n", "in.fa:2: '-' is an alignment gap"),
        (CLEAN.decode().encode("utf-16le"), "in.fa:2: this is not UTF-8 text"),
        (b"@a\nAC\n", "in.fa:1: this FASTQ record has no '+' line"),
        (b"@a\nAC\n@b\nAC\n+\nII\n", "in.fa:1: this FASTQ record has no '+' line"),
        (b"@a\nAC\n+\nI\n", "in.fa:1: this FASTQ record has 2 bases, but not as many quality"),
        (b"@a\nAC\n+\nII\nAC\n", "in.fa:5: expected the '@' line of a FASTQ record"),
        (gzip.compress(CLEAN)[:-9], "in.fa: damaged gzip data"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_file(read, data, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(data)


@pytest.mark.parametrize(
    "damaged",
    [
        b"@a\nACGTA\n+\nIII\n",  # the next header would just make up the length
        b"@a\nACGTA\n+\nIIIIII\n",
        b"@a\nACGTA\n+\n",
        b"@a\nACGTA\n",
        b"@a\nACGTA\nIIIII\n",
        b"a\nACGTA\n+\n@IIII\n",
        b"@a\nACGTA\n>IIII\n",  # qualities that look like a FASTA header
        b">IIII\n",
    ],
)
def test_fastq_goes_on_after_a_damaged_record(tmp_path, damaged):
    (tmp_path / "in").write_bytes(FASTQ + damaged + b"@b\nAC\nGT\n+\n@I\nII\n" + FASTQ)
    names = [getattr(each, "name", "bad") for each in read_records(str(tmp_path / "in"))]
    assert names == ["one", "two", "bad", "b", "one", "two"]


def test_fasta_may_follow_fastq(read):
    assert read(FASTQ + CLEAN + FASTQ) == read(CLEAN) * 3


def test_a_title_that_passes_for_a_sequence_gets_a_notice(read):
    with pytest.warns(UserWarning, match="in.fa:1: the text before the first header"):
        assert read(b"my data\n>a\nAC\n")[1:] == [("a", "AC")]


def test_standard_input_is_closed(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input is closed"):
        next(read_records("-"))
