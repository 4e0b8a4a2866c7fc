"""The blocking client."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self, Unpack

from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from cuspid.bounded import bounded_map
from cuspid.inputs import Case, source_of, volume_in
from cuspid.wire import CHANNEL_SETTINGS, DEFAULT_ADDRESS, Call, Endpoint, Settings
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report

IN_FLIGHT = 4


class _Triton(InferenceServerClient):  # type: ignore[misc]
    def __del__(self) -> None:
        """tritonclient closes the channel again here, which prints a traceback at exit."""


class Client:
    """A connection to a Cuspid server. Threads may share it."""

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout_s: float = 30) -> None:
        self.address, self._endpoint = address, Endpoint(address, timeout_s)
        self.triton = _Triton(address, channel_args=CHANNEL_SETTINGS)
        """The underlying tritonclient, for statistics and metadata."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.triton.close()

    def analyze(self, image: Case, **settings: Unpack[Settings]) -> Report:
        """The report for a path, a file's bytes or an array. Raises a `CuspidError`.

        The periapical study takes two of those, and the sinus study also a series or its folder.
        """
        call = Call(self._endpoint, settings)
        if volume := volume_in(image, call.study):
            results = self.analyze_many(volume.files(), **settings)
            return volume.report([volume.checked(each) for each in results], source_of(image))
        result = _attempt(call, partial(self.triton.infer, **call.request(image)))
        return call.report(result, image)

    def try_analyze(self, image: Case, **settings: Unpack[Settings]) -> Report | Failure:
        """As `analyze`, with a `Failure` in place of the exception."""
        try:
            return self.analyze(image, **settings)
        except CuspidError as error:
            return Failure.of(error, source_of(image))

    def analyze_many(
        self, images: Iterable[Case], *, in_flight: int = IN_FLIGHT, **settings: Unpack[Settings]
    ) -> Iterator[Report | Failure]:
        """One result for each image, in order, as background work. `images` is read lazily."""
        settings.setdefault("background", True)
        return bounded_map(partial(self.try_analyze, **settings), images, in_flight)

    def fingerprint(self, study: str = "panoramic") -> str:
        """Names the models and settings in use. Raises if the study cannot be served."""
        call = Call(self._endpoint, {"study": study})
        return call.fingerprint(_attempt(call, partial(self.triton.get_model_config, study)))


def _attempt(call: Call, send: Callable[..., Any]) -> Any:
    while True:
        try:
            return send(client_timeout=call.left_s)
        except InferenceServerException as failure:
            time.sleep(call.pause_after(failure))
