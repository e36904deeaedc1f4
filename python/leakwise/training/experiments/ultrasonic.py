"""The ultrasonic paper's inputs and learners."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.dsp import ultrasonic_patterns
from leakwise.recipes.base import Floats
from leakwise.recipes.ultrasonic import UltrasonicRecipe
from leakwise.simulation.ultrasonic import plant_clips
from leakwise.simulation.ultrasonic.scenes import SOURCE, TARGET
from leakwise.training.experiments import other_methods
from leakwise.training.experiments.catalogue import Effort, Variant
from leakwise.training.experiments.study import Fit, Settings, Split, Study, clips_digest, digest
from leakwise.training.networks.loop import History, Schedule
from leakwise.training.run import Run
from leakwise.training.ultrasonic.material import examples_of
from leakwise.training.ultrasonic.method import UltrasonicMethod, share_of
from leakwise.training.ultrasonic.networks import PATTERNS, AveragedNetwork, PatternNetwork, count_parameters

_SOURCE_SCENES_PER_TARGET = 3
_MEMBERS = {"mlp": other_methods.pattern_mlp, "lstm": other_methods.pattern_lstm}


class UltrasonicStudy(Study):
    """Recordings whose domain is "source" only pretrain. The rest are the target, on which all is tested."""

    paper_schedule = Schedule()
    test_share = 0.4
    recipe: UltrasonicRecipe

    def __init__(self, clips: Sequence[Clip] | None, effort: Effort, run: Run, folder: Path) -> None:
        self._simulate = partial(plant_clips, seconds=effort.simulated_seconds["ultrasonic"], seed=run.seed)
        self._source_scenes = _SOURCE_SCENES_PER_TARGET * effort.simulated_sites
        clips = clips or list(self._simulate(TARGET, effort.simulated_sites))
        self._source_clips = [clip for clip in clips if clip.domain == "source"]
        if len(self._source_clips) == len(clips):
            raise LeakwiseError('Every recording has the domain "source". Give those to test on the domain "target".')
        super().__init__(UltrasonicRecipe(), [clip for clip in clips if clip.domain != "source"], effort, run, folder)
        source = (
            f"{len(self._source_clips)} recordings" if self._source_clips else f"{self._source_scenes} simulated scenes"
        )
        self.notes.append(f"Transfer starts from stage 1 CNNs trained on {source} of the source plant.")
        self.key = digest(self.key, source, clips_digest(self._source_clips), self._simulate.keywords)

    def patterns(self, windows: Floats) -> Floats:
        """Both patterns at their recorded level, in dBFS: (n, 2, 40, microphones)."""
        return 20 * np.log10(np.stack(ultrasonic_patterns(windows, remove_offset=True), axis=1) + np.float32(1e-15))

    def level_db(self, windows: Floats) -> NDArray[np.floating]:
        """In the ultrasonic band, at the loudest microphone."""
        return self.patterns(windows)[:, 1].mean(axis=1).max(axis=1)

    def count_parameters(self, network: nn.Module) -> int:
        if isinstance(network, other_methods.PlainNetwork):
            return super().count_parameters(network)
        return count_parameters(network)

    def pictured_network(self, variant: Variant, split: Split) -> tuple[nn.Module, History]:
        schedule = self.schedule(variant.settings)
        network = self.seeded(self._method(variant.settings, schedule).build, split)
        network.rms, network.spectrum = (copy.deepcopy(part.map) for part in self._pretrained)
        network.freeze_maps(True)
        return network, self.train_watching_test(network, variant, split, schedule)

    def layers(self, network: Any) -> dict[str, nn.Module]:
        maps = {"RMS map": network.rms, "frequency map": network.spectrum}
        return maps | {"LSTM states": network.lstm.lstm, "attention": network.lstm, "dense": network.classifier.hidden}

    def learn_stage_one(self, settings: Settings, split: Split) -> Fit:
        method = self._method(settings, self.schedule(settings))
        parts = method.fit_stage_one(self.training_examples(split), Run(seed=split.seed), settings["patterns"])
        network = AveragedNetwork(parts) if len(parts) > 1 else parts[0]
        fit = self.measure_fit(network, split, method.histories[parts[0].pattern])
        return fit if len(parts) == 1 else fit._replace(training_accuracy=math.nan)

    def learn_stage_two(self, settings: Settings, split: Split) -> Fit:
        transfer = settings["transfer"]
        schedule = self.schedule(settings)
        target = share_of(self.training_examples(split), transfer["target_share"], np.random.default_rng(split.seed))
        steps = max(1, round(len(target) / schedule.batch))
        schedule = replace(schedule, epochs=max(schedule.epochs, math.ceil(self.effort.least_steps / steps)))
        method = self._method(settings, schedule)
        pretrained = self._pretrained if transfer["pretrained"] else None
        network = method.fit_stage_two(pretrained, target, Run(seed=split.seed))
        return self.measure_fit(network, split, method.histories["stage 2"])

    def learn_ensemble(self, settings: Settings, split: Split) -> Fit:
        def member(name: str, train: Floats) -> nn.Module:
            return other_methods.PlainNetwork(name, train, _MEMBERS[settings["member"]](*train.shape[1:]))

        fits = []
        for name in PATTERNS:
            network = self.seeded(partial(member, name, self.examples.inputs[name][split.train]), split)
            fits.append(self.measure_fit(network, split, self.train(network, settings, split)))
        costs = sum(fit.parameters for fit in fits), sum(fit.multiplications for fit in fits)
        return Fit(other_methods.averaged([fit.log_odds for fit in fits]), *costs)

    def learn_svm_ensemble(self, settings: Settings, split: Split) -> Fit:
        train = self.training_examples(split)
        inputs = self.examples.inputs
        margins = [other_methods.svm_margins(train.inputs[name], train, inputs[name][split.test]) for name in PATTERNS]
        return Fit(other_methods.averaged(margins))

    def _method(self, settings: Settings, schedule: Schedule) -> UltrasonicMethod:
        tables = {name: settings[name] for name in ("architecture", "transfer") if name in settings}
        return UltrasonicMethod(tables | {"pretraining": asdict(schedule), "training": asdict(schedule)})

    @cached_property
    def _pretrained(self) -> list[PatternNetwork]:
        source = examples_of(self.recipe, self._source_clips or self._simulate(SOURCE, self._source_scenes))
        schedule = self.schedule({})
        run = Run(seed=self.run.seed, checkpoints=self.folder / digest(self.key, schedule))
        return self._method({}, schedule).fit_stage_one(source, run)
