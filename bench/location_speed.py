"""Times `locate` on a simulated 10 s pair against one SciPy correlation of the same float32 samples.

python bench/location_speed.py
"""

import time
from functools import partial
from statistics import median

import numpy as np
from scipy.signal import correlate

import leakwise as lw
from leakwise.field.simulated_pair import SimulatedSensor, simulate_pair

PIPE = {"distance": 150.0, "speed": 1250.0}
RINGING = (
    SimulatedSensor(echoes=[(0.007, 0.5), (0.021, -0.3)], resonances=[(470, 10)]),
    SimulatedSensor(echoes=[(0.012, -0.4)], resonances=[(620, 6)]),
)
CASES = [
    ("a leak", 4096, {}),
    ("a leak on a ringing pipe", 4096, {"sensors": RINGING}),
    ("no leak", 4096, {"noise_db": 60}),
    ("a leak", 16_000, {}),
    ("a leak", 48_000, {}),
]


def median_ms(call, repeats=15):
    call()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * median(times)


def main():
    print("| 10 s pair | Hz | `locate`, ms | SciPy, ms | ratio |\n|---|---|---|---|---|")
    for name, rate, options in CASES:
        hiss = np.random.default_rng(1).normal(size=11 * rate)
        a, b = simulate_pair(hiss, rate, position=41.3, **PIPE, **options)[:, : 10 * rate].copy()
        ours, theirs = partial(lw.locate, a, b, rate, **PIPE), partial(correlate, a, b, method="fft")
        location = ours()
        assert location.found == (name != "no leak"), location.message
        assert not location.found or abs(location.position - 41.3) < location.uncertainty, location.message
        ours_ms, theirs_ms = np.median([(median_ms(ours), median_ms(theirs)) for _ in range(3)], axis=0)
        print(f"| {name} | {rate} | {ours_ms:.1f} | {theirs_ms:.2f} | {ours_ms / theirs_ms:.1f} |", flush=True)


if __name__ == "__main__":
    main()
