"""What two sensors would hear of a given leak sound: for trying and measuring `locate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise._support.errors import LeakwiseError

_REFERENCE_HZ = 100.0  # Where a lossy pipe has its stated speed.

_Response = NDArray[np.complexfloating]


@dataclass(frozen=True, slots=True, kw_only=True)
class SimulatedSensor:
    """How a sensor and the fitting that it sits on colour the sound in the pipe. By default they do not.

    Parameters
    ----------
    echoes : list of (seconds, strength)
        Later copies of the sound, from nearby bends, valves and branches. A negative strength turns one over.
    resonances : list of (Hz, Q)
        The sensor hears through these, side by side.
    floor : float
        What it hears besides, at every frequency, as a share of a resonance's peak.
    phase_deg : float
        A shift of every frequency's phase: 90 between a geophone and an accelerometer, 180 for reversed wires.
    gain_db : float
        Of both the leak and the noise.

    Examples
    --------
    >>> sensor = SimulatedSensor(echoes=[(0.004, 0.5)], resonances=[(500, 10)])
    >>> np.abs(sensor.response(np.array([50.0, 500.0]))).round(2)
    array([0.01, 1.5 ])
    """

    echoes: Sequence[tuple[float, float]] = ()
    resonances: Sequence[tuple[float, float]] = ()
    floor: float = 0.0
    phase_deg: float = 0.0
    gain_db: float = 0.0

    def response(self, frequencies: NDArray[np.floating]) -> _Response:
        """The complex gain at each frequency, without `gain_db`."""
        arrivals = np.ones(len(frequencies), complex)
        for delay_s, strength in self.echoes:
            arrivals += strength * np.exp(-2j * np.pi * frequencies * delay_s)
        ringing = np.full(len(frequencies), self.floor if self.resonances else 1, complex)
        for centre_hz, quality in self.resonances:
            ratio = frequencies / centre_hz
            ringing += 1j * ratio / (quality * (1 - ratio**2) + 1j * ratio)
        return arrivals * ringing * np.exp(1j * np.deg2rad(self.phase_deg))


def simulate_pair(
    source: ArrayLike,
    sample_rate: float,
    *,
    position: float,
    distance: float | None = None,
    speed: float | None = None,
    sections: Sequence[tuple[float, float]] | None = None,
    loss_factor: float | Sequence[float] = 0.0,
    sensors: tuple[SimulatedSensor, SimulatedSensor] | None = None,
    noise_db: float = 0.0,
    noise: Literal["white", "leak-like"] = "white",
    seed: int = 0,
) -> NDArray[np.float32]:
    """Simulate what sensors at both ends of a pipe hear of a leak.

    Parameters
    ----------
    source : array_like, shape (n,)
        The leak's sound.
    sample_rate : float
        In Hz.
    position : float
        Of the leak, in metres from sensor a. It may lie past either sensor.
    distance, speed : float
        Metres between the sensors, and m/s.
    sections : list of (metres, m/s)
        In place of `distance` and `speed`. Each joint reflects as the speeds on its two sides require.
    loss_factor : float, or one for each section
        Of the wall: 0 for metal, about 0.06 for polyethylene. It takes the high frequencies away with distance, and
        makes them slightly faster, as any causal loss must.
    sensors : (SimulatedSensor, SimulatedSensor)
        The echoes, resonances, phase and gain of a and of b.
    noise_db : float
        How much louder each sensor's own noise is than the leak, as that sensor hears it.
    noise : {"white", "leak-like"}
        The noise's spectrum.
    seed : int
        Random seed.

    Returns
    -------
    ndarray of float32, shape (2, m)
        Shorter than `source` by the longest travel time.

    Examples
    --------
    >>> hiss = np.random.default_rng(0).normal(size=8000)
    >>> simulate_pair(hiss, 4000, position=25, distance=150, speed=1250).shape
    (2, 7600)
    """
    if sections is None and distance is not None and speed is not None:
        sections = [(distance, speed)]
    elif not sections or distance is not None or speed is not None:
        raise LeakwiseError("Give either the distance and the speed, or the sections.")
    lengths, speeds = np.array(sections, float).T
    loss_factors = np.broadcast_to(loss_factor, lengths.shape)
    sensors = sensors or (SimulatedSensor(), SimulatedSensor())

    sound = np.asarray(source, dtype=np.float64)
    frequencies = np.fft.rfftfreq(len(sound), 1 / sample_rate)
    through_pipe, longest_travel_s = _pipe_responses(frequencies, position, lengths, speeds, loss_factors)
    heard = np.fft.rfft(sound - sound.mean()) * through_pipe * [sensor.response(frequencies) for sensor in sensors]

    random = np.random.default_rng(seed)
    hiss = np.fft.rfft(random.normal(size=(2, len(sound))))
    if noise == "leak-like":
        hiss *= np.abs(heard)
    leak, background = np.fft.irfft(heard, len(sound)), np.fft.irfft(hiss, len(sound))
    background *= 10 ** (noise_db / 20) * leak.std(axis=1, keepdims=True) / background.std(axis=1, keepdims=True)
    gains = np.array([[10 ** (sensor.gain_db / 20)] for sensor in sensors])
    wrapped = int(np.ceil(round(longest_travel_s * sample_rate, 9)))
    return (gains * (leak + background))[:, wrapped:].astype(np.float32)


def _pipe_responses(
    frequencies: NDArray[np.floating],
    position: float,
    lengths: NDArray[np.floating],
    speeds: NDArray[np.floating],
    loss_factors: NDArray[np.floating],
) -> tuple[_Response, float]:
    """The pressure at each sensor, from plane waves in a pipe of one bore that runs on for ever past both."""
    joints = np.concatenate([[0], np.cumsum(lengths)])
    places = np.sort(np.append(joints, position))
    at_source = int(np.searchsorted(places, position))
    middles = (places[:-1] + places[1:]) / 2
    section = np.clip(np.searchsorted(joints, middles) - 1, 0, len(lengths) - 1)  # Of each piece between two places.
    travel_s = np.diff(places) / speeds[section]

    loss = loss_factors[section, None]
    dispersion = loss / np.pi * np.log(np.maximum(frequencies, 1) / _REFERENCE_HZ)
    passage = np.exp(-2j * np.pi * frequencies * travel_s[:, None] * (1 - dispersion - 0.5j * loss))
    towards_a, towards_b = slice(None, at_source), slice(at_source, None)
    left, left_admittance = _outwards(passage[towards_a][::-1], speeds[section[towards_a]][::-1], speeds[0])
    right, right_admittance = _outwards(passage[towards_b], speeds[section[towards_b]], speeds[-1])

    at_the_leak = 2 / speeds[0] / (left_admittance + right_admittance)  # 1 in a plain pipe.
    pressures = [*left[:0:-1], *right]
    arrival_s = np.concatenate([[0], np.cumsum(travel_s)])
    at_sensors = np.searchsorted(places, [0, joints[-1]])
    longest_travel_s = float(np.abs(arrival_s[at_sensors] - arrival_s[at_source]).max())
    return at_the_leak * np.array([pressures[place] for place in at_sensors]), longest_travel_s


def _outwards(passages: _Response, speeds: NDArray[np.floating], last_speed: float) -> tuple[_Response, _Response]:
    """Along pieces that lead away from a source: the pressure at each joint over that at the source, and the admittance
    that the source meets. A piece's own admittance is one over its speed."""
    admittance = np.full(passages.shape[1], 1 / last_speed, complex)
    ratios = []
    for passage, speed in zip(passages[::-1], speeds[::-1], strict=True):
        reflection = (1 / speed - admittance) / (1 / speed + admittance)
        returning = reflection * passage**2
        ratios.append(passage * (1 + reflection) / (1 + returning))
        admittance = (1 - returning) / (1 + returning) / speed
    return np.cumprod([np.ones_like(admittance), *ratios[::-1]], axis=0), admittance
