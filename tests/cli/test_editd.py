"""The command `editd`."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from polyopt.apps.editd import searcher
from polyopt.cli import main

HEADER = "pat_id text_id cost strand start end match_region cigar"
CLEAN = b">r one\nACGT\nTGCA\n>s\n>t\nccaacc\n"
FASTQ = b"@r one\nACGTTGCA\n+\n@>IIIIII\n@s\n\n+\n\n@t\nccaacc\n+t\n+IIIII\n"


def rows(finished):
    header, *lines = finished.out.splitlines()
    assert header.split("\t") == HEADER.split()
    return [line.replace("\t", " ") for line in lines]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN[:-1],
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        b";note\n\n" + CLEAN.replace(b"TG", b";x\n\n T G"),
        gzip.compress(CLEAN),
        gzip.compress(CLEAN[:9]) + gzip.compress(CLEAN[9:]) + gzip.compress(b""),
        FASTQ,
        FASTQ.replace(b"\n", b"\r\n")[:-2],
    ],
    ids=range(10),
)
def test_files_as_saved(polyopt, saved):
    Path("in").write_bytes(saved)
    finished = polyopt("editd GTTG in -k 0")
    assert (finished.status, finished.err) == (0, "")
    assert rows(finished) == ["pattern r 0 + 2 6 GTTG 4=", "pattern t 0 - 1 5 gttg 4="]


def test_flags(polyopt):
    Path("in").write_text("CAAAAACTTT\n")
    assert [row.split()[5] for row in rows(polyopt("editd AAA in -k 0 --all --no-rc"))] == [*"456"]
    assert rows(polyopt("editd --error-rate 0.2 AAAGA --method base in --threads 1")) == [
        "pattern unnamed 1 + 1 6 AAAAA 3=1X1=",
        "pattern unnamed 1 - 5 10 AAAGT 4=1X",
    ]
    assert rows(polyopt("editd GGG in -k 0")) == []


@pytest.mark.parametrize(
    ("listed", "names"), [(">a x\nGT\nTG\n>b\nTGCA\n", "ab"), ("GTTG\n\nTGCA\n", "13")]
)
def test_a_file_of_patterns(polyopt, listed, names):
    Path("in").write_bytes(CLEAN)
    Path("listed").write_text(listed)
    found = rows(polyopt("editd -f listed in -k 0 --no-rc"))
    assert found == [f"{names[0]} r 0 + 2 6 GTTG 4=", f"{names[1]} r 0 + 4 8 TGCA 4="]


def test_a_name_in_a_column_is_not_taken_for_bases(polyopt):
    Path("in").write_bytes(CLEAN)
    Path("listed").write_text("A\tGTTG\nTGCA\t\n")
    finished = polyopt("editd -f listed in -k 1 --no-rc")
    assert (finished.status, {row[0] for row in rows(finished)}) == (2, {"2"})
    assert "listed:1: this line has columns" in finished.err


def test_bad_records_spare_the_rest(polyopt):
    Path("in").write_text(">a\nGATTACA\n>b\nGA-T\n>c\nGATTACA\n")
    Path("listed").write_text(">short\nG\n>good\nGATTACA\n")
    finished = polyopt("editd -f listed missing in -k 1")
    assert finished.status == 2
    assert [row[:6] for row in rows(finished)] == ["good a", "good c"]
    places = ["listed:1: k = 1 lets", "missing: No such file", "in:4: '-' is an alignment gap"]
    assert all(a in b for a, b in zip(places, finished.err.splitlines(), strict=True))


def test_hits_before_damaged_gzip_data_are_kept(polyopt):
    Path("in").write_bytes(gzip.compress(CLEAN)[:-6])
    finished = polyopt("editd GTTG in -k 0")
    assert (finished.status, rows(finished)) == (2, ["pattern r 0 + 2 6 GTTG 4="])
    assert "damaged gzip data" in finished.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ACGT in", "either -k or --error-rate"),
        ("ACGT in -k 1 --error-rate 0.1", "either -k or --error-rate"),
        ("-k 1", "give a pattern"),
        ("in.fa -k 1", "'in.fa': 'i' is not a nucleotide"),
        ("ACGT in -k -1", "k must be"),
        ("ACGT in -k 4", "match everywhere"),
        ("ACGT in --error-rate 15", "below 1"),
        ("ACGT in -k 1 --method x", "unknown method"),
        ("ACGT in -k 1 --threads 0", "threads must be"),
        ("-f - -k 1", "cannot both come from standard input"),
        ("-f missing in -k 1", "No such file"),
    ],
)
def test_mistakes(polyopt, line, message):
    finished = polyopt(f"editd {line}")
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert message in finished.err


def test_hits_come_while_a_pipe_is_open():
    command = [sys.executable, "-m", "polyopt", "editd", "GTTG", "-k", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(CLEAN)
        process.stdin.flush()
        assert [process.stdout.readline()[:9] for _ in range(2)] == [b"pat_id\tte", b"pattern\tr"]
        assert process.communicate()[0].startswith(b"pattern\tt")


def test_one_text_a_line(polyopt):
    Path("in").write_text("ACGT\nTGCAGTTG\n")
    assert rows(polyopt("editd GTTG in -k 0 --no-rc")) == ["pattern 2 0 + 4 8 GTTG 4="]


def test_crowded_hits_come_in_the_same_order(polyopt, monkeypatch):
    Path("in").write_text(f">a\n{'GATTACAGG' * 40}\n>b\nGATT\n>c\n{'TAATC' * 30}\n")
    Path("listed").write_text("GATTA\nTACA\n")
    at_once = polyopt("editd -f listed in in -k 2 --all")
    monkeypatch.setattr(searcher, "_MOST_ANCHORS", 50)
    assert polyopt("editd -f listed in in -k 2 --all") == at_once
    assert len(rows(at_once)) > 1000


def test_a_tab_in_a_file_name_stays_in_its_column(capfd, polyopt):
    Path("in").write_text(">a\\b\tc\nGTTG\n")
    Path("x\ty").write_text("GTTG\n")
    assert main(["editd", "-f", "x\ty", "-f", "in", "in", "-k", "0"]) == 0
    found = [line.split("\t")[:3] for line in capfd.readouterr().out.splitlines()[1:]]
    assert found == [[r"x\ty:1", r"a\\b", "0"], [r"a\\b", r"a\\b", "0"]]


def test_every_file_of_patterns_is_searched_for(polyopt):
    Path("in").write_bytes(CLEAN)
    Path("a").write_text("GTTG\n")
    Path("b").write_text("\nCAAC\n")
    finished = polyopt("editd -f a --file b in -k 0 --no-rc")
    assert rows(finished) == ["a:1 r 0 + 2 6 GTTG 4=", "b:2 t 0 + 1 5 caac 4="]
