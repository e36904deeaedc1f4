"""Fleets put together from real recordings. No utility recorded these nights: the sounds are real, the stories are not.

A night is 5 s of a real leak-free logger recording. Real leaks, rain and motors are added to its samples, and the sum
is scored at its make's gain. Each distinct sum is scored once. The night-to-night wander and the drift are changes of
gain, so they are applied afterwards, as a shift of the levels.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cache

import numpy as np

import leakwise as lw
from leakwise.detection.spectrum import stored_levels, total_db
from leakwise.dsp import resample
from leakwise.reading import read_labels

RATE, SECONDS, EXCERPTS = 4096, 5, 3
FIRST_NIGHT = date(2024, 3, 1)
NIGHTS, SETTLING_NIGHTS = 45, 14  # Nothing starts in the first fortnight, but for rain and pumps.
MAKES_DB = {"soft": -12, "middling": 0, "loud": 12}
LEAKS_DB = (0, 3, 6, 9, 12, 15, 20)  # The leak alone, over the background alone. At 0 the sum is 3 dB up.
STORIES = {
    "leak": 0.22,
    "repaired": 0.04,
    "plain": 0.44,
    "pump": 0.08,
    "valve": 0.08,
    "moved": 0.06,
    "swapped": 0.05,
    "fallen": 0.03,
}
RESTLESS_SHARE = 0.2
WANDER_DB, RESTLESS_WANDER_DB, DRIFT_DB = 1.0, 3.0, 3.0
PUMP_WEEKS = ((5,), (5, 6), (0, 3), (4, 5, 6), (0, 1, 2, 3, 4))


@dataclass
class Truth:
    story: str
    is_restless: bool = False
    start: int = NIGHTS  # The night on which its story happens.
    end: int = NIGHTS
    leak_db: int = 0


@dataclass
class Fleet:
    rows: list = field(default_factory=list)  # (night, site, row of results)
    table: list = field(default_factory=lambda: [["logger", "site", "Make", "from", "to"]])
    truth: dict = field(default_factory=dict)


def day(night):
    return FIRST_NIGHT + timedelta(days=int(night))


class Sounds:
    """The real recordings by number, and the scores of their sums."""

    def __init__(self, loggers, ambient=None):
        self._detector, self._samples = lw.Detector("water"), []
        self.leaks, self.places = [], defaultdict(list)
        for each in read_labels(loggers):
            (self.leaks if each.leak else self.places[each.group]).append(self._load(each.path))
        ambient = read_labels(ambient) if ambient else []
        self.rains = [self._load(each.path) for each in ambient if "rain" in each.path.stem.replace("train", "")]
        self.motors = [self._load(each.path) for each in ambient if "motor" in each.path.stem]
        self.score, self.level_db = cache(self._score), cache(self._level_db)

    def _load(self, path):
        recording = lw.read(path)
        start = recording.samples[0, : round(10 * recording.sample_rate)]
        samples = resample(start - start.mean(), recording.sample_rate, RATE)
        self._samples.append(np.resize(samples, 10 * RATE))
        return len(self._samples) - 1

    def _excerpt(self, sound, excerpt):
        start = excerpt * (10 - SECONDS) * RATE // (EXCERPTS - 1)
        return self._samples[sound][start : start + SECONDS * RATE]

    def _level_db(self, sound):
        """Of its quiet stretches, from 60 to 1800 Hz."""
        return float(total_db(self._detector.score(self._samples[sound], RATE).quiet_spectrum.levels))

    def _score(self, background, excerpt, added, gain_db):
        """`added` holds pairs of a sound and its level in dB re full scale."""
        total = self._excerpt(background, excerpt).copy()
        for sound, level_db in added:
            total += self._excerpt(sound, excerpt) * 10 ** ((level_db - self.level_db(sound)) / 20)
        result = self._detector.score(np.clip(total * 10 ** (gain_db / 20), -1, 1).astype(np.float32), RATE)
        names = ("status", "verdict", "probability", "floor_db", "spread_db", "quiet_spectrum", "sample_rate")
        return {name: getattr(result, name) for name in names}


def shifted(row, decibels):
    spectrum = row["quiet_spectrum"]
    if spectrum is None:
        return dict(row)
    spectrum = replace(spectrum, levels_db=stored_levels((spectrum.levels + decibels).tolist()))
    return row | {"floor_db": row["floor_db"] + decibels, "quiet_spectrum": spectrum}


class Place:
    """One site's background. A restless one wanders more, or draws each night from all of a real site's recordings."""

    def __init__(self, sounds, random, is_restless):
        self._sounds, self._random = sounds, random
        recordings = sounds.places[random.choice(sorted(sounds.places))]
        is_mixed = is_restless and random.random() < 0.5
        self._backgrounds = recordings if is_mixed else [random.choice(recordings)]
        self._wander_db = RESTLESS_WANDER_DB if is_restless and not is_mixed else WANDER_DB
        self._drift_db = random.uniform(-DRIFT_DB, DRIFT_DB)
        self.level_db = round(float(np.median([sounds.level_db(each) for each in self._backgrounds])), 1)

    def night(self, night, logger, added, gain_db, shift_db=0.0):
        """`added` holds pairs of a sound and its level over this background."""
        random = self._random
        added = tuple((sound, self.level_db + over_db) for sound, over_db in added)
        row = self._sounds.score(random.choice(self._backgrounds), random.integers(EXCERPTS), added, gain_db)
        shift_db += random.normal(0, self._wander_db) + self._drift_db * night / NIGHTS
        return shifted(row, shift_db) | {"path": f"{logger}/{day(night + 1):%Y%m%d}_0200.wav"}


def rains(sounds, random):
    """By night: the sound, its level over a site's background, and the share of sites under it."""
    wet, night = {}, 0
    while (night := night + 1 + random.geometric(1 / 12)) < NIGHTS:
        for _ in range(random.integers(1, 4)):
            wet[night] = random.choice(sounds.rains), random.choice([3, 9]), random.uniform(0.6, 1.0)
            night += 1
    return wet


def put_together(sounds, sites, seed):
    random = np.random.default_rng(seed)
    fleet, wet = Fleet(), rains(sounds, random)
    for number in range(sites):
        story = random.choice(list(STORIES), p=list(STORIES.values()))
        _add_site(fleet, sounds, random, wet, number, str(story))
    return fleet


def _add_site(fleet, sounds, random, wet, number, story):
    site, logger, make = f"site {number}", 10_000 + number, random.choice(list(MAKES_DB))
    truth = fleet.truth[site] = Truth(story, is_restless=random.random() < RESTLESS_SHARE)
    place = Place(sounds, random, truth.is_restless)
    start = truth.start = int(random.integers(SETTLING_NIGHTS, NIGHTS - (15 if story == "repaired" else 5)))
    truth.end = {"repaired": start + 8, "valve": start + random.integers(1, 3)}.get(story, NIGHTS)
    truth.leak_db = int(random.choice(LEAKS_DB))
    leak, motor, exposure_db = random.choice(sounds.leaks), random.choice(sounds.motors), random.choice([-3, 0, 3])
    pump_days, pump_db = PUMP_WEEKS[random.integers(len(PUMP_WEEKS))], random.choice([6, 12])
    is_changed = story in ("moved", "swapped")
    fleet.table.append([logger, site, make, "", day(start) if is_changed else ""])

    for night in range(NIGHTS):
        if night == start and is_changed:
            if story == "moved":
                site, place = f"site {number}b", Place(sounds, random, truth.is_restless)
                fleet.truth[site] = replace(truth, story="new site")
            else:
                logger, make = 20_000 + number, random.choice(list(MAKES_DB))
            fleet.table.append([logger, site, make, day(start), ""])
        added = []
        if story in ("leak", "repaired", "valve") and start <= night < truth.end:
            added.append((leak, truth.leak_db))  # A throttled valve hisses as a leak does.
        if story == "pump" and day(night).weekday() in pump_days:
            added.append((motor, pump_db))
        if night in wet and random.random() < wet[night][2]:
            added.append((wet[night][0], wet[night][1] + exposure_db))
        fall_db = -26.0 if story == "fallen" and night >= start else 0.0
        fleet.rows.append((night, site, place.night(night, logger, added, MAKES_DB[make], fall_db)))
