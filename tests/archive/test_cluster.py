"""On a real `dask scheduler` and real `dask worker` processes, all on loopback."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import Client

from leakwise.archive import read_results, score_to_table


@pytest.fixture
def cluster(tmp_path):
    processes = []
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]),
        "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0",
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
    }

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", tmp_path / "scheduler.json"]
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    try:
        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        deadline = time.monotonic() + 120
        while not (tmp_path / "scheduler.json").exists() or "}" not in (tmp_path / "scheduler.json").read_text()[-3:]:
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.1)
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, workers, lambda: start("worker", "--nthreads", "1", "--no-nanny")
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_writes_the_local_table_although_workers_die(cluster, record, stand_in):
    address, workers, add_worker = cluster
    record(*(f"in/{n}.wav" for n in range(300)))
    alive_at_kill = []

    def kill_one(done, total):
        if done and not alive_at_kill:
            alive_at_kill.append((workers[0].poll() is None, done < total / 2))
            workers[0].kill()

    score_to_table("in", "cluster.csv", replace(stand_in, pause_s=0.002), scheduler=address, progress=kill_one)
    score_to_table("in", "local.csv", stand_in)
    assert alive_at_kill == [(True, True)]
    assert Path("cluster.csv").read_bytes() == Path("local.csv").read_bytes()

    # This file takes one worker with its batch, and another when it is tried alone.
    add_worker(), add_worker()
    score_to_table(record("a.wav", "crash.wav", "z.wav"), "crashed.csv", stand_in, scheduler=address)
    assert [row["status"] for row in read_results("crashed.csv")] == ["ok", "unreadable", "ok"]
