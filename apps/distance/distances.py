"""Edit distance in linear memory, with unit costs or with a substitution table and gap costs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from polyopt.api.kernel import Kernel, OptionValues
from polyopt.apps.batch.jobs import Kernels, attempt, checked, results_of
from polyopt.apps.batch.memory import require_memory, scratch_bytes
from polyopt.apps.distance.costs import Costs, Gap, Substitution
from polyopt.apps.distance.nests import gotoh_nest
from polyopt.apps.io.alphabets import BASES
from polyopt.apps.io.sequences import Row
from polyopt.apps.specs import edit_distance_nest
from polyopt.base.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Letters: TypeAlias = Sequence[Hashable] | NDArray[Any]
Pair: TypeAlias = tuple[Letters, Letters]

_PLAIN_SHARE = 0.8  # ACGTUN are about 25% of a protein, and 85% even of a degenerate primer
_ALWAYS_FITS = 10**7  # cells, even under a layout that keeps the whole table
# A cell holds at most the longer length plus one, and a narrower one has more lanes to a vector.
_LEVENSHTEIN = [
    (int(np.iinfo(cell).max), Kernel(edit_distance_nest(cell), by_size=False))
    for cell in (np.uint16, np.int32, np.int64)
]
_GOTOH = {is_packed: Kernel(gotoh_nest(is_packed), by_size=False) for is_packed in (False, True)}


def distance(
    a: Letters,
    b: Letters,
    substitution: Substitution = 1,
    gap: Gap = 1,
    gap_open: float = 0,
    **options: Unpack[OptionValues],
) -> float:
    """The least cost of the edits that turn `a` into `b`: by default, the Levenshtein distance.

    They are strings, bytes, or sequences of any hashable letters, compared exactly.
    `substitution` is a number, a mapping from pairs of letters, or an array indexed by their
    codes. `gap` is the cost of each letter deleted or inserted, or a pair of those two costs, and
    each run of them costs `gap_open` besides. The result is an exact `int` if all costs are ints.
    """
    measurer = Measurer(Costs(substitution, gap, gap_open), options)
    return measurer.measure(_pair((a, b)), options.get("threads"))


@overload
def distance_many(
    pairs: Iterable[Pair],
    substitution: Substitution = 1,
    gap: Gap = 1,
    gap_open: float = 0,
    *,
    client: Client | None = None,
    return_errors: Literal[False] = False,
    **options: Unpack[OptionValues],
) -> Iterator[float]: ...
@overload
def distance_many(
    pairs: Iterable[Pair],
    substitution: Substitution = 1,
    gap: Gap = 1,
    gap_open: float = 0,
    *,
    client: Client | None = None,
    return_errors: bool,
    **options: Unpack[OptionValues],
) -> Iterator[float | InputError]: ...
def distance_many(
    pairs: Iterable[Pair],
    substitution: Substitution = 1,
    gap: Gap = 1,
    gap_open: float = 0,
    *,
    client: Client | None = None,
    return_errors: bool = False,
    **options: Unpack[OptionValues],
) -> Iterator[float | InputError]:
    """`distance` of each pair, lazily and in order, on all threads or on a Dask client's workers.

    A bad pair raises `InputError`, or with `return_errors` has the error as its result.
    """
    measurer = Measurer(Costs(substitution, gap, gap_open), options)
    valid = (attempt(_pair, pair) for pair in pairs)
    outcomes = results_of(measurer, valid, threads=options.get("threads"), client=client)
    return outcomes if return_errors else checked(outcomes, "pair")


class Measurer:
    """Measures valid pairs under one set of costs. It is a job for `run_batch`."""

    def __init__(self, costs: Costs, options: OptionValues) -> None:
        self._costs = costs
        self._kernels = Kernels(options)

    def cost(self, pair: Pair) -> float:
        m, n = len(pair[0]), len(pair[1])
        return (1e-10 if self._costs.is_unit else 1e-9) * (m + 50) * (n + 50)

    def run(self, pairs: Sequence[Pair], threads: int) -> list[float | InputError]:
        return [attempt(self.measure, pair, threads) for pair in pairs]

    def measure(self, pair: Pair, threads: int | None) -> float:
        m, n = len(pair[0]), len(pair[1])
        kernel: Kernel[..., Any]
        operands: tuple[object, ...]
        try:
            if self._costs.is_unit:
                kernel = next(each for most, each in _LEVENSHTEIN if max(m, n) < most)
                operands = tuple(_codes(*pair))
            else:
                is_packed, operands = self._costs.operands(*pair)
                kernel = _GOTOH[is_packed]
        except TypeError as error:
            raise InputError(f"letters must be hashable: {error}") from None
        kernel = self._kernels.get(kernel, threads)
        if m * n > _ALWAYS_FITS:
            work = f"comparing {m:,} with {n:,} letters"
            require_memory(scratch_bytes(kernel, operands), work, "use the default layout")
        result: float = kernel(*operands).item()
        return result


class Measure(NamedTuple):
    edits: float
    is_in_doubt: bool  # that the records are proteins. A worker's warning would reach nobody


class RecordMeasurer:
    """The job for records of files, in which case does not matter, and U is T among nucleotides."""

    def __init__(self, alphabet: str | None, options: OptionValues) -> None:
        self._alphabet = alphabet
        self._measurer = Measurer(Costs(), options)

    def cost(self, pair: tuple[Row, Row]) -> float:
        return self._measurer.cost((pair[0][1], pair[1][1]))

    def run(self, pairs: Sequence[tuple[Row, Row]], threads: int) -> list[Measure | InputError]:
        return [attempt(self._measure, a[1].upper(), b[1].upper(), threads) for a, b in pairs]

    def _measure(self, a: str, b: str, threads: int) -> Measure:
        matters = ("U" in a and "T" in b) or ("T" in a and "U" in b)
        u_is_t = matters and self._are_nucleotides(a + b)
        if u_is_t:
            a, b = a.replace("U", "T"), b.replace("U", "T")
        return Measure(self._measurer.measure((a, b), threads), u_is_t is None)

    def _are_nucleotides(self, letters: str) -> bool | None:
        """None if they could be, but probably are not."""
        if self._alphabet or not BASES.admits(letters.encode()):
            return self._alphabet == "nucleotide"
        # Every ambiguity code but B is an amino acid too.
        return sum(map(letters.count, "ACGTUN")) > _PLAIN_SHARE * len(letters) or None


def _pair(pair: object) -> Pair:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError("expected a pair of sequences, such as ('kitten', 'sitting')")
    a, b = map(_letters, pair)
    if {type(a), type(b)} == {str, bytes}:
        raise InputError("one sequence is a str and the other is bytes; decode or encode one")
    return a, b


def _letters(given: object) -> Letters:
    if isinstance(given, str):
        return str.__str__(given)
    if isinstance(given, bytes | bytearray):
        return bytes(given)
    if isinstance(given, np.ndarray) and given.ndim == 1:
        return list(given.tolist())
    if isinstance(given, Sequence):
        return given
    raise InputError(
        f"a sequence must be a str, bytes, a list or a 1-D array, not {type(given).__name__}"
    )


def _codes(a: Letters, b: Letters) -> Sequence[NDArray[Any]]:
    """Two arrays of one type, whose elements are equal where the letters are."""
    if isinstance(a, str) and isinstance(b, str):
        if not (a.isascii() and b.isascii()):
            wide = (each.encode("utf-32-le", "surrogatepass") for each in (a, b))
            return [np.frombuffer(each, "<u4") for each in wide]
        a, b = a.encode(), b.encode()
    if isinstance(a, bytes) and isinstance(b, bytes):
        return np.frombuffer(a, np.uint8), np.frombuffer(b, np.uint8)
    seen: dict[Hashable, int] = {}
    return [np.array([seen.setdefault(x, len(seen)) for x in each], np.uint32) for each in (a, b)]
