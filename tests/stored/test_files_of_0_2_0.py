"""What users stored with version 0.2.0 still opens whole."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import leakwise as lw
from leakwise.archive import read_results, score_to_table

STORED = Path(__file__).with_name("0.2.0")
EXAMPLES = Path(__file__).parents[2] / "examples" / "recordings"
RECORDED = json.loads((STORED / "recorded.json").read_text())
METHODS = ["water", "ultrasonic"]


def example(method, label):
    return EXAMPLES / method / f"simulated_{'ultrasonic_' * (method == 'ultrasonic')}{label}.flac"


@pytest.mark.parametrize("name", RECORDED)
def test_a_model_keeps_its_network_card_and_weights(name):
    import onnx

    path, recorded = STORED / f"{name}.onnx", RECORDED[name]
    detector = lw.Detector(path)
    noise = np.random.RandomState(0).standard_normal((8, *recorded["window_shape"]))
    rumble = np.geomspace(0.01, 30, 8).reshape(-1, *[1] * (noise.ndim - 1)) * noise.cumsum(-1) / 30
    np.testing.assert_allclose(detector.score_windows((noise + rumble) / 1000), recorded["window_scores"], atol=1e-3)
    assert (detector.name, lw.info(path)["card"]) == (recorded["name"], recorded["card"])
    old = json.loads(next(entry.value for entry in onnx.load(path).metadata_props if entry.key == "leakwise"))["rule"]
    assert [detector.model.rule[part] for part in ("with_baseline", "usual")] == [old["with_baseline"], old["usual"]]
    assert detector.rule.least_network == old["guards"].get("unlike_a_leak")
    assert (detector.rule.sound is None) == (old["unknown_gain"] is None)


def test_the_guards_that_training_dropped_stay_dropped():
    assert lw.Detector(STORED / "water-trained.onnx").rule.dropped == {"no_leak": ("upsampled",)}
    assert lw.Detector(STORED / "ultrasonic-trained.onnx").rule.dropped == {}


def test_an_adapted_model_judges_by_its_own_baseline():
    detector = lw.Detector(STORED / "water-adapted.onnx")
    verdicts = [detector.score_file(example("water", label)).verdict for label in ("leak", "no_leak")]
    assert verdicts == ["leak", "no_leak"]


@pytest.mark.parametrize("method", METHODS)
def test_a_baseline_keeps_its_numbers_and_its_verdicts(method):
    path = STORED / f"{method}-baseline.json"
    baseline, stored = lw.Baseline.load(path), json.loads(path.read_text())
    for channel, old in zip(baseline.to_dict()["channels"], stored["channels"], strict=True):
        assert {name: channel[name] for name in old} == old
    results = [lw.Detector(method).score_file(example(method, label), baseline=path) for label in ("leak", "no_leak")]
    assert [result.reason_codes[0] for result in results] == ["band_rose", "usual_sound"]


def test_an_ultrasonic_baseline_still_finds_a_jet_that_lifts_its_bands_evenly():
    """It does not know the sound below the band, which tells such a jet from a change of gain."""
    usual = lw.read(example("ultrasonic", "no_leak"))
    even = usual.samples + 4 * lw.fft_weight(usual.samples[:, ::-1], usual.sample_rate, band=(18e3, 45e3))
    result = lw.Detector("ultrasonic").score(even, usual.sample_rate, baseline=STORED / "ultrasonic-baseline.json")
    assert result.verdict == "leak"


@pytest.mark.parametrize("method", METHODS)
def test_a_streams_alarm_stands_until_the_leak_stops(method):
    usual = lw.read(example(method, "no_leak"))
    stream = lw.Detector(method).stream(usual.sample_rate, state=(STORED / f"{method}-alarmed.state").read_bytes())
    assert (stream.alarm, stream.result().reason_codes[0]) == (True, "band_rose")
    for _ in range(12):
        stream.push(usual.samples)
    assert (stream.alarm, stream.result().verdict) == (False, "no_leak")


@pytest.mark.parametrize("method", METHODS)
def test_a_streams_doubt_keeps_its_words(method):
    rate = lw.read(example(method, "leak")).sample_rate
    result = lw.Detector(method).stream(rate, state=(STORED / f"{method}-unsure.state").read_bytes()).result()
    assert (result.verdict, result.reason_codes[0]) == ("unsure", "unrecorded")
    assert "--baseline" in result.reasons[0]


def test_a_result_reads_back_with_a_code_for_each_reason():
    stored = json.loads((STORED / "result.json").read_text())
    result = lw.Result.from_dict(stored)
    assert (result.verdict, list(result.reasons)) == (stored["verdict"], stored["reasons"])
    assert result.reason_codes == ("unrecorded",) * len(result.reasons)


def test_a_table_keeps_its_rows_when_another_recording_is_scored(tmp_path, monkeypatch):
    for name in ("results.csv", ".results.csv.leakwise-journal"):
        shutil.copy(STORED / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    shutil.copy(example("water", "leak"), "recordings/z.flac")
    with open("results.csv", encoding="utf-8-sig") as file:
        written = [(row["path"], row["reasons"], row["quiet_spectrum"]) for row in csv.DictReader(file)]

    assert score_to_table("recordings", "results.csv", jobs=0).backup is None

    rows = sorted(read_results("results.csv"), key=lambda row: row["path"])
    assert [(row["path"], row["reasons"], row["quiet_spectrum"]) for row in rows[:2]] == written
    assert [row["reason_codes"] and row["reason_codes"].split()[0] for row in rows] == [
        None,
        None,
        "loud_and_leak_like",
    ]
