"""The ultrasonic recipe's inner loops. Importing this loads Numba, so it is imported late."""

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp.jit import kernel
from leakwise.recipes.base import Floats
from leakwise.recipes.tones import without_tones

BLOCKS = 20
GROUP = 5  # Bins of the tapered spectrum that are averaged.
# Columns of a frame's measures. All but PEAKINESS and SWEEP are powers, as if spread over the whole band.
TOTAL, BAND, UPPER, STEADY, FINE, PEAKINESS, SWEEP, SPECTRUM = range(8)
MOST_RISE_DB = 20.0  # A band that stands out further is no surer a leak.
_TINY = np.float32(1e-30)
_RANGE = np.float32(10 ** (-40 / 20)), np.float32(10 ** (70 / 20))
_TONE_GROUPS = 3  # A peak that falls away within this many groups on either side is a tone.
_BROAD = 0.6  # Broadband sound is the level that 40% of the band reaches.
# What these measures read on a second of white noise, against its true level in the band.
_FLOOR_BIAS_DB, _VALLEY_BIAS_DB, _NOISE_PEAKINESS_DB = -1.3, -2.2, 5.2
_SPILL_DB = 32.0  # Untapered, the whole sound spills into the band at least this far down.
_IMAGES_DB = 15.0  # A cheap upsampler's images can stand this far above the foot of its filter.


@kernel
def arrange(rms: Floats, spectrum: Floats, members: NDArray[np.intp], band_scale: float, flat_scale: float) -> Floats:
    """Both patterns for each row of `members`, (2, rows, 40, microphones), from single microphones' (m, 40) patterns.

    Microphones go loudest first, and levels are relative to the loudest one's floor. So neither their order nor the
    gain leaves a trace. `band_scale` undoes the weighting, and `flat_scale` makes flat noise read alike in both.
    """
    floors = np.empty(len(rms), np.float32)
    for window in range(len(rms)):
        inverse = np.float32(0)
        for level in spectrum[window]:
            inverse += np.float32(1) / (level + _TINY)
        # Tones hardly lift the harmonic mean of the bands, and knocks hardly lift the quietest block.
        floors[window] = min(flat_scale * spectrum.shape[1] / inverse, band_scale * rms[window, BLOCKS:].min())
    rows, width = members.shape
    patterns = np.empty((2, rows, rms.shape[1], width), np.float32)
    order = np.empty(width, np.intp)
    for row in range(rows):
        count = 0
        for window in members[row]:
            if count and window == members[row, 0]:
                break  # The rest are repeats that fill the set.
            place = count
            while place and floors[order[place - 1]] < floors[window]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = window
            count += 1
        scale = np.float32(1) / (floors[order[0]] + _TINY)
        for column in range(width):
            window = order[column * count // width]
            for i in range(rms.shape[1]):
                patterns[0, row, i, column] = min(max(rms[window, i] * scale, _RANGE[0]), _RANGE[1])
                patterns[1, row, i, column] = min(max(spectrum[window, i] * scale * flat_scale, _RANGE[0]), _RANGE[1])
    return patterns


@kernel
def measure(
    rms: Floats,
    spectrum: Floats,
    tapered: NDArray[np.complex64],
    low: int,
    high: int,
    band_scale: float,
    flat_scale: float,
) -> tuple[Floats, NDArray[np.complex64]]:
    """Each frame's powers, and bins `low` to `high` of its tapered spectrum with the tones levelled."""
    groups = tapered.shape[1] // GROUP
    measures = np.empty((len(rms), SPECTRUM + groups), np.float32)
    whitened = np.empty((len(rms), high - low), np.complex64)
    for frame in range(len(rms)):
        power = tapered[frame].real ** 2 + tapered[frame].imag ** 2
        for group in range(groups):
            measures[frame, SPECTRUM + group] = power[group * GROUP : (group + 1) * GROUP].sum() / GROUP
        least = power[low:high].mean() * np.float32(1e-4) + _TINY  # Bins that hold nothing stay empty.
        for i in range(low, high):
            whitened[frame, i - low] = tapered[frame, i] * (np.float32(1) / np.sqrt(power[i] + least))
        broad = flat_scale * np.sort(spectrum[frame])[int(_BROAD * spectrum.shape[1])]
        measures[frame, TOTAL] = (rms[frame, :BLOCKS] ** 2).mean()
        measures[frame, BAND] = (rms[frame, BLOCKS + 1 : -1] ** 2).mean() * band_scale**2  # Spill lands at the ends.
        measures[frame, UPPER] = (spectrum[frame, 16:32] ** 2).mean() * flat_scale**2
        measures[frame, FINE] = broad**2
        measures[frame, STEADY] = min(broad, band_scale * rms[frame, BLOCKS:].min()) ** 2
    return measures, whitened


@kernel
def measure_envelopes(measures: Floats, envelopes: NDArray[np.complex64]) -> None:
    """Fill in two measures of how each whitened envelope differs from noise.

    PEAKINESS is its fourth moment over its second squared: least for a slow sweep, most for a click. SWEEP is how
    evenly its phase bends from step to step: near 0 for noise, and 1 for a tone that glides.
    """
    for frame in range(len(measures)):
        z = envelopes[frame]
        power = z.real**2 + z.imag**2
        measures[frame, PEAKINESS] = (power**2).mean() / (power.mean() ** 2 + _TINY)
        bend, size = np.complex64(0), _TINY
        for i in range(2, len(z) - 2):  # Two steps apart, noise that fills only half the band is uncorrelated too.
            bend += z[i - 2] * z[i + 2] * np.conj(z[i] * z[i])
            size += np.sqrt(power[i - 2] * power[i + 2]) * power[i]
        measures[frame, SWEEP] = abs(bend) / size


@kernel
def _cliffs(smooth: Floats, low: int, step: int, lowest_foot: float) -> tuple[float, float]:
    """The steepest drop over `step` groups that starts just inside the band, and the same from a level shelf.

    A slope that was already falling does not count: that is the skirt of audible sound.
    """
    cliff = shelf = 0.0
    for i in range(low + step // 8, low + step):
        drop = smooth[i] - max(smooth[i + step : i + step + step // 4].max(), lowest_foot)
        fall_before = smooth[i - step] - smooth[i]
        cliff = max(cliff, drop - max(0.0, fall_before))
        shelf = max(shelf, drop - abs(fall_before))
    return cliff, shelf


@kernel
def summarise(ranked: Floats, low: int, high: int) -> tuple[Floats, tuple[float, ...]]:
    """A segment's spectrum without tones, then its floor and cues in the recipe's order.

    `ranked` holds its measures in decibels, with each column sorted. The band is groups `low` to `high`.
    """
    quiet, frames, step = int(0.15 * len(ranked)), len(ranked), (high - low) // 5
    typical = (ranked[(frames - 1) // 2] + ranked[frames // 2]) / np.float32(2)
    levels = typical[SPECTRUM:]
    smooth = without_tones(levels, _TONE_GROUPS)
    tones = levels[low:high] - smooth[low:high]
    broad = np.sort(smooth[low:high])[int(_BROAD * (high - low))]
    floor = min(ranked[quiet, STEADY], broad) - _FLOOR_BIAS_DB
    valley = np.inf
    for i in range(low // 10, low - step // 2 - 1):
        valley = min(valley, smooth[i : i + step // 2].mean() - _VALLEY_BIAS_DB)
    upper = 10 * np.log10((10 ** (levels[low + 2 * step : high - step] / 10)).mean())
    if typical[UPPER] > typical[TOTAL] - _SPILL_DB:  # A sweep can be there whenever the tapered piece is not.
        upper = max(upper, typical[UPPER])
    cliff, shelf = _cliffs(smooth, low, step, upper - _IMAGES_DB)
    return smooth, (
        float(floor),
        float(min(max(floor - valley, 0), MOST_RISE_DB)),
        float(ranked[frames - 1 - quiet, BAND] - ranked[quiet, BAND]),
        float(tones.max()),
        float(tones.mean()),
        float(broad - _FLOOR_BIAS_DB - typical[FINE]),
        float(typical[PEAKINESS] - _NOISE_PEAKINESS_DB),
        float(10 ** (typical[SWEEP] / 10)),
        float(cliff),
        float(shelf),
        float(upper),
        float(typical[TOTAL]),
    )
