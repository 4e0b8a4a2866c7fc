"""The blocking client."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self, Unpack

from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from cuspid.bounded import bounded_map
from cuspid.endpoints import DEFAULT_ADDRESS, Addresses, Endpoints, Folder
from cuspid.inputs import Case, source_of, volume_in
from cuspid.wire import Call, Settings
from cuspid_ensemble.errors import CuspidError
from cuspid_ensemble.report import Failure, Report

IN_FLIGHT = 4


class _Triton(InferenceServerClient):  # type: ignore[misc]
    def __del__(self) -> None:
        """tritonclient closes the channel again here, which prints a traceback at exit."""


class Client:
    """A connection to one or more Cuspid servers. Threads may share it.

    `tls` is this machine's folder from `cuspid certs`.
    """

    def __init__(
        self,
        address: Addresses = DEFAULT_ADDRESS,
        *,
        timeout_s: float = 30,
        tls: Folder | None = None,
    ) -> None:
        self._endpoints = Endpoints(address, timeout_s, tls)
        self.address, self._tritons = self._endpoints.address, self._endpoints.connect(_Triton)
        self.triton = next(iter(self._tritons.values()))
        """The first server's tritonclient, for statistics and metadata."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for each in self._tritons.values():
            each.close()

    def analyze(self, image: Case, **settings: Unpack[Settings]) -> Report:
        """The report for a path, a file's bytes or an array. Raises a `CuspidError`.

        The periapical study takes two of those, and the sinus study also a series or its folder.
        """
        call = Call(self._endpoints, settings)
        if volume := volume_in(image, call.study):
            results = self.analyze_many(volume.files(), **settings)
            return volume.report([volume.checked(each) for each in results], source_of(image))
        result = self._send(call, "infer", **call.request(image))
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
        call = Call(self._endpoints, {"study": study})
        return call.fingerprint(self._send(call, "get_model_config", model_name=study))

    def _send(self, call: Call, method: str, **request: Any) -> Any:
        while True:
            try:
                with call.attempt() as at:
                    return getattr(self._tritons[at], method)(**request, client_timeout=call.left_s)
            except InferenceServerException as failure:
                time.sleep(call.pause_after(failure))
