"""The ultrasonic paper's networks: a small CNN for each pattern, and the classifiers that join their maps."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from leakwise._support.errors import LeakwiseError
from leakwise.recipes.base import Inputs
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.graph import Graph, affine
from leakwise.training.networks.layers import BatchNorm, Convolution, join, learning_affine, pool
from leakwise.training.networks.lstm import BidirectionalLSTM

PATTERNS = ("rms", "spectrum")
_MAP_LENGTH, _MAP_CHANNELS = 17, 16
_CHOICES = {"head": ("attention", "dense", "average", *PATTERNS), "attention": ("learned", "dot")}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The `[architecture]` table of a settings file."""

    # "attention" is the paper's method and "dense" its FC-TL. The rest end after stage 1: the CNN of the pattern
    # "rms" or "spectrum" alone, or the "average" of their two scores.
    head: str = "attention"
    attention: str = "learned"  # h' W h_s, or the plain "dot" product.
    units: int = 128

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise LeakwiseError(f"[architecture] {name} = {getattr(self, name)!r}: use {', '.join(choices)}.")
        if self.units < 1:
            raise LeakwiseError(f"[architecture] units = {self.units}: use 1 or more.")


def count_parameters(network: nn.Module) -> int:
    """The count in Keras's manner, as in the paper: four numbers a channel of batch norm, and one bias an LSTM."""
    uncounted = ("num_batches_tracked", "bias_hh", "input_")
    return sum(tensor.numel() for name, tensor in network.state_dict().items() if not any(u in name for u in uncounted))


class PatternMap(nn.Module):
    """A pattern, (n, 40, microphones), to its map, (n, 16, 17)."""

    input_mean: Tensor
    input_deviation: Tensor

    def __init__(self, microphones: int) -> None:
        super().__init__()
        self.register_buffer("input_mean", torch.zeros(()))
        self.register_buffer("input_deviation", torch.ones(()))
        self.first, self.first_norm = Convolution(microphones, 8, 3), BatchNorm(8)
        self.second, self.second_norm = Convolution(8, _MAP_CHANNELS, 3), BatchNorm(_MAP_CHANNELS)

    def forward(self, pattern: Tensor) -> Tensor:
        x = (pattern.transpose(1, 2) - self.input_mean) / self.input_deviation
        x = pool(self.first_norm(self.first(x).relu()))
        return self.second_norm(self.second(x).relu())

    def standardise(self, pattern: Tensor) -> None:
        self.input_mean, self.input_deviation = pattern.mean(), pattern.std().clamp(min=1e-3)

    def write_graph(self, graph: Graph, name: str) -> str:
        """The map as (n, 16, 1, 17)."""
        weight = self.first.weight / self.input_deviation
        assert self.first.bias is not None
        x = graph.node("Unsqueeze", graph.node("Transpose", graph.input(name), perm=[0, 2, 1]), [2])
        x = graph.node("Conv", x, weight[:, :, None], self.first.bias - self.input_mean * weight.sum((1, 2)))
        x = graph.pool(_write_norm(graph, graph.node("Relu", x), self.first_norm))
        return _write_norm(graph, graph.node("Relu", graph.conv(x, self.second)), self.second_norm)


class Classifier(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, hidden), nn.Linear(hidden, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.hidden(x).relu())[:, 0]

    def write_graph(self, graph: Graph, x: str) -> str:
        return graph.dense(graph.node("Relu", graph.dense(x, self.hidden)), self.output)


class PatternNetwork(LeakNetwork):
    """Stage 1: one pattern's CNN, 745 parameters."""

    def __init__(self, pattern: str, microphones: int = 4) -> None:
        super().__init__()
        self.pattern = pattern
        self.map, self.classifier = PatternMap(microphones), Classifier(_MAP_CHANNELS, 8)

    def forward(self, **inputs: Tensor) -> Tensor:
        return self.classifier(self.map(inputs[self.pattern]).amax(2))

    def standardise(self, inputs: Inputs) -> None:
        self.map.standardise(torch.from_numpy(inputs[self.pattern]))

    def write_graph(self, graph: Graph) -> str:
        pooled = graph.node("GlobalMaxPool", self.map.write_graph(graph, self.pattern))
        return self.classifier.write_graph(graph, graph.node("Flatten", pooled))


class AveragedNetwork(LeakNetwork):
    """Both stage 1 networks, with their scores averaged."""

    def __init__(self, parts: list[PatternNetwork]) -> None:
        super().__init__()
        self.rms, self.spectrum = parts

    def forward(self, **inputs: Tensor) -> Tensor:
        both = torch.stack([self.rms(**inputs), self.spectrum(**inputs)])
        return both.sigmoid().sum(0).log() - (-both).sigmoid().sum(0).log()

    def standardise(self, inputs: Inputs) -> None:
        self.rms.standardise(inputs)
        self.spectrum.standardise(inputs)

    def write_graph(self, graph: Graph) -> str:
        both = [self.rms.write_graph(graph), self.spectrum.write_graph(graph)]
        leak, no_leak = (
            graph.node("Add", *(graph.node("Sigmoid", graph.node("Mul", x, sign)) for x in both))
            for sign in (1.0, -1.0)
        )
        return graph.node("Log", graph.node("Div", leak, no_leak))


class AttentiveLSTM(nn.Module):
    """Joined maps, (n, 16, 34), to (n, 2 * units). Arrays with an axis of 2 hold the forward direction first."""

    def __init__(self, units: int, *, learned: bool) -> None:
        super().__init__()
        self.lstm = BidirectionalLSTM(_MAP_CHANNELS, units)
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias"):  # As in Keras: one bias, which starts by keeping the forget gate open.
                bias.data.zero_()[units : 2 * units] = float("_ih" in name)
                bias.requires_grad_("_ih" in name)
        self.norm = nn.BatchNorm1d(2 * units)  # Channel by channel, so the same as one for each direction.
        self.similarity = nn.Parameter(torch.eye(units).repeat(2, 1, 1)) if learned else None
        self.mix = nn.Parameter(torch.empty(2, 2 * units, units).uniform_(-1, 1) * (2 * units) ** -0.5)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the attention weights, (n, 2, 34)."""
        states, final = self.lstm(maps.transpose(1, 2))
        # Batch norm is affine, so it moves to the query and the context, and all 34 states need not pass through it.
        scale, shift = (part.view(2, 1, -1) for part in learning_affine(self.norm, states))
        states = states.transpose(0, 1)
        final = final * scale + shift
        query = final if self.similarity is None else final @ self.similarity
        weights = ((query * scale)[:, :, None] @ states.transpose(2, 3)).softmax(3)
        context = (weights @ states)[:, :, 0] * scale + shift
        features = (torch.cat([context, final], 2) @ self.mix).tanh()
        return features.transpose(0, 1).flatten(1), torch.stack([weights[0, :, 0], weights[1, :, 0].flip(1)], 1)

    def write_graph(self, graph: Graph, maps: str) -> str:
        units = self.lstm.hidden_size
        steps = graph.node("Transpose", graph.node("Squeeze", maps, [2]), perm=[2, 0, 1])
        # torch's gates are input, forget, cell and output; ONNX puts the output gate second.
        gates = self.lstm.joined_weights().transpose(1, 2).unflatten(1, (4, units))[:, [0, 3, 1, 2]].flatten(1, 2)
        weights = gates[..., units:-1], gates[..., :units], nn.functional.pad(gates[..., -1], (0, 4 * units))
        states, final = graph.nodes("LSTM", 2, steps, *weights, hidden_size=units, direction="bidirectional")
        states = graph.node("Transpose", states, perm=[1, 2, 0, 3])
        scale, shift = (part.view(2, 1, units) for part in affine(self.norm))
        final = graph.node("Add", graph.node("Mul", final, scale), shift)
        if self.similarity is None:
            query = graph.node("Mul", final, scale)
        else:
            query = graph.node("MatMul", final, self.similarity * scale)
        likeness = graph.node("MatMul", states, graph.node("Unsqueeze", query, [3]))
        attention = graph.node("Softmax", graph.node("Reshape", likeness, [0, 0, 1, -1]))
        context = graph.node("Squeeze", graph.node("MatMul", attention, states), [2])
        context = graph.node("Add", graph.node("Mul", context, scale), shift)
        features = graph.node("Tanh", graph.node("MatMul", graph.node("Concat", context, final, axis=2), self.mix))
        return graph.node("Flatten", graph.node("Transpose", features, perm=[1, 0, 2]))


class FusionNetwork(LeakNetwork):
    """Stage 2: both maps, joined along time, through the attentive LSTM (265,521 parameters) or straight on."""

    def __init__(self, architecture: Architecture, microphones: int = 4) -> None:
        super().__init__()
        self.rms, self.spectrum = PatternMap(microphones), PatternMap(microphones)
        self.lstm, width = None, 2 * _MAP_LENGTH * _MAP_CHANNELS
        if architecture.head == "attention":
            self.lstm = AttentiveLSTM(architecture.units, learned=architecture.attention == "learned")
            width = 2 * architecture.units
        self.classifier = Classifier(width, 64)

    def forward(self, rms: Tensor, spectrum: Tensor) -> Tensor:
        maps = self._maps(rms, spectrum)
        return self.classifier(self.lstm(maps)[0] if self.lstm else maps.flatten(1))

    @torch.no_grad()
    def attention(self, inputs: Inputs) -> Tensor:
        """Each direction's weights, (n, 2, 34): 17 steps of the RMS map, then 17 of the spectrum's."""
        if self.lstm is None:
            raise LeakwiseError('Only a network with head = "attention" has attention weights.')
        return self.lstm(self.eval()._maps(*(torch.from_numpy(inputs[name]) for name in PATTERNS)))[1]

    def freeze_maps(self, frozen: bool) -> None:
        self.rms.requires_grad_(not frozen)
        self.spectrum.requires_grad_(not frozen)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in (self.rms, self.spectrum):  # A frozen map keeps its batch norms' statistics too.
            part.train(mode and part.first.weight.requires_grad)
        return self

    def standardise(self, inputs: Inputs) -> None:
        self.rms.standardise(torch.from_numpy(inputs["rms"]))
        self.spectrum.standardise(torch.from_numpy(inputs["spectrum"]))

    def write_graph(self, graph: Graph) -> str:
        maps = graph.node(
            "Concat", self.rms.write_graph(graph, "rms"), self.spectrum.write_graph(graph, "spectrum"), axis=3
        )
        features = self.lstm.write_graph(graph, maps) if self.lstm else graph.node("Flatten", maps)
        return self.classifier.write_graph(graph, features)

    def _maps(self, rms: Tensor, spectrum: Tensor) -> Tensor:
        return join([self.rms(rms), self.spectrum(spectrum)])


def build_network(architecture: Architecture, microphones: int = 4) -> LeakNetwork:
    if architecture.head in PATTERNS:
        return PatternNetwork(architecture.head, microphones)
    if architecture.head == "average":
        return AveragedNetwork([PatternNetwork(pattern, microphones) for pattern in PATTERNS])
    return FusionNetwork(architecture, microphones)


def _write_norm(graph: Graph, x: str, norm: nn.BatchNorm1d) -> str:
    return graph.node(
        "BatchNormalization", x, norm.weight, norm.bias, norm.running_mean, norm.running_var, epsilon=norm.eps
    )
