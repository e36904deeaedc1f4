"""A method is a recipe and a network. Nothing else has to know of it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import soundfile
import torch

import leakwise as lw
from leakwise.dsp import spectrogram
from leakwise.recipes import RECIPES
from leakwise.recipes.base import Bands
from leakwise.training.method import Method
from leakwise.training.methods import METHODS
from leakwise.training.networks.base import LeakNetwork

OCTAVES = ("125-250 Hz", "250-500 Hz", "500-1000 Hz", "1000-2000 Hz")


@dataclass(frozen=True, kw_only=True)
class OctaveRecipe(lw.Recipe):
    method: ClassVar[str] = "octaves"
    sample_rate: int = 4000
    window: int = 1024
    microphones: int = 1
    segment_s: float = 2.0
    min_valid_s: float = 1.0
    lowest_rate = 4000
    bands = Bands((125.0, 2000.0), 4, floor_from=1)

    def octaves_db(self, windows):
        power = spectrogram(windows, 256, 128).mean(axis=1)
        return 10 * np.log10(np.add.reduceat(power, [8, 16, 32, 64], axis=1) + np.float32(1e-20))

    def inputs(self, windows):
        levels = self.octaves_db(windows)
        return {"shape": (levels - levels.mean(axis=1, keepdims=True)) / 10}

    def analyse(self, windows, members, gains):
        return self.inputs(windows), self.octaves_db(windows)

    def evidence(self, measures, rate, clipped, usual_db):
        return {"spread_db": float(np.ptp(measures[:, -1]))}, np.median(measures, axis=0).astype(np.float64)

    def input_names(self):
        return {"shape": OCTAVES}


class LinearNetwork(LeakNetwork):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def forward(self, shape):
        return self.layer(shape)[:, 0]

    def standardise(self, inputs):
        pass

    def write_graph(self, graph):
        return graph.dense(graph.input("shape"), self.layer)


@dataclass(frozen=True)
class NoSettings:
    pass


class OctaveMethod(Method):
    name = "octaves"
    defaults: ClassVar = {"architecture": NoSettings()}

    def build(self):
        return LinearNetwork()


def test_a_third_method_trains_scores_adapts_and_explains(sounds, tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "octaves", OctaveRecipe)
    monkeypatch.setitem(METHODS, "octaves", lambda: OctaveMethod)
    clips = [
        lw.Clip(name=str(i), samples=make(4, 2 * i)[None], sample_rate=8000, leak=bool(i % 2), group=str(i))
        for i, make in enumerate([sounds.street, sounds.leak] * 3)
    ]
    settings = {"training": {"epochs": 10, "learning_rate": 0.1}}
    trained = lw.train(clips, tmp_path / "toy.onnx", method="octaves", config=settings)
    assert trained.report["verdicts"]["right"]["value"] == 1

    detector = lw.Detector(tmp_path / "toy.onnx")
    assert [detector.score(make(seed=99), 8000).verdict for make in (sounds.leak, sounds.street)] == ["leak", "no_leak"]
    assert lw.adapt(clips[:1], tmp_path / "toy.onnx", tmp_path / "mine.onnx").model.recipe.method == "octaves"

    soundfile.write(tmp_path / "leak.wav", sounds.leak(), 8000)
    why = lw.explain(tmp_path / "leak.wav", tmp_path / "why.png", model=tmp_path / "toy.onnx")
    assert (why.result.verdict, set(why.features)) == ("leak", set(OCTAVES))
