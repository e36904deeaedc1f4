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
    detector, leak = lw.Detector(tmp_path / "m.onnx"), sounds.leak(seed=99) * GAIN / 4
    assert (water.score(leak, 8000).verdict, detector.score(leak, 8000).verdict) == ("unsure", "leak")
    assert detector.score(sounds.street(seed=99) * GAIN, 8000).verdict == "no_leak"
    assert adapted.report["helped"] == bool(leaks)  # Without leaks the base model was right already.
    for far in (leak * 1000, sounds.street() * GAIN / 30):
        result = detector.score(far, 8000)
        assert result.verdict == "unsure"
        assert "outside" in result.reasons[0]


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


def test_faint_leaks_labelled_no_leak_are_named_even_with_nothing_to_compare(sounds, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="False1 sounds like a leak"):
        adapt(clips(sounds.leak, False, 2), "water", tmp_path / "m.onnx")


def test_one_somewhat_quiet_site_is_not_taken_for_another_gain(water, sounds, tmp_path):
    usual = sum(water.model.rule.usual["no_leak"]["floor_db"]) / 2
    x = sounds.street() * 10 ** ((usual - 7 - water.score(sounds.street(), 8000).floor_db) / 20)
    rule = adapt(
        [Clip(name="a", samples=x[None], sample_rate=8000, leak=False)], "water", tmp_path / "m.onnx"
    ).model.rule
    assert rule.level == water.model.rule.level
    assert rule.leak_above > water.model.rule.leak_above


def test_sites_that_the_base_model_knows_are_not_called_held_out(sounds, tmp_path):
    first = adapt(clips(sounds.street, False, 3), "water", tmp_path / "a.onnx")
    second = adapt(clips(sounds.street, False, 3), tmp_path / "a.onnx", tmp_path / "b.onnx")
    assert (first.report["basis"], second.report["basis"]) == ("sites held out", "sites not held out")


def test_leaks_alone_are_refused(sounds, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="no_leak recording"):
        adapt(clips(sounds.leak, True, 2), "water", tmp_path / "m.onnx")
