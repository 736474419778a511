"""The module for one kind of processing element.

It works out its loop variables from the time and its place, picks each operand's source by them,
computes its statements in one cycle, and keeps what it or a neighbour will need.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping, Sequence

from polyopt.base.scalars import Scalar
from polyopt.codegen.verilog.control import Control
from polyopt.codegen.verilog.datapath import Datapath
from polyopt.codegen.verilog.kinds import AXES, Kind, Vocabulary
from polyopt.codegen.verilog.logic import Logic, Net, Table
from polyopt.codegen.verilog.text import INTEGER, bits_for, bus, comment, indented, listed, literal
from polyopt.codegen.verilog.text import kind as type_of
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, any_of, equal
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Access, Variable
from polyopt.nest.printer import expression_text
from polyopt.partitions.hardware.clock import time_name
from polyopt.partitions.hardware.design import Design, bits_of
from polyopt.partitions.hardware.routing import Formula, Queue, Source
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.taps import Keeping, Store
from polyopt.partitions.lattice import linear


def fixed_type(design: Design, variable: Variable) -> str:
    """A table is one long vector."""
    if not variable.shape:
        return type_of(variable.type)
    return bus(max(len(design.trace.span_of(variable)), 1) * bits_of(variable.type))


def timing_ports(design: Design, kind: Kind) -> dict[str, str]:
    """What the controller tells the elements of a kind, with the type of each."""
    ports = {"clock": "", "running": ""}
    ports |= {f"t{level}": INTEGER for level in range(len(design.placement.clock.counters))}
    if any(each.keeping is Keeping.ROW_END for each in kind.stores):
        ports["row_ends"] = ""
    if any(each.keeping is Keeping.ROW and each.banks > 1 for each in kind.stores):
        ports["odd_row"] = ""
    return ports


class ElementModule:
    def __init__(self, design: Design, kind: Kind, vocabulary: Vocabulary) -> None:
        self._design, self._kind, self._of = design, kind, vocabulary.of
        self._queue = vocabulary.queue
        self._ports = self._declare_ports()
        self._names = copy.deepcopy(vocabulary.names)
        self._lines: list[str] = []
        self._faults: list[str] = []
        self._runs: dict[Statement, str] = {}
        self._declare_stores()
        for each in kind.statements:
            self._statement(each)
        self._keep()

    @property
    def can_fail(self) -> bool:
        return bool(self._faults)

    def lines(self) -> list[str]:
        kind, elements = self._kind, self._design.placement.elements
        axes = AXES[: len(elements[min(kind.members)].place)]
        parameters = ", ".join(f"parameter {INTEGER}{axis} = 0" for axis in axes)
        ports, body = list(self._ports.values()), list(self._lines)
        if self.can_fail:
            ports.append("output wire fault")
            body += ["", f"assign fault = {' || '.join(self._faults)};"]
        names = ", ".join(each.name for each in kind.statements)
        return [
            comment(f"Runs {names}. The array has {len(kind.members)} of these."),
            f"module {kind.module} {f'#({parameters}) ' if axes else ''}(",
            *listed(ports),
            ");",
            *indented(body),
            "endmodule",
        ]

    def _declare_ports(self) -> dict[str, str]:
        design, kind, of = self._design, self._kind, self._of
        inputs = timing_ports(design, kind) | {of(v): fixed_type(design, v) for v in kind.fixed}
        inputs |= {of(each): _type(each.store.signal) for each in kind.links}
        inputs |= {self._queue(each)[0]: _type(each) for each in kind.queued}
        ports = {name: f"input wire {own}{name}" for name, own in inputs.items()}
        for _, take in map(self._queue, kind.queued):
            ports[take] = f"output wire {take}"
        for each in kind.exports:
            ports[of(each)] = f"output {_net_or_register(each)} {_type(each.signal)}{of(each)}"
        for each in self._all_stores():
            of(each)  # named before this module invents names of its own
        return ports

    def _all_stores(self) -> list[Store]:
        """With those that the others are fed from."""
        found = []
        for store in self._kind.stores:
            signal, keeping, amount = store
            if keeping is Keeping.DELAYED:
                found += [Store(signal, keeping, delay) for delay in range(1, amount + 1)]
            else:
                found += [Store(signal, Keeping.HELD)] * (keeping is Keeping.ROW_END) + [store]
        return list(dict.fromkeys(found))

    def _declare_stores(self) -> None:
        for each in self._all_stores():
            if (name := self._of(each)) not in self._ports:
                self._lines.append(f"{_net_or_register(each)} {_type(each.signal)}{name};")

    def _assign(self, name: str, kind: str, text: str) -> None:
        self._lines.append(
            f"{'assign ' if name in self._ports else f'wire {kind}'}{name} = {text};".replace(
                " \n", "\n"
            )
        )

    def _statement(self, statement: Statement) -> None:
        design, prefix, span = self._design, statement.name.lower(), statement.span
        source = (
            f", line {span.line}: {span.line_text.strip()}" if span else ", of the compiler's own"
        )
        self._lines += ["", comment(f"Statement {statement.name}{source}")]
        control = self._locate(statement)
        fixed = self._kind.fixed
        tables = {v.name: Table(self._of(v), len(design.trace.span_of(v))) for v in fixed}
        logic = Logic(self._lines, self._names, prefix, tables)
        datapath = Datapath(design, logic, control)
        datapath.bind({Access(v): Net(self._of(v), v.type) for v in fixed if not v.shape})
        signals = [each for each in design.holders.signals if each.statement is statement]
        operands = {
            s.access: self._operand(s, control, datapath) for s in signals if not s.is_result
        }
        datapath.bind(operands)
        datapath.run(statement.node)
        for each in (each for each in signals if each.is_result):
            self._assign(self._of(each), _type(each), datapath.result(each.access).text)
        self._faults += [f"({self._runs[statement]} && {each})" for each in logic.faults]

    def _locate(self, statement: Statement) -> Control:
        """Declares the statement's loop variables, and whether it runs in this cycle."""
        design, prefix = self._design, statement.name.lower()
        placed = design.placement.statements[statement]
        functions = {time_name(level): each for level, each in enumerate(placed.time)}
        names = {name: f"t{level}" for level, name in enumerate(functions)}
        for axis, each in zip(AXES, placed.space, strict=False):
            functions[f"place.{axis}"], names[f"place.{axis}"] = each, axis
        loops = _loop_values(statement, functions, design.sizes)
        names |= {name: self._names.fresh(prefix, name) for name in loops}
        control = Control(names, design.sizes)
        for name, value in loops.items():
            self._lines.append(f"wire {INTEGER}{names[name]} = {control.value(value)};")
        unsure = (
            equal(f, name) for name, f in functions.items() if f.substitute(loops) != affine(name)
        )
        runs = all_of(placed.domain, *unsure).substitute(design.sizes)
        test = "running" if runs == TRUE else f"running && ({control.holds(runs)})"
        self._runs[statement] = self._names.fresh(prefix, "runs")
        self._lines.append(f"wire {self._runs[statement]} = {test};")
        return control

    def _operand(self, operand: Signal, control: Control, datapath: Datapath) -> Net:
        scalar, rules = operand.access.variable.type, self._kind.rules[operand]

        def text(source: Source) -> str:
            if isinstance(source, Formula):
                return str(datapath.value(source.value))
            return self._queue(operand)[0] if isinstance(source, Queue) else self._of(source)

        choices = [f"{control.holds(test)} ? {text(source)} :" for test, source in rules[:-1]]
        choices.append(text(rules[-1][1]) if rules else literal(0, scalar))
        self._lines.append(comment(f"Operand {expression_text(operand.access)}"))
        self._assign(
            self._of(operand),
            _type(operand),
            "\n    ".join([""] * (len(rules) > 1) + choices).lstrip(" "),
        )
        if operand in self._kind.queued:
            # All the rules count here, as the queue has a word for just the operations they choose.
            taken = _when_queued(self._design.routes[operand].rules)
            test = self._runs[operand.statement] + f" && ({control.holds(taken)})" * (taken != TRUE)
            self._assign(self._queue(operand)[1], "", test)
        return Net(self._of(operand), scalar)

    def _keep(self) -> None:
        updates = []
        for store in self._all_stores():
            signal, keeping, amount = store
            name, value, runs = self._of(store), self._of(signal), self._runs[signal.statement]
            if keeping is Keeping.DELAYED:
                updates.append(f"{name} <= {self._of(Store(signal, keeping, amount - 1))};")
            elif keeping is Keeping.HELD:
                updates.append(f"if ({runs}) {name} <= {value};")
            elif keeping is Keeping.ROW_END:
                held = self._of(Store(signal, Keeping.HELD))
                updates.append(f"if (row_ends) {name} <= {runs} ? {value} : {held};")
        rows = (each for each in self._kind.stores if each.keeping is Keeping.ROW)
        for (signal, banks), own in itertools.groupby(rows, lambda each: (each.signal, each.banks)):
            updates.append(self._memory(signal, banks, list(own)))
        if updates:
            self._lines += ["", "always @(posedge clock) begin", *indented(updates), "end"]

    def _memory(self, signal: Signal, banks: int, stores: list[Store]) -> str:
        """Declares a word for each value of the last counter, and gives the write to it."""
        clock, memory = self._design.placement.clock, self._names.fresh(self._of(signal), "memory")
        length, last = len(clock.row_span), f"t{len(clock.counters) - 1}"

        def word(offset: int, bank: str) -> str:
            at = self._names.fresh(memory, "at")
            slot = Control({last: last}, {}).value(affine(last) - offset - clock.row_span.start)
            half = f" + ({bank} ? {length} : 0)" * (banks > 1)
            self._lines.append(f"wire {INTEGER}{at} = {slot}{half};")
            return f"{memory}[{at}[{bits_for(banks * length) - 1}:0]]"

        self._lines += ["", f"reg {_type(signal)}{memory} [0:{banks * length - 1}];"]
        for each in stores:
            self._lines.append(f"assign {self._of(each)} = {word(each.amount, '!odd_row')};")
        return f"if ({self._runs[signal.statement]}) {word(0, 'odd_row')} <= {self._of(signal)};"


def _type(signal: Signal) -> str:
    scalar: Scalar = signal.access.variable.type
    return type_of(scalar)


def _net_or_register(store: Store) -> str:
    return "wire" if store.is_wire or store.keeping is Keeping.ROW else "reg"


def _when_queued(rules: Sequence[tuple[Condition, Source]]) -> Condition:
    return any_of(
        *(
            all_of(*(~earlier for earlier, other in rules[:at] if other != Queue()), test)
            for at, (test, source) in enumerate(rules)
            if source == Queue()
        )
    )


def _loop_values(
    statement: Statement, functions: Mapping[str, Affine], sizes: Mapping[str, int]
) -> dict[str, Affine]:
    """The loop variables from the time and the place, wherever the statement runs."""
    zeros = [value - name for name, value in functions.items() if value.is_linear]
    if solved := linear.solve(zeros, statement.variables):
        return solved
    constants = {name: affine(size) for name, size in sizes.items()}
    graph = statement.domain.substitute(constants).image(functions, ())
    return {name: graph.least(name, statement.variables) for name in statement.variables}
