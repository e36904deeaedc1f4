"""The sentences that locating a leak and measuring a speed share."""

from leakwise.field.location.correlation import Correlation
from leakwise.field.location.sensors import SensorPairs


def why_untrusted(correlation: Correlation, sensors: SensorPairs) -> str:
    """Why a correlation gives no delay to trust, and what to do. It starts in lower case."""
    if correlation.outcome == "unusable":
        return sensors.faults[0]
    if correlation.outcome == "no_peak":
        return (
            "the correlation has no clear peak. "
            "Record for longer or on more nights, at a quieter hour, or with the sensors closer together."
        )
    if correlation.outcome == "zero_delay":
        return (
            "both channels hold the same sound at the same instant. Crosstalk, an unplugged input and joint-stereo "
            "coding do that, and so does a source midway, whose sound reaches both sensors together. "
            "Check the cables, move one sensor by a few metres and record again."
        )
    if change := correlation.change:
        end_to_end = " with the recordings end to end" if len(sensors.pairs) > 1 else ""
        return (
            f"it goes from {1000 * change.before_s:.1f} to {1000 * change.after_s:.1f} ms at about {change.at_s:.1f} s"
            f"{end_to_end}. A recorder lost samples, a clock jumped, or one noise gave way to another. Record again."
        )
    return "the sensors share a passing noise, not a lasting one. Record again."


def remarks(correlation: Correlation, sensors: SensorPairs) -> list[str]:
    """What was done to the recordings on the way."""
    said = []
    if len(sensors.pairs) > 1:
        said.append(f"{len(sensors.pairs)} recordings were combined.")
    if sensors.pairs:
        said += [f"Left out: {fault}" for fault in sensors.faults]
    if correlation.drift and correlation.outcome == "trusted":
        pace = "fast" if correlation.drift > 0 else "slow"
        said.append(
            f"Sensor b's clock ran {1e6 * abs(correlation.drift):.1f} ppm {pace}; "
            "this was corrected, taking the clocks as right at the start."
        )
    if correlation.crosstalk:
        said.append("A peak at zero delay was set aside as crosstalk.")
    return said
