"""`/metrics` for Prometheus, and `/ready` for a service manager. Neither holds patient data."""

from __future__ import annotations

import http.client
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import get_args

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cuspid.metrics import expiries, gauges
from cuspid_deploy.embedded import HOST, claim
from cuspid_deploy.health import Fault
from cuspid_deploy.supervisor import Supervisor


@dataclass(frozen=True)
class _Metrics(Collector):
    supervisor: Supervisor

    def collect(self) -> Iterator[Metric]:
        supervisor, tls = self.supervisor, self.supervisor.server.tls
        yield GaugeMetricFamily(
            "cuspid_server_ready", "Every study gives its known answer.", supervisor.ready
        )
        restarts = CounterMetricFamily("cuspid_server_restarts", "Of Triton.", labels=["fault"])
        for fault in get_args(Fault):
            restarts.add_metric([fault], supervisor.restarts[fault])
        yield restarts
        numbers = {study: each.number for study, each in supervisor.serving.items()}
        yield gauges("cuspid_server_release", "The number of the one served.", "study", numbers)
        bad = dict.fromkeys(numbers, 0) | dict.fromkeys(supervisor.follower.passed_over, 1)
        yield gauges("cuspid_server_release_rejected", "The newest one is bad.", "study", bad)
        yield expiries({"server": tls.certificate, "authority": tls.authority} if tls else {})

    def text(self) -> bytes:
        """With Triton's own, so that its HTTP code never faces a network."""
        ours, port = generate_latest(self), self.supervisor.server.metrics_port
        with (
            suppress(OSError, http.client.HTTPException),
            closing(http.client.HTTPConnection(HOST, port, timeout=2)) as triton,
        ):
            triton.request("GET", "/metrics")
            return ours + triton.getresponse().read()
        return ours


class _Server(ThreadingTCPServer):
    """`HTTPServer` would look up its own name in the DNS."""

    allow_reuse_address = daemon_threads = True


@contextmanager
def serve_metrics(supervisor: Supervisor, port: int) -> Iterator[int]:
    """On the server's address. Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            statuses = {"/metrics": 200, "/ready": 200 if supervisor.ready else 503}
            body = _Metrics(supervisor).text() if self.path == "/metrics" else b""
            self.send_response_only(statuses.get(self.path, 404))
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    host = supervisor.server.host
    with _Server((host, claim(host, port)), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
