"""Reading files of sequences, as each command does, against a loop over dnaio's records."""

import argparse
import collections
import gzip
import tempfile
import time
from pathlib import Path

import dnaio
import numpy as np

from benchmarks.records import records
from benchmarks.timing import milliseconds, print_table
from polyopt.apps.editd.texts import read_texts
from polyopt.apps.io.alphabets import RESIDUES
from polyopt.apps.io.sequences import read_rows

READS, LENGTH, GENOME = 300_000, 100, 60_000_000


def by_dnaio(path):
    with dnaio.open(path) as reads:
        for read in reads:
            _ = read.name, read.sequence
    return ()


READERS = {
    "dnaio": by_dnaio,
    "fold": read_rows,
    "distance": lambda path: read_rows(path, RESIDUES),
    "editd": read_texts,
}


def contents():
    rng = np.random.default_rng(0)
    letters = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=GENOME, dtype=np.uint8)]
    reads = letters[: READS * LENGTH].view(f"S{LENGTH}").tolist()
    qualities = rng.integers(35, 74, READS * LENGTH, np.uint8).view(f"S{LENGTH}").tolist()
    rows = list(zip(range(READS), reads, qualities, strict=True))
    yield "reads.fq", b"".join(b"@read%d\n%s\n+\n%s\n" % row for row in rows)
    yield "reads.fa", b"".join(b">read%d\n%s\n" % row[:2] for row in rows)
    yield "genome.fa", b"\n".join([b">genome", *letters.view("S60").tolist(), b""])


def compare(path, rounds):
    """The least processor time of each reader, once ours has given dnaio's records."""
    with dnaio.open(path) as theirs:
        for ours, read in zip(records(path), theirs, strict=True):
            if ours != (read.name, read.sequence):
                raise SystemExit(f"{path}: dnaio disagrees about {read.name}")
    times = collections.defaultdict(list)
    for _ in range(rounds):
        for name, read in READERS.items():
            start = time.process_time()
            collections.deque(read(path), maxlen=0)
            times[name].append(time.process_time() - start)
    rival, *own = map(min, times.values())
    return milliseconds(rival), *(f"{milliseconds(each)} ({each / rival:.2g})" for each in own)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, rows = parser.parse_args().rounds, []
    with tempfile.TemporaryDirectory() as folder:
        for name, data in contents():
            for file, saved in ((name, data), (f"{name}.gz", gzip.compress(data, 1))):
                Path(folder, file).write_bytes(saved)
                rows.append((file, *compare(str(Path(folder, file)), rounds)))
    print_table(("File", *READERS), rows)


if __name__ == "__main__":
    main()
