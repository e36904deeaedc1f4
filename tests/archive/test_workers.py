import multiprocessing
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from leakwise import LeakwiseError, score_archive, score_to_table
from leakwise.archive import allowed_cpus, pool


@pytest.mark.parametrize("jobs", [0, 1, 2])
def test_a_bad_file_costs_only_itself(record, stand_in, jobs):
    good = record(*(f"{n:03}.wav" for n in range(100)))
    record("bug.wav")
    Path("empty.wav").touch()
    Path("text.wav").write_text("hello\n")
    Path("link.wav").symlink_to("nowhere")
    results = list(score_archive(".", stand_in, jobs=jobs))
    assert [result.path for result in results] == [*good, "bug.wav", "empty.wav", "link.wav", "text.wav"]
    assert [result.status for result in results] == ["ok"] * 100 + ["unreadable"] * 4
    for result, cause in zip(results[100:], ["oops", "0 bytes", "a link", "holds text"], strict=True):
        assert cause in result.message


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_costs_only_its_file(record, stand_in, jobs):
    names = record(*(f"{n:03}{'crash' * (n in (0, 40, 41, 149))}.wav" for n in range(150)))
    results = list(score_archive(".", stand_in, jobs=jobs))
    assert [result.path for result in results] == names
    assert [result.status == "ok" for result in results] == ["crash" not in name for name in names]
    assert "worker crashed" in results[0].message
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_hangs_is_named_and_given_up(record, stand_in, jobs):
    names = record(*(f"{n:03}{'hang' * (n == 40)}.wav" for n in range(100)))
    results = list(score_archive(".", stand_in, jobs=jobs, timeout_s=1))
    assert [result.path for result in results] == names
    assert [result.message[:28] for result in results if result.status != "ok"] == ["040hang.wav: It was given up"]
    assert stand_in.scored().count("040hang.wav") == 1
    assert not multiprocessing.active_children()


def test_a_slow_batch_that_makes_progress_is_not_given_up(record, stand_in):
    record(*(f"{n}.wav" for n in range(15)))
    results = score_archive(".", replace(stand_in, pause_s=0.1), jobs=1, timeout_s=1)
    assert {result.status for result in results} == {"ok"}


def test_a_plant_recording_is_not_cleared_by_default(record):
    soundfile.write("plant.wav", np.random.default_rng(0).normal(0, 1e-3, 3 * 96_000), 96_000)
    assert [result.status for result in score_archive("plant.wav", jobs=0)] == ["unsupported"]
    assert score_to_table("plant.wav", "out.csv", jobs=0).counts == {"unsupported": 1}


def test_spawned_workers_give_the_same_results(record, stand_in, monkeypatch):
    monkeypatch.setattr(pool, "START_METHOD", "spawn")
    record("a.wav", "b.flac")
    spawned, here = ([result.to_dict() for result in score_archive(".", stand_in, jobs=jobs)] for jobs in (1, 0))
    assert spawned == here


def test_results_are_lazy_and_leaving_early_stops_the_workers(record, stand_in):
    record("0.wav")
    for n in range(1, 3000):
        os.link("0.wav", f"{n}.wav")
    results = score_archive(".", stand_in, jobs=2)
    assert not multiprocessing.active_children()
    assert next(results).path == "0.wav"
    assert len(multiprocessing.active_children()) == 2
    results.close()
    assert not multiprocessing.active_children()
    assert len(stand_in.scored()) < 1500


def test_a_few_files_start_one_worker(record, stand_in):
    results = score_archive(record("a.wav", "b.wav", "c.wav"), stand_in, jobs=8)
    next(results)
    assert len(multiprocessing.active_children()) == 1
    results.close()


@pytest.mark.parametrize(
    "option",
    [{"jobs": -1}, {"timeout_s": 0}, {"min_leak_s": -1}, {"rate": 8000}, {"sample_rate": -1}, {"time_pattern": "%H"}],
)
def test_a_wrong_call_fails_at_once(record, stand_in, option):
    with pytest.raises(LeakwiseError, match=next(iter(option))):
        score_archive(record("a.wav"), stand_in, **option)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "12800000 100000"}, 64),
        ({"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cores_are_the_lesser_of_affinity_and_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": "0::/pod/job\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert allowed_cpus(tmp_path) == expected
