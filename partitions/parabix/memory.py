"""The state of a nest while it is unrolled: the lines so far, and what each scalar holds.

A scalar has one term for all iterations, with its branches merged by selection. The writers of an
element have one order only because a stream loop's uses of a row lie a constant distance apart.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.ir import Role, Variable
from polyopt.partitions.parabix import accumulators
from polyopt.partitions.parabix.lines import Line, Moment, Origin, Read, Row, Unrolled
from polyopt.partitions.parabix.terms import ITERATION, Kind, Term, Terms, in_iteration, reachable

# A scalar, or an element of an array that the stream does not move along.
Cell = tuple[Variable, tuple[int, ...]]

MOST_LINES = 20_000

_HERE = affine(ITERATION)
_TALLY = Variable("tally", Scalar.I64, Role.SCRATCH)
_OVERFLOWS = ((Kind.FAILS, Op.ADD), (Kind.FAILS, Op.SUB))


@dataclass(eq=False)
class Sweep:
    """One run of a stream loop."""

    first: Affine
    last: Affine
    step: int
    domain: Condition
    written: set[Variable]
    origin: Origin
    number: int = 0
    depth: int = 0  # of the layers of cells that were there before it
    carried: dict[Cell, tuple[Row, Term, Origin]] = field(default_factory=dict)
    faults: list[tuple[Term, Term]] = field(default_factory=list)
    phases: dict[Row, Affine] = field(default_factory=dict)

    @property
    def sign(self) -> int:
        return 1 if self.step > 0 else -1


class Memory:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._clock = itertools.count()
        self._layers: list[dict[Cell, Term]] = [{}]  # one for each open branch or sweep
        self._origins: dict[Cell, Origin] = {}
        self._domain: Condition = TRUE
        self._guard = terms.true
        self._rows: dict[Cell, Row] = {}
        self._faults: list[Term] = []
        self._written = 0
        self._fresh: set[Read] = set()  # those that no write has followed
        self._inputs: dict[Term, Origin] = {}
        self.sweep: Sweep | None = None

    @contextmanager
    def given(self, test: Term) -> Iterator[dict[Cell, Term]]:
        """What happens inside happens only if the test is true. Gives the cells that it sets."""
        before = self._domain, self._guard
        if test.kind is Kind.HOLDS:
            self._domain = all_of(self._domain, test.data)
        else:
            self._guard = self._terms.apply(Op.AND, self._guard, test)
        self._layers.append({})
        yield self._layers[-1]
        self._layers.pop()
        self._domain, self._guard = before

    def branch(self, test: Term, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if test.kind is Kind.NUMBER:
            (then if test.data else otherwise)()
            return
        with self.given(test) as first:
            then()
        with self.given(self._terms.apply(Op.NOT, test)) as second:
            otherwise()
        for cell in first | second:
            sides = (each.get(cell) or self.get(cell) for each in (first, second))
            self._layers[-1][cell] = self._terms.select(test, *sides)

    def fault(self, failing: Term) -> None:
        terms = self._terms
        if failing is terms.false:
            return
        reached = terms.apply(Op.AND, terms.holds(self._domain), self._guard)
        if self.sweep is None:
            self._faults.append(terms.apply(Op.AND, reached, failing))
        elif failing.known and failing is not terms.true:
            self._faults.append(failing)  # to suspect too much is safe
        else:
            self.sweep.faults.append((reached, failing))

    def get(self, cell: Cell, origin: Origin | None = None) -> Term:
        variable, sweep = cell[0], self.sweep
        if origin:
            self._origins.setdefault(cell, origin)
        carries = sweep is not None and variable in sweep.written
        for layer in reversed(self._layers[sweep.depth if sweep and carries else 0 :]):
            if cell in layer:
                return layer[cell]
        if sweep is None or not carries:
            return self._before(cell, 0)
        if cell not in sweep.carried:
            origin, row = origin or self._origins[cell], Row(variable)
            moment = (sweep.number + 1, 0, 0)  # after the iteration before
            read = Read(row, _HERE - sweep.step, moment, origin)
            previous = self._terms.leaf(Kind.COMPUTED, variable.type, read)
            is_first = self._terms.holds(_no_later(_HERE, sweep.first, sweep.sign))
            value = self._terms.select(is_first, self._before(cell, sweep.depth), previous)
            sweep.carried[cell] = row, value, origin
        return sweep.carried[cell][1]

    def set(self, cell: Cell, value: Term, origin: Origin) -> None:
        self._layers[-1][cell], self._origins[cell] = value, origin

    def input(self, subscripts: tuple[Affine, ...], origin: Origin) -> Term:
        variable = origin.access.variable
        term = self._terms.input(variable.name, subscripts, variable.type)
        self._inputs.setdefault(term, origin)
        return term

    def read(self, row: Row, coordinate: Affine, origin: Origin) -> Term:
        read = Read(row, coordinate, self._moment(row, coordinate, origin), origin)
        self._fresh.add(read)
        return self._terms.leaf(Kind.COMPUTED, row.variable.type, read)

    def write(self, row: Row, coordinate: Affine, value: Term, origin: Origin) -> None:
        moment = self._moment(row, coordinate, origin)
        if value.kind is Kind.COMPUTED and value.data in self._fresh:
            read: Read = value.data
            if (read.row, read.coordinate) == (row, coordinate):
                return  # as in `x |= False`, which a dead rule leaves
        self._fresh.clear()
        self._written += 1
        if self._written > MOST_LINES:
            raise origin.misfit(f"takes the nest past the limit of {MOST_LINES:,} unrolled stores")
        self._line(row, coordinate, self._domain, self._guard, value, moment, origin)

    def row(self, variable: Variable, start: tuple[int, ...], direction: tuple[int, ...]) -> Row:
        return self._rows.setdefault((variable, start), Row(variable, start, direction))

    @contextmanager
    def sweeping(self, sweep: Sweep) -> Iterator[None]:
        sweep.number, sweep.depth, self.sweep = next(self._clock), len(self._layers), sweep
        self._layers.append({})
        yield
        finals = self._layers.pop()
        after = {
            cell: self._after(sweep, cell, finals.get(cell) or sweep.carried[cell][1])
            for cell in {**sweep.carried, **finals}
        }
        terms = self._terms
        reached = (terms.apply(Op.AND, *each) for each in sweep.faults)
        if sweep.faults:
            failing = functools.reduce(functools.partial(terms.apply, Op.OR), reached)
            self._faults.append(self._tally(failing, sweep.origin))
        self._layers[-1].update(after)
        self.sweep = None

    def finish(self) -> Unrolled:
        """Keeps what the caller can see, and the lines that it depends on."""
        visible = (Role.ARGUMENT, Role.RESULT)
        cells = [(cell, x) for cell, x in self._layers[0].items() if cell[0].role in visible]
        stores = tuple((v.name, at, self._picked(x)) for (v, at), x in cells)
        faults = tuple(map(self._picked, dict.fromkeys(self._faults)))
        late = reachable([*faults, *(x for *_, x in stores)])
        tallies = tuple(each.data for each in late if each.kind is Kind.TALLY)
        for row in self._rows.values():
            row.writers.sort(key=lambda line: line.moment)
        outputs = tuple(r for r in self._rows.values() if r.variable.role in visible and r.writers)
        pending = [*tallies, *(line for row in outputs for line in row.writers)]
        live, needed = list(pending), {row: len(row.writers) for row in outputs}
        while pending:
            for leaf in pending.pop().leaves():
                if leaf.kind is Kind.COMPUTED:
                    row = leaf.data.row
                    more = row.writers[needed.get(row, 0) : row.version(leaf.data.moment)]
                    needed[row] = needed.get(row, 0) + len(more)
                    pending += more
                    live += more
        return Unrolled(tuple(live), outputs, stores, faults, tallies, self._inputs, self._terms)

    def _before(self, cell: Cell, depth: int) -> Term:
        variable, subscripts = cell
        for layer in reversed(self._layers[:depth]):
            if cell in layer:
                return layer[cell]
        if variable.role is Role.ARGUMENT:
            return self.input(tuple(map(affine, subscripts)), self._origins[cell])
        return self._terms.number(0, variable.type)

    def _after(self, sweep: Sweep, cell: Cell, final: Term) -> Term:
        """What a cell holds when the sweep is over."""
        terms, entry = self._terms, self._before(cell, sweep.depth)
        row, carried, origin = sweep.carried.get(cell) or (Row(cell[0]), None, self._origins[cell])
        self._line(row, _HERE, TRUE, terms.true, final, (sweep.number, 0, 0), origin)
        if carried and (steps := accumulators.sums(terms, final, carried)):
            if final.type is Scalar.I64:
                self._check_at_entry(sweep, steps.keys(), entry)
            for op, addend in steps[final]:
                entry = terms.apply(op, entry, terms.cast(self._tally(addend, origin), final.type))
            return entry
        if carried and (found := accumulators.latch(terms, final, carried, entry)):
            ever = terms.cast(self._tally(found[1], origin), Scalar.BOOL)
            return terms.select(ever, found[0], entry)
        read = Read(row, sweep.last, (sweep.number + 1, 0, 0), origin)
        last = terms.leaf(Kind.COMPUTED, final.type, read)
        runs = terms.holds(_no_later(sweep.first, sweep.last, sweep.sign))
        return terms.select(runs, final if final.known else last, entry)

    def _check_at_entry(self, sweep: Sweep, steps: Set[Term], entry: Term) -> None:
        """Tests where a count starts, in place of each of its steps, whether it may overflow."""
        terms, before = self._terms, len(sweep.faults)
        sweep.faults[:] = [
            (reached, x)
            for reached, x in sweep.faults
            if (x.kind, x.data) not in _OVERFLOWS or steps.isdisjoint(x.operands)
        ]
        if len(sweep.faults) < before and not accumulators.is_modest(entry):
            for op, limit in (Op.GT, accumulators.MODEST), (Op.LT, -accumulators.MODEST):
                self._faults.append(terms.apply(op, entry, terms.number(limit, Scalar.I64)))

    def _picked(self, term: Term) -> Term:
        """With each element that it reads from a stream fetched by a line of its own."""
        picks = {}
        for each in reachable([term]):
            if each.kind is Kind.COMPUTED:
                total = self._tally(each, each.data.origin, each.data.coordinate)
                picks[each] = self._terms.cast(total, each.type)
        return self._terms.replaced(term, picks) if picks else term

    def _tally(self, value: Term, origin: Origin, coordinate: Affine = _HERE) -> Term:
        line = self._line(Row(_TALLY), coordinate, TRUE, self._terms.true, value, (0, 0, 0), origin)
        return self._terms.leaf(Kind.TALLY, Scalar.I64, line)

    def _line(
        self,
        row: Row,
        coordinate: Affine,
        domain: Condition,
        guard: Term,
        value: Term,
        moment: Moment,
        origin: Origin,
    ) -> Line:
        ends = (coordinate, coordinate)
        if sweep := self.sweep:
            a, b = (in_iteration(coordinate, end) for end in (sweep.first, sweep.last))
            ends = (a, b) if coordinate.coefficient(ITERATION) == sweep.sign else (b, a)
            domain = sweep.domain if domain is TRUE else all_of(sweep.domain, domain)
        else:
            domain = all_of(equal(_HERE, coordinate), domain)
        row.writers.append(Line(row, coordinate, ends, domain, guard, value, moment, origin))
        return row.writers[-1]

    def _moment(self, row: Row, coordinate: Affine, origin: Origin) -> Moment:
        now, sweep = next(self._clock), self.sweep
        if sweep is None:
            return now, 0, 0
        phase = Affine(coordinate.terms)
        if sweep.phases.setdefault(row, phase) != phase:
            raise origin.misfit("is no constant distance from the loop's other uses of that array")
        way = coordinate.coefficient(ITERATION) * sweep.sign
        return sweep.number, -way * coordinate.constant, now


@functools.lru_cache(1024)
def _no_later(early: Affine, late: Affine, sign: int) -> Condition:
    return at_most(early * sign, late * sign)
