"""An experiment's figures, from the stored fits of its rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise._support.logistic import sigmoid
from leakwise.evaluation.figures import Matrix, Measure, auc, classification, with_intervals
from leakwise.training.experiments.catalogue import Experiment, Row
from leakwise.training.experiments.study import BASELINE, Study

REPORT_FORMAT = 1


def held_out_odds(study: Study, row: Row, repeat: int, by_site: bool) -> NDArray[np.float64]:
    """Each window's log-odds from the fit that did not train on it; NaN for the training side of a random split."""
    log_odds = np.full(len(study.examples), np.nan)
    for split in study.splits(repeat):
        if split.by_site == by_site:
            log_odds[split.test] = np.nan_to_num(study.fit(row, split).log_odds)  # A diverged fit says 0.5.
    return log_odds


def calls(study: Study, log_odds: NDArray[np.float64]) -> list[Matrix]:
    """For each recording: its windows that are hits, misses, false alarms and rightly clear."""
    leak, called, clear = study.examples.leak, log_odds >= 0, log_odds < 0
    kinds = leak & called, leak & clear, ~leak & called, ~leak & clear
    return [np.bincount(study.owners[kind], minlength=len(study.clips)).astype(np.float64) for kind in kinds]


def report_of(study: Study, experiment: Experiment, repeats: int) -> dict[str, Any]:
    """Strict JSON. Figures are means over the repeats, with 95% intervals from resampling sites."""
    rows = [*experiment.rows, BASELINE] if experiment.rows else []
    reference = experiment.reference
    if rows and reference and all(row.settings != reference.settings for row in rows):
        rows.insert(-1, reference)
    return {
        "leakwise_experiment": REPORT_FORMAT,
        "name": experiment.name,
        "title": experiment.title,
        "simulated": study.simulated,
        "left_out": study.left_out,
        "reference": reference and reference.label,
        "method_text": _method_text(study, repeats),
        "notes": study.notes,
        "rows": [_row_report(study, row, reference or BASELINE, repeats) for row in rows],
    }


def _row_report(study: Study, row: Row, reference: Row, repeats: int) -> dict[str, Any]:
    fits = [study.fit(row, split) for repeat in range(repeats) for split in study.splits(repeat)]
    groups = [str(clip.group) for clip in study.clips]
    report: dict[str, Any] = {
        "label": row.label,
        "settings": row.settings,
        "is_reference": (row.learner, row.settings) == (reference.learner, reference.settings),
        "parameters": None if math.isnan(fits[0].parameters) else round(fits[0].parameters),
        "multiplications": None if math.isnan(fits[0].multiplications) else round(fits[0].multiplications),
        "training_accuracy": None if math.isnan(mean := float(np.mean([f.training_accuracy for f in fits]))) else mean,
        "paper_accuracy": row.paper_accuracy,
        "paper_parameters": row.paper_parameters,
    }
    for name, by_site in (("random_windows", False), ("left_out", True)):
        measures = [
            _measure(study, *(held_out_odds(study, each, repeat, by_site) for each in (row, reference)))
            for repeat in range(repeats)
        ]
        report[name] = with_intervals([(groups, measure) for measure in measures])
        each_repeat = [measure(np.ones((1, len(groups)))) for measure in measures]
        for key, figure in report[name].items():
            deviation = float(np.std([values[key] for values in each_repeat], ddof=1)) if repeats > 1 else math.nan
            figure["deviation"] = None if math.isnan(deviation) else round(deviation, 4)
    return report


def _measure(study: Study, log_odds: NDArray[np.float64], reference: NDArray[np.float64]) -> Measure:
    own, other, tested = calls(study, log_odds), calls(study, reference), ~np.isnan(log_odds)
    windows = np.sum(own, axis=0)
    score = np.bincount(study.owners[tested], sigmoid(log_odds[tested]), len(windows)) / np.maximum(windows, 1)
    leak = np.array([clip.leak for clip in study.clips])

    def measure(weights: Matrix) -> dict[str, Matrix]:
        figures = classification(weights, *own)
        return figures | {
            "accuracy_over_reference": figures["accuracy"] - classification(weights, *other)["accuracy"],
            "recording_auc": auc(weights * (windows > 0), leak, score),
        }

    return measure


def _method_text(study: Study, repeats: int) -> str:
    schedule, kind = study.schedule({}), "simulated recordings" if study.simulated else "recordings"
    stopping = f" at most, with patience {schedule.patience}" if schedule.patience else ""
    return (
        f"{len(study.examples):,} windows of {len(study.clips)} {kind} in {len(set(study.groups))} groups. "
        f"{repeats} x (a random {1 - study.test_share:.0%}/{study.test_share:.0%} split of windows, and "
        f"{study.folds} folds of {study.left_out}), seed {study.run.seed}. Unless a row says otherwise: "
        f"epochs {schedule.epochs}{stopping}, batch {schedule.batch}, rate {schedule.learning_rate:g}"
        f"{' with cosine decay' * schedule.cosine_decay}. Accuracies count windows; intervals are 95%, over "
        f"{study.left_out}. The paper's figures are for its own recordings."
    )
