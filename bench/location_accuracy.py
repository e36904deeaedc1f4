"""The figures in docs/location.md: real leak recordings sent through simulated pipes.

python bench/location_accuracy.py ../shared/data/loggers
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import leakwise as lw
from leakwise.dsp import resample
from leakwise.field.simulated_pair import simulate_pair
from leakwise.reading import read_labels

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}
PLASTIC = {"distance": 60.0, "speed": 330.0, "loss_factor": 0.06}
# A name, the pipe and its noise, and what locate is told (by default the true speed, as exact).
CASES = [
    ("metal, white noise", METAL, {}),
    ("metal, noise with the leak's spectrum", METAL | {"noise": "leak-like"}, {}),
    ("metal, real no-leak recordings as noise", METAL | {"noise": "real"}, {}),
    ("metal, white noise 10 dB above the leak", METAL | {"noise_db": 10.0}, {}),
    ("metal, white noise, told only `steel`", METAL, {"material": "steel"}),
    ("plastic, white noise, told 330 m/s", PLASTIC, {"speed": 330.0}),
    ("plastic, white noise, told only `pe`", PLASTIC, {"material": "pe"}),
]


def plain_position(a, b, distance, speed):
    """The baseline: the highest sample of the unweighted cross-correlation."""
    size, reach = 2 * len(a), int(distance / speed * RATE)
    correlation = np.fft.irfft(np.fft.rfft(a - a.mean(), size).conj() * np.fft.rfft(b - b.mean(), size))
    lags = np.arange(-reach, reach + 1)
    return (distance - speed * lags[correlation[lags].argmax()] / RATE) / 2


def two_unrelated(recordings, random):
    """The starts of two recordings from different sites, each with unit power."""
    first = recordings[random.integers(len(recordings))]
    others = [each for each in recordings if each[0] != first[0]]
    pair = np.stack([sound[: 9 * RATE] for _, sound in (first, others[random.integers(len(others))])])
    return (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)


def accuracy(leaks, quiet, pipe, told, repeats, random):
    told = told or {"speed": pipe["speed"], "speed_uncertainty": 0.0}
    errors, bounds, plain = [], [], []
    for _, source in leaks * repeats:
        position = random.uniform(0.1, 0.9) * pipe["distance"]
        if pipe.get("noise") == "real":
            clean = simulate_pair(source, RATE, position=position, **METAL, noise_db=-200)[:, : 9 * RATE]
            a, b = clean + two_unrelated(quiet, random) * clean.std()
        else:
            a, b = simulate_pair(source, RATE, position=position, **pipe, seed=int(random.integers(2**31)))
        location = lw.locate(a, b, RATE, distance=pipe["distance"], **told)
        plain.append(abs(plain_position(a, b, pipe["distance"], location.speed) - position))
        if location.found:
            errors.append(abs(location.position - position))
            bounds.append(location.uncertainty)
    return (
        f"{len(errors)} of {len(plain)} | {spread(errors)} | {np.median(bounds):.2f} | "
        f"{share(int(np.sum(np.array(errors) <= bounds)), len(errors))} | {spread(plain)}"
    )


def spread(errors):
    return " / ".join(
        f"{value:.3f}" if value < 0.1 else f"{value:.2f}" for value in np.percentile(errors, [50, 95, 100])
    )


def share(count, total):
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total} ({100 * low:.1f}-{100 * high:.1f}%)"


def hum(random, samples):
    """Drifting mains with 30 harmonics, from 20 dB under the noise to 30 dB over it."""
    time = np.arange(samples) / RATE
    frequency = random.choice([50, 60]) + random.normal(0, 0.05) + 0.02 * np.sin(time * random.uniform(0.1, 1))
    phase = 2 * np.pi * np.cumsum(frequency) / RATE
    wave = sum(np.sin(k * phase + random.uniform(0, 2 * np.pi)) / k ** random.uniform() for k in range(1, 31))
    return wave / wave.std() * 10 ** random.uniform(-1, 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("loggers", type=Path, help="a folder of recordings with labels.csv")
    parser.add_argument("--repeats", type=int, default=8, help="leak positions for each recording")
    parser.add_argument("--unrelated", type=int, default=500, help="pairs of each kind that share only a hum")
    arguments = parser.parse_args()
    random = np.random.default_rng(2024)
    leaks, quiet = [], []
    for each in read_labels(arguments.loggers / "labels.csv"):
        recording = lw.read(each.path)
        sound = recording.samples[0, : int(10 * recording.sample_rate)]
        sound = resample(sound - sound.mean(), recording.sample_rate, RATE)
        (leaks if each.leak else quiet).append((each.group, sound))

    print("| simulated pipe | found | error, m | stated, m | inside it | plain correlation's error, m |")
    print("|---|---|---|---|---|---|")
    for name, pipe, told in CASES:
        print(f"| {name} | {accuracy(leaks, quiet, pipe, told, arguments.repeats, random)} |", flush=True)

    print("\n| unrelated noises that share a hum | not found |\n|---|---|")
    for name, draw in [
        ("white noise", lambda: random.normal(size=(2, 9 * RATE))),
        ("real recordings from two sites", lambda: two_unrelated(leaks + quiet, random)),
    ]:
        pairs = (draw() + hum(random, 9 * RATE) for _ in range(arguments.unrelated))
        refused = sum(lw.locate(a, b, RATE, **METAL).status == "not_found" for a, b in pairs)
        print(f"| {name} | {share(refused, arguments.unrelated)} |", flush=True)


if __name__ == "__main__":
    main()
