"""Rebuild a shipped water model, and print every figure of its card.

    python bench/water_accuracy.py DATA --out water.onnx

DATA holds the folders loggers, everyday and ambient. This makes the `train` call that the card states, then asks the
same folds further questions.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from pathlib import Path

import numpy as np

import plain_rules
from leakwise import Baseline, Clip, Detector, Trained, train
from leakwise._support.logistic import sigmoid
from leakwise._support.progress import progress_bar
from leakwise.datasets.clips import load_clips
from leakwise.dsp import resample
from leakwise.evaluation.figures import figures, other_sound_figures, verdict_figures
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import show
from leakwise.training.trials import baseline_for_model, score_at_gains, score_clips
from leakwise.training.validation import Fold
from plain_rules import answered, plain_measures, plain_outcomes

CONFIG = Path(__file__).parents[1] / "models" / "water.toml"
SEED = 3000  # Its splits played no part in designing the model.
GAIN_RANGE_DB = 12
GAINS_DB = np.linspace(-GAIN_RANGE_DB, GAIN_RANGE_DB, 7)
ADDED_DB = 6
QUIET_S = 3
Judging = Callable[[Fold], list[Outcome]]


class Study:
    """Asks every fold of every split, and prints tables of the answers."""

    def __init__(self, trained: Trained) -> None:
        self.splits = trained.splits
        self.clips = [clip for fold in self.splits[0] for clip in fold.clips]
        self._baselines: dict[int, Baseline] = {}

    def rest(self, fold: Fold) -> list[Clip]:
        return [clip for clip in self.clips if clip not in fold.clips]

    def make_baseline(self, fold: Fold) -> Baseline:
        """From the no-leak recordings of all the other sites."""
        if id(fold) not in self._baselines:
            self._baselines[id(fold)] = baseline_for_model(fold.model, self.rest(fold))
        return self._baselines[id(fold)]

    def outcomes(self, judging: Judging) -> list[list[Outcome]]:
        return [[outcome for fold in split for outcome in judging(fold)] for split in self.splits]

    def row(self, name: str, loggers: Judging, everyday: Judging | None = None) -> None:
        report = figures(self.outcomes(loggers))
        cells = [report["model"]["auc"], *(report["verdicts"][n] for n in ("decided", "right_when_decided", "wrong"))]
        cells.append(everyday and other_sound_figures(self.outcomes(everyday))["called_leak"])
        print(f"| {name} | " + " | ".join(map(show, cells)) + " |", flush=True)

    def plain_row(self, name: str, rule: list[list[str]], confidence: float, gains_db: Sequence[float] = (0,)) -> None:
        self.row(
            f"Plain: {name}",
            lambda fold: plain_outcomes(rule, confidence, self.rest(fold), fold.clips, gains_db, gains_db),
            lambda fold: plain_outcomes(rule, confidence, self.rest(fold), fold.other_sounds, gains_db),
        )


def heading(title: str) -> None:
    print(f"\n| {title} | AUC | Decided | Right when decided | Wrong | Everyday: `leak` |\n" + "|---" * 6 + "|")


def without_baseline(study: Study) -> None:
    heading(f"No baseline, gains within {GAIN_RANGE_DB} dB")
    study.row(
        "Model",
        lambda fold: score_at_gains(fold.model, fold.clips, GAIN_RANGE_DB),
        lambda fold: score_clips(fold.model, fold.other_sounds),
    )
    study.row("Model, at the loggers' own gain", lambda fold: score_clips(fold.model, fold.clips))
    study.plain_row("floor and unsteadiness, beyond 0.25 and 0.75", plain_rules.FLOOR_AND_UNSTEADINESS, 0.75, GAINS_DB)
    study.plain_row("floor and floor over peak, beyond 0.25 and 0.75", plain_rules.FLOOR_AND_PEAK, 0.75, GAINS_DB)


def with_make_baseline(study: Study) -> None:
    def scored(fold: Fold, clips: Sequence[Clip]) -> list[Outcome]:
        return score_clips(fold.model, clips, baseline=study.make_baseline(fold))

    def against_noisiest(fold: Fold) -> list[Outcome]:
        sound = sorted((c for c in study.rest(fold) if not c.leak), key=lambda clip: plain_measures(clip)["floor"])
        return score_clips(
            fold.model, fold.clips, baseline=baseline_for_model(fold.model, sound[2 * len(sound) // 3 :])
        )

    def network_alone(fold: Fold, clips: Sequence[Clip]) -> list[Outcome]:
        """The median window score, cut at 0.5, as `score_windows` gives it."""
        pairs = zip(clips, score_clips(fold.model, clips), strict=True)
        scores = [(c, sigmoid(o.result.channels[0].evidence["network"])) for c, o in pairs if o.result.status == "ok"]
        return [answered(clip, "leak" if score >= 0.5 else "no_leak", score) for clip, score in scores]

    heading("A baseline of the make, from other sites")
    study.row("Model", lambda fold: scored(fold, fold.clips), lambda fold: scored(fold, fold.other_sounds))
    for rate in (3200, 2000):
        study.row(f"Model, sampled at {rate} Hz", lambda fold, r=rate: scored(fold, [slowed(c, r) for c in fold.clips]))
    study.row("Network alone", lambda f: network_alone(f, f.clips), lambda f: network_alone(f, f.other_sounds))
    study.plain_row("floor", plain_rules.FLOOR, 0.5)
    study.plain_row("floor and floor over peak, beyond 0.35 and 0.65", plain_rules.FLOOR_AND_PEAK, 0.65)

    print("\nWith a baseline of only the noisiest third:", figures(study.outcomes(against_noisiest))["confusion"])
    nights = study.outcomes(lambda fold: scored(fold, [quietest(clip) for clip in fold.clips if not clip.leak]))
    shares = other_sound_figures(nights)
    print(f"\nThe quietest {QUIET_S} s of each no-leak logger:", *(f"{n} {show(f)}" for n, f in shares.items()))


def best_in_hindsight(study: Study) -> None:
    """The most that any two limits on the floor could decide, were they chosen on these very recordings."""
    leak = np.array([clip.leak for clip in sorted(study.clips, key=lambda clip: plain_measures(clip)["floor"])])
    cuts = combinations_with_replacement(range(len(leak) + 1), 2)
    tallies = [(low + len(leak) - high, leak[:low].sum() + (~leak[high:]).sum()) for low, high in cuts]
    most = max(decided for decided, wrong in tallies if wrong <= 0.05 * decided)
    print(f"\nLimits on the floor, chosen in hindsight to be 95% right, decide {most} of {len(leak)} recordings.")


def slowed(clip: Clip, rate: int) -> Clip:
    return replace(clip, samples=resample(clip.samples, clip.sample_rate, rate, 0.46 * rate), sample_rate=rate)


def quietest(clip: Clip) -> Clip:
    size, step = round(QUIET_S * clip.sample_rate), round(clip.sample_rate / 4)
    stretches = np.lib.stride_tricks.sliding_window_view(clip.samples[0], size)[::step]
    return replace(clip, samples=stretches[stretches.std(axis=1).argmin()][None])


def with_leak(background: Clip, leak: Clip) -> Clip:
    """The leak's floor stands ADDED_DB over the background's."""
    gain = 10 ** ((plain_measures(background)["floor"] + ADDED_DB - plain_measures(leak)["floor"]) / 20)
    sound = resample(leak.samples - leak.samples.mean(), leak.sample_rate, background.sample_rate, 1800)
    mixed = background.samples + np.float32(gain) * np.resize(sound, background.samples.shape)
    return replace(leak, samples=mixed, sample_rate=background.sample_rate)


def halves(fold: Fold) -> Iterator[tuple[list[Clip], Clip]]:
    for clip in fold.clips:
        if not clip.leak:
            first, second = (replace(clip, samples=half) for half in np.array_split(clip.samples, 2, axis=1))
            yield from (([first], second), ([second], first))


def other_days(fold: Fold) -> Iterator[tuple[list[Clip], Clip]]:
    sound = [clip for clip in fold.clips if not clip.leak]
    for clip in sound:
        if others := [other for other in sound if other.group == clip.group and other is not clip]:
            yield others, clip


def with_own_baseline(study: Study) -> None:
    print(
        f"\n| The place's own baseline, a real leak added {ADDED_DB} dB up | Found | Cleared | False alarms |", end=""
    )
    print(" Sound pipes cleared |\n" + "|---" * 5 + "|")

    def by_model(fold: Fold, usual: list[Clip], clips: list[Clip]) -> list[Outcome]:
        return score_clips(fold.model, clips, baseline=baseline_for_model(fold.model, usual))

    def by_floor(fold: Fold, usual: list[Clip], clips: list[Clip]) -> list[Outcome]:
        limit = np.median([plain_measures(clip)["floor"] for clip in usual]) + ADDED_DB / 2
        loud = [plain_measures(clip)["floor"] > limit for clip in clips]
        return [answered(c, "leak" if is_loud else "no_leak", is_loud) for c, is_loud in zip(clips, loud, strict=True)]

    baselines = {"The other half of the recording": halves, "The logger's other days": other_days}
    for (title, pairs), (name, judge) in product(baselines.items(), {"model": by_model, "plain": by_floor}.items()):

        def judging(fold: Fold, pairs: Callable = pairs, judge: Callable = judge) -> list[Outcome]:
            leaks = [clip for clip in fold.clips if clip.leak]
            cases = ((usual, [tested, *(with_leak(tested, leak) for leak in leaks)]) for usual, tested in pairs(fold))
            return [outcome for usual, clips in cases for outcome in judge(fold, usual, clips)]

        outcomes = study.outcomes(judging)
        leaks, sound = (verdict_figures([[o for o in split if o.leak == y] for split in outcomes]) for y in (1, 0))
        cells = leaks["right"], leaks["wrong"], sound["wrong"], sound["right"]
        print(f"| {title}: {name} | " + " | ".join(map(show, cells)) + " |", flush=True)


def final_model(trained: Trained, study: Study, data: Path) -> None:
    """It has heard the loggers, so they show only what gain does. It has not heard the ambient sounds."""
    model = trained.model
    ambient = [replace(clip, samples=clip.samples[:1]) for clip in load_clips(data / "ambient")]
    for title, baseline in (("no baseline", None), ("the loggers' baseline", Baseline.from_dict(model.baseline))):
        outcomes = score_clips(model, ambient, baseline=baseline)
        leaks = [Path(outcome.name).name for outcome in outcomes if outcome.result.verdict == "leak"]
        print(f"\nAmbient sounds, {title}: {dict(Counter(o.result.verdict for o in outcomes))} {leaks}")
    for gain in (0.05, 0.25, 1, 4, 9.81):
        outcomes = score_clips(model, study.clips, gain_db=20 * np.log10(gain))
        print(f"No baseline, gain {gain}: {figures([outcomes])['confusion']}")
    print(Detector(model).rule, model.card["int8_gate"], sep="\n")


def print_card(trained: Trained, data: Path) -> None:
    study = Study(trained)
    without_baseline(study)
    with_make_baseline(study)
    best_in_hindsight(study)
    with_own_baseline(study)
    final_model(trained, study, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds loggers, everyday and ambient")
    parser.add_argument("--out", type=Path, required=True, help="the model file to write")
    parser.add_argument("--config", type=Path, default=CONFIG, help="its settings")
    given = parser.parse_args()
    with progress_bar() as progress:
        loggers, everyday = given.data / "loggers", given.data / "everyday"
        result = train(loggers, given.out, config=given.config, other_sounds=everyday, seed=SEED, progress=progress)
    print_card(result, given.data)
