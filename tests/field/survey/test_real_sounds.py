"""Fleets put together from the real recordings."""

import numpy as np
import pytest
import soundfile

import leakwise as lw
from put_together_fleets import Place, Sounds, day


@pytest.fixture(scope="module")
def real(shared):
    return Sounds(shared / "data")


@pytest.mark.parametrize(("hearing", "size"), [(1, 1), (2, 2), (4, 4), (3, 4), (7, 10)])
@pytest.mark.parametrize("seed", [200, 201])
def test_the_loggers_round_a_real_burst_alarm_within_k_nights(real, hearing, size, seed):
    random = np.random.default_rng(seed)
    burst, rows = random.choice(real.leaks), []
    for number in range(size):
        place, gain_db = Place(real, random, is_restless=False), random.choice([-12, 0])
        added = [(burst, 18 - 1.5 * number)] if number < hearing else []
        rows += [place.night(night, 10_000 + number, added if night >= 10 else [], gain_db) for night in range(13)]
    alarms = {site.site: site.leak_since for site in lw.survey(rows).sites if site.status == "alarm"}
    assert alarms == {str(10_000 + number): day(10) for number in range(hearing)}


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_real_leak_with_a_quiet_start_clears_no_alarm(shared, tmp_path, is_alone):
    leak = shared / "data/loggers/Leak-Metal/004_07573-20180817.wav"
    recording = lw.read(leak)
    samples = recording.samples[0] - recording.samples[0].mean()
    faded = np.where(np.arange(len(samples)) < 1.2 * recording.sample_rate, samples / 100, samples)
    takes = [[samples / 100]] * 5 + [[samples]] * 3 + [[faded] if is_alone else [faded, samples]] * 4
    for night, sounds in enumerate(takes):
        for hour, sound in enumerate(sounds):
            soundfile.write(tmp_path / f"05574_{day(night):%Y%m%d}_0{hour}00.wav", sound, 4096, "FLOAT")
    site = lw.survey(tmp_path, jobs=0)["05574"]
    assert site.status == "alarm" and "usual" not in [night.level for night in site.nights[5:]]
