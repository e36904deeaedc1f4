"""Tell from sound whether a pipe leaks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leakwise._support.errors import LeakwiseError, UnreadableError

if TYPE_CHECKING:
    from leakwise.archive import score_archive, score_to_table
    from leakwise.detection.detector import Detector
    from leakwise.detection.result import Result
    from leakwise.dsp import TFD_NAMES, detrend, fft_weight, mfcc, sliding_rms, tfd, ultrasonic_patterns, water_features
    from leakwise.field.location import locate
    from leakwise.reading import Recording, read

__version__ = "0.1.0"

# Loaded on first use, so that `import leakwise` and `--help` stay quick.
_HOMES = {
    "Detector": "detection.detector",
    "Recording": "reading",
    "Result": "detection.result",
    "TFD_NAMES": "dsp",
    "detrend": "dsp",
    "fft_weight": "dsp",
    "locate": "field.location",
    "mfcc": "dsp",
    "read": "reading",
    "score_archive": "archive",
    "score_to_table": "archive",
    "sliding_rms": "dsp",
    "tfd": "dsp",
    "ultrasonic_patterns": "dsp",
    "water_features": "dsp",
}
__all__ = [
    "TFD_NAMES",
    "Detector",
    "LeakwiseError",
    "Recording",
    "Result",
    "UnreadableError",
    "detrend",
    "fft_weight",
    "locate",
    "mfcc",
    "read",
    "score_archive",
    "score_to_table",
    "sliding_rms",
    "tfd",
    "ultrasonic_patterns",
    "water_features",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leakwise' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"leakwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
