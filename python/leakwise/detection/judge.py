"""A model with the baseline that it judges against."""

import math

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise._support.records import from_record
from leakwise.detection.baseline import Baseline
from leakwise.detection.result import Segment
from leakwise.detection.rule import Rule, Weighting, guards_of
from leakwise.detection.spectrum import Levels, QuietSpectrum, stored_levels
from leakwise.model.file import Model
from leakwise.recipes.base import Floats, Recipe
from leakwise.recipes.evidence import (
    BASELINE_SPREAD,
    BROAD_EXCESS,
    EXCESS,
    EXCESS_DB,
    FLOOR,
    MISMATCH,
    NETWORK,
    SHORTFALL,
    Evidence,
)


class Judge:
    """Turns a segment's measures into its verdict. It holds no state."""

    def __init__(self, model: Model, rule: Rule, baseline: Baseline | None, *, is_given: bool = False) -> None:
        self.model, self.rule, self.recipe = model, rule, model.recipe
        self.given = baseline if is_given else None  # The caller's baseline, where it is not the model's own.
        self.knows_gain = is_given or rule.unknown_gain is None
        self._baseline = baseline
        if baseline and rule.unknown_gain and not is_given:
            self._baseline = baseline.pooled.widened(rule.unknown_gain.spread_db)
        self.own_network_gain = None if is_given else self.network_gains(1)  # For windows that belong to no channel.

    @classmethod
    def of(cls, model: Model) -> "Judge":
        """With the model's own rule and baseline, both checked."""
        try:
            rule = from_record(model.rule, Rule)
            _check_rule(rule, model.recipe)
            baseline = None if model.baseline is None else _suiting(Baseline.from_dict(model.baseline), model.recipe)
        except (LeakwiseError, ValueError) as error:
            raise LeakwiseError(f"The model {model.name} is damaged ({error}). Train or copy it again.") from error
        return cls(model, rule, baseline)

    def against(self, baseline: Baseline | None) -> "Judge":
        if baseline is None:
            return self
        return Judge(self.model, self.rule, _suiting(baseline, self.recipe), is_given=True)

    @property
    def weighting(self) -> Weighting:
        return self.rule.weighting({EXCESS_DB: 0.0} if self.knows_gain else {})

    def refusal(self, channels: int) -> str | None:
        """Why a recording with this many channels cannot be judged, if it cannot."""
        if self.given is None or len(self.given.channels) == channels:
            return None
        return (
            f"The baseline has {len(self.given.channels)} channel(s) and the recording has {channels}. "
            "Learn a baseline from recordings of this sensor."
        )

    def baseline(self, channels: int) -> Baseline | None:
        """For a recording with this many channels. A model's own baseline serves any number, as one pooled channel."""
        baseline = self._baseline
        return baseline.pooled if baseline and len(baseline.channels) != channels else baseline

    def network_gains(self, channels: int) -> Floats | None:
        """What brings each channel's usual level to the one that the network was trained on; None if all are 1."""
        baseline, trained_db = self.baseline(channels), self.model.network_floor_db
        if baseline is None or trained_db is None:
            return None
        gains = [10 ** ((trained_db - channel.floor_db) / 20) for channel in baseline.channels]
        return None if set(gains) == {1} else np.array(gains * (channels // len(gains)), np.float32)

    def segment(
        self, cues: Evidence, levels: Levels, channel: int, channels: int, span: tuple[float, float], heard_s: float
    ) -> Segment:
        """Judge one channel's cues and quiet spectrum, heard between the times `span`."""
        bands = self.recipe.bands
        spectrum = QuietSpectrum(self.recipe.method, bands.range_hz, stored_levels(levels.tolist()), bands.floor_from)
        evidence = {FLOOR.name: spectrum.floor_db, **cues}
        if baseline := self.baseline(channels):
            own = channel % len(baseline.channels)
            excess = baseline.excess(levels, own)
            evidence |= {EXCESS.name: float(excess.rise), SHORTFALL: float(excess.fall)}
            if self.knows_gain:
                evidence[EXCESS_DB] = float(excess.db)
                evidence[BASELINE_SPREAD] = baseline.channels[own].floor_spread_db
                for name, value in ((MISMATCH, excess.furthest_db), (BROAD_EXCESS, excess.broad_db)):
                    if math.isfinite(value):
                        evidence[name] = float(value)
        judgement = self.rule.judge(evidence, self.recipe)
        return Segment(
            start=span[0],
            end=span[1],
            heard_s=heard_s,
            verdict=judgement.verdict,
            probability=judgement.probability,
            may_be_leak=judgement.may_be_leak,
            doubt=judgement.doubt,
            evidence=evidence,
            quiet_spectrum=spectrum,
        )


def _suiting(baseline: Baseline, recipe: Recipe) -> Baseline:
    bands = recipe.bands
    if baseline.method != recipe.method:
        raise LeakwiseError(
            f"The baseline is for the {baseline.method} method, and the model for {recipe.method}. "
            "Learn the baseline with the model that will use it."
        )
    if baseline.layout != (recipe.method, bands.range_hz, bands.count, bands.floor_from):
        raise LeakwiseError("The baseline has other bands than the model. Learn it with the model that will use it.")
    return baseline


def _check_rule(rule: Rule, recipe: Recipe) -> None:
    cues = {cue.name for cue in (EXCESS, NETWORK, *recipe.cues)}
    if unknown := rule.guards.keys() - {guard.name for guard in guards_of(recipe)}:
        raise ValueError(f"there is no guard {min(unknown)!r}")
    for weighting in (rule.with_baseline, *([rule.unknown_gain.weighting] if rule.unknown_gain else [])):
        if unknown := weighting.weights.keys() - cues:
            raise ValueError(f"there is no cue {min(unknown)!r}")
        if not 0.5 <= weighting.confidence < 1:
            raise ValueError(f"its confidence is {weighting.confidence}")
