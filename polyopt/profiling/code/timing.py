"""Times one run of a loop as it goes: with no limit on cores, and under speculation.

With no limit, all iterations start at once and each stalls until what it reads has been written.
Speculation goes in epochs, each with a task for every core. A task that reads what an earlier one
of its epoch wrote is squashed with all after it, and starts the next epoch.
"""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Array, Script, Value, Variable
from polyopt.profiling.tables import Tally
from polyopt.runtime import records


@dataclass(frozen=True)
class Setting:
    script: Script
    clock: Variable
    tallies: Array
    cores: Value
    task: Value  # it takes iterations until it has so many operations


class Run:
    """Its code is written where the loop starts."""

    def __init__(self, setting: Setting, number: int, step: int, inductions: set[str]) -> None:
        self.step, self.inductions = step, inductions
        self._setting, self._at = setting, number * records.words(Tally)
        script, clock = setting.script, setting.clock
        self.counter = script.var()
        self.began = script.var(clock + 1)
        self.started = script.var()  # the current iteration
        self._ended = script.var(clock)  # the last iteration
        self._lead = script.var()  # of the real time over that of the iteration on its own core
        self._epoch, self._task = script.var(self.began), script.var(self.began)
        self._tasks, self._longest = script.var(), script.var()
        never = script.constant(False, Scalar.BOOL)
        self._depends, self._clashes, self._violates = (script.var(never) for _ in range(3))
        self._totals = {
            at: script.var() for at in range(records.words(Tally)) if at != Tally.longest
        }

    def carries(self, time: Value) -> Value:
        """Whether that was in an earlier iteration of this run."""
        return (time >= self.began) & (time < self.started)

    def own_time(self) -> Value:
        return self._setting.clock - self._lead

    def wait(self, carried: Value, time: Value, ready: Value) -> None:
        """The iteration reads a value that was written at `time`."""
        self._lead.set(carried.choose(self._lead.min(self._setting.clock - ready), self._lead))
        self._depends.set(self._depends | carried)
        self._clashes.set(self._clashes | (time >= self._epoch) & (time < self._task))

    def start_iteration(self, counter: Value) -> None:
        clock = self._setting.clock
        self.counter.set(counter)
        self._lead.set(clock)
        clock.set(clock + 1)
        self.started.set(clock)
        self._depends.set(False)
        self._clashes.set(False)

    def end_iteration(self) -> None:
        setting, path = self._setting, self._totals[Tally.path]
        self._count(Tally.iterations, 1)
        self._ended.set(setting.clock)
        path.set(path.max(self.own_time()))
        self._count(Tally.dependent, self._depends.cast(Scalar.I64))
        self._violates.set(self._violates | self._clashes)
        with setting.script.if_(self._ended - self._task + 1 >= setting.task):
            self._end_task()

    def end(self) -> None:
        with self._setting.script.if_(self._ended >= self._task):
            self._end_task()
        self._end_epoch(self._tasks > 1)
        self._count(Tally.work, self._ended - self.began + 1)
        tallies = self._setting.tallies
        for each, total in self._totals.items():
            earlier = tallies[self._at + each]
            tallies[self._at + each] = earlier + total
        longest = self._at + Tally.longest
        tallies[longest] = tallies[longest].max(self._totals[Tally.iterations])

    def _end_task(self) -> None:
        script = self._setting.script
        with script.if_(self._violates):
            self._count(Tally.squashes, 1)
            self._end_epoch(self._violates)
        self._longest.set(self._longest.max(self._ended - self._task + 1))
        self._tasks.set(self._tasks + 1)
        self._task.set(self._ended + 1)
        self._violates.set(False)
        with script.if_(self._tasks.eq(self._setting.cores)):
            self._end_epoch(self._tasks > 1)

    def _end_epoch(self, spawned: Value) -> None:
        self._count(Tally.busy, self._longest)
        self._count(Tally.spawns, spawned.cast(Scalar.I64))
        self._count(Tally.commits, (self._tasks - 1).max(0))
        self._epoch.set(self._task)
        self._tasks.set(0)
        self._longest.set(0)

    def _count(self, tally: int, amount: Value | int) -> None:
        self._totals[tally].set(self._totals[tally] + amount)
