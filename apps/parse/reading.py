"""Reads grammars, from NLTK's CFG and PCFG notation or its objects."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from polyopt.apps.io.files import NOT_TEXT, NOT_UTF8
from polyopt.apps.parse import quoting
from polyopt.base.errors import InputError


class Symbol(NamedTuple):
    name: str
    is_word: bool = False


class Rule(NamedTuple):
    left: str
    right: tuple[Symbol, ...]
    log_weight: float | None


class Grammar(NamedTuple):
    start: str
    rules: tuple[Rule, ...]
    notices: tuple[str, ...] = ()


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


_TOKEN = re.compile(
    r"""
      (?P<comment> \#.* )
    | (?P<continuation> \\ (?= \s* (?: \#.* )? $ ) )
    | (?P<arrow> --?> | → )
    | (?P<bar> \| )
    | (?P<word> '[^']*' | "[^"]*" )
    | (?P<weight> \[ [^\]]* \] )
    | (?P<name> (?: [^\s|'"\[\]\#\\→\u2018\u2019\u201c\u201d-]+ | -(?!-?>) )+
                (?: '+ (?= (?: [\s|\[\#] [^']* )? $ ) )? )  # primes that cannot open a word
    | (?P<stray> \S )
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,9})?")
# A left side that might not be one token otherwise: N', NP|<DT--NONE->, or the Treebank's tag #.
# Before a space it may be anything but a word, another rule, or a symbol with features.
_LEFT_SIDE = re.compile(
    r"""
    \s* (?: (?! '(?!'\+)\S+'\s | "\S+"\s | [^\s<]*(?:->|→) | \S*\w\[[^\]\s]*[=+-] )
            ( \# (?: (?: [|^]< | \+ ) \S+ )? | [^\s|\#]\S* ) \s+
          | ( \# | [^\s|'"\#] (?:(?!->|→)\S)*? [|'\#] \S*? ) ) (?:--?>|→)
    """,
    re.VERBOSE,
)
_POUND_RULE = re.compile(r"""\s*#\s*->\s*['"]#['"]""")
_UP_TO_A_SPACE = re.compile(r"\S{1,2000}")  # more than any name, and linear on a line without one
_BREAK = re.compile(r"\[|--?>|→")
_ODD = re.compile(r"""[|'"\[\]\#\\→]|->""")
_NLTK_HEADING = re.compile(r"\s*Grammar with (\d{1,18}) productions \(start state = (\S+)\)\s*")
# A tag in the Penn Treebank, and otherwise a common way to write the empty string.
_QUOTES = ("''", '""')


@functools.lru_cache(8)
def from_nltk(start: Any, productions: tuple[Any, ...]) -> Grammar:
    def symbol(item: Any) -> Symbol:
        if isinstance(item, str):
            return Symbol(item, is_word=True)
        if not hasattr(item, "symbol") or not isinstance(item.symbol(), str):
            raise InputError(f"{item!r} is neither a word nor a plain nonterminal")
        return Symbol(item.symbol())

    def rule(production: Any) -> Rule:
        weight = None
        if hasattr(production, "prob"):
            if not 0 <= production.prob() < math.inf:
                raise InputError(f"the weight of {production} must be a number, 0 or more")
            weight = math.log(production.prob()) if production.prob() else -math.inf
        return Rule(symbol(production.lhs()).name, tuple(map(symbol, production.rhs())), weight)

    return Grammar(symbol(start).name, tuple(map(rule, productions)))


def from_text(text: str, file: str) -> Grammar:
    """Without `%start`, the start symbol is the first rule's."""
    comments: list[tuple[_Token, _Token]] = []
    lines = [line.removeprefix("\ufeff") for line in re.split(r"\r\n?|\n", text)]
    printed = [int(heading[1]) for line in lines if (heading := _NLTK_HEADING.fullmatch(line))]
    statements = _joined(_statements(lines, bool(printed), file, comments))
    has_escapes = bool(printed) or quoting.have_escapes(
        token.text for tokens in statements for token in tokens if token.kind == "word"
    )
    defined = {tokens[0].text for tokens in statements}
    rules: list[Rule] = []
    start = None
    for tokens in statements:
        first = tokens[0]
        if first.text.startswith("%") and all(token.kind != "arrow" for token in tokens):
            words = " ".join(token.text for token in tokens)[1:].split()
            if len(words) != 2 or words[0] != "start":
                raise _error(file, first, "the only directive is `%start SYMBOL`")
            start = first._replace(text=words[1])
            continue
        if first.kind != "name" and first.text not in _QUOTES:
            raise _error(file, first, f"a rule starts with a nonterminal, not with {first.text}")
        if len(tokens) < 2 or tokens[1].kind != "arrow":
            raise _error(file, first, f"expected -> after {first.text}")
        left, body = first.text, tokens[2:]
        for right, weight, last in _alternatives(body, first, defined, has_escapes, file):
            if rules and (weight is None) != (rules[0].log_weight is None):
                cause = f"a rule for {left} has {'no' if weight is None else 'a'} weight"
                raise _error(file, last, f"{cause}, unlike the first; weight all rules or none")
            rules.append(Rule(left, right, weight))
    if not rules:
        raise InputError(f"{file}: there is no rule in it")
    if start and start.text not in defined:
        raise _error(file, start, f"the start symbol {start.text} has no rule")
    notices = [
        f"{file}:{comment.line}: this # starts a comment; if it is a tag, add the rule # -> '#'"
        for before, comment in comments
        if _could_be_a_tag(before, comment, defined)
    ]
    del notices[1:]
    if len(rules) < sum(printed):
        notices.append(f"{file}: its heading counts {sum(printed)} rules, but it has {len(rules)}")
    return Grammar(start.text if start else rules[0].left, tuple(rules), tuple(notices))


def _could_be_a_tag(before: _Token, comment: _Token, defined: set[str]) -> bool:
    """Whether a lone # cuts off what would be the rest of a rule, or leaves it empty."""
    if before.kind == "weight" or comment.text[1:2].strip():
        return False
    rest = list(_tokens(comment.text[1:], comment.line, defined, False))
    if not rest:
        return before.kind in ("arrow", "bar")
    return all(each.kind in ("word", "bar", "weight") or each.text in defined for each in rest)


def _joined(statements: Iterable[list[_Token]]) -> list[list[_Token]]:
    """A line that starts with a bar goes on with the rule before it."""
    joined: list[list[_Token]] = []
    before: list[_Token] = []
    for tokens in statements:
        if tokens[0].kind != "bar" or not joined:
            joined.append(tokens)
        else:
            # Bars that line up under `S ->`, or stand on both sides of a break, are only layout.
            is_layout = len(before) > 1 and len(tokens) > 1 and before[-1].kind in ("arrow", "bar")
            joined[-1].extend(tokens[is_layout:])
        before = tokens
    return joined


def _statements(
    lines: list[str], is_printed: bool, file: str, comments: list[tuple[_Token, _Token]]
) -> Iterator[list[_Token]]:
    """The tokens of each line that has any, with continued lines joined.

    `comments` gets each comment within a rule, with the token before it.
    """
    tokens: list[_Token] = []
    lefts = {found[1] or found[2] for line in lines if (found := _LEFT_SIDE.match(line))}
    odd_names = set(filter(_ODD.search, lefts))
    if not is_printed and not any(map(_POUND_RULE.match, lines)):
        odd_names.discard("#")
    for number, line in enumerate(lines, start=1):
        if heading := _NLTK_HEADING.fullmatch(line):
            yield [_Token("name", "%start", number), _Token("name", heading[2], number)]
            continue
        is_continued = False
        for token in _tokens(line, number, odd_names, is_printed):
            if token.kind == "comment":
                if tokens and not is_continued:
                    comments.append((tokens[-1], token))
                continue
            if NOT_TEXT.search(token.text):
                raise _error(file, token, NOT_UTF8)
            if token.kind == "stray":
                raise _error(file, token, _stray(token.text))
            if token.kind == "continuation":
                is_continued = True
            else:
                tokens.append(token)
        if tokens and not is_continued:
            yield tokens
            tokens = []
    if tokens:
        yield tokens


def _tokens(line: str, number: int, odd_names: set[str], is_printed: bool) -> Iterator[_Token]:
    position = 0
    if "#" in odd_names and line.lstrip().startswith("#") and not _LEFT_SIDE.match(line):
        return
    while found := _TOKEN.search(line, position):
        kind, text = found.lastgroup or "", found[0]
        whole = (odd_names or is_printed) and _UP_TO_A_SPACE.match(line, found.start())
        if whole and (name := _odd_name(whole[0], found, odd_names, is_printed)):
            kind, text = "name", name
        elif kind == "word" and "\\" in text:
            text = quoting.whole_word(line, found.start(), is_printed) or text
        yield _Token(kind, text, number)
        position = found.start() + len(text)


def _odd_name(whole: str, token: re.Match[str], odd_names: set[str], is_printed: bool) -> str:
    """The name, if any, that takes the token's place. `whole` runs from there to a space."""
    if whole in odd_names:
        return whole
    if token.lastgroup == "word":
        return ""
    if is_printed and token.lastgroup == "name" and "|<" in whole:
        return whole  # NLTK's part of a long rule, even if its own rules were pruned
    # A weight, an arrow and the bar between alternatives need no spaces, even after such a name.
    name = _BREAK.split(whole, 1)[0]
    while name and name not in odd_names:
        name = name.rpartition("|")[0]
    return name


def _stray(character: str) -> str:
    if character in "'\"[":
        return f"this {character} is never closed"
    return f"unexpected {character}; a word goes in straight quotes, as in 'word'"


def _alternatives(
    body: list[_Token], last: _Token, defined: set[str], has_escapes: bool, file: str
) -> Iterator[tuple[tuple[Symbol, ...], float | None, _Token]]:
    right: list[Symbol] = []
    weight = None
    for token in body:
        if token.kind == "bar":
            yield tuple(right), weight, last
            right, weight = [], None
        elif token.kind == "arrow":
            raise _error(file, token, "a second ->; each rule needs a line of its own")
        elif token.kind == "weight":
            if weight is not None:
                raise _error(file, token, "two weights for one rule; is a | missing?")
            weight = _log_weight(token, file)
        elif token.kind == "name" or token.text in defined:
            right.append(Symbol(token.text))
        elif token.text not in _QUOTES:
            right.append(Symbol(quoting.unquoted(token.text, has_escapes), is_word=True))
        last = token
    yield tuple(right), weight, last


def _log_weight(token: _Token, file: str) -> float:
    number = token.text[1:-1].strip()
    if not _NUMBER.fullmatch(number):
        cause = f"a weight is a number, 0 or more, such as [0.25], not {token.text}"
        raise _error(file, token, cause)
    value = float(number)
    # Decimal is slower, but has the range for a weight such as 1e-400.
    return math.log(value) if 1e-300 < value < 1e300 else float(Decimal(number).ln())


def _error(file: str, token: _Token, cause: str) -> InputError:
    return InputError(f"{file}:{token.line}: {cause}")
