"""Folds RNA to the most base pairs: a compiled Nussinov nest, then a compiled traceback."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from polyopt.api.kernel import Kernel, OptionValues
from polyopt.apps.batch.jobs import Kernels, attempt, checked, results_of
from polyopt.apps.batch.memory import require_memory, scratch_bytes
from polyopt.apps.fold.nests import UNPAIRED, nussinov_nest, trace_back
from polyopt.apps.io.alphabets import BASES, without_spaces
from polyopt.apps.io.sequences import Row
from polyopt.base.errors import InputError, InternalError

if TYPE_CHECKING:
    from distributed import Client

# n bases make at most n / 2 pairs, and a narrower table has more lanes to a vector.
_LONGEST_FOR_INT16 = 65_000
_GROUP = 64  # short sequences, which the compiler gives a lane each
_LONGEST_ABREAST = 256  # beyond it, the tables of a full group leave the cache
_BASES_PER_LANE = 12  # a group with fewer than n / 12 sequences is faster one at a time
_ALWAYS_FITS = 2000  # bases; asking the system about memory would take longer than folding a tRNA

_A, _C, _G, _U = 1, 2, 4, 8
_NUSSINOV = Kernel(nussinov_nest(1), by_size=False)
_ABREAST = Kernel(nussinov_nest(_GROUP))
_TRACE_BACK = Kernel(trace_back, layout="source", by_size=False)


class Folding(NamedTuple):
    structure: str  # in dot-bracket notation
    pairs: int


def fold(
    sequence: str, min_loop: int = 3, wobble: bool = True, **options: Unpack[OptionValues]
) -> Folding:
    """A secondary structure with the most base pairs. This is not free-energy folding.

    A hairpin encloses at least `min_loop` bases, and `wobble` allows G-U pairs. Case does not
    matter, T stands for U, and an ambiguous code such as N pairs with nothing.
    """
    return Folder(min_loop, wobble, options).fold(_bases(sequence), options.get("threads"))


@overload
def fold_many(
    sequences: Iterable[str],
    min_loop: int = 3,
    wobble: bool = True,
    *,
    client: Client | None = None,
    return_errors: Literal[False] = False,
    **options: Unpack[OptionValues],
) -> Iterator[Folding]: ...
@overload
def fold_many(
    sequences: Iterable[str],
    min_loop: int = 3,
    wobble: bool = True,
    *,
    client: Client | None = None,
    return_errors: bool,
    **options: Unpack[OptionValues],
) -> Iterator[Folding | InputError]: ...
def fold_many(
    sequences: Iterable[str],
    min_loop: int = 3,
    wobble: bool = True,
    *,
    client: Client | None = None,
    return_errors: bool = False,
    **options: Unpack[OptionValues],
) -> Iterator[Folding | InputError]:
    """`fold` of each sequence, lazily and in order, on all threads or on a Dask client's workers.

    A bad sequence raises `InputError`, or with `return_errors` has the error as its result.
    """
    if isinstance(sequences, str):
        raise InputError("fold_many takes many sequences, such as a list; for one, use fold")
    folder = Folder(min_loop, wobble, options)
    valid = (attempt(_bases, sequence) for sequence in sequences)
    outcomes = results_of(folder, valid, threads=options.get("threads"), client=client)
    return outcomes if return_errors else checked(outcomes, "sequence")


def _bases(sequence: object) -> str:
    if not isinstance(sequence, str):
        raise InputError(f"the sequence must be a str, not {type(sequence).__name__}")
    letters = without_spaces(sequence)
    if complaint := BASES.complaint(letters):
        raise InputError(complaint)
    return letters


def _code(bits: Mapping[str, int]) -> NDArray[np.uint8]:
    letters = (chr(byte).upper().replace("T", "U") for byte in range(128))
    return np.array([bits.get(letter, 0) for letter in letters], np.uint8)


_BASES = _code({"A": _A, "C": _C, "G": _G, "U": _U})
_WATSON_CRICK = _code({"A": _U, "C": _G, "G": _C, "U": _A})
_WITH_WOBBLE = _code({"A": _U, "C": _G, "G": _C | _U, "U": _A | _G})


class Folder:
    """Folds valid sequences under one set of rules. It is a job for `run_batch`."""

    def __init__(self, min_loop: int, wobble: bool, options: OptionValues) -> None:
        if not isinstance(min_loop, int | np.integer) or min_loop < 0:
            raise InputError(f"the minimum loop must be an integer, 0 or more, not {min_loop!r}")
        self._min_loop = int(min_loop)
        self._mates = _WITH_WOBBLE if wobble else _WATSON_CRICK
        self._kernels = Kernels(options)

    def cost(self, record: Row | str) -> float:
        n = len(record if isinstance(record, str) else record[1])
        return 3e-12 * n**3 + (0 if n <= _LONGEST_ABREAST else 2e-9 * n**2)

    def run(self, records: Sequence[Row | str], threads: int) -> list[Folding | InputError]:
        sequences = [each if isinstance(each, str) else each[1] for each in records]
        lengths = list(map(len, sequences))
        short = [at for at, n in enumerate(lengths) if self._min_loop + 1 < n <= _LONGEST_ABREAST]
        short.sort(key=lengths.__getitem__)
        folded: dict[int, Folding] = {}
        for start in range(0, len(short), _GROUP):
            group = short[start : start + _GROUP]
            if len(group) * _BASES_PER_LANE >= lengths[group[-1]] + _BASES_PER_LANE:
                foldings = self._fold_abreast([sequences[at] for at in group])
                folded.update(zip(group, foldings, strict=True))
        return [
            folded.get(at) or attempt(self.fold, sequence, threads)
            for at, sequence in enumerate(sequences)
        ]

    def fold(self, sequence: str, threads: int | None) -> Folding:
        n = len(sequence)
        if n <= self._min_loop + 1:
            return Folding("." * n, 0)
        dtype = np.dtype(np.int16 if n <= _LONGEST_FOR_INT16 else np.int32)

        def require(scratch: int) -> None:
            needed = n * n * dtype.itemsize + scratch
            require_memory(needed, f"folding {n:,} bases", "fold a shorter stretch")

        if n > _ALWAYS_FITS:
            require(0)  # to learn the scratch takes a compilation, which a genome need not wait for
        kernel = self._kernels.get(_NUSSINOV, threads)
        base, mate = self._encode([sequence], n)
        operands = (base, mate, n, self._min_loop)
        table = np.zeros((1, n, n), dtype)
        if n > _ALWAYS_FITS:
            require(scratch_bytes(kernel, (table, *operands)))
        kernel(table, *operands)
        return self._trace_back([sequence], table, base, mate)[0]

    def _fold_abreast(self, sequences: list[str]) -> list[Folding]:
        n = max(map(len, sequences))
        base, mate = self._encode(sequences + [""] * (_GROUP - len(sequences)), n)
        table = np.zeros((_GROUP, n, n), np.uint8)
        self._kernels.get(_ABREAST, 1)(table, base, mate, n, self._min_loop)
        return self._trace_back(sequences, table, base, mate)

    def _encode(self, sequences: list[str], n: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """A row for each sequence, filled out with blanks, which pair with nothing."""
        padded = "".join([sequence.ljust(n) for sequence in sequences]).encode()
        letters = np.frombuffer(padded, np.uint8).reshape(-1, n)
        return _BASES.take(letters), self._mates.take(letters)

    def _trace_back(
        self,
        sequences: list[str],
        table: NDArray[np.integer],
        base: NDArray[np.uint8],
        mate: NDArray[np.uint8],
    ) -> list[Folding]:
        n = table.shape[1]
        marks = np.full((len(sequences), n), UNPAIRED, np.uint8)
        _TRACE_BACK(marks, table, base, mate, self._min_loop)
        text = marks.tobytes().decode()
        structures = [text[at * n : at * n + len(each)] for at, each in enumerate(sequences)]
        scores = table[: len(sequences), 0, -1].tolist()
        if [structure.count("(") for structure in structures] != scores:
            raise InternalError("a structure does not have the score in its table")
        return list(map(Folding, structures, scores))
