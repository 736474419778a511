"""Batches on a real Dask cluster of two worker processes, on the loopback interface."""

import logging
import os
import random
import signal
import socket
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import polyopt
from polyopt.apps.batch import cluster
from polyopt.apps.batch.jobs import CHUNK_SECONDS, results_of
from polyopt.cli import main

distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as workers, distributed.Client(workers) as connected:
        yield connected


def hairpins(count):
    """Sequences whose most pairs are known, and differ from their neighbours'."""
    stems = random.Random(0).choices(range(100, 400), k=count)
    return stems, ["G" * stem + "AAA" + "C" * stem for stem in stems]


@pytest.mark.slow
def test_the_commands(client, tmp_path, capfd):
    stems, rnas = hairpins(40)
    path = tmp_path / "in.fa"
    path.write_text(">bad\nX\n" + "".join(f">{at}\n{rna}\n" for at, rna in enumerate(rnas)))
    flag = ["--scheduler", client.scheduler.address]
    assert main(["fold", str(path), *flag]) == 2
    out, err = capfd.readouterr()
    assert [line.split()[1] for line in out.splitlines()[2::3]] == [f"({n})" for n in stems]
    assert "in.fa:2: 'X' is not a nucleotide" in err
    assert main(["distance", "--strings", "kitten", "sitting", *flag]) == 0
    assert capfd.readouterr().out == "3\n"
    (tmp_path / "g").write_text("S -> S S | 'a'")
    path.write_text("a a a\nb\na\n")
    assert main(["parse", str(tmp_path / "g"), str(path), "--mode", "count", *flag]) == 0
    assert capfd.readouterr().out == "2\n0\n1\n"


def test_a_notice_comes_back_from_the_workers(client, tmp_path, capfd):
    (a := tmp_path / "a").write_text("MKUAC\n")
    (b := tmp_path / "b").write_text("MKSAC\nMKTAC\nMKTAC\n")
    assert main(["distance", str(a), str(b), "--scheduler", client.scheduler.address]) == 0
    (notice,) = capfd.readouterr().err.splitlines()
    assert notice.startswith(f"polyopt: note: {a}:1 and {b}:2: records with few of ACGTUN")


def test_editd(client, tmp_path, capfd):
    path = tmp_path / "in.fa"
    path.write_text(">a\nCCGATTACA\n>b\nTGTAATC\n")
    command = ["editd", "GATTACA", str(path), "-k", "1"]
    assert main(command) == main([*command, "--scheduler", client.scheduler.address]) == 0
    lines = capfd.readouterr().out.splitlines()
    assert (len(lines), lines[:3]) == (6, lines[3:])
    assert polyopt.editd("GATTACA", "CCGATTACA", 0, client=client)[0].start == 2
    (hit,) = polyopt.editd("AAA", "A" * 1_100_000, 0, client=client)  # too crowded for a worker
    assert hit.end == 1_100_000


@pytest.mark.slow
def test_a_worker_is_killed_midway(client):
    stems, rnas = hairpins(1200)
    got, victim = [], None
    pids = client.run(os.getpid)
    for folding in polyopt.fold_many(rnas, client=client):
        got.append(folding.pairs)
        if len(got) >= 200 and not victim:
            holding = [worker for worker, keys in client.has_what().items() if len(keys) > 1]
            if victim := next(iter(holding), None):
                os.kill(pids[victim], signal.SIGKILL)
    assert victim not in (None, *client.nthreads())
    assert got == stems


class Logged:
    """A job that notes who starts each record, and stalls the first time that it meets 5."""

    def __init__(self, log):
        self.log = log

    def cost(self, number):
        return CHUNK_SECONDS / 2

    def starters(self, number):
        lines = map(str.split, self.log.read_text().splitlines())
        return [int(pid) for each, pid in lines if int(each) == number]

    def run(self, numbers, threads):
        with self.log.open("a") as file:
            file.writelines(f"{number} {os.getpid()}\n" for number in numbers)
        if 5 in numbers and len(self.starters(5)) == 1:
            time.sleep(60)
        return [(number, os.getpid()) for number in numbers]


def test_the_work_of_a_killed_worker_is_run_again(client, tmp_path):
    job = Logged(tmp_path / "log")
    job.log.touch()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(list, results_of(job, range(40), client=client))
        while not (job.starters(5) or running.done()):
            time.sleep(0.01)
        os.kill(job.starters(5)[0], signal.SIGKILL)
        results = running.result()
    assert [number for number, _ in results] == list(range(40))
    victim, *_, heir = job.starters(5)
    assert victim != heir == results[5][1]


class Fatal:
    """A job that kills its worker at 2, and cannot write at 9."""

    def cost(self, number):
        return 0

    def run(self, numbers, threads):
        if 2 in numbers:
            os.kill(os.getpid(), signal.SIGKILL)
        if 9 in numbers:
            raise OSError("the disk is full")
        return numbers


def test_a_record_that_kills_workers_spares_its_chunk(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    results = list(map(str, results_of(Fatal(), [1, 2, 3], client=client)))
    assert results == ["1", "every worker that tried this record died", "3"]


def test_a_fault_on_a_worker_is_not_taken_for_a_lost_connection(client):
    with pytest.raises(polyopt.DeviceError, match=r"on the worker .*: the disk is full"):
        list(results_of(Fatal(), [9], client=client))


def test_losing_every_worker_gives_a_notice_and_a_new_one_finishes(monkeypatch):
    monkeypatch.setattr(cluster, "_RECOUNT_SECONDS", 0.2)
    with local_cluster(1) as workers, distributed.Client(workers) as connected:
        notices = []

        def rnas():
            workers.scale(0)
            while connected.nthreads():
                time.sleep(0.05)
            yield "GAAAC"

        def answer(message, *_, **__):
            notices.append(str(message))
            workers.scale(1)

        with warnings.catch_warnings():
            warnings.filterwarnings("always", "the cluster has")
            warnings.showwarning = answer
            assert list(polyopt.fold_many(rnas(), client=connected)) == [("(...)", 1)]
        assert notices == ["the cluster has no workers left; waiting for one"]


def test_dask_logs_nothing_to_the_terminal(client):
    logger = logging.getLogger("distributed.client")
    with cluster.connect(client.scheduler.address):
        assert not logger.isEnabledFor(logging.CRITICAL)
    assert logger.isEnabledFor(logging.CRITICAL)


def test_long_and_bad_pairs(client):
    pairs = [("a" * 20_000, "a" * 19_000), ([[]], []), ("ab", "b")]
    long, bad, short = polyopt.distance_many(pairs, client=client, return_errors=True)
    assert (long, type(bad), short) == (1000, polyopt.InputError, 1)


def test_a_scheduler_without_workers_that_then_goes_away():
    with local_cluster(0) as empty, distributed.Client(empty, timeout=1) as connected:

        def rnas():
            yield "GAAAC"
            connected.close()

        with (
            pytest.warns(UserWarning, match="no workers yet"),
            pytest.raises(polyopt.DeviceError, match="connection to the Dask scheduler was lost"),
        ):
            list(polyopt.fold_many(rnas(), client=connected))


def test_an_unreachable_scheduler(monkeypatch, capfd):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert main(["distance", "--strings", "a", "b", "--scheduler", address]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capfd.readouterr().err


def test_no_address_and_no_dask(monkeypatch, capfd):
    line = ["distance", "--strings", "a", "b", "--scheduler", ""]
    assert main(line) == 2
    assert "the scheduler's address is empty" in capfd.readouterr().err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(line) == 2
    assert "a cluster needs Dask: pip install" in capfd.readouterr().err


def test_something_that_is_not_a_client():
    with pytest.raises(polyopt.InputError, match=r"must be a distributed\.Client, not int"):
        next(polyopt.fold_many(["A"], client=2))
