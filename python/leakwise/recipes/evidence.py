"""The named numbers that describe a segment, and the limits on them that withhold a verdict."""

from dataclasses import dataclass
from typing import Literal

Evidence = dict[str, float]


@dataclass(frozen=True, slots=True)
class Cue:
    """One named number of a segment's evidence."""

    name: str
    label: str  # In a technician's words.
    unit: str
    towards_leak: int = 0  # +1 if more means a leak, -1 if less does, 0 if the rule does not weigh it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Guard:
    """A limit on one cue, past which one verdict becomes `unsure`. A model's file holds the limits that it uses."""

    name: str
    withholds: Literal["leak", "no_leak"]
    cue: str
    side: Literal["above", "below"]
    limit: float
    reason: str  # One line: what stands in the way, and what would settle it.
    # "unusual": not where the spectrum is the baseline's own. "unknown place": not with a baseline of this very place.
    # "unknown gain": only without a baseline.
    applies: Literal["always", "unusual", "unknown place", "unknown gain"] = "always"


# The detector measures these for every method.
FLOOR = Cue("floor_db", "noise floor", "dBFS")
EXCESS = Cue("excess_spreads", "rise over the usual level", "spreads", +1)
NETWORK = Cue("network", "network's score", "log-odds", +1)  # Of the median window.
EXCESS_DB = "excess_db"  # Present only with a baseline.
SHORTFALL = "shortfall_spreads"
BASELINE_SPREAD = "baseline_spread_db"
MISMATCH = "mismatch_db"  # The band that lies furthest from the baseline, either way.
BROAD_EXCESS = "broad_excess_db"  # The excess that half of the floor's bands reach.
BEYOND_FULL_SCALE = "beyond_full_scale"  # 1 if a sample is, else 0.
CLIPPED_SHARE = "clipped_share"  # Of the windows.
# The share of a segment that says nothing. A recipe may give what loud sound masks; the detector adds invalid windows.
UNHEARD = "unheard_share"

NETWORK_GUARD = Guard(
    name="unlike_a_leak",
    withholds="leak",
    cue=NETWORK.name,
    side="below",
    limit=-3.0,
    reason="It is loud enough for a leak, but sounds more like rain or machinery. Record again when that has stopped.",
)
UNITS_GUARD = Guard(
    name="physical_units",
    withholds="leak",
    cue=BEYOND_FULL_SCALE,
    side="above",
    limit=0.5,
    reason="The samples go beyond 1, so they are in physical units and their level says nothing. Give a baseline "
    "in the same units (--baseline).",
    applies="unknown gain",
)
SENSOR_GUARDS = (
    Guard(
        name="not_listening",
        withholds="no_leak",
        cue=SHORTFALL,
        side="above",
        limit=1.5,
        reason="It is far quieter than usual: the sensor is not listening, or has a lower gain. Check its mounting and "
        "cable, or give a baseline of its own (--baseline).",
    ),
    UNITS_GUARD,
)
MASKING_GUARDS = (
    Guard(
        name="mostly_unheard",
        withholds="no_leak",
        cue=UNHEARD,
        side="above",
        limit=0.6,
        reason="Loud noise, fades or dropouts hide most of it. Record again at a quieter time.",
    ),
    Guard(
        name="loud",
        withholds="no_leak",
        cue=EXCESS.name,
        side="above",
        limit=1.0,
        reason="It does not sound like a leak, but is loud enough to hide one. Record again at a quieter time.",
    ),
)
