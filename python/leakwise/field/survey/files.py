"""A survey's output folder."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise.archive import guard_cell
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.ranking import Site
from leakwise.field.survey.report import GENERATOR, render_report
from leakwise.field.survey.sounds import Sounds

RESULTS = "results.csv"
_SITE_COLUMNS = (
    *("site", "rank", "status", "priority", "leak_nights", "nights_judged", "leak_since", "cleared_on"),
    *("probability", "floor_db", "spread_db", "rise_db", "rise_since", "above_peers_db"),
    *("logger", "logger_state", "last_heard", "kind", "latitude", "longitude", "reasons"),
)
_NIGHT_COLUMNS = (
    *("site", "night", "logger", "verdict", "probability", "floor_db", "spread_db"),
    *("fleet_loud", "recordings", "path", "message"),
)
_UNMATCHED_COLUMNS = ("what", "name", "logger", "verdict", "reason")
# What the top of each file holds if leakwise wrote it, and nobody has added a column since.
_MARKS = {
    "sites.csv": ",".join(_SITE_COLUMNS) + "\r\n",
    "nights.csv": ",".join(_NIGHT_COLUMNS) + "\r\n",
    "unmatched.csv": ",".join(_UNMATCHED_COLUMNS) + "\r\n",
    "sites.geojson": f'"generator": "{GENERATOR}"',
    "report.html": f'content="{GENERATOR}"',
}


def outputs(folder: Path) -> list[Path]:
    return [folder / name for name in (*_MARKS, RESULTS)]


def _is_ours(path: Path) -> bool:
    with open(path, "rb") as file:
        top, mark = file.read(1000), _MARKS[path.name].encode()
    return top.startswith(mark) if path.suffix == ".csv" else mark in top


def check_folder(folder: Path, *, sites_table: FilePath | None, force: bool) -> None:
    """Refuse now, before an hour of scoring, whatever could not be written afterwards."""
    if folder.exists() and not folder.is_dir():
        raise LeakwiseError(f"{folder} is a file. A survey writes several, so name a folder.")
    for path in outputs(folder):
        if sites_table and path.exists() and path.samefile(sites_table):
            raise LeakwiseError(f"The survey would write over its own sites table, {path}. Choose another folder.")
        if path.name in _MARKS:
            check_output(path, force=force, is_ours=_is_ours)


def write_survey(survey: Survey, folder: Path, sounds: Sounds, clips: int) -> None:
    page = render_report(survey, sounds, clips)
    _write_csv(folder / "sites.csv", _SITE_COLUMNS, (_site_row(site).values() for site in survey.sites))
    _write_csv(folder / "nights.csv", _NIGHT_COLUMNS, _night_rows(survey))
    unmatched = ([getattr(each, name) for name in _UNMATCHED_COLUMNS] for each in survey.unmatched)
    _write_csv(folder / "unmatched.csv", _UNMATCHED_COLUMNS, unmatched)
    map_path = folder / "sites.geojson"
    if any(site.latitude is not None for site in survey.sites):
        _write_text(map_path, json.dumps(_geojson(survey), ensure_ascii=False, allow_nan=False))
    elif map_path.exists() and _is_ours(map_path):
        map_path.unlink()  # An old map would show old alarms beside the new report.
    _write_text(folder / "report.html", page)


def _site_row(site: Site) -> dict[str, Any]:
    derived = {"nights_judged": len(site.recent), "reasons": " ".join(site.reasons)}
    row = {name: derived[name] if name in derived else getattr(site, name) for name in _SITE_COLUMNS}
    for name, value in row.items():
        if isinstance(value, date):
            row[name] = value.isoformat()
        elif name.endswith("_db") and isinstance(value, float):
            row[name] = round(value, 1) + 0.0  # Adding 0 turns -0.0 into 0.0.
    return row


def _night_rows(survey: Survey) -> Iterator[tuple[Any, ...]]:
    for site in survey.sites:
        for night in site.nights:
            measured = night.verdict, night.probability, night.floor_db, night.spread_db
            loud = night.date in survey.loud_nights
            yield site.site, night.date, night.logger, *measured, loud, night.recordings, night.path, night.message


def _geojson(survey: Survey) -> dict[str, Any]:
    features = [
        {
            "type": "Feature",
            "geometry": None
            if site.latitude is None
            else {"type": "Point", "coordinates": [site.longitude, site.latitude]},
            "properties": _site_row(site),
        }
        for site in survey.sites
    ]
    return {"type": "FeatureCollection", "generator": GENERATOR, "features": features}


def _write_csv(path: Path, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        replacing(path) as scratch,
        open(scratch, "w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(guard_cell, row) for row in rows)


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
