"""The watched folder. It is polled, because network shares lose change notifications."""

from __future__ import annotations

import hashlib
import os
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cuspid.inputs import file_bytes, source_of
from cuspid.walk import Input, walk
from cuspid_ensemble.errors import InputError
from cuspid_ensemble.imaging.formats import looks_like_image
from cuspid_station.intake.arrival import examine
from cuspid_station.intake.door import Door
from cuspid_station.spool import DiskFull

POLL_S = 0.15
_SETTLE_S = 0.25
_LONGEST_TURN_S = 0.4
_TEMPORARY = {".tmp", ".part", ".partial", ".crdownload", ".filepart"}


@dataclass
class _Pending:
    item: Input
    version: str
    received: float
    noticed: float
    due: float
    unreadable: bool = False


class FolderWatch:
    def __init__(self, folder: Path, door: Door) -> None:
        self._folder, self._door, self._run = folder, door, door.spool.database.run
        self._taken: dict[str, str] = dict(
            map(tuple, self._run("SELECT place, version FROM watched"))
        )
        self._pending: dict[str, _Pending] = {}
        self._catching_up = True

    def look(self) -> None:
        """Note what has changed, then take what has settled, the newest first."""
        reachable = self._scan()
        now = time.monotonic()
        due = [(place, each) for place, each in self._pending.items() if each.due <= now]
        for place, pending in sorted(due, key=lambda pair: -pair[1].received):
            if time.monotonic() > now + _LONGEST_TURN_S:
                break  # A backlog must not keep a new exposure waiting.
            try:
                self._take(place, pending)
            except DiskFull:
                pending.due = now + 2
            except Exception:  # Often its writer has locked it. No file may hold up the rest.
                pending.unreadable = now > pending.noticed + self._door.settings.quiet_s
                pending.due = now + (2 if pending.unreadable else 0)
        problem = None
        if not reachable:
            problem = "The watched folder, or one inside it, cannot be reached."
        elif count := sum(each.unreadable for each in self._pending.values()):
            problem = f"Files in the watched folder that are unreadable or too large: {count}."
        self._door.alerts.set("folder", problem)

    def _scan(self) -> bool:
        pending, reachable = {}, self._folder.is_dir()
        for item in walk([self._folder] if reachable else [], self._door.settings.out):
            try:
                status = item.path.stat()
            except OSError:
                continue
            reachable &= not stat.S_ISDIR(status.st_mode)
            place = hashlib.sha256(os.fsencode(item.path.absolute())).hexdigest()[:32]
            version = _version(status)
            if not stat.S_ISREG(status.st_mode) or self._taken.get(place) == version:
                continue
            if (known := self._pending.get(place)) is None or known.version != version:
                # What came while we were away must not displace today's patient on the screen.
                dated = self._catching_up and 0 < status.st_mtime < time.time()
                received = status.st_mtime if dated else time.time()
                now = time.monotonic()
                known = _Pending(item, version, received, now, now + _SETTLE_S)
            pending[place] = known
        self._pending, self._catching_up = pending, not self._folder.is_dir()
        return reachable

    def _take(self, place: str, pending: _Pending) -> None:
        path, arrival, identifier = pending.item.path, None, None
        if _may_be_image(path):
            data = file_bytes(path)
            with suppress(InputError):
                name = pending.item.name
                arrival = examine(data, "folder", source_of(name) or "", name, pending.received)
        if _version(path.stat()) != pending.version:
            return
        if arrival:
            # Some writers set a file's length first, and fill it in afterwards.
            whole = arrival.readable and len(data.rstrip(b"\0")) > 0.9 * len(data)
            patience = pending.noticed + self._door.settings.quiet_s
            if not whole and time.monotonic() < patience:
                pending.due = patience
                return
            before = self._run("SELECT exposure FROM watched WHERE place = ?", place)
            identifier = self._door.admit(arrival, before[0][0] if before else None)
        self._run("REPLACE INTO watched VALUES (?, ?, ?)", place, pending.version, identifier)
        self._taken[place] = pending.version
        del self._pending[place]


def _may_be_image(path: Path) -> bool:
    """Units also write XML and log files, which must not show as failed exposures."""
    return path.suffix.lower() not in _TEMPORARY and looks_like_image(path)


def _version(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"
