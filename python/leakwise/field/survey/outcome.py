"""What a survey returns."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import get_args

from leakwise.archive import Summary
from leakwise.field.survey.incidents import Incident
from leakwise.field.survey.periods import Period
from leakwise.field.survey.placing import Unmatched
from leakwise.field.survey.policy import Policy
from leakwise.field.survey.site import Site, Status


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Survey:
    """A fleet's standing on one night. `survey["Mill Lane"]` is the site with that name, or with that logger.

    Attributes
    ----------
    sites : list of Site
        Most urgent first.
    as_of : date
        The last night.
    incidents : list of Incident
    loud_nights : frozenset of date
        The nights that were set aside as rain.
    unmatched : list of Unmatched
    recordings, unused : int
        How many there were, and how many could not be judged or have no time or logger.
    models, notes : tuple of str
        The models that scored them, and cautions about the survey as a whole.
    extra_columns : tuple of str
        The headings of the sites table's own columns.
    policy : Policy
    scoring : Summary or None
        Of the recordings that were scored into the output folder.

    Examples
    --------
    >>> from leakwise import survey
    >>> rows = [
    ...     {"path": f"{site}/2024030{day}.wav", "status": "ok", "verdict": "unsure", "floor_db": level}
    ...     for site, levels in {"Quay": [-60] * 4 + [-48] * 3, "Pier": [-45] * 7}.items()
    ...     for day, level in enumerate(levels, start=2)
    ... ]
    >>> found = survey(rows)
    >>> found.counts, [site.site for site in found.changed]
    ({'alarm': 1, 'quiet': 1}, ['Quay'])
    """

    sites: list[Site] = field(repr=False)
    as_of: date
    policy: Policy
    period: Period = field(repr=False)
    incidents: list[Incident]
    loud_nights: frozenset[date]
    unmatched: list[Unmatched] = field(repr=False)
    recordings: int
    unused: int
    models: tuple[str, ...]
    notes: tuple[str, ...]
    extra_columns: tuple[str, ...] = ()
    scoring: Summary | None = None

    def __getitem__(self, name: str) -> Site:
        named = [site for site in self.sites if site.site == name]
        for site in named or (site for site in self.sites if site.logger == name):
            return site
        raise KeyError(name)

    @property
    def counts(self) -> dict[str, int]:
        """How many sites have each status, most urgent first."""
        found = Counter(site.status for site in self.sites)
        return {status: found[status] for status in get_args(Status) if found[status]}

    @property
    def changed(self) -> list[Site]:
        """The sites that are new, worse or cleared since the night before, most urgent first."""
        return [site for site in self.sites if site.change]

    @property
    def visited_alarms(self) -> tuple[int, int]:
        """How many of the alarms that a crew visited were leaks, and how many were visited."""
        found = [alarm.was_leak for site in self.sites for alarm in site.episodes if alarm.was_leak is not None]
        return sum(found), len(found)
