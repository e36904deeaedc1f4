"""Learning a baseline from results."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from leakwise._support.errors import LeakwiseError
from leakwise.detection.baseline import Baseline, ChannelBaseline
from leakwise.detection.result import ChannelResult, Result, Segment
from leakwise.reading.channel_labels import Label, differ_in_unit, matching_order
from leakwise.recipes import RECIPES

_SEGMENTS_OF_A_RECORDING = 8  # Of each, long or short, so that all have an equal say.
_log = logging.getLogger(__name__)


class _Take(NamedTuple):  # One channel of one recording.
    label: Label
    segments: list[Segment]


def baseline_of(results: Iterable[Result], *, force: bool = False) -> Baseline:
    """The baseline of these recordings. Those that could not be judged are logged and left out."""
    recordings: list[list[_Take]] = []
    example_of: dict[int, str] = {}
    first_cause, leaking = "No recordings were given.", []
    for result in results:
        name = result.path or "a recording"
        if result.status == "ok":
            recordings.append([_take(channel) for channel in result.channels])
            example_of.setdefault(len(result.channels), name)
            leaking += [name] if result.verdict == "leak" else []
        else:
            first_cause = f"{name}: {result.message.removeprefix(f'{name}: ')}"
            _log.warning("Left out of the baseline: %s", first_cause)
    if not recordings:
        raise LeakwiseError(f"A baseline needs a recording that can be judged. {first_cause}")
    if 2 * len(leaking) >= len(recordings) and not force:
        raise LeakwiseError(
            f"{len(leaking)} of {len(recordings)} recording(s), such as {leaking[0]}, sound like a leak, which would "
            "become the usual sound. If there is none, use `leakwise baseline --force` (force=True in Python)."
        )
    if len(example_of) > 1:
        counts = Counter(map(len, recordings))
        kinds = "; ".join(f"{counts[count]} with {count}, such as {name}" for count, name in example_of.items())
        raise LeakwiseError(f"These recordings differ in their channels ({kinds}). Learn a baseline for each kind.")
    labels = [take.label for take in recordings[0]]
    ordered = [[takes[at] for at in matching_order(labels, [take.label for take in takes])] for takes in recordings]
    channels = list(zip(*ordered, strict=True))
    spectra = [[segment.quiet_spectrum for take in takes for segment in take.segments] for takes in channels]
    if not all(spectra):
        dead = spectra.index([])
        raise LeakwiseError(f"Channel {dead} is dead in every recording. Mend it, or leave it out with --columns.")
    baseline = Baseline.from_spectra(spectra, len(recordings))
    return replace(baseline, channels=tuple(map(_described, baseline.channels, channels, strict=True)))


def _take(channel: ChannelResult) -> _Take:
    """Its segments are spread evenly over the recording."""
    count = len(channel.segments)
    places = [(2 * step + 1) * count // (2 * _SEGMENTS_OF_A_RECORDING) for step in range(_SEGMENTS_OF_A_RECORDING)]
    return _Take(Label(channel.name, channel.unit), [channel.segments[place] for place in places] if count else [])


def _described(channel: ChannelBaseline, takes: Sequence[_Take]) -> ChannelBaseline:
    """`channel` with what its spectra do not tell."""
    unit = max((take.label.unit for take in takes), key=bool)
    if other := next((take.label.unit for take in takes if differ_in_unit(take.label.unit, unit)), None):
        raise LeakwiseError(f"Some of these recordings are in {unit!r} and some in {other!r}. Save all in one unit.")
    segments = [segment for take in takes for segment in take.segments]
    cues = {}
    for name in RECIPES[segments[0].quiet_spectrum.method].remembered_cues():
        if values := [round(segment.evidence[name], 2) for segment in segments if name in segment.evidence]:
            cues[name] = min(values), median(values), max(values)
    return replace(channel, name=takes[0].label.name, unit=unit, cues=cues)
