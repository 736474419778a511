import random
import re

import numpy as np
import pytest

from polyopt.base.errors import PatternError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.interpreter import run_graph
from polyopt.dataflow.bits.schedule import Schedule
from polyopt.frontend.regex import compiler, guards, sieve
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.simplify import Terms
from polyopt.frontend.regex.syntax.parser import parse
from polyopt.frontend.regex.tree import Anchor, Chain, Repeat
from polyopt.passes.graphs import compile_graph
from polyopt.runtime import host
from polyopt.runtime.pipeline.runner import Job, Pipeline
from tests.data import data_file
from tests.frontend.regex.random_patterns import UNICODE, random_pattern, random_text
from tests.frontend.regex.regex_oracle import matches, random_lines, random_tree


def trees_of(*patterns, **options):
    encoded = (each.encode("utf-8", "surrogateescape") for each in patterns)
    return parse(Query(tuple(encoded), **options))


def graph_of(trees, terminators=b"\n"):
    assembly = Assembly()
    basis = assembly.transpose(assembly.source("text"))
    lines = compiler.matching_lines(assembly, basis, trees, terminators)
    assembly.sink(*assembly.program("lines", matched=[lines.matched]))
    return assembly.graph()


def search(trees, lines, block_bits=None, terminator=b"\n"):
    """Whether each line matches: in the interpreter, or compiled for blocks of this width."""
    graph, text = graph_of(trees, terminator), b"".join(line + terminator for line in lines)
    if block_bits is None:
        ((marks,),) = run_graph(graph, text)
    else:
        source, sink = np.frombuffer(text, np.uint8), np.zeros(len(text) // 8 + 512, np.uint8)
        job = Job([(source.ctypes.data, len(text))], [(sink.ctypes.data, len(text))])
        Pipeline(compile_graph(graph, host.machine(), block_bits)).run([job], segment=1024)
        marks = int.from_bytes(sink.tobytes(), "little")
    ends = np.cumsum([len(line) + 1 for line in lines]) - 1
    found = [bool(marks >> int(end) & 1) for end in ends]
    assert marks.bit_count() == sum(found)
    return found


def nodes_of(graph, kind):
    programs = (kernel.body for kernel in graph.kernels if isinstance(kernel.body, ir.Program))
    return [each for body in programs for each in body.expressions() if isinstance(each.node, kind)]


def check_random_trees(seed, monkeypatch, block_bits=None):
    rng = random.Random(seed)
    trees = [random_tree(rng, rng.randint(2, 4)) for _ in range(rng.choice([1, 1, 3]))]
    if rng.random() < 0.6:  # or most of a tree would be trimmed away
        trees = [Chain((Anchor(False), each, Anchor(True))) for each in trees]
    monkeypatch.setattr(compiler, "GROUP_STEPS", rng.choice([2000, 2000, 60]))
    monkeypatch.setattr(guards, "BLOCK", rng.choice([512, 4]))
    monkeypatch.setattr(guards, "LONGEST_STRETCH", rng.choice([150, 4]))
    monkeypatch.setattr(sieve, "WINDOW", rng.choice([1024, 4, 16]))
    monkeypatch.setattr(sieve, "OVERHEAD", rng.choice([12, -1000]))
    lines = random_lines(rng, trees, 12 if block_bits is None else 60)
    for _ in range(4 * (block_bits is not None)):  # blocks that guards skip
        lines.insert(
            rng.randrange(len(lines)), rng.choice(["-", "ж"]).encode() * rng.randrange(600)
        )
    expected = [any(matches(tree, line) for tree in trees) for line in lines]
    assert search(trees, lines, block_bits) == expected, seed


@pytest.mark.sample(1)
@pytest.mark.parametrize("first", range(0, 300, 75))
def test_random_trees(first, monkeypatch):
    for seed in range(first, first + 75):
        check_random_trees(seed, monkeypatch)


@pytest.mark.sample(1)
@pytest.mark.parametrize("block_bits", [64, 128, 256, 512, 1024])
def test_random_trees_compiled(block_bits, monkeypatch):
    for seed in range(block_bits, block_bits + 6):
        check_random_trees(seed, monkeypatch, block_bits)


@pytest.mark.sample(1)
@pytest.mark.parametrize("first", [0, 20])
def test_random_patterns_agree_with_re(first):
    for seed in range(first, first + 20):
        rng = random.Random(seed)
        pattern = random_pattern(rng, UNICODE, depth=1, looks=True, lazy=True)
        lines = random_text(rng, UNICODE, lines=30, longest=8).splitlines()
        pattern = f"^(?:{pattern})$" if seed % 2 else pattern
        expected = [bool(re.search(pattern, line.decode())) for line in lines]
        assert search(trees_of(pattern), lines) == expected, pattern


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("(?i)k.9|k9", ["K-9", "k9", "\u212aé9"], ["k--9"]),
        ("(x[0-9]){2}z", ["x1x2z"], ["x1z", "x1xxz"]),
        ("q.{90}", ["q" + "é" * 90], ["q" + "é" * 89, "q" + "é" * 45 + "\udc80" + "é" * 45]),
        ("tea", ["caf\udce9 tea", "tea"], ["te\udc80a"]),
        ("é\\w", ["\udcc3éa"], ["é\udca9a"]),
        ("\udca9", ["é\udca9"], ["é"]),
        ("\\B", ["éé", "--"], ["é", "中"]),
        ("(?<![xé])é*y", ["éy", "y"], ["xéy"]),
        ("a[^x]*b", ["aé中b"], ["a", "b", "a\udcffb"]),
        ("^a.{0,700}b$", ["a" + "ж" * 700 + "b", "ab"], ["a" + "ж" * 701 + "b"]),
        ("^(ab){3,300}$", ["ab" * 3, "ab" * 300], ["ab" * 2, "ab" * 301, "ab" * 9 + "a"]),
        ("^(?!.{40}x)", ["é" * 39 + "x", "é" * 41 + "x"], ["é中a😀" * 10 + "x"]),
        ("^$", [""], [" "]),
        ("x*", ["", "a"], []),
    ],
)
@pytest.mark.parametrize("block_bits", [None, 64])
def test_cases(pattern, hits, misses, block_bits):
    lines = [each.encode("utf-8", "surrogateescape") for each in hits + misses]
    assert search(trees_of(pattern), lines, block_bits) == [True] * len(hits) + [False] * len(
        misses
    )


def test_no_patterns_match_nothing():
    assert search([], [b"", b"a"]) == [False, False]


def test_only_the_given_terminator_ends_a_line():
    assert search(trees_of("^a[^x]b$"), [b"a\nb", b"a", b"b"], terminator=b"\0") == [1, 0, 0]


@pytest.mark.parametrize("as_set", [False, True])
def test_a_match_is_found_across_every_edge(as_set):
    others = [f"{letter}z{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"] * as_set
    trees = trees_of("(?i)\\bquick\\s.{2,30}жук(?=!中)", *others)
    hit = "QUIC\u212a\u2003é😀 - ЖУК!中".encode()
    lines = [b" " * gap + text for gap in range(150, 280) for text in (hit, hit[:-1])]
    assert search(trees, lines, 64) == [True, False] * 130


@pytest.mark.parametrize("block_bits", [None, 512])
def test_a_rare_part_may_be_any_way_along_the_line(block_bits):
    trees = trees_of("^(\\w+ )+Holmes")
    assert "sieve" in [kernel.name for kernel in graph_of(trees).kernels]
    counts = [5000, *range(sieve.WINDOW - 8, sieve.WINDOW + 3), 1]
    idle = [b"no one"] * 200
    hits = [b"a" * count + b" Holmes" for count in counts]
    lines = [line for hit in hits for line in (b"-" + hit, *idle, hit)]
    assert search(trees, lines, block_bits) == [line in hits for line in lines]


@pytest.mark.sample(1)
@pytest.mark.parametrize("options", [{}, {"whole_words": True}, {"whole_lines": True}])
def test_word_lists_split_into_even_groups(options, monkeypatch):
    monkeypatch.setattr(compiler, "GROUP_STEPS", 200)
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdé", k=rng.randint(5, 9))) for _ in range(1000)]
    wanted = words[:300] + ["a"] * bool(options)
    trees = trees_of(*wanted, **options)
    lines = words[200:]
    expected = [line in wanted if options else any(w in line for w in wanted) for line in lines]
    assert search(trees, [line.encode() for line in lines]) == expected
    groups = [kernel for kernel in graph_of(trees).kernels if kernel.name.startswith("group")]
    sizes = [len(kernel.body.expressions()) for kernel in groups]
    assert len(sizes) > 4
    assert max(sizes) < 2 * min(sizes)


@pytest.mark.parametrize(
    ("pattern", "simpler"),
    [
        ("([^ @]+)@([^ @]+)", "[^ @]@[^ @]"),
        ("[0-9][0-9]?/x{12,}(yz)*", "[0-9]/x{12}"),
        ("(a*)*b", "b"),
        ("^(a|aa)*b", "^a*b"),
        ("^((ab)*c?)*d", "^(ab|c)*d"),
        ("rain|trains|ruin|rains", "r[au]in|trains"),
        ("(?<=a)b(?=c)", "abc"),
    ],
)
def test_patterns_are_simplified(pattern, simpler):
    terms = Terms(b"\n")
    assert terms.search(trees_of(pattern)) is terms.search(trees_of(simpler))


def test_counted_repeats_double():
    for pattern in ["x[ab]{30000}y", "x.{1,30000}y", "x(a.){4000,9000}y"]:
        assert len(nodes_of(graph_of(trees_of(pattern)), ir.Carrying)) < 70


def test_nested_stars_share_one_loop():
    assert len(nodes_of(graph_of(trees_of("^(a(b(cd)*e)*f)*$")), ir.While)) == 1


@pytest.mark.parametrize("repeat", ["*", "+", "?"])
def test_the_deepest_nesting(repeat):
    pattern = "a"
    for _ in range(63):
        pattern = f"(b{pattern}c|d){repeat}"
    lines = [b"b" * count + b"a" + b"c" * count for count in (62, 63, 64)]
    assert search(trees_of(f"^{pattern}$"), lines) == [False, True, False]


@pytest.mark.parametrize("backwards", [False, True])
def test_many_patterns_may_each_extend_another(backwards):
    longest = "".join(random.Random(0).choices("abcdefgh", k=400))
    parts = [longest[:size][:: -1 if backwards else 1] for size in range(1, 401)]
    wanted = [size % 7 != 0 for size in range(1, 401)]
    patterns = (part for part, kept in zip(parts, wanted, strict=True) if kept)
    trees = trees_of(*patterns, whole_lines=True)
    assert search(trees, [part.encode() for part in parts]) == wanted


def test_tries_within_tries_are_refused():
    pattern = "z"
    for _ in range(60):
        pattern = "(" + "".join("abcdefghijkl"[:size] + "|" for size in range(13)) + pattern + ")"
        pattern = pattern.replace("l|", "l", 1)
    with pytest.raises(PatternError, match="nest too deeply"):
        graph_of(trees_of(f"^{pattern}$"))


def test_the_rest_of_a_literal_is_guarded():
    (guard, *_) = nodes_of(graph_of(trees_of("Sherlock Holmes")), ir.If)
    inside = ir.body_of([guard.node.variable], guard.node.results)
    assert sum(isinstance(each.node, ir.Advance) for each in inside) >= 9


@pytest.mark.parametrize("pattern", ["ab" * 1000, "x(a|bc){0,700}y"], ids=["literal", "repeat"])
def test_long_patterns_are_broken_up_by_guards(pattern):
    (program,) = (k.body for k in graph_of(trees_of(pattern)).kernels if k.name == "lines")
    schedule = Schedule(program)
    assert max(len(each.steps) for each in [schedule.top, *schedule.bodies.values()]) < 500


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("x(.|ab){6000}y", "a pattern needs"),
        ("(?!.{900}x)y", "too far ahead"),
    ],
)
def test_oversized_patterns_are_refused(pattern, message):
    with pytest.raises(PatternError, match=message):
        graph_of(trees_of(pattern))


def test_an_endless_repeat_is_refused():
    (letter,) = trees_of("x")
    with pytest.raises(PatternError, match="a repeat may span"):
        graph_of([Repeat(Repeat(letter, 30000, 30000), 30000, 30000)])


def test_att_basic():
    checked = 0
    for row in data_file("regex/att-basic.dat").read_text("latin-1").splitlines():
        fields = re.split("\t+", row)
        if len(fields) < 4 or not re.fullmatch("[BE]+i?", fields[0]) or fields[3][0] not in "(N":
            continue
        flags, pattern, text, answer = fields[:4]
        for flag, syntax in {"B": "basic", "E": "extended"}.items():
            if flag in flags:
                trees = trees_of(pattern, syntax=syntax, ignore_case="i" in flags)
                line = b"" if text == "NULL" else text.encode()
                assert search(trees, [line]) == [answer != "NOMATCH"], row
                checked += 1
    assert checked > 200


def test_spam_rules_agree_with_re():
    rules = data_file("regex/spam-rules.txt").read_text().splitlines()[::5]
    lines = data_file("text/subtitles-en.txt").read_text().splitlines()[:1500]
    lines += [rule.replace("\\b", "").replace("\\s", " ").upper() for rule in rules]
    compiled = [re.compile(rule) for rule in rules]
    expected = [any(rule.search(line) for rule in compiled) for line in lines]
    assert 20 < sum(expected) < 500
    assert search(trees_of(*rules), [line.encode() for line in lines]) == expected
