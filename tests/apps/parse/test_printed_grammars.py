"""A grammar as NLTK prints it is read as the object that was printed."""

import math
import random

import nltk
import pytest

import polyopt
from polyopt.apps.parse import reading

PHRASES = ["S", "NP", "NP-SBJ-1", "NP=2", "ADVP|PRT", "N'", "WHNP-1", r"(S[dcl]\NP)/NP", "%", "Ñ"]
TAGS = ["CD", "-NONE-", "-LRB-", "PRP$", "#", "$", ",", ":", "''", "``", "'", "--", "(", "*", "S+V"]
WORDS = ["a", r"1\/2", r"\*", "'s", "''", '"', "'\"", "\"'s", "#", "->", "|", "[1]", "\\", "*T*-1"]
UNUSUAL = "ab \t\n\\'\"|#[]->é\xa0\u200b\U000e0001tx"


def random_tree(rng, words, depth=3):
    if not depth or rng.random() < 0.3:
        return nltk.Tree(rng.choice(TAGS), [rng.choice(words)])
    children = [random_tree(rng, words, depth - 1) for _ in range(rng.randint(1, 4))]
    return nltk.Tree(rng.choice(PHRASES), children)


def treebank(rng, words):
    trees = [nltk.Tree("TOP", [random_tree(rng, words)]) for _ in range(4)]
    trees.append(nltk.Tree("TOP", [nltk.Tree("#", ["#"])]))
    for tree in trees:
        tree.collapse_unary()
        tree.chomsky_normal_form(
            rng.choice(["left", "right"]), rng.randint(0, 3), rng.randint(0, 2)
        )
    productions = [each for tree in trees for each in tree.productions()]
    return trees, nltk.induce_pcfg(nltk.Nonterminal("TOP"), productions)


def assert_same(text, grammar):
    ours = reading.from_text(text, "g")
    theirs = reading.from_nltk(grammar.start(), tuple(grammar.productions()))
    assert (ours.start, ours.notices) == (theirs.start, ())
    assert [rule[:2] for rule in ours.rules] == [rule[:2] for rule in theirs.rules]
    weights = [rule.log_weight for rule in theirs.rules]
    assert [rule.log_weight for rule in ours.rules] == pytest.approx(weights, abs=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_treebank_grammars(seed):
    _, grammar = treebank(random.Random(seed), WORDS)
    assert_same(str(grammar), grammar)
    assert_same("\n".join(map(str, grammar.productions())), grammar)


@pytest.mark.parametrize("seed", range(40))
def test_any_words_in_any_rules(seed):
    rng = random.Random(seed)
    names = [each for each in PHRASES + TAGS if each != "'"]  # two of it print as the word ' '
    labels = [nltk.Nonterminal(each) for each in rng.sample(names, 6)]
    symbols = labels + ["".join(rng.choices(UNUSUAL, k=rng.randint(1, 5))) for _ in range(20)]
    rules = [nltk.Production(x, rng.choices(symbols, k=rng.randint(0, 5))) for x in labels * 4]
    grammar = nltk.CFG(labels[3], rules)
    assert_same(str(grammar), grammar)


def test_the_text_parses_as_the_object_and_as_nltk_does():
    trees, grammar = treebank(random.Random(3), WORDS)
    words = min((x.leaves() for x in trees if len(x.leaves()) > 2), key=len)
    [best] = nltk.ViterbiParser(grammar).parse(words)
    for given in grammar, str(grammar):
        assert polyopt.parse(given, words).value == pytest.approx(math.log(best.prob()), abs=1e-4)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (r"'it\'s' '\''", ["it's", "'"]),
        (r"'it\'s' '1\/2'", ["it's", r"1\/2"]),
        (r"'1\\/2' | '\t' # \z", [r"1\/2", "\t"]),
        (r"'\' | 'x' | '\\'", ["\\", "x", "\\\\"]),
        (r"'\'|'|'", ["\\", "|"]),
        (r"'\' ' '", ["\\", " "]),
        (r"'\times' '\\'", [r"\times", "\\\\"]),
        (r"'\Uffffffff'", [r"\Uffffffff"]),
    ],
)
def test_backslashes_in_written_grammars(written, words):
    rules = reading.from_text(f"S -> {written}", "g").rules
    assert [each for rule in rules for each in rule.right] == [(word, True) for word in words]


@pytest.mark.parametrize("label", ["#+CD", "#|<CD-NN>", "#^<NP>", "''+''"])
def test_labels_that_start_as_a_comment_or_a_word_does(label):
    top, inner = nltk.Nonterminal("S"), nltk.Nonterminal(label)
    grammar = nltk.CFG(top, [nltk.Production(top, [inner]), nltk.Production(inner, ["a"])])
    assert_same(str(grammar), grammar)


def test_a_printed_grammar_that_lost_rules():
    text = "Grammar with 3 productions (start state = S)\n    S -> A S|<A-B>\n    A -> 'a'"
    grammar = reading.from_text(text, "g")
    assert [each.name for each in grammar.rules[0].right] == ["A", "S|<A-B>"]
    assert grammar.notices == ("g: its heading counts 3 rules, but it has 2",)


@pytest.mark.parametrize("text", ["S->A -> 'a'", "S[+F] -> S[+F] 'a'", "S[N=sg] -> 'a'"])
def test_what_is_no_name(text):
    with pytest.raises(polyopt.InputError, match="g:1: "):
        reading.from_text(text, "g")
