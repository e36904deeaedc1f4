"""The parts of the rule that simulation cannot teach: a simulated place never differs from day to day."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.detection.rule import Rule, Weighting
from leakwise.evaluation.outcomes import Outcome
from leakwise.model.file import Model
from leakwise.recipes.evidence import EXCESS, NETWORK
from leakwise.training.trials import baseline_for_model, score_clips, trusting_its_baseline


@dataclass(frozen=True, kw_only=True)
class Levels:
    """The `[levels]` table of a settings file, for recordings whose sites each have a recorder of their own."""

    pinned: bool = False  # False fits the rule to the recordings, against one baseline for all.
    # The log-odds with a baseline. Where its spread is least, 4 dB over it is even odds, and each decibel adds 1.
    excess_weight: float = 2.0
    bias: float = -1.0
    network_weight: float = 0.15  # At its surest, the network is worth a decibel either way.
    least_network: float = -7.0  # Under these log-odds `leak` is withheld. The network's never fall below -6.9.
    # Without a baseline the guards already keep out what a recorder could make itself, so the rule may be bold. A hiss
    # too loud for any recorder leaves the network undecided, so `leak` asks only that it is over `network_middle`.
    unknown_gain_confidence: float = 0.7
    network_middle: float = -1.0

    def __post_init__(self) -> None:
        if self.excess_weight <= 0 or self.network_weight < 0 or not 0.5 <= self.unknown_gain_confidence < 1:
            raise LeakwiseError(f"{self}: the weights must be positive, and the confidence from 0.5 to under 1.")

    def applied_to(self, rule: Rule) -> Rule:
        if not self.pinned:
            return rule
        weights = {EXCESS.name: self.excess_weight, NETWORK.name: self.network_weight}
        rule = replace(rule, with_baseline=Weighting(weights=weights, bias=self.bias), least_network=self.least_network)
        if fitted := rule.unknown_gain:
            weighting = replace(fitted.weighting, confidence=self.unknown_gain_confidence)
            sound = Weighting(weights={NETWORK.name: 1.0}, bias=-self.network_middle)
            rule = replace(rule, unknown_gain=replace(fitted, weighting=weighting), sound=sound)
        return rule


def against_own_baselines(model: Model, clips: Sequence[Clip]) -> list[Outcome]:
    """Judge the second half of each clip against the first halves of its site's no-leak clips."""
    sites: dict[str | None, list[Clip]] = defaultdict(list)
    for clip in clips:
        sites[clip.group].append(clip)
    outcomes = []
    for site, own in sites.items():
        first = [replace(clip, samples=clip.samples[:, : clip.samples.shape[1] // 2]) for clip in own]
        second = [replace(clip, samples=clip.samples[:, clip.samples.shape[1] // 2 :]) for clip in own]
        try:
            baseline = baseline_for_model(model, first)
        except LeakwiseError as error:
            raise LeakwiseError(
                f"[levels] pinned = true needs a no_leak recording of {2 * model.recipe.min_valid_s:g} s or more from "
                f"each site, and {site} has none. {error}"
            ) from error
        own_model = trusting_its_baseline(replace(model, baseline=baseline.to_dict()))
        outcomes += score_clips(own_model, second)
    return outcomes
