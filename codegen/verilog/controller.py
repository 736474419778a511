"""The controller: it loads, steps through the time hierarchy, and unloads."""

from __future__ import annotations

from polyopt.codegen.verilog.control import Control
from polyopt.codegen.verilog.text import INTEGER, bits_for, bus, comment, indented
from polyopt.partitions.hardware.clock import Clock, time_name
from polyopt.partitions.hardware.design import Design


def step_bits(design: Design) -> int:
    return bits_for(len(design.inputs) + design.placement.clock.cycles + 2)


def controller(design: Design) -> list[str]:
    loads, cycles = len(design.inputs), design.placement.clock.cycles
    width, results = step_bits(design), len(design.trace.outputs)
    turn = bits_for(results)
    return [
        comment(
            f"The step is 0 after a reset, then counts {loads} words in, then {cycles} cycles."
        ),
        f"reg {bus(width)}step;",
        f"reg {bus(turn)}unloaded;",
        "reg running;",
        f"assign in_ready = step != {width}'d0 && step < {width}'d{loads + 1};",
        "assign out_valid = done;",
        "always @(posedge clock) begin",
        f"  if (reset || (done && out_ready && unloaded == {turn}'d{results - 1})) begin",
        f"    step <= {width}'d0;",
        f"    unloaded <= {turn}'d0;",
        "    running <= 1'b0;",
        "    done <= 1'b0;",
        "    error <= 1'b0;",
        "  end else if (done) begin",
        f"    if (out_ready) unloaded <= unloaded + {turn}'d1;",
        "  end else if (running) begin",
        f"    step <= step + {width}'d1;",
        f"    running <= step != {width}'d{loads + cycles};",
        f"    done <= step == {width}'d{loads + cycles};",
        "    if (|faults) error <= 1'b1;",
        f"  end else if (step == {width}'d{loads + 1}) begin",
        "    running <= start;",
        f"  end else if (step == {width}'d0 || in_valid) begin",
        f"    step <= step + {width}'d1;",
        *["    running <= start;"] * (not loads),
        "  end",
        "end",
        "",
        *_counters(design.placement.clock),
    ]


def _counters(clock: Clock) -> list[str]:
    """A counter starts again when it and all after it are at their last values."""
    levels = range(len(clock.counters))
    now = Control({time_name(at): f"t{at}" for at in levels}, {})
    then = Control({time_name(at): f"next_t{at}" for at in levels}, {})
    lines, updates = [comment("The time: one counter for each level of the hierarchy.")], []
    for at, times in enumerate(clock.times):
        bits = bits_for(int(abs(times).max()) + 1) + 1
        lines.append(f"reg {bus(bits)}count{at};")
        lines.append(
            f"wire {INTEGER}t{at} = {{{{{32 - bits}{{count{at}[{bits - 1}]}}}}, count{at}}};"
        )
        updates.append(f"count{at} <= next_t{at}[{bits - 1}:0];")
    for at in levels[:0:-1]:
        inner = f" && t{at + 1}_ends" * (at + 1 in levels)
        lines.append(f"wire t{at}_ends = t{at} >= {now.value(clock.counters[at].last)}{inner};")
    for at, counter in enumerate(clock.counters):
        advanced = f"t{at + 1}_ends ? t{at} + 1 : t{at}" if at + 1 in levels else f"t{at} + 1"
        restarts = "!running" + f" || t{at}_ends" * (at > 0)
        lines.append(
            f"wire {INTEGER}next_t{at} = {restarts} ? {then.value(counter.first)} : {advanced};"
        )
    if len(levels) > 1:
        lines += [f"wire row_ends = t{levels[-1]}_ends;", "reg odd_row;"]
        updates.append("odd_row <= running && odd_row != row_ends;")
    return [*lines, "always @(posedge clock) begin", *indented(updates), "end"]
