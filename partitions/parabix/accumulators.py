"""Recognises the scalars that only count or note what a stream loop finds.

Each rule is an identity between an iteration's last value and its first, so it holds whatever else
reads the scalar. Only integers are summed, and constants are told apart as terms, not by value.
"""

from __future__ import annotations

import itertools

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.partitions.parabix.terms import ITERATION, Kind, Term, Terms, reachable

Addend = tuple[Op, Term]

MODEST = 1 << 62  # no stream is long enough for a count that starts within this to overflow
_LARGEST_COUNT = 1 << 48  # nominally; the margin beyond `MODEST` takes any real excess


def _dependants(final: Term, carried: Term) -> list[Term]:
    found = {carried: None}
    for each in reachable([final], lambda term: term.serial > carried.serial):
        if any(part in found for part in each.operands):
            found[each] = None
    return list(found)


def sums(terms: Terms, final: Term, carried: Term) -> dict[Term, tuple[Addend, ...]] | None:
    """If an iteration only adds to an integer: what it has added by each step, `final` the last."""
    if not final.type.is_integer:
        return None
    zero, dependants = terms.number(0, final.type), _dependants(final, carried)
    steps: dict[Term, tuple[Addend, ...]] = {carried: ()}
    for each in dependants[1:]:
        match each.kind, each.data, [part in steps for part in each.operands]:
            case Kind.APPLY, Op.ADD | Op.SUB, [True, False]:
                steps[each] = (*steps[each.operands[0]], (each.data, each.operands[1]))
            case Kind.APPLY, Op.ADD, [False, True]:
                steps[each] = (*steps[each.operands[1]], (each.data, each.operands[0]))
            case Kind.SELECT, _, [False, True, True]:
                test, a, b = each.operands[0], steps[each.operands[1]], steps[each.operands[2]]
                pairs = enumerate(zip(a, b, strict=False))
                shared = next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))
                steps[each] = (
                    *a[:shared],
                    *((op, terms.select(test, x, zero)) for op, x in a[shared:]),
                    *((op, terms.select(test, zero, x)) for op, x in b[shared:]),
                )
            case _:
                return None
    return steps if final in steps else None


def is_modest(value: Term) -> bool:
    """Whether an int64 is sure to be far from its limits: it only adds up counts and small numbers.

    A tally that fetches an element may be anything, and has no iteration in its coordinate.
    """
    most: dict[Term, float] = {}
    for each in reachable([value]):
        parts = [most[part] for part in each.operands]
        match each.kind, each.data:
            case Kind.NUMBER, number:
                most[each] = abs(number)
            case Kind.TALLY, line if ITERATION in line.coordinate.names():
                most[each] = _LARGEST_COUNT
            case Kind.INDEX, _:
                most[each] = _LARGEST_COUNT
            case Kind.SELECT, _:
                most[each] = max(parts[1:])
            case Kind.APPLY, Op.ADD | Op.SUB if each.type is Scalar.I64:
                most[each] = sum(parts)
            case _:
                most[each] = each.type.highest
    return most[value] <= MODEST


def latch(terms: Terms, final: Term, carried: Term, entry: Term) -> tuple[Term, Term] | None:
    """If an iteration leaves a scalar alone or sets it to one constant: that, and when it does."""
    if final.type is Scalar.BOOL:
        clear, set_ = (terms.replaced(final, {carried: x}) for x in (terms.false, terms.true))
        if set_ is terms.true:
            return set_, clear
        return (clear, terms.apply(Op.NOT, set_)) if clear is terms.false else None
    return _overwritten(terms, final, carried) or _absorbed(terms, final, carried, entry)


def _absorbed(terms: Terms, final: Term, carried: Term, entry: Term) -> tuple[Term, Term] | None:
    """The scalar has two values, and never leaves one of them."""
    both = (_choices(final) - _choices(carried)) | _choices(entry)
    if len(both) != 2 or any(each.kind is not Kind.NUMBER for each in both):
        return None
    for kept, other in itertools.permutations(both):
        if terms.replaced(final, {carried: kept}) is kept:
            return kept, _chooses(terms, terms.replaced(final, {carried: other}), kept)
    return None


def _chooses(terms: Terms, tree: Term, wanted: Term) -> Term:
    """When a tree of selections ends at that term. `==` would miss a NaN, and confuse the zeros."""
    when = {wanted: terms.true}
    for each in reachable([tree]):
        if each.kind is Kind.SELECT and each.type is tree.type:
            test, *sides = each.operands
            when[each] = terms.select(test, *(when.get(side, terms.false) for side in sides))
    return when.get(tree, terms.false)


def _choices(term: Term) -> set[Term]:
    """The terms among which a tree of selections chooses."""
    seen, pending = set[Term](), [term]
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += each.operands[1:] if each.kind is Kind.SELECT else ()
    return {each for each in seen if each.kind is not Kind.SELECT}


def _overwritten(terms: Terms, final: Term, carried: Term) -> tuple[Term, Term] | None:
    when, constants = {carried: terms.false}, set()
    for each in _dependants(final, carried)[1:]:
        if each.kind is not Kind.SELECT or each.operands[0] in when:
            return None
        test, *sides = each.operands
        constants |= {side for side in sides if side not in when}
        when[each] = terms.select(test, *(when.get(side, terms.true) for side in sides))
    if len(constants) != 1 or final not in when:
        return None
    (constant,) = constants
    return (constant, when[final]) if constant.kind is Kind.NUMBER else None
