"""Nights of simulated loggers, with their sites table, what crews found, and the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from leakwise._support.cells import write_csv
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output
from leakwise._support.paths import FilePath
from leakwise._support.progress import Progress, silent
from leakwise.simulation.water import SAMPLE_RATE, Pipe, Signal, rain
from leakwise.simulation.writing import is_simulation, write_simulation

SITES, NIGHTS = (12, 1000), (21, 365)
MAX_RECORDINGS = 30_000  # 3 GB.

_SECONDS = 4
_FIRST_NIGHT = date(2024, 3, 1)
_MAKES_DB = {"Simulated A": 0.0, "Simulated B": -12.0}
_STREETS = ["Mill Lane", "Quay Street", "Église Road", "Station Road", "Orchard Way", "Bridge Street"]
_STREET_LENGTH = 4  # Loggers.
_BACKGROUND_DB = -46.0
_TABLES = {
    "sites.csv": ("logger", "site", "Make", "latitude", "longitude", "DMA", "simulated"),
    "findings.csv": ("site", "date", "finding", "note", "simulated"),
    "truth.csv": ("site", "story", "first_night", "last_night", "simulated"),
}


@dataclass(frozen=True, slots=True)
class _Story:
    """What happens at a site. Nights are counted back from the end, so that the last morning has news."""

    name: str
    over_db: float = 0.0  # Its hiss, over the background.
    start: int = -NIGHTS[1]
    end: int = 0
    finding: tuple[int, str, str] | None = None


_STORIES = {
    0: _Story("burst", 9, start=-3),
    1: _Story("burst", 17, start=-3),
    2: _Story("burst", 13, start=-3),
    4: _Story("leak", 11, start=-10, finding=(-4, "leak", "service pipe")),
    6: _Story("repaired leak", 14, start=-13, end=-1, finding=(-1, "repaired", "clamp fitted")),
    7: _Story("throttled valve", 10, start=-12, finding=(-7, "known_noise", "valve left part shut")),
    8: _Story("weekend pump", 10),
    9: _Story("logger off its pipe", start=-5),
    11: _Story("leak from the start", 24),
}
_WET_NIGHTS = (-16, -15, -7)


def simulate_fleet(
    out: FilePath, *, sites: int = 20, nights: int = 24, seed: int = 0, force: bool = False, progress: Progress = silent
) -> int:
    """Simulate a district of loggers with a burst, leaks, a repair, a valve, a pump, rain and a fallen logger.

    Parameters
    ----------
    out : path
        The folder for `recordings/`, `sites.csv`, `findings.csv` and `truth.csv`.
    sites, nights : int
        From 12 to 1,000, and from 21 to 365. Each site gets 4 s a night, which is 96 kB.
    seed : int
        Random seed.
    force : bool
        Replace files that leakwise did not simulate.
    progress : callable, optional
        Called with the task, the recordings written, and their total.

    Returns
    -------
    int
        How many recordings were written.

    Examples
    --------
    >>> simulate_fleet("fleet", sites=12, nights=21)
    252
    """
    if not (SITES[0] <= sites <= SITES[1] and NIGHTS[0] <= nights <= NIGHTS[1] and sites * nights <= MAX_RECORDINGS):
        raise LeakwiseError(
            f"Cannot simulate {sites} sites by {nights} nights. Ask for {SITES[0]} to {SITES[1]:,} sites, "
            f"{NIGHTS[0]} to {NIGHTS[1]} nights, and at most {MAX_RECORDINGS:,} recordings in all."
        )
    if seed < 0:
        raise LeakwiseError(f"seed={seed} is negative. Use 0 or more.")
    folder = Path(out)
    paths = [[_path(folder, site, night) for night in range(nights)] for site in range(sites)]
    _check_folder(folder, {path for own in paths for path in own}, force=force)
    for site, own in enumerate(paths):
        for path, sound in zip(own, _record(site, nights, seed), strict=True):
            write_simulation(path, sound[None], SAMPLE_RATE)
        progress("Simulating", (site + 1) * nights, sites * nights)
    _write_tables(folder, sites, nights)
    return sites * nights


def _check_folder(folder: Path, recordings: set[Path], *, force: bool) -> None:
    for name in _TABLES:
        check_output(folder / name, force=force, is_ours=_is_simulated_table)
    for path in recordings:
        check_output(path, force=force, is_ours=is_simulation)
    if left_over := set(folder.glob("recordings/*/simulated_*.wav")) - recordings:
        raise LeakwiseError(f"{folder} holds a larger fleet ({min(left_over)}, for one). Choose another folder.")


def _is_simulated_table(path: Path) -> bool:
    lines = path.read_bytes().splitlines()
    return bool(lines) and lines[0].endswith(b",simulated") and all(line.endswith(b",yes") for line in lines[1:])


def _day(night: int) -> date:
    return _FIRST_NIGHT + timedelta(days=night)


def _logger(site: int) -> str:
    return f"{5501 + site:05}"


def _name(site: int) -> str:
    street, place = divmod(site, _STREET_LENGTH)
    lap, name = divmod(street, len(_STREETS))
    return f"{_STREETS[name]} {lap * _STREET_LENGTH + place + 1}"


def _make(site: int) -> str:
    return list(_MAKES_DB)[site % len(_MAKES_DB)]


def _path(folder: Path, site: int, night: int) -> Path:
    return folder / "recordings" / _logger(site) / f"simulated_{_day(night + 1):%Y%m%d}_0200.wav"


def _record(site: int, nights: int, seed: int) -> Iterator[Signal]:
    """Each night is new noise. The pipe, the background's colour and the leak's stay the same."""
    random = np.random.default_rng([seed, site])
    pipe = Pipe(random, _SECONDS * SAMPLE_RATE)
    story = _STORIES.get(site, _Story("sound"))
    rumble_hz, hiss_hz = random.uniform(250, 450), random.uniform(200, 500)
    level_db = _BACKGROUND_DB + _MAKES_DB[_make(site)] + random.normal(0, 2)
    for night in range(nights):
        sound = pipe.noise(random, 30, rumble_hz, 2) * pipe.swell(random, 1.0, 1.5) * _gain(random.normal(0, 0.8))
        is_on = story.start <= night - nights < story.end
        if story.name == "weekend pump":
            is_on = _day(night).weekday() >= 5
        if is_on and story.over_db:
            sound += pipe.noise(random, hiss_hz, 700, 2) * _gain(story.over_db - 6)
        if night - nights in _WET_NIGHTS:
            sound += rain(pipe, random) * _gain(random.uniform(4, 10))
        if is_on and story.name == "logger off its pipe":
            sound *= _gain(-26)
        yield sound * _gain(level_db)


def _gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def _position(site: int) -> tuple[float, float]:
    """Loggers stand about 140 m apart, along streets about 200 m apart."""
    street, place = divmod(site, _STREET_LENGTH)
    column, row = divmod(street, 12)
    north = 22.3150 + 0.0018 * row + 0.0003 * place
    east = 114.1650 + 0.0013 * (column * _STREET_LENGTH + place) + 0.0011 * (row % 3)
    return round(north, 5), round(east, 5)


def _write_tables(folder: Path, sites: int, nights: int) -> None:
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in _TABLES}
    for site in range(sites):
        name, story = _name(site), _STORIES.get(site)
        district = f"DMA {site // (3 * _STREET_LENGTH) + 1}"
        rows["sites.csv"].append((_logger(site), name, _make(site), *_position(site), district))
        if story is None:
            rows["truth.csv"].append((name, "sound", None, None))
            continue
        rows["truth.csv"].append((name, story.name, _day(max(nights + story.start, 0)), _day(nights + story.end - 1)))
        if story.finding:
            night, finding, note = story.finding
            rows["findings.csv"].append((name, _day(nights + night), finding, note))
    for name, header in _TABLES.items():
        write_csv(folder / name, header, ((*row, "yes") for row in rows[name]))
