"""`cuspid doctor`."""

from __future__ import annotations

import json
from functools import partial
from typing import Annotated

import typer

from cuspid_cli.shared import AsJson, Models, Server, Tls, connect
from cuspid_cli.station import Config
from cuspid_ensemble.extras import needs_extra


def doctor(
    server: Server = None,
    tls: Tls = None,
    models: Models = None,
    config: Config = None,
    pacs: Annotated[str | None, typer.Option(metavar="TITLE@HOST:PORT")] = None,
    as_json: AsJson = False,
) -> None:
    """Check this machine, its server and its PACS, and say how to fix what fails.

    --config is the station's file. The exit status is 1 if a check failed.
    """
    from cuspid_deploy.doctor import Site, examine

    station = None
    if config or pacs:
        with needs_extra("station", "Checking the station"):
            from cuspid_station.settings import StationSettings

        station = StationSettings.load(config, {"pacs": pacs})
        server, tls = server or station.server, tls or station.server_tls
        models = models or station.models
    failed = False
    for each in examine(Site(server, tls, models, station, partial(connect, None, models))):
        failed |= each.status == "failed"
        line = f"{each.status:8}{each.check}: {each.detail}\n{'':8}{each.fix}".rstrip()
        typer.echo(json.dumps(each._asdict()) if as_json else line)
    raise typer.Exit(int(failed))
