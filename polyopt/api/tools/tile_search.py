"""Searches for tile sizes that beat the model's, within a time budget.

It climbs from the model's choice, timing each neighbour in turns with the model so that a change
in the machine's load cancels out. The best of many noisy times flatters itself, so the leaders
are then timed afresh, and only that final decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from polyopt.api.tuned import Tile
from polyopt.report.tuning import Attempt

Clock = Callable[[], float]

_SCREENING_ROUNDS = 2
_HOPELESS = 1.5  # times the model's time, after one round
_FINALISTS = 3
_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 9
_FINAL_SHARE = 0.25  # of the budget, unless the smallest final needs more
_CLEAR_SPEEDUP = 1.03
_SMALLEST, _LARGEST = 2, 4096
_FINE_UNIT = 16  # a finer step keeps sizes multiples of this, and so of most vector lengths


@dataclass(frozen=True)
class Result:
    model: Attempt
    others: tuple[Attempt, ...]
    winner: Attempt
    converged: bool  # no neighbour of the leader was left untried


class Search:
    """`prepare` compiles and checks a choice, or turns it down. `measure` times one.

    None stands for the model's choice.
    """

    def __init__(
        self,
        prepare: Callable[[Tile], bool],
        measure: Callable[[Tile | None], float],
        clock: Clock,
        deadline: float,
    ) -> None:
        self._prepare = prepare
        self._measure = measure
        self._clock = clock
        self._deadline = deadline
        self._model_times: list[float] = []
        self._attempts: dict[Tile, Attempt] = {}
        self._tried: set[Tile] = set()
        self._turn_cost = 0.0  # of one measurement, with its copying
        self._preparing_cost = 0.0

    def run(self, start: Tile, longest: int, incumbent: Tile | None = None) -> Result:
        """No axis has more than `longest` iterations. An earlier winner is always tried."""
        began = self._clock()
        self._model_times.append(self._measure(None))
        self._turn_cost = self._clock() - began
        whole_final = _MOST_ROUNDS * (_FINALISTS + 1) * self._turn_cost
        least_final = _FEWEST_ROUNDS * 2 * self._turn_cost
        reserve = max(least_final, min(whole_final, (self._deadline - began) * _FINAL_SHARE))
        if incumbent:
            self._screen(incumbent)
        while tile := self._next(start, longest):
            cost = self._preparing_cost + 2 * _SCREENING_ROUNDS * self._turn_cost
            if self._clock() + cost + reserve > self._deadline:
                break
            self._screen(tile)
        winner = self._final()
        times = tuple(self._model_times)
        model = Attempt(start, times, times)
        return Result(model, tuple(self._attempts.values()), winner or model, tile is None)

    def _next(self, start: Tile, longest: int) -> Tile | None:
        leader = next(iter(self._leaders()), start)
        # The way that has gained so far is the likeliest to gain again.
        around = sorted(neighbours(leader, longest), key=lambda t: -_onward(start, leader, t))
        return next((t for t in around if t != start and t not in self._tried), None)

    def _leaders(self) -> list[Tile]:
        ranked = sorted(self._attempts.values(), key=lambda each: -each.speedup)
        return [each.tile for each in ranked if each.speedup > 1]

    def _screen(self, tile: Tile) -> None:
        began = self._clock()
        self._tried.add(tile)
        usable = self._prepare(tile)
        self._preparing_cost = max(self._preparing_cost, self._clock() - began)
        if not usable:
            return
        rounds = [self._round([tile], 0)]
        while len(rounds) < _SCREENING_ROUNDS and rounds[0][tile] < _HOPELESS * rounds[0][None]:
            rounds.append(self._round([tile], len(rounds)))
        self._record([tile], rounds)
        self._model_times += [each[None] for each in rounds]

    def _final(self) -> Attempt | None:
        finalists = self._leaders()[:_FINALISTS]
        while len(finalists) > 1 and not self._has_time(_FEWEST_ROUNDS, finalists):
            finalists.pop()
        if not finalists:
            return None
        rounds: list[dict[Tile | None, float]] = []
        while len(rounds) < _FEWEST_ROUNDS or (
            len(rounds) < _MOST_ROUNDS and self._has_time(1, finalists)
        ):
            rounds.append(self._round(finalists, len(rounds)))
        self._record(finalists, rounds)
        self._model_times = [each[None] for each in rounds]
        clear = filter(_is_clear_win, (self._attempts[each] for each in finalists))
        return max(clear, key=lambda each: each.speedup, default=None)

    def _has_time(self, rounds: int, tiles: Sequence[Tile]) -> bool:
        return self._clock() + rounds * (len(tiles) + 1) * self._turn_cost <= self._deadline

    def _round(self, tiles: Sequence[Tile], number: int) -> dict[Tile | None, float]:
        """Each round starts with another entrant, so that none always goes first."""
        entrants = [*tiles, None]
        first = number % len(entrants)
        return {each: self._measure(each) for each in (*entrants[first:], *entrants[:first])}

    def _record(self, tiles: Sequence[Tile], rounds: Sequence[dict[Tile | None, float]]) -> None:
        model = tuple(each[None] for each in rounds)
        for tile in tiles:
            self._attempts[tile] = Attempt(tile, tuple(each[tile] for each in rounds), model)


def neighbours(tile: Tile, longest: int) -> Iterator[Tile]:
    """Each size doubled and halved, then all together, and then each by a finer step."""
    axes = range(len(tile))
    moves = [({axis}, factor) for factor in (2, 0.5) for axis in reversed(axes)]
    moves += [(set(axes), factor) for factor in (2, 0.5)]
    moves += [({axis}, factor) for factor in (1.5, 0.75) for axis in reversed(axes)]
    for moved, factor in moves:
        sizes = {axis: tile[axis] * factor for axis in moved}
        unit = 1 if factor in (2, 0.5) else _FINE_UNIT
        if factor > 1:
            # A skewed axis is longer than any extent, but a tile that covers it gains no more.
            fits = all(tile[axis] < 2 * longest and sizes[axis] <= _LARGEST for axis in moved)
        else:
            fits = min(sizes.values()) >= _SMALLEST
        if fits and not any(size % unit for size in sizes.values()):
            yield tuple(int(sizes.get(axis, tile[axis])) for axis in axes)


def _onward(start: Tile, leader: Tile, tile: Tile) -> bool:
    """Whether each size that differs from the leader's moves further from the start."""
    sizes = zip(start, leader, tile, strict=False)
    return all((here - first) * (new - here) > 0 for first, here, new in sizes if new != here)


def _is_clear_win(attempt: Attempt) -> bool:
    """A full final forgives one lost round, which an interruption is enough to cause."""
    lost = sum(speedup <= 1 for speedup in attempt.speedups)
    forgiven = len(attempt.speedups) // _MOST_ROUNDS
    return lost <= forgiven and attempt.speedup >= _CLEAR_SPEEDUP
