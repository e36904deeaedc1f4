"""A steady difference between the rates of two sensors' clocks."""

import math
from dataclasses import dataclass

import numpy as np

from leakwise.dsp import resample
from leakwise.field.location.fourier import (
    Spectrum,
    Values,
    analytic_signal,
    cell_sums,
    fast_size,
    phasors,
    power_of,
    top_of,
)
from leakwise.field.location.search import Candidate
from leakwise.field.location.stretches import Stretches

MOST_DRIFT = 300e-6  # Two cheap crystals differ by up to about 200 parts per million.
_FIRST_SPAN_STRETCHES = 128
_NEGLIGIBLE_S = 10e-6  # Over a whole recording: 3 mm on metal.
_PEAK_REACH_S = 0.01
_SIGNIFICANCE = 8.0  # In log-likelihood.
_STEPS_A_CYCLE = 4  # Of the highest frequency, over the span.


@dataclass(frozen=True, slots=True)
class Drift:
    rate: float  # The seconds by which the delay grows each second.
    uncertainty: float
    significant: bool  # Whether it explains the sound clearly better than a steady delay does.


def find_drift(stretches: Stretches, counts: list[int], candidate: Candidate) -> Drift:
    """The drift that makes a candidate's peak highest.

    `counts` is the number of stretches in each recording. The clocks are taken to be set afresh for each.
    """
    low, high = (int(edge / stretches.bin_hz) for edge in candidate.band_hz)
    frequencies = stretches.frequencies[low : high + 1]
    cross: Spectrum = np.zeros((max(counts), len(frequencies)), np.complex64)
    for recording in np.split(stretches.cross[:, low : high + 1], np.cumsum(counts)[:-1]):
        cross[: len(recording)] += recording
    cross *= phasors(candidate.delay_s * frequencies)

    reach_s = _PEAK_REACH_S + MOST_DRIFT * len(cross) * stretches.length_s
    width = max(1, int(1 / (3 * reach_s * stretches.bin_hz)))
    centres = frequencies[::width] + (width - 1) / 2 * stretches.bin_hz
    cycles_a_stretch = centres * stretches.length_s
    steady_power = _peak_powers(cell_sums(cross, width), cycles_a_stretch, np.zeros(1))[0]
    noise_power = float(power_of(cross).sum())

    # A longer span needs finer steps, but only around what the shorter one found.
    rate, within, span = 0.0, MOST_DRIFT, _FIRST_SPAN_STRETCHES
    while True:
        part: Spectrum = cross[:span]
        if rate:
            part = part * phasors(rate * stretches.length_s * np.outer(np.arange(len(part)), frequencies))
        step = 1 / (_STEPS_A_CYCLE * cycles_a_stretch[-1] * len(part))
        steps = math.ceil(within / step)
        trials = np.arange(-steps, steps + 1) * step
        cells = cell_sums(part, width)
        best = top_of(trials, _peak_powers(cells, cycles_a_stretch, trials))
        rate += best
        if span >= len(cross):
            break
        within, span = 2 * step, 4 * span

    best_power = _peak_powers(cells, cycles_a_stretch, np.array([best]))[0]
    # One step from its top, the peak has lost about a tenth of its power, and it falls as a parabola.
    uncertainty = step * math.sqrt(10 * _SIGNIFICANCE * noise_power / (best_power + 1e-30))
    is_better = best_power - steady_power > _SIGNIFICANCE * noise_power
    matters = abs(rate) * len(cross) * stretches.length_s > _NEGLIGIBLE_S
    return Drift(rate, float(uncertainty), significant=bool(is_better and matters))


def _peak_powers(cells: Spectrum, cycles_a_stretch: Values, rates: Values) -> Values:
    """The squared height of the correlation's peak with each rate of drift taken out."""
    cycles = np.outer(rates, cycles_a_stretch)
    turn = phasors(cycles)
    total = np.zeros_like(turn)
    for stretch in cells[::-1]:  # Horner's rule: stretch k is turned k times.
        total *= turn
        total += stretch
    # Pivoting on the middle keeps the peak on the same point of the grid, so that the heights can be compared.
    total *= phasors(-cycles * (len(cells) - 1) / 2)
    points = fast_size(4 * total.shape[1])
    return power_of(analytic_signal(total, points)).max(axis=1) * points


def without_drift(pair: Values, sample_rate: float, drift: float) -> Values:
    """`pair` with its second row put on the first's clock. The two agree at the first sample."""
    second = resample(pair[1], sample_rate, round(sample_rate / (1 + drift), 6))
    result = np.zeros_like(pair)
    result[0] = pair[0]
    result[1, : len(second)] = second[: pair.shape[1]]
    return result
