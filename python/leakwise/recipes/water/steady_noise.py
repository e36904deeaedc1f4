"""The part of a sound that never stops, measured from a spectrogram. Importing this loads Numba."""

import math

import numpy as np
from numpy.typing import NDArray

from leakwise.dsp.jit import kernel
from leakwise.recipes.base import Floats
from leakwise.recipes.evidence import UNHEARD
from leakwise.recipes.tones import without_tones

NAMES = (
    "hiss_share_db",
    "wander_db",
    "spread_db",
    "tone_share",
    "hum_share",
    "top_share_db",
    "depth_db",
    "ringing_db",
    UNHEARD,
)
_TINY = 1e-30
_TONE_REACH = 3  # Bins on each side. A Hann-windowed tone is narrower than this, and a pipe's resonance wider.
_FINE, _COARSE = 2, 32  # Bins on each side: resonances are what lies between these two smoothings.
# Ranks among the frames. The quiet level lies above the very quietest, which may be a fade or a muted start.
_LOW, _QUIET, _MIDDLE, _TYPICAL, _LOUD = 0.1, 1 / 3, 0.5, 0.65, 0.9
# A frame this many times louder than the quiet level hides what lies under it; one as much fainter has faded.
_PARTLY_UNHEARD, _UNHEARD = 2.0, 8.0


@kernel
def _rank(ordered: Floats, share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (position - below) * (ordered[above] - ordered[below]) + _TINY


@kernel
def _ordered(values: Floats, chosen: NDArray[np.bool_]) -> Floats:
    """The chosen values, by insertion sort: they are few, and Numba compiles its own sort slowly."""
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
def _sum(values: Floats) -> np.float32:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index]
    return total


@kernel
def _band_powers(power: Floats, edges: NDArray[np.intp], floor_from: int) -> tuple[Floats, Floats, Floats]:
    """Each frame's power: by band, (bands, frames); in the floor's bands; and in all."""
    frames, bands = len(power), len(edges) - 1
    by_band = np.empty((bands, frames), np.float32)
    hiss, whole = np.zeros(frames, np.float32), np.zeros(frames, np.float32)
    for frame in range(frames):
        for band in range(bands):
            total = _sum(power[frame, edges[band] : edges[band + 1]])
            by_band[band, frame] = total
            whole[frame] += total
            if band >= floor_from:
                hiss[frame] += total
    return by_band, hiss, whole


@kernel
def _heard_frames(hiss: Floats, whole: Floats) -> tuple[NDArray[np.bool_], float]:
    """Which frames are neither masked nor faded, and the share that is, counting some in part."""
    heard = np.ones(len(hiss), np.bool_)
    ordered_hiss = _ordered(hiss, heard)
    quiet_hiss, quiet_whole = _rank(ordered_hiss, _QUIET), _rank(_ordered(whole, heard), _QUIET)
    always_heard = ordered_hiss[int(_QUIET * (len(hiss) - 1))]
    unheard = 0.0
    for frame in range(len(hiss)):
        rise = max(whole[frame] / quiet_whole, hiss[frame] / quiet_hiss)
        departure = max(rise, quiet_hiss / (hiss[frame] + _TINY))
        heard[frame] = departure <= _UNHEARD or hiss[frame] == always_heard
        if departure > _PARTLY_UNHEARD:
            unheard += min(1.0, math.log(departure / _PARTLY_UNHEARD) / math.log(_UNHEARD / _PARTLY_UNHEARD))
    return heard, unheard / len(hiss)


@kernel
def _quiet_bins(power: Floats, hiss: Floats, heard: NDArray[np.bool_], bins: int) -> tuple[Floats, int]:
    """The mean spectrum of the quieter half of the frames that were heard, and how many those are."""
    ordered = _ordered(hiss, heard)
    limit = ordered[int(_MIDDLE * (len(ordered) - 1))]
    quiet, count = np.zeros(bins, np.float32), 0
    for frame in range(len(power)):
        if heard[frame] and hiss[frame] <= limit:
            count += 1
            for index in range(bins):
                quiet[index] += power[frame, index]
    for index in range(bins):
        quiet[index] /= count
    return quiet, count


@kernel
def _wander_db(power: Floats, quiet: Floats, heard: NDArray[np.bool_]) -> float:
    """How much the level varies once every bin has an equal say, short of those that hold only rounding noise."""
    least = 1e-6 * _sum(quiet) / len(quiet) + _TINY
    weights = np.empty(len(quiet), np.float32)
    for index in range(len(quiet)):
        weights[index] = 1 / (quiet[index] + least) / len(quiet)
    whitened = np.empty(len(power), np.float32)
    for frame in range(len(power)):
        total = np.float32(0)
        for index in range(len(quiet)):
            total += power[frame, index] * weights[index]
        whitened[frame] = total
    ordered = _ordered(whitened, heard)
    return 10 * math.log10(_rank(ordered, _TYPICAL) / _rank(ordered, _LOW))


@kernel
def _depth_db(noise: Floats, first_hiss: int) -> float:
    """How far the emptiest part of the hiss band lies under the fullest part of the spectrum."""
    fullest, emptiest = _TINY, math.inf
    for index in range(len(noise)):
        fullest = max(fullest, noise[index])
        if index >= first_hiss:
            emptiest = min(emptiest, noise[index] + _TINY)
    return 10 * math.log10(fullest / emptiest)


@kernel
def _ringing_db(noise: Floats, frames: int) -> float:
    """How far a spectrum strays from its own trend, beyond what averaging so few frames leaves of any noise."""
    least = 1e-6 * _sum(noise) / len(noise) + _TINY
    running = np.zeros(len(noise) + 1)
    for index in range(len(noise)):
        running[index + 1] = running[index] + math.log(np.float32(noise[index] + least))
    total = 0.0
    for index in range(_FINE, len(noise) - _FINE):
        reach = min(_COARSE, index, len(noise) - 1 - index)
        fine = (running[index + _FINE + 1] - running[index - _FINE]) / (2 * _FINE + 1)
        coarse = (running[index + reach + 1] - running[index - reach]) / (2 * reach + 1)
        total += (fine - coarse) ** 2
    chance = 2 / (2 * _FINE + 1) / frames  # Hann-windowed bins are independent only two apart.
    return 10 / math.log(10) * math.sqrt(max(total / len(noise) - chance, 0.0))


@kernel
def steady_noise(power: Floats, edges: NDArray[np.intp], floor_from: int, levels_db: NDArray[np.float64]) -> tuple:
    """The values of NAMES for a power spectrogram, (frames, bins), whose bands lie between the bins `edges`.

    The quiet spectrum is written into `levels_db`. The floor's bands start with band `floor_from`.
    """
    by_band, hiss, whole = _band_powers(power, edges, floor_from)
    heard, unheard = _heard_frames(hiss, whole)
    quiet, quiet_frames = _quiet_bins(power, hiss, heard, edges[-1])
    noise = without_tones(quiet, _TONE_REACH)
    for index in range(len(noise)):
        noise[index] = min(quiet[index], 2 * noise[index])  # Up to twice the opening is the noise's own ripple.

    every_frame = np.ones(len(power), np.bool_)
    floor = total = _TINY
    for band in range(len(by_band)):
        first, stop = edges[band], edges[band + 1]
        with_tones = _rank(_ordered(by_band[band], every_frame), _QUIET)
        level = with_tones * (_sum(noise[first:stop]) + _TINY) / (_sum(quiet[first:stop]) + _TINY)
        levels_db[band] = 10 * math.log10(level + _TINY)
        total += with_tones
        if band >= floor_from:
            floor += level

    first_hiss = edges[floor_from]
    ordered_hiss = _ordered(hiss, every_frame)
    return (
        10 * math.log10(floor / total),
        _wander_db(power, quiet, heard),
        10 * math.log10(_rank(ordered_hiss, _LOUD) / _rank(ordered_hiss, _LOW)),
        1 - (_sum(noise[first_hiss:]) + _TINY) / (_sum(quiet[first_hiss:]) + _TINY),
        1 - (_sum(noise) + _TINY) / (_sum(quiet) + _TINY),
        10 * math.log10((_sum(noise[len(noise) // 3 :]) + _TINY) / (_sum(noise) + _TINY)),
        _depth_db(noise, first_hiss),
        _ringing_db(noise, quiet_frames),
        unheard,
    )
