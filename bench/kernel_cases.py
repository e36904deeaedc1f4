"""Each kernel beside its peers: the headline sizes with their targets, then awkward ones, which must not lose."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import bottleneck
import librosa
import numpy as np
import numpy_rms
import soxr

import leakwise as lw
import peers
from harness import Case, Target, at_best_batch, charted, fastest
from leakwise.dsp import resample

NO_LOSS = (Target(1.0),)
_OWN_NUMBERS = dict.fromkeys(["kaldi-native-fbank", "python_speech_features", "audioflux"], 1e3)
_PACKAGES = ("librosa", *_OWN_NUMBERS)
_MOST_LOOPED_ROWS = 8  # Packages that take one row a call are no match for the others on a batch.


def noise(*shape: int, form: str = "float32") -> np.ndarray:
    x = np.random.default_rng(0).standard_normal(shape, np.float32) / 8
    forms = {"int16": lambda: (x * 32768).astype(np.int16), "strided": lambda: np.repeat(x, 2, axis=-1)[..., ::2]}
    return forms[form]() if form in forms else x.astype(form)


def floats(x: np.ndarray) -> np.ndarray:
    """The conversion that a peer's user must do, and that leakwise does inside the call."""
    return x * np.float32(1 / 32768) if x.dtype == np.int16 else np.ascontiguousarray(x, np.float32)


def batched(steps: dict[str, peers.Step], x: np.ndarray) -> dict[str, Any]:
    return {name: at_best_batch(lambda x, step=step: step(floats(x)), x) for name, step in steps.items()}


def label(name: str, form: str) -> str:
    return name if form == "float32" else f"{name}, {form}"


def mfcc(
    rows: int,
    samples: int,
    frame: int = 256,
    hop: int = 128,
    mels: int = 24,
    form: str = "float32",
    targets: Any = NO_LOSS,
) -> Case:
    x, cepstra = noise(rows, samples, form=form), peers.Cepstra(frame, hop, mels)
    packages = cepstra.other_packages() if rows < _MOST_LOOPED_ROWS else {}
    row_by_row = {name: lambda step=step: step(floats(x)) for name, step in packages.items()}
    return Case(
        name=label(f"MFCC, {rows} x {samples}, frame {frame}, hop {hop}, {mels} mels", form),
        ours=lambda: lw.mfcc(x, 8000, n_mels=mels, frame=frame, hop=hop),
        peers=batched(cepstra.by_hand() | {"librosa": cepstra.librosa}, x) | row_by_row,
        expected=peers.Cepstra(frame, hop, mels, dtype=np.float64).numpy(floats(x).astype(np.float64)),
        tolerance=2e-3,
        tolerances=_OWN_NUMBERS,
        items=rows,
        targets=targets,
    )


def log_mel(rows: int, samples: int, targets: Any = NO_LOSS) -> Case:
    x, bank = noise(rows, samples), librosa.filters.mel(sr=22_050, n_fft=2048)

    def one_call(x: np.ndarray) -> np.ndarray:
        return librosa.power_to_db(librosa.feature.melspectrogram(y=x, sr=22_050)).swapaxes(1, 2)

    def with_kept_bank(x: np.ndarray) -> np.ndarray:
        return librosa.power_to_db(bank @ np.abs(librosa.stft(x)) ** 2).swapaxes(1, 2)

    return Case(
        name=f"log-mel, {rows} x {samples}, librosa's defaults",
        ours=lambda: lw.log_mel(x, 22_050, preset="librosa"),
        peers=batched({"librosa": one_call, "librosa with its filters kept": with_kept_bank}, x),
        expected=one_call(x.astype(np.float64)),
        items=rows,
        targets=targets,
    )


def rms(samples: int, window: int, hop: int, form: str = "float32", targets: Any = NO_LOSS) -> Case:
    x = noise(samples, form=form)
    total = np.concatenate([[0], np.cumsum(floats(x).astype(np.float64) ** 2)])

    def by_numpy() -> np.ndarray:
        frames = np.lib.stride_tricks.sliding_window_view(floats(x), window)[::hop]
        return np.sqrt(np.vecdot(frames, frames) / window)

    others = {"bottleneck": lambda: np.sqrt(bottleneck.move_mean(np.square(floats(x)), window)[window - 1 :: hop])}
    if samples * window / hop < 2e8:
        others["librosa"] = lambda: librosa.feature.rms(y=floats(x), frame_length=window, hop_length=hop, center=False)[
            0
        ]
        others["NumPy"] = by_numpy
    if hop == window:
        others["numpy-rms"] = lambda: numpy_rms.rms(floats(x), window)
    return Case(
        name=label(f"sliding RMS, {samples} samples, window {window}, hop {hop}", form),
        ours=lambda: lw.sliding_rms(x, window, hop),
        peers=others,
        expected=np.sqrt((total[window:] - total[:-window])[::hop] / window),
        tolerances={"bottleneck": 0.02},  # Its running total drifts.
        targets=targets,
    )


def weighting(rows: int, samples: int, form: str = "float32", targets: Any = NO_LOSS) -> Case:
    x, mask = noise(rows, samples, form=form), peers.band_mask(samples, 100_000, (20e3, 40e3))
    steps = {package: peers.weighting(package, mask) for package in peers.TRANSFORMS}
    steps["ducc0"] = fastest(peers.ducc_weightings(mask, samples), floats(x))
    return Case(
        name=label(f"FFT weighting, {rows} x {samples}", form),
        ours=lambda: lw.fft_weight(x, 100_000),
        peers=batched(steps, x),
        expected=np.fft.irfft(np.fft.rfft(floats(x).astype(np.float64)) * mask, samples),
        items=rows,
        targets=targets,
    )


def tfd(rows: int, samples: int, form: str = "float32", targets: Any = NO_LOSS) -> Case:
    x = noise(rows, samples, form=form)
    exact = floats(x).astype(np.float64)
    expected = peers.statistics(exact, np.abs(np.fft.rfft(exact)))
    steps = {
        f"NumPy with {package}": lambda x, forward=forward: peers.statistics(x, np.abs(forward(x)))
        for package, (forward, _) in peers.TRANSFORMS.items()
    }
    return Case(
        name=label(f"TFD, {rows} x {samples}", form),
        ours=lambda: lw.tfd(x, 8000),
        peers=batched(steps, x),
        expected=expected,
        scale=np.abs(expected).max(axis=0) + 1e-2,
        tolerance=1e-3,
        items=rows,
        targets=targets,
    )


def detrend(rows: int, samples: int) -> Case:
    x = noise(rows, samples)
    steps = peers.detrenders(samples)
    expected = steps["SciPy"](x.astype(np.float64))
    return Case(
        name=f"detrend, {rows} x {samples}",
        ours=lambda: lw.detrend(x),
        peers=batched(steps, x),
        expected=expected,
        items=rows,
    )


def patterns(rows: int, mics: int, form: str = "float32", targets: Any = NO_LOSS) -> Case:
    x = noise(rows, mics, 10_000, form=form)
    expected = peers.patterns(floats(x).astype(np.float64))
    return Case(
        name=label(f"ultrasonic patterns, {rows} x {mics} microphones", form),
        ours=lambda: np.stack(lw.ultrasonic_patterns(x), axis=1),
        peers=batched({f"NumPy with {name}": partial(peers.patterns, package=name) for name in peers.TRANSFORMS}, x),
        expected=expected,
        scale=expected,
        tolerance=1e-3,
        items=rows,
        targets=targets,
    )


def resampling(rate: int) -> Case:
    """Ten seconds to 8 kHz, keeping 1800 Hz. soxr runs at its quickest quality that keeps that band."""

    def tones(rate: int) -> np.ndarray:
        time = np.arange(10 * rate) / rate
        return (np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 1750 * time)) * np.sin(np.pi * time / 10) ** 2

    x, quality = tones(rate).astype(np.float32), "LQ" if rate > 8000 else "MQ"
    return Case(
        name=f"resampling, {rate} Hz to 8000, for each window",
        ours=lambda: resample(x, rate, 8000, 1800),
        peers={"soxr": lambda: soxr.resample(x, rate, 8000, quality)},
        expected=tones(8000),
        tolerance=0.02,
        items=20,
    )


def headline() -> Iterator[Any]:
    yield charted("MFCC", partial(mfcc, 256, 4000, targets=[Target(6)]))
    yield partial(mfcc, 1, 4000, targets=[Target(10, _PACKAGES), Target(1)])
    yield charted("log-mel", partial(log_mel, 16, 110_250, targets=[Target(5), Target(5, ("librosa",))]))
    yield partial(log_mel, 1, 22_050, targets=[Target(5, ("librosa",)), Target(1)])
    yield charted("sliding RMS", partial(rms, 10**6, 500, 1, targets=[Target(2)]))
    yield partial(rms, 10**6, 500, 125, targets=[Target(5, ("librosa",)), Target(1)])
    yield partial(rms, 10**6, 500, 500)
    yield charted("FFT weighting", partial(weighting, 64, 10_000, targets=[Target(1), Target(2.5, ("ducc0",))]))
    yield charted("TFD statistics", partial(tfd, 256, 4000, targets=[Target(1), Target(3, ("NumPy with SciPy",))]))
    targets = [Target(1), Target(3, ("NumPy with ducc0",))]
    yield charted("ultrasonic patterns", partial(patterns, 64, 4, targets=targets))


def awkward() -> Iterator[Any]:
    for form in ("int16", "float64", "strided"):
        yield partial(mfcc, 64, 4000, form=form)
        yield partial(rms, 10**6, 500, 500, form)
        yield partial(weighting, 16, 10_000, form)
        yield partial(tfd, 64, 4000, form)
        yield partial(patterns, 8, 4, form)
    for sizes in [
        (1, 300),
        (1, 480_000),
        (7, 16_000, 400, 160, 40),
        (3, 22_050, 2048, 512, 128),
        (5, 3001, 251, 97, 19),
    ]:
        yield partial(mfcc, *sizes)
    for sizes in [
        (100, 7, 1),
        (4000, 256, 128),
        (10**6, 3, 1),
        (10**6, 8, 8),
        (10**6, 2048, 7),
        (10**6, 50_000, 1),
        (10**7, 1021, 333),
    ]:
        yield partial(rms, *sizes)
    for sizes in [
        (1, 10_000),
        (1, 64),
        (512, 256),
        (16, 4096),
        (8, 10_007),
        (8, 44_100),
        (8, 1001),
        (1, 2**20),
        (1, 480_000),
    ]:
        yield partial(weighting, *sizes)
    yield from (partial(log_mel, 1, 2100), partial(log_mel, 1, 1_323_000))
    for sizes in [(1, 4000), (512, 100), (16, 4001), (1, 10**6)]:
        yield partial(tfd, *sizes)
    yield from (
        partial(detrend, 256, 4000),
        partial(detrend, 1, 4000),
        partial(patterns, 1, 1),
        partial(patterns, 1, 4),
        partial(patterns, 5, 1),
    )
    yield from (partial(resampling, rate) for rate in (4096, 8092, 44_100, 48_000))


KERNELS = {
    "mfcc": mfcc,
    "log-mel": log_mel,
    "rms": rms,
    "weighting": weighting,
    "tfd": tfd,
    "detrend": detrend,
    "patterns": patterns,
}
