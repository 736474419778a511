"""The tables of int64 words through which the native driver sees a pipeline.

An arena holds the header, a blank table, a desk for each thread, and one or more instances. An
instance is a copy of the table, followed by the kernels' states and the buffers. Records refer to
each other by their word in the table, and to the instance's memory by its byte in the instance.
"""

from __future__ import annotations

LINE_WORDS = 8
ENDLESS = 1 << 56  # more items than any stream has

# How the threads share the work.
TASKS, DATA_PIPELINE, PIPELINE = range(3)


class Shape:
    """The fields of one kind of record, which fills whole cache lines."""

    def __init__(self, *fields: str) -> None:
        self.offsets = {name: at for at, name in enumerate(fields)}
        self.words = -(-len(fields) // LINE_WORDS) * LINE_WORDS

    def record(self, **values: int) -> list[int]:
        words = [0] * self.words
        for name, value in values.items():
            words[self.offsets[name]] = value
        return words


HEADER = Shape(
    "blank",  # the word of the arena at which the blank table starts
    "table_words",
    "cleared_bytes",  # of an instance, after its table: the states
    "stages",  # the stages come first in the table, and the channels next
    "channels",
    "sources",  # where the table lists them, and then the sinks
    "source_count",
    "sink_count",
    "desks",
    "desk_words",
    "most_ports",
    "instances",
    "instance_words",
    "arguments",  # the word of the arena at which the kernels' arguments start
    "cycles",  # likewise, a count for each stage and one for the whole run
    "blocked",  # likewise, for each stage a flag that it never ended
    "ticket",  # the next job or segment
    "progress",  # signalled when a stage has moved
    "finished",
)

# Each thread's. It is followed by a cursor for each port, and by a kernel's report and frame.
DESK = Shape(
    "present",
    "stalled",  # one more than the progress at which this thread last found nothing to do
)

CURSOR = Shape(
    "position",
    "span",  # the items that are there from it on, or that there is room for
    "address",
    "offset",  # of the position in the buffer, in items
    "count",  # the items that the kernel was shown
    "closed",  # whether an input ends with the span
)

STAGE = Shape(
    "kernel",
    "state",
    "inputs",  # its ports are adjacent
    "outputs",
    "end",
    "arguments",
    "argument_count",
    "most",  # firings in one visit
    "tail",
    "stateless",
    "paced",  # whether an input has an exact rate
    "owner",  # its thread in a pipeline
    "ended",
    "turn",  # signalled when the next segment may begin
    "published",  # signalled when a segment is finished
    "busy",
)

PORT = Shape(
    "channel",
    "items",
    "ahead",
    "exact",
    "most",  # the items shown in one call, if the rate is not exact
    "spare",  # where the last items are padded
    "next_reader",  # of the same channel, or zero
    "claimed",  # the position up to which firings have begun
    "released",  # of a reader, the position before which it needs nothing
)

CHANNEL = Shape(
    "address",  # relative to the instance until a job begins
    "item_bits",
    "granule",
    "capacity",  # of a ring. Sources and sinks are the caller's memory, and never wrap
    "margin",
    "first_reader",
    "room",  # of a sink; otherwise negative
    "origin",  # of a source or a sink, the position at which the caller's memory starts
    "produced",
    "closed",
)
