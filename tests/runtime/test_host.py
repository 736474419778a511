"""Named processors, the host, and the default number of threads."""

import os

import pytest

from polyopt.base.errors import InputError, ScheduleError
from polyopt.runtime import host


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
    monkeypatch.setattr(host, "cgroup_cores", lambda: quota)
    assert host.default_threads() == threads


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ("3:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
        ("", {}, None),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, cores):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert host.cgroup_cores(tmp_path / "membership", tmp_path) == cores
