"""What the steps share: finding their release, and answering each request on its own."""

from __future__ import annotations

import json
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.errors import InputError
from cuspid_ensemble.release import Release
from cuspid_ensemble.study import STUDIES


def locate(arguments: Mapping[str, str]) -> tuple[Release, str]:
    """The release and step that Triton is loading."""
    study, number, step = json.loads(arguments["model_config"])["name"].split("_", 2)
    return Release(Path(arguments["model_repository"]).parent, study, int(number)), step


def tensor(request: Any, name: str) -> Array:
    value: Array = triton.get_input_tensor_by_name(request, name).as_numpy()
    return value


def texts(request: Any, name: str) -> list[bytes]:
    """The strings in a BYTES input; none if an optional input was left out."""
    given = triton.get_input_tensor_by_name(request, name)
    return [] if given is None else list(map(bytes, given.as_numpy()))


def text(request: Any, name: str) -> bytes:
    return b"".join(texts(request, name))


def response(outputs: Mapping[str, Array | str]) -> Any:
    return triton.InferenceResponse(
        [
            triton.Tensor(name, np.array([v.encode()], object) if isinstance(v, str) else v)
            for name, v in outputs.items()
        ]
    )


class Step(ABC):
    """A step that works on one request at a time. A failure goes to that request alone."""

    def initialize(self, arguments: Mapping[str, str]) -> None:
        self.release, _ = locate(arguments)
        self.study = STUDIES[self.release.study]
        self.warm_up()

    def warm_up(self) -> None:  # noqa: B027
        """Load what `run` needs, so that the day's first patient does not wait for it."""

    @abstractmethod
    def run(self, request: Any) -> Mapping[str, Array | str]: ...

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(request) for request in requests]

    def _answer(self, request: Any) -> Any:
        try:
            return response(self.run(request))
        except InputError as error:
            fault = triton.TritonError(f"{error.code}: {error}", triton.TritonError.INVALID_ARG)
        except Exception as error:
            # The exception's own text could quote the file, so only its type and place go out.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            fault = triton.TritonError(f"internal_error: {type(error).__name__} in {where}.")
        return triton.InferenceResponse(error=fault)
