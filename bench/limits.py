"""How near each kernel comes to what one core can do: a large matrix product, or a plain pass over memory."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import leakwise as lw
import recordings
from kernel_cases import noise
from path_cases import detector
from peaks import float32_peak, int8_peak, quickest


def fft_operations(size: int) -> float:
    return 2.5 * size * math.log2(size)  # The customary count for a real transform.


def rows() -> Iterator[dict[str, Any]]:
    peak = float32_peak()

    def row(name: str, call: Callable[[], Any], items: int, operations: float, x: np.ndarray | None = None) -> dict:
        """`operations` are for one item. The memory limit reads `x` once, or copies it if the result is as large."""
        limits = {"arithmetic": items * operations / peak}
        if x is not None:
            copies = np.size(call()) > x.size / 2
            limits["memory"] = quickest(x.copy if copies else lambda: x.ravel() @ x.ravel())
        bound = max(limits, key=limits.__getitem__)
        taken, least = 1e6 * quickest(call) / items, 1e6 * limits[bound] / items
        return {"name": name, "us": taken, "bound": bound, "limit_us": least, "peak_gflops": peak / 1e9}

    line, windows, frames = noise(10**6), noise(256, 4000), noise(64, 4, 10_000)
    yield row("sliding RMS, hop 1", lambda: lw.sliding_rms(line, 500), 1, 5e6, line)
    yield row("sliding RMS, hop = window", lambda: lw.sliding_rms(line, 500, 500), 1, 2e6, line)
    yield row("MFCC", lambda: lw.mfcc(windows, 8000), 256, 30 * (fft_operations(256) + 2400), windows)
    yield row("TFD", lambda: lw.tfd(windows, 8000), 256, fft_operations(4000) + 20 * 4000, windows)
    yield row("FFT weighting", lambda: lw.fft_weight(frames, 1e5), 256, 2 * fft_operations(10_000), frames)
    yield row(
        "ultrasonic patterns", lambda: lw.ultrasonic_patterns(frames), 64, 8 * (fft_operations(10_000) + 2e4), frames
    )
    for method, products in (("water", 3.65e6), ("ultrasonic", 5.05e6)):
        model = detector(method, exact=True).model
        inputs = model.recipe.inputs(recordings.windows(method, model.recipe.batch))
        yield row(
            f"{method} network, float32", lambda m=model, x=inputs: m.network(x), model.recipe.batch, 2 * products
        )
    # In int8 the first convolution takes every other sample, which saves half of its products.
    model, products = detector("water").model, 3.65e6 - 178 * 16 * 250
    inputs, in_float32 = model.recipe.inputs(recordings.windows("water", 32)), 2 * products * peak / int8_peak()
    yield row("water network, int8, against an int8 product", lambda: model.network(inputs), 32, in_float32)
