import itertools
import random

import pytest

from polyopt.base.errors import SpecError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir, legality
from polyopt.dataflow.bits.classes import byte_class
from polyopt.dataflow.bits.interpreter import run_graph
from polyopt.frontend.regex import ranges, unicode
from polyopt.frontend.regex.alphabet import Alphabet
from polyopt.frontend.regex.simplify import Terms
from polyopt.frontend.regex.tree import Chars

LENGTH_EDGES = [0, 0x80, 0x800, 0xD800, 0xE000, 0x10000, 0x110000]


def start():
    assembly = Assembly()
    return assembly, assembly.transpose(assembly.source("text"))


def positions(assembly, streams, text):
    assembly.sink(*assembly.program("classes", marks=streams))
    (found,) = run_graph(assembly.graph(), text)
    return [{at for at, digit in enumerate(f"{each:b}"[::-1]) if digit == "1"} for each in found]


def class_streams(assembly, basis, classes):
    terms = Terms(b"\n")
    wanted = [terms.convert(Chars(each)) for each in classes]
    alphabet = Alphabet(assembly, basis, wanted, b"\n")
    return [alphabet.marks[each] for each in wanted], alphabet.tails


def check(classes, text):
    """Python's decoder says where the characters are."""
    assembly, basis = start()
    streams, tails = class_streams(assembly, basis, classes)
    *found, found_tails = positions(assembly, [*streams, tails], text)
    characters = text.decode("utf-8", "surrogateescape")
    lengths = (len(each.encode("utf-8", "surrogateescape")) for each in characters)
    starts = dict(zip(itertools.accumulate(lengths, initial=0), map(ord, characters), strict=False))
    assert found_tails == set(range(len(text))) - set(starts)
    for members, marks in zip(classes, found, strict=True):
        assert marks == {at for at, c in starts.items() if c != 10 and ranges.contains(members, c)}


def around_edges(classes):
    edges = {edge for each in classes for first, last in each for edge in (first, last + 1)}
    codes = {edge + step for edge in edges.union(LENGTH_EDGES) for step in (-1, 0, 1)}
    valid = (code for code in sorted(codes) if ranges.contains(ranges.EVERYTHING, code))
    return "".join(map(chr, valid)).encode()


def test_byte_classes():
    rng = random.Random(0)
    sets = [{value} for value in range(256)] + [set(), set(range(256))]
    sets += [set(range(*sorted(rng.sample(range(257), 2)))) for _ in range(100)]
    sets += [set(rng.sample(range(256), rng.choice([2, 5, 128, 250]))) for _ in range(100)]
    assembly, basis = start()
    assert (
        positions(assembly, [byte_class(basis, each) for each in sets], bytes(range(256))) == sets
    )


def test_byte_class_refuses_what_is_no_byte():
    _, basis = start()
    with pytest.raises(SpecError, match="not 256"):
        byte_class(basis, [256])
    with pytest.raises(SpecError, match="not 7"):
        byte_class(basis[1:], [0])


def test_large_classes_at_every_edge():
    word = unicode.word()
    classes = [word, ranges.complement(word), ranges.union(word, ranges.of("-\u2003😀"))]
    check(classes, around_edges(classes))


@pytest.mark.parametrize("seed", range(20))
def test_random_classes_at_every_edge(seed):
    rng = random.Random(seed)

    def random_class():
        firsts = [
            max(rng.choice(LENGTH_EDGES) + rng.randint(-spread, spread), 0)
            for spread in rng.choices([1, 70, 5000], k=rng.choice([1, 3, 80]))
        ]
        members = ranges.normal((first, first + rng.choice([0, 0, 1, 63, 900])) for first in firsts)
        return ranges.complement(members) if rng.random() < 0.3 else members

    classes = [each for each in (random_class() for _ in range(4)) if each]
    check(classes, around_edges(classes))


def test_malformed_bytes_are_in_no_class():
    seconds = [0x41, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC3, 0xE4, 0xF0]
    others = [0x41, 0x80, 0xBF, 0xC3]
    text = bytes(itertools.chain(*itertools.product(range(0xBE, 0x100), seconds, others, others)))
    check([ranges.EVERYTHING, unicode.word(), ranges.of("\u0080À\u0800")], text + b"\xf0\x9f\x98")


def test_a_large_class_is_a_kernel_whose_guards_are_legal():
    assembly, basis = start()
    streams, _ = class_streams(assembly, basis, [unicode.word(), ranges.complement(unicode.word())])
    assembly.sink(*assembly.program("classes", marks=streams))
    (kernel,) = (each for each in assembly.graph().kernels if each.name == "unicode")
    guards = [each.node for each in kernel.body.expressions() if isinstance(each.node, ir.If)]
    assert len(guards) > 10
    for guard in guards:
        legality.require_skippable(guard.variable, guard.results)
