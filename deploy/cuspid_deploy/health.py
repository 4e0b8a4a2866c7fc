"""Telling a dead, hung or wrong release from one that is only busy."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Literal, TypeVar

import psutil
from tritonclient.utils import InferenceServerException

from cuspid import Client
from cuspid.probe import Probe, WrongAnswer
from cuspid_ensemble.errors import ServerUnavailable

Result = TypeVar("Result")
Fault = Literal["died", "hung", "wrong_answer", "failed"]

_QUIET_S = 1.5
"""With no answer to anyone for this long, the probe goes out."""
_RECHECK_S = 60
"""It goes out this often in any case."""
_STALL_S = 2
_COMPUTING = 0.1
"""Of a core. A worker that uses more may be in the middle of a very large image."""
_LONGEST_S = 60


class Unhealthy(ServerUnavailable):
    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class Health:
    """Of one release in one run of Triton."""

    def __init__(
        self, study: str, workers: list[psutil.Process], probe: Probe, client: Client
    ) -> None:
        self._study, self._workers, self._probe, self._client = study, workers, probe, client
        self._asking: Future[float] | None = None
        self._answers, self._quiet_s = 0, _QUIET_S
        self._answered = self._checked = time.monotonic()
        self._start_window()

    def check(self) -> None:
        """Raises `Unhealthy`. Call it a few times a second; it does not wait for the probe."""
        used_s = self._cpu_s()
        if self._asking and self._asking.done():
            self._take_answer(self._asking)
        elif self._others_were_answered():
            self._answered = time.monotonic()
            self._start_window()
        now = time.monotonic()
        if not self._asking:
            if now > min(self._answered + self._quiet_s, self._checked + _RECHECK_S):
                self._asking, self._answered = in_thread(self._ask), now
                self._start_window()
        elif (waited_s := now - self._window_start) > _STALL_S:
            busiest_s = max(b - a for a, b in zip(self._used_s, used_s, strict=True))
            if busiest_s < _COMPUTING * waited_s or now > self._answered + _LONGEST_S:
                raise Unhealthy("hung", f"The {self._study} study does not answer.")
            self._start_window()

    def _ask(self) -> float:
        started = time.monotonic()
        self._probe.ask(self._client, background=True, timeout_s=86_400)
        return time.monotonic() - started

    def _take_answer(self, asked: Future[float]) -> None:
        if error := asked.exception():
            raise Unhealthy(
                "wrong_answer" if isinstance(error, WrongAnswer) else "failed", str(error)
            )
        # Large networks on a CPU must not spend their day on the probe.
        self._quiet_s = max(_QUIET_S, 10 * asked.result())
        self._asking = None
        self._answered = self._checked = time.monotonic()
        self._others_were_answered()

    def _others_were_answered(self) -> bool:
        before = self._answers
        with suppress(InferenceServerException):
            said = self._client.triton.get_inference_statistics(self._study, client_timeout=0.5)
            self._answers = sum(each.inference_stats.success.count for each in said.model_stats)
        return self._answers != before

    def _start_window(self) -> None:
        self._window_start, self._used_s = time.monotonic(), self._cpu_s()

    def _cpu_s(self) -> list[float]:
        with suppress(psutil.Error):
            if self._workers and all(
                each.status() != psutil.STATUS_ZOMBIE for each in self._workers
            ):
                return [sum(each.cpu_times()[:2]) for each in self._workers]
        raise Unhealthy("died", f"A worker of the {self._study} study ended.")


def in_thread(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the program from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future
