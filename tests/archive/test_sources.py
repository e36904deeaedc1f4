import shutil
import zipfile
from pathlib import Path

import fsspec
import pytest

from leakwise import LeakwiseError, score_archive
from leakwise.archive import read_results, score_to_table


@pytest.fixture
def nights(record):
    record("in/a b/20240101_0200.wav", "in/b[1].flac", "in/__MACOSX/c.wav")
    Path("in/labels.csv").write_text("path,label\nb[1].flac,leak\n")
    Path("in/empty.wav").touch()
    shutil.make_archive("nights", "zip", "in")
    shutil.make_archive("nights", "tar", "in")
    memory = fsspec.filesystem("memory")
    for path in [*Path("in").rglob("*.*"), Path("nights.zip")]:
        memory.pipe(f"/store/{path}", path.read_bytes())
    yield memory
    memory.rm("/store", recursive=True)


@pytest.mark.parametrize(
    ("source", "form"),
    [
        ("nights.zip", "zip://{}::nights.zip"),
        ("zip://**::nights.zip", "zip://{}::nights.zip"),
        ("tar://::nights.tar", "tar://{}::nights.tar"),
        ("memory://store/in", "memory://store/in/{}"),
        ("memory://store/nights.zip", "zip://{}::memory://store/nights.zip"),
    ],
)
def test_zipped_and_remote_archives_read_as_folders_do(nights, stand_in, source, form):
    results = list(score_archive(source, stand_in, jobs=0 if "memory" in source else 2))
    names = ["a b/20240101_0200.wav", "b[1].flac", "empty.wav"]
    assert [result.path for result in results] == [form.format(name) for name in names]
    assert [result.status for result in results] == ["ok", "ok", "unreadable"]
    assert results[0].start_time.hour == 2


def test_a_zip_resumes_member_by_member(nights, record, stand_in):
    score_to_table("nights.zip", "out.csv", stand_in)
    with zipfile.ZipFile("nights.zip", "a") as package:
        package.write(*record("new.wav"))
    summary = score_to_table("nights.zip", "out.csv", stand_in)
    assert (summary.total, summary.reused, summary.skipped) == (4, 2, 1)


def test_remote_files_change_and_vanish(nights, stand_in):
    score_to_table("memory://store/in", "out.csv", stand_in, jobs=0)
    nights.pipe("/store/in/b[1].flac", b"broken")
    nights.rm("/store/in/a b", recursive=True)
    score_to_table("memory://store/in", "out.csv", stand_in, jobs=0)
    rows = [(row["status"], row["missing"]) for row in read_results("out.csv")]
    assert rows == [("ok", True), ("ok", True), ("unreadable", False), ("unreadable", False)]


def test_a_source_that_cannot_be_listed_is_reported(record, stand_in):
    Path("broken.zip").write_text("junk")
    for source in ("broken.zip", "memory://nothing", "unheardof://a"):
        with pytest.raises(LeakwiseError, match="could not be listed"):
            score_archive(source, stand_in)
    results = score_archive([*record("a.wav"), "broken.zip"], stand_in)
    assert [result.status for result in results] == ["ok", "unreadable"]
