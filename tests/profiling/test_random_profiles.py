"""Profiles of random nests, against an interpreter that records every access."""

import ast
import os
import re

import pytest

import polyopt
from tests.profiling import oracle
from tests.programs.random_nests import random_nest

FIRST, END = map(int, os.environ.get("POLYOPT_SEEDS", "0:12").split(":"))


def carriers(edges):
    """Each with its direction up to the loop that carries it."""
    return {(*edge[:4], edge[4].index("<")) for edge in edges if "<" in edge[4]}


@pytest.mark.sample(3)
@pytest.mark.parametrize("seed", range(FIRST, END))
def test_dependences_and_verdicts_agree_with_python(seed):
    program = random_nest(seed)
    source, arguments = program.source, program.arguments(5)
    kernel = polyopt.kernel(program.function(), reassociate=program.options["reassociate"])
    try:
        expected = oracle.dependences(source, arguments)
    except (OverflowError, ValueError) as error:
        with pytest.raises((type(error), polyopt.SpecError)):
            kernel.profile(*arguments)
        return
    try:
        profile = kernel.profile(*arguments).to_dict()
    except polyopt.SpecError as limit:
        with pytest.raises(polyopt.SpecError, match=re.escape(limit.message[-40:])):
            kernel(*arguments)
        return
    found = oracle.reported(profile, "abxy")
    exact = [{edge for edge in each if edge[0] != "anti"} for each in (found, expected)]
    assert exact[0] == exact[1], source
    assert found.keys() <= expected.keys(), source
    assert carriers(found) == carriers(expected), source

    in_order = oracle.outcome(source, arguments)
    for loop in profile["loops"]:
        if loop["private"] or any(op.startswith("arg") for op in loop["reductions"].values()):
            continue  # these are combined in order
        if loop["verdict"] != "sequential" and not sets_a_scalar(source, loop["line"]):
            assert oracle.outcome(source, arguments, loop["line"]) == in_order, (source, loop)
        elif loop["witness"] and loop["witness"]["order"] == "backwards":
            assert oracle.outcome(source, arguments, loop["line"]) != in_order, (source, loop)


def sets_a_scalar(source, line):
    """Python's reversal would then leave a private scalar with the first iteration's value."""
    [loop] = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.For) and n.lineno == line)
    return re.search(r"\b([su]) = (?!m..\(\1)", ast.unparse(loop))
