"""A simulated leak, added to a real recording of normal running."""

import numpy as np

from leakwise.recipes.base import Floats
from leakwise.simulation.ultrasonic.acoustics import BAND_HZ
from leakwise.simulation.ultrasonic.scenes import MICROPHONES, SOURCE, TARGET, draw_scene
from leakwise.simulation.ultrasonic.sounds import Span

_PIECE = 1024


def steady_band_power(samples: Floats, sample_rate: float, band: Span = BAND_HZ) -> Floats:
    """Each channel's broadband power in the band. Medians leave out tones and knocks."""
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    pieces = samples[:, : samples.shape[1] // _PIECE * _PIECE].reshape(len(samples), -1, _PIECE)
    taper, hz = np.hanning(_PIECE), np.fft.rfftfreq(_PIECE, 1 / sample_rate)
    power = np.abs(np.fft.rfft(pieces * taper)[..., (hz >= band[0]) & (hz < band[1])]) ** 2
    # The median of a noise bin's power is ln 2 of its mean.
    return np.median(power, axis=(1, 2)) / np.log(2) * 2 * power.shape[2] / (_PIECE * np.sum(taper**2))


def mix_leak(
    samples: Floats, sample_rate: float, snr_db: float, rng: np.random.Generator, band: Span = BAND_HZ
) -> Floats:
    """`samples`, (channels, n), with a random jet in a random room, `snr_db` over the best channel's floor."""
    scene = draw_scene(SOURCE if rng.random() < 0.5 else TARGET, int(rng.integers(1 << 31)), seed=2)
    microphones = [scene.microphones[channel % MICROPHONES] for channel in range(len(samples))]
    hz = np.fft.rfftfreq(samples.shape[1], 1 / sample_rate).astype(np.float32)
    density = scene.room.power_gains(hz, scene.leak_position, [microphone.position for microphone in microphones])
    density *= scene.leak.density(hz) * np.array([microphone.response(hz) ** 2 for microphone in microphones])
    in_band = density[:, (hz >= band[0]) & (hz < band[1])].sum(axis=1)
    best = int(in_band.argmax())
    power = density * (10 ** (snr_db / 10) * steady_band_power(samples, sample_rate, band)[best] / in_band[best])
    draws = rng.standard_normal((*density.shape, 2)).view(np.complex128)[..., 0]
    return samples + np.fft.irfft(draws * np.sqrt(power) / 2, samples.shape[1], norm="forward").astype(np.float32)
