"""A bidirectional LSTM whose steps, forwards and backwards, are written out so that each stays in the CPU's cache."""

from typing import Any

import torch
from torch import Tensor, nn

_HAS_WIDE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class BidirectionalLSTM(nn.LSTM):
    """torch's layer, with its weights and its states."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__(inputs, units, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """(n, steps, inputs) to states in the order of reading, (n, 2, steps, units), and the last, (2, n, units)."""
        states, final = _Steps.apply(torch.stack([x, x.flip(1)]).permute(2, 0, 1, 3), self.joined_weights())
        return states.transpose(0, 1), final

    def joined_weights(self) -> Tensor:
        """(2, units + inputs + 1, 4 * units): from a state, an input and a 1 to the gates, in torch's order."""
        recurrent, direct, bias, second_bias = (
            torch.stack([getattr(self, f"{name}_l0"), getattr(self, f"{name}_l0_reverse")])
            for name in ("weight_hh", "weight_ih", "bias_ih", "bias_hh")
        )
        return torch.cat([recurrent, direct, (bias + second_bias)[..., None]], 2).transpose(1, 2).contiguous()


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        length, _, n, _ = steps.shape
        units = weights.shape[2] // 4
        operands = steps.new_empty(length + 1, 2, n, weights.shape[1])
        operands[0], operands[:-1, ..., units:-1], operands[..., -1] = 0, steps, 1
        # tanh(x) = 2 sigmoid(2x) - 1, so one pass of the cheaper sigmoid serves all four gates.
        doubled = weights.clone()
        doubled[..., 2 * units : 3 * units] *= 2
        cell, ctx.steps = steps.new_zeros(2, n, units), []
        for step in range(length):
            gates = _products(operands[step], doubled).sigmoid_()
            write, keep, candidate, show = gates.chunk(4, 2)
            earlier, cell = cell, (keep * cell).addcmul_(write, candidate, value=2).sub_(write)
            squashed = (cell + cell).sigmoid_().mul_(2).sub_(1)
            torch.mul(show, squashed, out=operands[step + 1, ..., :units])
            ctx.steps.append((gates, earlier, squashed))
        ctx.save_for_backward(operands, doubled)
        return operands[1:, ..., :units].permute(1, 2, 0, 3).contiguous(), operands[-1, ..., :units]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (d_states, d_final), (operands, doubled) = gradients, ctx.saved_tensors
        _, n, length, units = d_states.shape
        transposed, d_weights = doubled[:, :-1].transpose(1, 2).contiguous(), torch.zeros_like(doubled)
        d_operands, d_cell = d_final, operands.new_zeros(2, n, units)
        d_steps = operands.new_empty(length, 2, n, transposed.shape[2] - units)
        d_gates = operands.new_empty(2, n, 4 * units)
        d_write, d_keep, d_candidate, d_show = d_gates.chunk(4, 2)
        for step in reversed(range(length)):
            gates, earlier, squashed = ctx.steps[step]
            write, keep, candidate, show = gates.chunk(4, 2)
            d_state = d_states[:, :, step] + d_operands[..., :units]
            torch.mul(d_state, squashed, out=d_show)
            d_cell += torch.ops.aten.tanh_backward(d_state.mul_(show), squashed)
            torch.mul(d_cell, earlier, out=d_keep)
            twice = d_cell + d_cell
            torch.mul(twice, write, out=d_candidate)
            torch.sub(twice.mul_(candidate), d_cell, out=d_write)
            d_cell *= keep
            torch.ops.aten.sigmoid_backward.grad_input(d_gates, gates, grad_input=d_gates)
            d_weights += _products(operands[step].transpose(1, 2), d_gates)
            d_operands = _products(d_gates, transposed)
            d_steps[step] = d_operands[..., units:]
        d_weights[..., 2 * units : 3 * units] *= 2
        return d_steps, d_weights


def _products(a: Tensor, b: Tensor) -> Tensor:
    """a @ b for each direction. torch leaves that to MKL, which uses no AVX-512 on AMD's processors. oneDNN does."""
    if not (_HAS_WIDE_ONEDNN and a.is_cpu and a.dtype == torch.float32):
        return torch.bmm(a, b)
    linear = torch.ops.mkldnn._linear_pointwise
    return torch.stack([linear(x, y.T, None, "none", [], "") for x, y in zip(a, b, strict=True)])
