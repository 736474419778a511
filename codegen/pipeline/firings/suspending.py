"""A kernel whose rates depend on the data, which tests each item and suspends when it blocks.

A firing counts only once it is complete. One that finds an input empty or an output full is undone,
and is taken up again when the driver has more to show. That is also why a firing that the rest of
the input cannot complete pushes nothing.

It assumes that a firing changes only its state, its local variables and its ports, and that nothing
is evaluated ahead of its test, since a peek may block.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass

from polyopt.base.errors import Fault, ScheduleError
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.statements import Statements
from polyopt.codegen.pipeline.firings.frames import FiringScript, allocated
from polyopt.codegen.pipeline.kernels import Routine, Window
from polyopt.dataflow.firings.firing import NEGATIVE_PEEK, REPEATS, Firing
from polyopt.nest import ir
from polyopt.runtime.pipeline.compiled import Rate

_WHATEVER = Rate(0, exact=False)  # it is called even if a port has nothing, which it may not need


@dataclass(frozen=True)
class _Cursor:
    window: Window
    is_last: Value  # whether nothing follows the window
    at: Variable
    kept: Variable  # where the last whole firing left it


def _bits(value: Value) -> Value:
    """Unlike a NaN, they equal themselves."""
    words = {Scalar.F32: Scalar.U32, Scalar.F64: Scalar.U64}
    return value.view(words[value.type.scalar]) if value.type.scalar in words else value


class _Journal:
    """The old value of each element of a state that the firing has changed.

    It lives in a table that the caller gives: a stamp for each element, which is the number of the
    last firing to change it, and then a list of positions and values.
    """

    def __init__(self, script: FiringScript, state: ir.Variable, key: str) -> None:
        self._script, self._state = script, Array(script, arrays.buffer_of(state))
        self._size = script.value(arrays.element_count(state))
        self._words = script.table(f"{key} journal", Scalar.I64)
        self._values = script.table(f"{key} values", state.type)
        self.length = script.var(0)

    def note(self, at: Value, firing: Value) -> None:
        with self._script.if_(self._words[at].ne(firing)):
            self._words[at], self._words[self._size + self.length] = firing, at
            self._values[self.length] = self._state[at]
            self.length.set(self.length + 1)

    def has_changes(self) -> Value:
        changed = self._script.var(self._script.constant(False, Scalar.BOOL))
        with self._script.for_(0, self.length) as entry:
            now = self._state[self._words[self._size + entry]]
            changed.set(changed | _bits(now).ne(_bits(self._values[entry])))
        return changed

    def undo(self) -> None:
        with self._script.for_(0, self.length) as entry:
            self._state[self._words[self._size + entry]] = self._values[entry]


class _Run:
    """What the statements of one call share."""

    def __init__(self, firing: Firing) -> None:
        self.firing, self.script = firing, FiringScript(firing)
        s, windows = self.script, (*self.script.inputs, *self.script.outputs)
        self.cursors = {
            port: _Cursor(window, window.is_last(), s.var(0), s.var(0))
            for port, window in zip(firing.ports, windows, strict=True)
        }
        self.journals = {each: _Journal(s, each, firing.arguments[each]) for each in firing.state}
        self.number = s.var(s.state[0].cast(Scalar.I64))
        self.has_ended = s.var(s.constant(False, Scalar.BOOL))

    def reach(self, port: ir.Variable, offset: Value | int) -> Value:
        """The place of an item in the window, after leaving the firing if it is not there."""
        cursor, s = self.cursors[port], self.script
        with s.if_(cursor.window.count - cursor.at <= offset):
            self.has_ended.set(cursor.is_last)
            s.code.add(low.Break())
        return cursor.at + offset


@dataclass(frozen=True)
class _Reads(Expressions):
    run: _Run

    def lower(self, expr: ir.Expr, lanes: Lanes) -> low.Expr:
        if not (isinstance(expr, ir.Access) and expr.variable in self.run.cursors):
            return super().lower(expr, lanes)
        offset = self.run.script.value(self.lower(expr.subscripts[0], lanes))
        fault = Fault(IndexError, NEGATIVE_PEEK, expr.span or self.function_span)
        if not (isinstance(offset.expr, low.Const) and offset.expr.value >= 0):
            self.code.fail_if((offset < 0).expr, fault, offset.expr)
        return low.Load(arrays.buffer_of(expr.variable), self.run.reach(expr.variable, offset).expr)

    def can_speculate(self, test: ir.Expr, governed: object) -> bool:
        return False


@dataclass(frozen=True)
class _Writes(Statements):
    run: _Run

    def _assign(self, target: ir.Access, value: low.Expr, lanes: Lanes) -> None:
        run, variable = self.run, target.variable
        if cursor := run.cursors.get(variable):
            at = run.reach(variable, 0)
            if variable in run.firing.outputs:
                self.code.add(low.Store(arrays.buffer_of(variable), at.expr, value))
            return cursor.at.set(at + 1)
        if journal := run.journals.get(variable):
            at = run.script.value(self.expressions.address(target, lanes).index)
            journal.note(at, run.number)
            return self.code.add(low.Store(arrays.buffer_of(variable), at.expr, value))
        return super()._assign(target, value, lanes)


def suspending_routine(firing: Firing, name: str, machine: Machine) -> Routine:
    run = _Run(firing)
    s, cursors, journals = run.script, run.cursors.values(), run.journals.values()
    statements = _Writes(_Reads(s.code, False, firing.span, run), machine, run)
    with allocated(firing.local_arrays, s.code), s.loop():
        run.number.set(run.number + 1)
        for journal in journals:
            journal.length.set(0)
        statements.block(firing.body, SCALAR)
        inputs = (run.cursors[each] for each in firing.inputs)
        with s.if_(functools.reduce(operator.and_, (each.at.eq(each.kept) for each in inputs))):
            s.poll()
            changes = [s.constant(False, Scalar.BOOL), *(each.has_changes() for each in journals)]
            is_idle = ~functools.reduce(operator.or_, changes)
            s.code.fail_if(is_idle.expr, Fault(ScheduleError, REPEATS.format(name), firing.span))
        for cursor in cursors:
            cursor.kept.set(cursor.at)
    for journal in journals:
        journal.undo()
    for cursor in cursors:
        cursor.window.used(cursor.kept)
    s.state[0] = run.number.cast(Scalar.U64)
    s.finish(run.has_ended)
    return s.finished([_WHATEVER] * len(firing.inputs), [_WHATEVER] * len(firing.outputs), True)
