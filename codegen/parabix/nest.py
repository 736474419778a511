"""The stream graph of a Boolean nest: loads and masks, one bit program, stores and counts."""

from __future__ import annotations

import itertools
from typing import Literal

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.parabix import nest_ports
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.graph import Graph, Stream
from polyopt.nest.affine import Affine, maximum, minimum
from polyopt.partitions.parabix.lines import Misfit, Origin
from polyopt.partitions.parabix.planner import ParabixPlan
from polyopt.partitions.parabix.recurrences import solve
from polyopt.partitions.parabix.terms import Kind, Term
from polyopt.partitions.parabix.wiring import Port, Scalars, Track, Wiring

MOST_OPERATIONS = 40_000


def nest_graph(plan: ParabixPlan, machine: Machine) -> tuple[Graph, Wiring]:
    """The graph's source has the first position of each block. Its last sink has the counts."""
    return _Builder(plan, machine).build()


class _Builder:
    def __init__(self, plan: ParabixPlan, machine: Machine) -> None:
        self._plan = plan
        combs = {"+avx512bw", "+bmi2"}.issubset(machine.features.split(","))
        self._shape = nest_ports.Shape(8 * machine.vector_bytes, combs)
        self._assembly = plan.assembly
        self._clock = plan.assembly.source("blocks", Scalar.I64)
        self._types = {v.name: v.type for v in plan.nest.arguments + plan.nest.variables}
        self._cycles = {name: cycle for cycle, name in plan.equations.sources.cycles.items()}
        self._given: dict[Bits, Bits] = {}
        self._ports: list[Port] = []

    def build(self) -> tuple[Graph, Wiring]:
        plan, equations, unrolled = self._plan, self._plan.equations, self._plan.unrolled
        stored = [each for _, *pair in equations.outputs for each in pair]
        counted = [marks for tally in equations.tallies.values() for marks in tally.values()]
        needed = set(ir.reachable([*stored, *counted, *equations.definitions.values()]))
        if len(needed) > MOST_OPERATIONS:
            busiest = unrolled.lines[len(unrolled.lines) // 2].origin
            raise Misfit(
                f"`{busiest.text}` and the rest unroll to {len(needed):,} operations on streams, "
                f"and the limit is {MOST_OPERATIONS:,}",
                busiest.span,
            )
        thresholds, switches = self._masks(needed)
        self._loads(needed)
        wanted = [*stored, *counted]
        solved = dict(zip(wanted, solve(equations.definitions, self._given, wanted), strict=True))

        zeros = self._assembly.algebra.zeros
        marks = list(dict.fromkeys(solved[each] for each in counted if solved[each] is not zeros))
        place = {each: at for at, each in enumerate(marks)}
        tallies: dict[object, object] = {
            line: tuple((place[solved[x]], w) for w, x in tally.items() if solved[x] is not zeros)
            for line, tally in equations.tallies.items()
        }
        graph = self._outputs(solved, marks)

        faults = [x for x in unrolled.faults if x.kind is not Kind.TALLY or tallies[x.data]]
        ends = [[x + plan.axis.offsets[line.row] for x in line.ends] for line in unrolled.lines]
        first, last = zip(*ends, strict=True) if ends else ([Affine()], [Affine()])
        return graph, Wiring(
            first=minimum(*set(first)) - equations.reach,
            last=maximum(*set(last)),
            thresholds=thresholds,
            switches=Scalars.of(switches, {}),
            cycles=self._cycles,
            ports=tuple(self._ports),
            counts=len(marks),
            stores=tuple((name, at) for name, at, _ in unrolled.stores),
            finals=Scalars.of([value for *_, value in unrolled.stores], tallies),
            early_faults=Scalars.of([each for each in faults if each.known], {}),
            late_faults=Scalars.of([each for each in faults if not each.known], tallies),
        )

    def _masks(self, needed: set[Bits]) -> tuple[tuple[Affine, ...], list[Term]]:
        sources = self._plan.equations.sources
        thresholds = {key: x for key, x in sources.thresholds.items() if x in needed}
        switches = {key: x for key, x in sources.switches.items() if x in needed}
        stand_ins = [*thresholds.values(), *switches.values()]
        masks = Stream("masks", Scalar.BOOL, max(len(stand_ins), 1))  # constants need a length too
        routine = nest_ports.masks(self._clock, masks, self._shape.block_bits)
        self._assembly.kernel("masks", routine, [self._clock], [masks])
        self._given.update(zip(stand_ins, self._assembly.read(masks), strict=False))
        return tuple(thresholds), list(switches)

    def _loads(self, needed: set[Bits]) -> None:
        assembly, clock = self._assembly, self._clock
        flags: dict[str, list[tuple[Track, Bits, Origin]]] = {}
        for track, (stand_ins, origin) in self._plan.equations.sources.tracks.items():
            if needed.isdisjoint(stand_ins):
                # It may have dropped out only because its values were taken to be small.
                self._port("flags" if len(stand_ins) == 1 else "bytes", [track], origin)
                continue
            if len(stand_ins) == 1:
                flags.setdefault(track.array, []).append((track, stand_ins[0], origin))
                continue
            name, text = self._port("bytes", [track], origin), Stream(track.array, Scalar.U8)
            routine = nest_ports.load_bytes(
                name, self._types[track.array], clock, text, self._shape
            )
            assembly.kernel("load", routine, [clock], [text])
            self._given.update(zip(stand_ins, assembly.transpose(text), strict=True))
        for array, group in flags.items():
            tracks, stand_ins, origins = zip(*group, strict=True)
            name, rows = (
                self._port("flags", list(tracks), origins[0]),
                Stream(array, Scalar.BOOL, len(group)),
            )
            period = self._cycles[array].period if array in self._cycles else 0
            scalar = self._types.get(array, Scalar.BOOL)
            routine = nest_ports.load_flags(name, scalar, clock, rows, self._shape, period)
            assembly.kernel("load", routine, [clock], [rows])
            self._given.update(zip(stand_ins, assembly.read(rows), strict=True))

    def _outputs(self, solved: dict[Bits, Bits], marks: list[Bits]) -> Graph:
        assembly, equations, clock = self._assembly, self._plan.equations, self._clock
        ordered = sorted(equations.outputs, key=lambda x: (x[0].variable.name, x[0].start))
        arrays = {v: list(rows) for v, rows in itertools.groupby(ordered, lambda x: x[0].variable)}
        sets = {
            f"new {array.name}": [solved[each] for _, *pair in rows for each in pair]
            for array, rows in arrays.items()
        }
        if marks or not sets:
            sets["marks"] = marks or [assembly.algebra.zeros]
        outputs = assembly.program(self._plan.nest.name, **sets)
        for (array, rows), stream in zip(arrays.items(), outputs, strict=False):
            tracks = [equations.track(row) for row, *_ in rows]
            name = self._port("store", tracks, rows[0][0].writers[-1].origin)
            done = Stream(f"stored {array.name}", Scalar.U8)
            routine = nest_ports.store(name, array.type, clock, stream, done, self._shape)
            assembly.kernel("store", routine, [clock, stream], [done])
            assembly.sink(done)
        if "marks" in sets:
            assembly.sink(assembly.count(outputs[-1]))
        return assembly.graph()

    def _port(
        self, kind: Literal["flags", "bytes", "store"], tracks: list[Track], origin: Origin
    ) -> str:
        name = f"port {len(self._ports)}"
        as_bytes = self._plan.equations.binary.get(tracks[0].array)
        self._ports.append(Port(name, kind, tuple(tracks), origin.text, origin.span, as_bytes))
        return name
