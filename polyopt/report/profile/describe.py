"""Merges what several inputs showed of a nest into the model of a profile."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

from polyopt.base.errors import Span
from polyopt.base.speculation import Speculation
from polyopt.profiling.findings import VERDICTS, Finding, Pair, is_map_reduce, skeleton
from polyopt.profiling.outline import Branch, Path, Site, spelling
from polyopt.profiling.tables import Tally
from polyopt.profiling.traces import Edge
from polyopt.profiling.verdicts import Counterexample, Observations
from polyopt.report.profile import model

Named = Sequence[tuple[str, Observations]]


def describe_profile(name: str, file: str, runs: Named, speculation: Speculation) -> model.Findings:
    """Inputs of other types may leave out some loops, where a condition is then constant."""
    paths = dict.fromkeys(path for _, each in runs for path in each.loops)
    pairs = dict.fromkeys(pair for _, each in runs for pair in each.pairs)
    branches = dict.fromkeys(branch for _, each in runs for branch in each.outline.branches)
    taken = {side for _, each in runs for side in each.trace.taken}
    return model.Findings(
        name,
        file,
        speculation,
        tuple(_inputs(runs, list(branches))),
        tuple(_region(pair, [run for run in runs if pair in run[1].pairs]) for pair in pairs),
        tuple(_loop(p, [run for run in runs if p in run[1].loops], speculation) for p in paths),
        tuple(_dependences(runs)),
        tuple(model.Branch(b[0].line, (b, True) in taken, (b, False) in taken) for b in branches),
    )


def _inputs(runs: Named, branches: Sequence[Branch]) -> Iterator[model.Input]:
    edges = [{sighting.edge for sighting in each.trace.sightings} for _, each in runs]
    total = len(set().union(*edges))
    seen: set[Edge] = set()
    taken: set[tuple[Branch, bool]] = set()
    for (name, each), own in zip(runs, edges, strict=True):
        new = len(own - seen)
        seen |= own
        taken |= each.trace.taken
        coverages = _share(len(seen), total), _share(len(taken), 2 * len(branches))
        yield model.Input(name, each.trace.operations, len(own), new, *coverages)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0


def _dependences(runs: Named) -> Iterator[model.Dependence]:
    counts: Counter[Edge] = Counter()
    inputs: dict[Edge, dict[str, None]] = {}
    for name, each in runs:
        for sighting in each.trace.sightings:
            counts[sighting.edge] += sighting.times
            inputs.setdefault(sighting.edge, {})[name] = None

    def order(edge: Edge) -> tuple[bool, int, Span, Span, str, str]:
        is_local = "<" not in edge.direction
        return is_local, edge.level, edge.source.span, edge.sink.span, edge.kind, edge.direction

    for edge in sorted(counts, key=order):
        yield model.Dependence(
            edge.kind,
            spelling(edge.sink.variable),
            _use(edge.source),
            _use(edge.sink),
            tuple(each.counter for each in edge.sink.path[: len(edge.direction)]),
            tuple(edge.direction),
            counts[edge],
            tuple(inputs[edge]),
        )


def _use(site: Site) -> model.Use:
    name = spelling(site.variable)
    return model.Use(
        site.span.text if site.span.text.startswith(f"{name}[") else name, site.span.line
    )


def _merged(path: Path, runs: Named) -> Finding:
    return functools.reduce(Finding.joined, (each.loops[path][0] for _, each in runs))


def _loop(path: Path, runs: Named, speculation: Speculation) -> model.Loop:
    finding, outline = _merged(path, runs), runs[0][1].outline
    totals = Tally(*map(sum, zip(*(each.trace.tallies[path] for _, each in runs), strict=True)))
    proven, witness = all(path in each.proofs.loops for _, each in runs), None
    for name, each in runs:
        if counterexample := each.loops[path][1]:
            witness, proven = _witness(name, path, counterexample), counterexample.is_certain
            break
    limits = None
    if work := totals.work:
        events = totals.spawns, totals.commits, totals.squashes
        time, critical = totals.busy + speculation.overhead(*events), totals.path
        limits = model.Limits(work, critical, work / critical, totals.squashes, work / time)
    is_free = finding.verdict != "sequential"
    arrays = {name for name, each in outline.variables.items() if each.shape}
    facts = outline.loops[path]
    kept = finding.private & facts.outliving & facts.written
    return model.Loop(
        path[-1].span.line,
        path[-1].counter,
        len(path) - 1,
        finding.verdict,
        proven,
        skeleton(finding, facts, outline),
        {spelling(name): op for name, op in finding.reductions.items() if is_free},
        tuple(sorted(spelling(name) for name in finding.private & arrays if is_free)),
        tuple(sorted({spelling(name) for name in kept if is_free})),
        tuple(each.loops[path][0].verdict for _, each in runs),
        totals.iterations,
        totals.dependent,
        witness,
        limits,
    )


def _witness(name: str, path: Path, counterexample: Counterexample) -> model.Witness:
    edge, instance = counterexample.sighting.edge, counterexample.sighting.witness
    subscripts = f"[{', '.join(map(str, instance.subscripts))}]" if instance.subscripts else ""
    return model.Witness(
        name,
        edge.kind,
        spelling(edge.sink.variable) + subscripts,
        _use(edge.source),
        _use(edge.sink),
        (instance.source_counter, instance.counters[len(path) - 1]),
        {each.counter: at for each, at in zip(path[:-1], instance.counters, strict=False)},
        counterexample.order,
        counterexample.effect,
    )


def _region(pair: Pair, runs: Named) -> model.Region:
    name, worst = max(runs, key=lambda run: VERDICTS.index(run[1].pairs[pair][0]))
    verdict, reason = worst.pairs[pair]
    proven = all(pair in each.proofs.independent for _, each in runs)
    shape = "task parallel" if verdict in ("parallel", "commutative") else None
    feeds = any(pair in each.feeding for _, each in runs)
    if feeds and not shape and is_map_reduce(*(_merged(path, runs) for path in pair)):
        shape = "map/reduce"
    lines = pair[0][-1].span.line, pair[1][-1].span.line
    return model.Region("loops", lines, verdict, proven, shape, name if reason else None, reason)
