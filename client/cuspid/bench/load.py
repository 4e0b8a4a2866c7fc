"""Sending requests in a closed loop or at a fixed rate, and timing each."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cuspid.client import Client
from cuspid.inputs import Case, volume_in
from cuspid_ensemble.report import Failure

_MOST_OPEN = 256


@dataclass(frozen=True)
class Timing:
    seconds: float
    error: str | None


class Load:
    def __init__(self, client: Client, files: Sequence[Case], study: str) -> None:
        self.client, self.study = client, study
        self.has_volumes = any(volume_in(each, study) for each in files)
        self._files = itertools.cycle(files)

    def closed_loop(self, concurrency: int, duration_s: float) -> list[Timing]:
        """Each sender waits for its answer before it sends again."""
        end = time.perf_counter() + duration_s

        def sender(_: int) -> list[Timing]:
            timings = [self.send()]
            while time.perf_counter() < end:
                timings.append(self.send())
            return timings

        with ThreadPoolExecutor(concurrency) as pool:
            return [each for timings in pool.map(sender, range(concurrency)) for each in timings]

    def fixed_rate(self, per_s: float, duration_s: float) -> list[Timing]:
        """Requests keep to their schedule, and are timed from when they were due."""
        start, sent = time.perf_counter(), []
        with ThreadPoolExecutor(_MOST_OPEN) as pool:
            for index in range(max(1, round(per_s * duration_s))):
                due = start + index / per_s
                time.sleep(max(0, due - time.perf_counter()))
                sent.append(pool.submit(self.send, due))
            time.sleep(max(0, start + duration_s - time.perf_counter()))
        return [each.result() for each in sent]

    def send(self, due: float | None = None) -> Timing:
        due = due or time.perf_counter()
        result = self.client.try_analyze(next(self._files), study=self.study)
        return Timing(
            time.perf_counter() - due, result.error.code if isinstance(result, Failure) else None
        )
