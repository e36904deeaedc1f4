"""What users stored with a released version still opens whole."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile

import leakwise as lw
from leakwise.archive import read_results, score_to_table
from leakwise.information import info, info_text

STORED = Path(__file__).with_name("0.1.0")
RECORDED = json.loads((STORED / "recorded.json").read_text())
MODELS = ["water-trained", "water-adapted", "ultrasonic-trained", "ultrasonic-adapted"]
TABLES = ["results.csv", "results.jsonl"]


def seeded_windows(shape):
    """From white noise to a rumble. RandomState's stream is the same in every NumPy."""
    noise = np.random.RandomState(0).standard_normal((8, *shape))
    rumble = np.geomspace(0.01, 30, 8).reshape(-1, *[1] * len(shape)) * noise.cumsum(-1) / 30
    return ((noise + rumble) / 1000).astype(np.float32)


def written_rows():
    """The rows as plain JSON gives them, with no help from leakwise."""
    rows = [json.loads(line) for line in (STORED / "results.jsonl").read_text(encoding="utf-8").splitlines()]
    return [row | {"start_time": row["start_time"] and datetime.fromisoformat(row["start_time"])} for row in rows]


def old_columns(row):
    return {name: row[name] for name in written_rows()[0]}


@pytest.mark.parametrize("name", MODELS)
def test_a_network_scores_windows_as_it_did(name):
    detector, recorded = lw.Detector(STORED / f"{name}.onnx"), RECORDED[name]
    scores = detector.score_windows(seeded_windows(recorded["window_shape"]))
    assert detector.name == recorded["name"]
    np.testing.assert_allclose(scores, recorded["window_scores"], atol=1e-3)  # Instruction sets round differently.


@pytest.mark.parametrize("name", MODELS)
def test_a_card_is_intact(name):
    card, recorded = info(STORED / f"{name}.onnx")["card"], RECORDED[name]["card"]
    assert {key: card[key] for key in recorded} == recorded


@pytest.mark.parametrize("name", MODELS)
def test_a_model_judges_a_recording(name):
    detector = lw.Detector(STORED / f"{name}.onnx")
    rate = detector.recipe.sample_rate
    result = detector.score(np.random.default_rng(0).normal(0, 0.01, 4 * rate), rate)
    assert (result.status, result.model) == ("ok", detector.name)
    assert result.excess_db is not None  # The migration gave it a baseline.


@pytest.mark.parametrize("table", TABLES)
def test_a_tables_rows_are_whole(table):
    rows = [old_columns(row) for row in read_results(STORED / table)]
    assert len(rows) == 8
    assert rows == written_rows()
    assert [row["path"] for row in rows if row["missing"]] == ["recordings/bridge_20240301_020000.wav"]


@pytest.mark.parametrize("table", TABLES)
def test_a_journal_keeps_its_history_when_another_night_is_scored(table, tmp_path, monkeypatch):
    for name in (table, f".{table}.leakwise-journal"):
        shutil.copy(STORED / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    soundfile.write("recordings/new.wav", np.random.default_rng(0).normal(0, 0.01, 32_000), 8000)

    summary = score_to_table("recordings", table, jobs=0)

    rows = {row["path"]: old_columns(row) for row in read_results(table)}
    assert rows.pop("recordings/new.wav")["status"] == "ok"
    assert rows == {row["path"]: row | {"missing": True} for row in written_rows()}
    assert summary.backup is None  # The journal knows the old table as its own, and not as an edited one.


def test_a_journals_files_that_are_still_there_are_scored_again_and_get_one_row(tmp_path, monkeypatch):
    for name in ("results.csv", ".results.csv.leakwise-journal"):
        shutil.copy(STORED / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    same, other = "recordings/bridge_20240302_020000.wav", "recordings/=mill_20240302_020000.wav"
    for name, seconds in ((same, 4), (other, 5)):  # The journal's recordings last 4 s.
        soundfile.write(name, np.random.default_rng(0).normal(0, 0.01, seconds * 8000), 8000)

    summary = score_to_table("recordings", "results.csv", jobs=0)

    rows = [(row["path"], row["duration_s"], row["missing"]) for row in read_results("results.csv")]
    assert (summary.total, summary.reused, len(rows)) == (2, 0, 9)
    assert [row for row in rows if not row[2]] == [(other, 5, False), (same, 4, False)]
    assert (other, 4, True) in rows
    assert score_to_table("recordings", "results.csv", jobs=0).reused == 2


@pytest.mark.parametrize("method", ["water", "ultrasonic"])
def test_an_adapted_model_keeps_its_gain(method):
    trained, adapted = (lw.Detector(STORED / f"{method}-{kind}.onnx") for kind in ("trained", "adapted"))
    rate, gain_db = trained.recipe.sample_rate, RECORDED[f"{method}-adapted"]["card"]["adaptation"]["gain_db"]
    noise = np.random.default_rng(0).normal(0, 0.003, 4 * rate)
    assert gain_db > 9
    before, after = trained.score(noise, rate), adapted.score(noise * 10 ** (gain_db / 20), rate)
    excess_db = [result.channels[0].segments[0].evidence["excess_db"] for result in (before, after)]
    assert excess_db[0] == pytest.approx(excess_db[1], abs=0.01)


@pytest.mark.parametrize(("name", "gain"), [("water-trained", 1), ("water-adapted", 8)])
def test_a_water_model_still_tells_a_leak_from_a_quiet_pipe(name, gain, sounds):
    detector = lw.Detector(STORED / f"{name}.onnx")
    assert detector.score(sounds.leak() * gain, 8000).verdict == "leak"
    assert detector.score(sounds.street() * gain, 8000).verdict == "no_leak"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_shown_explained_and_adapted_again(name, tmp_path):
    path = STORED / f"{name}.onnx"
    assert "As measured in training" in info_text(info(path))
    rate = lw.Detector(path).recipe.sample_rate
    soundfile.write(tmp_path / "normal.wav", np.random.default_rng(0).normal(0, 0.001, 4 * rate), rate, "FLOAT")
    assert lw.explain(tmp_path / "normal.wav", tmp_path / "why.png", model=path).findings
    if name.startswith("water"):
        adapted = lw.adapt(tmp_path / "normal.wav", path, tmp_path / "again.onnx", keep_suspects=True)
        assert lw.Detector(adapted.model).score_file(tmp_path / "normal.wav").excess_db == pytest.approx(0, abs=0.01)
