"""One firing of a stream kernel, as a piece of a nest."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from polyopt.base.errors import Span
from polyopt.base.scalars import Scalar
from polyopt.dataflow.graph import Body
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import Access, Assign, Block, Const, Expr, Role, Variable
from polyopt.nest.scanning import fresh_name

NEGATIVE_PEEK = "cannot peek at place {0}, which is before the front of the stream"
REPEATS = "a firing of `{0}` pops nothing and changes no state, so it would repeat for ever"


class Rates(NamedTuple):
    """How many items a firing takes and must see of each input, and gives to each output."""

    pops: tuple[int, ...]
    peeks: tuple[int, ...]
    pushes: tuple[int, ...]


@dataclass(frozen=True)
class Firing(Body):
    """A port is an array. `arguments` has a key for each constant, table or state that is given.

    Without `rates`, reading an input's element i is `peek(i)`, and storing to a port is `pop` or
    `push`. With them, a subscript counts from where the firing began, and nothing marks a pop.
    """

    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    arguments: Mapping[Variable, str]
    body: Block
    span: Span
    rates: Rates | None = None

    @property
    def ports(self) -> tuple[Variable, ...]:
        return self.inputs + self.outputs

    @property
    def state(self) -> list[Variable]:
        written = walk.written(self.body)
        return [each for each in self.arguments if each in written]

    @property
    def variables(self) -> list[Variable]:
        used = (access.variable for access in walk.block_accesses(self.body))
        written = sorted(walk.written(self.body), key=lambda each: each.name)
        return list(dict.fromkeys([*self.ports, *self.arguments, *used, *written]))

    @property
    def local_arrays(self) -> list[Variable]:
        return [each for each in self.variables if each.shape and each.role is Role.LOCAL]

    def apart_from(self, taken: Collection[str]) -> Firing:
        """The same, with none of these names."""
        own, new = {each.name for each in self.variables}, {}
        for each in (each for each in self.variables if each.name in taken):
            own.add(name := fresh_name(each.name, lambda name: name in taken or name in own))
            new[each] = replace(each, name=name)
        return self.with_variables(new)

    def with_variables(self, new: Mapping[Variable, Variable]) -> Firing:
        inputs, outputs = (
            tuple(new.get(v, v) for v in side) for side in (self.inputs, self.outputs)
        )
        arguments = {new.get(each, each): key for each, key in self.arguments.items()}
        body = walk.with_variables(self.body, new)
        return replace(self, inputs=inputs, outputs=outputs, arguments=arguments, body=body)


def port(name: str, scalar: Scalar) -> Variable:
    return Variable(name, scalar, Role.SCRATCH, (affine(0),))


def peek(source: Variable, offset: Expr, span: Span | None = None) -> Access:
    return Access(source, (offset,), span)


def pop(source: Variable, span: Span | None = None) -> Assign:
    return push(source, Const(source.type.number(0), source.type), span)


def push(target: Variable, value: Expr, span: Span | None = None) -> Assign:
    return Assign(walk.element(target, affine(0)), value, span)
