"""`cuspid serve`."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal

import typer

from cuspid_cli.shared import Models
from cuspid_ensemble.extras import needs_extra


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="For gRPC; 0 takes any.")] = 8001,
    models: Models = None,
    host: Annotated[
        str,
        typer.Option(
            metavar="IP",
            parser=lambda text: str(IPv4Address(text)),
            help="Beyond loopback, needs --tls and NVIDIA's container.",
        ),
    ] = "127.0.0.1",
    tls: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A server's folder from `cuspid certs`, for mutual TLS."),
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For /metrics and /ready.")
    ] = None,
    target: Annotated[
        Literal["cpu", "cuda", "tensorrt"] | None,
        typer.Option(envvar="CUSPID_TARGET", help="Build for this first, unless that is cached."),
    ] = None,
) -> None:
    """Run Triton until interrupted, and restart it whenever it fails."""
    with needs_extra("server", "Serving"):
        from cuspid.tls import Identity
        from cuspid_deploy.embedded import EmbeddedServer
        from cuspid_deploy.metrics import serve_metrics
        from cuspid_deploy.prepare import runtime_of
        from cuspid_deploy.supervisor import Supervisor

    server = EmbeddedServer(
        port=port, host=host, tls=Identity(tls) if tls else None, metrics=metrics_port is not None
    )
    supervisor = Supervisor(server, models, target)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if metrics_port is not None:
            opened = stack.enter_context(serve_metrics(supervisor, metrics_port))
            typer.echo(f"Metrics at http://{host}:{opened}/metrics")
        stack.enter_context(supervisor)
        for release in server.releases.values():
            typer.echo(f"{release.study}: {runtime_of(release)}")
        typer.echo(f"Ready at {host}:{server.port}")
        supervisor.run()
