"""One scored recording, and which logger made it when."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache
from sys import intern
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.detection.spectrum import QuietSpectrum
from leakwise.field.survey.loggers import Origin, as_trail, origin_by_convention, origin_by_pattern, time_from_folders
from leakwise.reading.clock import find_stamp, time_from_name

Bands = tuple[str, tuple[float, float], int, int]  # A quiet spectrum's `layout`.
_HEARING_HZ = 20_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Naming:
    """How the user's paths spell the logger and the time, and where the loggers stand."""

    logger_pattern: str | None
    time_pattern: str | None
    zone: tzinfo | None


@dataclass(slots=True, kw_only=True, eq=False)
class Reading:
    """A row of results. With no `time`, or no name in `origin`, it cannot be placed."""

    path: str
    verdict: str | None
    probability: float | None
    floor_db: float | None
    spread_db: float | None
    sample_rate: float | None
    bands: Bands | None
    spectrum_db: NDArray[np.float32] | None
    model: str
    message: str
    time: datetime | None  # Local clock time, without a zone.
    origin: Origin
    logger: str

    @property
    def is_ultrasonic(self) -> bool:
        """Whether it was judged on sound above hearing. Without a spectrum, its rate must tell."""
        if self.bands:
            return self.bands[1][1] > _HEARING_HZ
        return (self.sample_rate or 0.0) >= 4 * _HEARING_HZ


def as_reading(row: Mapping[str, Any], naming: Naming) -> Reading:
    path = str(row.get("path") or "")
    trail, device = as_trail(path), str(row.get("device") or "")
    time = _local_time(trail, row.get("start_time"), naming)
    if time is None:
        origin = Origin()
    elif naming.logger_pattern:
        origin = origin_by_pattern(trail, naming.logger_pattern)
    else:
        origin = origin_by_convention(trail, time.year, naming.time_pattern, device)
    spectrum = _spectrum(row.get("quiet_spectrum"))
    floor_db = row.get("floor_db")
    if floor_db is None and spectrum:
        floor_db = spectrum.floor_db
    is_judged = row.get("status") == "ok" and floor_db is not None and math.isfinite(floor_db)
    return Reading(
        path=path,
        verdict=intern(row["verdict"]) if is_judged and row.get("verdict") else None,
        probability=row.get("probability"),
        floor_db=floor_db if is_judged else None,
        spread_db=row.get("spread_db"),
        sample_rate=row.get("sample_rate"),
        bands=_shared(spectrum.layout) if spectrum else None,
        spectrum_db=np.array(spectrum.levels_db, np.float32) if spectrum else None,
        model=intern(row.get("model") or ""),
        message=intern((row.get("message") or "").removeprefix(f"{path}: ")),
        time=time,
        origin=origin,
        logger=origin.name if naming.logger_pattern else device or origin.name,
    )


def _local_time(trail: str, stated: datetime | str | None, naming: Naming) -> datetime | None:
    time = time_from_name(trail, naming.time_pattern) if naming.time_pattern else None
    time = time or (find_stamp(stated) if isinstance(stated, str) else stated)
    time = time or time_from_name(trail) or time_from_folders(trail)
    if time is None or time.tzinfo is None:
        return time
    return (time.astimezone(naming.zone) if naming.zone else time).replace(tzinfo=None)


def _spectrum(cell: object) -> QuietSpectrum | None:
    if isinstance(cell, str) and cell:
        return QuietSpectrum.from_text(cell)
    return cell if isinstance(cell, QuietSpectrum) else None


@lru_cache(maxsize=64)
def _shared(bands: Bands) -> Bands:
    """One copy for all the rows."""
    return bands
