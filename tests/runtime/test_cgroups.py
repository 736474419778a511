"""Limits on memory and cores, read from mock trees laid out as Slurm, systemd and Docker do."""

import functools

import pytest

from polyopt.apps.batch import memory
from polyopt.base.errors import InputError
from polyopt.runtime import cgroups

V2 = "/ @ rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "{0} @/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n{0} @/memory rw - cgroup  rw,memory"
UNLIMITED = "9223372036854771712"


@pytest.fixture
def process(tmp_path):
    def make(mounts, membership, files):
        lines = ["/ / rw - ext4 /dev/sda1 rw", *mounts.replace("@", str(tmp_path)).splitlines()]
        mountinfo = "\n".join(f"30 20 0:26 {line}" for line in lines)
        for name, text in {"self/mountinfo": mountinfo, "self/cgroup": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path / "self"

    return make


def quota(folder, microseconds):
    prefix = f"cpu,cpuacct/{folder}/cpu.cfs"
    return {f"{prefix}_quota_us": microseconds, f"{prefix}_period_us": 100}


@pytest.mark.parametrize(
    ("mounts", "membership", "files", "cores"),
    [
        (V2, "0::/", {"cpu.max": "max 100000"}, None),
        (V2, "0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        (V2, "0::/a", {"b/cpu.max": "100000 100000"}, None),
        (V1.format("/"), "3:cpu,cpuacct:/a\n2:cpuset:/b", quota("", 50) | quota("a", -1), 1),
        (V1.format("/"), "3:cpu,cpuacct:/", quota("", -1), None),
        (V1.format("/docker/c"), "3:cpu,cpuacct:/docker/c/job", quota("job", 300), 3),
        (V1.format("/docker/c"), "3:cpu,cpuacct:/", quota("", 200), 2),
        ("", "", {}, None),
    ],
)
def test_cores(process, mounts, membership, files, cores):
    assert cgroups.cores(process(mounts, membership, files)) == cores


@pytest.mark.parametrize(
    ("mounts", "membership", "files", "spare"),
    [
        (V2, "0::/", {"memory.max": "max"}, None),
        (V2, "0::/", {"memory.max": 900}, 900),
        (V2, "0::/job/step", {"job/memory.max": 900, "job/step/memory.max": "max"}, 900),
        (V2, r"0::/a\x2db:c.scope", {r"a\x2db:c.scope/memory.max": 900}, 900),
        (
            V2,
            "0::/job/step",
            {
                "job/memory.max": 900,
                "job/memory.stat": "anon 500\nfile 350\nshmem 50",
                "job/step/memory.max": 600,
            },
            350,
        ),
        (
            V1.format("/") + "\n" + V2.replace("@", "@/unified"),
            "4:memory:/slurm/job/step\n3:cpu,cpuacct:/\n0::/",
            {
                "memory/memory.limit_in_bytes": UNLIMITED,
                "memory/slurm/job/memory.limit_in_bytes": 900,
                "memory/slurm/job/step/memory.limit_in_bytes": UNLIMITED,
            },
            900,
        ),
        (
            V1.format("/pod/c"),
            "4:memory:/pod/c",
            {
                "memory/memory.limit_in_bytes": UNLIMITED,
                "memory/memory.stat": "hierarchical_memory_limit 900\ntotal_cache 7\ntotal_rss 100",
            },
            800,
        ),
        ("", "", {}, None),
    ],
)
def test_memory(process, mounts, membership, files, spare):
    assert cgroups.spare_bytes(process(mounts, membership, files)) == spare


def test_a_limit_below_the_root_refuses_early(process, monkeypatch):
    job = process(V2, "0::/job/step", {"job/memory.max": 10**8})
    monkeypatch.setattr(cgroups, "spare_bytes", functools.partial(cgroups.spare_bytes, job))
    memory.require_memory(10**8, "this", "do less")
    with pytest.raises(InputError, match=r"0.2 GB of memory, and 0.1 GB is available; do less"):
        memory.require_memory(2 * 10**8, "this", "do less")


def test_a_system_without_cgroups(tmp_path):
    assert (cgroups.cores(tmp_path), cgroups.spare_bytes(tmp_path)) == (None, None)
