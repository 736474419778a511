"""The findings of the script in papers/edler-von-koch."""

import runpy
from pathlib import Path

paper = runpy.run_path(str(Path(__file__).parents[2] / "papers/edler-von-koch/reproduce.py"))


def test_the_first_input_with_a_collision_makes_the_loop_sequential():
    inputs, profile = paper["late_input"](40)
    collide = [len({abs(key) % len(table) for key in keys}) < 40 for keys, _, table in inputs]
    [loop] = profile["loops"]
    assert loop["by_input"] == ["sequential" if each else "parallel" for each in collide]
    assert loop["witness"]["input"] == f"input {collide.index(True) + 1}" == "input 31"


def test_the_gain_falls_with_each_cost_and_least_with_that_of_a_squash():
    gains = dict(paper["gains"](paper["graph"](20_000, 20_000)))
    assert all(row == sorted(set(row), reverse=True) for row in gains.values())
    assert gains["spawn"][0] > 7 and gains["spawn"][-1] < 1
    assert gains["squash"][-1] > 0.8 * gains["squash"][0]
