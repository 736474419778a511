"""The part of a report that says what is proven of each loop as it was written."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from polyopt.base.errors import Span
from polyopt.nest.affine import all_of, equal
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, prime
from polyopt.nest.ir import Nest
from polyopt.profiling.findings import Proofs, is_map_reduce, skeleton
from polyopt.profiling.outline import Outline, located, outline, spelling
from polyopt.profiling.proofs import prove
from polyopt.report import model


def with_loops(report: model.Explanation, nest: Nest, planned: Computation) -> model.Explanation:
    nest, reassociate = located(nest), planned.reassociate
    written = outline(nest, reassociate)
    proofs = prove(nest, written, reassociate)
    loops, neighbours = _loops(written, proofs, planned), _neighbours(written, proofs)
    return replace(report, loops=tuple(loops), neighbours=tuple(neighbours))


def _loops(written: Outline, proofs: Proofs, planned: Computation) -> Iterator[model.Loop]:
    for path, facts in written.loops.items():
        place = path[-1].span.line, path[-1].counter, len(path) - 1
        finding = proofs.loops.get(path)
        if finding and finding.verdict == "parallel" and (left := _left(path[-1].span, planned)):
            obstacle = f"{left.kind.phrase} on `{spelling(left.variable.name)}`"
            yield model.Loop(*place, None, None, f"{obstacle}, which the plan keeps", True)
        elif finding:
            yield model.Loop(*place, finding.verdict, skeleton(finding, facts, written), None, True)
        elif obstacles := proofs.obstacles.get(path):
            kind, variable, certain, _, _ = obstacles[0]
            obstacle = f"{Kind(kind).phrase} on `{spelling(variable)}`"
            yield model.Loop(*place, None, None, obstacle, certain)


def _left(loop: Span, planned: Computation) -> Dependence | None:
    """One that the loop still carries, as its iterations share what each could have a copy of."""
    for each in planned.dependences:
        shared = each.source.loops[: each.source.shared_depth(each.sink)]
        same = [equal(around.variable, prime(around.variable)) for around in shared]
        for at, around in enumerate(shared):
            if around.span == loop and each.where(all_of(*same[:at], ~same[at])):
                return each
    return None


def _neighbours(written: Outline, proofs: Proofs) -> Iterator[model.Neighbours]:
    for pair in written.pairs:
        lines = pair[0][-1].span.line, pair[1][-1].span.line
        first, second = map(proofs.loops.get, pair)
        if pair in proofs.independent:
            yield model.Neighbours(lines, "task parallel")
        elif pair in proofs.feeding and first and second and is_map_reduce(first, second):
            yield model.Neighbours(lines, "map/reduce")
