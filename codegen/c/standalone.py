"""A nest as a C file of its own, with one public function that a leading comment documents."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePath

from polyopt.base.errors import AssumptionError
from polyopt.base.machine import Machine
from polyopt.codegen import low
from polyopt.codegen.c import names, syntax, unit
from polyopt.codegen.c.statements import Input, Routine, Unit, pointer_type
from polyopt.codegen.c.unit import SIZE_BITS, Group
from polyopt.codegen.low import walk
from polyopt.nest.ir import Listing, Nest, Returns, Role, Variable, View
from polyopt.nest.results import require_whole_results

_TOO_LARGE = f"A size or an extent is not within 2^{SIZE_BITS} of zero, or an extent is negative."


def standalone_text(nest: Nest, fast: low.Function, careful: low.Function, machine: Machine) -> str:
    """The careful variant takes the calls that the fast one may not, or declines."""
    require_whole_results(nest, "emitted C")
    entry = _Entry(nest, fast, careful)
    body = entry.body(machine)
    heading = f"int {entry.name}({', '.join(entry.declarations()) or 'void'})"
    public = syntax.wrapped([f"{heading} {{", *syntax.indented(body), "}"])
    private = unit.definitions(entry.unit)
    code = "\n".join([*private, "", *public])
    uses_math = {*names.MATH_FUNCTIONS, "INFINITY", "NAN"} & set(re.findall(r"\w+", code))
    headers = ["#include <math.h>"] * bool(uses_math) + ["#include <stdint.h>"]
    declaration = syntax.wrapped([f"{heading};"])
    manual = syntax.comment(entry.manual(machine))
    return "\n".join([*manual, *headers, "", *declaration, "", code, ""])


class _Entry:
    """The public function, which checks its arguments and chooses a variant."""

    def __init__(self, nest: Nest, fast: low.Function, careful: low.Function) -> None:
        self.name = f"polyopt_{names.word(nest.name) or 'kernel'}"
        self.unit = Unit()
        self._nest = nest
        self._fast, self._careful = fast, careful
        self._groups = unit.groups(nest, fast)
        self._sizes = [size for group in self._groups for size in group.sizes]
        self._written = walk.stored(fast.body + careful.body)
        self._names = names.Names()
        self._used: set[Input] = set()
        for each in self._passed():
            self._names.declare(each)

    def _passed(self) -> list[Input]:
        return [each for group in self._groups for each in group.passed]

    def _use(self, item: Input) -> str:
        self._used.add(item)
        return self._names[item]

    def declarations(self) -> Iterator[str]:
        for each in self._passed():
            if isinstance(each, low.Buffer):
                yield pointer_type(each, each in self._written) + self._names[each]
            else:
                yield f"{syntax.scalar_type(each.type.scalar)} {self._names[each]}"

    def body(self, machine: Machine) -> list[str]:
        remark = "For arrays that do not overlap."
        fast = self._define(self._fast, machine, "fast", remark)
        declines = [
            number
            for number, failure in enumerate(self.unit.failures, 1)
            if failure.fault and failure.fault.error is AssumptionError
        ]
        lines, entangled = self._overlap_test()
        if entangled or declines:
            remark = "For any arrays: the loops as they are written, with every subscript checked."
            fallback = self._run(self._define(self._careful, machine, "careful", remark))
            lines += _when(" || ".join(entangled), fallback) if entangled else []
        if declines:
            status = self._names.fresh("status")
            lines.append(f"int {status} = {self._call(fast)};")
            lines += _when(" || ".join(f"{status} == {each}" for each in declines), fallback)
            lines.append(f"return {status};")
        else:
            lines += self._run(fast)
        outside = [test for group in self._groups for test in self._size_tests(group)]
        unused = [
            f"(void){self._names[each]};" for each in self._passed() if each not in self._used
        ]
        return unused + (_when(" || ".join(outside), ["return -1;"]) if outside else []) + lines

    def _define(self, function: low.Function, machine: Machine, role: str, remark: str) -> Routine:
        return unit.define(self.unit, function, self._sizes, machine, f"{self.name}_{role}", remark)

    def _call(self, routine: Routine) -> syntax.Text:
        return syntax.call(routine.name, *map(self._use, routine.parameters))

    def _run(self, routine: Routine) -> list[str]:
        call = self._call(routine)
        return [f"return {call};"] if routine.can_fail else [f"{call};", "return 0;"]

    def _size_tests(self, group: Group) -> Iterator[str]:
        limit = f"1ll << {SIZE_BITS}"
        for size in group.sizes:
            name, scalar = self._names[size], size.type.scalar
            if group.extents or (scalar.size == 8 and not scalar.is_signed):
                yield f"{self._use(size)} >> {SIZE_BITS}"
            elif scalar.size == 8:
                yield f"{self._use(size)} <= -({limit}) || {name} >= {limit}"

    def _overlap_test(self) -> tuple[list[str], list[str]]:
        """The declarations of the footprints, and the conditions on them."""
        arrays = {g.value: g for g in self._groups if isinstance(g.value, low.Buffer) and g.extents}
        repeating = [
            buffer
            for buffer, group in arrays.items()
            if buffer in self._written and (len(group.extents), group.variable.unit_axis) != (1, 0)
        ]
        if not repeating and (len(arrays) < 2 or self._written.isdisjoint(arrays)):
            return [], []
        lines, spans = [], {}
        for buffer, group in arrays.items():
            strides = (self._use(s) if s in self._names else "1" for s in group.strides)
            axes = zip(map(self._use, group.extents), strides, strict=True)
            spans[buffer], own = unit.footprint(
                self.unit.library, self._names, self._use(buffer), axes
            )
            lines += own
        overlaps = unit.entanglements(self.unit.library, spans, self._written)
        return lines, [*(f"{spans[buffer]}.repeats" for buffer in repeating), *overlaps]

    def manual(self, machine: Machine) -> Iterator[str]:
        place = f"{PurePath(self._nest.span.file).name}:{self._nest.span.line}"
        yield f"{self.name} is `{self._nest.name}` ({place}), as optimised by polyopt."
        yield unit.advice(machine)
        yield from ("", "Parameters. Strides count elements, and may be negative.")
        rows = [row for group in self._groups for row in self._describe(group)]
        width = max((len(name) for name, _ in rows), default=0)
        yield from (f"  {name:{width}}  {meaning}" for name, meaning in rows)
        if self._nest.returns is not None:
            yield from ("", f"The Python function returns {self._returned(self._nest.returns)}.")
        yield from ("", "Status. After a failure the arrays may be partly written.")
        yield "   0  Success."
        yield f"  -1  {_TOO_LARGE}"
        for number, failure in enumerate(self.unit.failures, 1):
            if (fault := failure.fault) is None:
                yield f"  {number:2}  MemoryError: there is no memory for a scratch array."
            elif fault.error is not AssumptionError:
                message = fault.message.format()
                yield f"  {number:2}  {fault.error.__name__} at line {fault.span.line}: {message}."

    def _describe(self, group: Group) -> Iterator[tuple[str, str]]:
        variable, name = group.variable, self._names[group.value]
        subject = f"`{variable.name}`"
        if variable.role is Role.RESULT and variable.shape:
            shape = " by ".join(f"({e})" if " " in str(e) else str(e) for e in variable.shape)
            yield (
                name,
                f"receives {subject}: {shape} elements in row-major order, apart from others",
            )
        elif variable.role is Role.RESULT:
            yield name, "receives a result"
        elif not variable.shape:
            yield name, f"the number {subject}"
        else:
            terms = (
                f"i{axis}" + (f" * {self._names[stride]}" if stride in self._names else "")
                for axis, stride in enumerate(group.strides)
            )
            subscripts = ", ".join(f"i{axis}" for axis in range(len(group.strides)))
            use = "read and written" if group.value in self._written else "read"
            yield name, f"{use}: `{variable.name}[{subscripts}]` is {name}[{' + '.join(terms)}]"
            for axis, extent in enumerate(group.extents):
                yield self._names[extent], f"the length of {subject} along axis {axis}"
            for axis, stride in enumerate(group.strides):
                if stride in self._names:
                    yield self._names[stride], f"the stride of {subject} along axis {axis}"

    def _returned(self, returns: Variable | Returns) -> str:
        assert not isinstance(returns, View | Listing)
        if returns is None:
            return "None"
        if isinstance(returns, tuple):
            return f"the tuple ({', '.join(map(self._returned, returns))})"
        spelled = {
            g.variable.name: "*" * (g.variable.role is Role.RESULT and not g.variable.shape)
            + self._names[g.value]
            for g in self._groups
        }
        if isinstance(returns, Variable):
            return spelled[returns.name]
        choices = ", ".join(map(self._returned, returns.choices))
        if returns.selector is None:
            return choices
        return f"item {spelled[returns.selector.name]} of [{choices}]"


def _when(test: str, lines: list[str]) -> list[str]:
    if len(lines) == 1 and len(test) + len(lines[0]) < syntax.WIDTH - 10:
        return [f"if ({test}) {lines[0]}"]
    return [f"if ({test}) {{", *syntax.indented(lines), "}"]
