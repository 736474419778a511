"""What one input shows of each loop and each pair of neighbouring loops."""

from __future__ import annotations

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from polyopt.profiling.findings import Finding, Pair, Proofs
from polyopt.profiling.outline import Outline, Path, is_within
from polyopt.profiling.tables import Tally
from polyopt.profiling.traces import Element, Sighting, Trace

BACKWARDS = 0
_KINDS = ("flow", "anti", "output")
# A short run has few chances to show that order matters, and is cheap to repeat.
_SHORT_RUN, _SHUFFLES_IF_SHORT, _SHUFFLES = 100_000, 12, 2

PairVerdict = Literal["unobserved", "parallel", "commutative", "sequential"]


class Effect(NamedTuple):
    """How a run in another order went wrong, and at which element of the nest if at any."""

    text: str
    element: Element | None = None


class Experiments(Protocol):
    """Runs of one nest, each on a fresh copy of one input."""

    outline: Outline
    proofs: Proofs
    trace: Trace

    def reordered(self, choice: Path | Pair, order: int, dead: Set[str]) -> Effect | None:
        """None if all the live-out values but those of `dead` are as in source order."""

    def differs(self, element: Element) -> bool:
        """Whether the latest reordering changed it."""

    def watching(self, element: Element) -> Trace: ...


class Counterexample(NamedTuple):
    sighting: Sighting
    is_backwards: bool
    effect: str


@dataclass(frozen=True)
class Observations:
    outline: Outline
    proofs: Proofs
    trace: Trace
    loops: Mapping[Path, tuple[Finding, Counterexample | None]]
    pairs: Mapping[Pair, tuple[PairVerdict, str | None]]
    feeding: Set[Pair]


def observe(runs: Experiments) -> Observations:
    outline = runs.outline
    flows = {p for p in outline.pairs if any(s.edge.kind == "flow" for s in _between(runs, p))}
    loops = {path: _loop(runs, path) for path in outline.loops}
    pairs = {pair: _pair(runs, pair) for pair in outline.pairs}
    return Observations(outline, runs.proofs, runs.trace, loops, pairs, flows)


def _loop(runs: Experiments, path: Path) -> tuple[Finding, Counterexample | None]:
    if path in runs.proofs.loops:
        return runs.proofs.loops[path], None
    if runs.trace.tallies[path][Tally.LONGEST] < 2:
        return Finding("unobserved"), None
    finding, blocking = _sift(runs.trace, runs.outline, path)
    if not blocking:
        return finding, None
    for order in _orders(runs.trace):
        if effect := runs.reordered(path, order, finding.private):
            culprit = _culprit(runs, path, blocking, effect)
            return Finding("sequential"), Counterexample(culprit, order == BACKWARDS, effect.text)
    return Finding("commutative", finding.reductions, finding.private), None


def _sift(trace: Trace, outline: Outline, path: Path) -> tuple[Finding, list[Sighting]]:
    """The finding, were it not for the carried edges that neither reduce nor can be privatised."""
    facts, level = outline.loops[path], len(path) - 1
    inner = [
        each
        for each in trace.sightings
        if each.edge.level >= level
        and is_within(each.edge.source.path, path)
        and is_within(each.edge.sink.path, path)
    ]
    groups: dict[str, list[Sighting]] = defaultdict(list)
    for each in inner:
        for name in {each.edge.source.variable, each.edge.sink.variable}:  # two, if they overlap
            groups[name].append(each)
    reductions, private, blocking = {}, set(facts.private), []
    for name, group in groups.items():
        carried = [each for each in group if each.edge.level == level]
        if not carried or name in facts.private | facts.inductions:
            continue
        sites = {site for each in group for site in (each.edge.source, each.edge.sink)}
        [operator, *others] = {facts.updates.get(site) for site in sites}
        is_work = name in (facts.work_arrays if outline.variables[name].shape else facts.read)
        if any(site.variable != name for site in sites):
            blocking += carried
        elif operator and not others:
            reductions[name] = operator
        elif is_work and not any(each.edge.kind == "flow" or each.exposed for each in carried):
            private.add(name)
        else:
            blocking += carried
    return Finding("reduction" if reductions else "parallel", reductions, private), blocking


def _orders(trace: Trace) -> Iterator[int]:
    yield BACKWARDS
    seeds = random.Random(0)
    for _ in range(_SHUFFLES_IF_SHORT if trace.operations < _SHORT_RUN else _SHUFFLES):
        yield seeds.getrandbits(62) | 1


def _culprit(
    runs: Experiments, path: Path, blocking: Sequence[Sighting], effect: Effect
) -> Sighting:
    """The first instance of the strongest kind. Two writes of one value, though, harm nothing."""
    updates = runs.outline.loops[path].updates
    first = min(
        blocking,
        key=lambda each: (
            each.edge.source in updates and each.edge.sink in updates,
            _KINDS.index(each.edge.kind),
            each.witness.time,
        ),
    )
    if first.edge.kind != "output" or effect.element is None or runs.differs(_element(first)):
        return first
    _, watched = _sift(runs.watching(effect.element), runs.outline, path)
    there = [each for each in watched if _element(each) == effect.element]
    return max(there, key=lambda each: each.witness.time, default=first)


def _element(sighting: Sighting) -> Element:
    return sighting.edge.sink.variable, sighting.witness.subscripts


def _pair(runs: Experiments, pair: Pair) -> tuple[PairVerdict, str | None]:
    if pair in runs.proofs.independent:
        return "parallel", None
    if not runs.outline.pairs[pair]:
        return "sequential", "a statement between them ties them together"
    if not all(runs.trace.tallies[each][Tally.ITERATIONS] for each in pair):
        return "unobserved", None
    if effect := runs.reordered(pair, BACKWARDS, frozenset()):
        return "sequential", f"in the other order, {effect.text}"
    return ("commutative" if any(_between(runs, pair)) else "parallel"), None


def _between(runs: Experiments, pair: Pair) -> Iterator[Sighting]:
    def joins(each: Sighting) -> bool:
        ends = (each.edge.source.path, each.edge.sink.path)
        return "<" not in each.edge.direction and all(
            itertools.starmap(is_within, zip(ends, pair, strict=True))
        )

    return filter(joins, runs.trace.sightings)
