"""Rewrites what GNU C, old C and C++ spell differently, so that the parser sees standard C."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from polyopt.frontend.c.library import GENERIC
from polyopt.frontend.c.tokens import Token

ANNOTATIONS = {"__attribute__", "__attribute", "__declspec", "_Alignas"}
# Marks on a name: it is C++'s `std::name`, or it is called where `using` has brought that in too.
QUALIFIED, OVERLOADED = "std$", "$"
ALIGNED = "__builtin_assume_aligned"
INFERRED = "__auto_type"  # the type of a variable that takes its initialiser's

# These attributes change what a declaration means. Left in, they stop it from being parsed.
_MEANINGFUL = {"vector_size", "ext_vector_type", "mode", "cleanup"}
_GNU = {
    f"__{word}{tail}": word
    for word in ("restrict", "inline", "const", "volatile", "signed")
    for tail in ("", "__")
}
_GNU |= {"__typeof__": "typeof", "__typeof": "typeof"}
_GNU |= {"__asm__": "__asm"}
# Built-in functions whose value needs no look at their arguments.
_VALUES = {
    **{f"__builtin_{name}": "( 1.0 / 0.0 )" for name in ("inf", "huge_val")},
    **{f"__builtin_{name}f": "( 1.0f / 0.0f )" for name in ("inf", "huge_val")},
    "__builtin_nan": "( 0.0 / 0.0 )",
    "__builtin_nanf": "( 0.0f / 0.0f )",
}
_BARRIER = re.compile(r'__asm(volatile)?\(""(:::"memory")?\).*')  # it has no instruction
_CPP = {"bool": "_Bool", "nullptr": "0", "constexpr": "const"}
_CPP |= {"static_assert": "_Static_assert"}
_CPP |= {"alignas": "_Alignas", "noexcept": "__extension__", "auto": INFERRED}
_NUMBERS = {"char", "short", "int", "long", "unsigned", "float", "double", "_Bool", "size_t"}
_ONLY_CPP = ("abs", "min", "max")  # tgmath.h has no versions of these
_LONGEST_TEMPLATE = 100


def standard(tokens: Sequence[Token], is_cpp: bool) -> list[Token]:
    synonyms = _GNU | _CPP if is_cpp else _GNU
    tokens = [t._replace(text=synonyms[t.text]) if t.text in synonyms else t for t in tokens]
    tokens = list(_with_overloads(list(_from_gnu(tokens)), is_cpp))
    return list((_from_cpp if is_cpp else _with_prototypes)(tokens))


def _words(tokens: Sequence[Token]) -> list[str]:
    return [*(each.text for each in tokens), *[""] * 5]


def _past(words: Sequence[str], at: int, opening: str, closing: str) -> int:
    """Where the brackets that open here have closed, or else the end."""
    depth = 0
    while words[at]:
        depth += (words[at] == opening) - words[at].count(closing) * (words[at][0] == closing)
        at += 1
        if depth <= 0:
            break
    return at


def _from_gnu(tokens: Sequence[Token]) -> Iterator[Token]:
    """Without attributes, and with the `typeof(a) b = (a);` of macros as an inferred type."""
    words, at = _words(tokens), 0
    while at < len(tokens):
        end = at + 1
        if words[at : at + 3] == ["(", "typeof", "("]:
            cast = [")", ")", ALIGNED, "(", words[at + 3], ","]
            if words[at + 4 : at + 10] == cast:  # to the type that it has anyway
                at += 6
                continue
        if words[at : at + 2] == ["typeof", "("]:
            name = _past(words, end, "(", ")")
            operand = words[at + 2 : name - 1]
            forms = (["=", *operand, ";"], ["=", "(", *operand, ")", ";"])
            if any(words[name + 1 : name + 1 + len(form)] == form for form in forms):
                yield tokens[at]._replace(text=INFERRED)
                at = name
                continue
        if words[at] in _VALUES and words[end] == "(":
            yield from (tokens[at]._replace(text=text) for text in _VALUES[words[at]].split())
            at = _past(words, end, "(", ")")
            continue
        if words[at : at + 2] == ["__builtin_constant_p", "("]:
            end = _past(words, end, "(", ")")  # with a name in it, a compiler may always say no
            is_constant = not any(each.is_name for each in tokens[at + 1 : end])
            yield tokens[at]._replace(text=str(int(is_constant)))
        elif words[at] == "__asm" and _BARRIER.fullmatch("".join(words[at : at + 9])):
            end = _past(words, words.index("(", at), "(", ")")
        elif words[at] in ANNOTATIONS and words[end] == "(":
            end = _past(words, end, "(", ")")
        elif words[at] == words[end] == "[":
            end = _past(words, at, "[", "]")
        is_plain = end == at + 1 and words[at] != "__extension__"
        if is_plain or any(word.strip("_") in _MEANINGFUL for word in words[at:end]):
            yield from tokens[at:end]
        at = end


def _with_overloads(tokens: Sequence[Token], is_cpp: bool) -> Iterator[Token]:
    """Without `using std`, whose effect is put on the calls in its block."""
    words, at = _words(tokens), 0
    everything = GENERIC if is_cpp else GENERIC.difference(_ONLY_CPP)
    scopes: list[frozenset[str]] = [frozenset()]
    while at < len(tokens):
        match words[at : at + 5]:
            case ["using", "namespace", "std", ";", _]:
                scopes[-1], at = everything, at + 4
                continue
            case ["using", "std", "::", name, ";"]:
                scopes[-1], at = scopes[-1] | (everything & {name}), at + 5
                continue
            case ["{", *_]:
                scopes.append(scopes[-1])
            case ["}", *_] if len(scopes) > 1:
                scopes.pop()
        is_call = words[at] in scopes[-1] and words[at + 1] == "(" and _starts_operand(words, at)
        yield tokens[at]._replace(text=OVERLOADED + words[at]) if is_call else tokens[at]
        at += 1


def _starts_operand(words: Sequence[str], at: int) -> bool:
    before = words[at - 1]
    is_start = before in ("return", "else") or not before.isidentifier()
    return is_start and before not in (".", "->") and words[at - 2 : at] != ["std", "::"]


def _from_cpp(tokens: Sequence[Token]) -> Iterator[Token]:
    words, at = _words(tokens), 0
    spaces: set[str] = set()
    are_flat: list[bool] = []  # for each open brace: whether it only groups declarations

    def spelt(*texts: str) -> list[Token]:
        return [tokens[at]._replace(text=text) for text in texts]

    while at < len(tokens):
        made, end = [tokens[at]], at + 1
        match words[at : at + 4]:
            case ["extern", '"C"', "{", _] | ["namespace", _, "{", _] | ["namespace", "{", _, _]:
                spaces.add(words[at + 1])
                are_flat.append(True)
                made, end = [], words.index("{", at) + 1
            case ["extern", '"C"', *_]:
                end = at + 2
            case ["{", *_]:
                are_flat.append(False)
            case ["}", *_] if are_flat and are_flat.pop():
                made = []
            case ["using", "namespace", _, ";"]:
                made, end = [], at + 4
            case ["using", name, "=", _] if ";" in words[at : at + _LONGEST_TEMPLATE]:
                end = words.index(";", at)
                made = [*spelt("typedef"), *_from_cpp(tokens[at + 3 : end]), tokens[at + 1]]
            case ["std", "::", name, after] if tokens[at + 2 : at + 3]:
                end = _template_end(words, at + 3) if after == "<" else at + 3
                text = name if name.endswith("_t") else QUALIFIED + name + "$" * (end > at + 3)
                place = tokens[at].place
                place = place._replace(end=max(place.end, tokens[at + 2].place.end))
                made = [tokens[at]._replace(text=text, place=place)]
            case [space, "::", *_] if space in spaces:
                made, end = [], at + 2
            case ["__auto_type", _, "=", value] if value[:1] == "'":
                made = spelt("char")
            case ["__auto_type", _, "=", "true" | "false"]:
                made = spelt("_Bool")
            case ["true" | "false" as value, *_]:
                made = spelt(str(int(value == "true")))
            case ["template", "<", *_]:
                end = _template_end(words, at + 1)
            case ["static_cast", "<", *_]:
                end = _template_end(words, at + 1)
                made = [*spelt("("), *_from_cpp(tokens[at + 2 : end - 1]), *spelt(")")]
            case [kind, "(", inner, _] if kind in _NUMBERS and inner not in ("*", "&"):
                if _starts_operand(words, at) and words[at - 1] not in ("", ";", "{", "}"):
                    made = spelt("(", kind, ")")
        yield from made
        at = end


def _template_end(words: Sequence[str], at: int) -> int:
    near = [*words[at : at + _LONGEST_TEMPLATE], ""]
    length = _past(near, 0, "<", ">")
    return at + length if near[length - 1].endswith(">") and ";" not in near[:length] else at


def _with_prototypes(tokens: Sequence[Token]) -> Iterator[Token]:
    """`f(a, n) double *a; {` becomes `f(double *a, int n) {`."""
    words, at = _words(tokens), 0
    while at < len(tokens):
        end = _past(words, at, *{"(": "()", "{": "{}"}.get(words[at], "()"))
        names = words[at + 1 : end - 1 : 2]
        is_list = words[at] == "(" and set(words[at + 2 : end - 1 : 2]) <= {","}
        declared, body = _old_parameters(tokens, words, end, names) if is_list else ({}, end)
        if declared and words[body] == "{":
            for position in range(at + 1, end - 1, 2):
                name = tokens[position]
                yield tokens[position - 1]
                yield from declared.get(name.text, [name._replace(text="int"), name])
            yield tokens[end - 1]
            end = body
        else:
            yield from tokens[at:end]
        at = end


def _old_parameters(
    tokens: Sequence[Token], words: Sequence[str], at: int, names: Sequence[str]
) -> tuple[dict[str, list[Token]], int]:
    """A declaration of its own for each of the names that is declared from here on, and the end."""
    declared: dict[str, list[Token]] = {}
    while words[at].isidentifier():
        start = at
        while words[at] not in (*names, "*", "(", ";", "{", ""):
            at += 1
        specifiers = tokens[start:at]
        while words[at - 1] != ";" or at == start:
            start = at
            while words[at] not in (",", ";", "{", ""):
                at = _past(words, at, "(", ")")
            name = next((word for word in words[start:at] if word in names), None)
            if name is None or name in declared or words[at] not in (",", ";"):
                return {}, at
            declared[name] = [*specifiers, *tokens[start:at]]
            at += 1
    return declared, at
