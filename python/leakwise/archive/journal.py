"""What has been scored so far: an SQLite file beside the table, from which the table is written."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from leakwise._support.errors import LeakwiseError
from leakwise.archive.job import Outcome
from leakwise.archive.sources import Entry

FORMAT_VERSION = 1

# Names are blobs, because a file's name need not be valid Unicode.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS results (
    key BLOB PRIMARY KEY, location BLOB, path BLOB, stamp TEXT, settings TEXT, per TEXT,
    status TEXT, verdict TEXT, record TEXT
);
CREATE TABLE IF NOT EXISTS written (digest TEXT);
CREATE TEMP TABLE found (key BLOB PRIMARY KEY, location BLOB, path BLOB, size INTEGER, stamp TEXT) WITHOUT ROWID;
CREATE TEMP TABLE vanished (key BLOB PRIMARY KEY) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
"""


class Kept(NamedTuple):
    path: str
    outcome: Outcome
    per: str
    is_missing: bool


def journal_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.leakwise-journal")


@contextmanager
def open_journal(out: Path) -> Iterator["Journal"]:
    """Open the journal of `out`, holding a lock that the system releases however this process ends."""
    path = journal_path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                raise LeakwiseError(f"{path} has format {version}, newer than this leakwise reads. Upgrade leakwise.")
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _SCHEMA)
            yield Journal(database)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            message = f"Another run is writing {out}. Wait for it, or choose another output."
        elif code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            message = f"The journal {path} is damaged ({error}). Delete it to score everything again."
        else:
            message = f"The journal {path} cannot be written ({error}). Free space or allow writing, and run again."
        raise LeakwiseError(message) from error


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def plan(self, entries: Iterable[Entry], settings: str, per: str) -> tuple[int, int]:
        """Note the files of this run. Return how many there are, and how many of them must be scored."""
        encode, execute = os.fsencode, self._database.execute
        with self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO found VALUES (?, ?, ?, ?, ?)",
                ((encode(key), encode(where), encode(path), size, stamp) for key, where, path, size, stamp in entries),
            )
            # A file that is named but gone keeps its result; a mistyped name leaves no trace once it is corrected.
            execute("DELETE FROM found WHERE stamp = '' AND (SELECT stamp FROM results WHERE key = found.key) <> ''")
            execute("DELETE FROM results WHERE stamp = ''")
            # What stopped a file from being read (permissions, a missing extra, a crash) may since have been mended.
            execute(
                """CREATE TEMP TABLE to_score AS SELECT found.* FROM found LEFT JOIN results USING (key)
                WHERE results.key IS NULL OR results.stamp <> found.stamp OR settings <> ? OR per <> ?
                OR status IN ('unreadable', 'unsupported') ORDER BY found.key""",
                (settings, per),
            )
        found, to_score = execute("SELECT (SELECT count(*) FROM found), (SELECT count(*) FROM to_score)").fetchone()
        return found, to_score

    def to_score(self) -> Iterator[Entry]:
        decode = os.fsdecode
        for key, location, path, size, stamp in self._database.execute("SELECT * FROM to_score ORDER BY rowid"):
            yield Entry(decode(key), decode(location), decode(path), size, stamp)

    def record(self, batch: list[tuple[Entry, Outcome]], settings: str, per: str) -> None:
        with self._database:
            self._database.executemany(
                "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((*map(os.fsencode, entry[:3]), entry.stamp, settings, per, *outcome) for entry, outcome in batch),
            )

    def mark_vanished(self, exists: Callable[[str], bool], *, prune: bool) -> tuple[int, int]:
        """Sort out the results of files not found this time. Return how many are gone, and how many lie elsewhere."""
        execute = self._database.execute
        unseen = "FROM results WHERE key NOT IN (SELECT key FROM found)"
        with self._database:
            self._database.executemany(
                "INSERT INTO vanished VALUES (?)",
                ((key,) for key, where in execute(f"SELECT key, location {unseen}") if not exists(os.fsdecode(where))),
            )
            gone, total = execute(f"SELECT (SELECT count(*) FROM vanished), count(*) {unseen}").fetchone()
            if gone:
                # An archive that was moved has the same relative paths in a new place, and nothing has vanished.
                gone -= execute(
                    "DELETE FROM results WHERE key IN vanished AND path IN (SELECT path FROM found)"
                ).rowcount
                total = execute(f"SELECT count(*) {unseen}").fetchone()[0]
            if prune:
                execute("DELETE FROM results WHERE key IN vanished")
        return gone, total - gone

    def kept(self) -> Iterator[Kept]:
        """The results of this run's files and of vanished ones, in order."""
        for path, status, verdict, record, per, is_missing in self._database.execute(
            """SELECT coalesce(found.path, results.path), status, verdict, record, per, found.key IS NULL
            FROM results LEFT JOIN found USING (key)
            WHERE found.key IS NOT NULL OR results.key IN vanished ORDER BY results.key"""
        ):
            yield Kept(os.fsdecode(path), Outcome(status, verdict, record), per, bool(is_missing))

    def wrote(self, digest: str) -> bool:
        return self._database.execute("SELECT 1 FROM written WHERE digest = ?", (digest,)).fetchone() is not None

    def note_written(self, digest: str) -> None:
        with self._database:
            self._database.execute("INSERT INTO written VALUES (?)", (digest,))
