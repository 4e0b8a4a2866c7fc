"""The station's SQLite file: its format, its transactions, and news of each change."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cuspid_ensemble.errors import CuspidError

SPOOL_FILE = "spool.sqlite"
_FORMAT = 1
# Images live here too, so one commit stores an image together with the duty to analyse it.
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE exposures (
    id TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL DEFAULT 0,
    received REAL NOT NULL, stored REAL, source TEXT NOT NULL, name BLOB NOT NULL,
    patient_name TEXT NOT NULL, patient_id TEXT NOT NULL, born TEXT NOT NULL, unit TEXT NOT NULL,
    study TEXT, is_dicom INTEGER NOT NULL, files INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'waiting', due REAL, attempts INTEGER NOT NULL DEFAULT 0,
    analysed REAL, summary TEXT NOT NULL DEFAULT '', judgement TEXT NOT NULL DEFAULT '{{}}',
    result TEXT
);
CREATE INDEX by_state ON exposures (state, received);
CREATE INDEX by_time ON exposures (received);
CREATE INDEX judged ON exposures (received) WHERE judgement != '{{}}' AND stored IS NOT NULL;
CREATE INDEX still_stored ON exposures (stored) WHERE stored IS NOT NULL;
CREATE TABLE files (
    digest TEXT PRIMARY KEY, key TEXT NOT NULL REFERENCES exposures (key) ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE INDEX by_exposure ON files (key);
CREATE TABLE deliveries (
    key TEXT NOT NULL REFERENCES exposures (key) ON DELETE CASCADE, target TEXT NOT NULL,
    due REAL NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (key, target)
);
CREATE TABLE watched (place TEXT PRIMARY KEY, version TEXT NOT NULL, exposure TEXT);
PRAGMA user_version = {_FORMAT};
COMMIT;
"""


class InvalidState(CuspidError):
    code = "invalid_state"


class Database:
    """Threads may share it."""

    def __init__(self, state: Path, *, create: bool = False) -> None:
        self.path = state / SPOOL_FILE
        if not self.path.exists():
            if not create:
                raise InvalidState(f"No station has run with the state folder {state}.")
            self.path.touch(0o600)
        self._lock, self._news = threading.RLock(), threading.Condition()
        self.version = time.time_ns() // 1000
        """Rises with every change. It starts from the clock, so a restart is a change too."""
        self._sql = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self._sql.row_factory = sqlite3.Row
        try:
            if (found := self.run("PRAGMA user_version")[0][0]) > _FORMAT:
                raise InvalidState(f"{self.path} was written by a newer Cuspid. Upgrade this one.")
            self._sql.executescript(
                "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                + ("" if found else _SCHEMA)
            )
        except sqlite3.DatabaseError as error:
            raise InvalidState(f"{self.path} cannot be used: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    def run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._sql.execute(statement, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything in the block is on disk when it ends, or nothing is."""
        with self._lock, self._sql:
            before = self._sql.total_changes
            self.run("BEGIN IMMEDIATE")
            yield
            changed = self._sql.total_changes != before
        if changed:
            self.announce()

    def announce(self) -> None:
        with self._news:
            self.version += 1
            self._news.notify_all()

    def wait_for_change(self, version: int, timeout_s: float) -> int:
        with self._news:
            self._news.wait_for(lambda: self.version != version, timeout_s)
            return self.version
