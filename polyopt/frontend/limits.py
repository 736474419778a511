"""How large a nest may be. Past these limits it is refused at once, before any pass can choke."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.build import walk
from polyopt.nest.affine import Affine, Choice, Condition, Constraint, Extremum, Quotient
from polyopt.nest.ir import COEFFICIENT_LIMIT, Const, Expr

LOOP_DEPTH = 16
NESTING = 100  # of statements, expressions and calls together
STATEMENTS = 2_000
OPERATIONS = 50_000  # in the whole function
EXPRESSION_SIZE = 5_000
EXPRESSION_DEPTH = 200
OPTIONS = 12  # the arrays, tuples and the like that one name may hold at one point
REPORTED = 16  # the integers in the message of a `raise`
COPIED = 200  # statements, in all the copies of a loop or an `if` for the options of its names
GUARD_DEPTH = 12  # of the `else` branches that stand for jumps; a flag takes over from there

# An affine expression past these is still computed, but as data.
_AFFINE_SIZE = 64
_GENERAL_SIZE = 1_000  # with the sides of its choices that are not expected
_AFFINE_CONSTANT = 1 << 48

SPLIT_EXPRESSION = "Assign parts of it to variables."
SPLIT_KERNEL = "Split the function into several kernels."
WRAPS = "would wrap round"  # in the message of the one error that Python does not raise too


def is_wrap(error: Exception | None) -> bool:
    """Whether compiled code stopped where NumPy would have wrapped round unasked, and gone on."""
    return isinstance(error, OverflowError) and WRAPS in str(error).partition("\n")[0]


class TooMuchError(SpecError):
    """Nothing more can be translated after this."""


class Meter:
    """Counts the nodes of a function against the limits, as they are translated."""

    def __init__(self) -> None:
        self._depth = self.statements = self._operations = 0

    @contextmanager
    def visiting(self, span: Span, is_statement: bool = False) -> Iterator[None]:
        self._operations += 1
        self.statements += is_statement
        if self._depth >= NESTING:
            raise too_deep(span)
        if self.statements > STATEMENTS or self._operations > OPERATIONS:
            raise too_long(span)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1


def too_long(span: Span) -> SpecError:
    return TooMuchError(
        f"the function is too long: with its helpers inlined, the limits are "
        f"{STATEMENTS} statements and {OPERATIONS} operations",
        span,
        SPLIT_KERNEL,
    )


def too_deep(span: Span) -> SpecError:
    return TooMuchError(f"this is nested more than {NESTING} deep", span, SPLIT_EXPRESSION)


def check_loop_depth(enclosing: int, span: Span) -> None:
    if enclosing >= LOOP_DEPTH:
        raise SpecError(f"loops are nested more than {LOOP_DEPTH} deep", span, SPLIT_KERNEL)


def too_large(span: Span) -> SpecError:
    limit = f"{EXPRESSION_SIZE} operations and a depth of {EXPRESSION_DEPTH}"
    return SpecError(
        f"this expression is too large: the limits are {limit}", span, SPLIT_EXPRESSION
    )


def check_expression(expr: Expr, span: Span) -> None:
    for count, (part, depth) in enumerate(walk(expr)):
        if count >= EXPRESSION_SIZE or depth > EXPRESSION_DEPTH:
            raise too_large(span)
        if (
            isinstance(part, Const)
            and part.type.is_integer
            and not part.type.lowest <= part.value <= part.type.highest
        ):
            raise SpecError(
                "an integer constant here does not fit in 64 bits",
                span,
                "Use a smaller one or a float. For a bound that nothing exceeds, use math.inf.",
            )


def is_manageable(root: Affine | Condition) -> bool:
    """Whether this is small enough to analyse, and to evaluate without overflow."""
    return _is_within(root, _AFFINE_SIZE, True) and _is_within(root, _GENERAL_SIZE, False)


def _is_within(root: Affine | Condition, size: int, as_expected: bool) -> bool:
    pending: list[Affine | Condition] = [root]
    for part in pending:
        if len(pending) > size:
            return False
        if isinstance(part, Constraint):
            pending.append(part.value)
        elif not isinstance(part, Affine):
            pending += part.parts
        elif abs(part.constant) > _AFFINE_CONSTANT:
            return False
        else:
            for atom, coefficient in part.terms:
                if abs(coefficient) > COEFFICIENT_LIMIT:
                    return False
                match atom:
                    case Quotient(dividend, divisor):
                        if divisor > COEFFICIENT_LIMIT:
                            return False
                        pending.append(dividend)
                    case Extremum(_, operands):
                        pending += operands
                    case Choice(Constraint(expected=bool(outcome)), then, otherwise) if as_expected:
                        pending.append(then if outcome else otherwise)
                    case Choice(condition, then, otherwise):
                        pending += (condition, then, otherwise)
    return True
