"""`cuspid station`, `cuspid audit` and `cuspid dataset`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cuspid_cli.shared import Models, Server, Tls
from cuspid_ensemble.extras import needs_extra

if TYPE_CHECKING:
    from cuspid_deploy.supervisor import Supervisor
    from cuspid_station.spool import Spool


def _option(metavar: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **settings)


Config = Annotated[
    Path | None, _option("FILE", "A TOML file. Flags overrule it.", exists=True, dir_okay=False)
]
State = Annotated[Path | None, _option("DIR", "Holds the spool and the token.", file_okay=False)]
Out = Annotated[Path, typer.Option(metavar="DIR", file_okay=False)]
_DAY = {"formats": ["%Y-%m-%d"]}


def station(
    context: typer.Context,
    config: Config = None,
    state: State = None,
    watch: Annotated[
        Path | None, _option("DIR", "Take images from here.", file_okay=False, readable=False)
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "Gets a .json and a .png for each image.", file_okay=False)
    ] = None,
    server: Server = None,
    server_tls: Tls = None,
    models: Models = None,
    pacs: Annotated[str | None, _option("TITLE@HOST:PORT", "Store results there.")] = None,
    dicom_port: Annotated[int | None, _option("N", "11112 by default; 0 takes any.")] = None,
    dicom_host: Annotated[str | None, _option("IP", "Beyond loopback, needs --allow.")] = None,
    allow: Annotated[list[str] | None, _option("[TITLE@]IP", "A caller; repeatable.")] = None,
    http_port: Annotated[int | None, _option("N", "8080 by default; 0 takes any.")] = None,
    http_host: Annotated[str | None, _option("IP", "Beyond loopback, needs TLS.")] = None,
    tls_cert: Annotated[Path | None, _option("FILE", "The page's certificate, as PEM.")] = None,
    tls_key: Annotated[Path | None, _option("FILE", "Its private key, as PEM.")] = None,
    keep_days: Annotated[float | None, _option("DAYS", "Until images expire; 30.")] = None,
) -> None:
    """Take images from the X-ray unit, show the results, and store them in the PACS."""
    with needs_extra("station", "The station"):
        from cuspid_station.settings import StationSettings
        from cuspid_station.station import run_station

    flags = {name: value for name, value in context.params.items() if name != "config"}
    settings = StationSettings.load(config, flags)
    if settings.server and settings.models:
        raise typer.BadParameter("--models is for the embedded server; drop it or --server.")
    with ExitStack() as stack:
        address, supervisor = settings.server, None
        if not address:
            supervisor = stack.enter_context(_embedded(settings.models))
            address = supervisor.server.address
        running = stack.enter_context(run_station(settings, address))
        with suppress(KeyboardInterrupt):
            typer.echo(f"DICOM: {settings.ae_title}@{settings.dicom_host}:{running.dicom_port}")
            typer.echo(f"Page: {running.link}")
            if supervisor:
                supervisor.run()
            while True:
                time.sleep(60)


def audit(
    config: Config = None,
    state: State = None,
    first: Annotated[
        datetime | None,
        _option("YYYY-MM-DD", "Six months before --to by default.", "--from", **_DAY),
    ] = None,
    last: Annotated[
        datetime | None, _option("YYYY-MM-DD", "Today by default.", "--to", **_DAY)
    ] = None,
    out: Out = Path("cuspid-audit"),
) -> None:
    """Write the station's image quality audit, as audit.html and audit.csv."""
    end = last.date() if last else date.today()
    start = first.date() if first else end - timedelta(days=182)
    if start > end:
        raise typer.BadParameter("--from is later than --to.")
    with _spool(config, state) as spool:
        from cuspid_station.feedback.audit import tally, write_audit

        tallies = tally(spool, start, end)
    write_audit(tallies, start, end, out)
    for (kind, unit, month), each in tallies.items():
        if unit is None and month is None:
            graded = f"{each.grades['A']} A and {each.grades['N']} N of {each.images} images"
            typer.echo(f"{kind}: {graded}; target {each.verdict}")
    typer.echo(f"See {out / 'audit.html'}")


def dataset(config: Config = None, state: State = None, out: Out = Path("cuspid-dataset")) -> None:
    """Export the labels given at the station, for `cuspid train` and `cuspid evaluate`."""
    with _spool(config, state) as spool:
        from cuspid_station.feedback.dataset import export_labels

        for what, count in export_labels(spool, out).items():
            typer.echo(f"{count} {what}")
    typer.echo(f"Wrote {out}")


@contextmanager
def _spool(config: Path | None, state: Path | None) -> Iterator[Spool]:
    with needs_extra("station", "Reading the station's records"):
        from cuspid_station.database import Database
        from cuspid_station.settings import StationSettings
        from cuspid_station.spool import Spool

        with closing(Database(StationSettings.load(config, {"state": state}).state)) as database:
            yield Spool(database)


def _embedded(models: Path | None) -> Supervisor:
    if sys.platform != "linux":
        raise typer.BadParameter("the embedded server runs only on Linux. Give --server.")
    from cuspid_deploy.embedded import EmbeddedServer
    from cuspid_deploy.supervisor import Supervisor

    return Supervisor(EmbeddedServer(), models)
