"""Both charts agree with brute force and with NLTK, and the ordinary hard cases come out right."""

import itertools
import math
import pickle
import random
import re
from pathlib import Path

import pytest

import polyopt
from polyopt import InputError, parse, parse_many
from polyopt.apps.parse import dense, dense_shape, sources
from polyopt.apps.parse.parser import ChartParser
from polyopt.apps.parse.sentences import Sentence
from tests.apps.parse import grammars
from tests.data import data_file

nltk = pytest.importorskip("nltk")

MODES = ("best", "inside", "count", "recognize")
RNA = Path(__file__).parents[3] / "examples/rna.pcfg"
CATALAN = "S -> S S | 'a'"


@pytest.fixture
def always_dense(monkeypatch):
    monkeypatch.setattr(dense_shape, "FEWEST_TOKENS", 2)
    monkeypatch.setattr(dense_shape.Shape, "is_small", lambda *_: True)


def agrees_with_brute_force(seed, longest):
    rules = grammars.random_rules(seed)
    texts = grammars.sentences(longest)
    for mode in MODES:
        expected = grammars.oracle(rules, "best" if mode == "recognize" else mode)
        results = parse_many(grammars.as_text(rules), texts, mode, chars=True, threads=1)
        for text, result in zip(texts, results, strict=True):
            if mode == "recognize":
                assert result.value is (expected(text) > -math.inf), text
            elif mode == "count":
                assert result.value == expected(text), text
            else:
                assert result.value == pytest.approx(expected(text), abs=1e-6), (mode, text)
            if mode == "best" and result:
                assert grammars.weigh(result.tree, rules) == (pytest.approx(result.value), text)


@pytest.mark.parametrize("seed", range(30))
def test_sparse_charts_against_brute_force(seed):
    agrees_with_brute_force(seed, 4)


@pytest.mark.sample(8)
@pytest.mark.parametrize("seed", range(30, 90))
def test_dense_charts_against_brute_force(seed, always_dense, monkeypatch):
    """With fewer symbols counted as short, these sentences are longer than the band."""
    monkeypatch.setattr(dense_shape, "_SHORT", 1 + seed % 2)
    agrees_with_brute_force(seed, 5 + seed % 2)


def test_a_large_grammar_gets_a_dense_chart_only_if_its_cells_are_crowded(monkeypatch):
    rng, names = random.Random(0), [f"N{k}" for k in range(6)]
    crowded = "\n".join(
        f"{a} -> 'x' [0.3] | 'y' {b} 'x' [0.01] | {b} {c} [{rng.random() / 50:.6f}]"
        for a, b, c in itertools.product(names, repeat=3)
    )
    chain = "\n".join(f"N{k} -> N{k + 1} N{k + 1} | 'x' N{k} | 'y'" for k in range(300))
    empty = f"S -> 'z' S | 'z' | N0\n{chain}\nN300 -> 'y'"
    fill, filled = dense.DenseChart.fill, []
    monkeypatch.setattr(dense.DenseChart, "fill", lambda *a: filled.append(fill(*a)))
    assert parse(empty, "z " * 200)
    assert not filled
    found = parse(crowded, "x y x x " * 50)
    assert filled
    monkeypatch.setattr(dense_shape, "FEWEST_TOKENS", 999)
    assert found.value == pytest.approx(parse(crowded, "x y x x " * 50).value)


@pytest.mark.sample(1)
@pytest.mark.parametrize("mode", MODES)
def test_compiled_dense_charts_are_blocked_and_agree_with_sparse_ones(mode, monkeypatch):
    bases = "".join(random.Random(1).choices("ACGU", k=150))
    expected = parse(RNA, bases, mode, chars=True)
    monkeypatch.setattr(dense_shape, "FEWEST_TOKENS", 2)
    calls, call = [], polyopt.Kernel.__call__
    monkeypatch.setattr(polyopt.Kernel, "__call__", lambda *a: calls.append(a) or call(*a))
    result = parse(RNA, bases, mode, chars=True)
    kernel, *arguments = calls[-1]
    assert kernel.explain(*arguments).to_dict()["layout"] == "blocked"
    assert result.value == (expected.value if mode == "count" else pytest.approx(expected.value))
    if mode == "best":
        tree = nltk.Tree.fromstring(result.tree)
        weights = {
            (rule.lhs(), rule.rhs()): rule.prob()
            for rule in nltk.PCFG.fromstring(RNA.read_text().replace("\n   |", "|")).productions()
        }
        total = sum(math.log(weights[rule.lhs(), rule.rhs()]) for rule in tree.productions())
        assert (total, "".join(tree.leaves())) == (pytest.approx(result.value), bases)


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", range(12))
def test_against_nltk(seed):
    grammar = nltk.PCFG.fromstring(grammars.as_text(grammars.random_rules(seed, acyclic=True)))
    known = {symbol for rule in grammar.productions() for symbol in rule.rhs()}
    for words in (list(text) for text in grammars.sentences(5) if text and known >= set(text)):
        best = [math.log(tree.prob()) for tree in nltk.ViterbiParser(grammar).parse(words)]
        assert parse(grammar, words).value == pytest.approx(max(best, default=-math.inf))
        trees = list(nltk.ChartParser(grammar).parse(words))
        assert parse(grammar, words, "count").value == len(trees)


@pytest.mark.parametrize(
    ("grammar", "sentence", "weight", "tree"),
    [
        ("S -> A A A [0.25] | 'b' [0.75]\nA -> 'a' [1.0]", "a a a", 0.25, "(S (A a) (A a) (A a))"),
        ("S -> D 'cats' [1.0]\nD -> 'the' [0.75] | [0.25]", "cats", 0.25, "(S (D ) cats)"),
        ("L -> '[' L ']' | 'o'", "[ o ]", 1, "(L [ (L o) ])"),
        ("S -> S | 'a'", "a", 1, "(S a)"),
        ("S -> A A\nA -> | A", "", 1, "(S (A ) (A ))"),
        ("S -> 'a' [0.25] | 'a' [0.5]", "a", 0.5, "(S a)"),
    ],
)
def test_best_trees(grammar, sentence, weight, tree):
    assert parse(grammar, sentence) == (pytest.approx(math.log(weight)), tree, None)


def test_nothing_underflows():
    grammar = """
        S -> L [0.1] | R [0.9]
        L -> A L [0.5] | A [0.5]
        R -> A R [0.5] | A [0.5]
        A -> 'x' [1e-30] | 'y' [1.0]
    """
    value, tree, _ = parse(grammar, "x " * 12)
    assert (round(value, 3), tree[:5]) == (-837.354, "(S (R")
    assert parse(grammar, "x " * 12, "inside").value == pytest.approx(value - math.log(0.9))
    assert parse("S -> 'a' [1e-400]", "a").value == pytest.approx(-400 * math.log(10))


def test_counts_pass_64_bits():
    assert parse(CATALAN, "a " * 41, "count").value == 2622127042276492108820
    doubling = "".join(f"A{k} -> A{k + 1} | B{k}\nB{k} -> A{k + 1}\n" for k in range(70))
    assert parse(doubling + "A70 -> 'a'", "a", "count").value == 2**70


def test_cycles():
    assert parse("S -> S | 'a'", "a", "count").value == math.inf
    assert parse("S -> S | 'a'", "a", "inside").value == math.inf
    assert parse("S -> 'a' | T 'b'\nT -> T | 'a'", "a", "count").value == 1
    assert parse("S -> S [0.5] | 'a' [0.5]", "a", "inside").value == pytest.approx(0)
    assert parse("S -> S S [0.6] | [0.4]", "", "inside").value == pytest.approx(math.log(2 / 3))
    assert parse("S -> S S [0.6] | [0.6]", "", "inside").value == math.inf
    with pytest.raises(InputError, match="no tree is best"):
        parse("S -> S [2] | 'a' [1]", "a")


def test_a_tree_as_deep_as_a_long_input():
    assert parse("S -> 'a' S | 'a'", "a" * 1500, chars=True).tree.endswith("a" + ")" * 1500)


def test_a_file_as_written(tmp_path):
    (tmp_path / "g").write_bytes(
        b"\xef\xbb\xbf# caf\xe9\r\nX->'x'[3]\r\n%start S\r\n"
        b"S -> PRP$ -LRB- \\\r\n  N' '' [1e-05] # comment\r\n  | X [ .5 ]\r\n\r\n"
        b"PRP$ -> \"it's\" [1]\r\n-LRB- -> '#' [1]\r\nN' -> '|' [2]"
    )
    tree = "(S (PRP$ it's) (-LRB- #) (N' |))"
    assert parse(tmp_path / "g", "it's # |") == (pytest.approx(math.log(2e-5)), tree, None)
    assert parse(str(tmp_path / "g"), "x", start="X").value == pytest.approx(math.log(3))
    assert parse("S -> ''\n'' -> \"''\"", "''").tree == "(S ('' ''))"


@pytest.mark.parametrize(
    ("grammar", "words", "tree"),
    [
        ("S -> A'|'A\nA -> 'a'", ["a", "|", "a"], "(S (A a) | (A a))"),
        ("S -> A'['A\nA -> 'a'", ["a", "[", "a"], "(S (A a) [ (A a))"),
        ("S -> A'[1]\nA'->'a'[1]", ["a"], "(S (A' a))"),
        ("S -> A' 'b' A''|A'|'c'\nA' -> 'a'\nA'' -> A'#", [*"aba"], "(S (A' a) b (A'' (A' a)))"),
        ("# money\nQP -> # CD\n# -> '#'\nCD -> '5'", ["#", "5"], "(QP (# #) (CD 5))"),
        ("S -> 'a' # or\n# -> 'b'\n#S -> 'c'", ["a"], "(S a)"),
        ("S -> 'a' S|<B-C>|'c'\nS|<B-C> -> 'b'", ["a", "b"], "(S a (S|<B-C> b))"),
        ("S->'a'|'b'#c->d", ["b"], "(S b)"),
    ],
)
def test_names_with_marks_in_them(grammar, words, tree):
    assert parse(grammar, words).tree == tree


def test_a_treebank_grammar_as_nltk_prints_it():
    tree = nltk.Tree.fromstring("(S (`` ``) (ADVP|PRT up) (QP (# #) (CD 5)) (POS 's) ('' ''))")
    tree.chomsky_normal_form()
    grammar = nltk.induce_pcfg(nltk.Nonterminal("S"), tree.productions()[::-1])
    assert nltk.Tree.fromstring(parse(str(grammar), tree.leaves()).tree) == tree


@pytest.mark.parametrize(
    ("grammar", "derives_nothing"),
    [
        ("S ->\n | 'a'\n | 'b'", False),
        ("S -> 'a' |\n | 'b'", False),
        ("S -> ''\n | 'b'", True),
        ("S -> 'a'\n |\n | 'b'", True),
        ("S -> | 'a'\n | 'b'", True),
        ("S -> 'b'\n |", True),
    ],
)
def test_bars_that_are_only_layout(grammar, derives_nothing):
    assert list(map(bool, parse_many(grammar, ["b", ""]))) == [True, derives_nothing]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> 'a'\nS 'b'", ":2: expected -> after S"),
        ("S -> 'a", ":1: this ' is never closed"),
        ("S -> 'a' [0.5", ":1: this [ is never closed"),
        ("S -> \u2018a\u2019", ":1: unexpected \u2018; a word goes in straight quotes"),
        ("| 'a'\n", ":1: a rule starts with a nonterminal, not with |"),
        ("'a' -> S", ":1: a rule starts with a nonterminal, not with 'a'"),
        ("S -> A A -> 'a'", ":1: a second ->"),
        ("S -> 'a' [0.5] 'b' [0.5]", ":1: two weights"),
        ("S -> 'a' [-1]", ":1: a weight is a number, 0 or more, such as [0.25], not [-1]"),
        ("S -> NP[NUM=sg]", ":1: a weight is a number"),
        ("S -> 'a' [1] \\\n | 'b'", ":2: a rule for S has no weight"),
        ("S -> 'a'\nS -> 'b' [1]", ":2: a rule for S has a weight"),
        ("%begin S\nS -> 'a'", ":1: the only directive is"),
        ("%start T\nS -> 'a'", ":1: the start symbol T has no rule"),
        ("S -> 'caf\udce9'", ":1: this is not UTF-8"),
        ("# nothing\n", ": there is no rule in it"),
    ],
)
def test_malformed_grammars(text, message):
    with pytest.raises(InputError, match=re.escape(f"<grammar>{message}")):
        parse(text, "a")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: parse(CATALAN, "a", "worst"), "the mode must be"),
        (lambda: parse(CATALAN, "a", start="a"), "the start symbol a has no rule"),
        (lambda: parse(CATALAN, b"a"), "a sentence is a str or a list of them"),
        (lambda: parse(3, "a"), "the grammar must be text, a path or an NLTK grammar"),
        (lambda: parse(nltk.Tree("S", ["a"]), "a"), "an NLTK grammar, not Tree"),
        (lambda: parse("absent.cfg", "a"), "absent.cfg: No such file"),
        (lambda: parse_many(CATALAN, "a a"), "for one, use parse"),
        (lambda: list(parse_many(CATALAN, ["a", None])), "sentence 1: "),
        (lambda: parse(nltk.grammar.FeatureGrammar.fromstring("S -> 'a'"), "a"), "plain nonterm"),
        (lambda: parse(CATALAN, ["a"] * 10**6), r"1,000,000 tokens needs at least 8,000\.1 GB"),
        (lambda: parse("S -> S S | S | 'a'", ["a"] * 10**6, "count"), "needs at least"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr("polyopt.apps.parse.sparse.ALWAYS_FITS", 0)
    monkeypatch.setattr("polyopt.apps.batch.memory.available_bytes", lambda: 300_000)


MANY = "".join(f"A{k} -> S\n" for k in range(50)) + "%start S\n"


def test_a_crowded_chart_is_refused_from_a_sample(little_memory):
    with pytest.raises(InputError, match=r"the chart for 60 tokens needs about .* GB"):
        parse(MANY + CATALAN, "a " * 60)
    results = parse_many(MANY + CATALAN, ["a a", "a " * 60, "a"], return_errors=True)
    assert [type(each).__name__ for each in results] == ["Parse", "InputError", "Parse"]


def test_a_chart_that_could_be_crowded_but_is_not(little_memory):
    assert parse(MANY + "S -> 'a' S 'b' | 'a' 'b'", "a " * 30 + "b " * 30)


def test_a_chart_that_outgrows_its_sample(little_memory):
    with pytest.raises(InputError, match="the chart for 60 tokens outgrew"):
        parse(f"{MANY}{CATALAN}\nT -> 'b'", "b a " * 7 + "a " * 46)


def test_short_sentences_share_a_call(monkeypatch):
    calls, call = [], polyopt.Kernel.__call__
    monkeypatch.setattr(polyopt.Kernel, "__call__", lambda *a: calls.append(1) or call(*a))
    lengths = [random.Random(seed).randint(1, 25) for seed in range(60)]
    counts = [each.value for each in parse_many(CATALAN, ["a " * n for n in lengths], "count")]
    assert counts == [math.comb(2 * n - 2, n - 1) // n for n in lengths]
    assert len(calls) < 10


@pytest.mark.parametrize("rule", ["QP -> # CD", "QP -> CD | #", "QP -> CD # CD | 'a'"])
def test_a_comment_that_may_be_a_tag_gets_a_notice(rule):
    with pytest.warns(polyopt.PolyoptWarning, match="<grammar>:2: this # starts a comment"):
        assert parse(f"CD -> '5'\n{rule}", "5")


@pytest.mark.filterwarnings("error")
def test_an_ordinary_comment_gets_none():
    assert parse("S -> 'a' | # or nothing\nS -> S S # S twice\nS -> 'b' #", "")


def test_brackets_and_spaces_in_a_tree_are_escaped():
    grammar = r"""S -> '(' f(x) ')' ' ' '\' '1\/2' '\)'""" + "\nf(x) -> 'x'"
    tree = parse(grammar, ["(", "x", ")", " ", "\\", r"1\/2", r"\)"]).tree
    assert tree == r"(S \( (f\(x\) x) \) \  \\ 1\/2 \\\))"
    tree = nltk.Tree.fromstring(parse("S -> '(' S ')' S |", "( ) ( )").tree)
    assert tree.leaves() == [r"\(", r"\)"] * 2


def test_a_failure_says_why():
    grammar = "S -> NP 'ran' | NP Verb\nNP -> 'she'"
    with pytest.warns(polyopt.PolyoptWarning, match="no rule defines Verb"):
        results = list(parse_many(grammar, ["he ran", "she", "she she", "", "she ran"]))
    assert [result.reason for result in results] == [
        "the grammar has no word 'he'",
        "the sentence is covered by NP, but not by the start symbol S",
        "no symbol covers the whole sentence; no rule defines Verb",
        "the sentence is empty, and the start symbol S does not derive that",
        None,
    ]
    assert [bool(result) for result in results] == [False] * 4 + [True]


def test_white_space_is_a_character_only_if_the_grammar_has_it():
    assert parse("S -> 'a' 'b'", "a b", chars=True)
    assert not parse("S -> 'a' 'b' | ' '", "a b", chars=True)


@pytest.mark.parametrize("mode", MODES)
def test_a_parser_pickles_after_use(mode):
    parser = ChartParser(CATALAN, mode, None, False, {})
    expected = parser.parse(Sentence("a a a a"))
    assert pickle.loads(pickle.dumps(parser)).parse(Sentence("a a a a")) == expected


def test_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(
        n_workers=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=loopback
    )
    with cluster, distributed.Client(cluster) as client:
        results = parse_many(CATALAN, ["a a", "b", "a"], client=client)
        assert [result.tree for result in results] == ["(S (S a) (S a))", None, "(S a)"]


def test_a_negative_weight_in_an_nltk_grammar():
    start = nltk.Nonterminal("S")
    rules = [nltk.ProbabilisticProduction(start, [w], prob=p) for w, p in (("a", 2), ("b", -1))]
    with pytest.raises(InputError, match="must be a number, 0 or more"):
        parse(nltk.PCFG(start, rules), "a")


def test_the_prepared_grammar_is_cached_by_content(tmp_path, monkeypatch):
    path = tmp_path / "g"
    for word in "ab":
        path.write_text(f"Cached -> '{word}'")
        assert parse(path, word)
    sources._prepared.cache_clear()
    monkeypatch.delattr("polyopt.apps.parse.preparation.prepare")
    assert parse(path, "b")


@pytest.mark.filterwarnings("ignore:no rule defines DYNAMIC")
def test_commandtalk_has_its_published_counts():
    text = data_file("grammars/commandtalk_sentences.txt").read_text("latin-1")
    counts, sentences = zip(*re.findall(r"^(\d+) : (.*)", text, re.MULTILINE), strict=True)
    results = parse_many(data_file("grammars/commandtalk.cfg"), sentences, "count")
    assert [result.value for result in results] == list(map(int, counts))
    assert len(counts) == 162
