"""What the two clients share: the request, the retry rule, and the meaning of each failure."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from pydantic import ValidationError
from tritonclient.grpc import MAX_GRPC_MESSAGE_SIZE, InferInput
from tritonclient.utils import InferenceServerException

from cuspid.inputs import Case, files_of, source_of
from cuspid_ensemble import errors
from cuspid_ensemble.cards import describe
from cuspid_ensemble.release import no_model
from cuspid_ensemble.report import Options, Report

DEFAULT_ADDRESS = "127.0.0.1:8001"
CHANNEL_SETTINGS = [
    ("grpc.max_send_message_length", MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", MAX_GRPC_MESSAGE_SIZE),
    ("grpc.enable_http_proxy", 0),  # A proxy in the environment must never see an X-ray.
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
_FIRST_CONTACT_S = 1.0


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


@dataclass
class Endpoint:
    address: str
    timeout_s: float
    answered: bool = False
    """A server that answered before is probably restarting, and worth waiting for."""


class Call:
    """One request through all its attempts."""

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        if unknown := settings.keys() - Settings.__annotations__.keys():
            raise TypeError(f"Unknown keyword: {min(unknown)}")
        self._endpoint, self._settings = endpoint, settings
        self.study = settings.get("study", "panoramic")
        self._timeout_s = settings.get("timeout_s", endpoint.timeout_s)
        self._started, self._pause_s = time.monotonic(), 0.025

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
            "model_name": self.study,
            "inputs": [
                InferInput(name, [len(data)], "BYTES").set_data_from_numpy(np.array(data, object))
                for name, data in contents.items()
            ],
            "priority": 2 if self._settings.get("background") else 1,
        }

    def report(self, result: Any, image: Case) -> Report:
        self._endpoint.answered = True
        report = Report.model_validate_json(result.as_numpy("REPORT").item())
        return report.model_copy(update={"source": source_of(image)})

    def fingerprint(self, result: Any) -> str:
        self._endpoint.answered = True
        return str(result.config.parameters["fingerprint"].string_value)

    def pause_after(self, failure: InferenceServerException) -> float:
        """Seconds to wait before trying again. Raises if the fault will not pass in time."""
        error = self._explain(failure.status() or "", failure.message() or "")
        self._pause_s = min(self._pause_s * 2, 0.5)
        patience_s = self._timeout_s
        if isinstance(error, errors.ServerUnavailable) and not self._endpoint.answered:
            patience_s = min(patience_s, _FIRST_CONTACT_S)
        passing = isinstance(error, errors.ServerUnavailable | errors.ServerBusy)
        if passing and time.monotonic() + self._pause_s < self._started + patience_s:
            return self._pause_s
        self._endpoint.answered = not isinstance(error, errors.ServerUnavailable)
        raise error from None

    def _explain(self, status: str, message: str) -> errors.CuspidError:
        address = self._endpoint.address
        # Triton puts each enclosing ensemble's name before a step's message.
        coded = re.match(r"(?:in ensemble '\w+', )*([a-z_]+): (.*)", message, re.S)
        if coded and issubclass(kind := errors.kind_of(coded[1]), errors.InputError):
            return kind(coded[2])
        if "unknown model" in message and f"'{self.study}'" in message:
            return no_model(self.study)
        if status.endswith("DEADLINE_EXCEEDED"):
            return errors.DeadlineExceeded(f"{address} did not answer in {self._timeout_s:g} s.")
        if "maximum queue size" in message:
            return errors.ServerBusy(
                f"{address} has too many requests waiting. Send fewer at once."
            )
        if status.endswith(("UNAVAILABLE", "CANCELLED")):
            return errors.ServerUnavailable(
                f"No Cuspid server answers at {address}. Start one with `cuspid serve`, or check "
                "the address."
            )
        return errors.CuspidError(f"{address} failed: {coded[2] if coded else message}")
