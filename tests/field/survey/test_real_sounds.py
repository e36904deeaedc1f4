"""Fleets put together from logger recordings: simulated ones, and the real ones where they are present."""

import numpy as np
import pytest
import soundfile

import leakwise as lw
from leakwise.reading import read_labels
from put_together_fleets import Place, Sounds, day


@pytest.fixture(scope="module")
def recorded(loggers):
    return Sounds(loggers)


@pytest.mark.parametrize(("hearing", "size"), [(1, 1), (2, 2), (4, 4), (3, 4), (7, 10)])
@pytest.mark.parametrize("seed", [200, 201])
def test_the_loggers_round_a_burst_alarm_within_k_nights(recorded, hearing, size, seed):
    random = np.random.default_rng(seed)
    burst, rows = random.choice(recorded.leaks), []
    for number in range(size):
        place, gain_db = Place(recorded, random, is_restless=False), random.choice([-12, 0])
        added = [(burst, 18 - 1.5 * number)] if number < hearing else []
        rows += [place.night(night, 10_000 + number, added if night >= 10 else [], gain_db) for night in range(13)]
    alarms = {site.site: site.leak_since for site in lw.survey(rows).sites if site.status == "alarm"}
    assert alarms == {str(10_000 + number): day(10) for number in range(hearing)}


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_leak_with_a_quiet_start_clears_no_alarm(loggers, tmp_path, is_alone):
    recording = lw.read([each.path for each in read_labels(loggers) if each.leak][1])
    samples = recording.samples[0] - recording.samples[0].mean()
    faded = np.where(np.arange(len(samples)) < 1.2 * recording.sample_rate, samples / 100, samples)
    takes = [[samples / 100]] * 5 + [[samples]] * 3 + [[faded] if is_alone else [faded, samples]] * 4
    for night, sounds in enumerate(takes):
        for hour, sound in enumerate(sounds):
            soundfile.write(
                tmp_path / f"05574_{day(night):%Y%m%d}_0{hour}00.wav", sound, round(recording.sample_rate), "FLOAT"
            )
    site = lw.survey(tmp_path, jobs=0)["05574"]
    assert site.status == "alarm" and "usual" not in [night.level for night in site.nights[5:]]
