"""The top module: the elements, the links among them, and the queues at the edges."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from polyopt.base.scalars import Scalar
from polyopt.codegen.verilog.control import Control
from polyopt.codegen.verilog.controller import controller, step_bits
from polyopt.codegen.verilog.datapath import Datapath
from polyopt.codegen.verilog.element import fixed_type, timing_ports
from polyopt.codegen.verilog.kinds import AXES, Kind, Vocabulary
from polyopt.codegen.verilog.logic import Logic
from polyopt.codegen.verilog.text import bits_for, bus, comment, indented, listed, literal
from polyopt.codegen.verilog.text import kind as type_of
from polyopt.nest.ir import Assign
from polyopt.partitions.hardware.design import Design, bits_of
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.taps import Keeping, Store
from polyopt.partitions.hardware.trace import NO_VERSION, Made, Word


def word_bits(words: Sequence[Word]) -> int:
    return max((bits_of(each.variable.type) for each in words), default=1)


def word_text(design: Design, word: Word) -> str:
    shape = design.trace.shape(word.variable)
    place = ", ".join(map(str, np.unravel_index(word.position, shape))) if shape else ""
    return word.variable.name + (f"[{place}]" if shape else "")


class ArrayModule:
    """Each word of a queue, a table or the results is captured at one step of the controller."""

    def __init__(
        self, design: Design, kinds: Mapping[str, Kind], failing: set[str], vocabulary: Vocabulary
    ) -> None:
        self._design, self._vocabulary, self._of = design, vocabulary, vocabulary.of
        self._kinds = {each: kind for kind in kinds.values() for each in kind.members}
        self._failing = [at for at, kind in sorted(self._kinds.items()) if kind.module in failing]
        self._names = copy.deepcopy(vocabulary.names)
        several = design.placement.elements[-1].array > 0
        self._instances = [
            self._names.fresh(
                f"pe{array if several else ''}", *(str(x).replace("-", "m") for x in place)
            )
            for array, place in design.placement.elements
        ]
        self._steps = {word: step for step, word in enumerate(design.inputs, start=1)}
        self._wires: dict[tuple[int, Store], str] = {}
        self._declarations: list[str] = []
        self._captures: dict[int, list[str]] = defaultdict(list)
        self._constants = Logic(self._declarations, self._names, "constant", {})

    def lines(self, module: str) -> list[str]:
        design, inputs, outputs = self._design, self._design.inputs, [*self._design.trace.outputs]
        self._tables()
        results = self._results(outputs)
        instances = [line for at in range(len(self._instances)) for line in self._instance(at)]
        ports = [
            *(f"input wire {each}" for each in ("clock", "reset", "start")),
            "output reg done",
            "output reg error",
            "input wire in_valid",
            "output wire in_ready",
            f"input wire {bus(word_bits(inputs))}in_data",
            "output wire out_valid",
            "input wire out_ready",
            f"output wire {bus(word_bits(outputs))}out_data",
        ]
        faults = f"wire {bus(max(len(self._failing), 1))}faults" + " = 1'b0" * (not self._failing)
        body = [f"{faults};", *controller(design), "", *self._declarations, "", *results]
        body += ["", *self._capturing(), *instances]
        return [f"module {module} (", *listed(ports), ");", *indented(body), "endmodule"]

    def _tables(self) -> None:
        for each in self._design.fixed:
            name, bits = self._of(each), bits_of(each.type)
            self._declarations.append(f"reg {fixed_type(self._design, each)}{name};")
            for at, version in enumerate(self._design.trace.span_of(each)):
                part = f"[{at * bits} +: {bits}]" if each.shape else ""
                self._capture(name + part, version, each.type, bits)

    def _results(self, outputs: Sequence[Word]) -> list[str]:
        width = word_bits(outputs)
        for at, word in enumerate(outputs):
            note = comment(f"gives {word_text(self._design, word)}")
            version = self._design.trace.outputs[word]
            self._capture(f"results[{at}]", version, word.variable.type, width, f"  {note}")
        return [
            f"(* mem2reg *) reg {bus(width)}results [0:{len(outputs) - 1}];",
            "assign out_data = results[unloaded];",
        ]

    def _capture(
        self, target: str, version: int, scalar: Scalar, width: int, note: str = ""
    ) -> None:
        design, bits = self._design, bits_of(scalar)
        origin = None if version == NO_VERSION else design.trace.origin(version)
        if isinstance(origin, Word):
            step, value = self._steps[origin], f"in_data[{bits - 1}:0]"
        elif maker := design.maker(version):
            signal, element, cycle = maker
            step = len(self._steps) + 1 + cycle
            value = self._wire(element, Store(signal, Keeping.DELAYED))
        else:
            step, value = 0, self._constant(origin) if origin else literal(0, scalar)
        padded = f"{{{width - bits}'d0, {value}}}" if width > bits else value
        self._captures[step].append(f"{target} <= {padded};{note}")

    def _constant(self, made: Made) -> str:
        statement = made.signal.statement
        assert isinstance(statement.node, Assign)
        control = Control({}, self._design.instances[statement].at(made.operation))
        return Datapath(self._design, self._constants, control).value(statement.node.value).text

    def _capturing(self) -> list[str]:
        inputs, width, cases = self._design.inputs, step_bits(self._design), []
        for step, captures in sorted(self._captures.items()):
            what = f"cycle {step - len(inputs) - 1}" if step else "constants"
            if 0 < step <= len(inputs):
                what = f"load {word_text(self._design, inputs[step - 1])}"
            cases += [f"{width}'d{step}: begin  {comment(what)}", *indented(captures), "end"]
        choice = ["case (step)", *indented([*cases, "default: ;"]), "endcase"]
        return ["always @(posedge clock) begin", *indented(choice), "end"]

    def _wire(self, element: int, store: Store) -> str:
        if (element, store) not in self._wires:
            name = self._names.fresh(self._instances[element], self._of(store))
            self._declarations.append(f"wire {type_of(store.signal.access.variable.type)}{name};")
            self._wires[element, store] = name
        return self._wires[element, store]

    def _instance(self, element: int) -> list[str]:
        design, kind, of = self._design, self._kinds[element], self._of
        ports = {each: each for each in (*timing_ports(design, kind), *map(of, kind.fixed))}
        for tap in kind.links:
            is_used = any(element in users for (_, own), users in design.taps.items() if own == tap)
            source = int(design.holders.behind(tap.hop)[element])
            zero = literal(0, tap.store.signal.access.variable.type)
            ports[of(tap)] = self._wire(source, tap.store) if is_used else zero
        lines = [""]
        for operand in kind.queued:
            ports.update(
                zip(
                    self._vocabulary.queue(operand),
                    self._queue(operand, element, lines),
                    strict=True,
                )
            )
        ports |= {
            of(each): self._wire(element, each) if (element, each) in design.exported else ""
            for each in kind.exports
        }
        if element in self._failing:
            ports["fault"] = f"faults[{self._failing.index(element)}]"
        place = zip(AXES, design.placement.elements[element].place, strict=False)
        parameters = ", ".join(f".{axis}({value})" for axis, value in place)
        heading = (
            f"{kind.module} {f'#({parameters}) ' if parameters else ''}{self._instances[element]} ("
        )
        return [*lines, heading, *listed(f".{port}({net})" for port, net in ports.items()), ");"]

    def _queue(self, operand: Signal, element: int, lines: list[str]) -> tuple[str, str]:
        """The nets for the head of an element's queue, and for the signal that takes it."""
        scalar, versions = operand.access.variable.type, self._design.queues.get((operand, element))
        if not versions:
            return literal(0, scalar), ""
        name = self._names.fresh(self._instances[element], self._of(operand), "queue")
        if len(versions) == 1:
            self._declarations.append(f"reg {type_of(scalar)}{name};")
            self._capture(name, versions[0], scalar, bits_of(scalar))
            return name, ""
        self._declarations.append(
            f"(* mem2reg *) reg {type_of(scalar)}{name} [0:{len(versions) - 1}];"
        )
        for at, version in enumerate(versions):
            self._capture(f"{name}[{at}]", version, scalar, bits_of(scalar))
        head, take = (self._names.fresh(name, each) for each in ("head", "take"))
        bits = bits_for(len(versions))
        lines += [
            f"reg {bus(bits)}{head};",
            f"wire {take};",
            "always @(posedge clock)",
            f"  if (!running) {head} <= {bits}'d0;",
            f"  else if ({take}) {head} <= {head} + {bits}'d1;",
        ]
        return f"{name}[{head}]", take
