"""The memory of a server on this machine, with its workers."""

from __future__ import annotations

from contextlib import suppress

import psutil


def local_server(address: str) -> psutil.Process | None:
    """The process that listens at a loopback address, if we may look at it."""
    host, _, port = address.rpartition(":")
    if host in ("127.0.0.1", "localhost", "[::1]"):
        with suppress(psutil.Error):
            for each in psutil.net_connections("tcp"):
                if (
                    each.status == psutil.CONN_LISTEN
                    and each.laddr[1:] == (int(port),)
                    and each.pid
                ):
                    return psutil.Process(each.pid)
    return None


def memory_mb(server: psutil.Process | None) -> int | None:
    """Proportional set size, which counts the libraries that workers share once."""
    with suppress(psutil.Error, AttributeError):
        if server:
            family = (server, *server.children(recursive=True))
            return round(float(sum(each.memory_full_info().pss for each in family)) / 1e6)
    return None
