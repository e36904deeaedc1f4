"""A reason is a sentence for people, which may be reworded, and a stable word for programs."""

from typing import Literal, NamedTuple

# docs/reasons.md says what each means.
ReasonCode = Literal[
    "band_rose", "loud_and_leak_like", "usual_sound", "quiet_and_unlike_leak", "network_decided", "other_units",
    "missing_bands", "another_place", "gain_changed", "changed", "narrow", "louder", "quieter", "physical_units",
    "clipping", "droning", "knocking", "tonal", "wandering", "airborne", "fading", "upsampled", "masked", "sweeping",
    "pulsing", "close_tones", "self_noise", "outside_sound", "needs_baseline", "borderline", "unlike_leak", "leak_like",
    "too_brief", "comes_and_goes", "mostly_lost", "partly_read", "no_sound", "sensor_lost", "stopped", "channel",
    "excess", "floor", "network", "tones_left_out", "coherent", "bursts", "unrecorded",
]  # fmt: skip

_BASELINE = "A baseline would settle it: give recordings without a leak to --baseline (baseline= in Python)."
_AGAIN, _RELEARN = "Record again when that has stopped.", "Check the recorder, or learn the baseline again."
# What stands in the way of a verdict, and what would settle it. Names in braces are the evidence's.
DOUBTS: dict[ReasonCode, str] = {
    "other_units": "Its samples have another unit than the baseline's, or fewer bits. Save both in the same way.",
    "missing_bands": "It or its baseline is sampled too slowly to hold bands in which a leak may lie. Use one rate.",
    "another_place": "Some bands have fallen while others have risen, and a leak takes nothing away. This is not the "
    "place or the recorder that the baseline heard. Learn a new one.",
    "gain_changed": f"It is the same sound, moved by {{shift_db:+.0f}} dB in every band, as by a new gain. {_RELEARN}",
    "changed": "Its spectrum is not the usual one, and a lower or automatic gain may hide a leak in it. Check the "
    "sensor and the recorder. If they are as before, add recordings like this one to the baseline.",
    "narrow": f"Only a few bands, or faint ones, have risen, as from a bearing, insects or a codec. {_AGAIN}",
    "louder": "It does not sound like a leak, but is loud enough to hide one. Record again at a quieter time.",
    "quieter": f"It is far quieter than usual: the sensor is not listening, or has a lower gain. {_RELEARN}",
    "physical_units": f"The samples go beyond 1, so they are in physical units and have no known level. {_BASELINE}",
    "clipping": "Hum or rumble overdrives the recorder, and the distortion is a hiss of its own. Lower the gain.",
    "droning": f"Its level is more constant than any noise's, so it is a tone, as of a siren or a pump. {_AGAIN}",
    "knocking": f"It is made of knocks or clicks, as from a piston, a meter or a bearing, or broken by gaps. {_AGAIN}",
    "tonal": f"It is made of tones, as from a pump, a motor drive or noise suppression, and is no hiss. {_AGAIN}",
    "wandering": "The added sound's level wanders, as traffic's does and a leak's does not. Record again at night.",
    "airborne": f"It neither rings as a pipe does nor is quite steady, so it may be rain or machinery. {_AGAIN}",
    "fading": "All of its sound fades or is muted for a while, which can hide a leak. Score an unedited recording.",
    "upsampled": "Part of the band lacks even a sensor's own hiss: it was upsampled or filtered. Score the original.",
    "masked": "Passing noise, tones or dropouts hide too much of it to rule a leak out. Record at a quieter time.",
    "sweeping": f"The ultrasound is a sweeping tone, as from a ranging sensor, and no hiss. {_AGAIN}",
    "pulsing": f"The ultrasound is a train of pulses, as from an insect or a valve, or is muted in part. {_AGAIN}",
    "close_tones": f"The ultrasound is a dense comb of tones, as from power electronics, and no hiss. {_AGAIN}",
    "self_noise": f"A recorder could make this hiss itself, and so could a leak. {_BASELINE}",
    "outside_sound": f"The hiss may be the recorder's own, or may come from outside and be a leak. {_BASELINE}",
    "needs_baseline": f"The sensor's gain is unknown, so its level cannot settle this. {_BASELINE}",
    "borderline": "It lies between what is usual and what a leak would be. Record again.",
    "unlike_leak": f"Some of it has risen, but as a whole it is unlike a leak. The gain may have changed. {_RELEARN}",
    "leak_like": "Its level shows no leak, but it may sound like one. Learn a baseline at this very place and gain.",
    "too_brief": "For {heard_s:g} s it sounds like a leak, but a leak must last {needed_s:g} s. Record for longer.",
    "comes_and_goes": "It sounds like a leak for {heard_s:g} s in all, but comes and goes: a leak must last "
    "{needed_s:g} s on end. To count such a sound, give --min-leak {longest_s:g} (min_leak_s= in Python).",
    "mostly_lost": "Most of the recording could not be judged. Check the recorder, and record again.",
    "partly_read": "Part of the recording could not be read, and a leak may lie there. Copy or export it again.",
    "sensor_lost": "The channel that raised the alarm can no longer be judged. Check its sensor.",
    "no_sound": "No sound has come for {silent_s:g} s. The next that does will settle it.",
}


class Reason(NamedTuple):
    code: ReasonCode
    text: str


def doubt(code: ReasonCode, **evidence: float) -> Reason:
    return Reason(code, DOUBTS[code].format_map(evidence))
