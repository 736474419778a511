"""A profile as plain text for a terminal, and as the object that `Kernel.profile` returns."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from polyopt.report.plain import to_plain
from polyopt.report.profile import model
from polyopt.report.tables import LONGEST_LIST, sectioned, table, wrapped
from polyopt.report.wording import PROVISO

_CAVEAT = (
    "What is observed holds for these inputs alone: another may show a dependence that they did "
    "not. It is no proof, and never changes the generated code."
)
_VERBS = {"flow": ("reads", "wrote"), "anti": ("writes", "read"), "output": ("writes", "wrote")}
_MOST_NAMES = 3


class Profile:
    """Why each loop is serial, and whether it need be. Print it, or take `to_dict()`."""

    def __init__(self, findings: model.Findings) -> None:
        self._findings = findings

    def to_dict(self) -> dict[str, Any]:
        """The whole profile, as the lists, dicts, strings and numbers of its JSON."""
        return to_plain(self._findings)

    def __str__(self) -> str:
        found = self._findings
        is_nest = not any(each.kind == "calls" for each in found.regions)
        sections = [
            ("Loops", _loops(found) if is_nest else ()),
            ("Neighbouring loops" if is_nest else "Recursive calls", _regions(found.regions)),
            ("Dependences seen", _dependences(found)),
            ("Coverage, as inputs are added", _coverage(found) if is_nest else ()),
            ("Limits of the speed-up", _limits(found)),
        ]
        text = sectioned(f"{found.name}, on {_plural(len(found.inputs), 'input')}", sections)
        if all(each.proven for each in found.loops) and all(r.proven for r in found.regions):
            return text
        return f"{text}\n\n{textwrap.fill(_CAVEAT, 96)}"

    __repr__ = __str__


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _names(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMES else _plural(len(names), "input")


def _standing(found: model.Loop | model.Region) -> str:
    if found.verdict == "unobserved":
        return found.verdict
    shape = f": {found.skeleton}" if found.skeleton else ""
    return f"{found.verdict} ({'proven' if found.proven else 'observed'}){shape}"


def _loops(found: model.Findings) -> Iterator[str]:
    for loop in found.loops:
        margin = "  " * loop.depth
        yield f"{margin}line {loop.line}, over {loop.counter}: {_standing(loop)}"
        for note in _notes(loop, found.inputs):
            yield from wrapped(f"{margin}  | ", note, f"{margin}  |   ")
    if not found.loops:
        yield "none that does anything"
    if any(each.proven and each.verdict != "sequential" for each in found.loops):
        yield from wrapped("", PROVISO, "")


def _notes(loop: model.Loop, inputs: Sequence[model.Input]) -> Iterator[str]:
    if loop.verdict == "unobserved":
        yield "no input gave it two iterations"
    if loop.verdict == "commutative":
        yield "its iterations conflict, but each order that was tried left the same results"
    yield from (f"it reduces into `{name}` by `{op}`" for name, op in loop.reductions.items())
    yield from (f"each iteration needs its own `{name}`" for name in loop.private)
    yield from (f"`{name}` must end as the last iteration leaves it" for name in loop.last_values)
    if witness := loop.witness:
        (now, then), (first, second) = _VERBS[witness.kind], witness.iterations
        within = "".join(f", at {name} = {at}" for name, at in witness.within.items())
        yield (
            f"on {witness.input}{within}: {loop.counter} = {second} {now} `{witness.element}` on "
            f"line {witness.sink.line}, which {loop.counter} = {first} {then} on line "
            f"{witness.source.line}"
        )
        yield f"run {witness.order}, {witness.effect}" if witness.order else witness.effect
        if loop.proven:
            yield "the subscripts alone make its iterations depend on each other, whatever the data"
        yield (
            f"{loop.dependent_iterations:,} of {_plural(loop.iterations, 'iteration')} "
            "read what an earlier one wrote"
        )
    if len(loop.by_input) == len(inputs):
        for verdict in dict.fromkeys(loop.by_input):
            if verdict not in (loop.verdict, "unobserved"):
                own = [i.name for i, v in zip(inputs, loop.by_input, strict=True) if v == verdict]
                yield f"it looked {verdict.replace('reduction', 'a reduction')} on {_names(own)}"


def _regions(regions: Sequence[model.Region]) -> Iterator[str]:
    for each in regions:
        first, second = each.lines
        place = f"line {first}" if first == second else f"lines {first} and {second}"
        yield f"{place}: {_standing(each)}"
        if each.reason:
            note = f"on {each.input}: {each.reason}" if each.input else each.reason
            yield from wrapped("  | ", note, "  |   ")


def _dependences(found: model.Findings) -> Iterator[str]:
    rows = [
        (
            each.kind,
            f"{each.source.line}: {each.source.text}",
            f"-> {each.sink.line}: {each.sink.text}",
            " ".join(map("".join, zip(each.loops, each.direction, strict=True))),
            f"{_plural(each.count, 'time')}, on {_names(each.inputs)}",
        )
        for each in found.dependences
    ]
    yield from table(rows[:LONGEST_LIST])
    if len(rows) > LONGEST_LIST:
        yield f"... and {len(rows) - LONGEST_LIST} more, which the JSON lists"


def _coverage(found: model.Findings) -> Iterator[str]:
    rows = [("input", "operations", "dependences", "new", "of all seen", "of branches")]
    for each in found.inputs:
        counts = (f"{n:,}" for n in (each.operations, each.dependences, each.new_dependences))
        operations, dependences, new = counts
        shares = f"{each.dependence_coverage:.0%}", f"{each.branch_coverage:.0%}"
        rows.append((each.name, operations, dependences, new, *shares))
    yield from table([row if found.branches else row[:-1] for row in rows])
    for branch in found.branches:
        if not (branch.when_true and branch.when_false):
            never = "false" if branch.when_true else "true" if branch.when_false else "reached"
            yield f"the condition on line {branch.line} was never {never}"


def _limits(found: model.Findings) -> Iterator[str]:
    rows = [
        (
            f"line {each.line}",
            *(f"{n:,}" for n in (limits.work, limits.critical_path)),
            f"{limits.parallelism:,.1f}",
            f"{limits.squashes:,}",
            f"{limits.speedup:.2f}",
        )
        for each in found.loops
        if (limits := each.limits)
    ]
    if rows:
        headings = ("loop", "operations", "critical path", "parallelism", "squashes", "speculation")
        yield from table([headings, *rows])
        costs = found.speculation
        yield from wrapped(
            "",
            f"Speculation is on {_plural(costs.cores, 'core')}, in tasks of {costs.task} "
            f"operations. A spawn costs {costs.spawn}, a commit {costs.commit} and a squash "
            f"{costs.squash}.",
            "",
        )
