"""Puts generated code into someone's C file, clear of the file's own names and macros."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from polyopt.codegen.c import names, syntax

_WORD = re.compile(r"\b[A-Za-z_]\w*")
_COMMENT = r"/\*.*?\*/|//(?:\\\n|[^\n])*"
_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_DIRECTIVE = rf"\#[ \t]*(?P<directive>\w*)(?:{_COMMENT}|{_STRING}|\\\n|[^\n])*"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|{_DIRECTIVE}|\w+|\S", re.DOTALL)
_TRAILING = re.compile(rf"[ \t]*(?:{_COMMENT})?[ \t]*", re.DOTALL)
_MARKS = r'(?:\#[ \t]*pragma[ \t]+{0}\b|_Pragma\s*\(\s*"\s*{0}\s*"\s*\))'
_BUILT_IN = {
    "INFINITY": "__builtin_inff()",
    "NAN": '__builtin_nanf("")',
    **{name: f"__builtin_{name}" for name in names.MATH_FUNCTIONS},
}
_CPP = {"restrict": "__restrict", "_Bool": "bool", "_Alignas": "alignas"}
_ANY_POINTER = (
    "/* Converts as C's `void *` does, since each compiler's built-ins want their own type. */",
    "struct polyopt_pointer {",
    "  const void *address;",
    "  template <class Polyopt> operator Polyopt *() const { return (Polyopt *)address; }",
    "};",
)


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def defined_macros(text: str) -> set[str]:
    return set(re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", text, re.MULTILINE))


def before_function(text: str, inside: int) -> int:
    """The last place between declarations, before an offset, that no other `#if` hides."""
    places = [0]  # the last at each level of conditionals
    depth, is_between = 0, True
    for token in _TOKEN.finditer(text, 0, inside):
        directive = token["directive"]
        if token["comment"]:
            continue
        if directive is None:
            depth = max(depth + (token[0] == "{") - (token[0] == "}"), 0)
            is_between = depth == 0 and token[0] in (";", "}")
        elif directive.startswith("if"):
            places.append(places[-1])
        elif directive.startswith("el") and len(places) > 1:
            places[-1] = places[-2]
        elif directive == "endif" and len(places) > 1:
            places.pop()
        if is_between and directive != "pragma":  # which may govern the function after it
            places[-1] = token.end()
    trailing = _TRAILING.match(text, places[-1]) if places[-1] else None
    return trailing.end() if trailing else 0


def without_marks(region: str) -> str:
    """Compilers warn about the two pragmas, which they do not know."""
    region = re.sub(rf"\A\s*{_MARKS.format('scop')}", "", region)
    return re.sub(rf"{_MARKS.format('endscop')}\s*\Z", "", region).lstrip("\n").rstrip()


def shifted(text: str) -> str:
    """Indented once more, unless tabs or joined lines make that unsafe."""
    if "\t" in text or "\\\n" in text:
        return text
    return "\n".join(syntax.indented(text.split("\n")))


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def flag(name: str, conditions: Sequence[str]) -> list[str]:
    """Defines a macro that tells whether all these hold for the preprocessor here."""
    test = " \\\n  && ".join(conditions)
    return [f"#if {test}", f"#define {name} 1", "#else", f"#define {name} 0", "#endif"]


def _renamed(lines: Iterable[str], changes: Mapping[str, str]) -> list[str]:
    return [
        line
        if line.lstrip().startswith(("/*", "fputs("))
        else _WORD.sub(lambda found: changes.get(found[0], found[0]), line)
        for line in lines
    ]


def in_cpp(lines: Sequence[str]) -> list[str]:
    """The generated code, which is C, as C++."""
    code = [line.replace("(void *)data", "polyopt_pointer{data}") for line in lines]
    return _renamed([*_ANY_POINTER * (code != lines), *code], _CPP)


def isolated(
    lines: Iterable[str], own: Collection[str], taken: Collection[str], macros: Collection[str]
) -> list[str]:
    """The code without need of math.h, its own names apart from the file's, and macros on hold."""
    changes = _BUILT_IN | {name: unused(name, taken) for name in own}
    code = _renamed(lines, changes)
    text = "\n".join(code)
    visible = words(re.sub(f"{_COMMENT}|{_STRING}", "", text, flags=re.DOTALL))
    held = sorted(name for name in visible.intersection(macros) if not name.startswith("__"))
    return [
        *(line for name in held for line in (f'#pragma push_macro("{name}")', f"#undef {name}")),
        *code,
        *(f"#undef {name}" for name in sorted(defined_macros(text))),
        *(f'#pragma pop_macro("{name}")' for name in held),
    ]
