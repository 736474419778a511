"""The architectures that a nest could have as hardware, and the choice among them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import ScheduleError
from polyopt.base.options import Options
from polyopt.nest.affine import Affine
from polyopt.nest.affine_text import parse_affine
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.rewrites.expansion import expand
from polyopt.partitions.hardware.design import Design
from polyopt.partitions.hardware.instances import Instances
from polyopt.partitions.hardware.limits import Unbuildable, require_few
from polyopt.partitions.hardware.schedules import (
    MOST_DIMENSIONS,
    Schedule,
    flattened,
    leader_of,
    planned,
    projections,
)
from polyopt.partitions.hardware.signals import is_wiring
from polyopt.partitions.hardware.splitting import split_architectures
from polyopt.partitions.layouts.imposed import impose
from polyopt.partitions.plan.cells import Cell

_PROJECTIONS_TRIED = 4


@dataclass(frozen=True)
class Candidate:
    """`time` and `space` are those of the `leader`, the busiest statement."""

    origin: str
    leader: Statement
    time: tuple[Affine, ...]
    space: tuple[Affine, ...]
    design: Design | None
    obstacle: str | None = None


def candidates(
    computation: Computation, sizes: Mapping[str, int], options: Options
) -> list[Candidate]:
    """The default first: the fastest with only neighbour links. Those that failed are last."""
    plain = _Subject(computation, sizes)
    splits = [
        (_Subject(each.computation, sizes), each) for each in split_architectures(computation)
    ]
    proposals = [
        (subject, "split", Schedule(each.statements, (*each.outer, each.time), each.space))
        for subject, each in splits
        if set(each.statements) == set(subject.main.statements)
    ]
    proposals.append((plain, "hierarchy", planned(plain.main)))
    if options.imposes_partition:
        found = _imposed(plain, proposals, options)
    else:
        found = [subject.build(origin, schedule) for subject, origin, schedule in proposals]
        found += itertools.islice(plain.systolic(), 1)
        for dimensions in range(MOST_DIMENSIONS)[::-1]:
            if not any(each.design and each.design.is_systolic for each in found):
                found.append(plain.build("hierarchy", planned(plain.main, dimensions)))
    best = {(each.time, each.space): each for each in sorted(found, key=_rank, reverse=True)}
    return sorted(best.values(), key=_rank)


def _rank(candidate: Candidate) -> tuple[int, ...]:
    if (design := candidate.design) is None:
        return (2,)
    size = len(design.placement.elements), design.memory_bits
    return not design.is_systolic, design.placement.clock.cycles, *size


def _imposed(
    plain: _Subject, proposals: Sequence[tuple[_Subject, str, Schedule]], options: Options
) -> list[Candidate]:
    """Those of our own that have the functions asked for, or else what those lead to."""
    found = [
        subject.build(origin, schedule)
        for subject, origin, schedule in proposals
        if subject.fits(schedule, options)
    ]
    found += itertools.islice(plain.systolic(options), 1)
    if found:
        return found
    for subject in dict.fromkeys(each for each, origin, _ in proposals if origin == "split"):
        if subject.knows(options) and not plain.knows(options):
            return [subject.imposed(options)]
    return [plain.imposed(options)]


class _Subject:
    """One form of the nest, with each private scalar as an array so that it constrains nothing."""

    def __init__(self, computation: Computation, sizes: Mapping[str, int]) -> None:
        if computation.private:
            computation = expand(computation, computation.private)
        self.computation = computation
        self.sizes, nest = sizes, computation.nest
        self.instances = {each: Instances.of(each, sizes, nest) for each in computation.statements}
        require_few(self._work(Cell.whole(computation)), nest)
        cells = [each for each in Cell.whole(computation).by_position(0) if self._work(each)]
        if not cells:
            raise ScheduleError(
                f"at these sizes `{nest.name}` does nothing", hint="Give larger ones."
            )
        computing = [each for each in cells if not all(map(is_wiring, each.statements))]
        self.main = max(computing or cells, key=self._work)
        self.arrays = computing or [self.main]

    def _work(self, cell: Cell) -> int:
        return sum(self.instances[each].count for each in cell.statements)

    def build(self, origin: str, schedule: Schedule) -> Candidate:
        leader = leader_of(schedule.statements, self.instances)
        time, space = (tuple(f[leader] for f in each) for each in (schedule.time, schedule.space))
        time = tuple(each for each in time if not each.is_constant)
        schedules = [schedule if each is self.main else self._own(each) for each in self.arrays]
        try:
            design = Design(self.computation, schedules, self.instances, self.sizes)
        except Unbuildable as obstacle:
            return Candidate(origin, leader, time, space, None, str(obstacle))
        return Candidate(origin, leader, time, space, design)

    def _own(self, cell: Cell) -> Schedule:
        """For an outermost loop other than the busiest."""
        return next(projections(cell, self.instances), None) or planned(cell)

    def systolic(self, options: Options | None = None) -> Iterator[Candidate]:
        found = projections(self.main, self.instances)
        wanted = (each for each in found if options is None or self.fits(each, options))
        for schedule in itertools.islice(wanted, _PROJECTIONS_TRIED):
            candidate = self.build("projection", schedule)
            if candidate.design and candidate.design.is_systolic:
                yield candidate

    def _parsed(self, texts: Sequence[str]) -> list[Affine]:
        loops = [name for each in self.main.statements for name in each.variables]
        return [parse_affine(text, [*loops, *self.sizes]) for text in texts]

    def knows(self, options: Options) -> bool:
        """Whether it has the loops that the options name."""
        with contextlib.suppress(ScheduleError):
            return bool(self._parsed([*(options.time or ()), *(options.space or ())]))
        return False

    def fits(self, schedule: Schedule, options: Options) -> bool:
        leader = leader_of(schedule.statements, self.instances)
        return self.knows(options) and all(
            texts is None
            or self._parsed(texts) == [f[leader] for f in own if not f[leader].is_constant]
            for texts, own in ((options.time, schedule.time), (options.space, schedule.space))
        )

    def imposed(self, options: Options) -> Candidate:
        if len(options.space or ()) > MOST_DIMENSIONS:
            raise ScheduleError(f"an array of elements has at most {MOST_DIMENSIONS} dimensions")
        _, steps = impose(self.computation, replace(options, layout="auto"))
        own = (each for each in steps.values() if {*each.statements} == {*self.main.statements})
        if (step := next(own, None)) is None:
            raise ScheduleError("`time` and `space` must name the loops that do the most work")
        dimensions = MOST_DIMENSIONS if options.space is None else len(options.space)
        return self.build("imposed", flattened(step, dimensions))
