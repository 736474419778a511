"""Terms as logic on bit streams. A value is a flag, or a few cases that each depend on one byte.

It assumes that the cases of a value are disjoint, and cover each position at which it is used.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from polyopt.base.operators import Op
from polyopt.dataflow.bits.algebra import advance
from polyopt.dataflow.bits.classes import byte_class, member
from polyopt.dataflow.bits.ir import Algebra, Bits, Logic
from polyopt.partitions.parabix.arithmetic import Array
from polyopt.partitions.parabix.terms import Kind, Term, compute

MOST_CASES = 1024


@dataclass(frozen=True)
class Byte:
    """The element of an array that lies so many positions back."""

    basis: tuple[Bits, ...]
    distance: int
    array: str = field(compare=False)

    def among(self, wanted: Array) -> Bits:
        if wanted.all():
            return self.basis[0].algebra.ones
        return advance(byte_class(self.basis, np.flatnonzero(wanted).tolist()), self.distance)


class Case(NamedTuple):
    """At the marked positions the value is `values[byte]`, or the only one if there is no byte."""

    where: Bits
    byte: Byte | None
    values: Array

    def advanced(self, distance: int) -> Case:
        byte = self.byte and replace(self.byte, distance=self.byte.distance + distance)
        is_everywhere = self.where is self.where.algebra.ones
        return Case(
            self.where if is_everywhere else advance(self.where, distance), byte, self.values
        )


Value = Bits | list[Case]  # marks stand for 1, and their absence for 0


class NotBoolean(Exception):
    """A value has other cases than 0 and 1. It may not, if this array holds only those."""

    def __init__(self, array: str | None = None) -> None:
        self.array = array


def select(test: Bits, then: Bits, otherwise: Bits) -> Bits:
    """It keeps `x |= y` and `x &= y` under a test as cheap as they are, and as monotone."""
    algebra = test.algebra
    if then is otherwise:
        return then
    if isinstance(node := then.node, Logic) and otherwise in (node.left, node.right):
        rest = node.right if node.left is otherwise else node.left
        return algebra.logic(node.op, otherwise, ~test | rest if node.op == "&" else test & rest)
    if then is algebra.ones:
        return test | otherwise
    return ~test | then if otherwise is algebra.ones else test & then | ~test & otherwise


def flag(algebra: Algebra, value: Value) -> Bits:
    if isinstance(value, Bits):
        return value
    for case in value:
        if not _is_binary(case.values):
            raise NotBoolean(case.byte.array if case.byte else None)
    return algebra.union(_marks(case, case.values != 0) for case in value)


def histogram(algebra: Algebra, value: Value, term: Term) -> dict[int, Bits]:
    """Where the value is each number."""
    found: dict[int, Bits] = {}
    for case in _cases(value, term):
        for part in _split(case):
            number = int(part.values[0])
            found[number] = found.get(number, algebra.zeros) | part.where
    return found


def combine(algebra: Algebra, term: Term, operands: Sequence[Value]) -> Value:
    if (logic := _logic(term, operands)) is not None:
        return logic
    parts = [_cases(value, each) for value, each in zip(operands, term.operands, strict=True)]
    if term.kind is Kind.SELECT:
        test = flag(algebra, operands[0])
        sides = ((test, parts[1]), (~test, parts[2]))
        found = [x._replace(where=x.where & side) for side, cases in sides for x in cases]
    else:
        every = (x for cases in itertools.product(*parts) for x in _apply(algebra, term, cases))
        found = list(itertools.islice(every, MOST_CASES + 1))
    if len(found) > MOST_CASES:
        raise NotBoolean
    constants: dict[bytes, Case] = {}
    varying = []
    for case in found:
        if case.where is algebra.zeros:
            continue
        if case.byte and len(set(map(repr, case.values.tolist()))) > 1:
            varying.append(case)
        else:
            known = constants.get(key := case.values[:1].tobytes())
            where = case.where | known.where if known else case.where
            constants[key] = Case(where, None, case.values[:1])
    found = [*varying, *constants.values()]
    if len(found) > 1 and all(_is_binary(case.values) for case in found):
        return flag(algebra, found)
    return found


def _logic(term: Term, operands: Sequence[Value]) -> Bits | None:
    """The term as a truth table, if it takes flags to a flag."""
    flags = [at for at, each in enumerate(operands) if isinstance(each, Bits)]
    if not flags or len(operands) > 3:
        return None
    algebra = next(each for each in operands if isinstance(each, Bits)).algebra
    if term.kind is Kind.SELECT or (term.type.value == "bool" and term.data in _CONNECTIVES):
        try:
            bits = [flag(algebra, each) for each in operands]
        except NotBoolean:
            return None
        if term.kind is Kind.SELECT:
            return select(*bits)
        return ~bits[0] if term.data is Op.NOT else algebra.logic(term.data.value, *bits)
    digits: list[Bits] = []
    columns: list[Array] = []
    rows = np.arange(1 << len(operands))
    for value, each in zip(operands, term.operands, strict=True):
        if not isinstance(value, Bits) and len(value) == 1 and not value[0].byte:
            columns.append(value[0].values)
        elif isinstance(value, Bits) or all(_is_binary(case.values) for case in value):
            columns.append((rows >> len(digits) & 1).astype(each.type.value))
            digits.append(flag(algebra, value))
        else:
            return None
    results = compute(term.kind, term.type, term.data, columns)[: 1 << len(digits)]
    if not _is_binary(results):
        return None
    return member(digits, sum(int(x) << at for at, x in enumerate(results.tolist())))


_CONNECTIVES = (Op.AND, Op.OR, Op.XOR, Op.NOT)


def _apply(algebra: Algebra, term: Term, cases: Sequence[Case]) -> Iterator[Case]:
    where = algebra.intersection(case.where for case in cases)
    symbols = list(dict.fromkeys(case.byte for case in cases if case.byte))
    if where is algebra.zeros:
        return
    if len(symbols) <= 1:
        values = compute(term.kind, term.type, term.data, [case.values for case in cases])
        yield Case(where, next(iter(symbols), None), values)
    elif term.kind is Kind.APPLY and term.data in (Op.EQ, Op.NE) and _alike(*cases):
        a, b = ([advance(bit, each.distance) for bit in each.basis] for each in symbols)
        differ = algebra.union(x ^ y for x, y in zip(a, b, strict=True))
        yield Case(where & differ, None, np.array([term.data is Op.NE]))
        yield Case(where & ~differ, None, np.array([term.data is Op.EQ]))
    else:
        varying = [at for at, case in enumerate(cases) if case.byte]
        at = min(varying, key=lambda at: len(np.unique(cases[at].values)))
        for part in _split(cases[at]):
            yield from _apply(algebra, term, [*cases[:at], part, *cases[at + 1 :]])


def _alike(a: Case, b: Case) -> bool:
    """Whether the values are equal just when the bytes are."""
    return np.array_equal(a.values, b.values) and len(np.unique(a.values)) == len(a.values)


def _split(case: Case) -> Iterator[Case]:
    spellings = case.values.view(f"u{case.values.itemsize}")  # which tell NaNs and zeros apart
    for each in np.unique(spellings):
        yield Case(_marks(case, spellings == each), None, case.values[spellings == each][:1])


def _marks(case: Case, wanted: Array) -> Bits:
    if case.byte:
        return case.where & case.byte.among(wanted)
    return case.where if wanted[0] else case.where.algebra.zeros


def _cases(value: Value, term: Term) -> list[Case]:
    if not isinstance(value, Bits):
        return value
    one, zero = (np.array([each], term.type.value) for each in (1, 0))
    return [Case(value, None, one), Case(~value, None, zero)]


def _is_binary(values: Array) -> bool:
    kind = values.dtype.kind
    return kind == "b" or (kind != "f" and bool(((values == 0) | (values == 1)).all()))
