"""Starting and stopping the station's parts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from cuspid.tls import expiry_warning, valid_until
from cuspid_ensemble.errors import CuspidError
from cuspid_station.alerts import Alerts, safe_words
from cuspid_station.analysis import Analyst
from cuspid_station.database import Database
from cuspid_station.delivery import Courier, sweep, write_result
from cuspid_station.intake.door import Door
from cuspid_station.intake.folder import POLL_S, FolderWatch
from cuspid_station.intake.listener import listen
from cuspid_station.settings import StationSettings
from cuspid_station.spool import Spool
from cuspid_station.state import occupy, token_of
from cuspid_station.web.server import serve_page

_DAY_S = 86_400
_STOP_TIMEOUT_S = 3


class PortTaken(CuspidError):
    code = "port_taken"


@dataclass(frozen=True)
class Station:
    link: str
    """To the page, with the token."""
    dicom_port: int


@contextmanager
def run_station(settings: StationSettings, server: str) -> Iterator[Station]:
    """A station that works in threads of its own for as long as the block lasts."""
    with ExitStack() as stack:
        stack.enter_context(occupy(settings.state))
        database = stack.enter_context(closing(Database(settings.state, create=True)))
        spool, alerts = Spool(database), Alerts(database.announce)
        spool.release_claims()
        door = Door(spool, settings, alerts)
        analyst = stack.enter_context(closing(Analyst(server, spool, settings, alerts)))
        with _opening("--dicom-port", f"{settings.dicom_host}:{settings.dicom_port}"):
            listener = listen(door)
        stack.callback(listener.ae.shutdown)
        token = token_of(settings.state)
        with _opening("--http-port", f"{settings.http_host}:{settings.http_port}"):
            link = stack.enter_context(serve_page(door, token))

        loops = stack.enter_context(closing(_Loops(database, alerts)))
        loops.every(0.5, "server check", analyst.check_server)
        # Retries take one lane. So an image that keeps failing neither holds up a new one,
        # nor keeps sharing its blame with a sound one beside it.
        loops.on_change(0.25, "analysis", partial(analyst.work, retries=True))
        loops.on_change(0.25, "analysis of new images", partial(analyst.work, retries=False))
        loops.every(3600, "certificate check", partial(_check_certificates, settings, alerts))
        keep_s = settings.keep_days * _DAY_S
        loops.every(min(60, keep_s), "expiry", lambda: spool.expire(time.time() - keep_s))
        if settings.watch:
            loops.every(POLL_S, "folder watch", FolderWatch(settings.watch, door).look)
        if settings.out:
            with suppress(OSError):
                sweep(settings.out)
            courier = Courier("out", partial(write_result, settings.out), spool, alerts)
            loops.on_change(1, "output", courier.work)
        if settings.pacs:
            from cuspid_station.pacs import store_result

            courier = Courier("pacs", partial(store_result, settings), spool, alerts)
            loops.on_change(2, "PACS delivery", courier.work)
        yield Station(link, listener.server_address[1])


def _check_certificates(settings: StationSettings, alerts: Alerts) -> None:
    for use, file in settings.certificates.items():
        alerts.set(f"{use} certificate", expiry_warning(file, valid_until(file)))


@contextmanager
def _opening(flag: str, address: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PortTaken(f"{address} cannot be opened: {safe_words(error)} See {flag}.") from None


class _Loops:
    """Threads that repeat a step, and that no failure ends."""

    def __init__(self, database: Database, alerts: Alerts) -> None:
        self._database, self._alerts = database, alerts
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, pause_s: float, name: str, step: Callable[[], None]) -> None:
        def turn() -> None:
            step()
            self._stopping.wait(pause_s)

        self._start(name, turn)

    def on_change(self, longest_pause_s: float, name: str, step: Callable[[], bool]) -> None:
        """The step runs again at once if it returns True, or else when the spool changes."""

        def turn() -> None:
            version = self._database.version
            if not step():
                self._database.wait_for_change(version, longest_pause_s)

        self._start(name, turn)

    def close(self) -> None:
        """A step that is stuck is left behind, which is as safe as being killed."""
        self._stopping.set()
        self._database.announce()
        end = time.monotonic() + _STOP_TIMEOUT_S
        for thread in self._threads:
            thread.join(max(0, end - time.monotonic()))

    def _start(self, name: str, turn: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    turn()
                    self._alerts.set(name, None)
                except Exception as error:
                    self._alerts.set(name, safe_words(error))
                    self._stopping.wait(1)

        self._threads.append(threading.Thread(target=repeat, name=name, daemon=True))
        self._threads[-1].start()
