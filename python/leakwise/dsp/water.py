"""The water method's inputs: time- and frequency-domain (TFD) statistics, and the 60 features of a window."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leakwise import _core
from leakwise._support.errors import LeakwiseError
from leakwise.dsp.arguments import Band, Floats, as_samples, band_bins, rate_hz
from leakwise.dsp.core import plan, transform
from leakwise.dsp.derivatives import WIDTHS, derivative_weights
from leakwise.dsp.mel import MelSettings, cepstrum_plan

TFD_NAMES = (
    "mean",
    "mean_abs",
    "rms",
    "max_abs",
    "std",
    "peak_to_peak",
    "skewness",
    "kurtosis",
    "shape_factor",
    "crest_factor",
    "impulse_factor",
    "clearance_factor",
    "skewness_factor",
    "kurtosis_factor",
    "margin_factor",
    "peak_frequency",
    "frequency_center",
    "mean_square_frequency",
    "rms_frequency",
    "frequency_variance",
    "frequency_std",
)


def water_feature_names(n_mfcc: int = 13) -> tuple[str, ...]:
    """Name the features that `water_inputs` gives with this `n_mfcc`, in their order.

    >>> water_feature_names(2)[:5]
    ('mfcc_1', 'log_energy', 'delta_mfcc_1', 'delta_log_energy', 'delta2_mfcc_1')
    """
    cepstral = [*(f"mfcc_{term}" for term in range(1, n_mfcc)), "log_energy"]
    with_deltas = [prefix + name for prefix in ("", "delta_", "delta2_") for name in cepstral]
    return (*with_deltas, *TFD_NAMES)


WATER_FEATURE_NAMES = water_feature_names()

# Rows go from the core to Numba in groups of about this many samples, which stay in the second-level cache.
_GROUP_SAMPLES = 128_000


@cache
def _statistics() -> Callable[[Floats, Floats, Floats, Floats], None]:
    """Load Numba and compile one signature, which takes read-only and writable rows alike."""
    from numba import config, types

    from leakwise.dsp.statistics import fill_statistics

    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return fill_statistics
    rows, line = (types.Array(types.float32, ndim, "C", readonly=True) for ndim in (2, 1))
    return fill_statistics.compile((rows, rows, line, types.float32[:, ::1]))


def _bin_hz(bins: NDArray[np.int32], size: int, rate: float) -> Floats:
    return (np.maximum(bins, 0) * rate / size).astype(np.float32)


def _tfd_plan(size: int, sample_rate: Any) -> tuple[_core.MagnitudePlan, Floats]:
    rate = rate_hz("sample_rate", sample_rate)
    magnitudes = transform(size).magnitudes()
    return magnitudes, _bin_hz(magnitudes.bins(), size, rate)


def tfd(x: ArrayLike, sample_rate: float) -> Floats:
    """Compute 21 time- and frequency-domain statistics of each row.

    Parameters
    ----------
    x : array_like, shape (..., n)
        Samples, with time last. Integers are PCM. Rows are taken as they are, without detrending or a taper.
    sample_rate : float
        In Hz.

    Returns
    -------
    ndarray of float32, shape (..., 21)
        In the order of `TFD_NAMES`. A ratio with nothing to divide by is 0, and a row with a NaN or an infinity gives
        NaN throughout.

    Examples
    --------
    >>> float(tfd([1.0, -1.0, 1.0, -1.0], 8000)[TFD_NAMES.index("peak_frequency")])
    4000.0
    """
    samples = as_samples(x)
    size = samples.shape[-1]
    magnitudes, hz = plan(_tfd_plan, size, sample_rate)
    fill_statistics = _statistics()
    rows = samples.reshape(-1, size)
    out = np.empty((len(rows), len(TFD_NAMES)), dtype=np.float32)
    step = _GROUP_SAMPLES // size or 1
    for start in range(0, len(rows), step):
        group = rows[start : start + step]
        fill_statistics(group, magnitudes.run(group), hz, out[start : start + step])
    return out.reshape(*samples.shape[:-1], len(TFD_NAMES))


def _through_delta(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights on frames that equal `weights` on their deltas, with edge frames repeated."""
    frames = np.arange(len(weights))
    result = np.zeros(len(weights))
    width = WIDTHS["water"]
    for lag, share in enumerate(derivative_weights(width, 1), start=-(width // 2)):
        np.add.at(result, np.clip(frames + lag, 0, len(weights) - 1), weights * share)
    return result


class _WaterPlan(NamedTuple):
    windows: _core.WindowPlan
    hz: Floats
    features: int


def _water_plan(
    size: int, sample_rate: Any, band: Any, n_mfcc: int, n_mels: int, frame: int, hop: int, fmin: float, fmax: float
) -> _WaterPlan:
    settings = MelSettings(frame=frame, hop=hop, n_mfcc=n_mfcc, n_mels=n_mels, fmin=fmin, fmax=fmax)
    cepstrum = cepstrum_plan(sample_rate, settings)
    if size < frame:
        raise LeakwiseError(
            f"Windows of {size} samples are shorter than frame={frame}. Pass (..., samples) with time last."
        )
    rate = rate_hz("sample_rate", sample_rate)
    bins = (0, size // 2 + 1) if band is None else band_bins("band", band, size, rate)
    # A mean of deltas is a weighted sum of the frames, so the deltas themselves are never formed.
    frames = 1 + (size - frame) // hop
    mean = np.full(frames, 1 / frames)
    pooling = np.array([mean, _through_delta(mean), _through_delta(_through_delta(mean))], dtype=np.float32)
    windows = transform(size).windows(bins, cepstrum, pooling)
    return _WaterPlan(windows, _bin_hz(windows.bins(), size, rate), len(water_feature_names(n_mfcc)))


def _analyse(samples: Floats, water: _WaterPlan, unit_level: bool, keep_raw: bool) -> tuple[Floats, Floats]:
    """Without `keep_raw`, the first array is scratch."""
    fill_statistics = _statistics()
    size = samples.shape[-1]
    rows = samples.reshape(-1, size)
    count = len(rows)
    step = min(_GROUP_SAMPLES // size, count) or 1
    raw = np.empty((count if keep_raw else step, size), dtype=np.float32)
    features = np.empty((count, water.features), dtype=np.float32)
    magnitudes = np.empty((step, len(water.hz)), dtype=np.float32)
    at_level = None if unit_level else np.empty((step, size), dtype=np.float32)
    for start in range(0, count, step):
        group = slice(start, start + step)
        unit = raw[group] if keep_raw else raw
        out = features[group]
        water.windows.run(rows[group], unit, at_level, magnitudes, out)
        fill_statistics(unit if at_level is None else at_level, magnitudes, water.hz, out)
    return raw, features.reshape(*samples.shape[:-1], water.features)


def water_inputs(
    windows: ArrayLike,
    *,
    sample_rate: float = 8000,
    band: Band | None = None,
    unit_level: bool = False,
    n_mfcc: int = 13,
    n_mels: int = 24,
    frame: int = 256,
    hop: int = 128,
    fmin: float = 20,
    fmax: float = 2000,
) -> tuple[Floats, Floats]:
    """Compute both inputs of the water network: (..., n) -> (raw (..., n), features (..., 3 * n_mfcc + 21)).

    Each window loses its least-squares line and then, with a `band`, every bin outside `band[0] <= f < band[1]` Hz.
    `raw` is that window at unit RMS, or zeros if nothing is left. The features are the means over frames of `mfcc`, its
    deltas and their deltas, then `tfd`. They keep the window's level, unless `unit_level` takes them from `raw`.

    Examples
    --------
    >>> [part.shape for part in water_inputs(np.zeros((3, 4000)), band=(20, 1800), unit_level=True)]
    [(3, 4000), (3, 60)]
    """
    samples = as_samples(windows)
    water = plan(_water_plan, samples.shape[-1], sample_rate, band, n_mfcc, n_mels, frame, hop, fmin, fmax)
    raw, features = _analyse(samples, water, unit_level, keep_raw=True)
    return raw.reshape(samples.shape), features


def water_features(windows: ArrayLike) -> Floats:
    """Compute the water method's 60 features of each window. `leakwise.dsp.water_inputs` takes other settings.

    Parameters
    ----------
    windows : array_like, shape (..., 4000)
        Samples at 8000 Hz. Integers are PCM. Each window is detrended, and keeps its level.

    Returns
    -------
    ndarray of float32, shape (..., 60)
        In the order of `WATER_FEATURE_NAMES`: the means over frames of `mfcc`, its deltas and their deltas, then `tfd`.

    Examples
    --------
    >>> water_features(np.zeros(4000)).shape
    (60,)
    """
    samples = as_samples(windows)
    water = plan(_water_plan, samples.shape[-1], 8000, None, 13, 24, 256, 128, 20, 2000)
    return _analyse(samples, water, unit_level=False, keep_raw=False)[1]


def warm_up() -> None:
    """Compile the Numba statistics, or load them from their cache, so that no later call has to."""
    water_features(np.zeros(4000, dtype=np.float32))
