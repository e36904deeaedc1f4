"""The nights on which more sites were loud than leaks could explain: rain, wind, a change of pressure."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby, pairwise
from statistics import median

from leakwise.field.survey.nights import Night, quiet_level

_LOUD_DB = 6.0  # Over a logger's own quiet nights.
_LIFTED_DB = 2.0  # Over its last few dry nights: enough to tip a borderline site into sounding like a leak.
_MOST = 0.7
_BASELINE_NIGHTS = 45
_LONGEST_SHOWER, _LONGEST_DRIZZLE = 4, 7  # Nights.


@dataclass(slots=True, eq=False)
class _Witness:
    """What is known of one logger at one site before tonight."""

    dry_levels: deque[float] = field(default_factory=lambda: deque(maxlen=5))
    loud_dry_nights: int = 0  # Running.


@dataclass(frozen=True, slots=True)
class _Heard:
    night: Night
    witness: _Witness
    is_loud: bool
    is_always_suspect: bool

    @property
    def can_tell(self) -> bool:
        """A standing leak drowns the rain, and says nothing about it."""
        return not self.is_always_suspect and self.witness.loud_dry_nights < 2

    @property
    def is_lifted(self) -> bool:
        before = self.witness.dry_levels
        return bool(before) and (self.night.floor_db or 0.0) >= median(before) + _LIFTED_DB


def fleet_loud_nights(histories: Iterable[Sequence[Night]]) -> set[date]:
    """Weather reaches every site at once, and leaks start one by one, so the nights are taken in order."""
    by_day: dict[date, list[_Heard]] = defaultdict(list)
    for history in histories:
        for heard in _listen(history):
            by_day[heard.night.date].append(heard)
    everywhere, wet_nights = set(), 0
    for day, fleet in sorted(by_day.items()):
        is_wet = _is_loud_everywhere(fleet, wet_nights)
        wet_nights = wet_nights + 1 if is_wet else 0
        if is_wet:
            everywhere.add(day)
        for each in fleet:
            if not is_wet:
                each.witness.loud_dry_nights = each.witness.loud_dry_nights + 1 if each.is_loud else 0
            if not is_wet or wet_nights > _LONGEST_DRIZZLE:  # A slight rise that lasts is the new normal.
                each.witness.dry_levels.append(each.night.floor_db or 0.0)
    return everywhere.union(*(spell for spell in _spells(by_day) if len(spell - everywhere) <= _LONGEST_SHOWER))


def _spells(by_day: dict[date, list[_Heard]]) -> Iterator[set[date]]:
    """Runs of nights on which a good part of a large fleet was loud. A short one is a shower."""
    loud = {day: [each.is_loud for each in fleet if not each.is_always_suspect] for day, fleet in by_day.items()}
    shares = sorted(sum(sites) / max(len(sites), 1) for sites in loud.values())
    usual = shares[len(shares) // 5] if shares else 0.0  # Some restless sites are loud on any night.
    days = sorted(day for day, sites in loud.items() if sum(sites) >= (usual + 0.3) * len(sites) + 4)
    for _, run in groupby(enumerate(days), lambda at: at[1].toordinal() - at[0]):
        yield {day for _, day in run}


def _listen(history: Sequence[Night]) -> Iterator[_Heard]:
    by_logger = defaultdict(list)
    for night in history:
        if night.verdict:
            by_logger[night.logger].append(night)
    for nights in by_logger.values():
        witness = _Witness()
        count = -(-len(nights) // _BASELINE_NIGHTS)  # Of pieces short enough that the seasons do not read as rain.
        for start, end in pairwise(len(nights) * i // count for i in range(count + 1)):
            stretch = nights[start:end]
            is_always_suspect = sum(night.is_suspect for night in stretch) > 0.8 * len(stretch)
            loud_db = quiet_level(stretch) + _LOUD_DB
            for night in stretch:
                yield _Heard(night, witness, night.is_suspect or (night.floor_db or 0.0) >= loud_db, is_always_suspect)


def _is_loud_everywhere(fleet: list[_Heard], wet_nights: int) -> bool:
    if len(fleet) >= 10 and sum(each.night.verdict == "leak" for each in fleet) >= 0.9 * len(fleet):
        return True
    telling = [each for each in fleet if each.can_tell]
    if len(telling) == 2 < len(fleet):
        together = all(each.night.is_suspect and not each.witness.loud_dry_nights for each in telling)
        return together and wet_nights < _LONGEST_SHOWER
    loud, lifted = sum(each.is_loud for each in telling), sum(each.is_lifted for each in telling)
    return max(loud, lifted) >= max(3, _MOST * len(telling))
