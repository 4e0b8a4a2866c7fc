"""What the server's and the station's Prometheus metrics share."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from prometheus_client.core import GaugeMetricFamily, Metric

from cuspid.tls import lifetime
from cuspid_ensemble.errors import InvalidCertificate


def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def expiries(certificates: Mapping[str, Path]) -> Metric:
    """One that cannot be read counts as expired."""
    ends = dict.fromkeys(certificates, 0.0)
    for use, file in certificates.items():
        with suppress(InvalidCertificate):
            ends[use] = lifetime(file)[1].timestamp()
    return gauges("cuspid_certificate_expiry_timestamp_seconds", "When it ends.", "use", ends)
