"""The water card's figures that the proving ground lacks: how well it ranks, the network alone, and ambient sounds.

python bench/water_accuracy.py DATA
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import plain_rules
import water_folds
from leakwise import Baseline, Clip
from leakwise._support.logistic import sigmoid
from leakwise.datasets.clips import load_clips
from leakwise.evaluation.figures import figures, other_sound_figures
from leakwise.evaluation.outcomes import Outcome
from leakwise.evaluation.report import show
from leakwise.training.trials import score_clips
from plain_rules import Regressions, answered
from water_folds import GAINS_DB, Fold, Folds

Judging = Callable[[Fold, Sequence[Clip], Sequence[float]], list[Outcome]]  # Of clips, at each of some gains.


def by_model(has_baseline: bool) -> Judging:
    def judge(fold: Fold, clips: Sequence[Clip], gains_db: Sequence[float]) -> list[Outcome]:
        baseline = fold.make if has_baseline else None
        return [o for gain_db in gains_db for o in score_clips(fold.model, clips, baseline=baseline, gain_db=gain_db)]

    return judge


def by_plain_rule(rule: list[list[str]], confidence: float, fitted_gains_db: Sequence[float] = (0,)) -> Judging:
    def judge(fold: Fold, clips: Sequence[Clip], gains_db: Sequence[float]) -> list[Outcome]:
        fitted = Regressions(rule, confidence, fold.rest, fitted_gains_db)
        return [fitted.outcome(clip, gain_db) for gain_db in gains_db for clip in clips]

    return judge


def by_network(fold: Fold, clips: Sequence[Clip], gains_db: Sequence[float]) -> list[Outcome]:
    """The median window score, cut at 0.5, as `score_windows` gives it."""
    pairs = zip(clips, score_clips(fold.model, clips), strict=True)
    scores = [(c, sigmoid(o.result.channels[0].evidence["network"])) for c, o in pairs if o.result.status == "ok"]
    return [answered(clip, "leak" if score >= 0.5 else "no_leak", score) for clip, score in scores]


def print_table(folds: Folds, title: str, gains_db: Sequence[float], rows: dict[str, Judging]) -> None:
    print(f"\n| {title} | AUC | Decided | Right when decided | Wrong | Everyday: `leak` |\n" + "|---" * 6 + "|")
    for name, judge in rows.items():
        report = figures([[o for fold in split for o in judge(fold, fold.clips, gains_db)] for split in folds.splits])
        everyday = [[o for fold in split for o in judge(fold, fold.other_sounds, (0,))] for split in folds.splits]
        cells = [report["model"]["auc"], *(report["verdicts"][n] for n in ("decided", "right_when_decided", "wrong"))]
        cells.append(other_sound_figures(everyday)["called_leak"])
        print(f"| {name} | " + " | ".join(map(show, cells)) + " |", flush=True)


def print_ambient(folds: Folds, data: Path) -> None:
    """The final model has not heard these."""
    ambient = [replace(clip, samples=clip.samples[:1]) for clip in load_clips(data / "ambient")]
    for title, baseline in (("no baseline", None), ("the loggers' baseline", Baseline.from_dict(folds.final.baseline))):
        outcomes = score_clips(folds.final, ambient, baseline=baseline)
        leaks = [Path(outcome.name).name for outcome in outcomes if outcome.result.verdict == "leak"]
        print(f"\nAmbient sounds, {title}: {dict(Counter(o.result.verdict for o in outcomes))} {leaks}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    water_folds.add_options(parser)
    given = parser.parse_args()
    trained = water_folds.trained_folds(given)
    with_make = {
        "Model": by_model(has_baseline=True),
        "Network alone": by_network,
        "Plain: floor": by_plain_rule(plain_rules.FLOOR, 0.5),
        "Plain: floor and floor over peak": by_plain_rule(plain_rules.FLOOR_AND_PEAK, 0.65),
    }
    without = {
        "Model": by_model(has_baseline=False),
        "Plain: floor and unsteadiness": by_plain_rule(plain_rules.FLOOR_AND_UNSTEADINESS, 0.75, GAINS_DB),
        "Plain: floor and floor over peak": by_plain_rule(plain_rules.FLOOR_AND_PEAK, 0.75, GAINS_DB),
    }
    print_table(trained, "A baseline of the make, from other sites", (0,), with_make)
    print_table(trained, "No baseline, gains within 12 dB", GAINS_DB, without)
    print_ambient(trained, given.data)
    print("\nint8:", trained.final.card["int8_gate"])
