"""Keeping one Triton healthy and on the right releases, for as long as the program runs."""

from __future__ import annotations

import itertools
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from tritonclient.utils import InferenceServerException

from cuspid_deploy.embedded import EmbeddedServer, LoadFailed
from cuspid_deploy.follow import Follower
from cuspid_deploy.health import Fault, Health, Result, Unhealthy, in_thread
from cuspid_deploy.prepare import ready_here, verify
from cuspid_deploy.stage import INNER
from cuspid_ensemble.errors import CuspidError, InvalidModel
from cuspid_ensemble.release import Release, Target

log = logging.getLogger(__name__)

_TICK_S = 0.25
_PATIENCE_S = 60
_DAY_S = 86_400
_FAILURES = (CuspidError, InferenceServerException, OSError)


class Supervisor:
    """Whatever the fault, the cure is a new Triton on the same port. Clients wait for it."""

    def __init__(
        self, server: EmbeddedServer, repository: Path | None, target: Target | None = None
    ) -> None:
        self.server, self.follower, self._target = server, Follower(repository), target
        self.serving: dict[str, Release] = {}
        """By study, as the repository has them. The server may run a build for its GPU."""
        self.ready = False
        self.restarts: Counter[Fault] = Counter()
        self._health: dict[str, Health] = {}
        self._suspects: set[Release] = set()
        """Triton died or hung once while they were new, which may have been chance."""
        self._connection = ExitStack()

    def __enter__(self) -> Self:
        if self.server.tls:
            self.server.tls.check()
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(drain=True)

    def run(self) -> None:
        """Until interrupted."""
        for tick in itertools.count(1):
            if self.server.tls and not tick % round(_DAY_S / _TICK_S):
                with suppress(CuspidError):
                    self.server.tls.warn()
            try:
                self._check()
                self._follow()
                time.sleep(_TICK_S)
            except Unhealthy as error:
                log.warning("Restarting Triton. %s", error)
                self.restarts[error.fault] += 1
                self._restart()

    def _check(self) -> None:
        if not self.server.running:
            raise Unhealthy("died", f"Triton ended. It said:\n{self.server.last_words()}")
        for health in self._health.values():
            health.check()

    def _restart(self, *, drain: bool = False) -> None:
        self._stop(drain=drain)
        for attempt in itertools.count():
            try:
                self._start()
            except _FAILURES as error:
                log.error("%s", error)
                self.follower.forgive()
                time.sleep(min(attempt, 10))
            else:
                return log.info("Serving again.")

    def _stop(self, *, drain: bool = False) -> None:
        self.ready, self._health = False, {}
        self.server.stop(drain=drain)
        self._connection.close()

    def _start(self) -> None:
        """Go back from each release that fails, until Triton serves or nothing is left to try."""
        while True:
            wanted = self.follower.wanted()
            try:
                return self._launch(wanted)
            except BaseException as error:
                self._stop()
                left = self.follower.wanted() if isinstance(error, _FAILURES) else []
                if not left or (left == wanted and not isinstance(error, Unhealthy)):
                    raise

    def _launch(self, releases: list[Release]) -> None:
        if not releases:
            raise InvalidModel("No release is fit to serve.")
        server, self.serving = self.server, {each.study: each for each in releases}
        server.releases = {}
        for release in releases:
            with self._blaming(release):
                server.releases[release.study] = self._prepared(release)
        server.launch()
        probes = [self.follower.probe(each) for each in releases]  # Drawn while Triton loads.
        try:
            server.wait_until_ready()
        except LoadFailed as error:
            named = {self.serving[study] for study in error.studies}
            for release in named or self._suspects.intersection(releases):
                self.follower.reject(release, error)
            raise
        self._client = self._connection.enter_context(server.client(_PATIENCE_S))
        self._client.fingerprint(releases[0].study)  # Not reaching it is no release's fault.
        for release, probe in zip(releases, probes, strict=True):
            self._watch(release)
            with self._blaming(release):
                self._meanwhile(partial(probe.ask, self._client))
        self._suspects.clear()
        self.ready = True

    def _follow(self) -> None:
        wanted: list[Release] = []
        with suppress(CuspidError, OSError):  # While a share is away, what is loaded keeps serving.
            wanted = self.follower.wanted()
        for release in set(wanted) - set(self.serving.values()):
            try:
                with self._blaming(release):
                    self._take(release)
            except Unhealthy:
                raise
            except _FAILURES:
                continue

    def _take(self, release: Release) -> None:
        """Load it beside the one in use, try it, and only then switch, so no request fails."""
        server, before = self.server, self.server.releases.get(release.study)
        built = self._meanwhile(partial(self._prepared, release))
        if before and before.number == built.number:  # From two folders, so the names clash.
            return self._restart(drain=True)
        try:
            self._meanwhile(partial(server.load, built, self._client))
            probe = self.follower.probe(release)
            self._meanwhile(partial(probe.ask, self._client, model=built.model_name(INNER)))
        except _FAILURES as error:
            if not isinstance(error, Unhealthy):
                server.unload(built.model_name(""))
            raise
        server.switch_to(built, self._client)
        self.serving = self.serving | {release.study: release}
        self._watch(release)
        log.info("Serving release %d of %s", release.number, release.study)
        if before:
            server.unload(before.model_name(""))

    def _prepared(self, release: Release) -> Release:
        verify(release)
        return ready_here(release, self._target)

    def _watch(self, release: Release) -> None:
        study, probe = release.study, self.follower.probe(release)
        workers = self.server.workers(self.server.releases[study].model_name(""))
        self._health[study] = Health(study, workers, probe, self._client)

    def _meanwhile(self, work: Callable[[], Result]) -> Result:
        """Building engines takes minutes, and the checks must go on."""
        future = in_thread(work)
        while not wait([future], _TICK_S).done:
            self._check()
        return future.result()

    @contextmanager
    def _blaming(self, release: Release) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            if isinstance(error, Unhealthy) and release not in self._suspects:
                self._suspects.add(release)
            else:
                self.follower.reject(release, error)
            raise
