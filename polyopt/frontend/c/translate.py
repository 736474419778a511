"""Translates a subject into a nest: finds its arguments and sizes, then its arrays' rows."""

from __future__ import annotations

import copy
import keyword
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.frontend.c import arrays, rows, webs
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import Context, View
from polyopt.frontend.c.interface import Array, Folding, Interface, Parameter
from polyopt.frontend.c.polynomials import Polynomial
from polyopt.frontend.c.statements import Statements
from polyopt.frontend.c.subjects import Subject
from polyopt.frontend.c.values import Value, constant, integer
from polyopt.frontend.names import Names
from polyopt.nest import walk
from polyopt.nest.affine import FALSE, Affine, affine
from polyopt.nest.ir import Access, Loop, Nest, Result, Role, Variable


@dataclass(frozen=True)
class Translation:
    nest: Nest
    flat: Nest
    interface: Interface
    tables: tuple[tuple[str, Array], ...]
    arguments: dict[str, c.Symbol]
    results: dict[str, c.Symbol | None]  # None for the returned value


def translate(subject: Subject) -> Translation:
    # Taking every variable for an argument, and every integer for a size, shows which must be.
    outputs = subject.outputs
    while True:
        trial = _Round(subject, subject.inputs, None, outputs)
        read = trial.names_read()
        arguments = [
            symbol
            for symbol, name in trial.arguments.items()
            if name in read or symbol.type.rank or symbol in subject.function.parameters
        ]
        carried = [each for each in subject.carried if each in arguments and each not in outputs]
        if not carried:
            break
        outputs = outputs + carried
    sizes = [symbol for symbol, name in trial.arguments.items() if name in trial.context.sizes]
    arguments.sort(key=subject.defaults.__contains__)
    return _Round(subject, arguments, sizes, outputs).finished(_state(subject, outputs))


def _state(subject: Subject, outputs: Collection[c.Symbol]) -> set[c.Symbol]:
    """The scalars with a default whose value, in C, one call leaves for the next to read."""
    lasting = {s for s in outputs if s.storage is c.Storage.STATIC and s in subject.defaults}
    if not lasting or subject.function.name == "main" or subject.in_place:
        return set()
    trial = _Round(subject, subject.inputs, None, [])
    read = trial.names_read(kept=trial.entry)
    return {symbol for symbol in lasting if trial.arguments.get(symbol) in read}


def _python_names(names: Iterable[str]) -> list[str]:
    """Names that a caller can use as keywords."""
    found: list[str] = []
    for name in names:
        name = name.replace("$", "_")
        while keyword.iskeyword(name) or name in found:
            name += "_"
        found.append(name)
    return found


class _Round:
    def __init__(
        self,
        subject: Subject,
        arguments: list[c.Symbol],
        sizes: Collection[c.Symbol] | None,
        outputs: list[c.Symbol],
    ) -> None:
        function = subject.function
        assert function.body is not None
        self.subject = subject
        self.arguments = dict(zip(arguments, _python_names(s.name for s in arguments), strict=True))
        steps = (
            s for node in c.parts(function.body) if isinstance(node, c.For) for s in node.steps
        )
        names = Names(self.arguments.values(), (each.name for each in c.assigned(*steps)))
        self.context = Context(names, has_tables=not subject.in_place)
        self.statements = Statements(self.context)
        self.variables: dict[c.Symbol, Variable] = {}
        self.results: dict[Variable, c.Symbol | None] = {}
        for symbol in sorted(subject.outside, key=lambda each: each.type.rank > 0):
            if symbol.type.rank:
                self._enter_array(symbol)
            else:
                self._enter_scalar(symbol, sizes is None or symbol in sizes)
        self.entry = len(self.context.block)
        if not subject.is_whole:
            self.statements.run([function.body])
        elif returned := self.statements.function(function):
            self._give(returned, None)
        for symbol in outputs:
            slot = self.context.slots[symbol]
            if isinstance(slot, View):
                self.results[slot.variable] = symbol
            else:
                self._give(self.context.read(slot, symbol.span), symbol)

    def _enter_scalar(self, symbol: c.Symbol, may_be_size: bool) -> None:
        context, scalar, value = self.context, symbol.type.scalar, None
        if name := self.arguments.get(symbol):
            if may_be_size and scalar.is_integer:
                self.variables[symbol] = Variable(name, scalar, Role.SIZE)
                context.facts.declare(affine(name), scalar)
                value = integer(affine(name), scalar)
            else:
                self.variables[symbol] = Variable(name, scalar, Role.ARGUMENT, weak=True)
                value = Value(Access(self.variables[symbol], (), symbol.span))
        elif isinstance(number := self.subject.constants.get(symbol), int | float):
            value = constant(number, scalar)
        slot = context.slots[symbol] = context.scalar(symbol.name, scalar)
        context.write(slot, value, symbol.span)

    def _enter_array(self, symbol: c.Symbol) -> None:
        context, kind = self.context, symbol.type
        if isinstance(table := self.subject.constants.get(symbol), np.ndarray):
            context.slots[symbol] = arrays.add_table(self.statements, symbol.name, table)
        elif name := self.arguments.get(symbol):
            extents: tuple[Affine | None, ...] = (None,) * kind.rank
            if isinstance(default := self.subject.defaults.get(symbol), np.ndarray):
                extents = tuple(map(affine, default.shape))
            elif symbol not in self.subject.unmeasured:
                extents = self.statements.affine_extents(kind)
            self.variables[symbol] = arrays.argument(name, kind.scalar, kind.rank)
            context.slots[symbol] = View(self.variables[symbol], extents)
        else:
            arrays.declare_array(
                self.statements, symbol, symbol.initial if symbol.is_table else None
            )

    def _give(self, value: Value, symbol: c.Symbol | None) -> None:
        name = self.context.names.variable(f"{symbol.name}.out" if symbol else "result")
        variable = Variable(name, value.type, Role.RESULT, weak=True)
        span = symbol.span if symbol else self.subject.function.span
        self.context.emit(Access(variable, (), span), value.expr, span)
        self.results[variable] = symbol

    def names_read(self, kept: int | None = None) -> set[str]:
        context = self.context
        body, _ = webs.split(tuple(context.block), context.names, kept)
        loops = (node for node in walk.nodes(body) if isinstance(node, Loop))
        affines = [bound for loop in loops for bound in (loop.start, loop.stop)]
        affines += (extent for array in context.arrays for extent in array.shape)
        return {access.variable.name for access in walk.block_accesses(body)}.union(
            *map(walk.names, walk.expressions(body)),
            *(each.names() for each in affines),
            *(length.form.names() for length, _ in context.lengths.values() if length.form),
        )

    def finished(self, state: Collection[c.Symbol]) -> Translation:
        context = self.context
        found = {array: self._rows(array) for array in (*self.variables.values(), *context.arrays)}
        local = {old: new for old in context.arrays if (new := self._local(old, found[old]))}
        given = {
            old: (arrays.argument(old.name, old.type, len(split.extents) + 1), split)
            for old in self.variables.values()
            if (split := found[old])
        }
        parameters = tuple(
            self._parameter(symbol, given, symbol in state) for symbol in self.arguments
        )
        flat = self._nest(local)
        return Translation(
            self._nest(local | given) if given else flat,
            flat,
            Interface(parameters, context.facts.wraps, tuple(sorted(context.apart))),
            tuple((variable.name, table) for variable, table in (context.tables or {}).items()),
            {name: symbol for symbol, name in self.arguments.items()},
            {variable.name: symbol for variable, symbol in self.results.items()},
        )

    def _rows(self, array: Variable) -> rows.Rows | None:
        uses = [use for use in self.context.uses if use.access.variable == array]
        return rows.find_rows(uses, self.context.facts) if uses else None

    def _local(self, array: Variable, found: rows.Rows | None) -> tuple[Variable, rows.Rows] | None:
        """A local array has no flat form to fall back on, so it gets rows only if it needs them."""
        length, span = self.context.lengths.get(array, (None, None))
        if (
            found
            and (length or found.strays(self.context.facts) == FALSE)
            and array not in self.results
        ):
            count = length.form if length and length.form else Polynomial.of(array.shape[0])
            for extent in reversed(found.extents):
                count, rest = count.divided(extent)
                if rest.terms:
                    break
            else:
                if count.affine:
                    return replace(array, shape=(count.affine, *found.extents)), found
        if length:
            raise SpecError(
                f"the length of `{array.name}` is not affine, and its subscripts show no rows",
                span,
                f"Declare it with its axes, as in {array.name}[n][m], or pass it as an argument.",
            )
        return None

    def _parameter(
        self, symbol: c.Symbol, given: dict[Variable, tuple[Variable, rows.Rows]], is_state: bool
    ) -> Parameter:
        variable, slot = self.variables[symbol], self.context.slots[symbol]
        extents = slot.extents if isinstance(slot, View) else ()
        folding = None
        if variable in given:
            (shaped, found), facts = given[variable], self.context.facts
            overruns = found.outside(dict(enumerate(shaped.shape)), facts)
            folding = Folding(found.extents, found.strays(facts), overruns)
        default = self.subject.defaults.get(symbol)
        if is_state and isinstance(default, int | float):
            return Parameter(variable.name, variable.type, symbol.span, first=default)
        return Parameter(variable.name, variable.type, symbol.span, extents, folding, default)

    def _nest(self, shaped: dict[Variable, tuple[Variable, rows.Rows]]) -> Nest:
        context, function = self.context, self.subject.function
        changes = {old: new for old, (new, _) in shaped.items()}
        changes |= {old: replace(old, role=Role.RESULT) for old in self.results if old.shape}
        body = rows.reshaped(tuple(context.block), dict(shaped.values()))
        body, scalars = webs.split(walk.with_variables(body, changes), copy.deepcopy(context.names))
        arguments = (*(self.variables[each] for each in self.arguments), *(context.tables or ()))
        own = dict.fromkeys((*context.arrays, *scalars, *self.results))
        results = tuple(Result((changes.get(each, each),)) for each in self.results)
        return Nest(
            name=_python_names([function.name])[0],
            arguments=tuple(changes.get(each, each) for each in arguments),
            variables=tuple(changes.get(each, each) for each in own),
            body=body,
            returns=results[0] if len(results) == 1 else results or None,
            span=function.span,
        )
