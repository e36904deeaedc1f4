"""A model with the baseline that it judges against."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise._support.records import from_record
from leakwise.detection.baseline import Baseline, ChannelBaseline
from leakwise.detection.comparison import compare
from leakwise.detection.result import Segment
from leakwise.detection.rule import Rule
from leakwise.detection.spectrum import Levels, QuietSpectrum, stored_levels
from leakwise.model.file import Model
from leakwise.reading.channel_labels import Label, differ_in_unit, matching_order
from leakwise.recipes.base import Floats, Recipe
from leakwise.recipes.evidence import EIGHT_BITS, EXCESS, FLOOR, NETWORK, Evidence

_ROUNDING_DB = -50.0  # Rounding to 8 bits adds a hiss of -53 dBFS, which a lower floor may consist of.


class Judge:
    """Turns a segment's measures into its verdict. It holds no state."""

    def __init__(self, model: Model, rule: Rule, baseline: Baseline | None, *, given: Baseline | None = None) -> None:
        """`given` is the caller's baseline, as it came. Without one, `baseline` is the model's own."""
        self.model, self.rule, self.recipe, self.given, self._baseline = model, rule, model.recipe, given, baseline
        self.knows_gain = given is not None or rule.unknown_gain is None
        self.labels: Sequence[Label] = ()  # What a file calls its channels.
        self.own_network_gain = None if given else self.network_gains(1)  # For windows that belong to no channel.

    @classmethod
    def of(cls, model: Model) -> Judge:
        """With the model's own rule and baseline, both checked."""
        try:
            rule = from_record(model.rule, Rule)
            _check_rule(rule, model.recipe)
            own = None if model.baseline is None else Baseline.from_dict(model.baseline)
            own = own and check_baseline(own, model.recipe).expected
        except (LeakwiseError, ValueError) as error:
            raise LeakwiseError(f"The model {model.name} is damaged ({error}). Train or copy it again.") from error
        if own and rule.unknown_gain:
            own = own.pooled.widened(rule.unknown_gain.spread_db)
        return cls(model, rule, own)

    def against(self, baseline: Baseline | None, labels: Sequence[Label] = ()) -> Judge:
        if baseline is None and not labels:
            return self
        used = baseline.expected if baseline else self._baseline
        if used and len(labels) == len(used.channels) > 1:
            order = matching_order(labels, [Label(channel.name, channel.unit) for channel in used.channels])
            used = replace(used, channels=tuple(used.channels[index] for index in order))
        judge = Judge(self.model, self.rule, used, given=baseline)
        judge.labels = labels
        return judge

    def refusal(self, channels: int) -> str | None:
        """Why a recording with this many channels cannot be judged, if it cannot."""
        if self.given is None or len(self.given.channels) == channels:
            return None
        return f"The baseline has {len(self.given.channels)} channel(s), and this has {channels}. Learn a new one."

    def baseline(self, channels: int) -> Baseline | None:
        """For a recording with this many channels. A model's own baseline serves any number, as one pooled channel."""
        baseline = self._baseline
        return baseline.pooled if baseline and len(baseline.channels) != channels else baseline

    def usual(self, channel: int, channels: int) -> ChannelBaseline | None:
        baseline = self.baseline(channels)
        return baseline.channels[channel % len(baseline.channels)] if baseline else None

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
            evidence |= compare(spectrum, cues, baseline, own, is_own=self.knows_gain)
            usual = baseline.channels[own]
            is_rounded = cues[EIGHT_BITS] > max(usual.cues.get(EIGHT_BITS, [1])) and spectrum.floor_db < _ROUNDING_DB
            has_other_unit = bool(self.labels) and differ_in_unit(self.labels[channel].unit, usual.unit)
            evidence["other_units"] = float(has_other_unit or (is_rounded and self.knows_gain))
        verdict, probability, may_be_leak, doubt = self.rule.judge(evidence, self.recipe, is_given=bool(self.given))
        return Segment(
            start=span[0],
            end=span[1],
            heard_s=heard_s,
            verdict=verdict,
            probability=probability,
            may_be_leak=may_be_leak,
            doubt=doubt.text if doubt else "",
            doubt_code=doubt.code if doubt else None,
            evidence=evidence,
            quiet_spectrum=spectrum,
        )


def check_baseline(baseline: Baseline, recipe: Recipe) -> Baseline:
    bands, advice = recipe.bands, "Learn the baseline with the model that will use it."
    if baseline.method != recipe.method:
        raise LeakwiseError(f"The baseline is for the {baseline.method} method, not for {recipe.method}. {advice}")
    if baseline.layout != (recipe.method, bands.range_hz, bands.count, bands.floor_from):
        raise LeakwiseError(f"The baseline has other bands than the model. {advice}")
    return baseline


def _check_rule(rule: Rule, recipe: Recipe) -> None:
    cues = {cue.name for cue in (EXCESS, NETWORK, *recipe.cues)}
    for weighting in filter(None, (rule.with_baseline, rule.weighting({}), rule.sound)):
        if unknown := weighting.weights.keys() - cues:
            raise ValueError(f"there is no cue {min(unknown)!r}")
        if not 0.5 <= weighting.confidence < 1:
            raise ValueError(f"its confidence is {weighting.confidence}")
