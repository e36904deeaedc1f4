"""The pseudo-siamese CNN of Zhang and colleagues (2023), built from a description of its streams."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from leakwise._support.errors import LeakwiseError
from leakwise._support.settings import from_settings
from leakwise.dsp import TFD_NAMES
from leakwise.recipes.base import Floats, Inputs
from leakwise.recipes.water import WaterRecipe
from leakwise.training.networks.base import LeakNetwork
from leakwise.training.networks.graph import Graph, Row, folded
from leakwise.training.networks.layers import BatchNorm, Convolution, Dense, join, pool

_POOLED_LAYERS = 2
_RAW_STRIDE = 20
_QUIET_WAVEFORM, _QUIET_HIDDEN = 0.1, 0.3  # The first scales with `features_first`.
_DEVIATIONS_BETWEEN_QUARTILES = 1.35


@dataclass(frozen=True, kw_only=True)
class StreamSpec:
    input: str = "features"  # "raw", "features", or their parts "mfcc" and "tfd".
    kernels: tuple[int, ...] = (7, 3, 3)
    filters: tuple[int, ...] = (16, 32, 64)  # The last repeats for further layers.
    residual: bool = False  # Around the layers after the third.


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The `[architecture]` table of a settings file. The defaults are the paper's network."""

    streams: tuple[StreamSpec, ...] = (StreamSpec(), StreamSpec(input="raw", kernels=(500, 10, 3)))
    fusion_layers: int = 2
    fusion_residual: bool = True
    dense: int = 20
    dropout: float = 0.5
    input_limit: float = 0.0  # Clamp every layer's input to this many deviations, for finer int8 steps; 0 does not.
    # Start with the waveform's stream nearly silent. In a short training it otherwise drowns the features' level.
    features_first: bool = False

    def __post_init__(self) -> None:
        if self.dense < 1 or self.fusion_layers < 0 or not 0 <= self.dropout < 1 or self.input_limit < 0:
            raise LeakwiseError("[architecture] needs dense of 1 or more, dropout under 1, and nothing negative.")
        streams = [s if isinstance(s, StreamSpec) else from_settings(StreamSpec, s, "streams") for s in self.streams]
        object.__setattr__(self, "streams", tuple(streams))


class Layer(nn.Module):
    """Convolution, batch norm, ReLU, and perhaps pooling."""

    def __init__(
        self, channels: int, filters: int, kernel: int, limit: float, *, stride: int = 1, pool: bool = False
    ) -> None:
        super().__init__()
        self.conv = Convolution(channels, filters, kernel, stride, padding=stride)
        self.norm = BatchNorm(filters)
        self.limit, self.pool = float(limit), pool

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.conv(x))
        x = pool(x) if self.pool else x
        return nn.functional.hardtanh(x, 0.0, self.limit) if self.limit else x.relu()

    def write_graph(self, graph: Graph, x: str, row: Row | None = None) -> str:
        """`row` describes `x` where it is a bare row of values, not yet a map."""
        filters = folded(self.conv, self.norm)
        x = graph.first_layer(x, row, filters, self.limit) if row else graph.layer(x, filters, self.limit)
        return graph.pool(x) if self.pool else x


class Stack(nn.Module):
    """Layers in a row, with a residual connection around those from `residual_from` on."""

    def __init__(self, layers: Sequence[Layer], residual_from: int | None) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.residual_from = residual_from

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip = None
        for index, layer in enumerate(self.layers):
            skip = x if index == self.residual_from else skip
            x = layer(x)
        return x if skip is None else x + skip

    def write_graph(self, graph: Graph, x: str, row: Row | None = None) -> str:
        skip = None
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            skip = x if index == self.residual_from else skip
            x = layer.write_graph(graph, x, None if index else row)
        return x if skip is None else graph.add(x, skip)


class PCNN(LeakNetwork):
    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, architecture: Architecture, recipe: WaterRecipe) -> None:
        super().__init__()
        self.architecture, self.recipe = architecture, recipe
        count = len(recipe.feature_names)
        split = count - len(TFD_NAMES)
        self._columns = {"raw": (0, recipe.window), "features": (0, count), "mfcc": (0, split), "tfd": (split, count)}
        self.register_buffer("mean", torch.zeros(count))
        self.register_buffer("scale", torch.ones(count))
        try:
            self.streams = nn.ModuleList(_stream(spec, architecture.input_limit) for spec in architecture.streams)
            with torch.no_grad():
                _, width, length = self.eval()._joined(torch.zeros(1, recipe.window), torch.zeros(1, count)).shape
        except (RuntimeError, KeyError, IndexError, ValueError) as error:
            raise LeakwiseError(
                f"These streams make no network ({error}). Each needs an input ({', '.join(self._columns)}) and "
                "kernels that fit it, and all must end with as many filters."
            ) from error
        layers = [Layer(width, width, 3, architecture.input_limit) for _ in range(architecture.fusion_layers)]
        self.fusion = Stack(layers, 0 if architecture.fusion_residual else None)
        self.hidden = Dense(width * length, architecture.dense)
        self.dropout = nn.Dropout(architecture.dropout)
        self.output = nn.Linear(architecture.dense, 2)
        for module in self.train().modules():
            if isinstance(module, nn.Conv1d | nn.Linear):
                nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        if architecture.features_first:
            self._quieten_waveform()

    def forward(self, raw: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        hidden = self.hidden(self.fusion(self._joined(raw, features))).relu()
        classes = self.output(self.dropout(hidden))
        return classes[:, 1] - classes[:, 0]  # The log-odds of the paper's two-way softmax.

    def standardise(self, inputs: Inputs) -> None:
        features = inputs["features"].astype(np.float64)
        centre, deviation = features.mean(axis=0), features.std(axis=0)
        if self.architecture.input_limit:  # The loudest windows are clamped anyway, so they need not set the scale.
            lower, centre, upper = np.percentile(features, [25, 50, 75], axis=0)
            deviation = (upper - lower) / _DEVIATIONS_BETWEEN_QUARTILES
        # The rounding noise of a constant feature would otherwise be blown up into a signal.
        varies = (deviation > 0) & ~np.isin(self.recipe.feature_names, self.recipe.constant_features)
        self.mean.copy_(torch.from_numpy(centre))
        self.scale.copy_(torch.from_numpy(varies / np.where(varies, deviation, 1)))

    def input_units(self) -> dict[str, Floats]:
        """Features count per standard deviation."""
        scale = self.scale.numpy()
        return {"features": np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)}

    def write_graph(self, graph: Graph) -> str:
        maps = []
        for spec, stream in zip(self.architecture.streams, self.streams, strict=True):
            assert isinstance(stream, Stack)
            first, stop = self._columns[spec.input]
            if spec.input == "raw":
                x = graph.input("raw")
                row = Row(stop, self.recipe.band[1] / self.recipe.sample_rate) if self.recipe.band else Row(stop)
            else:
                x = graph.node("Mul", graph.node("Sub", graph.input("features"), self.mean), self.scale)
                x = x if spec.input == "features" else graph.node("Slice", x, [first], [stop], [1])
                row = Row(stop - first)
            maps.append(stream.write_graph(graph, x, row))
        x = self.fusion.write_graph(graph, graph.join(maps))
        x = graph.hidden_layer(x, self.hidden)
        return graph.node("Gemm", x, self.output.weight.diff(dim=0), self.output.bias.diff(), transB=1)

    @torch.no_grad()
    def _quieten_waveform(self) -> None:
        self.hidden.weight *= _QUIET_HIDDEN
        for spec, stream in zip(self.architecture.streams, self.streams, strict=True):
            if spec.input == "raw":
                stream.get_parameter(f"layers.{len(spec.kernels) - 1}.norm.weight").fill_(_QUIET_WAVEFORM)

    def _joined(self, raw: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
        standard, limit = (features - self.mean) * self.scale, self.architecture.input_limit
        maps = []
        for spec, stream in zip(self.architecture.streams, self.streams, strict=True):
            x = (raw if spec.input == "raw" else standard)[:, None, slice(*self._columns[spec.input])]
            maps.append(stream(x.clamp(-limit, limit) if limit else x))
        return join(maps)


def _stream(spec: StreamSpec, limit: float) -> Stack:
    layers, channels = [], 1
    for index, kernel in enumerate(spec.kernels):
        filters = spec.filters[min(index, len(spec.filters) - 1)]
        stride = _RAW_STRIDE if spec.input == "raw" and index == 0 else 1
        pool = index < min(_POOLED_LAYERS, len(spec.kernels) - 1)
        layers.append(Layer(channels, filters, kernel, limit, stride=stride, pool=pool))
        channels = filters
    return Stack(layers, 3 if spec.residual else None)
