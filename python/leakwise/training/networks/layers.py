"""torch's one-dimensional layers, with the same weights and results, computed in the order that a CPU does fastest.

Maps are (n, channels, length) as usual, but lie in memory with the channels innermost. torch's vector kernels for that
order take only images, so each layer views its map as an image one row high.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from leakwise.training.networks.graph import affine


class Convolution(nn.Conv1d):
    def forward(self, input: Tensor) -> Tensor:
        x, weight, stride, padding = input, self.weight, self.stride[0], int(self.padding[0])
        if stride > 1 and not any(size % stride for size in (x.shape[2], weight.shape[2], padding)):
            # Each stride of samples becomes one position's channels.
            x, weight, stride, padding = _phases(x, stride), _phases(weight, stride), 1, padding // stride
        return functional.conv2d(_image(x), _image(weight), self.bias, (1, stride), (0, padding)).squeeze(2)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, input: Tensor) -> Tensor:
        by_position = input.transpose(1, 2)
        return super().forward(by_position.flatten(0, 1)).view(by_position.shape).transpose(1, 2)


class Dense(nn.Linear):
    """On a map, as if flattened. The weights are reordered instead, so that the map's gradient keeps its order."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight.unflatten(1, input.shape[1:]).transpose(1, 2).flatten(1)
        return functional.linear(input.transpose(1, 2).flatten(1), weight, self.bias)


def learning_affine(norm: nn.BatchNorm1d, x: Tensor) -> tuple[Tensor, Tensor]:
    """The scale and shift that `norm` would give x, (n, groups, length, channels), from which it learns as usual."""
    if not norm.training:
        return affine(norm)
    assert norm.running_mean is not None and norm.running_var is not None and norm.num_batches_tracked is not None
    assert norm.momentum is not None
    mean, variance = (moment.flatten() for moment in _Moments.apply(x))
    count = x.numel() / len(mean)
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
    norm.num_batches_tracked += 1
    scale = norm.weight / torch.sqrt(variance + norm.eps)
    return scale, norm.bias - mean * scale


class _Moments(torch.autograd.Function):
    """Mean and variance over the first and third axes, with a gradient that takes one pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        means, variances = zip(
            *(torch.batch_norm_update_stats(group.flatten(0, 1), None, None, 0.0) for group in x.unbind(1)), strict=True
        )
        mean = torch.stack(means)
        ctx.save_for_backward(x, mean)
        return mean, torch.stack(variances)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (d_mean, d_variance), (x, mean) = gradients, ctx.saved_tensors
        count = x.numel() / mean.numel()
        slope = 2 * d_variance / count
        return torch.addcmul((d_mean / count - slope * mean)[:, None], x, slope[:, None])


def pool(x: Tensor) -> Tensor:
    """The larger of each two positions."""
    return functional.max_pool2d(_image(x), (1, 2)).squeeze(2)


def join(maps: list[Tensor]) -> Tensor:
    """Maps laid end to end."""
    return torch.cat([x.transpose(1, 2) for x in maps], 1).transpose(1, 2)


def _image(x: Tensor) -> Tensor:
    return x.unsqueeze(2).contiguous(memory_format=torch.channels_last)


def _phases(x: Tensor, stride: int) -> Tensor:
    return x.transpose(1, 2).unflatten(1, (-1, stride)).flatten(2).transpose(1, 2)
