import logging
from dataclasses import replace

import numpy as np
import onnx
import pytest

from leakwise.simulation.water import simulate_water
from leakwise.training.methods import make_method, restore
from leakwise.training.networks.export import export
from leakwise.training.networks.loop import Schedule, fit_network
from leakwise.training.networks.quantisation import quantise, quantised_if_safe
from leakwise.training.networks.rounding import rounded
from leakwise.training.run import Run

RAW = {"input": "raw", "kernels": [500, 10, 3, 3, 3], "residual": True}


@pytest.fixture(scope="module")
def clips():
    return list(simulate_water(12, 3))


def fitted(clips, **tables):
    method = make_method("water", tables)
    network, examples = method.seeded(Run()), method.store.examples(clips)
    network.standardise(examples.inputs)
    fit_network(network, examples, None, Schedule(epochs=3, batch=8), Run())
    return network, examples.inputs


@pytest.mark.parametrize(
    ("recipe", "architecture", "half_rate"),
    [
        ({}, {"input_limit": 4.0, "dense": 8}, True),
        ({"band": []}, {"fusion_residual": False, "dense": 8}, False),
        ({"window": 3000}, {"streams": [RAW], "fusion_layers": 0}, False),
    ],
)
def test_int8_follows_float32_in_standard_onnx_whatever_the_batch(clips, recipe, architecture, half_rate):
    network, inputs = fitted(clips, recipe=recipe, architecture=architecture)
    quantised, exact = quantise(network, inputs), export(network, inputs)(inputs)
    scores = quantised(inputs)
    assert np.abs(scores - exact).mean() < 0.1 * exact.std()

    graph = onnx.load_from_string(quantised.graph)
    onnx.checker.check_model(graph, full_check=True)
    operators = {(node.domain, node.op_type) for node in graph.graph.node}
    assert {domain for domain, _ in operators} == {""}
    assert ("", "QLinearConv") in operators and (("", "MatMul") in operators) == half_rate
    for size in (1, 2, 7, 64):
        rows = np.random.default_rng(size).permutation(len(scores))[:size]
        np.testing.assert_allclose(quantised.run({k: v[rows] for k, v in inputs.items()}), scores[rows], atol=1e-6)


def test_rounding_errors_cancel_on_inputs_that_go_together():
    rng = np.random.default_rng(0)
    inputs = (rng.standard_normal((500, 4)) @ rng.standard_normal((4, 40)) + 3).astype(np.float32)
    weight, bias = rng.standard_normal((5, 40), np.float32), np.ones(5, np.float32)
    weight[0] = 0
    integers = rounded(weight, bias, inputs, 0.01)
    step = integers.step[:, None]
    error = inputs @ (integers.weight * step - weight).T + integers.bias * integers.step * 0.01 - bias
    nearest_error = inputs @ (np.round(weight / step) * step - weight).T
    assert np.abs(integers.weight).max() == 63
    assert np.abs(error).mean() < np.abs(nearest_error).mean() / 3


def test_a_network_without_a_waveform_stays_in_float32(clips):
    assert quantise(*fitted(clips, architecture={"streams": [{}]})) is None


def test_only_real_recordings_pass_the_gate_and_logging_is_left_alone(water, clips):
    method, network = restore(water.model)
    model = replace(water.model, network=export(network, method.store.examples(clips).inputs))
    assert quantised_if_safe(model, network, clips, method.store).card["precision"] == "float32"
    logging.disable(logging.INFO)
    try:
        checked = quantised_if_safe(model, network, [replace(clip, simulated=False) for clip in clips], method.store)
        assert logging.root.manager.disable == logging.INFO
    finally:
        logging.disable(logging.NOTSET)
    outcome = checked.card["int8_gate"]
    assert outcome["recordings"] and outcome["largest_window_score_shift"] > 0
    assert (checked.network is not model.network) == outcome["passed"]
