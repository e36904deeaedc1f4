"""What a survey returns."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import get_args

from leakwise.archive import Summary
from leakwise.field.survey.alarms import Policy
from leakwise.field.survey.placing import Unmatched
from leakwise.field.survey.ranking import Site, Status


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Survey:
    """A fleet's standing on the night of `as_of`. `survey["Mill Lane"]` is that site."""

    sites: list[Site]  # Most urgent first.
    as_of: date
    policy: Policy
    loud_nights: frozenset[date]  # Loud across the fleet, and so no evidence of a leak.
    unmatched: list[Unmatched]
    recordings: int
    unused: int  # Recordings that could not be judged, or that have no time or logger.
    models: tuple[str, ...]
    notes: tuple[str, ...]  # Cautions about the survey as a whole.
    scoring: Summary | None = None  # Of the recordings that were scored into the output folder.

    def __getitem__(self, name: str) -> Site:
        for site in self.sites:
            if site.site == name:
                return site
        raise KeyError(name)

    @property
    def counts(self) -> dict[str, int]:
        """How many sites have each status, most urgent first."""
        found = Counter(site.status for site in self.sites)
        return {status: found[status] for status in get_args(Status) if found[status]}
