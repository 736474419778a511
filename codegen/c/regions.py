"""A C file with its regions replaced by calls, each of which can fall back on the original text.

The generated code assumes the types, macros and layout that the front end saw, that nothing it
writes has a second name, and that one thread calls it. Each call tests these first.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from polyopt.base.errors import SpecError
from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.c import names, splice, syntax, unit
from polyopt.codegen.c.algebra import Magnitudes, simplify
from polyopt.codegen.c.expressions import Expressions, MaskSizes
from polyopt.codegen.c.extents import box_of, rows_of
from polyopt.codegen.c.statements import Failure, Routine, Unit, pointer_type
from polyopt.codegen.c.unit import SIZE_BITS, Group
from polyopt.codegen.low import build, walk
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest.affine import FALSE, Affine, Condition
from polyopt.nest.ir import SIZE_LIMIT, Nest, Role, Variable

_HAS_TYPE = """\
/* Other macros may give the variables other types. Then only the original text is right. */
#define {0}(x, type) (sizeof(x) == sizeof(type) && (__typeof__(x))1.5 * 1.0 == (type)1.5 \\
  && (__typeof__(x))-1 * 1.0 == (type)-1 * 1.0)"""
_HAS_TYPE_IN_CPP = "template <class Polyopt> Polyopt {0}_PLAIN(Polyopt);\n" + _HAS_TYPE.replace(
    "__typeof__(x)",
    "__typeof__({0}_PLAIN(x))",  # without `const`, which a cast must not have
)
_BYTES = """\
/* The size of an array, and 0 for a pointer. */
#define {0}(x) \\
  (__builtin_types_compatible_p(__typeof__(x), __typeof__(&(x)[0])) ? 0 : sizeof(__typeof__(x)))"""
_BYTES_IN_CPP = """\
/* The size of an array, and 0 for a pointer. */
#define {0}(x) ((const void *)&(x) == (const void *)&(x)[0] ? sizeof(__typeof__(x)) : 0)"""
_SAME = """\
/* Whether a macro expands as the text after it does. */
#define {0}_TEXT(...) #__VA_ARGS__
#define {0}(name, ...) (!__builtin_strcmp({0}_TEXT(name), {0}_TEXT(__VA_ARGS__)))"""
_BRANCHES = "/* polyopt's code runs only if the compiler takes the branches that polyopt took. */"

_ALONE = (
    "#ifdef _OPENMP",
    "extern int omp_in_parallel(void);",
    "if (omp_in_parallel()) return 0;",
    "#endif",
)
_OPENMP_IN_CPP = ("#ifdef _OPENMP", "#include <omp.h>", "#endif")


class Storage(Protocol):
    @property
    def first(self) -> str: ...
    @property
    def extents(self) -> tuple[Affine | str, ...] | None: ...


class Excerpt(Protocol):
    """A region as the C front end describes it."""

    @property
    def text(self) -> str: ...
    @property
    def newline(self) -> str: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def nest(self) -> Nest: ...
    @property
    def spellings(self) -> Mapping[str, str]: ...
    @property
    def storage(self) -> Mapping[str, Storage]: ...
    @property
    def live(self) -> Mapping[str, str]: ...
    @property
    def returned(self) -> str | None: ...
    @property
    def declared(self) -> tuple[Variable, ...]: ...
    @property
    def is_cpp(self) -> bool: ...
    @property
    def premises(self) -> tuple[tuple[str, ...], tuple[str, ...]]: ...
    @property
    def definitions(self) -> Mapping[str, str]: ...
    @property
    def declined(self) -> Condition: ...
    @property
    def distinct(self) -> tuple[tuple[str, str], ...]: ...
    @property
    def has_openmp(self) -> bool: ...
    @property
    def taken(self) -> frozenset[str]: ...


def replaced_text(
    regions: Sequence[tuple[Excerpt, low.Function]], macros: Collection[str], machine: Machine
) -> str:
    """The regions are in the file's order. `macros` are defined outside the file."""
    first = regions[0][0]
    text, shared = first.text, Unit()
    macros = {*macros, *splice.defined_macros(text)}
    taken = {*first.taken, *macros, *splice.words(text)}
    calls: list[_Call] = []
    owners = [excerpt.nest.name for excerpt, _ in regions]
    for at, (excerpt, function) in enumerate(regions):
        number = f"_{owners[: at + 1].count(owners[at])}" * (owners.count(owners[at]) > 1)
        name = f"polyopt_{names.word(owners[at])}{number}"
        name = splice.unused(name, taken | {call.name for call in calls})
        calls.append(_Call(excerpt, function, shared, name, taken))
        calls[-1].define(machine)
    for call in reversed(calls):
        text = text[: call.excerpt.start] + call.replacement() + text[call.excerpt.end :]

    library = shared.library
    own = {*library.types, *library.functions, "footprint_of"}
    own |= {name for lines in shared.definitions for name in _defined_functions(lines)}
    own -= {call.name for call in calls}
    code = unit.definitions(shared)
    code = splice.isolated(splice.in_cpp(code) if first.is_cpp else code, own, taken, macros)
    aborts = not all(failure.is_clean for failure in shared.failures)
    listed = ", ".join(f"`{owner}`" for owner in dict.fromkeys(owners))
    heading = f"Generated by polyopt for {listed}, with the macros as they were then."
    prelude = [
        *syntax.comment([heading, unit.advice(machine)]),
        "#include <stdint.h>",
        *["#include <stdio.h>"] * aborts,
        *_OPENMP_IN_CPP * (first.is_cpp and any(call.excerpt.has_openmp for call in calls)),
        *(line for call in calls for line in call.flags[1]),
        "",
        *code,
        *(
            line
            for each in dict.fromkeys(m for c in calls for m in c.macros)
            for line in ("", each)
        ),
        "/* End of the generated code. */",
    ]
    at = splice.before_function(first.text, first.start)
    text = text[:at] + "\n\n" * bool(at) + "\n".join(prelude) + "\n" + "\n" * (not at) + text[at:]
    if early := [line for call in calls for line in call.flags[0]]:
        text = "\n".join([*early, "", text])
    return text.replace("\n", first.newline)


def _defined_functions(lines: list[str]) -> list[str]:
    return re.findall(r"^static \w+ (\w+)\(", "\n".join(lines), re.MULTILINE)


class _Call:
    """A function that tells whether it has done a region's work, and the text that calls it."""

    def __init__(
        self, excerpt: Excerpt, function: low.Function, shared: Unit, name: str, taken: set[str]
    ) -> None:
        self.excerpt, self.name = excerpt, name
        self.macros: list[str] = []
        self._function, self._unit, self._taken = function, shared, taken
        self._groups = unit.groups(excerpt.nest, function)
        self._written = walk.stored(function.body)
        self._names = names.Names()
        sizes = [_size(g.variable) for g in self._groups if g.variable.role is Role.SIZE]
        magnitudes = Magnitudes((), sizes, SIZE_LIMIT)
        self._text = Expressions(shared.library, self._names, magnitudes, MaskSizes(()))
        self._parameters: dict[str, str] = {}  # each declaration, and the caller's expression
        self._guards: list[str] = []
        self.flags = [*map(self._flag, ("MACROS", "BRANCHES"), excerpt.premises)]
        for macro, value in excerpt.definitions.items():
            self._guards.append(f"{self._macro('POLYOPT_SAME', _SAME)}({macro}, {value})")
        self._guards += (f"(const void *)&{x} != (const void *){p}" for x, p in excerpt.distinct)
        self._outputs: dict[Variable, str] = {}

    def define(self, machine: Machine) -> None:
        sizes = [size for group in self._groups for size in group.sizes]
        fast = unit.define(self._unit, self._function, sizes, machine, f"{self.name}_fast", "")
        for group in self._groups:
            self._take(group)
        arrays = [group for group in self._groups if group.extents]
        lines = [*_ALONE * self.excerpt.has_openmp, *self._size_tests()]
        lines += (line for group in arrays for line in self._shape(group))
        if extents := [f"{self._names[e]} >> {SIZE_BITS}" for g in arrays for e in g.extents]:
            lines.append(f"if ({' || '.join(extents)}) return 0;")
        lines += [*self._overlap_test(arrays), *self._run(fast)]
        lines = _without_unused(lines, [re.split(r"[ *]", each)[-1] for each in self._parameters])
        self._unit.definitions.append(
            [
                "/* Runs the region and returns 1, or else returns 0 with nothing written. */",
                # The caller's `long long` may be this function's `long`, which must not alias it.
                "#ifndef __clang__",
                "__attribute__((noipa))",
                "#endif",
                "__attribute__((noinline))",
                f"static int {self.name}({', '.join(self._parameters) or 'void'}) {{",
                *syntax.indented(lines),
                "}",
            ]
        )

    def _value(self, expr: low.Expr) -> syntax.Text:
        return self._text.value(simplify(expr))

    def _macro(self, name: str, definition: str) -> str:
        name = splice.unused(name, self._taken)
        self.macros.append(definition.format(name))
        return name

    def _flag(self, kind: str, conditions: Sequence[str]) -> list[str]:
        if not conditions:
            return []
        self._guards.append(name := splice.unused(f"{self.name}_{kind}", self._taken))
        return [_BRANCHES, *splice.flag(name, conditions)]

    def _take(self, group: Group) -> None:
        variable, value = group.variable, group.value
        kind = syntax.scalar_type(variable.type)
        if variable.role is Role.SIZE:
            name = self._names.declare(_size(variable))
            self._parameters[f"int64_t {name}"] = self.excerpt.spellings[variable.name]
            return
        name = self._names.declare(value)
        if isinstance(value, low.Var):
            spelled = self._parameters[f"{kind} {name}"] = self.excerpt.spellings[variable.name]
        elif variable.role is Role.RESULT:
            if variable.shape:
                message = f"`{variable.name}` is declared in the region and used after it"
                raise SpecError(message, self.excerpt.nest.span, "Declare it before the region.")
            self._outputs[variable] = output = splice.unused(f"polyopt_{name}", self._taken)
            self._parameters[pointer_type(value, True) + name] = f"&{output}"
            return
        else:
            spelled = self.excerpt.storage[variable.name].first
            pointer = pointer_type(value, value in self._written)
            if self._has_rows(variable):
                table = f"(void *const *){self.excerpt.spellings[variable.name]}"
                self._parameters[f"void *const *{self._names.declare(_table(variable))}"] = table
            else:
                self._parameters[pointer + name] = f"({pointer})&{spelled}"
        has_type = _HAS_TYPE_IN_CPP if self.excerpt.is_cpp else _HAS_TYPE
        self._guards.append(f"{self._macro('POLYOPT_IS', has_type)}({spelled}, {kind})")

    def _size_tests(self) -> Iterator[str]:
        tests = []
        for variable in (g.variable for g in self._groups if g.variable.role is Role.SIZE):
            name, limit = self._names[_size(variable)], f"(1ll << {SIZE_BITS})"
            if variable.type is Scalar.I64:
                tests.append(f"{name} <= -{limit} || {name} >= {limit}")
            elif variable.type is Scalar.U64:
                tests.append(f"{name} >> {SIZE_BITS}")
        if tests:
            yield f"if ({' || '.join(tests)}) return 0;"
        if self.excerpt.declined != FALSE:
            yield f"if ({self._value(SCALAR.holds(self.excerpt.declined))}) return 0;"

    def _shape(self, group: Group) -> Iterator[str]:
        """Declares the extents and strides of an array."""
        array = group.variable
        inner = self.excerpt.storage[array.name].extents
        if inner is None:
            yield from self._rows(group)
            return
        for var, extent in zip(group.extents[1:], inner, strict=True):
            if isinstance(extent, str):
                self._parameters[f"int64_t {self._names.declare(var)}"] = extent
            else:
                yield self._declare(var, SCALAR.value(extent))
        row: low.Expr = build.index(1)
        for stride, below in zip(group.strides[-2::-1], group.extents[:0:-1], strict=True):
            yield self._declare(stride, build.apply(Op.MUL, row, below))
            row = stride
        is_flat = not any(isinstance(extent, str) for extent in inner)
        rows = rows_of(self.excerpt.nest, array, is_flat)
        count = SCALAR.value(rows.certain)
        if rows.may_be_more:
            size = low.Var(f"{array.name}.bytes", low.INDEX)
            measure = self._macro("POLYOPT_BYTES", _BYTES_IN_CPP if self.excerpt.is_cpp else _BYTES)
            name = self._names.declare(size)
            self._parameters[f"int64_t {name}"] = f"{measure}({self.excerpt.spellings[array.name]})"
            whole = build.apply(Op.FLOORDIV, build.apply(Op.FLOORDIV, size, array.type.size), row)
            count = build.apply(Op.MAX, count, whole)
            if rows.is_data_dependent:  # so there is no telling what it overlaps
                yield f"if (!{name}) return 0;"
        yield self._declare(group.extents[0], count)

    def _has_rows(self, array: Variable) -> bool:
        """Whether they are reached through pointers."""
        return self.excerpt.storage[array.name].extents is None

    def _rows(self, group: Group) -> Iterator[str]:
        """Rows from one block, or from one loop of `malloc`, are an array with a stride."""
        array, names = group.variable, self._names
        if len(array.shape) != 2:
            raise SpecError(
                f"emitted C cannot take `{array.name}`, which has pointers and over two axes",
                self.excerpt.nest.span,
                f"Declare it as {array.name}[n][m][k], or as one flat array.",
            )
        box = box_of(self.excerpt.nest, array)
        if box.exceeded != FALSE:
            yield f"if ({self._value(SCALAR.holds(box.exceeded))}) return 0;"
        yield from map(self._declare, group.extents, map(SCALAR.value, box.shape))
        name, stride = names[group.value], names.declare(group.strides[0])
        origin = names.fresh(f"{name.rstrip('_')}_origin")
        yield from (f"uintptr_t {origin};", f"int64_t {stride};")
        parts = [names[_table(array)], self._value(SCALAR.value(box.first))]
        parts += (*(names[each] for each in group.extents), array.type.size)
        call = syntax.call(
            self._unit.library.fixed("evenly_spaced"), *map(str, parts), f"&{origin}", f"&{stride}"
        )
        yield f"if (!{call}) return 0;"
        assert isinstance(group.value, low.Buffer)
        pointer = pointer_type(group.value, group.value in self._written)
        yield f"{pointer}{name} = ({pointer}){origin};"
        yield f"(void){name};"

    def _declare(self, var: low.Var, value: low.Expr) -> str:
        text = self._value(value)
        return f"int64_t {self._names.declare(var)} = {text};"

    def _overlap_test(self, arrays: list[Group]) -> Iterator[str]:
        spans = {}
        if len(arrays) < 2 or self._written.isdisjoint(group.value for group in arrays):
            return
        for group in arrays:
            assert isinstance(group.value, low.Buffer)
            name = self._names[group.value]
            strides = [*(self._names[each] for each in group.strides[:-1]), "1"]
            axes = zip((self._names[each] for each in group.extents), strides, strict=True)
            spans[group.value], lines = unit.footprint(self._unit.library, self._names, name, axes)
            yield from lines
        tests = []
        for pair in itertools.combinations(arrays, 2):
            both = {key: spans[key] for key in spans if any(key == each.value for each in pair)}
            for test in unit.entanglements(self._unit.library, both, self._written):
                if all(self._has_rows(each.variable) for each in pair):
                    layouts = ", ".join(map(self._layout, pair))
                    test = f"({test} && !{self._unit.library.fixed('interleaved')}({layouts}))"
                tests.append(test)
        yield f"if ({' || '.join(tests)}) return 0;"

    def _layout(self, group: Group) -> str:
        parts, size = (group.extents[1], group.strides[0]), group.variable.type.size
        return ", ".join([self._names[group.value], *(f"{self._names[p]} * {size}" for p in parts)])

    def _run(self, fast: Routine) -> Iterator[str]:
        sizes = {g.value: _size(g.variable) for g in self._groups if g.variable.role is Role.SIZE}
        call = syntax.call(fast.name, *(self._names[sizes.get(p, p)] for p in fast.parameters))
        if not fast.can_fail:
            yield from (f"{call};", "return 1;")
            return
        status = self._names.fresh("status")
        yield f"int {status} = {call};"
        for number, failure in enumerate(self._unit.failures, 1):
            if not failure.is_clean:  # the original text could not start again from here
                yield f"if ({status} == {number}) {{"
                message = syntax.string(self._complaint(failure))[:-1] + '\\n"'
                yield from syntax.indented([f"fputs({message}, stderr);", "__builtin_abort();"])
                yield "}"
        yield f"return {status} == 0;"

    def _complaint(self, failure: Failure) -> str:
        if failure.fault is None:
            return f"{self.excerpt.nest.name}: there is no memory for a scratch array"
        line, message = failure.fault.span.line, failure.fault.message.format()
        return f"{self.excerpt.nest.name}, line {line} of the original: {message}"

    def replacement(self) -> str:
        excerpt = self.excerpt
        region = excerpt.text[excerpt.start : excerpt.end]
        original = splice.without_marks(region)
        margin = original[: len(original) - len(original.lstrip(" \t"))]
        before, inside, after, done = [], [], [], []
        for variable in excerpt.declared:
            before.append(f"{syntax.scalar_type(variable.type)} {variable.name};")
        declared = {variable.name for variable in excerpt.declared}
        escaping = []  # the original text declares these again, within its own braces
        for variable, output in self._outputs.items():
            inside.append(f"{syntax.scalar_type(syntax.stored(variable.type))} {output};")
            target = excerpt.live.get(variable.name)
            if target in declared:
                escaping.append(f"{margin}{syntax.INDENT}{output} = {target};")
                after.append(f"{target} = {output};")
            elif target:
                done.append(f"{target} = {output};")
        done += (f"return {o};" for v, o in self._outputs.items() if v.name == excerpt.returned)
        test = " && ".join([*self._guards, f"{self.name}({', '.join(self._parameters.values())})"])
        if done:
            inside += [f"if ({test}) {{", *syntax.indented(done), "} else {"]
        else:
            inside.append(f"if (!({test})) {{" if self._guards else f"if (!{test}) {{")
        head, tail = inside, ["}", *after]
        if self._outputs:
            head, tail = ["{", *syntax.indented(head)], [*syntax.indented(tail), "}"]
        if excerpt.is_cpp:
            before, head = splice.in_cpp(before), splice.in_cpp(head)
        lines = [
            *syntax.wrapped(margin + line for line in (*before, *head)),
            splice.shifted(original),
            *escaping,
            *(margin + line for line in tail),
        ]
        is_body = original == region.lstrip("\n").rstrip()
        return "\n" * is_body + "\n".join(lines) + "\n" * is_body


def _without_unused(lines: list[str], parameters: list[str]) -> list[str]:
    kept: list[str] = []
    used: set[str] = set()
    for line in reversed(lines):
        if not (declared := re.match(r"int64_t (\w+)", line)) or declared[1] in used:
            kept.insert(0, line)
            used |= splice.words(line)
    return [*(f"(void){each};" for each in parameters if each not in used), *kept]


def _table(array: Variable) -> low.Var:
    return low.Var(f"{array.name}.rows", low.INDEX)


def _size(variable: Variable) -> low.Var:
    return low.Var(variable.name, low.INDEX)
