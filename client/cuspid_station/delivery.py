"""Carrying results to where they are due, until they have arrived."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cuspid.inputs import Case
from cuspid.overlay import draw_overlay
from cuspid.results import ResultsFolder
from cuspid.walk import Input
from cuspid_ensemble.errors import CuspidError
from cuspid_station.alerts import Alerts, safe_words
from cuspid_station.exposure import Exposure, Target
from cuspid_station.spool import Spool


class Unreachable(CuspidError):
    """The destination is away, through no fault of the result."""

    code = "unreachable"


@dataclass(frozen=True)
class Courier:
    target: Target
    send: Callable[[Exposure, Case], None]
    """Takes the exposure and its image. Doing it twice leaves what doing it once does."""
    spool: Spool
    alerts: Alerts

    def work(self) -> bool:
        """Deliver one result, and say whether to go straight on to the next."""
        query = """JOIN deliveries USING (key) WHERE target = ? AND deliveries.due <= ?
            AND state != 'waiting' ORDER BY deliveries.attempts, received DESC LIMIT 1"""
        if not (exposure := next(self.spool.select(query, self.target, time.time()), None)):
            return False
        try:
            self.send(exposure, self.spool.case(exposure))
        except Exception as error:
            self.alerts.set(self.target, safe_words(error))
            if isinstance(error, Unreachable):
                return False
            self._put_off(exposure)
        else:
            self._tick_off(exposure)
        return True

    def _tick_off(self, exposure: Exposure) -> None:
        """A result that was replaced on the way stays due."""
        database = self.spool.database
        with database.transaction():
            database.run(
                """DELETE FROM deliveries WHERE target = ?
                AND key = (SELECT key FROM exposures WHERE key = ? AND analysed = ?)""",
                *(self.target, exposure.key, exposure.analysed),
            )
        if not database.run("SELECT 1 FROM deliveries WHERE target = ? AND attempts", self.target):
            self.alerts.set(self.target, None)

    def _put_off(self, exposure: Exposure) -> None:
        """The wait doubles each time, up to five minutes."""
        self.spool.database.run(
            """UPDATE deliveries SET due = ? + min(1 << min(attempts, 9), 300),
            attempts = attempts + 1 WHERE target = ? AND key = ?""",
            *(time.time(), self.target, exposure.key),
        )


def write_result(folder: Path, exposure: Exposure, image: Case) -> None:
    assert exposure.result is not None
    try:
        results = ResultsFolder(folder)  # Opened each time, because a share may come and go.
    except OSError as error:
        raise Unreachable(f"The output folder cannot be opened: {safe_words(error)}") from None
    # The id, not the file's name, tells results apart: some units reuse one name all day.
    item = Input(Path(os.sep, exposure.id), Path(os.fsdecode(exposure.name)))
    with closing(results):
        overlay = draw_overlay(image, exposure.report) if exposure.report else None
        results.save(item, "", exposure.result, overlay)


def sweep(folder: Path) -> None:
    """Remove the half-written files that a killed station left in the output folder."""
    for path in folder.rglob(".*"):
        if re.fullmatch(r"\..+\.(json|png)\.\d+", path.name):
            path.unlink(missing_ok=True)
