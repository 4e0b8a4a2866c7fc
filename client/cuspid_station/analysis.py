"""Taking exposures from the spool to the server, and knowing whether the server works."""

from __future__ import annotations

import logging
from contextlib import suppress

from cuspid import Client
from cuspid.synthetic import synthetic_input
from cuspid_ensemble.errors import (
    CuspidError,
    InputError,
    ModelMissing,
    ServerBusy,
    UnsuitableImage,
)
from cuspid_ensemble.report import Failure, Report
from cuspid_ensemble.study import PANORAMIC
from cuspid_station.alerts import Alerts, safe_words
from cuspid_station.exposure import VOLUME_STUDY, Exposure, State, Target
from cuspid_station.settings import StationSettings
from cuspid_station.spool import Spool

log = logging.getLogger(__name__)

ATTEMPTS = 5


class SetAside(CuspidError):
    code = "set_aside"


class Analyst:
    """Work starts only on a server known to be sound, so an outage is blamed on no image."""

    def __init__(
        self, address: str, spool: Spool, settings: StationSettings, alerts: Alerts
    ) -> None:
        self._spool, self._settings, self._alerts = spool, settings, alerts
        tls = settings.identity
        self._client = Client(address, timeout_s=settings.timeout_s, tls=tls)
        self._heartbeat = Client(address, timeout_s=min(settings.timeout_s, 3), tls=tls)
        self._probe = synthetic_input(PANORAMIC.name)
        self._trusted = False

    def close(self) -> None:
        self._client.close()
        self._heartbeat.close()

    def check_server(self) -> None:
        try:
            self._heartbeat.fingerprint()
            # Triton says that it is ready even with a dead worker. Only an inference tells.
            if not self._trusted:
                with suppress(InputError):
                    self._client.analyze(self._probe)
                self._trusted = True
                self._spool.database.announce()
        except CuspidError as error:
            self._trusted = False
            self._alerts.set("server", error.message)
        else:
            self._alerts.set("server", None)

    def work(self, *, retries: bool) -> bool:
        """Deal with one exposure, and say whether there was one."""
        if not self._trusted:
            return False
        if not (exposure := self._spool.claim(2 * self._settings.timeout_s, retries=retries)):
            return False
        if exposure.attempts >= ATTEMPTS:
            log.warning("Exposure %s is set aside.", exposure.id)
            error = SetAside(f"The analysis broke off {ATTEMPTS} times. The image is kept.")
            self._finish(exposure, "set_aside", Failure.of(error, None))
            return True
        try:
            self._finish(exposure, *self._analyse(exposure))
        except Exception as error:
            log.warning("Exposure %s will be tried again: %s", exposure.id, safe_words(error))
            self._trusted = False
            blameless = isinstance(error, ServerBusy | ModelMissing)
            self._spool.postpone(exposure, 0.25 * 2**exposure.attempts, blameless=blameless)
        return True

    def _analyse(self, exposure: Exposure) -> tuple[State, Report | Failure]:
        try:
            if exposure.study is None:
                raise UnsuitableImage("Its DICOM modality is not that of a dental X-ray.")
            if volume := exposure.study == VOLUME_STUDY:
                self._client.fingerprint(VOLUME_STUDY)  # Before hundreds of headers are read.
            case = self._spool.case(exposure)
            return "analysed", self._client.analyze(case, study=exposure.study, background=volume)
        except ModelMissing as error:
            if exposure.study == PANORAMIC.name:
                raise  # It was there a moment ago, so the server is on its way down.
            return "no_model", Failure.of(error, None)
        except InputError as error:
            # Whatever names no study is tried as a panoramic, so its refusal is no failure.
            guessed = exposure.study in (None, PANORAMIC.name)
            unfit = guessed and isinstance(error, UnsuitableImage)
            return "no_model" if unfit else "failed", Failure.of(error, None)

    def _finish(self, exposure: Exposure, state: State, result: Report | Failure) -> None:
        targets: list[Target] = ["out"] if self._settings.out else []
        if self._settings.pacs and exposure.is_dicom and state == "analysed":
            targets.append("pacs")
        self._spool.finish(exposure, state, result, targets)
