from dataclasses import replace

import numpy as np
import pytest
import torch

from leakwise import Detector
from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.recipes import make_recipe
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.scenes import FIELD, SOURCE, TARGET, draw_scene
from leakwise.training.adapt import adapt
from leakwise.training.methods import make_method, restore
from leakwise.training.networks.export import export
from leakwise.training.networks.loop import predict
from leakwise.training.run import Run
from leakwise.training.train import train
from leakwise.training.ultrasonic import method as two_stages
from leakwise.training.ultrasonic.adaptation import stretches
from leakwise.training.ultrasonic.networks import Architecture, build_network, count_parameters

PAPER = {"source_scenes": 0, "assorted_clips": 0, "rehearsal": 0, "fewer_microphones": 0}
RANDOM = {name: np.random.default_rng(len(name)).normal(5, 9, (64, 40, 4)).astype("f4") for name in ("rms", "spectrum")}


@pytest.fixture(scope="module")
def clips():
    return [*plant_clips(SOURCE, 8, seconds=0.5), *plant_clips(TARGET, 15, seconds=0.5)]


@pytest.mark.parametrize(("head", "count"), [("rms", 745), ("spectrum", 745), ("attention", 265_521)])
def test_parameters_are_as_many_as_the_paper_counts(head, count):
    assert count_parameters(build_network(Architecture(head=head))) == count


@pytest.mark.parametrize("settings", [{}, {"attention": "dot"}, *({"head": h} for h in ("dense", "average", "rms"))])
def test_onnx_equals_torch_at_several_batch_sizes(settings):
    torch.manual_seed(0)
    network = build_network(Architecture(**settings))
    network.standardise(RANDOM)
    for tensor in network.state_dict().values():  # Off their starting values, which would hide a wrong folding.
        if tensor.is_floating_point():
            tensor += 0.08 * torch.randn_like(tensor)
    expected = predict(network, RANDOM).sigmoid().numpy()
    assert np.ptp(expected) > 1e-3
    exported = export(network, RANDOM)
    for size in (1, 2, 7, 64):
        actual = exported({name: array[:size] for name, array in RANDOM.items()})
        np.testing.assert_allclose(actual, expected[:size], atol=1e-5)


def test_attention_weights_are_the_softmax_of_each_directions_final_state():
    network = build_network(Architecture(attention="dot")).eval()
    maps = torch.cat([getattr(network, name)(torch.from_numpy(RANDOM[name])) for name in RANDOM], 2)
    states, (final, _) = torch.nn.LSTM.forward(network.lstm.lstm, maps.transpose(1, 2))
    expected = torch.einsum("ntdu,dnu->ndt", states.unflatten(2, (2, -1)), final).softmax(2)
    np.testing.assert_allclose(network.attention(RANDOM), expected.detach(), atol=1e-4)


@pytest.mark.parametrize("frozen", [True, False])
def test_stage_two_changes_the_pretrained_maps_only_when_asked(clips, frozen):
    method, run = make_method("ultrasonic", {"transfer": PAPER | {"frozen": frozen}}), Run(max_epochs=1)
    stage_one = method.fit_stage_one(method.source_examples(clips[:16], run), run)
    network = method.fit_stage_two(stage_one, method.target_examples(clips[16:], run), run)
    before, after = stage_one[0].map.state_dict(), network.rms.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before) == frozen


def test_a_share_of_the_target_keeps_both_labels(clips):
    for share, count in ((0.2, 30), (0.001, 2)):
        method = make_method("ultrasonic", {"transfer": PAPER | {"target_share": share}})
        examples = method.target_examples(clips[16:], Run())
        assert (len(examples), examples.leak.mean()) == (count, 0.5)


def test_stage_one_without_source_data_says_what_to_give(clips):
    with pytest.raises(LeakwiseError, match='domain "source"'):
        make_method("ultrasonic", {"transfer": PAPER}).fit(clips[16:], [], Run())


def test_train_runs_both_stages_and_tests_only_on_the_target(clips, tmp_path):
    quick = {"batch": 32, "epochs": 6}
    transfer = {"source_scenes": 2, "target_scenes": 2, "assorted_clips": 10}
    config = {"transfer": transfer, "pretraining": quick, "training": quick}
    trained = train(clips, tmp_path / "plant.onnx", method="ultrasonic", config=config)
    assert all(clip.group.startswith("target") for clip in trained.splits[0][0].clips)
    assert trained.model.simulated
    method, network = restore(trained.model)
    fresh = method.store.examples(list(plant_clips(TARGET, 10, seconds=0.5, seed=7)))
    scores = trained.model.network(fresh.inputs)
    np.testing.assert_allclose(scores, predict(network, fresh.inputs).sigmoid(), atol=1e-4)
    assert np.mean((scores >= 0.5) == fresh.leak) > 0.78


def test_pinned_levels_set_the_rule_and_judge_each_site_against_its_own_baseline(clips):
    method = make_method("ultrasonic", {"levels": {"pinned": True, "bias": -1.5}, "rule": {"gain_range_db": 6.0}})
    model = Detector("ultrasonic").model
    trials = method.trials(model, list(plant_clips(FIELD, 3, seed=7)), [])
    assert all(abs(outcome.result.excess_db) < 2 for outcome in trials.with_baseline if not outcome.leak)
    rule = method.fit_rule(trials)
    assert (rule.with_baseline.bias, rule.unknown_gain.weighting.confidence) == (-1.5, 0.7)
    with pytest.raises(LeakwiseError, match="1 s or more from each site"):
        method.trials(model, clips[-2:], [])


def test_stretches_of_one_recording_are_held_out_in_unbroken_parts():
    recipe = make_recipe("ultrasonic")
    clip = Clip(name="a", samples=np.zeros((1, 650_000), np.float32), sample_rate=100_000, leak=False)
    assert [stretch.group[-1] for stretch in stretches([clip], recipe)] == list("112233")
    with pytest.raises(LeakwiseError, match="at least 3 s"):
        stretches([replace(clip, samples=clip.samples[:, :200_000])], recipe)


@pytest.mark.parametrize("labelled", [False, True])
def test_adapt_makes_a_faint_recorders_leak_a_leak(tmp_path, monkeypatch, signals, labelled):
    monkeypatch.setattr(two_stages, "_ADAPTING_SCENES", 2)
    monkeypatch.setattr(two_stages, "_ADAPTING_ASSORTED", 30)
    scene = replace(draw_scene(TARGET, 1, seed=7), nuisances={}, full_scale_db=132)
    scene = replace(scene, microphones=scene.microphones[:2])
    takes = zip((False, True), scene.record(6), strict=True)
    own = [Clip(name=str(leak), samples=samples, sample_rate=100_000, leak=leak) for leak, samples in takes]
    adapted = adapt(own if labelled else own[:1], "ultrasonic", tmp_path / "plant.onnx", epochs=2)
    normal, leaking = replace(scene, noise_seed=1).record(1)
    detector, made = Detector(adapted.model), signals(microphones=2)
    assert [detector.score(take, 100_000).verdict for take in (normal, leaking)] == ["no_leak", "leak"]
    loud_db = detector.score(normal, 100_000).floor_db + 60
    (loud_jet,) = scene.record(1, (60 - scene.snr_db,))
    for loud in (loud_jet, normal + made.hiss(loud_db), normal + made.noise(loud_db)):
        stream = detector.stream(100_000, min_leak_s=2)
        stream.push(np.tile(loud, 3))
        assert stream.alarm
    alarms, weakest = adapted.report["findings"].values()
    assert alarms.startswith("0 of 6")
    assert 0 <= int(weakest.split()[0]) <= 18
    assert adapted.model.simulated != labelled
