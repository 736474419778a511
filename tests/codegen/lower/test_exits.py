"""Random nests of loops that are left early, in each printer, against a walk of the tree."""

import itertools
import random

import numpy as np
import pytest

from polyopt.api.calls.cpu import CpuCall
from polyopt.base.errors import Fault, Span
from polyopt.base.operators import Op
from polyopt.base.options import Options
from polyopt.base.scalars import Scalar
from polyopt.codegen.c.standalone import standalone_text
from polyopt.nest.affine import affine
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Const,
    DataLoop,
    Exit,
    If,
    Index,
    Loop,
    Nest,
    Raise,
    Role,
    Scope,
    Variable,
    While,
)
from polyopt.nest.printer import to_python
from polyopt.passes import c, cpu
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from tests.codegen.c import c_harness

SPAN = Span("exits.py", 1, 0, 1, "x")
OUT = Variable("out", Scalar.I64, Role.ARGUMENT, (affine("out.shape[0]"),), 0)
ROW = Access(OUT, (Index(affine("row")),))
STATE, OTHER = (Access(Variable(name, Scalar.I64, Role.LOCAL)) for name in ("state", "other"))
APPLY = {Op.ADD: int.__add__, Op.MUL: int.__mul__, Op.MOD: int.__mod__, Op.EQ: int.__eq__}
APPLY[Op.LT] = int.__lt__


def apply(op, *operands):
    return Apply(op, tuple(Const(e, Scalar.I64) if isinstance(e, int) else e for e in operands))


class Maker:
    """Each step stirs a hash, which so records the way that was taken."""

    def __init__(self, seed):
        self.rng, self.serials, self.scalars = random.Random(seed), itertools.count(), []
        self.raises = seed % 4 == 0

    def nest(self):
        first = (Assign(STATE, ROW), Assign(OTHER, ROW))
        body = (*first, *self.block((), 4), Assign(ROW, apply(Op.ADD, STATE, OTHER)))
        body = (Loop("row", affine(0), OUT.shape[0], 1, body),)
        if self.raises:
            body = (While("all", (*body, Exit("all"))),)
        variables = (STATE.variable, OTHER.variable, *self.scalars)
        return Nest("f", (OUT,), variables, body, None, SPAN)

    def scalar(self):
        self.scalars.append(Variable(f"s{next(self.serials)}", Scalar.I64, Role.LOCAL))
        return Access(self.scalars[-1])

    def stir(self, term):
        return Assign(STATE, apply(Op.MOD, apply(Op.ADD, apply(Op.MUL, STATE, 31), term), 10007))

    def chance(self, odds):
        return apply(Op.EQ, apply(Op.MOD, STATE, odds), 0)

    def block(self, labels, depth):
        nodes = (self.nodes(labels, depth) for _ in range(self.rng.randint(1, 3)))
        return (self.stir(next(self.serials)), *itertools.chain.from_iterable(nodes))

    def nodes(self, labels, depth):
        rng, label = self.rng, f"L{next(self.serials)}"
        kind = rng.randrange(9 if depth else 2)

        def inner(*own):
            return self.block((*labels, *own), depth - 1)

        def counted(body):
            if rng.random() < 0.5:
                return Loop(f"i{label}", affine(0), affine(rng.choice([3, 17])), 1, body)
            return DataLoop(
                self.scalar().variable, apply(Op.MOD, STATE, 4), Index(affine(4)), 1, body
            )

        if kind < 2 and self.raises and rng.random() < 0.1:
            return (If(self.chance(997), (Raise(Fault(ValueError, "at {0}", SPAN), (STATE,)),)),)
        if kind < 2:
            jump = (Exit(rng.choice(labels)),) if labels else ()
            return (If(self.chance(3), (Assign(OTHER, STATE), *jump)), self.stir(OTHER))
        if kind == 2:
            return (If(self.chance(2), inner(), inner()),)
        if kind == 3:
            return (counted(inner()),)
        if kind == 4:
            return (
                While(label, (counted(inner(label)), *inner()[: rng.randrange(3)], Exit(label))),
            )
        if kind == 5:
            return (While(label, (*inner(label), Exit(label))),)
        turn = self.scalar()
        test, step = apply(Op.LT, turn, 3), Assign(turn, apply(Op.ADD, turn, 1))
        body = (step, *inner(label))
        if kind == 6:
            body = (If(test, body, (*inner()[: rng.randrange(3)], Exit(label))),)
        else:
            body = (*body, If(test, (), (Exit(label),)))
        return Assign(turn, apply(Op.MOD, STATE, 2)), While(label, body)


class Left(Exception):
    pass


def evaluate(expr, values):
    match expr:
        case Const(value):
            return value
        case Index(value):
            return value.evaluate(values)
        case Apply(op, operands):
            return APPLY[op](*(evaluate(each, values) for each in operands))
    return values[expr.variable.name]


def walk_through(block, values):
    for node in block:
        match node:
            case Assign(target, value):
                values[target.variable.name] = evaluate(value, values)
            case If(test, then, otherwise):
                walk_through(then if evaluate(test, values) else otherwise, values)
            case Loop(name, start, stop, _, body):
                for turn in range(start.constant, stop.constant):
                    values[name] = turn
                    walk_through(body, values)
            case DataLoop(counter, start, stop, _, body):
                for turn in range(evaluate(start, values), evaluate(stop, values)):
                    values[counter.name] = turn
                    walk_through(body, values)
            case While(label, body):
                try:
                    while True:
                        walk_through(body, values)
                except Left as left:
                    if left.args != (label,):
                        raise
            case Exit(label):
                raise Left(label)
            case Raise(fault, given):
                raise fault.exception(*(evaluate(each, values) for each in given))


def walked(nest, out):
    loop = nest.body[0] if isinstance(nest.body[0], Loop) else nest.body[0].body[0]
    for row in range(len(out)):
        values = {"out": int(out[row])}
        walk_through(loop.body, values)
        out[row] = values["out"]


def ending(run):
    out = np.arange(24)
    try:
        run(out)
    except ValueError as error:
        return out.tolist(), str(error).split("at ")[1].split()[0]
    return out.tolist(), None


def compiled(nest, careful=False):
    made = cpu.compile_nest(nest, Options(), host.machine(None), careful)
    return lambda out: CpuCall(nest, loading.load(made.code))([out], [out], 2)


@pytest.mark.parametrize("seed", range(60))
def test_printed_python_goes_the_same_way(seed):
    nest, namespace = Maker(seed).nest(), {}
    exec(to_python(nest), namespace)
    assert ending(namespace["f"]) == ending(lambda out: walked(nest, out))


@pytest.mark.parametrize("seed", range(8))
def test_machine_code_and_c_go_the_same_way(seed, tmp_path):
    nest = Maker(seed).nest()
    expected, message = ending(lambda out: walked(nest, out))
    assert ending(compiled(nest)) == (expected, message)
    function = c_harness.load(c.emit(nest, Options(), host.machine(None)), tmp_path)
    assert bool(function(out := np.arange(24))) == bool(message)
    assert out.tolist() == expected


def test_an_exit_releases_the_memory_that_it_leaves():
    room = Variable("room", Scalar.I64, Role.SCRATCH, (affine("out.shape[0]"),))
    place = Access(room, ROW.subscripts)
    leaving = If(apply(Op.LT, place, 3), (Exit("L"),))
    scope = Scope((room,), (Assign(place, ROW), leaving, Assign(ROW, apply(Op.MUL, place, 2))))
    body = (Loop("row", affine(0), OUT.shape[0], 1, (While("L", (scope, Exit("L"))),)),)
    nest = Nest("f", (OUT,), (), body, None, SPAN)
    compiled(nest, careful=True)(out := np.arange(5))
    assert out.tolist() == [0, 1, 2, 6, 8]
    _, function = cpu.lowered(nest, Options(), machine := host.machine(None), careful=True)
    lines = [
        each.strip() for each in standalone_text(nest, function, function, machine).split("\n")
    ]
    assert lines[lines.index("goto done1;") - 1] == "release(room);"
