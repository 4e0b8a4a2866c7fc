"""A step that runs one network on OpenVINO or PyTorch. TensorRT has its own backend."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cuspid_ensemble.runtimes import load_network
from cuspid_ensemble.serving.step import locate, response, tensor


class TritonPythonModel:
    def initialize(self, arguments: Mapping[str, str]) -> None:
        self._network = load_network(*locate(arguments))

    def execute(self, requests: list[Any]) -> list[Any]:
        batches = [tensor(request, "pixels") for request in requests]
        outputs = self._network(np.concatenate(batches))
        ends = np.cumsum([len(batch) for batch in batches])
        return [response({"output": each}) for each in np.split(outputs, ends[:-1])]
