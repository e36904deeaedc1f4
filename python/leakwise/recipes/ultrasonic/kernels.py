"""The ultrasonic recipe's inner loops. Importing this loads Numba, so it is imported late."""

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp.jit import kernel
from leakwise.recipes.base import Floats
from leakwise.recipes.tones import without_tones

Spectra = NDArray[np.complex64]

BLOCKS = 20
GROUP = 5  # Bins of the tapered spectrum that are averaged.
# Columns of a frame's measures. The first five and the spectrum are powers, as if spread over the whole band.
TOTAL, BAND, UPPER, LULL, FINE, PEAKINESS, SWEEP, COHERENCE, SPECTRUM = range(9)
_TINY = np.float32(1e-30)
_RANGE = np.float32(10 ** (-40 / 20)), np.float32(10 ** (70 / 20))
_TONE_GROUPS = 3  # A peak that falls away within this many groups on either side is a tone.
_TONE_RATIO = 10  # In one frame, noise seldom lifts a group this far over its neighbours.
_RESONANCE_BANDS = 2  # Likewise in bands: a bearing's or an insect's ringing, which could hide a leak from the total.
_BROAD = 0.6  # Broadband sound is the level that 40% of the band reaches.
_QUIET_SHARE = 0.25  # The quiet stretches are this share of a segment's frames.
# What these measures read on a second of white noise, against its true level in the band.
_QUIET_BIAS_DB, _TYPICAL_BIAS_DB, _VALLEY_BIAS_DB, _LULL_BIAS_DB, _NOISE_PEAKINESS_DB = -3.75, -1.3, -2.2, -1.1, 5.2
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
    rms: Floats, spectrum: Floats, tapered: Spectra, low: int, high: int, band_scale: float, flat_scale: float
) -> tuple[Floats, Spectra]:
    """Each frame's powers, and its tapered spectrum up to the band's end with the tones levelled.

    The band is bins `low` to `high`.
    """
    groups = tapered.shape[1] // GROUP
    measures = np.zeros((len(rms), SPECTRUM + groups), np.float32)
    whitened = np.empty((len(rms), high), np.complex64)
    for frame in range(len(rms)):
        power = tapered[frame].real ** 2 + tapered[frame].imag ** 2
        for group in range(groups):
            measures[frame, SPECTRUM + group] = power[group * GROUP : (group + 1) * GROUP].sum() / GROUP
        hiss = without_tones(measures[frame, SPECTRUM + low // GROUP : SPECTRUM + high // GROUP], _TONE_GROUPS)
        least = hiss.mean() * np.float32(1e-4) + _TINY  # Bins that hold nothing stay empty.
        for i in range(high):
            whitened[frame, i] = tapered[frame, i] * (np.float32(1) / np.sqrt(power[i] + least))
        measures[frame, TOTAL] = (rms[frame, :BLOCKS] ** 2).mean()
        measures[frame, BAND] = (rms[frame, BLOCKS + 1 : -1] ** 2).mean() * band_scale**2  # Spill lands at the ends.
        measures[frame, UPPER] = (spectrum[frame, 16:32] ** 2).mean() * flat_scale**2
        measures[frame, LULL] = (band_scale * rms[frame, BLOCKS:].min()) ** 2
        measures[frame, FINE] = (flat_scale * np.sort(spectrum[frame])[int(_BROAD * spectrum.shape[1])]) ** 2
    return measures, whitened


@kernel
def symmetries(measures: Floats, whitened: Spectra, low: int, rates: NDArray[np.intp]) -> Spectra:
    """How far each frame's band, from bin `low`, mirrors the spectrum about half of each of `rates`, in bins.

    The size is near 1 for the image that a linear upsampler leaves, and the phase is then the same in every frame.
    Repeating samples leaves several images of opposite signs, so each rate has a second column, which is blind to sign.
    A drive's harmonics can mirror each other too, so tones are left out.
    """
    result = np.empty((len(measures), 2 * len(rates)), np.complex64)
    first = low // GROUP
    for frame in range(len(measures)):
        z = whitened[frame]
        powers = measures[frame, SPECTRUM + first : SPECTRUM + len(z) // GROUP]
        is_hiss = powers < _TONE_RATIO * without_tones(powers, _TONE_GROUPS)
        for column, rate in enumerate(rates):
            total, unsigned, count = np.complex64(0), np.complex64(0), 1
            for group in range(max(first, rate // 2 // GROUP + 1), min(len(z), rate) // GROUP):
                if is_hiss[group - first]:
                    for i in range(group * GROUP, (group + 1) * GROUP):
                        product = z[i] * z[rate - i]
                        total += product
                        unsigned += product * product
                    count += GROUP
            result[frame, 2 * column] = total / count
            result[frame, 2 * column + 1] = unsigned / count
    return result


@kernel
def measure_coherence(measures: Floats, pairs: NDArray[np.intp], correlations: Spectra, coherent: float) -> None:
    """Fill in COHERENCE: the highest peak of a frame's whitened cross-correlation with another microphone's.

    A pair that is `coherent` with no delay may be one signal twice, or share electrical noise, and is passed over.
    """
    for pair in range(len(pairs)):
        power = correlations[pair].real ** 2 + correlations[pair].imag ** 2
        delay = power.argmax()
        peak = np.sqrt(power[delay])
        if peak < coherent or 1 < delay < len(power) - 1:
            for frame in pairs[pair]:
                measures[frame, COHERENCE] = max(measures[frame, COHERENCE], peak)


@kernel
def measure_envelopes(measures: Floats, envelopes: Spectra) -> None:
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

    A slope that was already falling does not count: that is the skirt of audible sound. Nor is a hump a shelf.
    """
    cliff = shelf = 0.0
    for i in range(low + step // 8, low + step):
        drop = smooth[i] - max(smooth[i + step : i + step + step // 4].max(), lowest_foot)
        fall_before = smooth[i - step] - smooth[i]
        cliff = max(cliff, drop - max(0.0, fall_before))
        climb = max(0.0, smooth[i] - smooth[max(0, i - 2 * step)])
        shelf = max(shelf, drop - abs(fall_before) - climb)
    return cliff, shelf


@kernel
def _quantile(ranked: Floats, share: float) -> Floats:
    """Of each sorted column. On noise it reads alike from five frames and from ten."""
    place = min(max(share * (len(ranked) + 0.4) - 0.7, 0.0), len(ranked) - 1.0)
    below = int(place)
    above = min(below + 1, len(ranked) - 1)
    return ranked[below] + np.float32(place - below) * (ranked[above] - ranked[below])


@kernel
def _band_powers(levels_db: Floats, edges: NDArray[np.intp]) -> NDArray[np.float64]:
    """The power of the hiss in each band: first tones are taken out, then resonances."""
    power = 10 ** (without_tones(levels_db, _TONE_GROUPS) / 10)
    densities = np.empty(len(edges) - 1, np.float32)
    for band in range(len(densities)):
        densities[band] = power[edges[band] : edges[band + 1]].mean()
    return without_tones(densities, _RESONANCE_BANDS) * (edges[1:] - edges[:-1]) / (edges[-1] - edges[0])


@kernel
def summarise(ranked: Floats, edges: NDArray[np.intp]) -> tuple[NDArray[np.float64], float, tuple[float, ...]]:
    """A segment's quiet spectrum, its total, and the measured cues.

    `ranked` holds its measures in decibels, with each column sorted. `edges` are those of the bands, in groups.
    """
    low, high = edges[0], edges[-1]
    quiet, typical, loud = _quantile(ranked, _QUIET_SHARE), _quantile(ranked, 0.5), _quantile(ranked, 1 - _QUIET_SHARE)
    bands = _band_powers(quiet[SPECTRUM:] - np.float32(_QUIET_BIAS_DB), edges)
    floor = 10 * np.log10(bands.sum())

    step = (high - low) // 5
    levels = typical[SPECTRUM:]
    smooth = without_tones(levels, _TONE_GROUPS)
    tones = levels[low:high] - smooth[low:high]
    broad = np.sort(smooth[low:high])[int(_BROAD * (high - low))] - _TYPICAL_BIAS_DB
    valley = np.inf
    for i in range(low // 10, low - step // 2 - 1):
        valley = min(valley, smooth[i : i + step // 2].mean() - _VALLEY_BIAS_DB)
    upper = 10 * np.log10((10 ** (levels[low + 2 * step : high - step] / 10)).mean())
    if typical[UPPER] > typical[TOTAL] - _SPILL_DB:  # A sweep can be there whenever the tapered piece is not.
        upper = max(upper, typical[UPPER])
    cliff, shelf = _cliffs(smooth, low, step, upper - _IMAGES_DB)
    return (
        10 * np.log10(bands),
        floor,
        (
            float(max(broad - valley, 0)),
            float(loud[BAND] - quiet[BAND]),
            float(floor - (quiet[LULL] - _LULL_BIAS_DB)),
            float(tones.max()),
            float(tones.mean()),
            float(broad - typical[FINE]),
            float(typical[PEAKINESS] - _NOISE_PEAKINESS_DB),
            float(10 ** (typical[SWEEP] / 10)),
            float(10 ** (typical[COHERENCE] / 10)),
            float(cliff),
            float(shelf),
            float(upper),
            float(typical[TOTAL]),
        ),
    )
