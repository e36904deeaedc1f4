"""The journal's tables, and the step from each earlier format."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from leakwise._support.errors import LeakwiseError
from leakwise.archive.addresses import inner_name, is_url, public, without_secrets
from leakwise.archive.rows import DETAILS, RECORDING_COLUMNS, recording_row
from leakwise.archive.sources import key_of
from leakwise.reading.clock import time_from_name

FORMAT_VERSION = 2

# Names are blobs, because a file's name need not be valid Unicode. A state is present, gone or replaced.
_TABLES = (
    """CREATE TABLE IF NOT EXISTS recordings (
        id INTEGER PRIMARY KEY, key BLOB, location BLOB, path BLOB, stamp TEXT, content TEXT, record TEXT,
        settings TEXT, per TEXT, status TEXT, state TEXT
    )""",
    "CREATE INDEX IF NOT EXISTS recordings_by_key ON recordings (key)",
    "CREATE TABLE IF NOT EXISTS mounts (path BLOB PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS written (digest TEXT)",
)


def prepare(database: sqlite3.Connection, path: Path) -> None:
    """Bring a new or an old journal to today's format. If this is cut short, the next run finishes it."""
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise LeakwiseError(f"{path} has format {version}, newer than this leakwise reads. Upgrade leakwise.")
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if version == FORMAT_VERSION:
        return
    with database:
        database.execute("BEGIN")
        for table in _TABLES:
            database.execute(table)
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'results'").fetchone():
            _move_format_1(database)
    if version:  # Deleted rows linger in free pages and in the log, with their secrets.
        database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _move_format_1(database: sqlite3.Connection) -> None:
    database.executemany(
        "INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, NULL, ?, '', ?, ?, 'present')", _old(database)
    )
    database.execute("DROP TABLE results")
    # Each new password or signature gave the same file another row.
    database.execute("DELETE FROM recordings WHERE id NOT IN (SELECT max(id) FROM recordings GROUP BY key, record)")
    database.execute(
        "UPDATE recordings SET state = 'replaced' WHERE id NOT IN (SELECT max(id) FROM recordings GROUP BY key)"
    )


def _old(database: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    for location, path, stamp, record, per, status in database.execute(
        "SELECT location, path, stamp, record, per, status FROM results WHERE stamp <> '' ORDER BY rowid"
    ):
        address = os.fsdecode(location)
        if is_url(address) and public(address) != address:
            location, path = os.fsencode(public(address)), os.fsencode(public(os.fsdecode(path)))
            record = _cleaned_record(record, per)
        yield os.fsencode(key_of(address)), location, path, stamp, record, per, status


def _cleaned_record(record: str, per: str) -> str:
    values, details = json.loads(record)
    old = recording_row(values)
    row = cleaned_row(old)
    for detail in details:
        named = dict(zip(DETAILS[per], detail, strict=False))
        if named.get("message"):
            named["message"] = without_secrets(named["message"], old["path"])
        if "event_time" in named and row["start_time"] != old["start_time"]:
            start = time_from_name(inner_name(row["path"]))
            named["event_time"] = start and (start + timedelta(seconds=named["start_s"])).isoformat()
        detail[:] = named.values()
    return json.dumps([[row[name] for name in RECORDING_COLUMNS], details])


def cleaned_row(row: dict[str, Any]) -> dict[str, Any]:
    """A row of version 0.1.0 without the secrets in its path, and without a time that was taken from them."""
    url = row["path"]
    if not url or not is_url(url) or public(url) == url:
        return row
    cleaned = row | {"path": public(url), "message": row["message"] and without_secrets(row["message"], url)}
    day = r"\D?".join(str(row["start_time"])[:10].split("-"))
    if row["start_time"] and re.search(day, url.partition("?")[2]):
        start = time_from_name(inner_name(url))
        cleaned["start_time"] = start and start.isoformat()
    return cleaned
