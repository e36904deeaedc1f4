import json

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.field.location import locate_files
from leakwise.field.simulated_pair import simulate_pair

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}


def run(*arguments):
    return CliRunner().invoke(main, ["locate", *map(str, arguments)])


def test_command_on_a_two_channel_file(pairs, tmp_path):
    soundfile.write(tmp_path / "pair.wav", pairs.leak().T, RATE)
    done = run(tmp_path / "pair.wav", "--distance", 150, "--speed", 1250, "--json", "--out", tmp_path / "pair.svg")
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["position"] == pytest.approx(41.3, abs=0.02)
    assert "Leak at 41.3" in (tmp_path / "pair.svg").read_text()
    swapped = run(tmp_path / "pair.wav", "--distance", 150, "--speed", 1250, "--channels", 1, 0)
    assert swapped.stdout.startswith("Leak at 108.7 +/- 0.")


@pytest.mark.parametrize("late", [0, 1000, -1000])
def test_two_files_need_the_users_word(pairs, tmp_path, late):
    a, b = pairs.leak()
    soundfile.write(tmp_path / "a.wav", a[max(-late, 0) :], RATE)
    soundfile.write(tmp_path / "b.wav", b[max(late, 0) :], RATE)
    call = [tmp_path / "a.wav", tmp_path / "b.wav", "--distance", 150, "--speed", 1250]
    refused = run(*call)
    assert refused.exit_code == 2 and "--synchronised" in refused.stderr
    assert run(*call, *(["--offset", late / RATE] if late else ["--synchronised"])).stdout.startswith("Leak at 41.3")


def test_stamps_that_contradict_the_user_are_pointed_out(pairs, tmp_path):
    paths = [tmp_path / "a_20240301_020000.wav", tmp_path / "b_20240301_020005.wav"]
    for path, samples in zip(paths, pairs.leak(), strict=True):
        soundfile.write(path, samples, RATE)
    assert "start 5 s apart" in locate_files(*paths, offset_s=0, **METAL).message


def test_files_at_two_rates_with_a_fractional_offset(pairs, tmp_path):
    a, b = simulate_pair(pairs.hiss(rate=2 * RATE), 2 * RATE, position=41.3, **METAL, noise="leak-like")
    soundfile.write(tmp_path / "a.wav", a, 2 * RATE)
    soundfile.write(tmp_path / "b.wav", b[1::2], RATE)
    location = locate_files(tmp_path / "a.wav", tmp_path / "b.wav", offset_s=0.5 / RATE, **METAL)
    assert location.position == pytest.approx(41.3, abs=0.01)
    with pytest.raises(lw.LeakwiseError, match="1 channel"):
        locate_files(tmp_path / "a.wav", **METAL)


def test_an_interleaved_raw_pair_needs_its_channel_count(pairs, tmp_path):
    np.column_stack(pairs.leak()).astype("<f4").tofile(tmp_path / "pair.raw")
    options = [tmp_path / "pair.raw", "--distance", 150, "--speed", 1250, "--rate", RATE, "--dtype", "float32"]
    assert "--file-channels" in run(*options).output
    assert "Leak at 41.3" in run(*options, "--file-channels", 2).output


def write(path, samples):
    soundfile.write(path, np.transpose(samples), RATE, "FLOAT")
    return path


def test_channels_that_start_apart_are_brought_together(pairs, tmp_path):
    nptdms = pytest.importorskip("nptdms")
    a, b = pairs.leak()
    channels = [
        nptdms.ChannelObject("pipe", name, samples, {"wf_increment": 1 / RATE, "wf_start_offset": start})
        for name, samples, start in (("a", a[:-128], 0.0), ("b", b[128:], 128 / RATE))
    ]
    with nptdms.TdmsWriter(tmp_path / "pair.tdms") as writer:
        writer.write_segment(channels)
    location = locate_files(tmp_path / "pair.tdms", **METAL)
    assert location.position == pytest.approx(41.3, abs=0.02)
    assert "b starts 31.25 ms after a" in location.message
    assert locate_files(tmp_path / "pair.tdms", channels=(1, 0), **METAL).position == pytest.approx(108.7, abs=0.02)
    # An offset that is given takes the place of the file's; it is not added to it.
    assert locate_files(tmp_path / "pair.tdms", offset_s=128 / RATE, **METAL).position == pytest.approx(41.3, abs=0.02)
    assert "check the offset" in locate_files(tmp_path / "pair.tdms", offset_s=0, **METAL).message


def test_sections_on_the_command_line_and_in_the_picture(pairs, tmp_path):
    path = write(tmp_path / "pair.wav", pairs.leak(20, sections=[(30, 1300), (8, 325), (82, 1300)]))
    sections = ["--section", "30:cast iron:150", "--section", "8:325", "--section", "82:CI:150"]
    result = json.loads(run(path, *sections, "--json", "--out", tmp_path / "pair.svg").stdout)
    assert abs(result["position"] - 20) < result["uncertainty"] < 4
    assert [section["material"] for section in result["sections"]] == ["cast iron", None, "cast iron"]
    picture = (tmp_path / "pair.svg").read_text()
    assert all(text in picture for text in ("cast iron", "82 m", "its uncertainty", "coherence"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--distance 150 --material steel --material pe", "--material was given 2 times"),
        ("--distance=100 --distance=50 --speed 1250", "repeat --section"),
        ("--distance 150 --speed 1250 --band 5 500 --band 600 900", "--band was given 2 times"),
        ("--section 150", "is no section"),
        ("--section steel:150", "is no section"),
        ("--section 150,5:steel", "point for decimals"),
        ("--section 150:steel:100:5:1", "is no section"),
        ("--section 150:cheese", "Choose from"),
        ("--speed 1250", "Give --distance"),
        ("--measure-speed --distance 150 --speed 1250", "needs only the distance"),
    ],
)
def test_wrong_calls_name_their_cause(pairs, tmp_path, arguments, cause):
    done = run(write(tmp_path / "pair.wav", pairs.leak(seconds=2)), *arguments.split())
    assert done.exit_code == 2 and cause in done.stderr


def test_several_nights_of_files(pairs, tmp_path):
    nights = [pairs.leak(seed=night, seconds=3) for night in range(3)]
    both = [write(tmp_path / f"{night}.wav", pair) for night, pair in enumerate(nights)]
    single = [write(tmp_path / f"{night}-{i}.wav", pair[i]) for night, pair in enumerate(nights) for i in (0, 1)]
    pipe = ["--distance", 150, "--speed", 1250]
    for call in ([*both, "--combine"], [*single, "--combine", "--synchronised"]):
        output = run(*call, *pipe).stdout
        assert output.startswith("Leak at 41.3") and "3 recordings" in output
    for call in (both, both[:2]):
        assert "--combine" in run(*call, *pipe).stderr
    assert "3 file(s) for a and 2 for b" in run(*single[:5], "--combine", "--synchronised", *pipe).stderr


def test_the_speed_from_a_hydrant(pairs, tmp_path):
    hydrant = write(tmp_path / "hydrant.wav", pairs.leak(170, speed=1130, seed=1))
    leak = write(tmp_path / "leak.wav", pairs.leak(20, speed=1130))
    assert run(hydrant, "--measure-speed", "--distance", 150).stdout.startswith("Speed 1130 +/- 1")
    assert run(leak, "--speed-from", hydrant, "--distance", 150).stdout.startswith("Leak at 20.0 +/- 0.")
    refused = run(leak, "--speed-from", hydrant, "--distance", 150, "--material", "pe")
    assert refused.exit_code == 2 and "is outside the 220 to 430 m/s" in refused.stderr


@pytest.mark.parametrize("answer", ["no clear peak", "no signal", "Zero delay", "delay changed", "Outside the span"])
def test_every_answer_is_drawn_and_is_strict_json(pairs, tmp_path, answer):
    a, b = pairs.leak(seconds=3)
    samples = {
        "no clear peak": pairs.unrelated(0),
        "no signal": [a, 0 * b],
        "Zero delay": [a, 0.1 * a + 0.1 * a[::-1]],
        "delay changed": [a[:-128], np.delete(b, slice(5000, 5128))],
        "Outside the span": pairs.leak(-5, seconds=3),
    }[answer]
    call = [write(tmp_path / "pair.wav", samples), "--distance", 150, "--speed", 1250]
    result = json.loads(run(*call, "--json", "--out", tmp_path / "pair.svg").stdout)
    assert (result["found"], result["position"]) == (False, None)
    assert answer in result["message"] and answer in (tmp_path / "pair.svg").read_text()


@pytest.mark.parametrize(
    ("name", "pipe", "right"),
    [
        ("ringing.wav", METAL, 41.3),
        ("late-channel.tdms", METAL, 41.3),
        ("mixed-pipe.wav", {"sections": [(100, 1250), (20, 325)]}, 40),
        ("crosstalk.wav", METAL, "zero_delay"),
        ("lost-samples.wav", METAL, "delay_changed"),
    ],
)
def test_pairs_made_from_real_leak_sounds(shared, name, pipe, right):
    location = locate_files(shared / "faults" / "pairs" / name, **pipe)
    if isinstance(right, str):
        assert location.status == right
    else:
        assert abs(location.position - right) < location.uncertainty < 4
