"""Partitions of a computation's statements, found from relations between their operations."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from polyopt.nest.affine import Affine
from polyopt.nest.analysis.dependences import prime
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.points import Points
from polyopt.partitions.lattice import Function, Operations, Partition, linear

# An affine expression for each statement, in that statement's loop variables.
Functions = Mapping[Statement, Affine]
# Pairs of operations of two statements, with the second one's variables primed.
Relation = tuple[Statement, Statement, Points]


@functools.lru_cache(maxsize=256)
def operations_of(statements: tuple[Statement, ...]) -> Operations:
    sizes: set[str] = set()
    for statement in statements:
        for points in (statement.domain, *(each.points for each in statement.references)):
            sizes |= set(points.names()) - set(statement.variables)
        for value in (v for each in statement.references for v in each.element if v is not None):
            sizes |= value.names() - set(statement.variables)
    return Operations(
        tuple((statement.name, statement.variables) for statement in statements),
        tuple(sorted(sizes)),
        tuple((each.name, zero) for each in statements for zero in each.domain.equalities()),
    )


def partition_by(statements: tuple[Statement, ...], functions: Iterable[Functions]) -> Partition:
    """The partition by those of the functions that are linear."""
    named = ({each.name: function[each] for each in statements} for function in functions)
    kept = (function for function in named if all(v.is_linear for v in function.values()))
    return Partition.of(operations_of(statements), kept)


def by_statement(statements: Iterable[Statement], function: Function) -> Functions:
    return {statement: function[statement.name] for statement in statements}


def joining(statements: tuple[Statement, ...], relations: Iterable[Relation]) -> Partition:
    """The finest affine partition that keeps every related pair in one cell."""
    operations = operations_of(statements)
    differences = (row for each in relations for row in _differences(operations, *each))
    return Partition.separating_all_but(operations, differences)


def _differences(
    operations: Operations, first: Statement, second: Statement, pairs: Points
) -> Iterator[linear.Row]:
    """A generator of the pairs' affine hull, in homogeneous coordinates, is one difference."""
    names = [*first.variables, *map(prime, second.variables), *operations.sizes]
    # An outer level may have brought in a size that these statements do not use.
    if foreign := [name for name in pairs.names() if name not in names]:
        pairs = pairs.without(foreign)
    hull = ((*linear.coefficients(zero, names), zero.constant) for zero in pairs.equalities())
    for generator in linear.kernel(hull, len(names) + 1):
        value = dict(zip([*names, None], generator, strict=True))
        primed = value | {name: value[prime(name)] for name in second.variables}
        yield tuple(
            (value[name] if label == first.name else 0)
            - (primed[name] if label == second.name else 0)
            for label, name in operations.columns
        )


def freedom(statement: Statement, functions: Iterable[Functions]) -> linear.Rows:
    """The directions in which the statement's operations extend within a cell."""
    return _freedom(statement, tuple([function[statement] for function in functions]))


@functools.lru_cache(maxsize=4096)
def _freedom(statement: Statement, values: tuple[Affine, ...]) -> linear.Rows:
    fixed = [value for value in values if value.is_linear]
    fixed += [zero for _, zero in operations_of((statement,)).zeros]
    rows = (linear.coefficients(value, statement.variables) for value in fixed)
    return linear.kernel(rows, len(statement.variables))


def determines(statement: Statement, functions: Iterable[Functions], names: Sequence[str]) -> bool:
    """Whether these loop variables are constant within each cell."""
    positions = [statement.variables.index(name) for name in names]
    return not any(row[at] for row in freedom(statement, functions) for at in positions)
