"""What is measured of a hiss, and the limits past which it is not called a leak, or not cleared."""

from leakwise.recipes.evidence import BROAD_EXCESS, FLOOR, Cue, Guard

# Unrelated noise reaches about 0.17 by chance, and a jet in an echoing room seldom stays under 0.3.
COHERENT = 0.3
# The noisiest recorders known make -43 dBFS in the band. Add 12 dB of gain, and 3 dB for a hump.
LOUDEST_SELF_NOISE_DB = -28.0

MIRROR = Cue("mirror", "likeness to an image of audible sound", "of 1")
# In the order in which the core's `summarise` gives them.
MEASURED = (
    Cue("rise_db", "band's rise over the sound below it", "dB"),
    Cue("spread_db", "band's unsteadiness", "dB"),
    Cue("pulsing_db", "fall of the hiss between fast pulses", "dB"),
    Cue("tone_db", "strongest tone in the band", "dB"),
    Cue("comb_db", "mean height of tones in the band", "dB"),
    Cue("lines_db", "depth between close spectral lines", "dB"),
    Cue("peakiness_db", "peakiness beyond that of noise", "dB"),
    Cue("sweep", "likeness to a gliding tone", "of 1"),
    Cue("coherence", "coherence with another microphone", "of 1"),  # 0 if there is none to compare with.
    Cue("cliff_db", "drop at the top of the audio range", "dB"),
    Cue("shelf_db", "drop there from a level shelf", "dB"),
    Cue("upper_db", "level in the middle of the band", "dBFS"),
    Cue("total_db", "level of the whole sound", "dBFS"),
    MIRROR,
)
EXTERNAL = Cue("external", "hiss cannot be the recorder's own", "(1 is yes)")

_GIVE_BASELINE = "A baseline would settle it: give recordings without a leak to --baseline (baseline= in Python)."
_SELF_NOISE = f"A recorder could make this hiss itself, and so could a leak. {_GIVE_BASELINE}"


def _not_a_hiss(name: str, cue: str, limit: float, sound: str) -> Guard:
    reason = f"The ultrasound is {sound}, and not a steady hiss. Record again when that has stopped."
    return Guard(name=name, withholds="leak", cue=cue, side="above", limit=limit, reason=reason)


GUARDS = (
    # Each limit lies well clear of what steady noise of any smooth colour reads, which is given beside it.
    _not_a_hiss("sweep", "sweep", 0.3, "a sweeping tone, as from a ranging sensor"),  # 0.12
    _not_a_hiss("clicks", "peakiness_db", 2.0, "a fast train of clicks, as from a bearing or sparking"),  # 0
    _not_a_hiss("pulses", "pulsing_db", 5.0, "a train of pulses, as from an insect or a valve"),  # 0 to 2
    _not_a_hiss("comb", "comb_db", 10.0, "a dense comb of tones, as from power electronics"),  # 1
    _not_a_hiss("lines", "lines_db", 3.0, "a dense comb of tones, as from power electronics"),  # 0 to 1
    Guard(
        name="narrow",
        withholds="leak",
        cue=BROAD_EXCESS,
        side="below",
        limit=3.0,  # A source that adds less is weaker than the background itself.
        reason="Less than half of the band has risen, as with insects or a worn bearing, whereas a gas jet fills it. "
        "Record again when that has stopped.",
    ),
    Guard(
        name="self_noise",
        withholds="leak",
        cue=EXTERNAL.name,
        side="below",
        limit=0.5,
        reason=_SELF_NOISE,
        applies="unknown gain",
    ),
    Guard(
        name="one_microphone",
        withholds="no_leak",
        cue="coherence",
        side="below",
        limit=0.01,
        reason=_SELF_NOISE,
        applies="unknown gain",
    ),
    Guard(
        name="external",
        withholds="no_leak",
        cue=EXTERNAL.name,
        side="above",
        limit=0.5,
        reason=f"Steady ultrasound reaches the microphones from outside, and could hide a leak. {_GIVE_BASELINE}",
        applies="unknown gain",
    ),
    Guard(
        name="noisy",
        withholds="no_leak",
        cue=FLOOR.name,
        side="above",
        limit=-64.0,  # Echoes can make a jet incoherent. Over a quiet recorder's noise, a faint one is this loud.
        reason=_SELF_NOISE,
        applies="unknown gain",
    ),
)
