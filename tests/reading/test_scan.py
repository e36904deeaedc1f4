import io
import os

import pyarrow.parquet
import pytest

from leakwise import LeakwiseError
from leakwise.reading import find_recordings

NUMBERS = "".join(f"0.{i:04},0.5\n" for i in range(400))


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names, content=b"x"):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return make


def parquet(**columns):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return file.getvalue()


def found(paths, **options):
    return [path.as_posix() for path in find_recordings(paths, **options)]


def test_case_is_ignored_and_macos_litter_skipped(make):
    make("c.wav", "b.Wav", "a.WAV", "._c.wav", "__MACOSX/d.wav")
    assert found(".") == found("**/*") == ["a.WAV", "b.Wav", "c.wav"]


def test_overlapping_paths_give_each_file_once_in_one_order(make, tmp_path):
    names = ["a/b/1.wav", "a/b.wav", "a b/1.wav", "a.wav", "x[1].wav"]
    make(*names)
    assert found(".") == found(reversed(names)) == found(["a b", "./a", "a/b", "*.wav", "x[1].wav"]) == names
    assert len(found([tmp_path, "."])) == len(names)


def test_only_what_cannot_be_a_recording_is_passed_over(make):
    others = {
        "README.txt": "Recorded in March 2024 by the night crew.\nSee the map.\n",
        "README.md": NUMBERS,
        "labels.csv": "path,label\n20240101_000000.wav,1\n",
        "list.txt": "20240101_000000.wav\n20240102_000000.wav\n",
        "photo.jpg": bytes(range(256)) * 20,
        "results.parquet": parquet(path=["a"], verdict=["leak"]),
        "run.log": "The logger woke up and went to sleep.\n" * 400,
        "sites.csv": "site,lat,lon\n" + "101,22.31,114.17\n" * 400,
    }
    recordings = {
        "clip.MOV": "x",
        "empty.csv": "",
        "export.asc": NUMBERS,
        "labelled.csv": "t,left,label\n" + NUMBERS.replace("\n", ",1\n"),
        "logger.001": bytes(range(256)) * 20,
        "named.csv": "file,time,x\n" + "".join(f"valve chamber seven.wav,{line}\n" for line in NUMBERS.split()),
        "no_extension": b"RIFF\0\0\0\0WAVE",
        "phone.m4a": "x",
        "rig.lvm": "x",
        "samples.parquet": parquet(time=[0.0], x=[0.5]),
        "titled.csv": "Site,Mill Lane\n" + NUMBERS,
        "wide.txt": NUMBERS.encode("utf-16"),
    }
    for name, content in (others | recordings).items():
        make(name, content=content)
    os.mkfifo("pipe")
    skipped = []
    assert found(".", on_skip=skipped.append) == list(recordings)
    assert skipped == sorted([*others, "pipe"])
    assert found("labels.csv") == ["labels.csv"]


def test_links_are_followed_but_not_in_circles(make):
    make("a/1.wav", "b/2.wav")
    os.symlink("../b", "a/b")
    os.symlink("../a", "a/again")
    os.symlink("nowhere", "a/dangling.wav")
    assert found("a") == ["a/1.wav", "a/b/2.wav", "a/dangling.wav"]


def test_absent_paths_are_never_dropped(make):
    make("a.wav")
    assert found(["a.wav", "typo"]) == ["a.wav", "typo"]
    with pytest.raises(LeakwiseError, match="typo"):
        find_recordings(["typo", "*.flac"])
