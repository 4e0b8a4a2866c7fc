"""The servers that a client may use, how it connects to them, and whose turn it is."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tritonclient.grpc import MAX_GRPC_MESSAGE_SIZE

from cuspid.tls import Identity
from cuspid_ensemble.errors import InvalidOptions

Addresses: TypeAlias = str | Sequence[str]
"""`HOST:PORT`, or several, in a list or with commas between."""
Folder: TypeAlias = str | os.PathLike[str]

DEFAULT_ADDRESS = "127.0.0.1:8001"
_CHANNEL = {
    "grpc.max_send_message_length": MAX_GRPC_MESSAGE_SIZE,
    "grpc.max_receive_message_length": MAX_GRPC_MESSAGE_SIZE,
    "grpc.enable_http_proxy": 0,  # A proxy in the environment must never see an X-ray.
    "grpc.service_config_disable_resolution": 1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
}
# A server that freezes or loses power closes no connection. With another to turn to, find out.
_IMPATIENT = {
    "grpc.min_reconnect_backoff_ms": 3000,  # This is gRPC's time limit for connecting.
    "grpc.keepalive_time_ms": 2000,
    "grpc.keepalive_timeout_ms": 3000,
    "grpc.http2.ping_timeout_ms": 3000,
    "grpc.http2.max_pings_without_data": 0,
}
_REST_S = 1


@dataclass(eq=False)
class Endpoint:
    address: str
    calls: set[object] = field(default_factory=set)
    """Those in flight."""
    used: float = 0
    failed: float = -_REST_S


class Endpoints:
    def __init__(self, addresses: Addresses, timeout_s: float, tls: Folder | None) -> None:
        self.all = [Endpoint(each) for each in addresses_in(addresses)]
        self.address = ",".join(each.address for each in self.all)
        self.timeout_s, self.identity = timeout_s, Identity(tls) if tls else None
        self.answered = False
        """A server that answered before is probably restarting, and worth waiting for."""
        if self.identity:
            self.identity.warn()

    def connect(self, kind: Any) -> dict[Endpoint, Any]:
        """A tritonclient of that kind for each."""
        settings: dict[str, Any] = {
            "channel_args": list((_CHANNEL | _IMPATIENT if self.all[1:] else _CHANNEL).items())
        }
        if tls := self.identity:
            settings |= {"ssl": True, "root_certificates": tls.authority, "private_key": tls.key}
            settings |= {"certificate_chain": tls.certificate}
        return {each: kind(each.address, **settings) for each in self.all}


def least_busy(choices: Sequence[Endpoint]) -> Endpoint:
    """Equals take turns, and one that has just failed comes last."""
    now = time.monotonic()
    best = min(choices, key=lambda e: (now < e.failed + _REST_S, len(e.calls), e.used))
    best.used = time.perf_counter()
    return best


def addresses_in(addresses: Addresses) -> list[str]:
    given = addresses.split(",") if isinstance(addresses, str) else addresses
    if not (found := list(dict.fromkeys(filter(None, map(str.strip, given))))):
        raise InvalidOptions("Give at least one server, as HOST:PORT.")
    return found
