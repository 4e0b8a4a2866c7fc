"""A limit on the requests between an ensemble's first step and its last. It runs inside Triton.

Only the first step's queue can refuse requests safely. Where a network is the slowest step, they
would pass that queue and pile up behind it without end, so the first step waits for room.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import termios
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

WIDTH = 32
_FORGET_S = 20


class _Count:
    """A number that a release's workers share: the bytes in a named pipe."""

    def __init__(self, arguments: Mapping[str, str]) -> None:
        model = Path(arguments["model_repository"])
        path = model.parents[1] / f"{model.name.rpartition('_')[0]}.gate"
        with contextlib.suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._added = time.monotonic()

    def add(self, count: int) -> None:
        if os.write(self._pipe, bytes(count)):
            self._added = time.monotonic()

    def remove(self, count: int) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._pipe, count)

    def wait_for_room(self) -> None:
        while True:
            if time.monotonic() > self._added + _FORGET_S:
                self.remove(WIDTH)  # A request that failed half-way never reaches the last step.
            held = fcntl.ioctl(self._pipe, termios.FIONREAD, bytes(4))
            if int.from_bytes(held, sys.byteorder) < WIDTH:
                return
            time.sleep(0.005)


def gated(step: Any, *, first: bool) -> type:
    class Gated(step):  # type: ignore[misc]
        def initialize(self, arguments: Mapping[str, str]) -> None:
            super().initialize(arguments)
            self._inside = _Count(arguments)

        def execute(self, requests: list[Any]) -> Any:
            if not first:
                self._inside.remove(len(requests))
                return super().execute(requests)
            self._inside.wait_for_room()
            responses = super().execute(requests)
            self._inside.add(sum(not each.has_error() for each in responses))
            return responses

    return Gated
