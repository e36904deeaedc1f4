"""Why a site stands where it does, in a crew's words."""

from datetime import date
from statistics import median

from leakwise.field.survey.alarms import Policy
from leakwise.field.survey.placing import Place
from leakwise.field.survey.ranking import NOTABLE_RISE_DB, Site


def explain(site: Site, place: Place, loud_nights: set[date], as_of: date, policy: Policy) -> list[str]:
    reasons = [*_verdicts(site, policy), *_levels(site)]
    logger = _logger(site, place, as_of)
    reasons = [*logger, *reasons] if site.status == site.logger_state else [*reasons, *logger]
    set_aside = [
        night for night in site.nights[-policy.n :] if night.date in loud_nights and night.verdict != "no_leak"
    ]
    if set_aside:
        reasons.append(
            f"The whole fleet was loud on {_nights(len(set_aside))} of its last {policy.n}, which did not count."
        )
    if site.nights and site.nights[-1].date > as_of:
        reasons.append(f"It has a recording dated {site.nights[-1].date}, long after the rest. Check its clock.")
    if place.note:
        reasons.append(place.note)
    return reasons


def _nights(count: int) -> str:
    return "1 night" if count == 1 else f"{count} nights"


def _verdicts(site: Site, policy: Policy) -> list[str]:
    if not site.recent:
        return []
    verdicts = [night.verdict for night in site.recent]
    of_last = f"of the last {len(verdicts)} nights judged" if len(verdicts) > 1 else "night, the only one judged"
    said = []
    if site.episodes and site.cleared_on:
        said.append(f"The leak heard from {site.leak_since} has been gone since the night of {site.cleared_on}.")
    elif site.episodes:
        before = [night for night in site.nights if night.date < site.episodes[-1].since]
        start = "" if any(night.verdict == "no_leak" for night in before) else ", and perhaps earlier"
        said.append(f"Leak noise since the night of {site.leak_since}{start}.")
    if site.leak_nights:
        said.append(f"It sounded like a leak on {site.leak_nights} {of_last}.")
    if unsure := [night.probability or 0.0 for night in site.recent if night.verdict == "unsure"]:
        said.append(f"The detector was unsure on {len(unsure)} {of_last} (probability {median(unsure):.2f}).")
    if not site.leak_nights and not unsure:
        said.append(f"No leak on {'any' if len(verdicts) > 1 else 1} {of_last}.")
    if site.status == "alarm" and verdicts[-1] != "leak":
        said.append(f"The alarm stands until {policy.k} nights are judged free of leaks.")
    elif site.status in ("watch", "unconfirmed") and site.leak_nights:
        said.append(f"An alarm needs {policy.k} of {policy.n}.")
    return said


def _levels(site: Site) -> list[str]:
    said = []
    if site.rise_db is not None and site.rise_db >= NOTABLE_RISE_DB:
        if site.rise_since:
            said.append(f"Its minimum level rose on the night of {site.rise_since}, and is {site.rise_db:.0f} dB up.")
        else:
            said.append(f"Its minimum level is {site.rise_db:.0f} dB over its own quiet nights.")
    if site.above_peers_db is not None and site.above_peers_db >= NOTABLE_RISE_DB:
        said.append(f"It is {site.above_peers_db:.0f} dB louder than the other loggers of its kind.")
    if site.fall_db is not None and site.fall_db >= NOTABLE_RISE_DB:
        said.append(f"Its level has fallen {site.fall_db:.0f} dB since it last sounded like a leak. Was it repaired?")
    return said


def _logger(site: Site, place: Place, as_of: date) -> list[str]:
    heard = f"since the night of {site.last_heard}" if site.last_heard else "at all"
    name = f"Logger {site.logger}" if site.logger else "Its logger"
    if site.logger_state == "removed":
        return [f"{name} was taken away on {place.left}."]
    if site.logger_state == "missing":
        return [f"{name} is missing: no recording {heard}."]
    if site.logger_state == "dead":
        return [f"{name} is dead: no usable sound {heard}. {site.nights[-1].message}".strip()]
    if site.last_heard and site.last_heard < as_of:
        return [f"No usable recording {heard}."]
    return []
