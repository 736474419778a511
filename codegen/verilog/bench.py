"""A test bench that runs the design on several inputs, and checks every result and its cycles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from polyopt.codegen.verilog.array import word_bits, word_text
from polyopt.codegen.verilog.text import bus, comment, indented
from polyopt.partitions.hardware.design import Design, bits_of
from polyopt.partitions.hardware.trace import Word

_PORTS = "clock reset start done error in_valid in_ready in_data out_valid out_ready out_data"

# Inputs change, and outputs are looked at, on the falling edge. Every other run stalls the streams.
_RUNS = """\
always #1 clock = !clock;

integer run, stall, at, cycles, wrong = 0;
task require(input holds, input [8 * 40 - 1:0] complaint);
  if (holds !== 1'b1) begin
    if (wrong < 10) $display("run %0d, word %0d: %0s", run, at, complaint);
    wrong = wrong + 1;
  end
endtask

initial begin
  @(negedge clock) @(negedge clock) reset = 0;
  for (run = 0; run < RUNS; run = run + 1) begin
    stall = 1 - run % 2;
    for (at = 0; at < LOADS; at = at + 1) begin
      in_data = ~given[run * LOADS + at];
      repeat (stall * (at % 3)) @(negedge clock);
      in_valid = 1;
      in_data = given[run * LOADS + at];
      while (in_ready !== 1'b1) @(negedge clock);
      @(negedge clock) in_valid = 0;
    end
    repeat (3 * stall) @(negedge clock);
    require(!in_ready && !out_valid && !done, "it is not waiting for start");
    start = 1;
    @(negedge clock) start = 0;
    for (cycles = 0; done !== 1'b1; cycles = cycles + 1) @(negedge clock);
    require(cycles == CYCLES, "the cycles are not as predicted");
    require(!error, "error is high");
    for (at = 0; at < RESULTS; at = at + 1) begin
      repeat (stall * (at % 3)) @(negedge clock);
      require(out_valid && out_data === expected[run * RESULTS + at], "the result is wrong");
      out_ready = 1;
      @(negedge clock) out_ready = 0;
    end
  end
  $display("cycles: %0d", cycles);
  if (wrong == 0) $display("PASS");
  else $display("FAIL");
  $finish(0);
end

initial begin
  #(8 * RUNS * (LOADS + CYCLES + RESULTS + 10));
  $display("the design did not finish");
  $display("FAIL");
  $finish(0);
end"""


class Sample(NamedTuple):
    given: Mapping[Word, int]
    expected: Mapping[Word, int]


def bench(design: Design, stem: str, samples: Sequence[Sample]) -> list[str]:
    inputs, outputs = design.inputs, [*design.trace.outputs]
    cycles = design.placement.clock.cycles

    def filled(name: str, words: Sequence[Word], runs: Iterable[Mapping[Word, int]]) -> list[str]:
        width, notes = word_bits(words), [word_text(design, each) for each in words]
        rows = ((w, note, run[w]) for run in runs for w, note in zip(words, notes, strict=True))
        return [
            f"{name}[{at}] = {width}'h{value % (1 << bits_of(word.variable.type)):x};  "
            + comment(f"for {note} = {value}")
            for at, (word, note, value) in enumerate(rows)
        ]

    body = [
        f"localparam LOADS = {len(inputs)}, CYCLES = {cycles}, RESULTS = {len(outputs)};",
        f"localparam RUNS = {len(samples)};",
        "reg clock = 0, reset = 1, start = 0, in_valid = 0, out_ready = 0;",
        "wire done, error, in_ready, out_valid;",
        f"reg {bus(word_bits(inputs))}in_data = 0, given [0:RUNS * LOADS];",
        f"wire {bus(word_bits(outputs))}out_data;",
        f"reg {bus(word_bits(outputs))}expected [0:RUNS * RESULTS - 1];",
        f"{stem}_array array ({', '.join(f'.{each}({each})' for each in _PORTS.split())});",
        "",
        "initial begin",
        *indented(filled("given", inputs, (each.given for each in samples))),
        *indented(filled("expected", outputs, (each.expected for each in samples))),
        "end",
        "",
        *_RUNS.splitlines(),
    ]
    return [
        comment("The test bench. Its expected values come from running the nest in Python."),
        "`ifndef SYNTHESIS",
        "`ifndef VERILATOR",
        f"module {stem}_bench;",
        *indented(body),
        "endmodule",
        "`endif",
        "`endif",
    ]
