"""What one input shows of each loop and each pair of neighbouring loops."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from polyopt.nest.ir import Role
from polyopt.profiling.findings import Finding, Obstacle, Pair, Proofs
from polyopt.profiling.outline import Outline, Path, Site, is_within
from polyopt.profiling.traces import Element, Sighting, Trace

BACKWARDS = 0
_KINDS = ("flow", "anti", "output")
_RECURRENCE = "every iteration does the same to what the one before left"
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

    def reordered(
        self, choice: Path | Pair, order: int, dead: Set[str], exact: bool
    ) -> Effect | None:
        """None if all the live-out values but those of `dead` are as in source order."""

    def differs(self, element: Element) -> bool:
        """Whether the latest reordering changed it."""

    def watching(self, element: Element) -> Trace: ...


class Counterexample(NamedTuple):
    sighting: Sighting
    is_certain: bool  # whether affine subscripts alone make the iterations conflict
    order: str | None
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
    if runs.trace.tallies[path].longest < 2:
        return Finding("unobserved"), None
    finding, blocking = _sift(runs, runs.trace, path)
    if not blocking:
        return finding, None
    flows = any(_is_carried_flow(each, path) for each in runs.trace.sightings)
    is_recurrence = runs.outline.loops[path].repeats and any(
        _is_carried_flow(each, path) for each in blocking
    )
    for order in _orders(runs.trace):
        # Where no value passes between iterations, no sum is reordered.
        effect = (
            Effect(_RECURRENCE)
            if is_recurrence
            else runs.reordered(path, order, finding.private, exact=not flows)
        )
        if effect:
            culprit = _culprit(runs, path, blocking, effect)
            is_certain = _is_certain(runs.proofs.obstacles.get(path, ()), culprit, blocking)
            how = None if is_recurrence else "backwards" if order == BACKWARDS else "shuffled"
            example = Counterexample(culprit, is_certain, how, effect.text)
            return Finding("sequential"), example
    return Finding("commutative", finding.reductions, finding.private), None


def _is_carried_flow(sighting: Sighting, path: Path) -> bool:
    edge = sighting.edge
    is_carried = edge.direction[len(path) - 1 :].startswith("<") and edge.level == len(path) - 1
    return edge.kind == "flow" and is_carried and is_within(edge.sink.path, path)


def _sift(runs: Experiments, trace: Trace, path: Path) -> tuple[Finding, list[Sighting]]:
    """The finding, were it not for the carried edges that neither reduce nor can be privatised."""
    facts, level, variables = runs.outline.loops[path], len(path) - 1, runs.outline.variables
    live = {name for name, each in variables.items() if each.role is not Role.LOCAL}
    groups: dict[str, list[Sighting]] = defaultdict(list)
    for each in (each for each in trace.sightings if is_within(each.edge.source.path, path)):
        if each.edge.level >= level and is_within(each.edge.sink.path, path):
            for name in {each.edge.source.variable, each.edge.sink.variable}:  # two, if aliased
                groups[name].append(each)
        elif each.edge.kind == "flow":
            live.add(each.edge.source.variable)
    reductions, private, blocking = {}, {*facts.private, *runs.proofs.private.get(path, ())}, []
    for name, group in groups.items():
        carried = [each for each in group if each.edge.level == level]
        if not carried or name in private | facts.inductions:
            continue
        sites = {site for each in group for site in (each.edge.source, each.edge.sink)}
        [operator, *others] = {facts.updates.get(site) for site in sites}
        if operator and not others and all(site.variable == name for site in sites):
            reductions[name] = operator
        elif name in live or any(each.edge.kind == "flow" or each.exposed for each in carried):
            blocking += carried
        else:
            private.add(name)
    return Finding("reduction" if reductions else "parallel", reductions, private), blocking


def _is_certain(
    obstacles: Sequence[Obstacle], culprit: Sighting, blocking: Sequence[Sighting]
) -> bool:
    """Whether the culprit is, or another conflict with a read of its variable."""
    edges = (each.edge for each in blocking if each is culprit or each.edge.kind != "output")
    name = culprit.edge.sink.variable
    return any(Obstacle(e.kind, name, True, e.source.span, e.sink.span) in obstacles for e in edges)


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
            _KINDS.index(each.edge.kind),
            each.edge.source in updates and each.edge.sink in updates,
            each.witness.time,
        ),
    )
    if first.edge.kind != "output" or effect.element is None or runs.differs(_element(first)):
        return first
    _, watched = _sift(runs, runs.watching(effect.element), path)
    there = [each for each in watched if _element(each) == effect.element]
    return max(there, key=lambda each: each.witness.time, default=first)


def _element(sighting: Sighting) -> Element:
    return sighting.edge.sink.variable, sighting.witness.subscripts


def _pair(runs: Experiments, pair: Pair) -> tuple[PairVerdict, str | None]:
    if pair in runs.proofs.independent:
        return "parallel", None
    if not runs.outline.pairs[pair]:
        return "sequential", "a statement between them ties them together"
    if not all(runs.trace.tallies[each].iterations for each in pair):
        return "unobserved", None
    if effect := runs.reordered(pair, BACKWARDS, frozenset(), exact=False):
        return "sequential", f"in the other order, {effect.text}"
    return ("commutative" if any(_between(runs, pair)) else "parallel"), None


def _between(runs: Experiments, pair: Pair) -> Iterator[Sighting]:
    def belongs(site: Site, path: Path) -> bool:
        return is_within(site.path, path) or site in runs.outline.loops[path].bounds

    for each in runs.trace.sightings:
        ends = each.edge.source, each.edge.sink
        if "<" not in each.edge.direction and all(map(belongs, ends, pair)):
            yield each
