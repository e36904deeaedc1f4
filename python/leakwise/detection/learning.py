"""Learning a baseline from results."""

import logging
from collections import Counter
from collections.abc import Iterable

from leakwise._support.errors import LeakwiseError
from leakwise.detection.baseline import Baseline
from leakwise.detection.result import ChannelResult, Result
from leakwise.detection.spectrum import QuietSpectrum

_SPECTRA_OF_A_RECORDING = 8  # Of each, long or short, so that all have an equal say.
_log = logging.getLogger(__name__)


def baseline_of(results: Iterable[Result]) -> Baseline:
    """The baseline of these recordings. Those that could not be judged are logged and left out."""
    recordings: list[list[list[QuietSpectrum]]] = []
    example_of: dict[int, str] = {}
    first_cause = "No recordings were given."
    for result in results:
        name = result.path or "a recording"
        if result.status == "ok":
            recordings.append([_spectra(channel) for channel in result.channels])
            example_of.setdefault(len(result.channels), name)
        else:
            first_cause = f"{name}: {result.message.removeprefix(f'{name}: ')}"
            _log.warning("Left out of the baseline: %s", first_cause)
    if not recordings:
        raise LeakwiseError(f"A baseline needs a recording that can be judged. {first_cause}")
    if len(example_of) > 1:
        counts = Counter(map(len, recordings))
        kinds = "; ".join(f"{counts[count]} with {count}, such as {name}" for count, name in example_of.items())
        raise LeakwiseError(f"These recordings differ in their channels ({kinds}). Learn a baseline for each kind.")
    channels = [[spectrum for spectra in channel for spectrum in spectra] for channel in zip(*recordings, strict=True)]
    if not all(channels):
        dead = channels.index([])
        raise LeakwiseError(f"Channel {dead} is dead in every recording. Mend it, or leave it out with --columns.")
    return Baseline.from_spectra(channels, len(recordings))


def _spectra(channel: ChannelResult) -> list[QuietSpectrum]:
    """Spread evenly over the recording."""
    count = len(channel.segments)
    places = [(2 * step + 1) * count // (2 * _SPECTRA_OF_A_RECORDING) for step in range(_SPECTRA_OF_A_RECORDING)]
    return [channel.segments[place].quiet_spectrum for place in places] if count else []
