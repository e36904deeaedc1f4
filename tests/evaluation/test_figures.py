from dataclasses import replace

import numpy as np
import pytest
import soxr
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from leakwise._support.errors import LeakwiseError
from leakwise._support.logistic import fit_logistic
from leakwise.datasets.clips import Clip
from leakwise.datasets.copies import grouped
from leakwise.datasets.splits import balanced_weights, group_folds, usable_folds
from leakwise.evaluation.figures import figures, probability_measure, with_intervals
from leakwise.evaluation.outcomes import outcome_of


def test_measures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    leak, weights = rng.random(60) < 0.4, rng.integers(0, 4, (1, 60)).astype(float)
    p = np.round(rng.random(60) * 0.7 + 0.3 * leak, 1)  # Rounded, for ties.
    ours = probability_measure(leak, p, list(map(str, range(60))))(weights)
    for name, measure, answer in [
        ("auc", metrics.roc_auc_score, p),
        ("brier", metrics.brier_score_loss, p),
        ("accuracy", metrics.accuracy_score, p >= 0.5),
        ("balanced_accuracy", metrics.balanced_accuracy_score, p >= 0.5),
        ("sensitivity", metrics.recall_score, p >= 0.5),
        ("precision", metrics.precision_score, p >= 0.5),
        ("f1", metrics.f1_score, p >= 0.5),
    ]:
        assert ours[name][0] == pytest.approx(measure(leak, answer, sample_weight=weights[0])), name


def test_repeating_a_sites_recordings_does_not_narrow_the_interval():
    leak, p, groups = np.arange(20) % 2 == 0, np.random.default_rng(0).random(20), list(map(str, range(20)))
    once, often = (
        with_intervals([(groups * n, probability_measure(np.tile(leak, n), np.tile(p, n), groups * n))])["auc"]
        for n in (1, 30)
    )
    assert once == often
    assert once["high"] - once["low"] > 0.3


def test_invalid_windows_are_counted_apart(water, sounds):
    x = sounds.leak(5)
    x[[100, 9000]] = np.nan
    clip = Clip(name="a", samples=x[None], sample_rate=8000, leak=True)
    counts = figures([[outcome_of(clip, water.score(x, 8000))]])["window_confusion"]["leak"]
    assert (counts["leak"] + counts["no_leak"], counts["invalid"]) == (8, 2)


def test_the_logistic_fit_equals_scikit_learns_and_obeys_signs():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 2))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    leak = x @ [1, -1] + rng.standard_normal(200) > 0.3
    slopes, bias = fit_logistic(x, leak, np.ones(200), ridge=0.05)
    reference = LogisticRegression(alpha=0.05 * 200, tol=1e-9).fit(x, leak)
    np.testing.assert_allclose([*slopes, bias], [*reference.coef_[0], *reference.intercept_], atol=1e-4)
    assert fit_logistic(x, leak, np.ones(200), signs=[1, 1])[0][1] == 0


def test_folds_keep_groups_whole_and_hold_both_labels():
    groups = np.random.default_rng(0).integers(21, size=200)
    leak = groups > 5
    folds = group_folds(groups.tolist(), leak.tolist(), 5, seed=3)
    assert all(len(set(folds[groups == group])) == 1 for group in range(21))
    assert all(set(leak[folds == fold]) == {False, True} for fold in range(5))
    with pytest.raises(LeakwiseError, match="only 1 site"):
        usable_folds(["a", "b"], [True, False], 5, least=3)


def test_each_label_and_site_has_one_voice():
    assert balanced_weights(list("aaabc"), [False] * 4 + [True]) == pytest.approx([1 / 12] * 3 + [1 / 4, 1 / 2])


def test_copies_share_a_group_and_similar_hums_do_not(sounds):
    def clip(name, x, rate=8000):
        return Clip(name=name, samples=np.float32(x)[None], sample_rate=rate, leak=False)

    x, time = sounds.leak(), np.arange(80_000) / 8000
    copies = [
        clip("a", x),
        clip("b", x / 2 + 0.1),
        clip("c", soxr.resample(x, 8000, 44_100), 44_100),
        clip("d", x[:40_000]),
    ]
    hums = [clip(f"hum{i}", np.sin(2 * np.pi * 50 * time) + sounds.leak(seed=2 * i + 2)) for i in range(40)]
    hums += [
        replace(hum, name=f"dead {hum.name}", samples=np.stack([0 * x, sounds.leak(seed=200 + i)]))
        for i, hum in enumerate(hums[:3])
    ]
    assert [c.group for c in grouped(copies + hums)] == ["a"] * 4 + [hum.name for hum in hums]
