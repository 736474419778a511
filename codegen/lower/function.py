"""Lowering a whole nest: its parameters, the checks before it, its local arrays and its results."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.elementary import Elementary
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.lower.statements import Statements
from polyopt.nest.affine import affine
from polyopt.nest.analysis.bounds import Precondition
from polyopt.nest.ir import Nest, Role, Variable


def lower(
    nest: Nest,
    preconditions: Sequence[Precondition],
    machine: Machine,
    *,
    checked: bool,
    disjoint: bool,
    fuse: bool,
) -> low.Function:
    """The parameters are the arguments in order, and then a buffer for each result."""
    elementary = Elementary(nest.body, machine)
    expressions = Expressions(build.Code(), checked, nest.span, cpu=machine, elementary=elementary)
    statements = Statements(expressions, machine)
    return lower_with(statements, nest, preconditions, disjoint=disjoint, fuse=fuse)


def lower_with(
    statements: Statements,
    nest: Nest,
    preconditions: Sequence[Precondition],
    *,
    disjoint: bool,
    fuse: bool,
) -> low.Function:
    code = statements.code
    results = [each for each in nest.variables if each.role is Role.RESULT]
    with code.block() as body:
        parameters = enter(nest, preconditions, code)
        local_arrays = [each for each in nest.variables if each.shape and each.role is Role.LOCAL]
        statements.scope(local_arrays, nest.body, SCALAR)

        for result in results:
            buffer = arrays.buffer_of(result)
            if not result.shape:
                buffer = arrays.buffer_of(outlet(result))
                code.add(low.Store(buffer, build.index(0), SCALAR.register(result)))
            parameters.append(buffer)
    return low.Function(nest.name, tuple(parameters), tuple(body), disjoint, fuse)


def enter(
    nest: Nest, preconditions: Sequence[Precondition], code: build.Code
) -> list[low.Buffer | low.Var]:
    """Writes what comes before the loops, and gives the parameters for the arguments."""
    parameters: list[low.Buffer | low.Var] = []
    for argument in nest.arguments:
        if argument.shape:
            parameters += arrays.argument_parameters(argument)
        elif argument.role is Role.SIZE:
            given = low.Var(f"{argument.name}%given", low.Type(argument.type))
            code.add(low.Set(low.Var(argument.name, low.INDEX), build.cast(given, Scalar.I64)))
            parameters.append(given)
        else:
            parameters.append(SCALAR.register(argument))
    for each in preconditions:
        code.fail_if(SCALAR.holds(each.violated), each.fault, *map(SCALAR.value, each.values))
    return parameters


def outlet(result: Variable) -> Variable:
    """The array in which a result is handed back."""
    if result.shape:
        return result
    return Variable(f"{result.name}%out", result.type, Role.SCRATCH, (affine(1),))
