"""The pipeline driver, on small kernels with every kind of rate, against plain Python."""

import itertools
import os
import random
import signal
import threading
from array import array

import pytest

from polyopt.base.errors import Fault, InputError, ScheduleError, Span
from polyopt.base.scalars import Scalar
from polyopt.codegen.pipeline.kernels import KernelScript
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.graph import Stream
from polyopt.passes.graphs import compile_graph
from polyopt.runtime import host, memory
from polyopt.runtime.jit import farm
from polyopt.runtime.pipeline.compiled import Rate
from polyopt.runtime.pipeline.profile import Profile
from polyopt.runtime.pipeline.runner import MODES, Job, Pipeline

ANY = Rate(1, exact=False)
MASK = 0xFFFF


class Graph:
    """Builds a graph of int64 streams, and beside it the function that it should compute."""

    def __init__(self):
        self.assembly = Assembly()
        self.source = self.assembly.source("numbers", Scalar.I64)
        self.oracles = {self.source: lambda numbers: numbers}
        self.sinks = []

    def add(self, name, inputs, write, oracle):
        output = Stream(name, Scalar.I64)
        script = KernelScript(inputs, [output])
        routine = write(script, *script.inputs, *script.outputs)
        self.assembly.kernel(name, routine, inputs, [output])
        self.oracles[output] = lambda numbers: oracle(*(self.oracles[s](numbers) for s in inputs))
        return output

    def pipeline(self, *sinks):
        self.sinks = sinks
        self.assembly.sink(*sinks)
        return Pipeline(compile_graph(self.assembly.graph(), host.machine()))

    def expected(self, numbers):
        return [self.oracles[sink](numbers) for sink in self.sinks]

    def peek(self, stream, block, ahead):
        """Stateless and padded: each item plus three times a later one."""

        def write(script, src, dst):
            with script.for_(0, (src.count + block - 1) // block * block) as i:
                dst.data[i] = (src.data[i] + 3 * src.data[i + ahead]) & MASK
            return script.routine([Rate(block, ahead)], [Rate(block)])

        def oracle(x):
            return [(a + 3 * b) & MASK for a, b in zip(x, (x + [0] * ahead)[ahead:], strict=True)]

        return self.add("peek", [stream], write, oracle)

    def resample(self, stream, take, give):
        """Stateless and unpadded: a firing that cannot be completed gives nothing."""

        def write(script, src, dst):
            with script.for_(0, src.count // take) as i, script.for_(0, give) as k:
                dst.data[i * give + k] = src.data[i * take + k % take]
            return script.routine([Rate(take)], [Rate(give)], padded=False)

        def oracle(x):
            return [x[i * take + k % take] for i in range(len(x) // take) for k in range(give)]

        return self.add("resample", [stream], write, oracle)

    def running_sum(self, stream):
        def write(script, src, dst):
            total = script.var(script.state[0].cast(Scalar.I64))
            with script.for_(0, src.count) as i:
                total.set((total + src.data[i]) & MASK)
                dst.data[i] = total
            script.state[0] = total.cast(Scalar.U64)
            return script.routine([Rate(1)], [Rate(1)], state_words=1)

        def oracle(x):
            total = 0
            return [total := (total + each) & MASK for each in x]

        return self.add("sum", [stream], write, oracle)

    def mix(self, first, second):
        def write(script, a, b, dst):
            with script.for_(0, dst.count) as i:
                dst.data[i] = a.data[i] ^ b.data[i] >> 1
            return script.routine([Rate(1)] * 2, [Rate(1)], padded=False)

        def oracle(x, y):
            return [a ^ b >> 1 for a, b in zip(x, y, strict=False)]

        return self.add("mix", [first, second], write, oracle)

    def repeat(self, stream):
        """Depends on the data: each item comes out from none to two times."""

        def write(script, src, dst):
            taken, given = script.var(), script.var()
            with script.while_(lambda: (taken < src.count) & (given + 2 <= dst.count)):
                dst.data[given] = dst.data[given + 1] = item = src.data[taken]
                given.set(given + item % 3)
                taken.set(taken + 1)
            src.used(taken)
            dst.used(given)
            script.finish(script.last & taken.eq(src.count))
            return script.routine([ANY], [Rate(2, exact=False)])

        return self.add("repeat", [stream], write, lambda x: [a for a in x for _ in range(a % 3)])

    def total(self, stream):
        def write(script, src, dst):
            with script.for_(0, src.count) as i:
                script.state[0] = script.state[0] + src.data[i].cast(Scalar.U64)
            with script.if_(script.last):
                dst.data[0] = script.state[0].cast(Scalar.I64)
                dst.used(1)
            return script.routine([Rate(4)], [ANY], state_words=1)

        return self.add("total", [stream], write, lambda x: [sum(x)])


def run(pipeline, inputs, room=None, **options):
    sources = [array("q", numbers) for numbers in inputs]
    rooms = [room or 40 * len(numbers) + 2 for numbers in inputs]
    sinks = [[array("q", [-7]) * (size + 1) for _ in pipeline.graph.sinks] for size in rooms]
    jobs = [
        Job([(memory.address(source), len(source))], [(memory.address(s), size) for s in outputs])
        for source, outputs, size in zip(sources, sinks, rooms, strict=True)
    ]
    lengths = pipeline.run(jobs, **options)
    assert all(sink[-1] == -7 for outputs in sinks for sink in outputs)
    return [
        [sink[:length].tolist() for sink, length in zip(*pair, strict=True)]
        for pair in zip(sinks, lengths, strict=True)
    ]


def random_graph(rng, side_sinks=1):
    graph = Graph()

    def same_rate(stream):
        if rng.random() < 0.3:
            return graph.running_sum(stream)
        return graph.peek(stream, rng.choice([1, 4, 7]), rng.choice([0, 3, 40]))

    stream, side = graph.source, []
    for _ in range(3):
        match rng.randrange(4):
            case 0:
                stream = graph.mix(same_rate(same_rate(stream)), stream)
            case 1:
                stream = graph.resample(stream, *rng.choice([(3, 2), (2, 5), (5, 1)]))
            case 2:
                stream = graph.repeat(stream)
            case 3:
                side.append(stream := same_rate(stream))
    return graph, graph.pipeline(graph.total(stream), same_rate(stream), *side[:side_sinks])


@pytest.mark.parametrize("seed", range(12))
def test_results_depend_on_no_option(seed):
    rng = random.Random(seed)
    graph, pipeline = random_graph(rng)
    for _ in range(6):
        sizes = [rng.choice([0, 1, 2, 7, 8, 43, rng.randrange(1500)]) for _ in range(3)]
        inputs = [[rng.randrange(MASK) for _ in range(size)] for size in sizes]
        expected = [graph.expected(numbers) for numbers in inputs]
        for mode in MODES:
            options = {"threads": rng.choice([1, 2, 3, 5]), "segment": rng.choice([1, 5, 64, None])}
            assert run(pipeline, inputs, mode=mode, **options) == expected, (mode, options)


@pytest.mark.parametrize("seed", range(12))
def test_a_stream_may_come_in_any_chunks(seed):
    rng = random.Random(seed)
    graph, pipeline = random_graph(rng, side_sinks=0)
    for mode in MODES:
        numbers = [rng.randrange(MASK) for _ in range(rng.choice([0, 5, 700]))]
        data = array("q", numbers).tobytes()
        cuts = [0, *sorted(rng.choices(range(len(data) + 1), k=8)), len(data)]
        chunks = (data[start:end] for start, end in itertools.pairwise(cuts))
        sinks = [[], []]
        for pieces in pipeline.stream(chunks, mode, 2, 16, sink_bytes=rng.choice([8, 999])):
            for sink, piece in zip(sinks, pieces, strict=True):
                sink += piece.data.cast("q").tolist()
        assert sinks == graph.expected(numbers)


@pytest.fixture(scope="module")
def chain():
    graph = Graph()
    return graph, graph.pipeline(
        graph.peek(graph.running_sum(graph.peek(graph.source, 4, 3)), 1, 0)
    )


@pytest.mark.parametrize("mode", MODES)
def test_a_sink_needs_no_more_room_than_it_fills(chain, mode):
    graph, pipeline = chain
    numbers = list(range(101))
    assert run(pipeline, [numbers], room=101, mode=mode, threads=2) == [graph.expected(numbers)]


@pytest.mark.parametrize("mode", MODES)
def test_a_deadlock_names_the_blocked_kernels(chain, mode):
    graph, pipeline = chain
    with pytest.raises(ScheduleError, match="deadlocked at peek, sum, peek"):
        run(pipeline, [list(range(500))] * 2, room=10, mode=mode, threads=2, segment=8)
    assert run(pipeline, [[1]], mode=mode, threads=2, segment=8) == [graph.expected([1])]


def test_several_threads_run_one_pipeline(chain):
    graph, pipeline = chain
    numbers = list(range(3000))
    results = []

    def work(mode):
        results.extend(run(pipeline, [numbers], mode=mode, threads=2, segment=16) for _ in range(5))

    threads = [threading.Thread(target=work, args=(mode,)) for mode in MODES * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [[graph.expected(numbers)]] * 40


def endless(graph):
    def write(script, src, dst):
        src.used(src.count)
        with script.for_(0, dst.count) as i:
            dst.data[i] = script.number("fill")
        dst.used(dst.count)
        script.finish(script.constant(False, Scalar.BOOL))
        return script.routine([ANY], [ANY])

    return graph.add("endless", [graph.source], write, None)


@pytest.mark.parametrize("mode", MODES)
def test_a_kernel_stops_when_nothing_reads_it(mode):
    graph = Graph()
    pipeline = graph.pipeline(graph.mix(graph.source, graph.running_sum(endless(graph))))
    result = run(pipeline, [[0, 0, 0]], mode=mode, threads=2, arguments={"fill": 4})
    assert result == [[[2, 4, 6]]]


@pytest.mark.parametrize("mode", MODES)
def test_an_interrupt_stops_an_endless_pipeline(mode):
    graph = Graph()
    pipeline = graph.pipeline(graph.total(endless(graph)))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run(pipeline, [[], []], mode=mode, threads=2, arguments={"fill": 1})


@pytest.mark.parametrize("mode", MODES)
def test_a_fault_is_that_of_the_kernel_that_failed(mode):
    def refuse(value):
        def write(script, src, dst):
            fault = Fault(ValueError, f"refused {value}: {{}}", Span("k.py", 1, 0, 1, "x"))
            with script.for_(0, src.count) as i:
                dst.data[i] = item = src.data[i]
                script.code.fail_if(item.eq(value).expr, fault, item.expr)
            return script.routine([Rate(1)], [Rate(1)])

        return write

    graph = Graph()
    first = graph.add("first", [graph.source], refuse(-1), None)
    pipeline = graph.pipeline(graph.add("second", [first], refuse(700), None))
    with pytest.raises(ValueError, match="refused 700: 700"):
        run(pipeline, [list(range(2000))] * 2, mode=mode, threads=2, segment=16)


def test_the_profile_follows_equations_4_1_and_4_2(chain):
    compiled = chain[1].graph  # the second kernel alone has state
    for mode, predicted in (("pipeline", 0.6), ("data-pipeline", 0.3), ("tasks", 0.25)):
        profile = Profile(compiled)
        profile.add(mode, 4, 100, [600, 300, 100], elapsed_cycles=700, seconds=0.7)
        assert profile.imbalance == 0.6
        assert [kernel.cycles_per_byte for kernel in profile.kernels] == [6, 3, 1]
        assert profile.predicted_seconds == pytest.approx(predicted)


def test_a_profiled_run_times_every_kernel(chain):
    profile = Profile(chain[1].graph)
    run(chain[1], [list(range(5000))] * 2, mode="data-pipeline", threads=2, profile=profile)
    assert all(kernel.cycles_per_byte > 0 for kernel in profile.kernels)
    assert "10,000 bytes on 2 threads, as data-pipeline" in profile.text()


def test_an_unknown_mode(chain):
    with pytest.raises(InputError, match="data-pipeline"):
        run(chain[1], [[1]], mode="fast")


def test_kernels_compile_in_other_processes(monkeypatch):
    monkeypatch.setenv("POLYOPT_NUM_THREADS", "2")
    monkeypatch.setattr(farm, "_TEXT_FOR_ONE_PROCESS", 0)
    texts = [f"define i64 @f{k}() {{ ret i64 {k} }}" for k in range(5)]
    triple = host.machine().triple
    expected = [farm.backend.object_code(text, triple, quick=True) for text in texts]
    monkeypatch.setattr(farm.backend, "object_code", None)
    assert dict(farm.object_codes(enumerate(texts), triple)) == dict(enumerate(expected))


def test_each_kernel_is_in_the_cache_once(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path))

    def graph(*members):
        assembly = Assembly()
        text = assembly.source("text")
        basis = assembly.transpose(text)
        (marks,) = assembly.program("marks", marks=[basis[members[0]] & basis[members[1]]])
        return assembly.graph(assembly.filter(text, marks))

    heard = []
    first = compile_graph(graph(0, 1), host.machine(), progress=lambda *told: heard.append(told))
    assert heard == [(1, 3), (2, 3), (3, 3)]
    assert len([*tmp_path.iterdir()]) == 3 + 1  # and the driver
    compile_graph(graph(0, 2), host.machine())
    assert len([*tmp_path.iterdir()]) == 4 + 1
    monkeypatch.setattr(farm.backend, "object_code", None)
    assert compile_graph(graph(0, 1), host.machine()) == first
