"""The preprocessor. It keeps within limits, and notes every file that it looks for.

Each token records what it took for granted about the macros from outside the file, so that emitted
C can test that its own compiler agrees.
"""

from __future__ import annotations

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.errors import InputError, SpecError
from polyopt.frontend.c import conditions, headers, predefined
from polyopt.frontend.c.conditions import Integer
from polyopt.frontend.c.macros import Macro, Macros, joined
from polyopt.frontend.c.request import SOURCE_BYTES, Inputs, Request
from polyopt.frontend.c.system_macros import SystemMacros
from polyopt.frontend.c.tokens import File, Premise, Premises, Token, lines, span_of, spelled

INCLUDE_DEPTH = 64

SCOP, ENDSCOP = "#pragma scop", "#pragma endscop"

_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else")
_INCLUDING = ("include", "include_next", "import")
_IGNORED = ("warning", "ident")
_QUESTIONS = tuple(
    f"__has_{what}" for what in ("include", "builtin", "attribute", "c_attribute", "cpp_attribute")
)
_RESERVED = re.compile(r"_[A-Z_]\w*")


@dataclass(frozen=True)
class Preprocessed:
    """Of all pragmas only the two that mark a region are left, each as one token."""

    tokens: list[Token]
    changed: frozenset[str]  # the macros that the file or its headers define or undefine
    unseen: Sequence[tuple[Sequence[Token], Premises]]  # what other premises may turn into code


def preprocess(request: Request, inputs: Inputs) -> Preprocessed:
    text = inputs.read(request.path)
    if text is None:
        raise InputError(f"{request.path}: {inputs.failure}")
    engine = _Engine(request, inputs)
    tokens: list[Token] = []
    gap: Premises = frozenset()
    for token in engine.tokens(File(request.path, text)):
        if token.text:
            tokens.append(token._replace(gap=gap) if gap else token)
        gap = frozenset() if token.text else joined(gap, token.premises)
    return Preprocessed(tokens, frozenset(engine.changed), engine.unseen)


@dataclass
class _Conditional:
    opening: Token
    premises: Premises  # of its conditions so far, and of those round it
    is_taken: bool = False  # the current group
    is_settled: bool = False  # no later group can be taken
    has_else: bool = False


class _Engine:
    def __init__(self, request: Request, inputs: Inputs) -> None:
        self._request, self._inputs = request, inputs
        self._macros = Macros()
        self.unseen = self._macros.unseen
        self.changed: set[str] = set()
        self._numbers: dict[str, Integer] = {}  # the predefined macros that are one integer
        self._pushed: dict[str, list[Macro | None]] = defaultdict(list)
        self._open: list[File] = []
        self._once: set[str] = set()
        self._shifts: dict[File, int] = {}  # what `#line` adds to the numbers of lines
        self._system = SystemMacros()
        self._read = 0
        self._unread: Premises = frozenset()  # on which a header of the user's was passed over
        self._predefine()

    def _predefine(self) -> None:
        defined, premises, counter = self._macros.defined, self._macros.premises, itertools.count()
        defined["__LINE__"] = Macro(self._line)
        defined["__FILE__"] = Macro(lambda _: '"file"')
        defined["__COUNTER__"] = Macro(lambda _: str(next(counter)))
        built_in = predefined.macros(self._request.is_cpp)
        for line in _definitions(built_in.items()):
            defined[name := line[0].text] = Macro.of(line)
            if len(line) == 2 and (number := conditions.integer(line[1].text)) is not None:
                self._numbers[name] = number
                premises[name] = frozenset({Premise(f"({name} == {line[1].text})")})
        given = self._request.defines
        for line, definition in zip(_definitions(given), given, strict=True):
            defined[name := line[0].text] = Macro.of(line)
            self._numbers.pop(name, None)
            premises[name] = frozenset({Premise(f"defined({name})", definition)})

    def _line(self, use: Token) -> str:
        file = use.place.file
        return str(file.line_of(use.place.start) + self._shifts.get(file, 0))

    def tokens(self, file: File) -> Iterator[Token]:
        expanded = self._macros.expand(self._run(file, frozenset()))
        for token in expanded:
            if token.text == "_Pragma" and len(rest := list(itertools.islice(expanded, 3))) == 3:
                words = lines(File("", rest[1].text[1:-1].replace('\\"', '"')))
                yield from self._pragma(token, next(words, []), rest[2], token.premises)
            else:
                yield token

    def _run(self, file: File, outer: Premises) -> Iterator[Token]:
        self._open.append(file)
        stack: list[_Conditional] = []
        for line in lines(file):
            premises = stack[-1].premises if stack else outer
            name = line[1].text if line[0].text == "#" and len(line) > 1 else ""
            if name in (*_OPENING, *_CONTINUING, "endif"):
                self._conditional(line, stack, premises)
            elif stack and not stack[-1].is_taken:
                yield from self._passed_over(line, premises)
            elif line[0].text != "#":
                yield from (t._replace(premises=premises) for t in line) if premises else line
            elif name:
                yield from self._directive(line, premises)
        if stack:
            opening = stack[-1].opening
            raise SpecError(f"this #{opening.text} never ends", opening.place.span, "Add #endif.")
        self._open.pop()

    def _conditional(self, line: list[Token], stack: list[_Conditional], outer: Premises) -> None:
        directive, name = line[1], line[1].text
        if name in _OPENING:
            is_dead = bool(stack) and not stack[-1].is_taken
            stack.append(_Conditional(directive, outer, is_settled=is_dead))
        elif not stack or (stack[-1].has_else and name != "endif"):
            raise SpecError(f"this #{name} has no #if", directive.place.span, "Remove it.")
        if name == "endif":
            stack.pop()
            return
        group = stack[-1]
        group.has_else, group.is_taken = name == "else", not group.is_settled
        if group.is_taken and name != "else":
            condition = _operands(line)
            if name.endswith("def"):
                words = ["!"] * name.endswith("ndef") + ["defined"]
                condition = [*(directive._replace(text=word) for word in words), condition[0]]
            group.is_taken, premises = self._test(directive, condition)
            group.premises = joined(group.premises, premises)
        group.is_settled |= group.is_taken

    def _passed_over(self, line: list[Token], premises: Premises) -> Iterator[Token]:
        """Notes what the line would have changed."""
        words = [*(each.text for each in line[:3]), "", ""]
        self.unseen.append((line, premises))
        if words[0] != "#":
            yield Token("", line[0].place, premises=premises)
        elif words[1] in ("define", "undef") and words[2]:
            self._macros.premises[words[2]] = joined(self._basis(words[2]), premises)
        elif words[1] in _INCLUDING and words[2] != "<":
            self._unread = joined(self._unread, premises)

    def _basis(self, name: str) -> Premises:
        return self._macros.premises.get(name, frozenset())

    def _directive(self, line: list[Token], premises: Premises) -> Iterator[Token]:
        name, span = line[1].text, line[1].place.span
        if name in ("define", "undef"):
            first = _operands(line)[0]
            if not first.is_name:
                raise SpecError("a macro needs a name", first.place.span)
            self._change(first.text, Macro.of(line[2:]) if name == "define" else None, premises)
        elif name in _INCLUDING:
            yield from self._include(_operands(line), name, premises)
        elif name == "pragma":
            yield from self._pragma(line[0], line[2:], line[:3][-1], premises)
        elif name == "error":
            hint = "Macros are set with -D, or `defines`."
            raise SpecError(f"#error {spelled(line[2:])}", span, hint)
        elif name == "line" or name.isdigit():
            words = spelled(self._macros.expand(line[1 + (name == "line") :]))
            if not (number := re.match(r"[0-9]{1,10}\b", words)):
                raise SpecError("#line needs a number after it", span)
            file, _, end = line[-1].place
            self._shifts[file] = int(number[0]) - file.line_of(end) - 1
        elif name not in _IGNORED:
            raise SpecError(f"#{name} is not supported", span)

    def _change(self, name: str, macro: Macro | None, premises: Premises) -> None:
        self.changed.add(name)
        self._system.note_change(name, _is_built_in(self._open[-1]))
        self._numbers.pop(name, None)
        self._macros.defined.pop(name, None)
        if macro:
            self._macros.defined[name] = macro
        if premises := joined(self._basis(name), premises):
            self._macros.premises[name] = premises

    def _pragma(
        self, first: Token, words: Sequence[Token], last: Token, premises: Premises
    ) -> Iterator[Token]:
        match [each.text for each in words]:
            case ["scop" | "endscop" as mark, *_]:
                place = first.place._replace(end=max(first.place.end, last.place.end))
                yield Token(f"#pragma {mark}", place, premises=premises)
            case ["once"]:
                self._once.add(os.path.realpath(first.place.file.name))
            case ["push_macro", "(", name, ")"]:
                self._pushed[name].append(self._macros.defined.get(name[1:-1]))
            case ["pop_macro", "(", name, ")"] if self._pushed[name]:
                self._change(name[1:-1], self._pushed[name].pop(), premises)

    def _test(self, directive: Token, condition: list[Token]) -> tuple[bool, Premises]:
        """The outcome, and as a premise the condition with only names from outside left in it."""
        kept = self._numbers.keys() | self._system.premature
        expanded = list(self._macros.expand(condition, kept))
        premises: Premises = frozenset().union(*(each.premises for each in expanded))
        pending = [each for each in reversed(expanded) if each.text]
        tokens, words = [], []
        while pending:
            token = pending.pop()
            name = word = token.text
            if name == "defined":
                operand = _operand(token, pending)
                name, answer = spelled(operand), self._is_defined(operand[0])
                word = f"defined({name})"
                token = token._replace(text=str(int(answer)))
            elif name in _QUESTIONS:
                operand = _operand(token, pending)
                token = token._replace(text=str(int(self._has(name, operand))))
                is_own = name == "__has_include" and self._is_users(operand)
                word = token.text if is_own else f"{name}({spelled(operand)})"
            if name in self.changed or (name in self._macros.defined and name not in self._numbers):
                word = "0" if token.is_name else token.text
            if name not in self._numbers:
                premises |= self._basis(name)
            if name.isidentifier() and name not in self._macros.defined:
                premises |= self._unread
            if name in self._numbers and token.is_name:
                value, is_unsigned = self._numbers[name]
                token = token._replace(text=f"{value}{'u' * is_unsigned}")
            tokens.append(token)
            words.append(word)
        outcome = conditions.holds(tokens, directive, self._meaning)
        if any(word[0].isidentifier() for word in words):
            text = "".join(words) if words[:-1] in ([], ["!"]) else f"({' '.join(words)})"
            premises |= {Premise(text if outcome else f"!{text}".removeprefix("!!"))}
        return outcome, premises

    def _is_defined(self, token: Token) -> bool:
        name = token.text
        if not token.is_name:
            raise SpecError("this is not the name of a macro", token.place.span)
        if _is_built_in(self._open[-1]):
            return name in self._macros.defined
        if name in self._macros.defined or name in _QUESTIONS or self._system.opaque.get(name):
            return name not in self._system.premature
        self._require_known(token, predefined.UNSURE)
        return False

    def _meaning(self, token: Token) -> Integer:
        """That of a name that is no macro."""
        self._require_known(token, _RESERVED)
        return Integer(int(token.text == "true" and self._request.is_cpp))

    def _require_known(self, token: Token, doubtful: re.Pattern[str]) -> None:
        name = token.text
        is_doubtful = doubtful.fullmatch(name) or name.startswith(self._system.prefixes)
        is_known = name in self.changed or predefined.is_absent(name, self._request.is_cpp)
        if name in self._system.opaque or (is_doubtful and not is_known):
            raise SpecError(
                f"`{name}` belongs to the compiler or its library, and polyopt does not know it",
                token.place.span,
                f"Give it the value that your compiler does, such as -D{name}=0.",
            )

    def _has(self, question: str, operand: list[Token]) -> bool:
        if question != "__has_include":
            return bool(predefined.FEATURES.fullmatch(operand[-1].text))
        name, _ = _header(operand)
        installed = (self._inputs.read(f"{folder}/{name}") for folder in headers.FOLDERS)
        is_standard = headers.is_standard(name, self._request.is_cpp)
        return self._is_users(operand) or is_standard or any(x is not None for x in installed)

    def _is_users(self, header: list[Token]) -> bool:
        file = self._find(*_header(header), is_next=False)
        return file is not None and not _is_built_in(file)

    def _include(self, tokens: list[Token], directive: str, premises: Premises) -> Iterator[Token]:
        span = span_of(tokens)
        if tokens[0].is_name:
            tokens = list(self._macros.expand(tokens)) or tokens
            premises = premises.union(*(each.premises for each in tokens))
        name, is_quoted = _header(tokens)
        if len(self._open) > INCLUDE_DEPTH:
            message = f"includes are nested more than {INCLUDE_DEPTH} deep"
            raise SpecError(message, span, "If a header includes itself, give it a guard.")
        file = self._find(name, is_quoted, is_next=directive == "include_next")
        if file is None:
            hint = "Name its folder with -I, or with include_dirs in Python."
            raise SpecError(f"cannot find the header {name}", span, hint)
        is_built_in = _is_built_in(file)
        if is_built_in and not _is_built_in(self._open[-1]):
            self._system.include(name, self._macros.defined)
        if (path := os.path.realpath(file.name)) in self._once:
            return
        if directive == "import" or (is_built_in and "assert" not in name):  # that follows NDEBUG
            self._once.add(path)
        self._read += len(file.text) + 100
        if self._read > SOURCE_BYTES:
            raise SpecError(f"the headers add up to more than {SOURCE_BYTES:,} bytes", span)
        yield from self._run(file, frozenset() if is_built_in else premises)

    def _find(self, name: str, is_quoted: bool, is_next: bool) -> File | None:
        current = self._open[-1].name
        folders = [os.path.dirname(current)] * is_quoted + [*self._request.include_dirs]
        paths = [os.path.join(folder, name) for folder in folders]
        if is_next and current in paths:
            paths = paths[len(paths) - paths[::-1].index(current) :]
        built_in = headers.stand_in(name, self._request.is_cpp)
        for path in paths:
            # A library's folder may be the system's, whose own headers need gcc's beside them.
            if built_in is not None and os.path.normpath(path[: -len(name)]) in headers.FOLDERS:
                continue
            if (text := self._inputs.read(path)) is not None:
                return File(path, text)
        return None if built_in is None else File(f"<{name}>", built_in)


def _definitions(macros: Iterable[tuple[str, object]]) -> Iterator[list[Token]]:
    for name, value in macros:
        yield from lines(File("<defines>", f"{name} {value}"))


def _operands(line: list[Token]) -> list[Token]:
    if len(line) < 3:
        raise SpecError(f"#{line[1].text} needs something after it", line[1].place.span)
    return line[2:]


def _operand(operator: Token, pending: list[Token]) -> list[Token]:
    """Takes one token, or those in brackets, from the end of a reversed list."""
    taken = [pending.pop()] if pending else []
    if spelled(taken) == "(":
        while pending and taken[-1].text != ")":
            taken.append(pending.pop())
        taken = taken[1:-1] if taken[-1].text == ")" else []
    if not taken:
        raise SpecError(f"`{operator.text}` needs a name after it", operator.place.span)
    return taken


def _header(tokens: Sequence[Token]) -> tuple[str, bool]:
    """Its name, and whether that is in quotes."""
    if not (found := re.match(r'<([^>]+)>|"([^"]+)"', spelled(tokens))):
        raise SpecError('#include needs "a file" or <a file>', span_of(tokens))
    return found[1] or found[2], bool(found[2])


def _is_built_in(file: File) -> bool:
    return file.name.startswith("<") and file.name.endswith(">")
