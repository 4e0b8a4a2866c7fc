"""Running the web application in a thread."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from cuspid_ensemble.errors import InvalidOptions
from cuspid_station.intake.door import Door
from cuspid_station.web.api import build_api
from cuspid_station.web.guard import Guard


@contextmanager
def serve_page(door: Door, token: str) -> Iterator[str]:
    """Yields the link to the page."""
    settings = door.settings
    config = uvicorn.Config(
        Guard(build_api(door), token, only_loopback=not settings.tls_cert),
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    try:
        config.load()
    except OSError:
        raise InvalidOptions("--tls-cert and --tls-key must be a matching PEM pair.") from None
    with socket.create_server((str(settings.http_host), settings.http_port)) as listener:
        # Accepted sockets inherit this. Without it, each small answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = socket.gethostname() if settings.http_host.is_unspecified else settings.http_host
        link = f"http{'s' * config.is_ssl}://{host}:{listener.getsockname()[1]}/?token={token}"
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield link
        finally:
            server.should_exit = True
            door.spool.database.announce()  # Ends the long polls.
            thread.join()
