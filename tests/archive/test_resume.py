import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from leakwise import LeakwiseError
from leakwise.archive import read_results, score_to_table
from leakwise.archive.journal import journal_path

OUT = Path("out.csv")


def in_a_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    return child.exitcode


def clean_table(stand_in):
    score_to_table("in", "clean/out.csv", stand_in, jobs=1)
    return Path("clean/out.csv").read_bytes()


def marks():
    return {row["path"]: row["missing"] for row in read_results(OUT)}


def test_a_killed_run_resumes_to_the_table_of_a_clean_one(record, stand_in):
    record(*(f"in/{n}.wav" for n in range(200)))

    def die(done, total):
        if done > 50:
            os.kill(os.getpid(), signal.SIGKILL)

    assert in_a_child(lambda: score_to_table("in", OUT, stand_in, jobs=2, progress=die)) == -signal.SIGKILL
    assert not OUT.exists()
    Path(".out.csv.123.partial").write_text("path,sta")
    summary = score_to_table("in", OUT, stand_in, jobs=2)
    assert 50 < summary.reused < summary.total == 200
    assert OUT.read_bytes() == clean_table(stand_in)
    assert not list(Path().glob(".*.partial"))


def test_a_full_disk_is_named_and_resumed_from(record, stand_in):
    record(*(f"in/{n}.wav" for n in range(600)))

    def run_out_of_space():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
        with pytest.raises(LeakwiseError, match="Free space"):
            score_to_table("in", OUT, stand_in)

    assert in_a_child(run_out_of_space) == 0
    assert 0 < score_to_table("in", OUT, stand_in).reused < 600
    assert OUT.read_bytes() == clean_table(stand_in)


def test_only_what_is_new_changed_or_unread_is_scored_again(record, stand_in):
    names = record("in/site1/rec.flac", "in/site1/rec.wav", "in/site2/rec.wav")
    score_to_table("in", OUT, stand_in)
    assert stand_in.scored() == names == list(marks())
    assert score_to_table(Path("in").absolute(), OUT, stand_in).reused == 3
    assert list(marks()) == [os.path.abspath(name) for name in names]
    record("in/site1/rec.wav", "in/new.wav", level=0.75)
    os.utime("in/site1/rec.wav", (1, 1))
    Path("in/bad.wav").touch()
    assert score_to_table("in", OUT, stand_in).counts == {"leak": 2, "no_leak": 2, "unreadable": 1}
    assert stand_in.scored() == ["in/bad.wav", "in/new.wav", "in/site1/rec.wav"]
    score_to_table("in", OUT, stand_in)
    assert stand_in.scored() == ["in/bad.wav"]
    score_to_table("in", OUT, stand_in, prune=True)
    assert OUT.read_bytes() == clean_table(stand_in)


@pytest.mark.parametrize(
    ("name", "options"), [("other@2", {}), ("stand-in@1", {"sample_rate": 9}), ("stand-in@1", {"per": "event"})]
)
def test_another_model_or_setting_reuses_nothing(record, stand_in, name, options):
    record("in/a.wav")
    score_to_table("in", OUT, stand_in)
    assert score_to_table("in", OUT, replace(stand_in, name=name), **options).reused == 0


@pytest.mark.parametrize("paths", ["in", ["in/a.wav", "in/b.wav", "in/c.wav"]])
def test_rows_of_vanished_files_stay_until_pruned(record, stand_in, paths):
    record("in/a.wav", "in/b.wav", "in/c.wav", level=0.75)
    score_to_table(paths, OUT, stand_in)
    os.remove("in/b.wav")
    summary = score_to_table(paths, OUT, stand_in)
    assert (summary.missing, summary.total, summary.unjudged) == (1, 2, 0)
    assert marks() == {"in/a.wav": False, "in/b.wav": True, "in/c.wav": False}
    assert {row["verdict"] for row in read_results(OUT)} == {"leak"}
    score_to_table(paths, OUT, stand_in, prune=True)
    assert OUT.read_bytes() == clean_table(stand_in)


def test_a_mistyped_path_leaves_no_row_once_corrected(record, stand_in):
    record("in/a.wav")
    (failure,) = score_to_table(["in", "typo"], OUT, stand_in).failures
    assert failure.startswith("typo: ") and "No such file" in failure
    score_to_table("in", OUT, stand_in)
    assert marks() == {"in/a.wav": False}


def test_files_no_longer_named_are_left_out_but_remembered(record, stand_in):
    record("one/a.wav", "two/a.wav")
    score_to_table("one", OUT, stand_in)
    assert score_to_table("two", OUT, stand_in).left_out == 1
    assert marks() == {"two/a.wav": False}
    assert score_to_table(["one", "two"], OUT, stand_in).reused == 2


def test_a_moved_archive_has_no_missing_rows(record, stand_in, monkeypatch, tmp_path):
    record("in/a.wav")
    score_to_table("in", OUT, stand_in)
    monkeypatch.chdir(shutil.move(Path.cwd(), tmp_path / "moved"))
    assert score_to_table("in", OUT, stand_in).missing == 0
    assert len(list(read_results(OUT))) == 1


def test_two_runs_cannot_write_one_output(record, stand_in):
    record("a.wav")
    refusals = []

    def second_run(done, total):
        with pytest.raises(LeakwiseError, match="Another run") as refusal:
            score_to_table(".", OUT, stand_in)
        refusals.append(refusal)

    assert score_to_table(".", OUT, stand_in, progress=second_run).total == 1
    assert refusals


def test_a_scan_skips_our_own_outputs_and_what_is_excluded(record, stand_in):
    record("a.wav", "old/b.wav", "older.wav")
    for out in ("1.csv", "2.jsonl", "3.parquet", "4.csv", "1.csv"):
        assert score_to_table(".", out, stand_in, exclude=["old"]).total == 2


def test_nobody_elses_work_is_replaced(record, stand_in):
    record("a.wav")
    OUT.write_text("my notes\n")
    with pytest.raises(LeakwiseError, match="--force"):
        score_to_table(".", OUT, stand_in)
    score_to_table(".", OUT, stand_in, force=True)
    ours = OUT.read_bytes()
    OUT.write_bytes(ours.replace(b"missing", b"missing,crew"))
    with pytest.raises(LeakwiseError, match="--force"):
        score_to_table(".", OUT, stand_in)
    for edited in (ours.replace(b"no_leak", b"dug up"), ours[:-30], ours[: ours.index(b"\n") + 1]):
        OUT.write_bytes(edited)
        assert score_to_table(".", OUT, stand_in).backup.read_bytes() == edited
        assert OUT.read_bytes() == ours
    assert score_to_table(".", OUT, stand_in).backup is None


def test_a_journal_that_cannot_be_trusted_is_refused(record, stand_in):
    record("a.wav")
    with closing(sqlite3.connect(journal_path(OUT))) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(LeakwiseError, match="format 99"):
        score_to_table(".", OUT, stand_in)
    journal_path(OUT).write_bytes(b"junk" * 1000)
    with pytest.raises(LeakwiseError, match="damaged"):
        score_to_table(".", OUT, stand_in)


def test_memory_does_not_follow_the_number_of_files(record, stand_in):
    record("a.wav")
    peaks = []
    for nights in (1, 2, 20):
        for night in range(nights):
            os.makedirs(f"{nights}/{night}")
            for n in range(100):
                os.link("a.wav", f"{nights}/{night}/{n}.wav")
        tracemalloc.start()
        assert score_to_table(str(nights), f"{nights}.csv", stand_in, jobs=1).total == 100 * nights
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1800 * 50  # Less for each further file than one path takes.
