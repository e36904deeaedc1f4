"""Bringing a format 1 description up to date. The network, its weights and the card stay as they are."""

import math
from statistics import fmean
from typing import Any

from leakwise.recipes import RECIPES, make_recipe
from leakwise.recipes.evidence import EXCESS, FLOOR, MASKING_GUARDS, NETWORK, SENSOR_GUARDS

_DECILE_SPAN = 2.56  # Standard deviations from the 10th to the 90th percentile.
_OLD_PERSISTENCE = 3
# As in format 1 of a baseline.
_LEAST_SPREAD_DB, _IGNORED_RISE_DB = 2.0, 3.0
_GAIN_SPREAD_DB, _UNKNOWN_GAIN_CONFIDENCE = 7.0, 0.9


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 weighed the floor in dBFS. Its usual no-leak floor, which `adapt` moved, becomes the baseline."""
    settings = dict(stored["recipe"])
    if settings["persistence"] == _OLD_PERSISTENCE:
        del settings["persistence"]  # Nobody chose it, so the method's present default applies.
    recipe, old = make_recipe(**settings), stored["rule"]
    low, high = old["usual"]["no_leak"][FLOOR.name]
    floor_db, spread_db = (low + high) / 2, (high - low) / _DECILE_SPAN
    unknown = [None] * recipe.bands.count
    baseline = {
        "leakwise_baseline": 1,
        "method": recipe.method,
        "band_hz": recipe.bands.range_hz,
        "floor_from": recipe.bands.floor_from,
        "channels": [{"levels_db": unknown, "spreads_db": unknown, "floor_db": floor_db, "floor_spread_db": spread_db}],
        "recordings": 0,
    }
    known = {cue.name for cue in (FLOOR, NETWORK, *recipe.cues)}
    rule = {
        "with_baseline": _weighting(old, floor_db, spread_db, [NETWORK.name]) | {"confidence": old["leak_above"]},
        "guards": {guard.name: guard.limit for guard in (*SENSOR_GUARDS, *recipe.guards, *MASKING_GUARDS)},
        "usual": {label: {n: r for n, r in ranges.items() if n in known} for label, ranges in old["usual"].items()},
    }
    # A copy of a model that was shipped has never heard its user's sensor.
    if stored["name"] in RECIPES and "summary" in stored["card"] and "adaptation" not in stored["card"]:
        gain_free = [name for name in old["overall"]["weights"] if name in known and name != FLOOR.name]
        weighting = _weighting(old, floor_db, math.hypot(spread_db, _GAIN_SPREAD_DB), gain_free)
        rule["unknown_gain"] = {
            "weighting": weighting | {"confidence": _UNKNOWN_GAIN_CONFIDENCE},
            "spread_db": _GAIN_SPREAD_DB,
            "gain_free_middle": sum(weighting["weights"][name] * _middle(old, name) for name in gain_free),
        }
    network_floor_db = floor_db if recipe.hears_level else None
    return stored | {"recipe": settings, "rule": rule, "baseline": baseline, "network_floor_db": network_floor_db}


def _weighting(old: dict[str, Any], floor_db: float, spread_db: float, kept: list[str]) -> dict[str, Any]:
    """The same log-odds, with the floor as an excess in spreads, and each cue that is not `kept` at its middle."""
    weights, bias = dict(old["overall"]["weights"]), old["overall"]["bias"]
    per_db = weights.pop(FLOOR.name, 0.0)
    bias += per_db * (floor_db + _IGNORED_RISE_DB)
    bias += sum(weight * _middle(old, name) for name, weight in weights.items() if name not in kept)
    new = {name: weight for name, weight in weights.items() if name in kept}
    return {"weights": new | {EXCESS.name: per_db * math.hypot(spread_db, _LEAST_SPREAD_DB)}, "bias": bias}


def _middle(old: dict[str, Any], cue: str) -> float:
    return fmean(end for ranges in old["usual"].values() for end in ranges[cue])
