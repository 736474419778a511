"""Lowering a whole nest: its parameters, the checks before it, its local arrays and its results."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from polyopt.base.errors import InternalError
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.elementary import Elementary
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.lower.scopes import fixed_arrays, with_late_arrays
from polyopt.codegen.lower.statements import Statements
from polyopt.nest.affine import affine
from polyopt.nest.analysis.bounds import Precondition
from polyopt.nest.ir import Nest, Role, Variable
from polyopt.runtime.native.support import OWNER_WORDS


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
    changing = {name for v in nest.variables if v.resized for n in v.shape for name in n.names()}
    if any(extent.names() & changing for each in fixed_arrays(nest) for extent in each.shape):
        raise InternalError("an array that is made at entry has the shape of a resized one")
    elementary = Elementary(nest.body, machine)
    expressions = Expressions(
        build.Code(), checked, nest.span, cpu=machine, elementary=elementary, wraps=nest.wraps
    )
    statements = Statements(expressions, machine)
    nest = with_late_arrays(nest)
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
    resized = [each for each in nest.variables if each.resized]
    with code.block() as body:
        parameters = enter(nest, preconditions, code)
        with ExitStack() as stack:
            for each in resized:
                moving = functools.partial(low.Allocate, arrays.buffer_of(each), build.index(0))
                stack.enter_context(code.inside(functools.partial(moving, moves=True)))
            statements.scope(fixed_arrays(nest), nest.body, SCALAR)
            for result in results:
                code.add(*_hand_back(result))
    parameters += (arrays.buffer_of(outlet(each)) for each in results)
    return low.Function(nest.name, tuple(parameters), tuple(body), disjoint, fuse)


def _hand_back(result: Variable) -> Iterator[low.Stmt]:
    buffer = arrays.buffer_of(outlet(result))
    if result.resized:
        yield low.Surrender(arrays.buffer_of(result), buffer)
        for at, extent in enumerate(result.shape, OWNER_WORDS):
            yield low.Store(buffer, build.index(at), SCALAR.value(extent))
    elif not result.shape:
        yield low.Store(buffer, build.index(0), SCALAR.register(result))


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
    """The array in which a result is handed back, or else its memory and its extents."""
    if result.resized:
        words = affine(OWNER_WORDS + len(result.shape))
        return Variable(f"{result.name}%out", Scalar.I64, Role.SCRATCH, (words,))
    if result.shape:
        return result
    return Variable(f"{result.name}%out", result.type, Role.SCRATCH, (affine(1),))
