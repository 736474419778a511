"""What to tell the author of a construct that the language lacks."""

from __future__ import annotations

import ast

from polyopt.base.errors import Span, SpecError

_EXPLICIT_LOOP = "Write a `for` loop that accumulates into a variable or an array."
_OUTSIDE = "Move it out of the kernel."
_CHECK_FIRST = "Check before calling the kernel, or return a flag and check that."
_TABLE = "Use a NumPy array: from np.zeros inside the kernel, or a constant outside it."
_COPY = "Make an array with np.empty_like, and copy the elements in a loop."
_RANGE = "Write `for i in range(...)`; polyopt finds the parallel loops itself."
_NESTED = "Write one `for` loop over a range for each variable."

_CONSTRUCTS: list[tuple[tuple[type[ast.AST], ...], str, str]] = [
    (
        (ast.While,),
        "`while` is",
        "Use `for _ in range(limit):` with the condition in an `if` inside it.",
    ),
    (
        (ast.Break,),
        "`break` is",
        "Set a flag such as `done = True`, and put the loop's body under `if not done:`.",
    ),
    (
        (ast.Return,),
        "a `return` before the end is",
        "Assign the result to a variable, put what follows under `else`, and return it at the end.",
    ),
    ((ast.Slice,), "a slice is", "Write a loop over the elements."),
    (
        (ast.ListComp, ast.SetComp, ast.DictComp),
        "a comprehension is",
        "Make a table with np.zeros((m, n), dtype) or np.full. To reduce, write a `for` loop.",
    ),
    ((ast.GeneratorExp,), "a generator expression is", _EXPLICIT_LOOP),
    ((ast.List, ast.Set, ast.Dict), "a list, set or dict is", _TABLE),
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
    (
        (ast.Assert, ast.Raise, ast.Try, ast.TryStar),
        "raising or catching an error is",
        _CHECK_FIRST,
    ),
    ((ast.With,), "`with` is", "Put it round the call of the kernel."),
    ((ast.Match,), "`match` is", "Use `if` and `elif`."),
    ((ast.Delete,), "`del` is", "Remove it."),
    ((ast.NamedExpr,), "`:=` is", "Assign in a statement of its own."),
    ((ast.Yield, ast.YieldFrom), "`yield` is", "Store the values in an array."),
    ((ast.Starred, ast.keyword), "unpacking with `*` is", "Write out each item."),
    ((ast.JoinedStr,), "a formatted string is", _OUTSIDE),
    ((ast.MatMult,), "`@` is", "Write the loops: c[i, j] += a[i, k] * b[k, j]."),
    ((ast.Is, ast.IsNot), "`is` between numbers or arrays is", "Compare numbers with == or !=."),
    ((ast.Attribute,), "assigning to an attribute is", "Store the value in an array argument."),
]

_FUNCTIONS = {
    "print": "Return the value, or store it in an array, and print it afterwards.",
    "range": "Use it only as the iterable of a `for` loop. To count down, use reversed.",
    "prange": _RANGE,
    "arange": "Loop over range(...), or fill an array from np.empty in a loop.",
    "eye": "Make the array with np.zeros, and set its diagonal in a loop.",
    "cumsum": "Make an array with np.zeros, and write the loop: s[i + 1] = s[i] + a[i].",
    "enumerate": "Use it only as the iterable of a `for` loop.",
    "where": "Write `x if condition else y`.",
    "clip": "Write min(max(x, low), high).",
    "copy": _COPY,
    "array": _TABLE,
    "asarray": "Convert the argument before calling the kernel.",
    **dict.fromkeys(("sum", "prod", "dot", "any", "all", "min", "max", "mean"), _EXPLICIT_LOOP),
    **dict.fromkeys(("argmin", "argmax", "amin", "amax", "logsumexp"), _EXPLICIT_LOOP),
    "ndindex": _NESTED,
}
_ATTRIBUTES = {
    "copy": _COPY,
    "fill": "Make the array with np.full, or assign its elements in a loop.",
    "T": "Swap the subscripts instead.",
}


def unsupported(node: ast.AST, span: Span) -> SpecError:
    for kinds, subject, hint in _CONSTRUCTS:
        if isinstance(node, kinds):
            return SpecError(f"{subject} not supported", span, hint)
    return SpecError("this construct is not supported", span, _OUTSIDE)


def unknown_function(name: str, span: Span) -> SpecError:
    general = "Write it as a plain Python function of scalars, which is then inlined."
    hint = _FUNCTIONS.get(name.rpartition(".")[2], general)
    return SpecError(f"{name} cannot be called in a kernel", span, hint)


def unknown_attribute(name: str, span: Span) -> SpecError:
    general = "An array has shape, size, ndim and dtype. Write loops for anything else."
    hint = _ATTRIBUTES.get(name, general)
    return SpecError(f"the attribute {name} of an array is not supported", span, hint)


def not_iterable(what: str, span: Span) -> SpecError:
    hint = "Loop over range(start, stop, step) or an array, or over reversed or enumerate of one."
    if what == "zip":
        hint = "Loop over range(len(a)), and subscript each array."
    elif what in ("itertools.product", "itertools.combinations"):
        hint = _NESTED
    return SpecError(f"a loop cannot run over {what}", span, hint)
