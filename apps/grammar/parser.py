"""Parses sentences: picks the chart that suits the grammar and the input, and reads it out."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack, overload

import numpy as np

from polyopt.api.kernel import OptionValues
from polyopt.api.variants import PolyoptWarning
from polyopt.apps.batch import CHUNK_SECONDS, attempt, checked, results_of
from polyopt.apps.grammar import dense, sparse
from polyopt.apps.grammar.sentences import Sentence, as_sentence
from polyopt.apps.grammar.sources import GrammarSource, tables_for
from polyopt.apps.grammar.tables import (
    BOOLEAN,
    ENDLESS,
    LOG_SUM,
    MAX_PLUS,
    RESIDUES,
    Chart,
    Indices,
    Values,
    Weighting,
)
from polyopt.apps.grammar.trees import best_tree
from polyopt.base.errors import InputError, InternalError
from polyopt.base.options import Options

if TYPE_CHECKING:
    from distributed import Client

_NO_PARSE = {"best": -math.inf, "inside": -math.inf, "count": 0, "recognize": False}
_MOST_NAMED = 5
_ALONE_SECONDS = 5.0  # a longer parse runs where Ctrl-C can stop it, with the memory to itself


class Parse(NamedTuple):
    value: float  # a natural logarithm; for `count` an int or inf, and for `recognize` a bool
    tree: str | None = None  # in brackets, for `best`
    reason: str | None = None  # why there is no parse

    def __bool__(self) -> bool:
        return self.reason is None


def parse(
    grammar: GrammarSource,
    sentence: str | Iterable[str],
    mode: str = "best",
    *,
    start: str | None = None,
    chars: bool = False,
    **options: Unpack[OptionValues],
) -> Parse:
    """The best tree, the inside probability, the number of trees, or whether there is one.

    The grammar is text in NLTK's notation, a path, or an NLTK grammar. The sentence is a list of
    tokens, or a string that is split at white space, or with `chars` into characters.
    """
    parser = ChartParser(grammar, mode, start, chars, options)
    return parser.parse(as_sentence(sentence), options.get("threads"))


@overload
def parse_many(
    grammar: GrammarSource,
    sentences: Iterable[str | Iterable[str]],
    mode: str = "best",
    *,
    start: str | None = None,
    chars: bool = False,
    client: Client | None = None,
    return_errors: Literal[False] = False,
    **options: Unpack[OptionValues],
) -> Iterator[Parse]: ...
@overload
def parse_many(
    grammar: GrammarSource,
    sentences: Iterable[str | Iterable[str]],
    mode: str = "best",
    *,
    start: str | None = None,
    chars: bool = False,
    client: Client | None = None,
    return_errors: bool,
    **options: Unpack[OptionValues],
) -> Iterator[Parse | InputError]: ...
def parse_many(
    grammar: GrammarSource,
    sentences: Iterable[str | Iterable[str]],
    mode: str = "best",
    *,
    start: str | None = None,
    chars: bool = False,
    client: Client | None = None,
    return_errors: bool = False,
    **options: Unpack[OptionValues],
) -> Iterator[Parse | InputError]:
    """`parse` of each sentence, lazily and in order, on all threads or a Dask client's workers.

    A bad sentence raises `InputError`, or with `return_errors` has the error as its result.
    """
    if isinstance(sentences, str):
        raise InputError("parse_many takes many sentences, such as a list; for one, use parse")
    parser = ChartParser(grammar, mode, start, chars, options)
    valid = (attempt(as_sentence, sentence) for sentence in sentences)
    outcomes = results_of(parser, valid, threads=options.get("threads"), client=client)
    return outcomes if return_errors else checked(outcomes, "sentence")


class ChartParser:
    """Parses with one grammar in one mode. It is a job for `run_batch`."""

    def __init__(
        self,
        grammar: GrammarSource,
        mode: str,
        start: str | None,
        chars: bool,
        options: OptionValues,
    ) -> None:
        if mode not in _NO_PARSE:
            raise InputError(f"the mode must be best, inside, count or recognize, not {mode!r}")
        Options().updated(options)  # a short sentence would never get to report a bad option
        self._mode, self._chars, self._options = mode, chars, options
        self._tables = tables = tables_for(grammar, mode)
        names, first_word = tables.names, tables.nonterminals
        self._words = {word: k for k, word in enumerate(names[first_word:], first_word)}
        start = tables.start if start is None else str(start)
        if start not in names[:first_word] or start in tables.undefined:
            raise InputError(f"the start symbol {start} has no rule")
        self._start = names.index(start)
        if tables.undefined:
            message = f"no rule defines {_some(tables.undefined)}; a word needs quotes"
            warnings.warn(message, PolyoptWarning, stacklevel=3)

    def cost(self, sentence: Sentence) -> float:
        n = len(self._split(sentence))
        seconds = 1e-4 + 2e-9 * min(len(self._tables.parent), 100) * n**3
        if seconds < _ALONE_SECONDS and not self._dense_shape(n):
            # A sparse chart uses one thread, so it should not be given them all.
            return min(seconds, CHUNK_SECONDS / 2)
        return seconds

    def run(self, sentences: Sequence[Sentence], threads: int) -> list[Parse | InputError]:
        return [attempt(self.parse, sentence, threads) for sentence in sentences]

    def parse(self, sentence: Sentence, threads: int | None = None) -> Parse:
        words = self._split(sentence)
        if unknown := [repr(word) for word in dict.fromkeys(words) if word not in self._words]:
            return self._failure(f"the grammar has no word {_some(unknown)}")
        tokens = np.array([self._words[word] for word in words], np.int32)
        chart = self._chart(self._weighting, tokens, threads) if words else None
        whole = chart.whole() if chart else self._tables.empty_weight
        if self._start not in whole:
            return self._failure(self._uncovered(whole, is_empty=not words))
        value = whole[self._start]
        match self._mode:
            case "best":
                if value == math.inf:
                    raise InputError(
                        "no tree is best: the weights round a cycle of unary or empty rules "
                        "multiply to more than 1"
                    )
                return Parse(value, best_tree(self._tables, chart, tokens, self._start))
            case "count" if chart:
                del chart  # to make room for the next
                return Parse(self._count(value, tokens, threads))
            case "count":
                return Parse(math.inf if value == ENDLESS else value)
            case "recognize":
                return Parse(True)
        return Parse(value)

    def _split(self, sentence: Sentence) -> Sequence[str]:
        content = sentence.content
        if not isinstance(content, str):
            return content
        if self._chars:
            return [each for each in content if each in self._words or not each.isspace()]
        return content.split()

    def _failure(self, reason: str) -> Parse:
        return Parse(_NO_PARSE[self._mode], None, reason)

    def _uncovered(self, whole: Iterable[int], is_empty: bool) -> str:
        tables = self._tables
        start = f"the start symbol {tables.names[self._start]}"
        if is_empty:
            return f"the sentence is empty, and {start} does not derive that"
        if others := [tables.names[s] for s in sorted(whole) if s < tables.nonterminals]:
            return f"the sentence is covered by {_some(others)}, but not by {start}"
        undefined = f"; no rule defines {_some(tables.undefined)}" if tables.undefined else ""
        return f"no symbol covers the whole sentence{undefined}"

    @functools.cached_property
    def _weighting(self) -> Weighting:
        """Counting starts with the count's logarithm, which tells how many moduli it needs."""
        weights = self._tables.rule_weight, self._tables.chain_weight
        match self._mode:
            case "recognize":
                rules, chains = (np.ones(len(each), np.bool_) for each in weights)
                return Weighting(BOOLEAN, rules, chains)
            case "count":
                return Weighting(LOG_SUM, _logarithms(weights[0]), _logarithms(weights[1]))
        return Weighting(MAX_PLUS if self._mode == "best" else LOG_SUM, *weights)

    @functools.cached_property
    def _shape(self) -> dense.Shape | None:
        """None if no input would get a dense chart, where inf would meet -inf and make NaN."""
        is_small = len(self._tables.parent) <= dense.MOST_RULES
        is_finite = np.isfinite(self._weighting.chains).all()
        return dense.Shape(self._tables) if is_small and is_finite else None

    def _dense_shape(self, tokens: int) -> dense.Shape | None:
        return self._shape if self._shape and self._shape.suits(tokens) else None

    def _chart(self, weighting: Weighting, tokens: Indices, threads: int | None) -> Chart:
        if shape := self._dense_shape(len(tokens)):
            return dense.DenseChart(shape, weighting, tokens, {**self._options, "threads": threads})
        return sparse.SparseChart(self._tables, weighting, tokens, self._options.get("cpu"))

    def _count(self, logarithm: float, tokens: Indices, threads: int | None) -> float:
        """The exact count, from its residues by the Chinese remainder theorem."""
        if logarithm == math.inf:
            return math.inf
        n = len(tokens)
        bits = dense.modulus_bits(n) if self._dense_shape(n) else sparse.MODULUS_BITS
        count, product = 0, 1
        for modulus in range(2**bits - 1, 1, -2):
            if math.log(product) > logarithm + 1:
                break
            if math.gcd(modulus, product) == 1:
                rules, chains = ((w % modulus).astype(np.int64) for w in self._exact_weights)
                weighting = Weighting(RESIDUES, rules, chains, modulus)
                residue = int(self._chart(weighting, tokens, threads).whole().get(self._start, 0))
                count += product * ((residue - count) * pow(product, -1, modulus) % modulus)
                product *= modulus
        if not count or not math.isclose(math.log(count), logarithm, rel_tol=1e-9, abs_tol=1e-6):
            raise InternalError("the exact count does not agree with its logarithm")
        return count

    @functools.cached_property
    def _exact_weights(self) -> list[Values]:
        """As machine integers where they fit. An endless one is in no finite count's trees."""
        weights = self._tables.rule_weight, self._tables.chain_weight
        return [w.astype(np.int64) if w.max(initial=0) < 2**63 else w for w in weights]


def _logarithms(counts: Iterable[Any]) -> Values:
    return np.array([math.inf if count == ENDLESS else math.log(count) for count in counts])


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
