"""Operators, casts, shuffles and memory accesses on vectors that fit one register.

A mask is a vector of signed integers, each 0 or -1, as the comparisons of GCC and clang give it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.base.operators import COMPARISONS, EXPONENT_LIMITS, Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen.c import scalars, syntax, x86
from polyopt.codegen.c.algebra import RING
from polyopt.codegen.c.library import Library, math_name
from polyopt.codegen.c.syntax import Text, binary, call
from polyopt.codegen.low import Type
from polyopt.codegen.low.verify import arity

_A, _B = Text("a"), Text("b")


def is_native(op: Op, scalar: Scalar) -> bool:
    """Whether C's own operator does it."""
    wraps = op in RING and not scalar.is_signed
    return wraps or op in COMPARISONS or op in (*scalars.BITWISE, Op.NOT, Op.DIV)


@dataclass(frozen=True)
class Vectors:
    """The operations on one type."""

    library: Library
    kind: Type

    @property
    def name(self) -> str:
        return self.library.type(self.kind)

    @property
    def _element(self) -> str:
        return syntax.scalar_type(self.kind.scalar)

    @property
    def _mask(self) -> str:
        return self.library.integers(self.kind)

    def _define(self, verb: str, parameters: str, *body: str, result: str = "") -> str:
        return self.library.define(verb, self.kind, result or self.name, parameters, *body)

    def _each_lane(self, statement: str) -> str:
        return f"for (int lane = 0; lane < {self.kind.lanes}; lane++) {statement}"

    def _built(self, value: Text | str, result: str = "") -> list[str]:
        return [
            f"{result or self.name} result = {{0}};",
            self._each_lane(f"result[lane] = {value};"),
            "return result;",
        ]

    def _listed(self, lanes: Sequence[object]) -> str:
        return f"return ({self.name}){{{', '.join(map(str, lanes))}}};"

    def splat(self, value: Text) -> Text:
        body = self._listed(["a"] * self.kind.lanes)
        return call(self._define("splat", f"{self._element} a", body), value)

    def iota(self) -> Text:
        return call(self._define("iota", "void", self._listed(range(self.kind.lanes))))

    def select(self, mask: Text, then: Text, otherwise: Text) -> Text:
        bits = self._mask
        view = "" if bits == self.name else f"({bits})"
        blend = f"({view}a & mask) | ({view}b & ~mask)"
        body = f"return ({self.name})({blend});" if view else f"return {blend};"
        name = self._define("select", f"{bits} mask, {self.name} a, {self.name} b", body)
        return call(name, mask, then, otherwise)

    def apply(self, op: Op, a: Text, b: Text, known: Number | None = None) -> Text:
        scalar = self.kind.scalar
        if is_native(op, scalar):
            return scalars.plainly(op, a, b)
        if shortcut := scalars.by_constant(op, scalar, known):
            return binary(a, shortcut[0], syntax.literal(shortcut[1], scalar))
        if op is Op.POW and known == 2:
            body = f"return {self.apply(Op.MUL, _A, _A)};"
            return call(self._define("square", f"{self.name} a", body), a)
        result = self._mask if op in scalars.OVERFLOWS else self.name
        parameters = scalars.parameters(op, self.name)
        name = self._define(scalars.verb(op), parameters, *self._body(op, result), result=result)
        return call(name, *(a, b)[: arity(op)])

    def multiply_add(self, operands: Sequence[Text]) -> Text:
        lane = f"__builtin_{math_name('fma', self.kind.scalar)}(a[lane], b[lane], c[lane])"
        body = self._either(x86.multiply_add(self.kind), scalars.fused(self._built(lane)))
        declared = ", ".join(f"{self.name} {name}" for name in "abc")
        return call(self._define("multiply_add", declared, *body), *operands)

    def _body(self, op: Op, result: str) -> list[str]:
        scalar = self.kind.scalar
        if op in RING:
            unsigned = self.library.integers(self.kind, signed=False)
            wrapped = scalars.plainly(op, syntax.cast(unsigned, _A), syntax.cast(unsigned, _B))
            return [f"return {syntax.cast(self.name, wrapped)};"]
        if op in scalars.SECOND_WINS:
            portable = [f"return {self.select(Text(scalars.SECOND_WINS[op]), _B, _A)};"]
            return self._either(x86.extremum(op, self.kind), portable)
        if op is Op.POWER_OF_TWO:
            limit = self.splat(syntax.literal(EXPONENT_LIMITS[scalar], scalar))
            rounder, bias, digits = scalars.exponent_layout(scalar)
            above = self.apply(Op.MAX, syntax.unary("-", limit), _A)
            bits = self.library.integers(self.kind, signed=False)
            return [
                f"{self.name} whole = {self.apply(Op.MIN, above, limit)} + {rounder};",
                f"return ({self.name})((({bits})whole + {bias}) << {digits});",
            ]
        if op is Op.ABS and scalar.is_float:
            return [f"return ({self.name})(({self._mask})a & INT{8 * scalar.size}_MAX);"]
        if op is Op.ABS and scalar.is_signed:
            return [f"return {self.select(Text('a < 0'), self.apply(Op.NEG, _A, _A), _A)};"]
        if op in (Op.ADD_OVERFLOWS, Op.SUB_OVERFLOWS) and scalar.is_signed:
            exact = self.apply(Op.ADD if op is Op.ADD_OVERFLOWS else Op.SUB, _A, _B)
            signs = "~(a ^ b)" if op is Op.ADD_OVERFLOWS else "(a ^ b)"
            return [f"return ({signs} & (a ^ {exact})) < 0;"]
        lane = scalars.apply(self.library, op, scalar, Text("a[lane]"), Text("b[lane]"))
        if op is Op.SQRT:
            return self._either(x86.square_root(self.kind), self._built(lane))
        return self._built(syntax.unary("-", lane) if op in scalars.OVERFLOWS else lane, result)

    def convert(self, value: Text, target: Scalar) -> Text:
        source, result = self.kind.scalar, self.library.type(Type(target, self.kind.lanes))
        if source is target:
            return value
        if source.is_float and target.is_integer:
            body = self._built(
                scalars.convert(self.library, Text("a[lane]"), source, target), result
            )
            verb = f"{target.name.lower()}_from"
            return call(self._define(verb, f"{self.name} a", *body, result=result), value)
        if source.is_integer and target.is_integer and source.size == target.size:
            return syntax.cast(result, value)
        return call("__builtin_convertvector", value, result)

    def shuffle(self, sources: Sequence[Text], lanes: int, picks: tuple[int, ...]) -> Text:
        """From one or two operands that have that many lanes."""
        source = self.library.type(Type(self.kind.scalar, lanes))
        is_reversal = len(sources) == 1 and picks == tuple(reversed(range(lanes)))
        key = (len(sources), lanes, picks)
        verb = "reverse" if is_reversal else f"shuffle{self.library.number(key, 'shuffle')}"
        chosen = ["ab"[pick // lanes] + f"[{pick % lanes}]" * (lanes > 1) for pick in picks]
        parameters = ", ".join(f"{source} {name}" for name in "ab"[: len(sources)])
        return call(self._define(verb, parameters, self._listed(chosen)), *sources)

    def fold(self, op: Op, value: Text) -> Text:
        if self.kind.lanes == 2:
            both = scalars.apply(self.library, op, self.kind.scalar, Text("a[0]"), Text("a[1]"))
            body = [f"return {both};"]
        else:
            half = Vectors(self.library, Type(self.kind.scalar, self.kind.lanes // 2))
            halves = half.apply(op, Text("both.halves[0]"), Text("both.halves[1]"))
            body = [
                f"union {{ {self.name} whole; {half.name} halves[2]; }} both = {{a}};",
                f"return {half.fold(op, halves)};",
            ]
        verb = f"fold_{scalars.verb(op)}"
        return call(self._define(verb, f"{self.name} a", *body, result=self._element), value)

    def load(self, place: Place, mask: Text | None) -> Text:
        element = f"mask[lane] ? {place.element} : 0" if mask else place.element
        if place.verbs[0] == "load" and not mask:
            body = [f"return *(const {self.name} *)data;"]
        elif place.verbs[0] == "load":
            body = self._either(x86.masked("load", self.kind), self._built(element))
        else:
            body = self._built(element)
        parameters, arguments = self._access(place, mask)
        name = self._define("masked_" * bool(mask) + place.verbs[0], f"const {parameters}", *body)
        return call(name, *arguments)

    def store(self, place: Place, value: Text, mask: Text | None) -> Text:
        body = [self._each_lane(f"{'if (mask[lane]) ' * bool(mask)}{place.element} = a[lane];")]
        if place.verbs[1] == "store":
            plain = [f"*({self.name} *)data = a;"]
            body = self._either(x86.masked("store", self.kind), body, False) if mask else plain
        parameters, arguments = self._access(place, mask)
        verb = "masked_" * bool(mask) + place.verbs[1]
        name = self._define(verb, f"{parameters}, {self.name} a", *body, result="void")
        return call(name, *arguments, value)

    def _access(self, place: Place, mask: Text | None) -> tuple[str, list[Text]]:
        parameters = f"{self._element} *data{place.parameter}"
        if mask is None:
            return parameters, [*place.arguments]
        return f"{parameters}, {self._mask} mask", [*place.arguments, mask]

    def _either(
        self, choices: x86.Choices, portable: list[str], has_value: bool = True
    ) -> list[str]:
        """The first instruction whose condition holds when it is compiled, or else portable C."""
        lines: list[str] = []
        for condition, instruction in choices.calls.items():
            lines += [
                f"{'#elif' if lines else '#if'} {condition}",
                choices.typedef,
                f"return ({self.name}){instruction};" if has_value else f"{instruction};",
            ]
        return [*lines, "#else", *portable, "#endif"] if lines else portable


@dataclass(frozen=True)
class Place:
    """How the lanes of an access find their elements."""

    verbs: tuple[str, str]
    parameter: str
    element: str
    arguments: tuple[Text, ...]

    @staticmethod
    def adjacent(first: Text) -> Place:
        return Place(("load", "store"), "", "data[lane]", (first,))

    @staticmethod
    def strided(data: Text, first: Text, step: Text) -> Place:
        verbs, parameters = ("load_strided", "store_strided"), ", int64_t first, int64_t step"
        return Place(verbs, parameters, "data[first + lane * step]", (data, first, step))

    @staticmethod
    def scattered(data: Text, indices: Text, kind: str) -> Place:
        return Place(("gather", "scatter"), f", {kind} index", "data[index[lane]]", (data, indices))
