"""`cuspid certs`."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer


def certs(
    server: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[,NAME]", help="Every name and IP that clients call one server."),
    ] = None,
    workstation: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Both options may be repeated.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Holds the authority; keep it.")
    ] = Path("cuspid-certs"),
    days: Annotated[int, typer.Option(min=1, max=3650, metavar="N")] = 730,
) -> None:
    """Make the clinic's certificate authority, and a folder of certificates for each machine.

    Run it again with the same --out to add a machine or to renew one.
    """
    from cuspid_deploy.authority import Authority, check_name

    servers = [[check_name(name.strip()) for name in each.split(",")] for each in server or ()]
    workstations = [check_name(each) for each in workstation or ()]
    if not servers and not workstations:
        raise typer.BadParameter("name a --server or a --workstation.")
    authority, life = Authority(out), timedelta(days)
    made = [authority.for_server(names, life) for names in servers]
    made += [authority.for_workstation(name, life) for name in workstations]
    for identity in made:
        typer.echo(f"{identity.folder}: valid until {identity.check():%Y-%m-%d}")
    typer.echo(f"Copy each folder to its machine. Keep {authority.own.folder} off the network.")
