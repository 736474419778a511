"""Reading files of sequences, as each command does, against a loop over dnaio's records."""

import collections
import gzip

import dnaio
import numpy as np

from benchmarks.dna import records
from benchmarks.figures import Figures
from benchmarks.needs import scratch_file
from benchmarks.timing import ONE, Tool, compare
from polyopt.apps.editd.texts import read_texts
from polyopt.apps.io.sequences import read_rows

LENGTH = 100
READERS = {"fold": read_rows, "editd": read_texts}


def with_dnaio(path):
    with dnaio.open(path) as reads:
        for read in reads:
            _ = read.name, read.sequence


def files(count):
    rng = np.random.default_rng(0)
    letters = rng.choice(np.frombuffer(b"ACGT", np.uint8), 3 * count * 60)
    reads = letters[: count * LENGTH].view(f"S{LENGTH}").tolist()
    qualities = rng.integers(35, 74, count * LENGTH, np.uint8).view(f"S{LENGTH}").tolist()
    rows = list(zip(range(count), reads, qualities, strict=True))
    fastq = b"".join(b"@read%d\n%s\n+\n%s\n" % row for row in rows)
    yield f"{count:,} reads in FASTQ", "reads.fq", fastq
    yield "The same, gzipped", "reads.fq.gz", gzip.compress(fastq, 1)
    yield "The same in FASTA", "reads.fa", b"".join(b">read%d\n%s\n" % row[:2] for row in rows)
    genome = b"\n".join([b">genome", *letters.view("S60").tolist(), b""])
    yield f"A genome of {len(letters) / 1e6:.0f} Mb", "genome.fa", genome


def row(read, path):
    contenders = {ONE: lambda: collections.deque(read(path), maxlen=0)}
    return compare(contenders | {Tool("dnaio"): lambda: with_dnaio(path)}, tolerance=0)


def run(small):
    rows = {}
    for label, name, content in files(10_000 if small else 300_000):
        path = str(scratch_file(name, content))
        with dnaio.open(path) as theirs:
            for record, read in zip(records(path), theirs, strict=True):
                if record != (read.name, read.sequence):
                    raise SystemExit(f"{path}: dnaio disagrees about {read.name}")
        rows |= {f"{label}, for `{by}`": row(read, path) for by, read in READERS.items()}
    yield Figures("File", rows)
