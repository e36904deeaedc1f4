"""Signal processing on the SIMD core. Time is the last axis, results are float32, and the GIL is released."""

from leakwise.dsp.arguments import as_samples
from leakwise.dsp.core import instruction_set, instruction_sets
from leakwise.dsp.derivatives import deltas
from leakwise.dsp.frames import spectrogram
from leakwise.dsp.levels import detrend, inspect_windows, sliding_rms
from leakwise.dsp.mel import log_mel, mel_bank, mfcc
from leakwise.dsp.resampling import Resampler, resample
from leakwise.dsp.spectra import fft_weight, ultrasonic_patterns
from leakwise.dsp.water import (
    TFD_NAMES,
    WATER_FEATURE_NAMES,
    tfd,
    warm_up,
    water_feature_names,
    water_features,
    water_inputs,
)

__all__ = [
    "TFD_NAMES",
    "WATER_FEATURE_NAMES",
    "Resampler",
    "as_samples",
    "deltas",
    "detrend",
    "fft_weight",
    "inspect_windows",
    "instruction_set",
    "instruction_sets",
    "log_mel",
    "mel_bank",
    "mfcc",
    "resample",
    "sliding_rms",
    "spectrogram",
    "tfd",
    "ultrasonic_patterns",
    "warm_up",
    "water_feature_names",
    "water_features",
    "water_inputs",
]
