import numpy as np
import pytest
import torch

from leakwise._support.errors import LeakwiseError
from leakwise.model.file import load_model
from leakwise.simulation.water import simulate_water
from leakwise.training.methods import make_method, restore
from leakwise.training.networks.export import export
from leakwise.training.networks.loop import Schedule, fit_network, predict
from leakwise.training.run import Run

RAW, TFD = {"input": "raw", "kernels": [500, 10, 3, 3, 3], "residual": True}, {"input": "tfd", "kernels": [7, 3]}


@pytest.fixture(scope="module")
def examples():
    return make_method("water").store.examples(list(simulate_water(16, 2)))


def test_the_pcnn_has_the_papers_parameters():
    assert sum(parameter.numel() for parameter in make_method("water").build().parameters()) == 123_150


@pytest.mark.parametrize(
    "architecture",
    [{}, {"input_limit": 2.0, "fusion_residual": False}, {"streams": [RAW]}, {"streams": [TFD], "fusion_layers": 0}],
)
def test_the_graph_equals_torch(examples, architecture):
    network = make_method("water", {"architecture": architecture}).seeded(Run())
    network.standardise(examples.inputs)
    fit_network(network, examples, None, Schedule(epochs=1, batch=8), Run())
    expected = predict(network, examples.inputs).sigmoid().numpy()
    assert expected.std() > 0.001
    np.testing.assert_allclose(export(network, examples.inputs)(examples.inputs), expected, atol=1e-4)


def test_a_wrong_graph_is_refused(examples, monkeypatch):
    monkeypatch.setattr("leakwise.training.networks.graph.affine", lambda norm: (norm.weight / 2, norm.bias))
    network = make_method("water").seeded(Run())
    network.standardise(examples.inputs)
    with pytest.raises(LeakwiseError, match="differs from torch"):
        export(network, examples.inputs)


def test_constant_features_are_silenced(examples):
    method = make_method("water")
    network = method.build()
    network.standardise(examples.inputs)
    assert [n for n, s in zip(method.recipe.feature_names, network.scale, strict=True) if s == 0] == ["mean"]


def test_the_shipped_graph_follows_from_its_plain_weights(examples):
    model = load_model("water")
    exact = predict(restore(model)[1], examples.inputs).sigmoid().numpy()
    assert np.abs(model.network(examples.inputs) - exact).mean() < 0.01


def test_a_killed_fit_resumes_to_the_same_weights(examples, tmp_path):
    def fit(**run):
        network = make_method("water").seeded(Run())
        history = fit_network(network, examples[:32], examples[32:], Schedule(epochs=3, patience=9), Run(**run))
        return network.state_dict(), history

    def die_at_third(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoints=tmp_path, progress=die_at_third)
    epochs = []
    resumed, history = fit(checkpoints=tmp_path, progress=lambda task, done, total: epochs.append(done))
    unbroken, expected = fit()
    assert (epochs, history) == ([2], expected)
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_patience_stops_and_keeps_the_best_epoch(examples):
    network, contrary = make_method("water").seeded(Run()), examples[:]
    object.__setattr__(contrary, "leak", ~examples.leak)
    network.standardise(examples.inputs)
    history = fit_network(network, examples, contrary, Schedule(epochs=50, batch=16, patience=2), Run())
    best = int(np.argmin([epoch["valid_loss"] for epoch in history]))
    assert len(history) == best + 3
    accuracy = ((predict(network, examples.inputs) >= 0).numpy() == contrary.leak).mean()
    assert accuracy == pytest.approx(history[best]["valid_accuracy"])


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"training": {"epoch": 3}}, "no setting 'epoch'"),
        ({"training": {"epochs": "3"}}, "should look like"),
        ({"trainer": {}}, r"no table \[trainer\]"),
        ({"recipe": {"band": [1800, 20]}}, "low, high"),
        ({"architecture": {"streams": [{"kernels": [99]}]}}, "make no network"),
    ],
)
def test_wrong_settings_are_named(tables, cause):
    with pytest.raises(LeakwiseError, match=cause):
        make_method("water", tables).build()
