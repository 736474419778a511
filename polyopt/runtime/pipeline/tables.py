"""The tables of int64 words through which the native driver sees a pipeline.

An arena holds the header, a blank table, a desk for each thread, and one or more instances. An
instance is a copy of the table, followed by the kernels' states and the buffers. Records refer to
each other by their word in the table, and to the instance's memory by its byte in the instance.
"""

from __future__ import annotations

from polyopt.runtime.records import Record, words

LINE_WORDS = 8
ENDLESS = 1 << 56  # more items than any stream has

# How the threads share the work.
TASKS, DATA_PIPELINE, PIPELINE = range(3)


def line_words(layout: type[Record]) -> int:
    """Each record fills whole cache lines."""
    return -(-words(layout) // LINE_WORDS) * LINE_WORDS


def frame_words(ports: int, arguments: int = 0) -> int:
    """Of a kernel's report and parameters."""
    return (1 + ports) + (3 + 2 * ports + arguments)


def lines(record: Record) -> list[int]:
    return [*record, *[0] * (-words(type(record)) % LINE_WORDS)]


class Header(Record):
    blank: int  # the word of the arena at which the blank table starts
    table_words: int
    cleared_bytes: int  # of an instance, after its table: the states
    stages: int  # the stages come first in the table, and the buffers next
    buffers: int
    sources: int  # where the table lists them, and then the sinks
    source_count: int
    sink_count: int
    desks: int
    desk_words: int
    most_ports: int
    instances: int
    instance_words: int
    arguments: int  # the word of the arena at which the kernels' arguments start
    cycles: int  # likewise, a count for each stage and one for the whole run
    blocked: int  # likewise, for each stage a flag that it never ended
    ticket: int  # the next job or segment
    progress: int  # signalled when a stage has moved
    finished: int


class Desk(Record):
    """Each thread's. After it come a cursor for each port, and a kernel's report and frame."""

    present: int
    stalled: int  # one more than the progress at which this thread last found nothing to do


class Cursor(Record):
    position: int
    span: int  # the items that are there from it on, or that there is room for
    address: int
    offset: int  # of the position in the buffer, in items
    count: int  # the items that the kernel was shown
    closed: int  # whether an input ends with the span


class StageRow(Record):
    kernel: int
    state: int
    inputs: int  # its ports are adjacent
    outputs: int
    end: int
    arguments: int
    argument_count: int
    most: int  # firings in one visit
    tail: int
    stateless: int
    paced: int  # whether an input has an exact rate
    owner: int  # its thread in a pipeline
    ended: int
    turn: int  # signalled when the next segment may begin
    published: int  # signalled when a segment is finished
    busy: int


class PortRow(Record):
    buffer: int
    items: int
    ahead: int
    exact: int
    most: int  # the items shown in one call, if the rate is not exact
    spare: int  # where the last items are padded
    next_reader: int  # of the same buffer, or zero
    claimed: int  # the position up to which firings have begun
    released: int  # of a reader, the position before which it needs nothing


class BufferRow(Record):
    address: int  # relative to the instance until a job begins
    item_bits: int
    granule: int
    capacity: int  # of a ring. Sources and sinks are the caller's memory, and never wrap
    margin: int
    first_reader: int
    room: int  # of a sink; otherwise negative
    origin: int  # of a source or a sink, the position at which the caller's memory starts
    produced: int
    closed: int


STAGE_WORDS, PORT_WORDS, BUFFER_WORDS = map(line_words, (StageRow, PortRow, BufferRow))
HEADER_WORDS, DESK_WORDS, CURSOR_WORDS = map(line_words, (Header, Desk, Cursor))
