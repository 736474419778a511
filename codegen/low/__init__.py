"""The low IR: structured loops over scalars, explicit vectors and flat buffers.

Nothing here is implicit. Operands agree in type and lanes, every operand is evaluated, indices are
int64 and count elements, and every access that is not masked off is in bounds.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from polyopt.base.errors import Fault
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar


@dataclass(frozen=True)
class Type:
    scalar: Scalar
    lanes: int = 1


INDEX = Type(Scalar.I64)


@dataclass(frozen=True)
class Buffer:
    """Memory of one element type. A bool takes a byte, and any byte but zero reads as true."""

    name: str
    scalar: Scalar


@dataclass(frozen=True)
class Const:
    """The same value in every lane."""

    value: Number
    type: Type


@dataclass(frozen=True)
class Var:
    """A mutable register, which is zero until it is set. A name has one type in a function."""

    name: str
    type: Type


@dataclass(frozen=True)
class Expansion:
    """Which of the `formulas` computes an operator. A power has several."""

    exponent: float | None = None  # a constant, and a multiple of a half
    is_whole: bool = False  # the exponent is a whole number in every lane


@dataclass(frozen=True)
class Apply:
    """A product and the sum that uses it should round once if both are `fused`."""

    op: Op
    operands: tuple[Expr, ...]
    fused: bool = False
    expansion: Expansion | None = None


@dataclass(frozen=True)
class Cast:
    """Integers wrap, floats truncate and saturate, and anything but zero is true."""

    value: Expr
    scalar: Scalar


@dataclass(frozen=True)
class Select:
    """The condition is one bool, or one for each lane."""

    condition: Expr
    then: Expr
    otherwise: Expr
    erratic: bool = False  # a hint not to make a branch of it


@dataclass(frozen=True)
class Load:
    """Adjacent elements from a scalar index, or a gather from a vector. Masked lanes are zero."""

    buffer: Buffer
    index: Expr
    lanes: int = 1
    mask: Expr | None = None


@dataclass(frozen=True)
class Broadcast:
    value: Expr
    lanes: int


@dataclass(frozen=True)
class Iota:
    """0, 1, 2 and so on."""

    type: Type


@dataclass(frozen=True)
class Shuffle:
    """Chosen lanes of the operands laid end to end. Choosing one lane gives a scalar."""

    operands: tuple[Expr] | tuple[Expr, Expr]
    picks: tuple[int, ...]


@dataclass(frozen=True)
class Fold:
    """All lanes combined by a commutative operator, in an order that depends only on the type."""

    op: Op
    value: Expr


@dataclass(frozen=True)
class Reinterpret:
    """The same bits as another type, the first lane lowest. A lane of bools is one bit."""

    value: Expr
    type: Type


class BitOp(Enum):
    """Operators on the bits of each integer lane."""

    POPULATION = "population"
    LEADING_ZEROS = "leading_zeros"  # of zero, the width
    TRAILING_ZEROS = "trailing_zeros"
    EXTRACT = "extract"  # of scalar uint64: the bits under a mask, packed at the low end
    DEPOSIT = "deposit"  # of scalar uint64: the low bits, spread out under a mask
    FUNNEL = "funnel"  # the first << the third modulo the width, filled from the top of the second
    TRANSPOSE = "transpose"  # of uint64: bit j of byte k becomes bit k of byte j
    LOOKUP = "lookup"  # of uint8: lanes of the second and third, chosen by the first modulo all
    COMPRESS = "compress"  # of a vector and bools: the lanes where they are true, and then zeros


@dataclass(frozen=True)
class Bitwise:
    op: BitOp
    operands: tuple[Expr, ...]


Expr = (Const | Var | Apply | Cast | Select | Load | Broadcast | Iota | Shuffle | Fold) | (
    Reinterpret | Bitwise
)


@dataclass(frozen=True)
class Set:
    var: Var
    value: Expr


@dataclass(frozen=True)
class Store:
    """The counterpart of `Load`. Where a scatter's indices coincide, the last lane wins."""

    buffer: Buffer
    index: Expr
    value: Expr
    mask: Expr | None = None


@dataclass(frozen=True)
class Prefetch:
    """A hint to fetch into the second-level cache. The index may be out of bounds."""

    buffer: Buffer
    index: Expr


@dataclass(frozen=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block = ()
    seldom: bool = False  # a hint to favour the other way


@dataclass(frozen=True)
class For:
    """Python's `range`: the bounds are evaluated once, and the step may be negative."""

    var: Var
    start: Expr
    stop: Expr
    step: int
    body: Block


@dataclass(frozen=True)
class Loop:
    """Repeats its body until a `Break`."""

    body: Block
    label: str = ""


@dataclass(frozen=True)
class Break:
    """Leaves the innermost `Loop` of this label, and all that is in it, but never a thread."""

    label: str = ""


@dataclass(frozen=True)
class Copy:
    """Copies `count` elements between buffers of one type. The two stretches may overlap."""

    target: Buffer
    target_index: Expr
    source: Buffer
    source_index: Expr
    count: Expr


@dataclass(frozen=True)
class Parallel:
    """Independent iterations from 0 up to `count`, on threads.

    The body sees a private copy of every register, so nothing it sets is visible afterwards.
    `work` is a float64 estimate of the cycles that all iterations take on one thread.
    """

    var: Var
    count: Expr
    work: Expr
    body: Block


@dataclass(frozen=True)
class Wavefront:
    """Like `Parallel`, over a grid. A cell waits for the one before it on each ordered axis."""

    vars: tuple[Var, Var]
    counts: tuple[Expr, Expr]
    ordered: tuple[bool, bool]
    work: Expr
    body: Block


@dataclass(frozen=True)
class Allocate:
    """Undefined memory, aligned to a cache line, for the length of the body.

    Memory that cannot be had raises `MemoryError` in the caller. In a `Kernel` the count is a
    constant, and the memory is the thread's own unless it is `shared` by the block. A buffer
    that `moves` starts with none, whatever the count, and only this thread may give it any.
    """

    buffer: Buffer
    count: Expr
    body: Block
    shared: bool = False
    moves: bool = False


@dataclass(frozen=True)
class Reallocate:
    """Gives a buffer that moves new memory of `count` elements, with its first `kept` ones."""

    buffer: Buffer
    count: Expr
    kept: Expr


@dataclass(frozen=True)
class Surrender:
    """Takes a moving buffer's memory from it, and stores its address and bytes in `owner`."""

    buffer: Buffer
    owner: Buffer


@dataclass(frozen=True)
class Fail:
    """Stops the call on every thread. It reports at most `MAX_REPORTED` int64 values."""

    fault: Fault
    values: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Poll:
    """A point at which the call stops if it was interrupted or another thread has failed."""


@dataclass(frozen=True)
class Locate:
    """Where a buffer starts, for a `Service`, which may then touch its memory."""

    result: Var
    buffer: Buffer


@dataclass(frozen=True)
class Service:
    """Calls a function of the pipeline runtime, from int64 values to one. It may touch any memory.

    The runtime's source says what each does.
    """

    result: Var
    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True)
class Barrier:
    """Waits for all threads of the block, or of the warp, and then sees what they have stored."""

    warp_only: bool = False


@dataclass(frozen=True)
class Exchange:
    """Each thread of a warp offers a value, and gets that of the lane it names, modulo 32."""

    result: Var
    value: Expr
    lane: Expr


@dataclass(frozen=True)
class Ballot:
    """Bit i of the uint32 result is the condition in lane i of the warp."""

    result: Var
    condition: Expr


@dataclass(frozen=True)
class Atomic:
    """Updates an integer of 32 or 64 bits indivisibly. The result is what it held before."""

    result: Var
    op: Op
    buffer: Buffer
    index: Expr
    value: Expr


# These are only for a `Kernel`. All threads that one waits for must reach that very statement.
Teamwork = Barrier | Exchange | Ballot | Atomic
Stmt = (Set | Store | Prefetch | If | For | Parallel | Wavefront | Allocate | Fail | Poll) | (
    Loop | Break | Copy | Reallocate | Surrender | Locate | Service | Teamwork
)
Block = tuple[Stmt, ...]

MAX_REPORTED = 16


@dataclass(frozen=True)
class Function:
    """If `disjoint`, no two buffers share written memory. Without `fuse`, nothing is fused."""

    name: str
    parameters: tuple[Buffer | Var, ...]
    body: Block
    disjoint: bool
    fuse: bool


WARP = 32
ALIGNMENT = 16
# The registers that tell a kernel's thread its place in the block, its block, and how many run.
THREAD, BLOCK, BLOCKS = (Var(f"%{name}", INDEX) for name in ("thread", "block", "blocks"))


@dataclass(frozen=True)
class Kernel:
    """A function that every thread of a GPU's grid runs, in blocks of `threads`.

    Blocks run in any order, so none may wait for another. There are no masks, gathers, copies,
    services or parallel loops. Buffers that are `aligned` or allocated start at a multiple of
    `ALIGNMENT` bytes, and a vector in one must lie at a multiple of that or of its own size.
    `Fail` ends its thread and, if it is the first, writes its number and values to the int64
    buffer `status`; `Poll` ends the thread after that.
    """

    function: Function
    threads: int
    aligned: frozenset[Buffer] = frozenset()
    status: Buffer | None = None
    is_thrifty: bool = False  # with registers, so that more blocks fit, at the risk of a few spills


def type_of(expr: Expr) -> Type:
    match expr:
        case Const(type=kind) | Var(type=kind) | Iota(type=kind) | Reinterpret(type=kind):
            return kind
        case Bitwise(_, operands):
            return type_of(operands[0])
        case Apply(op, operands):
            first = type_of(operands[0])
            return Type(op.result(first.scalar), first.lanes)
        case Cast(value, scalar):
            return Type(scalar, type_of(value).lanes)
        case Select(then=value):
            return type_of(value)
        case Load(buffer, lanes=lanes):
            return Type(buffer.scalar, lanes)
        case Broadcast(value, lanes):
            return Type(type_of(value).scalar, lanes)
        case Shuffle(operands, picks):
            return Type(type_of(operands[0]).scalar, len(picks))
        case Fold(_, value):
            return Type(type_of(value).scalar)
