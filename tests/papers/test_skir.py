"""The graphs of the script in papers/skir, under each of its settings."""

import runpy
from pathlib import Path

import numpy as np
import pytest

paper = runpy.run_path(str(Path(__file__).parents[2] / "papers" / "skir" / "reproduce.py"))


@pytest.mark.parametrize("name", paper["GRAPHS"])
def test_no_optimisation_changes_the_output(name):
    graph, samples = paper["GRAPHS"][name], np.random.default_rng(0).standard_normal(400, "f4")
    expected = graph.interpret(samples)
    assert len(expected)
    assert all(np.array_equal(run(samples), expected) for run in paper["runs"](graph, 2))
    assert len(graph.explain(samples).to_dict()["stages"]) == 1


def test_the_rates_of_the_slides_filter():
    low_pass = paper["GRAPHS"]["Band-pass"].explain().to_dict()["kernels"][0]
    assert [low_pass[each] for each in ("peek", "pop", "push", "state")] == [[64], [1], [1], []]
