"""Named processors, the host, and the default number of threads."""

import mmap
import os
import runpy

import pytest

from polyopt.base.errors import InputError, ScheduleError
from polyopt.runtime import host, memory
from polyopt.runtime.native import support


@pytest.mark.parametrize(
    ("cpu", "figures"),
    [
        ("x86-64", (16, 16, False)),
        ("haswell", (32, 16, False)),
        ("skylake-avx512", (64, 32, True)),
        ("neoverse-n1", (16, 32, False)),
    ],
)
def test_named_processors(cpu, figures):
    machine = host.machine(cpu)
    assert (machine.vector_bytes, machine.vector_registers, machine.cheap_masks) == figures


def test_an_unknown_processor(capfd):
    with pytest.raises(ScheduleError, match=r"(?s)unknown cpu 'hasvell'.*haswell"):
        host.machine("hasvell")
    assert capfd.readouterr() == ("", "")


def test_what_the_host_can_run(monkeypatch):
    host.require_runnable(host.machine(None))
    older, haswell, newer, arm = map(host.machine, ["x86-64", "haswell", "znver4", "neoverse-n1"])
    monkeypatch.setattr(host, "_host", lambda: haswell)
    host.require_runnable(older)
    with pytest.raises(ScheduleError, match="lacks avx512bw"):
        host.require_runnable(newer)
    with pytest.raises(ScheduleError, match="is x86_64"):
        host.require_runnable(arm)


def test_threads_from_the_environment(monkeypatch):
    monkeypatch.setenv("POLYOPT_NUM_THREADS", " 7 ")
    assert host.default_threads() == 7


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5"])
def test_a_bad_number_of_threads(monkeypatch, setting):
    monkeypatch.setenv("POLYOPT_NUM_THREADS", setting)
    with pytest.raises(InputError, match="POLYOPT_NUM_THREADS must be a positive integer"):
        host.default_threads()


@pytest.mark.parametrize(("quota", "threads"), [(None, 4), (2, 2), (9, 4)])
def test_threads_follow_affinity_and_quota(monkeypatch, quota, threads):
    monkeypatch.delenv("POLYOPT_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(host.cgroups, "cores", lambda: quota)
    assert host.default_threads() == threads


def test_each_system_gets_its_own_calls_and_constants():
    def source(triple):
        return support.source(host.machine(None)._replace(triple=triple))

    linux, macos = source("aarch64-unknown-linux-gnu"), source("arm64-apple-darwin23.1.0")
    assert "@syscall(i64 98," in linux and "@clock_gettime(i32 1," in linux
    assert "@syscall" not in macos and "@clock_gettime(i32 6," in macos
    with pytest.raises(ScheduleError, match="Linux and macOS, and this is x86_64-unknown-freebsd"):
        source("x86_64-unknown-freebsd14.1")


@pytest.mark.parametrize(("system", "extra"), [("linux", 0x4000), ("darwin", 0)])
def test_sparse_memory_has_the_flags_of_its_system(monkeypatch, system, extra):
    monkeypatch.setattr("sys.platform", system)
    zeros, real, seen = runpy.run_path(memory.__file__)["zeros"], mmap.mmap, []
    monkeypatch.setattr(mmap, "mmap", lambda *given, flags: seen.append(flags) or real(*given))
    assert bytes(zeros(3, sparse=True)) == bytes(3)
    assert seen == [mmap.MAP_PRIVATE | extra]
