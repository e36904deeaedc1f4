"""The pictures of an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leakwise._support.pictures import LEAK_COLOUR, NO_LEAK_COLOUR, UNSURE_COLOUR, new_figure
from leakwise.evaluation.outcomes import Outcome


def report_figure(report: dict[str, Any], splits: Sequence[Sequence[Outcome]]) -> Any:
    """ROC curves, the confusion matrix, calibration and the spread of probabilities."""
    judged = [outcome for split in splits for outcome in split if outcome.result.status == "ok"]
    leak = np.array([outcome.leak for outcome in judged], bool)
    probability = np.array([outcome.result.probability for outcome in judged], float)
    figure = new_figure(10, 8)
    figure.suptitle(f"{report['recordings']} recordings in {report['groups']} groups ({report['basis']})")
    (roc, confusion), (calibration, spread) = figure.subplots(2, 2)

    curves = {"model": (probability, "black")}
    if report["level_only"]:
        curves["level_only"] = np.array([outcome.level_only for outcome in judged], float), UNSURE_COLOUR
    if leak.any() and not leak.all():
        for name, (score, colour) in curves.items():
            cuts = np.append(np.inf, np.unique(score)[::-1])
            rates = [1 - np.searchsorted(np.sort(score[side]), cuts) / side.sum() for side in (~leak, leak)]
            roc.plot(*rates, color=colour, label=f"{name.replace('_', ' ')}, AUC {report[name]['auc']['value']:.2f}")
        roc.legend(loc="lower right")
    else:
        roc.text(0.5, 0.5, "needs both labels", ha="center")
    roc.set(title="ROC", xlabel="share of no-leak recordings raised", ylabel="share of leaks found")

    draw_confusion(confusion, report["confusion"])
    confusion.set(title="Verdicts")

    bins = report["calibration"]
    calibration.plot([0, 1], [0, 1], ":", color=UNSURE_COLOUR)
    calibration.plot([b["stated"] for b in bins], [b["observed"] for b in bins], "o-", color="black")
    for b in bins:
        calibration.annotate(
            f"n={b['recordings']:.0f}", (b["stated"], b["observed"]), (-8, 7), textcoords="offset points"
        )
    calibration.set(title="Calibration, labels weighted equally", xlabel="stated probability", ylabel="share that leak")
    calibration.set_ylim(-0.05, 1.12)

    sides = [probability[~leak], probability[leak]]
    weights = [np.full(len(side), 1 / len(splits)) for side in sides]
    spread.hist(
        sides, bins=10, range=(0, 1), weights=weights, color=[NO_LEAK_COLOUR, LEAK_COLOUR], label=["no_leak", "leak"]
    )
    spread.set(title="Probabilities by label", xlabel="probability of a leak", ylabel="recordings")
    spread.legend()
    return figure


def draw_confusion(axes: Any, counts: Mapping[str, Mapping[str, float]]) -> None:
    """A confusion matrix from counts by label, then by answer."""
    matrix = np.array([list(row.values()) for row in counts.values()], float)
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=2 * matrix.max() + 1e-9, aspect="auto")
    for (row, column), count in np.ndenumerate(matrix):
        axes.text(column, row, f"{round(count, 1):g}", ha="center", va="center", fontsize=13)
    axes.set_xticks(range(matrix.shape[1]), list(next(iter(counts.values()))))
    axes.set_yticks(range(len(matrix)), list(counts))
    axes.set(xlabel="answer", ylabel="label")
