"""Parses sentences: picks the chart that suits the grammar and the input, and reads it out."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack, overload

import numpy as np

from polyopt.api.kernel import OptionValues
from polyopt.api.variants import PolyoptWarning
from polyopt.apps.batch import memory
from polyopt.apps.batch.jobs import CHUNK_SECONDS, Kernels, attempt, checked, results_of
from polyopt.apps.parse import dense, dense_shape, sparse
from polyopt.apps.parse.semirings import BOOLEAN, LOG_SUM, MAX_PLUS, RESIDUES
from polyopt.apps.parse.sentences import Sentence, as_sentence
from polyopt.apps.parse.sources import GrammarSource, tables_for
from polyopt.apps.parse.tables import ENDLESS, Chart, Values, Weighting
from polyopt.apps.parse.trees import TreeWriter
from polyopt.base.errors import InputError, InternalError
from polyopt.base.locks import cached_property

if TYPE_CHECKING:
    from distributed import Client

_NO_PARSE = {"best": -math.inf, "inside": -math.inf, "count": 0, "recognize": False}
_MOST_NAMED = 5
_GLIMPSE = 16  # tokens of a sample, which costs a sparse chart their cube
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
        self._kernels, self._cpu = Kernels(options), options.get("cpu")
        self._mode, self._chars = mode, chars
        self._tables = tables = tables_for(grammar, mode)
        names, first_word = tables.names, tables.nonterminals
        start = tables.start if start is None else str(start)
        if start not in names[:first_word] or start in tables.undefined:
            raise InputError(f"the start symbol {start} has no rule")
        self._start = names.index(start)
        for notice in tables.notices:
            warnings.warn(notice, PolyoptWarning, stacklevel=3)
        if tables.undefined:
            message = f"no rule defines {_some(tables.undefined)}; a word needs quotes"
            warnings.warn(message, PolyoptWarning, stacklevel=3)

    def cost(self, sentence: Sentence) -> float:
        n = len(self._split(sentence))
        seconds = 1e-5 + 2e-9 * min(len(self._tables.parent), 100) * n**3
        if seconds < _ALONE_SECONDS and not (self._may_be_dense(n) and self._shape.is_small(n)):
            # A sparse chart uses one thread, so it should not be given them all.
            return min(seconds, CHUNK_SECONDS / 2)
        return seconds

    def run(self, sentences: Sequence[Sentence], threads: int | None) -> list[Parse | InputError]:
        results = attempt(self._parse_all, sentences, threads)
        if not isinstance(results, InputError):
            return results
        if len(sentences) == 1:
            return [results]
        return [self.run([sentence], threads)[0] for sentence in sentences]

    def parse(self, sentence: Sentence, threads: int | None = None) -> Parse:
        [result] = self._parse_all([sentence], threads)
        if isinstance(result, InputError):
            raise result
        return result

    def _parse_all(
        self, sentences: Sequence[Sentence], threads: int | None
    ) -> list[Parse | InputError]:
        """It raises if any of their charts does not fit in memory."""
        number = self._tables.words
        results: dict[int, Parse | InputError] = {}
        tokens: dict[int, list[int]] = {}
        for at, words in enumerate(map(self._split, sentences)):
            try:
                tokens[at] = [number[word] for word in words]
            except KeyError:
                unknown = [repr(word) for word in dict.fromkeys(words) if word not in number]
                results[at] = self._failure(f"the grammar has no word {_some(unknown)}")
        logarithms, crowded = {}, {at for at, each in tokens.items() if self._is_dense(each)}
        for at, chart in self._charts(self._weighting, tokens, crowded, threads).items():
            if self._mode == "count" and tokens[at] and self._start in chart.whole:
                logarithms[at] = chart.whole[self._start]
            else:
                results[at] = self._result(chart, tokens[at])
        for at, count in self._counts(logarithms, tokens, crowded, threads).items():
            results[at] = Parse(count)
        return [results[at] for at in range(len(sentences))]

    def _result(self, chart: Chart, tokens: Sequence[int]) -> Parse | InputError:
        value = chart.whole.get(self._start)
        if value is None:
            return self._failure(self._uncovered(chart.whole, is_empty=not tokens))
        match self._mode:
            case "best" if value == math.inf:
                return InputError(
                    "no tree is best: the weights round a cycle of unary or empty rules "
                    "multiply to more than 1"
                )
            case "best":
                return Parse(value, _writer(self._tables).tree(self._start, chart.steps, tokens))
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
            return [each for each in content if each in self._tables.words or not each.isspace()]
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

    @cached_property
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

    @cached_property
    def _shape(self) -> dense_shape.Shape:
        return dense_shape.Shape(self._tables)

    def _may_be_dense(self, tokens: int) -> bool:
        """In a dense chart, an endless weight would meet -inf and make NaN."""
        return (
            tokens >= dense_shape.FEWEST_TOKENS and np.isfinite(self._weighting.chains).all().item()
        )

    def _is_dense(self, tokens: Sequence[int]) -> bool:
        """A large grammar's chart must fit, and samples of the input must crowd their cells."""
        if not self._may_be_dense(n := len(tokens)):
            return False
        if self._shape.is_small(n):
            return True
        if self._shape.most_bytes(n) > memory.available_bytes() // 2:
            return False
        return self._shape.beats_sparse(n, self._sparse(self._weighting).density(tokens, _GLIMPSE))

    def _sparse(self, weighting: Weighting) -> sparse.SparseCharts:
        return sparse.SparseCharts(self._tables, weighting, self._start, self._cpu)

    def _charts(
        self,
        weighting: Weighting,
        sentences: Mapping[int, Sequence[int]],
        crowded: set[int],
        threads: int | None,
    ) -> dict[int, Chart]:
        charts, together = {}, {}
        for at, tokens in sentences.items():
            if not tokens:
                charts[at] = Chart(self._tables.empty_weight)
            elif at in crowded:
                chart = dense.DenseChart(
                    self._shape, weighting, np.array(tokens, np.int32), self._cpu
                )
                chart.fill(self._kernels, threads)
                charts[at] = chart.read(self._start)
            else:
                together[at] = tokens
        if together:
            filled = self._sparse(weighting).fill([*together.values()])
            charts.update(zip(together, filled, strict=True))
        return charts

    def _counts(
        self,
        logarithms: Mapping[int, float],
        tokens: Mapping[int, Sequence[int]],
        crowded: set[int],
        threads: int | None,
    ) -> dict[int, float]:
        """The exact counts, from their residues by the Chinese remainder theorem."""
        if not logarithms:
            return {}
        counts = {at: 0 for at, logarithm in logarithms.items() if logarithm < math.inf}
        n = max(len(tokens[at]) for at in logarithms)
        bits = dense_shape.modulus_bits(n) if crowded & counts.keys() else sparse.MODULUS_BITS
        product = 1
        for modulus in range(2**bits - 1, 1, -2):
            if math.gcd(modulus, product) > 1:
                continue
            reach = math.log(product) - 1
            if not (unsettled := {at: tokens[at] for at in counts if logarithms[at] >= reach}):
                break
            rules, chains = ((w % modulus).astype(np.int64) for w in self._exact_weights)
            weighting = Weighting(RESIDUES, rules, chains, modulus)
            inverse = pow(product, -1, modulus)
            for at, chart in self._charts(weighting, unsettled, crowded, threads).items():
                residue = int(chart.whole.get(self._start, 0))
                counts[at] += product * ((residue - counts[at]) * inverse % modulus)
            product *= modulus
        for at, count in counts.items():
            if not count or abs(math.log(count) - logarithms[at]) > 1e-6 + 1e-9 * logarithms[at]:
                raise InternalError("the exact count does not agree with its logarithm")
        return {at: counts.get(at, math.inf) for at in logarithms}

    @cached_property
    def _exact_weights(self) -> list[Values]:
        """As machine integers where they fit. An endless one is in no finite count's trees."""
        weights = self._tables.rule_weight, self._tables.chain_weight
        return [w.astype(np.int64) if w.max(initial=0) < 2**63 else w for w in weights]


_writer = functools.lru_cache(8)(TreeWriter)


def _logarithms(counts: Iterable[Any]) -> Values:
    return np.array([math.inf if count == ENDLESS else math.log(count) for count in counts])


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")
