"""The named numbers that describe a segment."""

from dataclasses import dataclass

Evidence = dict[str, float]


@dataclass(frozen=True, slots=True)
class Cue:
    """One named number of a segment's evidence."""

    name: str
    label: str  # In a technician's words.
    unit: str
    towards_leak: int = 0  # +1 if more means a leak, -1 if less does, 0 if the rule does not weigh it.


# The detector measures these for every method.
FLOOR = Cue("floor_db", "noise floor", "dBFS")
EXCESS = Cue("excess_spreads", "rise over the usual level", "spreads", +1)
NETWORK = Cue("network", "network's score", "log-odds", +1)  # Of the median window.
EXCESS_DB = "excess_db"  # Present only with a baseline.
BEYOND_FULL_SCALE = "beyond_full_scale"  # 1 if a sample is, else 0.
EIGHT_BITS = "eight_bits"  # 1 if the samples have no more, else 0.
CLIPPED_SHARE = "clipped_share"  # Of the windows.
# The share of a segment that says nothing. A recipe may give what loud sound masks; the detector adds invalid windows.
UNHEARD = "unheard_share"
# A method whose bands a leak can fill evenly gives these too. They tell such a leak from a change of gain.
BELOW_BAND = Cue("below_band_db", "level of the sound below the band", "dBFS")
COHERENCE = Cue("coherence", "coherence with another microphone", "of 1")  # 0 if there is none to compare with.
