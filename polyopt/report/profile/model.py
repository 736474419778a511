"""What a profile says, as plain frozen values. The JSON has these fields under these names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.base.speculation import Speculation
from polyopt.profiling.findings import Verdict


@dataclass(frozen=True)
class Input:
    """The coverages are fractions, for this input together with those before it.

    A recursion has none, and its operations are its calls and the turns of its `while` loops.
    """

    name: str
    operations: int
    dependences: int
    new_dependences: int
    dependence_coverage: float | None  # of what all the inputs showed
    branch_coverage: float | None  # of both ways through every `if`


@dataclass(frozen=True)
class Use:
    text: str
    line: int


@dataclass(frozen=True)
class Dependence:
    kind: str
    variable: str
    source: Use
    sink: Use
    loops: tuple[str, ...]
    direction: tuple[str, ...]
    count: int
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Witness:
    """Two iterations that meet at one element, and what went wrong in another order."""

    input: str
    kind: str
    element: str
    source: Use
    sink: Use
    iterations: tuple[int, int]
    within: Mapping[str, int]
    order: str | None
    effect: str


@dataclass(frozen=True)
class Limits:
    """In operations, summed over all the loop's runs."""

    work: int
    critical_path: int
    parallelism: float
    squashes: int
    speedup: float


@dataclass(frozen=True)
class Loop:
    line: int
    counter: str
    depth: int
    verdict: Verdict
    proven: bool
    skeleton: str | None
    reductions: Mapping[str, str]
    private: tuple[str, ...]
    last_values: tuple[str, ...]
    by_input: tuple[str, ...]
    iterations: int
    dependent_iterations: int
    witness: Witness | None
    limits: Limits | None


@dataclass(frozen=True)
class Region:
    """Two neighbouring loops, or two recursive calls."""

    kind: str
    lines: tuple[int, int]
    verdict: Verdict
    proven: bool
    skeleton: str | None
    input: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Branch:
    line: int
    when_true: bool
    when_false: bool


@dataclass(frozen=True)
class Findings:
    name: str
    file: str
    speculation: Speculation
    inputs: tuple[Input, ...]
    regions: tuple[Region, ...]
    loops: tuple[Loop, ...] = ()
    dependences: tuple[Dependence, ...] = ()
    branches: tuple[Branch, ...] = ()
