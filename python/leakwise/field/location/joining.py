"""All the recordings by one pair of sensors, end to end and on one clock."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leakwise.field.location.coherence import Cells
from leakwise.field.location.drift import find_drift, without_drift
from leakwise.field.location.search import Candidate, CrossSpectrum, search_bands
from leakwise.field.location.sensors import SensorPairs
from leakwise.field.location.stretches import Stretches, stretch_length
from leakwise.field.location.whitening import WhitenedPair

_SHORTEST_EXCERPT_S = 2.0


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Searched:
    """All the recordings end to end, and the clearest peak in them."""

    spectrum: CrossSpectrum
    cells: Cells
    stretches: Stretches
    stretch_counts: list[int]  # In each recording.
    candidate: Candidate
    drift: float = 0.0  # How much faster b's clock ran than a's, as a share. It has been taken out.
    drift_uncertainty: float = 0.0


def search_recordings(whitened: list[WhitenedPair], sensors: SensorPairs, max_delay_s: float) -> Searched:
    """Join the recordings, take out any drift, and find the clearest peak."""
    rate = sensors.sample_rate
    searched = _search(whitened, sensors, max_delay_s)
    start = searched.candidate
    if start.clarity < 1:
        start = max([start, *_search_excerpts(whitened[0], sensors, max_delay_s)], key=lambda each: each.clarity)
    first = find_drift(searched.stretches, searched.stretch_counts, start)
    if not first.significant:
        return searched

    def without(drift: float) -> Searched:
        steadied = [replace(each, samples=without_drift(each.samples, rate, drift)) for each in whitened]
        return _search(steadied, sensors, max_delay_s)

    steadier = without(first.rate)
    if steadier.candidate.clarity < 1:
        return searched
    # The drift hid the high frequencies, which measure it best.
    rest = find_drift(steadier.stretches, steadier.stretch_counts, steadier.candidate)
    drift = first.rate + rest.rate
    return replace(without(drift), drift=drift, drift_uncertainty=rest.uncertainty)


def _search(whitened: list[WhitenedPair], sensors: SensorPairs, max_delay_s: float) -> Searched:
    rate = sensors.sample_rate
    length = stretch_length(min(len(each.gain) for each in whitened), rate, max_delay_s)
    counts = [math.ceil(len(each.gain) / length) for each in whitened]
    samples = np.zeros((2, sum(counts) * length), np.float32)
    gain = np.zeros(samples.shape[1], np.float32)
    start = 0
    for each, count in zip(whitened, counts, strict=True):
        samples[:, start : start + len(each.gain)] = each.samples
        gain[start : start + len(each.gain)] = each.gain
        start += count * length
    stretches = Stretches.of(samples, gain, rate, length, max_delay_s)
    spectrum = CrossSpectrum.of(samples, gain, rate)
    return Searched(
        spectrum=spectrum,
        cells=Cells.of(spectrum),
        stretches=stretches,
        stretch_counts=counts,
        candidate=search_bands(spectrum, sensors.band, max_delay_s),
    )


def _search_excerpts(whitened: WhitenedPair, sensors: SensorPairs, max_delay_s: float) -> list[Candidate]:
    """Drift smears the peak of a whole recording, and less so that of its middle quarter, or sixteenth, and so on."""
    total = len(whitened.gain)
    shortest = max(_SHORTEST_EXCERPT_S, 4 * max_delay_s) * sensors.sample_rate
    candidates = []
    length = total // 4
    while length >= shortest:
        middle = slice((total - length) // 2, (total + length) // 2)
        spectrum = CrossSpectrum.of(whitened.samples[:, middle], whitened.gain[middle], sensors.sample_rate)
        candidates.append(search_bands(spectrum, sensors.band, max_delay_s))
        length //= 4
    return candidates
