"""The search for tile sizes, on a simulated machine with a clock of its own."""

import itertools
import math
import random

import pytest

from polyopt.api.tools.tile_search import Search, neighbours

START = (64, 64)


class Machine:
    """`seconds` gives the time of a tile, and `noise` a factor for each measurement in turn."""

    def __init__(self, seconds, noise=(), compiling=1.0):
        self.seconds = seconds
        self.noise = iter(noise)
        self.compiling = compiling
        self.now = 0.0
        self.prepared = []

    def prepare(self, tile):
        self.now += self.compiling
        self.prepared.append(tile)
        return self.seconds(tile) is not None

    def measure(self, tile):
        assert tile is None or tile in self.prepared, "timed before it was checked"
        taken = self.seconds(tile or START) * next(self.noise, 1)
        self.now += taken
        return taken

    def search(self, budget, incumbent=None):
        search = Search(self.prepare, self.measure, lambda: self.now, budget)
        return search.run(START, 4000, incumbent)


def bowl(best, floor=0.1):
    def seconds(tile):
        distance = sum(abs(math.log2(a / b)) for a, b in zip(tile, best, strict=True))
        return floor * (1 + 0.2 * distance)

    return seconds


@pytest.mark.parametrize("best", [(16, 256), (64, 96), (512, 512), (8, 64)])
def test_it_climbs_to_the_best(best):
    machine = Machine(bowl(best))
    found = machine.search(200)
    assert (found.winner.tile, found.converged) == (best, True)
    assert found.winner.speedup == pytest.approx(bowl(best)(START) / 0.1)
    assert len({START, *machine.prepared}) == len(machine.prepared) + 1


@pytest.mark.parametrize("seconds", [bowl(START), lambda tile: 0.1 if tile == START else 0.099])
def test_the_model_stays_unless_clearly_beaten(seconds):
    found = Machine(seconds).search(200)
    assert found.winner is found.model and found.others


@pytest.mark.parametrize("floor", [0.01, 0.3])
@pytest.mark.parametrize("budget", [3, 8, 20])
def test_compiling_and_the_final_fit_in_the_budget(budget, floor):
    machine = Machine(bowl((1024, 4), floor), compiling=1.5)
    assert not machine.search(budget).converged
    assert machine.now <= budget


def test_a_lucky_first_timing_does_not_win():
    lucky = iter([0.01, 0.01])

    def seconds(tile):
        return 0.1 if tile == START else next(lucky, 0.11)

    found = Machine(seconds).search(200)
    assert found.winner is found.model


def test_noise_does_not_crown_a_loser():
    for seed in range(50):
        rng = random.Random(seed)
        noise = (rng.uniform(1, 1.3) * rng.choice([1] * 19 + [3]) for _ in itertools.count())
        found = Machine(lambda tile: 0.1 if tile == START else 0.11, noise).search(60)
        assert found.winner is found.model, seed


def test_a_machine_that_speeds_up_favours_nobody():
    found = Machine(lambda tile: 0.1, (0.99**turn for turn in itertools.count())).search(200)
    assert found.winner is found.model


def test_an_earlier_winner_defends_its_place_however_short_the_time():
    assert Machine(bowl((8, 512))).search(0.01, incumbent=(8, 512)).winner.tile == (8, 512)


def test_a_tile_that_is_turned_down_is_neither_timed_nor_tried_again():
    machine = Machine(lambda tile: None if tile == (64, 128) else bowl((32, 64))(tile))
    assert machine.search(200).winner.tile == (32, 64)
    assert machine.prepared.count((64, 128)) == 1


def test_neighbours_stay_in_range():
    assert set(neighbours((2, 4096), 10**6)) == {(4, 4096), (2, 2048), (2, 3072)}
    assert max(map(max, neighbours((64, 64), 20))) == 64
