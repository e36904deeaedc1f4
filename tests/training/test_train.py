import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import leakwise as lw
from leakwise.cli import main
from leakwise.evaluation.evaluate import evaluate
from leakwise.model.runtime import Network
from leakwise.simulation.water import simulate_water
from leakwise.simulation.writing import write_clips
from leakwise.training.methods import make_method
from leakwise.training.networks.quantisation import gate
from leakwise.training.run import Run
from leakwise.training.train import train
from leakwise.training.validation import validate

QUICK = {"validation": {"folds": 3}, "training": {"epochs": 1}}


@pytest.fixture(scope="module")
def clips():
    return list(simulate_water(12, 3))


def test_the_command_trains_a_model_that_carries_its_recipe(clips, tmp_path):
    write_clips(clips, tmp_path / "data")
    (tmp_path / "settings.toml").write_text("[recipe]\nhop = 100\nn_mels = 30\n[validation]\nfolds = 3\n")
    model, report = tmp_path / "mine.onnx", tmp_path / "report"
    call = ["train", tmp_path / "data", "--out", model, "--config", tmp_path / "settings.toml", "--epochs", 1]
    done = CliRunner().invoke(main, list(map(str, [*call, "--report", report])))
    assert done.exit_code == 0, done.output
    assert "(sites held out, simulated)" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "mine.onnx", "report", "settings.toml"]
    assert sorted(path.name for path in report.iterdir()) == ["recordings.csv", "report.json", "report.png"]

    detector, windows = lw.Detector(model), clips[1].samples.reshape(-1, 4000)
    assert detector.recipe == make_method("water", {"recipe": {"hop": 100, "n_mels": 30}}).recipe
    assert not np.allclose(*(d.recipe.inputs(windows)["features"] for d in (detector, lw.Detector("water"))))
    assert "simulated" in detector.score(clips[1].samples, 8000).message
    assert CliRunner().invoke(main, list(map(str, call))).exit_code == 2

    for name, heard in ((model, 12), ("water", 0)):
        judged = CliRunner().invoke(main, ["evaluate", str(tmp_path / "data"), "--model", str(name), "--json"])
        figures = json.loads(judged.stdout)
        assert (figures["trained_on"], "sites not held out" in figures["basis"]) == (heard, bool(heard))
        assert figures["loudness_baseline"]["auc"]["value"] > 0.5

    write_clips([replace(clip, samples=clip.samples[:, ::-1]) for clip in clips], tmp_path / "same sites")
    figures = evaluate(tmp_path / "same sites", model)
    assert (figures["trained_on"], figures["basis"]) == (0, "sites not held out, simulated")


def test_without_groups_it_says_so_and_a_seed_repeats(clips, tmp_path):
    nameless = [replace(clip, group=None) for clip in clips]
    first, second = (train(nameless, tmp_path / run / "m.onnx", config=QUICK, seed=4) for run in "ab")
    assert "sites not held out" in first.report["basis"]
    assert first.model.name == second.model.name


def test_nothing_of_a_tested_fold_reaches_its_network_or_rule(clips):
    def first_fold(clips):
        method = make_method("water", QUICK | {"augmentation": {"windows": 32, "simulated_scenes": 4}})
        fold = validate(method, clips, [], Run())[0][0]
        return fold, method.fit_rule(fold.teachers.pipes, [])

    fold, rule = first_fold(clips)
    tested = {outcome.group for outcome in fold.tested.pipes}
    assert tested and not tested & {outcome.group for outcome in fold.teachers.pipes}
    noise = np.random.default_rng(0).standard_normal((1, 24_000), np.float32)
    again, same_rule = first_fold([replace(c, samples=noise) if c.group in tested else c for c in clips])
    assert (again.model.network.graph, same_rule) == (fold.model.network.graph, rule)


def test_one_recording_for_each_label_is_refused(clips, tmp_path):
    with pytest.raises(lw.LeakwiseError, match="only 1 site"):
        train(clips[:2], tmp_path / "m.onnx")


def test_the_int8_gate_stops_a_graph_that_moves_probabilities(water, clips):
    class Contrary(Network):
        def run(self, batch):
            return 1 - super().run(batch)

    model = water.model
    assert gate(model, model, clips)["passed"]
    assert not gate(model, replace(model, network=Contrary(model.network.graph)), clips)["passed"]
