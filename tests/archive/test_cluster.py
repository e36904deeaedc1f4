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

from leakwise import LeakwiseError
from leakwise.archive import read_results, score_to_table

SCHEDULER = "scheduler", "--port", "0"
WORKER = "worker", "--nthreads", "1", "--no-nanny"


@pytest.fixture
def start(tmp_path):
    """Starts a Dask process. With `bare`, it cannot import leakwise."""
    processes = []
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/leakwise.py").write_text("raise ModuleNotFoundError(\"No module named 'leakwise'\")")

    def start(*arguments, bare=False):
        folders = [tmp_path / "bare" if bare else Path(__file__).parent, os.environ.get("PYTHONPATH")]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders))),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0",
            "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
        }
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", tmp_path / "scheduler.json"]
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def address_when_ready(folder, workers):
    deadline = time.monotonic() + 120
    while not (folder / "scheduler.json").exists() or "}" not in (folder / "scheduler.json").read_text()[-3:]:
        assert time.monotonic() < deadline, "the scheduler did not start"
        time.sleep(0.1)
    address = json.loads((folder / "scheduler.json").read_text())["address"]
    if workers:
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
    return address


@pytest.mark.parametrize("bare", ["scheduler", "workers"])
def test_a_cluster_without_leakwise_gets_a_message(start, tmp_path, record, stand_in, bare):
    start(*SCHEDULER, bare=bare == "scheduler")
    if bare == "workers":
        start(*WORKER, bare=True)
    address = address_when_ready(tmp_path, workers=int(bare == "workers"))
    with pytest.raises(LeakwiseError, match=f"The Dask {bare} at .* cannot load leakwise"):
        score_to_table(record("a.wav"), "out.csv", stand_in, scheduler=address)


def test_a_cluster_writes_the_local_table_although_workers_die(start, tmp_path, record, stand_in):
    start(*SCHEDULER)
    workers = [start(*WORKER), start(*WORKER)]
    address = address_when_ready(tmp_path, len(workers))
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
    start(*WORKER), start(*WORKER)
    score_to_table(record("a.wav", "crash.wav", "z.wav"), "crashed.csv", stand_in, scheduler=address)
    assert [row["status"] for row in read_results("crashed.csv")] == ["ok", "unreadable", "ok"]

    score_to_table(record("a.wav", "hang.wav", "z.wav"), "hung.csv", stand_in, scheduler=address, timeout_s=1)
    assert ["given up" in (row["message"] or "") for row in read_results("hung.csv")] == [False, True, False]
