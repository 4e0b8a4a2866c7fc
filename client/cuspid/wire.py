"""What the two clients share: the request, the retry rule, and the meaning of each failure."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypedDict

import numpy as np
from pydantic import ValidationError
from tritonclient.grpc import InferInput
from tritonclient.utils import InferenceServerException

from cuspid.endpoints import Endpoint, Endpoints, least_busy
from cuspid.inputs import Case, files_of, source_of
from cuspid_ensemble import errors
from cuspid_ensemble.cards import describe
from cuspid_ensemble.release import no_model
from cuspid_ensemble.report import Options, Report

_FIRST_CONTACT_S = 1.0
_CUT_OFF = "Socket closed|recvmsg|Stream removed|Cancelling all calls"
_SERVERS_FAULTS = (errors.ServerBusy, errors.ServerUnavailable, errors.ModelMissing)
"""Another server may not have them. Where all fail, the first of these kinds is reported."""


class Settings(TypedDict, total=False):
    """The keywords that every analysing method takes."""

    study: str
    """`panoramic` by default."""
    min_score: float | None
    """Replaces the models' thresholds for findings and teeth."""
    detections: bool
    """Also report each detector's own boxes."""
    timeout_s: float
    """For the whole call, retries included; of a volume, for each slice."""
    background: bool
    """Let chairside requests go first."""
    model: str
    """The Triton model to call, if it is not the one with the study's name."""


class Call:
    """One request through all its attempts."""

    def __init__(self, endpoints: Endpoints, settings: Settings) -> None:
        if unknown := settings.keys() - Settings.__annotations__.keys():
            raise TypeError(f"Unknown keyword: {min(unknown)}")
        self._endpoints, self._settings = endpoints, settings
        self.study = settings.get("study", "panoramic")
        self._timeout_s = settings.get("timeout_s", endpoints.timeout_s)
        self._started, self._pause_s = time.monotonic(), 0.025
        self._faults: dict[Endpoint, errors.CuspidError] = {}
        """Since the last pause."""

    @property
    def left_s(self) -> float:
        return max(self._started + self._timeout_s - time.monotonic(), 1e-3)

    def request(self, image: Case) -> dict[str, Any]:
        """The keywords for tritonclient's `infer`."""
        try:
            options = Options(
                min_score=self._settings.get("min_score"),
                detections=self._settings.get("detections", False),
            )
        except ValidationError as error:
            raise errors.InvalidOptions(describe(error)) from None
        contents = {
            "IMAGE": files_of(image, self.study),
            "OPTIONS": [options.model_dump_json().encode()],
        }
        return {
            "model_name": self._settings.get("model", self.study),
            "inputs": [
                InferInput(name, [len(data)], "BYTES").set_data_from_numpy(np.array(data, object))
                for name, data in contents.items()
            ],
            "priority": 2 if self._settings.get("background") else 1,
        }

    @contextmanager
    def attempt(self) -> Iterator[Endpoint]:
        self._at = least_busy([each for each in self._endpoints.all if each not in self._faults])
        self._at.calls.add(self)
        try:
            yield self._at
            self._endpoints.answered = True
        finally:
            self._at.calls.discard(self)

    def report(self, result: Any, image: Case) -> Report:
        report = Report.model_validate_json(result.as_numpy("REPORT").item())
        return report.model_copy(update={"source": source_of(image)})

    def fingerprint(self, result: Any) -> str:
        return str(result.config.parameters["fingerprint"].string_value)

    def pause_after(self, failure: InferenceServerException) -> float:
        """Seconds to wait before trying again. Raises if the fault will not pass in time."""
        endpoints, error = self._endpoints, self._explain(failure)
        if not isinstance(error, _SERVERS_FAULTS):
            endpoints.answered = True
            raise error from None
        self._faults[self._at] = error
        if not isinstance(error, errors.ModelMissing):
            self._at.failed = time.monotonic()
        if len(self._faults) < len(endpoints.all):
            return 0
        error = min(self._faults.values(), key=lambda each: _SERVERS_FAULTS.index(type(each)))
        self._faults.clear()
        self._pause_s, patience_s = min(self._pause_s * 2, 0.5), self._timeout_s
        away = isinstance(error, errors.ServerUnavailable)
        if away and not endpoints.answered:
            patience_s = min(patience_s, _FIRST_CONTACT_S)
        in_time = time.monotonic() + self._pause_s < self._started + patience_s
        if in_time and not isinstance(error, errors.ModelMissing):
            return self._pause_s
        endpoints.answered = not away
        if away and endpoints.identity:
            endpoints.identity.check()
        raise error from None

    def _explain(self, failure: InferenceServerException) -> errors.CuspidError:
        address, status, message = self._at.address, failure.status() or "", failure.message() or ""
        # Triton puts each enclosing ensemble's name before a step's message.
        coded = re.match(r"(?:in ensemble '\w+', )*([a-z_]+): (.*)", message, re.S)
        if coded and issubclass(kind := errors.kind_of(coded[1]), errors.InputError):
            return kind(coded[2])
        # The worker is about to be replaced, or the server is unloading its models to stop.
        passing = re.search("Stub process .* is not healthy|has no available versions", message)
        if not passing and "unknown model" in message and f"'{self.study}'" in message:
            return no_model(self.study)
        if status.endswith("DEADLINE_EXCEEDED"):
            return errors.DeadlineExceeded(f"{address} did not answer in {self._timeout_s:g} s.")
        if "maximum queue size" in message:
            return errors.ServerBusy(
                f"{address} has too many requests waiting. Send fewer at once."
            )
        if passing or status.endswith(("UNAVAILABLE", "CANCELLED")):
            # A server that took the request is there, even if this is the client's first.
            if passing or re.match(_CUT_OFF, message):
                self._endpoints.answered = True
            return errors.ServerUnavailable(
                f"No Cuspid server answers at {address}. Start one with `cuspid serve`, or check "
                "the address. With TLS, both ends need certificates from the same `cuspid certs` "
                "folder, and the server's must name that address."
            )
        return errors.CuspidError(f"{address} failed: {coded[2] if coded else message}")
