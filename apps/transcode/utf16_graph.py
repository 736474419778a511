"""UTF-8 to UTF-16 on parallel bit streams, as in section 6.4 of Lin's thesis.

A code unit is computed at the byte that completes it, and the other positions are deleted.
"""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.parabix.deletion import compresses
from polyopt.codegen.pipeline.kernels import KernelScript
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.algebra import advance, lookahead, match_star
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.graph import Graph, Stream
from polyopt.runtime.pipeline.compiled import Rate


def utf16_graph(machine: Machine, big_endian: bool) -> Graph:
    """The sinks are the code units before the first error, and the count of bytes from it on."""
    assembly = Assembly()
    bits, keep, spoilt = _transcode(assembly.transpose(assembly.source("text")))
    first, second = (bits[8:], bits[:8]) if big_endian else (bits[:8], bits[8:])
    *halves, mask, rest = assembly.program(
        "u8u16", first=first, second=second, keep=[keep], spoilt=[spoilt]
    )
    # Closing the gaps in whole code units takes one instruction, where there is one, and not 16.
    late = compresses(machine, Scalar.U16)
    if not late:
        halves = [assembly.filter(each, mask) for each in halves]
    units = _interleave(assembly, [assembly.untranspose(each) for each in halves], machine)
    return assembly.graph(assembly.filter(units, mask) if late else units, assembly.count(rest))


def _transcode(b: Sequence[Bits]) -> tuple[list[Bits], Bits, Bits]:
    """The 16 bits of the units, where they are, and every position from the first error on."""
    ascii_, trail, lead = ~b[7], b[7] & ~b[6], b[7] & b[6]
    lead2, lead3, lead4 = lead & ~b[5], lead & b[5] & ~b[4], lead & b[5] & b[4]
    end2, end3, high, low = advance(lead2), advance(lead3, 2), advance(lead4, 2), advance(lead4, 3)
    stray = trail & ~(advance(lead) | end3 | high | low)
    spoilt = match_star(stray | _bad_leads(b, trail, lead2, lead3, lead4), trail.algebra.ones)

    # The payloads of the two bytes before. That of a two-byte lead has a zero for its sixth bit.
    back1, back2 = [advance(each) for each in b[:6]], [advance(each, 2) for each in b[:4]]
    plain = ascii_ | end2 | end3 | low
    unit = [each & plain for each in b[:6]]
    unit += [each & (end2 | end3 | low) for each in back1[:4]]
    unit += [each & (end2 | end3) for each in back1[4:]]
    unit += [each & end3 for each in back2]
    unit[6] |= ascii_ & b[6]

    # A high surrogate has the number of the plane less one, and the six bits that follow it.
    borrow, plane = high, []
    for each in (back1[4], back1[5], back2[0], back2[1]):
        plane.append(each ^ borrow)
        borrow &= ~each
    for at, each in enumerate([b[4], b[5], *back1[:4], *plane]):
        unit[at] |= each & high
    unit[10] |= low
    for at in (11, 12, 14, 15):
        unit[at] |= high | low
    return unit, (plain | high) & ~spoilt, spoilt


def _bad_leads(b: Sequence[Bits], trail: Bits, lead2: Bits, lead3: Bits, lead4: Bits) -> Bits:
    """The first bytes of malformed sequences. Past the end are zeros, which continue none."""
    cut = (lead2 | lead3 | lead4) & ~lookahead(trail)
    cut |= (lead3 | lead4) & ~lookahead(trail, 2) | lead4 & ~lookahead(trail, 3)
    from_a0, from_90 = lookahead(b[5]), lookahead(b[5] | b[4])
    zero = ~(b[3] | b[2] | b[1] | b[0])
    overlong = lead2 & ~(b[4] | b[3] | b[2] | b[1]) | zero & (lead3 & ~from_a0 | lead4 & ~from_90)
    surrogate = lead3 & b[3] & b[2] & ~b[1] & b[0] & from_a0
    too_large = lead4 & (b[3] | b[2] & (b[1] | b[0] | from_90))
    return cut | overlong | surrogate | too_large


def _interleave(assembly: Assembly, halves: Sequence[Stream], machine: Machine) -> Stream:
    units, width = Stream("units", Scalar.U16), machine.vector_bytes
    script = KernelScript(halves, [units])
    with script.for_(0, script.inputs[0].count, width) as at:
        first, second = (each.data.load(at, width) for each in script.inputs)
        for start in (0, width // 2):
            picks = [start + lane // 2 + lane % 2 * width for lane in range(width)]
            pairs = first.shuffle(picks, second)
            script.outputs[0].data[at + start] = pairs.view(Scalar.U16, width // 2)
    routine = script.routine([Rate(width), Rate(width)], [Rate(width)])
    assembly.kernel("interleave", routine, halves, [units])
    return units
