"""What to tell the author of a construct that the language lacks."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable

from polyopt.base.errors import Span, SpecError
from polyopt.frontend.limits import OPTIONS

_OUTSIDE = "Move it out of the kernel."
_TABLE = (
    "Use an array or a list that is subscripted by the key, or a sorted one with np.searchsorted."
)
_ITERATOR = "Use it only as what a `for` or a comprehension runs over, or give it to list()."

_CONSTRUCTS: list[tuple[tuple[type[ast.AST], ...], str, str]] = [
    (
        (ast.GeneratorExp,),
        "a generator here is",
        "Give it straight to list, sum, min, max, any or all.",
    ),
    ((ast.Set, ast.Dict, ast.SetComp, ast.DictComp), "a set or dict is", _TABLE),
    (
        (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda),
        "a definition inside a kernel is",
        "Define it outside, and pass it what it needs.",
    ),
    ((ast.Import, ast.ImportFrom), "an import inside a kernel is", _OUTSIDE),
    (
        (ast.Global, ast.Nonlocal),
        "assigning to an outside name is",
        "Return the value, or store it in an array argument.",
    ),
    ((ast.Try, ast.TryStar), "catching an error is", "Test for the cause with `if` instead."),
    ((ast.With,), "`with` is", "Put it round the call of the kernel."),
    ((ast.Match,), "`match` is", "Use `if` and `elif`."),
    ((ast.Delete,), "`del` is", "Remove it."),
    ((ast.Yield, ast.YieldFrom), "`yield` is", "Store the values in an array."),
    (
        (ast.Starred, ast.keyword),
        "this unpacking is",
        "Only a tuple can follow `*`, and nothing `**`.",
    ),
    ((ast.JoinedStr,), "a formatted string is", "Use it only as the message of a `raise`."),
    ((ast.MatMult,), "`@=` is", "Write a[:] = a @ b."),
    ((ast.Is, ast.IsNot), "`is` between numbers or arrays is", "Compare numbers with == or !=."),
    ((ast.Attribute,), "assigning to an attribute is", "Store the value in an array argument."),
]

_FUNCTIONS = {
    "print": "Return the value, or store it in an array, and print it afterwards.",
    "range": f"{_ITERATOR} To count down, use reversed.",
    **dict.fromkeys(("enumerate", "zip", "reversed", "ndindex", "product"), _ITERATOR),
    **dict.fromkeys(("combinations", "permutations"), "Write one `for` loop for each variable."),
    **dict.fromkeys(("map", "filter"), "Write a comprehension."),
    **dict.fromkeys(("set", "dict", "Dict", "defaultdict", "Counter"), _TABLE),
    **dict.fromkeys(("bisect", "bisect_left", "bisect_right"), "Use np.searchsorted."),
    "deque": "Use a list. A loop over it goes on to the items that are appended.",
    "empty_list": "Write [].",
    "complex": "Keep the real and imaginary parts in variables or arrays of their own.",
    "str": "A kernel builds no strings. Return numbers, and format them afterwards.",
    **dict.fromkeys(("iter", "next"), "Write a `for` loop, and leave it with `break`."),
}
_MODULES = {
    "random": "Draw the numbers before the call, and pass them in an array.",
    **dict.fromkeys(("linalg", "fft"), "Call it between kernels."),
}


def unsupported(node: ast.AST, span: Span) -> SpecError:
    for kinds, subject, hint in _CONSTRUCTS:
        if isinstance(node, kinds):
            return SpecError(f"{subject} not supported", span, hint)
    return SpecError("this construct is not supported", span, _OUTSIDE)


def unknown_function(name: str, span: Span) -> SpecError:
    general = "Write it as a plain Python function, which is then inlined, or call it outside."
    *modules, own = name.split(".")
    hint = _FUNCTIONS.get(own) or _MODULES.get(modules[-1] if modules else "", general)
    return SpecError(f"{name} cannot be called in a kernel", span, hint)


def unknown_attribute(name: str, span: Span) -> SpecError:
    hint = "Write it with loops, or use it outside the kernel."
    return SpecError(f"the attribute {name} of an array is not supported", span, hint)


def not_iterable(what: str, span: Span) -> SpecError:
    hint = "Loop over a range, an array or a tuple, or over zip, reversed or enumerate of those."
    return SpecError(f"a loop cannot run over {what}", span, hint)


def too_many_options(name: str, span: Span) -> SpecError:
    return SpecError(
        f"{name} may be too many different things here to follow",
        span,
        f"A name may hold one of {OPTIONS} arrays, tuples or constants, and an array that a loop "
        "makes anew counts twice. Copy into one array instead: a[:] = b.",
    )


class FollowOnError(SpecError):
    """A name is read whose assignment has been refused."""

    def __init__(self, span: Span) -> None:
        super().__init__("this has no value", span, "Give it one first.")


class UnsetError(SpecError):
    def __init__(self, name: str, span: Span) -> None:
        super().__init__(f"{name} is read before it is assigned", span, "Give it a value first.")


class Refusals:
    """All that is in the way in one round, without what only follows from the rest."""

    def __init__(self) -> None:
        self.blind = 0  # the reads so far that found no value
        self._found: dict[Hashable, SpecError] = {}
        self._following: list[SpecError] = []

    def unassigned(self, key: Hashable, name: str, span: Span) -> None:
        if not self.blind:
            self._found[key] = SpecError(*UnsetError(name, span).args)
        self.blind += 1

    def add(self, error: SpecError, blind: int, names: Iterable[Hashable]) -> None:
        """Of a statement that began with this count, and would have assigned these names."""
        if isinstance(error, FollowOnError) or self.blind > blind:
            self._following.append(error)
            return
        self._found.setdefault(error.span or error.message, error)
        for key in names:
            self._found.pop(key, None)

    def error(self) -> SpecError | None:
        errors = [*self._found.values()] or self._following[:1]
        if errors:
            errors[0].others = tuple(errors[1:])
        return errors[0] if errors else None
