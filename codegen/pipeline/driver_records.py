"""The driver's view of its tables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Script, Value
from polyopt.runtime.pipeline import tables
from polyopt.runtime.pipeline.tables import ENDLESS, PORT_WORDS
from polyopt.runtime.records import Record, places


class Driver(Script):
    """The driver's function. For each source and then each sink, a job has an address and a count.

    It leaves in their place the items that were taken or given. If `resuming`, the one job carries
    on from the last call. `final` has a bit for each source, which says that no more of it follows.
    """

    def __init__(self) -> None:
        super().__init__()
        self.arena = self.array("arena", Scalar.I64)
        self.jobs = self.array("jobs", Scalar.I64)
        self.base = self.scalar("base")  # the arena's address
        self.job_count = self.scalar("job_count")
        self.sharing = self.scalar("sharing")
        self.threads = self.scalar("threads")
        self.profiling = self.scalar("profiling", Scalar.BOOL)
        self.resuming = self.scalar("resuming", Scalar.BOOL)
        self.final = self.scalar("final")
        self.header = Row(self, self.constant(0), tables.Header)

    def address(self, word: Value) -> Value:
        return self.base + 8 * word

    def flag(self, initial: bool) -> Value:
        return self.constant(initial, Scalar.BOOL)

    def stopped(self) -> Value:
        return self.service("stopped").ne(0)

    def desk(self, thread: Value) -> Row:
        return Row(self, self.header["desks"] + thread * self.header["desk_words"], tables.Desk)


class Row:
    """Fields that other threads may be changing are reached by the methods, and not by `[]`."""

    def __init__(self, driver: Driver, word: Value, layout: type[Record]) -> None:
        self._driver, self.word, self._places = driver, word, places(layout)

    def __getitem__(self, field: str) -> Value:
        return self._driver.arena[self.word + self._places[field]]

    def __setitem__(self, field: str, value: Value | int) -> None:
        self._driver.arena[self.word + self._places[field]] = value

    def has(self, field: str) -> Value:
        return self[field].ne(0)

    def observe(self, field: str) -> Value:
        return self._service("observe", field)

    def publish(self, field: str, value: Value | int) -> None:
        self._service("publish", field, value)

    def add(self, field: str, amount: Value | int) -> Value:
        return self._service("add", field, amount)

    def signal(self, field: str) -> None:
        self._service("signal", field)

    def wait(self, field: str, times: Value) -> None:
        self._service("wait", field, times)

    def _service(self, name: str, field: str, *more: Value | int) -> Value:
        address = self._driver.address(self.word + self._places[field])
        return self._driver.service(name, address, *more)


class Instance:
    """One copy of the pipeline, which runs one job at a time."""

    def __init__(self, driver: Driver, number: Value | int) -> None:
        self._driver, self._header = driver, driver.header
        self.word = driver.header["instances"] + number * driver.header["instance_words"]
        self.address = driver.address(self.word)

    def port(self, word: Value) -> Row:
        return Row(self._driver, self.word + word, tables.PortRow)

    def buffer(self, word: Value) -> Row:
        return Row(self._driver, self.word + word, tables.BufferRow)

    @contextmanager
    def stages(self) -> Iterator[tuple[Value, Row]]:
        with self._driver.for_(0, self._header["stages"]) as number:
            word = self.word + number * tables.STAGE_WORDS
            yield number, Row(self._driver, word, tables.StageRow)

    def oldest_needed(self, buffer: Row) -> Value:
        driver = self._driver
        oldest, word = driver.var(ENDLESS), driver.var(buffer["first_reader"])
        with driver.while_(lambda: word.ne(0)):
            reader = self.port(word)
            oldest.set(oldest.min(reader.observe("released")))
            word.set(reader["next_reader"])
        return oldest

    def begin(self, job: Value) -> None:
        driver = self._driver
        with driver.if_(~driver.resuming):
            self._reset()
        with self.stages() as (_, stage):
            stage["turn"] = stage["published"] = 0
        with self._ends(job) as (buffer, is_source, at):
            origin = buffer["origin"]
            buffer["address"] = driver.jobs[at] - (origin * buffer["item_bits"] >> 3)
            with driver.if_(is_source):
                buffer["produced"] = origin + driver.jobs[at + 1]
                buffer["closed"] = (driver.final >> at // 2) & 1
            with driver.else_():
                buffer["room"] = origin + driver.jobs[at + 1]

    def _reset(self) -> None:
        driver, header = self._driver, self._header
        size = 8 * header["table_words"]
        driver.service("move", self.address, driver.address(header["blank"]), size)
        driver.service("clear", self.address + size, header["cleared_bytes"])
        first = header["stages"] * tables.STAGE_WORDS
        with driver.for_(0, header["buffers"]) as number:
            ring = self.buffer(first + number * tables.BUFFER_WORDS)
            ring["address"] = ring["address"] + self.address

    def conclude(self, job: Value) -> None:
        """Fills in the job's counts, and flags the stages that did not end."""
        driver = self._driver
        with self._ends(job) as (buffer, is_source, at):
            produced = buffer["produced"]
            reached = is_source.choose(self.oldest_needed(buffer).min(produced), produced)
            driver.jobs[at + 1] = reached - buffer["origin"]
            buffer["origin"] = reached
        with self.stages() as (number, stage), driver.if_(~stage.has("ended")):
            driver.service("publish", driver.address(self._header["blocked"] + number), 1)

    @contextmanager
    def _ends(self, job: Value) -> Iterator[tuple[Row, Value, Value]]:
        driver, sources = self._driver, self._header["source_count"]
        count = sources + self._header["sink_count"]
        with driver.for_(0, count) as at:
            buffer = self.buffer(driver.arena[self.word + self._header["sources"] + at])
            yield buffer, at < sources, 2 * (job * count + at)


class Port:
    """One of a stage's ports as a thread sees it, with that thread's cursor in it."""

    def __init__(
        self, driver: Driver, instance: Instance, desk: Row, stage: Row, word: Value
    ) -> None:
        self.shared = instance.port(word)
        self.buffer = instance.buffer(self.shared["buffer"])
        self.number = (word - stage["inputs"]) // PORT_WORDS
        cursor = desk.word + tables.DESK_WORDS + self.number * tables.CURSOR_WORDS
        self.cursor = Row(driver, cursor, tables.Cursor)
        self.is_input = word < stage["outputs"]
        self.items, self.ahead = self.shared["items"], self.shared["ahead"]
        self.exact = self.shared.has("exact")

    def size(self, items: Value) -> Value:
        """The bytes that hold so many items. A granule is a power of two."""
        less = self.buffer["granule"] - 1
        return ((items + less) & ~less) * self.buffer["item_bits"] >> 3
