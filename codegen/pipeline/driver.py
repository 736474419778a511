"""The native pipeline driver: the ways in which threads share the stages of a stream graph.

It is the same code for every graph, and reads the graph from `runtime.pipeline.tables`. No way
waits for a thread that has not begun, so all of them work when the pool has fewer threads to give.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from polyopt.codegen import low
from polyopt.codegen.low.script import Value
from polyopt.codegen.pipeline.driver_records import Driver, Instance, Row
from polyopt.codegen.pipeline.driver_visit import Visit
from polyopt.runtime.pipeline import tables

_PLENTY_OF_CYCLES = 1 << 40  # the caller has already chosen the number of threads


def driver_function() -> low.Function:
    driver = Driver()
    header, arena = driver.header, driver.arena
    with driver.for_(0, header["stages"]) as number:
        arena[header["cycles"] + number] = arena[header["blocked"] + number] = 0
    started = driver.service("clock")
    for sharing, write in _WAYS.items():
        with driver.if_(driver.sharing.eq(sharing)):
            write(driver)
    arena[header["cycles"] + header["stages"]] = driver.service("clock") - started
    return replace(driver.function("drive"), disjoint=False)


def _tasks(driver: Driver) -> None:
    """Each thread takes whole jobs, and passes each segment through all the stages."""
    driver.header["ticket"] = 0
    with driver.parallel(driver.threads, _PLENTY_OF_CYCLES) as thread:
        instance, desk = Instance(driver, thread), driver.desk(thread)
        with driver.loop():
            job = driver.header.add("ticket", 1)
            driver.break_if((job >= driver.job_count) | driver.stopped())
            instance.begin(job)
            with driver.loop():
                moved = driver.var(driver.flag(False))
                with instance.stages() as (number, stage):
                    moved.set(moved | _visit_alone(driver, instance, desk, number, stage))
                driver.break_if(~moved | driver.stopped())
            instance.conclude(job)


def _visit_alone(driver: Driver, instance: Instance, desk: Row, number: Value, stage: Row) -> Value:
    visit = Visit(driver, instance, desk, number, stage)
    with driver.if_(~driver.stopped()):  # else a failed kernel may have left its output unwritten
        visit.claim()
        visit.run()
        visit.publish()
    return visit.moved


def _data_pipeline(driver: Driver) -> None:
    """Threads draw segments and take them through all the stages, keeping their order at each.

    This is Lin's algorithm 5. A stateless stage is held only while its firings are claimed.
    """
    header, instance = driver.header, Instance(driver, 0)
    with driver.for_(0, driver.job_count) as job:
        instance.begin(job)
        header["ticket"] = 0
        with driver.loop():  # a thread leaves when it finds nothing, which may be too early
            header["progress"] = 0
            with driver.parallel(driver.threads, _PLENTY_OF_CYCLES) as thread, driver.loop():
                moved = _pass_segment(driver, instance, driver.desk(thread))
                driver.break_if(~moved)
                header.publish("progress", 1)
            driver.break_if(~header.has("progress"))
        instance.conclude(job)


def _pass_segment(driver: Driver, instance: Instance, desk: Row) -> Value:
    """Takes its turn at every stage even once the call has stopped, as others wait for theirs."""
    segment = driver.header.add("ticket", 1)
    moved = driver.var(driver.flag(False))
    with instance.stages() as (number, stage):
        visit = Visit(driver, instance, desk, number, stage)
        stage.wait("turn", segment)
        with driver.if_(~driver.stopped()):
            visit.claim()
        with driver.if_(stage.has("stateless")):
            stage.signal("turn")
        visit.run()
        stage.wait("published", segment)
        visit.publish()
        stage.signal("published")
        with driver.if_(~stage.has("stateless")):
            stage.signal("turn")
        moved.set(moved | visit.moved)
    return moved


def _pipeline(driver: Driver) -> None:
    """Each thread keeps to its own stages, and to those of threads that have not begun."""
    header, instance = driver.header, Instance(driver, 0)
    with driver.for_(0, driver.job_count) as job:
        instance.begin(job)
        header["progress"] = header["finished"] = 0
        with driver.for_(0, driver.threads) as thread:
            desk = driver.desk(thread)
            desk["present"] = desk["stalled"] = 0
        with driver.parallel(driver.threads, _PLENTY_OF_CYCLES) as thread:
            driver.desk(thread).add("present", 1)
            with driver.loop():
                seen = header.observe("progress")
                driver.break_if(header.observe("finished").ne(0))
                with driver.if_(~_tend_stages(driver, instance, thread)):
                    _stall(driver, thread, seen)
        instance.conclude(job)


def _tend_stages(driver: Driver, instance: Instance, thread: Value) -> Value:
    """Whether it is worth trying again at once."""
    again = driver.var(driver.flag(False))
    with instance.stages() as (number, stage):
        absent = driver.desk(stage["owner"]).observe("present").eq(0)
        with driver.if_(stage["owner"].eq(thread) | absent):
            with driver.if_(stage.add("busy", 1).eq(0)):
                moved = _visit_alone(driver, instance, driver.desk(thread), number, stage)
                stage.publish("busy", 0)
                with driver.if_(moved):
                    driver.header.signal("progress")
                    again.set(driver.flag(True))
            with driver.else_():
                again.set(driver.flag(True))
    return again


def _stall(driver: Driver, thread: Value, seen: Value) -> None:
    """Waits for progress, or ends the job if every thread has found nothing since the last."""
    header, desk = driver.header, driver.desk(thread)
    desk.add("stalled", seen + 1 - desk["stalled"])  # unlike `publish`, this is a full fence
    everyone = driver.var(driver.flag(True))
    with driver.for_(0, driver.threads) as number:
        other = driver.desk(number)
        absent = other.observe("present").eq(0)
        everyone.set(everyone & (absent | other.observe("stalled").eq(seen + 1)))
    with driver.if_(everyone & header.observe("progress").eq(seen) | driver.stopped()):
        header.publish("finished", 1)
        header.signal("progress")
    header.wait("progress", seen + 1)


_WAYS: dict[int, Callable[[Driver], None]] = {
    tables.TASKS: _tasks,
    tables.DATA_PIPELINE: _data_pipeline,
    tables.PIPELINE: _pipeline,
}
