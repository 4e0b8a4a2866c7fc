"""The life of an exposure on disk: stored, analysed, delivered, judged, expired."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cuspid.inputs import Case
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report
from cuspid_station.database import Database
from cuspid_station.exposure import (
    PAIR_STUDY,
    VOLUME_STUDY,
    Exposure,
    Judgement,
    Listed,
    State,
    Target,
)
from cuspid_station.intake.arrival import Arrival
from cuspid_station.several import pair_key, stored_case

_LONGEST_LIST = 300


class DiskFull(CuspidError):
    code = "disk_full"


class Spool:
    def __init__(self, database: Database) -> None:
        self.database, self._run = database, database.run

    def add(self, arrival: Arrival, quiet_s: float, reserve_mb: int, replaces: str | None) -> str:
        """Store an image unless it is known, and return its exposure's id.

        The exposure `replaces` gives way if it turns out to be only the start of this file.
        """
        try:
            with self.database.transaction():
                if arrival.study == PAIR_STUDY:
                    arrival = replace(arrival, key=pair_key(self.database, arrival))
                known = self._run("SELECT id, stored FROM exposures WHERE key = ?", arrival.key)
                if known and (
                    known[0]["stored"] is None
                    or self._run("SELECT 1 FROM files WHERE digest = ?", arrival.digest)
                ):
                    return str(known[0]["id"])
                free = shutil.disk_usage(self.database.path.parent).free
                # The image passes through SQLite's log, so it is briefly there twice.
                if free < reserve_mb * 10**6 + 2 * len(arrival.data):
                    raise OSError
                identifier = known[0]["id"] if known else self._begin(arrival, replaces)
                self._run(
                    "INSERT INTO files VALUES (?, ?, ?)", arrival.digest, arrival.key, arrival.data
                )
                self._run("DELETE FROM deliveries WHERE key = ?", arrival.key)
                more = arrival.study == VOLUME_STUDY or (arrival.study == PAIR_STUDY and not known)
                due = time.time() + quiet_s if more else 0
                self._run("UPDATE exposures SET files = files + 1 WHERE key = ?", arrival.key)
                self._set(arrival.key, stored=time.time(), **_waiting(due))
                return str(identifier)
        except (OSError, sqlite3.OperationalError):
            raise DiskFull("The station's disk is full, so new images are refused.") from None

    def _begin(self, arrival: Arrival, replaces: str | None) -> str:
        identifier, earlier = secrets.token_hex(8), self.get(replaces or "")
        if (
            earlier
            and earlier.files == 1
            and not earlier.report
            and arrival.data.startswith(self.image(earlier).rstrip(b"\0"))
        ):
            identifier = earlier.id
            self._run("DELETE FROM exposures WHERE id = ?", identifier)
        dated = time.strftime("%Y%m%d-%H%M%S", time.localtime(arrival.received))
        values = {
            "id": identifier,
            "name": os.fsencode(arrival.name or f"{dated}-{identifier}"),
            **{name: getattr(arrival, name) for name in Arrival.STORED},
        }
        marks = ", ".join("?" * len(values))
        self._run(f"INSERT INTO exposures ({', '.join(values)}) VALUES ({marks})", *values.values())
        return identifier

    def get(self, identifier: str) -> Exposure | None:
        return next(self.select("WHERE id = ? AND stored IS NOT NULL", identifier), None)

    def image(self, exposure: Exposure) -> bytes:
        """The file as it came; of a series, the middle one to arrive."""
        query = "SELECT data FROM files WHERE key = ? ORDER BY rowid LIMIT 1 OFFSET ?"
        rows = self._run(query, exposure.key, exposure.files // 2)
        return bytes(rows[0][0]) if rows else b""

    def case(self, exposure: Exposure) -> Case:
        """What is analysed: the file, the pair, or the series."""
        return stored_case(self.database, exposure) if exposure.files > 1 else self.image(exposure)

    def claim(self, lease_s: float, *, retries: bool) -> Exposure | None:
        """The newest exposure that is due. The attempt counts even if it ends the process."""
        with self.database.transaction():
            query = """WHERE state = 'waiting' AND due <= ? AND (? OR attempts = 0)
                ORDER BY received DESC LIMIT 1"""
            if exposure := next(self.select(query, time.time(), retries), None):
                self._set(exposure.key, attempts=exposure.attempts + 1, due=time.time() + lease_s)
            return exposure

    def release_claims(self) -> None:
        """For a new process. A series keeps the rest of its quiet period."""
        self._run("UPDATE exposures SET due = 0 WHERE state = 'waiting' AND attempts > 0")

    def postpone(self, exposure: Exposure, wait_s: float, *, blameless: bool) -> None:
        attempts = exposure.attempts + (not blameless)
        self._set(exposure.key, due=time.time() + wait_s, attempts=attempts)

    def finish(
        self, exposure: Exposure, state: State, result: Report | Failure, targets: Iterable[Target]
    ) -> None:
        """Record the one result, unless the exposure has one or has grown in the meantime."""
        with self.database.transaction():
            query = "SELECT 1 FROM exposures WHERE key = ? AND state = 'waiting' AND files = ?"
            if self._run(query, exposure.key, exposure.files):
                self._set(
                    exposure.key,
                    state=state,
                    analysed=time.time(),
                    summary=result.summary if isinstance(result, Report) else "",
                    result=result.model_dump_json(),
                )
                for target in targets:
                    duty = "REPLACE INTO deliveries (key, target) VALUES (?, ?)"
                    self._run(duty, exposure.key, target)

    def resolve(self, exposure: Exposure, *, retry: bool) -> None:
        """Queue again what was set aside, or accept that it failed."""
        with self.database.transaction():
            query = "SELECT 1 FROM exposures WHERE key = ? AND state = 'set_aside'"
            if self._run(query, exposure.key):
                self._set(exposure.key, **(_waiting(0) if retry else {"state": "failed"}))

    def judge(self, exposure: Exposure, change: Judgement) -> None:
        with self.database.transaction():
            self._run(
                "UPDATE exposures SET judgement = json_patch(judgement, ?), "
                "revision = revision + 1 WHERE key = ?",
                change.model_dump_json(exclude_unset=True),
                exposure.key,
            )

    def expire(self, stored_before: float) -> None:
        """Erase images and whose they were. Results and judgements stay, for the audit."""
        query = """SELECT key FROM exposures WHERE stored < ?
            AND state NOT IN ('waiting', 'set_aside') AND key NOT IN (SELECT key FROM deliveries)"""
        blanks = dict.fromkeys(("source", "patient_name", "patient_id", "born"), "")
        while self._run(f"{query} LIMIT 1", stored_before):
            with self.database.transaction():
                for (key,) in self._run(f"{query} LIMIT 1", stored_before):
                    self._run("DELETE FROM files WHERE key = ?", key)
                    self._set(key, stored=None, name=b"", **blanks)
            self._run("PRAGMA wal_checkpoint(TRUNCATE)")  # The log holds copies too.

    def backlog(self) -> dict[str, int]:
        """How many exposures are `waiting` or `set_aside`, and due at `out` or the `pacs`."""
        rows = self._run(
            """SELECT state, count(*) FROM exposures WHERE state IN ('waiting', 'set_aside')
            GROUP BY state UNION ALL SELECT target, count(*) FROM deliveries GROUP BY target"""
        )
        return dict(map(tuple, rows))

    def since(self, moment: float) -> list[Listed]:
        return self._listed("received >= ?", moment)

    def set_aside(self) -> list[Listed]:
        return self._listed("state = 'set_aside'")

    def to_review(self) -> list[Listed]:
        """Labelled images that nobody has yet searched for a burned-in name."""
        return self._listed(
            """judgement != '{}'
            AND json_extract(judgement, '$.shows_name') IS NULL AND EXISTS (
                SELECT 1 FROM json_tree(judgement) WHERE atom IS NOT NULL AND key != 'grade')"""
        )

    def between(self, start: float, end: float) -> Iterator[Exposure]:
        """Oldest first and one at a time, expired ones included."""
        query = "SELECT id FROM exposures WHERE received >= ? AND received < ? ORDER BY received"
        for (identifier,) in self._run(query, start, end):
            yield from self.select("WHERE id = ?", identifier)

    def _listed(self, condition: str, *values: object) -> list[Listed]:
        rows = self._run(
            f"SELECT {', '.join(Listed.model_fields)} FROM exposures WHERE stored IS NOT NULL "
            f"AND {condition} ORDER BY received DESC LIMIT {_LONGEST_LIST}",
            *values,
        )
        return [Listed(**_decoded(row)) for row in rows]

    def select(self, clauses: str, *values: object) -> Iterator[Exposure]:
        rows = self._run(f"SELECT exposures.* FROM exposures {clauses}", *values)
        return (Exposure(**_decoded(row)) for row in rows)

    def _set(self, key: str, **values: object) -> None:
        columns = "".join(f"{name} = ?, " for name in values)
        statement = f"UPDATE exposures SET {columns}revision = revision + 1 WHERE key = ?"
        self._run(statement, *values.values(), key)


def _waiting(due: float) -> dict[str, object]:
    return {"state": "waiting", "due": due, "attempts": 0, "analysed": None, "result": None}


def _decoded(row: sqlite3.Row) -> dict[str, Any]:
    values = dict(row)
    for name in values.keys() & {"judgement", "result"}:
        values[name] = json.loads(values[name] or "null")
    if values.get("result"):  # The source is kept apart, so that it can expire.
        values["result"]["source"] = values["source"]
    return values
