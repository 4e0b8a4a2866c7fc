"""`cuspid serve`."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from cuspid_cli.shared import Models
from cuspid_ensemble.errors import ServerUnavailable


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="For gRPC; 0 takes any.")] = 8001,
    models: Models = None,
) -> None:
    """Run Triton on this machine, for clients on this machine, until interrupted."""
    from cuspid_deploy.embedded import EmbeddedServer
    from cuspid_deploy.follow import Follower
    from cuspid_deploy.prepare import ready_here, releases_in, runtime_of

    releases = releases_in(models)
    with EmbeddedServer([ready_here(each) for each in releases], port) as server:
        follower = Follower(server, models, releases)
        try:
            for release in server.releases.values():
                typer.echo(f"{release.study}: {runtime_of(release)}")
            typer.echo(f"Ready at {server.address}")
            while server.running:
                follower.follow()
                time.sleep(0.5)
            raise ServerUnavailable(f"Triton stopped. It said:\n{server.last_words()}")
        except KeyboardInterrupt:
            server.stop(drain=True)
