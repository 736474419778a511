"""Refuses the forms of other dialects that would otherwise be read here, as something else."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from polyopt.frontend.regex.query import Syntax
from polyopt.frontend.regex.syntax.cursor import Cursor


class _Form(NamedTuple):
    spelling: str
    syntaxes: tuple[Syntax, ...]
    message: str
    hint: str | None = None


_GNU: tuple[Syntax, ...] = ("extended", "basic")
_MODERN: tuple[Syntax, ...] = ("extended", "perl")
_VIM = "Vim's operators are not supported"
UNESCAPED = "For the character itself, leave out the backslash."

_ANYWHERE = (
    _Form(
        r"\\0[0-3][0-7]{2}",
        ("extended",),
        "this is one character to Java, and two to Perl",
        r"Write it in hexadecimal, as in \x41.",
    ),
    _Form(
        r"\\[pP]\{Punct\}",
        ("extended",),
        "this class has symbols such as $ in Java, and lacks them in Perl",
        r"Write [[:punct:]] or \p{P}.",
    ),
)
_OUTSIDE = (
    *_ANYWHERE,
    _Form(r"\(\*(?:[A-Z][A-Z0-9_]*[):=]|[a-z_]*:)", _MODERN, "PCRE's verbs are not supported"),
    _Form(
        r"(?:\\b\{(?!(?:start|end)(?:-half)?\})|\\B\{) *[A-Za-z][\w -]*\}",
        _MODERN,
        "this kind of boundary is not supported",
        r"The kinds are \b{start}, \b{end}, \b{start-half} and \b{end-half}.",
    ),
    _Form(
        r"(?<=[^\s=(|])\{(?=[\d,]* )(?=[ ,]*\d)[ \d,]*\}",
        _MODERN,
        "a count cannot have spaces",
        r"For the brace itself, write \{.",
    ),
    _Form(
        r"\\v",
        ("extended",),
        r"\v is a vertical tab to Python, any vertical space to Perl and a flag to Vim",
        r"Write \x0B for the first, or use -P for the second.",
    ),
    _Form(
        r"\\c(?=[a-z]|[A-Z][A-Za-z])",
        ("extended",),
        r"\c is a flag to Vim, and begins a control character in Perl",
        "Use -i for the first, or -P for the second.",
    ),
    _Form(r"\\z[se]", (*_GNU, "perl"), _VIM, "Use (?<=...) or (?=...), in extended syntax."),
    _Form(r"\\@(?:[=!>]|\d*<[=!])|\\_(?:[sSdDwW](?!\w)|\.(?=\\\{))", _GNU, _VIM, UNESCAPED),
    # Where Perl's forms are not expected, nobody has quoted every mark for safety.
    _Form(r"\\[=&]|\\_[.\[^$]|\\%[(\[^$#<>VdoxuU\d]", ("basic",), _VIM, UNESCAPED),
    _Form(r"\\'(?!\\?[|)]|$)", _GNU, r"\' is the end of the line, yet more follows", UNESCAPED),
    _Form(r"(?<=[^(|:])\\`", _GNU, r"\` is the start of the line, yet is not first", UNESCAPED),
)
_IN_BRACKETS = (
    *_ANYWHERE,
    _Form(
        r"(?<!\[)(?<!\[\^)(?:&&|--|~~)(?!\])",
        _MODERN,
        "operations on classes are not supported",
        "A lookahead does the same job: (?![aeiou])[a-z].",
    ),
    _Form(
        r"\\[abefnrtv0-7]-[a-z0-9]",
        ("extended",),
        "this range starts at a control character to Perl, and follows a backslash to POSIX",
        r"Write a backslash as \\, or the control character in hexadecimal.",
    ),
)


def refuse_foreign(cursor: Cursor, in_brackets: bool = False) -> None:
    """The cursor is at the start of an atom, or of a member of a class."""
    spellings, forms = _forms(cursor.syntax, in_brackets)
    if forms and (found := spellings.match(cursor.text, cursor.at)):
        form = forms[found.groups().index(found[0])]
        raise cursor.error(form.message, *found.span(), hint=form.hint)


@functools.cache
def _forms(syntax: Syntax, in_brackets: bool) -> tuple[re.Pattern[str], list[_Form]]:
    forms = [x for x in (_IN_BRACKETS if in_brackets else _OUTSIDE) if syntax in x.syntaxes]
    return re.compile("|".join(f"({each.spelling})" for each in forms)), forms
