"""Folds RNA to the most base pairs: the compiled Nussinov nest, then a traceback."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from polyopt.api.kernel import Kernel, OptionValues, dispatcher_of
from polyopt.apps.memory import available_bytes
from polyopt.apps.sequences import require_nucleotides
from polyopt.apps.specs import nussinov
from polyopt.base.errors import InputError, InternalError
from polyopt.nest.ir import extent_name

# n bases make at most n / 2 pairs, and a narrower table has more lanes to a vector.
_LONGEST_FOR_INT16 = 65_000
_ALWAYS_FITS = 2000  # bases; asking the system about memory would take longer than folding a tRNA

_A, _C, _G, _U = 1, 2, 4, 8
_NUSSINOV = Kernel(nussinov)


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
    if not isinstance(sequence, str):
        raise InputError(f"the sequence must be a str, not {type(sequence).__name__}")
    return Folder(min_loop, wobble, options).fold(require_nucleotides("".join(sequence.split())))


def _code(bits: Mapping[str, int]) -> bytes:
    """A table for `bytes.translate`."""
    return bytes(bits.get(chr(byte).upper().replace("T", "U"), 0) for byte in range(256))


_BASES = _code({"A": _A, "C": _C, "G": _G, "U": _U})
_WATSON_CRICK = _code({"A": _U, "C": _G, "G": _C, "U": _A})
_WITH_WOBBLE = _code({"A": _U, "C": _G, "G": _C | _U, "U": _A | _G})


class Folder:
    """Folds valid sequences under one set of rules."""

    def __init__(self, min_loop: int, wobble: bool, options: OptionValues) -> None:
        if not isinstance(min_loop, int | np.integer) or min_loop < 0:
            raise InputError(f"the minimum loop must be an integer, 0 or more, not {min_loop!r}")
        self._min_loop = int(min_loop)
        self._mates = _WITH_WOBBLE if wobble else _WATSON_CRICK
        self._kernel = _NUSSINOV.options(**options) if options else _NUSSINOV

    def fold(self, sequence: str) -> Folding:
        letters, n = sequence.encode(), len(sequence)
        if n <= self._min_loop + 1:
            return Folding("." * n, 0)
        base = np.frombuffer(letters.translate(_BASES), np.uint8)
        mate = np.frombuffer(letters.translate(self._mates), np.uint8)
        dtype = np.dtype(np.int16 if n <= _LONGEST_FOR_INT16 else np.int32)
        if n > _ALWAYS_FITS:
            self._require_memory(np.zeros((1, 1), dtype), base, mate)
        table = np.zeros((n, n), dtype)
        self._kernel(table, base, mate, n, self._min_loop)
        return Folding(_trace_back(table, base, mate, self._min_loop), int(table[0, -1]))

    def _require_memory(
        self, sample: NDArray[np.integer], base: NDArray[np.uint8], mate: NDArray[np.uint8]
    ) -> None:
        """Refuse now: `np.zeros` would succeed, and the process be killed minutes later."""
        n, available = len(base), available_bytes()
        needed = n * n * sample.itemsize
        if needed <= available:
            dispatcher = dispatcher_of(self._kernel)
            arguments = dispatcher.describe((sample, base, mate, n, self._min_loop))
            compiled = dispatcher.variant(arguments).compiled
            sizes = {"n": n, "loop": self._min_loop}
            for array in compiled.nest.arguments:
                sizes |= {extent_name(array.name, axis): n for axis in range(len(array.shape))}
            needed += compiled.scratch_bytes(sizes)
        if needed > available:
            raise InputError(
                f"folding {n:,} bases needs at least {needed / 1e9:,.1f} GB of memory, and "
                f"{available / 1e9:,.1f} GB is available; fold a shorter stretch"
            )


def _trace_back(
    table: NDArray[np.integer], base: NDArray[np.uint8], mate: NDArray[np.uint8], min_loop: int
) -> str:
    """Each step takes constant time, except one vector operation where a structure forks."""
    structure = ["."] * len(base)
    best = table.item
    spans = [(0, len(base) - 1)]
    while spans:
        i, j = spans.pop()
        while i < j and (pairs := best(i, j)):
            if best(i + 1, j) == pairs:
                i += 1
            elif best(i, j - 1) == pairs:
                j -= 1
            elif j - i > min_loop and mate[i] & base[j] and best(i + 1, j - 1) + 1 == pairs:
                structure[i], structure[j] = "()"
                i, j = i + 1, j - 1
            else:
                forks = np.flatnonzero(table[i, i:j] + table[i + 1 : j + 1, j] == pairs)
                if not forks.size:
                    raise InternalError(f"no structure has the score of bases {i} to {j}")
                k = i + int(forks[0])
                spans.append((k + 1, j))
                j = k
    return "".join(structure)
