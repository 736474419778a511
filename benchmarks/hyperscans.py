"""Hyperscan as a peer, on as many threads as polyopt. It is timed with no callback into Python."""

import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import hyperscan

from benchmarks.timing import THREADS, Tool


class Hyperscan:
    def __init__(self, patterns, literal=False):
        self.database = hyperscan.Database()
        flags = 0 if literal else hyperscan.HS_FLAG_MULTILINE
        self.database.compile(patterns, list(range(len(patterns))), flags=flags, literal=literal)

    def contenders(self, text):
        return {Tool("Hyperscan", n): self._scanner(text, n) for n in (1, THREADS)}

    def _scanner(self, text, threads):
        """The text is cut at line breaks beforehand, into a piece for each thread."""
        cuts = [text.rfind(b"\n", 0, len(text) * at // threads) + 1 for at in range(threads)]
        scans = [
            functools.partial(
                self.database.scan, text[start:end], scratch=hyperscan.Scratch(self.database)
            )
            for start, end in itertools.pairwise([*cuts, len(text)])
        ]
        pool = ThreadPoolExecutor(threads)
        return lambda: list(pool.map(lambda scan: scan(), scans))

    def matches(self, text):
        """The end and the pattern of each."""
        found = []
        self.database.scan(text, lambda pattern, _start, end, *_: found.append((end, pattern)))
        return found

    def matching_lines(self, text):
        """It knows no lines, so those in which it ends a match are scanned again, one by one."""
        starts = {text.rfind(b"\n", 0, end - 1) + 1 for end, _ in self.matches(text)}
        return sum(bool(self.matches(text[at : text.find(b"\n", at)])) for at in starts)
