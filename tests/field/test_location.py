import json

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.field import location as location_module
from leakwise.field.location import locate, locate_files
from leakwise.field.location.sound_speed import sound_speed
from leakwise.field.simulated_pair import simulate_pair

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}


def hiss(seconds=6, seed=100, band=(200, 1200), rate=RATE):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=seconds * rate))
    frequencies = np.fft.rfftfreq(seconds * rate, 1 / rate)
    sound = np.fft.irfft(spectrum * ((frequencies > band[0]) & (frequencies < band[1])))
    return 0.05 * sound / sound.std()


def pair(position=41.3, **options):
    return simulate_pair(hiss(), RATE, position=position, **METAL | options)


def hum(samples, mains=50.03):
    time = np.arange(samples) / RATE
    return sum(np.sin(2 * np.pi * k * mains * time + k * k) / np.sqrt(k) for k in range(1, 31))


def run(*arguments):
    return CliRunner().invoke(main, ["locate", *map(str, arguments)])


def test_a_whole_sample_delay_gives_the_textbook_position():
    sound = hiss()
    location = lw.locate(sound[100:], sound[:-100], RATE, **METAL)  # b hears it 100 samples later.
    assert location.delay_s == pytest.approx(100 / RATE, abs=1e-5)
    assert location.position == pytest.approx((150 - 1250 * 100 / RATE) / 2, abs=0.005)


@pytest.mark.parametrize("position", [5.0, 41.3, 75.4, 131.07])
def test_position_is_finer_than_a_sample(position):
    location = locate(*pair(position), RATE, **METAL, speed_uncertainty=0)
    assert location.found and location.other_peak is None
    assert abs(location.position - position) < min(0.02, location.uncertainty)  # A sample is 0.15 m.
    assert location.band_hz == pytest.approx((200, 1200), abs=40)


def test_real_leaks_under_equal_noise(shared):
    paths = sorted((shared / "data" / "loggers").glob("Leak-*/*.wav"))
    assert len(paths) == 25
    for seed, (path, position) in enumerate(zip(paths, np.linspace(10, 140, 25), strict=True)):
        recording = lw.read(path)
        source = recording.samples[0, : int(10 * recording.sample_rate)]
        a, b = simulate_pair(source, recording.sample_rate, position=position, **METAL, seed=seed)
        location = locate(a, b, recording.sample_rate, **METAL, speed_uncertainty=0)
        assert abs(location.position - position) < min(0.25, location.uncertainty), path.name


def test_simulated_plastic_pipe():
    a, b = simulate_pair(hiss(10, band=(10, 1000)), RATE, position=18, distance=60, speed=330, loss_factor=0.06)
    location = locate(a, b, RATE, distance=60, speed=330)
    assert abs(location.position - 18) < location.uncertainty < 1
    assert location.band_hz[1] < 250


def test_unrelated_noises_that_share_a_hum_are_not_found():
    random = np.random.default_rng(1)
    hums = [hum(3 * RATE, mains) for mains in (49.9, 50.03, 60.05, 87.3)]  # The last is a pump.
    for trial in range(100):
        a, b = random.normal(size=(2, 3 * RATE)) + hums[trial % 4] * 10 ** random.uniform(-1.5, 1)
        location = locate(a, b, RATE, **METAL)
        assert (location.status, location.found, location.position) == ("not_found", False, None), trial


def test_a_leak_is_found_under_a_much_louder_hum():
    sensors = pair()
    assert locate(*sensors + hum(sensors.shape[1]), RATE, **METAL).position == pytest.approx(41.3, abs=0.05)


def test_a_bang_is_no_leak_and_hides_none():
    bang = np.zeros(pair().shape)
    bang[0, 9000:10000] = bang[1, 8900:9900] = 100 * hiss(seed=7)[:1000]
    noise = np.random.default_rng(2).normal(scale=0.05, size=bang.shape)
    assert locate(*noise + bang, RATE, **METAL).status == "not_found"
    assert locate(*pair() + bang, RATE, **METAL).position == pytest.approx(41.3, abs=0.05)


def test_a_passing_noise_is_not_found():
    source = hiss() * (np.arange(6 * RATE) < RATE)
    location = locate(*simulate_pair(source, RATE, position=41.3, **METAL, noise_db=6), RATE, **METAL)
    assert location.status == "not_found" and "passing" in location.message


@pytest.mark.parametrize(("position", "sensor"), [(-30, "a"), (0, "a"), (150, "b"), (200, "b")])
def test_a_source_past_a_sensor_is_outside_the_span(position, sensor):
    location = locate(*pair(position), RATE, **METAL)
    assert (location.status, location.beyond, location.position) == ("outside_span", sensor, None)


def test_an_impossible_delay_blames_the_inputs():
    location = locate(*pair(1), RATE, distance=120, speed=1250)
    assert location.status == "outside_span" and "Check the distance" in location.message


def test_uncertainty_covers_a_wrong_speed():
    off_centre, central = (locate(*pair(position), RATE, distance=150, material="steel") for position in (20, 70))
    assert 1 < abs(off_centre.position - 20) < off_centre.uncertainty
    assert abs(central.position - 70) < central.uncertainty < off_centre.uncertainty / 5


def test_a_second_leak_is_mentioned():
    second = simulate_pair(0.9 * hiss(seed=3), RATE, position=108.7, **METAL, seed=5)
    location = locate(*pair() + second, RATE, **METAL)
    assert sorted([location.position, location.other_peak]) == pytest.approx([41.3, 108.7], abs=0.1)


def test_polarity_gain_offset_and_dropouts_do_not_matter():
    a, b = pair()
    b = 0.3 - 1e-3 * b
    a[5000:5100] = np.nan
    assert locate(a, b[:-500], RATE, **METAL).position == pytest.approx(41.3, abs=0.02)


def test_dead_and_duplicated_sensors_are_named():
    a, _ = pair()
    assert "sensor b recorded no signal" in locate(a, np.full_like(a, 0.1), RATE, **METAL).message
    assert "copies" in locate(a, a.copy(), RATE, **METAL).message


@pytest.mark.parametrize(
    ("material", "diameter", "wall", "low", "high"),
    [("Steel", 150, 5, 1090, 1310), ("asbestos-cement", 150, 15, 1020, 1070), ("uPVC", 100, 5, 340, 420)],
)
def test_korteweg_agrees_with_measured_speeds(material, diameter, wall, low, high):
    speed, uncertainty = sound_speed(material, diameter, wall)
    assert low < speed < high and 0 < uncertainty < 0.15 * speed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"distance": 150}, "either the speed"),
        (METAL | {"material": "pvc"}, "either the speed"),
        ({"distance": 150, "material": "cheese"}, "Choose from steel"),
        ({"distance": 150, "material": "pvc", "diameter_mm": 100}, "both"),
        ({"distance": 150, "material": "pvc", "diameter_mm": 0.1, "wall_mm": 0.005}, "millimetres"),
        ({"distance": -1, "speed": 1250}, "distance=-1"),
        ({"distance": float("nan"), "speed": 1250}, "distance=nan"),
        ({"distance": 150, "speed": 1.25}, "speed=1.25"),
        ({"distance": 900, "speed": 300}, "needs 18.0 s"),
        (METAL | {"band": (3000, 4000)}, "band="),
        (METAL | {"offset_s": 60}, "share 0.00 s"),
    ],
)
def test_mistakes_name_their_cause(options, cause):
    with pytest.raises(lw.LeakwiseError, match=cause):
        locate(*pair(), RATE, **options)


def test_shape_and_size_are_checked(monkeypatch):
    with pytest.raises(lw.LeakwiseError, match="one sensor's samples"):
        locate(pair(), pair(), RATE, **METAL)
    monkeypatch.setattr(location_module, "MAX_SAMPLES", 1000)
    with pytest.raises(lw.LeakwiseError, match="limit of 1,000"):
        locate(*pair(), RATE, **METAL)


def test_command_on_a_two_channel_file(tmp_path):
    soundfile.write(tmp_path / "pair.wav", pair().T, RATE)
    done = run(tmp_path / "pair.wav", "--distance", 150, "--speed", 1250, "--json", "--out", tmp_path / "pair.svg")
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["position"] == pytest.approx(41.3, abs=0.02)
    assert "Leak at 41.3" in (tmp_path / "pair.svg").read_text()
    swapped = run(tmp_path / "pair.wav", "--distance", 150, "--speed", 1250, "--channels", 1, 0)
    assert swapped.stdout.startswith("Leak at 108.7 +/- 0.")


@pytest.mark.parametrize("late", [0, 1000, -1000])
def test_two_files_need_the_users_word(tmp_path, late):
    a, b = pair()
    soundfile.write(tmp_path / "a.wav", a[max(-late, 0) :], RATE)
    soundfile.write(tmp_path / "b.wav", b[max(late, 0) :], RATE)
    call = [tmp_path / "a.wav", tmp_path / "b.wav", "--distance", 150, "--speed", 1250]
    refused = run(*call)
    assert refused.exit_code == 2 and "--synchronised" in refused.stderr
    assert run(*call, *(["--offset", late / RATE] if late else ["--synchronised"])).stdout.startswith("Leak at 41.3")


def test_stamps_that_contradict_the_user_are_pointed_out(tmp_path):
    paths = [tmp_path / "a_20240301_020000.wav", tmp_path / "b_20240301_020005.wav"]
    for path, samples in zip(paths, pair(), strict=True):
        soundfile.write(path, samples, RATE)
    assert "start 5 s apart" in locate_files(*paths, offset_s=0, **METAL).message


def test_files_at_two_rates_with_a_fractional_offset(tmp_path):
    a, b = simulate_pair(hiss(rate=2 * RATE), 2 * RATE, position=41.3, **METAL, noise="leak-like")
    soundfile.write(tmp_path / "a.wav", a, 2 * RATE)
    soundfile.write(tmp_path / "b.wav", b[1::2], RATE)
    location = locate_files(tmp_path / "a.wav", tmp_path / "b.wav", offset_s=0.5 / RATE, **METAL)
    assert location.position == pytest.approx(41.3, abs=0.01)
    with pytest.raises(lw.LeakwiseError, match="1 channel"):
        locate_files(tmp_path / "a.wav", **METAL)


@pytest.mark.parametrize("hz", [50, 123.456, 333])
def test_a_noiseless_tone_is_not_found(hz):
    phase = 2 * np.pi * hz * np.arange(10 * RATE) / RATE
    assert locate(np.sin(phase), 0.5 * np.sin(phase + 1), RATE, **METAL).status == "not_found"


def test_an_interleaved_raw_pair_needs_its_channel_count(tmp_path):
    np.column_stack(pair()).astype("<f4").tofile(tmp_path / "pair.raw")
    options = [tmp_path / "pair.raw", "--distance", 150, "--speed", 1250, "--rate", RATE, "--dtype", "float32"]
    assert "--file-channels" in run(*options).output
    assert "Leak at 41.3" in run(*options, "--file-channels", 2).output
