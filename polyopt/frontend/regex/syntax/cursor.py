"""A place in the text of a pattern, the flags in force there, and errors that point at it."""

from __future__ import annotations

from polyopt.base.errors import PatternError, Span
from polyopt.frontend.regex.query import Query

_CONTEXT = 60  # characters of a long pattern that are shown on each side of an error


class IsPerl(Exception):
    """The pattern has something that only Perl has, so it must be read again as Perl's."""


class Cursor:
    """Stray bytes of the pattern are lone surrogates in `text`. Without `utf8`, it is Latin-1."""

    def __init__(self, text: str, origin: tuple[str, int], query: Query, perl: bool) -> None:
        self.text = text
        self.origin = origin
        self.utf8 = query.utf8
        self.syntax = query.syntax
        self.basic = query.syntax == "basic"
        self.pcre = query.syntax == "perl"  # the dialect was named, so nothing is in doubt
        self.perl = perl
        self.flags = frozenset("i" * query.ignore_case + "s" * (not self.pcre))
        self.at = 0
        self.closer = 0  # how far a bracket expression is already known to reach
        self.nested = 0  # the place of a `[` in brackets, where other dialects open a class

    def peek(self, skip: int = 0) -> str:
        """Empty at the end."""
        return self.text[self.at + skip : self.at + skip + 1]

    def sees(self, *options: str) -> bool:
        return self.text.startswith(options, self.at)

    def take(self, expected: str) -> bool:
        if found := self.text.startswith(expected, self.at):
            self.at += len(expected)
        return found

    def next(self) -> str:
        character = self.peek()
        self.at += len(character)
        return character

    def run(self, allowed: str, most: int | None = None) -> str:
        start = self.at
        while self.at < len(self.text) and self.text[self.at] in allowed:
            if self.at - start == most:
                break
            self.at += 1
        return self.text[start : self.at]

    def until(self, closer: str, start: int) -> str:
        """What comes before `closer`, which is consumed too."""
        end = self.text.find(closer, self.at)
        if end < 0:
            raise self.error(f"this has no closing {closer}", start)
        inside, self.at = self.text[self.at : end], end + len(closer)
        return inside

    def only_perl(self) -> None:
        if not self.perl:
            raise IsPerl

    def error(
        self, message: str, start: int, end: int | None = None, hint: str | None = None
    ) -> PatternError:
        """It points from `start` up to `end`, or else up to here."""
        end = min(self.at if end is None else end, start + _CONTEXT)
        cut = max(start - _CONTEXT, 0)
        before = "..." * (cut > 0) + self._shown(cut, start)
        through = before + self._shown(start, end)
        after = self._shown(end, end + _CONTEXT) + "..." * (end + _CONTEXT < len(self.text))
        span = Span(*self.origin, len(before), len(through), through + after)
        return PatternError(message, span, hint)

    def _shown(self, start: int, end: int) -> str:
        text = self.text[start:end]
        if not self.utf8:
            text = text.encode("latin-1").decode(errors="replace")
        return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)
