"""The one way into the spool, whichever way an image came."""

from __future__ import annotations

from dataclasses import dataclass

from cuspid_station.alerts import Alerts
from cuspid_station.intake.arrival import Arrival
from cuspid_station.settings import StationSettings
from cuspid_station.spool import DiskFull, Spool


@dataclass(frozen=True)
class Door:
    spool: Spool
    settings: StationSettings
    alerts: Alerts

    def admit(self, arrival: Arrival, replaces: str | None = None) -> str:
        """Once this returns the exposure's id, the image may be acknowledged."""
        try:
            identifier = self.spool.add(
                arrival, self.settings.quiet_s, self.settings.reserve_mb, replaces
            )
        except DiskFull as error:
            self.alerts.set("disk", error.message)
            raise
        self.alerts.set("disk", None)
        return identifier
