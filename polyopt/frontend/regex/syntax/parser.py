"""From the patterns of a query to trees. docs/tools/grep.md describes the syntax."""

from __future__ import annotations

from polyopt.base.errors import PatternError
from polyopt.frontend.regex.query import Query
from polyopt.frontend.regex.syntax import limits, nodes
from polyopt.frontend.regex.syntax.characters import literal
from polyopt.frontend.regex.syntax.cursor import Cursor, IsPerl
from polyopt.frontend.regex.syntax.grammar import Grammar
from polyopt.frontend.regex.tree import Anchor, Regex

_OPERATORS = frozenset("\\[](){}|*+?.^$")


def parse(query: Query) -> tuple[Regex, ...]:
    """One tree for each pattern, with the query's options applied."""
    if len(query.patterns) > limits.MOST_PATTERNS:
        raise PatternError(f"there are more than {limits.MOST_PATTERNS:,} patterns")
    if sum(map(len, query.patterns)) > limits.MOST_BYTES:
        raise PatternError(f"the patterns are longer than {limits.MOST_BYTES:,} bytes in all")
    trees = []
    positions = 0
    for number, pattern in enumerate(query.patterns):
        text = pattern.decode("utf-8" if query.utf8 else "latin-1", "surrogateescape")
        if query.syntax == "fixed" or _OPERATORS.isdisjoint(text):
            tree = nodes.chain([literal(each, query.ignore_case, query.utf8) for each in text])
            positions += len(text)
        else:
            origin = query.origins[number] if query.origins else ("pattern", number + 1)
            tree, cursor = _read(text, origin, query)
            size = limits.size(tree)
            positions += size.positions
            if excess := limits.excess(size._replace(positions=positions)):
                raise cursor.error(excess, 0)
        trees.append(_delimited(tree, query))
    return tuple(trees)


def _read(text: str, origin: tuple[str, int], query: Query) -> tuple[Regex, Cursor]:
    """Where GNU and Perl disagree, a pattern is GNU's unless it has something only Perl has."""

    def attempt(perl: bool) -> tuple[Regex, Cursor]:
        cursor = Cursor(text, origin, query, perl)
        return Grammar(cursor, newlines=b"\n" not in query.terminators).choice(), cursor

    try:
        return attempt(perl=query.syntax == "perl")
    except IsPerl:
        pass
    return attempt(perl=True)


def _delimited(tree: Regex, query: Query) -> Regex:
    if query.whole_lines:
        return nodes.chain((Anchor(end=False), tree, Anchor(end=True)))
    if query.whole_words:
        before, after = (nodes.word(ahead, True, query.utf8) for ahead in (False, True))
        return nodes.chain((before, tree, after))
    return tree
