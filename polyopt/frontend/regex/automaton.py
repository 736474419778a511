"""Trees as tables of a nondeterministic automaton, for finding where matches start and end.

The automaton is run against the direction of the pattern: from where a match ends to where it
starts. So the tables list, for each state, the edges that lead into it. Equal states are made once,
which turns a set of words into a trie of their endings.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, chain
from typing import NamedTuple

from polyopt.frontend.regex.automaton_symbols import EDGE, STRAY, Alphabet, Test
from polyopt.frontend.regex.tree import Anchor, Byte, Chain, Chars, Choice, Look, Regex, Repeat


class Kind(IntEnum):
    """What an edge asks for. An edge is five numbers: a kind, three operands and a state."""

    CONSUME = 0  # least symbol, greatest symbol, offset in `members`
    COMING = 1  # the same test of the next symbol, which is not consumed
    PASSED = 2  # the same test of the symbol that was consumed last
    FREE = 3  # its rank among the options of a choice
    LOOK = 4  # the number of an earlier pass, and whether that must have matched here


EDGE_FIELDS = 5
PASS_FIELDS = 3


class Automaton(NamedTuple):
    """Tables of int32. Each lookaround longer than one character has a pass, before the last."""

    passes: array[int]  # for each: the accepting state, the first state, whether it runs forwards
    first_edge: array[int]  # for each state and one more, an index in `edges`
    edges: array[int]
    members: array[int]
    bounds: array[int]  # the first code point of each interval
    symbols: array[int]  # the symbol of each interval
    contexts: array[int]  # for each symbol, one that no PASSED edge can tell from it
    by_priority: bool  # Perl's choice of match, and not the longest


def build(trees: Sequence[Regex], by_priority: bool = False) -> Automaton:
    tree = Choice(tuple(trees))
    builder = _Builder(by_priority or _has_lazy(tree))
    builder.add_pass(tree, forwards=False)
    return builder.tables()


def _has_lazy(tree: Regex) -> bool:
    match tree:
        case Chain(children) | Choice(children):
            return any(_has_lazy(child) for child in children if not isinstance(child, Chars))
        case Repeat(body, lazy=lazy):
            return lazy or _has_lazy(body)
    return False


class _Builder:
    def __init__(self, by_priority: bool) -> None:
        self._by_priority = by_priority
        self._forwards = False
        self._into: list[list[tuple[Kind, int, int, int]]] = []  # kind, two operands, source
        self._states: dict[tuple[int, ...], int] = {}
        self._entries: dict[tuple[int, int, int], int] = {}
        self._loops: dict[tuple[int, int], int] = {}
        self._tests: dict[tuple[Regex, bool], int] = {}
        self._looks: dict[tuple[Regex, bool], int] = {}
        self._passes: list[tuple[int, int, bool]] = []

    def add_pass(self, tree: Regex, forwards: bool) -> int:
        outer, self._forwards = self._forwards, forwards
        accept = self._new()
        self._passes.append((accept, self._entry(tree, accept, accept), forwards))
        self._forwards = outer
        return len(self._passes) - 1

    def tables(self) -> Automaton:
        alphabet = Alphabet([_test(*each) for each in self._tests])
        edges = array("i")
        passed = set()
        for kind, first, second, source in chain.from_iterable(self._into):
            operands = alphabet.windows[first] if kind <= Kind.PASSED else (first, second, 0)
            edges.extend((kind, *operands, source))
            if kind is Kind.PASSED:
                passed.add(first)
        return Automaton(
            array("i", chain.from_iterable(self._passes)),
            array("i", accumulate((EDGE_FIELDS * len(each) for each in self._into), initial=0)),
            edges,
            alphabet.members,
            alphabet.bounds,
            alphabet.symbols,
            alphabet.representatives(passed),
            self._by_priority,
        )

    def _entry(self, tree: Regex, after: int, if_empty: int) -> int:
        """The state that matches `tree` and goes on to `after`, or `if_empty` if it took nothing.

        Perl leaves a loop after a round that matched nothing. Telling the two apart gives that
        order, and leaves no cycle that consumes nothing.
        """
        if isinstance(tree, Chars | Byte):
            return self._step(Kind.CONSUME, self._test(tree, False), 0, after)
        key = (id(tree), after, if_empty)
        if key not in self._entries:
            self._entries[key] = self._compound(tree, after, if_empty)
        return self._entries[key]

    def _compound(self, tree: Regex, after: int, if_empty: int) -> int:
        match tree:
            case Chain(parts):
                return self._chain(parts[::-1] if self._forwards else parts, after, if_empty)
            case Choice(options):
                return self._split([self._entry(option, after, if_empty) for option in options])
            case Repeat():
                return self._repeat(tree, after, if_empty)
            case Anchor(end):
                return self._step(self._side(end), self._test(Anchor(False), False), 0, if_empty)
            case Look(Chars() | Byte() as body, ahead, negated):
                return self._step(self._side(ahead), self._test(body, negated), 0, if_empty)
            case Look(body, ahead, negated):
                if (body, ahead) not in self._looks:
                    self._looks[body, ahead] = self.add_pass(body, forwards=not ahead)
                return self._step(Kind.LOOK, self._looks[body, ahead], not negated, if_empty)
        raise AssertionError(tree)

    def _chain(self, parts: Sequence[Regex], after: int, if_empty: int) -> int:
        for part in reversed(parts):
            entry = self._entry(part, after, if_empty)
            after = entry if after == if_empty else self._entry(part, after, after)
            if_empty = entry
        return if_empty

    def _repeat(self, tree: Repeat, after: int, if_empty: int) -> int:
        body, order = tree.body, -1 if tree.lazy else 1

        def optional(again: int, leave: int) -> list[int]:
            return [self._entry(body, again, leave if self._by_priority else again), leave][::order]

        if tree.most is None:
            if (head := self._loops.get((id(tree), after))) is None:
                head = self._loops[id(tree), after] = self._new()
                self._link(head, optional(head, after))
            rest = head, head if if_empty == after else self._split(optional(head, if_empty))
        elif isinstance(body, Chars) or not self._by_priority:
            # The count is chosen on the way in, so that few copies are live on the way back.
            copies = [after]
            for _ in range(tree.most - tree.least):
                copies.append(self._entry(body, copies[-1], copies[-1]))
            some = copies[:0:-1]
            rest = self._split([*some, after][::order]), self._split([*some, if_empty][::order])
        else:
            rest = after, if_empty
            for _ in range(tree.most - tree.least):
                again = rest[0]
                rest = self._split(optional(again, after)), self._split(optional(again, if_empty))
        return self._chain([body] * tree.least, *rest)

    def _side(self, ahead: bool) -> Kind:
        return Kind.COMING if ahead == self._forwards else Kind.PASSED

    def _test(self, tree: Regex, negated: bool) -> int:
        return self._tests.setdefault((tree, negated), len(self._tests))

    def _new(self) -> int:
        self._into.append([])
        return len(self._into) - 1

    def _step(self, kind: Kind, first: int, second: int, target: int) -> int:
        key = (kind, first, second, target)
        if (state := self._states.get(key)) is None:
            state = self._states[key] = self._new()
            self._into[target].append((kind, first, second, state))
        return state

    def _split(self, options: list[int]) -> int:
        options = list(dict.fromkeys(options))
        if len(options) == 1:
            return options[0]
        key = (Kind.FREE, *options)
        if (state := self._states.get(key)) is None:
            state = self._states[key] = self._new()
            self._link(state, options)
        return state

    def _link(self, state: int, options: list[int]) -> None:
        for rank, option in enumerate(options):
            self._into[option].append((Kind.FREE, rank, 0, state))


def _test(tree: Regex, negated: bool) -> Test:
    if isinstance(tree, Chars):
        return Test(tree.ranges, negated)
    point = STRAY + tree.value if isinstance(tree, Byte) else EDGE
    return Test(((point, point),), negated)
