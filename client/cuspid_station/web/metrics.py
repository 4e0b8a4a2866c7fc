"""The station's state for Prometheus. No label comes from an image or a caller."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cuspid.metrics import expiries, gauges
from cuspid_station.exposure import Target
from cuspid_station.intake.door import Door


@dataclass(frozen=True)
class StationMetrics(Collector):
    door: Door

    def collect(self) -> Iterator[Metric]:
        spool, settings = self.door.spool, self.door.settings
        ((count, oldest),) = spool.database.run(
            """SELECT (SELECT count(*) FROM exposures),
            (SELECT min(stored) FROM exposures WHERE state = 'waiting')"""
        )
        yield CounterMetricFamily("cuspid_station_exposures", "Exposures taken in.", count)
        yield GaugeMetricFamily(
            "cuspid_station_longest_wait_seconds",
            "Of an exposure that has not been analysed.",
            time.time() - oldest if oldest else 0,
        )
        yield GaugeMetricFamily(
            "cuspid_station_disk_room_bytes",
            "Until new images are refused.",
            shutil.disk_usage(settings.state).free - settings.reserve_mb * 10**6,
        )
        backlog = dict.fromkeys(("waiting", "set_aside", *get_args(Target)), 0) | spool.backlog()
        yield gauges("cuspid_station_backlog", "Exposures not yet dealt with.", "stage", backlog)
        faults = dict.fromkeys(self.door.alerts.current.copy(), 1)
        yield gauges("cuspid_station_fault", "What the page warns of.", "part", faults)
        yield expiries(settings.certificates)
