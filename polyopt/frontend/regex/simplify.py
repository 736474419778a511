"""Makes terms from trees, in the cheapest form that matches in the same lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import assert_never

from polyopt.base.errors import PatternError
from polyopt.dataflow.bits.algebra import LONGEST_ADVANCE
from polyopt.frontend.regex import ranges, tree
from polyopt.frontend.regex.terms import (
    Around,
    Either,
    Loop,
    Node,
    Series,
    Term,
    facts_of,
    options_of,
    parts_of,
)
from polyopt.frontend.regex.tree import Anchor, Byte, Chars, Ranges, Regex

_DEEPEST_TRIE = 12


class Terms:
    """The table of all terms of one search."""

    def __init__(self, terminators: bytes, utf8: bool = True) -> None:
        self._utf8 = utf8
        characters = ranges.EVERYTHING if utf8 else ranges.BYTES
        self._in_lines = ranges.difference(characters, ranges.of(terminators.decode()))
        self._table: dict[Node, Term] = {}
        self._converted: dict[int, tuple[Regex, Term]] = {}  # hashing a tree would walk all of it
        self._classes: dict[Ranges, Term] = {}
        self._trimmed: dict[tuple[Term, bool], Term] = {}
        self.empty = self._make(Series(()))
        self.never = self._make(Either(()))

    def search(self, trees: Iterable[Regex]) -> Term:
        """A term that matches somewhere in a line just if one of the trees does."""
        terms = (self._trim(self._trim(self.convert(each), True), False) for each in trees)
        return self._trim(self._trim(self.either(terms), True), False)

    def convert(self, regex: Regex) -> Term:
        if id(regex) not in self._converted:
            self._converted[id(regex)] = regex, self._convert(regex)
        return self._converted[id(regex)][1]

    def series(self, parts: Iterable[Term]) -> Term:
        flat: list[Term] = []
        for part in (each for whole in parts for each in parts_of(whole)):
            if part is self.never:
                return part
            joined = self._join(flat[-1], part) if flat else None
            if joined is None:
                flat.append(part)
            else:
                flat[-1] = joined
        return flat[0] if len(flat) == 1 else self._make(Series(tuple(flat)))

    def either(self, options: Iterable[Term]) -> Term:
        return self._trie([parts_of(each) for whole in options for each in options_of(whole)], 0)

    def loop(self, body: Term, least: int, most: int | None) -> Term:
        if most == 0 or body is self.never or body.facts.length == 0:
            return body if least else self.empty
        if body.facts.optional:
            least = 0
        if least == 0 and most is None:
            body = self.either(self._pieces(body))
        if least == most == 1 or (most == 1 and body.facts.optional):
            return body
        if isinstance(inner := body.node, Loop) and _without_gaps(inner, least, most):
            product = None if most is None or inner.most is None else most * inner.most
            return self.loop(inner.body, least * inner.least, product)
        if (most or least) * (body.facts.length or 1) > LONGEST_ADVANCE // 4:
            raise PatternError(f"a repeat may span at most {LONGEST_ADVANCE // 4:,} characters")
        return self._make(Loop(body, least, most))

    def _make(self, node: Node) -> Term:
        if (found := self._table.get(node)) is None:
            found = self._table[node] = Term(node, len(self._table), facts_of(node, self._utf8))
        return found

    def _convert(self, regex: Regex) -> Term:
        match regex:
            case Chars(members):
                return self._chars(members)
            case Byte() | Anchor():
                return self._make(regex)
            case tree.Chain(parts):
                return self.series(map(self.convert, parts))
            case tree.Choice(options):
                return self.either(map(self.convert, options))
            case tree.Repeat(body, least, most):
                return self.loop(self.convert(body), least, most)
            case tree.Look(body, ahead, negated):
                term = self._trim(self.convert(body), ahead)
                if term in (self.empty, self.never):
                    return self.empty if (term is self.empty) != negated else self.never
                return self._make(Around(term, ahead, negated))
        assert_never(regex)

    def _chars(self, members: Ranges) -> Term:
        if (found := self._classes.get(members)) is None:
            kept = ranges.intersection(members, self._in_lines)
            found = self._classes[members] = self._make(Chars(kept)) if kept else self.never
        return found

    def _join(self, first: Term, second: Term) -> Term | None:
        """One loop for both, if one is a loop and the other repeats the same."""
        if not isinstance(first.node, Loop) and not isinstance(second.node, Loop):
            return None
        a, b = (t.node if isinstance(t.node, Loop) else Loop(t, 1, 1) for t in (first, second))
        if a.body is not b.body:
            return None
        most = None if a.most is None or b.most is None else a.most + b.most
        return self.loop(a.body, a.least + b.least, most)

    def _trie(self, rows: Sequence[tuple[Term, ...]], depth: int) -> Term:
        """Any of these series, with what they start with, or all end with, said once."""
        rows = list(dict.fromkeys(rows))
        if len(rows) <= 1:
            return self.series(rows[0]) if rows else self.never
        if () in rows and depth >= _DEEPEST_TRIE and len(rows) > 2:
            # Rows that each extend the one before would nest as deeply as they are many.
            rows, half = sorted(rows, key=len), len(rows) // 2
            return self._choice([self._trie(each, depth) for each in (rows[:half], rows[half:])])
        if () in rows:
            return self.loop(self._trie([row for row in rows if row], depth), 0, 1)
        if start := _common(rows):
            rest = self._trie([row[start:] for row in rows], depth + 1)
            return self.series([*rows[0][:start], rest])
        if end := _common([row[::-1] for row in rows]):
            rest = self._trie([row[:-end] for row in rows], depth + 1)
            return self.series([rest, *rows[0][-end:]])
        branches: dict[object, list[tuple[Term, ...]]] = {}
        for row in rows:
            branches.setdefault(row[0] if depth < _DEEPEST_TRIE else row, []).append(row)
        return self._choice([self._trie(rows, depth) for rows in branches.values()])

    def _choice(self, terms: Sequence[Term]) -> Term:
        """Any of these, with the single characters among them in one class."""
        found = [each for whole in terms for each in options_of(whole)]
        classes = [each.node.ranges for each in found if isinstance(each.node, Chars)]
        if len(classes) > 1:
            found = [each for each in found if not isinstance(each.node, Chars)]
            found.append(self._chars(ranges.union(*classes)))
        options = sorted(set(found), key=lambda each: each.serial)
        return options[0] if len(options) == 1 else self._make(Either(tuple(options)))

    def _pieces(self, term: Term) -> list[Term]:
        """Options with the same star as the term, but with fewer loops of their own."""
        match term.node:
            case Loop(body, least) if least <= 1:
                return self._pieces(body)
            case Either(terms):
                return [piece for each in terms for piece in self._pieces(each)]
            case Series(terms) if term.facts.optional:
                return [piece for each in terms for piece in self._pieces(each)]
        return [term]

    def _trim(self, term: Term, end: bool) -> Term:
        """The term without what only moves its start, or its end, when that may be anywhere."""
        if term.facts.optional:
            return self.empty
        if (found := self._trimmed.get((term, end))) is not None:
            return found
        match term.node:
            case Loop(body, least):
                found = self._trim(body, end) if least == 1 else self.loop(body, least, least)
            case Around(body, ahead, negated=False) if ahead == end:
                found = body
            case Either(options):
                trimmed = tuple(self._trim(each, end) for each in options)
                found = term if trimmed == options else self.either(trimmed)
            case Series(parts):
                rest, edge = list(parts if end else parts[::-1]), self.empty
                while rest and edge is self.empty:
                    edge = self._trim(rest.pop(), end)
                found = self.series([*rest, edge] if end else [edge, *rest[::-1]])
            case _:
                found = term
        self._trimmed[term, end] = found = self.empty if found.facts.optional else found
        return found


def _common(rows: Sequence[tuple[Term, ...]]) -> int:
    """How many terms all the rows start with."""
    for at, column in enumerate(zip(*rows, strict=False)):
        if len(set(column)) > 1:
            return at
    return min(map(len, rows))


def _without_gaps(inner: Loop, least: int, most: int | None) -> bool:
    """Whether repeating the loop so often gives every count from the lowest to the highest."""
    if least == most or inner.least <= 1:
        return True
    return least > 0 and (inner.most is None or (least + 1) * inner.least <= least * inner.most + 1)
