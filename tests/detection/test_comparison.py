"""A leak only adds sound: the three cases, for both methods."""

import io
import json
from dataclasses import replace
from itertools import permutations
from typing import get_args

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from scipy import signal

import leakwise as lw
import spoiling
from leakwise.cli import main
from leakwise.datasets.clips import load_clips
from leakwise.recipes.reasons import DOUBTS, ReasonCode
from trials import MOVED_LOGGER, is_same_place, with_leak


def said(result):
    return (result.verdict, result.reason_codes[0]) if result.verdict else result.status


class Place:
    """A sensor whose usual sound has two resonances and some rumble. A leak lifts the bands about `leak_hz`."""

    def __init__(self, method):
        self.detector, self.rng = lw.Detector(method), np.random.default_rng(0)
        self.rate, self.seconds, self.scale = (8000, 10, 1) if method == "water" else (100_000, 1, 25)
        self.leak_hz = (500, 1500) if method == "water" else (18e3, 45e3)
        self.baseline = self.detector.learn_baseline(self.detector.score(self.usual(), self.rate))

    def noise(self, band, rms):
        x = lw.fft_weight(self.rng.standard_normal(self.seconds * self.rate), self.rate, band=band)
        return x * np.float32(rms / x.std())

    def usual(self, rumble=1.0):
        hiss = self.noise((20, 0.48 * self.rate), 0.001)
        return hiss + self.noise((40 * self.scale, 180 * self.scale), 0.004 * rumble) + self.noise((300, 420), 0.002)

    def leaking(self, rms=0.004, **usual):
        return self.usual(**usual) + self.noise(self.leak_hz, rms)

    def judge(self, x):
        return self.detector.score(x, self.rate, baseline=self.baseline)


@pytest.fixture(scope="module", params=["water", "ultrasonic"])
def place(request):
    return Place(request.param)


@pytest.fixture(scope="module")
def main_pipe():
    return Place("water")


@pytest.mark.parametrize("gain_db", [0, 2, -5])
def test_the_usual_sound_is_cleared_and_a_quiet_night_may_lie_under_it(place, gain_db):
    assert said(place.judge(place.usual() * 10 ** (gain_db / 20))) == ("no_leak", "usual_sound")


def test_a_night_without_traffic_is_cleared_and_a_burst_on_it_is_found(main_pipe):
    assert said(main_pipe.judge(main_pipe.usual(rumble=0))) == ("no_leak", "usual_sound")
    assert said(main_pipe.judge(main_pipe.leaking(0.1, rumble=0.2))) == ("leak", "band_rose")


def test_a_machine_that_starts_or_stops_neither_makes_nor_hides_a_jet():
    plant = Place("ultrasonic")
    assert said(plant.judge(plant.usual(rumble=10))) == ("no_leak", "usual_sound")
    assert said(plant.judge(plant.leaking(rumble=0))) == ("leak", "band_rose")


@pytest.mark.parametrize("rms", [0.003, 0.03, 0.2])
def test_added_noise_is_a_leak_and_the_first_reason_names_its_band(place, rms):
    result = place.judge(place.leaking(rms))
    assert said(result) == ("leak", "band_rose")
    assert ("470-1,800 Hz" if place.rate == 8000 else "20,000-40,000 Hz") in result.reasons[0]


@pytest.mark.parametrize("gain_db", [6, 15, 60, -10, -60])
def test_a_change_of_gain_or_unit_is_named(place, gain_db):
    result = place.judge(place.usual() * 10 ** (gain_db / 20))
    assert said(result) == ("unsure", "gain_changed")
    assert any(f"{gain_db + error:+d} dB" in result.reasons[0] for error in (-1, 0, 1))


@pytest.mark.parametrize("rms", [0.003, 0.03])
def test_no_lower_gain_clears_a_leak(place, rms):
    answers = {said(place.judge(place.leaking(rms) * 10 ** (gain_db / 20))) for gain_db in range(-50, 1, 2)}
    doubts = "another_place", "changed", "gain_changed", "borderline", "leak_like", "narrow", "quieter"
    assert answers <= {("leak", "band_rose"), *(("unsure", code) for code in doubts)}


def test_where_some_bands_fell_and_others_rose_it_is_another_place(main_pipe):
    elsewhere = main_pipe.noise((20, 3800), 0.001) + main_pipe.noise((700, 1200), 0.003)
    assert said(main_pipe.judge(elsewhere)) == ("unsure", "another_place")


def test_noise_in_the_faint_bands_alone_is_no_leak(water, sounds):
    def usual(seed):
        return sounds.noise(10, (100, 450), 0.02, seed) + sounds.noise(10, (20, 1900), 0.0003, seed + 1)

    coded = usual(2) + sounds.noise(10, (20, 1900), 0.003, 4)  # As a speech codec leaves.
    baseline = water.learn_baseline(water.score(usual(0), 8000))
    assert said(water.score(coded, 8000, baseline=baseline)) == ("unsure", "narrow")


@pytest.mark.parametrize("slow", [2000, 3000])
def test_bands_that_one_side_lacks_clear_nothing(water, main_pipe, slow):
    high_leak = main_pipe.usual() + main_pipe.noise((1520, 1900), 0.0008)
    slow_baseline = water.learn_baseline(water.score(soxr.resample(main_pipe.usual(), 8000, slow), slow))
    assert slow_baseline.channels[0].levels_db[-1] is None
    assert said(water.score(high_leak, 8000, baseline=slow_baseline)) == ("unsure", "missing_bands")
    slowed = water.score(soxr.resample(high_leak, 8000, slow), slow, baseline=main_pipe.baseline)
    assert said(slowed) == ("unsure", "missing_bands")


def test_a_spread_from_few_recordings_is_wider_than_they_show(water, main_pipe):
    nights = [water.score(main_pipe.usual() * 10 ** (db / 20), 8000) for db in (-1, 1)]
    spreads = [water.learn_baseline(nights * count).expected.channels[0].floor_spread_db for count in (1, 3, 50)]
    assert spreads == pytest.approx([np.hypot(3**0.5, 2**0.5), np.hypot(1.4**0.5, 2 / 6**0.5), 1.03], abs=0.15)


def test_a_place_that_always_ticks_is_cleared_but_new_ticks_are_named(water, main_pipe):
    def ticking():
        return main_pipe.usual() + 0.1 * (np.arange(80_000) % 4000 == 0)

    assert said(main_pipe.judge(ticking())) == ("unsure", "knocking")
    baseline = water.learn_baseline(water.score(ticking(), 8000))
    assert said(water.score(ticking(), 8000, baseline=baseline)) == ("no_leak", "usual_sound")


@pytest.mark.parametrize("spoil", [spoiling.swapped_bytes, spoiling.lost_byte])
@pytest.mark.parametrize("gain", [0.05, 1, 30])
def test_bytes_out_of_order_are_no_signal(place, spoil, gain):
    result = place.judge(spoil(place.usual()[None] * gain, place.rate, None))
    assert (result.status, "bytes are out of order" in result.message) == ("no_signal", True)


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_samples_of_few_bits_are_not_taken_for_swapped(place, bits):
    steps = 2 ** (bits - 1)
    assert place.judge(np.round(place.usual() * 30 * steps) / steps).status == "ok"


def test_widened_companded_or_clipped_samples_are_not_taken_for_swapped(water, loggers):
    rng = np.random.default_rng(0)
    for clip in load_clips(loggers):
        x = clip.samples[0] - clip.samples.mean()
        x, rate = x * (0.9 / np.abs(x).max()), round(clip.sample_rate)
        coarse = np.round(x * 128)
        soundfile.write(companded := io.BytesIO(), x, rate, "ULAW", format="WAV")
        results = [
            water.score((coarse / 128 * 32767).astype(np.int16), rate),
            water.score((coarse * 256 + rng.integers(-1, 2, len(x))).astype(np.int16), rate),
            water.score(np.clip(0.7 * x / x.std(), -1, 1), rate),
            water.score_file(companded.getvalue()),
        ]
        assert ["out of order" in result.message for result in results] == [False] * 4


def test_a_dead_sensor_is_never_cleared_although_its_hiss_has_the_usual_shape(place):
    dead = spoiling.disconnected(place.usual()[None], place.rate, place.rng)
    assert said(place.judge(dead)) == ("unsure", "quieter")


def test_a_jet_that_lifts_everything_alike_is_known_by_its_coherence():
    detector, rng = lw.Detector("ultrasonic"), np.random.default_rng(0)
    usual, later = rng.normal(0, 0.001, (2, 4, 100_000))
    baseline = detector.learn_baseline(detector.score(usual, 100_000))
    jet = rng.normal(0, 0.02, 100_000)
    heard = later + [np.roll(jet, 7 * microphone) for microphone in range(4)]
    assert said(detector.score(heard, 100_000, baseline=baseline)) == ("leak", "band_rose")
    assert said(detector.score(20 * later, 100_000, baseline=baseline)) == ("unsure", "gain_changed")


def test_rounding_to_eight_bits_is_no_leak_and_hides_no_loud_one():
    plant = Place("ultrasonic")

    def rounded(x):
        return np.round((x + plant.noise((6e3, 9e3), 0.05)) * 128) / 128

    assert said(plant.judge(rounded(plant.usual()))) == ("unsure", "other_units")
    assert said(plant.judge(rounded(plant.leaking(0.03)))) == ("leak", "band_rose")
    plant.baseline = plant.detector.learn_baseline(plant.detector.score(rounded(plant.usual()), plant.rate))
    assert said(plant.judge(rounded(plant.usual()))) == ("no_leak", "usual_sound")


@pytest.mark.parametrize(("order", "corner_hz"), [(1, 15e3), (1, 20e3), (2, 22e3)])
def test_a_filter_that_takes_off_what_a_jet_adds_does_not_clear_it(order, corner_hz):
    plant = Place("ultrasonic")
    leaking = plant.leaking(0.0015)
    assert said(plant.judge(leaking)) == ("leak", "band_rose")
    filtered = signal.sosfilt(signal.butter(order, corner_hz, fs=plant.rate, output="sos"), leaking)
    assert said(plant.judge(filtered)) == ("unsure", "changed")


def test_an_ultrasonic_band_that_falls_alone_is_no_quiet_night():
    plant = Place("ultrasonic")
    usual = plant.usual()
    dulled = usual - 0.45 * lw.fft_weight(usual, plant.rate, band=(15e3, 50e3))
    assert said(plant.judge(dulled)) == ("unsure", "quieter")


def test_pulses_under_a_drives_tones_are_no_leak():
    plant = Place("ultrasonic")
    times = np.arange(plant.rate) / plant.rate
    tones = 0.01 * np.sin(2 * np.pi * 24_003 * times) + 0.01 * np.sin(2 * np.pi * 32_004 * times)
    pulses = plant.noise(plant.leak_hz, 0.004) * (times * 22 % 1 < 0.6)
    assert said(plant.judge(plant.usual() + tones + pulses)) == ("unsure", "pulsing")


def test_a_signal_at_the_rail_is_no_signal(place):
    assert said(place.judge(np.minimum(place.leaking() + 1, 1))) == "no_signal"


def test_two_nights_that_differ_are_still_one_place(water, main_pipe):
    nights = [water.score(main_pipe.usual(rumble) * 10 ** (db / 20), 8000) for rumble, db in ((0, -2.5), (3, 2.5))]
    louder = water.score(main_pipe.usual(rumble=0) * 6, 8000, baseline=water.learn_baseline(nights))
    assert said(louder) == ("unsure", "gain_changed")


def test_what_training_dropped_still_checks_the_sensor_of_a_given_baseline(water, main_pipe):
    rule = water.model.rule | {"dropped": {"leak": ["gain_changed", "another_place"]}}
    lenient = lw.Detector(replace(water.model, rule=rule))
    assert said(lenient.score(main_pipe.usual() * 6, 8000, baseline=main_pipe.baseline)) == ("unsure", "gain_changed")


def test_one_buffer_repeated_across_gaps_is_no_signal(main_pipe):
    buffer, stream = main_pipe.usual()[:8000], main_pipe.detector.stream(8000, baseline=main_pipe.baseline)
    for _ in range(30):
        stream.push(buffer)
        stream.gap(0.01)
    assert said(stream.close()) == "no_signal"


@pytest.mark.parametrize("windows", [1, 1.024, 2, 2.6])
def test_one_buffer_repeated_is_no_signal_however_it_is_chunked(place, windows):
    loop = place.usual()[: round(windows * place.detector.recipe.window)]
    x = np.resize(loop, 3 * place.seconds * place.rate)
    stream = place.detector.stream(place.rate, baseline=place.baseline)
    for chunk in np.array_split(x, 77):
        stream.push(chunk)
    for result in (place.judge(x), stream.close()):
        assert (result.status, "one buffer repeated" in result.message) == ("no_signal", True)


def test_a_hiss_that_comes_and_goes_says_which_setting_catches_it():
    plant = Place("ultrasonic")
    x = np.concatenate([plant.leaking()] * 8 + [plant.usual()] * 4)
    result = plant.judge(np.tile(x, 4))
    assert said(result) == ("unsure", "comes_and_goes")
    assert "--min-leak 8 " in result.reasons[0]
    assert plant.detector.score(np.tile(x, 4), plant.rate, baseline=plant.baseline, min_leak_s=8).verdict == "leak"


def test_a_baseline_of_a_plain_leak_is_refused_unless_forced(water, sounds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("leak.wav", sounds.leak(), 8000)
    with pytest.raises(lw.LeakwiseError, match=r"leak\.wav, sound like a leak"):
        water.score_file("leak.wav", baseline="leak.wav")
    with pytest.raises(lw.LeakwiseError, match="sound like a leak"):
        water.learn_baseline(water.score_file("leak.wav", baseline=water.score(sounds.street(), 8000)))
    call = ["baseline", "leak.wav", "--out", "usual.json", "--jobs", "0"]
    assert "--force" in CliRunner().invoke(main, call).stderr
    assert CliRunner().invoke(main, [*call, "--force"]).exit_code == 0
    assert lw.Baseline.load("usual.json") == water.learn_baseline("leak.wav", force=True)


def test_without_a_model_the_baselines_method_is_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plant = Place("ultrasonic")
    plant.baseline.save("plant.json")
    soundfile.write("a.wav", plant.leaking(), plant.rate)
    assert lw.Detector().score_file("a.wav", baseline="plant.json").model == plant.detector.name
    state = lw.Detector().stream(plant.rate, baseline=plant.baseline).state()
    assert lw.Detector().stream(plant.rate, state=state).result().model == plant.detector.name
    soundfile.write("b.wav", plant.usual(), plant.rate)
    output = CliRunner().invoke(main, "score a.wav b.wav --baseline plant.json --jobs 0 --reasons").output
    assert f"1 leak, 1 no_leak.\nModel: {plant.detector.name}." in output
    assert output.count("simulated") == 1


def table(**columns):
    rows = np.column_stack([np.arange(80_000) / 8000, *columns.values()]).tolist()
    return "\n".join(
        [",".join(["Time (s)", *columns]), *(",".join(map("{:.6g}".format, row)) for row in rows)]
    ).encode()


def test_channels_are_matched_by_name(water, main_pipe):
    def both(order):
        sound = {"valve": main_pipe.usual(), "hydrant": main_pipe.leaking(0.001) * 5}
        return table(**{name: sound[name.lower()] for name in order})

    results = [water.score_file(both(order)) for order in (["Valve", "Hydrant"], ["HYDRANT", "valve"])]
    baseline = water.learn_baseline(results, force=True)
    assert [channel.name for channel in baseline.channels] == ["Valve", "Hydrant"]
    assert max(channel.floor_spread_db for channel in baseline.channels) < 1
    result = water.score_file(both(["Hydrant", "Valve"]), baseline=baseline)
    assert [(channel.name, channel.verdict) for channel in result.channels] == [
        ("Hydrant", "no_leak"),
        ("Valve", "no_leak"),
    ]


def test_units_must_agree(water, main_pipe):
    volts, spelt, millivolts = (
        table(**{f"Mic ({unit})": main_pipe.usual() * gain}) for unit, gain in (("V", 1), ("Volts", 1), ("mV", 1000))
    )
    baseline = water.learn_baseline(water.score_file(volts))
    assert said(water.score_file(spelt, baseline=baseline)) == ("no_leak", "usual_sound")
    assert said(water.score_file(millivolts, baseline=baseline)) == ("unsure", "other_units")
    north, south = (table(**{f"Mic ({side})": main_pipe.usual()}) for side in ("north", "south"))
    assert said(water.score_file(north, baseline=water.score_file(south))) == ("no_leak", "usual_sound")
    with pytest.raises(lw.LeakwiseError, match="some in 'mV'"):
        water.learn_baseline([water.score_file(volts), water.score_file(millivolts)])


@pytest.mark.parametrize(
    "change",
    [
        {"floor_db": -10_000},
        {"floor_db": -300},
        {"levels_db": [1e30] * 15},
        {"levels_db": [None, *[-50] * 14]},
        {"spreads_db": [-1] * 15},
        {"floor_spread_db": float("nan")},
        {"cues": {"network": [0, float("inf"), 0]}},
        {"name": "NESTED"},
    ],
)
def test_a_damaged_baseline_says_so(main_pipe, tmp_path, change):
    stored = main_pipe.baseline.to_dict()
    text = json.dumps(stored | {"channels": [stored["channels"][0] | change]})
    (tmp_path / "usual.json").write_text(text.replace('"NESTED"', "[" * 100_000 + "]" * 100_000))
    with pytest.raises(lw.LeakwiseError, match="The baseline is damaged"):
        lw.Baseline.load(tmp_path / "usual.json")


def test_every_reason_has_a_code_in_the_schema_and_the_manual(place, pytestconfig):
    result = place.judge(place.leaking())
    assert len(result.reason_codes) == len(result.reasons) > 1
    assert lw.Result.from_dict(result.to_dict()).reason_codes == result.reason_codes
    codes = lw.Result.json_schema()["$defs"]["Result"]["properties"]["reason_codes"]["items"]["enum"]
    assert set(DOUBTS) < set(codes) == set(get_args(ReasonCode))
    manual = (pytestconfig.rootpath / "docs" / "reasons.md").read_text(encoding="utf-8")
    assert [code for code in codes if f"`{code}`" not in manual] == []


@pytest.mark.parametrize(
    ("name", "usual", "expected"),
    [
        ("recorders/leak.wav", "recorders/usual.wav", ("leak", "band_rose")),
        ("recorders/after-the-move.wav", "recorders/before-the-move.wav", ("unsure", "another_place")),
        ("recorders/gain-up.wav", "recorders/usual.wav", ("unsure", "gain_changed")),
        ("recorders/leak-gain-down.wav", "recorders/usual.wav", ("unsure", "quieter")),
        ("recorders/leak-automatic-gain.wav", "recorders/usual.wav", ("unsure", "changed")),
        ("recorders/byte-lost.wav", "recorders/usual.wav", "no_signal"),
        ("recorders/one-buffer.wav", "recorders/usual.wav", "no_signal"),
        ("instruments/millivolts.csv", "instruments/volts.csv", ("unsure", "other_units")),
        ("instruments/hydrant-valve.csv", "instruments/valve-hydrant.csv", ("no_leak", "usual_sound")),
    ],
)
def test_real_recordings_from_changed_recorders(water, shared, name, usual, expected):
    assert said(water.score_file(shared / "faults" / name, baseline=shared / "faults" / usual)) == expected


def test_one_real_recording_serves_its_own_place_and_no_other(water, real_data):
    """A floor under the shipped model, which has heard these loggers. The proving ground leaves their sites out."""
    clips = load_clips(real_data / "loggers")
    quiet, leaks = ([clip for clip in clips if clip.leak == leak] for leak in (False, True))
    baselines = {c: water.learn_baseline(water.score(c.samples, c.sample_rate), force=True) for c in quiet}

    def verdicts(pairs):
        return [water.score(c.samples, c.sample_rate, baseline=baselines[usual]).verdict for usual, c in pairs]

    pairs = list(permutations(quiet, 2))
    days = [pair for pair in pairs if is_same_place(*pair)]
    usual, leaking = verdicts(days), verdicts((first, with_leak(day, leak)) for first, day in days for leak in leaks)
    assert (len(usual), usual.count("leak")) == (12, 0)
    assert usual.count("no_leak") >= 6
    assert (leaking.count("leak") >= 0.85 * len(leaking), leaking.count("no_leak")) == (True, 0)
    for others in (
        [p for p in pairs if p[0].group == p[1].group == MOVED_LOGGER],
        [p for p in pairs if p[0].group != p[1].group],
    ):
        assert verdicts(others).count("leak") <= 0.1 * len(others)
