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
from leakwise.training.experiments import other_methods
from leakwise.training.experiments.catalogue import Effort, Variant
from leakwise.training.experiments.layers import layer_outputs
from leakwise.training.experiments.study import Fit, Settings, Split, Study, digest, take
from leakwise.training.networks.loop import History, Schedule
from leakwise.training.run import Run
from leakwise.training.water.method import PAPER_SCHEDULE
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
        if effort.feature_epoch_factor > 1:
            self.notes.append(f"PCNN variants without a raw stream get {effort.feature_epoch_factor} times the epochs.")
        if mixed:
            self.notes.append(
                f"The recordings have different rates, the slowest {min(rates):g} Hz, so all are cut at "
                f"{shared_hz:g} Hz: what lies above could give a label away."
            )

    def level_db(self, windows: Floats) -> NDArray[np.floating]:
        rms = self.recipe.inputs(windows)["features"][:, self.recipe.feature_names.index("rms")]
        return 20 * np.log10(rms + 1e-15)

    def schedule(self, settings: Settings) -> Schedule:
        schedule = super().schedule(settings)
        streams = settings.get("architecture", {}).get("streams")
        if streams and all(stream["input"] != "raw" for stream in streams):
            return replace(schedule, epochs=schedule.epochs * self.effort.feature_epoch_factor)
        return schedule

    def network(self, settings: Settings, split: Split) -> PCNN:
        architecture = from_settings(Architecture, settings["architecture"], "architecture")
        network = self.seeded(lambda: PCNN(architecture, self.recipe), split)
        network.standardise({"features": self.examples.inputs["features"][split.train]})
        return network

    def pictured_network(self, variant: Variant, split: Split) -> tuple[nn.Module, History]:
        network = self.network(variant.settings, split)
        return network, self.train_watching_test(network, variant, split, self.schedule(variant.settings))

    def layers(self, network: Any) -> dict[str, nn.Module]:
        stacks = zip(("feature stream", "raw stream", "fusion"), (*network.streams, network.fusion), strict=True)
        layers = {f"{name} {index}": layer for name, stack in stacks for index, layer in enumerate(stack.layers, 1)}
        return layers | {"dense": network.hidden, "output": network.output}

    def learn_pcnn(self, settings: Settings, split: Split) -> Fit:
        network = self.network(settings, split)
        return self.measure_fit(network, split, self.train(network, settings, split))

    def learn_eemd_cnn(self, settings: Settings, split: Split) -> Fit:
        inputs = self.examples.inputs | {"raw": self._denoised}
        network = self.network(settings, split)
        return self.measure_fit(network, split, self.train(network, settings, split, inputs), inputs)

    def learn_cnn_svm(self, settings: Settings, split: Split) -> Fit:
        """The CNN's own probability, averaged with that of an SVM on its last map."""
        network = self.network(settings, split)
        fit = self.measure_fit(network, split, self.train(network, settings, split))
        train, test = (
            layer_outputs(network, {"map": network.fusion}, take(self.examples.inputs, indices))["map"]
            for indices in (split.train, split.test)
        )
        margins = other_methods.svm_margins(train, self.training_examples(split), test)
        return Fit(
            other_methods.averaged([fit.log_odds, margins]), fit.parameters, training_accuracy=fit.training_accuracy
        )

    def learn_mfcc_cnn(self, settings: Settings, split: Split) -> Fit:
        matrices = mfcc(self._at_recorded_level, self.recipe.sample_rate)

        def build() -> nn.Module:
            return other_methods.PlainNetwork(
                "mfcc", matrices[split.train], other_methods.matrix_cnn(*matrices.shape[1:]), (0, 1)
            )

        network = self.seeded(build, split)
        inputs = {"mfcc": matrices}
        return self.measure_fit(network, split, self.train(network, settings, split, inputs), inputs)

    def learn_kpca_svm(self, settings: Settings, split: Split) -> Fit:
        names = [name for name in TFD_NAMES if name not in self.recipe.constant_features]
        tfd = self.examples.inputs["features"][:, [self.recipe.feature_names.index(name) for name in names]]
        kpca = KernelPCA(_KPCA_COMPONENTS, kernel="rbf", random_state=split.seed)
        return Fit(other_methods.svm_margins(tfd[split.train], self.training_examples(split), tfd[split.test], kpca))

    def learn_wavelet_svm(self, settings: Settings, split: Split) -> Fit:
        energies = other_methods.wavelet_energies(self._at_recorded_level)
        return Fit(
            other_methods.svm_margins(energies[split.train], self.training_examples(split), energies[split.test])
        )

    @property
    def _at_recorded_level(self) -> Floats:
        inputs = self.examples.inputs
        return inputs["raw"] * inputs["features"][:, self.recipe.feature_names.index("rms"), None]

    @cached_property
    def _denoised(self) -> Floats:
        """EEMD is slow, so each recording's result is stored."""
        parts = []
        trials = self.effort.eemd_trials
        for done, recording in enumerate(np.unique(self.recording_of).tolist()):
            path = self.folder / f"{digest(self.key, 'eemd', trials, recording)}.npy"
            if not path.exists():
                self.run.progress("EEMD", done, len(self.clips))
                windows = self.examples.inputs["raw"][self.recording_of == recording]
                denoised = [other_methods.eemd_denoised(window, trials) for window in windows]
                with replacing(path) as scratch, scratch.open("wb") as file:
                    np.save(file, np.stack(denoised))
            parts.append(np.load(path))
        return np.concatenate(parts)
