"""The water method's cues and guards, and its evidence in words."""

from collections.abc import Sequence

from leakwise.recipes.evidence import FLOOR, NETWORK, Cue, Evidence, Guard

AIRBORNE = Cue("airborne_db", "likeness to rain or machinery", "dB")
KURTOSIS = Cue("kurtosis", "spikiness of the calm moments", "")
COMB = Cue("comb_db", "close tones of a slow machine", "dB")
CUES = (
    Cue("hiss_share_db", "hiss, against the whole sound", "dB", +1),
    Cue("tone_share", "share of tones in the hiss", "", -1),
    # Steadiness tells a leak from rain, but between pipes it mostly tells night from day. So it only guards.
    Cue("wander_db", "wandering of the level", "dB"),
    Cue("ringing_db", "ringing of the pipe", "dB"),
    AIRBORNE,
    KURTOSIS,
    Cue("hum_share", "share of tones in the whole sound", ""),
    COMB,
    Cue("flicker", "coming and going of each pitch", ""),
    Cue("top_share_db", "high notes, against all over 190 Hz", "dB"),
    Cue("depth_db", "deepest hole in the spectrum", "dB"),
    Cue("fade_db", "change of all bands together", "dB"),
    Cue("spread_db", "loud moments over quiet ones", "dB"),
)

_MOST_GAUSSIAN_KURTOSIS = 4.0
_TONES = "Narrow tones carry most of the sound, as from a pump or mains hum. Record again with the pump off."
_COMB = "It holds a comb of close tones, as from a slow pump or engine. Record again with that off."
GUARDS = (
    Guard(name="tones", withholds="leak", cue="tone_share", side="above", limit=0.5, reason=_TONES),
    # Pipes ring at low frequencies, so more is allowed of the whole sound than of the hiss.
    Guard(name="hum", withholds="leak", cue="hum_share", side="above", limit=0.9, reason=_TONES),
    # A pipe's resonances fall in step by chance, and read up to about 2.5.
    Guard(name="comb", withholds="leak", cue=COMB.name, side="above", limit=3.0, reason=_COMB),
    # A jet's noise is the sum of countless eddies, so it is Gaussian and reads 3. Knocks read more.
    Guard(
        name="knocking",
        withholds="leak",
        cue=KURTOSIS.name,
        side="above",
        limit=_MOST_GAUSSIAN_KURTOSIS,
        reason="It is loud, but made of knocks or ticks, as from a piston pump or a meter. Record again with that off.",
    ),
    Guard(
        name="unsteady",
        withholds="leak",
        cue="wander_db",
        side="above",
        limit=2.5,
        reason="It is loud enough for a leak, but its level wanders, and a leak's does not. Record again at night.",
    ),
    # Steady noise of any colour reads 1 - pi / 4, about 0.21.
    Guard(
        name="gliding",
        withholds="leak",
        cue="flicker",
        side="above",
        limit=0.3,
        reason="Its pitches come and go, as from a pump that changes speed. Record again with that off.",
    ),
    Guard(
        name="smooth",
        withholds="leak",
        cue="ringing_db",
        side="below",
        limit=1.4,
        reason="It is loud, but lacks a pipe's resonances, as a sensor's own hiss or rain does. A baseline would "
        "settle it (--baseline).",
        applies="unknown gain",
    ),
    Guard(
        name="airborne",
        withholds="leak",
        cue=AIRBORNE.name,
        side="above",
        limit=0.5,
        reason="It is loud, but neither rings as a pipe does nor is quite steady, so it may be rain or machinery. Give "
        "a baseline of this very place (--baseline), or record again later.",
        applies="unknown place",
    ),
    # Traffic leaves some band alone, if only the sensor's own hiss. A fade or a mute moves them all.
    Guard(
        name="faded",
        withholds="no_leak",
        cue="fade_db",
        side="above",
        limit=5.0,
        reason="All of its sound fades or is muted for a while, which can hide a leak. Score an unedited recording.",
    ),
    # Gaps too brief to find lower the floor. Noise that is there for a share s of the time has a kurtosis of 3 / s.
    Guard(
        name="broken_up",
        withholds="no_leak",
        cue=KURTOSIS.name,
        side="above",
        limit=_MOST_GAUSSIAN_KURTOSIS,
        reason="Even its calm moments are broken up, by ticks or brief dropouts, which can hide a leak. Check the "
        "recorder, or give a baseline of this very place (--baseline).",
        applies="unusual",
    ),
    # Tones stand out where a pipe is quiet, so their share is weighed against a leak. But a pump can lie over one.
    Guard(
        name="tones_over_hiss",
        withholds="no_leak",
        cue="tone_share",
        side="above",
        limit=0.3,
        reason="Tones, as from a pump, lie over its noise, which could be a leak's. A baseline would settle it "
        "(--baseline).",
        applies="unknown gain",
    ),
    Guard(
        name="only_tones",
        withholds="no_leak",
        cue="tone_share",
        side="above",
        limit=0.9,
        reason="It holds almost nothing but tones, as from a pump or a stuck recorder. Check both, and record again.",
        applies="unusual",
    ),
    Guard(
        name="rolled_off",
        withholds="no_leak",
        cue="top_share_db",
        side="below",
        limit=-24.0,
        reason="It has almost no high notes, so the sensor may not pass them. Give a baseline from this very sensor.",
        applies="unusual",
    ),
    Guard(
        name="upsampled",
        withholds="no_leak",
        cue="depth_db",
        side="above",
        limit=58.0,
        reason="Part of the band is empty, without even a sensor's own hiss: it was upsampled or filtered. Score the "
        "original.",
    ),
)
# By a part of a feature's name; the first that fits. The rest measure loudness.
_MEANINGS = {
    "delta": "change",
    "mfcc": "timbre",
    "frequency": "pitch",
    "skewness": "lopsidedness",
    "kurtosis": "spikiness",
    "factor": "spikiness",
}


def describe(evidence: Evidence, hiss_band: Sequence[float]) -> list[str]:
    low, high = hiss_band
    wander_db = evidence["wander_db"]
    steadiness = "is steady" if wander_db < 1.5 else "varies a little" if wander_db < 3 else "comes and goes"
    hiss_share = 10 ** (evidence["hiss_share_db"] / 10)
    sentences = [
        f"In the quiet stretches the noise floor at {low:g}-{high:g} Hz is {evidence[FLOOR.name]:.0f} dBFS.",
        f"The noise {steadiness}: the quieter stretches differ by {wander_db:.1f} dB.",
        f"Hiss, rather than rumble or tones, makes up {hiss_share:.0%} of the sound.",
        f"The network hears {'a leak' if evidence[NETWORK.name] >= 0 else 'no leak'} most of the time.",
    ]
    if evidence["hum_share"] > 0.5:
        sentences.append(f"Narrow tones, left out of the floor, carry {evidence['hum_share']:.0%} of the sound.")
    return sentences


def feature_in_words(name: str) -> str:
    """What a feature measures, then its own name."""
    meaning = next((meaning for part, meaning in _MEANINGS.items() if part in name), "loudness")
    return f"{meaning} ({name.replace('_', ' ')})"
