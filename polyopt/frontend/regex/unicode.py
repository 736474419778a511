"""Unicode's properties and case folding, read out of the tables of the `regex` package.

Reading a table takes tens of milliseconds, so each is kept in the disk cache.
"""

from __future__ import annotations

import functools
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator

from polyopt.frontend.regex import ranges
from polyopt.frontend.regex.tree import Ranges
from polyopt.runtime.products import remembered

# The classes of POSIX, as the GNU C library derives them for its UTF-8 locales.
_NO_BREAK = r"[\x85\xa0\u2007\u202f]"
_SPACE = rf"[\p{{White_Space}}--{_NO_BREAK}]"
_ALNUM = r"[\p{Alphabetic}\p{Nd}]"
_CONTROL = r"[\p{Cc}\p{Zl}\p{Zp}]"
_POSIX = {
    "alnum": _ALNUM,
    "alpha": rf"[{_ALNUM}--[0-9]]",
    "blank": rf"[[\t\p{{Zs}}]--{_NO_BREAK}]",
    "cntrl": _CONTROL,
    "graph": rf"[^\p{{Cn}}{_CONTROL}{_SPACE}]",
    "lower": r"[\p{Lowercase}\u01c5\u01c8\u01cb\u01f2]",
    "print": rf"[^\p{{Cn}}{_CONTROL}]",
    "punct": rf"[^\p{{Cn}}{_CONTROL}{_SPACE}{_ALNUM}]",
    "space": _SPACE,
    "upper": r"[\p{Uppercase}\p{Lt}]",
    "word": rf"[{_ALNUM}_]",
}
_ASCII: dict[str, Ranges] = {
    "ascii": ranges.ASCII,
    "digit": ((0x30, 0x39),),
    "xdigit": ((0x30, 0x39), (0x41, 0x46), (0x61, 0x66)),
}
_PLANE = 1 << 16
_TURKISH = (0x130, 0x131)  # simple folding leaves İ and ı alone  # noqa: RUF003


def posix(name: str, utf8: bool = True) -> Ranges | None:
    """Without `utf8`, as in the C locale."""
    if name not in _POSIX:
        return _ASCII.get(name)
    members = _members(_POSIX[name])
    return members if utf8 else ranges.intersection(members, ranges.ASCII)


def word(utf8: bool = True) -> Ranges:
    return posix("word", utf8) or ()


def named(name: str) -> Ranges | None:
    """A category, script, block or binary property, or `property=value`. Spelling is loose."""
    loose = "".join(each for each in name.lower() if each not in " _-")
    if not (
        loose.isascii() and loose.strip("=:") and all(c.isalnum() or c in "=:&." for c in loose)
    ):
        return None
    try:
        return _members(rf"\p{{{'lc' if loose == 'l&' else loose}}}")
    except LookupError:
        return None


def folded(members: Ranges, utf8: bool = True) -> Ranges:
    """With every character that has the same simple case folding as a member."""
    if not utf8:  # only ASCII has cases
        cases = folded(ranges.intersection(members, ranges.ASCII))
        return ranges.union(members, ranges.intersection(cases, ranges.ASCII))
    beyond_ascii = members and members[-1][1] > 0x7F
    points, partners = _case_pairs() if beyond_ascii else _ascii_case_pairs()
    added = (
        (partner, partner)
        for first, last in members
        for partner in partners[bisect_left(points, first) : bisect_right(points, last)]
    )
    return ranges.union(members, added)


@functools.cache
def _ascii_case_pairs() -> tuple[array[int], array[int]]:
    """The start of `_case_pairs`, so that a plain pattern needs no table."""
    others = {"k": "\N{KELVIN SIGN}", "s": "\N{LATIN SMALL LETTER LONG S}"}
    pairs = [
        (ord(letter), ord(partner))
        for letter in filter(str.isalpha, map(chr, range(0x80)))
        for partner in letter.swapcase() + others.get(letter.lower(), "")
    ]
    return array("I", (point for point, _ in pairs)), array("I", (other for _, other in pairs))


@functools.cache
def _case_pairs() -> tuple[array[int], array[int]]:
    """Code points in order, each once for every other case of it, and those other cases."""

    def read() -> Iterator[int]:
        import regex
        from regex import _regex

        for first, last in _members(r"\p{Cased}"):
            for point in range(first, last + 1):
                for other in _regex.get_all_cases(regex.IGNORECASE | regex.UNICODE, point):
                    if other != point and point not in _TURKISH and other not in _TURKISH:
                        yield from (point, other)

    table = _table("simple case pairs", read)
    return table[0::2], table[1::2]


@functools.cache
def _members(expression: str) -> Ranges:
    def read() -> Iterator[int]:
        import regex

        try:
            runs = regex.compile(f"(?V1){expression}+")
        except (regex.error, ValueError, OverflowError):
            raise LookupError(expression) from None
        found = (
            (base + run.start(), base + run.end() - 1)
            for base, plane in _planes()
            for run in runs.finditer(plane)
        )
        for pair in ranges.normal(found):
            yield from pair

    table = _table(expression, read)
    return tuple(zip(table[0::2], table[1::2], strict=True))


def _planes() -> Iterator[tuple[int, str]]:
    """Every code point in order, as one string for each plane."""
    units = bytearray(4 * _PLANE)
    units[0::4] = bytes(range(256)) * 256
    units[1::4] = b"".join(bytes([high]) * 256 for high in range(256))
    for plane in range(17):
        units[2::4] = bytes([plane]) * _PLANE
        yield plane * _PLANE, units.decode("utf-32-le", "surrogatepass")


def _table(name: str, read: Callable[[], Iterator[int]]) -> array[int]:
    return remembered(("unicode", name), lambda: array("I", read()))
