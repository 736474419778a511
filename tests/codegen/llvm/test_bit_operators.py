"""The low IR's operators on bits, on the host and on a machine with no instruction for them."""

import platform
import struct

import numpy as np
import pytest

from polyopt.base.scalars import Scalar
from polyopt.codegen.llvm.compile import compile_function
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Script
from polyopt.runtime import host
from polyopt.runtime.jit import loading

pytestmark = pytest.mark.parametrize("cpu", [None] + ["x86-64"] * (platform.machine() == "x86_64"))


def applied(op, cpu, scalar, lanes, count):
    """Random operands, and what the operator makes of them."""
    noise = np.random.default_rng(lanes).bytes(count * lanes * scalar.size)
    operands = np.frombuffer(noise, scalar.value).reshape(count, lanes)
    script, result = Script(), np.zeros(lanes, scalar.value)
    given, out = script.array("given", scalar), script.array("out", scalar)
    first, *others = (given.load(k * lanes, lanes) for k in range(count))
    out[0] = first.bitwise(op, *others)
    entry = loading.load(compile_function(script.function("tested"), host.machine(cpu)))
    entry(struct.pack("2Q", operands.ctypes.data, result.ctypes.data), 1)
    return operands, result


@pytest.mark.parametrize("lanes", [1, 8])
def test_funnel(cpu, lanes):
    operands, result = applied(BitOp.FUNNEL, cpu, Scalar.U64, lanes, 3)
    wanted = [(a << 64 | b) << count % 64 >> 64 & 2**64 - 1 for a, b, count in operands.T.tolist()]
    assert result.tolist() == wanted


@pytest.mark.parametrize("lanes", [1, 2, 8, 16])
def test_transpose(cpu, lanes):
    operands, result = applied(BitOp.TRANSPOSE, cpu, Scalar.U64, lanes, 1)
    before, after = (
        np.unpackbits(each.view(np.uint8), bitorder="little").reshape(lanes, 8, 8)
        for each in (operands, result)
    )
    assert (after == before.swapaxes(1, 2)).all()


@pytest.mark.parametrize("lanes", [4, 16, 64])
def test_lookup(cpu, lanes):
    (indices, *table), result = applied(BitOp.LOOKUP, cpu, Scalar.U8, lanes, 3)
    assert (result == np.concatenate(table)[indices % (2 * lanes)]).all()
