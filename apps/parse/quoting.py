r"""The words of a grammar. NLTK reads them with no escapes, but prints them with Python's.

So '\\' is one character or two, and a file's other words tell which: '\' and '1\/2' are never
printed, and '\times' is TeX.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

_ESCAPE = r"""\\ (?: [\\'"tnr] | x[0-9a-f]{2} | (?: u | U000[0-9a-f] | U0010 ) [0-9a-f]{4} )"""
_LITERAL = re.compile(rf""" (['"]) (?: {_ESCAPE} | (?!\1) [^\\] )* \1 """, re.VERBOSE)
_TEX = re.compile(r"(?<!\\)(?:\\\\)*\\[tnr][a-z]")
_WITH_QUOTES = re.compile(r"""(['"]) (?: \\. | (?!\1) [^\\] )* \1 (?! [^\s|\[\#] )""", re.VERBOSE)
_LAST_BACKSLASH = re.compile(r"""\\['"][\s|\[#]""")


def whole_word(line: str, start: int, is_printed: bool) -> str | None:
    r"""The word there, if it may run on past a quote as 'it\'s' does and '\' | 'x' does not."""
    found = _WITH_QUOTES.match(line, start)
    return found[0] if found and (is_printed or not _LAST_BACKSLASH.search(found[0])) else None


def have_escapes(words: Iterable[str]) -> bool:
    return all(_LITERAL.fullmatch(word) and not _TEX.search(word) for word in words if "\\" in word)


def unquoted(word: str, has_escapes: bool) -> str:
    if has_escapes and "\\" in word and _LITERAL.fullmatch(word):
        return str(ast.literal_eval(word))
    return word[1:-1].replace(f"\\{word[0]}", word[0])
