"""The lattice of affine partitions.

Two operations share a cell when every function of the partition agrees on them, so a partition is
the row space of its functions. Refinement adds row spaces, and coarsening intersects them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from polyopt.base.errors import ScheduleError
from polyopt.base.locks import cached_property
from polyopt.nest.affine import Affine, affine
from polyopt.nest.affine_text import parse_affine
from polyopt.partitions.lattice import linear
from polyopt.partitions.lattice.linear import Row, Rows

# One function of a partition: an affine expression for each statement.
Function = Mapping[str, Affine]


@dataclass(frozen=True)
class Operations:
    """What is partitioned: named statements with their loop variables, at any sizes.

    `zeros` are expressions that vanish throughout a statement's domain.
    """

    statements: tuple[tuple[str, tuple[str, ...]], ...]
    sizes: tuple[str, ...] = ()
    zeros: tuple[tuple[str, Affine], ...] = ()

    @cached_property
    def columns(self) -> tuple[tuple[str, str | None], ...]:
        """A statement and a name for each coefficient; None stands for the constant."""
        loops = [(label, name) for label, variables in self.statements for name in variables]
        offsets = [(label, name) for label, _ in self.statements for name in (*self.sizes, None)]
        return (*loops, *offsets)

    @cached_property
    def trivial(self) -> Rows:
        """The functions that tell no two operations apart."""
        shared = (tuple(int(name == each) for _, name in self.columns) for each in self.sizes)
        one = tuple(int(name is None) for _, name in self.columns)
        return linear.span([one, *shared, *(self.row({label: z}) for label, z in self.zeros)])

    def row(self, function: Function) -> Row:
        values = ((function.get(label, Affine()), name) for label, name in self.columns)
        return tuple(v.constant if name is None else v.coefficient(name) for v, name in values)

    def function(self, row: Row) -> dict[str, Affine]:
        function = {label: Affine() for label, _ in self.statements}
        for (label, name), c in zip(self.columns, row, strict=True):
            if c:
                function[label] += affine(1 if name is None else name) * c
        return function


class Partition:
    """An affine partition of a set of operations.

    `Partition("l + i", over="l, i, k")` puts the iterations with equal `l + i` in one cell.
    Several functions are separated by commas or given as a list, and none gives the top, which has
    one cell. `a & b` refines, `a | b` coarsens, and `a <= b` says that `a` is at least as fine.
    """

    operations: Operations
    rows: Rows

    def __init__(self, functions: str | Sequence[str] = (), *, over: str | Sequence[str]) -> None:
        variables = _listed(over)
        if len(set(variables)) < len(variables) or not all(map(str.isidentifier, variables)):
            raise ScheduleError(f"`over` must list distinct variable names, not {over!r}")
        values = [parse_affine(text, variables) for text in _listed(functions)]
        for value in values:
            if not value.is_linear:
                raise ScheduleError(f"`{value}` divides, so its cells are not an affine partition")
        self.operations = Operations((("", variables),))
        self.rows = Partition.over(variables, values).rows

    @classmethod
    def spanning(cls, operations: Operations, rows: Iterable[Row]) -> Partition:
        partition = cls.__new__(cls)
        partition.operations = operations
        partition.rows = linear.span([*operations.trivial, *rows])
        return partition

    @classmethod
    def of(cls, operations: Operations, functions: Iterable[Function] = ()) -> Partition:
        return cls.spanning(operations, map(operations.row, functions))

    @classmethod
    def over(cls, variables: Sequence[str], values: Iterable[Affine]) -> Partition:
        """A partition of a single statement. Other names count as constants."""
        return cls.of(Operations((("", tuple(variables)),)), ({"": value} for value in values))

    @classmethod
    def separating_all_but(cls, operations: Operations, differences: Iterable[Row]) -> Partition:
        """The finest partition whose functions are blind to these differences of operations."""
        return cls.spanning(operations, linear.kernel(differences, len(operations.columns)))

    @property
    def rank(self) -> int:
        """The number of independent functions: the dimension of the set of cells."""
        return len(self.rows) - len(self.operations.trivial)

    def functions(self, beyond: Partition | None = None) -> list[dict[str, Affine]]:
        """A simple basis of the functions, or of those that a coarser partition lacks."""
        known = self.operations.trivial if beyond is None else beyond.rows
        rows = linear.span(linear.remainder(row, known) for row in self.rows)
        return [self.operations.function(row) for row in rows]

    def __iter__(self) -> Iterator[Affine]:
        """The functions of a partition of a single statement."""
        return (value for function in self.functions() for value in function.values())

    def __and__(self, other: Partition) -> Partition:
        if not isinstance(other, Partition):
            return NotImplemented
        return Partition.spanning(self._shared(other), self.rows + other.rows)

    def __or__(self, other: Partition) -> Partition:
        if not isinstance(other, Partition):
            return NotImplemented
        width = len(self._shared(other).columns)
        return Partition.spanning(
            self.operations, linear.intersection(self.rows, other.rows, width)
        )

    def __le__(self, other: Partition) -> bool:
        if not isinstance(other, Partition):
            return NotImplemented
        self._shared(other)
        return not any(any(linear.remainder(row, self.rows)) for row in other.rows)

    def __lt__(self, other: Partition) -> bool:
        return self <= other and self != other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Partition):
            return NotImplemented
        return (self.operations, self.rows) == (other.operations, other.rows)

    def __hash__(self) -> int:
        return hash(self.rows)

    def __str__(self) -> str:
        functions = self.functions()
        labels = [label for label, _ in self.operations.statements]
        texts = [", ".join(str(function[label]) for function in functions) for label in labels]
        if len(set(texts)) > 1:
            texts = [f"{label}: {text}" for label, text in zip(labels, texts, strict=True)]
        return f"J({'; '.join(dict.fromkeys(texts))})"

    def __repr__(self) -> str:
        if len(self.operations.statements) > 1:
            return f"<Partition {self}>"
        variables = ", ".join(self.operations.statements[0][1])
        return f'Partition("{", ".join(map(str, self))}", over="{variables}")'

    def _shared(self, other: Partition) -> Operations:
        if self.operations != other.operations:
            raise ScheduleError(f"{self!r} and {other!r} are not over the same variables")
        return self.operations


def _listed(items: str | Sequence[str]) -> tuple[str, ...]:
    parts = items.split(",") if isinstance(items, str) else items
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise ScheduleError(f"expected a string or a list of strings, not {items!r}")
    return tuple(part.strip() for part in parts if part.strip())
