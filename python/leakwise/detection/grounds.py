"""The reasons of a result. The first always supports its verdict."""

from collections.abc import Iterator
from statistics import fmean

from leakwise.detection.baseline import ChannelBaseline
from leakwise.detection.comparison import FAINT_DB, changes_db
from leakwise.detection.events import Conclusion
from leakwise.detection.result import Segment
from leakwise.recipes.evidence import EXCESS, EXCESS_DB
from leakwise.recipes.reasons import Reason


def grounds(conclusion: Conclusion, usual: ChannelBaseline | None) -> Iterator[Reason]:
    segment = conclusion.typical
    if conclusion.verdict != "unsure":
        yield _for_leak(segment, usual) if conclusion.verdict == "leak" else _for_no_leak(segment)
    if conclusion.remark:
        yield conclusion.remark
    if conclusion.verdict == "unsure" and segment.doubt:
        yield Reason(segment.doubt_code or "unrecorded", segment.doubt)
    if (excess_db := segment.evidence.get(EXCESS_DB)) is not None:
        side = "under" if excess_db < 0 else "over"
        yield Reason("excess", f"Its noise floor is {abs(excess_db):.0f} dB {side} the baseline.")


def _for_leak(segment: Segment, usual: ChannelBaseline | None) -> Reason:
    if usual is None or EXCESS_DB not in segment.evidence:
        return Reason("loud_and_leak_like", "It sounds like a leak, and is as loud as one at any usual gain.")
    spectrum = segment.quiet_spectrum
    floor_bands = len(spectrum.levels_db) - spectrum.floor_from  # All that a model of format 1 knows of.
    changes = changes_db(spectrum, usual) or [0.0] * spectrum.floor_from + [segment.evidence[EXCESS_DB]] * floor_bands
    if (most_db := max(changes)) < FAINT_DB:
        return Reason("network_decided", "It is no louder than usual, but the network hears a leak in it.")
    first = last = changes.index(most_db)
    while first > 0 and changes[first - 1] > most_db / 2:
        first -= 1
    while last + 1 < len(changes) and changes[last + 1] > most_db / 2:
        last += 1
    (bottom, top), bands = spectrum.band_hz, len(spectrum.levels_db)
    low, high = (float(f"{bottom * (top / bottom) ** (band / bands):.2g}") for band in (first, last + 1))
    rise_db = fmean(changes[first : last + 1])
    return Reason("band_rose", f"A steady noise lifts {low:,.0f}-{high:,.0f} Hz by {rise_db:.0f} dB over the baseline.")


def _for_no_leak(segment: Segment) -> Reason:
    if EXCESS_DB not in segment.evidence:
        return Reason("quiet_and_unlike_leak", "It is unlike a leak, and quieter than one at any usual gain.")
    if segment.evidence[EXCESS.name] > 1:
        return Reason("network_decided", "It is louder than usual, but the network hears no leak in it.")
    return Reason("usual_sound", "It is the usual sound, with nothing steady added.")
