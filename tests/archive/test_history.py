"""A result is reused only for the same content, and history goes only when asked and known to be gone."""

import errno
import io
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from leakwise import score_archive
from leakwise.archive import contents, read_results, score_to_table, sources

OUT = Path("out.csv")


def rows():
    return [(row["path"], row["verdict"] or row["status"], row["missing"]) for row in read_results(OUT)]


def write(name, samples):
    Path(name).parent.mkdir(exist_ok=True)
    soundfile.write(name, samples, 8000, "PCM_16")
    os.utime(name, (1e9, 1e9))


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def test_a_change_anywhere_is_scored_although_name_size_and_time_are_the_same(record, stand_in):
    samples = np.full(100_000, 0.25)
    write("in/a.wav", samples)
    score_to_table("in", OUT, stand_in)
    samples[23_456] = 0.75
    write("in/a.wav", samples)
    assert score_to_table("in", OUT, stand_in).reused == 0
    assert rows() == [("in/a.wav", "no_leak", True), ("in/a.wav", "leak", False)]


def test_a_card_that_keeps_no_time_of_change_is_told_by_its_content(record):
    write("a.wav", np.full(100_000, 0.25))
    status = os.stat("a.wav")
    before = sources._local_stamp("a.wav", status)
    write("a.wav", np.full(100_000, 0.75))
    assert sources._local_stamp("a.wav", status) != before


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="only Linux counts the bytes that a process reads")
def test_an_unchanged_file_is_not_read_whole_and_a_touched_one_is_not_scored(record, stand_in):
    write("in/a.wav", np.full(2_000_000, 0.25))
    score_to_table("in", OUT, stand_in, jobs=0)
    os.utime("in/a.wav")
    assert score_to_table("in", OUT, stand_in, jobs=0).reused == 1
    before = bytes_read()
    assert score_to_table("in", OUT, stand_in, jobs=0).reused == 1
    assert bytes_read() - before < 400_000
    assert stand_in.scored() == ["in/a.wav"]


def test_a_logger_that_overwrites_one_name_keeps_every_night(record, stand_in):
    for level in (0.25, 0.75, 0.125, 0.75):  # The second card comes back.
        record("in/last.wav", level=level)
        summary = score_to_table("in", OUT, stand_in)
    assert [(row["probability"], row["missing"]) for row in read_results(OUT)] == [
        (0.25, True),
        (0.125, True),
        (0.75, False),
    ]
    assert (summary.total, summary.missing) == (1, 2)
    score_to_table("in", OUT, stand_in, prune=True)
    assert rows() == [("in/last.wav", "leak", False)]


def test_a_second_card_in_another_place_keeps_the_first(record, stand_in, monkeypatch):
    out = OUT.absolute()
    for card, level in (("one", 0.75), ("two", 0.25)):
        record(f"{card}/a.wav", level=level)
        with monkeypatch.context() as patch:
            patch.chdir(card)
            score_to_table(".", out, stand_in)
        shutil.rmtree(card)
    assert rows() == [("a.wav", "leak", True), ("a.wav", "no_leak", False)]


@pytest.mark.parametrize("first", [5000, 700_000])
def test_a_file_that_was_still_being_written_has_one_row(record, stand_in, first):
    samples = np.linspace(0, 0.9, 3_000_000)
    for length in (first, len(samples)):
        write("in/a.wav", samples[:length])
        score_to_table("in", OUT, stand_in)
    assert rows() == [("in/a.wav", "leak", False)]


class FailingDisk:
    """Reads of the recordings fail at the given turns, counted over all of them."""

    def __init__(self, monkeypatch, fails):
        self.fails, self.turn = fails, 0
        disk = self

        class File(io.FileIO):
            def read(self, size=-1):
                disk.take_turn()
                return super().read(size)

            def readinto(self, buffer):
                disk.take_turn()
                return super().readinto(buffer)

        monkeypatch.setattr(contents, "open", lambda path, *_, **__: File(path), raising=False)

    def take_turn(self):
        self.turn += 1
        if self.fails(self.turn):
            raise OSError(errno.EIO, "Input/output error")


@pytest.mark.parametrize("length", [1000, 700_000])
def test_one_read_error_anywhere_changes_nothing(record, stand_in, monkeypatch, length):
    write("a.wav", np.linspace(0, 0.9, length))  # The leak is at the end.
    disk = FailingDisk(monkeypatch, lambda turn: False)
    assert [result.verdict for result in score_archive("a.wav", stand_in, jobs=0)] == ["leak"]
    for bad_turn in range(1, disk.turn + 1):
        FailingDisk(monkeypatch, lambda turn, bad_turn=bad_turn: turn == bad_turn)
        assert [result.verdict for result in score_archive("a.wav", stand_in, jobs=0)] == ["leak"]


def test_a_read_error_that_a_decoder_swallows_is_still_an_error(record, monkeypatch):
    write("a.wav", np.zeros(700_000))
    disk = FailingDisk(monkeypatch, lambda turn: False)
    fetching = contents.fetch("a.wav", None, None, lambda: None, digest=True)
    with pytest.raises(OSError, match="Input/output"), fetching as fetched, suppress(OSError):
        disk.fails = lambda turn: True
        fetched.source.read()


def test_a_lasting_read_error_is_reported_never_remembered_and_costs_no_history(record, stand_in, monkeypatch):
    record("in/a.wav", level=0.75)
    score_to_table("in", OUT, stand_in)
    record("in/a.wav", "in/b.wav")
    disk = FailingDisk(monkeypatch, lambda turn: True)
    summary = score_to_table("in", OUT, stand_in, jobs=0, prune=True)
    assert summary.failures == [f"in/{name}.wav: It could not be read (Input/output error)." for name in "ab"]
    assert rows() == [("in/a.wav", "leak", False), ("in/a.wav", "unreadable", False), ("in/b.wav", "unreadable", False)]
    disk.fails = lambda turn: False
    os.remove("in/b.wav")
    score_to_table("in", OUT, stand_in, jobs=0)
    assert rows() == [("in/a.wav", "leak", True), ("in/a.wav", "no_leak", False)]


def forbid(monkeypatch, folder):
    """As a folder of mode 000 is to anyone but root."""
    real_scandir, real_stat, folder = os.scandir, os.stat, os.path.abspath(folder)

    def guarded(function, is_forbidden):
        def call(path, *arguments, **options):
            if isinstance(path, str) and is_forbidden(os.path.abspath(path)):
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path, *arguments, **options)

        return call

    monkeypatch.setattr(os, "scandir", guarded(real_scandir, lambda path: path == folder))
    monkeypatch.setattr(os, "stat", guarded(real_stat, lambda path: path.startswith(folder + os.sep)))


@pytest.mark.parametrize("paths", [["in"], ["in/a.wav"], ["in/a.wav", "in/share"]])
@pytest.mark.parametrize("trouble", ["forbidden", "unmounted", "dangling link"])
def test_prune_keeps_what_is_out_of_reach(record, stand_in, monkeypatch, paths, trouble):
    record("in/a.wav", "in/gone.wav", "nas/b.wav")
    os.symlink("../nas", "in/share")
    if trouble == "unmounted":
        monkeypatch.setattr("leakwise.archive.run.mount_points", lambda sources: {os.path.abspath("nas")})
    score_to_table("in", OUT, stand_in)
    os.remove("in/gone.wav")
    if trouble == "forbidden":
        forbid(monkeypatch, "in/share")
    elif trouble == "unmounted":
        os.remove("nas/b.wav")
    else:
        shutil.rmtree("nas")
    summary = score_to_table(paths, OUT, stand_in, prune=True)
    assert (summary.missing, summary.unreachable) == (1, 1)
    assert [row for row in rows() if row[1] != "unreadable"] == [
        ("in/a.wav", "no_leak", False),
        ("in/share/b.wav", "no_leak", False),
    ]


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda folder: os.remove(f"{folder}/b.wav")])
def test_prune_keeps_a_named_folder_that_is_absent_or_empty(record, stand_in, take_away):
    record("in/a.wav", "share/b.wav")
    score_to_table(["in", "share"], OUT, stand_in)
    take_away("share")
    assert score_to_table(["in", "share"], OUT, stand_in, prune=True).unreachable == 1
    assert ("share/b.wav", "no_leak", False) in rows()


def test_a_private_linked_table_stays_so_and_so_does_its_journal(record, stand_in):
    record("in/a.wav")
    score_to_table("in", "share/results.csv", stand_in)
    os.chmod("share/results.csv", 0o600)
    OUT.symlink_to("share/results.csv")
    record("in/b.wav")
    backup = score_to_table("in", OUT, stand_in).backup
    assert OUT.is_symlink()
    assert len(list(read_results("share/results.csv"))) == 2
    assert {os.stat(path).st_mode & 0o777 for path in (OUT, backup, ".out.csv.leakwise-journal")} == {0o600}
