"""The part of a report that is about the source: its lines, statements and dependences."""

from __future__ import annotations

import linecache
from collections import defaultdict
from collections.abc import Iterable, Sequence

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, at_most, equal
from polyopt.nest.analysis.dependences import Dependence, Kind, prime
from polyopt.nest.analysis.reductions import Contest
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Nest
from polyopt.nest.points import Points, union
from polyopt.report import model, naming
from polyopt.report.amounts import Counter

_STEP = "the step"
# By whether the distance can be negative, zero and positive.
_SIGNS: dict[tuple[bool, ...], str] = {
    (False, False, True): "+",
    (False, True, True): "0+",
    (True, False, False): "-",
    (True, True, False): "0-",
}


def line_range(statements: Iterable[Statement]) -> tuple[int, int] | None:
    spans = (span for s in statements for span in (s.span, *(loop.span for loop in s.loops)))
    lines = [span.line for span in spans if span]
    return (min(lines), max(lines)) if lines else None


def source_lines(nest: Nest) -> tuple[model.SourceLine, ...]:
    """The whole function if its file is unchanged, or else the lines that the nest remembers."""
    spans = [nest.span, *(getattr(node, "span", None) for node in walk.nodes(nest.body))]
    own = (s for s in spans if s and s.file == nest.span.file and s.line >= nest.span.line)
    known = {span.line: span.line_text.rstrip() for span in own}
    on_file = [line.rstrip() for line in linecache.getlines(nest.span.file)]
    margin = _indent(nest.span.line_text)
    if all(on_file[number - 1 : number] == [text] for number, text in known.items()):
        last = max(known)
        for number, text in enumerate(on_file[last:], last + 1):
            if text and _indent(text) <= margin and text.lstrip()[0] not in "#){}":
                break
            last = number if text and not text.startswith("#") else last
        known = dict(enumerate(on_file[nest.span.line - 1 : last], nest.span.line))
    lines = sorted(known.items())
    return tuple(model.SourceLine(n, text[min(margin, _indent(text)) :]) for n, text in lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def describe_statement(statement: Statement, counter: Counter, share: float) -> model.Statement:
    reduction = None
    if update := statement.reduction:
        target = next(each for each in statement.references if each.access == update.target)
        text = naming.reference_text(statement, target)
        reduction = model.Reduction(text, update.op.value, isinstance(statement.core, Contest))
    span = statement.span
    return model.Statement(
        statement.name,
        span.line if span else None,
        span.text if span else "",
        statement.variables,
        counter.points(statement.domain, statement.variables).amount,
        reduction,
        share,
    )


def describe_dependences(dependences: Sequence[Dependence]) -> tuple[model.Dependence, ...]:
    """One for each pair of references that read alike, those within loops and on arrays first."""
    alike: dict[tuple[Kind, model.Use, model.Use], list[Dependence]] = defaultdict(list)
    kinds = [Kind.FLOW, Kind.REDUCTION, Kind.ANTI, Kind.OUTPUT]

    def importance(each: Dependence) -> tuple[bool, bool, int]:
        shared = each.source.shared_depth(each.sink)
        return not shared, not each.variable.shape, kinds.index(each.kind)

    for each in sorted(dependences, key=importance):
        source = naming.use(each.source, each.source_reference)
        alike[each.kind, source, naming.use(each.sink, each.sink_reference)].append(each)
    return tuple(
        model.Dependence(kind.value, own[0].variable.name, source, sink, _distances(own))
        for (kind, source, sink), own in alike.items()
    )


def _distances(dependences: Sequence[Dependence]) -> dict[str, int | str]:
    source, sink = dependences[0].source, dependences[0].sink
    pairs = union(each.pairs for each in dependences)
    shared = source.variables[: source.shared_depth(sink)]
    return {name: _distance(pairs, affine(prime(name)) - name) for name in shared}


def _distance(pairs: Points, step: Affine) -> int | str:
    steps = pairs.image({_STEP: step}, [*pairs.names(), *step.names()])
    example = steps.witness([_STEP])[_STEP]
    if steps <= equal(_STEP, example):
        return example
    signs = (at_most(_STEP, -1), equal(_STEP, 0), at_most(1, _STEP))
    return _SIGNS.get(tuple(bool(steps & sign) for sign in signs), "*")
