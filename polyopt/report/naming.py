"""The analysis's expressions, references and partitions, spelled with the user's own names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from polyopt.nest.affine import Affine, Atom, Condition, Constraint, Quotient
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Access, Index
from polyopt.nest.printer import expression_text
from polyopt.partitions.lattice import Partition
from polyopt.report import model


def affine_text(value: Affine, loops: Sequence[str]) -> str:
    """With the variables in loop order, as in `l + i`."""
    return str(_in_loop_order(value, loops))


def _in_loop_order(value: Affine, loops: Sequence[str]) -> Affine:
    """Not in normal form, and so fit only for printing."""

    def ordered(atom: Atom) -> Atom:
        if isinstance(atom, Quotient):
            return Quotient(_in_loop_order(atom.dividend, loops), atom.divisor)
        return atom

    def place(term: tuple[Atom, int]) -> int:
        return next((at for at, name in enumerate(loops) if name == term[0]), len(loops))

    terms = sorted(((ordered(atom), c) for atom, c in value.terms), key=place)
    return Affine(tuple(terms), value.constant)


def condition_text(condition: Condition, loops: Sequence[str]) -> str:
    if not isinstance(condition, Constraint) or condition.is_equality:
        return str(condition)
    large = Affine(tuple(term for term in condition.value.terms if term[1] > 0))
    return f"{affine_text(large - condition.value, loops)} <= {affine_text(large, loops)}"


def functions_text(values: Iterable[Affine], statement: Statement) -> tuple[str, ...]:
    return tuple(affine_text(value, statement.variables) for value in values)


def cells(partition: Partition) -> model.Cells:
    functions = partition.functions()
    return {
        label: tuple(affine_text(function[label], loops) for function in functions)
        for label, loops in partition.operations.statements
    }


def access_text(access: Access, loops: Sequence[str]) -> str:
    subscripts = (
        affine_text(each.value, loops) if isinstance(each, Index) else expression_text(each)
        for each in access.subscripts
    )
    name = access.variable.name
    return f"{name}[{', '.join(subscripts)}]" if access.subscripts else name


def reference_text(statement: Statement, reference: Reference) -> str:
    """As it was written, unless that text stands for several elements, as it may in a helper."""
    access = reference.access
    written = _written(access)
    others = (each.access for each in statement.references if each.access != access)
    if written is None or written in map(_written, others):
        return access_text(access, statement.variables)
    return written


def _written(access: Access) -> str | None:
    text = access.span.text if access.span and access.subscripts else ""
    return text if text.endswith("]") else None


def use(statement: Statement, reference: Reference) -> model.Use:
    span = reference.access.span or statement.span
    line = span.line if span else None
    return model.Use(statement.name, reference_text(statement, reference), line)


def identifier(name: str) -> str:
    """What the printed Python calls one of a plan's arrays."""
    return name if name.isidentifier() else re.sub(r"\W+", "_", name).rstrip("_")
