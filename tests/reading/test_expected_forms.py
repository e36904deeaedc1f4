"""Every file of the shared format set, against the answers that come with it."""

import csv
from pathlib import Path

import numpy as np
import pytest

from leakwise import UnreadableError, read
from leakwise.reading import find_recordings

ANSWERS = Path(__file__).resolve().parents[3] / "shared" / "formats" / "expected.csv"
ROWS = list(csv.DictReader(ANSWERS.read_text(encoding="utf-8").splitlines())) if ANSWERS.exists() else [{"path": ""}]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["path"])
def test_file_gives_its_expected_answer(shared, row):
    path, expect, options = shared / "formats" / row["path"], row["expect"], {}
    assert (path in find_recordings(path.parent)) == (expect != "skip")
    if expect in ("skip", "refuse"):
        with pytest.raises(UnreadableError) as refusal:
            read(path, sample_rate=4096)
        assert path.name in str(refusal.value)
        return
    if expect == "needs-rate":
        options = {"dtype": row["note"].split("dtype ")[1][:3]} if path.suffix == ".raw" else {}
        with pytest.raises(UnreadableError, match="--rate"):
            read(path, **options)
        options["sample_rate"] = float(row["sample_rate"])
    try:
        recording = read(path, **options)
    except UnreadableError:
        assert expect == "read-or-refuse"
        return
    is_mp3 = path.suffix == ".mp3"
    assert recording.sample_rate == float(row["sample_rate"])
    assert recording.samples.shape == (int(row["channels"]), pytest.approx(int(row["frames"]), abs=2304 * is_mp3))
    rms = np.sqrt(np.mean(recording.samples[0].astype(np.float64) ** 2))
    assert rms == pytest.approx(float(row["rms"]), rel=0.01 if is_mp3 else 1e-6)
    assert bool(recording.notes) == (expect == "read-with-warning")
    assert np.array_equal(read(path.read_bytes(), **options).samples, recording.samples)


def test_audiomoth_comment_gives_time_and_device(shared):
    recording = read(shared / "formats/opensoundscape/metadata.wav")
    assert (recording.start_time.isoformat(), recording.device) == ("2020-04-04T10:25:00+00:00", "24526B065D325963")


def test_broadcast_wav_gives_its_time(shared):
    assert read(shared / "formats/wavinfo/STE-000.wav").start_time.isoformat() == "2023-11-05T17:54:35"


def test_the_logger_folder_holds_51_recordings(real_data):
    assert len(list(find_recordings(real_data / "loggers"))) == 51
