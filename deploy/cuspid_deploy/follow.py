"""Which releases of a repository to serve: the current ones, unless they have proved bad."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cuspid.probe import Probe
from cuspid_deploy.prepare import releases_in
from cuspid_ensemble.errors import InvalidModel
from cuspid_ensemble.release import Release

log = logging.getLogger(__name__)

_RETRY_S = 3600


class Follower:
    """The repository is only read, so a rollback here leaves it as it is."""

    def __init__(self, repository: Path | None) -> None:
        self._repository = repository
        self._rejected: dict[Release, tuple[int, float]] = {}
        self._probes: dict[tuple[Release, int], Probe] = {}
        self.passed_over: set[str] = set()
        """The studies whose current release is not served."""

    def wanted(self) -> list[Release]:
        current = releases_in(self._repository)
        self.passed_over = {each.study for each in current if self._is_bad(each)}
        choices = ([r for r in _and_previous(each) if not self._is_bad(r)] for each in current)
        return [each[0] for each in choices if each]

    def reject(self, release: Release, error: Exception) -> None:
        """Until its files change, as when a copy finishes, or an hour has passed."""
        log.error("Release %d of %s is not served: %s", release.number, release.study, error)
        self._rejected[release] = _stamp(release), time.monotonic() + _RETRY_S

    def forgive(self) -> None:
        self._rejected.clear()

    def probe(self, release: Release) -> Probe:
        """It remembers its answer through restarts, for as long as the files are the same."""
        if (key := (release, _stamp(release))) not in self._probes:
            self._probes[key] = Probe(release.study)
        return self._probes[key]

    def _is_bad(self, release: Release) -> bool:
        stamp, until = self._rejected.get(release, (0, 0))
        return time.monotonic() < until and stamp == _stamp(release)


def _and_previous(release: Release) -> Iterator[Release]:
    yield release
    number = release.number - 1  # For when release.json itself is what is damaged.
    with suppress(InvalidModel):
        number = release.manifest.previous or 0
    if (previous := Release(release.repository, release.study, number)).manifest_file.exists():
        yield previous


def _stamp(release: Release) -> int:
    with suppress(OSError):
        files = [file for folder in release.model_folders() for file in folder.rglob("*.*")]
        return hash(frozenset((file, file.stat().st_mtime_ns) for file in files))
    return 0
