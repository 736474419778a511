"""What every trial of a generated program needs: its kernel, Python's outcome, and a verdict."""

import contextlib
import copy
import dataclasses
import random
import tempfile
import types
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import polyopt
from polyopt.base.sizes import TINY, Sizes
from polyopt.codegen.lower import statements
from polyopt.codegen.realise import loops
from polyopt.nest.analysis.outlines import Outline
from polyopt.nest.rewrites import interiors, partial_results
from polyopt.partitions import planner
from polyopt.partitions.cost.model import Model
from polyopt.partitions.layouts import mapping
from polyopt.passes import regions
from tests.programs import batches, contractions, windows
from tests.programs.c_text import c_text, dialect, scalars
from tests.programs.interpreter import STRICT_NUMPY, Strict
from tests.programs.sites import code

ERRORS = (ArithmeticError, LookupError, NameError, TypeError, ValueError, NotImplementedError)


class Mismatch(AssertionError):
    """`culprit` is the pass or the target that first disagreed."""

    def __init__(self, culprit, detail):
        super().__init__(f"{culprit}: {detail}")
        self.culprit = culprit


class Unfit(Exception):
    """The program says nothing about the compiler: it is refused, or Python cannot run it."""


def kernel_of(program, **changes):
    options = program.options | changes
    if not program.arrays:
        return polyopt.kernel(program.function(), **options)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "f.cpp" if dialect(program) == "cpp" else "f.c")
        path.write_text(c_text(program))
        return polyopt.load(path, "f").options(**options)


def passed(program, args):
    """The arguments as the kernel takes them."""
    if not program.arrays:
        return args
    return [max((each.shape[1] for each in args if np.ndim(each) == 2), default=0), *args]


@contextlib.contextmanager
def settings(program):
    """Small sizes would never see what pays only at large ones, unless the compile is eager.

    Its costs are also off by chance factors, so that the plans which seldom win are tried too.
    """
    rng, computing, cycles = random.Random(program.seed), Model.computing, statements.cycles
    patches = [
        (planner, "_REWRITING_MARGIN", float("inf")),
        (partial_results, "_LONE_BLOCK", 3),
        (planner, "allowance", lambda _: float("inf")),
        (mapping, "_SLIGHT_WORK", 20),
        (interiors, "_SHORTEST_PERIOD", 2),
        (regions, "_LONG_WORK", 0),
        (interiors, "_MOST_TURNS", 1 << 20),
        (partial_results, "_ARRAY_BLOCK", 2),
        (partial_results, "_UPDATES_PER_ELEMENT", 0),
        (loops, "_VECTORS_PER_BLOCK", 1),
        (loops, "_VECTORS_PER_OUTER_BLOCK", 1),
        (Model, "computing", lambda *args: computing(*args) * 10 ** rng.uniform(-1, 1)),
        (statements, "cycles", lambda *args: statements.build.like(cycles(*args), 1e9)),
        *contractions.patches(random.Random(program.seed + 2)),
        *batches.patches(random.Random(f"batches {program.seed}")),
        *windows.patches(random.Random(f"windows {program.seed}")),
    ]
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(mock.patch.dict("os.environ", POLYOPT_STRICT="1"))
        stack.enter_context(mock.patch.object(Outline, "classify", _classifier(program)))
        for each in patches if program.eager else ():
            stack.enter_context(mock.patch.object(*each))
        yield


def _classifier(program):
    """Code must be right whatever sizes it was planned for, so they are drawn by chance."""
    rng = random.Random(program.seed + 1)
    n, m = (rng.choice([4, 16, 64, 1024, 1024, 1 << 16]) for _ in "nm")
    kind = rng.choices(["any", "typical", "fixed", "small"], [6, 10, 3, 1])[0]
    rows = {"n": n, "x.shape[0]": n, "m": m, "y.shape[0]": m}

    def classify(outline, values, dense):
        if kind in ("any", "small"):
            return Sizes(small=kind == "small")
        typical = {name: rows.get(name, 2 * max(n, m)) for name in values if name in outline.names}
        fixed = (
            {"m"} & typical.keys() if kind == "fixed" and 2 < values.get("m", 0) <= TINY else set()
        )
        typical |= {name: values[name] for name in fixed}
        return Sizes(tuple(sorted(typical.items())), frozenset(fixed))

    return classify


class _Empty(np.ndarray):
    """What a program reads before it has written it could be anything."""

    def __getitem__(self, index):
        value = super().__getitem__(index)
        if index not in self.__dict__.get("written", ()):
            raise Unfit("it reads an element that it has not written")
        return value

    def __setitem__(self, index, value):
        super().__setitem__(index, value)
        self.__dict__.setdefault("written", set()).add(index)


_NUMPY = types.SimpleNamespace(**vars(np) | {"empty": lambda *a: np.empty(*a).view(_Empty)})
_C_NUMPY = types.SimpleNamespace(**vars(STRICT_NUMPY) | {"empty": _NUMPY.empty})


def oracle(program):
    """The plain function. In C, negative subscripts are refused, and scalars start as 0."""
    if not program.arrays:
        return program.function(np=_NUMPY)
    zeros = "".join(f"{name} = 0\n" for name in scalars(code(program.body)))
    function = dataclasses.replace(program, body=zeros + program.body).function(np=_C_NUMPY)
    return lambda *args: function(*(a.view(Strict) if np.ndim(a) else a for a in args))


def outcome(run, args, memory=None):
    """What the call returns and leaves in the memory of its arguments, or else raises."""
    try:
        returned = run(*args)
    except (*ERRORS, polyopt.SpecError) as error:
        return error
    values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    return [*values, *(args if memory is None else memory)]


def is_excused(error, python, args):
    """Whether a stop that Python does not make is a stated limit, or a wrap that really happens."""
    if isinstance(error, OverflowError):
        # NumPy does not report a wrap if one operand is a bool, but does for the same as a byte.
        as_bytes = [
            a.astype(np.uint8) if np.asarray(a).dtype == bool else copy.copy(a) for a in args
        ]
        with np.errstate(over="raise"):
            runs = (outcome(python, each) for each in (args, as_bytes))
            return any(isinstance(each, FloatingPointError | OverflowError) for each in runs)
    return isinstance(error, polyopt.SpecError | NotImplementedError)


def is_exact(program, expected):
    """Whether the numbers stayed so small that no order of a float sum can have rounded."""
    kinds = {program.types[name] for name in (*program.parameters[:-2], "T")}
    if isinstance(expected, Exception) or not kinds & {"float32", "float64"}:
        return True
    limit = 2**20 if "float32" in kinds else 2**44
    return all(np.abs(np.asarray(each, float)).max(initial=0) < limit for each in expected)


def difference(expected, found):
    if isinstance(expected, Exception) or isinstance(found, Exception):
        errors = [each if isinstance(each, Exception) else "a result" for each in (found, expected)]
        return None if type(expected) is type(found) else "{!r}, not {!r}".format(*errors)
    for at, (wanted, got) in enumerate(zip(expected, found, strict=True)):
        wanted, got = np.asarray(wanted), np.asarray(got)
        if wanted.shape != got.shape:
            return f"value {at} has the shape {got.shape}, not {wanted.shape}"
        # A Python constant may come back as a NumPy scalar. Python compares any two exactly.
        if wanted.dtype != got.dtype:
            wanted, got = wanted.astype(object), got.astype(object)
        if (wrong := np.asarray(wanted != got)).any():
            where = tuple(np.argwhere(wrong)[0].tolist())
            return f"value {at} at {where} is {got[where]}, not {wanted[where]}"
    return None
