"""`match` against Hyperscan and two Aho-Corasick packages, on text in memory."""

import functools
import random

import ahocorasick_rs
import daachorse
import numpy as np

import polyopt
from benchmarks.figures import Figures
from benchmarks.hyperscans import Hyperscan
from benchmarks.needs import PROSE, data, prose
from benchmarks.timing import OURS, Tool, compare

SHORTEST = 6
RUST, DAACHORSE = Tool("ahocorasick_rs"), Tool("daachorse")


def in_order(matches, end, word):
    rows = np.array(matches).reshape(len(matches), -1)[:, [end, word]]
    return rows[np.lexsort(rows.T)]


def row(words, text):
    dfa = ahocorasick_rs.BytesAhoCorasick(words, implementation=ahocorasick_rs.Implementation.DFA)
    searches = {tool: polyopt.Matcher(words, threads=tool.threads).array for tool in OURS}
    searches[RUST] = functools.partial(dfa.find_matches_as_indexes, overlapping=True)
    searches[DAACHORSE] = daachorse.DoubleArrayAhoCorasick(words).find_overlapping
    answers = dict.fromkeys(searches, functools.partial(in_order, end=1, word=2))
    answers[RUST] = functools.partial(in_order, end=2, word=0)

    peer = Hyperscan(words, literal=True)
    scans, found = peer.contenders(text), in_order(peer.matches(text), end=0, word=1)
    answers |= dict.fromkeys(scans, lambda _: found)
    contenders = {tool: functools.partial(search, text) for tool, search in searches.items()}
    return compare(contenders | scans, answers=answers)


def run(small):
    size = 4 if small else 100
    words = [word for word in data("text/words.txt").read_bytes().split() if len(word) >= SHORTEST]
    texts = {"three languages": prose(size * 10**6), "English": prose(size * 10**6, PROSE[:2])}
    rows = {
        f"{count:,} words in {label}": row(random.Random(0).sample(words, count), text)
        for label, text in texts.items()
        for count in ((100, 2000) if small else (100, 2000, 20_000))
    }
    yield Figures(f"On {size} MB", rows, "`match`")
