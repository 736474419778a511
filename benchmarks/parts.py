"""The parts of the performance page, in its order. Each is named as its heading's anchor."""

import importlib
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks import needs, page
from benchmarks.figures import Figures


class Part(NamedTuple):
    """The module's `run(small)` yields figures, and sentences or tables to go between them."""

    module: str  # a name, as it imports peers that may be missing
    peers: Sequence[str]
    data: Sequence[str] = ()


PARTS = {
    "loop-nests": Part("tuned", ["gcc", "clang", "numba", "scipy"]),
    "survey": Part("survey", ["gcc", "numba"]),
    "several-axes": Part("several_axes", ["clang", "numba", "numpy", "torch", "pyopal"]),
    "untuned-nests": Part("untuned", ["numba"]),
    "packages": Part(
        "packages", ["numba", "aeon", "librosa", "quantecon", "tslearn", "umap-learn"]
    ),
    "compiling": Part("compiling", ["numba"]),
    "fold-and-distance": Part("sequences", ["ViennaRNA", "edlib", "rapidfuzz"], ["rna/trna.fa"]),
    "editd": Part(
        "editd", ["sassy-rs"], ["dna/ecoli-k12.fa.gz", "dna/lambda.fa", "dna/lambda-reads.fq.gz"]
    ),
    "reading-sequences": Part("reading", ["dnaio"]),
    "parse": Part(
        "parsing", ["nltk"], ["grammars/commandtalk.cfg", "grammars/commandtalk_sentences.txt"]
    ),
    "grep": Part(
        "grep", ["ripgrep", "GNU grep", "hyperscan"], [*needs.PROSE, "regex/spam-rules.txt"]
    ),
    "match": Part(
        "match", ["hyperscan", "ahocorasick_rs", "daachorse"], [*needs.PROSE, "text/words.txt"]
    ),
    "transcoding": Part("transcoding", ["simdutf", "iconv", "GNU base64"], needs.PROSE),
    "streams": Part("streams", ["numba", "numpy", "scipy"]),
    "profile": Part("profiling", []),
}


def missing(names: Sequence[str]) -> list[str]:
    """A line for each peer or file that these parts need and do not have."""
    lines = []
    for part in map(PARTS.get, names):
        for find, wanted in (needs.version, part.peers), (needs.data, part.data):
            for each in wanted:
                try:
                    find(each)
                except needs.MissingError as error:
                    lines.append(str(error))
    return list(dict.fromkeys(lines))


def measure(name: str, small: bool, machine: str) -> None:
    """Prints a part as it goes, and saves it unless it is small."""
    part, figures, blocks = PARTS[name], [], []
    for each in importlib.import_module(f"benchmarks.{part.module}").run(small):
        if isinstance(each, Figures):
            figures.append(each)
            if not each.tabled:
                continue
            blocks.append(each.markdown())
        else:
            blocks.append(each if each.startswith("|") else textwrap.fill(each, 100))
        print(blocks[-1], end="\n\n", flush=True)
    if part.peers:
        blocks.append(f"Versions: {', '.join(f'{x} {needs.version(x)}' for x in part.peers)}.")
        print(blocks[-1], end="\n\n", flush=True)
    if not small:
        page.rewrite(name, "\n\n".join(blocks))
        page.rewrite_headlines(name, figures, list(PARTS), machine)
