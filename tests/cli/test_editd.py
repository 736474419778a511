"""The command `editd`, and its reader against the general one."""

import contextlib
import gzip
import io
import random
import subprocess
import sys
from pathlib import Path

import pytest

from polyopt import InputError
from polyopt.apps.editd import texts
from polyopt.apps.sequences import read_records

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


def outcomes(entries, records):
    found = []
    try:
        for entry in entries:
            found += [str(entry)] if isinstance(entry, InputError) else records(entry)
    except InputError as error:
        found.append(str(error))
    return found


@contextlib.contextmanager
def trickling(path):
    """Like a pipe, it gives a few bytes at a time."""

    class Trickle(io.BytesIO):
        def read1(self, size):
            return super().read1(min(size, 1 + self.tell() % 13))

    with io.TextIOWrapper(Trickle(Path(path).read_bytes()), "utf-8", "surrogateescape") as text:
        yield text


@pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning")
@pytest.mark.parametrize("whole", [CLEAN, b">long\n" + b"GATTACA\n" * 9, FASTQ], ids=range(3))
def test_the_bulk_reader_agrees_with_the_general_one(tmp_path, monkeypatch, whole):
    rng, path = random.Random(0), str(tmp_path / "in")
    monkeypatch.setattr(texts, "open_text", trickling)
    for _ in range(1500):
        data = bytearray((whole * 4).replace(b"\n", rng.choice([b"\n", b"\r\n"])))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([0, 1, 1, 7])] = rng.choice(
                [b"", *b"\n \r > @ + ; A x \xff".split(b" "), b" "]
            )
        Path(path).write_bytes(data[: rng.choice([None, rng.randrange(len(data))])])
        monkeypatch.setattr(texts, "BLOCK_BYTES", rng.choice([1, 7, 40, 1000]))
        bulk = outcomes(
            texts.read_texts(path),
            lambda text: [
                (text.name(n), x.decode()) for n, x in enumerate(text.letters.split(b">"))
            ],
        )
        assert bulk == outcomes(read_records(path), lambda r: [(r.name, r.sequence)]), repr(data)


def test_every_file_of_patterns_is_searched_for(polyopt):
    Path("in").write_bytes(CLEAN)
    Path("a").write_text("GTTG\n")
    Path("b").write_text("\nCAAC\n")
    finished = polyopt("editd -f a --file b in -k 0 --no-rc")
    assert rows(finished) == ["a:1 r 0 + 2 6 GTTG 4=", "b:2 t 0 + 1 5 caac 4="]
