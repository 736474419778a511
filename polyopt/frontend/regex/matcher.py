"""Moves marks through a term. A mark is on the next byte to match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from polyopt.base.errors import InternalError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import advance, lookahead, match_star, when
from polyopt.dataflow.bits.ir import Bits
from polyopt.frontend.regex import guards
from polyopt.frontend.regex.alphabet import Alphabet
from polyopt.frontend.regex.assertions import Assertions
from polyopt.frontend.regex.terms import (
    Either,
    Loop,
    Series,
    Term,
    openers,
    options_of,
    repeat_cost,
)
from polyopt.frontend.regex.tree import Byte, Chars

_DEEPEST_GUARD = 6
_FURTHEST_LAG = 16


class _Marks(NamedTuple):
    """The marks are really `lag` bytes further on: looking ahead needs no carry, unlike moving."""

    bits: Bits
    lag: int
    density: float  # a guess at the marks per position

    def settled(self) -> Bits:
        return advance(self.bits, self.lag)


class _Place(NamedTuple):
    """Where in the program a term is matched."""

    last: bool = False  # nothing follows, so a mark anywhere in the match will do
    guards: int = 0
    share: float = 1.0  # a guess at the share of blocks that get here
    loop: dict[Bits, Bits] | None = None  # the variables of the loop around, and their next values


class Matcher:
    def __init__(self, assembly: Assembly, alphabet: Alphabet) -> None:
        self._algebra = assembly.algebra
        self._alphabet = alphabet
        self._ends: dict[Term, Bits] = {}
        self._lookahead = cache(lookahead)
        self.assertions = Assertions(assembly, alphabet, self.ends)

    def somewhere(self, options: Sequence[Term]) -> Bits:
        """A mark in each match of any of these, or just after it."""
        return self._either(options, self._anywhere(options), _Place(last=True)).bits

    def starting_at(self, options: Sequence[Term], starts: Bits) -> Bits:
        """Likewise, for the matches from these positions, which most blocks lack."""
        marks = _Marks(self._anywhere(options).bits & starts, 0, 1)
        return _guarded(marks, _Place(last=True), partial(self._either, options)).bits

    def within(self, parts: Sequence[Term]) -> Bits:
        """Likewise, for the matches of a series."""
        return self._series(parts, self._anywhere(parts), _Place(last=True)).bits

    def ends(self, term: Term) -> Bits:
        """The position after each match."""
        if term not in self._ends:
            self._ends[term] = self._move(term, self._algebra.ones, 1, _Place())
        return self._ends[term]

    def _anywhere(self, terms: Sequence[Term]) -> _Marks:
        """A mark inside a character does no harm if it has to get past one."""
        harmless = all(each.facts.consumes for each in terms)
        return _Marks(self._algebra.ones if harmless else ~self._alphabet.tails, 0, 1)

    def _move(self, term: Term, bits: Bits, density: float, place: _Place) -> Bits:
        return self._match(term, _Marks(bits, 0, density), place).settled()

    def _match(self, term: Term, marks: _Marks, place: _Place) -> _Marks:
        density = guards.density_after(marks.density, term)
        match term.node:
            case _ if term.facts.length == 0:
                return _Marks(*self._keep(marks, self.assertions.holds(term)), density)
            case Chars() | Byte():
                bits, lag = self._keep(marks, self._alphabet.marks[term])
                if term.facts.width or place.last:
                    return _Marks(bits, lag + (term.facts.width or 0), density)
                return _Marks(self._jump(term, advance(bits, lag), 1), 0, density)
            case Series(parts):
                return self._series(parts, marks, place)
            case Either(options):
                return self._either(options, marks, place)
            case Loop(body, least, most):
                inner = place._replace(last=False)
                if most is None and least and not isinstance(body.node, Chars):
                    marks = self._exactly(body, least - 1, marks, inner)
                    return _Marks(self._plus(body, marks.settled(), inner), 0, density)
                marks = self._exactly(body, least, marks, inner)
                if most is None:
                    return _Marks(self._star(body, marks.settled(), inner), 0, density)
                return self._up_to(body, most - least, marks, inner)._replace(density=density)
        raise InternalError("an assertion was taken to consume text")

    def _keep(self, marks: _Marks, wanted: Bits) -> tuple[Bits, int]:
        if isinstance(wanted.node, ir.Read) and marks.lag <= _FURTHEST_LAG:
            return marks.bits & self._lookahead(wanted, marks.lag), marks.lag
        return marks.settled() & wanted, 0

    def _merge(self, found: Sequence[_Marks], place: _Place) -> _Marks:
        by_lag: dict[int, Bits] = {}
        for bits, lag, _ in found:
            key = 0 if place.last else lag
            by_lag[key] = by_lag.get(key, self._algebra.zeros) | bits
        least = min(by_lag, default=0)
        bits = self._algebra.union(advance(each, lag - least) for lag, each in by_lag.items())
        return _Marks(bits, least, min(sum(each.density for each in found), 1))

    def _either(self, options: Sequence[Term], marks: _Marks, place: _Place) -> _Marks:
        def any_of(options: Sequence[Term], marks: _Marks, place: _Place) -> _Marks:
            return self._merge([self._match(each, marks, place) for each in options], place)

        if place.guards or place.loop is not None or marks.lag or marks.density < 0.1:
            return any_of(options, marks, place)
        others, sets = guards.by_script(options)
        found = [any_of(others, marks, place)] if others else []
        for members in sets:
            first = sorted(set().union(*map(openers, members)), key=lambda each: each.serial)
            start = marks.bits & self._algebra.union(self._alphabet.marks[each] for each in first)
            found.append(_guarded(marks._replace(bits=start), place, partial(any_of, members)))
        return self._merge(found, place)

    def _series(self, parts: Sequence[Term], marks: _Marks, place: _Place) -> _Marks:
        rest = sum(each.facts.cost for each in parts)
        inner = place._replace(last=False) if place.last else place
        may_guard = _may_guard(parts, place)
        if may_guard and len(stretches := guards.stretches(parts)) > 1:
            for at, stretch in enumerate(stretches, 1):
                here = place if at == len(stretches) else inner
                marks = _guarded(marks, here, partial(self._series, stretch))
            return marks
        for at, part in enumerate(parts):
            fresh = may_guard and not isinstance(marks.bits.node, ir.Constant | ir.Variable)
            if fresh and guards.worth_guarding(marks.density, part, rest, place.share):
                return _guarded(marks, place, partial(self._series, parts[at:]))
            marks = self._match(part, marks, place if at == len(parts) - 1 else inner)
            rest -= part.facts.cost
        return marks

    def _exactly(self, body: Term, count: int, marks: _Marks, place: _Place) -> _Marks:
        if repeat_cost(body, count, hot=place.share > 0.5) == count * body.facts.cost:
            return self._series([body] * count, marks, place)
        bits = marks.settled()
        if place.guards and place.loop is None and isinstance(body.node, Chars):
            # Counting only the runs that a mark has entered keeps the work inside the guard.
            once = self._move(body, self._star(body, bits, place), 1, place)
        else:
            once = self.ends(body)
        found = self._repeated(body, once, count)
        if bits is not self._algebra.ones:
            found &= self._jump(body, bits, count)
        return _Marks(found, 0, guards.density_after(marks.density, body, count))

    def _up_to(self, body: Term, count: int, marks: _Marks, place: _Place) -> _Marks:
        if repeat_cost(body, count) == count * body.facts.cost:
            stretches = guards.stretches([body] * count)
            if len(stretches) > 1 and _may_guard([body], place):
                for stretch in stretches:
                    marks = _guarded(marks, place, partial(self._up_to, body, len(stretch)))
                return marks
            found = [marks]
            for _ in range(count):
                found.append(self._match(body, found[-1], place))
            return self._merge(found, place)
        start = reached = marks.settled()
        single, done = isinstance(body.node, Chars), 0
        while done < count:
            more = min(done + 1, count - done)
            moved = self._jump(body, reached, more)
            reached |= moved if single else moved & self._repeated(body, self.ends(body), more)
            done += more
        # The nearest mark before a position is the best one for both of these conditions.
        return _Marks(reached & self._star(body, start, place) if single else reached, 0, 1)

    def _repeated(self, body: Term, once: Bits, count: int) -> Bits:
        """The ends of `count` matches in a row, from the ends of one, by doubling."""
        done = 1
        while done < count:
            more = min(done, count - done)
            once &= self._jump(body, once, more)
            done += more
        return once

    def _jump(self, body: Term, bits: Bits, count: int) -> Bits:
        """Moves marks as far as `count` matches would, whatever is there."""
        if body.facts.width:
            return advance(bits, count * body.facts.width)
        return advance(bits, count * (body.facts.length or 0), ~self._alphabet.tails)

    def _star(self, body: Term, bits: Bits, place: _Place) -> Bits:
        if isinstance(body.node, Chars):
            run, tails = self._alphabet.marks[body], self._alphabet.tails
            if body.facts.width == 1:
                return match_star(bits, run)
            return match_star(bits & ~tails, run | tails) & ~tails
        return bits | self._plus(body, bits, place)

    def _plus(self, body: Term, bits: Bits, place: _Place) -> Bits:
        """Nested repeats share one loop. With one each, their numbers of rounds would multiply."""
        algebra, loop = self._algebra, {} if place.loop is None else place.loop
        reached = algebra.variable()
        more = self._move(body, reached | bits, 1, place._replace(loop=loop))
        for option in options_of(body):
            if isinstance(option.node, Chars):  # a whole run of it in each round
                more = self._star(option, more, place)
        loop[reached] = reached | more
        if place.loop is not None:
            return loop[reached]
        whole = ir.While(tuple(loop), (algebra.zeros,) * len(loop), tuple(loop.values()), True)
        return algebra.make(ir.Result(algebra.make(whole), len(loop) - 1))


def _may_guard(terms: Sequence[Term], place: _Place) -> bool:
    """The variables of a shared loop cannot be set from inside a guard."""
    shares_loop = place.loop is not None and any(each.facts.loops for each in terms)
    return place.guards < _DEEPEST_GUARD and not shares_loop


def _guarded(marks: _Marks, place: _Place, match: Callable[[_Marks, _Place], _Marks]) -> _Marks:
    if isinstance(marks.bits.node, ir.Constant):
        return match(marks, place)
    inner = place._replace(guards=place.guards + 1, share=guards.blocks_with(marks.density))
    found = marks

    def body(bits: Bits) -> list[Bits]:
        nonlocal found
        found = match(marks._replace(bits=bits), inner)
        return [found.bits]

    (bits,) = when(marks.bits, body)
    return found._replace(bits=bits)
