"""What `adapt` needs to move the model to a plant from as little as one recording of normal running."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leakwise._support.errors import LeakwiseError
from leakwise.datasets.clips import Clip
from leakwise.datasets.splits import fewest_groups
from leakwise.detection.detector import Detector
from leakwise.model.file import Model
from leakwise.recipes.base import Recipe
from leakwise.simulation.ultrasonic.mixing import mix_leak

PARTS = 3  # Unbroken parts of a recording; each stays on one side of a split.
_MOST_STRETCHES = 120  # Of each label.
_TRAINING_SNR_DB = (6.0, 40.0)
_TRIED_SNR_DB = range(30, -1, -3)
_TRIES, _FOUND_SHARE = 20, 0.9


def stretches(clips: Sequence[Clip], recipe: Recipe) -> list[Clip]:
    """One clip a segment, spread evenly over long recordings. With too few sites to hold one out, parts stand in."""
    sites, labels = [clip.group or clip.name for clip in clips], [clip.leak for clip in clips]
    enough_sites = (fewest_groups(sites, labels) if len(set(labels)) > 1 else len(set(sites))) >= PARTS
    cut = []
    for clip, site in zip(clips, sites, strict=True):
        size = min(round(recipe.segment_s * clip.sample_rate), clip.samples.shape[1])
        count = clip.samples.shape[1] // max(1, size)
        cut += [
            replace(
                clip,
                name=f"{clip.name} at {index * recipe.segment_s:g} s",
                samples=clip.samples[:, index * size : (index + 1) * size],
                group=site if enough_sites else f"{site}, part {index * PARTS // count + 1}",
            )
            for index in range(count)
        ]
    if len(cut) < PARTS and not any(labels):
        raise LeakwiseError(
            f"There is only {sum(clip.duration_s for clip in clips):.1f} s of normal running, too little to hold any "
            f"out. Give at least {PARTS * recipe.segment_s:g} s; a minute is better."
        )
    kept = []
    for leak in sorted(set(labels)):
        same = [clip for clip in cut if clip.leak == leak]
        kept += [same[index] for index in np.linspace(0, len(same) - 1, min(len(same), _MOST_STRETCHES)).astype(int)]
    return kept


def with_leak(clip: Clip, recipe: Recipe, snr_db: float, rng: np.random.Generator) -> Clip:
    samples = mix_leak(clip.samples, clip.sample_rate, snr_db, rng, band=recipe.band)  # type: ignore[attr-defined]
    return replace(clip, name=f"{clip.name}, with a simulated leak", samples=samples, leak=True, simulated=True)


def with_simulated_leaks(clips: Sequence[Clip], recipe: Recipe, seed: int) -> list[Clip]:
    """Each stretch of normal running as it is, and with a leak."""
    rng = np.random.default_rng(seed)
    snrs_db = rng.permutation(np.geomspace(*_TRAINING_SNR_DB, len(clips)))  # Mostly faint: those are the hard ones.
    return [*clips, *(with_leak(clip, recipe, snr, rng) for clip, snr in zip(clips, snrs_db, strict=True))]


def findings(checks: Sequence[tuple[Model, Sequence[Clip]]]) -> dict[str, Any]:
    """False alarms on stretches that each model never heard, and the weakest simulated leak that is found in them."""

    def is_leak(model: Model, clip: Clip) -> bool:
        return Detector(model).score(clip.samples, clip.sample_rate).verdict == "leak"

    normal = [(model, clip) for model, held_out in checks for clip in held_out if not clip.leak]
    if not normal:
        return {}
    rng, weakest = np.random.default_rng(0), f"none, up to {_TRIED_SNR_DB[0]} dB above the background"
    tried = [normal[index * len(normal) // _TRIES] for index in range(_TRIES)]
    for snr_db in _TRIED_SNR_DB:
        found = sum(is_leak(model, with_leak(clip, model.recipe, snr_db, rng)) for model, clip in tried)
        if found < _FOUND_SHARE * _TRIES:
            break
        weakest = f"{snr_db} dB above the steady background in the band"
    alarms = sum(is_leak(model, clip) for model, clip in normal)
    return {
        "False alarms": f"{alarms} of {len(normal)} held-out stretches of normal running",
        "Weakest simulated leak found 9 times in 10": weakest,
    }
