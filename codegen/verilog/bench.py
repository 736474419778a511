"""A test bench that runs the design twice on one input, and checks every result and its cycles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyopt.codegen.verilog.array import word_bits, word_text
from polyopt.codegen.verilog.text import bus, comment, indented
from polyopt.partitions.hardware.design import Design, bits_of
from polyopt.partitions.hardware.trace import Word

_PORTS = "clock reset start done error in_valid in_ready in_data out_valid out_ready out_data"

# Inputs change, and outputs are looked at, on the falling edge. The second run stalls both streams.
_RUNS = """\
always #1 clock = !clock;

integer run, at, cycles, wrong = 0;
initial begin
  @(negedge clock) @(negedge clock) reset = 0;
  for (run = 0; run < 2; run = run + 1) begin
    @(negedge clock);
    for (at = 0; at < LOADS; at = at + 1) begin
      in_data = ~given[at];
      repeat (run * (at % 3)) @(negedge clock);
      in_valid = 1;
      in_data = given[at];
      while (in_ready !== 1'b1) @(negedge clock);
      @(negedge clock) in_valid = 0;
    end
    repeat (3 * run) @(negedge clock);
    start = 1;
    @(negedge clock) start = 0;
    for (cycles = 0; done !== 1'b1; cycles = cycles + 1) @(negedge clock);
    if (cycles != CYCLES || error !== 1'b0) begin
      $display("%0d cycles where %0d were predicted, and error is %b", cycles, CYCLES, error);
      wrong = wrong + 1;
    end
    for (at = 0; at < RESULTS; at = at + 1) begin
      repeat (run * (at % 3)) @(negedge clock);
      if (out_valid !== 1'b1 || out_data !== expected[at]) begin
        if (wrong < 10) $display("result %0d is %h, and should be %h", at, out_data, expected[at]);
        wrong = wrong + 1;
      end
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
  #(20 * (LOADS + CYCLES + RESULTS + 10));
  $display("the design did not finish");
  $display("FAIL");
  $finish(0);
end"""


def bench(
    design: Design, stem: str, given: Mapping[Word, int], expected: Mapping[Word, int]
) -> list[str]:
    inputs, outputs = design.inputs, [*design.trace.outputs]
    cycles = design.placement.clock.cycles

    def filled(name: str, words: Sequence[Word], values: Mapping[Word, int]) -> list[str]:
        lines = []
        for at, word in enumerate(words):
            bits, note = values[word] % (1 << bits_of(word.variable.type)), word_text(design, word)
            number = f"{word_bits(words)}'h{bits:x}"
            lines.append(f"{name}[{at}] = {number};  {comment(f'for {note} = {values[word]}')}")
        return lines

    body = [
        f"localparam LOADS = {len(inputs)}, CYCLES = {cycles}, RESULTS = {len(outputs)};",
        "reg clock = 0, reset = 1, start = 0, in_valid = 0, out_ready = 0;",
        "wire done, error, in_ready, out_valid;",
        f"reg {bus(word_bits(inputs))}in_data = 0, given [0:LOADS];",
        f"wire {bus(word_bits(outputs))}out_data;",
        f"reg {bus(word_bits(outputs))}expected [0:RESULTS - 1];",
        f"{stem}_array array ({', '.join(f'.{each}({each})' for each in _PORTS.split())});",
        "",
        "initial begin",
        *indented([*filled("given", inputs, given), *filled("expected", outputs, expected)]),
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
