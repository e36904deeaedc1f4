"""What a recorder, or a nuisance beside it, can do to a recording. Each has at some time given a wrong verdict.

A spoiler takes samples, (channels, n), their rate and a random generator, which draws how bad it is.
"""

import io
from collections.abc import Callable, Sequence

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from scipy import signal

from leakwise import Clip, fft_weight
from leakwise.simulation.ultrasonic.mixing import steady_band_power

Samples = np.ndarray
Spoiler = Callable[[Samples, float, Generator], Samples]
_WINDOW_S = {False: 0.5, True: 0.1}  # By whether it is ultrasound.


def is_ultrasound(rate: float) -> bool:
    return rate > 50_000


def times(x: Samples, rate: float) -> Samples:
    return np.arange(x.shape[1]) / rate


def centred(x: Samples) -> Samples:
    return x - x.mean(axis=1, keepdims=True)


def resampled(x: Samples, rate: float, new_rate: float) -> Samples:
    return soxr.resample(centred(x).T, rate, new_rate).T


def noise(x: Samples, rate: float, rng: Generator, band: tuple[float, float]) -> Samples:
    return fft_weight(rng.standard_normal(x.shape, np.float32), rate, band=band)


def over(x: Samples, rate: float, rng: Generator, nuisance: Samples) -> Samples:
    """`x` with a nuisance that is 0 to 15 dB louder; for ultrasound, 5 to 30 dB over the hiss in the band."""
    if is_ultrasound(rate):
        level = np.sqrt(steady_band_power(x, rate).max()) * 10 ** (rng.uniform(5, 30) / 20)
    else:
        level = centred(x).std() * 10 ** (rng.uniform(0, 15) / 20)
    return x + nuisance * (level / nuisance.std())


def harmonics(turns: Samples, numbers: Sequence[int], falloff: float, rng: Generator) -> Samples:
    phase = (2 * np.pi * (turns % 1)).astype(np.float32)
    return sum(np.sin(number * phase + rng.uniform(0, 7)) / number**falloff for number in numbers)


def in_16_bits(x: Samples) -> Samples:
    return np.round(x * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2")


def gain(*choices_db: float) -> Spoiler:
    return lambda x, rate, rng: centred(x) * 10 ** (rng.choice(choices_db) / 20)


def automatic_gain(x: Samples, rate: float, rng: Generator) -> Samples:
    """Holds the level of the last second at a target."""
    x = centred(x)
    decay = np.exp(-1 / rate)
    start = np.full((len(x), 1), decay * x.var())
    power, _ = signal.lfilter([1 - decay], [1, -decay], x**2, zi=start)
    return x * (10 ** (rng.uniform(-40, -24) / 20) / np.sqrt(power))


def noise_suppression(x: Samples, rate: float, rng: Generator) -> Samples:
    """A phone's: each bin is turned down by as much as it is steady."""
    size = round(0.064 * _WINDOW_S[is_ultrasound(rate)] * rate)
    *_, spectrum = signal.stft(centred(x), nperseg=size)
    power = np.abs(spectrum) ** 2 + 1e-30
    steady = np.median(power, axis=-1, keepdims=True) / np.log(2)
    kept = np.maximum(1 - rng.uniform(1, 4) * steady / power, 10 ** (-rng.uniform(10, 20) / 20))
    return signal.istft(spectrum * kept, nperseg=size)[1][:, : x.shape[1]]


def speech_codec(x: Samples, rate: float, rng: Generator) -> Samples:
    kind, codec = [("WAV", "GSM610"), ("WAV", "G721_32"), ("WAV", "NMS_ADPCM_16"), ("OGG", "OPUS")][rng.integers(4)]
    quality = {"compression_level": 1.0} if codec == "OPUS" else {}
    soundfile.write(file := io.BytesIO(), resampled(x, rate, 8000).T.clip(-1, 1), 8000, codec, format=kind, **quality)
    file.seek(0)
    return resampled(soundfile.read(file, always_2d=True)[0].T, 8000, rate)[:, : x.shape[1]]


def eight_bits(x: Samples, rate: float, rng: Generator) -> Samples:
    return np.round(x * 128) / 128


def filtered(kind: str, *corners_hz: float) -> Spoiler:
    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        design = signal.butter(rng.choice([2, 4, 8]), rng.choice(corners_hz), kind, fs=rate, output="sos")
        return signal.sosfilt(design, centred(x))

    return spoil


def upsampled(*slow_rates: float) -> Spoiler:
    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        slow_rate = rng.choice(slow_rates)
        slow = resampled(x, rate, slow_rate)
        if rng.random() < 0.5:
            return resampled(slow, slow_rate, rate)
        return np.array([np.interp(times(x, rate), times(slow, slow_rate), row) for row in slow])

    return spoil


def swapped_bytes(x: Samples, rate: float, rng: Generator) -> Samples:
    return in_16_bits(x).byteswap() / 2**15


def lost_byte(x: Samples, rate: float, rng: Generator) -> Samples:
    return np.array([np.frombuffer(row.tobytes()[1:-1], "<i2") for row in in_16_bits(x)]) / 2**15


def unsigned(x: Samples, rate: float, rng: Generator) -> Samples:
    return (in_16_bits(centred(x)) ^ np.int16(-(2**15))) / 2**15


def stuck_buffer(x: Samples, rate: float, rng: Generator) -> Samples:
    size = round(rng.choice([0.03, 0.25, 1.024, 2, 2.6]) * _WINDOW_S[is_ultrasound(rate)] * rate)
    return x[:, np.arange(x.shape[1]) % size]


def gaps(left: float, *, blurred: bool = False) -> Spoiler:
    """Lost packets or a noise gate, which leave this share of the amplitude."""

    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        period_s = rng.choice([0.002, 0.005, 0.02, 0.047, 0.1] if is_ultrasound(rate) else [0.02, 0.047, 0.1, 0.3, 1])
        is_lost = (times(x, rate) + 0.013) % period_s < rng.uniform(0.1, 0.9) * period_s
        broken = centred(x) * np.where(is_lost, left, 1)
        return fft_weight(broken, rate, band=(0, 0.47 * rate)) if blurred else broken

    return spoil


def quiet_start(x: Samples, rate: float, rng: Generator) -> Samples:
    return centred(x) * np.where(np.linspace(0, 1, x.shape[1]) < rng.uniform(0.1, 0.6), 0.01, 1)


def fades(x: Samples, rate: float, rng: Generator) -> Samples:
    return centred(x) * np.minimum(1, (1 - np.abs(np.linspace(-1, 1, x.shape[1]))) / rng.uniform(0.2, 1))


def at_the_rail(x: Samples, rate: float, rng: Generator) -> Samples:
    return (centred(x) + 1 + rng.uniform(-1, 1) * x.std()).clip(-1, 1)


def disconnected(x: Samples, rate: float, rng: Generator) -> Samples:
    return 0.01 * np.sin(2 * np.pi * 50 * times(x, rate)) + rng.normal(0, 2e-5, x.shape)


def hum_past_full_scale(x: Samples, rate: float, rng: Generator) -> Samples:
    hum = np.sin(2 * np.pi * rng.choice([49.97, 60.02]) * times(x, rate))
    return (x + rng.uniform(1.1, 5) * hum).clip(-1, 1)


def clipping_rumble(x: Samples, rate: float, rng: Generator) -> Samples:
    rumble = noise(x, rate, rng, (20, rng.choice([2e3, 10e3] if is_ultrasound(rate) else [60, 120, 200])))
    return (x + rumble * (rng.uniform(0.6, 3) / rumble.std())).clip(-1, 1)


def pump(speeds_hz: tuple[float, float], counts: Sequence[int], hunting: float = 0.0) -> Spoiler:
    """Its speed swings by up to the share `hunting`."""

    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        speed_hz = np.exp(rng.uniform(*np.log(speeds_hz)))
        swing = rng.uniform(0.3, 1) * hunting * np.sin(times(x, rate) * rng.uniform(0.5, 2))
        count = max(1, min(rng.choice(counts), int(0.45 * rate / speed_hz)))
        tones = harmonics(np.cumsum(speed_hz * (1 + swing)) / rate, range(1, count + 1), rng.choice([0, 0.5, 1]), rng)
        return over(x, rate, rng, tones)

    return spoil


def drive(spacings_hz: tuple[float, float]) -> Spoiler:
    """Power electronics, whose tones fill the ultrasonic band."""

    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        spacing_hz = np.exp(rng.uniform(*np.log(spacings_hz)))
        period = np.zeros(1 << 15, complex)
        numbers = np.arange(int(18e3 / spacing_hz) + 1, int(44e3 / spacing_hz) + 1)
        period[numbers] = np.exp(2j * np.pi * rng.random(len(numbers)))
        wave = np.fft.irfft(period, 1 << 16)
        return over(x, rate, rng, np.interp(spacing_hz * times(x, rate) % 1, np.arange(1 << 16) / (1 << 16), wave))

    return spoil


def siren(band: tuple[float, float], *periods_s: float) -> Spoiler:
    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        cycle = 2 * np.pi * times(x, rate) / (rng.choice(periods_s) * rng.choice([1, rng.uniform(0.9, 1.1)]))
        rise = np.sin(cycle) if rng.random() < 0.5 else signal.sawtooth(cycle)
        hz = np.interp(rise, [-1, 1], band)
        tone = np.sin(2 * np.pi * np.cumsum(hz) / rate)
        is_close = is_ultrasound(rate) and rng.random() < 0.5  # A ranging sensor can be far louder than any hiss.
        return x + 0.25 * tone if is_close else over(x, rate, rng, tone)

    return spoil


def knocks(band: tuple[float, float], per_second: tuple[float, float], *decays: float) -> Spoiler:
    """Each dies away in one of these shares of the time to the next."""

    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        since = times(x, rate) * np.exp(rng.uniform(*np.log(per_second))) % 1
        return over(x, rate, rng, noise(x, rate, rng, band) * np.exp(-since / rng.choice(decays)))

    return spoil


def pulses(x: Samples, rate: float, rng: Generator) -> Samples:
    """An insect's, or a chattering valve's."""
    is_on = times(x, rate) * rng.uniform(15, 60) % 1 < rng.uniform(0.4, 0.75)
    return over(x, rate, rng, noise(x, rate, rng, (18e3, 44e3)) * is_on)


def whistle(x: Samples, rate: float, rng: Generator) -> Samples:
    """A bearing's ringing, over part of the band."""
    low = rng.uniform(18e3, 32e3)
    return over(x, rate, rng, noise(x, rate, rng, (low, low + rng.uniform(1e3, 7e3))))


def passing(band: tuple[float, float]) -> Spoiler:
    """A vehicle or a blow-off, for up to 60% of a segment."""

    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        middle_s = rng.choice(times(x, rate))
        segment_s = min(1 if is_ultrasound(rate) else 10, x.shape[1] / rate)
        is_on = np.abs(times(x, rate) - middle_s) < rng.uniform(0.1, 0.3) * segment_s
        return over(x, rate, rng, noise(x, rate, rng, band) * is_on)

    return spoil


def traffic(x: Samples, rate: float, rng: Generator) -> Samples:
    """It swells and fades, and never stops."""
    swell_db = rng.uniform(3, 8) * np.sin(2 * np.pi * times(x, rate) / rng.uniform(2, 6))
    return over(x, rate, rng, noise(x, rate, rng, (30, rng.choice([200, 600, 1500]))) * 10 ** (swell_db / 20))


def roar(x: Samples, rate: float, rng: Generator) -> Samples:
    """A loud audible machine, whose skirt reaches the ultrasonic band."""
    design = signal.butter(rng.choice([3, 4]), rng.uniform(3e3, 8e3), fs=rate, output="sos")
    sound = signal.sosfilt(design, rng.standard_normal(x.shape))
    ratio = steady_band_power(x, rate).max() / steady_band_power(sound, rate).max()
    return x + sound * np.sqrt(ratio) * 10 ** (rng.uniform(0, 12) / 20)


def recorded(clips: Sequence[Clip]) -> Spoiler:
    def spoil(x: Samples, rate: float, rng: Generator) -> Samples:
        clip = clips[rng.integers(len(clips))]
        sound = resampled(clip.samples[:1, : round(10 * clip.sample_rate)], clip.sample_rate, rate)
        return over(x, rate, rng, np.resize(sound, x.shape))

    return spoil


RECORDERS: dict[str, Spoiler] = {
    "gain up by 6 to 20 dB": gain(6, 12, 20),
    "gain down by 6 to 20 dB": gain(-6, -12, -20),
    "mV for V": gain(60),
    "automatic gain": automatic_gain,
    "noise suppression": noise_suppression,
    "8 bits": eight_bits,
    "swapped bytes": swapped_bytes,
    "a lost byte": lost_byte,
    "unsigned read as signed": unsigned,
    "a stuck buffer": stuck_buffer,
    "dropouts": gaps(0),
    "dropouts, blurred by a filter": gaps(0, blurred=True),
    "muting that holds no one value": gaps(0.01),
    "a quiet start": quiet_start,
    "fades": fades,
    "a signal at the rail": at_the_rail,
    "a disconnected sensor": disconnected,
    "hum past full scale": hum_past_full_scale,
    "clipping rumble": clipping_rumble,
}
WATER = RECORDERS | {
    "a speech codec": speech_codec,
    "a high-pass filter": filtered("highpass", 300, 500),
    "a low-pass filter": filtered("lowpass", 200, 400),
    "upsampled": upsampled(500, 600, 1000),
    "mains hum": pump((49.9, 60.1), (3, 12, 40)),
    "a pump": pump((30, 1000), (1, 10, 60)),
    "a pump under 30 turns a second": pump((9, 30), (6, 12, 30, 200)),
    "a pump that changes speed": pump((25, 100), (12, 24), hunting=0.07),
    "a siren": siren((600, 1500), 0.3, 1, 4),
    "a piston or a meter": knocks((200, 1200), (3, 12), 0.02, 0.1, 0.2),
    "passing knocks": knocks((200, 1200), (0.3, 1), 0.01),
    "a passing vehicle": passing((30, 1500)),
    "traffic": traffic,
}
ULTRASONIC = RECORDERS | {
    "a low-pass filter": filtered("lowpass", 15e3, 22e3),
    "upsampled": upsampled(44_100, 48_000),
    "a motor drive": drive((2e3, 12e3)),
    "a dense comb of tones": drive((50, 2e3)),
    "tones 470 to 500 Hz apart": drive((470, 500)),
    "a sweeping tone": siren((20e3, 40e3), 0.002, 0.005, 0.02, 0.05, 0.1, 1),
    "clicks": knocks((15e3, 44e3), (3, 1000), 0.01, 0.05, 0.1),
    "pulses": pulses,
    "a ringing bearing": whistle,
    "a blow-off": passing((15e3, 44e3)),
    "a machine's roar": roar,
}
