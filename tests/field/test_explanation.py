import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from leakwise import Detector, LeakwiseError
from leakwise.cli import main
from leakwise.field.explanation import explain
from leakwise.field.explanation import explaining as module
from leakwise.field.explanation.overview import Sketcher
from leakwise.model.file import load_model
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.scenes import TARGET
from leakwise.simulation.water import simulate_water


def write(path, samples, rate=8000):
    soundfile.write(path, np.transpose(samples), round(rate), subtype="FLOAT")
    return path


@pytest.fixture(scope="module")
def leak():
    return list(simulate_water(2, 30.0))[1].samples[0]


def test_the_explanation_is_of_the_detectors_own_verdict(tmp_path, leak):
    path = write(tmp_path / r"$x_$ 1.wav", leak)
    explanation = explain(path, tmp_path / "why.png")
    assert explanation.result.to_dict() == Detector().score_file(path).to_dict()
    findings = {finding.cue.name: finding for finding in explanation.findings}
    assert set(findings) == {"floor_db", "network", *(cue.name for cue in explanation.model.recipe.cues)}
    assert findings["floor_db"].value == explanation.result.floor_db
    assert findings["floor_db"].push > 0
    assert set(findings["floor_db"].usual) == {"leak", "no_leak"}
    assert set(explanation.features) <= set(explanation.model.recipe.feature_names) - {"mean"}
    assert sum(explanation.features.values()) == pytest.approx(1, abs=1e-4)
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_ultrasonic_features_are_named_by_band(tmp_path):
    clip = list(plant_clips(TARGET, 1))[1]
    explanation = explain(write(tmp_path / "a.wav", clip.samples, clip.sample_rate), model="ultrasonic")
    assert {"level in the band", "20.0-20.5 kHz", "39.5-40.0 kHz"} <= set(explanation.features)


@pytest.mark.parametrize("rate", [8000, 4096])
def test_gradients_are_taken_on_the_windows_that_were_scored(tmp_path, monkeypatch, leak, rate):
    heard = []
    monkeypatch.setattr(module, "_features", lambda model, windows: (heard.append(windows) or {}, ""))
    broken = leak.copy()
    broken[5000::40_000] = np.nan
    explanation = explain(write(tmp_path / "a.wav", [np.zeros_like(leak), broken], rate))
    channel, segment = explanation.channel, explanation.segment
    assert channel.channel == 1
    scores = channel.window_scores[(segment.start <= channel.window_times) & (channel.window_times < segment.end)]
    np.testing.assert_allclose(Detector().score_windows(heard[0]), scores[~np.isnan(scores)], atol=1e-4)


def test_saliency_is_the_slope_per_standard_deviation(leak):
    from leakwise.training.methods import restore
    from leakwise.training.networks.loop import predict
    from leakwise.training.saliency import saliency

    model = load_model("water")
    network = restore(model)[1].double()
    inputs = {name: array.astype(float) for name, array in model.recipe.inputs(leak[None, :4000]).items()}
    moved = inputs | {"features": inputs["features"] + np.eye(60)[2] * 1e-6 / float(network.scale[2])}
    slope = abs(float(predict(network, moved) - predict(network, inputs))) / 1e-6
    assert slope > 0
    assert saliency(network, inputs)["features"][0, 2] == pytest.approx(slope, rel=1e-3)


def test_all_but_the_gradients_works_without_torch(tmp_path, leak):
    code = (
        "import sys; sys.modules['torch'] = None; from leakwise.field.explanation import explain;"
        "e = explain(*sys.argv[1:]); print(len(e.findings) > 0, e.features, e.features_note)"
    )
    arguments = [write(tmp_path / "a.wav", leak), tmp_path / "why.svg"]
    printed = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    assert printed.stdout.startswith("True {} ") and "leakwise[train]" in printed.stdout
    assert "noise floor" in (tmp_path / "why.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("samples", [np.zeros(40_000), np.full(40_000, np.nan), np.arange(10) / 10])
def test_what_was_not_judged_is_drawn_as_such(tmp_path, samples):
    arguments = ["explain", str(write(tmp_path / "a.wav", samples)), "--out", str(tmp_path / "why.png")]
    called = CliRunner().invoke(main, arguments)
    assert (called.exit_code, called.stdout[:10]) == (1, "NOT JUDGED")
    assert (tmp_path / "why.png").exists()


def test_wrong_calls_name_their_cause(tmp_path, leak):
    path, photo = write(tmp_path / "a.wav", leak), tmp_path / "photo.png"
    photo.write_bytes(b"someone's own")
    with pytest.raises(LeakwiseError, match="already exists"):
        explain(path, photo)
    with pytest.raises(LeakwiseError, match="no channel 3"):
        explain(path, channel=3)
    (tmp_path / "text.wav").write_text("not sound")
    called = CliRunner().invoke(main, ["explain", str(tmp_path / "text.wav"), "--out", str(tmp_path / "why.png")])
    assert called.exit_code == 1 and "text.wav" in called.stderr


def test_the_overview_is_small_and_ignores_chunking():
    tone = np.sin(2 * np.pi * 1000 * np.arange(1_000_000) / 8000).astype(np.float32)
    overviews = []
    for pieces in (1, 777):
        sketcher = Sketcher(8000, len(tone))
        for piece in np.array_split(tone, pieces):
            sketcher.push(piece)
        overviews.append(sketcher.finish())
    assert len(overviews[0].extremes) <= 1000
    np.testing.assert_array_equal(overviews[0].extremes, overviews[1].extremes)
    assert set(overviews[1].power_db.argmax(axis=1)) == {32}


def test_the_quiet_spectrum_is_drawn_over_its_baseline(tmp_path, sounds, street_baseline):
    path = write(tmp_path / "a\x1b[2J.wav", sounds.street() + sounds.leak() / 10)
    explanation = explain(path, tmp_path / "why.svg", baseline=street_baseline, gradients=False)
    assert (explanation.result.verdict, explanation.baseline) == ("leak", street_baseline.expected.channels[0])
    ElementTree.parse(tmp_path / "why.svg")  # An escape code in the name would make it invalid.
    assert "baseline, with its spread" in (tmp_path / "why.svg").read_text(encoding="utf-8")
