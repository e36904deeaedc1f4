"""A leak only adds sound. Against its baseline a segment is the usual sound, that with a noise added, or neither."""

import math
from collections.abc import Iterator
from statistics import fmean

from leakwise.detection.baseline import LEAST_SPREAD_DB, Baseline, ChannelBaseline
from leakwise.detection.spectrum import QuietSpectrum, power_db
from leakwise.model.verdicts import Verdict
from leakwise.recipes import RECIPES
from leakwise.recipes.evidence import BELOW_BAND, BEYOND_FULL_SCALE, COHERENCE, EXCESS, EXCESS_DB, UNHEARD, Evidence
from leakwise.recipes.reasons import ReasonCode

USUAL = "usual_"  # Before a cue's name in the evidence: its median in the baseline.
FAINT_DB = 3.0  # A source that adds less is weaker than the background itself.
_ONE_PLACE_SPREAD_DB = 3.5  # Of the floor. A baseline that spreads more is of many places, and has no one shape.
_LEAST_POWER_DB = 2.0  # A codec fills in the faint bands, and adds next to no power.
_OCTAVE_DB = 5.0  # One octave must rise this much more than the whole floor, since it does so more often by chance.
_QUIET_NIGHT_DB = 7.0  # The usual sound may lie this far under the baseline.
_BURST_DB = 10.0  # Traffic may stop on the night of a burst. A rise this much greater than any fall still counts.
_OTHER_UNITS_DB = 45.0  # No leak lifts even the rumble this far, and past full scale. Millivolts for volts do.
_NEW_COHERENCE = 0.15  # No change of gain makes two microphones agree this much more.
_CLOSE_SPREADS = 0.5  # Floor bands that fit this closely are no coincidence.
_DIPPED_SPREADS, _LOST_SPREADS = 2.0, 3.7  # At one real place, single bands move by up to 10 dB from day to day.
_LOUDER_SPREADS, _QUIETER_SPREADS = 1.0, 1.5  # Beyond these, a sound is not the usual one.
_USUAL_UNHEARD, _UNHEARD_SPREADS = 0.15, 4.0  # Each further share that is unheard must be made up for by quietness.


def compare(spectrum: QuietSpectrum, cues: Evidence, baseline: Baseline, channel: int, *, is_own: bool) -> Evidence:
    """The evidence that docs/reasons.md lists. `is_own` says whether the baseline is of this sensor, at this gain."""
    usual = baseline.channels[channel]
    excess_db, rise, fall = map(float, baseline.excess(spectrum.levels, channel))
    masked = _UNHEARD_SPREADS * (cues[UNHEARD] - _USUAL_UNHEARD) + min(rise, 0)
    found = {EXCESS.name: rise, "shortfall_spreads": fall, "masked_spreads": masked}
    if is_own:
        found |= {EXCESS_DB: excess_db} | {USUAL + name: values[1] for name, values in usual.cues.items()}
    changes = changes_db(spectrum, usual)
    if len(changes) <= baseline.floor_from:  # A model of format 1 knows only its floor.
        return found
    found["unshared_bands"] = abs(spectrum.levels_db.count(None) - usual.levels_db.count(None))
    if is_own:
        octave = min(baseline.octave, len(changes))
        octaves = (sorted(changes[first : first + octave]) for first in range(len(changes) - octave + 1))
        found["broad_excess_db"] = max([bands[(octave - 1) // 2] for bands in octaves])
    if is_own and usual.floor_spread_db <= _ONE_PLACE_SPREAD_DB * baseline.widening:
        found |= _against_one_place(spectrum, cues, usual, changes)
        leeway, shift = RECIPES[baseline.method].leeway, found["shift_db"]
        found["misfit_spreads"] *= math.sqrt(baseline.widening) / leeway  # Doubt about the shape must not clear a leak.
        quiet_db = _QUIET_NIGHT_DB * (1 if abs(shift - found["below_shift_db"]) <= FAINT_DB else leeway)
        found["shortfall_spreads"] = -shift / max(quiet_db / _QUIETER_SPREADS, usual.floor_spread_db)
        # A place's resonances move from day to day, so means over its bands are steadier than their total.
        mean_rise_db = max(shift, found["broad_excess_db"] - _OCTAVE_DB) - FAINT_DB
        found[EXCESS.name] = max(rise, mean_rise_db / math.hypot(usual.floor_spread_db, LEAST_SPREAD_DB))
        del found["masked_spreads"]  # A leak would show in the shape of what is heard.
    return found


def changes_db(spectrum: QuietSpectrum, usual: ChannelBaseline) -> list[float]:
    """Of each band from the lowest, as far as both hold them."""
    pairs = zip(spectrum.levels_db, usual.levels_db, strict=True)
    return [now - then for now, then in pairs if now is not None and then is not None]


def _against_one_place(heard: QuietSpectrum, cues: Evidence, usual: ChannelBaseline, changes: list[float]) -> Evidence:
    held, floor_from = len(changes), heard.floor_from
    spreads = [math.hypot(spread or 0, LEAST_SPREAD_DB) for spread in usual.spreads_db[:held]]
    shift = fmean(changes[floor_from:])
    strays = [(change - shift) / spread for change, spread in zip(changes, spreads, strict=True)]
    strays = [stray for band, stray in enumerate(strays) if band >= floor_from or stray > 0]  # Nights rumble less.
    misfit = math.hypot(*strays) / math.sqrt(len(strays))
    lost = max([-change / spread for change, spread in zip(changes, spreads, strict=True)])
    parts = slice(floor_from, held), slice(held)
    power = max([power_db(heard.levels_db[part]) - power_db(usual.levels_db[part]) for part in parts])

    # A change of gain moves the sound below the floor's bands too. A leak leaves some of the sound as it was.
    if (below := cues.get(BELOW_BAND.name)) is None:
        below_shift = fmean(changes[: floor_from or held], [spread**-2 for spread in spreads[: floor_from or held]])
        is_floor_unmoved = misfit <= _CLOSE_SPREADS and abs(shift) <= FAINT_DB
        is_anchored = is_floor_unmoved or (sorted(map(abs, changes))[1] <= FAINT_DB and lost <= _DIPPED_SPREADS)
    else:
        least, _, greatest = usual.cues.get(BELOW_BAND.name, (below, below, below))
        below_shift = below - min(max(below, least), greatest)
        is_anchored = shift > FAINT_DB and -FAINT_DB <= below_shift <= shift - FAINT_DB
    is_new_source = cues.get(COHERENCE.name, 0) > max(usual.cues.get(COHERENCE.name, [1])) + _NEW_COHERENCE
    moved_alike = misfit <= 1 and below_shift > shift - FAINT_DB and not is_new_source
    found = {"shift_db": shift, "below_shift_db": below_shift, "misfit_spreads": misfit, "power_excess_db": power}
    found["lost_spreads"] = 0.0 if power + min(changes) > _BURST_DB else lost
    return found | {"moved_alike": float(moved_alike), "same_gain": float(is_anchored or moved_alike)}


def is_one_place(evidence: Evidence) -> bool:
    return "shift_db" in evidence


def changes_of_sensor(evidence: Evidence, verdict: Verdict) -> Iterator[ReasonCode]:
    """Signs that the recorder, its gain or its place is not the baseline's."""
    least_rise_db = min(evidence.get(EXCESS_DB, 0), evidence.get("below_shift_db", math.inf))
    is_out_of_scale = evidence[BEYOND_FULL_SCALE] and least_rise_db > _OTHER_UNITS_DB
    if evidence.get("other_units") or (is_out_of_scale and not evidence.get("moved_alike")):
        yield "other_units"
    most_shift_db = _LEAST_POWER_DB if verdict == "leak" else math.inf
    if evidence.get("moved_alike") and not -_QUIET_NIGHT_DB <= evidence["shift_db"] <= most_shift_db:
        yield "gain_changed"
    if evidence.get("lost_spreads", 0) > _LOST_SPREADS and evidence["broad_excess_db"] > FAINT_DB:
        yield "another_place"
    if verdict == "no_leak" and evidence.get("unshared_bands"):
        yield "missing_bands"


def departures(evidence: Evidence, verdict: Verdict) -> Iterator[ReasonCode]:
    """What keeps the spectrum from being the usual one with a broad noise added or, for `no_leak`, the usual one."""
    if verdict == "leak":
        is_broad = evidence.get("broad_excess_db", math.inf) >= FAINT_DB
        if not is_broad or evidence.get("power_excess_db", math.inf) < _LEAST_POWER_DB:
            yield "narrow"
        return
    if evidence.get("shortfall_spreads", 0) > _QUIETER_SPREADS:
        yield "quieter"
    if evidence.get(EXCESS.name, 0) > _LOUDER_SPREADS:
        yield "louder"
    is_lifted = evidence.get("shift_db", 0) > FAINT_DB and not evidence["moved_alike"]
    if is_lifted or evidence.get("misfit_spreads", 0) > 1:
        yield "changed"
