"""The first step of an ensemble: a file in, each network's input out."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import cv2

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.report import Options
from cuspid_ensemble.serving.step import Step, text, texts


class TritonPythonModel(Step):
    def warm_up(self) -> None:
        cv2.setNumThreads(1)  # The other cores are running networks.
        self._prepare = self.study.prepare
        import_module("cuspid_ensemble.imaging.dicom")

    def run(self, request: Any) -> Mapping[str, Array | str]:
        options = Options.parse(text(request, "OPTIONS"))
        context, inputs = self._prepare(texts(request, "IMAGE"), options, self.release)
        return {"context": context.model_dump_json(), **inputs}
