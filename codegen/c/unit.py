"""What every emitted file has: the functions of a kernel, and the settings that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from polyopt.base.machine import Machine
from polyopt.codegen import low
from polyopt.codegen.c import syntax
from polyopt.codegen.c.algebra import Magnitudes
from polyopt.codegen.c.expressions import MaskSizes
from polyopt.codegen.c.library import Library
from polyopt.codegen.c.names import Names
from polyopt.codegen.c.prepare import prepare
from polyopt.codegen.c.statements import Context, Input, Routine, Unit, Writer
from polyopt.nest.ir import SIZE_LIMIT, Nest, Role, Variable

SIZE_BITS = SIZE_LIMIT.bit_length() - 1


@dataclass(frozen=True)
class Group:
    """The parameters of the low IR that stand for one variable of the nest."""

    variable: Variable
    value: Input
    extents: tuple[low.Var, ...] = ()
    strides: tuple[low.Var, ...] = ()

    @property
    def sizes(self) -> tuple[low.Var, ...]:
        if isinstance(self.value, low.Var) and self.variable.role is Role.SIZE:
            return (self.value,)
        return self.extents

    @property
    def passed(self) -> tuple[Input, ...]:
        """The stride that is known to be 1 is left out."""
        strides = (s for axis, s in enumerate(self.strides) if axis != self.variable.unit_axis)
        return self.value, *self.extents, *strides


def groups(nest: Nest, function: low.Function) -> list[Group]:
    rest = list(function.parameters)
    found = []
    for variable in (*nest.arguments, *(v for v in nest.variables if v.role is Role.RESULT)):
        rank = 0 if variable.role is Role.RESULT else len(variable.shape)
        numbers = tuple(each for each in rest[1 : 1 + 2 * rank] if isinstance(each, low.Var))
        found.append(Group(variable, rest[0], numbers[:rank], numbers[rank:]))
        del rest[: 1 + 2 * rank]
    return found


def define(
    unit: Unit,
    function: low.Function,
    sizes: Collection[low.Var],
    machine: Machine,
    name: str,
    remark: str,
) -> Routine:
    """Its caller must keep the sizes within `SIZE_LIMIT`."""
    function = prepare(function, machine.vector_bytes)
    magnitudes = Magnitudes(function.body, sizes, SIZE_LIMIT)
    context = Context(unit, function, name, magnitudes, MaskSizes(function.body))
    return Writer(context).define(name, function.body, remark)


def definitions(unit: Unit) -> list[str]:
    """The unit's text, which leaves the compiler's settings as it found them."""
    has_vectors = bool(unit.library.types)
    opening = [
        "/* `a * b + c` rounds twice, as it is written. */",
        "#ifdef __clang__",
        "#pragma clang fp contract(off)",
        "#else",
        "#pragma GCC push_options",
        '#pragma GCC optimize("fp-contract=off")',
        "#endif",
    ]
    closing = [
        "#ifdef __clang__",
        "#pragma STDC FP_CONTRACT DEFAULT",
        "#else",
        "#pragma GCC pop_options",
        "#endif",
    ]
    if has_vectors:
        opening += [
            "",
            "/* No vector leaves this file, so how vectors are passed is of no concern. */",
            '#pragma GCC diagnostic ignored "-Wpsabi"',
        ]
    functions = [line for each in unit.definitions for line in ("", *each)]
    return syntax.wrapped([*opening, "", *unit.library.lines(), *functions, "", *closing])


def advice(machine: Machine) -> str:
    return (
        f"It runs on any processor, and is shaped for {machine.vector_registers} vector registers "
        f"of {8 * machine.vector_bytes} bits. Compile it with GCC or clang: "
        "-O3 -march=native -fopenmp -fno-math-errno."
    )


def footprint(
    library: Library, names: Names, pointer: str, axes: Iterable[tuple[str, str]]
) -> tuple[str, list[str]]:
    """A variable and its declaration, from the extent and the stride of each axis."""
    library.fixed("footprint")
    pairs = [f"{{{extent}, {stride}}}" for extent, stride in axes]
    table, span = (names.fresh(f"{pointer.rstrip('_')}_{word}") for word in ("axes", "span"))
    return span, [
        f"const int64_t {table}[][2] = {{{', '.join(pairs)}}};",
        f"footprint {span} = footprint_of({pointer}, sizeof *{pointer}, {len(pairs)}, {table});",
    ]


def entanglements(
    library: Library, footprints: Mapping[low.Buffer, str], written: Collection[low.Buffer]
) -> list[str]:
    """The ways in which a write may reach an array other than by its own subscripts."""
    buffers = list(footprints)
    return [
        f"{library.fixed('overlap')}({footprints[first]}, {footprints[second]})"
        for at, first in enumerate(buffers)
        for second in buffers[at + 1 :]
        if first in written or second in written
    ]
