"""Each site's standing, and the order in which to visit them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median, median_low
from typing import Literal

from leakwise.field.survey.alarms import Episode, Policy, counted_nights, find_episodes
from leakwise.field.survey.nights import Night, levels, quiet_level
from leakwise.field.survey.placing import Place

Status = Literal["alarm", "watch", "unsure", "unconfirmed", "dead", "missing", "cleared", "quiet", "removed"]
LoggerState = Literal["ok", "dead", "missing", "removed"]

NOTABLE_RISE_DB = 6.0
_TIERS = {"alarm": 0, "watch": 1, "unsure": 2, "unconfirmed": 2, "dead": 3, "missing": 3, "cleared": 4, "quiet": 5}
_OVER_USUAL_DB = 3.0
_FULL_MARKS_DB = 20.0
_MIN_PEERS = 3
_MIN_HISTORY, _MAX_HISTORY = 3, 90


@dataclass(slots=True, kw_only=True, eq=False)
class Site:
    """One site's standing. Levels are in dB re full scale, and a field that cannot be known is None."""

    site: str
    rank: int = 0
    status: Status = "missing"
    priority: float = 0.0  # Orders the sites of one status.
    logger: str
    logger_state: LoggerState
    kind: str
    latitude: float | None = None
    longitude: float | None = None
    probability: float | None = None
    floor_db: float | None = None
    spread_db: float | None = None
    rise_db: float | None = None  # Over the site's own history.
    rise_since: date | None = None  # The first night of a rise that has lasted, whatever the verdicts.
    fall_db: float | None = None  # Of an alarm, since it last sounded like a leak.
    above_peers_db: float | None = None  # Over the median of the other loggers of its kind.
    reasons: list[str] = field(default_factory=list)
    nights: list[Night]
    recent: list[Night]  # The last n nights that count.
    episodes: list[Episode]

    @property
    def leak_nights(self) -> int:
        return sum(night.verdict == "leak" for night in self.recent)

    @property
    def leak_since(self) -> date | None:
        return self.episodes[-1].since if self.episodes else None

    @property
    def cleared_on(self) -> date | None:
        return self.episodes[-1].cleared if self.episodes else None

    @property
    def last_heard(self) -> date | None:
        return next((night.date for night in reversed(self.nights) if night.verdict), None)


def assess(place: Place, nights: list[Night], loud_nights: set[date], as_of: date, policy: Policy) -> Site:
    """All that can be said of a site without looking at the others' levels."""
    counted = counted_nights(nights, loud_nights)
    stays = sorted(place.stays, key=lambda stay: stay.start)
    logger = nights[-1].logger if nights else stays[-1].logger
    rate = next((night.sample_rate for night in reversed(nights) if night.sample_rate), None)
    kind = next((stay.kind for stay in reversed(stays) if stay.logger == logger and stay.kind), "")
    site = Site(
        site=place.name,
        logger=logger,
        logger_state=_logger_state(place, nights, as_of, policy),
        kind=kind or (f"{rate:g} Hz" if rate else ""),
        nights=nights,
        recent=counted[-policy.n :],
        episodes=find_episodes(counted, policy),
    )
    if mapped := [stay for stay in stays if stay.latitude is not None]:
        site.latitude, site.longitude = mapped[-1].latitude, mapped[-1].longitude
    # Another logger has another gain, so levels compare only within one logger's stay.
    own = [night for night in counted if night.logger == counted[-1].logger]
    if latest := own[-policy.k :]:
        site.floor_db = median_low(levels(latest))
        site.probability = median_low(night.probability or 0.0 for night in latest)
        site.spread_db = median_low(night.spread_db or 0.0 for night in latest)
        site.rise_since = _rise_since(own[-_MAX_HISTORY:], policy)
        site.rise_db = _rise(site, own[: -policy.k])
        if site.episodes and not site.cleared_on and (leaking := levels(n for n in own if n.verdict == "leak")):
            site.fall_db = min(leaking[-policy.k :]) - site.floor_db
    site.status = _status(site, loud_nights, as_of, policy)
    return site


def _logger_state(place: Place, nights: Sequence[Night], as_of: date, policy: Policy) -> LoggerState:
    if place.left and place.left <= as_of:
        return "removed"
    heard = [night.date for night in nights if night.verdict]
    if heard and (as_of - heard[-1]).days < policy.missing_after:
        return "ok"
    return "dead" if nights and not nights[-1].verdict else "missing"


def _rise_since(own: list[Night], policy: Policy) -> date | None:
    """The start of the longest closing run of nights that all stand out from those before it, noisy ones included."""
    heard = levels(own)
    since, lowest = None, min(heard[-policy.k :])
    for start in range(len(heard) - policy.k, _MIN_HISTORY - 1, -1):
        lowest = min(lowest, heard[start])
        before = sorted(heard[:start])
        quiet, noisy = before[len(before) // 5], before[4 * (len(before) - 1) // 5]
        if lowest >= max(quiet + NOTABLE_RISE_DB, noisy + _OVER_USUAL_DB):
            since = own[start].date
    return since


def _rise(site: Site, earlier: list[Night]) -> float | None:
    if site.floor_db is None or len(earlier) < _MIN_HISTORY:
        return None
    if onset := site.rise_since or (None if site.cleared_on else site.leak_since):
        before = [night for night in earlier if night.date < onset]
        if len(before) >= _MIN_HISTORY:
            return site.floor_db - quiet_level(before[-_MAX_HISTORY:])
    return site.floor_db - quiet_level(earlier[-_MAX_HISTORY:])


def _status(site: Site, loud_nights: set[date], as_of: date, policy: Policy) -> Status:
    if site.episodes and not site.cleared_on:
        return "alarm"
    verdicts = [night.verdict for night in site.recent if not site.cleared_on or night.date >= site.cleared_on]
    leaks = verdicts.count("leak")
    since_leak = verdicts[len(verdicts) - verdicts[::-1].index("leak") :] if leaks else verdicts
    unsettled = leaks > 0 and since_leak.count("no_leak") < policy.k
    doubtful = 2 * verdicts[-policy.k :].count("no_leak") <= len(verdicts[-policy.k :])
    latest = site.recent[-policy.k :]
    suspicious = doubtful and len(verdicts) >= policy.k and 2 * sum(night.is_suspect for night in latest) > policy.k
    risen = doubtful and site.rise_since is not None
    # Rain raises no alarm, but a week of it must not hide a site that sounds like a leak throughout.
    heard = [night for night in site.nights if night.verdict][-policy.n :]
    masked = sum(night.date in loud_nights and night.verdict != "no_leak" for night in heard) == policy.n
    if (unsettled and leaks >= 2) or suspicious or risen:
        return "watch"
    if site.logger_state != "ok":
        return site.logger_state
    if unsettled:
        return "unconfirmed"
    if doubtful or masked:
        return "unsure"
    return "cleared" if site.cleared_on and (as_of - site.cleared_on).days <= 30 else "quiet"


def rank(sites: list[Site], policy: Policy) -> list[Site]:
    """Compare each site with its peers, and put the most urgent first."""
    by_kind = defaultdict(list)
    for site in sites:
        if site.floor_db is not None:
            by_kind[site.kind].append(site)
    for peers in by_kind.values():
        if len(peers) > _MIN_PEERS:
            _compare(peers)
    for site in sites:
        site.priority = _priority(site, policy)
    ordered = sorted(sites, key=lambda site: (_tier(site), -site.priority, site.site))
    for number, site in enumerate(ordered, start=1):
        site.rank = number
    return ordered


def _tier(site: Site) -> int:
    """An alarm that has gone quiet stands until it is judged clear, but is no more urgent than a site to watch."""
    has_faded = not site.leak_nights and (site.fall_db or 0.0) >= NOTABLE_RISE_DB
    return _TIERS.get("watch" if has_faded else site.status, len(_TIERS))


def _compare(peers: list[Site]) -> None:
    peers = sorted(peers, key=lambda site: site.floor_db or 0.0)
    ordered = [site.floor_db or 0.0 for site in peers]
    # Leaving one site out moves the median by at most one place, so only the middle few matter.
    low, high = (len(peers) - 1) // 2 - 1, len(peers) // 2 + 2
    for index, site in enumerate(peers):
        middle = ordered[low:high]
        del middle[min(max(index - low, 0), len(middle) - 1)]
        site.above_peers_db = ordered[index] - median(middle)


def _priority(site: Site, policy: Policy) -> float:
    """From 0 to 100: half for persistence, and a quarter each for the rise and the level among peers."""
    weights = {"leak": 1.0, "no_leak": 0.0}
    persistence = sum(weights.get(night.verdict or "", night.probability or 0.0) for night in site.recent) / policy.n
    rise, level = (min(max((db or 0.0) / _FULL_MARKS_DB, 0.0), 1.0) for db in (site.rise_db, site.above_peers_db))
    return round(50 * persistence + 25 * rise + 25 * level, 1)
