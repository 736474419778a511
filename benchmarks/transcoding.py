"""`polyopt u8u16` and `polyopt base64` as whole processes, against iconv and GNU base64."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from benchmarks.timing import THREADS, milliseconds, print_table, seconds

POLYOPT = [sys.executable, "-m", "polyopt"]
PEERS = {
    "u8u16": "iconv -f UTF-8 -t UTF-16LE",
    "base64": "base64",
    "base64 -d": "base64 -d",
}


def checksum(command):
    crc = size = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 20) as process:
        while block := process.stdout.read1(1 << 20):
            crc, size = zlib.crc32(block, crc), size + len(block)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return crc, size


def discard(command):
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def row(ours, path, rounds):
    """The check also fills the caches."""
    commands = [[*PEERS[ours].split(), path]]
    commands += [[*POLYOPT, *ours.split(), f"--threads={n}", path] for n in (1, THREADS)]
    if len({checksum(each) for each in commands}) > 1:
        raise SystemExit(f"polyopt {ours} disagrees with {PEERS[ours]}")
    times = [[seconds(discard, each) for each in commands] for _ in range(rounds)]
    peer, *own = map(statistics.median, zip(*times, strict=True))
    figures = (f"{milliseconds(each)} ({peer / each:.1f}x)" for each in own)
    return f"`{ours}`", f"`{PEERS[ours]}`", milliseconds(peer), *figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a large file of valid UTF-8")
    parser.add_argument("--only", choices=PEERS, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    def rows():
        for ours in args.only or PEERS:
            with tempfile.NamedTemporaryFile() as encoded:
                if decoding := ours.endswith("-d"):
                    subprocess.run(["base64", args.text], stdout=encoded, check=True)
                yield row(ours, encoded.name if decoding else args.text, args.rounds)

    print_table(["Command", "Peer", "Its time", "1 thread", f"{THREADS} threads"], rows())


if __name__ == "__main__":
    main()
