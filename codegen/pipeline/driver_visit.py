"""A thread's visit to one stage: it claims firings, runs them, and publishes what they did."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Value
from polyopt.codegen.pipeline.driver_records import Driver, Instance, Port, Row
from polyopt.codegen.pipeline.kernels import Frame
from polyopt.runtime.pipeline import tables
from polyopt.runtime.pipeline.tables import ENDLESS, PORT_WORDS


class Visit:
    """Claims on a stage must be made one at a time, and published in the same order.

    Between the two, other threads may claim and run a stateless stage too.
    """

    def __init__(
        self, driver: Driver, instance: Instance, desk: Row, number: Value, stage: Row
    ) -> None:
        self._driver, self._instance, self._desk = driver, instance, desk
        self._number, self._stage = number, stage
        ports = driver.header["most_ports"]
        frame = desk.word + tables.DESK_WORDS + ports * tables.CURSOR_WORDS
        self._frame = Frame(driver.arena, frame, driver.address(frame), ports)

        self._firings = driver.var(0)
        self._fires = driver.var(driver.flag(False))
        self._ends = driver.var(driver.flag(False))
        self._in_tail = driver.var(driver.flag(False))  # an exact input has run out
        self._exhausted = driver.var(driver.flag(False))  # no input will get any longer
        # The tail is this fraction of a firing.
        self._tail_items, self._tail_unit = driver.var(0), driver.var(1)
        self.moved = driver.var(driver.flag(False))

    def claim(self) -> None:
        driver, stage = self._driver, self._stage
        with driver.if_(~stage.has("ended")):
            self._fires.set(driver.flag(True))
            self._survey_inputs()
            self._survey_outputs()
            with driver.if_(self._fires & stage.has("stateless")):
                self._ends.set(self._in_tail)
                with self._ports("inputs", "end") as port:
                    port.shared["claimed"] = port.shared["claimed"] + self._firings * port.items
            with driver.if_(self._ends):
                stage["ended"] = 1

    def _survey_inputs(self) -> None:
        driver, stage, firings = self._driver, self._stage, self._firings
        padded = driver.var(driver.flag(True))  # whether all that the tail reads has arrived
        firings.set(stage["most"])
        self._exhausted.set(driver.flag(True))
        self._tail_items.set(stage["tail"])
        with self._ports("inputs", "outputs") as port:
            closed = port.buffer.observe("closed").ne(0)  # first, so that the length is final
            span = port.buffer.observe("produced") - port.shared["claimed"]
            port.cursor["position"], port.cursor["span"] = port.shared["claimed"], span
            port.cursor["closed"] = closed.cast(Scalar.I64)
            starved = span < port.items + port.ahead
            self._exhausted.set(self._exhausted & closed)
            with driver.if_(port.exact):
                firings.set(firings.min((span - port.ahead).max(0) // port.items))
                self._in_tail.set(self._in_tail | closed & starved)
                enough = stage["tail"] * port.items + port.ahead
                padded.set(padded & (closed | (span >= enough) | stage["tail"].eq(0)))
                with driver.if_(span.min(enough) * self._tail_unit < self._tail_items * port.items):
                    self._tail_items.set(span)
                    self._tail_unit.set(port.items)
            with driver.else_():
                self._fires.set(self._fires & (closed | ~starved))
        self._fires.set(self._fires & self._in_tail.choose(padded, firings > 0))

    def _survey_outputs(self) -> None:
        driver, stage, firings = self._driver, self._stage, self._firings
        wanted = driver.var(stage["outputs"].eq(stage["end"]))
        with self._ports("outputs", "end") as port:
            position = port.shared["claimed"]
            limit = driver.var(port.buffer["room"])
            with driver.if_(limit < 0):
                limit.set(self._instance.oldest_needed(port.buffer) + port.buffer["capacity"])
            wanted.set(wanted | (limit < ENDLESS))
            room = (limit - position).min(port.buffer["capacity"])
            port.cursor["position"], port.cursor["span"] = position, room
            in_tail = port.exact & self._in_tail
            self._fires.set(self._fires & (room >= in_tail.choose(self._tail(port), port.items)))
            with driver.if_(port.exact):
                firings.set(firings.min(room // port.items))
        self._fires.set(self._fires & wanted)
        self._ends.set(~wanted)

    def _tail(self, port: Port) -> Value:
        """The port's items in the partial firings at the end."""
        return (self._tail_items * port.items + self._tail_unit - 1) // self._tail_unit

    def run(self) -> None:
        """Calls the kernel once, or again wherever a ring wraps round."""
        driver, stage = self._driver, self._stage
        with driver.if_(self._fires), driver.loop():
            firings = driver.var(self._firings)
            last = driver.var(stage.has("paced").choose(self._in_tail, self._exhausted))
            with self._ports("inputs", "end") as port:
                window = self._locate(port)
                with driver.if_(port.exact):
                    firings.set(firings.min((window - port.ahead).max(0) // port.items))
                with driver.else_():
                    count = port.cursor["count"] = window.min(port.shared["most"])
                    whole = stage.has("paced") | ~port.is_input | count.eq(port.cursor["span"])
                    last.set(last & whole)
            with self._ports("inputs", "end") as port:
                self._show(port, firings)
            self._invoke(last)
            with self._ports("inputs", "end") as port:
                self._advance(port)
                with driver.if_(port.cursor["span"] < port.items + port.ahead):
                    self._firings.set(0)
            self._ends.set(self._frame.has_finished())
            self._firings.set(self._firings - firings)
            driver.break_if(self._ends | (self._firings <= 0))

    def _locate(self, port: Port) -> Value:
        """Finds the cursor in its buffer, and gives the items that are adjacent from there."""
        buffer, cursor = port.buffer, port.cursor
        offset = cursor["position"] % buffer["capacity"]
        cursor["offset"], cursor["address"] = offset, buffer["address"] + port.size(offset)
        return cursor["span"].min(buffer["capacity"] + buffer["margin"] - offset)

    def _show(self, port: Port, firings: Value) -> None:
        """Puts the port's window in the frame. The tail is in spare memory, padded with zeros."""
        driver, cursor = self._driver, port.cursor
        address = driver.var(cursor["address"])
        with driver.if_(port.exact):
            cursor["count"] = firings * port.items
            with driver.if_(self._in_tail):
                cursor["count"] = self._tail(port)
                address.set(self._instance.address + port.shared["spare"])
                with driver.if_(port.is_input):
                    reach = self._stage["tail"] * port.items + port.ahead
                    driver.service("clear", address, port.size(reach))
                    there = port.size(cursor["span"].min(reach))
                    driver.service("move", address, cursor["address"], there)
        is_last = port.is_input & cursor.has("closed") & cursor["count"].eq(cursor["span"])
        self._frame.show(port.number, address, cursor["count"], is_last)

    def _invoke(self, last: Value) -> None:
        driver, stage = self._driver, self._stage
        ports = (stage["end"] - stage["inputs"]) // PORT_WORDS
        with driver.for_(0, stage["argument_count"]) as at:
            argument = driver.arena[driver.header["arguments"] + stage["arguments"] + at]
            self._frame.give(ports, at, argument)
        started = driver.var(0)
        with driver.if_(driver.profiling):
            started.set(driver.service("clock"))
        self._frame.invoke(stage["kernel"], self._instance.address + stage["state"], last)
        with driver.if_(driver.profiling):
            spent = driver.service("clock") - started
            driver.service("add", driver.address(driver.header["cycles"] + self._number), spent)

    def _advance(self, port: Port) -> None:
        driver, cursor = self._driver, port.cursor
        reported = self._frame.used(port.number).min(cursor["count"])
        used = port.exact.choose(cursor["count"], reported)
        with driver.if_(used > 0):
            self.moved.set(driver.flag(True))
            with driver.if_(~port.is_input):
                with driver.if_(port.exact & self._in_tail):
                    spare = self._instance.address + port.shared["spare"]
                    driver.service("move", cursor["address"], spare, port.size(used))
                self._mirror(port, cursor["offset"], cursor["offset"] + used)
            cursor["position"], cursor["span"] = cursor["position"] + used, cursor["span"] - used

    def _mirror(self, port: Port, start: Value, end: Value) -> None:
        """Makes the margin after a ring agree with the ring's first items."""
        driver, capacity, margin = self._driver, port.buffer["capacity"], port.buffer["margin"]
        ring = port.buffer["address"]
        beyond = ring + port.size(capacity)
        with driver.if_(end > capacity):
            driver.service("move", ring, beyond, port.size(end - capacity))
        with driver.if_(start < margin):
            skip, size = port.size(start), port.size(end.min(margin) - start)
            driver.service("move", beyond + skip, ring + skip, size)

    def publish(self) -> None:
        driver, stage = self._driver, self._stage
        with driver.if_(self._fires | self._ends):
            stateful = ~stage.has("stateless")
            with self._ports("inputs", "end") as port:
                position = port.cursor["position"]
                with driver.if_(stateful):
                    port.shared["claimed"] = position
                with driver.if_(port.is_input):
                    port.shared.publish("released", self._ends.choose(ENDLESS, position))
                with driver.else_():
                    port.buffer.publish("produced", position)
                    port.buffer.publish("closed", self._ends.cast(Scalar.I64))
            with driver.if_(self._ends & stateful):
                stage["ended"] = 1
            self.moved.set(self.moved | self._ends)

    @contextmanager
    def _ports(self, first: str, end: str) -> Iterator[Port]:
        driver, stage = self._driver, self._stage
        with driver.for_(stage[first], stage[end], PORT_WORDS) as word:
            yield Port(driver, self._instance, self._desk, stage, word)
