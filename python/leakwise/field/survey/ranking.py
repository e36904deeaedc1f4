"""Each site's status, and the order in which to visit them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median_low

from dateutil.parser import parserinfo

from leakwise.field.survey.history import Heard, History
from leakwise.field.survey.makes import Make, learn_makes
from leakwise.field.survey.memory import Learn
from leakwise.field.survey.nights import Level, Night, middle_night
from leakwise.field.survey.passing import loud_weekdays, rainy_nights
from leakwise.field.survey.periods import Period
from leakwise.field.survey.placing import Place
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.site import Change, LoggerState, Site, Status
from leakwise.reading.tables import plain

_TIERS = {"alarm": 0, "watch": 1, "unsure": 2, "unconfirmed": 2, "dead": 3, "missing": 3, "cleared": 4, "quiet": 5}
_CLEARED_DAYS = 30  # How long a cleared site is listed as such.
_WORSE_DB = 3.0  # Twice the power.


@dataclass(frozen=True, slots=True, kw_only=True)
class Fleet:
    """What the sites share on one night."""

    as_of: date
    policy: Policy
    period: Period
    rainy: frozenset[date]
    makes: Mapping[str, Make]


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment:
    """A site's standing, and what it rests on."""

    site: Site
    place: Place
    history: History
    is_loud_for_kind: bool


def survey_fleet(places: Sequence[Place], as_of: date, policy: Policy, period: Period) -> Fleet:
    rainy = rainy_nights([_judged(place) for place in places])
    return Fleet(as_of=as_of, policy=policy, period=period, rainy=rainy, makes=learn_makes(places))


def _judged(place: Place) -> list[Night]:
    return [night for night in place.nights if night.verdict]


def assess(place: Place, fleet: Fleet, learn: Learn) -> Assessment:
    def make_of(night: Night) -> Make | None:
        return fleet.makes.get(plain(place.kind_of(night.logger, night.sample_rate)))

    judged = _judged(place)
    weekdays = loud_weekdays(judged, fleet.rainy)
    history = History(
        judged, _set_aside(judged, weekdays, fleet), place.visits, make_of, fleet.policy, fleet.period, learn
    )
    logger = place.nights[-1].logger if place.nights else place.stays[-1].logger
    position = next((stay for stay in reversed(place.stays) if stay.latitude is not None), None)
    ends = [history.episodes[-1].cleared if history.episodes else None, history.fell_on]
    site = Site(
        site=place.name,
        logger=logger,
        logger_state=_logger_state(place, history, fleet),
        kind=place.kind_of(logger, judged[-1].sample_rate if judged else None),
        latitude=position.latitude if position else None,
        longitude=position.longitude if position else None,
        cleared_on=None if history.alarm else max(filter(None, ends), default=None),
        weekly=tuple(parserinfo.WEEKDAYS[day][1] for day in sorted(weekdays)),
        visits=place.visits,
        extra=place.extra,
        nights=place.nights,
        episodes=history.episodes,
    )
    is_loud_for_kind = False
    if judged:
        make = make_of(judged[-1])
        _measure(site, history, make, fleet.policy)
        is_loud_for_kind = not history.stood_down and _is_always_loud(history, make)
    site.status = _status(site, history, is_loud_for_kind, fleet)
    site.priority = _priority(site)
    return Assessment(site=site, place=place, history=history, is_loud_for_kind=is_loud_for_kind)


def _is_always_loud(history: History, make: Make | None) -> bool:
    return make is not None and make.is_exceeded_by(middle_night(history.usual().nights))


def _set_aside(nights: list[Night], loud_days: frozenset[int], fleet: Fleet) -> dict[date, Level]:
    """On a main, a weekly noise is no leak. In a plant it may be one, and it is the idle days that say nothing."""
    days = loud_days if fleet.period.always_pressurised or not loud_days else set(range(7)) - loud_days
    set_aside: dict[date, Level] = {night.date: "weekly" for night in nights if night.date.weekday() in days}
    return set_aside | dict.fromkeys(fleet.rainy, "shared")


def _logger_state(place: Place, history: History, fleet: Fleet) -> LoggerState:
    if place.left and place.left <= fleet.as_of:
        return "removed"
    if not history.nights or (fleet.as_of - history.nights[-1].date).days >= fleet.policy.missing_after:
        return "dead" if place.nights and not place.nights[-1].verdict else "missing"
    latest = [each.level for each in history.recent[-fleet.policy.k :]]
    return "not_listening" if latest.count("low") == fleet.policy.k else "ok"


def _measure(site: Site, history: History, make: Make | None, policy: Policy) -> None:
    site.recent = [each.night for each in history.recent]
    site.leak_nights = sum(_is_leak_night(each, history) for each in history.recent)
    site.usual_before, site.usual_for_kind = history.usual(), make.usual if make else None
    latest = site.recent[-policy.k :] or [history.nights[-1]]
    site.floor_db = median_low(night.floor_db or 0.0 for night in latest)
    site.probability = median_low(night.probability or 0.0 for night in latest)
    site.spread_db = median_low(night.spread_db or 0.0 for night in latest)
    if history.alarm and not history.alarm_is_in_baseline:
        site.rise_since = history.alarm.since
    if history.recent and len(history.nights) > policy.k:
        site.rise_db = median_low(each.comparison.excess_db for each in history.recent[-policy.k :])
    if make:
        site.above_peers_db = make.excess_db(middle_night(latest))


def _is_leak_night(heard: Heard, history: History) -> bool:
    """Raised, or like a leak by itself where no crew has accepted that sound."""
    return heard.level == "raised" or (heard.night.verdict == "leak" and not history.stood_down)


def _status(site: Site, history: History, is_loud_for_kind: bool, fleet: Fleet) -> Status:
    k = fleet.policy.k
    if history.alarm:
        return "alarm"
    is_unsettled = any(_is_leak_night(each, history) for each in history.recent[-k:])
    if (is_unsettled and site.leak_nights >= 2) or history.is_loud_after_repair or is_loud_for_kind:
        return "watch"
    if site.logger_state != "ok":
        return "dead" if site.logger_state == "not_listening" else site.logger_state
    if is_unsettled:
        return "unconfirmed"
    if site.cleared_on and (fleet.as_of - site.cleared_on).days <= _CLEARED_DAYS and not history.stood_down:
        return "cleared"
    is_masked = all(each.level == "shared" for each in history.heard[-k:])
    is_too_new = len(history.nights) < k and site.above_peers_db is None and history.nights[-1].verdict != "no_leak"
    return "unsure" if is_masked or is_too_new else "quiet"


def _priority(site: Site) -> float:
    """Decibels over its baseline. A lasting rise starts at 50, since it is better evidence than being loud."""
    if site.rise_since:
        return round(50 + min(max(site.rise_db or 0.0, 0.0), 50), 1)
    return round(min(max(site.rise_db or 0.0, site.above_peers_db or 0.0, 0.0), 50), 1)


def in_order(sites: list[Site]) -> list[Site]:
    """Most urgent first. Also sets each site's `rank`."""
    ordered = sorted(sites, key=lambda site: (_tier(site), -site.priority, site.site, site.logger))
    for number, site in enumerate(ordered, start=1):
        site.rank = number
    return ordered


def _tier(site: Site) -> int:
    return _TIERS.get(site.status, len(_TIERS))


def change_between(before: Site | None, now: Site) -> Change | None:
    was = before.status if before else None
    if now.status == "alarm" and was != "alarm":
        return "new"
    if now.status in ("watch", "dead", "missing") and was not in ("alarm", "watch", now.status):
        return "new" if before or now.status == "watch" else None
    if (was == "alarm" and now.status != "alarm") or (was == "watch" and now.status == "cleared"):
        return "cleared"
    if before and now.status == "alarm" and (now.rise_db or 0.0) - (before.rise_db or 0.0) >= _WORSE_DB:
        return "worse"
    return None
