"""Joining kernels: balance, deadlock, fusion, bit programs and the GPU."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import polyopt
from polyopt import bits, stream
from polyopt.base.scalars import Scalar
from polyopt.stream.graphs import OPTIMISATIONS
from polyopt.stream.values import given_to
from tests.gpu.support import TARGETS, assemble
from tests.stream.kernels import (
    add,
    by_sign,
    difference,
    merge,
    positive,
    running_sum,
    scale,
    twice,
)

EXAMPLES = Path(__file__).parents[2] / "examples"
ITEMS = np.random.default_rng(0).integers(-50, 50, 20_000)


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def stages(graph, **options):
    return graph.explain(**options).to_dict()["stages"]


def test_kernels_with_several_ports():
    graph = stream.pipeline(stream.parallel(difference, stream.identity), add, by_sign)
    sums = np.diff(ITEMS)[:900] + ITEMS[:900] / 2
    below, others = graph.run(ITEMS, ITEMS[:900] / 2, threads=2)
    assert np.array_equal(below, sums[sums < 0])
    assert np.array_equal(others, sums[sums >= 0])


def test_sources_are_read_as_the_kernels_need_them():
    evens, sparse = (np.arange(at, at + 50, 2) for at in itertools.count(0, 50)), [[1], [5001]]
    merged = merge.run(evens, iter(sparse))
    assert merged.tolist() == sorted([*range(0, 5001, 2), 1, 5001])


def test_inconsistent_rates_name_the_edge():
    with pytest.raises(polyopt.ScheduleError, match="edge from `twice` to input 2 of `join`"):
        stream.splitjoin(scale, twice).run(iter([ITEMS]))
    assert len(stream.splitjoin(scale, twice, join=(1, 2)).run(ITEMS)) == 3 * len(ITEMS)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_deadlock_names_the_blocked_kernels(threads):
    graph, ones = stream.pipeline(by_sign, add), itertools.repeat(np.ones(1000))
    with pytest.raises(polyopt.ScheduleError, match="deadlocked at `by_sign`, `add`"):
        graph.run(ones, threads=threads, memory=1 << 20)


def test_buffers_grow_rather_than_deadlock():
    late = np.sort(ITEMS)
    below, others = late[late < 0], late[late >= 0]
    count = min(len(below), len(others))
    found = stream.pipeline(by_sign, add).run(late, buffer=4, threads=2)
    assert np.array_equal(found, below[:count] + others[:count])


def test_what_is_fused_and_split():
    summing = running_sum(np.zeros(1))
    graph = stream.pipeline(scale, twice, scale, difference, summing, summing, positive)
    assert [(each["kernels"], each["split"], each["lanes"] > 1) for each in stages(graph)] == [
        ([0, 1, 2], True, True),
        ([3], True, True),
        ([4, 5], False, False),
        ([6], False, False),
    ]
    assert [each["repetitions"] for each in stages(graph)] == [1, 2, 2, None]
    plain = stages(graph, optimisations=())
    assert [(each["split"], each["lanes"]) for each in plain] == [(False, 1)] * 7


@bits.program
def digits(text):
    return text.between("0", "9") & ~bits.advance(text.between("0", "9"))


@pytest.mark.parametrize("buffer", [None, 1, 700])
def test_a_bit_program_as_a_stage(buffer):
    text = np.random.default_rng(0).choice(list(b"\0\0a12 "), 5000).astype(np.uint8)
    graph = stream.pipeline(positive, digits, running_sum(np.zeros(1, int)))
    is_digit = np.isin(text[text > 0], list(b"12"))
    expected = np.cumsum(
        is_digit & ~np.roll(is_digit, 1) | (np.arange(len(is_digit)) == 0) & is_digit
    )
    assert np.array_equal(graph.interpret(text), expected)
    assert np.array_equal(graph.run(iter(np.split(text, 8)), threads=2, buffer=buffer), expected)
    with pytest.raises(polyopt.ScheduleError, match="takes uint8"):
        graph.run(ITEMS)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: stream.pipeline(by_sign, scale), "`by_sign` gives 2 streams, and `scale` takes 1"),
        (lambda: stream.pipeline(), "at least one stage"),
        (lambda: stream.pipeline(abs), "is not a stream kernel"),
        (lambda: stream.splitjoin(scale, scale, split=(1, 0)), "2 positive weights"),
        (lambda: add.run(ITEMS), "takes 2 sources"),
        (lambda: scale.run(ITEMS, thread=2), "no option 'thread'"),
        (lambda: scale.run(ITEMS, buffer=0), "positive integer"),
        (lambda: positive.run(ITEMS, target="cuda-sim"), "on a GPU, because of `positive`"),
    ],
)
def test_misuse(make, message):
    with pytest.raises(polyopt.PolyoptError, match=message):
        make()


def test_the_filter_bank():
    found, signal = example("filter_bank"), ITEMS.astype(np.float32)
    for band, taps in zip(found["bank"].run(signal), found["BANDS"], strict=True):
        assert np.allclose(band, np.correlate(signal, taps), atol=1e-4)


@pytest.mark.parametrize("target", ["cpu", *TARGETS])
def test_the_radio(target):
    found = example("fm_radio")
    radio, sound = found["radio"], np.sin(np.arange(3000) / 200)
    heard = radio.run(found["broadcast"](sound), target=target)
    assert np.allclose(heard, radio.interpret(found["broadcast"](sound)), rtol=0, atol=1e-12)
    assert np.allclose(heard[30:], sound[11::5][30 : len(heard)], atol=0.05)
    assert [each["on_gpu"] for each in stages(radio, target=target)] == [target != "cpu"] * 2 + [
        False
    ]


def test_the_run_length_coder():
    found = example("run_length")
    text = np.repeat(ITEMS[:500] % 3, ITEMS[:500] ** 2 // 4).astype(np.uint8).tobytes()
    code = np.concatenate(list(found["compress"]([text[:777], b"", text[777:]])))
    runs = [len(list(each)) for _, each in itertools.groupby(text)]
    assert len(code) == 2 * sum(-(-each // 255) for each in runs)
    assert found["decode"].run(code).tobytes() == text


@pytest.mark.parametrize(("name", "graph"), [("filter_bank", "bank"), ("fm_radio", "radio")])
def test_the_examples_assemble_without_spills(name, graph):
    made = example(name)[graph]
    section, *_ = made._compiled(given_to(made._part), [Scalar.F32], "cuda", OPTIMISATIONS)
    assert not any(assemble(section.stages[0].code.image.code.decode()).values())
