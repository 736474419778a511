"""`polyopt parse` against NLTK's parsers."""

import math
import random
import re
import subprocess

import nltk

import polyopt
from benchmarks.figures import Figures
from benchmarks.needs import data
from benchmarks.timing import ONE, POLYOPT, Tool, compare

NLTK = Tool("NLTK")


def commandtalk(step):
    grammar = data("grammars/commandtalk.cfg")
    text = data("grammars/commandtalk_sentences.txt").read_text("latin-1")
    counts, sentences = zip(*re.findall(r"^(\d+) : (.*)", text, re.MULTILINE)[::step], strict=True)
    command = [*POLYOPT, "parse", grammar, "--mode=count", "--threads=1"]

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

    if process() != list(counts):
        raise SystemExit("polyopt disagrees with CommandTalk's published counts")
    label = f"CommandTalk: counting the trees of {len(counts)} sentences"
    return {label: compare({ONE: process, NLTK: lambda: list(peer())})}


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


def viterbi(length):
    rng = random.Random(0)
    grammar = random_pcfg(rng)
    words, peer = sample(grammar, length, rng), nltk.ViterbiParser(grammar, max_time=None)
    contenders = {
        ONE: lambda: polyopt.parse(grammar, words, threads=1).value,
        NLTK: lambda: math.log(next(peer.parse(words)).prob()),
    }
    return {f"3,000 rules: the best parse of {length} words": compare(contenders)}


def run(small):
    yield Figures("Work", commandtalk(40 if small else 1) | viterbi(8 if small else 20))
