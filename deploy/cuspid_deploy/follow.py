"""Taking a repository's new release into a running server without failing a request."""

from __future__ import annotations

import logging
from pathlib import Path

from tritonclient.utils import InferenceServerException

from cuspid import Client
from cuspid_deploy.embedded import LOAD_TIMEOUT_S, EmbeddedServer, ticks
from cuspid_deploy.prepare import ready_here, releases_in
from cuspid_ensemble.errors import CuspidError, InvalidModel
from cuspid_ensemble.release import Release

log = logging.getLogger(__name__)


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
        names = [folder.name for folder in release.model_folders()]
        with Client(server.address) as client:
            server.add_steps(release)
            try:
                for _ in ticks(LOAD_TIMEOUT_S, 0.2):
                    if any(f"failed to load '{name}'" in server.last_words() for name in names):
                        raise InvalidModel("Triton could not load it.")
                    if all(client.triton.is_model_ready(n, client_timeout=30) for n in names):
                        break
                else:
                    raise InvalidModel("It took too long to load.")
                server.switch_to(release)
            except CuspidError:
                server.remove_steps(release)
                raise
            for _ in ticks(30, 0.2):
                if _first_step(client, release.study) in names:
                    break
        if before:  # Triton lets the requests that are under way finish first.
            server.remove_steps(before)


def _first_step(client: Client, study: str) -> str | None:
    if not client.triton.is_model_ready(study, client_timeout=30):
        return None
    config = client.triton.get_model_config(study, client_timeout=30).config
    return str(config.ensemble_scheduling.step[0].model_name)
