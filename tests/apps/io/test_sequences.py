"""Sequence files as people save them read the same as clean ones, and damage misleads nobody."""

import gzip
import itertools
import random
import re

import pytest

from polyopt import InputError
from polyopt.apps.distance import pairing
from polyopt.apps.io import sequence_blocks, sequences
from polyopt.apps.io.alphabets import BASES, RESIDUES
from polyopt.apps.io.sequences import name_in, read_rows

CLEAN = b">one first\nACGTTGCA\n>two\nggaun\n"
FASTQ = b"@one first\nACGTTGCA\n+\n@IIIIII>\n@two\nggaun\n+two\n;+@II\n"
BOM = b"\xef\xbb\xbf"


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "in.fa").write_bytes(data)
        found = []
        for rows in read_rows(str(tmp_path / "in.fa")):
            if isinstance(rows, InputError):
                raise rows
            found += [(header.strip(), sequence) for header, sequence, *_ in rows]
        return found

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
    "utf-16": CLEAN.decode().encode("utf-16"),
    "fold's output": b">one first\nACGTTGCA\n..(...). (1)\n>two\nggaun\n..... (0)\n",
    "RNAfold's output": b">one first\nACGTTGCA\n..(...). ( -1.20)\n>two\nggaun\n.....\n",
    "fastq": FASTQ,
    "wrapped fastq": FASTQ.replace(b"GTTG", b"GT\nTG").replace(b"IIII", b"II\n@I"),
    "gzipped crlf fastq": gzip.compress(FASTQ.replace(b"\n", b"\r\n") + b"\r\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_as_saved(read, form):
    assert read(SAVED[form]) == [("one first", "ACGTTGCA"), ("two", "ggaun")]


@pytest.mark.parametrize("data", [b"ACGT", b"\n;x\nAC GT\r\n\n", b"ACGT\n.... (0)\n"])
def test_a_lone_line_is_unnamed(read, data):
    assert read(data) == [("unnamed", "ACGT")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("between", [b"", b";x", b"(((...))) ( -1.20)"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r", b"\n" + BOM])
def test_one_sequence_a_line(read, between, end):
    found = read(end.join([b"GGGAAACCC", between, b"GGGGAAAACCCC", b"AC"]))
    assert found == [("1", "GGGAAACCC"), ("3", "GGGGAAAACCCC"), ("4", "AC")]


@pytest.mark.parametrize("widths", [[60, 60], [4, 4, 1], [100, 7], [70] * 3000 + [1]], ids=len)
def test_lines_that_look_wrapped_get_a_notice(read, widths):
    with pytest.warns(UserWarning, match="in.fa: each line is read as a sequence of its own"):
        found = read(b"".join(b"A" * width + b"\n" for width in widths))
    assert [len(sequence) for _, sequence in found] == widths


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("widths", [[100] * 3, [20, 19], [60, 60, 61], [60, 20, 60]], ids=len)
def test_reads_and_primers_get_none(read, widths):
    assert len(read(b"".join(b"A" * width + b"\n" for width in widths))) == len(widths)


@pytest.mark.parametrize(
    "data", [b">a\n>b\nA\n", b">a\n\n (0)\n>b\nA\n", b"@a\n\n+\n\n@b\nA\n+\nI\n"]
)
def test_an_empty_record(read, data):
    assert read(data) == [("a", ""), ("b", "A")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "in.fa: there is no sequence in it"),
        (b">a\nAC\n\nMKLV\n", "in.fa:4: 'L' is not a nucleotide code"),
        (b">a\nAC-G\n", "in.fa:2: '-' is an alignment gap"),
        (CLEAN.decode().encode("utf-16le"), "in.fa:1: this is not UTF-8 text"),
        (b"@a\nAC\n", "in.fa:1: this FASTQ record has no '+' line"),
        (b"@a\nAC\n@b\nAC\n+\nII\n", "in.fa:1: this FASTQ record has no '+' line"),
        (b"@a\nAC\n+\nI\n", "in.fa:1: this FASTQ record has 2 bases, but not as many quality"),
        (b"@a\nAC\n+\nII\nAC\n", "in.fa:5: expected the '@' line of a FASTQ record"),
        (b">a\nAC>b\nGT\n", "in.fa:2: a header starts inside this line; were files joined"),
        (b"my data\n>a\nAC\n", "in.fa:1: expected a header; start a comment with ;"),
        (b"AC\n+\nCC\n", "in.fa:1: expected a header; start a comment with ; (lines 1 to 3 are"),
        (b">a\nAC\n.. (0)\nGT\n", "in.fa:4: expected a header after the structure"),
        (b"AC\nA\tGT\n", "in.fa:2: this line has columns"),
        (b"LOCUS 1\nDEFINITION a.\nACCESSION 1\n", "the next lines are no sequences either"),
        (gzip.compress(CLEAN)[:-9], "in.fa: damaged gzip data"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_file(read, data, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(data)


def outcomes(read):
    """The records one by one, and the messages among them."""
    found = []
    try:
        for each in read:
            found += [str(each)] if isinstance(each, InputError) else getattr(each, "records", each)
    except InputError as error:
        found.append(str(error))
    return found


@pytest.fixture
def files(monkeypatch):
    """Contents by name. Like a pipe, each may give a few bytes at a time."""

    class Files(dict):
        step = 1 << 20

    def read_chunks(path):
        for at in range(0, len(given[path]), given.step):
            yield given[path][at : at + given.step]

    given = Files()
    monkeypatch.setattr(sequences, "read_chunks", read_chunks)
    return given


@pytest.mark.parametrize(
    ("damaged", "left"),
    [
        (b"@a\nACGTA\n+\nIII\n", "bad b"),  # the next header would just make up the length
        (b"@a\nACGTA\n+\nIIIIII\n", "bad b"),
        (b"@a\nACGTA\n+\n", "bad"),  # the next header might be its qualities
        (b"@a\nACGTA\n", "bad b"),
        (b"@a\nACGTA\nIIIII\n", "bad b"),
        (b"@a\n+\n@IIII\n", "bad b"),
        (b"a\nACGTA\n+\n@IIII\n", "bad b"),
        (b"@a\nACGTA\n>IIII\n", "bad b"),  # qualities that look like a FASTA header
        (b">IIII\n", "bad b"),
        (b"@a\nAC\n+\n@I\nGT\n+\nII\n", "a bad b"),  # or like a FASTQ header, before a lost one
        (b"@a\nAC\n+\n@I@c\nGT\n+\nII\n", "bad b"),  # joined without a last newline
    ],
)
def test_fastq_goes_on_where_a_record_surely_starts(files, damaged, left):
    files["in"] = FASTQ + damaged + b"@b\nAC\nGT\n+\n@I\nII\n" + FASTQ
    names = ["bad" if isinstance(x, str) else name_in(x[0]) for x in outcomes(read_rows("in"))]
    assert names == f"one two {left} one two".split()


def test_fasta_may_follow_fastq(read):
    assert read(FASTQ + CLEAN + FASTQ) == read(CLEAN) * 3


def test_a_record_that_gzip_cuts_short_is_not_given(tmp_path):
    (tmp_path / "in").write_bytes(gzip.compress(CLEAN + b"ACGT\n" * 9, 0)[:-20])
    first, message = outcomes(read_rows(str(tmp_path / "in")))
    assert (first[0], "cut short" in message) == ("one first", True)


@pytest.mark.parametrize("alphabet", [BASES, RESIDUES], ids=["bases", "residues"])
def test_every_foreign_byte_is_seen_in_a_long_sequence(alphabet):
    for byte in range(256):
        admitted = alphabet.admits(b"ACGT" * 5000 + bytes([byte]) + b">acgt", separators=1)
        assert admitted == (not alphabet.foreign.match(chr(byte)))


def random_file(rng, form):
    """Its records as pairs, and its lines. Qualities and lengths are made to mislead."""
    records, lines = [], []
    for number in range(6):
        name, size = f"r{number}", rng.choice([3, 3, 6, 7, 9])
        bases, qualities = ("".join(rng.choices(x, k=size)) for x in ("ACGT", "@@++>;AC"))
        width = 3 if "wrapped" in form and (number or size > 3) else size
        bases_lines, quality_lines = (re.findall(f".{{1,{width}}}", x) for x in (bases, qualities))
        records.append((name, bases))
        if "fastq" in form:
            lines += [f"@{name}", *bases_lines, rng.choice(["+", f"+{name}"]), *quality_lines]
        else:
            lines += [f">{name}", *bases_lines]
    return records, [line + "\n" for line in lines]


def damage(rng, form, lines):
    """Of the kinds that leave a trace. FASTA cannot tell that it has lost a whole line."""
    at = rng.randrange(len(lines))
    line, is_header = lines[at], re.match(r"[>@]r\d", lines[at])
    column = rng.randrange(len(line))
    changes = [[line[1:]]] if is_header else [[line[:column] + "7" + line[column:]]]
    if "fastq" in form:
        changes += [[], [line, line], [line[:-1]], [line, "junk\n"]]
        changes += [[">" + line[1:]]] if is_header else [[line[1:]], [line[:column], "\n"]]
        if rng.random() < 0.1:
            return [*lines[:at], line[:column]]
        if form == "fastq" and is_header and rng.random() < 0.5:
            return lines[: at + rng.randrange(2)] + lines[at + rng.randrange(2, 4) :]
    elif not is_header:
        changes += [[line[:-1]], [line[:column] + "-" + line[column:]]]
    return lines[:at] + rng.choice(changes) + lines[at + 1 :]


@pytest.mark.parametrize("form", ["fasta", "wrapped fasta", "fastq", "wrapped fastq"])
@pytest.mark.parametrize("trials", [600, pytest.param(30_000, marks=pytest.mark.slow)])
def test_damage_never_gives_a_wrong_record_or_pair(files, monkeypatch, form, trials):
    rng, reported = random.Random(form), 0
    for _ in range(trials):
        records, lines = random_file(rng, form)
        # Until a file is seen to be wrapped, a lost line of bases passes for a stray line.
        first = ["@w\n", "A\n", "C\n", "+\n", "I\n", "I\n"] * (form == "wrapped fastq")
        records[:0] = [("w", "AC")] * bool(first)
        files["whole"] = "".join(first + lines).encode()
        files["in"] = "".join(first + damage(rng, form, lines)).encode()
        if files["in"].startswith(b";"):  # qualities that are now a comment, in a valid file
            continue
        monkeypatch.setattr(sequences, "BLOCK_BYTES", rng.choice([1, 40, 1000]))
        found = outcomes(read_rows("in", RESIDUES))
        good = [each[:2] for each in found if not isinstance(each, str)]
        assert good == [each for each in records if each in good], files["in"]
        is_silent = len(good) == len(found)
        if is_silent:
            assert good == records or files["whole"].startswith(files["in"]), files["in"]
        reported += not is_silent
        if len(found) > 1:
            paired = outcomes(pairing.pairs("whole", "in", RESIDUES, all_pairs=False))
            assert all(x[0][:2] == x[1][:2] for x in paired if not isinstance(x, str)), files["in"]
    assert reported > trials / 2


@pytest.mark.sample(2)
@pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning")
@pytest.mark.parametrize(
    ("whole", "has_dnaio"),
    [
        (CLEAN + b">empty\n", True),
        (b">long\n" + b"GATTACA\n" * 9, True),
        (b"GATTACA\nAC\n", True),
        *itertools.product([FASTQ + b"@empty\n\n+\n\n"], [True, False]),
    ],
    ids=["fasta", "long", "list", "fastq", "fastq without dnaio"],
)
def test_blocks_agree_with_lines(files, monkeypatch, whole, has_dnaio):
    def stripped(found):
        return [x if isinstance(x, str) else (x[0].strip(), *x[1:]) for x in found]

    rng = random.Random(0)
    if has_dnaio:
        monkeypatch.setattr(sequence_blocks, "_WORTH_DNAIO", 0)
    for _ in range(500):
        data = bytearray((whole * 4).replace(b"\n", rng.choice([b"\n", b"\r\n"])))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(whole), len(data))
            data[at : at + rng.choice([0, 1, 1, 7])] = rng.choice(
                [b"", *b"\n \r > @ + ; A x \xff \0".split(b" ")]
            )
        files["in"] = bytes(data[: rng.choice([None, rng.randrange(len(data))])])
        files.step = rng.choice([3, 1000]) if whole[0] in b">@" else 1000
        monkeypatch.setattr(sequences, "BLOCK_BYTES", rng.choice([1, 7, 40, 1000]))
        found = outcomes(read_rows("in"))
        with monkeypatch.context() as patch:
            files.step = 1000
            patch.setattr(sequences._Reader, "_regular", lambda *_: None)
            patch.setattr(sequences._Reader, "_plain_letters", lambda _: (bytearray(), False))
            assert stripped(found) == stripped(outcomes(read_rows("in"))), files["in"]


@pytest.mark.parametrize("head", ["@é\nAC\n+", "@a b\nAC\n+a"])
def test_fastq_that_dnaio_refuses_is_still_read_by_the_block(head):
    block = sequence_blocks.fastq(f"{head}\nII\n".encode() * 10_000, BASES)
    assert (block.headers, block.sequences) == ([head[1:].split("\n")[0]] * 10_000, ["AC"] * 10_000)


@pytest.mark.parametrize("form", [">r{}\n{}\n", "@r{}\n{}\n+\nIIIIII\n", "{1}\n"])
def test_a_stretch_of_zeros_shifts_no_pair(files, form):
    reads = ["".join(letters) * 2 for letters in itertools.product("AC", repeat=3)]
    files["a"] = whole = "".join(form.format(*each) for each in enumerate(reads)).encode()
    size = len(whole) // 8
    for start, length in itertools.product(range(2 * size, 3 * size), range(size, 2 * size + 1)):
        files["b"] = whole[:start] + bytes(length) + whole[start + length :]
        found = outcomes(pairing.pairs("a", "b", BASES, False))
        assert all(x[0][:2] == x[1][:2] for x in found if not isinstance(x, str)), files["b"]
        assert "stopped after" in found[-1]


def test_standard_input_is_closed(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input is closed"):
        next(read_rows("-"))
