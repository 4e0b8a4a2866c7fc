"""Options that several commands take, and the connection that they lead to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cuspid import Client

STUDY_NAMES = ("panoramic", "intraoral", "periapical", "sinus")
TLS_VARIABLE = "CUSPID_TLS"


def _addresses(text: str | None) -> str | None:
    for each in () if text is None else text.split(","):
        if not re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+):\d{1,5}", each.strip()):
            raise typer.BadParameter("give HOST:PORT, such as 127.0.0.1:8001.")
    return text


def _study(text: str) -> str:
    if text not in STUDY_NAMES:
        raise typer.BadParameter(f"choose from {', '.join(STUDY_NAMES)}.")
    return text


Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        callback=_addresses,
        help="A running server, or several with commas between. Without it, the embedded one is "
        f"started and stopped. For mutual TLS, set {TLS_VARIABLE} to this machine's certificates.",
    ),
]
Models = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        exists=True,
        file_okay=False,
        help="A model repository from `cuspid export`, in place of the bundled one.",
    ),
]
Tls = Annotated[
    Path | None,
    typer.Option(metavar="DIR", envvar=TLS_VARIABLE, help="This machine's, from `cuspid certs`."),
]
StudyName = Annotated[
    str, typer.Option(metavar="NAME", callback=_study, help=f"One of {', '.join(STUDY_NAMES)}.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


@contextmanager
def connect(address: str | None, models: Path | None, study: str) -> Iterator[Client]:
    """A client of the named server, or of an embedded one that lives as long as the block."""
    if address and models:
        raise typer.BadParameter("--models is for the embedded server; drop it or --server.")
    if address:
        from cuspid import Client

        with Client(address, tls=os.environ.get(TLS_VARIABLE)) as client:
            yield client
        return

    from cuspid_deploy.embedded import EmbeddedServer
    from cuspid_deploy.prepare import ready_here, release_of

    server = EmbeddedServer([ready_here(release_of(models, study))])
    server.launch()
    try:
        from cuspid import Client  # While Triton loads.

        server.wait_until_ready()
        with Client(server.address) as client:
            yield client
    finally:
        server.stop()
