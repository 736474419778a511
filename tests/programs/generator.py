"""Programs as people write them: a seed gives a mutated textbook nest, and how to compile it."""

import ast
import itertools
import random
import re
from dataclasses import dataclass, field, replace

import numpy as np

from tests.frontend.python.harness import define
from tests.programs import batches, borders, contractions, slices, tensors, windows  # noqa: F401
from tests.programs.c_jumps import jump
from tests.programs.families import FAMILIES
from tests.programs.jumps import rephrase
from tests.programs.mutations import compute, mutate
from tests.programs.regions import hidden
from tests.programs.sites import Writer, code, has_slices, names, sites, text
from tests.programs.storage import vary_storage

RANKS = {
    "x": 1,
    "y": 1,
    "w": 2,
    "s": 1,
    "t": 2,
    "u": 2,
    "v": 1,
    "z": 1,
    "note": 2,
    "p": 1,
    "ptr": 1,
}
_INDEX_ARRAYS = ("note", "p", "ptr")
_TYPES = ("int64", "float64", "int32", "float32", "int16", "uint8", "bool")
_STORAGE = 0.12  # the share of programs with other kinds of memory
_FUNCTIONS = ("i", "j", "i + j", "-i", "j - i", "2 * i + j", "k", "i // 2")


@dataclass(frozen=True)
class Program:
    """The body of a function of `n`, `m` and the arrays that it names.

    In C, `arrays` says how tables are passed. An `eager` compile takes every chance to rewrite,
    tile and thread, however small the sizes are.
    """

    seed: int
    body: str
    types: dict
    options: dict = field(default_factory=dict)
    arrays: str | None = None
    eager: bool = False
    has_c_form: bool = True

    @property
    def parameters(self):
        used = set(re.findall(r"\w+", self.body))
        return [*(name for name in RANKS if name in used), "n", "m"]

    @property
    def source(self):
        lines = re.sub(r"(?<!\.)\bT\b", f"np.{self.types['T']}", self.body).splitlines()
        return "\n    ".join([f"def f({', '.join(self.parameters)}):", *lines])

    @property
    def depth(self):
        return max((len(each.loops) for each in sites(code(self.body))), default=0)

    def function(self, **names):
        return define(self.source, itertools=itertools, **names)

    def arguments(self, n, m):
        """Small whole numbers, so that sums are exact in any order and ties are common."""
        rng, room = np.random.default_rng([self.seed, n, m]), 2 * max(n, m) + 6
        values = {"n": n, "m": m}
        for name in self.parameters[:-2]:
            kind, shape = self.types[name], {"x": n, "y": m}.get(name, (room,) * RANKS[name])
            low = 0 if kind in ("uint8", "bool") or name in ("p", "ptr") else -2
            high = 2 if kind == "bool" else max(n, m) + 1 if name in ("p", "ptr") else 6
            drawn = rng.integers(low, high, shape)
            values[name] = (np.sort(drawn[::2].repeat(2)) if name == "ptr" else drawn).astype(kind)
        return [values[name] for name in self.parameters]

    def __str__(self):
        types = {name: self.types[name] for name in self.parameters[:-2]}
        language = f"C with {self.arrays} arrays" if self.arrays else "Python"
        about = f"seed {self.seed}, from {language}{', eager' * self.eager}"
        return f"{self.source}\n# {about}\n# {types}\n# {self.options}"


def generate(seed):
    rng = random.Random(seed)
    body = code(rng.choice(FAMILIES)(rng))
    writer = Writer(rng, body)
    for _ in range(rng.choice([1, 1, 1, 1, 1, 1, 2, 2, 2, 3])):
        mutate(writer)
    source = plain = _source(body)
    program = Program(seed, source, _types(rng), _options(rng), eager=rng.random() < 0.5)
    may_be_negative = re.search(r"(- \w+|\+ [rk])\) %", source)  # where C's remainder differs
    if rng.random() < 0.1 and not (may_be_negative or has_slices(*body)):
        if (own := random.Random(f"jumps {seed}")).random() < 0.4:
            jump(Writer(own, body))
            program = replace(program, body=_source(body))
        return in_c(program, rng.choice(["variable", "flat", "pointer"]))
    if (own := random.Random(f"functions {seed}")).random() < 0.08:
        compute(Writer(own, body))
        program = replace(program, body=(source := _source(body)))
    if (own := random.Random(f"storage {seed}")).random() < _STORAGE:
        vary_storage(Writer(own, body))
        program = replace(program, body=(source := _source(body)))
    if (own := random.Random(f"regions {seed}")).random() < 0.15:
        program = replace(program, body=(source := hidden(source, own)))
    elif (own := random.Random(f"jumps {seed}")).random() < 0.15:
        rephrase(Writer(own, body))
        program = replace(program, body=(source := _source(body)))
    program = replace(program, has_c_form=source == plain and not has_slices(*body))
    if "x" in names(*body) and rng.random() < 0.3:
        return replace(program, body=re.sub(r"\bn\b", "len(x)", source))
    return program


def _source(body):
    return "\n".join(text(ast.fix_missing_locations(node)) for node in body)


def in_c(program, arrays):
    """C returns one value at most, and agrees with Python on the widest types."""
    body = code(program.body.replace("len(x)", "n"))
    if isinstance(body[-1], ast.Return) and isinstance(body[-1].value, ast.Tuple):
        kept = [f"u[0, {at}] = {text(each)}" for at, each in enumerate(body.pop().value.elts)]
        body += code("\n".join(kept))
    wide = "float64" if "float" in program.types["T"] else "int64"
    types = {name: old if name in _INDEX_ARRAYS else wide for name, old in program.types.items()}
    return replace(program, body="\n".join(map(text, body)), types=types, arrays=arrays)


def _types(rng):
    usual, is_mixed = rng.choices(_TYPES[:4], [5, 3, 1, 1])[0], rng.random() < 0.2
    types = {name: rng.choice([usual, *_TYPES]) if is_mixed else usual for name in (*RANKS, "T")}
    return types | dict.fromkeys(_INDEX_ARRAYS, rng.choice(["int32", "int64"]))


def _options(rng):
    layout = rng.choices(["auto", "blocked", "channels", "source"], [5, 1, 2, 2])[0]
    options = {"layout": layout}
    if layout in ("auto", "blocked") and rng.random() < 0.6:
        options["tile"] = rng.choice([(2, 2), (4, 4), (3, 5), (2, 4)])
    if rng.random() < 0.1:
        options["reassociate"] = False
    if rng.random() < 0.1:
        options["target"] = "cuda-sim"
    if layout != "blocked" and rng.random() < 0.04:
        options["time"] = rng.sample(_FUNCTIONS, rng.choice([1, 1, 2]))
    return options
