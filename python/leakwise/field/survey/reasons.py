"""Why a site stands where it does, in a crew's words."""

from collections.abc import Iterator
from itertools import takewhile

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.ranking import Assessment, Fleet


def explain(assessed: Assessment, fleet: Fleet) -> list[str]:
    """The first sentence gives the cause of the status."""
    sound = list(_sound(assessed, fleet))
    logger = list(_logger(assessed, fleet))
    is_about_logger = assessed.site.status in ("dead", "missing", "removed")
    leading = logger if is_about_logger else [*sound, *logger]
    return [*leading, *_visit(assessed), *_set_aside(assessed, fleet), *_cautions(assessed, fleet)]


def _sound(assessed: Assessment, fleet: Fleet) -> Iterator[str]:
    site, history, period, policy = assessed.site, assessed.history, fleet.period, fleet.policy
    of_last = f"of the last {period.count(len(site.recent))} judged"
    if site.status == "alarm":
        yield from _alarm(assessed, fleet)
    elif site.leak_nights and site.status in ("watch", "unconfirmed"):
        raised = sum(each.level == "raised" for each in history.recent)
        if raised:
            yield f"Louder than usual on {raised} {of_last}. An alarm needs {policy.k} of {policy.n}."
        else:
            yield f"It sounded like a leak on {site.leak_nights} {of_last}, but has not risen."
    elif site.status == "cleared":
        heard = "that it had always had" if site.cleared_on == history.fell_on else f"heard from {site.leak_since}"
        yield f"The noise {heard} has been gone since {site.cleared_on}."
        if site.cleared_on == history.fell_on and not site.visit:
            yield f"If nothing was repaired, check that the {period.sensor} is in place."
    elif site.status == "unsure" and len(history.nights) < policy.k:
        yield f"Only {period.count(len(history.nights))} so far. A baseline needs {policy.k}."
    elif site.status == "unsure":
        yield f"Its last {period.count(policy.k)} were drowned by {period.shared_noise}."
    elif site.status == "quiet":
        yield "No rise over its usual sound."
        if site.above_peers_db is None and not any(night.verdict == "no_leak" for night in site.recent):
            yield f"There are too few {period.sensor}s of its kind to tell whether it has always leaked."
    if assessed.is_loud_for_kind and not site.rise_since:
        yield f"Always loud: {site.above_peers_db:.0f} dB over the other {period.sensor}s of its kind."


def _alarm(assessed: Assessment, fleet: Fleet) -> Iterator[str]:
    site, history, period = assessed.site, assessed.history, fleet.period
    latest = [each.level for each in history.recent[-1:]]
    if site.rise_since and latest == ["raised"] and site.rise_db is not None:
        yield f"{site.rise_db:.0f} dB over its usual sound since the {period.name} of {site.rise_since}."
    elif history.nights and site.leak_since == history.nights[0].date:
        yield f"It has sounded like a leak since its first {period.name}, {site.leak_since}, and perhaps earlier."
    else:
        yield f"In alarm since the {period.name} of {site.leak_since}."
        if history.alarm_is_in_baseline and not site.is_confirmed:
            yield f"Its present {period.sensor} has never heard it quiet. If it was repaired, add that to the findings."
    if latest == ["usual"] and site.is_confirmed:
        yield "Its sound is as usual. If the leak was repaired, add that to the findings."
    elif latest and latest != ["raised"]:
        yield f"It is quieter now. The alarm stands until {period.count(fleet.policy.k)} are back to usual."
    if site.correlate_with:
        yield f"{period.pair_advice} here and {site.correlate_with}."


def _visit(assessed: Assessment) -> Iterator[str]:
    site, history = assessed.site, assessed.history
    if site.visit is None:
        return
    said = _found(site.visit)
    if history.is_loud_after_repair:
        yield f"{said}, but the noise is still there."
    elif history.stood_down and site.status == "quiet":
        yield f"{said}. It is stood down until its sound rises again."
    elif history.stood_down and site.status == "alarm":
        yield f"{said}, but it has risen since."
    else:
        yield f"{said}."


def _found(visit: Visit) -> str:
    words = {
        "leak": "Confirmed as a leak",
        "repaired": "Repaired",
        "known_noise": "Put down to a known noise",
        "nothing_found": "Nothing was found",
    }
    return f"{words[visit.finding]} on {visit.date}" + (f" ({visit.note})" if visit.note else "")


def _set_aside(assessed: Assessment, fleet: Fleet) -> Iterator[str]:
    site, period, n = assessed.site, fleet.period, fleet.policy.n
    if site.weekly:
        yield f"Loud every {', '.join(site.weekly)}: a weekly pattern, such as {period.weekly_noise}."
    shared = sum(each.level == "shared" for each in assessed.history.heard[-n:])
    if shared and site.status != "unsure":
        yield f"{shared} of its last {period.count(n)} looked like {period.shared_noise}, which many sites shared."


def _logger(assessed: Assessment, fleet: Fleet) -> Iterator[str]:
    site, history, period = assessed.site, assessed.history, fleet.period
    heard = f"since the {period.name} of {site.last_heard}" if site.last_heard else "at all"
    name = f"{period.sensor.capitalize()} {site.logger}" if site.logger else f"Its {period.sensor}"
    if site.logger_state == "removed":
        yield f"{name} was taken away on {assessed.place.left}."
    elif site.logger_state == "missing":
        yield f"{name} is missing: no recording {heard}."
    elif site.logger_state == "dead":
        yield f"{name} is dead: no usable sound {heard}. {site.nights[-1].message}".strip()
    elif site.logger_state == "not_listening":
        *_, first = takewhile(lambda each: each.level not in ("usual", "raised"), reversed(history.heard))
        fall = f"{-history.recent[-1].comparison.excess_db:.0f} dB under its usual sound"
        yield f"{name} is not listening: {fall} since the {period.name} of {first.night.date}."
        yield "Check that it is in place."
    elif site.last_heard and site.last_heard < fleet.as_of:
        yield f"No usable recording {heard}."


def _cautions(assessed: Assessment, fleet: Fleet) -> Iterator[str]:
    nights = assessed.site.nights
    if nights and nights[-1].date > fleet.as_of:
        yield f"It has a recording dated {nights[-1].date}, long after the rest. Check its clock."
    if assessed.place.note:
        yield assessed.place.note
