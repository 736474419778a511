"""The filter kernel against a list comprehension, on each of its paths."""

import random

import numpy as np
import pytest

from polyopt.base.errors import ScheduleError, SpecError
from polyopt.base.scalars import Scalar
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.interpreter import run_graph
from polyopt.dataflow.bits.printer import graph_text
from polyopt.passes.graphs import compile_graph
from polyopt.runtime import host, memory
from polyopt.runtime.pipeline.runner import MODES, Job, Pipeline

TARGETS = [(None, None), (None, 64), ("haswell", None), ("x86-64", None), ("x86-64", 1024)]


def load(graph, cpu, block_bits):
    try:
        host.require_runnable(machine := host.machine(cpu))
    except ScheduleError as error:
        pytest.skip(error.message)
    return Pipeline(compile_graph(graph, machine, block_bits))


def masks(seed):
    rng = np.random.default_rng(seed)
    for size in (0, 1, 63, 64, 65, 511, 512, 513, 1024, 2049, 20_000):
        for density in (0, 0.02, 0.5, 0.99, 1):
            yield rng, rng.random(size) < density


def run(pipeline, sources, size, dtype, rng):
    """Also checks that nothing is written past the sink's room."""
    room = size + 2 * pipeline.graph.block_bits
    sink = np.full(room + 256, 77, dtype)
    job = Job([(memory.address(each), size) for each in sources], [(memory.address(sink), room)])
    segment = int(rng.choice([1, 700, 8192]))
    ((given,),) = pipeline.run([job], str(rng.choice(MODES)), int(rng.integers(1, 4)), segment)
    assert (sink[room:] == 77).all()
    return sink[:given]


@pytest.mark.parametrize(("cpu", "block_bits"), TARGETS)
@pytest.mark.parametrize("scalar", [Scalar.U8, Scalar.I16, Scalar.U32, Scalar.I64])
def test_integers(scalar, cpu, block_bits):
    assembly, dtype = Assembly(), np.dtype(f"u{scalar.size}")
    kept = assembly.filter(assembly.source("items", scalar), assembly.source("mask", Scalar.BOOL))
    pipeline = load(assembly.graph(kept), cpu, block_bits)
    for rng, mask in masks(1):
        items = np.frombuffer(rng.bytes(len(mask) * scalar.size), dtype)
        bitmap = np.packbits(mask, bitorder="little").tobytes() + bytes(128)
        assert np.array_equal(run(pipeline, [items, bitmap], len(mask), dtype, rng), items[mask])


def odd_bytes(streams):
    """The low bits of the odd bytes, and how many marks each of those streams has."""
    assembly = Assembly()
    basis = assembly.transpose(assembly.source("text"))
    kept = assembly.filter(*assembly.program("odd", items=basis[:streams], mask=basis[:1]))
    return assembly, kept


@pytest.mark.sample(5)
@pytest.mark.parametrize(("cpu", "block_bits"), TARGETS)
@pytest.mark.parametrize("streams", [1, 3, 8])
def test_bit_streams(streams, cpu, block_bits):
    assembly, kept = odd_bytes(streams)
    pipeline = load(assembly.graph(assembly.untranspose(kept)), cpu, block_bits)
    counter = load(assembly.graph(assembly.count(kept)), cpu, block_bits)
    for rng, mask in masks(2):
        text = rng.integers(0, 128, len(mask), np.uint8) * 2 + mask
        expected = text[mask] & (1 << streams) - 1
        assert np.array_equal(run(pipeline, [text], len(text), np.uint8, rng), expected)
        totals = np.zeros(streams, np.int64)  # these show marks left past the end
        counter.run([Job([(memory.address(text), len(text))], [(memory.address(totals), 1)])])
        assert totals.tolist() == [np.count_nonzero(expected >> k & 1) for k in range(streams)]


def test_the_interpreter_and_the_printer():
    text = random.Random(3).randbytes(300)
    assembly, kept = odd_bytes(8)
    (inverse,) = assembly.program("invert", inverse=[~each for each in assembly.read(kept)])
    graph = assembly.graph(assembly.untranspose(inverse))
    assert run_graph(graph, text) == [[255 - each for each in text if each & 1]]
    assert "the items that the mask marks" in graph_text(graph)


def test_a_mask_is_one_bit_stream():
    assembly = Assembly()
    with pytest.raises(SpecError, match="one bit stream"):
        assembly.filter(assembly.source("items"), assembly.source("mask", Scalar.BOOL, 2))
