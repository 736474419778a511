"""Reads what stands for one character: literals, escapes and bracket expressions."""

from __future__ import annotations

import functools
from string import hexdigits, octdigits

from polyopt.frontend.regex import ranges, unicode
from polyopt.frontend.regex.syntax.cursor import Cursor
from polyopt.frontend.regex.syntax.foreign import refuse_foreign
from polyopt.frontend.regex.tree import Byte, Chars, Ranges

_CONTROLS = {"t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "e": 27, "a": 7}
_STRAY = range(0xDC80, 0xDD00)
_AS_BYTES = "To search bytes, set LC_ALL=C, or in Python pass utf8=False."
_AS_UTF8 = "To search characters, set LC_ALL=C.UTF-8, or in Python leave out utf8=False."


@functools.lru_cache(maxsize=1 << 16)
def literal(character: str, ignore_case: bool, utf8: bool) -> Chars | Byte:
    point = ord(character)
    if point in _STRAY:
        return Byte(point & 0xFF)
    members = ((point, point),)
    return Chars(unicode.folded(members, utf8) if ignore_case else members)


def escape(cursor: Cursor) -> int | Ranges | None:
    """The character or class that the backslash here begins. With none, the cursor stays."""
    start, letter = cursor.at, cursor.peek(1)
    cursor.at += 2
    if letter in ("w", "W", "s", "S"):
        return _shorthand(letter, cursor.utf8, cursor.pcre)
    found = None if cursor.basic else _perl_escape(cursor, letter, start)
    if found is None:
        cursor.at = start
    else:
        cursor.only_perl()
    return found


def bracket(cursor: Cursor) -> Chars:
    start = cursor.at
    cursor.at += 1
    negated = cursor.take("^")
    first = cursor.at
    listed: list[tuple[int, int]] = []
    classes: list[Ranges] = []
    while cursor.at == first or not cursor.take("]"):
        at = cursor.at
        if not cursor.peek().isalnum():
            refuse_foreign(cursor, in_brackets=True)
        low = _member(cursor, start)
        if _sees_range(cursor) and not (cursor.perl and isinstance(low, tuple)):
            cursor.at += 1
            high = _member(cursor, start)
            if cursor.perl and isinstance(low, int) and isinstance(high, tuple):
                classes += [high, ranges.of("-")]
                high = low
            if isinstance(low, tuple) or isinstance(high, tuple):
                raise cursor.error("a class cannot be the end of a range", at)
            if low > high:
                raise cursor.error("this range ends before it starts", at)
            if _sees_range(cursor) and not cursor.perl:
                raise cursor.error("two ranges cannot share an end", at, cursor.at + 2)
            listed.append((low, high))
        elif isinstance(low, int):
            listed.append((low, low))
        elif low not in classes:
            classes.append(low)
    inside = cursor.text[first : cursor.at - 1]
    if inside[0] == inside[-1] == ":" and inside.strip(":").isalpha():
        raise cursor.error(f"a named class goes inside brackets, as in [[{inside}]]", start)
    return _chars(ranges.normal(listed), tuple(classes), "i" in cursor.flags, negated, cursor.utf8)


@functools.lru_cache(maxsize=1024)
def _chars(
    listed: Ranges, classes: tuple[Ranges, ...], ignore_case: bool, negated: bool, utf8: bool
) -> Chars:
    """Folding comes before negation, or `[^a]` would take in `a` by way of `A`."""
    members = ranges.union(unicode.folded(listed, utf8) if ignore_case else listed, *classes)
    return Chars(ranges.complement(members) if negated else members)


def _sees_range(cursor: Cursor) -> bool:
    return cursor.peek() == "-" and cursor.peek(1) not in ("]", "")


def _member(cursor: Cursor, opening: int) -> int | Ranges:
    start = cursor.at
    if not cursor.peek():
        raise cursor.error("this [ is never closed", opening, opening + 1)
    if cursor.take("[:"):
        return _posix(cursor, cursor.until(":]", start), start)
    if cursor.take("[.") or cursor.take("[="):
        character = cursor.until(cursor.text[start + 1] + "]", start)
        if len(character) != 1:
            raise cursor.error("a collating element must be one character", start)
    elif not cursor.basic and cursor.sees("\\") and (found := _backslash(cursor)) is not None:
        return found
    else:
        character = cursor.next()
        if character == "[" and not cursor.basic and cursor.peek() != "]":
            cursor.nested = start
    if ord(character) in _STRAY:
        raise cursor.error("a byte that is not UTF-8 cannot be in brackets", start, hint=_AS_BYTES)
    return ord(character)


def _backslash(cursor: Cursor) -> int | Ranges | None:
    """Perl's reading of a backslash in brackets, or none if it is a member, as in POSIX."""
    start, following = cursor.at, cursor.peek(1)
    if not following or ord(following) in _STRAY:
        return None
    is_escape = following.isascii() and following.isalnum()
    if following == "]":
        if not _closes_later(cursor):
            return None
    elif following == "\\" and not cursor.perl:
        # It is one backslash to both readings, and the second must not begin an escape.
        cursor.at += 1
        return None
    elif (found := escape(cursor)) is not None:
        cursor.only_perl()
        return found
    elif not (cursor.perl or is_escape or (following == "-" and cursor.peek(2) != "]")):
        return None
    cursor.only_perl()
    if following in octdigits:
        cursor.at += 1
        return int(cursor.run(octdigits, 3), 8)
    cursor.at += 2
    if following == "b":
        return 8
    if is_escape:
        hint = r"For a backslash, write \\."
        raise cursor.error("this escape is not known in brackets", start, hint=hint)
    return ord(following)


def _closes_later(cursor: Cursor) -> bool:
    """Whether another `]` follows the `\\]` here, before the next bracket expression opens."""
    text, at = cursor.text, max(cursor.at + 2, cursor.closer)
    while at < len(text):
        # A `[` that ends the list opens nothing.
        if text.startswith(("]", "[]"), at):
            cursor.closer = at
            return True
        if text[at] == "[" and not text.startswith("[:", at):
            return False
        at += 2 if text[at] == "\\" else 1
    return False


def _posix(cursor: Cursor, name: str, start: int) -> Ranges:
    if negated := name.startswith("^") and not cursor.basic:
        name = name[1:]
    if "i" in cursor.flags and name in ("upper", "lower"):
        name = "alpha"  # as GNU grep has it
    members = unicode.posix(name, cursor.utf8)
    if members is None:
        raise cursor.error("no class has this name", start)
    return ranges.complement(members) if negated else members


@functools.cache
def _shorthand(letter: str, utf8: bool, pcre: bool) -> Ranges:
    if letter.isupper():
        return ranges.complement(_shorthand(letter.lower(), utf8, pcre))
    if letter == "d":
        return (unicode.named("Nd") if utf8 and not pcre else unicode.posix("digit")) or ()
    if letter == "s" and utf8 and pcre:
        return unicode.named("White_Space") or ()
    if letter == "h":
        return ranges.union(ranges.of("\t"), unicode.named("Zs") or ())
    return unicode.posix("word" if letter == "w" else "space", utf8) or ()


def _perl_escape(cursor: Cursor, letter: str, start: int) -> int | Ranges | None:
    if letter == "v" and cursor.pcre:
        return ranges.of("\n\v\f\r\x85\u2028\u2029")
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    match letter:
        case "d" | "D" | "h" | "H":
            return _shorthand(letter, cursor.utf8, cursor.pcre)
        case "p" | "P":
            return _property(cursor, letter == "P", start)
        case "0":
            return int("0" + cursor.run(octdigits, 2), 8)
        case "c" if cursor.peek().isascii() and cursor.peek().isalpha():
            return ord(cursor.next().upper()) ^ 0x40
        case "x" | "u" | "U" if cursor.take("{"):
            number = cursor.until("}", start).strip()
        case "x" | "u" | "U" if cursor.sees(*hexdigits):
            width = {"x": 2, "u": 4, "U": 8}[letter]
            number = cursor.run(hexdigits, width)
            if len(number) < width and letter != "x":
                raise cursor.error(f"\\{letter} takes {width} hexadecimal digits", start)
        case _:
            return None
    if not number or number.strip(hexdigits):
        raise cursor.error("this is not a hexadecimal number", start)
    point = int(number, 16)
    if not ranges.contains(ranges.EVERYTHING, point):
        raise cursor.error("no character has this number", start)
    if not cursor.utf8 and point > (0xFF if letter == "x" else 0x7F):
        raise cursor.error("this is not a byte, and the search is of bytes", start, hint=_AS_UTF8)
    return point


def _property(cursor: Cursor, negated: bool, start: int) -> Ranges | None:
    if cursor.take("{"):
        name = cursor.until("}", start)
    elif cursor.sees(*"CLMNPSZ"):
        name = cursor.next()
    else:
        return None
    if not cursor.utf8 and not cursor.pcre:  # PCRE takes the bytes for Latin-1
        raise cursor.error("bytes have no Unicode properties", start, hint=_AS_UTF8)
    negated ^= name.startswith("^")
    members = _property_members(name.removeprefix("^"), "i" in cursor.flags, negated, cursor.utf8)
    if members is None:
        hint = r"Examples are \p{Lu}, \p{Greek}, \p{Alphabetic} and \p{Script_Extensions=Han}."
        raise cursor.error("no Unicode property has this name", start, hint=hint)
    return members


@functools.lru_cache(maxsize=1024)
def _property_members(name: str, ignore_case: bool, negated: bool, utf8: bool) -> Ranges | None:
    members = unicode.named(name)
    return None if members is None else _chars(members, (), ignore_case, negated, utf8).ranges
