"""Decides what of a file a kernel is, and how each variable from outside it gets in and out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from polyopt.base.errors import InputError, SpecError
from polyopt.base.scalars import Number
from polyopt.frontend import limits
from polyopt.frontend.c import arrays
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import Context
from polyopt.frontend.c.interface import Array
from polyopt.frontend.c.outline import Item, Outline, Region
from polyopt.frontend.c.preprocess import SCOP
from polyopt.frontend.c.reader import Reader
from polyopt.frontend.c.statements import Statements
from polyopt.frontend.c.usage import Surroundings
from polyopt.frontend.names import Names
from polyopt.nest.ir import Const


@dataclass
class Subject:
    """A function to translate. For a region it has no parameters, and cannot return."""

    function: c.Function
    is_whole: bool
    in_place: bool  # its code is to replace it in the file, and so can name all that it names
    outside: list[c.Symbol]  # the parameters first
    inputs: list[c.Symbol] = field(default_factory=list)  # arguments, if they turn out to be read
    outputs: list[c.Symbol] = field(default_factory=list)
    carried: list[c.Symbol] = field(default_factory=list)  # outputs, if they are arguments
    constants: dict[c.Symbol, Number | Array] = field(default_factory=dict)
    defaults: dict[c.Symbol, Number | Array] = field(default_factory=dict)
    unmeasured: set[c.Symbol] = field(default_factory=set)  # the sizes in their extents may change
    hidden: Collection[c.Symbol] = ()  # static variables that are declared inside it
    declared: list[c.Symbol] = field(default_factory=list)  # in the region, and mentioned after it
    exposed: list[c.Symbol] = field(default_factory=list)  # scalars that a pointer may point to
    inlined: Collection[range] = ()  # the tokens of the functions that were read
    read: Collection[range] = ()  # all the tokens that its meaning depends on


@dataclass(frozen=True)
class Choice:
    """The first function is the kernel. Emitted C replaces the regions of them all."""

    functions: tuple[str, ...]
    region: int | None = None  # from 0, if just one was asked for


@contextmanager
def within_the_stack(outline: Outline, name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        span = outline.span(outline.functions[name].tokens.start)
        raise SpecError(f"`{name}` is nested too deeply", span, limits.SPLIT_EXPRESSION) from None


def choose(outline: Outline, path: str, wanted: str | None) -> Choice:
    """What is wanted, or the functions with a region, or the only one with a loop."""
    functions = outline.functions
    if wanted is None:
        _require_placed(outline)
    if not functions:
        raise InputError(f"{path} defines no function")
    if wanted is not None:
        return _named(outline, path, wanted)

    def having(word: str) -> list[str]:
        return [name for name, item in functions.items() if outline.find(word, item.tokens)]

    def is_own(name: str) -> bool:
        return outline.span(functions[name].tokens[-1]).file == path

    if marked := tuple(filter(is_own, having(SCOP))):
        return Choice(marked)

    def looping(word: str) -> list[str]:
        return [name for name in having(word) if name != "main" and is_own(name)]

    first, *others = having(SCOP) or looping("for") or looping("while") or functions
    if others:
        names = ", ".join((first, *others))
        raise InputError(f"{path} has several functions ({names}); name one, as in {path}:{first}")
    return Choice((first,))


def _require_placed(outline: Outline) -> None:
    """Another function must not be taken for the kernel because the real one was not recognised."""
    for item in outline.items:
        is_known = item.body is not None and item.names
        if not is_known and (marks := outline.find(SCOP, item.tokens)):
            hint = "Put it in a plain function. If its heading needs a macro, give that with -D."
            raise SpecError("this region is in no function of C's", outline.span(marks[0]), hint)


def _named(outline: Outline, path: str, wanted: str) -> Choice:
    """A function, or one of its regions: `f_2` is the second of `f`."""
    functions = outline.functions
    if wanted in functions:
        return Choice((wanted,))
    name = wanted.rpartition("_")[0]
    for at, _ in enumerate(outline.regions(functions[name]) if name in functions else ()):
        if wanted == f"{name}_{at + 1}":
            return Choice((name,), at)
    raise InputError(f"{path} has no function '{wanted}'; it has {', '.join(functions)}")


def whole(outline: Outline, name: str, in_place: bool = False) -> Subject:
    reader = Reader(outline, _integer)
    function = reader.function(name)
    subject = Subject(function, True, in_place, [*function.parameters, *_in_order(reader.outside)])
    subject.hidden, subject.inlined = reader.statics, reader.definitions
    subject.read = reader.read
    everything = Region(outline.functions[name].tokens, (), repeats=False)
    _classify(subject, Surroundings(outline, everything, reader.definitions), repeats=False)
    return subject


def part(outline: Outline, name: str, region: Region, in_place: bool = False) -> Subject:
    reader, item = Reader(outline, _integer), outline.functions[name]
    body, declared = reader.region(item, region)
    function = c.Function(name, (), None, body.span, body)
    subject = Subject(function, False, in_place, _in_order(reader.outside))
    subject.hidden, subject.inlined = reader.statics, reader.definitions
    subject.read = [range(region.tokens.start - 1, region.tokens.stop + 1), *reader.read]
    around = Surroundings(outline, region, [region.tokens, *reader.definitions])
    _classify(subject, around, region.repeats)
    subject.declared = [each for each in declared if around.mentions_later(each)]
    for symbol in subject.declared:
        if symbol.type.is_pointer or symbol.storage is c.Storage.STATIC:
            message = f"`{symbol.name}` is declared in the region and used after it"
            raise SpecError(message, symbol.span, f"Declare it before {SCOP}.")
        is_set = symbol.initial is not None or symbol in c.assigned(body)
        if symbol.type.rank or (is_set and around.reads_later(symbol)):
            subject.outputs.append(symbol)
    return subject


def passed(outline: Outline, name: str) -> dict[str, Number]:
    """The constants that the file's only call of a function gives its parameters."""
    calls = [
        (caller, at)
        for caller in outline.functions.values()
        for at in outline.find(name, range(caller.body or 0, caller.tokens.stop))
        if outline.words[at + 1] == "("
    ]
    if len(calls) != 1:
        return {}
    [(caller, at)] = calls
    heading = outline.heading(outline.functions[name])
    values = (_passed(outline, caller, at, each.tokens) for each in outline.parameters(at + 1))
    return {
        parameter: value
        for declaration, value in zip(heading, values, strict=False)
        for parameter in declaration.names
        if value is not None
    }


def _passed(outline: Outline, caller: Item, call: int, argument: range) -> Number | None:
    reader = Reader(outline, _integer)
    try:
        place = outline.region(caller, range(call, call))
        node = reader.operand(caller, replace(place, tokens=argument))
    except SpecError:
        return None
    if not isinstance(node, c.Name):
        return None if c.mentioned(node) else _number(node)
    symbol = node.symbol
    if symbol.type.rank or Surroundings(outline, place, ()).changes(symbol):
        return None
    value = _initial_value(symbol)
    return value if isinstance(value, int | float) else None


def _in_order(symbols: Sequence[c.Symbol]) -> list[c.Symbol]:
    return sorted(symbols, key=lambda s: (s.storage is not c.Storage.PARAMETER, s.position))


def _classify(subject: Subject, around: Surroundings, repeats: bool) -> None:
    body = subject.function.body
    assert body is not None
    mentioned, assigned = c.mentioned(body), c.assigned(body)
    steps = (step for node in c.parts(body) if isinstance(node, c.For) for step in node.steps)
    counters = c.assigned(*steps)
    for symbol in list(subject.outside):
        kind, is_static = symbol.type, symbol.storage is c.Storage.STATIC
        if symbol in subject.function.parameters:
            subject.inputs.append(symbol)
            continue
        if kind.rank and symbol not in mentioned:
            subject.outside.remove(symbol)
            continue
        sizes = c.mentioned(*filter(None, kind.extents))
        if any(each in assigned or around.changes(each) for each in sizes):
            subject.unmeasured.add(symbol)
        value = _initial_value(symbol)
        if kind.is_const and value is not None and not (kind.rank and subject.in_place):
            subject.constants[symbol] = value
            continue
        if symbol.is_table and value is not None and symbol in subject.hidden:
            continue  # the call cannot name it, so the nest has a copy
        if not kind.rank and around.may_point_to(symbol):
            subject.exposed.append(symbol)
        is_blank = symbol.initial is None and not around.changes(symbol)
        if symbol in assigned and not kind.rank:
            if around.reads_later(symbol) or (is_static and symbol not in counters):
                subject.outputs.append(symbol)
            elif repeats or is_static:
                subject.carried.append(symbol)
            value = kind.scalar.number(0) if is_blank else value
        if value is not None and not around.changes(symbol):
            subject.defaults[symbol] = value
        is_private = is_blank and symbol.storage is c.Storage.AUTOMATIC and not repeats
        if kind.rank:
            is_private &= subject.in_place and not (kind.is_pointer or kind.is_jagged)
            is_private &= symbol not in subject.unmeasured
        if not is_private:
            subject.inputs.append(symbol)


def _evaluated(evaluate: Callable[[Statements], Number | Array | None]) -> Number | Array | None:
    try:
        return evaluate(Statements(Context(Names((), ()))))
    except SpecError:
        return None


def _number(node: c.Expression) -> Number | None:
    value = _evaluated(lambda statements: _constant(statements.number(node).expr))
    return value if isinstance(value, int | float) else None


def _integer(node: c.Expression) -> int | None:
    value = _number(node)
    return int(value) if isinstance(value, int) else None


def _constant(expr: object) -> Number | None:
    return expr.value if isinstance(expr, Const) else None


def _initial_value(symbol: c.Symbol) -> Number | Array | None:
    initial, kind = symbol.initial, symbol.type

    def evaluate(statements: Statements) -> Number | Array | None:
        if initial is None or kind.is_pointer:
            return None
        if kind.rank:
            return arrays.table(*arrays.initialised(statements, symbol, initial), kind.scalar)
        return _constant(statements.typed(arrays.only_value(initial), kind.scalar).expr)

    if initial is None or not symbol.is_table:
        return _evaluated(evaluate)
    if (values := evaluate(Statements(Context(Names((), ()))))) is None:
        message = f"`{symbol.name}` is too large a table, or its values are not constants"
        raise SpecError(message, symbol.span, "Pass it as an argument.")
    return values
