"""The quiet spectrum: what a sensor hears when nothing is passing."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leakwise._support.errors import LeakwiseError
from leakwise.recipes.base import Levels

_TEXT = re.compile(r"(\w+) ([\d.]+)-([\d.]+) Hz:([^/]*)/([^/]+)")


@dataclass(frozen=True, slots=True)
class QuietSpectrum:
    """The level of a recording's quiet stretches, band by band, without tones.

    Attributes
    ----------
    method : str
        "water" or "ultrasonic".
    band_hz : (float, float)
        Where the first band starts and the last one ends. The bands are equally wide in octaves.
    levels_db : tuple of float or None
        Each band's level in dB re full scale; None for a band that the sample rate does not hold.
    floor_from : int
        The bands from this one up are where leaks show best. Together they make the noise floor.

    Examples
    --------
    >>> spectrum = QuietSpectrum("water", (100.0, 800.0), (-50.0, -43.0, -43.0), floor_from=1)
    >>> spectrum.edges_hz.round().tolist(), round(spectrum.floor_db)
    ([100.0, 200.0, 400.0, 800.0], -40)
    >>> spectrum.to_text()
    'water 100-800 Hz: -50.0 / -43.0 -43.0'
    """

    method: str
    band_hz: tuple[float, float]
    levels_db: tuple[float | None, ...]
    floor_from: int = 0

    @property
    def edges_hz(self) -> NDArray[np.float64]:
        return np.geomspace(*self.band_hz, len(self.levels_db) + 1)

    @property
    def levels(self) -> Levels:
        """`levels_db` as an array, with NaN for None."""
        return np.array(self.levels_db, np.float64)

    @property
    def floor_db(self) -> float:
        return power_db(self.levels_db[self.floor_from :])

    @property
    def layout(self) -> tuple[str, tuple[float, float], int, int]:
        """Equal for spectra that can be compared."""
        return self.method, self.band_hz, len(self.levels_db), self.floor_from

    def to_text(self) -> str:
        """One cell of a table, to a tenth of a decibel. A slash stands before the floor's bands."""
        words = ["none" if level is None else f"{level:.1f}" for level in self.levels_db]
        words.insert(self.floor_from, "/")
        return f"{self.method} {self.band_hz[0]:g}-{self.band_hz[1]:g} Hz: {' '.join(words)}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what `to_text` wrote."""
        try:
            match = _TEXT.fullmatch(text.strip())
            if match is None:
                raise ValueError(text)
            method, low, high, below, floor = match.groups()
            levels = [math.nan if word == "none" else float(word) for word in f"{below} {floor}".split()]
            return cls(method, (float(low), float(high)), stored_levels(levels), len(below.split()))
        except ValueError:
            raise LeakwiseError(f"{text!r} is not a quiet spectrum as leakwise writes it. Score again.") from None


def stored_levels(levels: Iterable[float]) -> tuple[float | None, ...]:
    """Levels as strict JSON holds them."""
    return tuple([level if math.isfinite(level) else None for level in levels])


def power_db(levels_db: Iterable[float | None]) -> float:
    """`total_db` of one spectrum, in a tenth of the time that NumPy takes over so few bands."""
    power = sum([10 ** (level / 10) for level in levels_db if level is not None])
    return 10 * math.log10(power) if power else math.nan


def total_db(levels: Levels) -> Levels:
    """The level of all the recorded bands together, (..., bands) -> (...); NaN where there are none."""
    power = np.fmax(10 ** (levels / 10), 0).sum(axis=-1)
    return 10 * np.log10(np.where(power > 0, power, np.nan))
