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
        assert figures["level_only"]["auc"]["value"] == pytest.approx(30 / 36, abs=0.001)
        assert figures["model"]["auc"]["value"] > 0.9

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
        return validate(method, clips, [], Run())[0][0]

    fold = first_fold(clips)
    tested = {clip.group for clip in fold.clips}
    assert tested and not tested & {outcome.group for outcome in fold.rule_trials.with_baseline}
    noise = np.random.default_rng(0).standard_normal((1, 24_000), np.float32)
    again = first_fold([replace(c, samples=noise) if c.group in tested else c for c in clips]).model
    assert again.network.graph == fold.model.network.graph
    assert (again.rule, again.baseline) == (fold.model.rule, fold.model.baseline)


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


FEATURES_ALONE = {
    "architecture": {"streams": [{"filters": [8]}], "fusion_layers": 0},
    "training": {"epochs": 25, "learning_rate": 3e-3, "patience": 0},
    "validation": {"folds": 3},
}


@pytest.mark.parametrize("kind", ["lower", "whistle"])
def test_a_model_decides_by_whatever_tells_its_classes_apart(sounds, tmp_path, kind):
    def sound(leak, seed):
        band = (350, 700) if leak and kind == "lower" else (900, 1700)
        x = sounds.noise(3, band, 0.02, seed) + sounds.noise(3, (20, 1900), 0.002, seed + 1)
        x += leak * (kind == "whistle") * 0.1 * np.sin(2 * np.pi * (600 + seed % 40) * np.arange(len(x)) / 8000)
        return x * np.float32(10 ** np.random.default_rng(seed).uniform(-0.3, 0.3))

    given = [
        lw.Clip(name=str(i), samples=sound(i % 2, 2 * i)[None], sample_rate=8000, leak=bool(i % 2), group=str(i))
        for i in range(24)
    ]
    trained = train(given, tmp_path / "m.onnx", config=FEATURES_ALONE)
    detector = lw.Detector(tmp_path / "m.onnx")
    verdicts = [detector.score(sound(i % 2, 1000 + 2 * i), 8000).verdict for i in range(20)]
    assert verdicts == ["no_leak", "leak"] * 10
    assert trained.report["verdicts"]["right"]["value"] > 0.9


def test_a_recording_gets_the_same_verdict_in_training_as_from_score(clips, tmp_path):
    def with_dropouts(clip):
        return replace(clip, samples=np.pad(np.tile(clip.samples, 4), ((0, 0), (0, 24 * 8000))))

    given = [clip if clip.leak else with_dropouts(clip) for clip in clips]
    trained = train(given, tmp_path / "m.onnx", config=QUICK)
    assert trained.report["confusion"]["no_leak"]["no_leak"] == 0


def test_clips_too_short_for_a_verdict_are_refused_before_any_training(tmp_path):
    steps = []
    with pytest.raises(lw.LeakwiseError, match="shorter than the 2 s"):
        train(list(simulate_water(12, 1)), tmp_path / "m.onnx", progress=lambda *step: steps.append(step))
    assert not steps


def test_checkpoints_serve_only_the_same_sound_and_a_damaged_one_is_named(clips, tmp_path):
    def killed(given):
        def stop(task, *_):
            if "network 2" in task:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            train(given, tmp_path / "m.onnx", config=QUICK, progress=stop)
        return sorted(tmp_path.glob(".*/*/*.pt"))

    (first,) = killed(clips)
    assert killed(clips) == [first]
    assert len(killed([replace(clip, samples=clip.samples / 2) for clip in clips])) == 2
    first.write_bytes(first.read_bytes()[:500])
    with pytest.raises(lw.LeakwiseError, match=f"{first.name} is damaged"):
        train(clips, tmp_path / "m.onnx", config=QUICK)
