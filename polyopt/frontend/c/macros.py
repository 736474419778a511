"""Defines and expands macros, in one pass over a stream of tokens."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.errors import SpecError
from polyopt.frontend.c.tokens import Premise, Premises, Token, is_one_token, spelled

MACRO_DEPTH = 100
EXPANDED_TOKENS = 500_000

_MOST_PREMISES = 500  # more count as one that is false, or a long #elif chain would be quadratic
_REST = "__VA_ARGS__"


@dataclass(frozen=True)
class Macro:
    body: Sequence[Token] | Callable[[Token], str]  # or else one token, which depends on the use
    parameters: tuple[str, ...] | None = None
    is_variadic: bool = False

    @staticmethod
    def of(definition: Sequence[Token]) -> Macro:
        """From what follows `#define`."""
        name, *body = definition
        words = [each.text for each in body]
        if not body or words[0] != "(" or body[0].is_spaced:
            return Macro(body)
        end = words.index(")") if ")" in words else len(words)
        listed = words[1:end]
        if is_variadic := listed[-1:] == ["..."]:
            listed[-1:] = [_REST] if listed[-2:-1] in ([], [","]) else []
        names, commas = listed[::2], listed[1::2]
        if end == len(words) or commas != [","] * (len(names) - 1) or "," in names:
            message = "the parameters of this macro are not a list of names"
            raise SpecError(message, name.place.span, "Write #define NAME(a, b) ...")
        return Macro(body[end + 1 :], tuple(names), is_variadic)


@functools.lru_cache(maxsize=1024)
def joined(first: Premises, second: Premises) -> Premises:
    """The cache lets the many tokens with the same premises share one set."""
    both = first | second
    return both if len(both) <= _MOST_PREMISES else frozenset({Premise("0")})


class Macros:
    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self.premises: dict[str, Premises] = {}  # on which a name means what it does, or nothing
        self.unseen: list[tuple[Sequence[Token], Premises]] = []  # which others may make code
        self._active: set[str] = set()  # those whose expansions are being read
        self._made = 0

    def expand(
        self, tokens: Iterable[Token], kept: Collection[str] | None = None, depth: int = 0
    ) -> Iterator[Token]:
        """In a condition, the names in `kept` and the operand of `defined` stay as they are."""
        stream = _Stream(tokens, self._active)
        for token in stream:
            name = token.text
            if kept is not None and (name == "defined" or name in kept):
                yield token
                if name == "defined":
                    yield from (operand := stream.take(1))
                    yield from stream.take(int(spelled(operand) == "("))
                continue
            if name in self.premises:
                token = token._replace(premises=joined(token.premises, self.premises[name]))
            macro = None if token.is_painted else self.defined.get(name)
            if macro is None or (macro.parameters is not None and not stream.opens()):
                yield token
                continue
            arguments: dict[str, list[Token]] = {}
            if macro.parameters is not None:
                arguments, gap = _arguments(token, macro, stream)
                token = token._replace(premises=joined(token.premises, gap))
                self.unseen += ((each, token.premises) for each in arguments.values())
            self._charge(token, sum(map(len, arguments.values())), depth)
            made = self._substituted(token, macro, arguments, kept, depth)
            self._charge(token, len(made) + 1, depth)
            stream.enter(name, _marked(made, token))

    def _charge(self, use: Token, count: int, depth: int) -> None:
        self._made += count
        if max(depth, len(self._active)) > MACRO_DEPTH or self._made > EXPANDED_TOKENS:
            raise SpecError(
                f"macros expand too far: the limits are {MACRO_DEPTH} levels "
                f"and {EXPANDED_TOKENS:,} tokens",
                use.place.span,
                "Use a static inline function, which does not copy its arguments.",
            )

    def _substituted(
        self,
        use: Token,
        macro: Macro,
        arguments: dict[str, list[Token]],
        kept: Collection[str] | None,
        depth: int,
    ) -> list[Token]:
        if callable(macro.body):
            return [use._replace(text=macro.body(use))]

        @functools.cache
        def expanded(name: str) -> list[Token]:
            return list(self.expand(arguments.get(name, ()), kept, depth + 1))

        return _Call(use, macro, arguments, expanded).substituted(macro.body)


@dataclass
class _Call:
    """One use of a macro. If its variable arguments are left out, `arguments` lacks them."""

    use: Token
    macro: Macro
    arguments: dict[str, list[Token]]
    expanded: Callable[[str], list[Token]]

    def substituted(self, tokens: Sequence[Token]) -> list[Token]:
        names = self.macro.parameters or ()
        rest = names[-1] if self.macro.is_variadic else None
        operands = (*names, "__VA_OPT__") if rest else names
        body = _Stream(tokens, set())
        made: list[Token] = []
        pastes = False
        for token in body:
            own = Token(token.text, self.use.place, token.is_spaced)
            if token.text == "##" and made:
                pastes = True
                continue
            if token.text == "#" and body.peek() in operands:
                part = [own._replace(text=_quoted(self._operand(next(body), body, is_raw=True)))]
            elif token.text in operands:
                given = self._operand(token, body, is_raw=pastes or body.peek() == "##")
                first, *others = given or [own._replace(text="")]
                part = [first._replace(is_spaced=token.is_spaced), *others]
            else:
                part = [own]
            if pastes and token.text == rest and made[-1].text == ",":  # as gcc has it
                del made[len(made) - (rest not in self.arguments) :]
            elif pastes:
                part[0] = _pasted(made.pop(), part[0], self.use)
            made += part
            pastes = False
            if len(made) > EXPANDED_TOKENS:
                break
        return made

    def _operand(self, token: Token, body: _Stream, is_raw: bool) -> list[Token]:
        if token.text != "__VA_OPT__":
            return self.arguments.get(token.text, []) if is_raw else self.expanded(token.text)
        inside = body.bracketed(self.use)[1:-1]
        if any(each.text == token.text for each in inside):
            raise SpecError("this has one __VA_OPT__ within another", self.use.place.span)
        assert self.macro.parameters
        rest = self.expanded(self.macro.parameters[-1])
        return self.substituted(inside) if spelled(rest) else rest


class _Stream(Iterator[Token]):
    """Tokens, in front of which others can be put.

    A macro is active until the token after its expansion is read, as gcc and clang have it.
    """

    def __init__(self, tokens: Iterable[Token], active: set[str]) -> None:
        self._source, self._active = iter(tokens), active
        self._front: list[Token] = []
        self._entered: list[tuple[str, int]] = []  # each macro, and how many tokens lie behind it

    def __next__(self) -> Token:
        while self._entered and self._entered[-1][1] >= len(self._front):
            self._active.remove(self._entered.pop()[0])
        token = self._front.pop() if self._front else next(self._source)
        return token._replace(is_painted=True) if token.text in self._active else token

    def push(self, tokens: Sequence[Token]) -> None:
        self._front += reversed(tokens)

    def enter(self, name: str, expansion: Sequence[Token]) -> None:
        self._entered.append((name, len(self._front)))
        self._active.add(name)
        self.push(expansion)

    def take(self, count: int) -> list[Token]:
        return list(itertools.islice(self, count))

    def peek(self) -> str:
        """The next text."""
        seen = []
        for token in self:
            seen.append(token)
            if token.text:
                break
        self.push(seen)
        return seen[-1].text if seen else ""

    def opens(self) -> bool:
        return self.peek() == "("

    def bracketed(self, use: Token) -> list[Token]:
        """Takes all up to the partner of the next bracket."""
        taken, depth = [], 0
        for token in self:
            taken.append(token)
            depth += (token.text == "(") - (token.text == ")")
            if token.text == ")" and not depth:
                return taken
        raise SpecError(f"the arguments of {use.text} never end", use.place.span, "Add the ).")


def _arguments(
    use: Token, macro: Macro, stream: _Stream
) -> tuple[dict[str, list[Token]], Premises]:
    """Also the premises of whatever was left out within the brackets."""
    assert macro.parameters is not None
    wanted, taken = len(macro.parameters), stream.bracketed(use)
    inside = [each for each in taken if each.text][1:-1]
    arguments: list[list[Token]] = [[]] if inside or wanted > macro.is_variadic else []
    depth = 0
    for token in inside:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth and not (macro.is_variadic and len(arguments) == wanted):
            arguments.append([])
        else:
            arguments[-1].append(token)
    if len(arguments) not in (wanted, wanted - macro.is_variadic):
        message = f"{use.text} takes {wanted} argument{'s' * (wanted != 1)}, not {len(arguments)}"
        raise SpecError(f"the macro {message}", use.place.span, "Give one for each parameter.")
    gap: Premises = frozenset().union(*(each.premises for each in taken if not each.text))
    return dict(zip(macro.parameters, arguments, strict=False)), gap


def _marked(made: Sequence[Token], use: Token) -> list[Token]:
    """The tokens as those of this use of a macro. Of those with no text, only premises are left."""
    marked, is_spaced = [], use.is_spaced
    for at, token in enumerate(made or [use._replace(text="")]):
        is_spaced |= token.is_spaced and at > 0
        premises = joined(token.premises, use.premises)
        if token.text or premises:
            marked.append(token._replace(is_spaced=is_spaced, premises=premises))
        is_spaced &= not token.text
    return marked


def _quoted(tokens: Sequence[Token]) -> str:
    def escaped(token: Token) -> Token:
        text = token.text.replace("\\", "\\\\").replace('"', '\\"')
        return token._replace(text=text) if token.text.endswith(("'", '"')) else token

    return f'"{spelled(map(escaped, tokens))}"'


def _pasted(left: Token, right: Token, use: Token) -> Token:
    text = left.text + right.text
    if text and not is_one_token(text):
        message = f"joining `{left.text}` and `{right.text}` does not give one token"
        raise SpecError(message, use.place.span, "Remove the ## from the macro.")
    is_painted = any(each.is_painted and each.text == text for each in (left, right))
    premises = joined(left.premises, right.premises)
    return Token(text, use.place, left.is_spaced, premises, is_painted=is_painted)
