"""The nest: a typed tree of loops and statements.

Front ends build it in source order. A plan is carried out by rewriting it into another nest, which
alone uses loop modes, `Reduce`, `Scope`, `Wavefront` and `Prefetch`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from polyopt.base.errors import Fault, Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.base.sizes import ANY_SIZES, Sizes
from polyopt.nest.affine import Affine, Condition, affine
from polyopt.nest.hashing import hashed_once


class Role(Enum):
    SIZE = "size"  # an integer argument that affine expressions name; never read or written
    ARGUMENT = "argument"  # an array of the caller's, or a scalar that is only read
    RESULT = "result"  # allocated by the caller and returned; undefined at the start
    LOCAL = "local"  # undefined at the start
    SCRATCH = "scratch"  # a plan's own; its subscripts are in bounds by construction


@hashed_once
@dataclass(frozen=True)
class Variable:
    """An array, or a scalar if the shape is empty. Its name is unique in the nest.

    Axis `d` of an array argument `a` has the size named `a.shape[d]`. Other arrays are row-major.
    A weak scalar is handed back as a Python number.

    An array is undefined in each iteration of the loops that it is `made_in`. One that `stands_for`
    another has that one's axes after its `added_axes`. Its first axes, as many as `copies`, go with
    the outer loops, and no value passes from one iteration of those to another. The last axis of
    one that is `by_lane` has an element for each lane of a vector loop.

    One that is `resized` has no elements until a `Resize` gives it some. Its extents are named as
    an argument's are, but they are not sizes, so none of its subscripts counts as affine.
    """

    name: str
    type: Scalar
    role: Role
    shape: tuple[Affine, ...] = ()
    unit_axis: int | None = None
    weak: bool = False
    strides: tuple[tuple[int, int], ...] = ()  # those of an argument's axes that are known
    made_in: tuple[str, ...] = ()
    stands_for: Variable | None = None
    added_axes: int = 0
    copies: int = 0
    by_lane: bool = False
    resized: bool = False

    def stride(self, axis: int) -> int | None:
        """In elements, if it is a constant."""
        if axis == self.unit_axis:
            return 1
        if self.role is Role.ARGUMENT:
            return dict(self.strides).get(axis)
        inner = self.shape[axis + 1 :]
        return math.prod(n.constant for n in inner) if all(n.is_constant for n in inner) else None

    def axis_name(self, axis: int) -> str:
        """As the source has it."""
        if self.stands_for is None:
            return f"axis {axis} of `{self.name}`"
        return self.stands_for.axis_name(axis - self.added_axes)

    def __post_init__(self) -> None:
        if self.shape and self.role is not Role.ARGUMENT:
            object.__setattr__(self, "unit_axis", len(self.shape) - 1)
        if self.resized:
            extents = (affine(extent_name(self.name, axis)) for axis in range(len(self.shape)))
            object.__setattr__(self, "shape", tuple(extents))


@dataclass(frozen=True)
class Const:
    value: Number
    type: Scalar
    _spelling: str = field(init=False, repr=False)  # tells 0.0 from -0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.type.number(self.value)))


@dataclass(frozen=True)
class Index:
    """An affine expression as an int64 value."""

    value: Affine


@dataclass(frozen=True)
class Holds:
    """An affine condition as a bool value."""

    condition: Condition


# An iteration of some of the source's loops: the number of each, and a value that grows with it.
Iteration = tuple[tuple[int, Affine], ...]


@dataclass(frozen=True)
class Origin:
    """Where a scalar's access was in the source. Rewrites carry it along, for the verifier.

    `statements` number the statement that it was in, or those that have been merged into one.
    No value of the scalar passes between iterations of the first `depth` loops: each is a *life*.
    """

    statements: frozenset[int]
    iteration: Iteration
    depth: int


@dataclass(frozen=True)
class Access:
    """A scalar, or an array element. Subscripts are int64, and one out of range is a fault."""

    variable: Variable
    subscripts: tuple[Expr, ...] = ()
    span: Span | None = field(default=None, compare=False)
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "subscripts", tuple(map(self._normal, self.subscripts)))

    def _normal(self, subscript: Expr) -> Expr:
        """A literal subscript is affine like any other, but none of a resized array is."""
        if isinstance(subscript, Const) and abs(subscript.value) < SIZE_LIMIT:
            subscript = Index(Affine((), int(subscript.value)))
        if self.variable.resized and isinstance(subscript, Index):
            return Cast(subscript, Scalar.I64)
        return subscript


@dataclass(frozen=True)
class Apply:
    """An operator on operands of one type.

    With `strict` set, it is Python's operator rather than NumPy's: it faults at that span on
    division by zero, a negative shift count or integer exponent, an integer result that does not
    fit, and wherever Python's float `**` or the `math` function raises.
    """

    op: Op
    operands: tuple[Expr, ...]
    strict: Span | None = None


@dataclass(frozen=True)
class Cast:
    """Integers wrap, floats truncate and saturate, and anything but zero is true."""

    value: Expr
    type: Scalar


@dataclass(frozen=True)
class Select:
    """Evaluates only the chosen side."""

    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Checked:
    """The value, or a fault unless `low <= value <= high`. An integer value is reported."""

    value: Expr
    low: Number
    high: Number
    fault: Fault


Expr = Const | Index | Holds | Access | Apply | Cast | Select | Checked


@dataclass(frozen=True)
class Assign:
    target: Access
    value: Expr
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Reduce:
    """`target = op(target, value)`, where updates of one element by one operator commute.

    With `target_last`, it stands for Python's `min(value, target)` or `max`, which keeps a NaN
    only if that is the latest value. Such updates commute only in that some order has no NaN last.
    """

    target: Access
    op: Op
    value: Expr
    span: Span | None = field(default=None, compare=False)
    target_last: bool = False


@dataclass(frozen=True)
class Resize:
    """Gives a resized array the target's subscripts as its extents, none of them negative.

    Its elements are then undefined, unless it `keeps` them, for which only the first extent may
    change. It writes the whole array, and never runs on threads or in lanes.
    """

    target: Access
    keeps: bool = False
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class If:
    """If `sunk`, it is one of the copies of a test, which stand on all that the test governed.

    One that `seldom` holds guards the careful form of some loops, and is planned as one statement.
    One that holds `if_apart` has the constant True for its test, but the careful variant, whose
    arguments may overlap, takes the other side.
    """

    condition: Expr
    then: Block
    otherwise: Block = ()
    span: Span | None = field(default=None, compare=False)
    sunk: bool = field(default=False, compare=False)
    seldom: bool = field(default=False, compare=False)
    if_apart: bool = False


class Mode(Enum):
    SERIAL = "serial"
    THREADS = "threads"  # each iteration has its own copy of every scalar
    VECTOR = "vector"  # likewise, except for scalars that the loop only reduces into
    UNROLLED = "unrolled"  # if it is short, and its length is known
    ALIGNED = "one aligned vector"  # on a GPU: a copy of a few elements from a multiple of as many


@dataclass(frozen=True)
class Loop:
    """`for variable in range(start, stop, step)`. No enclosing loop or size has that name.

    The lanes of a vector that goes `in_step` lie within so many values of the variable. They finish
    each statement before the next, and the vectors run in order. A vector loop that goes `abreast`
    has at most so many iterations, which run all at once, whatever the bounds of the loops in them.
    """

    variable: str
    start: Affine
    stop: Affine
    step: int
    body: Block
    span: Span | None = field(default=None, compare=False)
    mode: Mode = Mode.SERIAL
    in_step: int = 0
    abreast: int = 0


@dataclass(frozen=True)
class DataLoop:
    """A `range` loop over an int64 scalar, whose bounds are evaluated once and are not affine."""

    variable: Variable
    start: Expr
    stop: Expr
    step: int
    body: Block
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class While:
    """Repeats its body until an `Exit` names it or one around it. No other has its label.

    If the body ends in its own `Exit`, it runs once. That is how a `for` loop is left early.
    """

    label: str
    body: Block
    span: Span | None = field(default=None, compare=False)

    @property
    def repeats(self) -> bool:
        return self.body[-1:] != (Exit(self.label),)


@dataclass(frozen=True)
class Exit:
    """Goes on after the `While` of this label."""

    label: str
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Raise:
    """The source's own `raise`, with the integers for its message. All before it has run, and
    nothing after it, so a `Loop` that has one lies within a `While`.
    """

    fault: Fault
    values: tuple[Expr, ...] = ()

    @property
    def span(self) -> Span:
        return self.fault.span


@dataclass(frozen=True)
class Scope:
    """Scratch arrays that exist while the body runs. A shape may name an int64 scratch scalar."""

    variables: tuple[Variable, ...]
    body: Block


@dataclass(frozen=True)
class Axis:
    """One direction of a wavefront: `range(start, stop)`, and whether its cells wait in turn."""

    variable: str
    start: Affine
    stop: Affine
    ordered: bool


@dataclass(frozen=True)
class Wavefront:
    """A grid of cells on threads. Each starts after its predecessors along the ordered axes."""

    rows: Axis
    columns: Axis
    body: Block


@dataclass(frozen=True)
class Prefetch:
    """A hint that an element will soon be needed. It may be out of range."""

    element: Access


Node = (Assign | Reduce | Resize | If | Loop | DataLoop | While | Exit | Raise) | (
    Scope | Wavefront | Prefetch
)
Block = tuple[Node, ...]


@dataclass(frozen=True)
class Result:
    """A returned value. If the data decide what it is, the selector has the choice's number.

    One that is `named` has a single choice, a tuple, which becomes the named tuple of that key.
    """

    choices: tuple[Variable | Returns, ...]
    selector: Variable | None = None
    named: str = ""


@dataclass(frozen=True)
class ViewAxis:
    along: int | None
    step: Variable | int
    length: Variable | int


@dataclass(frozen=True)
class View:
    """A returned part of an array, which shares its memory. Scalar results hold its numbers."""

    variable: Variable
    origin: tuple[Variable | int, ...]
    axes: tuple[ViewAxis, ...]


@dataclass(frozen=True)
class Listing:
    """A returned list, or list of lists. Its item's variables are arrays of the list's shape."""

    item: Returns


Returns = Result | View | Listing | tuple["Returns", ...] | None


@dataclass(frozen=True)
class Nest:
    """A function. `variables` are its locals and results; `returns` is what its `return` gives.

    `sizes` are those to plan it for. If it `wraps`, a negative subscript counts from the end.
    """

    name: str
    arguments: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    body: Block
    returns: Returns
    span: Span
    sizes: Sizes = ANY_SIZES
    wraps: bool = False


# Sizes lie strictly within SIZE_LIMIT of zero, and front ends keep the coefficients of affine
# expressions within COEFFICIENT_LIMIT, so affine arithmetic cannot overflow 64 bits.
SIZE_LIMIT = 1 << 40
COEFFICIENT_LIMIT = 1 << 16


def extent_name(array: str, axis: int) -> str:
    return f"{array}.shape[{axis}]"


def stride_name(array: str, axis: int) -> str:
    return f"{array}.strides[{axis}]"


def result_parts(returns: Variable | Returns) -> Iterator[Variable | Returns]:
    """Itself and all that is inside it, but for the scalars that place a view."""
    yield returns
    match returns:
        case Result(choices, Variable() as selector):
            yield from (*(part for each in choices for part in result_parts(each)), selector)
        case Result(inner) | tuple(inner):
            yield from (part for each in inner for part in result_parts(each))
        case View(only) | Listing(only):
            yield from result_parts(only)


def result_variables(returns: Returns) -> list[Variable]:
    return [each for each in result_parts(returns) if isinstance(each, Variable)]


def type_of(expr: Expr) -> Scalar:
    match expr:
        case Const(type=scalar) | Cast(type=scalar):
            return scalar
        case Index():
            return Scalar.I64
        case Holds():
            return Scalar.BOOL
        case Access(variable):
            return variable.type
        case Apply(op, operands):
            return op.result(type_of(operands[0]))
        case Select(then=value) | Checked(value=value):
            return type_of(value)
