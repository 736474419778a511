"""Sets of integer points with named coordinates, decided exactly by isl.

A set constrains the names it mentions and leaves all others free, so domains, relations and
conditions on sizes are all the one type. To isl every name is a parameter, spelled in hexadecimal
because its parser has keywords. The names that methods invent have a space, and no caller's may
be the same as one of those.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import islpy as isl

from polyopt.base.errors import InternalError
from polyopt.base.turns import COMPILER
from polyopt.nest.affine import (
    FALSE,
    TRUE,
    Affine,
    AffineLike,
    Atom,
    Choice,
    Condition,
    Constraint,
    Extremum,
    Junction,
    Quotient,
    affine,
    all_of,
    any_of,
    at_most,
    choose,
    equal,
    maximum,
    minimum,
    total,
)

CONTEXT = isl.Context()
_PARAM, _SET = isl.dim_type.param, isl.dim_type.set
_Rows = tuple[tuple[int, ...], ...]
_Function = TypeVar("_Function", bound=Callable[..., object])
_BOUND = "bound "  # marks one of a formula's own variables; no name of a user's has a space
_MEMORIES: list[Any] = []


def remembered(function: _Function) -> _Function:
    """Keeps results until the next budget, so that earlier work does not make that go further."""
    _MEMORIES.append(functools.lru_cache(maxsize=4096)(function))
    return cast(_Function, _MEMORIES[-1])


class BudgetError(Exception):
    """The analysis took more steps than it was allowed."""


@contextmanager
def budget(operations: int = 0) -> Iterator[None]:
    """Takes isl for this thread, for a number of its steps or, with 0, without limit.

    Counting steps rather than seconds makes the plan independent of the machine's load. A budget
    around this one starts afresh after it.
    """
    with COMPILER:
        outer = CONTEXT.get_max_operations()
        for each in _MEMORIES:
            each.cache_clear()
        CONTEXT.reset_operations()
        CONTEXT.set_max_operations(operations)
        try:
            yield
            spend(0)  # a few of isl's functions return what they have, with no error
        except isl.Error as error:
            if is_exhausted():
                raise BudgetError from error
            raise InternalError(str(error)) from error
        except TypeError:
            spend(0)  # printing a number gives None if the steps run out
            raise
        finally:
            CONTEXT.reset_operations()
            CONTEXT.set_max_operations(outer)


def spend(steps: int) -> None:
    """Charges the budget, if there is one, for work that is done outside isl."""
    if limit := CONTEXT.get_max_operations():
        CONTEXT.set_max_operations(max(limit - steps, 1))
        if is_exhausted():
            raise BudgetError


@contextmanager
def priced_for(sets: Iterable[Points]) -> Iterator[None]:
    """Makes each step count for more if the sets have strides, among which isl's steps are slow."""
    parts = (part for each in sets for part in each.raw.get_basic_sets())
    price = 1 + max((part.dim(isl.dim_type.div) for part in parts), default=0) ** 2
    if price == 1 or not (limit := CONTEXT.get_max_operations()):
        yield
        return
    start = steps_taken()
    CONTEXT.set_max_operations(start + (limit - start) // price)
    yield
    extra = (steps_taken() - start) * (price - 1)
    CONTEXT.set_max_operations(limit)
    spend(extra)


def steps_taken() -> int:
    """By isl, within a budget. It tells only whether they have reached a limit."""
    limit = CONTEXT.get_max_operations()

    def is_beyond(steps: int) -> bool:
        CONTEXT.set_max_operations(steps)
        return not is_exhausted()

    found = bisect.bisect(range(1, limit), False, key=is_beyond)
    CONTEXT.set_max_operations(limit)
    return found


def is_exhausted() -> bool:
    try:
        isl.Space.params_alloc(CONTEXT, 0)
    except isl.Error:
        return True
    return False


@dataclass(frozen=True, eq=False)
class Points:
    raw: isl.Set

    @remembered
    def __and__(self, other: Points | Condition) -> Points:
        return self if other == TRUE else Points(self.raw.intersect(_raw(other)))

    def __or__(self, other: Points | Condition) -> Points:
        return Points(self.raw.union(_raw(other)).coalesce())

    def __sub__(self, other: Points | Condition) -> Points:
        return Points(self.raw.subtract(_raw(other)).coalesce())

    def __le__(self, other: Points | Condition) -> bool:
        return self.raw.is_subset(_raw(other))

    @remembered
    def __bool__(self) -> bool:
        return not self.raw.is_empty()

    def __repr__(self) -> str:
        return f"Points({self.condition()})"

    @property
    def is_simple(self) -> bool:
        """Whether it is a few polyhedra with no strides, on which everything is quick."""
        parts = self.raw.get_basic_sets()
        return len(parts) <= 4 and not any(part.dim(isl.dim_type.div) for part in parts)

    @property
    def piece_count(self) -> int:
        return int(self.raw.n_basic_set())

    def names(self) -> list[str]:
        return list(self._names())

    @remembered
    def _names(self) -> tuple[str, ...]:
        return tuple(map(_decode, _parameters(self.raw.drop_unused_params())))

    def without(self, names: Iterable[str]) -> Points:
        """The projection that forgets these names."""
        return self._without(tuple(names))

    @remembered
    def _without(self, names: tuple[str, ...]) -> Points:
        raw = self.raw
        for name in names:
            if (at := raw.find_dim_by_name(_PARAM, encode(name))) >= 0:
                raw = raw.project_out(_PARAM, at, 1)
        return Points(raw.coalesce())

    def renamed(self, names: Mapping[str, str]) -> Points:
        """All at once. Two coordinates that end up with one name are made equal."""
        return self._renamed(tuple(names.items()))

    @remembered
    def _renamed(self, pairs: tuple[tuple[str, str], ...]) -> Points:
        raw, names = self.raw, dict(pairs)
        new = [names.get(name, name) for name in map(_decode, _parameters(raw))]
        for at, name in reversed(list(enumerate(new))):
            if (first := new.index(name)) < at:
                raw = raw.equate(_PARAM, first, _PARAM, at).project_out(_PARAM, at, 1)
            elif name in names.values():
                raw = raw.set_dim_name(_PARAM, at, encode(name))
        return Points(raw)

    def image(self, values: Mapping[str, Affine], of: Iterable[str]) -> Points:
        """The values that new names take, as the names `of` range over the set."""
        return (self & _equations(values)).without(of)

    def substitute(self, values: Mapping[str, Affine]) -> Points:
        """The points at which these values of the names lie in the set."""
        old = {name: f"{name} before" for name in values}
        return self.renamed(old).image({old[n]: values[n] for n in values}, old.values())

    def first(self, order: Sequence[Affine]) -> Points:
        """The points that come first in this order, among those that differ in what it names."""
        varying = sorted({name for value in order for name in value.names()})
        keys = {f"key {at}": value for at, value in enumerate(order) if not value.is_constant}
        least = (self & _equations(keys)).over([*keys, *varying]).lexmin()
        return from_dimensions(least, [*keys, *varying]).without(keys)

    def least(self, value: AffineLike, over: Iterable[str]) -> Affine:
        """The minimum as the names `over` vary, which must be bounded.

        It means nothing where the set is empty.
        """
        bound = self.image({"least value": affine(value)}, over).over(["least value"]).dim_min(0)
        if bound.domain().is_empty():
            return affine(0)
        bound = bound.coalesce()
        build = isl.AstBuild.from_context(bound.domain().params().remove_divs().coalesce())
        return read_affine(build.expr_from_pw_aff(bound), {})

    def greatest(self, value: AffineLike, over: Iterable[str]) -> Affine:
        return -self.least(-affine(value), over)

    def values(self, name: str) -> range:
        """From the least to the greatest that a name takes, which must be bounded."""
        if not self:
            return range(0)
        raw = self.without(each for each in self.names() if each != name).over([name])
        return range(raw.dim_min_val(0).to_python(), raw.dim_max_val(0).to_python() + 1)

    def box(
        self, values: Sequence[Affine], over: Sequence[str]
    ) -> tuple[tuple[Affine, ...], tuple[Affine, ...]]:
        """The least of each value, and how many there are from it on: none if the set is empty."""
        lows = tuple(self.least(value, over) for value in values)
        used = self.without(over).condition()
        lengths = (self.greatest(v, over) - low + 1 for v, low in zip(values, lows, strict=True))
        return lows, tuple(choose(used, length, affine(0)) for length in lengths)

    def equalities(self) -> list[Affine]:
        """Linear expressions that span all those which are zero throughout the set."""
        return list(self._equalities())

    @remembered
    def _equalities(self) -> tuple[Affine, ...]:
        hull = self.raw.detect_equalities().remove_divs().affine_hull().remove_divs()
        return tuple(_linear(each) for each in hull.get_constraints() if each.is_equality())

    def pieces(self) -> list[Points]:
        """Disjoint parts, each of them convex but for strides."""
        parts = self.raw.compute_divs().make_disjoint().get_basic_sets()
        return [Points(isl.Set.from_basic_set(part)) for part in parts]

    def polyhedra(self, names: Sequence[str]) -> list[tuple[_Rows, _Rows]]:
        """Convex parts that cover the set, each as rows that are zero and that are not negative.

        A row has the coefficients of these names, and then a constant. Other names are forgotten.
        """
        raw = self.over(names)
        raw = raw.project_out(_PARAM, 0, raw.dim(_PARAM)).remove_divs()
        order = _SET, _PARAM, isl.dim_type.div, isl.dim_type.cst
        return [
            (_rows(part.equalities_matrix(*order)), _rows(part.inequalities_matrix(*order)))
            for part in raw.get_basic_sets()
        ]

    def convex_cover(self) -> Points:
        return Points(isl.Set.from_basic_set(self._convex_cover()))

    def _convex_cover(self) -> isl.BasicSet:
        return self.raw.remove_divs().simple_hull().remove_redundancies()

    def inequalities(self) -> list[Affine]:
        """The sides of a convex cover of the set, as expressions that are not negative in it."""
        sides = self._convex_cover().get_constraints()
        return [*map(_linear, sides), *(-_linear(each) for each in sides if each.is_equality())]

    def condition(self, given: Points | None = None) -> Condition:
        """A test for membership, which is right wherever `given` holds."""
        given = EVERYTHING if given is None else given
        if not self & given:
            return FALSE
        if given <= self:
            return TRUE
        raw = self.raw.compute_divs().coalesce().gist(given.raw)
        build = isl.AstBuild.from_context(isl.Set.universe(raw.get_space()))
        return read_condition(build.expr_from_set(raw), {})

    def witness(self, names: Sequence[str]) -> dict[str, int]:
        """A point that is near the origin in these names, the first of them above all."""
        names = list(dict.fromkeys([*names, *self.names()]))
        far = {f"far {name}": affine(name) for name in names}
        near = self
        for bound, value in far.items():
            near &= all_of(at_most(value, bound), at_most(-value, bound))
        point = near.over([*far, *names]).lexmin().sample_point()
        values = (point.get_coordinate_val(_SET, len(far) + at) for at in range(len(names)))
        return {name: value.to_python() for name, value in zip(names, values, strict=True)}

    def over(self, names: Sequence[str]) -> isl.Set:
        """The set in isl's usual form, with these names as its dimensions."""
        raw = isl.Set.from_params(self.raw)
        for position, name in enumerate(names):
            at = raw.find_dim_by_name(_PARAM, encode(name))
            raw = raw.add_dims(_SET, 1) if at < 0 else raw.move_dims(_SET, position, _PARAM, at, 1)
        return raw


@remembered
def where(condition: Condition) -> Points:
    names = ", ".join(map(encode, sorted(condition.names())))
    return Points(isl.Set.read_from_str(CONTEXT, f"[{names}] -> {{ : {_formula(condition)} }}"))


def union(parts: Iterable[Points]) -> Points:
    return functools.reduce(Points.__or__, parts, NOTHING)


def encode(name: str) -> str:
    return "n" + name.encode().hex()


def _decode(name: str) -> str:
    return bytes.fromhex(name[1:]).decode()


def _raw(value: Points | Condition) -> isl.Set:
    return (value if isinstance(value, Points) else where(value)).raw


def _parameters(raw: isl.Set) -> list[str]:
    return [raw.get_dim_name(_PARAM, at) or "" for at in range(raw.dim(_PARAM))]


def _equations(values: Mapping[str, Affine]) -> Condition:
    return all_of(*(equal(name, value) for name, value in values.items()))


def from_dimensions(raw: isl.Set, names: Sequence[str]) -> Points:
    for at, name in enumerate(names):
        raw = raw.set_dim_name(_SET, at, encode(name))
    return Points(raw.move_dims(_PARAM, raw.dim(_PARAM), _SET, 0, len(names)).params())


def _rows(matrix: isl.Mat) -> _Rows:
    columns, entry = range(matrix.cols()), matrix.get_element_val
    return tuple(
        tuple([int(entry(row, at).to_str()) for at in columns]) for row in range(matrix.rows())
    )


def _linear(constraint: isl.Constraint) -> Affine:
    space = constraint.get_space()
    terms = (
        affine(_decode(space.get_dim_name(_PARAM, at) or "")) * c
        for at in range(space.dim(_PARAM))
        if (c := int(constraint.get_coefficient_val(_PARAM, at).to_str()))
    )
    return total(terms) + constraint.get_constant_val().to_python()


def _formula(condition: Condition, depth: int = 0) -> str:
    match condition:
        case Constraint(value, is_equality):
            choices: list[Choice] = []
            test = f"{_sum(value, choices, depth)} {'=' if is_equality else '>='} 0"
            # isl has no conditional term, so each becomes a variable with two ways to be defined.
            for at, choice in enumerate(choices):
                name = f"c{depth}_{at}"
                sides = ((choice.condition, choice.then), (~choice.condition, choice.otherwise))
                ways = any_of(*(all_of(test, equal(_BOUND + name, side)) for test, side in sides))
                test = f"exists ({name} : ({test}) and ({_formula(ways, depth + 1)}))"
            return test
        case Junction(kind, parts):
            joined = f" {kind} ".join(f"({_formula(part, depth)})" for part in parts)
            return joined or ("true" if kind == "and" else "false")


def _sum(value: Affine, choices: list[Choice], depth: int) -> str:
    def spell(atom: Atom) -> str:
        match atom:
            case str():
                return atom.removeprefix(_BOUND) if atom.startswith(_BOUND) else encode(atom)
            case Quotient(dividend, divisor):
                return f"floor(({_sum(dividend, choices, depth)}) / {divisor})"
            case Extremum(kind, operands):
                return f"{kind}({', '.join(_sum(each, choices, depth) for each in operands)})"
            case Choice():
                choices.append(atom)
                return f"c{depth}_{len(choices) - 1}"

    return " + ".join([*(f"{c} * {spell(atom)}" for atom, c in value.terms), str(value.constant)])


def kind_of(node: isl.AstNode | isl.AstExpr) -> str:
    """isl's name for the kind of a generated node, or for an operation's operator."""
    kind = str(node.get_type()).rpartition(".")[2]
    if isinstance(node, isl.AstExpr) and kind == "op":
        kind = str(node.get_op_type()).rpartition(".")[2]
    return kind.rstrip("_")


def read_affine(expr: isl.AstExpr, bound: Mapping[str, Affine]) -> Affine:
    """One of isl's generated expressions. `bound` has the values of its loop counters."""
    kind = kind_of(expr)
    if kind == "int":
        return affine(expr.get_val().to_python())
    if kind == "id":
        name = expr.get_id().get_name()
        return bound[name] if name in bound else affine(_decode(name))
    arguments = _arguments(expr)
    if kind in ("cond", "select"):
        then, otherwise = (read_affine(argument, bound) for argument in arguments[1:])
        return choose(read_condition(arguments[0], bound), then, otherwise)
    values = [read_affine(argument, bound) for argument in arguments]
    match kind, values:
        case "minus", [value]:
            return -value
        case "add", [left, right]:
            return left + right
        case "sub", [left, right]:
            return left - right
        case "mul", [left, right]:
            return right * left.constant if left.is_constant else left * right.constant
        case "div" | "fdiv_q" | "pdiv_q", [left, right]:
            return left // right.constant
        case "pdiv_r" | "zdiv_r", [left, right]:
            return left % right.constant
        case "min", _:
            return minimum(*values)
        case "max", _:
            return maximum(*values)
    raise InternalError(f"unexpected expression from isl: {expr.to_C_str()}")


def read_condition(expr: isl.AstExpr, bound: Mapping[str, Affine]) -> Condition:
    kind = kind_of(expr)
    if kind == "int":
        return FALSE if expr.get_val().is_zero() else TRUE
    if kind in ("and", "and_then", "or", "or_else"):
        join = all_of if kind.startswith("and") else any_of
        return join(*(read_condition(argument, bound) for argument in _arguments(expr)))
    left, right = (read_affine(argument, bound) for argument in _arguments(expr))
    if kind == "eq":
        return equal(left, right)
    if kind in ("ge", "gt"):
        left, right = right, left
    return at_most(left + int(kind in ("lt", "gt")), right)


def _arguments(expr: isl.AstExpr) -> list[isl.AstExpr]:
    return [expr.get_op_arg(at) for at in range(expr.get_op_n_arg())]


EVERYTHING = where(TRUE)
NOTHING = where(FALSE)
