"""A sensor's usual quiet spectrum, and how far a recording stands over it."""

import hashlib
import json
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise._support.records import from_record, to_record
from leakwise.detection.spectrum import Levels, QuietSpectrum, power_db, stored_levels, total_db

FORMAT_VERSION = 2  # Format 1 is the same without names, units and cues.
MAX_BASELINE_BYTES = 1 << 20
_MARK = "leakwise_baseline"
_MOST_HEAD_BYTES = 1 << 16

# These four define the excess as the rule's weights were fitted to it, so they belong to the format.
LEAST_SPREAD_DB = 2.0  # However alike its recordings were, a place differs this much from one day to another.
_IGNORED_RISE_DB = 3.0  # A source that adds less is weaker than the background itself.
_IGNORED_FALL_DB = 9.0  # A night may be this much quieter than usual.
_OCTAVE_HANDICAP = 2.0  # Spreads. There are many octaves to stand out in by chance, and only one floor.

_FLOOR_SHARE_OF_BAND_SPREAD = 0.6  # Bands that differ mean places that differ, even if their floors happen to agree.
_DEVIATIONS_PER_MAD = 1.4826
_OUTLIER_SPREADS = 3.0
_MOST_DB, _MOST_FLOOR_MISMATCH_DB = 400.0, 60.0  # No sound that can be judged comes near these.


class Excess(NamedTuple):
    """A quiet spectrum against a baseline. For spectra of shape (..., bands), each field is (...)."""

    db: Levels  # The noise floor over the usual floor.
    rise: Levels  # In spreads, beyond 3 dB: of the floor or of a whole octave, whichever stands out more.
    fall: Levels  # The same downwards, beyond 9 dB.


@dataclass(frozen=True, kw_only=True)
class ChannelBaseline:
    """One channel's usual levels in dB re full scale, and their spreads as standard deviations in dB."""

    levels_db: tuple[float | None, ...]
    spreads_db: tuple[float | None, ...]
    floor_db: float
    floor_spread_db: float
    name: str = ""
    unit: str = ""
    cues: dict[str, tuple[float, float, float]] = field(default_factory=dict, hash=False)  # Least, median, most.

    def is_sound(self, floor_from: int) -> bool:
        """Whether recordings could have given it. Only the highest bands can be missing."""
        held = [level is not None for level in self.levels_db]
        return (
            all(abs(level or 0) < _MOST_DB for level in (self.floor_db, *self.levels_db))
            and all(0 <= (spread or 0) < _MOST_DB for spread in (self.floor_spread_db, *self.spreads_db))
            and all(math.isfinite(sum(values)) for values in self.cues.values())
            and held == sorted(held, reverse=True) == [spread is not None for spread in self.spreads_db]
            and not abs(self.floor_db - power_db(self.levels_db[floor_from:])) > _MOST_FLOOR_MISMATCH_DB
        )

    @classmethod
    def of(cls, levels: Levels, floor_from: int) -> Self:
        """From spectra, (n, bands), leaving out outliers, so that a few leaks among them do no harm."""
        is_common = 2 * np.isfinite(levels).sum(axis=0) >= len(levels)
        levels = np.where(is_common, levels, np.nan)
        is_whole = np.isfinite(levels[:, is_common]).all(axis=1)
        usual, spreads = usual_and_spread(levels)
        floor, floor_spread = usual_and_spread(total_db(levels[is_whole, floor_from:]))
        band_spread = np.nanmedian(spreads[floor_from:])
        return cls(
            levels_db=stored_levels(usual.tolist()),
            # Among few recordings some band will agree by chance, so none is trusted beyond the typical one.
            spreads_db=stored_levels(np.maximum(spreads, band_spread).tolist()),
            floor_db=float(floor),
            floor_spread_db=max(float(floor_spread), _FLOOR_SHARE_OF_BAND_SPREAD * float(band_spread)),
        )


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What a sensor usually hears: its quiet spectrum and that spectrum's spread, channel by channel.

    Learn one with `Detector.learn_baseline`, from one place (a narrow spread) or one make of sensor (a wide one).

    Attributes
    ----------
    method, band_hz, floor_from
        As in `QuietSpectrum`.
    channels : tuple
        For each channel, `levels_db` and `spreads_db` by band, with None where its recordings lacked the band;
        `floor_db` and `floor_spread_db`; and the `name` and `unit` that their files gave it, if any.
    recordings : int
        How many recordings it was learnt from.

    Examples
    --------
    >>> night = QuietSpectrum("water", (100.0, 800.0), (-50.0, -43.0, -43.0), floor_from=1)
    >>> baseline = Baseline.from_spectra([[night]])
    >>> float(baseline.excess(night.levels + 6).db.round(1))
    6.0
    """

    method: str
    band_hz: tuple[float, float]
    floor_from: int
    channels: tuple[ChannelBaseline, ...]
    recordings: int

    def __post_init__(self) -> None:
        sizes = {len(values) for channel in self.channels for values in (channel.levels_db, channel.spreads_db)}
        if len(sizes) != 1 or self.floor_from not in range(min(sizes)) or self.recordings < 0:
            raise ValueError("its channels are missing or unlike each other, or its counts are out of range")
        if len(self.band_hz) != 2 or not 0 < self.band_hz[0] < self.band_hz[1] < math.inf:
            raise ValueError(f"its band is {self.band_hz}")

    @classmethod
    def from_spectra(cls, channels: Sequence[Iterable[QuietSpectrum]], recordings: int | None = None) -> Self:
        """Learn from each channel's spectra: `[spectra]` for a sensor with one channel."""
        spectra = [list(channel) for channel in channels]
        if not spectra or not all(spectra):
            raise LeakwiseError("A baseline needs a quiet spectrum from every channel. Give recordings with sound.")
        if len({spectrum.layout for channel in spectra for spectrum in channel}) > 1:
            raise LeakwiseError("These spectra come from different methods or bands. Score them with one model.")
        first = spectra[0][0]
        levels = [np.array([spectrum.levels_db for spectrum in channel], np.float64) for channel in spectra]
        return cls(
            method=first.method,
            band_hz=first.band_hz,
            floor_from=first.floor_from,
            channels=tuple(ChannelBaseline.of(channel, first.floor_from) for channel in levels),
            recordings=len(spectra[0]) if recordings is None else recordings,
        )

    @property
    def layout(self) -> tuple[str, tuple[float, float], int, int]:
        """That of the spectra which it can judge."""
        return self.method, self.band_hz, len(self.channels[0].levels_db), self.floor_from

    @cached_property
    def digest(self) -> str:
        """A short hash of its contents."""
        return hashlib.sha256(json.dumps(self.to_dict()).encode()).hexdigest()[:12]

    def excess(self, levels: Levels, channel: int = 0) -> Excess:
        """Compare spectra's levels, (..., bands), with one channel's usual ones, on the bands that both hold."""
        values = _core.excess(levels, *self._terms[channel])
        return Excess(*values.transpose(-1, *range(values.ndim - 1)))

    @cached_property
    def octave(self) -> int:
        """The bands in an octave, or all of them if they span less."""
        bands = len(self.channels[0].levels_db)
        return min(bands, max(1, round(bands / math.log2(self.band_hz[1] / self.band_hz[0]))))

    def widened(self, spread_db: float, factor: float = 1.0) -> Self:
        """The same baseline with its spreads multiplied by `factor`, and a further standard deviation added."""
        channels = []
        for channel in self.channels:
            spreads = np.array([*channel.spreads_db, channel.floor_spread_db], np.float64)
            *bands, floor = np.hypot(factor * spreads, spread_db).tolist()
            channels.append(replace(channel, spreads_db=stored_levels(bands), floor_spread_db=floor))
        return replace(self, channels=tuple(channels))

    @property
    def widening(self) -> float:
        """How many times wider the spread of a new recording is than that among a few old ones."""
        return math.sqrt((self.recordings + 1) / (self.recordings - 1)) if self.recordings > 1 else 1.0

    @cached_property
    def expected(self) -> Self:
        """With the spreads that a new recording will show."""
        return self.widened(LEAST_SPREAD_DB / math.sqrt(self.recordings), self.widening) if self.recordings else self

    @cached_property
    def pooled(self) -> Self:
        """One channel that stands for any of this baseline's, with their differences in its spread."""
        if len(self.channels) == 1:
            return self
        levels = np.array([(*c.levels_db, c.floor_db) for c in self.channels], np.float64)
        spreads = np.array([(*c.spreads_db, c.floor_spread_db) for c in self.channels], np.float64)
        *usual, floor = levels.mean(axis=0).tolist()
        *spread, floor_spread = np.hypot(spreads.mean(axis=0), levels.std(axis=0)).tolist()
        channel = replace(self.channels[0], levels_db=stored_levels(usual), spreads_db=stored_levels(spread))
        return replace(self, channels=(replace(channel, floor_db=floor, floor_spread_db=floor_spread),))

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes, as strict JSON."""
        return {_MARK: FORMAT_VERSION, **to_record(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_dict` gave."""
        try:
            if stored[_MARK] > FORMAT_VERSION:
                raise LeakwiseError(f"The baseline's format, {stored[_MARK]}, is newer than this leakwise. Upgrade it.")
            baseline = from_record(stored, cls)
            if all(channel.is_sound(baseline.floor_from) for channel in baseline.channels):
                return baseline
            raise ValueError("it holds levels or spreads that no sound has")
        except (KeyError, TypeError, ValueError) as error:
            raise LeakwiseError(f"The baseline is damaged ({error!r}). Learn it again.") from error

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write a small JSON file. It replaces an earlier baseline, but any other file only with `force`."""
        check_output(Path(path), force=force, is_ours=is_baseline_file)
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a file that `save` wrote."""
        try:
            if Path(path).stat().st_size > MAX_BASELINE_BYTES or not is_baseline_file(Path(path)):
                raise LeakwiseError("It is no baseline. Make one with `leakwise baseline`.")
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except (RecursionError, ValueError) as error:
            raise LeakwiseError(f"The baseline is damaged ({error}). Learn {path} again.") from error
        except (LeakwiseError, OSError) as error:
            raise LeakwiseError(f"Cannot read the baseline {path}: {error}") from error

    @cached_property
    def _terms(self) -> list[tuple[Levels, int, int, float, float, float, float]]:
        """For each channel, what cpp/excess.h calls Usual."""
        terms = []
        for channel in self.channels:
            levels, spreads = np.array([channel.levels_db, channel.spreads_db], np.float64)
            table = np.array([levels, _OCTAVE_HANDICAP * spreads, np.hypot(spreads, LEAST_SPREAD_DB)])
            floor = channel.floor_db, math.hypot(channel.floor_spread_db, LEAST_SPREAD_DB)
            terms.append((table, self.floor_from, self.octave, *floor, _IGNORED_RISE_DB, _IGNORED_FALL_DB))
        return terms


def usual_and_spread(levels: Levels) -> tuple[Levels, Levels]:
    """The mean and standard deviation along the first axis, without outliers and NaN.

    Medians find the outliers. They would serve as the answer too, but vary too much among a few recordings.
    """
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # A band that nothing holds stays NaN.
        median = np.nanmedian if np.isnan(levels).any() else np.median
        distances = np.abs(levels - median(levels, axis=0))
        rough_spread = np.hypot(_DEVIATIONS_PER_MAD * median(distances, axis=0), LEAST_SPREAD_DB)
        is_kept = distances <= _OUTLIER_SPREADS * rough_spread
        return levels.mean(axis=0, where=is_kept), levels.std(axis=0, where=is_kept)


def is_baseline_file(path: Path) -> bool:
    with open(path, "rb") as file:
        return f'"{_MARK}"'.encode() in file.read(_MOST_HEAD_BYTES)
