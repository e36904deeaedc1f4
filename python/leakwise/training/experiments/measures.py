"""An experiment's figures, from the stored fits of its variants."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise._support.logistic import sigmoid
from leakwise.evaluation.figures import Matrix, Measure, auc, classification, with_intervals
from leakwise.training.experiments.catalogue import Experiment, Variant
from leakwise.training.experiments.study import LEVEL_ONLY, Study

REPORT_FORMAT = 1


def held_out_log_odds(study: Study, variant: Variant, repeat: int, by_site: bool) -> NDArray[np.float64]:
    """Each window's log-odds from the fit that did not train on it; NaN for the training side of a random split."""
    log_odds = np.full(len(study.examples), np.nan)
    for split in study.splits(repeat):
        if split.by_site == by_site:
            log_odds[split.test] = np.nan_to_num(study.fit(variant, split).log_odds)  # A diverged fit says 0.5.
    return log_odds


def confusion_counts(study: Study, log_odds: NDArray[np.float64]) -> list[Matrix]:
    """For each recording: its windows that are true positives, false negatives, false positives and true negatives."""
    leak = study.examples.leak
    positive = log_odds >= 0
    negative = log_odds < 0  # An untested window, being NaN, is neither.
    kinds = leak & positive, leak & negative, ~leak & positive, ~leak & negative
    return [np.bincount(study.recording_of[kind], minlength=len(study.clips)).astype(np.float64) for kind in kinds]


def report_of(study: Study, experiment: Experiment, repeats: int) -> dict[str, Any]:
    """Strict JSON. Figures are means over the repeats, with 95% intervals from resampling sites."""
    variants = [*experiment.variants, LEVEL_ONLY] if experiment.variants else []
    reference = experiment.reference
    if variants and reference and all(variant.settings != reference.settings for variant in variants):
        variants.insert(-1, reference)
    return {
        "leakwise_experiment": REPORT_FORMAT,
        "name": experiment.name,
        "title": experiment.title,
        "simulated": study.simulated,
        "left_out": study.left_out,
        "reference": reference and reference.label,
        "method_text": _method_text(study, repeats),
        "notes": study.notes,
        "rows": [_row_report(study, variant, reference or LEVEL_ONLY, repeats) for variant in variants],
    }


def _row_report(study: Study, variant: Variant, reference: Variant, repeats: int) -> dict[str, Any]:
    fits = [study.fit(variant, split) for repeat in range(repeats) for split in study.splits(repeat)]
    groups = [str(clip.group) for clip in study.clips]
    training_accuracy = float(np.mean([fit.training_accuracy for fit in fits]))
    report: dict[str, Any] = {
        "label": variant.label,
        "settings": variant.settings,
        "is_reference": (variant.learner, variant.settings) == (reference.learner, reference.settings),
        "parameters": _whole(fits[0].parameters),
        "multiplications": _whole(fits[0].multiplications),
        "training_accuracy": None if math.isnan(training_accuracy) else training_accuracy,
        "paper_accuracy": variant.paper_accuracy,
        "paper_parameters": variant.paper_parameters,
    }
    for name, by_site in (("random_windows", False), ("left_out", True)):
        measures = []
        for repeat in range(repeats):
            log_odds = held_out_log_odds(study, variant, repeat, by_site)
            reference_log_odds = held_out_log_odds(study, reference, repeat, by_site)
            measures.append(_measure(study, log_odds, reference_log_odds))
        report[name] = with_intervals([(groups, measure) for measure in measures])
        each_repeat = [measure(np.ones((1, len(groups)))) for measure in measures]
        for key, figure in report[name].items():
            deviation = float(np.std([values[key] for values in each_repeat], ddof=1)) if repeats > 1 else math.nan
            figure["deviation"] = None if math.isnan(deviation) else round(deviation, 4)
    return report


def _whole(count: float) -> int | None:
    return None if math.isnan(count) else round(count)


def _measure(study: Study, log_odds: NDArray[np.float64], reference: NDArray[np.float64]) -> Measure:
    own = confusion_counts(study, log_odds)
    other = confusion_counts(study, reference)
    tested = ~np.isnan(log_odds)
    windows = np.sum(own, axis=0)
    score = np.bincount(study.recording_of[tested], sigmoid(log_odds[tested]), len(windows)) / np.maximum(windows, 1)
    leak = np.array([clip.leak for clip in study.clips])

    def measure(weights: Matrix) -> dict[str, Matrix]:
        figures = classification(weights, *own)
        return figures | {
            "accuracy_over_reference": figures["accuracy"] - classification(weights, *other)["accuracy"],
            "recording_auc": auc(weights * (windows > 0), leak, score),
        }

    return measure


def _method_text(study: Study, repeats: int) -> str:
    schedule = study.schedule({})
    kind = "simulated recordings" if study.simulated else "recordings"
    stopping = f" at most, with patience {schedule.patience}" if schedule.patience else ""
    decay = " with cosine decay" if schedule.cosine_decay else ""
    return (
        f"{len(study.examples):,} windows of {len(study.clips)} {kind} in {len(set(study.groups))} groups. "
        f"{repeats} x (a random {1 - study.test_share:.0%}/{study.test_share:.0%} split of windows, and "
        f"{study.folds} folds of {study.left_out}), seed {study.run.seed}. Unless a row says otherwise: "
        f"epochs {schedule.epochs}{stopping}, batch {schedule.batch}, rate {schedule.learning_rate:g}"
        f"{decay}. Accuracies count windows; intervals are 95%, over "
        f"{study.left_out}. The paper's figures are for its own recordings."
    )
