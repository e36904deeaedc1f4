"""Scoring labelled recordings in the ways that a model will be used, through the code that users call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leakwise._support.records import to_record
from leakwise.datasets.clips import Clip
from leakwise.detection.baseline import Baseline
from leakwise.detection.detector import Detector
from leakwise.detection.learning import baseline_of
from leakwise.detection.rule import Rule
from leakwise.evaluation.outcomes import Outcome, outcome_of
from leakwise.model.file import Model

_GAIN_STEPS = 7


@dataclass(frozen=True)
class Trials:
    """Outcomes at sites, and for classes of other sounds, that the model has not heard."""

    with_baseline: list[Outcome] = field(default_factory=list)
    other_sounds: list[Outcome] = field(default_factory=list)
    # Without a baseline. They are empty for a model that is only for the sensor which it was trained on.
    unknown_gain: list[Outcome] = field(default_factory=list)  # Each recording at several gains.
    other_sounds_unknown_gain: list[Outcome] = field(default_factory=list)

    @classmethod
    def join(cls, parts: Iterable[Trials]) -> Trials:
        joined = cls()
        for part in parts:
            for name, outcomes in vars(part).items():
                getattr(joined, name).extend(outcomes)
        return joined


def with_rule(model: Model, rule: Rule) -> Model:
    return replace(model, rule=to_record(rule))


def trusting_its_baseline(model: Model) -> Model:
    """`model` for the very sensor that its baseline was learnt from."""
    return replace(model, rule=model.rule | {"unknown_gain": None})


def score_clips(
    model: Model, clips: Iterable[Clip], *, baseline: Baseline | None = None, gain_db: float = 0.0
) -> list[Outcome]:
    detector, gain = Detector(model), np.float32(10 ** (gain_db / 20))
    return [
        outcome_of(clip, detector.score(clip.samples * gain, clip.sample_rate, baseline=baseline)) for clip in clips
    ]


def score_at_gains(model: Model, clips: Sequence[Clip], range_db: float) -> list[Outcome]:
    """Each clip at gains spread evenly over `range_db` either way, without a baseline."""
    gains_db = np.linspace(-range_db, range_db, _GAIN_STEPS).tolist()
    return [outcome for gain_db in gains_db for outcome in score_clips(model, clips, gain_db=gain_db)]


def baseline_for_model(model: Model, clips: Iterable[Clip]) -> Baseline:
    """That of the no-leak clips: channel by channel where all have the same live channels, else of all as one."""
    results = [outcome.result for outcome in score_clips(model, (clip for clip in clips if not clip.leak))]
    layouts = {tuple(c.status == "ok" for c in result.channels) for result in results if result.status == "ok"}
    if not layouts or (len(layouts) == 1 and all(*layouts)):
        return baseline_of(results, force=True)
    singles = (replace(result, channels=(c,)) for result in results for c in result.channels if c.status == "ok")
    return baseline_of(singles, force=True)
