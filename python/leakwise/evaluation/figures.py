"""Figures of merit, with intervals from resampling whole groups."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakwise.datasets.splits import balanced_weights
from leakwise.evaluation.outcomes import Outcome, window_counts
from leakwise.model.verdicts import Verdict

Matrix = NDArray[np.float64]
# Each measure takes weights of shape (draws, items), so one call serves the figure and all its resamplings.
Measure = Callable[[Matrix], dict[str, Matrix]]
Figure = dict[str, float | None]  # value, low, high
VERDICTS: tuple[Verdict, ...] = ("leak", "unsure", "no_leak")
_DRAWS = 1000
_CALIBRATION_BINS = 5


def share(weights: Matrix, part: NDArray[np.bool_] | Matrix, whole: NDArray[np.bool_] | Matrix) -> Matrix:
    return _ratio(weights @ part, weights @ whole)


def auc(weights: Matrix, leak: NDArray[np.bool_], score: Matrix) -> Matrix:
    """The chance that a leak outscores a recording without one; ties count half."""
    order = np.argsort(score[~leak])
    below = np.pad(np.cumsum(weights[:, ~leak][:, order], axis=1), ((0, 0), (1, 0)))
    ranked = score[~leak][order]
    beaten = (
        below[:, np.searchsorted(ranked, score[leak], "left")] + below[:, np.searchsorted(ranked, score[leak], "right")]
    )
    return _ratio((weights[:, leak] * beaten).sum(axis=1) / 2, weights[:, leak].sum(axis=1) * below[:, -1])


def classification(weights: Matrix, hit: Matrix, missed: Matrix, alarm: Matrix, clear: Matrix) -> dict[str, Matrix]:
    """The usual measures, from each item's counts of true and false calls."""
    hit, missed, alarm, clear = (weights @ counts for counts in (hit, missed, alarm, clear))
    sensitivity, specificity = _ratio(hit, hit + missed), _ratio(clear, clear + alarm)
    return {
        "accuracy": _ratio(hit + clear, hit + missed + alarm + clear),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": _ratio(hit, hit + alarm),
        "f1": _ratio(2 * hit, 2 * hit + alarm + missed),
    }


def probability_measure(leak: Sequence[bool], probability: Sequence[float], groups: Sequence[str]) -> Measure:
    """AUC, Brier score, and the classification measures of a cut at 0.5."""
    truth, p = np.array(leak, bool), np.array(probability, np.float64)
    called, by_site = p >= 0.5, balanced_weights(groups, leak)
    calls: list[Any] = [truth & called, truth & ~called, ~truth & called, ~truth & ~called]
    return lambda weights: {
        "auc": auc(weights, truth, p),
        "auc_by_site": auc(weights * by_site, truth, p),
        **classification(weights, *calls),
        "brier": share(weights, (p - truth) ** 2, np.ones(len(p))),
    }


def verdict_measure(leak: Sequence[bool], verdicts: Sequence[str | None]) -> Measure:
    truth, said = np.array(leak, bool), np.array(verdicts, object)
    decided = (said == "leak") | (said == "no_leak")
    return lambda weights: {
        "decided": share(weights, decided, np.ones(len(said))),
        "right": share(weights, decided & ((said == "leak") == truth), np.ones(len(said))),
        "wrong": share(weights, decided & ((said == "leak") != truth), np.ones(len(said))),
        "right_when_decided": share(weights, decided & ((said == "leak") == truth), decided),
        "leaks_called_no_leak": share(weights, truth & (said == "no_leak"), truth),
        "no_leaks_called_leak": share(weights, ~truth & (said == "leak"), ~truth),
        "unsure": share(weights, said == "unsure", np.ones(len(said))),
    }


def with_intervals(splits: Sequence[tuple[Sequence[str], Measure]], seed: int = 0) -> dict[str, Figure]:
    """Each figure as the mean over splits, with a 95% interval. A split is its items' groups and their measure."""
    names = {name: index for index, name in enumerate(sorted({group for groups, _ in splits for group in groups}))}
    if not names:
        return {}
    draws = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), _DRAWS)
    weights = np.vstack([np.ones(len(names)), draws])
    measured = [measure(weights[:, [names[group] for group in groups]]) for groups, measure in splits]
    return {name: _figure(np.mean([m[name] for m in measured], axis=0), len(names)) for name in measured[0]}


def figures(splits: Sequence[Sequence[Outcome]]) -> dict[str, Any]:
    """Everything that `evaluate` and `train` report. Counts are means over the splits."""
    judged = [[outcome for outcome in split if outcome.result.status == "ok"] for split in splits]
    pooled = [outcome for split in judged for outcome in split]

    def of(measure: Callable[[list[Outcome], list[bool], list[str]], Measure]) -> dict[str, Figure]:
        parts = [(split, [o.leak for o in split], [o.group for o in split]) for split in judged]
        return with_intervals([(groups, measure(split, leak, groups)) for split, leak, groups in parts])

    def probabilities(pick: Callable[[Outcome], Any]) -> dict[str, Figure]:
        return of(lambda split, leak, groups: probability_measure(leak, [pick(o) for o in split], groups))

    said = Counter((outcome.leak, outcome.result.verdict) for outcome in pooled)
    labels = {"leak": True, "no_leak": False}
    everything = [outcome for split in splits for outcome in split]
    windows = {
        label: sum((window_counts(o) for o in everything if o.leak == leak), np.zeros(3)) / len(splits)
        for label, leak in labels.items()
    }
    has_level_only = all(outcome.level_only is not None for outcome in pooled)
    return {
        "recordings": len(splits[0]),
        "groups": len({outcome.group for outcome in splits[0]}),
        "splits": len(splits),
        "not_judged": dict(Counter(o.result.status for o in splits[0] if o.result.status != "ok")),
        "model": probabilities(lambda outcome: outcome.result.probability),
        "level_only": probabilities(lambda outcome: outcome.level_only) if has_level_only else {},
        "verdicts": verdict_figures(splits),
        "windows": of(lambda split, *_: _window_measure(split)),
        "confusion": {label: {v: said[leak, v] / len(splits) for v in VERDICTS} for label, leak in labels.items()},
        "window_confusion": {
            label: dict(zip(("no_leak", "leak", "invalid"), counts.tolist(), strict=True))
            for label, counts in windows.items()
        },
        "calibration": _calibration(pooled, len(splits)),
    }


def verdict_figures(splits: Sequence[Sequence[Outcome]]) -> dict[str, Figure]:
    """The shares of the judged recordings that are decided, right and wrong."""
    measured = []
    for split in splits:
        judged = [outcome for outcome in split if outcome.result.status == "ok"]
        measure = verdict_measure([o.leak for o in judged], [o.result.verdict for o in judged])
        measured.append(([outcome.group for outcome in judged], measure))
    return with_intervals(measured)


def other_sound_figures(splits: Sequence[Sequence[Outcome]]) -> dict[str, Figure]:
    """The shares of judged sounds called `leak` and `unsure`."""
    measured = verdict_figures(splits)
    return {"called_leak": measured["no_leaks_called_leak"], "unsure": measured["unsure"]} if measured else {}


def _window_measure(split: Sequence[Outcome]) -> Measure:
    quiet, called, _ = np.array([window_counts(outcome) for outcome in split], np.float64).reshape(-1, 3).T
    leak = np.array([outcome.leak for outcome in split], bool)
    return lambda weights: classification(weights, called * leak, quiet * leak, called * ~leak, quiet * ~leak)


def _calibration(outcomes: Sequence[Outcome], splits: int) -> list[dict[str, float]]:
    """Stated against observed probability, with the labels weighted equally, as the probability assumes."""
    p, leak = np.array([o.result.probability for o in outcomes], np.float64), np.array([o.leak for o in outcomes])
    weights = balanced_weights([o.name for o in outcomes], leak.tolist())
    bins = np.minimum(p * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return [
        {
            "stated": float(np.average(p[inside], weights=weights[inside])),
            "observed": float(np.average(leak[inside], weights=weights[inside])),
            "recordings": float(inside.sum() / splits),
        }
        for inside in (bins == index for index in np.unique(bins))
    ]


def _ratio(top: Matrix, bottom: Matrix) -> Matrix:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)


def _figure(values: Matrix, groups: int) -> Figure:
    draws = values[1:][np.isfinite(values[1:])]
    if not np.isfinite(values[0]):
        return {"value": None, "low": None, "high": None}
    low, high = np.percentile(draws, [2.5, 97.5]).round(4).tolist() if len(draws) and groups > 2 else (None, None)
    return {"value": round(float(values[0]), 4), "low": low, "high": high}
