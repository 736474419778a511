"""Gives a program its arguments in other forms: as lists, strings and the items of tuples."""

import ast
import collections
import random
from dataclasses import replace

import numpy as np

import polyopt
from tests.frontend.python.harness import define
from tests.programs.generator import RANKS
from tests.programs.sites import code, text
from tests.programs.trials import (
    Mismatch,
    Unfit,
    difference,
    is_exact,
    is_excused,
    oracle,
    outcome,
    settings,
)

Sizes = collections.namedtuple("Sizes", "m n absent mode")
_LETTERS = "aé€😀ACGT"  # for the numbers from -2 on


def _ragged(table, last):
    return [*table, last[:1]]


# How to pass an array.
_FORMS = {
    "array": lambda array: array,
    "list": np.ndarray.tolist,
    "scalars": lambda array: [list(row) for row in array] if array.ndim > 1 else list(array),
    "string": lambda array: "".join(_LETTERS[each + 2] for each in array),
    "rows": list,
    "uneven": lambda array: _ragged(array, array[0]),
    "ragged": lambda array: _ragged(array.tolist(), array[0].tolist()),
}


class _Reader(ast.NodeTransformer):
    """Spells `t[i, j]` as `t[i][j]`, and takes a character for its place among the letters."""

    def __init__(self, forms):
        self.forms = forms

    def visit_Subscript(self, node):
        self.generic_visit(node)
        form = self.forms.get(getattr(node.value, "id", None), "array")
        if form == "string":
            return ast.parse(f"({_LETTERS!r}.index({text(node)}) - 2)", mode="eval").body
        if form != "array" and isinstance(node.slice, ast.Tuple):
            row, column = node.slice.elts
            return ast.Subscript(ast.Subscript(node.value, row), column, node.ctx)
        return node


def _choices(program, name):
    """Only an array that is used element by element can be anything else."""
    nodes = [node for each in code(program.body) for node in ast.walk(each)]
    uses = [n for n in nodes if isinstance(n, ast.Subscript) and text(n.value) == name]
    mentions = sum(isinstance(n, ast.Name) and n.id == name for n in nodes)
    indices = [getattr(each.slice, "elts", [each.slice]) for each in uses]
    if mentions - program.body.count(f"len({name})") > len(uses) or any(
        len(each) != RANKS[name] or any(isinstance(n, ast.Slice) for n in each) for each in indices
    ):
        return ["array"]
    kind, found = (
        program.types[name],
        ["array", "scalars"] + ["list"] * (program.types[name] == "int64"),
    )
    if all(isinstance(each.ctx, ast.Load) for each in uses):
        found += ["rows", "uneven", "ragged"] * (RANKS[name] == 2) + ["list"]
        found += ["string"] * 3 * (name in ("x", "y") and kind.startswith("int"))
    return found


def check_forms(program):
    program, rng = replace(program, arrays=None), random.Random(f"forms {program.seed}")
    names = program.parameters[:-2]
    forms = {name: rng.choice(_choices(program, name)) for name in names}
    body = "\n".join(text(_Reader(forms).visit(each)) for each in code(program.body))
    opening = [
        f"[{', '.join(names)}], sizes = given",
        "n = sizes.n if sizes.absent is None else -1",
        "m = sizes[0] if sizes.mode == 'plain' else -1",
    ]
    inner = replace(program, body="\n".join([*opening, body])).source.partition("\n")[2]
    source = f"def f(given):\n{inner}"
    python = define(source, np=oracle(program).__globals__["np"])

    def run(function, n, m):
        arrays = program.arguments(n, m)[:-2]
        given = tuple(_FORMS[forms[x]](each) for x, each in zip(names, arrays, strict=True))
        kept = [
            a for x, a in zip(names, given, strict=True) if forms[x] in ("array", "list", "scalars")
        ]
        return outcome(function, [(given, Sizes(m, n, None, "plain"))], kept)

    tried = 0
    with settings(program):
        kernel = polyopt.kernel(define(source), **program.options | {"time": None})
        for n, m in (5, 4), (5, 4), (rng.randint(0, 2), 1), (rng.randint(8, 14), rng.randint(2, 9)):
            expected, found = run(python, n, m), run(kernel, n, m)
            if isinstance(found, Exception) and (
                isinstance(expected, Exception)
                or is_excused(found, oracle(program), program.arguments(n, m))
            ):
                continue
            if is_exact(program, expected):
                if detail := difference(expected, found):
                    raise Mismatch("the forms", f"{detail}, for n, m = {n, m} and {forms}")
                tried += 1
    if not tried:
        raise Unfit(str(found).partition("\n")[0].rpartition(": ")[2][:60] or "no size ran")
    return "in other forms"
