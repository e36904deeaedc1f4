from dataclasses import replace

import numpy as np
import pytest

from leakwise.datasets.clips import Clip
from leakwise.training.experiments import other_methods
from leakwise.training.experiments.catalogue import EFFORTS, EXPERIMENTS, Experiment, Variant, select
from leakwise.training.experiments.catalogue.water import PCNN
from leakwise.training.experiments.layers import count_multiplications
from leakwise.training.experiments.measures import report_of


@pytest.fixture(scope="module")
def water(make_study):
    return make_study("water")


def hums(count=24):
    """Each recording has its own hum, and a label that has nothing to do with it."""
    rng, time = np.random.default_rng(0), np.arange(32_000) / 8000
    sounds = (
        np.sin(2 * np.pi * hz * time) + rng.normal(0, 0.05, len(time)) for hz in 190 + 125 * rng.permutation(count)
    )
    return [
        Clip(name=str(n), samples=sound[None].astype(np.float32) / 4, sample_rate=8000, leak=n % 2 == 1, group=str(n))
        for n, sound in enumerate(sounds)
    ]


def test_water_networks_have_the_papers_parameter_counts(water):
    names = "water-features", "water-raw", "water-fusion"
    variants, split = [variant for name in names for variant in EXPERIMENTS[name].variants], water.splits(0)[0]
    counts = [water.count_parameters(water.network(variant.settings, split)) for variant in variants]
    assert counts == [variant.paper_parameters for variant in variants]


def test_multiplications_are_counted_layer_by_layer(water):
    network = water.network(EXPERIMENTS["water-features"].variants[5].settings, water.splits(0)[0])
    by_hand = 56 * 16 * 7 + 28 * 32 * 16 * 3 + 14 * 64 * 32 * 3 + 896 * 20 + 20 * 2
    assert count_multiplications(network, water.examples.inputs) == by_hand


def test_folds_keep_each_site_on_one_side_and_test_every_window_once(water):
    random, *folds = water.splits(0)
    assert len(random.test) == pytest.approx(0.3 * len(water.examples), abs=1)
    assert not set(random.train) & set(random.test)
    assert all(not set(water.groups[fold.train]) & set(water.groups[fold.test]) for fold in folds)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(water.examples)))


def test_only_the_random_split_rewards_recognising_a_recording(make_study):
    variant = Variant("SVM", "wavelet_svm")
    report = report_of(
        make_study("water", hums()), Experiment(name="water-x", title="", variants=(variant,), reference=variant), 1
    )
    svm = report["rows"][0]
    assert svm["random_windows"]["accuracy"]["value"] > 0.8
    assert svm["left_out"]["accuracy"]["value"] < 0.55
    assert svm["left_out"]["accuracy_over_reference"]["value"] == 0


@pytest.mark.parametrize("patience", [0, 1])
def test_test_windows_do_not_shape_a_fit(make_study, patience):
    study = make_study(
        "water", effort=replace(EFFORTS["quick"], schedules={"water": {"epochs": 2, "patience": patience}})
    )
    split = study.splits(0)[0]
    before = study.learn_pcnn(PCNN.settings, split).log_odds
    for array in study.examples.inputs.values():
        array[split.test[1:]] *= 1000
    assert study.learn_pcnn(PCNN.settings, split).log_odds[0] == pytest.approx(before[0], abs=1e-5)


def test_a_band_that_only_faster_recordings_hold_is_cut(make_study, water):
    rng = np.random.default_rng(0)

    def clip(number, rate):
        noise = rng.normal(0, 0.1, (1, rate)).astype(np.float32)
        return Clip(name=str(number), samples=noise, sample_rate=rate, leak=rate > 4096, group=str(number))

    study = make_study("water", [clip(number, rate) for number, rate in enumerate([4096, 8092] * 2)])
    power = np.abs(np.fft.rfft(study.examples.inputs["raw"] * np.hanning(4000))) ** 2
    assert power[:, 925:].sum() < 1e-6 * power.sum()
    assert "1800 Hz" in " ".join(study.notes)
    assert water.recipe.band == ()
    assert not water.recipe.unit_level


def test_ultrasonic_rows_have_the_papers_parameter_counts(make_study):
    study = make_study("ultrasonic")
    variants = [variant for each in select(["ultrasonic"]) for variant in each.variants if variant.paper_parameters]
    counts = [study.fit(variant, study.splits(0)[0]).parameters for variant in variants]
    assert counts == [variant.paper_parameters for variant in variants]
    assert set(counts) == {745, 1490, 265_521}


def test_eemd_keeps_a_tone_and_drops_noise():
    tone = np.sin(2 * np.pi * 300 * np.arange(4000) / 8000)
    noisy = (tone + np.random.default_rng(0).normal(0, 0.4, 4000)).astype(np.float32)
    assert np.corrcoef(other_methods.eemd_denoised(noisy, 4), tone)[0, 1] > np.corrcoef(noisy, tone)[0, 1] + 0.03


def test_wavelet_bands_rise_in_frequency():
    tones = np.sin(2 * np.pi * np.outer([190, 1310, 2690], np.arange(4000)) / 8000).astype(np.float32)
    assert other_methods.wavelet_energies(tones).argmax(axis=1).tolist() == [1, 10, 21]
