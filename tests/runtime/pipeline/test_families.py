"""A stage that calls kernels from a table, against Python's integers."""

import random
from array import array

import pytest

from polyopt.base.errors import InternalError
from polyopt.base.scalars import Scalar
from polyopt.codegen.pipeline.families import family
from polyopt.codegen.pipeline.kernels import KernelScript
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.algebra import advance, lookahead
from polyopt.dataflow.graph import Graph, Kernel, Stream
from polyopt.passes.graphs import compile_graph
from polyopt.runtime import host, memory
from polyopt.runtime.pipeline import families
from polyopt.runtime.pipeline.compiled import Rate
from polyopt.runtime.pipeline.runner import Job, Pipeline

ANY = Rate(1, exact=False)


def member(function, block_bits):
    assembly = Assembly()
    inputs = [assembly.read(assembly.source(name, Scalar.BOOL))[0] for name in "ab"]
    outputs = {f"out{at}": [each] for at, each in enumerate(function(*inputs))}
    graph = assembly.graph(*assembly.program("member", **outputs))
    return families.member(compile_graph(graph, host.machine(), block_bits))


def caller():
    """Gives the words of all outputs of all the calls in its table."""
    inputs = tuple(Stream(name, Scalar.BOOL) for name in "xyz")
    outputs = (Stream("words", Scalar.U64),)
    script = KernelScript(inputs, outputs)
    table, calls = script.table("table", Scalar.I64), script.number("calls")
    count, (words,) = script.inputs[0].count, script.outputs
    with script.if_(script.last), family(script, count) as members:
        at, given = script.var(0), script.var(0)
        with script.for_(0, calls):
            made, after = members.call(table, at)
            words.data.copy(given, members.outputs, 0, members.start(made))
            given.set(given + members.start(made))
            at.set(after)
        words.used(given)
    kernel = Kernel("caller", script.routine([ANY] * 3, [ANY]), inputs, outputs)
    return Pipeline(compile_graph(Graph(inputs, (kernel,), outputs), host.machine()))


def test_each_call_has_its_own_inputs_and_a_fresh_state():
    oracles = {
        member(lambda a, b: [advance(a, 70) ^ b], 128): lambda a, b: [a << 70 ^ b],
        member(lambda a, b: [a & ~b, advance(b)], 1024): lambda a, b: [a & ~b, b << 1],
    }
    rng, table, calls = random.Random(0), array("q"), []
    for each in rng.choices(list(oracles), k=12):
        calls.append((oracles[each], picks := rng.choices(range(3), k=2)))
        table.extend([*each.call, *(picks[source] for source in each.sources)])
    sizes = [1024, 4096, 2048]
    streams = [[rng.getrandbits(size) for _ in range(3)] for size in sizes]
    data = [
        [x.to_bytes(n // 8, "little") for x in own] for n, own in zip(sizes, streams, strict=True)
    ]
    sinks = [bytearray(2 * len(calls) * size // 8) for size in sizes]
    jobs = [
        Job([(memory.address(x), size) for x in own], [(memory.address(sink), len(sink) // 8)])
        for size, own, sink in zip(sizes, data, sinks, strict=True)
    ]
    given = families.arguments(oracles) | {"table": memory.address(table), "calls": len(calls)}
    counts = caller().run(jobs, threads=2, segment=4096, arguments=given)
    for size, own, sink, (count,) in zip(sizes, streams, sinks, counts, strict=True):
        results = [x for oracle, picks in calls for x in oracle(*(own[at] for at in picks))]
        expected = b"".join((x % (1 << size)).to_bytes(size // 8, "little") for x in results)
        assert sink[: 8 * count] == expected


def test_a_member_may_not_read_ahead():
    with pytest.raises(InternalError, match="family"):
        member(lambda a, b: [lookahead(a) & b], 128)
