"""The words in which users write bit programs, which check what they are given."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple, SupportsIndex, overload

from polyopt.base.errors import SpecError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import algebra, ir
from polyopt.dataflow.bits.classes import byte_class
from polyopt.dataflow.bits.ir import Bits

_ASSEMBLY: ContextVar[Assembly] = ContextVar("assembly")


class Text:
    """The input of a bit program. `text[k]` marks the bytes that have the bit of value 2**k."""

    def __init__(self, basis: Sequence[Bits]) -> None:
        self._basis = tuple(basis)
        self.zeros, self.ones = basis[0].algebra.zeros, basis[0].algebra.ones

    def __getitem__(self, bit: int) -> Bits:
        return self._basis[bit]

    def __iter__(self) -> Iterator[Bits]:
        return iter(self._basis)

    def one_of(self, members: str | Iterable[int]) -> Bits:
        """Marks each byte that is among these ASCII characters, bytes or numbers."""
        if isinstance(members, str):
            if not members.isascii():
                raise SpecError(
                    f"{members!r} has characters of more than one byte",
                    hint="Use `text.literal` for each of them.",
                )
            members = members.encode()
        # NumPy's own bytes would wrap round in the arithmetic on them.
        return byte_class(self._basis, map(operator.index, members))

    def between(self, first: str | bytes | int, last: str | bytes | int) -> Bits:
        """Marks each byte from `first` to `last`, both included."""
        low, high = _byte(first), _byte(last)
        if low > high:
            raise SpecError(f"{first!r} comes after {last!r}")
        return byte_class(self._basis, range(low, high + 1))

    def literal(self, string: str | bytes) -> Bits:
        """Marks the last byte of each occurrence. A `str` stands for its UTF-8."""
        if not (encoded := string.encode() if isinstance(string, str) else string):
            raise SpecError("an empty literal has no last byte to mark")
        marks = self.one_of(encoded[:1])
        for byte in encoded[1:]:
            marks = algebra.advance(marks) & self.one_of([byte])
        return marks


Function = Callable[[Text], Bits | Sequence[Bits]]


class Trace(NamedTuple):
    assembly: Assembly
    results: tuple[Bits, ...]
    single: bool  # the function gave a stream, and not a sequence of them


def trace(function: Function) -> Trace:
    assembly = Assembly()
    text = Text(assembly.transpose(assembly.source("text")))
    token = _ASSEMBLY.set(assembly)
    try:
        returned = function(text)
    finally:
        _ASSEMBLY.reset(token)
    results = _streams(returned, "a bit program")
    if any(each.algebra is not assembly.algebra for each in results):
        raise SpecError("a bit program returned a stream of another one")
    return Trace(assembly, results, isinstance(returned, Bits))


def advance(marks: Bits, distance: int = 1, index: Bits | None = None) -> Bits:
    """Each mark, moved on by `distance` positions.

    With `index`, only its positions count, and marks on other positions are dropped.
    """
    return algebra.advance(_stream(marks), distance, None if index is None else _stream(index))


def lookahead(stream: Bits, distance: int = 1) -> Bits:
    """At each position, the stream `distance` positions further on, or zero past the end."""
    assembly = _ASSEMBLY.get(None)
    if assembly is None or _stream(stream).algebra is not assembly.algebra:
        raise SpecError("`lookahead` needs a stream of the bit program that is being defined")
    if stream.free:
        raise SpecError(
            "the body of `when` or a loop cannot look ahead in what stems from its argument",
            hint="Look ahead in the result instead.",
        )
    if distance and not _is_zero_past_the_end(stream):
        (stream,) = assembly.read(*assembly.program("ahead", ahead=[stream]))
    return algebra.lookahead(stream, distance)


def match_star(marks: Bits, run: Bits) -> Bits:
    """Every position that a mark reaches by stepping over any number of positions of `run`."""
    return algebra.match_star(_stream(marks), _stream(run))


def scan_thru(marks: Bits, run: Bits) -> Bits:
    """For each mark, the first position from it on that is not in `run`."""
    return algebra.scan_thru(_stream(marks), _stream(run))


@overload
def when(condition: Bits, body: Callable[[Bits], Bits]) -> Bits: ...
@overload
def when(condition: Bits, body: Callable[[Bits], Sequence[Bits]]) -> tuple[Bits, ...]: ...
def when(condition: Bits, body: Callable[[Bits], Bits | Sequence[Bits]]) -> Bits | tuple[Bits, ...]:
    """`body(condition)`, which costs nothing in blocks that the condition's marks do not reach."""
    single = False

    def checked(marks: Bits) -> tuple[Bits, ...]:
        nonlocal single
        single = isinstance(returned := body(marks), Bits)
        return _streams(returned, "the body of `when`")

    results = algebra.when(_stream(condition), checked)
    return results[0] if single else results


def fixed_point(seeds: Sequence[Bits], step: Callable[..., Sequence[Bits]]) -> tuple[Bits, ...]:
    """The least streams `x` for which `x[i] == seeds[i] | step(*x)[i]`."""
    seeds = _streams(seeds, "the first argument of `fixed_point`")

    def checked(*values: Bits) -> tuple[Bits, ...]:
        results = _streams(step(*values), "the step of a loop")
        if len(results) != len(values):
            raise SpecError(f"the step of a loop gave {len(results)} streams for {len(values)}")
        return results

    return algebra.fixed_point(seeds, checked)


def closure(marks: Bits, step: Callable[[Bits], Bits]) -> Bits:
    """The marks, and all that any number of steps make of them."""
    return fixed_point([_stream(marks)], lambda reached: [step(reached)])[0]


def _is_zero_past_the_end(stream: Bits) -> bool:
    """Whether it is logic on the kernel's inputs that gives zero where they all are."""
    values: dict[Bits, bool] = {}
    for each in ir.reachable([stream]):
        match each.node:
            case ir.Constant(value):
                values[each] = value
            case ir.Read():
                values[each] = False
            case ir.Not(operand):
                values[each] = not values[operand]
            case ir.Logic(op, left, right):
                a, b = values[left], values[right]
                values[each] = {"&": a & b, "|": a | b, "^": a ^ b}[op]
            case _:
                return False
    return not values[stream]


def _stream(given: object) -> Bits:
    if not isinstance(given, Bits):
        raise SpecError(f"expected a bit stream, not {type(given).__name__}")
    return given


def _streams(given: object, giver: str) -> tuple[Bits, ...]:
    if isinstance(given, Bits):
        return (given,)
    if not isinstance(given, Iterable) or not (streams := tuple(given)):
        raise SpecError(f"{giver} must give one or more bit streams, not {given!r}")
    return tuple(map(_stream, streams))


def _byte(given: str | bytes | int) -> int:
    if isinstance(given, SupportsIndex):
        return operator.index(given)
    if len(encoded := given.encode() if isinstance(given, str) else given) != 1:
        raise SpecError(f"{given!r} is not one byte")
    return encoded[0]
