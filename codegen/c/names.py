"""Identifiers that stay close to the user's names, and that C and its headers leave free."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.operators import LIBRARY_CALLS
from polyopt.codegen import low

# What follows `%` in a register's name only tells it from others. No name of a user's starts so.
ADDRESS = "%address"  # part of an index that is in bounds, so that its arithmetic cannot overflow
WORK = "cycles%%work"  # an estimate, which only OpenMP reads

_EXACT = "ceil copysign fabs floor fmod pow rint sqrt trunc"
MATH_FUNCTIONS = frozenset(
    name + suffix
    for name in (*_EXACT.split(), *(op.value for op in LIBRARY_CALLS))
    for suffix in ("", "f")
)
_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof typeof_unqual
    union unsigned void volatile while
    and catch class compl concept delete explicit export friend mutable namespace new not operator
    or private protected public requires template this throw try typename using virtual xor
"""
_MACROS = """
    L_ctermid L_cuserid L_tmpnam P_tmpdir complex errno i386 linux main math_errhandling noreturn
    stderr stdin stdout unix
"""
_OWN = "allocate evenly_spaced fputs footprint footprint_of interleaved next_index overlap release"
_RESERVED = MATH_FUNCTIONS.union(_KEYWORDS.split(), _MACROS.split(), _OWN.split())
# The headers' macros and types, and the emitter's own types and functions.
_RESERVED_FORMS = re.compile(
    r"[A-Z][A-Z0-9]{2,}|[A-Z][A-Z0-9]*_[A-Z0-9](\w*[^_])?|\w+_t|polyopt_\w*[^_]"
    r"|(\w+_)?[fiu](8|16|32|64)x\d+|\w+_[fiu](8|16|32|64)"
)


def stem(name: str) -> str:
    return name.partition("%")[0]


def is_temporary(var: low.Var) -> bool:
    return not stem(var.name)


def word(name: str) -> str:
    """The name in ASCII letters, digits and single underscores. A Greek letter is spelled out."""
    name = re.sub(r"\.(shape|stride)s?\[(\d+)\]", r"_\1\2", name)
    spelled = "".join(map(_ascii, unicodedata.normalize("NFKD", name)))
    return re.sub(r"[\W_]+", "_", spelled).strip("_")


def _ascii(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    match unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split():
        case ["GREEK", size, "LETTER", letter]:
            return letter.lower() if size == "SMALL" else letter.capitalize()
    return f"u{ord(character):04x}"


def _wanted(item: low.Var | low.Buffer) -> str:
    name = word(stem(item.name))
    if isinstance(item, low.Var) and is_temporary(item):
        return "at" if item.name.startswith(ADDRESS) else "t"
    return name if name[:1].isalpha() else f"v{name}"


class Names:
    """The identifiers of one function. An inner one never hides an outer one."""

    def __init__(self) -> None:
        self._identifiers: dict[low.Var | low.Buffer, str] = {}
        self._taken: set[str] = set()

    def __contains__(self, item: low.Var | low.Buffer) -> bool:
        return item in self._identifiers

    def __getitem__(self, item: low.Var | low.Buffer) -> str:
        return self._identifiers[item]

    def declare(self, item: low.Var | low.Buffer) -> str:
        name = self._identifiers[item] = self.fresh(_wanted(item))
        return name

    def fresh(self, wanted: str) -> str:
        joint = "_" if wanted[-1].isdigit() else ""
        numbered = (f"{wanted}{joint}{number}" for number in itertools.count(2))
        candidates = map(_unreserved, itertools.chain([wanted], numbered))
        name = next(each for each in candidates if each not in self._taken)
        self._taken.add(name)
        return name

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = dict(self._identifiers), set(self._taken)
        yield
        self._identifiers, self._taken = outer


def _unreserved(name: str) -> str:
    return f"{name}_" if name in _RESERVED or _RESERVED_FORMS.fullmatch(name) else name
