"""Every figure of docs/ultrasonic.md. All of them are on simulated sound.

python bench/ultrasonic_accuracy.py [scenes] [fresh] [snr] [signals] [adapt] [scarce]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from leakwise import Detector
from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure, save_figure
from leakwise.datasets.clips import Clip
from leakwise.dsp import ultrasonic_patterns
from leakwise.evaluation.figures import share, with_intervals
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.acoustics import RATE
from leakwise.simulation.ultrasonic.scenes import HELD_OUT_SEED, TARGET, draw_scene
from leakwise.training.adapt import adapt
from leakwise.training.examples import clip_windows
from leakwise.training.methods import make_method
from leakwise.training.networks.loop import predict
from leakwise.training.run import Run
from leakwise.training.train import read_config
from leakwise.training.ultrasonic.material import examples_of
from leakwise.training.ultrasonic.method import share_of

ROOT = Path(__file__).resolve().parents[1]
HELD_OUT_SCENES, TRAINING_SCENES = 400, 300
FRESH_SEED = 77
DETECTOR = Detector("ultrasonic")


def frames(samples):
    return samples.reshape(len(samples), -1, DETECTOR.recipe.window).swapaxes(0, 1)


def band_levels(samples):
    """Two plain rules' measures of each frame's loudest microphone: the band's RMS, and its median in frequency."""
    rms, spectrum = ultrasonic_patterns(frames(samples))
    return np.array([np.sqrt((rms[:, 20:] ** 2).mean(axis=1)), np.median(spectrum, axis=1)]).max(axis=2)


@cache
def thresholds():
    """The most accurate threshold of each plain rule on training scenes."""
    heard = [(band_levels(clip.samples), clip.leak) for clip in plant_clips(TARGET, TRAINING_SCENES)]
    levels = np.hstack([level for level, _ in heard])
    leak = np.concatenate([[label] * level.shape[1] for level, label in heard])
    return np.array([np.sort(row)[np.cumsum(1 - 2 * leak[np.argsort(row)]).argmax()] for row in levels])[:, None]


def held_out():
    return plant_clips(TARGET, HELD_OUT_SCENES, seed=HELD_OUT_SEED)


def show(name, right):
    """Print the mean of each recording's share of right answers. Recordings come in pairs, one pair a scene."""
    right = np.array(right, float)
    scenes = [str(index // 2) for index in range(len(right))]
    figure = with_intervals([(scenes, lambda weights: {"right": share(weights, right, np.ones(len(right)))})])["right"]
    print(f"  {name:44}" + "  ".join(f"{key} {100 * value:.2f}" for key, value in figure.items()))


def fresh():
    """The shipped model on target scenes that no earlier network was scored on."""
    scenes(plant_clips(TARGET, HELD_OUT_SCENES, seed=FRESH_SEED))


def scenes(clips=None):
    """The shipped model on the committed target scenes."""
    right, verdicts = defaultdict(list), defaultdict(Counter)
    for clip in clips or held_out():
        nearest = np.argsort(-np.median(ultrasonic_patterns(frames(clip.samples))[1], axis=(0, 1)))
        for name, channels in (("four microphones", nearest), ("the best microphone alone", nearest[:1])):
            scores = DETECTOR.score_windows(
                clip_windows(DETECTOR.recipe, replace(clip, samples=clip.samples[channels]))
            )
            right[f"network, {name}"].append(np.mean((scores >= 0.5) == clip.leak))
        plain = (band_levels(clip.samples) > thresholds()) == clip.leak
        right["threshold on the band's level"].append(plain[0].mean())
        right["threshold on the band's median level"].append(plain[1].mean())
        verdict = DETECTOR.score(clip.samples, RATE).verdict
        verdicts["leak" if clip.leak else "no leak"][verdict] += 1
        if not clip.leak:
            verdicts[f"no leak, {clip.category}"][verdict] += 1
    for name, values in right.items():
        show(name, values)
    for name in sorted(verdicts):
        print(f"  {name:44}{dict(verdicts[name])}")


def scarce():
    """The paper's stage 2 (frozen CNNs, 30 epochs, nothing else to learn from) on 1% of the target's frames."""
    pretraining = read_config(ROOT / "models/ultrasonic.toml")["pretraining"]
    transfer = {"source_scenes": 600, "assorted_clips": 4000, "rehearsal": 0}
    method, run = make_method("ultrasonic", {"pretraining": pretraining, "transfer": transfer}), Run()
    stage_one = method.fit_stage_one(method.source_examples([], run), run)
    target = examples_of(method.recipe, plant_clips(TARGET, 990))  # 19,800 frames, as many as the paper trains on.
    tests = [(method.recipe.inputs(frames(clip.samples)), clip.leak) for clip in held_out()]
    draws = []
    for seed in range(5):
        few = share_of(target, 0.01, np.random.default_rng(seed))
        network = method.fit_stage_two(stage_one, few, Run(seed=seed))
        draws.append([((predict(network, inputs) >= 0) == leak).float().mean().item() for inputs, leak in tests])
        show(f"{len(few)} of {len(target)} frames, draw {seed + 1}", draws[-1])
    show("mean of the draws", np.mean(draws, axis=0))


def snr():
    """Detection as the leak of 60 committed scenes is turned down. Draws the picture."""
    levels_db, count = list(range(-6, 19, 3)), 60
    found = np.zeros((3, 1 + len(levels_db)))
    for number in range(count):
        scene = draw_scene(TARGET, number, HELD_OUT_SEED)
        for index, take in enumerate(scene.record(1, (None, *(level - scene.snr_db for level in levels_db)))):
            network = np.mean(DETECTOR.score_windows(frames(take)) >= 0.5)
            plain = np.mean(band_levels(take)[0] > thresholds()[0])
            found[:, index] += np.array([network, DETECTOR.score(take, RATE).verdict == "leak", plain]) * 100 / count
    figure = new_figure(10, 3.8)
    left, right = figure.subplots(1, 2)
    print(f"  {'SNR, dB':28}{'none':>6}" + "".join(f"{level:6}" for level in levels_db))
    lines = ("network, frames", LEAK_COLOUR), ("verdict leak, recordings", "k"), ("band level, frames", UNSURE_COLOUR)
    for (name, colour), row in zip(lines, found, strict=True):
        print(f"  {name:28}" + "".join(f"{value:6.0f}" for value in row))
        right.plot(levels_db, row[1:], "o-", color=colour, label=name)
        right.plot(levels_db[0] - 3, row[0], "o", color=colour)
    right.axvspan(TARGET.snr_db[0], levels_db[-1] + 1, color="0.93", zorder=0, label="trained range")
    right.set_xticks([levels_db[0] - 3, *levels_db], ["no leak", *levels_db])
    right.set(xlabel="signal-to-noise ratio, dB", ylabel="called a leak, %", title="Detection (simulated)")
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


def signals():
    """Plain signals made with SciPy, which share no code with the simulator, 100 of each kind."""
    rng, verdicts = np.random.default_rng(HELD_OUT_SEED), defaultdict(Counter)
    for _ in range(100):
        rate = int(rng.choice([96_000, 100_000, 192_000, 384_000]))
        for name, samples in plain_signals(rng, rate, int(rng.choice([1, 1, 2, 2, 3, 4, 4, 8]))).items():
            result = DETECTOR.score(samples, rate)
            verdicts[name][result.verdict or result.status] += 1
    for name, counts in verdicts.items():
        print(f"  {name:44}{dict(counts)}")


def plain_signals(rng, rate, channels):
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
    return {
        "hiss, 20-40 kHz": background + hiss,
        "hiss, on one microphone": background + hiss * (np.arange(channels) == rng.integers(channels))[:, None],
        "hiss, high-passed": background + noise(loud, 4, rng.uniform(10e3, 20e3), "highpass"),
        "hiss, white": background + noise(loud),
        "audible noise only": own + audible,
        "self-noise only": own,
        "1 to 8 tones": background + at(loud, tones),
        "chirps": background + at(loud, signal.chirp(times % period, 20e3, period, 40e3)),
        "knocks": background + noise(loud) * np.exp(-(times % rng.uniform(0.02, 0.5)) / 0.001),
        "a blow-off of up to 0.6 s": background + hiss * (abs(times - 0.5) < rng.uniform(0.02, 0.3)),
        "upsampled, 16-bit": np.round(signal.resample_poly(slow, rate, slow.shape[1], axis=1) * 2**15) / 2**15,
    }


def adapt_to_a_quiet_recorder():
    """Adapt on a minute of one scene's normal running at a gain 25 dB lower, then judge fresh takes of that scene."""
    scene = draw_scene(TARGET, 0, HELD_OUT_SEED)
    scene = replace(scene, full_scale_db=scene.full_scale_db + 25)
    normal = Clip(name="normal", samples=np.hstack(scene.record(2, (None,) * 30)), sample_rate=RATE, leak=False)
    with tempfile.TemporaryDirectory() as folder:
        adapted = adapt([normal], "ultrasonic", Path(folder) / "plant.onnx")
    print(f"  {adapted.report['findings']}")
    takes = replace(scene, noise_seed=1).record(1, (None, 0.0) * 20)
    for name, detector in (("shipped", DETECTOR), ("adapted", Detector(adapted.model))):
        for label, part in (("no leak", takes[::2]), (f"leak at {scene.snr_db:.1f} dB", takes[1::2])):
            print(f"  {name}, {label:35}{dict(Counter(detector.score(take, RATE).verdict for take in part))}")


PARTS = {
    "scenes": scenes,
    "fresh": fresh,
    "snr": snr,
    "signals": signals,
    "adapt": adapt_to_a_quiet_recorder,
    "scarce": scarce,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    for part in chosen:
        print(f"{PARTS[part].__doc__} (simulated; {DETECTOR.name})", flush=True)
        PARTS[part]()
