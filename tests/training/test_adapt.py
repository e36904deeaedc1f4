import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.datasets.clips import Clip
from leakwise.training.adapt import adapt

GAIN = 0.04


def clips(make, leak, count):
    return [
        Clip(name=f"{leak}{i}", samples=make(seed=10 * i)[None] * GAIN, sample_rate=8000, leak=leak, group=f"{leak}{i}")
        for i in range(count)
    ]


@pytest.mark.parametrize("leaks", [0, 3])
def test_adapting_recovers_a_quiet_device(water, sounds, tmp_path, leaks):
    adapted = adapt(clips(sounds.street, False, 4) + clips(sounds.leak, True, leaks), "water", tmp_path / "m.onnx")
    detector, leak = lw.Detector(tmp_path / "m.onnx"), (sounds.street(seed=98) + sounds.leak(seed=99) / 4) * GAIN
    assert (water.score(leak, 8000).verdict, detector.score(leak, 8000).verdict) == ("unsure", "leak")
    assert detector.score(sounds.street(seed=99) * GAIN, 8000).verdict == "no_leak"
    assert detector.score(leak * 10, 8000).verdict == "leak"
    assert adapted.report["helped"]
    fallen_off = detector.score(sounds.street() * GAIN / 30, 8000)
    assert (fallen_off.verdict, fallen_off.reason_codes[0]) == ("unsure", "gain_changed")


def test_an_adapted_model_judges_any_number_of_channels(sounds, tmp_path):
    pair = np.stack([sounds.street(), sounds.street(seed=7) / 1.3])
    detector = lw.Detector(
        adapt([Clip(name="a", samples=pair, sample_rate=8000, leak=False)], "water", tmp_path / "m.onnx").model
    )
    assert [channel.excess_db for channel in detector.score(pair, 8000).channels] == pytest.approx([0, 0], abs=0.01)
    assert [detector.score(make(), 8000).verdict for make in (sounds.street, sounds.leak)] == ["no_leak", "leak"]


def test_a_lone_table_of_samples_is_normal_running_and_any_other_must_list_labels(sounds, tmp_path):
    samples = sounds.street()
    timed = np.column_stack([np.arange(len(samples)) / 8000, samples])
    np.savetxt(tmp_path / "normal.csv", timed, "%.6f", ",", header="Time (s),Amplitude", comments="")
    (tmp_path / "list.csv").write_text("recording,leak\nnormal.csv,0\n")
    for name in ("normal.csv", "list.csv"):
        detector = lw.Detector(adapt(tmp_path / name, "water", tmp_path / f"{name}.onnx").model)
        assert detector.score(samples, 8000).excess_db == pytest.approx(0, abs=0.1)
    (tmp_path / "list.csv").write_text("path,state\nnormal.csv,fine\n")
    with pytest.raises(lw.LeakwiseError, match="No header row names the columns path and label"):
        adapt(tmp_path / "list.csv", "water", tmp_path / "m.onnx")


def test_water_is_adapted_without_torch_or_any_extra(sounds, tmp_path):
    soundfile.write(tmp_path / "normal.wav", sounds.street(), 8000)
    hidden = "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'sklearn', 'matplotlib']))"
    code = f"{hidden}; import leakwise; leakwise.adapt('normal.wav', 'water', 'm.onnx')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert lw.Detector(tmp_path / "m.onnx").score(sounds.street(), 8000).excess_db == pytest.approx(0, abs=0.1)


def test_a_no_leak_recording_that_leaks_is_named_and_left_out(sounds, tmp_path):
    folder = tmp_path / "data" / "No Leak"
    folder.mkdir(parents=True)
    for name, x in {"a": sounds.street(), "b": sounds.street(seed=5), "hissing": sounds.leak()}.items():
        soundfile.write(folder / f"{name}.wav", x * GAIN, 8000, "FLOAT")
    call = ["adapt", str(folder.parent), "--model", "water", "--out", str(tmp_path / "m.onnx")]
    left_out, kept = (CliRunner().invoke(main, call + more).stdout for more in ([], ["--keep-suspects", "--force"]))
    assert "hissing.wav is labelled no_leak but sounds like a leak" in left_out
    assert ("on 2 recordings" in left_out, "on 3 recordings" in kept) == (True, True)
    assert "sites not held out" in left_out
    assert "dB quieter" in left_out


def test_a_plain_leak_labelled_no_leak_is_named_even_with_nothing_to_compare(sounds, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="False1 sounds like a leak"):
        adapt(clips(lambda seed: sounds.leak(seed=seed) / GAIN, False, 2), "water", tmp_path / "m.onnx")


def test_sites_that_the_base_model_knows_are_not_called_held_out(sounds, tmp_path):
    first = adapt(clips(sounds.street, False, 3), "water", tmp_path / "a.onnx")
    second = adapt(clips(sounds.street, False, 3), tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert (first.report["basis"], second.report["basis"]) == ("sites held out", "sites not held out")


def test_leaks_alone_are_refused(sounds, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="no_leak recording"):
        adapt(clips(sounds.leak, True, 2), "water", tmp_path / "m.onnx")
