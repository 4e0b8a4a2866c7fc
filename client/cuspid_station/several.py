"""Exposures of several files: a pair of slices, or a series."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from cuspid.cases import view_in
from cuspid.inputs import Case
from cuspid_station.database import Database
from cuspid_station.exposure import PAIR_STUDY, Exposure
from cuspid_station.intake.arrival import Arrival

_PARTNER_WITHIN_S = 300


def pair_key(database: Database, arrival: Arrival) -> str:
    """That of the exposure which holds the slice or awaits it, or else the slice's own.

    Names get reused, so a slice joins only a lone partner that came shortly before it.
    """
    for (key,) in database.run("SELECT key FROM files WHERE digest = ?", arrival.digest):
        return str(key)
    own = view_in(arrival.source)
    lone = database.run(
        """SELECT key, source FROM exposures WHERE study = ? AND files = 1 AND stored > ?
        AND patient_id = ? AND patient_name = ? ORDER BY stored DESC""",
        *(PAIR_STUDY, time.time() - _PARTNER_WITHIN_S, arrival.patient_id, arrival.patient_name),
    )
    for key, source in lone:
        if own and (other := view_in(source)) and other[1] == own[1]:
            return arrival.key if other == own else str(key)
    return arrival.key


def stored_case(database: Database, exposure: Exposure) -> Case:
    files = _Files(database, exposure.key)
    if exposure.study != PAIR_STUDY:
        return files
    first = view_in(exposure.source)
    return tuple(files)[:: -1 if first and first[0] == "sagittal" else 1]


class _Files(Sequence[bytes]):
    """In the order in which they came. Each is fetched when it is asked for."""

    def __init__(self, database: Database, key: str) -> None:
        self._run = database.run
        self._rows = self._run("SELECT digest FROM files WHERE key = ? ORDER BY rowid", key)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        found = self._run("SELECT data FROM files WHERE digest = ?", *self._rows[index])
        return found[0][0] if found else b""
