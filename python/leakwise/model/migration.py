"""Bringing an earlier description up to date. The network, its weights and the card stay as they are."""

import math
from statistics import fmean
from typing import Any

from leakwise.recipes import RECIPES, make_recipe
from leakwise.recipes.evidence import EXCESS, FLOOR, NETWORK

_DECILE_SPAN = 2.56  # Standard deviations from the 10th to the 90th percentile.
_OLD_PERSISTENCE = 3
# As in format 1 of a baseline.
_LEAST_SPREAD_DB, _IGNORED_RISE_DB = 2.0, 3.0
_GAIN_SPREAD_DB, _UNKNOWN_GAIN_CONFIDENCE = 7.0, 0.9
# By method and guard of format 2: the verdict that it withheld, and the doubt that does its work now.
_SHARED = {
    "physical_units": ("leak", "physical_units"),
    "loud": ("no_leak", "louder"),
    "not_listening": ("no_leak", "quieter"),
    "mostly_unheard": ("no_leak", "masked"),
}
_SUCCESSORS = {
    "water": {
        "tones": ("leak", "droning"),
        "gliding": ("leak", "tonal"),
        "knocking": ("leak", "knocking"),
        "unsteady": ("leak", "wandering"),
        "airborne": ("leak", "airborne"),
        "faded": ("no_leak", "fading"),
        "upsampled": ("no_leak", "upsampled"),
    },
    "ultrasonic": {
        "sweep": ("leak", "sweeping"),
        "clicks": ("leak", "knocking"),
        "pulses": ("leak", "pulsing"),
        "comb": ("leak", "tonal"),
        "lines": ("leak", "close_tones"),
        "narrow": ("leak", "narrow"),
    },
}


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] == 1:
        stored = _from_format_1(stored)
    return _from_format_2(stored) if stored["format"] <= 2 else stored


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 listed the guards in use, and kept the cues that no gain can change among those for an unknown gain."""
    old, recipe = stored["rule"], make_recipe(**stored["recipe"])
    rule = {"with_baseline": old["with_baseline"], "usual": old["usual"], "dropped": {}}
    for name, (verdict, code) in (_SHARED | _SUCCESSORS[recipe.method]).items():
        if name not in old["guards"]:  # It cost too much in training.
            rule["dropped"].setdefault(verdict, []).append(code)
    rule["least_network"] = old["guards"].get("unlike_a_leak")
    if gain := old.get("unknown_gain"):
        follow_gain = (EXCESS.name, NETWORK.name) if recipe.hears_level else (EXCESS.name,)
        weights = {name: weight for name, weight in gain["weighting"]["weights"].items() if name not in follow_gain}
        rule["unknown_gain"] = {"weighting": gain["weighting"], "spread_db": gain["spread_db"]}
        rule["sound"] = {"weights": weights, "bias": -gain["gain_free_middle"]} if weights else None
    return stored | {"rule": rule}


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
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
        "guards": dict.fromkeys(_SHARED | _SUCCESSORS[recipe.method]),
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
