"""What is concluded of a loop, by proof or from a run, and the skeleton that this makes it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from polyopt.base.errors import Span
from polyopt.profiling.outline import Facts, Outline, Path

Verdict = Literal["unobserved", "parallel", "reduction", "commutative", "sequential"]
# Further inputs can only move a loop down this list.
VERDICTS: tuple[Verdict, ...] = ("unobserved", "parallel", "reduction", "commutative", "sequential")
Pair = tuple[Path, Path]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    reductions: Mapping[str, str] = field(default_factory=dict)  # variables, and their operators
    private: Set[str] = frozenset()

    def joined(self, other: Finding) -> Finding:
        verdict = max(self.verdict, other.verdict, key=VERDICTS.index)
        reductions = {**self.reductions, **other.reductions}
        return Finding(verdict, reductions, {*self.private, *other.private})


class Obstacle(NamedTuple):
    """A dependence that a loop may carry. If `certain`, only the sizes decide whether it does."""

    kind: str
    variable: str
    certain: bool
    source: Span | None
    sink: Span | None


@dataclass(frozen=True)
class Proofs:
    loops: dict[Path, Finding] = field(default_factory=dict)
    obstacles: dict[Path, list[Obstacle]] = field(default_factory=dict)  # of the other loops
    private: dict[Path, Set[str]] = field(default_factory=dict)  # in spite of any obstacles
    independent: set[Pair] = field(default_factory=set)
    feeding: set[Pair] = field(default_factory=set)  # the second may read what the first wrote


def skeleton(finding: Finding, facts: Facts, outline: Outline) -> str | None:
    match finding.verdict:
        case "parallel":
            return "map"
        case "reduction":
            others = facts.written - finding.private - finding.reductions.keys()
            arrays = (outline.variables[name].shape for name in others & outline.variables.keys())
            return "map/reduce" if any(arrays) else "reduce"
        case "commutative":
            return "task farm"
    return None


def is_map_reduce(first: Finding, second: Finding) -> bool:
    """Of two loops, where the second reads what the first wrote."""
    return (first.verdict, second.verdict) == ("parallel", "reduction")
