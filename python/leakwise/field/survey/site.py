"""One site's standing."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from leakwise.field.survey.findings import Visit
from leakwise.field.survey.history import Episode
from leakwise.field.survey.nights import Night
from leakwise.field.survey.usual import Usual

Status = Literal["alarm", "watch", "unsure", "unconfirmed", "dead", "missing", "cleared", "quiet", "removed"]
LoggerState = Literal["ok", "not_listening", "dead", "missing", "removed"]
Change = Literal["new", "worse", "cleared"]


@dataclass(slots=True, kw_only=True, eq=False)
class Site:
    """One site's standing. Levels are in dB, and what cannot be known is None.

    Attributes
    ----------
    site, logger, kind : str
        Its name, its latest logger, and that logger's make.
    rank : int
        From 1, the most urgent.
    status : str
        "alarm", "watch", "unsure", "unconfirmed", "dead", "missing", "cleared", "quiet" or "removed".
    change : "new", "worse", "cleared" or None
        Since the night before.
    priority : float
        From 0 to 100. It orders the sites of one status.
    reasons : list of str
        Why, in sentences.
    logger_state : str
        "ok", "not_listening", "dead", "missing" or "removed".
    probability, floor_db, spread_db : float or None
        The medians of its last k nights that count.
    rise_db, above_peers_db : float or None
        Those nights over its own baseline, and over that of its kind.
    rise_since : date or None
        The first night of a lasting rise over its own baseline.
    leak_nights : int
        How many of `recent` were raised, or sounded like a leak.
    cleared_on : date or None
        The first night after its last alarm, or after a noise that it had always had.
    weekly : tuple of str
        The days of the week on which it is loud.
    visits : list of Visit
        What crews found, in order of date.
    incident, correlate_with
        The number of its `Incident`, and the other site of the pair to correlate.
    latitude, longitude : float or None
        WGS 84 degrees.
    extra : dict
        The sites table's own columns.
    nights, recent : list of Night
        All of them, and the last n that count.
    episodes : list of Episode
        Its alarms.

    Examples
    --------
    >>> from leakwise import survey
    >>> rows = [
    ...     {"path": f"Quay/2024030{day}.wav", "status": "ok", "verdict": "unsure", "floor_db": level}
    ...     for day, level in enumerate([-60, -61, -60, -60, -48, -48, -48], start=2)
    ... ]
    >>> site = survey(rows)["Quay"]
    >>> site.status, site.change, site.leak_since, round(site.rise_db)
    ('alarm', 'new', datetime.date(2024, 3, 5), 12)
    """

    site: str
    rank: int = 0
    status: Status = "missing"
    change: Change | None = None
    priority: float = 0.0
    logger: str
    logger_state: LoggerState
    kind: str
    latitude: float | None = None
    longitude: float | None = None
    probability: float | None = None
    floor_db: float | None = None
    spread_db: float | None = None
    rise_db: float | None = None
    rise_since: date | None = None
    above_peers_db: float | None = None
    leak_nights: int = 0
    cleared_on: date | None = None
    weekly: tuple[str, ...] = ()
    visits: list[Visit] = field(default_factory=list)
    incident: int | None = None
    correlate_with: str | None = None
    extra: dict[str, str] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    nights: list[Night] = field(repr=False)
    recent: list[Night] = field(default_factory=list, repr=False)
    episodes: list[Episode] = field(default_factory=list)
    usual_before: Usual | None = field(default=None, repr=False)  # Its own baseline, and its kind's, for the report.
    usual_for_kind: Usual | None = field(default=None, repr=False)

    @property
    def leak_since(self) -> date | None:
        """The first night of its last alarm."""
        return self.episodes[-1].since if self.episodes else None

    @property
    def last_heard(self) -> date | None:
        """The last night with a recording that could be judged."""
        return next((night.date for night in reversed(self.nights) if night.verdict), None)

    @property
    def visit(self) -> Visit | None:
        """The latest."""
        return self.visits[-1] if self.visits else None

    @property
    def is_confirmed(self) -> bool:
        """Whether a crew has found a leak that is not yet repaired."""
        return self.visit is not None and self.visit.finding == "leak"
