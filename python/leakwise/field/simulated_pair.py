"""What two sensors would hear of a given leak sound: for trying and measuring `locate`."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

_REFERENCE_HZ = 100.0  # Where a lossy pipe has its stated speed.


def simulate_pair(
    source: ArrayLike,
    sample_rate: float,
    *,
    position: float,
    distance: float,
    speed: float,
    loss_factor: float = 0.0,
    noise_db: float = 0.0,
    noise: Literal["white", "leak-like"] = "white",
    seed: int = 0,
) -> NDArray[np.float32]:
    """Simulate sensors at 0 and `distance` metres; shape (2, n), shorter than `source` by the longest travel time.

    Each sensor has its own noise, `noise_db` louder than the leak as that sensor hears it, either white or with the
    leak's own spectrum. A wall's `loss_factor` (0 for metal, about 0.06 for polyethylene) takes the high frequencies
    away with distance, and makes them slightly faster, as any causal loss must.
    """
    sound = np.asarray(source, dtype=np.float64)
    spectrum = np.fft.rfft(sound - sound.mean())
    frequencies = np.fft.rfftfreq(len(sound), 1 / sample_rate)
    dispersion = loss_factor / np.pi * np.log(np.maximum(frequencies, 1) / _REFERENCE_HZ)
    wavenumbers = 2 * np.pi * frequencies / speed * (1 - dispersion - 0.5j * loss_factor)
    paths = np.abs([[position], [distance - position]])
    heard = spectrum * np.exp(-1j * wavenumbers * paths)

    random = np.random.default_rng(seed)
    hiss = np.fft.rfft(random.normal(size=(2, len(sound))))
    if noise == "leak-like":
        hiss *= np.abs(heard)
    leak, background = np.fft.irfft(heard, len(sound)), np.fft.irfft(hiss, len(sound))
    background *= 10 ** (noise_db / 20) * leak.std(axis=1, keepdims=True) / background.std(axis=1, keepdims=True)
    wrapped = int(np.ceil(paths.max() / speed * sample_rate))
    return (leak + background)[:, wrapped:].astype(np.float32)
