"""A checkpoint, loaded and ready to be traced."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from cuspid_ensemble.arrays import Array
from cuspid_ensemble.canvas import Canvas
from cuspid_ensemble.cards import Card, Classifier, Detector, Restorer
from cuspid_export.torch_onnx import write_network


@dataclass(frozen=True)
class Source:
    architecture: str
    module: torch.nn.Module
    """Takes uint8 canvases."""
    canvas: Canvas
    output: Detector | Classifier | Restorer
    licence: str = "As its owner states."

    def write(self, folder: Path) -> Card:
        return write_network(
            self.module,
            folder,
            self.canvas,
            architecture=self.architecture,
            output=self.output,
            precision="fp32",
            evidence="user-supplied",
            licence=self.licence,
        )

    def __call__(self, pixels: Array) -> Array:
        with torch.no_grad():
            module = self.module.eval()
            return np.concatenate([module(torch.from_numpy(each[None])) for each in pixels])
