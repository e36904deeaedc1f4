"""A survey's rows: of sites, of nights, and of what did not match."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.site import Site
from leakwise.reading.tables import plain

SITE_COLUMNS = (
    *("site", "rank", "status", "priority", "leak_nights", "nights_judged", "leak_since", "cleared_on"),
    *("probability", "floor_db", "spread_db", "rise_db", "rise_since", "above_peers_db"),
    *("logger", "logger_state", "last_heard", "kind", "latitude", "longitude", "reasons"),
    *("change", "incident", "correlate_with", "weekly", "finding", "finding_date"),
)
NIGHT_COLUMNS = (
    *("site", "night", "logger", "verdict", "probability", "floor_db", "spread_db"),
    *("fleet_loud", "recordings", "path", "message", "excess_db", "level"),
)
UNMATCHED_COLUMNS = ("what", "name", "logger", "verdict", "reason")
_OWN_HEADINGS = {plain(name) for name in (*SITE_COLUMNS, *NIGHT_COLUMNS, *UNMATCHED_COLUMNS)}


def passed_headings(extra_columns: Sequence[str]) -> list[str]:
    """The headings under which the sites table's own columns pass through. None may be taken for one of ours."""
    return [f"{heading} (sites table)" if plain(heading) in _OWN_HEADINGS else heading for heading in extra_columns]


def _passed_cells(extra: dict[str, str], survey: Survey) -> list[str]:
    return [extra.get(heading, "") for heading in survey.extra_columns]


def site_row(site: Site, survey: Survey) -> dict[str, Any]:
    derived = {
        "nights_judged": len(site.recent),
        "reasons": " ".join(site.reasons),
        "weekly": " ".join(site.weekly) or None,
        "finding": site.visit and site.visit.finding,
        "finding_date": site.visit and site.visit.date,
    }
    row = {name: derived[name] if name in derived else getattr(site, name) for name in SITE_COLUMNS}
    for name, value in row.items():
        if isinstance(value, date):
            row[name] = value.isoformat()
        elif name.endswith("_db") and isinstance(value, float):
            row[name] = round(value, 1) + 0.0  # Adding 0 turns -0.0 into 0.0.
    return row | dict(zip(passed_headings(survey.extra_columns), _passed_cells(site.extra, survey), strict=True))


def night_rows(survey: Survey) -> Iterator[tuple[Any, ...]]:
    for site in survey.sites:
        passed = _passed_cells(site.extra, survey)
        for night in site.nights:
            measures = night.verdict, night.probability, night.floor_db, night.spread_db
            files = night.recordings, night.path, night.message
            is_loud = night.date in survey.loud_nights
            yield site.site, night.date, night.logger, *measures, is_loud, *files, night.excess_db, night.level, *passed


def unmatched_rows(survey: Survey) -> Iterator[tuple[Any, ...]]:
    for each in survey.unmatched:
        yield each.what, each.name, each.logger, each.verdict, each.reason, *_passed_cells(each.extra, survey)
