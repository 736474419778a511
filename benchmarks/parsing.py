"""`polyopt parse` against NLTK and Numba. A row's results are checked before it is printed."""

import argparse
import math
import random
import re
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import nltk
import numba
import numpy as np

import polyopt
from benchmarks.timing import THREADS, milliseconds, print_table
from polyopt.apps.parse import dense_nest
from polyopt.apps.parse.parser import ChartParser

EXAMPLES = Path(__file__).parents[1] / "examples"


def timed(run):
    start = time.perf_counter()
    result = run()
    return result, time.perf_counter() - start


def warm(run):
    """The result of a first run, which fills the caches, and the median time of five more."""
    return run(), statistics.median(timed(run)[1] for _ in range(5))


def require(is_same, what):
    if not is_same:
        raise SystemExit(f"the results differ on {what}")


def commandtalk(args):
    grammar = args.commandtalk / "commandtalk.cfg"
    text = (args.commandtalk / "commandtalk_sentences.txt").read_text("latin-1")
    counts, sentences = zip(*re.findall(r"^(\d+) : (.*)", text, re.MULTILINE), strict=True)
    command = [sys.executable, "-m", "polyopt", "parse", grammar, "--mode", "count"]
    command += ["--threads", str(THREADS)]

    def process():
        lines = "\n".join(sentences)
        return subprocess.run(command, input=lines, capture_output=True, text=True).stdout.split()

    def peer():
        parser = nltk.LeftCornerChartParser(nltk.CFG.fromstring(grammar.read_text("latin-1")))
        for sentence in sentences:
            try:
                yield str(sum(1 for _ in parser.parse(sentence.split())))
            except ValueError:  # an unknown word
                yield "0"

    got, ours = warm(process)
    expected, theirs = timed(lambda: list(peer()))
    require(got == expected == list(counts), "CommandTalk")
    return "CommandTalk, 162 counts", "NLTK LeftCornerChartParser", theirs, ours


def random_pcfg(rng):
    """3,000 rules in a treebank's proportions: flat phrases, some unary, and a larger lexicon."""
    phrases, tags = [f"P{k}" for k in range(25)], [f"T{k}" for k in range(40)]
    rights = {left: {} for left in phrases + tags}
    for left in phrases:
        while len(rights[left]) < 40:
            length = rng.choices([1, 2, 3, 4], [1, 4, 4, 2])[0]
            rights[left][" ".join(rng.choices(phrases + 2 * tags, k=length))] = rng.random()
    for left in tags:
        rights[left] = {f"'w{word}'": rng.random() for word in rng.sample(range(1500), 50)}
    return nltk.PCFG.fromstring(
        [
            f"{left} -> {right} [{share / sum(shares.values()):.12f}]"
            for left, shares in rights.items()
            for right, share in shares.items()
        ]
    )


def sample(grammar, length, rng):
    while True:
        words, pending = [], [grammar.start()]
        while pending and len(words) + len(pending) <= length:
            if isinstance(symbol := pending.pop(), str):
                words.append(symbol)
            else:
                rules = grammar.productions(lhs=symbol)
                pending += reversed(rng.choices(rules, [rule.prob() for rule in rules])[0].rhs())
        if not pending and len(words) == length:
            return words


def viterbi(args):
    rng = random.Random(0)
    grammar = random_pcfg(rng)
    sentences = [sample(grammar, length, rng) for length in args.words]
    peer = nltk.ViterbiParser(grammar, max_time=None)
    got, ours = warm(lambda: list(polyopt.parse_many(grammar, sentences, threads=1)))
    trees, theirs = timed(lambda: [next(peer.parse(words)) for words in sentences])
    for result, tree in zip(got, trees, strict=True):
        require(math.isclose(result.value, math.log(tree.prob())), "the best parse")
    lengths = ", ".join(map(str, args.words))
    return f"Best parse, 3,000 rules, {lengths} words", "NLTK ViterbiParser", theirs, ours


def rna(args):
    last = args.rna.read_text().rpartition(">")[2].partition("\n")[2]
    bases = "".join(last.split()).upper().replace("T", "U")
    grammar = EXAMPLES / "rna.pcfg"
    got, ours = warm(lambda: polyopt.parse(grammar, bases, chars=True, threads=THREADS))

    parser = ChartParser(grammar, "best", None, True, {})
    shape, weighting = parser._shape, parser._weighting
    tokens = np.array([parser._tables.words[base] for base in bases], np.int32)
    kernel = dense_nest.kernel_for(shape, weighting.semiring)
    peer = numba.njit(kernel.py_func)
    peer(*dense_nest.arguments_for(shape, weighting, tokens[:9]))
    expected, arguments = (dense_nest.arguments_for(shape, weighting, tokens) for _ in range(2))
    theirs = timed(lambda: peer(*expected))[1]
    kernel(*arguments)
    require(np.array_equal(arguments[-1], expected[-1]), "the RNA chart")
    require(got.value == expected[-1][0, -1], "the RNA parse")
    return f"Best parse, 11 rules, {len(bases):,} nt", "The same nest in Numba", theirs, ours


ROWS = {"commandtalk": commandtalk, "viterbi": viterbi, "rna": rna}


def rows(args):
    for name in args.rows or ROWS:
        if name == "commandtalk" and args.commandtalk is None:
            warnings.warn("skipping CommandTalk: give its folder with --commandtalk", stacklevel=1)
            continue
        work, peer, theirs, ours = ROWS[name](args)
        yield work, peer, milliseconds(theirs), milliseconds(ours), f"{theirs / ours:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--commandtalk", type=Path, help="the folder of commandtalk.cfg")
    parser.add_argument("--rna", type=Path, default=EXAMPLES / "ecoli-rrna.fa", help="FASTA")
    parser.add_argument("--words", type=int, nargs="+", default=[20, 30, 40])
    print_table(("Work", "Peer", "Its time", "polyopt", "Ratio"), rows(parser.parse_args()))


if __name__ == "__main__":
    main()
