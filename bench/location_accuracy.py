"""The figures in docs/location.md: real leak recordings sent through simulated pipes.

python bench/location_accuracy.py LOGGERS                # a folder of recordings with labels.csv
python bench/location_accuracy.py LOGGERS --only ringing
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import butter, lfilter
from scipy.stats import binomtest

import leakwise as lw
from leakwise.dsp import resample
from leakwise.field.location import measure_speed
from leakwise.field.simulated_pair import SimulatedSensor, simulate_pair
from leakwise.reading import read_labels

RATE = 4096
METAL = {"distance": 150.0, "speed": 1250.0}
EXACT_METAL = METAL | {"speed_uncertainty": 0.0}
PLASTIC = {"distance": 60.0, "speed": 330.0}
PLASTIC_LOSS = 0.06


@dataclass
class Trial:
    a: np.ndarray
    b: np.ndarray
    position: float
    told: dict


def simulated(source, random, distance, pipe, told):
    position = random.uniform(0.1, 0.9) * distance
    a, b = simulate_pair(source, RATE, position=position, **pipe, seed=int(random.integers(2**31)))
    return Trial(a, b, position, told)


def plain_pipe(source, random, pipe=METAL, told=EXACT_METAL):
    return simulated(source, random, pipe["distance"], pipe, told)


def under_real_noise(source, random, quiet):
    position = random.uniform(0.1, 0.9) * METAL["distance"]
    clean = simulate_pair(source, RATE, position=position, **METAL, noise_db=-200)[:, : 9 * RATE]
    a, b = clean + two_unrelated(quiet, random) * clean.std()
    return Trial(a, b, position, EXACT_METAL)


def random_sensor(random, echoes, strongest):
    strengths = random.uniform(0.1, strongest, echoes) * random.choice([-1, 1], echoes)
    return SimulatedSensor(
        echoes=list(zip(random.uniform(0.001, 0.04, echoes), strengths, strict=True)),
        resonances=[(random.uniform(200, 1200), random.uniform(3, 20)) for _ in range(random.integers(1, 3))],
        floor=random.choice([0, 0.1]),
        phase_deg=random.uniform(0, 360),
        gain_db=random.uniform(-20, 20),
    )


def ringing(random, echoes=3, strongest=0.6, noise_db=(-10, 5)):
    sensors = tuple(random_sensor(random, echoes, strongest) for _ in "ab")
    return {"sensors": sensors, "noise_db": random.uniform(*noise_db)}


def ringing_pipe(source, random, **severity):
    pipe = METAL | ringing(random, **severity) | {"loss_factor": random.uniform(0, 0.01)}
    return plain_pipe(source, random, pipe, METAL)


def repaired_pipe(source, random, rings=False, by_name=False):
    before, repair = random.uniform(10, 120), random.uniform(2, 20)
    lengths = [before, repair, 150 - before - repair]
    metal, plastic = random.uniform(1150, 1350), random.uniform(260, 400)
    sections = list(zip(lengths, [metal, plastic, metal], strict=True))
    pipe = {"sections": sections, "loss_factor": [0, PLASTIC_LOSS, 0]} | (ringing(random) if rings else {})
    if not by_name:
        return simulated(source, random, 150, pipe, {"sections": sections})
    hydrant = simulate_pair(random.normal(size=len(source)), RATE, position=-10, **pipe)
    measured = measure_speed(*hydrant, RATE, distance=150)
    named = list(zip(lengths, ["cast iron", "pe", "cast iron"], strict=True))
    return simulated(
        source, random, 150, pipe, {"sections": named, "measured_speed": measured if measured.found else None}
    )


def drifting_clock(source, random):
    trial = plain_pipe(source, random, told=METAL)
    trial.b = resample(trial.b, RATE, round(RATE * (1 + random.uniform(-200e-6, 200e-6)), 6))
    return trial


def faint_nights(source, random, nights):
    """Each night has a sound of its own, with the recording's spectrum."""
    position = random.uniform(0.1, 0.9) * METAL["distance"]
    magnitudes = np.abs(np.fft.rfft(source))
    pairs = []
    for _ in range(nights):
        sound = np.fft.irfft(magnitudes * np.exp(2j * np.pi * random.uniform(size=len(magnitudes))))
        pairs.append(simulate_pair(sound, RATE, position=position, **METAL, noise_db=20, seed=random.integers(2**31)))
    return Trial([a for a, _ in pairs], [b for _, b in pairs], position, METAL)


def lost_samples(source, random, rings):
    trial = ringing_pipe(source, random) if rings else plain_pipe(source, random, told=METAL)
    start = int(random.uniform(1, 9) * RATE)
    trial.b = np.delete(trial.b, slice(start, start + 2 ** random.integers(5, 10)))
    return trial


def plain_position(trial, location):
    """The baseline: the highest sample of the unweighted cross-correlation, at the pipe's mean speed."""
    a, b = (np.concatenate(each) if isinstance(each, list) else each for each in (trial.a, trial.b))
    size, reach = 2 * len(a), int(location.distance / location.speed * RATE)
    correlation = np.fft.irfft(np.fft.rfft(a - a.mean(), size).conj() * np.fft.rfft(b - b.mean(), size))
    lags = np.arange(-reach, reach + 1)
    return (location.distance - location.speed * lags[correlation[lags].argmax()] / RATE) / 2


def two_unrelated(recordings, random):
    """The starts of two recordings from different sites, each with unit power."""
    first = recordings[random.integers(len(recordings))]
    others = [each for each in recordings if each[0] != first[0]]
    pair = np.stack([sound[: 9 * RATE] for _, sound in (first, others[random.integers(len(others))])])
    return (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)


def crosstalk(recordings, random):
    """From -40 to -6 dB: both ways, through a capacitance, or a sample late."""
    a, b = two_unrelated(recordings, random)
    share = 10 ** random.uniform(-2, -0.3)
    kinds = [(a + share * b, b + share * a), (a, b + 2 * share * np.gradient(a)), (a, b + share * np.roll(a, 1))]
    return kinds[random.integers(len(kinds))]


def unplugged(recordings, random):
    """The open input holds its own hiss, and the other channel 20 to 60 dB down through a first-order filter."""
    a, _ = two_unrelated(recordings, random)
    picked_up = lfilter(*butter(1, random.uniform(20, 1500), random.choice(["low", "high"]), fs=RATE), a)
    return a, picked_up * 10 ** random.uniform(-3, -1) + random.normal(0, 1e-3, len(a))


def print_accuracy(cases, leaks, repeats, random):
    print("\n| simulated pipe | found | error, m | stated, m | inside it | plain correlation's error, m |")
    print("|---|---|---|---|---|---|")
    for name, draw in cases.items():
        errors, bounds, plain = [], [], []
        for _, source in leaks * repeats:
            trial = draw(source, random)
            location = lw.locate(trial.a, trial.b, RATE, **trial.told)
            plain.append(abs(plain_position(trial, location) - trial.position))
            if location.found:
                errors.append(abs(location.position - trial.position))
                bounds.append(location.uncertainty)
        inside = share(int(np.sum(np.array(errors) <= bounds)), len(errors))
        found = share(len(errors), len(plain))
        print(
            f"| {name} | {found} | {spread(errors)} | {np.median(bounds):.2f} | {inside} | {spread(plain)} |",
            flush=True,
        )


def print_lost_samples(leaks, repeats, random):
    print("\n| b loses samples | `delay_changed` | found outside the uncertainty |\n|---|---|---|")
    for name, rings in (("plain metal", False), ("ringing metal", True)):
        counts = Counter()
        for _, source in leaks * repeats:
            trial = lost_samples(source, random, rings)
            location = lw.locate(trial.a, trial.b, RATE, **trial.told)
            counts["changed"] += location.status == "delay_changed"
            counts["wrong"] += location.found and abs(location.position - trial.position) > location.uncertainty
        total = len(leaks) * repeats
        print(f"| {name} | {share(counts['changed'], total)} | {share(counts['wrong'], total)} |", flush=True)


def print_refusals(recordings, count, random):
    cases = {
        "white noises that share a hum": lambda: random.normal(size=(2, 9 * RATE)) + hum(random, 9 * RATE),
        "real recordings from two sites that share a hum": lambda: (
            two_unrelated(recordings, random) + hum(random, 9 * RATE)
        ),
        "the same with crosstalk, and no hum": lambda: crosstalk(recordings, random),
        "an unplugged input": lambda: unplugged(recordings, random),
    }
    print("\n| no leak between the sensors | not `found` |\n|---|---|")
    for name, draw in cases.items():
        refused = sum(not lw.locate(*draw(), RATE, **METAL).found for _ in range(count))
        print(f"| {name} | {share(refused, count)} |", flush=True)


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


def plain_cases(quiet):
    plastic = PLASTIC | {"loss_factor": PLASTIC_LOSS}
    return {
        "metal, white noise": plain_pipe,
        "metal, noise with the leak's spectrum": partial(plain_pipe, pipe=METAL | {"noise": "leak-like"}),
        "metal, real no-leak recordings as noise": partial(under_real_noise, quiet=quiet),
        "metal, white noise 10 dB above the leak": partial(plain_pipe, pipe=METAL | {"noise_db": 10.0}),
        "metal, white noise, told only `steel`": partial(plain_pipe, told={"distance": 150, "material": "steel"}),
        "plastic, white noise, told 330 m/s": partial(plain_pipe, pipe=plastic, told=PLASTIC),
        "plastic, white noise, told only `pe`": partial(
            plain_pipe, pipe=plastic, told={"distance": 60, "material": "pe"}
        ),
    }


RINGING_CASES = {
    "ringing": ringing_pipe,
    "ringing hard: six echoes of up to 0.8": partial(ringing_pipe, echoes=6, strongest=0.8),
    "ringing, noise 8 to 14 dB above the leak": partial(ringing_pipe, noise_db=(8, 14)),
    "repaired": repaired_pipe,
    "repaired and ringing": partial(repaired_pipe, rings=True),
    "repaired, told materials and a measured speed": partial(repaired_pipe, by_name=True),
    "plain metal, a clock off by up to 200 ppm": drifting_clock,
    "plain metal, noise 20 dB above the leak, one night": partial(faint_nights, nights=1),
    "the same, seven nights combined": partial(faint_nights, nights=7),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("loggers", type=Path, help="a folder of recordings with labels.csv")
    parser.add_argument("--only", choices=["plain", "ringing", "lost", "no-leak"], help="print one table")
    parser.add_argument("--trials", type=int, default=200, help="about this many leaks of each kind")
    parser.add_argument("--unrelated", type=int, default=500, help="pairs of each kind with no leak")
    arguments = parser.parse_args()
    leaks, quiet = [], []
    for each in read_labels(arguments.loggers / "labels.csv"):
        recording = lw.read(each.path)
        sound = recording.samples[0, : int(10 * recording.sample_rate)]
        sound = resample(sound - sound.mean(), recording.sample_rate, RATE)
        (leaks if each.leak else quiet).append((each.group, sound))
    # The method's constants for ringing were chosen on the other half of the sites.
    held_out_sites = sorted({site for site, _ in leaks})[1::2]
    held_out = [each for each in leaks if each[0] in held_out_sites]
    print(f"{len(leaks)} leaks, of which {len(held_out)} from {len(held_out_sites)} held-out sites")

    repeats = max(1, round(arguments.trials / len(held_out)))
    tables = {
        "plain": partial(print_accuracy, plain_cases(quiet), leaks, max(1, arguments.trials // len(leaks))),
        "ringing": partial(print_accuracy, RINGING_CASES, held_out, repeats),
        "lost": partial(print_lost_samples, held_out, repeats),
        "no-leak": partial(print_refusals, leaks + quiet, arguments.unrelated),
    }
    for name, print_table in tables.items():
        if arguments.only in (None, name):
            print_table(np.random.default_rng(2024))


if __name__ == "__main__":
    main()
