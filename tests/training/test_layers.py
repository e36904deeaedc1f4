"""The tuned layers against torch's own, in float64: results, gradients and what batch norm remembers."""

import copy

import pytest
import torch
from torch import nn

from leakwise.training.networks.layers import BatchNorm, Convolution, join, learning_affine, pool
from leakwise.training.networks.lstm import BidirectionalLSTM


def assert_same(layer, tuned, plain, shape):
    torch.manual_seed(0)
    x, outcomes = torch.randn(shape, dtype=torch.float64, requires_grad=True), []
    for function in (tuned, plain):
        own = copy.deepcopy(layer).double()
        y = function(own, x)
        gradients = torch.autograd.grad((y * torch.arange(y.numel()).view(y.shape)).sin().sum(), [x, *own.parameters()])
        outcomes.append((y, gradients, own.state_dict()))
    torch.testing.assert_close(*outcomes)


@pytest.mark.parametrize(("channels", "kernel", "stride"), [(1, 7, 1), (4, 3, 1), (1, 20, 5), (2, 20, 5), (1, 21, 5)])
def test_convolution(channels, kernel, stride):
    layer = Convolution(channels, 3, kernel, stride, padding=stride)
    assert_same(layer, Convolution.forward, nn.Conv1d.forward, (2, channels, 60))


def test_batch_norm_pooling_and_joining():
    assert_same(
        BatchNorm(3),
        lambda norm, x: join([pool(norm(x)), x]),
        lambda norm, x: torch.cat([nn.functional.max_pool1d(nn.BatchNorm1d.forward(norm, x), 2), x], 2),
        (4, 3, 7),
    )


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_as_a_scale_and_shift(training):
    def tuned(norm, x):
        scale, shift = learning_affine(norm, x)
        return x * scale.view(2, 1, 3) + shift.view(2, 1, 3)

    def plain(norm, x):
        return norm(x.transpose(2, 3).flatten(1, 2)).unflatten(1, (2, 3)).transpose(2, 3)

    assert_same(nn.BatchNorm1d(6).train(training), tuned, plain, (4, 2, 5, 3))


def test_lstm():
    def tuned(lstm, x):
        states, final = lstm(x)
        return torch.cat([states[:, 0], states[:, 1].flip(1)], 2) + final.transpose(0, 1).flatten(1)[:, None]

    def plain(lstm, x):
        states, (final, _) = nn.LSTM.forward(lstm, x)
        return states + final.transpose(0, 1).flatten(1)[:, None]

    assert_same(BidirectionalLSTM(3, 4), tuned, plain, (2, 5, 3))


def test_lstm_in_float32_which_may_take_other_kernels():
    torch.manual_seed(0)
    lstm, x = BidirectionalLSTM(16, 32), torch.randn(9, 7, 16, requires_grad=True)
    states = lstm(x)[0]
    tuned, plain = torch.cat([states[:, 0], states[:, 1].flip(1)], 2), nn.LSTM.forward(lstm, x)[0]
    outcomes = [(y, torch.autograd.grad(y.sin().sum(), [x, *lstm.parameters()])) for y in (tuned, plain)]
    torch.testing.assert_close(*outcomes, atol=1e-4, rtol=1e-4)
