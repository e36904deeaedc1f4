"""The water paper's inputs and learners."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import KernelPCA
from torch import nn

from leakwise._support.outputs import replacing
from leakwise._support.settings import from_settings
from leakwise.datasets.clips import Clip
from leakwise.dsp import TFD_NAMES, mfcc
from leakwise.recipes.base import Floats
from leakwise.recipes.water import WaterRecipe
from leakwise.simulation.water import simulate_water
from leakwise.training.experiments import rivals
from leakwise.training.experiments.catalogue import Effort, Row
from leakwise.training.experiments.probes import layer_outputs
from leakwise.training.experiments.study import Fit, Settings, Split, Study, digest, take
from leakwise.training.networks.loop import History, Schedule
from leakwise.training.run import Run
from leakwise.training.water import PAPER_SCHEDULE
from leakwise.training.water.pcnn import PCNN, Architecture

_INTACT_SHARE = 0.44  # Of a recording's rate: what its own filter and the resampler leave alone.
_KPCA_COMPONENTS = 10


class WaterStudy(Study):
    paper_schedule = PAPER_SCHEDULE
    test_share = 0.3
    recipe: WaterRecipe

    def __init__(self, clips: Sequence[Clip] | None, effort: Effort, run: Run, folder: Path) -> None:
        clips = clips or list(simulate_water(2 * effort.simulated_sites, effort.simulated_seconds["water"], run.seed))
        rates = {clip.sample_rate for clip in clips}
        shared_hz = round(_INTACT_SHARE * min(rates), -2)
        # A band that only some recordings hold would tell the recorder, and with it perhaps the label.
        mixed = len(rates) > 1 and shared_hz < WaterRecipe.sample_rate / 2
        recipe = WaterRecipe(band=(0.0, shared_hz) if mixed else (), unit_level=False)
        super().__init__(recipe, clips, effort, run, folder)
        if effort.light_epochs > 1:
            self.notes.append(f"PCNN variants without a raw stream get {effort.light_epochs} times the epochs.")
        if mixed:
            self.notes.append(
                f"The recordings have different rates, the slowest {min(rates):g} Hz, so all are cut at "
                f"{shared_hz:g} Hz: what lies above could give a label away."
            )

    def loudness_db(self, windows: Floats) -> NDArray[np.floating]:
        rms = self.recipe.inputs(windows)["features"][:, self.recipe.feature_names.index("rms")]
        return 20 * np.log10(rms + 1e-15)

    def schedule(self, settings: Settings) -> Schedule:
        schedule, streams = super().schedule(settings), settings.get("architecture", {}).get("streams")
        light = streams and all(stream["input"] != "raw" for stream in streams)
        return replace(schedule, epochs=schedule.epochs * self.effort.light_epochs) if light else schedule

    def network(self, settings: Settings, split: Split) -> PCNN:
        architecture = from_settings(Architecture, settings["architecture"], "architecture")
        network = self.seeded(lambda: PCNN(architecture, self.recipe), split)
        network.standardise({"features": self.examples.inputs["features"][split.train]})
        return network

    def showcase(self, row: Row, split: Split) -> tuple[nn.Module, History]:
        network = self.network(row.settings, split)
        return network, self.train_watching_test(network, row, split, self.schedule(row.settings))

    def layers(self, network: Any) -> dict[str, nn.Module]:
        stacks = zip(("feature stream", "raw stream", "fusion"), (*network.streams, network.fusion), strict=True)
        layers = {f"{name} {index}": layer for name, stack in stacks for index, layer in enumerate(stack.layers, 1)}
        return layers | {"dense": network.hidden, "output": network.output}

    def learn_pcnn(self, settings: Settings, split: Split) -> Fit:
        network = self.network(settings, split)
        return self.tested(network, split, self.train(network, settings, split))

    def learn_eemd_cnn(self, settings: Settings, split: Split) -> Fit:
        inputs = self.examples.inputs | {"raw": self._denoised}
        network = self.network(settings, split)
        return self.tested(network, split, self.train(network, settings, split, inputs), inputs)

    def learn_cnn_svm(self, settings: Settings, split: Split) -> Fit:
        """The CNN's own probability, averaged with that of an SVM on its last map."""
        network = self.network(settings, split)
        fit = self.tested(network, split, self.train(network, settings, split))
        train, test = (
            layer_outputs(network, {"map": network.fusion}, take(self.examples.inputs, rows))["map"]
            for rows in (split.train, split.test)
        )
        margins = rivals.svm_margins(train, self.training_examples(split), test)
        return Fit(rivals.averaged([fit.log_odds, margins]), fit.parameters, training_accuracy=fit.training_accuracy)

    def learn_mfcc_cnn(self, settings: Settings, split: Split) -> Fit:
        matrices = mfcc(self._at_recorded_level, self.recipe.sample_rate)

        def build() -> nn.Module:
            return rivals.PlainNetwork("mfcc", matrices[split.train], rivals.matrix_cnn(*matrices.shape[1:]), (0, 1))

        network, inputs = self.seeded(build, split), {"mfcc": matrices}
        return self.tested(network, split, self.train(network, settings, split, inputs), inputs)

    def learn_kpca_svm(self, settings: Settings, split: Split) -> Fit:
        names = [name for name in TFD_NAMES if name not in self.recipe.constant_features]
        tfd = self.examples.inputs["features"][:, [self.recipe.feature_names.index(name) for name in names]]
        kpca = KernelPCA(_KPCA_COMPONENTS, kernel="rbf", random_state=split.seed)
        return Fit(rivals.svm_margins(tfd[split.train], self.training_examples(split), tfd[split.test], kpca))

    def learn_wavelet_svm(self, settings: Settings, split: Split) -> Fit:
        energies = rivals.wavelet_energies(self._at_recorded_level)
        return Fit(rivals.svm_margins(energies[split.train], self.training_examples(split), energies[split.test]))

    @property
    def _at_recorded_level(self) -> Floats:
        inputs = self.examples.inputs
        return inputs["raw"] * inputs["features"][:, self.recipe.feature_names.index("rms"), None]

    @cached_property
    def _denoised(self) -> Floats:
        """EEMD is slow, so each recording's result is stored."""
        parts, trials = [], self.effort.eemd_trials
        for done, owner in enumerate(np.unique(self.owners).tolist()):
            path = self.folder / f"{digest(self.key, 'eemd', trials, owner)}.npy"
            if not path.exists():
                self.run.progress("EEMD", done, len(self.clips))
                denoised = [rivals.eemd_denoised(w, trials) for w in self.examples.inputs["raw"][self.owners == owner]]
                with replacing(path) as scratch, scratch.open("wb") as file:
                    np.save(file, np.stack(denoised))
            parts.append(np.load(path))
        return np.concatenate(parts)


STUDY = WaterStudy
