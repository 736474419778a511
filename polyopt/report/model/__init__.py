"""What a report says, as plain frozen values. The JSON has these fields under these names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from polyopt.report.model.hardware import Hardware

# A partition: its functions for each statement. No functions make the top, which has one cell.
Cells = Mapping[str, tuple[str, ...]]
Kind = Literal["time", "space"]


@dataclass(frozen=True)
class Amount:
    """A formula that holds for all but tiny sizes, and its value if the sizes were given."""

    formula: str
    value: int | None
    exact: bool


@dataclass(frozen=True)
class SourceLine:
    number: int
    text: str


@dataclass(frozen=True)
class Reduction:
    target: str
    operator: str
    notes_winner: bool


@dataclass(frozen=True)
class Statement:
    name: str
    line: int | None
    text: str
    loops: tuple[str, ...]
    operations: Amount
    reduction: Reduction | None
    share: float = 0.0  # of the predicted time


@dataclass(frozen=True)
class Use:
    statement: str
    text: str
    line: int | None


@dataclass(frozen=True)
class Dependence:
    """`distance` has each shared loop's step from source to sink: a number, or else its sign."""

    kind: str
    variable: str
    source: Use
    sink: Use
    distance: Mapping[str, int | str]


@dataclass(frozen=True)
class Loop:
    """A loop of the source, with a proven verdict or else an obstacle to one.

    A `certain` obstacle follows from the subscripts, whatever the arrays hold.
    """

    line: int
    counter: str
    depth: int
    verdict: str | None
    skeleton: str | None
    obstacle: str | None
    certain: bool


@dataclass(frozen=True)
class Neighbours:
    lines: tuple[int, int]
    skeleton: str


@dataclass(frozen=True)
class Extension:
    """A choice of functions for a space level, and the reads that it keeps on one processor."""

    partition: Cells
    regular: tuple[str, ...]


@dataclass(frozen=True)
class Level:
    """It divides each cell of the nearest earlier level of its region that has a smaller depth."""

    kind: Kind
    partition: Cells
    name: str | None
    region: int
    depth: int
    runs_on: str
    carries: tuple[str, ...]
    remarks: tuple[str, ...]
    alternatives: tuple[Extension, ...]


@dataclass(frozen=True)
class Communication:
    kind: Kind
    level: tuple[int, int]
    within: Cells
    partition: Cells
    regular: bool


@dataclass(frozen=True)
class Channel:
    """A producer-consumer set, and where its data lies. `storage` names an entry of the scratch."""

    array: str
    read: str
    statement: str
    line: int | None
    region: int
    writes: tuple[Use, ...]
    data_access_partition: Cells
    communication: tuple[Communication, ...]
    layout: str
    storage: str | None
    bytes: Amount | None
    traffic: Amount


@dataclass(frozen=True)
class Element:
    """A family of links or memories, one for each cell of `partition`."""

    region: int
    statement: str
    reads: tuple[str, ...]
    level: tuple[int, int] | None
    within: Cells
    partition: Cells
    meaning: str


@dataclass(frozen=True)
class Scratch:
    name: str
    dtype: str
    bytes: Amount


@dataclass(frozen=True)
class Candidate:
    layout: str
    chosen: bool
    verdict: str
    cycles: float | None
    traffic: Amount | None


@dataclass(frozen=True)
class InnerPlan:
    """Loops that are planned by themselves, within a statement. They number their own."""

    lines: tuple[int, int] | None
    layout: str
    statements: tuple[str, ...]
    hierarchy: tuple[Level, ...]


@dataclass(frozen=True)
class Region:
    """Loops that were planned together, and their `share` of the predicted cycles.

    Tiled ones also have De Smet's `alternating` hierarchy.
    """

    index: int
    layout: str
    statements: tuple[str, ...]
    lines: tuple[int, int] | None
    share: float
    candidates: tuple[Candidate, ...]
    alternating: tuple[Level, ...]


@dataclass(frozen=True)
class Link:
    """A value moves by `hop` processors in `delay` steps. A delay of 0 is a broadcast."""

    read: str
    hop: tuple[int, ...]
    delay: int


@dataclass(frozen=True)
class Architecture:
    """The processor array for reductions whose half `split` is reversed and fused with the rest."""

    statements: tuple[str, ...]
    split: str
    systolic: bool
    time: tuple[str, ...]
    space: tuple[str, ...]
    steps: Amount
    processors: Amount
    links: tuple[Link, ...]


@dataclass(frozen=True)
class Spot:
    """The body of one loop, without the loops in it, and its `share` of the predicted time.

    `text` is that of `line`: the body if that is one line, or else the loop's header.
    """

    lines: tuple[int, int]
    share: float
    line: int
    text: str


@dataclass(frozen=True)
class Obstacle:
    kind: str
    variable: str | None
    text: str


@dataclass(frozen=True)
class Summary:
    """Where the time goes. `runs`, `obstacle` and `rewrite` are about the first of the spots."""

    spots: tuple[Spot, ...] = ()
    runs: str | None = None
    obstacle: Obstacle | None = None
    rewrite: str | None = None


@dataclass(frozen=True)
class PlannedSizes:
    """What the planner took the loops' sizes for: `typical` values, of which `fixed` are exact."""

    typical: Mapping[str, int] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()
    small: bool = False


@dataclass(frozen=True)
class Explanation:
    name: str
    file: str
    signature: str
    layout: str
    cpu: str
    vector_bytes: int
    sizes: Mapping[str, int]
    notices: tuple[str, ...]
    source: tuple[SourceLine, ...]
    python: str
    scratch: tuple[Scratch, ...]
    planned_for: PlannedSizes = PlannedSizes()
    summary: Summary = Summary()
    factored: str | None = None
    operations: Amount | None = None
    traffic: Amount | None = None
    statements: tuple[Statement, ...] = ()
    dependences: tuple[Dependence, ...] = ()
    regions: tuple[Region, ...] = ()
    hierarchy: tuple[Level, ...] = ()
    inner_plans: tuple[InnerPlan, ...] = ()
    channels: tuple[Channel, ...] = ()
    interconnect: tuple[Element, ...] = ()
    memory: tuple[Element, ...] = ()
    architectures: tuple[Architecture, ...] = ()
    hardware: Hardware | None = None
    loops: tuple[Loop, ...] = ()
    neighbours: tuple[Neighbours, ...] = ()
