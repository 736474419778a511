"""Recognises the scalars that only count or note what a stream loop finds."""

from __future__ import annotations

import itertools

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.partitions.streaming.terms import Kind, Term, Terms, reachable

Addend = tuple[Op, Term]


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
            return kept, terms.apply(Op.EQ, terms.replaced(final, {carried: other}), kept)
    return None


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
