"""The variables that a plan adds to a nest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import AffineLike, affine
from polyopt.nest.ir import Access, Loop, Nest, Role, Variable
from polyopt.nest.scanning import fresh_name
from polyopt.nest.storage import Storage


@dataclass
class Scratch:
    """Hands out variables with unused names, and keeps account of the large ones."""

    machine: Machine
    taken: set[str]
    storage: list[Storage] = field(default_factory=list)

    @classmethod
    def beside(cls, nest: Nest, machine: Machine) -> Scratch:
        used = [access.variable for access in walk.block_accesses(nest.body)]
        taken = {variable.name for variable in (*nest.arguments, *nest.variables, *used)}
        taken |= {node.variable for node in walk.nodes(nest.body) if isinstance(node, Loop)}
        return cls(machine, taken)

    def name(self, wanted: str) -> str:
        name = fresh_name(wanted, self.taken.__contains__)
        self.taken.add(name)
        return name

    def array(self, wanted: str, kind: Scalar, shape: Sequence[AffineLike]) -> Variable:
        return Variable(self.name(wanted), kind, Role.SCRATCH, tuple(map(affine, shape)))

    def scalar(self, wanted: str, kind: Scalar) -> Access:
        return Access(Variable(self.name(wanted), kind, Role.SCRATCH))
