"""Taking a repository's new release into a running server without failing a request."""

from __future__ import annotations

import logging
from pathlib import Path

from tritonclient.utils import InferenceServerException

from cuspid import Client
from cuspid_deploy.embedded import LOAD_TIMEOUT_S, EmbeddedServer, ticks
from cuspid_deploy.prepare import ready_here, releases_in
from cuspid_deploy.stage import INNER
from cuspid_ensemble.errors import CuspidError, InvalidModel
from cuspid_ensemble.release import Release

log = logging.getLogger(__name__)

_PATIENCE_S = 30


class Follower:
    def __init__(
        self, server: EmbeddedServer, repository: Path | None, seen: list[Release]
    ) -> None:
        self._server, self._repository, self._seen = server, repository, set(seen)

    def follow(self) -> None:
        """If the repository has changed, switch to what it now holds. A bad release is left out."""
        try:
            current = set(releases_in(self._repository))
        except CuspidError:
            return  # A share may be away for a moment; what is loaded keeps serving.
        for release in current - self._seen:
            try:
                self._take(ready_here(release))
                log.info("Serving release %d of %s", release.number, release.study)
            except (CuspidError, InferenceServerException, OSError) as error:
                log.error(
                    "Release %d of %s is not served: %s", release.number, release.study, error
                )
        self._seen = current

    def _take(self, release: Release) -> None:
        server, before = self._server, self._server.releases.get(release.study)
        with Client(server.address) as client:
            try:
                self._wait_for(client, server.stage.add(release))
            except CuspidError:
                server.stage.remove(release)
                raise
            server.stage.switch_to(release)
            server.releases[release.study] = release
            for _ in ticks(_PATIENCE_S, 0.2):
                if _served(client, release.study) == release.model_name(INNER):
                    break
        if before:  # Triton lets the requests that are under way finish first.
            server.stage.remove(before)

    def _wait_for(self, client: Client, names: list[str]) -> None:
        for _ in ticks(LOAD_TIMEOUT_S, 0.2):
            said = self._server.last_words()
            if any(f"failed to load '{name}'" in said for name in names):
                break
            if all(client.triton.is_model_ready(n, client_timeout=_PATIENCE_S) for n in names):
                return
        raise InvalidModel("Triton could not load it.")


def _served(client: Client, study: str) -> str | None:
    if not client.triton.is_model_ready(study, client_timeout=_PATIENCE_S):
        return None
    config = client.triton.get_model_config(study, client_timeout=_PATIENCE_S).config
    return str(config.ensemble_scheduling.step[0].model_name)
