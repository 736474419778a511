"""The tables of a sieve, which rules out most places as the end of a word without the automaton.

Each of the last few bytes before a place must be in the range that the words have there. A short
list is also dealt into eight buckets: each pair of those bytes is hashed to the set of buckets that
have such a pair there, and some bucket must be in every set.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyopt.runtime import host

HASHES = 128
MULTIPLIER = 5  # of the earlier byte in a pair
DEPTHS = (6, 4, 3, 2, 1)  # few, as each is another routine to compile
MOST_FOR_PAIRS = 400  # with more words, most pairs are in every bucket

_BUCKETS = 8


class Sieve(NamedTuple):
    depth: int
    pairs: bool
    ranges: bytes  # for each byte from the end, the least value and how much more it may be
    buckets: bytes  # for each pair from the end, a byte of buckets for each hash


def sieve(words: Sequence[bytes], backwards: bool) -> Sieve:
    shortest = min(map(len, words), default=1)
    depth = next(each for each in DEPTHS if each <= shortest)
    tails = {word[:depth] if backwards else word[: -depth - 1 : -1] for word in words}
    joined, ranges = b"".join(tails), bytearray()
    for back in range(depth):
        values = set(joined[back::depth]) or {0}
        ranges.extend((min(values), max(values) - min(values)))
    pairs = depth > 1 and len(tails) <= MOST_FOR_PAIRS and _has_byte_permutes()
    buckets = bytearray(HASHES * (depth - 1))
    for number, tail in enumerate(sorted(tails) if pairs else ()):
        for back in range(depth - 1):
            hashed = (tail[back] + MULTIPLIER * tail[back + 1]) % HASHES
            buckets[back * HASHES + hashed] |= 1 << number * _BUCKETS // len(tails)
    return Sieve(depth, pairs, bytes(ranges), bytes(buckets))


def _has_byte_permutes() -> bool:
    return "+avx512vbmi" in host.machine(None).features.split(",")
