"""Every figure of docs/ultrasonic.md. Every leak in them is simulated.

    python bench/ultrasonic_accuracy.py [real] [scenes] [snr] [signals] [--recordings FOLDER]

FOLDER holds real ultrasonic recordings without a leak. Without it, the part `real` is left out.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy import signal, stats

from leakwise import Detector
from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure
from leakwise.datasets.clips import load_clips
from leakwise.evaluation.figures import share, with_intervals
from leakwise.simulation.ultrasonic.acoustics import RATE
from leakwise.simulation.ultrasonic.mixing import mix_leak
from leakwise.simulation.ultrasonic.scenes import FIELD, HELD_OUT_SEED, TARGET, draw_scene
from plain_rules import RISE_DB, band_db, best_threshold_db

ROOT = Path(__file__).resolve().parents[1]
HELD_OUT_SCENES, SIGNALS = 100, 25
JETS = 20  # For each real recording and level.
DETECTOR = Detector("ultrasonic")
THRESHOLDS_DB = {plant.name: best_threshold_db(plant) for plant in (TARGET, FIELD)}


def frames(samples):
    return samples.reshape(len(samples), -1, DETECTOR.recipe.window).swapaxes(0, 1)


class Place:
    """The model's verdict and the plain rule's, with the baseline of `usual` samples or with none."""

    def __init__(self, usual=None, rate=RATE, plant=FIELD):
        self.rate, self.baseline, self.limit_db = rate, None, THRESHOLDS_DB[plant.name]
        if usual is not None:
            self.baseline = DETECTOR.learn_baseline([DETECTOR.score(usual, rate)], force=True)
            self.limit_db = band_db(usual, rate) + RISE_DB

    def judge(self, samples):
        result = DETECTOR.score(samples, self.rate, baseline=self.baseline)
        is_loud = (band_db(samples, self.rate) > self.limit_db).any()
        return result.verdict or result.status, "leak" if is_loud else "no_leak"


def percent(values):
    """The mean of (groups, tries), with a 95% interval over groups: exact for single tries, else by resampling."""
    values = np.array(values, float).mean(axis=1)
    if set(values) <= {0.0, 1.0}:
        low, high = stats.binomtest(int(values.sum()), len(values)).proportion_ci()
    else:
        groups = [str(index) for index in range(len(values))]
        figure = with_intervals([(groups, lambda weights: {"mean": share(weights, values, np.ones(len(values)))})])
        low, high = figure["mean"]["low"], figure["mean"]["high"]
    return f"{100 * values.mean():.1f} ({100 * low:.1f}-{100 * high:.1f})"


def show(name, values):
    print(f"  {name:56}{percent(values)}")


def show_verdicts(rows):
    """By name, the pairs that `Place.judge` gave, (groups, tries, 2)."""
    for name, verdicts in rows.items():
        model, plain = np.moveaxis(np.array(verdicts), 2, 0)
        shares = "  ".join(f"{verdict} {percent(model == verdict)}" for verdict in np.unique(model))
        print(f"  {name:52}n={len(model)}  {shares}  | plain rule, leak {percent(plain == 'leak')}")


def real(folder):
    """Real recordings: as they are, and the second half of each against the baseline of its first."""
    rng, rows = np.random.default_rng(HELD_OUT_SEED), defaultdict(list)
    for clip in load_clips(folder):
        samples, rate, half = clip.samples, clip.sample_rate, clip.samples.shape[1] // 2
        unknown = Place(rate=rate)
        rows["no baseline"].append([unknown.judge(samples)])
        rows["no baseline, gains within 12 dB"].append([unknown.judge(samples * gain) for gain in (0.25, 0.5, 2, 4)])
        rows["no baseline, a jet 20 dB up"].append([unknown.judge(mix_leak(samples, rate, 20, rng)) for _ in range(4)])
        if clip.duration_s < 2 * DETECTOR.recipe.min_valid_s:
            continue
        place, tested = Place(samples[:, :half], rate), samples[:, half:]
        rows["own baseline"].append([place.judge(tested)])
        for snr_db in (0, 3, 6, 12):
            jets = (mix_leak(tested, rate, snr_db, rng) for _ in range(JETS))
            rows[f"own baseline, a jet {snr_db} dB up"].append([place.judge(jet) for jet in jets])
    show_verdicts(rows)


def scenes(_):
    """Simulated scenes that training never saw. A baseline comes from another take of the scene."""
    for plant in (TARGET, FIELD):
        rows, right = defaultdict(list), defaultdict(list)
        for number in range(HELD_OUT_SCENES):
            scene = draw_scene(plant, number, HELD_OUT_SEED)
            normal, leaking, usual = scene.record(1, (None, 0.0, None))
            best = [int((band_db(leaking) - band_db(normal)).argmax())]
            for heard, channels in (("four microphones", slice(None)), ("the best microphone", best)):
                takes = {"no leak": normal[channels], "leak": leaking[channels]}
                scores = [DETECTOR.score_windows(frames(np.resize(take, normal.shape))) for take in takes.values()]
                right[heard].append([np.mean(scores[0] < 0.5), np.mean(scores[1] >= 0.5)])
                places = {"no baseline": Place(plant=plant)}
                if all(channel.status == "ok" for channel in DETECTOR.score(usual[channels], RATE).channels):
                    places["own baseline"] = Place(usual[channels])
                for known, place in places.items():
                    for label, take in takes.items():
                        rows[f"{known}, {heard}, {label}"].append([place.judge(take)])
        print(f" {plant.name} plant")
        for heard, values in right.items():
            show(f"frames that the network gets right, {heard}", values)
        show_verdicts(dict(sorted(rows.items())))


def snr(_):
    """Detection as the leak of 60 target scenes is turned down. Draws the picture."""
    levels_db, count = list(range(-3, 19, 3)), 60
    lines = {"own baseline": LEAK_COLOUR, "own baseline, plain rule": UNSURE_COLOUR, "no baseline": "k"}
    found = np.zeros((len(lines), 1 + len(levels_db)))
    for number in range(count):
        scene = draw_scene(TARGET, number, HELD_OUT_SEED)
        usual, *takes = scene.record(1, (None, None, *(level - scene.snr_db for level in levels_db)))
        place = Place(usual)
        for index, take in enumerate(takes):
            verdicts = [*place.judge(take), DETECTOR.score(take, RATE).verdict]
            found[:, index] += (np.array(verdicts) == "leak") * 100 / count
    figure = new_figure(10, 3.8)
    left, right = figure.subplots(1, 2)
    print(f"  {'SNR, dB':28}{'none':>6}" + "".join(f"{level:6}" for level in levels_db))
    for (name, colour), row in zip(lines.items(), found, strict=True):
        print(f"  {name:28}" + "".join(f"{value:6.0f}" for value in row))
        right.plot(levels_db, row[1:], "o-", color=colour, label=name)
        right.plot(levels_db[0] - 3, row[0], "o", color=colour)
    right.set_xticks([levels_db[0] - 3, *levels_db], ["no leak", *levels_db])
    right.set(xlabel="signal-to-noise ratio, dB", ylabel="recordings called leak, %", title="Detection (simulated)")
    right.legend(loc="lower right")
    scene = next(s for n in range(count) if len((s := draw_scene(TARGET, n, HELD_OUT_SEED)).nuisances) == 2)
    for take, name, colour in zip(scene.record(2), ("no leak", "leak"), (NO_LEAK_COLOUR, LEAK_COLOUR), strict=True):
        hz, density = signal.welch(take, RATE, nperseg=500)
        left.plot(hz / 1000, 10 * np.log10(density.T), color=colour, linewidth=0.7, label=[name, "_", "_", "_"])
    left.axvspan(20, 40, color="0.93", zorder=0, label="the band")
    title = f"A simulated scene: {' and '.join(scene.nuisances)}, {scene.snr_db:.0f} dB"
    left.set(xlabel="kHz", ylabel="dBFS per Hz, four microphones", title=title)
    left.legend()
    save_figure(figure, ROOT / "docs/pictures/ultrasonic-detection.png")


def signals(_):
    """Plain signals made with SciPy, which share no code with the simulator."""
    rng, verdicts = np.random.default_rng(HELD_OUT_SEED), defaultdict(lambda: (Counter(), Counter()))
    for _ in range(SIGNALS):
        rate = int(rng.choice([96_000, 100_000, 192_000, 384_000]))
        background, made = plain_signals(rng, rate, int(rng.choice([1, 1, 2, 2, 3, 4, 4, 8])))
        baseline = DETECTOR.learn_baseline([DETECTOR.score(background, rate)])
        for name, samples in made.items():
            for counts, given in zip(verdicts[name], (None, baseline), strict=True):
                result = DETECTOR.score(samples, rate, baseline=given)
                counts[result.verdict or result.status] += 1
    for name, (without, with_baseline) in verdicts.items():
        print(f"  {name:28}no baseline {dict(without)}; with one {dict(with_baseline)}")


def plain_signals(rng, rate, channels):
    """A background, and each kind of signal over it."""

    def in_16_bits(x):
        return np.round(np.asarray(x) * 2**15) / 2**15

    def at(level_db, x):
        return (x * (10 ** (rng.uniform(*level_db) / 20) / x.std())).astype(np.float32)

    def noise(level_db, *design):
        x = rng.standard_normal((channels, rate), np.float32)
        return at(level_db, signal.sosfilt(signal.butter(*design, fs=rate, output="sos"), x) if design else x)

    loud, times, period = (-50, -10), np.arange(rate) / rate, rng.choice([0.005, 0.02, 0.1, 1])
    own, audible = noise((-90, -65)), noise((-40, -20), rng.choice([4, 8]), rng.uniform(2e3, 10e3))
    background = own + audible * rng.integers(2)
    hiss = noise(loud, 8, [20e3, 40e3], "bandpass")
    slow = signal.resample_poly(own + audible + hiss, rng.choice([44_100, 48_000]), rate, axis=1)
    tones = np.sin(2 * np.pi * rng.uniform(20e3, 40e3, (rng.integers(1, 9), 1)) * times).sum(axis=0)
    places = np.arange(rate) * slow.shape[1] / rate
    return background, {
        "hiss, 20-40 kHz": background + hiss,
        "hiss, on one microphone": background + hiss * (np.arange(channels) == rng.integers(channels))[:, None],
        "hiss, high-passed": background + noise(loud, 4, rng.uniform(10e3, 20e3), "highpass"),
        "hiss, white": background + noise(loud),
        "the background alone": np.roll(background, rate // 20, axis=1),
        "1 to 8 tones": background + at(loud, tones),
        "chirps": background + at(loud, signal.chirp(times % period, 20e3, period, 40e3)),
        "knocks": background + noise(loud) * np.exp(-(times % rng.uniform(0.02, 0.5)) / 0.001),
        "a blow-off of up to 0.6 s": background + hiss * (abs(times - 0.5) < rng.uniform(0.02, 0.3)),
        "upsampled by a filter": in_16_bits(signal.resample_poly(slow, rate, slow.shape[1], axis=1)),
        "upsampled linearly": in_16_bits([np.interp(places, np.arange(len(row)), row) for row in slow]),
        "upsampled by repeating": in_16_bits(slow[:, places.astype(int)]),
    }


PARTS = {part.__name__: part for part in (real, scenes, snr, signals)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--recordings", type=Path, help="a labelled folder of real recordings without a leak")
    parser.add_argument("--model", default="ultrasonic", help="a shipped model's name, or a model file")
    arguments = parser.parse_args()
    DETECTOR = Detector(arguments.model)
    chosen = arguments.parts or [part for part in PARTS if part != "real" or arguments.recordings]
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if "real" in chosen and not arguments.recordings:
        parser.error("the part real needs --recordings")
    for part in chosen:
        print(f"{PARTS[part].__doc__} ({DETECTOR.name})", flush=True)
        PARTS[part](arguments.recordings)
