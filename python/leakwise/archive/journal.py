"""What has been scored so far: an SQLite file beside the table, from which the table is written.

Each recording that was ever read has a row. A file's name has at most one current row; when other content comes under
that name, the row becomes history. Failures to read a file last only as long as the run.
"""

import heapq
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from leakwise._support.errors import LeakwiseError
from leakwise._support.outputs import copy_access
from leakwise.archive.addresses import is_url, public
from leakwise.archive.contents import Content, Earlier
from leakwise.archive.job import Outcome, Unchanged
from leakwise.archive.journal_format import prepare
from leakwise.archive.presence import Presence
from leakwise.archive.rows import recording_row
from leakwise.archive.sources import Entry, lies_under

Check = Callable[[str, str], Presence]  # Given a key and a location.

_THIS_RUN = """
CREATE TEMP TABLE found (
    key BLOB PRIMARY KEY, location BLOB, path BLOB, size INTEGER, stamp TEXT, is_stamp_weak INTEGER, problem BLOB
) WITHOUT ROWID;
CREATE TEMP TABLE failures (key BLOB PRIMARY KEY, path BLOB, record TEXT, may_pass INTEGER) WITHOUT ROWID;
CREATE TEMP TABLE unseen (key BLOB PRIMARY KEY, presence TEXT) WITHOUT ROWID;
CREATE TEMP TABLE to_score (key BLOB PRIMARY KEY, content TEXT, has_same_stamp, is_reusable) WITHOUT ROWID;
"""
_CURRENT = "state <> 'replaced'"
_IN_TABLE = "key NOT IN (SELECT key FROM unseen WHERE presence = 'there')"
_KNOWN_GONE = f"{_IN_TABLE} AND (state = 'replaced' OR key IN (SELECT key FROM unseen WHERE presence = 'gone'))"


class Kept(NamedTuple):
    """A recording that belongs in the table."""

    path: str
    record: str
    per: str
    is_missing: bool
    is_of_this_run: bool


class Unseen(NamedTuple):
    """How many earlier recordings a run did not find."""

    gone: int
    left_out: int
    unreachable: int


class _Version(NamedTuple):
    """What tells whether two rows are of one recording."""

    stamp: str
    content: str | None  # None in a row of format 1.
    record: str


def journal_path(out: Path) -> Path:
    return out.with_name(f".{out.name}.leakwise-journal")


@contextmanager
def open_journal(out: Path, settings: str, per: str) -> Iterator[Journal]:
    """Open the journal of `out`, holding a lock that the system releases however this process ends."""
    path = journal_path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
            if out.is_file():
                copy_access(out.stat(), path, also=0o600)  # It holds all that the table does.
            prepare(database, path)
            database.executescript(_THIS_RUN)
            yield Journal(database, settings, per)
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
    def __init__(self, database: sqlite3.Connection, settings: str, per: str) -> None:
        self._database, self._execute = database, database.execute
        self._settings, self._per = settings, per

    def note_found(self, entries: Iterable[Entry]) -> None:
        with self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO found VALUES (?, ?, ?, ?, ?, ?, ?)", map(_stored, entries)
            )

    def note_mounts(self, mounts: Iterable[str]) -> list[str]:
        """Add this run's mount points, and return those of all runs."""
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO mounts VALUES (?)", ((os.fsencode(m),) for m in mounts))
        return [os.fsdecode(mount) for (mount,) in self._execute("SELECT path FROM mounts")]

    def plan(self, check: Check) -> tuple[int, int]:
        """Return how many files this run has, and how many of them a worker must look at."""
        with self._database:
            # A file that is named but gone keeps its result, and is no failure.
            unread = "SELECT key, location FROM found WHERE stamp = '' AND key IN (SELECT key FROM recordings)"
            for key, location in self._execute(unread).fetchall():
                if check(os.fsdecode(key), os.fsdecode(location)) is Presence.GONE:
                    self._execute("DELETE FROM found WHERE key = ?", (key,))
            # What kept a file from being judged, such as a missing extra, may since have been mended.
            self._execute(
                f"""INSERT INTO to_score SELECT key, content, has_same_stamp, is_reusable FROM (
                    SELECT found.key, content, is_stamp_weak,
                        found.stamp <> '' AND found.stamp = recordings.stamp AS has_same_stamp,
                        settings = ? AND per = ? AND status NOT IN ('unreadable', 'unsupported') AS is_reusable
                    FROM found LEFT JOIN recordings ON recordings.key = found.key AND {_CURRENT}
                ) WHERE (has_same_stamp AND is_reusable AND NOT is_stamp_weak) IS NOT TRUE""",
                (self._settings, self._per),
            )
        return self._count("found"), self._count("to_score")

    def plan_second_try(self) -> int:
        """Leave to be scored only the files that a disk or a network failed on, and return their number."""
        with self._database:
            self._execute("DELETE FROM to_score WHERE key NOT IN (SELECT key FROM failures WHERE may_pass)")
            self._execute("DELETE FROM failures WHERE may_pass")
        return self._count("to_score")

    def to_score(self, secret_addresses: Mapping[str, str]) -> Iterator[Entry]:
        for *names, size, stamp, content, has_same_stamp, is_reusable in self._execute(
            """SELECT key, location, path, problem, size, stamp, content, has_same_stamp, is_reusable
            FROM to_score JOIN found USING (key) ORDER BY key"""
        ):
            key, location, path, problem = map(os.fsdecode, names)
            earlier = Earlier(Content.from_text(content), bool(has_same_stamp), bool(is_reusable)) if content else None
            yield Entry(key, secret_addresses.get(key, location), path, size, stamp, problem=problem, earlier=earlier)

    def record(self, batch: list[tuple[Entry, Outcome | Unchanged]]) -> None:
        with self._database:
            for entry, outcome in batch:
                key, location, path, *_ = _stored(entry)
                if isinstance(outcome, Unchanged):
                    self._execute(f"UPDATE recordings SET stamp = ? WHERE key = ? AND {_CURRENT}", (entry.stamp, key))
                elif outcome.content is None:
                    self._execute(
                        "INSERT INTO failures VALUES (?, ?, ?, ?)", (key, path, outcome.record, outcome.may_pass)
                    )
                else:
                    new = _Version(entry.stamp, outcome.content.to_text(), outcome.record)
                    self._make_way(key, new, has_grown=outcome.has_grown)
                    self._execute(
                        "INSERT INTO recordings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'present')",
                        (key, location, path, *new, self._settings, self._per, outcome.status),
                    )

    def _make_way(self, key: bytes, new: _Version, *, has_grown: bool) -> None:
        """Drop what `new` is a fresh result for, and make history of any other recording that had its name."""
        for row, state, status, *old in self._execute(
            f"""SELECT id, state, status, stamp, content, record FROM recordings
            WHERE key = ? AND ({_CURRENT} OR content = ? OR content IS NULL)""",
            (key, new.content),
        ).fetchall():
            is_outdated = state != "replaced" and (has_grown or status == "unreadable")
            if is_outdated or _is_same_recording(_Version(*old), new):
                self._execute("DELETE FROM recordings WHERE id = ?", (row,))
            else:
                self._execute("UPDATE recordings SET state = 'replaced' WHERE id = ?", (row,))

    def settle_unseen(self, check: Check, *, prune: bool) -> Unseen:
        """Sort out the recordings that this run did not find. Only those known to be gone are pruned."""
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO unseen VALUES (?, ?)", self._presences(check))
            self._drop_moved()
            were_read = "SELECT key FROM found EXCEPT SELECT key FROM failures"
            self._execute(f"UPDATE recordings SET state = 'present' WHERE state = 'gone' AND key IN ({were_read})")
            self._execute(f"UPDATE recordings SET state = 'gone' WHERE state = 'present' AND {_KNOWN_GONE}")
            current = f"unseen JOIN recordings USING (key) WHERE {_CURRENT}"
            unseen = Unseen(
                gone=self._count(f"recordings WHERE {_KNOWN_GONE}"),
                left_out=self._count(f"{current} AND presence = 'there'"),
                unreachable=self._count(f"{current} AND presence = 'unknown'"),
            )
            if prune:
                self._execute(f"DELETE FROM recordings WHERE {_KNOWN_GONE}")
        return unseen

    def _presences(self, check: Check) -> Iterator[tuple[bytes, str]]:
        # A folder or a package that could not be listed says nothing of the files in it.
        failed = [os.fsdecode(key) for (key,) in self._execute("SELECT key FROM found WHERE stamp = ''")]
        is_under_failed = lies_under(failed)
        for key, location in self._execute(
            "SELECT DISTINCT key, location FROM recordings WHERE key NOT IN (SELECT key FROM found) ORDER BY key"
        ):
            name = os.fsdecode(key)
            yield key, (Presence.UNKNOWN if is_under_failed(name) else check(name, os.fsdecode(location))).value

    def _drop_moved(self) -> None:
        """An archive that was moved has the same recordings under the same relative paths, and nothing has vanished."""
        if not self._count("unseen WHERE presence <> 'there'"):
            return
        self._execute("CREATE INDEX temp.found_by_path ON found (path)")
        pairs = self._execute(
            """SELECT old.id, old.stamp, old.content, old.record, new.stamp, new.content, new.record
            FROM unseen CROSS JOIN recordings old ON old.key = unseen.key CROSS JOIN found ON found.path = old.path
            CROSS JOIN recordings new ON new.key = found.key WHERE presence <> 'there' AND new.state <> 'replaced'"""
        )
        moved = [(row,) for row, *both in pairs if _is_same_recording(_Version(*both[:3]), _Version(*both[3:]))]
        self._database.executemany("DELETE FROM recordings WHERE id = ?", moved)

    def kept(self) -> Iterator[Kept]:
        """The rows of the table in order. Under one name the oldest comes first, and a failure to read it last."""
        recordings = self._execute(
            f"""SELECT key, coalesce(found.path, recordings.path), record, per, state <> 'present',
                state = 'present' AND found.path IS NOT NULL AND key NOT IN (SELECT key FROM failures)
            FROM recordings LEFT JOIN found USING (key)
            WHERE {_IN_TABLE} AND NOT (status = 'unreadable' AND key IN (SELECT key FROM failures)) ORDER BY key, id"""
        )
        failures = self._execute("SELECT key, path, record, ?, FALSE, TRUE FROM failures ORDER BY key", (self._per,))
        for _, path, record, per, is_missing, is_of_this_run in heapq.merge(
            recordings, failures, key=lambda row: row[0]
        ):
            yield Kept(os.fsdecode(path), record, per, bool(is_missing), bool(is_of_this_run))

    def wrote(self, digest: str) -> bool:
        return self._execute("SELECT 1 FROM written WHERE digest = ?", (digest,)).fetchone() is not None

    def note_written(self, digest: str) -> None:
        with self._database:
            self._execute("INSERT INTO written VALUES (?)", (digest,))

    def _count(self, rows: str) -> int:
        return int(self._execute(f"SELECT count(*) FROM {rows}").fetchone()[0])


def _stored(entry: Entry) -> tuple[Any, ...]:
    """An entry as a row of `found`, with no secret in it."""
    location = public(entry.address) if is_url(entry.address) else entry.address
    names = map(os.fsencode, (entry.key, location, entry.path))
    return *names, entry.size, entry.stamp, entry.is_stamp_weak, os.fsencode(entry.problem)


def _is_same_recording(old: _Version, new: _Version) -> bool:
    if old.content is not None:
        return old.content == new.content
    # Format 1 kept no digest, so go by the size and time of the file, or by what the recording says of itself.
    if f"{new.stamp} ".startswith(f"{old.stamp} "):
        return True
    before, now = (recording_row(json.loads(version.record)[0]) for version in (old, new))
    is_alike = all(before[name] == now[name] for name in ("start_time", "duration_s", "sample_rate", "device"))
    return is_alike and (before["start_time"] is not None or is_url(before["path"]))
