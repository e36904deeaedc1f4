"""The user's table of what crews found."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

from leakwise._support.errors import LeakwiseError
from leakwise._support.paths import FilePath
from leakwise.field.survey.cells import is_day_first, parse_time
from leakwise.field.survey.site_table import is_remark
from leakwise.reading import Row, read_table
from leakwise.reading.tables import plain

Outcome = Literal["leak", "repaired", "known_noise", "nothing_found"]

_COLUMNS = {
    "site": ["site name", "site id", "location", "logger", "logger id", "name", "address"],
    "date": ["visit date", "date visited", "visited", "visited on", "date of visit", "day"],
    "finding": ["findings", "found", "outcome", "result"],
    "note": ["notes", "comment", "comments", "remark", "remarks"],
}
_SPELLINGS: dict[str, Outcome] = {
    **dict.fromkeys(["leak", "leakfound", "leakconfirmed", "confirmed"], "leak"),
    **dict.fromkeys(["repaired", "repair", "fixed", "leakrepaired"], "repaired"),
    **dict.fromkeys(["knownnoise"], "known_noise"),
    **dict.fromkeys(["nothingfound", "nothing", "noleak", "noleakfound"], "nothing_found"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Visit:
    """What a crew found on one visit.

    Attributes
    ----------
    site : str
        The site's name or its logger's id, as the table spells it.
    date : date
        The day of the visit. The night of that date is the first one after it.
    finding : "leak", "repaired", "known_noise" or "nothing_found"
    note : str

    Examples
    --------
    >>> Visit(site="Mill Lane", date=date(2024, 3, 9), finding="repaired").found_leak
    True
    """

    site: str
    date: date
    finding: Outcome
    note: str = ""

    @property
    def found_leak(self) -> bool:
        """Whether there was a leak, mended or not."""
        return self.finding in ("leak", "repaired")


def read_findings(path: FilePath) -> list[Visit]:
    """In order of date. Of one day's findings, a repair comes last."""
    rows = read_table(path, _COLUMNS, required=("site", "date", "finding"))
    day_first = is_day_first(row["date"] for row in rows)
    try:
        visits = [_visit(row, day_first) for row in rows if not is_remark(row, "site", is_free_text=False)]
    except ValueError as error:
        raise LeakwiseError(f"{path}: {error}") from error
    return sorted(dict.fromkeys(visits), key=lambda each: (each.date, each.found_leak, each.finding == "repaired"))


def _visit(row: Row, day_first: bool | None) -> Visit:
    if not row["site"]:
        raise ValueError(f"Row {row.number} names no site. Fill it in or delete it.")
    outcome = None if "?" in row["finding"] else _SPELLINGS.get(plain(row["finding"]))
    if outcome is None:
        known = ", ".join(get_args(Outcome))
        raise ValueError(f"Row {row.number}: the finding {row['finding']!r} is not known. Write one of {known}.")
    try:
        day = parse_time(row["date"], day_first).date()
    except ValueError as error:
        raise ValueError(
            f"Row {row.number}: cannot read the date {row['date']!r}: {error}. Write YYYY-MM-DD."
        ) from error
    return Visit(site=" ".join(row["site"].split()), date=day, finding=outcome, note=row["note"])
