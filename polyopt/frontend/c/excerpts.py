"""A region as a nest of its own, with all that is needed to put generated C in its place."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from polyopt.base.errors import InputError, SpecError
from polyopt.frontend.c import subjects
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.outline import Outline
from polyopt.frontend.c.preprocess import Preprocessed, preprocess
from polyopt.frontend.c.request import Inputs, Request
from polyopt.frontend.c.subjects import Subject
from polyopt.frontend.c.tokens import File, Place, Premise
from polyopt.frontend.c.translate import Translation, translate
from polyopt.nest.affine import Affine, Condition, any_of
from polyopt.nest.ir import Nest, Role, Variable

_OPENMP = re.compile(r"#\s*pragma\s+omp\b")


@dataclass(frozen=True)
class Storage:
    """Where an array argument lies. Its elements are row-major from `first` on."""

    first: str  # the C expression for its first element
    # The extents after the first, in the nest's sizes or else as C expressions.
    # None if its rows are reached through pointers, as `spelling[i][j]`.
    extents: tuple[Affine | str, ...] | None


@dataclass(frozen=True)
class Excerpt:
    """`text[start:end]` is the region with its two pragmas, or a function's body within braces.

    A C array has no first extent, so the nest's subscripts cannot be checked. Where `declined`
    holds, the nest does not mean what the text does, and the text must run.
    """

    path: str
    text: str  # the whole file, with newlines for line ends; encode it with "surrogateescape"
    newline: str  # the line end that the file was saved with
    is_cpp: bool
    start: int
    end: int
    lines: tuple[int, int]  # the first and the last, from 1
    nest: Nest
    spellings: Mapping[str, str]  # the C name of each argument: size, scalar or array
    storage: Mapping[str, Storage]  # of each array argument
    live: Mapping[str, str]  # for each result, the C variable that it must end up in
    returned: str | None  # the result that a function's body must return
    declared: tuple[Variable, ...]  # by their C names: declared in the text, and used after it
    # What the nest takes for granted: conditions for `#if` at the top of the file and after its
    # headers, and the macros that were given, each with its text.
    premises: tuple[tuple[str, ...], tuple[str, ...]]
    definitions: Mapping[str, str]
    declined: Condition
    distinct: tuple[
        tuple[str, str], ...
    ]  # a scalar, and a pointer that is taken not to point to it
    has_openmp: bool  # its pragmas, which the nest ignores, may bind to the caller's threads
    taken: frozenset[str]  # every identifier in the preprocessed file


def excerpts(request: Request, loaded: Inputs) -> tuple[Excerpt, ...]:
    inputs = Inputs()
    preprocessed = preprocess(request, inputs)
    outline = Outline(preprocessed.tokens, request.is_cpp)
    if inputs != loaded:
        raise InputError(f"{request.path} or a header of it has changed; load it again")
    choice = subjects.choose(outline, request.path, request.function)
    found: list[Excerpt] = []
    for name in choice.functions:
        with subjects.within_the_stack(outline, name):
            for subject, place in _of_function(outline, name, choice.region):
                found.append(_excerpt(outline, subject, place, preprocessed))
    return tuple(found)


def _of_function(
    outline: Outline, name: str, wanted: int | None
) -> Iterator[tuple[Subject, Place]]:
    item = outline.functions[name]
    assert item.body is not None
    regions = outline.regions(item)
    for region in regions if wanted is None else [regions[wanted]]:
        marks = (region.tokens.start - 1, region.tokens.stop)
        first, last = (outline.tokens[at].place for at in marks)
        subject = subjects.part(outline, name, region, in_place=True)
        yield subject, Place(first.file, first.start, last.end)
    if not regions:
        first, last = (outline.tokens[at].place for at in (item.body, item.tokens[-1]))
        subject = subjects.whole(outline, name, in_place=True)
        yield subject, Place(first.file, first.end, last.start)


def _excerpt(
    outline: Outline, subject: Subject, place: Place, preprocessed: Preprocessed
) -> Excerpt:
    file, start, end = place
    done = translate(subject)
    premises = _premises(outline, subject) | _privacy(outline, subject, done, preprocessed)
    conditions = sorted({each.condition for each in premises})
    # A system header may define a name that its stand-in lacks, so what can wait is tested late.
    late = [
        each for each in conditions if preprocessed.changed.isdisjoint(re.findall(r"\w+", each))
    ]
    nest, parameters = done.nest, done.interface.parameters
    named = {*done.arguments.values(), *filter(None, done.results.values())}
    counts = Counter(symbol.name for symbol in named)
    for symbol in named:
        if counts[symbol.name] > 1 or symbol in subject.hidden:
            message = f"generated code could not name `{symbol.name}` where the region is"
            raise SpecError(message, symbol.span, "Make it a global with a name of its own.")
    storage = {
        each.name: _storage(
            done.arguments[each.name], each.folding.extents if each.folding else None
        )
        for each in parameters
        if each.extents
    }
    shapes = {done.results[v.name]: v.shape for v in nest.variables if v.role is Role.RESULT}
    return Excerpt(
        path=file.name,
        text=file.text,
        newline=file.newline,
        is_cpp=outline.is_cpp,
        start=start,
        end=end,
        lines=(file.line_of(start), file.line_of(end)),
        nest=nest,
        spellings={name: symbol.name for name, symbol in done.arguments.items()},
        storage=storage,
        live={name: symbol.name for name, symbol in done.results.items() if symbol},
        returned=next((name for name, symbol in done.results.items() if not symbol), None),
        declared=tuple(
            Variable(each.name, each.type.scalar, Role.LOCAL, shapes.get(each, ()))
            for each in subject.declared
        ),
        premises=(tuple(each for each in conditions if each not in late), tuple(late)),
        definitions=dict(sorted(each.definition for each in premises if each.definition)),
        declined=any_of(
            *(wrap.sizes for wrap in done.interface.wraps),
            *(each.folding.strays for each in parameters if each.folding),
        ),
        distinct=tuple(
            (scalar.name, array.name)
            for scalar in subject.exposed
            for array in done.arguments.values()
            if scalar in named and _may_hold(array.type, scalar.type)
        ),
        has_openmp=_has_openmp(outline, subject, file.text[start:end], file),
        taken=frozenset(token.text for token in outline.tokens if token.is_name),
    )


def _may_hold(array: c.Type, scalar: c.Type) -> bool:
    """C lets a pointer reach a variable of its own size, and a pointer to chars reach any."""
    return array.rank == 1 and array.is_pointer and array.scalar.size in (1, scalar.scalar.size)


def _has_openmp(outline: Outline, subject: Subject, text: str, file: File) -> bool:
    """The text tells, and not the tokens, which lack what is under `#ifdef _OPENMP`."""
    ends = (
        (outline.tokens[each[0]].place, outline.tokens[each[-1]].place) for each in subject.inlined
    )
    texts = [text, *(first.file.text[first.start : last.end] for first, last in ends)]
    is_in_macro = "_Pragma" in file.text and re.search(r"\bomp\b", file.text)
    return bool(is_in_macro) or any(map(_OPENMP.search, texts))


def _premises(outline: Outline, subject: Subject) -> set[Premise]:
    """Those of all that was read, but for the extents of parameters: the call measures those."""
    read = {at for tokens in subject.read for at in tokens}
    if all(outline.words[at] != "sizeof" for at in read):
        for parameter in outline.heading(outline.functions[subject.function.name]):
            for at in outline.find("[", parameter.tokens):
                read.difference_update(range(at + 1, outline.partners[at]))
    tokens = outline.tokens
    sets = {tokens[at].premises for at in read} | {tokens[at].gap for at in read if at - 1 in read}
    return set().union(*sets)


def _privacy(
    outline: Outline, subject: Subject, done: Translation, preprocessed: Preprocessed
) -> set[Premise]:
    """Those on which no other code of the function reads what the nest keeps to itself."""
    assert subject.function.body is not None
    assigned, shared = c.assigned(subject.function.body), {*done.results.values()}
    shared |= {each for each in done.arguments.values() if each.type.rank}
    private = {
        s.name for s in subject.outside if (s.type.rank or s in assigned) and s not in shared
    }
    tokens = outline.functions[subject.function.name].tokens
    first, last = (outline.tokens[at].place for at in (tokens[0], tokens[-1]))
    found: set[Premise] = set()
    for unseen, premises in preprocessed.unseen:
        if premises and not private.isdisjoint(each.text for each in unseen):
            place = unseen[0].place
            is_inside = place.file is first.file and first.start <= place.start <= last.end
            if is_inside or [each.text for each in unseen[:2]] == ["#", "define"]:
                found |= premises
    return found


def _storage(symbol: c.Symbol, rows: tuple[Affine, ...] | None) -> Storage:
    levels = [symbol.name + "[0]" * depth for depth in range(1, symbol.type.rank + 1)]
    if symbol.type.is_jagged:
        return Storage(levels[-1], None)
    measured = (f"(long)(sizeof {row} / sizeof {row}[0])" for row in levels[:-1])
    return Storage(levels[-1], rows or tuple(measured))
