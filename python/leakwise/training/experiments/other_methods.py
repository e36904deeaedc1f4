"""Textbook forms of the methods that the papers only name."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import Tensor, nn

from leakwise._support.extras import require
from leakwise._support.logistic import sigmoid
from leakwise.recipes.base import Floats
from leakwise.training.examples import Examples

_MODES = 4
_SIFTS = 4
_NOISE_SHARE = 0.2
_WAVELET = "db4"
_WAVELET_LEVELS = 5


def svm_margins(train: NDArray[Any], examples: Examples, test: NDArray[Any], *steps: Any) -> NDArray[np.float64]:
    """An RBF SVM's margins, which stand in for log-odds. `steps` come between the scaling and the SVM."""
    pipeline = make_pipeline(StandardScaler(), *steps, SVC())
    pipeline.fit(train.reshape(len(train), -1), examples.leak, svc__sample_weight=examples.weights)
    return pipeline.decision_function(test.reshape(len(test), -1))


def averaged(log_odds: list[NDArray[Any]]) -> NDArray[np.float64]:
    """The log-odds of the members' mean probability."""
    probability = np.mean([sigmoid(member) for member in log_odds], axis=0).clip(1e-12, 1 - 1e-12)
    return np.log(probability / (1 - probability))


def eemd_denoised(window: Floats, trials: int) -> Floats:
    """The sum, at unit RMS, of the EEMD modes that correlate with the window at least half as well as the best one."""
    package = require("PyEMD", "papers", "EEMD")
    width = _NOISE_SHARE * window.std() / np.ptp(window)  # The library scales its noise by the signal's range.
    eemd = package.EEMD(trials=trials, noise_width=width, ext_EMD=package.EMD(FIXE=_SIFTS), parallel=False)
    eemd.noise_seed(0)
    modes = eemd.eemd(window.astype(np.float64), max_imf=_MODES)
    correlation = modes @ window / (np.linalg.norm(modes, axis=1) + 1e-30)
    kept = modes[correlation >= correlation.max() / 2].sum(axis=0)
    return (kept / (kept.std() + 1e-30)).astype(np.float32)


def wavelet_energies(windows: Floats) -> NDArray[np.float64]:
    """The log energy in each of the 32 bands of a wavelet packet."""
    packet = require("pywt", "papers", "The wavelet features").WaveletPacket(windows, _WAVELET, mode="periodization")
    bands = packet.get_level(_WAVELET_LEVELS, "freq")
    return np.log(np.stack([np.square(band.data, dtype=np.float64).mean(axis=1) for band in bands], axis=1) + 1e-20)


class PlainNetwork(nn.Module):
    """`body` on the one input `name`, standardised as `train` is along `axes`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, train: Floats, body: nn.Module, axes: tuple[int, ...] | None = None) -> None:
        super().__init__()
        self.name, self.body = name, body
        self.register_buffer("mean", torch.as_tensor(train.mean(axis=axes)))
        self.register_buffer("deviation", torch.as_tensor(train.std(axis=axes) + np.float32(1e-6)))

    def forward(self, **inputs: Tensor) -> Tensor:
        return self.body((inputs[self.name] - self.mean) / self.deviation)[:, 0]


class _LastState(nn.LSTM):
    def forward(self, steps: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(steps)[0][:, -1]


def pattern_mlp(length: int, microphones: int) -> nn.Module:
    hidden = nn.Linear(length * microphones, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(32, 1))


def pattern_lstm(length: int, microphones: int) -> nn.Module:
    return nn.Sequential(_LastState(microphones, 32, batch_first=True), nn.Linear(32, 1))


def matrix_cnn(frames: int, coefficients: int) -> nn.Module:
    """Two 3 x 3 convolutions with pooling, then a classifier like the PCNN's."""
    layers: list[nn.Module] = [nn.Unflatten(1, (1, frames))]
    for channels, filters in ((1, 16), (16, 32)):
        layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.BatchNorm2d(filters), nn.MaxPool2d(2), nn.ReLU()]
    hidden = nn.Linear(32 * (frames // 4) * (coefficients // 4), 20)
    return nn.Sequential(*layers, nn.Flatten(), hidden, nn.ReLU(), nn.Dropout(0.5), nn.Linear(20, 1))
