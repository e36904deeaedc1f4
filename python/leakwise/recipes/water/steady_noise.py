"""The part of a sound that never stops, measured from a spectrogram."""

import math

import numpy as np

from leakwise.dsp.jit import kernel
from leakwise.recipes.base import UNHEARD, Floats

NAMES = (
    "floor_db",
    "hiss_share_db",
    "unsteadiness",
    "spread_db",
    "tone_share",
    "hum_share",
    "ringing",
    "top_share_db",
    UNHEARD,
)
_TINY = 1e-30
_TONE_REACH = 3  # Bins on each side. A Hann-windowed tone is narrower than this, and a pipe's resonance wider.
_FINE, _COARSE = 2, 32  # Bins on each side: resonances are what lies between these two smoothings.
_PARTLY_MASKING, _MASKING = 2.0, 8.0  # A frame with this many times the power of the _CALM one hides what is under it.
# Ranks among the frames. Nothing that decides a verdict looks above _TYPICAL, so passing traffic changes little.
_FLOOR, _CALM, _QUIET, _TYPICAL, _LOUD = 0.1, 0.25, 0.5, 0.65, 0.9


@kernel
def _rank(ordered: Floats, share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below]) + _TINY


@kernel
def _weighted_sums(power: Floats, weights: Floats) -> Floats:
    sums = np.empty(len(power), np.float32)
    for frame in range(len(power)):
        total = np.float32(0)
        for index in range(power.shape[1]):
            total += power[frame, index] * weights[index]
        sums[frame] = total
    return sums


@kernel
def _ordered(values: Floats, chosen: Floats) -> Floats:
    """The values where `chosen` is not 0, by insertion sort: they are few, and Numba compiles its own sort slowly."""
    ordered, count = np.empty(len(values), np.float32), 0
    for index in range(len(values)):
        if not chosen[index]:
            continue
        value, place = values[index], count
        count += 1
        while place and ordered[place - 1] > value:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = value
    return ordered[:count]


@kernel
def _running_least(values: Floats, sign: np.float32) -> Floats:
    """The running minimum, or with a sign of -1 the running maximum."""
    result = values.copy()
    for shift in range(1, _TONE_REACH + 1):
        for index in range(len(values) - shift):
            result[index] = sign * min(sign * result[index], sign * values[index + shift])
        for index in range(len(values) - shift):
            result[index + shift] = sign * min(sign * result[index + shift], sign * values[index])
    return result


@kernel
def _ripple_db(spectrum: Floats, least: float, frames: int) -> float:
    """How far a spectrum strays from its own trend, beyond what averaging so few frames leaves of any noise."""
    running = np.zeros(len(spectrum) + 1)
    for index in range(len(spectrum)):
        running[index + 1] = running[index] + math.log(np.float32(spectrum[index] + least))
    total = 0.0
    for index in range(_FINE, len(spectrum) - _FINE):
        reach = min(_COARSE, index, len(spectrum) - 1 - index)
        fine = (running[index + _FINE + 1] - running[index - _FINE]) / (2 * _FINE + 1)
        total += (fine - (running[index + reach + 1] - running[index - reach]) / (2 * reach + 1)) ** 2
    chance = 2 / (2 * _FINE + 1) / frames  # Hann-windowed bins are independent only two apart.
    return max(10 / math.log(10) * math.sqrt(max(total / len(spectrum) - chance, 0.0)), 0.5)


@kernel
def steady_noise(power: Floats, first_hiss: int) -> tuple[float, ...]:
    """The values of NAMES for a power spectrogram, (frames, bins), whose hiss band starts at bin `first_hiss`."""
    frames, bins = power.shape
    weights = np.ones(bins, np.float32)
    whole = _weighted_sums(power, weights)
    for index in range(first_hiss):
        weights[index] = 0
    levels = _weighted_sums(power, weights)
    heard = np.ones(frames, np.float32)
    every_level = _ordered(levels, heard)
    calm_whole, calm_hiss = _rank(_ordered(whole, heard), _CALM), _rank(every_level, _CALM)
    unheard = 0.0
    for frame in range(frames):
        rise = max(whole[frame] / calm_whole, levels[frame] / calm_hiss)
        heard[frame] = rise <= _MASKING or levels[frame] <= every_level[0]  # So that one frame is always left.
        if rise > _PARTLY_MASKING:
            unheard += min(1.0, math.log(rise / _PARTLY_MASKING) / math.log(_MASKING / _PARTLY_MASKING))
    ordered = _ordered(levels, heard)

    quiet, count = np.zeros(bins, np.float32), 0
    limit = ordered[int(_QUIET * (len(ordered) - 1))]
    for frame in range(frames):
        if heard[frame] and levels[frame] <= limit:
            count += 1
            for index in range(bins):
                quiet[index] += power[frame, index]
    # An opening removes peaks narrower than its reach; up to twice what it leaves is the noise's own ripple.
    opened = _running_least(_running_least(quiet, np.float32(1)), np.float32(-1))
    all_power = all_noise = hiss_power = hiss_noise = top_power = _TINY
    for index in range(bins):
        noise = min(quiet[index], 2 * opened[index])
        opened[index] = noise
        all_power += quiet[index]
        all_noise += noise
        if index >= first_hiss:
            hiss_power += quiet[index]
            hiss_noise += noise
        if 3 * index >= 2 * bins:
            top_power += quiet[index]
    # Every bin gets an equal say in steadiness, short of those that hold only rounding noise.
    least = 1e-6 * all_power / bins + _TINY
    for index in range(bins):
        weights[index] = count / (quiet[index] + least) / bins
    whitened = _ordered(_weighted_sums(power, weights), heard)

    floor = _rank(ordered, _FLOOR) * hiss_noise / hiss_power
    wander_db = 10 * math.log10(_rank(whitened, _TYPICAL) / _rank(whitened, _FLOOR))
    return (
        10 * math.log10(floor),
        10 * math.log10(floor / _rank(_ordered(whole, heard), _TYPICAL)),
        math.log(max(wander_db, 0.25)) / math.log(2),  # Steadier than noise can be is no more like a leak.
        10 * math.log10(_rank(every_level, _LOUD) / _rank(every_level, _FLOOR)),
        1 - hiss_noise / hiss_power,
        1 - all_noise / all_power,
        math.log(_ripple_db(opened, least, count)) / math.log(2),
        10 * math.log10(top_power / all_power),
        unheard / frames,
    )
