"""A survey's output folder."""

import csv
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from leakwise._support.cells import CSV_ENCODING, guard_cell, unguard_cell, write_csv
from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import check_output, replacing
from leakwise._support.paths import FilePath
from leakwise.field.survey import tables
from leakwise.field.survey.clips import Sounds
from leakwise.field.survey.labels import labelled_nights
from leakwise.field.survey.outcome import Survey
from leakwise.field.survey.report import GENERATOR, render_report

_COLUMNS = {
    "sites.csv": tables.SITE_COLUMNS,
    "nights.csv": tables.NIGHT_COLUMNS,
    "unmatched.csv": tables.UNMATCHED_COLUMNS,
    "labels.csv": ("path", "label", "group", "category", "night", "visited"),
}
_MARKS = {"sites.geojson": f'"generator": "{GENERATOR}"', "report.html": f'content="{GENERATOR}"'}
_PASSED_HEADINGS = ".passed-columns.json"  # Tells a column that the last survey passed through from one typed in since.


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path
    with_labels: bool

    @property
    def results(self) -> Path:
        return self.path / "results.csv"

    @property
    def outputs(self) -> list[Path]:
        return [*(self.path / name for name in (*_COLUMNS, *_MARKS)), self.results]

    def check(self, inputs: Sequence[FilePath], *, force: bool) -> None:
        """Refuse now, before an hour of scoring, whatever could not be written afterwards."""
        if self.path.exists() and not self.path.is_dir():
            raise LeakwiseError(f"{self.path} is a file. A survey writes several, so name a folder.")
        is_ours = partial(_is_ours, passed=self._passed_before())
        for path in self.outputs:
            if path.name == "labels.csv" and not self.with_labels:
                continue
            if path.exists() and any(map(path.samefile, inputs)):
                raise LeakwiseError(
                    f"The survey would write over a table that it reads, {path}. Choose another folder."
                )
            if path != self.results:
                check_output(path, force=force, is_ours=is_ours)

    def write(self, survey: Survey, sounds: Sounds, clips: int) -> None:
        page = render_report(survey, sounds, clips)
        passed = tables.passed_headings(survey.extra_columns)
        sites = [tables.site_row(site, survey) for site in survey.sites]
        rows = {
            "sites.csv": (row.values() for row in sites),
            "nights.csv": tables.night_rows(survey),
            "unmatched.csv": tables.unmatched_rows(survey),
        }
        if passed:
            _write_text(self.path / _PASSED_HEADINGS, json.dumps(sorted({*passed, *self._passed_before()})))
        for name, each in rows.items():
            write_csv(self.path / name, [*_COLUMNS[name], *passed], each)
        if self.with_labels:
            write_csv(self.path / "labels.csv", _COLUMNS["labels.csv"], self._label_rows(survey, sounds))
        map_path = self.path / "sites.geojson"
        if any(site.latitude is not None for site in survey.sites):
            _write_text(map_path, json.dumps(_geojson(sites), ensure_ascii=False, allow_nan=False))
        elif map_path.exists() and _is_ours(map_path, passed=()):
            map_path.unlink()  # An old map would show old alarms beside the new report.
        _write_text(self.path / "report.html", page)

    def _passed_before(self) -> list[str]:
        try:
            return list(json.loads((self.path / _PASSED_HEADINGS).read_bytes()))
        except OSError, ValueError, TypeError:
            return []

    def _label_rows(self, survey: Survey, sounds: Sounds) -> Iterator[tuple[Any, ...]]:
        for site in survey.sites:
            # The loggers round one leak hear the same sound, so they must stay on one side of a split.
            group = survey.incidents[site.incident - 1].sites[0] if site.incident else site.site
            for night, is_leak, visit in labelled_nights(site, survey.policy.n):
                if file := sounds.local_file(night.path):
                    label = "leak" if is_leak else "no_leak"
                    yield _relative(file, self.path), label, group, visit.finding, night.date, visit.date


def _relative(file: Path, folder: Path) -> str:
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    if file.drive != folder.drive:
        return str(file)
    relative = os.path.relpath(file, folder)
    return relative if guard_cell(relative) == relative else os.path.join(".", relative)


def _is_ours(path: Path, passed: Sequence[str]) -> bool:
    """Whether a survey wrote `path`, and nobody has added a column since."""
    with open(path, encoding=CSV_ENCODING, errors="replace", newline="") as file:
        top = file.read(100_000)
    if path.name in _MARKS:
        return _MARKS[path.name] in top[:1000]
    header = [unguard_cell(cell) for cell in next(csv.reader(top.splitlines(keepends=True)), [])]
    columns = _COLUMNS[path.name]
    return tuple(header[:5]) == columns[:5] and set(header) <= {*columns, *passed}


def _geojson(sites: list[dict[str, Any]]) -> dict[str, Any]:
    def geometry(row: dict[str, Any]) -> dict[str, Any] | None:
        return (
            None if row["latitude"] is None else {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
        )

    features = [{"type": "Feature", "geometry": geometry(row), "properties": row} for row in sites]
    return {"type": "FeatureCollection", "generator": GENERATOR, "features": features}


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
